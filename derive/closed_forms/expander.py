"""The series of a formula in a small quantity h, given the series of the symbols in it.

The command `expand` gives the leading terms of a result, such as an estimator's limiting error, as a parameter nears a
point, and h measures the distance to that point. It uses this module to expand the fixed-point equations and the
result's formula. Sums, products, powers and smooth functions follow the usual rules. A function with branches, such as
max or abs, is replaced by the branch that holds for small h. A function whose argument runs off to infinity is replaced
by its polynomial part, since the rest is "flat": smaller than every power of h.

For example, with x = 1 + h the formula max(x, 0) becomes 1 + h, and Φ(1/h) becomes 1, where Φ is the standard normal
distribution function.

Where flat and steep parts meet, as in Φ(-1/h)/φ(1/h), `Splitter` cancels their exponentials first. The logarithm of a
power of h brings the symbol `LOGARITHM` into the coefficients, where it counts as a very large constant.

The formulas also contain means over a normal variable y ~ N(m, s²). Each is a `GaussianIntegral`
∫ factor·φ(position) dz from `lower` to `upper`, where φ is the standard normal density, z is usually y or its prox, and
the `position` is the standardised value (y(z) - m)/s. The position's slope in z is at least 1/`scale`. Such a mean is
expanded under the integral sign, unless its integrand develops a jump or a kink as h → 0. For example, Φ(z/h) is a unit
step at z = 0, plus a correction that matters only in a *boundary layer*, where z is of the size h. The step is expanded
as usual, and the layer's part is found by integrating by parts.

The same is done for every truncated moment T(k, x) = E max(0, G + x)^k of a standard normal G, with Φ as order 0 and φ
counted as order -1. A moment is called *steep* if x grows without bound as h → 0. A series' `start` is the power of h
at which it begins, so `start < 0` is the test for such growth.
"""

from collections.abc import Callable, Mapping
from functools import cache, reduce
from operator import mul

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.by_parts import antiderivative
from derive.calculus.gaussian import expect_branches
from derive.calculus.piecewise import Branch
from derive.closed_forms.exponentials import Asymptotic, Splitter
from derive.closed_forms.rational import factored
from derive.closed_forms.series import (
    NEVER,
    BeyondPowers,
    NoSeries,
    Series,
    monomial,
    power_series,
    taylor_series,
    total,
)
from derive.formulas.integral import GaussianIntegral, gaussian_integral
from derive.formulas.printing import to_text
from derive.formulas.special import Phi, T, as_truncated_moment, normal_moment, phi, sigmoid, softplus, step

# A series is treated as 0 once its first coefficient and so many more have cancelled. This is a chosen cut-off for the
# search, and proves nothing, so `has_guessed_a_zero` records its use.
_MOST_CANCELLED = 16
# Above this exponent, a base is stripped of its cancelling terms first, which the power would repeat many times over.
_HIGH_POWER = 12
_SWITCHES = (sp.Abs, sp.sign, step, sp.Max, sp.Min, sp.Piecewise)

LOGARITHM = sp.Dummy("L", positive=True)
"""log(1/ε), where the distance ε from the point is h^steps."""


class NeedsFinerSteps(Exception):
    """The series needs a fractional power of h. The argument is the denominator of that power."""


