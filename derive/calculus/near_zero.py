"""Formulas rewritten so that interval arithmetic can bound them while one symbol, the *size*, falls to 0.

As an estimator's fit nears the true weights or zero weights, its rescaled equations stay finite, but are written with
divisions by the size r of the remaining distance. An interval of r that reaches 0 then bounds nothing. Three steps
remove those divisions, and none changes a formula's value at any r > 0:

1. Powers of r are taken out of sums and roots, so 1/√(1 + 1/r²) becomes r/√(r² + 1).
2. A truncated moment T(k, a) = E max(0, G + a)^k whose argument runs to ±∞ is a polynomial in a plus a *tail*
   T(k, -distance/r). The tail vanishes faster than any power of r, and becomes a symbol that the proof checker bounds.
3. A pole that cancels is divided out, by rules for the quotient (f(r) - f(0))/r in which nothing is subtracted. That of
   √(1 + r) is 1/(√(1 + r) + 1). That of a function such as Φ comes from Taylor's theorem, whose remainder is taken at
   some *fraction* of the way from 0 to r. That fraction too becomes a symbol.

A pole that is not shown to cancel raises `NotDerived`.
"""

import math
from functools import cache
from typing import NamedTuple

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.signs import known_sign
from derive.errors import NotDerived
from derive.formulas.integral import Bound, GaussianIntegral
from derive.formulas.parts import parts_of
from derive.formulas.quick import derivative
from derive.formulas.special import T, Tabled, as_truncated_moment, normal_moment, step
from derive.formulas.trees import converter, guarded, put_in, with_sign
from derive.terms.algebra import simplify
from derive.terms.identities import is_zero
from derive.terms.term import symbol

_MOST_CANCELLED = 4
"""The most powers of the size that are sought in a denominator. This only limits the effort."""
_TAYLOR_ORDER = 8
"""The order of a remainder. It must be above `_MOST_CANCELLED`, and a higher one gives tighter bounds."""


class FadingTail(NamedTuple):
    """T(order, -distance/size^steepness)/size^pole, which vanishes faster than any power of the size."""

    order: int
    distance: Expr
    steepness: int = 1
    pole: int = 0

    @property
    def is_plain(self) -> bool:
        """Whether it is of the kind that the proof checker bounds."""
        return self.steepness == 1 and self.pole == 0


class _Scaled(NamedTuple):
    """The product size^power·rest, in which `rest` does not divide by the size."""

    power: int
    rest: Expr


def vanishes(formula: Expr) -> bool:
    """Whether exact algebra shows that a formula is 0."""
    if formula.has(sp.nan, sp.zoo):
        return False
    places = {name: place for place, name in enumerate(formula.free_symbols)}
    convert = converter(lambda name: with_sign(symbol(f"x{places[name]}"), name))
    return is_zero(simplify(convert(formula)))


