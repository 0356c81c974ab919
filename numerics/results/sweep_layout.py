"""Arranges the results of a sweep, for one model or several, as the headers, cells and notes of a printed table.

Every export of a `Table` but JSON starts with `lay_out`. A printed line begins with its keys: the values of the
parameters that vary. Then each model has a column for each chosen output, and further ones for any simulation. A pivot
is a parameter whose values are spread across the columns instead of down the lines, so that one printed line holds
several rows of a table. For example, a grid of three deltas and two mus has six rows. With the pivot mu it is printed
as three lines, each with the key delta and then `error` at mu=1 and at mu=2. Here a "row" is always a point of a table,
and a "line" is what is printed.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
from mpmath import mp, mpf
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
from numerics.results.columns import Columns, SideBySide
from numerics.results.layout import UNDEFINED, Cell, Label, TableLayout, inches, read_words
from numerics.results.solution import Solution, Status
from numerics.support.decimals import digits_for_places, exact_decimal, fixed, mean_with_error, significant
from numerics.support.progress import with_progress
from numerics.support.values import own_positions

_MOST_LABEL_DIGITS = 1000  # the search for digits that tell a parameter's values apart stops here
_MISSING = {Status.NO_SOLUTION: "no solution", Status.UNDECIDED: "undecided"}

_Origin = tuple[int, Expr | None]
"""What a printed column reads from: the number of a table, and the pivot's value if that table has the pivot."""


class _PrintedLine(NamedTuple):
    """One printed line: the values of its keys, and for each origin the row of the table that belongs on it."""

    keys: tuple[Expr, ...]
    rows: dict[_Origin, int]


@dataclass(frozen=True)
class _Column:
    """A printed column after the keys: the quantity `name` in the table with the number `table`."""

    table: int
    name: str
    pivot_value: Expr | None
    part: str
    """`theory`, or a part of the simulation: `mean`, `stderr`, both as `simulation`, or a `share` of trials."""


def lay_out(comparison: SideBySide, style: Style, for_machines: bool, most_rows: int | None = None) -> TableLayout:
    """The printed table for the first `most_rows` points of the grid, or for all of them.

    For machines, as in CSV, every parameter, the status and the phase get a column, and no cell holds two numbers.
    """
    tables = comparison.tables
    models = [table.model for table in tables]
    names = chosen_columns(models, style.columns)
    pivot = None if style.pivot is None else chosen_parameter(models, style.pivot)
    first_point = {name: value for table in tables for name, value in table._rows.point(0).items()}
    keys = [name for name in _shown_parameters(comparison, list(first_point), names, for_machines) if name != pivot]
    if for_machines:
        words = WORD_COLUMNS if pivot is None else ("status",)
        names = list(dict.fromkeys([*names, *words]))

    lines = _lines(tables, keys, pivot, most_rows)
    columns = list(_columns(tables, names, lines, for_machines))
    digits = _parameter_digits(tables, style, lines, columns, len(keys))
    cells = _cells(tables, names, lines, columns, style, digits)

    own = {name: Label.chosen(words) for name, words in own_headers(models, style.headers, style.math).items()}
    key_headers = [(own.get(name) or Label.name(name, latex_in(tables, name)),) for name in keys]
    value_headers = [_header(column, tables, pivot, digits, own) for column in columns]
    for name, sign in style.best_signs(models).items():
        numbered = enumerate(columns, len(keys))
        positions = [position for position, column in numbered if column.name == name and column.part == "theory"]
        _mark_best(cells, positions, sign, len(keys))

    constants = {name: value for name, value in first_point.items() if name not in (*keys, pivot)}
    return TableLayout(
        headers=(*key_headers, *value_headers),
        rows=tuple(map(tuple, cells)),
        notes=_notes(tables, constants, digits),
        caption=None if style.caption is None else Label.chosen(read_words(style.caption, style.math)),
        label=style.label,
        keys=len(keys),
        subject=models[0].name if len(models) == 1 else "",
        width=inches("the table's width", style.table_width),
    )


def _shown_parameters(comparison: SideBySide, parameters: list[str], names: list[str], for_machines: bool) -> list[str]:
    """The parameters that vary, and then those among the chosen `names`. All are shown if none varies."""
    varying = varying_parameters(comparison)
    if for_machines or not varying:
        further = parameters
    else:
        further = [name for name in names if name in parameters]
    return list(dict.fromkeys([*varying, *further]))


def _lines(tables: Sequence[Columns], keys: list[str], pivot: str | None, most_rows: int | None) -> list[_PrintedLine]:
    """The printed lines. Each point of the grid has its own, but with a pivot, points with equal keys share a line."""
    shape = np.broadcast_shapes(*(table.shape for table in tables))
    # A model that lacks some parameter has a smaller table, whose rows repeat over the grid.
    own_rows = [own_positions(table.shape, shape).ravel() for table in tables]
    lines: dict[object, _PrintedLine] = {}
    for index in range(math.prod(shape))[:most_rows]:
        rows = [int(own[index]) for own in own_rows]
        points = [table._rows.point(row) for table, row in zip(tables, rows, strict=True)]
        merged = {name: value for point in points for name, value in point.items()}
        key_values = tuple(merged[name] for name in keys)
        identity = index if pivot is None else key_values
        line = lines.setdefault(identity, _PrintedLine(key_values, {}))
        for number, point in enumerate(points):
            pivot_value = None if pivot is None else point.get(pivot)
            line.rows[number, pivot_value] = rows[number]
    return list(lines.values())


