"""Arranges the results of a sweep, for one model or several, as the headers, cells and notes of a printed table.

Every export of a `Table` but JSON starts with a `SweepLayout`. A printed line begins with its keys: the values of the
parameters that vary. Then each model has a column for each chosen output, and further ones for any simulation. A pivot
is a parameter whose values are spread across the columns instead of down the lines (`lines.py`).

The headers and notes are made at once. The cells are made a *block* of lines at a time, so that a long table can be
written without holding its text.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from mpmath import mpf
from sympy import Expr

from derive.errors import InputError
from numerics.results.arrangement import (
    TABLE_DIGITS,
    WORD_COLUMNS,
    Style,
    chosen_columns,
    chosen_parameter,
    latex_in,
    own_headers,
    shares_of,
    varying_parameters,
)
from numerics.results.cell_arrays import CellArray
from numerics.results.columns import Columns, SideBySide
from numerics.results.layout import Cell, Label, TableLayout, inches, read_words
from numerics.results.lines import Lines
from numerics.results.parameter_texts import look_alike, parameter_writer
from numerics.results.solution import Best
from numerics.results.sweep_cells import TableCells
from numerics.support.decimals import exact_decimal
from numerics.support.progress import report_progress

_MOST_LABEL_DIGITS = 1000  # the search for digits that tell a parameter's values apart stops here
_LINES_IN_A_BLOCK = 2**14
_CELLS_IN_A_BLOCK = 2**20
_MOST_HELD_CELLS = 2_000_000


@dataclass(frozen=True)
class _Column:
    """A printed column after the keys: the quantity `name` in the table with the number `table`."""

    table: int
    name: str
    pivot_place: int
    pivot_value: Expr | None
    part: str
    """`theory`, or a part of the simulation: `mean`, `stderr`, both as `simulation`, or a `share` of trials."""


class SweepLayout:
    """The printed table for the first `most_rows` points of the grid, or for all of them.

    For machines, as in CSV, every parameter, the status and the phase get a column, and no cell holds two numbers.

    Attributes:
        head: The table without its lines.
    """

    def __init__(self, comparison: SideBySide, style: Style, for_machines: bool, most_rows: int | None = None) -> None:
        self._tables = tables = comparison.tables
        self._style = style
        models = [table.model for table in tables]
        names = chosen_columns(models, style.columns)
        pivot = None if style.pivot is None else chosen_parameter(models, style.pivot)
        first_point = {name: value for table in tables for name, value in table._rows.point(0).items()}
        keys = [name for name in _shown_parameters(comparison, list(first_point), names, for_machines) if name != pivot]
        if for_machines:
            words = WORD_COLUMNS if pivot is None else ("status",)
            names = list(dict.fromkeys([*names, *words]))

        self._lines = lines = Lines(tables, keys, pivot, most_rows)
        self._columns = list(_columns(tables, names, lines, for_machines))
        digits = _parameter_digits(tables, style, lines, keys if pivot is None else [*keys, pivot])
        self._keys = {name: parameter_writer(lines.parameters[name], digits, lines.values_used(name)) for name in keys}
        self._best_signs = style.best_signs(models)

        own = {name: Label.chosen(words) for name, words in own_headers(models, style.headers, style.math).items()}
        key_headers = [(own.get(name) or Label.name(name, latex_in(tables, name)),) for name in keys]
        value_headers = [_header(column, tables, pivot, digits, own) for column in self._columns]
        constants = {name: value for name, value in first_point.items() if name not in (*keys, pivot)}
        self.head = TableLayout(
            headers=(*key_headers, *value_headers),
            rows=(),
            notes=_notes(tables, constants, digits),
            caption=None if style.caption is None else Label.chosen(read_words(style.caption, style.math)),
            label=style.label,
            keys=len(keys),
            subject=models[0].name if len(models) == 1 else "",
            width=inches("the table's width", style.table_width),
        )

    def blocks(self) -> Iterator[list[CellArray]]:
        """The columns of each block of lines, with the keys first."""
        count = self._lines.count
        length = max(1, min(_LINES_IN_A_BLOCK, _CELLS_IN_A_BLOCK // max(len(self.head.headers), 1)))
        for start in range(0, count, length):
            report_progress("rows", start, count)
            yield self._block(slice(start, start + length))
        report_progress("rows", count, count)

    def _block(self, run: slice) -> list[CellArray]:
        lines = self._lines
        block = [CellArray.of_numbers(write(lines.key_positions(name, run))) for name, write in self._keys.items()]
        for number, columns in groupby(self._columns, lambda column: column.table):
            table = self._tables[number]
            rows = lines.rows(table, run)
            cells = TableCells(table, rows.ravel(), self._style)
            made = {}  # the cells of a quantity at all the pivot's values are made together
            for column in columns:
                quantity = (column.name, column.part)
                if quantity not in made:
                    made[quantity] = cells.column(*quantity)
                numbers, codes, others = made[quantity]
                own = slice(column.pivot_place * rows.shape[1], (column.pivot_place + 1) * rows.shape[1])
                block.append(CellArray(numbers[own], codes[own], others))
        return block

    def lines(self) -> Iterator[tuple[Cell, ...]]:
        """The cells of each line."""
        for block in self.blocks():
            yield from zip(*(column.cells() for column in block), strict=True)

    def whole(self) -> TableLayout:
        """The table with all of its cells, and with the best ones marked."""
        key_count = len(self._keys)
        check_held_cells(self._lines.count * len(self._columns))
        cells = list(map(list, self.lines()))
        for name, sign in self._best_signs.items():
            numbered = enumerate(self._columns, key_count)
            positions = [position for position, column in numbered if column.name == name and column.part == "theory"]
            _mark_best(cells, positions, sign, key_count)
        return replace(self.head, rows=tuple(map(tuple, cells)))


def check_held_cells(count: int) -> None:
    """Refuse a table that must be held whole, if it has too many cells after its keys."""
    if count > _MOST_HELD_CELLS:
        raise InputError(
            f"the table has {count:,} values, and LaTeX, macros and bold take at most {_MOST_HELD_CELLS:,}; "
            "choose fewer points or columns, or write CSV"
        )


def _shown_parameters(comparison: SideBySide, parameters: list[str], names: list[str], for_machines: bool) -> list[str]:
    """The parameters that vary, and then those among the chosen `names`. All are shown if none varies."""
    varying = varying_parameters(comparison)
    if for_machines or not varying:
        further = parameters
    else:
        further = [name for name in names if name in parameters]
    return list(dict.fromkeys([*varying, *further]))


def _is_simulated(table: Columns, name: str) -> bool:
    """Whether a table has simulated means of this output."""
    experiment = table.model.experiment
    return bool(table.simulations and experiment and name in experiment.measures)


def _columns(tables: Sequence[Columns], names: list[str], lines: Lines, for_machines: bool) -> Iterator[_Column]:
    """The printed columns after the keys: by model, then by name, then by the pivot's value."""
    simulated_parts = ("mean", "stderr") if for_machines else ("simulation",)
    for number, table in enumerate(tables):
        pivot_values = list(enumerate(lines.pivot_values(table)))
        for name in names:
            if name not in table.model.outputs and name not in WORD_COLUMNS:
                continue
            parts = ("theory", *simulated_parts) if _is_simulated(table, name) else ("theory",)
            for place, value in pivot_values:
                yield from (_Column(number, name, place, value, part) for part in parts)
        for name in shares_of(table):
            yield from (_Column(number, name, place, value, "share") for place, value in pivot_values)


