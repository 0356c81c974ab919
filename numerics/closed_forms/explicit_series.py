"""Checks the series that was derived for an explicit formula, against the formula's own values close to the point.

The command `expand` gives the leading terms Σ coefficient·ε^power of a model's output, where ε is a parameter's
distance from a point, or 1/|parameter| if the point is infinite (`Approach`). The terms are derived symbolically, and
this independent check keeps a wrong one from being printed. If the terms are right, then

    ratio = |formula - sum of the terms| / |last term|

tends to 0 with ε. For exp(ε) and the terms 1 + ε it is about ε/2, but for the wrong terms 1 + 2ε it tends to 1/2.

An output is explicit if it has no integral and no unknown that must be solved for. It then needs no solver, so the
ratio can be bounded in interval arithmetic (Arb) at an ε as small as it takes, from 1e-4 down to 1e-2048.
"""

import math
from collections.abc import Mapping
from fractions import Fraction

import sympy as sp
from flint import arb
from sympy import Expr, Symbol

from derive.closed_forms.expander import LOGARITHM
from derive.closed_forms.expansion import Approach, SeriesTerm
from derive.terms.precision import bits_for, working_precision
from numerics.closed_forms.on_balls import value_on_balls
from numerics.support.exact import ball_of
from numerics.support.time_limit import Unsettled

# The distances that are tried, as powers of 1/10.
_DECADES = (4, 16, 64, 256, 1024)
# Two precisions are tried. A pair (m, s) stands for m times the digits that the subtraction may lose, plus s digits.
_PRECISIONS = ((1, 100), (4, 2000))
_MOST_DIGITS = 200_000
# The ratio must be below 1/_PARTS. This is a chosen tolerance.
_PARTS = 20
# Powers go in steps of at least 1/12, so the ratio falls at least like ε^(1/12).
_FINEST_ROOT = 12
# A series with no terms is compared with this power of the distance.
_STEEPEST = 24


def check_explicit(
    formula: Expr, approach: Approach, terms: list[SeriesTerm], reference: Mapping[Symbol, Expr]
) -> None:
    """Raise `Unsettled` unless the ratio is small at some distance ε, and smaller still at ε².

    `reference` has values for the parameters that stay symbols in the terms. The formula has those values already.
    """
    for decades in _DECADES:
        near = _share(formula, approach, terms, reference, decades)
        nearer = _share(formula, approach, terms, reference, 2 * decades)
        if near < arb(1) / _PARTS and nearer < arb(10) ** (-decades / _FINEST_ROOT) / _PARTS:
            return
    raise Unsettled("the terms that were derived are not shown to match its values close to the point")


def _share(
    formula: Expr, approach: Approach, terms: list[SeriesTerm], reference: Mapping[Symbol, Expr], decades: int
) -> arb:
    """An upper bound on |remainder / last term| at the distance 10^-decades."""
    powers = [term.power for term in terms] or [Fraction(_STEEPEST)]
    # The remainder is a difference of nearly equal numbers, which loses up to about span·decades digits.
    span = math.ceil(abs(powers[0])) + math.ceil(abs(powers[-1])) + 2
    share = arb.pos_inf()
    for multiple, spare in _PRECISIONS:
        digits = span * decades * multiple + spare
        if digits > _MOST_DIGITS:
            break
        with working_precision(bits_for(digits)):
            distance = arb(10) ** -decades
            values = {name: ball_of(value) for name, value in reference.items()} | {LOGARITHM: -distance.log()}
            if approach.point.is_infinite:
                place = arb(approach.side) / distance
            else:
                place = ball_of(approach.point) + distance * approach.side
            parts = [value_on_balls(t.coefficient, values) * distance ** ball_of(sp.Rational(t.power)) for t in terms]
            remainder = value_on_balls(formula, {approach.parameter: place}) - sum(parts)
            last = parts[-1] if terms else distance**_STEEPEST
            ratio = remainder / last
            share = ratio.abs_upper() if ratio.is_finite() else arb.pos_inf()
            if ratio.is_finite() and ratio.rad() < arb(10) ** -decades:
                break
    return share
