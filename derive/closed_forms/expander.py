"""A formula's series, from those of its symbols.

A function whose argument runs off to infinity is its polynomial part, since the rest is flat to all orders. Integrals
are expanded under the integral sign, and by parts across a moment that turns steep.
"""

from collections.abc import Callable, Mapping
from functools import cache, reduce
from operator import mul

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.by_parts import antiderivative
from derive.calculus.gaussian import expect_branches
from derive.calculus.piecewise import Branch
from derive.closed_forms.rational import factored
from derive.closed_forms.series import NEVER, NoSeries, Series, monomial, power_series, taylor_series, total
from derive.formulas.integral import GaussianIntegral, gaussian_integral
from derive.formulas.printing import to_text
from derive.formulas.special import Phi, T, as_truncated_moment, normal_moment, phi, sigmoid, softplus, step

_MOST_CANCELLED = 16
_HIGH_POWER = 12
_SWITCHES = (sp.Abs, sp.sign, step, sp.Max, sp.Min, sp.Piecewise)


class NeedsFinerSteps(Exception):
    """A root of the small quantity has turned up. The argument is its order."""


class Expander:
    """`sign_of` gives the sign of a coefficient at the point that the expansion is checked at."""

    def __init__(self, symbols: Mapping[Basic, Series], sign_of: Callable[[Expr], int]) -> None:
        self._symbols, self._sign_of = symbols, sign_of
        self.of = cache(self._of)
        self.signs: dict[Expr, int] = {}
        """The coefficients whose signs chose a branch or a side."""
        self.divisors: set[Expr] = set()
        """The leading coefficients that were divided by, and so taken not to be 0."""
        self.has_guessed_a_zero = False
        """Whether some part was taken for 0 because its first terms all cancel."""

    def _of(self, formula: Expr) -> Series:
        if formula in self._symbols:
            return self._symbols[formula]
        if not formula.free_symbols & self._symbols.keys():
            return monomial(formula)
        if formula.is_Add or formula.is_Mul:
            parts = list(map(self.of, formula.args))
            return total(parts) if formula.is_Add else reduce(mul, parts)
        if formula.is_Pow:
            return self._power(*formula.args)
        if isinstance(formula, GaussianIntegral):
            return self._integral(*formula.args)
        return self.of(self._branch(formula)) if isinstance(formula, _SWITCHES) else self._call(formula)

    def leading(self, formula: Expr, up_to: int = NEVER) -> Series:
        """The series from its first coefficient that is not 0, or from a power if that comes first."""
        series = self.of(formula)
        for tried, power in enumerate(series.powers()):
            if power >= up_to or self._sign_of(series[power]):
                return series.from_power(power)
            if tried == _MOST_CANCELLED:
                self.has_guessed_a_zero = True
                break
        return monomial(sp.S.Zero)

    def _side(self, formula: Expr) -> int:
        if formula.is_infinite:
            return 1 if formula is sp.oo else -1
        series = self.leading(formula)
        if series.is_zero:
            return 0
        first = series[series.start]
        self.signs[first] = self._sign_of(first)
        return self.signs[first]

    def _branch(self, switch: Expr) -> Expr:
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
        """A part that is flat to all orders has no series, and yet its sign decides a jump."""
        side = self._side(formula)
        if side == 0 and any(not isinstance(call, _SWITCHES) for call in formula.atoms(sp.Function)):
            raise NoSeries(f"it jumps on the sign of {to_text(formula)}, which no power shows")
        return side

    def _power(self, base: Expr, exponent: Expr) -> Series:
        if exponent.is_Integer and exponent > 0:
            # A high power would repeat the cancelling terms of its base many times over.
            return (self.leading(base) if exponent > _HIGH_POWER else self.of(base)).whole_power(int(exponent))
        series = self.leading(base)
        if exponent.free_symbols & self._symbols.keys():
            return self._call(sp.exp(exponent * sp.log(base), evaluate=False))
        if series.start and not exponent.is_Rational:
            advice = "; give its parameters values" if exponent.free_symbols else ""
            raise NoSeries(f"the exponent {to_text(exponent)} is not a fraction{advice}")
        if series.is_zero:
            if exponent < 0:
                raise NoSeries("it divides by something in which no power was found, such as a part that is flat")
            return series
        if not (start := sp.S(series.start * exponent)).is_Integer:
            raise NeedsFinerSteps(start.q)
        self.divisors.add(series[series.start])
        return series.with_first(factored(series[series.start])).power(exponent)

    def _call(self, call: Expr) -> Series:
        *orders, x = call.args
        series = self.leading(x, up_to=0)
        if isinstance(call, sp.log) and (inside := self.leading(x)).start and not inside.is_zero:
            raise NoSeries(f"a part of it is logarithmic there: {to_text(call)}")
        if series.start < 0:
            return self.of(_far_out(call, self._side(x)))
        variable = sp.Dummy(real=True)
        derivatives, centre = [call.func(*orders, variable)], factored(series[0])

        def coefficient(order: int) -> Expr:
            while len(derivatives) <= order:
                derivatives.append(derivatives[-1].diff(variable) / len(derivatives))
            if (value := derivatives[order].xreplace({variable: centre})).has(sp.nan, sp.zoo, sp.oo, -sp.oo):
                raise NoSeries(f"no Taylor series was found for {type(call).__name__} at {to_text(centre)}")
            return value

        return taylor_series(coefficient, series.from_power(1))

    def _integral(self, factor: Expr, position: Expr, scale: Expr, z: Symbol, lower: Expr, upper: Expr) -> Series:
        if self.leading(position, up_to=0).start < 0:
            if (slope := position.diff(z)).has(z):
                raise NoSeries("the normal law in one of its integrals becomes too narrow to expand")
            # In the normal itself, the integrand is the one that flattens.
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

    def _layer(self, weight: Expr, call: Expr, position: Expr, scale: Expr, z: Symbol, *ends: Expr) -> Series:
        """∫ weight·T(k, x)·φ(position), for a steep line x. On each side of its zero, T is a polynomial and a tail."""
        order, x = as_truncated_moment(call) or (-1, call.args[0])
        slope = x.diff(z)
        zero, rising = -x.xreplace({z: sp.S.Zero}) / slope, self._side(slope)
        if self.leading(slope).start >= 0:
            return self._regular(weight * _far_out(call, self._side(x.xreplace({z: 0}))), position, scale, z, *ends)
        is_after = [self._side(end if end.is_infinite else end - zero) for end in ends]
        stretches = (
            [(ends[0], zero, -1), (zero, ends[1], 1)]
            if is_after[0] < 0 < is_after[1]
            else [(*ends, 1 if is_after[1] > 0 else -1)]
        )
        parts = []
        for lower, upper, after in sp.Tuple(*stretches):
            side = int(after) * rising
            parts.append(self._regular(weight * _far_out(call, side), position, scale, z, lower, upper))
            tail = weight * phi(position) * (-side) ** (order + 1)
            for end, sign in ((lower, -1), (upper, 1)):
                if not end.is_infinite:
                    at_end = sp.S.Zero if end == zero else -side * x.xreplace({z: end})
                    parts.append(self._by_parts(sign * tail, z, end, order, at_end, -side * slope))
        return total(parts)

    def _by_parts(self, smooth: Expr, z: Symbol, end: Expr, order: int, x: Expr, slope: Expr) -> Series:
        """An antiderivative of smooth·T(order, x) at an end, where x has that value and that slope."""
        if self.leading(x, up_to=0).start < 0:
            return monomial(sp.S.Zero)

        def coefficient(j: int) -> Series:
            size = sp.factorial(max(order, 0)) / sp.factorial(order + j + 1)
            return self.of(size * T(order + j + 1, x) * smooth.diff(z, j).xreplace({z: end}))

        return self.of(1 / slope) * power_series(coefficient, self.of(-1 / slope), self.of(smooth).start)

    def _regular(self, factor: Expr, position: Expr, scale: Expr, z: Symbol, *ends: Expr) -> Series:
        """Each coefficient is an integral between the ends' limits. An end's own movement adds a Taylor series."""
        # The weight at the limit is taken out apart from the factor, which may hold the same density.
        at_limit, weights = factored(self.of(position)[0]), self.of(phi(position))
        without = {phi(at_limit): sp.S.One} if at_limit.has(z) else {}
        body = self.of(factor) * Series(weights.start, cache(lambda k: weights[k].xreplace(without)))
        limits, moving = [], []
        for end, sign in zip(ends, (-1, 1), strict=True):
            series = monomial(end) if end.is_infinite else self.leading(end, up_to=0)
            limits.append(self._side(end) * sp.oo if series.start < 0 else factored(series[0]))
            if end.free_symbols & self._symbols.keys() and not limits[-1].is_infinite:
                moving.append(
                    self._beyond(sign * factor * phi(position), z, limits[-1], series.from_power(1), body.start)
                )
        bound = None if (own := self.leading(scale)).start else own[0]

        def coefficient(power: int) -> Expr:
            return _term_by_term(self._sign_of, body[power], at_limit, bound, z, *limits)

        return total([Series(body.start, coefficient), *moving])

    def _beyond(self, body: Expr, z: Symbol, end: Expr, shift: Series, least: int) -> Series:
        def coefficient(j: int) -> Series:
            return self.of(body.diff(z, j).xreplace({z: end}) / sp.factorial(j + 1))

        return shift * power_series(coefficient, shift, least)


