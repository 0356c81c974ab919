"""Integrals in x of polynomial(x)·T(k, a + b·x), with or without the weight exp(-x), by parts.

T(k, a) = E max(0, G + a)^k is a truncated moment of a standard normal G, and T(0, a) is its distribution function Φ. A
Gaussian mean of a piecewise polynomial, such as the square of a soft threshold, is a sum of such terms. If an
estimator's noise or true weights x are uniform or Laplace, its equations need the mean of that sum over x. These rules
give it in closed form, so that no quadrature is needed. In the code, k is the `order`, the argument a + b·x is the
`line`, a is its `start` and b is its `slope`.

Everything follows from T'(k, a) = k·T(k - 1, a) for k ≥ 1 and Φ' = φ, so the density φ counts as the order -1.
"""

from collections.abc import Callable

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import known_sign
from derive.formulas.special import Phi, T, as_truncated_moment, phi

Rule = Callable[[Expr, int, Expr], Expr | None]
"""Takes a polynomial, an order and a line, and integrates polynomial·T(order, line); or gives None if it cannot."""

_DENSITY_ORDER = -1


def term_by_term(formula: Expr, x: Symbol, rule: Rule, plain: Callable[[Expr], Expr]) -> Expr | None:
    """The integral of a polynomial in x plus some terms polynomial·T(order, line); None for any other formula.

    `plain` integrates the first polynomial, and `rule` each of the other terms, of which there must be at least one.
    """
    calls = sorted((call for call in formula.atoms(T, Phi, phi) if call.has(x)), key=sp.default_sort_key)
    # With a symbol in place of each call, the derivative in that symbol is the call's polynomial.
    masks = {call: sp.Dummy() for call in calls}
    masked = formula.xreplace(masks)
    polynomials = [masked.diff(mask) for mask in masks.values()]
    is_linear = not any(polynomial.has(*masks.values()) for polynomial in polynomials)
    if not (calls and is_linear and masked.is_polynomial(x)):
        return None
    has_curved_argument = any(call.args[-1].diff(x).has(x) for call in calls)
    if has_curved_argument:
        return None
    terms = []
    for polynomial, call in zip(polynomials, calls, strict=True):
        order, line = as_truncated_moment(call) or (_DENSITY_ORDER, call.args[0])
        terms.append(rule(polynomial, order, line))
    if None in terms:
        return None
    without_calls = masked.xreplace(dict.fromkeys(masks.values(), sp.S.Zero))
    return sp.Add(*terms, plain(without_calls))


def antiderivative(polynomial: Expr, order: int, line: Expr, x: Symbol) -> Expr:
    """The antiderivative of polynomial·T(order, line) in x that vanishes where the line is -inf.

    For the polynomial P and its derivatives P⁽ʲ⁾, repeated integration by parts gives

        Σ_j (-1)^j·k!/(k + j + 1)!·P⁽ʲ⁾(x)·T(k + j + 1, a + b·x)/b^(j + 1),

    where k! is read as 1 for the density.
    """
    if polynomial == 0:
        return sp.S.Zero
    slope = line.diff(x)
    terms = []
    for j in range(sp.degree(polynomial, x) + 1):
        size = sp.factorial(max(order, 0)) / sp.factorial(order + j + 1)
        terms.append(size * polynomial.diff(x, j) * T(order + j + 1, line) / slope / (-slope) ** j)
    return sp.Add(*terms)


def damped_integral(polynomial: Expr, order: int, line: Expr, x: Symbol) -> Expr | None:
    """The integral I(P, k) of P(x)·T(k, a + b·x)·exp(-x) over x > 0; None unless b is known to be positive or negative.

    With Q = P + P' + P'' + …, which is `total`, one integration by parts lowers the order:

        I(P, k) = Q(0)·T(k, a) + max(k, 1)·b·I(Q, k - 1).

    This ends at the density, where φ(a + b·x)·exp(-x) = exp(a/b + 1/(2b²))·φ(a + 1/b + b·x). The integral of x^j times
    the last factor is T(j, edge)/|b|^(j + 1), with edge = -sign(b)·(a + 1/b).
    """
    if polynomial == 0:
        return sp.S.Zero
    start = line.xreplace({x: sp.S.Zero})
    slope = line.diff(x)
    side = known_sign(slope)
    if not side:
        return None
    if order >= 0:
        # P·exp(-x) has the antiderivative -(P + P' + P'' + …)·exp(-x).
        total = sp.Add(*(polynomial.diff(x, j) for j in range(sp.degree(polynomial, x) + 1)))
        rest = damped_integral(total, order - 1, line, x)
        return total.xreplace({x: sp.S.Zero}) * T(order, start) + max(order, 1) * slope * rest
    # φ(line)·exp(-x) is a multiple of another normal density. What is left is a moment of its part beyond x = 0.
    edge = -side * (start + 1 / slope)
    powers = sp.Poly(polynomial, x).terms()
    moments = sp.Add(*(weight * T(k, edge) / (side * slope) ** (k + 1) for (k,), weight in powers))
    return sp.exp(sp.expand(start / slope + 1 / (2 * slope**2))) * moments
