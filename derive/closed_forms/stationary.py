"""The zeros of a derivative, for the search for a parameter's best value.

The best value lies at a zero of an output's derivative, or at an end of the domain if there is none. Many derivatives,
such as that of ridge regression's error, contain one square root √d. They are handled in the form a + b·√d, where a and
b have no such root. That vanishes only where its norm a² - b²·d does.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import known_sign
from derive.closed_forms import rational
from derive.closed_forms.forms import only_root, written
from derive.closed_forms.grouping import grouped
from derive.closed_forms.polynomials import RADICAL, Polynomial, Ratio, Ring, Root, TooLong
from derive.closed_forms.radicals import best_changes
from derive.formulas import ratios
from derive.formulas.special import phi

# One formula is worth more patience than each of a series' many coefficients.
_MOST_TERMS = 20_000
factored = partial(rational.factored, most_terms=_MOST_TERMS)
factors_of = partial(ratios.factors_of, most_terms=_MOST_TERMS)


def _in_one_root(formula: Expr, square: Expr) -> list[Expr] | None:
    """The a and b for which the formula equals a + b·√square, or None if it is not rational in that root."""
    calls = formula.atoms(sp.Function, sp.Pow)
    if any(call.args[0] != square and _is_irrational(call) and call.has(square) for call in calls):
        return None
    try:
        ring = Ring([formula], square)
        under = ring.ratio(square)
        parts = ring.ratio(formula).in_radical(under.top / under.bottom)
        return list(map(factored, written(ring, parts, sp.sqrt(square))))
    except (TooLong, ZeroDivisionError):
        return None


def _is_irrational(part: Expr) -> bool:
    return not (part.is_Pow and part.exp.is_Integer)


def keeps_one_sign(slope: Expr) -> bool:
    """Whether an explicit derivative is shown to have no zero and no pole, whatever the parameters are.

    It must be a product of square roots, exponentials and polynomials, none of which vanishes or has a pole.
    """
    try:
        return _keeps_one_sign(slope)
    except (TooLong, ZeroDivisionError):
        return False


def _keeps_one_sign(slope: Expr) -> bool:
    square = only_root(slope)
    ring = Ring([slope], square)
    is_plain = [isinstance(x, Symbol | Root | phi | sp.exp) or not x.free_symbols for x in ring.variables]
    if not all(is_plain):
        return False
    meanings = [sp.Dummy(positive=True), *ring.variables[1:]]
    for place in ring.arguments:
        meanings[place] = sp.Dummy(positive=True)
    parts = [ring.ratio(slope), *ring.arguments.values()]
    under = ring.context.constant(1)
    variable = ring.variable(RADICAL)
    if square is not None:
        under = ring.ratio(square).top / ring.ratio(square).bottom
        change = next(best_changes(ring, under, parts, meanings), None)
        if change is not None:
            parts = list(map(change.applied, parts))
            variable = change.value
        elif known_sign(square) != 1:
            return False

    def never_vanishes(factor: Polynomial) -> bool:
        if known_sign(grouped(Ratio.of(factor), meanings)):
            return True
        a, b = Ratio.of(factor).at(RADICAL, variable).in_radical(under)
        return bool(known_sign(grouped(a**2 - b**2 * Ratio.of(under), meanings)))

    # The argument of an exponential may vanish, but nothing else may.
    may_vanish = [False, *(not isinstance(ring.variables[place], Root) for place in ring.arguments)]
    products = [part.bottom for part in parts]
    products += [part.top for part, is_free in zip(parts, may_vanish, strict=True) if not is_free]
    factors = [factor for product in products for factor, _ in product.factor()[1]]
    return parts[0].top != 0 and all(map(never_vanishes, sorted(factors, key=len)))


class StationaryFactors(NamedTuple):
    """The `factors` of a derivative. The derivative vanishes only where one of them does."""

    factors: tuple[Expr, ...]

    def roots_in(self, parameter: Symbol, unknowns: Mapping[str, Symbol]) -> dict[Expr, Expr]:
        """The zero in the parameter of each factor that is linear in it and has no unknown, by factor."""
        plain = (factor for factor in self.factors if not factor.has(*unknowns.values()))
        lines = ((factor, factor.diff(parameter)) for factor in plain if factor.is_polynomial(parameter))
        return {
            line: factored(-line.xreplace({parameter: sp.S.Zero}) / slope)
            for line, slope in lines
            if slope != 0 and not slope.has(parameter)
        }


def stationary_factors(slope: Expr) -> StationaryFactors:
    """The factors whose zeros include those of a derivative. The form a + b·√d vanishes only where a² - b²·d does."""
    square = only_root(slope)
    if square is not None:
        parts = _in_one_root(slope, square)
        if parts is not None:
            a, b = parts
            slope = a**2 - b**2 * square
    factors = factors_of(factored(slope)) or [(sp.numer(slope), 1)]
    return StationaryFactors(tuple(base for base, power in factors if power > 0 and base.free_symbols))


def keeps_its_signs(slope: Expr, line: Expr, parameter: Symbol) -> bool:
    """Whether a derivative changes sign in the same way along the parameter, whatever the other parameters are.

    The derivative vanishes only where `line`, a factor that is linear in the parameter, does. A pole, or a line that
    can tilt either way, would make what was seen at one point false at another.

    For example, (λ - σ²)/(1 + λ)² goes from negative to positive at λ = σ² for every σ. But a·λ - 1 rises or falls with
    the sign of a, so a check at one value of a says nothing about the others.
    """
    parts = [factored(slope)]
    positive = None
    square = only_root(slope)
    if square is not None:
        parts = _in_one_root(slope, square) or parts
        positive = sp.expand(square) if known_sign(square) == 1 else None
    divisors = {power.base for part in parts for power in part.atoms(sp.Pow) if not power.exp.is_nonnegative}
    has_no_pole = all(known_sign(base) or sp.expand(base) == positive for base in divisors) and not slope.has(sp.tan)
    return has_no_pole and bool(known_sign(line.diff(parameter)))
