"""Laurent series in one small quantity h, whose coefficients are formulas and are worked out only when asked for."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cache, reduce
from itertools import takewhile
from operator import mul

import sympy as sp
from sympy import Expr

NEVER = 10**6
"""The start of a series that is 0, or flat to all orders."""

_MOST_FACTORS = 8


class NoSeries(Exception):
    """The message says why there is no expansion in powers, or why none was found."""


class Series:
    """The coefficients below h^start are 0. That of h^start may be too.

    `support` gives the least power, from a given one on, whose coefficient is not known to be 0 by its form alone.
    """

    def __init__(self, start: int, coefficient: Callable[[int], Expr], support: Callable[[int], int] = int) -> None:
        self.start = min(start, NEVER)
        self._coefficient = cache(coefficient)
        self._support = cache(support)

    def __getitem__(self, power: int) -> Expr:
        return self._coefficient(power) if self.next_power(power) == power else sp.S.Zero

    @property
    def is_zero(self) -> bool:
        return self.start > NEVER // 2

    def next_power(self, least: int) -> int:
        """The first power from `least` on that may have a term, or NEVER if the series has ended."""
        if self.is_zero or least > NEVER // 2:
            return NEVER
        power = self._support(max(least, self.start))
        return NEVER if power > NEVER // 2 else power

    def powers(self) -> Iterator[int]:
        """Those that may have a term. There are finitely many only if the series is known to end."""
        power = self.next_power(self.start)
        while power != NEVER:
            yield power
            power = self.next_power(power + 1)

    def __mul__(self, other: "Series") -> "Series":
        def coefficient(power: int) -> Expr:
            own = ((k, self[k]) for k in takewhile(lambda k: k <= power - other.start, self.powers()))
            return sp.Add(*(value * other[power - k] for k, value in own if value != 0))

        def support(least: int) -> int:
            best = NEVER
            for own in self.powers():
                best = min(best, own + other.next_power(least - own))
                if best == least or own + other.start >= least:
                    break
            return best

        return Series(self.start + other.start, coefficient, support)

    def from_power(self, start: int) -> "Series":
        return Series(self.next_power(start), self.__getitem__, self.next_power)

    def with_first(self, first: Expr) -> "Series":
        """With another form of the first coefficient."""
        return Series(self.start, lambda k: first if k == self.start else self[k], self.next_power)

    def whole_power(self, order: int) -> "Series":
        """For a positive order. A high one is taken by squaring."""
        if order <= _MOST_FACTORS:
            return reduce(mul, [self] * order)
        half = self.whole_power(order // 2)
        return half * half * self if order % 2 else half * half

    def power(self, exponent: Expr) -> "Series":
        """By J. C. P. Miller's recurrence. The first coefficient must not be 0, and start·exponent must be whole."""
        start, first = int(self.start * exponent), self[self.start]
        reachable = _sums_of(lambda least: self.next_power(self.start + least) - self.start)

        def coefficient(power: int) -> Expr:
            if not (n := power - start):
                return first**exponent
            steps = takewhile(lambda k: k <= n, (own - self.start for own in self.powers()))
            terms = ((exponent * k - n + k) * self[self.start + k] * result[power - k] for k in steps if k)
            return sp.Add(*terms) / (n * first)

        result = Series(start, coefficient, lambda least: start + reachable(least - start))
        return result


def _sums_of(next_step: Callable[[int], int]) -> Callable[[int], int]:
    """The support of the sums of some positive steps, each taken any number of times."""
    smallest, known = next_step(1), [0]

    def support(least: int) -> int:
        if least <= 0 or smallest == 1:
            return max(least, 0)
        if least <= smallest or smallest > NEVER // 2:
            return smallest
        while known[-1] < least:
            known.append(min(total + next_step(known[-1] + 1 - total) for total in known))
        return known[bisect_left(known, least)]

    return support


def monomial(coefficient: Expr, power: int = 0) -> Series:
    start = NEVER if coefficient == 0 else power
    return Series(start, lambda _: coefficient, lambda least: power if least <= power else NEVER)


def total(terms: Iterable[Series]) -> Series:
    listed = list(terms)
    return Series(
        min((term.start for term in listed), default=NEVER),
        lambda k: sp.Add(*(term[k] for term in listed)),
        lambda least: min(term.next_power(least) for term in listed),
    )


def power_series(coefficients: Callable[[int], Series], small: Series, least: int) -> Series:
    """Σ coefficients(j)·small^j. `small` starts at a positive power, and no coefficient before `least`."""

    @cache
    def powers(order: int) -> Series:
        return powers(order - 1) * small if order else monomial(sp.S.One)

    term = cache(lambda order: coefficients(order) * powers(order))
    return Series(least, lambda k: sp.Add(*(term(order)[k] for order in range((k - least) // small.start + 1))))


def taylor_series(coefficients: Callable[[int], Expr], small: Series) -> Series:
    """Σ coefficients(j)·small^j, where no coefficient depends on h."""
    dense = power_series(lambda order: monomial(coefficients(order)), small, 0)
    return Series(0, dense.__getitem__, _sums_of(small.next_power))
