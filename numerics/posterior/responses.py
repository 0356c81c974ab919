"""Means over ω ~ N(0, q) and over the responses y, of a formula in Z(y | ω) = E P(y | ω + √V·S) and its slopes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import gammaln, ndtr
from sympy import Expr

from derive.calculus.counts import LOG_FACTORIAL, Poisson
from derive.calculus.families import X
from derive.calculus.laws import Law
from derive.formulas.special import phi
from derive.posterior.likelihoods import (
    MAGNITUDE,
    MAGNITUDE_DENSITY,
    SCORE_DENSITY,
    Z_BEND,
    Z_SLOPE,
    Information,
    LeastError,
    OverResponses,
    SecondOrder,
    Z,
    breakpoints,
    chances,
    density_of,
    has_few_outcomes,
    omega,
)
from derive.problems import symbols as s
from numerics.evaluation.numbers import Values, numbers
from numerics.posterior.blurred import DEVIATIONS, LEAST_VARIANCE
from numerics.posterior.landmarks import narrow_edges
from numerics.quadrature.panels import Owners, integrate, nodes_between
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import Unsettled, check_deadline

_FAR, _REACH = 8.4, 8.0
_MOST_PANELS, _MOST_ENTRIES = 4000, 3e7
_CHUNK = 96
_FADE, _FADE_WIDTH = 50, 2
_ORDERS = {Information: 1, SecondOrder: 2}
_SLOPES = (Z, Z_SLOPE, Z_BEND)
_NEGLIGIBLE = 1e-280


@lru_cache(maxsize=256)
def _with_slopes(formulas: tuple[Expr, ...], order: int) -> tuple[Expr, ...]:
    return tuple(formula.diff(omega, k) for k in range(order + 1) for formula in formulas)


def few_outcomes(law: Law, values: Values, known: Floats, unknown: Any, order: int) -> Floats:
    """Z and its derivatives up to that order, by outcome, at each ω."""
    formulas = _with_slopes(tuple(chances(law, bool(np.any(unknown)))), order)
    found = numbers(formulas, {**values, omega: known, s.V: unknown})
    return np.reshape([np.broadcast_to(x, known.shape) for x in found], (order + 1, -1, *known.shape))


def likelihood(law: Law, values: Values, responses: Any, scores: Any) -> Floats:
    """P(y | u), for normal laws or counts."""
    return np.asarray(numbers([density_of(law)], {**values, **_at_responses(responses), s.u: scores})[0])


def _at_responses(responses: Any) -> Values:
    return {s.y: responses, LOG_FACTORIAL: gammaln(np.abs(responses) + 1)}


def _count_nodes(lower: float, upper: float, degree: int) -> tuple[Floats, Floats]:
    """A sum over large counts is an integral, since its terms change slowly. One fades into the other."""
    counts = np.arange(np.floor(lower), min(upper + 1, _FADE + 9 * _FADE_WIDTH))
    first, last = (2 * np.sqrt(max(end, _FADE - 9 * _FADE_WIDTH)) for end in (lower, upper))
    if last - first > 4 * _MOST_PANELS:
        raise Unsettled("the counts spread too far for their sum; lower the rate or the signal")
    fading = 2 * np.sqrt(_FADE + _FADE_WIDTH * np.arange(-9, 10, 3))
    roots, weights = nodes_between(np.unique(np.clip([*np.arange(first, last + 4, 4), *fading], first, last)), degree)
    nodes = np.concatenate([counts, roots**2 / 4])
    sides = np.repeat([-1, 1], [len(counts), len(roots)])
    weights = np.concatenate([np.ones(len(counts)), weights * roots / 2]) * ndtr(sides * (nodes - _FADE) / _FADE_WIDTH)
    return np.sort(nodes), weights[np.argsort(nodes)]


@dataclass(frozen=True)
class Responses:
    """The `values` of the law's symbols are numbers."""

    kind: type[OverResponses]
    law: Law
    values: Values
    degree: int = 16

    @property
    def _order(self) -> int:
        return _ORDERS.get(self.kind, 0)

    @cached_property
    def corners(self) -> Floats:
        return np.array(numbers(breakpoints(self.law), self.values), dtype=float)

    def mean(self, known: Floats, unknown: Floats) -> tuple[Floats, Floats]:
        """At each q and V, with its error."""
        if not known.any():
            value = self._given(np.zeros((len(known), 1)), known, unknown)[0][:, 0]
            return value, 1e3 * UNIT * np.abs(value)
        deviation, width = np.sqrt(known)[:, None], np.sqrt(unknown)[:, None]
        is_gridded = not has_few_outcomes(self.law) and self.law != MAGNITUDE
        marks = np.tile(np.array([-1, 0, 1] if is_gridded else [-1, -0.5, 0, 0.5, 1]) * _FAR, (len(known), 1))
        near = (np.clip((corner + width * DEVIATIONS) / deviation, -_FAR, _FAR) for corner in self.corners)
        if has_few_outcomes(self.law):
            edges = narrow_edges(self.law, self.values, np.sqrt((known + unknown).max()))
            marks = np.hstack([marks, np.clip(edges / deviation, -_FAR, _FAR)])

        def integrand(z: Floats, rows: Owners) -> Floats:
            return np.asarray(
                self._given(z * deviation[rows], known[rows], unknown[rows]) * numbers([phi(X)], {X: z})[0]
            )

        value, error = integrate(integrand, np.hstack([marks, *near]), 1e-12 if is_gridded else 3e-14)
        # On a grid the slope comes from the kernel's, and cancels as V falls.
        cancelled = UNIT * np.abs(value[0]) * np.sqrt(known / unknown) if is_gridded and self._order else 0
        return value[0], error[0] + cancelled

    def _given(self, fits: Floats, known: Floats, unknown: Floats) -> Floats:
        """The sum over the responses, at a row of ω for each V. Further integrands only draw nodes to narrow parts."""
        if has_few_outcomes(self.law):
            found = few_outcomes(self.law, self.values, fits, unknown[:, None], self._order)
            summed = found[0].min(axis=0) if self.kind is LeastError else self._body(found).sum(axis=0)
            return np.array([summed, found[0, 0] + 1e-3])
        result, furthest = np.empty(fits.shape), _FAR * np.sqrt((known + unknown).max())
        for variance in np.unique(unknown):
            own, least = fits[unknown == variance], max(variance, LEAST_VARIANCE)
            flat = own.ravel()
            sums = self._of_magnitude(flat, least) if self.law == MAGNITUDE else self._on_grids(flat, least, furthest)
            result[unknown == variance] = sums.reshape(own.shape)
        return result[None]

    def _body(self, slopes: Any) -> Floats:
        value = numbers([self.kind.integrand], dict(zip(_SLOPES, slopes, strict=False)))[0]
        return np.where(slopes[0] < _NEGLIGIBLE, 0, value)

    def _of_magnitude(self, known: Floats, variance: float) -> Floats:
        def integrand(responses: Floats, rows: Owners) -> list[Floats]:
            at = {s.y: responses, omega: known[rows, None], s.V: variance}
            return [self._body(numbers(_with_slopes((MAGNITUDE_DENSITY,), self._order), at))]

        return np.asarray(
            integrate(integrand, np.maximum(np.abs(known)[:, None] + variance**0.5 * DEVIATIONS, 0))[0][0]
        )

    def _on_grids(self, known: Floats, variance: float, furthest: float) -> Floats:
        """Values of ω that are near each other share a grid of true scores and one of responses."""
        width, result = variance**0.5, np.empty(len(known))
        narrow = narrow_edges(self.law, self.values, furthest / _FAR)
        blocks = np.floor((known - known.min()) / (6 * _REACH * width))
        for block in np.unique(blocks):
            check_deadline()
            own = known[blocks == block]
            origin = own.min()  # distances from here keep their digits, however small V is
            ends = max(-_REACH * width, -furthest - origin), min(own.max() - origin + _REACH * width, furthest - origin)
            steps, weights = nodes_between(self._score_edges(origin, ends, width, narrow), self.degree)
            at = {s.u: steps[:, None], omega: own - origin, s.V: variance}
            kernels = np.hstack(numbers(_with_slopes((SCORE_DENSITY,), self._order), at)) * weights[:, None]
            responses, their_weights = self._response_nodes(origin + steps)
            if len(responses) * kernels.shape[1] > _MOST_ENTRIES:
                raise Unsettled("the responses spread too far beside their noise for the quadrature")
            found = np.zeros((len(responses), kernels.shape[1]))
            for band, chunk, part in self._bands(origin + steps, responses):
                found[band] += part @ kernels[chunk]
            result[blocks == block] = their_weights @ self._body(np.hsplit(found, self._order + 1))
        return result

    def _spreads(self, scores: Floats) -> Floats:
        """By component: its share, and its centre and deviation on a scale where it is about normal."""
        formulas = [
            part
            for share, family in self.law.components
            for part in (share, *((2 * sp.sqrt(family.args[0]), sp.S.One) if self._counts else family.args))
        ]
        found = numbers(formulas, {**self.values, s.u: scores})
        return np.reshape([np.broadcast_to(x, scores.shape) for x in found], (-1, 3, *scores.shape)).swapaxes(0, 1)

    @property
    def _counts(self) -> bool:
        return isinstance(self.law.families[0], Poisson)

    def _score_edges(self, origin: float, ends: tuple[float, float], width: float, narrow: Floats) -> Floats:
        """Panels over which neither the kernel nor the response's law moves far."""
        edges = np.linspace(*ends, int(np.ceil((ends[1] - ends[0]) / (3 * width))) + 1)
        edges = np.union1d(edges, np.clip(np.append(self.corners, narrow) - origin, *ends))
        while len(edges) < _MOST_PANELS:
            inner = edges[:-1, None] + np.diff(edges)[:, None] * np.linspace(1e-6, 1 - 1e-6, 9)
            shares, centres, deviations = self._spreads(origin + inner)
            shifts = np.abs(np.diff(centres)) / np.minimum(deviations[..., 1:], deviations[..., :-1])
            moves = (shifts + 6 * np.abs(np.diff(np.log(deviations))) + 12 * np.abs(np.diff(shares))).max(axis=0)
            # A move that is crowded into one part of a panel shows a bend.
            is_coarse = (moves.sum(axis=1) > 4) | (np.ptp(moves, axis=1) > 0.12)
            if not is_coarse.any():
                return edges
            edges = np.union1d(edges, inner[is_coarse, 4])
        raise Unsettled("the response's law moves too fast with the score for the quadrature")

    def _ranges(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """By component and score: the least and the greatest response that counts, and the deviation."""
        _, centres, deviations = self._spreads(scores)
        lower, upper = (centres + side * (_REACH + 1 + 3 * self._counts) * deviations for side in (-1, 1))
        return (
            ((np.maximum(lower, 0) / 2) ** 2, (upper / 2) ** 2, deviations)
            if self._counts
            else (lower, upper, deviations)
        )

    def _response_nodes(self, scores: Floats) -> tuple[Floats, Floats]:
        lower, upper, deviations = (part.ravel() for part in self._ranges(scores))
        if not np.isfinite(upper - lower).all() or not (deviations > 0).all():
            raise Unsettled("the response's law has no density at some scores")
        if self._counts:
            return _count_nodes(lower.min(), upper.max(), self.degree)
        edges = [lower.min()]
        while (is_ahead := upper > edges[-1]).any() and len(edges) < _MOST_PANELS:
            edges.append(edges[-1] + np.maximum(4 * deviations, lower - edges[-1])[is_ahead].min())
        if len(edges) == _MOST_PANELS:
            raise Unsettled("the responses spread too far beside their noise for the quadrature")
        return nodes_between(np.array(edges), self.degree)

    def _bands(self, scores: Floats, responses: Floats) -> Iterator[tuple[slice, slice, Floats]]:
        """The likelihood's matrix, in the parts where it is not negligible."""
        lower, upper, _ = self._ranges(scores)
        for index, component in enumerate(self.law.components):
            for chunk in (slice(start, start + _CHUNK) for start in range(0, len(scores), _CHUNK)):
                band = slice(*np.searchsorted(responses, [lower[index, chunk].min(), upper[index, chunk].max()]))
                part = likelihood(Law((component,)), self.values, responses[band, None], scores[chunk])
                yield band, chunk, np.broadcast_to(part, (len(responses[band]), len(scores[chunk])))
