"""Which rows and columns a table shows, and with how many digits."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np
from mpmath import mp, mpf
from sympy import Expr

from derive.closed_forms.quantities import known_names, read_quantity, split_list
from derive.errors import InputError, quoted, unknown_name
from derive.formulas.spelling import matching
from derive.model import Model
from numerics.results.columns import Columns, SideBySide
from numerics.results.layout import UNDEFINED, Cell, Label, TableLayout, Words, inches, read_words
from numerics.results.solution import Solution, Status
from numerics.support.arguments import MAX_DIGITS, check_digits, whole_number
from numerics.support.decimals import digits_for_places, exact_decimal, fixed, mean_with_error, significant
from numerics.support.progress import with_progress
from numerics.support.values import own_positions

TABLE_DIGITS = 6

_MOST_LABEL_DIGITS = 1000
_WORDS = ("status", "phase")
_MISSING = {Status.NO_SOLUTION: "no solution", Status.UNDECIDED: "undecided"}


@dataclass(frozen=True)
class Style:
    columns: Sequence[str] | str | None = None
    pivot: str | None = None
    digits: int | None = None
    decimals: int | None = None
    caption: str | None = None
    label: str | None = None
    bold: str | None = None
    headers: Mapping[str, str] | None = None
    math: bool = False
    table_width: str | float | None = None

    def __post_init__(self) -> None:
        if self.digits is not None and self.decimals is not None:
            raise InputError("digits and decimals both set the rounding; give one of them")
        if self.digits is not None:
            check_digits(self.digits)
        if self.decimals is not None:
            whole_number("decimals", self.decimals, 0, MAX_DIGITS // 2)
        if self.label is not None and not re.fullmatch(r"[A-Za-z0-9:._/+-]+", self.label):
            raise InputError(f"the label {quoted(self.label)} would break LaTeX; use letters, digits and :._-")
        read_words(self.caption or "", self.math)
        inches("the table's width", self.table_width)

    def best_signs(self, models: Sequence[Model]) -> dict[str, int]:
        """The columns whose best is bold: 1 if that is the least, and -1 if the greatest."""
        signs: dict[str, int] = {}
        for entry in split_list(self.bold) if self.bold else ():
            if (found := re.fullmatch(r"\s*(min|max)(?:[\s:=]+(.+))?", entry, re.IGNORECASE)) is None:
                raise InputError(f"bold cannot be {quoted(entry)}; write min, max, or a list such as min:error,max:rho")
            names = chosen_columns(models, [found[2]] if found[2] else self.columns)
            signs |= dict.fromkeys(names, 1 if found[1].lower() == "min" else -1)
        return signs


def own_headers(models: Sequence[Model], headers: Mapping[str, str] | None, has_mathematics: bool) -> dict[str, Words]:
    """By the name of a model, a parameter or a column."""
    found, names = {}, [model.name for model in models]
    if not isinstance(headers or {}, Mapping):
        raise InputError('pass the headers as a mapping, such as {"error": "test error"}')
    for key, text in (headers or {}).items():
        name = (
            own if (own := matching(key, names)) in names else key if key in names else chosen_columns(models, [key])[0]
        )
        found[name] = read_words(text, has_mathematics)
    return found


def chosen_columns(models: Sequence[Model], columns: Sequence[str] | str | None) -> list[str]:
    """By default, the outputs that all the models have, or every output if they share none."""
    outputs = list(dict.fromkeys(name for model in models for name in model.outputs))
    if columns is None:
        return [name for name in outputs if all(name in model.outputs for model in models)] or outputs
    known = [*dict.fromkeys(name for model in models for name in known_names(model)), *_WORDS]
    chosen = [" ".join(matching(name, known).split()) for name in split_list(columns)]
    for name in (name for name in chosen or [""] if name not in known):
        if name.isidentifier() or not name:
            raise unknown_name("column", name, known)
        used = {part.value for part in read_quantity(name, known[: -len(_WORDS)]).symbols}
        if not any(used <= set(known_names(model)) for model in models):
            raise InputError(f"the column {quoted(name)} mixes the names of several models; use those of one")
    return list(dict.fromkeys(chosen))


def chosen_parameter(models: Sequence[Model], name: str) -> str:
    known = [parameter.name for model in models for parameter in model.parameters]
    if (name := matching(name, known)) not in known:
        raise unknown_name("parameter", name, known)
    return name


def digits_to_show(tables: Sequence[Columns], columns: Sequence[str] | str | None, decimals: int) -> int:
    """The most significant digits that any value has at that many decimals."""
    names = chosen_columns([table.model for table in tables], columns)
    values = (row.values.get(name, mp.nan) for table in tables for row in table for name in names)
    return digits_for_places(max((abs(value) for value in values if mp.isfinite(value)), default=mp.zero), decimals)


def latex_in(tables: Sequence[Columns], name: str) -> str:
    """As the first model that has the name writes it."""
    models = [table.model for table in tables]
    return next((model for model in models if name in (*model.symbols, *model.outputs)), models[0]).latex_of(name)


def varying_parameters(comparison: SideBySide) -> list[str]:
    """In the order in which they were given."""
    varying = {name for table in comparison.tables for name, v in table._rows.parameters.items() if v.varies}
    return [name for name in comparison._order if name in varying]


@dataclass(frozen=True)
class _Column:
    table: int
    name: str
    pivot_value: Expr | None
    part: str
    """`theory`, or a part of the simulation: `mean`, `stderr`, both as `simulation`, or a `share` of trials."""


def lay_out(comparison: SideBySide, style: Style, for_machines: bool, most_rows: int | None = None) -> TableLayout:
    """For machines, every parameter, the status and the phase get a column, and no cell holds two numbers."""
    tables = comparison.tables
    models = [table.model for table in tables]
    names = chosen_columns(models, style.columns)
    pivot = None if style.pivot is None else chosen_parameter(models, style.pivot)
    first_point = {name: value for table in tables for name, value in table._rows.point(0).items()}
    varying = varying_parameters(comparison)
    shown = first_point if for_machines or not varying else [name for name in names if name in first_point]
    keys = [name for name in dict.fromkeys([*varying, *shown]) if name != pivot]
    if for_machines:
        names = list(dict.fromkeys([*names, *(_WORDS if pivot is None else _WORDS[:1])]))
    lines = _lines(tables, keys, pivot, most_rows)
    columns = list(_columns(tables, names, lines, for_machines))
    asked = tables[0]._asked_digits if style.decimals is None else style.decimals
    digits = max(style.digits or asked or 0, TABLE_DIGITS)
    labelled = [{key[k] for key, _ in lines} for k in range(len(keys))] + [{c.pivot_value for c in columns} - {None}]
    while digits < _MOST_LABEL_DIGITS and any(len({exact_decimal(v, digits) for v in s}) < len(s) for s in labelled):
        digits *= 2  # different values must not look alike
    rows, label = [], cache(lambda value: Cell(exact_decimal(value, digits)))  # a grid repeats its few values
    for key, entries in with_progress("rows", lines):
        solutions = {place: tables[place[0]]._rows.solution(index, names) for place, index in entries.items()}
        cells = (_cell(tables[c.table], c, entries, solutions, style) for c in columns)
        rows.append([*map(label, key), *cells])
    own = {name: Label.chosen(words) for name, words in own_headers(models, style.headers, style.math).items()}
    headers = (
        *((own.get(name) or Label.name(name, latex_in(tables, name)),) for name in keys),
        *(_header(c, tables, pivot, digits, own) for c in columns),
    )
    for name, sign in style.best_signs(models).items():
        places = [len(keys) + k for k, column in enumerate(columns) if (column.name, column.part) == (name, "theory")]
        _mark_best(rows, places, sign, len(keys))
    constants = {name: value for name, value in first_point.items() if name not in (*keys, pivot)}
    caption = None if style.caption is None else Label.chosen(read_words(style.caption, style.math))
    width = inches("the table's width", style.table_width)
    notes, subject = _notes(tables, constants, digits), models[0].name if len(models) == 1 else ""
    return TableLayout(headers, tuple(map(tuple, rows)), notes, caption, style.label, len(keys), subject, width)


def _mark_best(rows: list[list[Cell]], places: list[int], sign: int, keys: int) -> None:
    """Along each row if an output has several columns. Otherwise down its column, in each group of the outer keys."""
    groups = (
        ([row] for row in rows)
        if places[1:]
        else (list(run) for _, run in groupby(rows, lambda row: row[: max(keys - 1, 0)]))
    )
    for group in groups:
        found = [
            (mpf(row[k].text, dps=len(row[k].text) + 5), row, k) for row in group for k in places if row[k].is_number
        ]
        best = (min if sign > 0 else max)((value for value, *_ in found), default=None)
        for value, row, k in found:
            row[k] = row[k]._replace(is_best=value == best)


_Entries = dict[tuple[int, "Expr | None"], int]
"""For one line of the layout: from a table and a value of the pivot to the row of that table."""


def _lines(
    tables: Sequence[Columns], keys: list[str], pivot: str | None, most_rows: int | None
) -> list[tuple[tuple[Expr, ...], _Entries]]:
    shape = np.broadcast_shapes(*(table.shape for table in tables))
    own = [own_positions(table.shape, shape).ravel() for table in tables]
    lines: dict[object, tuple[tuple[Expr, ...], _Entries]] = {}
    for index in range(math.prod(shape))[:most_rows]:
        points = [table._rows.point(int(rows[index])) for table, rows in zip(tables, own, strict=True)]
        merged = {name: value for point in points for name, value in point.items()}
        key = tuple(merged[name] for name in keys)
        _, entries = lines.setdefault(index if pivot is None else key, (key, {}))
        for number, point in enumerate(points):
            entries[number, point.get(pivot or "")] = int(own[number][index])
    return list(lines.values())


def _columns(
    tables: Sequence[Columns], names: list[str], lines: list[tuple[tuple[Expr, ...], _Entries]], for_machines: bool
) -> Iterator[_Column]:
    places = list(dict.fromkeys(place for _, entries in lines for place in entries))
    for number, table in enumerate(tables):
        measured = table.model.experiment.measures if table.simulations and table.model.experiment else ()
        for name in names:
            if name in table.model.outputs or name in _WORDS:
                simulated = (("mean", "stderr") if for_machines else ("simulation",)) if name in measured else ()
                for value in (value for owner, value in places if owner == number):
                    yield from (_Column(number, name, value, part) for part in ("theory", *simulated))
        for name in shares_of(table):
            yield from (_Column(number, name, value, "share") for owner, value in places if owner == number)


def shares_of(table: Columns) -> list[str]:
    """What was counted among its simulated trials."""
    return list(dict.fromkeys(name for run in table.simulations for name in run.shares))


def _header(
    column: _Column, tables: Sequence[Columns], pivot: str | None, digits: int, own: Mapping[str, Label]
) -> tuple[Label, ...]:
    table, name = tables[column.table], column.name
    labels = [own.get(table.model.name) or Label.words(table.model.name)] if len(tables) > 1 else []
    is_word = name in _WORDS or column.part == "share"
    labels.append(own.get(name) or (Label.words(name) if is_word else Label.name(name, table.model.latex_of(name))))
    if pivot is not None and column.pivot_value is not None:
        labels.append(Label.assignment(pivot, exact_decimal(column.pivot_value, digits), latex_in(tables, pivot)))
    if column.part != "theory":
        labels.append(Label.words(column.part))
    elif table.simulations and table.model.experiment and column.name in table.model.experiment.measures:
        labels.append(Label("", "theory"))
    return tuple(labels)


def _cell(
    table: Columns, column: _Column, entries: _Entries, solutions: dict[tuple[int, Expr | None], Solution], style: Style
) -> Cell:
    place = (column.table, column.pivot_value)
    if place not in entries:
        return Cell("", is_number=False)
    solution = solutions[place]
    if column.name in _WORDS:
        return Cell(str(getattr(solution, column.name) or ""), is_number=False)
    if column.part == "share":
        share = table.simulations[entries[place]].shares.get(column.name)
        return UNDEFINED if share is None else Cell(f"{share:.3f}")
    result = solution if column.part == "theory" else table.simulations[entries[place]]
    if result.status is not Status.SOLVED:
        return Cell(_MISSING[result.status], is_number=False, missing=True)
    if column.name in solution.left_out:
        return Cell(_MISSING[Status.UNDECIDED], is_number=False, missing=True)
    if isinstance(result, Solution):
        return number_cell(result[column.name], table.digits, style.digits or table._asked_digits, style.decimals)
    estimate = result[column.name]
    if math.isnan(estimate.mean):
        return UNDEFINED
    mean, stderr = mean_with_error(estimate.mean, estimate.stderr)
    return {"mean": Cell(mean), "stderr": Cell(stderr), "simulation": Cell(mean, stderr=stderr)}[column.part]


def number_cell(value: mpf, known: int, digits: int | None, decimals: int | None = None) -> Cell:
    if mp.isnan(value):
        return UNDEFINED
    needed = (digits or TABLE_DIGITS) if decimals is None else digits_for_places(value, decimals)
    if needed > known:
        raise InputError(f"that would show {needed:,} digits and {known:,} are known; sweep with more digits")
    return Cell(significant(value, needed) if decimals is None else fixed(value, decimals))


def _notes(tables: Sequence[Columns], constants: dict[str, Expr], digits: int) -> tuple[str, ...]:
    fixed_at = ", ".join(f"{name} = {exact_decimal(value, digits)}" for name, value in constants.items())
    notes = [", ".join(table.model.name for table in tables) + (f" at {fixed_at}" if fixed_at else "")]
    notes += [f"{t.model.name} [{t.model.origin}]: {t.model.citation}." for t in tables if t.model.origin]
    notes += dict.fromkeys(f"Here {table.model.note}." for table in tables if table.model.note)
    if all(table._rows.certify for table in tables):
        notes.append("Every value of the limit is certified to within one unit of its last digit.")
        notes += [f"For {t.model.name} that covers the roots, and not their choice." for t in tables if t.model.method]
    for table in tables:
        for run in table.simulations[:1]:
            notes.append(
                f"Simulated {run.model}: mean and standard error over {run.trials} trials "
                f"with {run.features} features, seed {run.seed}."
            )
        short = sum(0 < run.fitted < run.trials and bool(run.values) for run in table.simulations)
        if short:
            notes.append(f"In {short} of its rows some data sets had no fit and are left out.")
    return tuple(notes)
