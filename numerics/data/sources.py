"""A text file, a workbook or a pandas table as a `Grid` of cells, each of which is still its text or its number.

This is the first step of reading data. It decodes the file, finds the separator and the header, and drops the titles
above the table. It refuses a file whose cells could land in the wrong columns, such as one with a stray quotation
mark or a row that is too long. The `wanted` names are the columns that the user asked for, which help to find the
header.
"""

import csv
import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from derive.errors import InputError, quoted
from numerics.data.cells import Cells, Grid
from numerics.data.header import Row, Start, extent, filled, find_start
from numerics.data.header_line import spaced_like_the_rows, with_row_labels_named
from numerics.data.limits import MAX_BYTES, MAX_INPUTS, check_inputs
from numerics.data.separators import (
    best_guess,
    has_row_names,
    reader_of,
    records_of,
    top_rows,
)
from numerics.data.spelling import is_value, listed, name_of, text_of
from numerics.data.workbook import read_sheets

_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".zip", ".gz")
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


FOUND_IN_THE_FILE = Dialect()


def name_in_messages(source: Any) -> str:
    return Path(source).name if isinstance(source, str | PathLike) else "the table"


def read_grid(source: Any, wanted: Collection[str], dialect: Dialect, *, takes_all: bool = False) -> Grid:
    """The cells of a file or a pandas table. If the caller `takes_all` columns, too many are refused at once."""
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
    """The cells of a pandas table. An index that has a name is a column, as in its CSV file, unless one repeats it."""
    rows = np.asarray(table.index.to_flat_index())
    indexes = [
        (label, table.index.get_level_values(level))
        for level, label in enumerate(table.index.names)
        if label is not None and label not in table.columns
    ]
    columns = [Cells(name_of(text_of(label)), _as_saved(column), rows) for label, column in [*indexes, *table.items()]]
    return Grid(columns, rows)


def _as_saved(column: Any) -> NDArray[Any]:
    """A pandas column as floats or as texts, so that it reads as it would from the table's CSV file."""
    dtype = column.dtype
    if isinstance(dtype, sys.modules["pandas"].SparseDtype):
        dtype = dtype.subtype
    if dtype.kind == "m":  # a file holds whole days as "5 days", without the time of day
        return np.where(column.isna(), "", np.array(column.astype(str), object))
    if dtype.kind in "iuf":
        numbers: NDArray[Any] = column.to_numpy(np.float64, na_value=np.nan)
        if dtype.kind == "f" and dtype.itemsize < 8:
            # A file holds the shortest decimal of a float32, which is not the same number as its widening.
            return numbers.astype(f"f{dtype.itemsize}").astype(str).astype(float)
        has_long_codes = dtype.kind in "iu" and (np.abs(numbers) >= 2**53).any()  # a float would round them
        if not has_long_codes:
            return numbers
    return np.array(list(map(text_of, column)), object)


def _from_workbook(content: bytes, wanted: Collection[str], dialect: Dialect, takes_all: bool) -> Grid:
    sheets = read_sheets(content, dialect.sheet, MAX_INPUTS + len(wanted) if takes_all else None)
    tops = {name: top_rows(rows) for name, rows in sheets.items()}
    starts = {name: find_start(top, wanted, dialect.header) for name, top in tops.items() if top}
    if not starts:
        raise InputError("it is empty; give a header and rows of numbers")
    # A cover sheet or a summary may have the names too, but it has far fewer rows than the data.
    most_found = max(start.names_found for start in starts.values())
    sizes = {name: len(sheets[name]) for name, start in starts.items() if start.names_found == most_found}
    chosen = next(name for name, size in sizes.items() if 3 * size >= max(sizes.values()))
    grid = _laid_out(sheets[chosen], starts[chosen], "")
    others = [name for name in starts if name != chosen]
    if others:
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
    """The cells of a text. NumPy writes a header after "# ", so that mark is taken off the first lines."""
    commented = re.match(r"(?:# .*\n)+", text)
    top = commented[0] if commented else ""
    body = text[len(top) :]
    text = with_row_labels_named(spaced_like_the_rows(re.sub(r"(?m)^# ", "", top), body) + body)
    best = best_guess(text, wanted, dialect.header)
    if best is None:
        _parsed(text, ",")  # this names the cause if the first cell is too long to parse
        raise InputError("it is empty; give a header and rows of numbers")
    if takes_all:
        _check_width(best.first_row, wanted)
    grid = _laid_out(_parsed(text, best.separator), best.start, best.separator)
    is_comment = grid.rows <= top.count("\n")
    if is_comment.all() or not is_comment.any():
        return grid
    note = f"Left out as comments: {_row_numbers(grid.rows[is_comment])}."
    return replace(grid.only(~is_comment), notes=(*grid.notes, note))


