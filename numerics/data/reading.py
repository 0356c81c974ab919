"""Rows of numbers from a data file as people save it, or from a pandas table.

`read_data` decides what each column is, for a fit. `read_points` reads new rows in the way that a fit stored.
Every row and column that is left out is named in a note.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from derive.errors import InputError, naming, quoted
from numerics.data import kinds
from numerics.data.cells import (
    SAY_WHICH_MARK,
    Cells,
    Grid,
    Mask,
    Numbers,
    decimal_mark,
    has_decimal_commas,
    may_have_points_between_thousands,
)
from numerics.data.limits import check_size
from numerics.data.other_rows import rows_of_text, summary_rows
from numerics.data.sources import Dialect, name_in_messages, read_grid
from numerics.data.spelling import is_value, listed
from numerics.data.variables import Column, Kind, variable_names

_MOST_MISSING = 0.2
_FOUND_IN_THE_FILE = Dialect()


@dataclass(frozen=True)
class Data:
    """`points` has a column for each variable of the `columns`.

    A `response` that is a category has the place of each row's level in `responses`. `numbered` is the width of a file
    with no header. `decimal` is the decimal mark.
    """

    points: Numbers
    responses: Numbers
    weights: Numbers
    columns: list[Column]
    response: Column
    rows_left_out: int
    columns_left_out: list[str]
    numbered: int | None
    decimal: str
    notes: list[str]


@dataclass(frozen=True)
class Points:
    """`points` has a row for each sample of the table, which is nan if the sample is not complete."""

    points: Numbers
    is_complete: Mask
    notes: list[str]


def read_data(
    source: Any,
    response: str,
    inputs: Sequence[str] | None = None,
    *,
    weights: str | Numbers | None = None,
    categories: Sequence[str] = (),
    dialect: Dialect = _FOUND_IN_THE_FILE,
) -> Data:
    """By default the inputs are all other columns of numbers or of few levels.

    `weights` names a column, or has a weight for each row of the table. `categories` names columns to be read as
    levels whatever they hold, and may include the response.
    """
    taken = [response, weights] if isinstance(weights, str) else [response]
    with naming(name_in_messages(source)):
        grid = read_grid(source, [*taken, *(inputs or ())], dialect, takes_all=inputs is None)
        target, *weighting = map(grid.position, taken)
        if weights is not None and not isinstance(weights, str):
            grid = _with_weights(grid, weights)
            weighting = [len(grid.columns) - 1]
        forced = set(grid.positions(categories))
        candidates = _candidates(grid, inputs, [target, *weighting])
        mark = _mark(grid, [*candidates, target, *weighting], dialect)
        samples, notes = _samples(grid, [*candidates, target], mark, keeps_means=False)
        for place in weighting:
            samples, weightless = _with_weight(samples, place, mark)
            notes += weightless
        reasons = {
            place: kinds.reason_to_leave_out(samples.columns, place, mark)
            for place in candidates
            if inputs is None and place not in forced
        }
        left_out = {place: reason for place, reason in reasons.items() if reason is not None}
        chosen = [place for place in candidates if place not in left_out]
        names_left_out = [grid.columns[place].name or f"column {place + 1}" for place in left_out]
        notes += _notes_on_columns(names_left_out, list(left_out.values()))
        if not chosen:
            raise InputError(f"{quoted(response)} needs other columns as inputs, and there are none. {' '.join(notes)}")
        for place in chosen:
            grid.position(grid.columns[place].name)  # refuses a name that two columns share
        needed = [*chosen, target, *weighting]
        own_kinds = [
            Kind.CATEGORY if k in forced else kinds.kind_of(samples.columns[k], mark) for k in [*chosen, target]
        ]
        own_kinds += [Kind.NUMBER for _ in weighting]
        is_complete, gaps = _complete_rows([samples.columns[place] for place in needed], own_kinds, mark, for_fit=True)
        complete = samples.only(is_complete)
        cells = {place: complete.columns[place] for place in needed}
        described = {place: _described(cells[place], kind, mark) for place, kind in zip(needed, own_kinds, strict=True)}
        columns = [described[place] for place in chosen]
        check_size(len(complete.rows), len(variable_names(columns)))
        row_weights = np.ones(len(complete.rows))
        for place in weighting:
            row_weights = _weights(cells[place], mark)
        return Data(
            points=np.hstack([kinds.values_of(cells[place], described[place], mark) for place in chosen]),
            responses=_responses(cells[target], described[target], mark),
            weights=row_weights,
            columns=columns,
            response=described[target],
            rows_left_out=len(grid.rows) - len(complete.rows),
            columns_left_out=names_left_out,
            numbered=None if grid.has_header else len(grid.columns),
            decimal=mark,
            notes=[*notes, *gaps, *_notes_on_reading(list(cells.values()), list(described.values()), chosen, mark)],
        )


def read_points(
    source: Any,
    columns: Sequence[Column],
    is_needed: Sequence[bool],
    dialect: Dialect = _FOUND_IN_THE_FILE,
    *,
    widths: Sequence[int] = (),
    ranges: Mapping[str, Numbers] | None = None,
    decimal_of_fit: str = ".",
) -> Points:
    """The variables of a column that is not needed are nan, and the table may lack that column.

    If the columns are the numbers of a file with no header, `widths` lists how wide a file with those numbers can be.
    `ranges` has the two ends of each variable in the fit.
    """
    names = [column.name for column in columns]
    if dialect.header is None and not widths and all(map(is_value, names)):
        dialect = Dialect(decimal=dialect.decimal, header=True, sheet=dialect.sheet)
    with naming(name_in_messages(source)):
        grid = read_grid(source, names, dialect)
        if 1 in widths:
            grid = _with_decimals_rejoined(grid, dialect, decimal_of_fit)
        grid = _numbered_as_in_fit(grid, widths)
        needed = [column for column, needs in zip(columns, is_needed, strict=True) if needs]
        places = [grid.position(column.name) for column in needed]
        if len(set(places)) < len(places):
            raise InputError("two inputs differ only in letter case and one is missing; add its column")
        # A level such as "3+" must not be taken for a word among numbers.
        known = {column.name for column in columns if column.kind is not Kind.CATEGORY}
        present = [place for place, cells in enumerate(grid.columns) if cells.name in known and place not in places]
        present += [place for place, column in zip(places, needed, strict=True) if column.name in known]
        doubts_points = _doubts_points([grid.columns[place] for place in places], needed, ranges or {})
        mark = _mark(grid, present, dialect, doubts_points=doubts_points)
        samples, notes = _samples(grid, present, mark, keeps_means=True)
        cells = [samples.columns[place] for place in places]
        is_complete, gaps = _complete_rows(cells, [column.kind for column in needed], mark, for_fit=False)
        values = {
            column.name: _new_values(own.only(is_complete), column, mark, ranges or {})
            for column, own in zip(needed, cells, strict=True)
        }
    # An empty row among the samples keeps its place too, or the predictions after it would move up.
    if empty := [number for number in grid.empty_rows if number < samples.rows[-1]]:
        is_complete = np.insert(is_complete, np.searchsorted(samples.rows, empty), False)
        gaps.append(f"Left out as empty: {_rows(empty)}.")
    count = np.count_nonzero(is_complete)
    points = np.full((len(is_complete), len(variable_names(columns))), np.nan)
    points[is_complete] = np.hstack(
        [values.get(column.name, np.full((count, len(column.variables)), np.nan)) for column in columns]
    )
    return Points(points, is_complete, [*notes, *gaps])


def _doubts_points(cells: Sequence[Cells], columns: Sequence[Column], ranges: Mapping[str, Numbers]) -> bool:
    return any(
        may_have_points_between_thousands(own, *ranges[column.name])
        for own, column in zip(cells, columns, strict=True)
        if ranges and column.kind is Kind.NUMBER
    )


def _with_decimals_rejoined(grid: Grid, dialect: Dialect, decimal_of_fit: str) -> Grid:
    """With no header, one column of numbers such as 1,5 looks like two columns of whole numbers."""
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
    """The columns of a file with no header are numbered from 1, but pandas numbers those of the same file from 0."""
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
    grid = read_grid(table.iloc[:0], (), _FOUND_IN_THE_FILE)
    return any(grid.has(column.name) for column in columns)


def read_each_row(
    table: Any, columns: Sequence[Column], ranges: Mapping[str, Numbers], widths: Sequence[int] = ()
) -> Numbers:
    """The variables in every row of a pandas table. A missing value gives nan. `read_points` explains the `widths`."""
    grid = _numbered_as_in_fit(read_grid(table, (), _FOUND_IN_THE_FILE), widths)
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
        parts.append(np.full((len(grid.rows), len(column.variables)), np.nan))
        parts[-1][is_there] = _new_values(cells.only(is_there), column, mark, ranges)
    return np.hstack(parts)


def _new_values(cells: Cells, column: Column, mark: str, ranges: Mapping[str, Numbers]) -> Numbers:
    values = kinds.values_of(cells, column, mark)
    if column.kind is Kind.NUMBER and column.name in ranges:
        kinds.check_percentages(cells, column, mark, largest=float(np.abs(ranges[column.name]).max()))
    return values


def _with_weights(grid: Grid, weights: Numbers) -> Grid:
    if weights.shape != grid.rows.shape:
        raise InputError(f"there are {weights.size:,} weights for {len(grid.rows):,} rows; give one for each row")
    columns = [*grid.columns, Cells("sample_weight", weights, grid.rows)]
    return Grid(columns, grid.rows, grid.has_header, grid.separator, grid.notes)


def _with_weight(grid: Grid, place: int, mark: str) -> tuple[Grid, list[str]]:
    """The rows whose weight is not 0, and a note on the others, whose levels and gaps must not count."""
    cells = grid.columns[place]
    is_zero = (cells.numbers(mark) == 0) | np.array([text.casefold() == "false" for text in cells.texts])
    if is_zero.all():
        raise InputError("every weight is zero; give some rows a positive weight")
    if not is_zero.any():
        return grid, []
    return grid.only(~is_zero), [f"Left out for a weight of 0: {_rows(grid.rows[is_zero])}."]


def _candidates(grid: Grid, inputs: Sequence[str] | None, taken: Sequence[int]) -> list[int]:
    if len(set(taken)) < len(taken):
        raise InputError("the response cannot also be the weights; name another column")
    if inputs is None:
        return [place for place in range(len(grid.columns)) if place not in taken]
    places = list(dict.fromkeys(grid.positions(inputs)))
    if taken[0] in places:
        raise InputError(f"{quoted(grid.columns[taken[0]].name)} is the response; leave it out of the inputs")
    return places


def _mark(grid: Grid, places: Sequence[int], dialect: Dialect, *, doubts_points: bool = False) -> str:
    """The decimal mark of the columns at those places. Decimal commas in the others only make a point doubtful."""
    if dialect.decimal:
        return dialect.decimal
    used = set(places)
    others = [column for place, column in enumerate(grid.columns) if place not in used]
    doubts_points = doubts_points or any(map(has_decimal_commas, others))
    return decimal_mark([grid.columns[place] for place in places], grid.separator, doubts_points=doubts_points)


def _samples(grid: Grid, places: Sequence[int], mark: str, *, keeps_means: bool) -> tuple[Grid, list[str]]:
    """The rows that are samples, and the notes so far. Only the columns at `places` have a say."""
    if not len(grid.rows):
        raise InputError("there are no rows; add some")
    notes = list(grid.notes)
    numeric = [
        place
        for place in places
        if grid.columns[place].is_mostly_numbers(mark)
        and not (kinds.is_index(grid.columns[place]) or kinds.is_numbering(grid.columns[place], mark))
    ]
    finders: dict[str, Callable[[Grid, Sequence[Cells], str], Mask]] = {
        "text that is no sample": rows_of_text,
        "a summary of other rows": partial(summary_rows, keeps_means=keeps_means),
    }
    for reason, find in finders.items():
        found = find(grid, [grid.columns[place] for place in numeric], mark)
        if found.any():
            notes.append(f"Left out as {reason}: {_rows(grid.rows[found])}.")
            grid = grid.only(~found)
    return grid, notes


def _rows(numbers: Any) -> str:
    return f"row {numbers[0]}" if len(numbers) == 1 else f"{len(numbers):,} rows ({listed(numbers)})"


def _complete_rows(
    columns: Sequence[Cells], own_kinds: Sequence[Kind], mark: str, *, for_fit: bool
) -> tuple[Mask, list[str]]:
    """The rows with no missing value, and a note on the others. A fit refuses too many others."""
    gaps = np.array([kinds.is_missing(cells, kind, mark) for cells, kind in zip(columns, own_kinds, strict=True)])
    is_complete = np.asarray(~gaps.any(axis=0))
    if is_complete.all():
        return is_complete, []
    counts = gaps.sum(axis=1)
    causes = listed(
        [f"{quoted(columns[k].name, 28)} ({counts[k]:,})" for k in np.argsort(-counts, kind="stable") if counts[k]]
    )
    incomplete = columns[0].rows[~is_complete]
    if not (for_fit or is_complete.any()):
        raise InputError(f"every row has a missing value: they are in {causes}; fill them in")
    if for_fit and len(incomplete) > _MOST_MISSING * len(is_complete):
        cause = f"{len(incomplete):,} of {len(is_complete):,} rows have missing values, which is over a fifth"
        place = f"they are in {causes}, first in row {incomplete[0]}"
        raise InputError(f"{cause}: {place}; fill them in, delete those rows, or fit to other --inputs")
    return is_complete, [f"Left out for missing values in {causes}: {_rows(incomplete)}."]


def _described(cells: Cells, kind: Kind, mark: str) -> Column:
    if kind is Kind.NUMBER:
        return Column(cells.name, unit=max(cells.units(mark), default=""))
    return Column(cells.name, kind, kinds.levels_of(cells) if kind is Kind.CATEGORY else ())


def _responses(cells: Cells, column: Column, mark: str) -> Numbers:
    if column.kind is Kind.CATEGORY:
        return kinds.level_places(cells, column.levels)
    return kinds.values_of(cells, column, mark)[:, 0]


def _weights(cells: Cells, mark: str) -> Numbers:
    weights = kinds.values_of(cells, Column(cells.name), mark)[:, 0]
    if (weights < 0).any():
        raise InputError(f"{cells.describe(int((weights < 0).argmax()))}; use weights of at least 0")
    return weights


def _notes_on_columns(names: Sequence[str], reasons: Sequence[kinds.NoInput]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in zip(names, reasons, strict=True):
        by_reason.setdefault(reason, []).append(name)
    return [f"No input, as {reason}: {listed(own)}." for reason, own in by_reason.items()]


def _notes_on_reading(cells: Sequence[Cells], columns: Sequence[Column], inputs: Sequence[int], mark: str) -> list[str]:
    """How the columns that are not plain numbers were read. The `inputs` come first among the columns."""
    categories = [f"{each.name} ({len(each.levels)} levels)" for each in columns[: len(inputs)] if each.levels]
    dates = [column.name for column in columns if column.kind is Kind.DATE]
    numbers = [own for own, column in zip(cells, columns, strict=True) if column.kind is Kind.NUMBER]
    shares = [own.name for own in numbers if "%" in own.units(mark)]
    found = {
        "categories": categories,
        "a level in another spelling": [
            other
            for own, column in zip(cells, columns, strict=True)
            if column.levels
            for other in kinds.other_spellings(own, column.levels)
        ],
        "days from 1970": dates,
        "shares, so that 5% is 0.05": shares,
        "numbers, though they could be a spreadsheet's dates": [
            own.name for own in numbers if kinds.may_be_serial_dates(own, mark)
        ],
    }
    return [f"Read as {how}: {listed(names)}." for how, names in found.items() if names]
