"""A text file, a workbook or a pandas table as a `Grid` of cells."""

import csv
import io
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise, takewhile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

from derive.errors import InputError, quoted
from numerics.data.cells import Cells, Grid
from numerics.data.header import Row, Start, extent, filled, find_start
from numerics.data.limits import MAX_BYTES, MAX_INPUTS, check_inputs
from numerics.data.spelling import is_date, is_value, is_word, listed, name_of, text_of
from numerics.data.workbook import read_sheets

_SEPARATORS = ("\t", ";", "|", ",", " ")
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".zip", ".gz")
_TOP_ROWS, _TOP_CELLS, _TOP_LETTERS = 200, 30_000, 2_000_000
_NAME_OF_A_TIME = re.compile(r"time|hour|clock|zeit|heure|hora|utc|gmt|hh", re.IGNORECASE)
_END = "end-of-the-file"


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """What the user has said about a file. Whatever is None is found from the file itself."""

    decimal: str | None = None
    header: bool | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark cannot be {quoted(self.decimal)}; use . or ,")


def name_in_messages(source: Any) -> str:
    return Path(source).name if isinstance(source, str | PathLike) else "the table"


def read_grid(source: Any, wanted: Collection[str], dialect: Dialect, *, takes_all: bool = False) -> Grid:
    """The `wanted` names help to find the header. If the caller `takes_all` columns, too many are refused at once."""
    is_path = isinstance(source, str | PathLike)
    suffix = Path(source).suffix.lower() if is_path else ""
    if dialect.sheet is not None and suffix not in _WORKBOOKS:
        raise InputError("only a workbook has sheets; leave out --sheet")
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        if takes_all:
            _check_width(list(map(str, source.columns)), wanted)
        return _from_pandas(source)
    if not is_path:
        raise InputError(f"the data cannot be a {type(source).__name__}; pass a path, or a pandas table")
    if suffix in _OTHER_FORMATS:
        raise InputError(f"{suffix} files are not read; save the table as CSV or .xlsx")
    content = _content(Path(source))
    if suffix in _WORKBOOKS:
        return _from_workbook(content, wanted, dialect, takes_all)
    return _from_text(_decoded(content), wanted, dialect, takes_all)


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"a data file may have {MAX_BYTES:,} bytes; use fewer rows or columns")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}); check the path") from None


def _check_width(header: Row, wanted: Collection[str]) -> None:
    check_inputs(filled(header) - len(wanted))


def _from_pandas(table: Any) -> Grid:
    """An index that has a name is a column, as it is in the table's CSV file, unless a column repeats it."""
    rows = np.asarray(table.index.to_flat_index())
    indexes = [
        (label, table.index.get_level_values(level))
        for level, label in enumerate(table.index.names)
        if label is not None and label not in table.columns
    ]
    columns = []
    for label, column in [*indexes, *table.items()]:
        dtype = column.dtype.subtype if isinstance(column.dtype, sys.modules["pandas"].SparseDtype) else column.dtype
        has_long_codes = dtype.kind in "iu" and (np.abs(column.to_numpy(np.float64, na_value=np.nan)) >= 2**53).any()
        if dtype.kind in "iuf" and not has_long_codes:
            # A file holds the shortest decimal of a float32, which is not the same number as its widening.
            is_narrow = dtype.kind == "f" and dtype.itemsize < 8
            content = column.to_numpy(np.float64, na_value=np.nan)
            content = content.astype(f"f{dtype.itemsize}").astype(str).astype(float) if is_narrow else content
        elif dtype.kind == "m":  # a file holds whole days as "5 days", without the time of day
            content = np.where(column.isna(), "", np.array(column.astype(str), object))
        else:
            content = np.array(list(map(text_of, column)), object)
        columns.append(Cells(name_of(text_of(label)), content, rows))
    return Grid(columns, rows)


def _from_workbook(content: bytes, wanted: Collection[str], dialect: Dialect, takes_all: bool) -> Grid:
    sheets = read_sheets(content, dialect.sheet, MAX_INPUTS + len(wanted) if takes_all else None)
    starts = {name: find_start(top, wanted, dialect.header) for name, rows in sheets.items() if (top := _top(rows))}
    if not starts:
        raise InputError("it is empty; give a header and rows of numbers")
    # A cover sheet or a summary may have the names too, but it has far fewer rows than the data.
    most_found = max(start.names_found for start in starts.values())
    sizes = {name: len(sheets[name]) for name, start in starts.items() if start.names_found == most_found}
    chosen = next(name for name, size in sizes.items() if 3 * size >= max(sizes.values()))
    grid = _laid_out(sheets[chosen], starts[chosen], "")
    if others := [name for name in starts if name != chosen]:
        note = f"The sheet {quoted(chosen)} was read, and not {listed(others)}; --sheet chooses another."
        return replace(grid, notes=(note, *grid.notes))
    return grid


