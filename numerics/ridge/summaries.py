"""The output of `derive barron`: the steps that explain a target's Barron norms and masses, and a table of them.

The target is a function that a network with one hidden layer is to approximate, and these numbers tell the user how
many units that takes. Write it as a polynomial plus (1/k!)·∫ (a·x - t)₊ᵏ dν(a, t), with ‖a‖₁ = 1. The mass of order
s = k + 1 is the total variation of ν, and m units drawn from ν give an L2 error of the order of mass/√m. The Barron
norm of order s is ∫ ‖ω‖₁^s |F(dω)|, for the target's Fourier measure F, and the ν that comes from F has a mass of at
most twice that. The orders 1, 2 and 3 serve the step, the ReLU and the squared ReLU.

The table has a row for each quantity and order, with that activation, the value, how it was computed and any closed
form. Where a value belongs to a function fitted to the target, a last column gives the residual, their largest
distance.
"""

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

# A longer closed form of a plain number is left out of the table.
_MOST_OPERATIONS = 120
_ACTIVATIONS = {1: "step", 2: "relu", 3: "relu2"}


def value_cell(quantity: Quantity) -> Cell:
    """The number with its known digits. The cell is empty for a formula in parameters."""
    if quantity.method == "symbolic":
        return Cell.words("")
    if not quantity.digits:
        return UNDEFINED._replace(text="undecided")
    return Cell(significant(quantity.value, quantity.digits))


def exact_cell(quantity: Quantity) -> Cell:
    """The closed form, if there is one."""
    if quantity.exact is None:
        return Cell.words("")
    too_long = sp.count_ops(quantity.exact) > _MOST_OPERATIONS and not quantity.exact.free_symbols
    if too_long:
        return Cell.words("long; see --json")
    return Cell.formula(quantity.exact)


def write_norms(norms: BarronNorms, format: str) -> str:
    """The steps and the table in that format. CSV has only the table."""
    at_most = ", at most" if norms.is_upper_bound else ""
    has_residuals = any(q.residual is not None for q in (*norms.barron_norm.values(), *norms.mass.values()))

    def residual_cells(quantity: Any) -> list[Cell]:
        if not has_residuals:
            return []
        text = quantity.to_dict().get("residual")
        return [Cell(text) if text else Cell.words("")]

    def row(name: str, order: int, quantity: Quantity) -> tuple[Cell, ...]:
        return (
            Cell.words(name + at_most),
            Cell(str(order)),
            Cell.words(_ACTIVATIONS[order]),
            value_cell(quantity),
            Cell.words(quantity.method),
            exact_cell(quantity),
            *residual_cells(quantity),
        )

    rows = (
        *(row("Barron norm", order, quantity) for order, quantity in norms.barron_norm.items()),
        *(row("mass", order, quantity) for order, quantity in norms.mass.items()),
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
