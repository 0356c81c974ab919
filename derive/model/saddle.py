"""The conditions for a local optimum of a min-max problem."""

from collections.abc import Mapping, Sequence

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.tidy import tidy
from derive.formulas.trees import sealed

_SLIGHT = sp.Rational(1, 10**9)


def derivative(formula: Expr, variable: Symbol) -> Expr:
    """Away from kinks. On one, the back ends give no derivative of a `Piecewise`."""
    slope = (
        sealed(formula, sparing_plain=True)
        .diff(variable)
        .replace(sp.Heaviside, lambda x, *_: sp.Piecewise((1, sealed(x) > 0), (0, True)))
    )
    return slope.replace(sp.DiracDelta, lambda *_: sp.S.Zero)


def gradient(objective: Expr, unknowns: Sequence[Symbol]) -> dict[Symbol, Expr]:
    return {unknown: tidy(derivative(objective, unknown)) for unknown in unknowns}


def curvatures(slopes: Mapping[Symbol, Expr], falling: Sequence[Symbol], rising: Sequence[Symbol]) -> tuple[Expr, ...]:
    """Formulas that are all positive where a stationary point is a strict local minimum of a local maximum.

    They are the leading minors of the Hessian, with the maximisers first. Papers often maximise over a multiplier, in
    which the objective is not curved at all. It is given a slight curvature, which turns its constraint into a steep
    penalty: what is a minimum with that is also one on the constraint.
    """
    order = [*rising, *falling]
    hessian = sp.Matrix([[derivative(slopes[a], b) for b in order] for a in order])
    for index in range(len(rising)):
        if hessian[index, : len(rising)].is_zero_matrix:
            hessian[index, index] = -_SLIGHT
    masks = {entry: sp.Dummy() for entry in hessian if entry != 0}
    masked = hessian.applyfunc(lambda entry: masks.get(entry, entry))
    minors = ((-1) ** min(k, len(rising)) * masked[:k, :k].det(method="berkowitz") for k in range(1, len(order) + 1))
    return tuple(minor.xreplace({mask: entry for entry, mask in masks.items()}) for minor in minors)
