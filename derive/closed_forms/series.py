"""Laurent series Σ c_k·h^k in one small quantity h, whose coefficients are formulas and are computed only on demand.

The command `expand` gives the leading terms of an output, such as a test error, as a parameter nears a point, and h is
a power of the distance to that point. Its `Expander` puts such series into the model's equations, which are then solved
order by order. It cannot know in advance how many terms will cancel, so no series is truncated: a series is a function
from a power to its coefficient. Each series also knows its support, the powers that may have a term, so that gaps cost
nothing and a polynomial is seen to end. For example, 1/(1 - h³) has the support 0, 3, 6, ..., and (1 + h)² has the
support 0, 1, 2.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cache, reduce
from itertools import takewhile
from operator import mul

import sympy as sp
from sympy import Expr

NEVER = 10**6
"""A power that stands for infinity: the start of a series that is 0, or smaller than every power of h."""

# Shifting NEVER by an ordinary power must still give infinity, so any power above this counts as NEVER.
_HIGHEST_POWER = NEVER // 2
# A whole power above this is taken by squaring.
_MOST_FACTORS = 8


class NoSeries(Exception):
    """The message says why there is no expansion in powers, or why none was found."""


class BeyondPowers(NoSeries):
    """A part grows faster than every power, or is flat and is divided by. Another part may yet cancel it."""


class Series:
    """A series whose coefficient of h^k is `series[k]`. Those below h^start are 0, and that of h^start may be too.

    `support(k)` is the least power from k on whose coefficient is not known to be 0 by its form alone. By default every
    power may have a term.
    """

    def __init__(self, start: int, coefficient: Callable[[int], Expr], support: Callable[[int], int] = int) -> None:
        self.start = min(start, NEVER)
        self._coefficient = cache(coefficient)
        self._support = cache(support)

    def __getitem__(self, power: int) -> Expr:
        return self._coefficient(power) if self.next_power(power) == power else sp.S.Zero

    @property
    def is_zero(self) -> bool:
        return self.start > _HIGHEST_POWER

    def next_power(self, least: int) -> int:
        """The first power from `least` on that may have a term, or NEVER if the series has ended."""
        if self.is_zero or least > _HIGHEST_POWER:
            return NEVER
        power = self._support(max(least, self.start))
        return NEVER if power > _HIGHEST_POWER else power

    def powers(self) -> Iterator[int]:
        """The powers that may have a term. There are finitely many only if the series is known to end."""
        power = self.next_power(self.start)
        while power != NEVER:
            yield power
            power = self.next_power(power + 1)

    def __mul__(self, other: "Series") -> "Series":
        """The product, whose coefficient of h^n is Σ self[k]·other[n - k]."""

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
        """The series without its terms below h^start."""
        return Series(self.next_power(start), self.__getitem__, self.next_power)

    def with_first(self, first: Expr) -> "Series":
        """The same series, with `first` as another form of its first coefficient."""
        return Series(self.start, lambda k: first if k == self.start else self[k], self.next_power)

    def whole_power(self, order: int) -> "Series":
        """The series to a positive whole power."""
        if order <= _MOST_FACTORS:
            return reduce(mul, [self] * order)
        half = self.whole_power(order // 2)
        return half * half * self if order % 2 else half * half

    def power(self, exponent: Expr) -> "Series":
        """The series to any power e. Its first coefficient must not be 0, and start·e must be whole.

        By J. C. P. Miller's recurrence, (Σ a_k·h^k)^e has the coefficients b_n = Σ (e·k - n + k)·a_k·b_(n-k) / (n·a_0),
        summed over k = 1, ..., n.
        """
        start = int(self.start * exponent)
        first = self[self.start]
        reachable = _sums_of(lambda least: self.next_power(self.start + least) - self.start)

        def coefficient(power: int) -> Expr:
            n = power - start
            if n == 0:
                return first**exponent
            steps = takewhile(lambda k: k <= n, (own - self.start for own in self.powers()))
            terms = ((exponent * k - n + k) * self[self.start + k] * result[power - k] for k in steps if k)
            return sp.Add(*terms) / (n * first)

        result = Series(start, coefficient, lambda least: start + reachable(least - start))
        return result


def _sums_of(next_step: Callable[[int], int]) -> Callable[[int], int]:
    """The support of a function of a series: the sums of its positive powers, each taken any number of times.

    `next_step(k)` is the least of those powers from k on. For exp(h² + h⁵), the support is 0, 2, 4, 5, 6, ...
    """
    smallest = next_step(1)
    known = [0]

    def support(least: int) -> int:
        if least <= 0 or smallest == 1:
            return max(least, 0)
        if least <= smallest or smallest > _HIGHEST_POWER:
            return smallest
        while known[-1] < least:
            known.append(min(total + next_step(known[-1] + 1 - total) for total in known))
        return known[bisect_left(known, least)]

    return support


def monomial(coefficient: Expr, power: int = 0) -> Series:
    """The series with the one term coefficient·h^power."""
    start = NEVER if coefficient == 0 else power
    return Series(start, lambda _: coefficient, lambda least: power if least <= power else NEVER)


def total(terms: Iterable[Series]) -> Series:
    """The sum of some series."""
    listed = list(terms)
    return Series(
        min((term.start for term in listed), default=NEVER),
        lambda k: sp.Add(*(term[k] for term in listed)),
        lambda least: min(term.next_power(least) for term in listed),
    )


def power_series(coefficients: Callable[[int], Series], small: Series, least: int) -> Series:
    """Σ coefficients(j)·small^j over j ≥ 0, where each coefficient is itself a series in h.

    `small` must start at a positive power of h, and no coefficient may have a term below h^least. Only finitely many j
    then contribute to each power.
    """

    @cache
    def powers(order: int) -> Series:
        return powers(order - 1) * small if order else monomial(sp.S.One)

    term = cache(lambda order: coefficients(order) * powers(order))
    return Series(least, lambda k: sp.Add(*(term(order)[k] for order in range((k - least) // small.start + 1))))


def taylor_series(coefficients: Callable[[int], Expr], small: Series) -> Series:
    """Σ coefficients(j)·small^j, where no coefficient depends on h."""
    dense = power_series(lambda order: monomial(coefficients(order)), small, 0)
    return Series(0, dense.__getitem__, _sums_of(small.next_power))
