"""Means over a list of numbers or over a Poisson count, with their errors, in float64 at many parameter values at once.

A model's equations contain such means where a law is discrete, as for a covariance's listed eigenvalues or a Poisson
response. The compiled equations call `FloatSums` for the plain average of f over a list, and `FloatCounts` for

    E f(K) = Σ_k p(k)·f(k),   with the Poisson probabilities p(k) = exp(-rate)·rate^k/k!.

Several functions f, the *bodies*, are averaged together. Their other inputs are `given`, as arrays with an entry for
each point of the parameters. A body's *size* is E|f|, against which its errors are measured.

The Poisson sum is shortened in two ways. It is cut to a window of about `reach` standard deviations on each side of the
rate. And for a large rate, where p·f is smooth, only every `stride`-th count is taken, and the sum is multiplied by the
stride. The *gap* between that and the sum with twice the stride estimates the error of skipping counts. For example, at
the rate 10,000 the standard deviation is 100, and an accurate sum takes every 38th count from 9,100 to about 10,900.

The equations may also ask for a mean's numerical error, which decides how many digits of an answer are trusted. Its
body is then *checked*, and the error is the sum of the rounding (`UNIT` is 2⁻⁵³), the gap, and a bound on the terms
outside the window. If no body is checked, the means serve only for a step of Newton's method, and a coarser sum will
do.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from numerics.compiler.deferred import Deferred
from numerics.compiler.emission import Primitives
from numerics.compiler.numpy_backend import ListedNumbers
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.features import Features
from numerics.quadrature.float_tails import FloatTails, scaled_to_edge
from numerics.quadrature.panels import at_points, flattened
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline

_BLOCK = 30_000
"""The terms that are computed at once."""
_MOST_RATE = 1e15
"""Beyond this rate, float64 soon cannot tell neighbouring counts apart."""
_MOST_RATE_BY_ONES = 1e5
"""Below this rate, a sum whose gap is too large is taken again over every count."""
_WIDER_REACHES = (14.0, 37.0)
_NEGLIGIBLE = 1e-11
"""The fraction of a checked sum's size that may be left out before a wider window is tried."""


class _CountRule(NamedTuple):
    """How fine a sum over counts is. The gap may be `most_gap` times the size."""

    nodes_per_deviation: float
    reach: float
    most_gap: float


_FOR_A_NEWTON_STEP = _CountRule(nodes_per_deviation=1.5, reach=6.5, most_gap=1e-2)
_CHECKED = _CountRule(nodes_per_deviation=2.6, reach=9.0, most_gap=1e-13)


class FloatSums:
    """The means of some bodies over the entries of a list."""

    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        graph = integrands.graph
        wanted = [*integrands.bodies, *integrands.roundings.values()]
        self._bodies = Deferred(graph, [integrands.variable, *integrands.given], wanted, primitives)
        self._count = len(wanted)
        # The `members` are the results to return, each a mean or a mean's error. For each, this list has the row of its
        # body in `wanted` and, for an error, the row of the formula that estimates that body's rounding error.
        self._rows: list[tuple[int, int | None]] = []
        for member in integrands.members:
            name, arguments, _ = graph.operations[member]
            rounding = wanted.index(arguments[-1]) if name == "integral_error" else None
            self._rows.append((wanted.index(arguments[0]), rounding))

    def __call__(self, table: ListedNumbers, _lower: float, _upper: float, *given: Any) -> list[Any]:
        """The means and errors that the formula wants, in the shape to which the given values broadcast."""
        shape = np.broadcast_shapes(*map(np.shape, given))
        flat = [np.broadcast_to(value, shape).reshape(-1, 1) if np.ndim(value) else value for value in given]
        means, sizes = np.empty((2, self._count, math.prod(shape)))
        length = _BLOCK // table.entries.size + 1
        indices = np.arange(table.entries.size)
        for start in range(0, math.prod(shape), length):
            check_deadline()
            block = slice(start, start + length)
            for row, values in enumerate(map(np.atleast_1d, self._bodies(indices, *at_points(flat, block)))):
                means[row, block] = values.mean(axis=-1)
                sizes[row, block] = np.abs(values).mean(axis=-1)
        growth = UNIT * (16 + math.log2(table.entries.size))  # NumPy adds in pairs, from runs of 16
        results = (means[body] if error is None else means[error] + growth * sizes[body] for body, error in self._rows)
        return [result.reshape(shape)[()] for result in results]


