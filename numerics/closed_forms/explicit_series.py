"""The check of an explicit formula's series, against the formula's own values as close to the point as it takes."""

import math
from collections.abc import Mapping
from fractions import Fraction

import sympy as sp
from flint import arb
from sympy import Expr, Symbol

from derive.closed_forms.expansion import Approach, Term
from derive.terms.precision import bits_for, working_precision
from numerics.closed_forms.reference import value_on_balls
from numerics.support.exact import ball_of
from numerics.support.time_limit import Unsettled

_DECADES = (4, 16, 64, 256, 1024)
_SPARE_DIGITS = (100, 2000)
_MOST_DIGITS = 200_000
_FINEST_ROOT = 12
_STEEPEST = 24


def check_explicit(formula: Expr, approach: Approach, terms: list[Term], reference: Mapping[Symbol, Expr]) -> None:
    """Raises unless the remainder is small beside the last term at some distance, and smaller still at its square.

    The formula has the `reference` values in place of its symbols already.
    """
    for decades in _DECADES:
        shares = [_share(formula, approach, terms, reference, k * decades) for k in (1, 2)]
        if shares[0] < arb(1) / 20 and shares[1] < arb(10) ** (-decades / _FINEST_ROOT) / 20:
            return
    raise Unsettled("the terms that were derived are not shown to match its values close to the point")


def _share(formula: Expr, approach: Approach, terms: list[Term], reference: Mapping[Symbol, Expr], decades: int) -> arb:
    """At most what share of the last term the remainder is, at the distance 10^-decades."""
    powers = [term.power for term in terms] or [Fraction(_STEEPEST)]
    span = math.ceil(abs(powers[0])) + math.ceil(abs(powers[-1])) + 2
    share = arb.pos_inf()
    for digits in (span * decades * k + spare for k, spare in zip((1, 4), _SPARE_DIGITS, strict=True)):
        if digits > _MOST_DIGITS:
            break
        with working_precision(bits_for(digits)):
            distance = arb(10) ** -decades
            values = {name: ball_of(value) for name, value in reference.items()}
            if approach.point.is_infinite:
                place = arb(approach.side) / distance
            else:
                place = ball_of(approach.point) + distance * approach.side
            parts = [value_on_balls(t.coefficient, values) * distance ** ball_of(sp.Rational(t.power)) for t in terms]
            remainder = value_on_balls(formula, {approach.parameter: place}) - sum(parts)
            ratio = remainder / (parts[-1] if terms else distance**_STEEPEST)
            share = ratio.abs_upper() if ratio.is_finite() else arb.pos_inf()
            if ratio.is_finite() and ratio.rad() < arb(10) ** -decades:
                break
    return share
