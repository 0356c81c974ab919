"""A zero of a function that is known to any digits, in exact arithmetic."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr

from derive.formulas.values import exact_value
from derive.terms.precision import bits_for
from numerics.support.decimals import significant
from numerics.support.exact import enclose_exact, to_mpf

GUARD_DIGITS = 4

_MOST_STEPS = 120


def zero_between(gap: Callable[[Expr], Expr], lower: Expr, upper: Expr, digits: int) -> Expr | None:
    """By secants that stay inside the bracket, and by halving where a side is infinite or they stall."""
    digits += GUARD_DIGITS
    a, b = (exact_value(to_mpf(enclose_exact(x, 200))) for x in (lower, upper))
    at_a, at_b = gap(a), gap(b)
    if sp.sign(at_a) == sp.sign(at_b):
        return None
    last, widths = [(a, at_a), (b, at_b)], [sp.oo] * 3
    for _ in range(_MOST_STEPS + 4 * digits):
        (p, at_p), (q, at_q) = last
        is_secant = at_p.is_finite and at_q.is_finite and at_p != at_q
        x = q - at_q * (q - p) / (at_q - at_p) if is_secant else (a + b) / 2
        if is_secant and abs(x - q) * 10**digits <= abs(q) and a <= x <= b:
            return _rounded(x, digits)
        x = _rounded(x if a < x < b and abs(x - q) < widths[-3] / 2 else (a + b) / 2, digits + GUARD_DIGITS)
        x = sp.S.Zero if a < 0 < b and len(widths) > 8 else x
        if (at_x := gap(x)) == 0 or (b - a) * 10**digits <= abs(x):
            return _rounded(x, digits)
        a, b = (x, b) if sp.sign(at_x) == sp.sign(at_a) else (a, x)
        last, widths = [last[1], (x, at_x)], [*widths, abs(x - q)]
    return None


def _rounded(value: Expr, digits: int) -> Expr:
    return exact_value(significant(to_mpf(enclose_exact(value, bits_for(digits + 10))), digits))
