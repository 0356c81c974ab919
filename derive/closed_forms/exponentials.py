"""Splits a formula that is flat, or that outgrows every power, into exp(exponent)·rest, where the rest has a series.

Neither erfc(x) nor exp(x²) has a series in 1/x for large x, but their product has. To find it, each factor is split:

    T(k, -y) = φ(y)·y^(-k-1)·Σ (-1)^j·(k + 2j)!/(2^j·j!·y^(2j))               Mills's series, with Φ as T(0, ·)
    Γ(x) = √(2π)·exp((x - 1/2)·log x - x + Σ B_2j/(2j·(2j - 1)·x^(2j-1)))      Stirling's series

The exponents of a product add up, and may cancel. A sum takes the largest exponent among its terms. The rest is right
only up to a flat part, which is one that is smaller than every power.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import sympy as sp
from sympy import Basic, Expr

from derive.formulas.special import Phi, as_truncated_moment, expm1, hazard, phi, sigmoid, softplus


class Asymptotic(sp.Function):
    """A function of a large last argument x, which stands for the series Σ coefficient(n)/x^n."""

    def coefficient(self, n: int) -> Expr:
        raise NotImplementedError


class Mills(Asymptotic):
    """Mills(k, y) is the sum in Mills's series."""

    def coefficient(self, n: int) -> Expr:
        if n % 2:
            return sp.S.Zero
        return sp.factorial(self.args[0] + n) / ((-2) ** (n // 2) * sp.factorial(n // 2))


class Stirling(Asymptotic):
    """The sum in Stirling's series."""

    def coefficient(self, n: int) -> Expr:
        return sp.bernoulli(n + 1) / (n * (n + 1)) if n % 2 else sp.S.Zero


class Split(NamedTuple):
    """The formula exp(`exponent`)·`rest`."""

    exponent: Expr
    rest: Expr


class Splitter:
    """Splits formulas in a small quantity.

    `has_terms` says whether a formula has a series that is not 0. `growth` is 1 or -1 for a formula that runs off to +∞
    or to -∞ like a power or faster, and otherwise 0.
    """

    def __init__(self, has_terms: Callable[[Expr], bool], growth: Callable[[Expr], int]) -> None:
        self._has_terms = has_terms
        self._growth = growth
        self.split = cache(self._split)

    def _part(self, part: Expr) -> Split:
        return Split(sp.S.Zero, part) if self._has_terms(part) else self.split(part)

    def _split(self, formula: Expr) -> Split:
        if formula.is_Add:
            return self._sum(formula)
        if formula.is_Mul:
            exponents, rests = zip(*map(self._part, formula.args), strict=True)
            return Split(sp.Add(*exponents), sp.Mul(*rests))
        if formula.is_Pow:
            if not formula.exp.is_Rational:
                return Split(formula.exp * sp.log(formula.base), sp.S.One)
            exponent, rest = self._part(formula.base)
            return Split(exponent * formula.exp, rest**formula.exp)
        if isinstance(formula, sp.log):
            exponent, rest = self._part(formula.args[0])
            return Split(sp.S.Zero, exponent + sp.log(rest))
        if isinstance(formula, _STEEP) or as_truncated_moment(formula):
            side = self._growth(formula.args[-1])
            if side and (split := _far_out(formula, side)):
                return split
        return Split(sp.S.Zero, formula)

    def _sum(self, total: Expr) -> Split:
        terms = list(map(self._part, total.args))
        top = terms[0].exponent
        for term in terms[1:]:
            if self._growth(term.exponent - top) > 0:
                top = term.exponent
        return Split(top, sp.Add(*(sp.exp(term.exponent - top) * term.rest for term in terms)))


_STEEP = (sp.exp, expm1, sp.sinh, sp.cosh, phi, sp.erfc, hazard, sigmoid, softplus, sp.gamma, sp.factorial)


def in_tails(formula: Basic) -> Basic:
    """The formula with 1 - Φ(x) as Φ(-x) and 1 - erf(x) as erfc(x), which show how small they are for large x."""

    def shorter(total: Expr) -> Expr:
        calls = (call for call in total.atoms(Phi, sp.erf) if call.free_symbols)
        for call in sorted(calls, key=sp.default_sort_key):
            x = call.args[0]
            tail = Phi(-x) if isinstance(call, Phi) else sp.erfc(x)
            rewritten = total.xreplace({call: 1 - tail})
            if len(sp.Add.make_args(rewritten)) < len(sp.Add.make_args(total)):
                total = rewritten
        return total

    return formula.replace(lambda part: part.is_Add, shorter) if formula.has(Phi, sp.erf) else formula


def _far_out(call: Expr, side: int) -> Split | None:
    """The split of a call whose argument runs off to +∞ (`side` 1) or to -∞ (`side` -1), if it is flat or steep."""
    x = call.args[-1]
    size = side * x
    density = Split(-(size**2) / 2, 1 / sp.sqrt(2 * sp.pi))
    if side < 0 and (moment := as_truncated_moment(call)):
        order, _ = moment
        return Split(density.exponent, density.rest * Mills(order, size) / size ** (order + 1))
    exponential = Split(x, sp.S.One)
    splits = {
        sp.exp: exponential,
        phi: density,
        sp.cosh: Split(size, sp.S.Half),
        sp.sinh: Split(size, side * sp.S.Half),
    }
    if side < 0:
        return (splits | {sigmoid: exponential, softplus: exponential, hazard: density}).get(call.func)
    stirling = (x - sp.S.Half) * sp.log(x) - x + Stirling(x)
    splits |= {
        expm1: exponential,
        hazard: Split(sp.S.Zero, x / Mills(0, x)),
        sp.erfc: Split(-(x**2), Mills(0, sp.sqrt(2) * x) / (sp.sqrt(sp.pi) * x)),
        sp.gamma: Split(stirling, sp.sqrt(2 * sp.pi)),
        sp.factorial: Split(stirling, sp.sqrt(2 * sp.pi) * x),
    }
    return splits.get(call.func)
