"""What the user chooses for a printed table: its columns, pivot, digits, headers and bold values.

`Style` holds the keywords of `Table.to_latex` and the other exports, which are also options of `derive table`. A pivot
is a parameter whose values are spread across the columns. The functions here check the names in those choices against
the models, and put each into its standard spelling, such as delta for δ. `sweep_layout.py` then builds the table's
cells from them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from mpmath import mp, mpf

from derive.closed_forms.quantities import known_names, read_quantity, split_list
from derive.errors import InputError, quoted, unknown_name
from derive.formulas.spelling import matching
from derive.model import Model
from numerics.results.columns import Columns, SideBySide
from numerics.results.layout import Words, inches, read_words
from numerics.support.arguments import MAX_DIGITS, check_digits, whole_number
from numerics.support.decimals import digits_for_places

TABLE_DIGITS = 6
"""The significant digits that a table shows by default."""

WORD_COLUMNS = ("status", "phase")
"""The columns that every model has besides its numbers."""


@dataclass(frozen=True)
class Style:
    """How a table is to be printed. `Table.to_latex` documents the fields. Bad values are refused on construction."""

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
        # These two are called only for the errors that they raise.
        read_words(self.caption or "", self.math)
        inches("the table's width", self.table_width)

    def best_signs(self, models: Sequence[Model]) -> dict[str, int]:
        """The columns whose best value is bold, each with 1 if the best is the least, and -1 if it is the greatest."""
        if not self.bold:
            return {}
        signs: dict[str, int] = {}
        for entry in split_list(self.bold):
            found = re.fullmatch(r"\s*(min|max)(?:[\s:=]+(.+))?", entry, re.IGNORECASE)
            if found is None:
                raise InputError(f"bold cannot be {quoted(entry)}; write min, max, or a list such as min:error,max:rho")
            direction, column = found.groups()
            names = chosen_columns(models, [column] if column else self.columns)
            sign = 1 if direction.lower() == "min" else -1
            signs |= dict.fromkeys(names, sign)
        return signs


def own_headers(models: Sequence[Model], headers: Mapping[str, str] | None, has_mathematics: bool) -> dict[str, Words]:
    """The headers that the user typed, by the standard name of the model, parameter or column that each is for."""
    headers = headers or {}
    if not isinstance(headers, Mapping):
        raise InputError('pass the headers as a mapping, such as {"error": "test error"}')
    model_names = [model.name for model in models]
    found = {}
    for key, text in headers.items():
        matched = matching(key, model_names)
        if matched in model_names:
            name = matched
        elif key in model_names:
            name = key
        else:
            name = chosen_columns(models, [key])[0]
        found[name] = read_words(text, has_mathematics)
    return found


def chosen_columns(models: Sequence[Model], columns: Sequence[str] | str | None) -> list[str]:
    """The names of the columns that were asked for, checked and in their standard spelling. A column may be a formula.

    By default they are the outputs that all the models have, or every output if the models share none.
    """
    if columns is None:
        outputs = list(dict.fromkeys(name for model in models for name in model.outputs))
        shared = [name for name in outputs if all(name in model.outputs for model in models)]
        return shared or outputs
    quantities = list(dict.fromkeys(name for model in models for name in known_names(model)))
    known = [*quantities, *WORD_COLUMNS]
    chosen = [" ".join(matching(name, known).split()) for name in split_list(columns)]
    for name in chosen or [""]:  # an empty list is refused as an empty name is
        if name in known:
            continue
        if name.isidentifier() or not name:
            raise unknown_name("column", name, known)
        used = {part.value for part in read_quantity(name, quantities).symbols}
        if not any(used <= set(known_names(model)) for model in models):
            raise InputError(f"the column {quoted(name)} mixes the names of several models; use those of one")
    return list(dict.fromkeys(chosen))


def chosen_parameter(models: Sequence[Model], name: str) -> str:
    """A parameter's name in its standard spelling. At least one of the models must have it."""
    known = [parameter.name for model in models for parameter in model.parameters]
    name = matching(name, known)
    if name not in known:
        raise unknown_name("parameter", name, known)
    return name


def digits_to_show(tables: Sequence[Columns], columns: Sequence[str] | str | None, decimals: int) -> int:
    """How many significant digits the largest value in these columns has, when it is shown with so many decimals."""
    names = chosen_columns([table.model for table in tables], columns)
    values = (value for table in tables for value in _candidates_for_largest(table, names))
    largest = max((abs(value) for value in values if mp.isfinite(value)), default=mp.zero)
    return digits_for_places(largest, decimals)


def _candidates_for_largest(table: Columns, names: list[str]) -> Iterator[mpf]:
    """These columns' values in the rows that float64 cannot hold, and each column's largest size in the others."""
    codes, outcomes = table._rows.outcomes(np.arange(len(table)))
    is_apart = np.array([outcome.needs_solution for outcome in outcomes])[codes]
    for row in map(table.row, np.flatnonzero(is_apart).tolist()):
        yield from (row.values.get(name, mp.nan) for name in names)
    for floats in (table._floats(name) for name in names if name in table.model.outputs):
        yield mpf(np.abs(floats).max(where=np.isfinite(floats) & ~is_apart, initial=0), prec=53)


def latex_in(tables: Sequence[Columns], name: str) -> str:
    """The LaTeX for a name, as the first model that has the name writes it."""
    for table in tables:
        if name in (*table.model.symbols, *table.model.outputs):
            return table.model.latex_of(name)
    return tables[0].model.latex_of(name)


def varying_parameters(comparison: SideBySide) -> list[str]:
    """The parameters that take several values in some table, in the order in which they were given."""
    varying = set()
    for table in comparison.tables:
        varying |= {name for name, values in table._rows.parameters.items() if values.varies}
    return [name for name in comparison._order if name in varying]


def shares_of(table: Columns) -> list[str]:
    """The events, such as "separable", for which a table's simulations report the share of the trials."""
    return list(dict.fromkeys(name for simulation in table.simulations for name in simulation.shares))
