"""Formulas as ratios of FLINT polynomials, in which many equal forms of a formula can be tried at little cost.

A `Ring` has one variable for each symbol, each function call and each square root in some formulas. For example,
x·Φ(y)/√(1 + x) is x·A·B/(1 + x), where A stands for Φ(y) and B for √(1 + x). The arguments of calls and roots are
ratios in the same ring, so that a change of variable reaches them too.

One square root may be singled out as the *radical*, such as the root of the quadratic that ridge regression solves.
The ring's first variable stands for it, and after a change of variable for whatever has taken its place.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx
from sympy import Expr

from derive.formulas.special import T, Tabled

Polynomial = Any
"""FLINT's `fmpq_mpoly`, which has no type annotations."""

RADICAL = 0
"""The place of the radical among a ring's variables."""

_MOST_TERMS = 20_000
# The calls whose last argument is rewritten. Any other, such as an integral, stays as it is.
_OPEN_CALLS = (Tabled, T, sp.exp, sp.log, sp.atan, sp.asin, sp.acos)


class TooLong(Exception):
    """The polynomials have grown too large to be of use."""


@dataclass(frozen=True)
class Ratio:
    """A ratio of two polynomials, in lowest terms."""

    top: Polynomial
    bottom: Polynomial

    @classmethod
    def of(cls, top: Polynomial, bottom: Polynomial | None = None) -> "Ratio":
        if bottom is None:
            return cls(top, top.context().constant(1))
        if len(top) + len(bottom) > _MOST_TERMS:
            raise TooLong
        if bottom == 0:
            raise ZeroDivisionError
        common = top.gcd(bottom)
        return cls(top / common, bottom / common)

    def __add__(self, other: "Ratio") -> "Ratio":
        common = self.bottom.gcd(other.bottom)
        own = self.bottom / common
        return Ratio.of(self.top * (other.bottom / common) + other.top * own, own * other.bottom)

    def __neg__(self) -> "Ratio":
        return Ratio(-self.top, self.bottom)

    def __sub__(self, other: "Ratio") -> "Ratio":
        return self + -other

    def __mul__(self, other: "Ratio") -> "Ratio":
        return Ratio.of(self.top * other.top, self.bottom * other.bottom)

    def __truediv__(self, other: "Ratio") -> "Ratio":
        return self * other**-1

    def __pow__(self, power: int) -> "Ratio":
        if power < 0:
            return Ratio.of(self.bottom, self.top) ** -power
        if len(self.top) + len(self.bottom) > 2 and power**4 > _MOST_TERMS:
            raise TooLong
        return Ratio(self.top**power, self.bottom**power)

    def degree(self, place: int) -> int:
        return int(max(self.top.degrees()[place], self.bottom.degrees()[place]))

    def at(self, place: int, value: "Ratio") -> "Ratio":
        """The ratio with a value in place of one variable."""
        degree = self.degree(place)
        if degree <= 0:
            return self
        powers = [value.top**k * value.bottom ** (degree - k) for k in range(degree + 1)]

        def cleared(polynomial: Polynomial) -> Polynomial:
            pairs = zip(coefficients(polynomial, place), powers, strict=False)
            return sum((weight * power for weight, power in pairs), 0 * polynomial)

        return Ratio.of(cleared(self.top), cleared(self.bottom))

    def in_radical(self, square: Polynomial) -> tuple["Ratio", "Ratio"]:
        """The (a, b) for which the ratio is a + b·√square, if the first variable stands for that root."""
        a, b = _even_and_odd(self.top, square)
        c, d = _even_and_odd(self.bottom, square)
        if d == 0:
            return Ratio.of(a, c), Ratio.of(b, c)
        norm = c * c - d * d * square
        return Ratio.of(a * c - b * d * square, norm), Ratio.of(b * c - a * d, norm)


def coefficients(polynomial: Polynomial, place: int) -> list[Polynomial]:
    """A polynomial's coefficients in one variable, from the constant up."""
    variable = polynomial.context().gens()[place]
    found = []
    while polynomial != 0:
        polynomial, constant = divmod(polynomial, variable)
        found.append(constant)
    return found


