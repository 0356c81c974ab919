"""Where a table begins among the first rows of a file, and whether its first row names the columns."""

import math
from collections.abc import Collection, Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from numerics.data.spelling import amount_of, folded, is_missing, is_value, is_word

Row = list[str]

_COLUMNS_LOOKED_AT = 40


class Start(NamedTuple):
    """The place of the table's first row among those given, and how many of the wanted names that row has."""

    place: int
    is_header: bool
    names_found: int


def filled(row: Row) -> int:
    return len(row) - row.count("")


def extent(row: Row) -> int:
    """The length of a row without the empty cells at its end."""
    return next((place + 1 for place in reversed(range(len(row))) if row[place]), 0)


def find_start(rows: Sequence[Row], wanted: Collection[str], header: bool | None) -> Start:
    """`rows` has no empty row. Titles may stand above the table. `header` is None unless the user has said."""
    usual = median_low(map(filled, rows[len(rows) // 2 :]))
    full = [place for place, row in enumerate(rows) if 2 * filled(row) > usual]
    numeric = _numeric_columns(rows[len(rows) // 2 :])

    def has_values(place: int) -> bool:
        row = rows[place] if place < len(rows) else []
        count = sum(is_value(row[column]) for column in numeric if column < len(row))
        return 2 * count > len(numeric) or (count > 0 and not any(map(is_word, _cells(row, numeric))))

    # A number is no evidence of a name: with no header, the column asked for as 3 is not one that begins with 3.
    names = {folded(name) for name in wanted if header or not is_value(name)}
    found = {place: len(names.intersection(map(folded, rows[place]))) for place in full}

    def merit_as_header(place: int) -> tuple[int, ...]:
        """A level may be spelled like a name, as in a column "spam". A saved index leaves the first name empty."""
        return found[place], not has_values(place), filled(rows[place][1:]), has_values(place + 1), -place

    if header is not False and any(found.values()):
        best = max(full, key=merit_as_header)
        # Files that were joined repeat their header.
        return Start(rows.index(rows[best]), is_header=True, names_found=found[best])
    if not header and _has_only_levels(rows[full[0]], rows[full[0] + 1 :]):
        return Start(full[0], is_header=False, names_found=0)
    # An export's details, such as "Year,2024", are narrower than the table.
    width = median_low(map(extent, rows[len(rows) // 2 :]))
    first = next((place for place in full if has_values(place) and extent(rows[place]) >= width), full[0])
    while first - 1 in full and has_values(first - 1) and len(rows[first - 1]) == len(rows[first]):
        first -= 1
    above = [place for place in full if place < first and not has_values(place) and extent(rows[place]) >= width - 1]
    if above and header is not False:
        return Start(max(above, key=lambda place: (filled(rows[place]), place)), is_header=True, names_found=0)
    if header is None:
        header = _is_unlike(rows[first], rows[first + 1 :], numeric)
    return Start(first, header, 0)


def _cells(row: Row, columns: Sequence[int]) -> list[str]:
    return [row[column] for column in columns if column < len(row)]


def _column(rows: Sequence[Row], column: int) -> list[str]:
    return [row[column] for row in rows if column < len(row) and not is_missing(row[column])]


def _has_only_levels(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row has words, each of which recurs in its own column, as the levels of categories do."""
    words = [(column, cell) for column, cell in enumerate(row[:_COLUMNS_LOOKED_AT]) if is_word(cell)]
    others = [other for other in below if other != row]
    return bool(words) and all(cell in _column(others, column) for column, cell in words)


def _numeric_columns(rows: Sequence[Row]) -> list[int]:
    columns = range(min(max(map(len, rows)), _COLUMNS_LOOKED_AT))
    return [k for k in columns if 2 * sum(map(is_value, _column(rows, k))) > len(_column(rows, k))]


def _number(text: str) -> float:
    with_point = amount_of(text, ".").value
    return amount_of(text, ",").value if math.isnan(with_point) else with_point


def _is_unlike(first: Row, below: Sequence[Row], numeric: Sequence[int]) -> bool:
    """Whether a first row that has no words above the numbers is a header nevertheless."""
    if not numeric:
        return not any(cell in _column(below, column) for column, cell in enumerate(first[:_COLUMNS_LOOKED_AT]))
    words = sum(map(is_word, _cells(first, numeric)))
    if 2 * words >= len(numeric):
        return True
    columns = [k for k in numeric if k < len(first) and not math.isnan(_number(first[k]))]
    names = [_number(first[k]) for k in columns]
    values = [[x for x in map(_number, _column(below, k)) if not math.isnan(x)] for k in columns]
    if len(names) < 2 or len(below) < 3 or not all(values):
        return False
    steps = [after - before for before, after in pairwise(names)]
    if set(steps) == {1} and names[0] in (0, 1):  # as pandas names columns, or as people number them
        fractions = sum(not all(x.is_integer() for x in column) for column in values)
        if fractions >= 2 or len(names) >= 5:
            return True
    # Years or wavelengths are in order, and far from the values that stand under them.
    are_far = (abs(name - median_low(own)) > 3 * (max(own) - min(own)) for name, own in zip(names, values, strict=True))
    return (min(steps) > 0 or max(steps) < 0) and all(are_far)