def _parameter_digits(tables: Sequence[Columns], style: Style, lines: Lines, shown: list[str]) -> int:
    """The digits for the values of parameters: those of the outputs, or more if different values would look alike."""
    asked = tables[0]._asked_digits if style.decimals is None else style.decimals
    digits = max(style.digits or asked or 0, TABLE_DIGITS)
    used = [(lines.parameters[name], lines.values_used(name)) for name in shown]
    while digits < _MOST_LABEL_DIGITS and any(look_alike(values, digits, count) for values, count in used):
        digits *= 2
    return digits


def _header(
    column: _Column, tables: Sequence[Columns], pivot: str | None, digits: int, own: Mapping[str, Label]
) -> tuple[Label, ...]:
    """A column's labels from the top down: its model, its name, the pivot's value and its part, where each is needed.

    `own` has the headers that the user typed.
    """
    table = tables[column.table]
    name = column.name
    labels = []
    if len(tables) > 1:
        labels.append(own.get(table.model.name) or Label.words(table.model.name))
    if name in own:
        labels.append(own[name])
    elif name in WORD_COLUMNS or column.part == "share":
        labels.append(Label.words(name))
    else:
        labels.append(Label.name(name, table.model.latex_of(name)))
    if pivot is not None and column.pivot_value is not None:
        labels.append(Label.assignment(pivot, exact_decimal(column.pivot_value, digits), latex_in(tables, pivot)))
    if column.part != "theory":
        labels.append(Label.words(column.part))
    elif _is_simulated(table, name):
        labels.append(Label(text="", latex="theory"))  # in CSV the limit keeps the output's plain name
    return tuple(labels)