def _is_simulated(table: Columns, name: str) -> bool:
    """Whether a table has simulated means of this output."""
    experiment = table.model.experiment
    return bool(table.simulations and experiment and name in experiment.measures)


def _columns(
    tables: Sequence[Columns], names: list[str], lines: list[_PrintedLine], for_machines: bool
) -> Iterator[_Column]:
    """The printed columns after the keys: by model, then by name, then by the pivot's value."""
    origins = list(dict.fromkeys(origin for line in lines for origin in line.rows))
    simulated_parts = ("mean", "stderr") if for_machines else ("simulation",)
    for number, table in enumerate(tables):
        pivot_values = [value for owner, value in origins if owner == number]
        for name in names:
            if name not in table.model.outputs and name not in WORD_COLUMNS:
                continue
            parts = ("theory", *simulated_parts) if _is_simulated(table, name) else ("theory",)
            for value in pivot_values:
                yield from (_Column(number, name, value, part) for part in parts)
        for name in shares_of(table):
            yield from (_Column(number, name, value, "share") for value in pivot_values)


def _parameter_digits(
    tables: Sequence[Columns], style: Style, lines: list[_PrintedLine], columns: list[_Column], key_count: int
) -> int:
    """The digits for the values of parameters: those of the outputs, or more if different values would look alike."""
    asked = tables[0]._asked_digits if style.decimals is None else style.decimals
    digits = max(style.digits or asked or 0, TABLE_DIGITS)
    value_sets = [{line.keys[position] for line in lines} for position in range(key_count)]
    value_sets.append({column.pivot_value for column in columns} - {None})

    def look_alike(values: set[Expr]) -> bool:
        return len({exact_decimal(value, digits) for value in values}) < len(values)

    while digits < _MOST_LABEL_DIGITS and any(map(look_alike, value_sets)):
        digits *= 2
    return digits


def _cells(
    tables: Sequence[Columns],
    names: list[str],
    lines: list[_PrintedLine],
    columns: list[_Column],
    style: Style,
    key_digits: int,
) -> list[list[Cell]]:
    """The cells of every printed line, with its keys first."""

    @cache  # a grid repeats its few values
    def key_cell(value: Expr) -> Cell:
        return Cell(exact_decimal(value, key_digits))

    cells = []
    for line in with_progress("rows", lines):
        solutions = {}
        for (number, pivot_value), row in line.rows.items():
            solutions[number, pivot_value] = tables[number]._rows.solution(row, names)
        values = (_cell(tables[column.table], column, line, solutions, style) for column in columns)
        cells.append([*map(key_cell, line.keys), *values])
    return cells


def _cell(
    table: Columns, column: _Column, line: _PrintedLine, solutions: dict[_Origin, Solution], style: Style
) -> Cell:
    """The cell of one column on one line. `solutions` has the line's solution for each origin."""
    origin = (column.table, column.pivot_value)
    if origin not in line.rows:
        return Cell.words("")
    row = line.rows[origin]
    solution = solutions[origin]
    if column.name in WORD_COLUMNS:
        return Cell.words(str(getattr(solution, column.name) or ""))
    if column.part == "share":
        share = table.simulations[row].shares.get(column.name)
        return UNDEFINED if share is None else Cell(f"{share:.3f}")
    result = solution if column.part == "theory" else table.simulations[row]
    if result.status is not Status.SOLVED:
        return Cell.no_number(_MISSING[result.status])
    if column.name in solution.left_out:
        return Cell.no_number(_MISSING[Status.UNDECIDED])
    if isinstance(result, Solution):
        return _number_cell(result[column.name], table.digits, style.digits or table._asked_digits, style.decimals)
    estimate = result[column.name]
    if math.isnan(estimate.mean):
        return UNDEFINED
    mean, stderr = mean_with_error(estimate.mean, estimate.stderr)
    if column.part == "mean":
        return Cell(mean)
    if column.part == "stderr":
        return Cell(stderr)
    return Cell(mean, stderr=stderr)


def _number_cell(value: mpf, known: int, digits: int | None, decimals: int | None) -> Cell:
    """A value rounded to significant `digits`, or else to `decimals`. It may not show more digits than are `known`."""
    if mp.isnan(value):
        return UNDEFINED
    if decimals is None:
        needed = digits or TABLE_DIGITS
    else:
        needed = digits_for_places(value, decimals)
    if needed > known:
        raise InputError(f"that would show {needed:,} digits and {known:,} are known; sweep with more digits")
    return Cell(significant(value, needed) if decimals is None else fixed(value, decimals))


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
        notes += [f"For {model.name} that covers the roots, and not their choice." for model in models if model.method]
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
