"""The cells that one table of a sweep gives to a run of printed lines, made a column at a time.

Most rows of a large table have their numbers in its float64 arrays, and those are written together. Every other cell
is one of a few words, such as "no solution", or belongs to a row that needed more than float64, or to a simulation.
Only the last two kinds are made one by one.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from mpmath import mp, mpf
from numpy.typing import NDArray

from derive.errors import InputError
from numerics.results.arrangement import TABLE_DIGITS, WORD_COLUMNS, Style
from numerics.results.cell_arrays import PLAIN_NUMBER, CellArray
from numerics.results.columns import Columns
from numerics.results.layout import UNDEFINED, Cell
from numerics.results.lines import NO_ROW
from numerics.results.rows import Outcome
from numerics.results.solution import Solution, Status
from numerics.support.decimal_arrays import Texts, fixed_texts, replaced, significant_texts
from numerics.support.decimals import digits_for_places, fixed, mean_with_error, significant
from numerics.support.float64 import Floats
from numerics.support.slabs import Indices

_MISSING = {Status.NO_SOLUTION: Cell.no_number("no solution"), Status.UNDECIDED: Cell.no_number("undecided")}
_BLANK = Cell.words("")


class _Rounding(NamedTuple):
    """Numbers are rounded to `decimals`, or else to significant `digits`. None shows more digits than are `known`."""

    known: int
    digits: int
    decimals: int | None

    def _check(self, value: mpf) -> None:
        needed = self.digits if self.decimals is None else digits_for_places(value, self.decimals)
        if needed > self.known:
            raise InputError(f"that would show {needed:,} digits and {self.known:,} are known; sweep with more digits")

    def cell(self, value: mpf) -> Cell:
        if mp.isnan(value):
            return UNDEFINED
        self._check(value)
        return Cell(significant(value, self.digits) if self.decimals is None else fixed(value, self.decimals))

    def texts(self, values: Floats) -> Texts:
        if values.size:
            largest = np.abs(values).max(where=np.isfinite(values), initial=0)
            self._check(mpf(largest, prec=53))
        if self.decimals is None:
            return significant_texts(values, self.digits)
        return fixed_texts(values, self.decimals)


class TableCells:
    """The cells of a table at some `rows`, among which `NO_ROW` gives a blank cell."""

    def __init__(self, table: Columns, rows: Indices, style: Style) -> None:
        self._table = table
        self._rows = rows
        self._rounding = _Rounding(table.digits, style.digits or table._asked_digits or TABLE_DIGITS, style.decimals)
        self._places = np.flatnonzero(rows != NO_ROW)
        codes, self._outcomes = table._rows.outcomes(rows[self._places])
        self._codes = np.full(len(rows), len(self._outcomes))
        self._codes[self._places] = codes
        self._apart = np.flatnonzero(self._where(lambda outcome: outcome.needs_solution))
        self._solutions = list(map(table._rows.solution, rows[self._apart].tolist()))
        self._in_floats = self._where(lambda outcome: outcome.status is Status.SOLVED and not outcome.needs_solution)

    def _where(self, test: Callable[[Outcome], bool]) -> NDArray[np.bool_]:
        return np.array([*map(test, self._outcomes), False]).take(self._codes)

    def _by_outcome(self, cell_of: Callable[[Outcome], Cell]) -> CellArray:
        """Cells that depend on nothing but each row's outcome."""
        return CellArray(np.zeros(len(self._rows), "S1"), self._codes.copy(), [*map(cell_of, self._outcomes), _BLANK])

    def column(self, name: str, part: str) -> CellArray:
        """The cells of a quantity. The `part` is `theory`, or a part of the simulation."""
        if name in WORD_COLUMNS:
            words = self._by_outcome(lambda outcome: _words(outcome, name))
            return _with_cells(words, self._apart, [_words(solution, name) for solution in self._solutions])
        if part != "theory":
            cells = [_simulated(self._table, row, name, part) for row in self._rows[self._places].tolist()]
            return _with_cells(self._by_outcome(lambda _: _BLANK), self._places, cells)
        floats = self._table._floats(name).take(self._rows)
        is_number = self._in_floats & ~np.isnan(floats)
        column = self._by_outcome(lambda outcome: _MISSING.get(outcome.status, UNDEFINED))
        column = _with_numbers(column, is_number, self._rounding.texts(floats[is_number]))
        return _with_cells(column, self._apart, [self._of_solution(solution, name) for solution in self._solutions])

    def _of_solution(self, solution: Solution, name: str) -> Cell:
        if solution.status is not Status.SOLVED:
            return _MISSING[solution.status]
        if name in solution.left_out:
            return _MISSING[Status.UNDECIDED]
        return self._rounding.cell(solution[name])


def _words(row: Outcome | Solution, name: str) -> Cell:
    return Cell.words(str(getattr(row, name) or ""))


def _simulated(table: Columns, row: int, name: str, part: str) -> Cell:
    """A cell of one row's simulation: its `mean`, its `stderr`, both as `simulation`, or a `share` of its trials."""
    simulation = table.simulations[row]
    if part == "share":
        share = simulation.shares.get(name)
        return UNDEFINED if share is None else Cell(f"{share:.3f}")
    if simulation.status is not Status.SOLVED:
        return _MISSING[simulation.status]
    if name in table._rows.solution(row).left_out:
        return _MISSING[Status.UNDECIDED]
    estimate = simulation[name]
    if math.isnan(estimate.mean):
        return UNDEFINED
    mean, stderr = mean_with_error(estimate.mean, estimate.stderr)
    if part == "mean":
        return Cell(mean)
    if part == "stderr":
        return Cell(stderr)
    return Cell(mean, stderr=stderr)


def _with_numbers(column: CellArray, where: NDArray[np.bool_] | Indices, numbers: Texts) -> CellArray:
    """The column with plain numbers in some places."""
    if len(numbers) == len(column.codes):
        return CellArray.of_numbers(numbers)
    column.codes[where] = PLAIN_NUMBER
    return column._replace(numbers=replaced(column.numbers, where, numbers))


def _with_cells(column: CellArray, places: Indices, cells: Sequence[Cell]) -> CellArray:
    """The column with these cells in some places."""
    if not cells:
        return column
    is_plain = np.array([cell.is_number and cell.stderr is None for cell in cells])
    further: dict[Cell, int] = {}
    for place, cell, plain in zip(places, cells, is_plain, strict=True):
        if not plain:
            column.codes[place] = further.setdefault(cell, len(column.others) + len(further))
    numbers = np.array([cell.text for cell, plain in zip(cells, is_plain, strict=True) if plain], "S")
    return _with_numbers(column._replace(others=[*column.others, *further]), places[is_plain], numbers)