class Expander:
    """Expands formulas in h, and records what it assumed about their coefficients.

    `of(formula)` gives a formula's series. `symbols` has the series of each symbol that moves with h. `sign_of` gives a
    coefficient's sign (1, 0 or -1) at the parameter values at which the expansion is checked.
    """

    def __init__(self, symbols: Mapping[Basic, Series], sign_of: Callable[[Expr], int], steps: int) -> None:
        self._symbols = symbols
        self._steps = steps
        self._splitter = Splitter(self._has_terms, self._growth)
        self._beyond_powers: dict[Expr, BeyondPowers] = {}
        self._may_split = True
        self._sign_of = sign_of
        self.of = cache(self._of)
        self.signs: dict[Expr, int] = {}
        """The coefficients whose signs chose a branch or a side."""
        self.divisors: set[Expr] = set()
        """The leading coefficients that were divided by, and so taken not to be 0."""
        self.has_guessed_a_zero = False
        """Whether some part was taken for 0 because its first terms all cancel."""

    def _of(self, formula: Expr) -> Series:
        """The series of a formula. If a part of it has none, its exponentials may still cancel."""
        if formula in self._beyond_powers:
            raise self._beyond_powers[formula]
        try:
            return self._by_rule(formula)
        except BeyondPowers as reason:
            if not self._may_split:
                raise
            self._beyond_powers[formula] = reason
        exponent, rest = self._splitter.split(formula)
        self._may_split = False
        try:
            series = self._call(sp.exp(exponent, evaluate=False)) * self.of(rest)
        except BeyondPowers:
            raise self._beyond_powers[formula] from None
        finally:
            self._may_split = True
        del self._beyond_powers[formula]
        return series

    def exponent_of(self, formula: Expr) -> Series:
        """The series of the exponent by which a formula is flat, or outgrows every power."""
        return self.leading(self._splitter.split(formula).exponent, up_to=0)

    def _has_terms(self, formula: Expr) -> bool:
        try:
            return not self.leading(formula).is_zero
        except BeyondPowers:
            return False

    def _growth(self, formula: Expr) -> int:
        return self._side(formula) if self.leading(formula, up_to=0).start < 0 else 0

    def _by_rule(self, formula: Expr) -> Series:
        """The series of a formula, by the rule for its outermost operation."""
        if formula in self._symbols:
            return self._symbols[formula]
        if not formula.free_symbols & self._symbols.keys():
            return monomial(formula)
        if formula.is_Add:
            return total([self.of(term) for term in formula.args])
        if formula.is_Mul:
            return reduce(mul, [self.of(factor) for factor in formula.args])
        if formula.is_Pow:
            return self._power(*formula.args)
        if isinstance(formula, GaussianIntegral):
            return self._integral(*formula.args)
        if isinstance(formula, _SWITCHES):
            return self.of(self._branch(formula))
        if isinstance(formula, Asymptotic):
            return taylor_series(formula.coefficient, self.leading(1 / formula.args[-1]))
        return self._call(formula)

    def leading(self, formula: Expr, up_to: int = NEVER) -> Series:
        """The formula's series from its first nonzero coefficient on, or from the power `up_to` if that comes first."""
        series = self.of(formula)
        for tried, power in enumerate(series.powers()):
            if power >= up_to or self._sign_of(series[power]):
                return series.from_power(power)
            if tried == _MOST_CANCELLED:
                self.has_guessed_a_zero = True
                break
        return monomial(sp.S.Zero)

    def _side(self, formula: Expr) -> int:
        """The sign of a formula for small h, which is that of its leading coefficient."""
        if formula.is_infinite:
            return 1 if formula is sp.oo else -1
        series = self.leading(formula)
        if series.is_zero:
            return 0
        first = series[series.start]
        self.signs[first] = self._sign_of(first)
        return self.signs[first]

    def _branch(self, switch: Expr) -> Expr:
        """The branch that a piecewise function, max, min, abs, sign or step takes for small h."""
        if isinstance(switch, sp.Piecewise):
            tests = {test: test.func(self._side_of_jump(test.lhs - test.rhs), 0) for test in switch.atoms(sp.Rel)}
            return next(value for value, test in switch.args if test.xreplace(tests) is sp.true)
        if isinstance(switch, sp.Max | sp.Min):
            side = 1 if isinstance(switch, sp.Max) else -1
            return reduce(lambda a, b: a if self._side(a - b) == side else b, switch.args)
        if isinstance(switch, sp.Abs):
            return self._side(switch.args[0]) * switch.args[0]
        return switch.func(sp.Integer(self._side_of_jump(switch.args[0])))

    def _side_of_jump(self, formula: Expr) -> int:
        """The sign of a formula that decides a jump. A flat formula is refused, since no series shows its sign."""
        side = self._side(formula)
        if side == 0 and any(not isinstance(call, _SWITCHES) for call in formula.atoms(sp.Function)):
            raise NoSeries(f"it jumps on the sign of {to_text(formula)}, which no power shows")
        return side

    def _power(self, base: Expr, exponent: Expr) -> Series:
        """The series of base^exponent."""
        if exponent.is_Integer and exponent > 0:
            if exponent > _HIGH_POWER:
                return self.leading(base).whole_power(int(exponent))
            return self.of(base).whole_power(int(exponent))
        series = self.leading(base)
        if exponent.free_symbols & self._symbols.keys():
            return self._call(sp.exp(exponent * sp.log(base), evaluate=False))
        if series.start and not exponent.is_Rational:
            advice = "; give its parameters values" if exponent.free_symbols else ""
            raise NoSeries(f"the exponent {to_text(exponent)} is not a fraction{advice}")
        if series.is_zero:
            if exponent < 0:
                raise BeyondPowers("it divides by something in which no power was found, such as a part that is flat")
            return series
        start = sp.S(series.start * exponent)
        if not start.is_Integer:
            raise NeedsFinerSteps(start.q)
        self.divisors.add(series[series.start])
        return series.with_first(factored(series[series.start])).power(exponent)

    def _call(self, call: Expr) -> Series:
        """The series of a smooth function: its Taylor series about the limit of its last argument."""
        *orders, x = call.args
        series = self.leading(x, up_to=0)
        if isinstance(call, sp.log):
            return self._logarithm(self.leading(x))
        if series.start < 0:
            return self.of(_far_out(call, self._side(x)))
        variable = sp.Dummy(real=True)
        derivatives = [call.func(*orders, variable)]
        centre = factored(series[0])
        if centre.has(LOGARITHM):
            return self._with_logarithm(call, centre, series.from_power(1))

        def coefficient(order: int) -> Expr:
            while len(derivatives) <= order:
                derivatives.append(derivatives[-1].diff(variable) / len(derivatives))
            value = derivatives[order].xreplace({variable: centre})
            if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
                raise NoSeries(f"no Taylor series was found for {type(call).__name__} at {to_text(centre)}")
            return value

        return taylor_series(coefficient, series.from_power(1))

    def _logarithm(self, inside: Series) -> Series:
        """The logarithm of c·h^k·(1 + small), which is log c + k·log h + log(1 + small)."""
        if inside.is_zero:
            raise BeyondPowers("it takes the logarithm of something in which no power was found")
        first = factored(inside[inside.start])
        self.divisors.add(first)
        small = (inside * monomial(1 / first, -inside.start)).from_power(1)
        constant = log_by_factors(first) - inside.start * LOGARITHM / self._steps
        return taylor_series(lambda n: -sp.Rational((-1) ** n, n) if n else constant, small)

    def _with_logarithm(self, call: Expr, centre: Expr, small: Series) -> Series:
        """The series of a call whose argument grows like a logarithm. Only exp(k·log h + ...) has one."""
        slope = factored(centre.diff(LOGARITHM))
        if not isinstance(call, sp.exp) or slope.has(LOGARITHM):
            raise NoSeries(f"the argument of {type(call).__name__} is logarithmic there")
        if not slope.is_Rational:
            advice = "; give its parameters values" if slope.free_symbols else ""
            raise NoSeries(f"the exponent {to_text(slope)} is not a fraction{advice}")
        start = -slope * self._steps
        if not start.is_Integer:
            raise NeedsFinerSteps(start.q)
        first = sp.exp(sp.expand(centre.xreplace({LOGARITHM: sp.S.Zero})))
        return monomial(first, int(start)) * taylor_series(lambda n: 1 / sp.factorial(n), small)

    def _integral(self, factor: Expr, position: Expr, scale: Expr, z: Symbol, lower: Expr, upper: Expr) -> Series:
        """The series of a Gaussian integral: a regular part, and a boundary layer for each steep moment."""
        if self.leading(position, up_to=0).start < 0:
            slope = position.diff(z)
            if slope.has(z):
                raise NoSeries("the normal law in one of its integrals becomes too narrow to expand")
            # The density narrows to a spike. With its own argument as the variable, it is fixed and the factor moves.
            body = factor.xreplace({z: (z - position.xreplace({z: sp.S.Zero})) / slope}) / slope
            ends = (end if end.is_infinite else position.xreplace({z: end}) for end in (lower, upper))
            return self._integral(body, z, sp.S.One, z, *ends)
        steep = [call for call in factor.atoms(T, Phi, phi) if call.has(z) and self.of(call.args[-1]).start < 0]
        if not steep:
            return self._regular(factor, position, scale, z, lower, upper)
        masks = {call: sp.Dummy() for call in steep}
        weights = {call: factor.xreplace(masks).diff(mask) for call, mask in masks.items()}
        if any(weight.has(*masks.values()) or call.args[-1].diff(z).has(z) for call, weight in weights.items()):
            raise NoSeries("one of its integrals has a boundary layer that cannot be expanded")
        rest = factor.xreplace(dict.fromkeys(steep, sp.S.Zero))
        layers = (self._layer(weight, call, position, scale, z, lower, upper) for call, weight in weights.items())
        return total([self._regular(rest, position, scale, z, lower, upper), *layers])

    def _layer(
        self, weight: Expr, call: Expr, position: Expr, scale: Expr, z: Symbol, lower: Expr, upper: Expr
    ) -> Series:
        """The series of ∫ weight·T(k, x)·φ(position) dz, where `call` is T(k, x) and x is linear in z and steep.

        On each side of the zero of x, T is a polynomial plus a tail that decays away from the zero.
        """
        order, x = _order_and_argument(call)
        slope = x.diff(z)
        zero = -x.xreplace({z: sp.S.Zero}) / slope
        rising = self._side(slope)
        if self.leading(slope).start >= 0:  # x is large by its offset alone, so there is no layer
            polynomial = _far_out(call, self._side(x.xreplace({z: 0})))
            return self._regular(weight * polynomial, position, scale, z, lower, upper)
        parts = []
        for start, stop, side_of_zero in self._split_at(zero, lower, upper):
            side = side_of_zero * rising
            parts.append(self._regular(weight * _far_out(call, side), position, scale, z, start, stop))
            tail = weight * phi(position) * (-side) ** (order + 1)
            for end, sign in ((start, -1), (stop, 1)):
                if not end.is_infinite:
                    at_end = sp.S.Zero if end == zero else -side * x.xreplace({z: end})
                    parts.append(self._by_parts(sign * tail, z, end, order, at_end, -side * slope))
        return total(parts)

    def _split_at(self, zero: Expr, lower: Expr, upper: Expr) -> list[tuple[Expr, Expr, int]]:
        """An interval cut at `zero`, as (start, stop, side). The side is -1 below the zero and 1 above it."""
        lower_side, upper_side = (self._side(end if end.is_infinite else end - zero) for end in (lower, upper))
        if lower_side < 0 < upper_side:
            return [(lower, zero, -1), (zero, upper, 1)]
        if upper_side > 0:
            return [(lower, upper, 1)]
        return [(lower, upper, -1)]

    def _by_parts(self, smooth: Expr, z: Symbol, end: Expr, order: int, x: Expr, slope: Expr) -> Series:
        """The antiderivative of smooth·T(k, x) at z = `end`, where k is the `order`, by repeated integration by parts.

        `x` and `slope` are the value of the moment's argument at that limit of integration, and its slope in z. The
        result is the following series in the small 1/slope, with k! read as 1 for k = -1:

            (1/slope) · Σ_j (-1/slope)^j · k!/(k + j + 1)! · T(k + j + 1, x) · (j-th derivative of smooth)
        """
        if self.leading(x, up_to=0).start < 0:
            return monomial(sp.S.Zero)

        def coefficient(j: int) -> Series:
            size = sp.factorial(max(order, 0)) / sp.factorial(order + j + 1)
            return self.of(size * T(order + j + 1, x) * smooth.diff(z, j).xreplace({z: end}))

        return self.of(1 / slope) * power_series(coefficient, self.of(-1 / slope), self.of(smooth).start)

    def _regular(self, factor: Expr, position: Expr, scale: Expr, z: Symbol, *ends: Expr) -> Series:
        """The series of a Gaussian integral that has no boundary layer. `ends` are its lower and upper bounds.

        Each coefficient is an integral between the bounds' values at h = 0. A bound that moves with h adds a Taylor
        series.
        """
        # The density at the limit is taken out apart from the factor, which may contain the same density.
        position_limit = factored(self.of(position)[0])
        density = self.of(phi(position))
        without = {phi(position_limit): sp.S.One} if position_limit.has(z) else {}
        body = self.of(factor) * Series(density.start, cache(lambda k: density[k].xreplace(without)))
        limits = []
        from_moving_ends = []
        for end, sign in zip(ends, (-1, 1), strict=True):
            series = monomial(end) if end.is_infinite else self.leading(end, up_to=0)
            if series.start < 0:
                limit = self._side(end) * sp.oo
            else:
                limit = factored(series[0])
            limits.append(limit)
            if end.free_symbols & self._symbols.keys() and not limit.is_infinite:
                integrand = sign * factor * phi(position)
                from_moving_ends.append(self._beyond(integrand, z, limit, series.from_power(1), body.start))
        scale_series = self.leading(scale)
        scale_limit = scale_series[0] if scale_series.start == 0 else None

        def coefficient(power: int) -> Expr:
            return _term_by_term(self._sign_of, body[power], position_limit, scale_limit, z, *limits)

        return total([Series(body.start, coefficient), *from_moving_ends])

    def _beyond(self, body: Expr, z: Symbol, end: Expr, shift: Series, least: int) -> Series:
        """The series of ∫ body dz from `end` to `end` + `shift`. The body has no power of h below `least`."""

        def coefficient(j: int) -> Series:
            return self.of(body.diff(z, j).xreplace({z: end}) / sp.factorial(j + 1))

        return shift * power_series(coefficient, shift, least)


