"""Laurent series in one small quantity h, whose coefficients are formulas and are worked out only when asked for."""

from collections.abc import Callable, Iterable
from functools import cache

import sympy as sp
from sympy import Expr

NEVER = 10**6
"""The start of a series that is 0, or flat to all orders."""


class NoSeries(Exception):
    """The message says why there is no expansion in powers, or why none was found."""


class Series:
    """The coefficients below h^start are 0. That of h^start may be too."""

    def __init__(self, start: int, coefficient: Callable[[int], Expr]) -> None:
        self.start, self._coefficient = min(start, NEVER), cache(coefficient)

    def __getitem__(self, power: int) -> Expr:
        return sp.S.Zero if power < self.start or self.is_zero else self._coefficient(power)

    @property
    def is_zero(self) -> bool:
        return self.start > NEVER // 2

    def __mul__(self, other: "Series") -> "Series":
        def coefficient(power: int) -> Expr:
            own = ((k, self[k]) for k in range(self.start, power - other.start + 1))
            return sp.Add(*(value * other[power - k] for k, value in own if value != 0))

        return Series(self.start + other.start, coefficient)

    def from_power(self, start: int) -> "Series":
        return Series(max(start, self.start), self.__getitem__)

    def power(self, exponent: Expr) -> "Series":
        """By J. C. P. Miller's recurrence. The first coefficient must not be 0, and start·exponent must be whole."""
        start, first = int(self.start * exponent), self[self.start]

        def coefficient(power: int) -> Expr:
            if not (n := power - start):
                return first**exponent
            terms = ((exponent * k - n + k) * self[self.start + k] * result[power - k] for k in range(1, n + 1))
            return sp.Add(*terms) / (n * first)

        result = Series(start, coefficient)
        return result


def monomial(coefficient: Expr, power: int = 0) -> Series:
    return Series(NEVER if coefficient == 0 else power, lambda k: coefficient if k == power else sp.S.Zero)


def total(terms: Iterable[Series]) -> Series:
    listed = list(terms)
    return Series(min((term.start for term in listed), default=NEVER), lambda k: sp.Add(*(term[k] for term in listed)))


def power_series(coefficients: Callable[[int], Series], small: Series, least: int) -> Series:
    """Σ coefficients(j)·small^j. `small` starts at a positive power, and no coefficient before `least`."""

    @cache
    def powers(order: int) -> Series:
        return powers(order - 1) * small if order else monomial(sp.S.One)

    term = cache(lambda order: coefficients(order) * powers(order))
    return Series(least, lambda k: sp.Add(*(term(order)[k] for order in range((k - least) // small.start + 1))))
