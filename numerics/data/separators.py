"""Which separator divides the lines of a text into cells."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

from derive.errors import InputError
from numerics.data.header import Row, Start, extent, find_start
from numerics.data.spelling import is_date, is_value

_SEPARATORS = ("\t", ";", "|", ",", " ")
TOP_ROWS, _TOP_CELLS, TOP_LETTERS = 200, 30_000, 2_000_000
_NAME_OF_A_TIME = re.compile(r"time|hour|clock|zeit|heure|hora|utc|gmt|hh", re.IGNORECASE)


@dataclass(frozen=True)
class Guess:
    separator: str
    start: Start
    rows: Sequence[Row]
    is_meant: bool
    merit: tuple[float, ...]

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
    guesses = [guess for separator in _SEPARATORS if (guess := _guess(text, separator, wanted, header))]
    guesses = [guess for guess in guesses if not _is_within_another(guess, guesses)]
    if not guesses:
        return None
    best = max(guesses, key=lambda guess: guess.merit)
    _refuse_doubtful_spaces(best, guesses)
    return best


def _is_within_another(guess: Guess, guesses: Sequence[Guess]) -> bool:
    """Whether commas only cut cells such as "weight, kg" and 140,29, between tabs or semicolons."""
    if guess.separator != "," or guess.is_meant or not guess.start.is_header:
        return False
    others = (other.separator for other in guesses if other.separator in "\t;" and other.is_meant)
    return any(all(any(other in cell for cell in row) for row in guess.rows) for other in others)


def _guess(text: str, separator: str, wanted: Collection[str], header: bool | None) -> Guess | None:
    """The right separator sets the wanted names apart, gives rows as wide as the header, and leaves numbers whole."""
    top = top_rows(records_of(reader_of(text[:TOP_LETTERS], separator)))
    if not top:
        return None
    start = find_start(top, wanted, header)
    first, *body = top[start.place :]
    width = extent(first) + (start.is_header and has_row_names(first, body))
    may_omit_last_cells = start.is_header and separator in "\t;|"
    least = min(width, 2) if may_omit_last_cells else width
    is_aligned = 2 * sum(extent(row) <= max(width, len(first)) and least <= len(row) for row in body) >= len(body)
    cells = [cell for row in body[:20] for cell in row[:40] if cell]
    share = sum(map(is_value, cells)) / max(len(cells), 1)
    is_meant = width > 1 and _looks_meant(separator, body[:20], least)
    merit = (start.names_found, is_aligned, is_meant, share, width > 1)
    return Guess(separator, start, [first, *body[:20]], is_meant, merit)


def _looks_meant(separator: str, rows: Sequence[Row], width: int) -> bool:
    """Whether the separator divides the rows evenly, in places where it can be nothing else.

    That counts for more than the share of numbers, which grows when "Week 3" or "1,5" is cut in two.
    A space may always be part of a cell, and a comma between digits may be part of a number.
    """
    if separator == " " or 2 * sum(len(row) >= width for row in rows) <= len(rows):
        return False
    if any(_looks_undivided(cell, separator) for row in rows for cell in row[:40]):
        return False
    if separator != ",":
        return True
    neighbours = (pair for row in rows for pair in pairwise(row[:40]))
    return any(not (left[-1:].isdigit() and right[:1].isdigit()) for left, right in neighbours)


def _looks_undivided(cell: str, own_separator: str) -> bool:
    """Whether a cell ends in a separator, has half of a quotation, or holds two numbers side by side."""
    if cell.endswith(_SEPARATORS) or cell.count('"') % 2:
        return True
    if is_value(cell):
        return False
    spaced = " ".join(cell[:1000].split())
    if own_separator == "\t":  # a tab is seldom part of a text, so "Mazda 3 2.0" is one cell
        return " " in spaced and all(map(is_value, spaced.split()))
    neighbours = (pair for separator in _SEPARATORS for pair in pairwise(spaced.split(separator, 40)))
    return any(is_value(left.strip()) and is_value(right.strip()) for left, right in neighbours)


def _refuse_doubtful_spaces(best: Guess, guesses: Sequence[Guess]) -> None:
    """A space may be a separator or a part of a cell. The wrong choice would move the columns."""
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
    names, row = spaced.first_row, spaced.rows[-1]
    return any(
        is_date(left) and is_date(f"{left} {right}") and not _NAME_OF_A_TIME.search(name)
        for left, right, name in zip(row[:40], row[1:], names[1:], strict=False)
    )


def _divides_cleanly(guess: Guess) -> bool:
    is_undivided = any(_looks_undivided(cell, guess.separator) for row in guess.rows for cell in row[:40])
    return guess.divides_evenly and not is_undivided


def _may_be_spaced(best: Guess, spaced: Guess) -> bool:
    """Whether spaces set apart a column of numbers that the best separator cuts, as in 6,1 red 8,4, or loses."""
    if best.separator not in ",;|" or not spaced.divides_evenly:
        return False
    columns = islice(zip(*spaced.rows, strict=False), 40)
    numbers = [column for column in columns if all(map(is_value, column))]
    if best.separator == "," and any(all(re.search(r"\d,\d", cell) for cell in column) for column in numbers):
        return True
    return bool(numbers) and not any(is_value(cell) for row in best.rows for cell in row[:40])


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
    """R names no column for the names of its rows, so its header is one cell short."""
    firsts = [row[0] for row in body[:TOP_ROWS]]
    are_names = firsts[:2] == ["1", "2"] or not any(map(is_value, firsts))
    is_short = all(extent(row) == len(header) + 1 for row in body[:TOP_ROWS])
    return bool(firsts) and is_short and are_names and len(header) > 1 and len(set(firsts)) == len(firsts)
