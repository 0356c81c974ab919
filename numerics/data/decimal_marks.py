"""Whether a table writes its decimals with a point or with a comma.

A cell such as 1,5 can be read in only one way, and settles the mark for the whole table. A cell such as 1,234 can be
read in two ways that differ by a factor of 1,000. If no cell settles the mark for it, the table is refused.
"""

from collections.abc import Sequence

import numpy as np

from derive.errors import InputError
from numerics.data.cells import Cells

SAY_WHICH_MARK = "add --decimal , or --decimal ."


def decimal_mark(
    columns: Sequence[Cells], separator: str, *, doubts_points: bool = False, remedy: str = SAY_WHICH_MARK
) -> str:
    """The decimal mark of these columns: a point, unless some number can only be read with a comma.

    An unsettled 1,234 is refused. If the caller `doubts_points`, so is an unsettled 1.234.
    """
    # Where semicolons part the cells, decimals usually take a comma, so 4.200 is as doubtful as 4,200.
    doubts_points = doubts_points or separator == ";" or any(map(_seems_to_group_thousands, columns))
    doubted = {",", "."} if doubts_points else {","}
    if not any(doubted & column.letters for column in columns):
        return "."
    numeric = [column for column in columns if column.is_mostly_numbers(".") or column.is_mostly_numbers(",")]
    needs_point = _cell_that_needs(numeric, ".", other_mark=",")
    needs_comma = _cell_that_needs(numeric, ",", other_mark=".")
    if needs_point and needs_comma:
        raise InputError(f"{needs_point}, but {needs_comma}; use one decimal mark throughout")
    if needs_comma:
        return ","
    if not needs_point:
        _refuse_two_readings(numeric, doubted, remedy)
    return "."


def _seems_to_group_thousands(column: Cells) -> bool:
    """Whether a column's points are more like marks of thousands: in prices such as 1.828 €, or in 1.828 beside 532."""
    if "." not in column.letters:
        return False
    values = np.abs(column.numbers("."))
    values = values[np.isfinite(values)]
    is_whole = values % 1 == 0
    has_decimals = ~is_whole
    if not has_decimals.any():
        return False
    return "€" in column.letters or bool(values[is_whole].max(initial=0) > max(values[has_decimals].max(), 99))


def _cell_that_needs(columns: Sequence[Cells], mark: str, other_mark: str) -> str | None:
    """A description of the first cell that is a number with the one mark and not with the other."""
    for column in columns:
        is_telling = ~np.isnan(column.numbers(mark)) & np.isnan(column.numbers(other_mark))
        if is_telling.any():
            return column.describe(int(is_telling.argmax()))
    return None


def _refuse_two_readings(columns: Sequence[Cells], doubted: set[str], remedy: str) -> None:
    for column in columns:
        with_point = column.numbers(".")
        with_comma = column.numbers(",")
        differs = (with_point < with_comma) | (with_point > with_comma)  # unlike !=, this is false for nan
        for place in np.flatnonzero(differs).tolist():
            if doubted & set(column.text(place)):
                cause = f"{column.describe(place)}, whose mark may be that of decimals or of thousands"
                raise InputError(f"{cause}; {remedy}")


def may_have_points_between_thousands(column: Cells, low: float, high: float) -> bool:
    """Whether a cell such as 1.200 lies in that range only if it is read as 1200."""
    if "." not in column.letters:
        return False
    with_point = column.numbers(".")
    with_comma = column.numbers(",")
    is_outside_with_point = (with_point < low) | (with_point > high)
    is_inside_with_comma = (low <= with_comma) & (with_comma <= high)
    return bool((is_outside_with_point & is_inside_with_comma).any())


def has_decimal_commas(column: Cells) -> bool:
    """Whether the column holds numbers, of which some can only be read with a decimal comma."""
    if "," not in column.letters or not column.is_mostly_numbers(","):
        return False
    return _cell_that_needs([column], ",", other_mark=".") is not None
