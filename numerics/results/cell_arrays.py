"""`CellArray`, a long column of a printed table's cells, and how such columns are joined into lines of CSV.

A `Cell` is a Python object, and a long table has too many cells to make one for each. Nearly all of them are plain
numbers, whose texts fit one array. The rest repeat a few words, such as "no solution", and are held as codes.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from numerics.results.layout import Cell
from numerics.support.decimal_arrays import Texts, replaced

PLAIN_NUMBER = -1


class CellArray(NamedTuple):
    """Many cells of one column, held in arrays.

    A cell whose code is `PLAIN_NUMBER` has its text in `numbers`. Any other code is a position in `others`.
    """

    numbers: Texts
    codes: NDArray[np.intp]
    others: Sequence[Cell]

    @classmethod
    def of_numbers(cls, numbers: Texts) -> "CellArray":
        return cls(numbers, np.full(len(numbers), PLAIN_NUMBER), ())

    def cells(self) -> list[Cell]:
        pairs = zip(self.numbers.tolist(), self.codes.tolist(), strict=True)
        return [Cell(number.decode()) if code == PLAIN_NUMBER else self.others[code] for number, code in pairs]

    def texts(self, write: Callable[[Cell], str]) -> Texts:
        """Each cell's text in UTF-8. `write` gives that of a cell which is not a plain number."""
        is_other = self.codes != PLAIN_NUMBER
        if not is_other.any():
            return self.numbers
        others = np.array([write(cell).encode() for cell in self.others])
        return replaced(self.numbers.copy(), is_other, others.take(self.codes[is_other]))


def with_commas(columns: Sequence[Texts]) -> str:
    """The lines that have these columns, with commas between them."""
    ends = np.cumsum([column.itemsize + 1 for column in columns])
    characters = np.empty((len(columns[0]), ends[-1]), np.uint8)
    for column, end in zip(columns, ends, strict=True):
        characters[:, end - 1 - column.itemsize : end - 1].view(column.dtype)[:, 0] = column
        characters[:, end - 1] = ord(",")
    characters[:, -1] = ord("\n")
    return characters.tobytes().translate(None, b"\0").decode()  # the zeros only pad the shorter texts