class FloatCounts(FloatSums):
    """The means of some bodies over Poisson's law."""

    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        super().__init__(integrands, primitives)
        self._tails = FloatTails(integrands)
        self._checked = [integrands.bodies.index(body) for body in integrands.roundings]
        # Whether some body contains a further integral or sum.
        self._is_nested = any(integrands.graph.operations[node].name == "integral" for node in integrands.varying)
        self._rule = _CHECKED if self._checked else _FOR_A_NEWTON_STEP
        # The bodies whose gaps decide whether a stride is too long. In a Newton step, the gaps of smooth inner
        # integrals would show only the noise of their own rough rules.
        self._deciding = self._checked
        if not self._checked and not (self._is_nested and Features(integrands).is_smooth):
            self._deciding = [body for body, _ in self._rows]

    def __call__(self, rate: Any, _lower: float, _upper: float, *given: Any) -> list[Any]:
        shape, rates, flat = flattened(rate, given)
        rates = np.where(rates < _MOST_RATE, rates, np.nan)
        strides = np.fmax(np.floor(np.sqrt(rates) / self._rule.nodes_per_deviation), 1)
        sums = self._sums(rates, strides, flat, self._rule.reach)
        means, sizes, gaps, left_out = sums  # these are views, so they follow the changes below

        # A probability's logarithm is a difference of numbers as large as rate·log(rate). The 32 and the 4 are margins.
        noise = UNIT * (32 + 4 * rates * np.log(rates + 2))
        allowed = (self._rule.most_gap + noise) * sizes
        allowed[self._checked] += means[self._count - len(self._checked) :]  # the bodies' own rounding
        is_rough = (gaps > allowed)[self._deciding].any(axis=0)
        again = np.flatnonzero(is_rough & (rates < _MOST_RATE_BY_ONES))
        if again.size:
            strides[again] = 1
            sums[:, :, again] = self._sums(rates[again], strides[again], at_points(flat, again), self._rule.reach)
        for reach in _WIDER_REACHES:
            again = np.flatnonzero((left_out > _NEGLIGIBLE * sizes)[self._checked].any(axis=0))
            if again.size:
                sums[:, :, again] = self._sums(rates[again], strides[again], at_points(flat, again), reach)

        rounding = noise * sizes + gaps + left_out
        results = (means[body] if error is None else means[error] + rounding[body] for body, error in self._rows)
        return [result.reshape(shape)[()] for result in results]

    def _sums(self, rates: Floats, strides: Floats, given: list[Any], reach: float) -> Floats:
        """For each body and point: the mean, its size, its gap to a rule of twice the stride, and what is left out."""
        deviations = np.sqrt(np.nan_to_num(rates))
        first = np.floor(np.maximum(deviations * (deviations - reach), 0))
        # Poisson's upper tail is heavier than the normal's, so the window goes further on that side, by a tuned amount.
        last = deviations * (deviations + reach) + reach**2 / 5 * np.minimum(deviations, 1) ** 0.25 + 2
        lengths = ((last - first) // strides + 1).astype(np.intp)
        # The terms for all points lie in one flat list. `owners` has each term's point, and `places` its index j in
        # that point's window, so that its count is first + j·stride.
        owners = np.repeat(np.arange(len(rates)), lengths)
        places = np.arange(len(owners)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        sums = np.zeros((4, self._count, len(rates)))
        means, sizes, gaps, left_out = sums
        for start in range(0, len(owners), _BLOCK):
            check_deadline()
            owner = owners[start : start + _BLOCK]
            place = places[start : start + _BLOCK]
            counts = first[owner] + strides[owner] * place
            chances = np.exp(_log_chance(counts, rates[owner])) * strides[owner]
            is_strided = strides[owner] > 1  # a sum over every count is exact, and has no gap
            alternating = (-1.0) ** place * is_strided
            is_end = (place == lengths[owner] - 1) | ((place == 0) & (counts > 0))
            for row, values in enumerate(self._bodies(counts, *at_points(given, owner))):
                terms = values * chances
                term_sizes = np.abs(terms)
                means[row] += np.bincount(owner, terms, len(rates))
                sizes[row] += np.bincount(owner, term_sizes, len(rates))
                gaps[row] += np.bincount(owner, terms * alternating, len(rates))
                left_out[row] += np.bincount(owner, term_sizes * is_end, len(rates))
        np.abs(gaps, out=gaps)
        left_out *= 1 + deviations  # the terms beyond an end fall away within about a deviation
        if self._checked:
            final = first + strides * (lengths - 1)
            left_out[self._checked] += self._left_out(rates, first, final, left_out[self._checked], given)
        return sums

    def _left_out(self, rates: Floats, first: Floats, final: Floats, at_ends: Floats, given: list[Any]) -> Floats:
        """A bound on the terms below the first count and above the final one, where the law falls geometrically.

        `FloatTails` bounds each body there from its formula, in logarithms. `at_ends` is the cruder estimate from the
        terms at the window's two ends.
        """
        unit = 1 + np.sqrt(rates)
        fall = unit * np.log((final + 1) / rates)  # of the log probability, in each unit beyond the final count
        above = self._tails.log_beyond_count(final, unit, np.minimum(fall, 1e100), given)
        below = self._tails.log_along_stretch(0 * first, first, 0.0, given)
        # Falling terms add up to less than their integral. The probabilities below the first count add up to less than
        # `unit` times that count's own.
        log_share_above = _log_chance(final, rates) + np.log(unit)
        log_share_below = np.where(first > 0, _log_chance(first, rates) + np.log(unit), -np.inf)
        bounds = np.exp(above + log_share_above) + np.where(first > 0, np.exp(below + log_share_below), 0)
        if not self._is_nested:
            return np.asarray(bounds)
        # A bound through an inner integral is loose, so it is used only for how much the body can rise beyond the ends.
        rise_above = above - self._tails.log_beyond_count(final, 0.0, np.minimum(fall, 1e100), given)
        rise_below = np.where(first > 0, below - self._tails.log_along_stretch(first, first, 0.0, given), 0)
        return scaled_to_edge(bounds, np.maximum(rise_above, rise_below), at_ends)


def _log_chance(counts: Floats, rates: Floats) -> Floats:
    """The logarithm of Poisson's probability of each count."""
    return np.asarray(xlogy(counts, rates) - rates - gammaln(counts + 1))