def _mark_best(cells: list[list[Cell]], positions: list[int], sign: int, key_count: int) -> None:
    """Mark the best values of the output whose columns are at these positions: the least if `sign` is 1, else the most.

    If the output has several columns, such as one for each model, the best on each line is marked. Otherwise the best
    is marked among the lines that differ only in their last key, such as the best tau for each delta. Values are
    compared as they are printed, so all that look equally good are marked.
    """
    if len(positions) > 1:
        contests = [[line] for line in cells]
    else:
        outer_keys = max(key_count - 1, 0)
        contests = [list(run) for _, run in groupby(cells, lambda line: line[:outer_keys])]
    best_of = min if sign > 0 else max
    for lines in contests:
        entrants = []
        for line in lines:
            entrants += [(line, position) for position in positions if line[position].is_number]
        values = [_as_printed(line[position]) for line, position in entrants]
        best = best_of(values, default=None)
        for (line, position), value in zip(entrants, values, strict=True):
            line[position] = line[position]._replace(is_best=value == best)


def _as_printed(cell: Cell) -> mpf:
    """The number in a cell, with all of its digits."""
    return mpf(cell.text, dps=len(cell.text) + 5)


def _note_on_tuning(table: Columns) -> str:
    proved = sum(solution.best is Best.PROVED for solution in table._rows.solutions.values())
    rows = "every row" if proved == len(table) else f"{proved} of the {len(table)} rows"
    return f"For {table.model.name}, the tuned values are proved to be the best in their ranges in {rows}."


def _notes(tables: Sequence[Columns], constants: dict[str, Expr], digits: int) -> tuple[str, ...]:
    """The lines above a table: its models and fixed parameters, their sources, and any proof or simulation."""
    models = [table.model for table in tables]
    title = ", ".join(model.name for model in models)
    if constants:
        title += " at " + ", ".join(f"{name} = {exact_decimal(value, digits)}" for name, value in constants.items())
    notes = [title]
    notes += [f"{model.name} [{model.origin}]: {model.citation}." for model in models if model.origin]
    notes += dict.fromkeys(f"Here {model.note}." for model in models if model.note)
    if all(table._rows.certify for table in tables):
        notes.append("Every value of the limit is certified to within one unit of its last digit.")
        doubted = (table.model.name for table in tables if _has_an_unproved_choice(table))
        notes += [f"For {name} that covers the roots, but not always their choice." for name in doubted]
        notes += [_note_on_tuning(table) for table in tables if table._rows.is_tuned]
    for table in tables:
        if not table.simulations:
            continue
        first = table.simulations[0]
        notes.append(
            f"Simulated {first.model}: mean and standard error over {first.trials} trials "
            f"with {first.features} features, seed {first.seed}."
        )
        incomplete = [run for run in table.simulations if run.values and 0 < run.fitted < run.trials]
        if incomplete:
            notes.append(f"In {len(incomplete)} of its rows some data sets had no fit and are left out.")
    return tuple(notes)


def _has_an_unproved_choice(table: Columns) -> bool:
    """Whether a row of a Bayes model has values, but no proof that they belong to the right roots."""
    rows = table._rows
    solutions = map(rows.solution, range(len(rows)))
    return table.model.method is not None and any(row.values and row.certificate is None for row in solutions)