def _term_by_term(
    sign_of: Callable[[Expr], int],
    factor: Expr,
    position: Expr,
    scale: Expr | None,
    z: Symbol,
    lower: Expr,
    upper: Expr,
) -> Expr:
    """With what does not depend on z in front of each integral, so that equal integrals can cancel."""
    constants: dict[Expr, Expr] = {}

    def masked(part: Expr) -> Expr:
        if part.is_Add or part.is_Mul or (part.is_Pow and part.exp.is_Integer and part.exp > 0):
            constant, rest = part.as_independent(z, as_Add=part.is_Add) if not part.is_Pow else (None, part)
            if constant is not None and not constant.is_Atom:
                return part.func(constants.setdefault(constant, sp.Dummy()), masked(rest))
            return part.func(*map(masked, part.args))
        return (
            part
            if part.is_Atom
            else constants.setdefault(
                part, sp.Function(f"part{len(constants)}")(z) if z in part.free_symbols else sp.Dummy()
            )
        )

    groups: dict[Expr, list[Expr]] = {}
    for term in sp.Add.make_args(sp.expand(masked(factor))):
        constant, rest = term.as_independent(z, as_Add=False)
        groups.setdefault(rest, []).append(constant)
    unmask, slope, terms = {mask: part for part, mask in constants.items()}, position.diff(z), []
    for rest, weights in groups.items():
        body = rest.xreplace(unmask)
        if slope.has(z) and scale is None:
            raise NoSeries("the normal law in one of its integrals becomes too narrow or too wide to expand")
        if slope == 0:
            value = _without_weight(body, z, lower, upper, sign_of)
        elif slope.has(z) or (position == z and not body.is_polynomial(z)):
            value = gaussian_integral(body, position, scale, z, lower, upper)
        else:
            plain = sp.Dummy(real=True)
            value = (
                expect_branches(
                    [Branch(lower, upper, body.xreplace({z: plain}))], plain, factored(z - position / slope), 1 / slope
                )
                / slope
            )
        terms.append(sp.Add(*weights).xreplace(unmask) * value)
    return sp.Add(*terms)


