"""Which separator divides the lines of a text file into cells: a tab, a semicolon, a bar, a comma or a space.

The wrong choice would move values into other columns without any error. So the top of the file is read with each
separator, and these readings are ranked by their `Merit`. Where spaces and another separator both make sense of a
file that has no header, the file is refused.

A "value" is a cell that holds a number or a date. The `wanted` names are the columns that the user asked for.
"""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, NamedTuple

from derive.errors import InputError
from numerics.data.header import Row, Start, extent, find_start
from numerics.data.spelling import is_date, is_value

_SEPARATORS = ("\t", ";", "|", ",", " ")

# The top of a file is cut off at so many rows, cells and letters, so that a large file is judged quickly.
TOP_ROWS = 200
_TOP_CELLS = 30_000
TOP_LETTERS = 2_000_000

# Reading a cell as a number is slow, so that is done only for so many rows, columns and letters of a cell.
_ROWS_READ = 20
_COLUMNS_READ = 40
_LETTERS_READ = 1000

_NAME_OF_A_TIME = re.compile(r"time|hour|clock|zeit|heure|hora|utc|gmt|hh", re.IGNORECASE)


class Merit(NamedTuple):
    """How well a separator suits a file. Merits are compared field by field, so the first field counts most."""

    names_found: int
    is_aligned: bool
    """Whether most rows are as wide as the first."""
    is_meant: bool
    """Whether the separator stands where it cannot be part of a cell."""
    share_of_values: float
    has_columns: bool


@dataclass(frozen=True)
class Guess:
    """The top of a file as one separator divides it. The `rows` begin with the table's first row."""

    separator: str
    start: Start
    rows: Sequence[Row]
    merit: Merit

    @property
    def first_row(self) -> Row:
        return self.rows[0]

    @property
    def divides_evenly(self) -> bool:
        """Whether all the rows have the same number of cells, and more than one."""
        widths = set(map(extent, self.rows))
        return len(widths) == 1 and widths != {1}


def best_guess(text: str, wanted: Collection[str], header: bool | None) -> Guess | None:
    """The separator and the start of the table, or None if the text has no row."""
    tried = [_guess(text, separator, wanted, header) for separator in _SEPARATORS]
    guesses = [guess for guess in tried if guess is not None]
    guesses = [guess for guess in guesses if not _is_within_another(guess, guesses)]
    if not guesses:
        return None
    best = max(guesses, key=lambda guess: guess.merit)
    _refuse_doubtful_spaces(best, guesses)
    return best


def _is_within_another(guess: Guess, guesses: Sequence[Guess]) -> bool:
    """Whether commas only cut cells such as "weight, kg" and 140,29, between tabs or semicolons."""
    if guess.separator != "," or guess.merit.is_meant or not guess.start.is_header:
        return False
    lines = ["".join(row) for row in guess.rows]
    for other in guesses:
        if other.separator in "\t;" and other.merit.is_meant and all(other.separator in line for line in lines):
            return True
    return False


def _guess(text: str, separator: str, wanted: Collection[str], header: bool | None) -> Guess | None:
    """The top of the text as this separator divides it, or None if it has no row."""
    top = top_rows(records_of(reader_of(text[:TOP_LETTERS], separator)))
    if not top:
        return None
    start = find_start(top, wanted, header)
    first, *body = top[start.place :]
    width = extent(first)
    if start.is_header and has_row_names(first, body):
        width += 1
    may_omit_last_cells = start.is_header and separator in "\t;|"
    least = min(width, 2) if may_omit_last_cells else width
    most = max(width, len(first))
    aligned = [row for row in body if least <= len(row) and extent(row) <= most]
    rows = body[:_ROWS_READ]
    cells = list(filter(None, _cells_read(rows)))
    merit = Merit(
        names_found=start.names_found,
        is_aligned=2 * len(aligned) >= len(body),
        is_meant=width > 1 and _looks_meant(separator, rows, least),
        share_of_values=sum(map(is_value, cells)) / max(len(cells), 1),
        has_columns=width > 1,
    )
    return Guess(separator, start, [first, *rows], merit)


def _cells_read(rows: Iterable[Row]) -> Iterator[str]:
    for row in rows:
        yield from row[:_COLUMNS_READ]


