"""Reads the new rows at which a fitted network is to predict, in the same way as the table that it was fitted to.

The network is a regression function, with one hidden layer, of numbers that are called its variables. Its fit stores a
`Column` for each input column of the table: the name, and whether it holds numbers, dates or a category. Here those
columns are found in a new table and turned into variables. A category has one 0/1 variable for each level. A misread
table would give wrong predictions with no warning, so one that could be on another scale or in another order than the
fit's is refused.

For example, if a column ran from 500 to 3000 in the fit, a new cell "1.200" may mean 1200 and not 1.2. So the fit's
`ranges` of values are used to notice a doubtful decimal `mark` (a point or a comma).

A `Grid` is a table as it was read, and `Cells` is one of its columns. A `Dialect` has what the user said about the
file's form, such as its header and its decimal mark. `places` are the indices of columns in the grid.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from derive.errors import InputError, naming
from numerics.data import kinds
from numerics.data.cells import Cells, Grid, Mask, Numbers
from numerics.data.decimal_marks import SAY_WHICH_MARK, decimal_mark, may_have_points_between_thousands
from numerics.data.samples import complete_rows, decimal_mark_at, named_rows, only_samples
from numerics.data.sources import FOUND_IN_THE_FILE, Dialect, name_in_messages, read_grid
from numerics.data.spelling import is_value
from numerics.data.variables import Column, Kind, variable_names


@dataclass(frozen=True)
class Points:
    """`points` has a row for each sample of the table, which is nan if the sample is not complete."""

    points: Numbers
    is_complete: Mask
    notes: list[str]


def read_points(
    source: Any,
    columns: Sequence[Column],
    is_needed: Sequence[bool],
    dialect: Dialect = FOUND_IN_THE_FILE,
    *,
    widths: Sequence[int] = (),
    ranges: Mapping[str, Numbers] | None = None,
    decimal_of_fit: str = ".",
) -> Points:
    """The variables in each sample of a file or a pandas table.

    The variables of a column that is not needed are nan, and the table may lack that column.
    If the fit's file had no header, its columns are named 1, 2, and so on, and `widths` lists how many columns a new
    file may have: as many, or one fewer if the response came last. Otherwise `widths` is empty. `ranges` has the least
    and the greatest value of each variable in the fit, apart from outliers.
    """
    ranges = ranges or {}
    names = [column.name for column in columns]
    if dialect.header is None and not widths and all(map(is_value, names)):
        dialect = replace(dialect, header=True)  # names such as years would be taken for a first sample
    needed = [column for column, needs in zip(columns, is_needed, strict=True) if needs]

    with naming(name_in_messages(source)):
        grid = read_grid(source, names, dialect)
        if 1 in widths:
            grid = _with_decimals_rejoined(grid, dialect, decimal_of_fit)
        grid = _numbered_as_in_fit(grid, widths)
        places = [grid.position(column.name) for column in needed]
        if len(set(places)) < len(places):
            raise InputError("two inputs differ only in letter case and one is missing; add its column")

        numeric = _numeric_places(grid, columns, dict(zip(places, needed, strict=True)))
        doubts_points = _doubts_points([grid.columns[place] for place in places], needed, ranges)
        mark = decimal_mark_at(grid, numeric, dialect, doubts_points=doubts_points)
        # Lines of text and totals are dropped. A row of means stays, since a user may want the prediction there.
        samples, notes = only_samples(grid, numeric, mark, keeps_means=True)
        cells = [samples.columns[place] for place in places]
        is_complete, notes_on_gaps = complete_rows(cells, [column.kind for column in needed], mark, for_fit=False)
        notes += notes_on_gaps
        values = {
            column.name: _new_values(own.only(is_complete), column, mark, ranges)
            for column, own in zip(needed, cells, strict=True)
        }

    # An empty row among the samples keeps its place too, or the predictions after it would move up.
    empty = [number for number in grid.empty_rows if number < samples.rows[-1]]
    if empty:
        is_complete = np.insert(is_complete, np.searchsorted(samples.rows, empty), False)
        notes.append(f"Left out as empty: {named_rows(empty)}.")
    return Points(_side_by_side(values, columns, is_complete), is_complete, notes)


def _numeric_places(grid: Grid, columns: Sequence[Column], needed: Mapping[int, Column]) -> list[int]:
    """The indices of the columns that held numbers or dates in the fit, whether or not the network needs them.

    These columns decide the decimal mark, and which rows are text or totals. Categories are left out, because a level
    such as "3+" among levels 1 and 2 could make its row look like a line of text.
    """
    names = {column.name for column in columns if column.kind is not Kind.CATEGORY}
    unneeded = [place for place, cells in enumerate(grid.columns) if cells.name in names and place not in needed]
    return unneeded + [place for place, column in needed.items() if column.name in names]


def _side_by_side(values: Mapping[str, Numbers], columns: Sequence[Column], is_complete: Mask) -> Numbers:
    """The variables of all the columns, with nan in a row that is not complete and in a column with no `values`."""
    count = np.count_nonzero(is_complete)
    blocks = [values.get(column.name, np.full((count, len(column.variables)), np.nan)) for column in columns]
    points = np.full((len(is_complete), len(variable_names(columns))), np.nan)
    points[is_complete] = np.hstack(blocks)
    return points


def _doubts_points(cells: Sequence[Cells], columns: Sequence[Column], ranges: Mapping[str, Numbers]) -> bool:
    """Whether some cell such as 1.200 lies in the fit's range only if its point separates thousands."""
    return any(
        may_have_points_between_thousands(own, *ranges[column.name])
        for own, column in zip(cells, columns, strict=True)
        if ranges and column.kind is Kind.NUMBER
    )


