"""The mean of a rational function, from a law's moments and the derivatives of its resolvent E 1/(x + z)."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import is_nonnegative

_z = sp.Dummy("z", positive=True)


def rational_mean(
    formula: Expr, x: Symbol, least: Expr, moment: Callable[[int], Expr], resolvent: Callable[[Expr], Expr | None]
) -> Expr | None:
    """None unless every pole is real and is shown not to lie above `least`, the lower end of the values."""
    if not formula.is_rational_function(x):
        return None
    masks: dict[Expr, Expr] = {}
    top, bottom = sp.fraction(sp.factor(_masked(formula, x, masks)))
    unmask = {mask: part for part, mask in masks.items()}
    poles: dict[Expr, int] = {}
    for base, order in (factor.as_base_exp() for factor in sp.Mul.make_args(bottom) if factor.has(x)):
        if (slope := base.diff(x)).has(x) or (transform := resolvent(_z)) is None:
            return None
        z = base.xreplace({x: sp.S.Zero}) / slope
        if not is_nonnegative(z.xreplace(unmask) + least):
            return None
        poles[z], top = int(order), top / slope**order
    constant, top = (top / bottom.as_independent(x, as_Add=False)[0]).as_independent(x, as_Add=False)
    # A symbol for each pole keeps the algebra small.
    names = {sp.Dummy(): z for z in poles}
    divisor = sp.Mul(*((x + name) ** poles[z] for name, z in names.items()))
    whole = sp.Poly(sp.quo(sp.expand(top), sp.expand(divisor), x), x)
    terms = [sp.factor(weight.xreplace(names)) * moment(k) for (k,), weight in whole.terms()]
    for name, z in names.items():
        regular, order = top * (x + name) ** poles[z] / divisor, poles[z]
        for k in range(order):
            weight = regular.diff(x, order - 1 - k).xreplace({x: -name}) / sp.factorial(order - 1 - k)
            mean = (-1) ** k * transform.diff(_z, k) / sp.factorial(k)  # type: ignore[union-attr]
            terms.append(sp.factor(weight.xreplace(names)) * mean.xreplace({_z: z}))
    return (constant * sp.Add(*terms)).xreplace(unmask)


def _masked(formula: Expr, x: Symbol, masks: dict[Expr, Expr]) -> Expr:
    """With a symbol for each function call and root, none of which holds x."""
    if formula.is_Add or formula.is_Mul or (formula.is_Pow and formula.exp.is_Integer):
        return formula.func(*(_masked(part, x, masks) for part in formula.args))
    return formula if formula.is_Symbol or formula.is_Rational else masks.setdefault(formula, sp.Dummy())
