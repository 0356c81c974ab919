"""The conditions for a local optimum of a min-max problem."""

from collections.abc import Mapping, Sequence

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.tidy import tidy


def derivative(formula: Expr, variable: Symbol) -> Expr:
    """Away from kinks. On one, the back ends give no derivative of a `Piecewise`."""
    slope = formula.diff(variable).replace(sp.Heaviside, lambda x, *_: sp.Piecewise((1, x > 0), (0, True)))
    return slope.replace(sp.DiracDelta, lambda *_: sp.S.Zero)


def gradient(objective: Expr, unknowns: Sequence[Symbol]) -> dict[Symbol, Expr]:
    return {unknown: tidy(derivative(objective, unknown)) for unknown in unknowns}


def curvatures(slopes: Mapping[Symbol, Expr], falling: Sequence[Symbol], rising: Sequence[Symbol]) -> tuple[Expr, ...]:
    """Formulas that are all positive where a stationary point is a strict local minimum of a local maximum.

    Papers often maximise over a multiplier, in which the objective is not curved at all, so the test is on the
    leading minors of the Hessian with the maximisers first, from the first that holds all of those and as many
    minimisers. The maximisers' own minors are tested unless the objective is linear in them.
    """
    order = [*rising, *falling]
    hessian = sp.Matrix([[derivative(slopes[a], b) for b in order] for a in order])
    masks = {entry: sp.Dummy() for entry in hessian if entry != 0}
    masked = hessian.applyfunc(lambda entry: masks.get(entry, entry))
    multipliers = sum(all(entry == 0 for entry in hessian[i, : len(rising)]) for i in range(len(rising)))
    curved = [i for i in range(len(rising)) if any(entry != 0 for entry in hessian[i, : len(rising)])]
    minors = [
        (-1) ** k * masked.extract(curved[:k], curved[:k]).det(method="berkowitz") for k in range(1, len(curved) + 1)
    ]
    sizes = range(len(rising) + multipliers + 1, len(order) + 1)
    minors += [(-1) ** len(rising) * masked[:k, :k].det(method="berkowitz") for k in sizes]
    return tuple(minor.xreplace({mask: entry for entry, mask in masks.items()}) for minor in minors)
