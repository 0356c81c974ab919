"""Barron norms, for reading."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import sympy as sp

from derive.model import equation
from numerics.results.derivation import write_steps
from numerics.results.layout import UNDEFINED, Cell, TableLayout, plain_headers
from numerics.results.renderers import render
from numerics.support.decimals import significant

if TYPE_CHECKING:
    from numerics.ridge.spectra.norms import BarronNorms, Quantity

_MOST_OPERATIONS = 120
_ACTIVATIONS = {1: "step", 2: "relu", 3: "relu2"}


def value_cell(quantity: Quantity) -> Cell:
    if quantity.method == "symbolic":
        return Cell.words("")
    return (
        Cell(significant(quantity.value, quantity.digits)) if quantity.digits else UNDEFINED._replace(text="undecided")
    )


def exact_cell(quantity: Quantity) -> Cell:
    if quantity.exact is None:
        return Cell.words("")
    too_long = sp.count_ops(quantity.exact) > _MOST_OPERATIONS and not quantity.exact.free_symbols
    return Cell.words("long; see --json") if too_long else Cell.formula(quantity.exact)


def write_norms(norms: BarronNorms, format: str) -> str:
    at_most = ", at most" if norms.is_upper_bound else ""
    has_residuals = any(q.residual is not None for q in (*norms.barron_norm.values(), *norms.mass.values()))

    def residual_cells(quantity: Any) -> list[Cell]:
        if not has_residuals:
            return []
        text = quantity.to_dict().get("residual")
        return [Cell(text) if text else Cell.words("")]

    rows = tuple(
        (
            Cell.words(name + at_most),
            Cell(str(s)),
            Cell.words(_ACTIVATIONS[s]),
            value_cell(q),
            Cell.words(q.method),
            exact_cell(q),
            *residual_cells(q),
        )
        for name, quantities in (("Barron norm", norms.barron_norm), ("mass", norms.mass))
        for s, q in quantities.items()
    )
    headers = plain_headers("quantity", "order", "for", "value", "method", "exact")
    if has_residuals:
        headers += plain_headers("residual")
    table = render(TableLayout(headers, rows, tuple(norms.notes), keys=2), format)
    if format == "csv":
        return table
    target = norms.spectrum.target
    title = (equation(sp.Symbol("f"), target.expression), " in dimension ", target.dimension)
    return write_steps(format, title, "", norms.steps) + "\n" + table