def _decoded(content: bytes) -> str:
    # The library's limit on odd characters is meant for prose, and a table of prices would exceed it.
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=sys.float_info.max)
    # Its ranking is meant for prose too, and would take the UTF-8 of a header Δt for two Western letters.
    match = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if match is None:
        raise InputError("it is not text in UTF-8, UTF-16 or Windows-1252; save the table as CSV UTF-8")
    text = str(match)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"line {line} has a NUL character, which is not text; save the table as CSV UTF-8")
    return text


def _from_text(text: str, wanted: Collection[str], dialect: Dialect, takes_all: bool) -> Grid:
    commented = re.match(r"(?:# .*\n)+", text)  # as NumPy writes a header
    top = commented[0] if commented else ""
    text = _with_row_labels_named(re.sub(r"(?m)^# ", "", top) + text[len(top) :])
    guesses = [guess for separator in _SEPARATORS if (guess := _guess(text, separator, wanted, dialect.header))]
    if not guesses:
        _parsed(text, ",")
        raise InputError("it is empty; give a header and rows of numbers")
    best = max(guesses, key=lambda guess: guess.merit)
    _refuse_doubtful_spaces(best, guesses)
    if takes_all:
        _check_width(best.first_row, wanted)
    grid = _laid_out(_parsed(text, best.separator), best.start, best.separator)
    is_comment = grid.rows <= top.count("\n")
    if is_comment.all() or not is_comment.any():
        return grid
    note = f"Left out as comments: {'rows' if is_comment.sum() > 1 else 'row'} {listed(grid.rows[is_comment])}."
    return replace(grid.only(~is_comment), notes=(*grid.notes, note))


def _with_row_labels_named(text: str) -> str:
    """pandas and R print lines of one length, with a blank above the rows' labels. That blank becomes an empty name.

    Otherwise a name of two words would make up for it, and the names before it would move to other columns.
    """
    header, *rows = text[:_TOP_LETTERS].splitlines()[:_TOP_ROWS] or [""]
    rows = list(takewhile(str.strip, rows))
    indent = len(header) - len(header.lstrip(" "))
    is_lined_up = bool(rows) and all(len(row) == len(header) for row in rows)
    has_labels = all(" " in row[: indent + 1].lstrip() for row in rows)
    return '""' + text if is_lined_up and has_labels and any(map(is_word, header.split())) else text


@dataclass(frozen=True)
class _Guess:
    separator: str
    start: Start
    first_row: Row
    rows: Sequence[Row]
    merit: tuple[float, ...]


def _guess(text: str, separator: str, wanted: Collection[str], header: bool | None) -> _Guess | None:
    """The right separator sets the wanted names apart, gives rows as wide as the header, and leaves numbers whole."""
    top = _top(_records(_reader(text[:_TOP_LETTERS], separator)))
    if not top:
        return None
    start = find_start(top, wanted, header)
    first, *body = top[start.place :]
    width = extent(first) + (start.is_header and _has_row_names(first, body))
    may_omit_last_cells = start.is_header and separator in "\t;|"
    least = min(width, 2) if may_omit_last_cells else width
    is_aligned = 2 * sum(extent(row) <= max(width, len(first)) and least <= len(row) for row in body) >= len(body)
    cells = [cell for row in body[:20] for cell in row[:40] if cell]
    share = sum(map(is_value, cells)) / max(len(cells), 1)
    is_meant = width > 1 and _looks_meant(separator, body[:20], least)
    merit = (start.names_found, is_aligned, is_meant, share, width > 1)
    return _Guess(separator, start, first, [first, *body[:20]], merit)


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


def _refuse_doubtful_spaces(best: _Guess, guesses: Sequence[_Guess]) -> None:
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


def _cuts_times_from_dates(spaced: _Guess) -> bool:
    """Whether a time of day follows a date, under a name that does not say so."""
    names, row = spaced.first_row, spaced.rows[-1]
    return any(
        is_date(left) and is_date(f"{left} {right}") and not _NAME_OF_A_TIME.search(name)
        for left, right, name in zip(row[:40], row[1:], names[1:], strict=False)
    )


def _divides_cleanly(guess: _Guess) -> bool:
    widths = set(map(extent, guess.rows))
    is_undivided = any(_looks_undivided(cell, guess.separator) for row in guess.rows for cell in row[:40])
    return len(widths) == 1 and widths != {1} and not is_undivided


def _may_be_spaced(best: _Guess, spaced: _Guess) -> bool:
    """Whether spaces set apart a column of numbers that the best separator cuts, as in 6,1 red 8,4, or loses."""
    widths = set(map(extent, spaced.rows))
    if best.separator not in ",;|" or len(widths) != 1 or widths == {1}:
        return False
    columns = islice(zip(*spaced.rows, strict=False), 40)
    numbers = [column for column in columns if all(map(is_value, column))]
    if best.separator == "," and any(all(re.search(r"\d,\d", cell) for cell in column) for column in numbers):
        return True
    return bool(numbers) and not any(is_value(cell) for row in best.rows for cell in row[:40])