def _with_decimals_rejoined(grid: Grid, dialect: Dialect, decimal_of_fit: str) -> Grid:
    """The grid with its two columns joined into one, if the comma between them is a decimal mark.

    With no header, one column of numbers such as 1,5 looks like two columns of whole numbers. If the user has not named
    the decimal mark and the fit used a comma, the file is refused as ambiguous.
    """
    is_pair = not grid.has_header and grid.separator == "," and len(grid.columns) == 2
    if not is_pair or (dialect.decimal or decimal_of_fit) != ",":
        return grid
    wholes, decimals = grid.columns
    texts = [",".join(filter(None, parts)) for parts in zip(wholes.texts, decimals.texts, strict=True)]
    joined = Cells(wholes.name, np.array(texts, object), grid.rows)
    if joined.is_word(",").any():
        return grid
    if dialect.decimal is None:
        raise InputError(f"its commas may part two columns, or mark decimals as in the fit; {SAY_WHICH_MARK}")
    return replace(grid, columns=[joined])


def _numbered_as_in_fit(grid: Grid, widths: Sequence[int]) -> Grid:
    """The grid with its columns named 1, 2, and so on, if the fit's file had no header and so was named that way.

    pandas numbers the columns of such a file from 0, so those are renamed. Any other sign of a different numbering is
    refused, since each input would be read from its neighbour's column.
    """
    if not widths:
        return grid
    names = [column.name for column in grid.columns]
    if names == list(map(str, range(len(names)))):
        renamed = [column.named(str(number)) for number, column in enumerate(grid.columns, 1)]
        grid = replace(grid, columns=renamed, has_header=False)
    lacks_first = grid.has_header and names == list(map(str, range(1, widths[0]))) and len(names) not in widths
    if grid.has("0") or lacks_first:
        cause = "its columns seem to be numbered from 0, but those of the fit were numbered from 1"
        raise InputError(f"{cause}; give all the columns in their first order, or number them as in the fit")
    if not grid.has_header and len(grid.columns) not in widths:
        cause = f"it has no header and {len(grid.columns)} columns, but the file of the fit had {widths[0]}"
        raise InputError(f"{cause}; give the same columns in the same order")
    return grid


def has_any_column(table: Any, columns: Sequence[Column]) -> bool:
    """Whether a pandas table has one of those names, as they are matched."""
    grid = read_grid(table.iloc[:0], (), FOUND_IN_THE_FILE)
    return any(grid.has(column.name) for column in columns)


def read_each_row(
    table: Any, columns: Sequence[Column], ranges: Mapping[str, Numbers], widths: Sequence[int] = ()
) -> Numbers:
    """The variables in every row of a pandas table. A missing value gives nan. `read_points` explains the `widths`."""
    grid = _numbered_as_in_fit(read_grid(table, (), FOUND_IN_THE_FILE), widths)
    given = [grid.columns[grid.position(column.name)] for column in columns]
    mark = decimal_mark(
        [cells for cells, column in zip(given, columns, strict=True) if column.kind is Kind.NUMBER],
        grid.separator,
        doubts_points=_doubts_points(given, columns, ranges),
        remedy="pass numbers in place of text, or give the table and its decimal mark to predict",
    )
    parts = []
    for cells, column in zip(given, columns, strict=True):
        is_there = ~kinds.is_missing(cells, column.kind, mark)
        part = np.full((len(grid.rows), len(column.variables)), np.nan)
        part[is_there] = _new_values(cells.only(is_there), column, mark, ranges)
        parts.append(part)
    return np.hstack(parts)


def _new_values(cells: Cells, column: Column, mark: str, ranges: Mapping[str, Numbers]) -> Numbers:
    values = kinds.values_of(cells, column, mark)
    if column.kind is Kind.NUMBER and column.name in ranges:
        kinds.check_percentages(cells, column, mark, largest=float(np.abs(ranges[column.name]).max()))
    return values
