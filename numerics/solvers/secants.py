"""A zero of a function of one variable between two ends of opposite sign, to any number of digits.

This serves searches whose function has values but no derivative, such as δ - δ*(μ) as a function of μ, where the
threshold δ* needs equations to be solved. The method is the secant's, safeguarded by bisection as in Brent's. Every
point tried is an exact decimal, so that the function can be computed there to any precision.
"""

from collections.abc import Callable

import sympy as sp
from sympy import Expr

from derive.formulas.values import exact_value
from derive.terms.precision import bits_for
from numerics.support.decimals import significant
from numerics.support.exact import enclose_exact, to_mpf

GUARD_DIGITS = 4
"""Digits that are found beyond those asked for."""

_MOST_STEPS = 120
"""The steps that are allowed, besides four for each digit: bisection alone needs log₂ 10 ≈ 3.3 for each."""
_BITS_OF_ENDS = 200
"""The precision to which the two ends, which may be irrational, are rounded."""
_STEPS_BEFORE_ZERO = 5
"""After so many steps, a bracket that still holds 0 tries 0 itself: no approach to 0 ever has a correct digit."""


def zero_between(gap: Callable[[Expr], Expr], lower: Expr, upper: Expr, digits: int) -> Expr | None:
    """A zero of `gap`, which may take infinite values; None if the ends have one sign or the steps run out."""
    digits += GUARD_DIGITS
    # The bracket is [a, b]. The secant goes through the last two points tried: p, and then q.
    a, b = (exact_value(to_mpf(enclose_exact(end, _BITS_OF_ENDS))) for end in (lower, upper))
    at_a = gap(a)
    at_b = gap(b)
    if sp.sign(at_a) == sp.sign(at_b):
        return None
    last_two = [(a, at_a), (b, at_b)]
    moves = [sp.oo] * 3
    for steps in range(_MOST_STEPS + 4 * digits):
        (p, at_p), (q, at_q) = last_two
        has_secant = at_p.is_finite and at_q.is_finite and at_p != at_q
        x = (a + b) / 2
        if has_secant:
            x = q - at_q * (q - p) / (at_q - at_p)
            if abs(x - q) * 10**digits <= abs(q) and a <= x <= b:
                return _rounded(x, digits)
        # A step must stay in the bracket, and be less than half as long as the third step before it.
        makes_progress = a < x < b and abs(x - q) < moves[-3] / 2
        if not makes_progress:
            x = (a + b) / 2
        x = _rounded(x, digits + GUARD_DIGITS)
        if a < 0 < b and steps > _STEPS_BEFORE_ZERO:
            x = sp.S.Zero
        at_x = gap(x)
        if at_x == 0 or (b - a) * 10**digits <= abs(x):
            return _rounded(x, digits)
        if sp.sign(at_x) == sp.sign(at_a):
            a = x
        else:
            b = x
        last_two = [(q, at_q), (x, at_x)]
        moves.append(abs(x - q))
    return None


def _rounded(value: Expr, digits: int) -> Expr:
    """The value as an exact decimal with so many significant digits."""
    return exact_value(significant(to_mpf(enclose_exact(value, bits_for(digits + 10))), digits))