def _even_and_odd(polynomial: Polynomial, square: Polynomial) -> list[Polynomial]:
    parts = [0 * polynomial, 0 * polynomial]
    for power, weight in enumerate(coefficients(polynomial, RADICAL)):
        parts[power % 2] += weight * square ** (power // 2)
    return parts


class Root(sp.Function):
    """A square root that SymPy leaves whole."""


def _is_half_power(part: Expr) -> bool:
    return bool(part.is_Pow and part.exp.is_Rational and part.exp.q == 2)


class Ring:
    """The polynomials in the parts of some formulas. `square` is the polynomial under the radical, if there is one.

    `variables` has what each variable stands for, and `arguments` has the argument of each call and root, by its place.
    """

    def __init__(self, formulas: Iterable[Expr], square: Expr | None = None) -> None:
        self._square = square
        self._radical = sp.Dummy("radical")
        self._prepared: dict[Expr, Expr] = {}
        self._ratios: dict[Expr, Ratio] = {}
        found: dict[Expr, None] = {self._radical: None}
        seen: set[Expr] = set()
        for formula in (*formulas, square or sp.S.One):
            self._collect(self._prepare(formula), found, seen)
        self.variables = list(found)
        self.context = fmpq_mpoly_ctx.get(("x", len(found)))
        self._ratios = dict(zip(found, map(Ratio.of, self.context.gens()), strict=True))
        self.arguments = {
            place: self._ratio(part.args[-1])
            for place, part in enumerate(self.variables)
            if isinstance(part, (Root, *_OPEN_CALLS))
        }

    def ratio(self, formula: Expr) -> Ratio:
        """One of the ring's formulas, or a part of one, as a ratio."""
        return self._ratio(self._prepare(formula))

    def variable(self, place: int) -> Ratio:
        return self._ratios[self.variables[place]]

    def _prepare(self, part: Expr) -> Expr:
        """The formula with the radical named, and with the other square roots of each product as one `Root`."""
        if part not in self._prepared:
            self._prepared[part] = self._with_roots(part)
        return self._prepared[part]

    def _with_roots(self, part: Expr) -> Expr:
        if isinstance(part, _OPEN_CALLS):
            return part.func(*part.args[:-1], self._prepare(part.args[-1]), evaluate=False)
        if part.is_Add:
            return sp.Add(*map(self._prepare, part.args), evaluate=False)
        if part.is_Pow and part.exp.is_Integer:
            return sp.Pow(self._prepare(part.base), part.exp, evaluate=False)
        if not (part.is_Mul or _is_half_power(part)):
            return part
        factors = []
        bases = []
        for factor in sp.Mul.make_args(part):
            if not _is_half_power(factor):
                factors.append(self._prepare(factor))
            elif factor.base == self._square:
                factors.append(self._radical**factor.exp.p)
            else:
                bases.append(self._prepare(factor.base))
                factors.append(sp.Pow(bases[-1], factor.exp.p // 2, evaluate=False))
        if bases:
            factors.append(Root(sp.Mul(*bases, evaluate=False), evaluate=False))
        return sp.Mul(*factors, evaluate=False)

    def _collect(self, part: Expr, found: dict[Expr, None], seen: set[Expr]) -> None:
        """Add a formula's variables to `found`, each after those in its argument."""
        if part in seen or part.is_Rational:
            return
        seen.add(part)
        if part.is_Add or part.is_Mul or (part.is_Pow and part.exp.is_Integer):
            for inner in part.args:
                self._collect(inner, found, seen)
            return
        if isinstance(part, (Root, *_OPEN_CALLS)):
            self._collect(part.args[-1], found, seen)
        found[part] = None

    def _ratio(self, part: Expr) -> Ratio:
        if part in self._ratios:
            return self._ratios[part]
        if part.is_Rational:
            return Ratio.of(self.context.constant(fmpq(part.p, part.q)))
        if part.is_Pow:
            ratio = self._ratio(part.base) ** int(part.exp)
        else:
            ratio, *others = map(self._ratio, part.args)
            for other in others:
                ratio = ratio + other if part.is_Add else ratio * other
        self._ratios[part] = ratio
        return ratio
