"""A table of cells that have not been given a meaning yet.

Every source of data, be it a text file, a workbook or a pandas table, first becomes a `Grid`, which holds one `Cells`
for each column. The later steps ask a column what its cells would be as numbers under a decimal `mark`, "." or ",",
and which are words or missing. The answers are cached, since several steps ask.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from derive.errors import InputError, quoted, unknown_name
from numerics.data import spelling

Numbers = NDArray[np.float64]
Mask = NDArray[np.bool_]

_PLAIN = frozenset("0123456789.eE+-")
"""The characters of a number that NumPy can read as it stands."""
_MOST_OFFERED = 30
"""How many column names a message lists when a name is not found."""


class Cells:
    """One column: an array of texts, or of floats with nan for a missing value. `rows` has each cell's row number."""

    def __init__(self, name: str, content: NDArray[Any], rows: NDArray[Any]) -> None:
        self.name = name
        self.rows = rows
        self._content = content
        self._numbers: dict[str, Numbers] = {}

    def only(self, kept: Mask) -> "Cells":
        part = Cells(self.name, self._content[kept], self.rows[kept])
        part._numbers = {mark: values[kept] for mark, values in self._numbers.items()}
        return part

    def named(self, name: str) -> "Cells":
        return Cells(name, self._content, self.rows)

    def text(self, place: int) -> str:
        return spelling.text_of(self._content[place])

    def describe(self, place: int) -> str:
        """The cell at that place and its text, for a message."""
        return f"row {self.rows[place]}, column {quoted(self.name)} has {quoted(self.text(place))}"

    @cached_property
    def texts(self) -> list[str]:
        if self._content.dtype == object:
            return list(self._content)
        return list(map(spelling.text_of, self._content.tolist()))

    @cached_property
    def letters(self) -> frozenset[str]:
        """The characters that occur in the column's texts. A column of floats has none."""
        return frozenset("".join(self.texts) if self._content.dtype == object else "")

    @property
    def _is_plain(self) -> bool:
        return self.letters <= _PLAIN

    def numbers(self, mark: str) -> Numbers:
        """Each cell's number with that decimal mark, or nan."""
        if mark not in self._numbers:
            self._numbers[mark] = self._read(mark)
        return self._numbers[mark]

    def _read(self, mark: str) -> Numbers:
        if self._is_plain and (mark == "." or "." not in self.letters):
            with suppress(ValueError):
                return self._content.astype(np.float64)
        values = {text: spelling.amount_of(text, mark).value for text in set(self.texts)}
        return np.array([values[text] for text in self.texts], np.float64)

    def units(self, mark: str) -> dict[str, int]:
        """Each currency or unit that is written with the numbers, or "" for none, and the place of its first cell."""
        first: dict[str, int] = {}
        if not self.letters <= _PLAIN | {","}:
            for place in np.flatnonzero(~np.isnan(self.numbers(mark))).tolist():
                text = self.texts[place]
                unit = "" if _PLAIN.issuperset(text) else spelling.amount_of(text, mark).unit
                first.setdefault(unit, place)
        return first

    @cached_property
    def is_missing(self) -> Mask:
        if self._content.dtype != object:
            return np.asarray(np.isnan(self._content))
        if self.letters <= _PLAIN | {","}:
            return np.asarray(self._content == "")
        return np.array(list(map(spelling.is_missing, self.texts)), bool)

    def is_word(self, mark: str) -> Mask:
        """Which cells hold something other than a number or a sign for a missing one."""
        found = np.isnan(self.numbers(mark)) & ~self.is_missing
        for place in np.flatnonzero(found).tolist():
            found[place] = self.texts[place].casefold() not in spelling.MISSING_AMONG_NUMBERS
        return np.asarray(found)

    def is_mostly_numbers(self, mark: str) -> bool:
        count = np.count_nonzero(~np.isnan(self.numbers(mark)))
        return bool(count and count >= np.count_nonzero(self.is_word(mark)))


@dataclass(frozen=True)
class Grid:
    """A whole table of cells, column by column.

    The rows of a file are numbered as a spreadsheet shows them, and those of a pandas table by its index.
    `empty_rows` has the numbers of a file's rows whose cells are all empty. They are not among the `rows`.
    """

    columns: Sequence[Cells]
    rows: NDArray[Any]
    has_header: bool = True
    separator: str = ""
    notes: tuple[str, ...] = ()
    empty_rows: tuple[int, ...] = ()

    def only(self, kept: Mask) -> "Grid":
        if kept.all():
            return self
        return replace(self, columns=[column.only(kept) for column in self.columns], rows=self.rows[kept])

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, column in enumerate(self.columns):
            places.setdefault(spelling.folded(column.name), []).append(place)
        return places

    def has(self, name: str) -> bool:
        return spelling.folded(name) in self._places

    def positions(self, names: Sequence[str]) -> list[int]:
        """The places of the columns with these names.

        A typed list is split at its commas, so pieces such as "weight" and " kg" may be one column's name.
        """
        whole_names = {tuple(map(spelling.folded, each.name.split(","))): each.name for each in self.columns}
        most_pieces = max(map(len, whole_names), default=1)
        pieces = tuple(map(spelling.folded, names))
        places = []
        start = 0
        while start < len(names):
            farthest = min(start + most_pieces, len(names))
            runs = (pieces[start:end] for end in range(farthest, start + 1, -1))
            run = next((run for run in runs if run in whole_names and not all(map(self.has, run))), ())
            if run:
                places.append(self.position(whole_names[run]))
                start += len(run)
            else:
                places.append(self.position(names[start]))
                start += 1
        return places

    def position(self, name: str) -> int:
        """The place of a column. Letter case, spacing and underscores count only where they tell two names apart."""
        alike = self._places.get(spelling.folded(name), [])
        found = [place for place in alike if self.columns[place].name == name] or alike
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are named {quoted(name)}; give each a name of its own")
        if found:
            return found[0]
        if not self.has_header:
            numbered = f"there is no header, so the columns are numbered from 1 to {len(self.columns)}"
            raise InputError(f"{numbered} and none is {quoted(name)}; add --header if the first row holds names")
        names = [column.name[:60] for column in self.columns if column.name]
        raise unknown_name("column", name, names, _MOST_OFFERED)
