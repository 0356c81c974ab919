"""Which rows of a table are usable samples. A fit and a prediction share these steps.

`derive fit` fits a regression or a classifier to a user's CSV file or spreadsheet, and `derive predict` applies it to
another. Such a table often has rows that are no observations: text, such as units or a footnote, and summaries, such as
a total or a mean of other rows. A total that is fitted as a sample would ruin the fit, so those rows are left out. So
is a sample that is not complete, which means that a column in use has a missing value in its row. Each function that
leaves rows out also returns a note that names them, so that nothing is dropped silently.

A `Grid` is the table as columns of `Cells`, and `places` are the indices of the columns in use. The `mark` is the
decimal mark, a point or a comma, without which the cells cannot be read as numbers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from derive.errors import InputError, quoted
from numerics.data import kinds
from numerics.data.cells import Cells, Grid, Mask
from numerics.data.decimal_marks import decimal_mark, has_decimal_commas
from numerics.data.sources import Dialect
from numerics.data.spelling import listed
from numerics.data.summary_rows import summary_rows
from numerics.data.text_rows import rows_of_text
from numerics.data.variables import Kind

_MOST_MISSING = 0.2
"""The fraction of its samples that a fit may lose to missing values."""


def decimal_mark_at(grid: Grid, places: Sequence[int], dialect: Dialect, *, doubts_points: bool = False) -> str:
    """The decimal mark of the columns with those indices, unless the user has stated one in the `dialect`.

    With `doubts_points`, a cell such as 1.234 may also mean 1234, and is refused unless another cell settles the mark.
    Decimal commas in the columns that are not in use raise that doubt, but do not settle the mark.
    """
    if dialect.decimal:
        return dialect.decimal
    used = set(places)
    others = [column for place, column in enumerate(grid.columns) if place not in used]
    doubts_points = doubts_points or any(map(has_decimal_commas, others))
    return decimal_mark([grid.columns[place] for place in places], grid.separator, doubts_points=doubts_points)


def only_samples(grid: Grid, places: Sequence[int], mark: str, *, keeps_means: bool) -> tuple[Grid, list[str]]:
    """The rows that are samples, and the notes so far. Only the columns at `places` have a say.

    A prediction `keeps_means`, since a row at the mean of the others is a usual thing to ask about.
    """
    if not len(grid.rows):
        raise InputError("there are no rows; add some")
    notes = list(grid.notes)
    measured = [place for place in places if _holds_measurements(grid.columns[place], mark)]

    is_text = rows_of_text(grid, [grid.columns[place] for place in measured], mark)
    if is_text.any():
        notes.append(f"Left out as text that is no sample: {named_rows(grid.rows[is_text])}.")
        grid = grid.only(~is_text)

    is_summary = summary_rows(grid, [grid.columns[place] for place in measured], mark, keeps_means=keeps_means)
    if is_summary.any():
        notes.append(f"Left out as a summary of other rows: {named_rows(grid.rows[is_summary])}.")
        grid = grid.only(~is_summary)
    return grid, notes


def _holds_measurements(cells: Cells, mark: str) -> bool:
    """Whether a column is mostly numbers, and those do not merely number the rows."""
    if not cells.is_mostly_numbers(mark):
        return False
    return not (kinds.is_index(cells) or kinds.is_numbering(cells, mark))


def named_rows(numbers: Any) -> str:
    """Some row numbers as a note gives them: "row 7", or "2 rows (7, 9)"."""
    if len(numbers) == 1:
        return f"row {numbers[0]}"
    return f"{len(numbers):,} rows ({listed(numbers)})"


def complete_rows(
    columns: Sequence[Cells], column_kinds: Sequence[Kind], mark: str, *, for_fit: bool
) -> tuple[Mask, list[str]]:
    """The rows with no missing value, and a note on the others. A fit refuses to lose more than a fifth."""
    gaps = np.array([kinds.is_missing(cells, kind, mark) for cells, kind in zip(columns, column_kinds, strict=True)])
    is_complete = np.asarray(~gaps.any(axis=0))
    if is_complete.all():
        return is_complete, []

    counts = gaps.sum(axis=1)
    worst_first = np.argsort(-counts, kind="stable")
    causes = listed([f"{quoted(columns[k].name, 28)} ({counts[k]:,})" for k in worst_first if counts[k]])
    incomplete = columns[0].rows[~is_complete]
    if not for_fit and not is_complete.any():
        raise InputError(f"every row has a missing value: they are in {causes}; fill them in")
    if for_fit and len(incomplete) > _MOST_MISSING * len(is_complete):
        cause = f"{len(incomplete):,} of {len(is_complete):,} rows have missing values, which is over a fifth"
        place = f"they are in {causes}, first in row {incomplete[0]}"
        raise InputError(f"{cause}: {place}; fill them in, delete those rows, or fit to other --inputs")
    return is_complete, [f"Left out for missing values in {causes}: {named_rows(incomplete)}."]
