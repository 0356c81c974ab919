"""The cells of an .xlsx workbook, as the texts that a CSV file of each sheet would hold.

The commands `fit` and `predict` read a user's table of data. With its cells as texts, a workbook can go through the
same code for headers and numbers as a CSV file.

pandas and openpyxl read the file. This module refuses a workbook that is damaged or too large before much work is
done, and copies a merged cell into the rows that it spans, which the libraries leave empty.
"""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from derive.errors import InputError, unknown_name
from numerics.data.header import Row
from numerics.data.limits import MAX_BYTES, MAX_INPUTS, check_inputs
from numerics.data.spelling import folded, is_value, text_of

_TOP_ROWS = 10
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)""")


def read_sheets(content: bytes, sheet: str | None, most_columns: int | None) -> dict[str, list[Row]]:
    """The rows of the sheet of that name, or of every sheet, with the hidden ones last.

    `most_columns` allows for the most inputs that a fit takes, plus the columns that the user named. If every sheet is
    wider in its top rows, the workbook is refused before any sheet is read through. None sets no limit.
    """
    import pandas as pd

    with _refusing_damage(), zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(part.file_size for part in archive.infolist())
    if size > MAX_BYTES:
        raise InputError(f"a workbook may unpack to {MAX_BYTES:,} bytes; use fewer rows or columns")
    with _refusing_damage():
        file = pd.ExcelFile(io.BytesIO(content), engine="openpyxl")
    with file:
        names = [name for name in file.sheet_names if sheet is None or folded(name) == folded(sheet)]
        if not names:
            raise unknown_name("sheet", sheet, file.sheet_names)
        names.sort(key=lambda name: file.book[name].sheet_state != "visible")
        if most_columns is not None:
            with _refusing_damage():
                width = min(_width_beyond(file.book[name], most_columns) for name in names)
            check_inputs(width - most_columns + MAX_INPUTS)
        with _refusing_damage():
            tables = pd.read_excel(file, sheet_name=names, header=None, dtype=object, na_filter=False)
            merged = {name: _merged_ranges(file.book[name]) for name in names}
    sheets = {name: [list(map(text_of, row)) for row in tables[name].to_numpy().tolist()] for name in names}
    for name, rows in sheets.items():
        _fill_merged(rows, merged[name])
    return sheets


def _merged_ranges(sheet: Any) -> list[tuple[int, int, int, int]]:
    """The left, top, right and bottom of each, counted from 1. openpyxl lists them only if it holds every cell."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:
        return [range_boundaries(found.decode()) for found in _MERGED.findall(source.read())]


def _fill_merged(rows: list[Row], ranges: list[tuple[int, int, int, int]]) -> None:
    """Copy a cell that is merged down several rows, as a group's name often is, into each of them that is not empty."""
    fills = []
    for left, top, _, bottom in ranges:
        spanned = rows[top - 1 : bottom]
        if len(spanned) > 1 and left <= len(spanned[0]) and not _are_names_and_units(spanned):
            fills += [(row, left - 1, spanned[0][left - 1]) for row in spanned[1:] if any(row)]
    for row, column, text in fills:
        row[column] = text


def _are_names_and_units(rows: list[Row]) -> bool:
    """Whether these are two rows of text, of which the first names every column, as names above their units do.

    A merged name is then not copied down, or the second row would look like the header.
    """
    if len(rows) != 2 or any(is_value(cell) for row in rows for cell in row):
        return False
    return all(name or not below for name, below in zip(*rows, strict=True))


def _width_beyond(sheet: Any, most_columns: int) -> int:
    """The number of filled cells in one of the top rows that has too many, or 0."""
    for row in islice(sheet.values, _TOP_ROWS):
        if (width := len(row) - row.count(None)) > most_columns:
            return int(width)
    return 0


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """Only calls of the libraries belong in this block, so that no fault of ours is blamed on the file."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no data
            yield
    except (zipfile.BadZipFile, zlib.error, LookupError, OSError, SyntaxError, TypeError, ValueError):
        raise InputError(
            "it is not a workbook, or is damaged or locked by a password; save it again as .xlsx"
        ) from None
