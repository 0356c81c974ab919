"""Columns of numbers from a data file, as people save them, or from a pandas table."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import webencodings

from derive.errors import InputError, naming, quoted, unknown_name
from numerics.support.float64 import Floats
from numerics.support.progress import with_progress

MAX_BYTES = 1_000_000_000

_SEPARATORS = ("\t", ";", "|", ",", " ")
_MOST_LINES_ABOVE, _LAST_ROWS = 200, 12
_MISSING = ("", "na", "n/a", "nan", "null", "none", "#n/a", "?", ".", "-")
_SUMMARY = r"((grand |sub-?)?totals?|sum|mean|average|median)\b.*"
_WHOLE = r"(?:\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019\xa0\u202f]\d{{3}})+)"
_NUMBER = r"[+-]?(?:" + _WHOLE + r"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
_WITH = {".": _NUMBER.format(group=",", mark="."), ",": _NUMBER.format(group=".", mark=",")}


def _folded(name: object) -> str:
    return " ".join(str(name).replace("_", " ").split()).casefold()


@dataclass(frozen=True)
class Data:
    """The index of `cells` numbers the rows as a spreadsheet does. `place` names the file in messages."""

    names: list[str]
    cells: Any
    place: str
    separator: str = ","

    def position(self, name: str) -> int:
        """Letter case and underscores count only where they tell two columns apart."""
        found = [k for k, own in enumerate(self.names) if own == name]
        found = found or [k for k, own in enumerate(self.names) if _folded(own) == _folded(name)]
        with naming(self.place):
            if len(found) > 1:
                raise InputError(f"{len(found)} columns are named {quoted(name)}; give each a name of its own")
            if not found:
                raise unknown_name("column", name, self.names[:30] if _is_far(name, self.names) else self.names)
        return found[0]

    def others(self, taken: int) -> list[int]:
        """A first column with no name that only counts the rows, as pandas and R write one, is no input."""
        rest = [k for k in range(len(self.names)) if k != taken]
        for k in (k for k in rest if not self.names[k]):
            counts = pd.to_numeric(self.cells.iloc[:, k], errors="coerce")
            if k or not (counts.iloc[:1].isin((0, 1)).all() and (counts.diff().iloc[1:] == 1).all()):
                raise InputError(f"{self.place}: column {k + 1} has no name; name it, or list the --inputs")
        return [self.position(self.names[k]) for k in rest if self.names[k]]

    def is_text(self, position: int) -> bool:
        """Whether the column holds no digit, as one of names or remarks does."""
        column = self.cells.iloc[:, position]
        return not pd.api.types.is_numeric_dtype(column) and not any(re.search(r"\d", str(cell)) for cell in column)

    def refuse_totals(self) -> None:
        for row, cells in self.cells.tail(_LAST_ROWS).iterrows():
            if label := next((cell for cell in cells if re.fullmatch(_SUMMARY, _folded(cell))), None):
                raise InputError(f"{self.place}: row {row} is labelled {quoted(label)} and is no sample; delete it")

    def numbers(self, positions: Sequence[int], decimal: str | None) -> Floats:
        if decimal not in (None, *_WITH):
            raise InputError(f"the decimal mark cannot be {quoted(decimal)}; use . or ,")
        with naming(self.place):
            if not len(self.cells):
                raise InputError("there are no rows under the header; add some")
            columns = [self.cells.iloc[:, k] for k in positions]
            mark = decimal or self._decimal_mark(positions)
            read = (
                self._converted(columns[k], self.names[positions[k]], mark)
                for k in with_progress("columns", range(len(columns)))
            )
            return np.column_stack(list(read))

    def _decimal_mark(self, positions: Sequence[int]) -> str:
        """A comma, if some number can only be read so. 1,234 alone could be read either way."""
        texts = {k: column for k in positions if not pd.api.types.is_numeric_dtype(column := self.cells.iloc[:, k])}
        # Where semicolons part the cells, decimals usually take a comma, so 4.200 is as doubtful as 4,200.
        doubted = ",." if self.separator == ";" else ","
        if not (marked := [k for k in texts if set(doubted) & set("".join(map(str, texts[k].tolist())))]):
            return "."
        only: dict[str, str] = {}
        for k, column in ((k, _tidied(column)) for k, column in texts.items()):
            fits = {mark: column.str.fullmatch(pattern) for mark, pattern in _WITH.items()}
            for mark, other in (".,", ",."):
                if (telling := column[fits[mark] & ~fits[other]]).size:
                    only.setdefault(mark, _cell(telling, self.names[k]))
        if len(only) > 1:
            raise InputError(f"{only['.']}, but {only[',']}; use one decimal mark throughout")
        for column, name in ((_tidied(texts[k]), self.names[k]) for k in marked if not only):
            if (doubtful := column[column.str.contains(f"[{doubted}]") & column.str.fullmatch(_WITH[","])]).size:
                cause = f"{_cell(doubtful, name)}, whose mark may be that of decimals or of thousands"
                raise InputError(f"{cause}; add --decimal , or --decimal .")
        return next(iter(only), ".")

    def _converted(self, column: Any, name: str, mark: str) -> Floats:
        if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_complex_dtype(column):
            values = column.to_numpy(np.float64, na_value=np.nan)
        else:
            text = _tidied(column)
            plain = text.where(text.str.fullmatch(_WITH[mark]), "nan").str.replace(
                rf"[^\deEna+{mark}-]", "", regex=True
            )
            values = plain.str.replace(",", ".").to_numpy(object).astype(np.float64)
        if (wrong := _tidied(column[~np.isfinite(values)])).size:
            more = f" ({wrong.size - 1:,} more in that column)" * (wrong.size > 1)
            if wrong.iloc[0].casefold() in _MISSING:
                raise InputError(
                    f"row {wrong.index[0]}, column {quoted(name)} has no value{more}; fill it in, or delete the row"
                )
            remedy = (
                "correct it" if wrong.size < len(column) else "code the column in numbers, or list the other --inputs"
            )
            raise InputError(f"{_cell(wrong, name)}, which is not a finite number{more}; {remedy}")
        return np.asarray(values)


def _is_far(name: str, names: Sequence[str]) -> bool:
    return "did you mean" not in str(unknown_name("column", name, names))


def _tidied(column: Any) -> Any:
    return column.astype(object).where(column.notna(), "").astype(str).str.strip().str.replace("\u2212", "-")


def _cell(column: Any, name: str) -> str:
    return f"row {column.index[0]}, column {quoted(name)} has {quoted(column.iloc[0])}"


def read_data(source: Any, wanted: Sequence[str]) -> Data:
    """The header is the row that has the `wanted` names, and the separator is the one that sets them apart."""
    if isinstance(source, pd.DataFrame):
        return Data(list(map(str, source.columns)), source, "the table")
    if not isinstance(source, str | PathLike):
        raise InputError(
            f"the data cannot be a {type(source).__name__}; pass a path, or a pandas table with named columns"
        )
    with naming(place := Path(source).name):
        lines = io.StringIO(_text_of(Path(source)), newline=None).readlines()
        lines[:_MOST_LINES_ABOVE] = (line.removeprefix("# ") for line in lines[:_MOST_LINES_ABOVE])  # as NumPy writes
        *_, line, row, separator = max(_headers(lines, set(map(_folded, wanted))), default=(0, 1, ","))
        return Data(*_table(lines[abs(line) :], row, separator), place, separator)


def _text_of(path: Path) -> str:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".zip", ".gz"):
        raise InputError("this is not a text file; save the table as CSV")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"a data file may have {MAX_BYTES:,} bytes; use fewer rows or columns")
        return str(webencodings.decode(path.read_bytes(), "utf-8", errors="strict")[0])
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}); check the path") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8; save the file as CSV UTF-8") from None


def _for_separator(lines: list[str], separator: str) -> list[str]:
    return [line.strip() + "\n" for line in lines] if separator == " " else lines


def _headers(lines: list[str], wanted: set[str]) -> Iterator[tuple[Any, ...]]:
    """Each possible header, after what speaks for it: wanted names, numbers below, a row as wide below, and words."""
    for rank, separator in enumerate(_SEPARATORS):
        rows = []
        for number, line in enumerate(islice(lines, _MOST_LINES_ABOVE)):
            try:
                cells = next(
                    csv.reader(_for_separator([line], separator), delimiter=separator, skipinitialspace=True), []
                )
            except csv.Error:  # one long cell, so another separator
                continue
            rows += [(number, list(map(_folded, cells)))] * any(map(str.strip, cells))
        for place, (number, cells) in enumerate(rows):
            below = rows[place + 1][1] if rows[place + 1 :] else []
            words = sum(bool(cell) and not re.fullmatch(r"[-+\u2212\d.,e ]*\d[-+\d.,e ]*", cell) for cell in cells)
            is_over_numbers = any(re.fullmatch(_WITH[mark], cell) for cell in below for mark in _WITH)
            yield (
                len(wanted & set(cells)),
                bool(words) and is_over_numbers,
                len(below) == len(cells),
                words,
                -rank,
                -number,
                number + 1,
                separator,
            )


def _table(lines: list[str], first_row: int, separator: str) -> tuple[list[str], Any]:
    top = list(csv.reader(_for_separator(lines[:3], separator), delimiter=separator, skipinitialspace=True))
    if [row[0] for row in top[1:] if len(row) == len(top[0]) + 1] == [
        "1",
        "2",
    ]:  # R names no column for its row numbers
        lines = ['""' + separator + lines[0].lstrip(), *lines[1:]]
    try:
        cells = pd.read_csv(
            io.StringIO("".join(_for_separator(lines, separator))), sep=separator, header=None, dtype=object,
            na_filter=False, skip_blank_lines=False, skipinitialspace=True,
        )  # fmt: skip
    except pd.errors.EmptyDataError:
        raise InputError("it is empty; give a header and rows of numbers") from None
    except pd.errors.ParserError as error:
        if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            cause = f"row {int(found[2]) + first_row - 1} has {found[3]} cells and the header has {found[1]}"
            raise InputError(f"{cause}; name every column, and quote any cell that holds the separator") from None
        raise InputError("a quotation mark is never closed; close it or remove it") from None
    cells.index += first_row
    is_filled = cells.to_numpy() != ""
    cells = cells.loc[is_filled.any(axis=1), is_filled.any(axis=0)]
    return [name.strip() for name in cells.iloc[0]], cells.iloc[1:]