def _parsed(text: str, separator: str) -> list[Row]:
    """The rows of the text.

    A quotation mark that is never closed swallows the rows after it. A last row is added here, to show if one did.
    """
    reader = reader_of(f"{text}\n{_END}", separator)
    rows: list[Row] = []
    try:
        for row in records_of(reader):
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


def _laid_out(records: Sequence[Row], start: Start, separator: str) -> Grid:
    """The table that begins at `start`, column by column. The `records` are all the file's rows, empty ones too."""
    numbers = [number for number, record in enumerate(records, 1) if any(record)]
    titles = numbers[: start.place]
    first_number = numbers[start.place]
    numbers = numbers[start.place :]
    if start.is_header:
        numbers = numbers[1:]
    first = records[first_number - 1]
    body = [records[number - 1] for number in numbers]
    if start.is_header and has_row_names(first, body):
        first = ["", *first]
    if not body:
        raise InputError("there are no rows under the header; add some")
    width = extent(first) if separator == " " else len(first)
    _refuse_uneven_rows(dict(zip(numbers, body, strict=True)), width, start, separator)

    cells = np.full((len(body), width), "", object)
    for place, row in enumerate(body):
        cells[place, : min(len(row), width)] = row[:width]
    is_named = [start.is_header and bool(name) for name in first[:width]]
    is_used = (cells != "").any(axis=0) | is_named
    rows = np.array(numbers)
    columns = []
    for place in np.flatnonzero(is_used).tolist():
        name = name_of(first[place]) if start.is_header else str(place + 1)
        columns.append(Cells(name, cells[:, place], rows))

    notes = []
    if titles:
        notes.append(f"Left out above the table: {_row_numbers(titles)}.")
    if not start.is_header:
        notes.append("The file has no header, so its columns are numbered from 1.")
    empty_rows = _empty_rows(records, first_number, len(columns), separator)
    return Grid(columns, rows, start.is_header, separator, tuple(notes), empty_rows)


def _refuse_uneven_rows(body: dict[int, Row], width: int, start: Start, separator: str) -> None:
    """Refuse a row whose cells would land in the wrong columns. The `body` has each row under its number."""
    last_number = max(body)
    for number, row in body.items():
        is_long = len(row) > width and extent(row) > width
        if is_long and number == last_number:
            is_long = any(map(is_value, row))  # otherwise the row is a footnote
        # Between spaces an empty cell leaves no trace, so the cells after it would move.
        is_shifted = separator == " " and extent(row) < width and any(map(is_value, row))
        if is_long or is_shifted:
            first = "header" if start.is_header else "first row"
            cause = f"row {number} has {extent(row)} cells and the {first} has {width}"
            raise InputError(f"{cause}; give every row all its cells, and quote any that holds the separator")


def _row_numbers(numbers: Any) -> str:
    noun = "rows" if len(numbers) > 1 else "row"
    return f"{noun} {listed(numbers)}"


def _empty_rows(records: Sequence[Row], first: int, width: int, separator: str) -> tuple[int, ...]:
    """The rows after the `first` whose cells are all empty. A blank line is one only in a table of one column."""
    return tuple(
        number
        for number, record in enumerate(records[first:], first + 1)
        if not any(record) and (width == 1 or (len(record) > 1 and separator != " "))
    )
