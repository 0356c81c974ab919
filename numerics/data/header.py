"""Where a table begins among the first rows of a file, and whether its first row names the columns.

`derive fit` and `derive predict` read files as spreadsheets and instruments export them, and must neither take a title
for a sample nor lose a sample as the header. Titles and an export's details may stand above a table, and the header may
be absent. The rows in the lower half of those given are taken to be samples, and show how wide the table is and which
of its columns are numeric. The header is then the row with the column names that the user asked for, or else the row of
words above the first numbers.

A "value" is a cell that holds a number or a date. A "word" is any other cell that is not a sign for a missing value.
"""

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
    """The start of the table. `rows` has no empty row, and `header` is None unless the user has said."""
    top = _TopOfFile(rows)
    if header is not False:
        # A number is no evidence of a name: with no header, the column asked for as 3 is not one that begins with 3.
        names = {folded(name) for name in wanted if header or not is_value(name)}
        named = _header_with_names(top, names)
        if named is not None:
            return named

    first_full = top.full[0]
    if not header and _has_only_levels(rows[first_full], rows[first_full + 1 :]):
        return Start(first_full, is_header=False, names_found=0)

    first = _first_row_of_values(top)
    above = [place for place in top.full if place < first and top.may_be_header(place)]
    if above and header is not False:
        fullest = max(above, key=lambda place: (filled(rows[place]), place))
        return Start(fullest, is_header=True, names_found=0)
    if header is None:
        header = _is_unlike(rows[first], rows[first + 1 :], top.numeric)
    return Start(first, header, 0)


class _TopOfFile:
    """A file's first rows, with the table's `width` and its `numeric` columns as their lower half shows them.

    `full` lists the places of the rows that have over half as many filled cells as a usual row. Titles have fewer.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        lower_half = rows[len(rows) // 2 :]
        usually_filled = median_low(map(filled, lower_half))
        self.rows = rows
        self.width = median_low(map(extent, lower_half))
        self.numeric = _numeric_columns(lower_half)
        self.full = [place for place, row in enumerate(rows) if 2 * filled(row) > usually_filled]

    def has_values(self, place: int) -> bool:
        """Whether the row has values in most of the numeric columns, or some values there and no words."""
        if place >= len(self.rows):
            return False
        cells = _cells(self.rows[place], self.numeric)
        count = sum(map(is_value, cells))
        return 2 * count > len(self.numeric) or (count > 0 and not any(map(is_word, cells)))

    def may_be_header(self, place: int) -> bool:
        return not self.has_values(place) and extent(self.rows[place]) >= self.width - 1


def _header_with_names(top: _TopOfFile, names: set[str]) -> Start | None:
    """The row that has the most of these names, or None if no row has any."""
    found = {place: len(names.intersection(map(folded, top.rows[place]))) for place in top.full}
    if not any(found.values()):
        return None

    def merit(place: int) -> tuple[int, ...]:
        # A level may be spelled like a name, as in a column "spam". A saved index leaves the first name empty.
        name_count = filled(top.rows[place][1:])
        return found[place], not top.has_values(place), name_count, top.has_values(place + 1), -place

    best = max(top.full, key=merit)
    first_copy = top.rows.index(top.rows[best])  # files that were joined repeat their header
    return Start(first_copy, is_header=True, names_found=found[best])


def _first_row_of_values(top: _TopOfFile) -> int:
    # An export's details, such as "Year,2024", are narrower than the table.
    wide = (place for place in top.full if top.has_values(place) and extent(top.rows[place]) >= top.width)
    first = next(wide, top.full[0])
    # The samples before that row may only have lacked their last values.
    while first - 1 in top.full and top.has_values(first - 1) and len(top.rows[first - 1]) == len(top.rows[first]):
        first -= 1
    return first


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
        is_under_blank = not first[0]  # pandas leaves the name of its index empty
        if fractions >= 2 or len(names) >= 5 or is_under_blank:
            return True
    # Years or wavelengths are in order, and far from the values that stand under them.
    are_far = (abs(name - median_low(own)) > 3 * (max(own) - min(own)) for name, own in zip(names, values, strict=True))
    return (min(steps) > 0 or max(steps) < 0) and all(are_far)