class NearZero:
    """Rewrites formulas in a positive symbol `size`, and collects the symbols that it brings in.

    Attributes:
        tails: The symbol for each tail.
        fractions: The symbols that each stand for some number between 0 and 1.
    """

    def __init__(self, size: Symbol) -> None:
        self._size = size
        self.tails: dict[FadingTail, Symbol] = {}
        self.fractions: list[Symbol] = []
        self._scaled = cache(self._find_scaled)
        self._quotient = cache(self._find_quotient)
        self._fraction = cache(self._find_fraction)
        self._at_zero = cache(self._find_at_zero)

    def without_poles(self, formula: Expr) -> Expr:
        """The formula, written with no division by the size."""
        if not formula.has(self._size):
            return formula
        power, rest = self._scaled(formula)
        if power >= 0:
            return self._size**power * rest
        return self._divided(rest, -power)

    def with_tails_spelled_out(self, formula: Expr) -> Expr:
        """A rewritten formula with each tail's own formula in place of its symbol."""
        size = self._size
        spelled = {}
        for (order, distance, steepness, pole), name in self.tails.items():
            spelled[name] = T(order, -distance / size**steepness) / size**pole
        return formula.xreplace(spelled)

    def with_plain_tails(self, formula: Expr) -> Expr:
        """A rewritten formula with each other tail as some fraction of a plain one.

        A tail is at most T(k, -x) for x = distance/(size·(1 + size)^(steepness - 1)). Where G > x, G - x/2 is above
        both x/2 and G - x. So xʲ·T(k, -x) is at most 2ʲ·T(k + j, -x/2).
        """
        bounded = {}
        for tail, name in list(self.tails.items()):
            if formula.has(name) and not tail.is_plain:
                half = tail.distance / (1 + self._size) ** (tail.steepness - 1) / 2
                plain = self._symbol_of(FadingTail(tail.order + tail.pole, half))
                bounded[name] = self._fraction(name) * plain / half**tail.pole
        return formula.xreplace(bounded)

    def _find_fraction(self, _purpose: Expr) -> Symbol:
        self.fractions.append(Symbol(f"fraction{len(self.fractions)}", real=True))
        return self.fractions[-1]

    def _find_at_zero(self, formula: Expr) -> Expr:
        return put_in(formula, {self._size: sp.S.Zero})

    def _find_scaled(self, formula: Expr) -> _Scaled:
        """The formula with the power of the size that its form shows taken out. Cancellation may hide a higher one."""
        size = self._size
        if not formula.has(size):
            return _Scaled(0, formula)
        if formula == size:
            return _Scaled(1, sp.S.One)
        if formula.is_Mul:
            factors = list(map(self._scaled, formula.args))
            return _Scaled(sum(power for power, _ in factors), sp.Mul(*(rest for _, rest in factors)))
        if formula.is_Add:
            terms = list(map(self._scaled, formula.args))
            least = min(power for power, _ in terms)
            return _Scaled(least, sp.Add(*(size ** (power - least) * rest for power, rest in terms)))
        if formula.is_Pow and formula.exp.is_Rational:
            return self._of_power(*formula.args)
        if moment := as_truncated_moment(formula):
            return self._of_moment(*moment)
        if isinstance(formula, GaussianIntegral):
            return self._of_integral(formula)
        return _Scaled(0, self._inside(formula))

    def _inside(self, call: Basic) -> Basic:
        """A function call or a condition, with no pole in its arguments."""
        rewritten = {}
        for part in call.args:
            rewritten[part] = self.without_poles(part) if isinstance(part, Expr) else self._inside(part)
        return put_in(call, rewritten)

    def _leading(self, formula: Expr, up_to: int | None = None) -> _Scaled:
        """The formula with every power of the size taken out that cancellation gives, or enough to reach `up_to`."""
        power, rest = self._scaled(formula)
        most = _MOST_CANCELLED if up_to is None else up_to - power
        hidden, rest = self._cancelled(rest, most)
        return _Scaled(power + hidden, rest)

    def _of_power(self, base: Expr, exponent: sp.Rational) -> _Scaled:
        is_product = exponent.is_Integer and exponent > 0
        power, rest = self._scaled(base) if is_product else self._leading(base)
        if not (power * exponent).is_Integer:
            raise NotDerived("a formula has a root of the size")
        return _Scaled(int(power * exponent), rest**exponent)

    def _of_moment(self, order: int, argument: Expr) -> _Scaled:
        """T(order, a). If a runs to +∞, that is E (G + a)^order ± a tail, and if it runs to -∞ it is just a tail."""
        power, rest = self._leading(argument, up_to=0)
        if power >= 0:
            return _Scaled(0, T(order, self._size**power * rest))
        if parts_of(rest, Bound) or rest.has(*self.tails.values(), *self.fractions):
            raise NotDerived("a Gaussian tail has no single distance")
        side = self._side_of(self._at_zero(rest))
        is_above = (1 + side) / 2
        tail = self._symbol_of(FadingTail(order, sp.expand(side * rest), steepness=-power))
        polynomial = normal_moment(order, rest * self._size**power)
        return self._scaled(is_above * (polynomial + (-1) ** (order + 1) * tail) + (1 - is_above) * tail)

    @staticmethod
    def _side_of(value: Expr) -> Expr:
        """The sign of a value, as a formula that is 1 or -1. Either would do for the value 0."""
        side = sp.S.One
        for factor in sp.Mul.make_args(sp.factor(value)):
            side *= known_sign(factor) or 2 * guarded(step, factor) - 1
        return side

    def _symbol_of(self, tail: FadingTail) -> Symbol:
        return self.tails.setdefault(tail, Symbol(f"tail{len(self.tails)}", real=True))

    def _of_integral(self, integral: GaussianIntegral) -> _Scaled:
        """An integral, in a variable that is measured from its peak in units of the size if the peak is that narrow."""
        factor, position, scale, z, lower, upper = integral.args
        size = self._size
        power, rest = self._leading(position, up_to=0)
        if power < 0:
            steepness = derivative(self._at_zero(rest), z)
            if steepness.has(z) or steepness == 0:
                raise NotDerived("an integrand has no single peak")
            peak = sp.expand(z - self._at_zero(rest) / steepness)
            factor, position = (put_in(part, {z: peak + size * z}) for part in (size * factor, position))
            scale /= size
            lower, upper = (end if end.is_infinite else (end - peak) / size for end in (lower, upper))
        power, rest = self._scaled(factor)
        position, scale, lower, upper = map(self.without_poles, (position, scale, lower, upper))
        # A fraction stands for one number, which cannot change with the variable of integration.
        if sp.Tuple(rest, position).has(*self.fractions):
            raise NotDerived("a pole cancels inside an integral")
        return _Scaled(power, GaussianIntegral(rest, position, scale, z, lower, upper))

    def _divided(self, formula: Expr, power: int) -> Expr:
        """A formula with no pole, divided by a power of the size. It must be linear in any tails."""
        tails = {name: tail for tail, name in self.tails.items() if formula.has(name)}
        lasting = formula.xreplace(dict.fromkeys(tails, sp.S.Zero))
        hidden, total = self._cancelled(lasting, power)
        weights = {tail: derivative(formula, name) for name, tail in tails.items()}
        if hidden < power or sp.Tuple(*weights.values()).has(*tails):
            raise NotDerived("a pole is not shown to cancel")
        for tail, weight in weights.items():
            hidden, rest = self._cancelled(weight, power)
            total += rest * self._tail_divided(tail, power - hidden)
        return total

    def _tail_divided(self, tail: FadingTail, power: int) -> Expr:
        """A tail divided by a power of the size, by Stein's identity x·T(k, -x) = k·T(k - 1, -x) - T(k + 1, -x)."""
        order, distance, _, pole = tail
        if power == 0 or order == 0 or not tail.is_plain:
            return self._symbol_of(tail._replace(pole=pole + power))
        below, above = (self._tail_divided(FadingTail(k, distance), power - 1) for k in (order - 1, order + 1))
        return (order * below - above) / distance

    def _cancelled(self, formula: Expr, most: int) -> _Scaled:
        """A formula with no pole, with up to `most` powers of the size taken out while it is shown to be 0 at 0."""
        power = 0
        while power < most and vanishes(self._at_zero(formula)):
            formula = self._quotient(formula)
            power += 1
        return _Scaled(power, formula)

    def _find_quotient(self, formula: Expr) -> Expr:
        """(f - f(0))/size, for a formula f with no pole."""
        size = self._size
        if not formula.has(size):
            return sp.S.Zero
        if formula.is_Add:
            return sp.Add(*map(self._quotient, formula.args))
        powers = (factor.as_base_exp() for factor in sp.Mul.make_args(formula))
        if any(base == size and exponent.is_Integer for base, exponent in powers):
            return formula / size
        if formula.is_Mul:
            first, rest = formula.as_two_terms()
            return self._quotient(first) * rest + self._at_zero(first) * self._quotient(rest)
        if formula.is_Pow and (2 * formula.exp).is_Integer:
            return self._quotient_of_power(*formula.args)
        return self._quotient_of_call(formula)

    def _quotient_of_power(self, base: Expr, exponent: sp.Rational) -> Expr:
        """The quotient for a whole power of a base, or of its square root, by xⁿ - yⁿ = (x - y)·Σ xᵏ·yⁿ⁻¹⁻ᵏ."""
        x = base if exponent.is_Integer else sp.sqrt(base)
        y = self._at_zero(x)
        change = self._quotient(base) if exponent.is_Integer else self._quotient(base) / (x + y)
        count = abs(exponent.p)
        quotient = change * sp.Add(*(x**k * y ** (count - 1 - k) for k in range(count)))
        return quotient if exponent > 0 else -quotient / (x * y) ** count

    def _quotient_of_call(self, call: Expr) -> Expr:
        """The quotient for a function that is smooth wherever it exists, by Taylor's theorem in its argument."""
        is_power = call.is_Pow and not call.exp.has(self._size)
        if not (is_power or isinstance(call, T | Tabled | sp.exp | sp.log)):
            raise NotDerived("a pole cancels in a function that may not be smooth")
        argument = call.base if is_power else call.args[-1]
        x = sp.Dummy(real=True)
        slope = x**call.exp if is_power else call.func(*call.args[:-1], x)
        start = self._at_zero(argument)
        speed = self._quotient(argument)
        fraction = self._fraction(call)
        terms = []
        for order in range(1, _TAYLOR_ORDER + 1):
            slope = sp.expand_mul(derivative(slope, x))
            at = start if order < _TAYLOR_ORDER else start + fraction * self._size * speed
            terms.append(put_in(slope, {x: at}) * self._size ** (order - 1) * speed**order / math.factorial(order))
        return sp.Add(*terms)
