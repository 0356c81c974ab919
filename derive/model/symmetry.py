"""The smaller system that holds where a symmetry makes an unknown exactly zero, as equal classes do the intercept.

A model lists its symmetries, each a special value of a parameter with the unknown that it makes 0. At such a value the
solvers drop that unknown and its equation. No numerical method could find the zero: with equal classes the objective
can be flat in the intercept to hundreds of digits, and an interval round 0, however narrow, never shows that the value
is exactly 0.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import sympy as sp
from sympy import Expr, Symbol

from derive.model import Model, Symmetry
from derive.model.rewriting import with_values


def holding_at(model: Model, values: Mapping[str, Expr]) -> tuple[Symmetry, ...]:
    """The model's symmetries whose parameter has its special value among these `values`."""
    return tuple(symmetry for symmetry in model.symmetries if values.get(symmetry.parameter.name) == symmetry.value)


def reduce_by(model: Model, symmetries: Iterable[Symmetry]) -> Model:
    """The smaller system that holds at the symmetries' parameter values."""
    by_unknown = {symmetry.unknown: symmetry for symmetry in symmetries}
    if not by_unknown:
        return model
    values = {symmetry.parameter: symmetry.value for symmetry in by_unknown.values()}
    values |= dict.fromkeys(by_unknown, sp.S.Zero)
    return without(with_values(model, values), by_unknown, [symmetry.equation for symmetry in by_unknown.values()])


def without(model: Model, unknowns: Collection[Symbol], equations: Collection[str]) -> Model:
    """The model with some unknowns and the equations of some names left out."""
    return replace(
        model,
        unknowns=tuple(unknown for unknown in model.unknowns if unknown.symbol not in unknowns),
        equations={name: equation for name, equation in model.equations.items() if name not in equations},
        drifts={name: residual for name, residual in model.drifts.items() if name not in equations},
    )