def _reader(text: str, separator: str) -> Any:
    if separator == " ":  # columns that are lined up with spaces may use tabs too
        text = text.replace("\t", " ")
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _records(reader: Any) -> Iterator[Row]:
    return (list(map(str.strip, record)) for record in reader)


def _top(rows: Iterable[Row]) -> list[Row]:
    """The first rows that are not empty, up to a cell that is too long to parse."""
    top: list[Row] = []
    cells = 0
    with suppress(csv.Error):
        for row in filter(any, rows):
            top.append(row)
            cells += len(row)
            if len(top) >= _TOP_ROWS or (cells > _TOP_CELLS and len(top) > 5):
                break
    return top


def _parsed(text: str, separator: str) -> list[Row]:
    """A quotation mark that is never closed swallows the rows after it, and with them a last one that is added here."""
    reader = _reader(f"{text}\n{_END}", separator)
    rows: list[Row] = []
    try:
        for row in _records(reader):
            rows.append(row)
    except csv.Error:
        cause = f"a cell of over {csv.field_size_limit():,} characters, or a quotation mark that is never closed"
        raise InputError(f"row {len(rows) + 1} has {cause}; shorten the cell, or close the mark") from None
    if rows[-1] != [_END]:
        raise InputError(f"a quotation mark in row {len(rows)} is never closed; close it or remove it")
    if reader.line_num > len(rows):
        _refuse_swallowed_rows(rows, separator)
    return rows[:-1]


def _refuse_swallowed_rows(rows: Sequence[Row], separator: str) -> None:
    """Two stray quotation marks, such as ditto marks, make one cell of all the rows between them."""
    for number, row in enumerate(rows, 1):
        for cell in row:
            breaks = cell.count("\n")
            is_like_rows = cell.count(separator) >= breaks * (len(row) - 1) > 0 and separator != " "
            if is_like_rows and any(map(is_value, re.split(rf"[\n{separator}]", cell))):
                raise InputError(f"a quotation mark in row {number} closes only in a later row; remove both marks")


def _has_row_names(header: Row, body: Sequence[Row]) -> bool:
    """R names no column for the names of its rows, so its header is one cell short."""
    firsts = [row[0] for row in body[:_TOP_ROWS]]
    are_names = firsts[:2] == ["1", "2"] or not any(map(is_value, firsts))
    is_short = all(extent(row) == len(header) + 1 for row in body[:_TOP_ROWS])
    return bool(firsts) and is_short and are_names and len(header) > 1 and len(set(firsts)) == len(firsts)


def _laid_out(records: Sequence[Row], start: Start, separator: str) -> Grid:
    numbers = [number for number, record in enumerate(records, 1) if any(record)]
    notes = []
    if titles := numbers[: start.place]:
        notes.append(f"Left out above the table: {'rows' if titles[1:] else 'row'} {listed(titles)}.")
    first_number = numbers[start.place]
    first = records[first_number - 1]
    numbers = numbers[start.place + start.is_header :]
    body = [records[number - 1] for number in numbers]
    if start.is_header and _has_row_names(first, body):
        first = ["", *first]
    if not body:
        raise InputError("there are no rows under the header; add some")
    width = len(first) if separator != " " else extent(first)
    for number, row in zip(numbers, body, strict=True):
        is_long = len(row) > width and extent(row) > width
        # Between spaces an empty cell leaves no trace, so the cells after it would land in the wrong columns.
        is_shifted = separator == " " and extent(row) < width and any(map(is_value, row))
        if is_shifted or (is_long and (number != numbers[-1] or any(map(is_value, row)))):
            cause = f"row {number} has {extent(row)} cells and the {'header' if start.is_header else 'first row'} has"
            raise InputError(f"{cause} {width}; give every row all its cells, and quote any that holds the separator")
    cells = np.full((len(body), width), "", object)
    for place, row in enumerate(body):
        cells[place, : min(len(row), width)] = row[:width]
    is_used = (cells != "").any(axis=0) | [start.is_header and bool(name) for name in first[:width]]
    rows = np.array(numbers)
    places = np.flatnonzero(is_used).tolist()
    names = [name_of(first[k]) if start.is_header else str(k + 1) for k in places]
    if not start.is_header:
        notes.append("The file has no header, so its columns are numbered from 1.")
    columns = [Cells(name, cells[:, k], rows) for name, k in zip(names, places, strict=True)]
    empty_rows = _empty_rows(records, first_number, len(columns), separator)
    return Grid(columns, rows, start.is_header, separator, tuple(notes), empty_rows)


def _empty_rows(records: Sequence[Row], first: int, width: int, separator: str) -> tuple[int, ...]:
    """The rows after the `first` whose cells are all empty. A blank line is one only in a table of one column."""
    return tuple(
        number
        for number, record in enumerate(records[first:], first + 1)
        if not any(record) and (width == 1 or (len(record) > 1 and separator != " "))
    )