def log_by_factors(product: Expr) -> Expr:
    """The logarithm of a product as a sum over its positive factors, so that log √2 can cancel against log 2."""
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(product)]
    if not all(base.is_positive for base, _ in powers):
        return sp.log(product)
    return sp.Add(*(exponent * sp.log(base) for base, exponent in powers))


def _order_and_argument(call: Expr) -> tuple[int, Expr]:
    """The (k, x) of a call T(k, x). Φ(x) has order 0, and φ(x) has order -1."""
    return as_truncated_moment(call) or (-1, call.args[0])


def _term_by_term(
    sign_of: Callable[[Expr], int],
    factor: Expr,
    position: Expr,
    scale: Expr | None,
    z: Symbol,
    lower: Expr,
    upper: Expr,
) -> Expr:
    """∫ factor·φ(position) dz as a sum of constants times integrals, so that equal integrals can cancel.

    `scale` is None if it tends to 0 or to infinity with h.
    """
    masks: dict[Expr, Expr] = {}
    groups: dict[Expr, list[Expr]] = {}
    for term in sp.Add.make_args(sp.expand(_masked(factor, z, masks))):
        constant, rest = term.as_independent(z, as_Add=False)
        groups.setdefault(rest, []).append(constant)
    unmask = {mask: part for part, mask in masks.items()}
    slope = position.diff(z)
    terms = []
    for rest, weights in groups.items():
        body = rest.xreplace(unmask)
        if slope.has(z) and scale is None:
            raise NoSeries("the normal law in one of its integrals becomes too narrow or too wide to expand")
        if slope == 0:
            value = _without_weight(body, z, lower, upper, sign_of)
        elif slope.has(z) or (position == z and not body.is_polynomial(z)):
            value = gaussian_integral(body, position, scale, z, lower, upper)
        else:  # the position is linear in z, so this is a mean over a normal z
            normal = sp.Dummy(real=True)
            branch = Branch(lower, upper, body.xreplace({z: normal}))
            value = expect_branches([branch], normal, factored(z - position / slope), 1 / slope) / slope
        terms.append(sp.Add(*weights).xreplace(unmask) * value)
    return sp.Add(*terms)


