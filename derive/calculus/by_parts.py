"""Integrals of a polynomial times a truncated moment of a line, with or without an exponential weight, by parts."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import known_sign
from derive.formulas.special import Phi, T, as_truncated_moment, phi

Rule = Callable[[Expr, int, Expr], Expr | None]
"""Integrates polynomial·T(order, line). The order -1 stands for φ."""


def term_by_term(formula: Expr, x: Symbol, rule: Rule, plain: Callable[[Expr], Expr]) -> Expr | None:
    """None unless the formula is a polynomial in x, for `plain`, plus polynomials times moments of lines."""
    calls = sorted((call for call in formula.atoms(T, Phi, phi) if call.has(x)), key=sp.default_sort_key)
    masks = {call: sp.Dummy() for call in calls}
    masked = formula.xreplace(masks)
    weights = [masked.diff(mask) for mask in masks.values()]
    is_linear = not any(weight.has(*masks.values()) for weight in weights)
    if not (calls and is_linear and masked.is_polynomial(x)) or any(c.args[-1].diff(x).has(x) for c in calls):
        return None
    terms = [
        rule(w, *(as_truncated_moment(call) or (-1, call.args[0]))) for w, call in zip(weights, calls, strict=True)
    ]
    return None if None in terms else sp.Add(*terms, plain(masked.xreplace(dict.fromkeys(masks.values(), sp.S.Zero))))


def antiderivative(polynomial: Expr, order: int, line: Expr, x: Symbol) -> Expr:
    """Of polynomial·T(order, line). It vanishes where the line is -inf."""
    slope, terms = line.diff(x), []
    for j in range(sp.degree(polynomial, x) + 1 if polynomial != 0 else 0):
        size = sp.factorial(max(order, 0)) / sp.factorial(order + j + 1)
        terms.append(size * polynomial.diff(x, j) * T(order + j + 1, line) / slope / (-slope) ** j)
    return sp.Add(*terms)


def damped_integral(polynomial: Expr, order: int, line: Expr, x: Symbol) -> Expr | None:
    """Of polynomial·T(order, line)·exp(-x) over x > 0; None if the line may rise or fall."""
    start, slope = line.xreplace({x: sp.S.Zero}), line.diff(x)
    if polynomial == 0 or not (side := known_sign(slope)):
        return sp.S.Zero if polynomial == 0 else None
    if order >= 0:
        # The polynomial times the weight is the derivative of -(its own derivatives' sum) times the weight.
        total = sp.Add(*(polynomial.diff(x, j) for j in range(sp.degree(polynomial, x) + 1)))
        rest = damped_integral(total, order - 1, line, x)
        return total.xreplace({x: sp.S.Zero}) * T(order, start) + max(order, 1) * slope * rest
    # The weight tilts the normal density. What is left is a moment of its part beyond x = 0.
    edge = -side * (start + 1 / slope)
    powers = sp.Poly(polynomial, x).terms()
    moments = sp.Add(*(weight * T(k, edge) / (side * slope) ** (k + 1) for (k,), weight in powers))
    return sp.exp(sp.expand(start / slope + 1 / (2 * slope**2))) * moments
