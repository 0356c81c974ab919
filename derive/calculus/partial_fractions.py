"""The mean of a rational function of a random x in closed form, by partial fractions.

Ridge-like estimators lead to such means over the eigenvalues x of a covariance matrix. A rational function with real
poles is a polynomial plus a sum of terms weight/(x + z)^(k + 1). The polynomial's mean comes from the law's moments.
The others come from its resolvent R(z) = E 1/(x + z), since E 1/(x + z)^(k + 1) = (-1)^k·R⁽ᵏ⁾(z)/k!.
"""

from collections.abc import Callable

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import is_nonnegative
from derive.formulas.quick import derivative
from derive.formulas.ratios import factor

_z = sp.Dummy("z", positive=True)


def rational_mean(
    formula: Expr, x: Symbol, least: Expr, moment: Callable[[int], Expr], resolvent: Callable[[Expr], Expr | None]
) -> Expr | None:
    """The mean of a formula over an x with these moments and this resolvent, whose values are not below `least`.

    It is None unless the formula is rational in x, and every pole is real and is shown not to lie above `least`.
    """
    if not formula.is_rational_function(x):
        return None
    masks: dict[Expr, Expr] = {}
    top, bottom = sp.fraction(factor(_masked(formula, x, masks)))
    unmask = {mask: part for part, mask in masks.items()}
    poles: dict[Expr, int] = {}  # the order of the pole at each x = -z
    transform = sp.S.Zero  # the resolvent, which only a pole needs
    for part in sp.Mul.make_args(bottom):
        if not part.has(x):
            continue
        base, order = part.as_base_exp()
        slope = derivative(base, x)
        if slope.has(x):
            return None
        transform = resolvent(_z)
        if transform is None:
            return None
        z = base.xreplace({x: sp.S.Zero}) / slope
        if not is_nonnegative(z.xreplace(unmask) + least):
            return None
        poles[z] = int(order)
        top = top / slope**order
    bottom_constant, _ = bottom.as_independent(x, as_Add=False)
    constant, top = (top / bottom_constant).as_independent(x, as_Add=False)
    return (constant * _mean_of_quotient(top, poles, x, moment, transform)).xreplace(unmask)


def _mean_of_quotient(
    top: Expr, poles: dict[Expr, int], x: Symbol, moment: Callable[[int], Expr], transform: Expr
) -> Expr:
    """The mean of top/Π (x + z)^order over the poles, where `transform` is the resolvent as a formula in `_z`."""
    # A symbol for each pole keeps the algebra small.
    names = {sp.Dummy(): z for z in poles}
    divisor = sp.Mul(*((x + name) ** poles[z] for name, z in names.items()))
    polynomial = sp.Poly(sp.quo(sp.expand(top), sp.expand(divisor), x), x)
    terms = [factor(weight.xreplace(names)) * moment(k) for (k,), weight in polynomial.terms()]
    for name, z in names.items():
        order = poles[z]
        # The weights at a pole are the Taylor coefficients there of the function with that pole taken out.
        regular = top * (x + name) ** order / divisor
        for k in range(order):
            weight = derivative(regular, x, order - 1 - k).xreplace({x: -name}) / sp.factorial(order - 1 - k)
            mean = (-1) ** k * derivative(transform, _z, k) / sp.factorial(k)
            terms.append(factor(weight.xreplace(names)) * mean.xreplace({_z: z}))
    return sp.Add(*terms)


def _masked(formula: Expr, x: Symbol, masks: dict[Expr, Expr]) -> Expr:
    """A rational function of x with a symbol for each call and root, so that it factors. These are added to `masks`."""
    if formula.is_Add or formula.is_Mul or (formula.is_Pow and formula.exp.is_Integer):
        return formula.func(*(_masked(part, x, masks) for part in formula.args))
    if formula.is_Symbol or formula.is_Rational:
        return formula
    return masks.setdefault(formula, sp.Dummy())