def _looks_meant(separator: str, rows: Sequence[Row], width: int) -> bool:
    """Whether the separator divides the rows evenly, in places where it can be nothing else.

    That counts for more than the share of numbers, which grows when "Week 3" or "1,5" is cut in two.
    A space may always be part of a cell, and a comma between digits may be part of a number.
    """
    if separator == " " or 2 * sum(len(row) >= width for row in rows) <= len(rows):
        return False
    if any(_looks_undivided(cell, separator) for cell in _cells_read(rows)):
        return False
    if separator != ",":
        return True
    neighbours = (pair for row in rows for pair in pairwise(row[:_COLUMNS_READ]))
    return any(not (left[-1:].isdigit() and right[:1].isdigit()) for left, right in neighbours)


def _looks_undivided(cell: str, own_separator: str) -> bool:
    """Whether a cell ends in a separator, has half of a quotation, or holds two numbers side by side."""
    if cell.endswith(_SEPARATORS) or cell.count('"') % 2:
        return True
    if is_value(cell):
        return False
    spaced = " ".join(cell[:_LETTERS_READ].split())
    if own_separator == "\t":  # a tab is seldom part of a text, so "Mazda 3 2.0" is one cell
        return " " in spaced and all(map(is_value, spaced.split()))
    neighbours = (pair for separator in _SEPARATORS for pair in pairwise(spaced.split(separator, _COLUMNS_READ)))
    return any(is_value(left.strip()) and is_value(right.strip()) for left, right in neighbours)


def _refuse_doubtful_spaces(best: Guess, guesses: Sequence[Guess]) -> None:
    """Refuse a file in which a space may be a separator or a part of a cell."""
    if best.start.is_header:
        if best.separator == " " and _cuts_times_from_dates(best):
            raise InputError("spaces separate its cells and also its dates from their times; save the table as CSV")
        return
    for other in guesses:
        if other.separator == " " and _may_be_spaced(best, other):
            raise InputError(f"its cells may be separated by spaces or by {best.separator!r}; add a header")
        if best.separator == " " and other.separator == "," and _divides_cleanly(other):
            raise InputError("its cells may be separated by spaces or by ','; add a header")


def _cuts_times_from_dates(spaced: Guess) -> bool:
    """Whether a time of day follows a date, under a name that does not say so."""
    names = spaced.first_row
    row = spaced.rows[-1]
    return any(
        is_date(left) and is_date(f"{left} {right}") and not _NAME_OF_A_TIME.search(name)
        for left, right, name in zip(row[:_COLUMNS_READ], row[1:], names[1:], strict=False)
    )


def _divides_cleanly(guess: Guess) -> bool:
    is_undivided = any(_looks_undivided(cell, guess.separator) for cell in _cells_read(guess.rows))
    return guess.divides_evenly and not is_undivided


def _may_be_spaced(best: Guess, spaced: Guess) -> bool:
    """Whether spaces set apart a column of numbers that the best separator cuts, as in 6,1 red 8,4, or loses."""
    if best.separator not in ",;|" or not spaced.divides_evenly:
        return False
    columns = islice(zip(*spaced.rows, strict=False), _COLUMNS_READ)
    numbers = [column for column in columns if all(map(is_value, column))]
    if best.separator == "," and any(all(re.search(r"\d,\d", cell) for cell in column) for column in numbers):
        return True
    return bool(numbers) and not any(map(is_value, _cells_read(best.rows)))


def reader_of(text: str, separator: str) -> Any:
    if separator == " ":  # columns that are lined up with spaces may use tabs too
        text = text.replace("\t", " ")
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def records_of(reader: Any) -> Iterator[Row]:
    return (list(map(str.strip, record)) for record in reader)


def top_rows(rows: Iterable[Row]) -> list[Row]:
    """The first rows that are not empty, up to a cell that is too long to parse."""
    top: list[Row] = []
    cells = 0
    with suppress(csv.Error):
        for row in filter(any, rows):
            top.append(row)
            cells += len(row)
            if len(top) >= TOP_ROWS or (cells > _TOP_CELLS and len(top) > 5):
                break
    return top


def has_row_names(header: Row, body: Sequence[Row]) -> bool:
    """Whether the first column holds the names of the rows, as R saves them: under a header that is one cell short."""
    firsts = [row[0] for row in body[:TOP_ROWS]]
    are_names = firsts[:2] == ["1", "2"] or not any(map(is_value, firsts))
    is_short = all(extent(row) == len(header) + 1 for row in body[:TOP_ROWS])
    return bool(firsts) and is_short and are_names and len(header) > 1 and len(set(firsts)) == len(firsts)