def _masked(part: Expr, z: Symbol, masks: dict[Expr, Expr]) -> Expr:
    """The formula with a placeholder for each call and each compound constant, so that `sp.expand` leaves those whole.

    The placeholders are recorded in `masks`.
    """
    if part.is_Add or part.is_Mul:
        constant, rest = part.as_independent(z, as_Add=part.is_Add)
        if not constant.is_Atom:
            return part.func(masks.setdefault(constant, sp.Dummy()), _masked(rest, z, masks))
    is_whole_power = part.is_Pow and part.exp.is_Integer and part.exp > 0
    if part.is_Add or part.is_Mul or is_whole_power:
        return part.func(*(_masked(argument, z, masks) for argument in part.args))
    if part.is_Atom:
        return part
    if z in part.free_symbols:
        return masks.setdefault(part, sp.Function(f"part{len(masks)}")(z))
    return masks.setdefault(part, sp.Dummy())


def _without_weight(body: Expr, z: Symbol, lower: Expr, upper: Expr, sign_of: Callable[[Expr], int]) -> Expr:
    """∫ body dz, where the normal law has grown so wide that its density is constant.

    The body must be a polynomial times one moment T(k, x) that decays at each infinite end, with x linear in z.
    """
    calls = [call for call in body.atoms(T, Phi, phi) if call.has(z)]
    if len(calls) == 1:
        polynomial = body / calls[0]
        if polynomial.is_polynomial(z):
            order, x = _order_and_argument(calls[0])
            slope = x.diff(z)
            infinite_sides = [1 if end is sp.oo else -1 for end in (lower, upper) if end.is_infinite]
            if not slope.has(z) and all(side * sign_of(slope) < 0 for side in infinite_sides):
                whole = antiderivative(polynomial, order, x, z)
                finite_ends = [(end, sign) for end, sign in ((lower, -1), (upper, 1)) if not end.is_infinite]
                return sp.Add(*(sign * whole.xreplace({z: end}) for end, sign in finite_ends))
    raise NoSeries("the normal law in one of its integrals becomes too wide to expand")


def _far_out(call: Expr, side: int) -> Expr:
    """A function's value, up to a flat part, as its argument runs off to +∞ (`side` 1) or to -∞ (`side` -1)."""
    x = call.args[-1]
    step_limit = 1 if side > 0 else 0
    if moment := as_truncated_moment(call):
        order, _ = moment
        return normal_moment(order, x) * step_limit
    limits = {
        phi: 0,
        sigmoid: step_limit,
        softplus: x * step_limit,
        sp.erf: side,
        sp.tanh: side,
        sp.erfc: 1 - side,
        sp.atan: side * sp.pi / 2 - sp.atan(1 / x),
    }
    if side <= 0:
        limits[sp.exp] = 0
    if call.func not in limits:
        raise BeyondPowers(f"no series in powers of x is known for {to_text(call.func(Symbol('x')))} where x is large")
    return sp.S(limits[call.func])