def _without_weight(body: Expr, z: Symbol, lower: Expr, upper: Expr, sign_of: Callable[[Expr], int]) -> Expr:
    """Where the normal law has grown wide: a polynomial times one moment of a line, which must decay, by parts."""
    calls = [call for call in body.atoms(T, Phi, phi) if call.has(z)]
    if len(calls) == 1 and (polynomial := body / calls[0]).is_polynomial(z):
        order, x = as_truncated_moment(calls[0]) or (-1, calls[0].args[0])
        slope, far = x.diff(z), [1 if end is sp.oo else -1 for end in (lower, upper) if end.is_infinite]
        if not slope.has(z) and all(side * sign_of(slope) < 0 for side in far):
            whole = antiderivative(polynomial, order, x, z)
            return sp.Add(
                *(side * whole.xreplace({z: end}) for end, side in ((lower, -1), (upper, 1)) if not end.is_infinite)
            )
    raise NoSeries("the normal law in one of its integrals becomes too wide to expand")


def _far_out(call: Expr, side: int) -> Expr:
    """What a function is, but for a part that is flat to all orders, as its argument runs off to one side."""
    x, is_up = call.args[-1], side > 0
    if moment := as_truncated_moment(call):
        return normal_moment(moment[0], x) * int(is_up)
    limits = {phi: 0, sigmoid: int(is_up), softplus: x * int(is_up), sp.erf: side, sp.tanh: side, sp.erfc: 1 - side}
    limits |= {sp.atan: side * sp.pi / 2 - sp.atan(1 / x)} | ({} if is_up else {sp.exp: 0})
    if call.func not in limits:
        raise NoSeries(f"no series in powers of x is known for {to_text(call.func(Symbol('x')))} where x is large")
    return sp.S(limits[call.func])
