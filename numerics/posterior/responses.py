"""The information, the entropy and the least error of a response y, by quadrature in float64, for the Bayes equations.

The Bayes equations give the least error that any estimator can reach in the high-dimensional limit. The responses enter
them through means that seldom have a closed form, and `Responses` computes those.

A sample's true score, its linear predictor under the true weights, is u = ω + √V·S. Its posterior mean given the other
samples is ω ~ N(0, q), and S is standard normal. Given ω, a response has the probability or density
Z(y | ω) = E P(y | u). Each kind of mean is a formula in Z and its derivatives in ω, summed over y and averaged over ω:

    the Fisher information J    E Σ_y (∂Z/∂ω)²/Z
    `SecondOrder`               E Σ_y (∂²Z/∂ω²)²/Z, which gives J's growth from q = 0 if y is even in u
    the entropy                 -E Σ_y Z·log Z
    the least error             E min_y Z, for two labels

For example, the labels y = sign(u) have Z(±1 | ω) = Φ(±ω/√V), so J is the mean over ω of φ²/(V·Φ·(1 - Φ)) at ω/√V.
In the code `known` is q and `unknown` is V, and `fits` are values of ω.

The sum over y is taken in one of three ways. A response with few outcomes has a formula for each Z. So has y = |u|,
which leaves one integral over y. For normal and Poisson laws, Z is itself an integral over u: the likelihood on a grid
of responses and scores is multiplied by the "kernel", the density of u given ω. Every integral is cut into
subintervals, called panels, and each gets a Gauss rule.
"""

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

# The constants here are tuned values. In standard deviations, these say how far out the mean over ω goes, and how far
# the kernel reaches.
_FAR = 8.4
_REACH = 8.0
# Limits on the panels of one grid, and on the entries of the matrix of Z by response and ω.
_MOST_PANELS = 4000
_MOST_ENTRIES = 3e7
# The likelihood is computed for so many scores at a time.
_CHUNK = 96
# The sum over counts fades into an integral around this count, over about this width.
_FADE = 50
_FADE_WIDTH = 2
# Limits on a panel of scores: how far the law may move across it, and how unevenly across its eighths.
_LONGEST_MOVE = 4
_MOST_UNEVEN = 0.12
# The highest derivative of Z that each kind of mean needs.
_ORDERS = {Information: 1, SecondOrder: 2}
_SLOPES = (Z, Z_SLOPE, Z_BEND)
# A smaller Z adds nothing, and is not divided by.
_NEGLIGIBLE = 1e-280


@lru_cache(maxsize=256)
def _with_slopes(formulas: tuple[Expr, ...], order: int) -> tuple[Expr, ...]:
    """The formulas, and then their derivatives in ω up to that order."""
    return tuple(formula.diff(omega, k) for k in range(order + 1) for formula in formulas)


def few_outcomes(law: Law, values: Values, known: Floats, unknown: Any, order: int) -> Floats:
    """Z and its derivatives, by order, outcome and ω. Here `known` holds the values of ω, and `unknown` is V."""
    formulas = _with_slopes(tuple(chances(law, bool(np.any(unknown)))), order)
    found = numbers(formulas, {**values, omega: known, s.V: unknown})
    return np.reshape([np.broadcast_to(x, known.shape) for x in found], (order + 1, -1, *known.shape))


def likelihood(law: Law, values: Values, responses: Any, scores: Any) -> Floats:
    """P(y | u), for normal laws or counts."""
    return np.asarray(numbers([density_of(law)], {**values, **_at_responses(responses), s.u: scores})[0])


def _at_responses(responses: Any) -> Values:
    return {s.y: responses, LOG_FACTORIAL: gammaln(np.abs(responses) + 1)}


def _count_nodes(lower: float, upper: float, degree: int) -> tuple[Floats, Floats]:
    """Nodes and weights for a sum over the counts from `lower` to `upper`.

    Over large counts the terms change slowly, so their sum is an integral. It is taken in 2√count, where a Poisson law
    has the deviation 1. A normal distribution function fades the sum out and the integral in.
    """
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
    """One `kind` of mean for the `law` of y given u, at numerical `values` of its symbols.

    `degree` is that of the rules on the grids of scores and responses.
    """

    kind: type[OverResponses]
    law: Law
    values: Values
    degree: int = 16

    @property
    def _order(self) -> int:
        return _ORDERS.get(self.kind, 0)

    @cached_property
    def corners(self) -> Floats:
        """The scores at which the law has a kink or a jump."""
        return np.array(numbers(breakpoints(self.law), self.values), dtype=float)

    def mean(self, known: Floats, unknown: Floats) -> tuple[Floats, Floats]:
        """The mean and its error, at each pair of q and V."""
        if not known.any():  # ω is 0, so there is nothing to integrate, and the error is an allowance for rounding
            value = self._summed(np.zeros((len(known), 1)), known, unknown)[0][:, 0]
            return value, 1e3 * UNIT * np.abs(value)
        deviation = np.sqrt(known)[:, None]
        is_gridded = not has_few_outcomes(self.law) and self.law != MAGNITUDE

        def integrand(z: Floats, rows: Owners) -> Floats:
            summed = self._summed(z * deviation[rows], known[rows], unknown[rows])
            return np.asarray(summed * numbers([phi(X)], {X: z})[0])

        tolerance = 1e-12 if is_gridded else 3e-14
        (value, *_), (error, *_) = integrate(integrand, self._fit_edges(known, unknown, is_gridded), tolerance)
        if is_gridded and self._order > 0:  # the slope comes from the kernel's, and cancels as V falls
            error = error + UNIT * np.abs(value) * np.sqrt(known / unknown)
        return value, error

    def _fit_edges(self, known: Floats, unknown: Floats, is_gridded: bool) -> Floats:
        """The edges of the panels for the mean over ω, in units of √q, with a row for each pair of q and V.

        Some are evenly spaced. More are put where P(y | u) changes quickly in u: round a narrow peak, and at the
        multiples `DEVIATIONS` of √V from each kink or jump.
        """
        deviation = np.sqrt(known)[:, None]
        width = np.sqrt(unknown)[:, None]
        even = np.array([-1, 0, 1] if is_gridded else [-1, -0.5, 0, 0.5, 1]) * _FAR
        edges = [np.tile(even, (len(known), 1))]
        if has_few_outcomes(self.law):
            narrow = narrow_edges(self.law, self.values, np.sqrt((known + unknown).max()))
            edges.append(np.clip(narrow / deviation, -_FAR, _FAR))
        edges += [np.clip((corner + width * DEVIATIONS) / deviation, -_FAR, _FAR) for corner in self.corners]
        return np.hstack(edges)

    def _summed(self, fits: Floats, known: Floats, unknown: Floats) -> Floats:
        """The sum over the responses, at a row of ω for each V, as the first of one or two integrands.

        The second integrand, an outcome's probability, serves only to draw the adaptive rule's nodes to narrow parts.
        """
        if has_few_outcomes(self.law):
            slopes = few_outcomes(self.law, self.values, fits, unknown[:, None], self._order)
            by_outcome = slopes[0]
            if self.kind is LeastError:
                summed = by_outcome.min(axis=0)
            else:
                summed = self._body(slopes).sum(axis=0)
            # The 1e-3 keeps the second integrand away from 0, where a relative tolerance would be hard to meet.
            return np.array([summed, by_outcome[0] + 1e-3])
        result = np.empty(fits.shape)
        furthest = _FAR * np.sqrt((known + unknown).max())
        for variance in np.unique(unknown):
            own = fits[unknown == variance]
            least = max(variance, LEAST_VARIANCE)
            if self.law == MAGNITUDE:
                sums = self._of_magnitude(own.ravel(), least)
            else:
                sums = self._on_grids(own.ravel(), least, furthest)
            result[unknown == variance] = sums.reshape(own.shape)
        return result[None]

    def _body(self, slopes: Any) -> Floats:
        """The formula that is summed over the responses, from Z and its derivatives."""
        (value,) = numbers([self.kind.integrand], dict(zip(_SLOPES, slopes, strict=False)))
        return np.where(slopes[0] < _NEGLIGIBLE, 0, value)

    def _of_magnitude(self, fits: Floats, variance: float) -> Floats:
        """The integral over the response y = |u|, at each ω."""

        def integrand(responses: Floats, rows: Owners) -> list[Floats]:
            at = {s.y: responses, omega: fits[rows, None], s.V: variance}
            return [self._body(numbers(_with_slopes((MAGNITUDE_DENSITY,), self._order), at))]

        edges = np.maximum(np.abs(fits)[:, None] + variance**0.5 * DEVIATIONS, 0)
        (value,), _ = integrate(integrand, edges)
        return np.asarray(value)

    def _on_grids(self, fits: Floats, variance: float, furthest: float) -> Floats:
        """The sum over normal or Poisson responses at each ω, with no true score beyond ±`furthest`.

        Values of ω that are near each other form a block, which shares a grid of true scores and one of responses.
        """
        width = variance**0.5
        result = np.empty(len(fits))
        narrow = narrow_edges(self.law, self.values, furthest / _FAR)
        blocks = np.floor((fits - fits.min()) / (6 * _REACH * width))
        for block in np.unique(blocks):
            check_deadline()
            own = fits[blocks == block]
            origin = own.min()  # distances from here keep their digits, however small V is
            lower = max(-_REACH * width, -furthest - origin)
            upper = min(own.max() - origin + _REACH * width, furthest - origin)
            steps, weights = nodes_between(self._score_edges(origin, lower, upper, width, narrow), self.degree)
            at = {s.u: steps[:, None], omega: own - origin, s.V: variance}
            # A row for each score, and a column for each order of derivative and each ω.
            kernels = np.hstack(numbers(_with_slopes((SCORE_DENSITY,), self._order), at)) * weights[:, None]
            _, columns = kernels.shape
            responses, response_weights = self._response_nodes(origin + steps)
            if len(responses) * columns > _MOST_ENTRIES:
                raise Unsettled("the responses spread too far beside their noise for the quadrature")
            slopes = np.zeros((len(responses), columns))
            for band, chunk, part in self._bands(origin + steps, responses):
                slopes[band] += part @ kernels[chunk]
            result[blocks == block] = response_weights @ self._body(np.hsplit(slopes, self._order + 1))
        return result

    def _spreads(self, scores: Floats) -> Floats:
        """The mixing probability (`share`), centre and standard deviation of each component of P(y | u), by score.

        They are on a scale where the response is about normal. For counts that is 2√y, on which the deviation is 1.
        """
        formulas = []
        for share, family in self.law.components:
            if self._is_of_counts:
                formulas += [share, 2 * sp.sqrt(family.args[0]), sp.S.One]
            else:
                formulas += [share, *family.args]
        found = numbers(formulas, {**self.values, s.u: scores})
        return np.reshape([np.broadcast_to(x, scores.shape) for x in found], (-1, 3, *scores.shape)).swapaxes(0, 1)

    @property
    def _is_of_counts(self) -> bool:
        return isinstance(self.law.families[0], Poisson)

    def _score_edges(self, origin: float, lower: float, upper: float, width: float, narrow: Floats) -> Floats:
        """The edges of panels in u - origin, over which neither the kernel nor the response's law moves far.

        `width` is the kernel's deviation, and `narrow` has the scores around the law's narrow humps.
        """
        edges = np.linspace(lower, upper, int(np.ceil((upper - lower) / (3 * width))) + 1)
        edges = np.union1d(edges, np.clip(np.append(self.corners, narrow) - origin, lower, upper))
        while len(edges) < _MOST_PANELS:
            # Nine points cut each panel into eighths. They stay just inside it, since the law may jump at an edge.
            inner = edges[:-1, None] + np.diff(edges)[:, None] * np.linspace(1e-6, 1 - 1e-6, 9)
            shares, centres, deviations = self._spreads(origin + inner)
            shifts = np.abs(np.diff(centres)) / np.minimum(deviations[..., 1:], deviations[..., :-1])
            # A change of the spread or of the mixing probability counts as so many deviations of shift.
            moves = (shifts + 6 * np.abs(np.diff(np.log(deviations))) + 12 * np.abs(np.diff(shares))).max(axis=0)
            # A move that is crowded into one part of a panel shows a bend.
            is_coarse = (moves.sum(axis=1) > _LONGEST_MOVE) | (np.ptp(moves, axis=1) > _MOST_UNEVEN)
            if not is_coarse.any():
                return edges
            midpoints = inner[is_coarse, 4]
            edges = np.union1d(edges, midpoints)
        raise Unsettled("the response's law moves too fast with the score for the quadrature")

    def _ranges(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """By component and score: the least and the greatest response that is not negligible, and the deviation."""
        _, centres, deviations = self._spreads(scores)
        reach = _REACH + 4 if self._is_of_counts else _REACH + 1  # small counts are far from normal
        lower, upper = (centres + side * reach * deviations for side in (-1, 1))
        if self._is_of_counts:
            return (np.maximum(lower, 0) / 2) ** 2, (upper / 2) ** 2, deviations
        return lower, upper, deviations

    def _response_nodes(self, scores: Floats) -> tuple[Floats, Floats]:
        """Nodes and weights for the sum over all the responses that these scores can give."""
        lower, upper, deviations = (part.ravel() for part in self._ranges(scores))
        if not np.isfinite(upper - lower).all() or not (deviations > 0).all():
            raise Unsettled("the response's law has no density at some scores")
        if self._is_of_counts:
            return _count_nodes(lower.min(), upper.max(), self.degree)
        edges = [lower.min()]
        while len(edges) < _MOST_PANELS:
            is_ahead = upper > edges[-1]
            if not is_ahead.any():
                return nodes_between(np.array(edges), self.degree)
            # A panel spans four deviations of the narrowest law that it meets, or else the gap to the next law.
            edges.append(edges[-1] + np.maximum(4 * deviations, lower - edges[-1])[is_ahead].min())
        raise Unsettled("the responses spread too far beside their noise for the quadrature")

    def _bands(self, scores: Floats, responses: Floats) -> Iterator[tuple[slice, slice, Floats]]:
        """The blocks of the matrix P(y | u) that are not negligible, each after its slices of responses and scores."""
        lower, upper, _ = self._ranges(scores)
        for index, component in enumerate(self.law.components):
            for start in range(0, len(scores), _CHUNK):
                chunk = slice(start, start + _CHUNK)
                band = slice(*np.searchsorted(responses, [lower[index, chunk].min(), upper[index, chunk].max()]))
                part = likelihood(Law((component,)), self.values, responses[band, None], scores[chunk])
                yield band, chunk, np.broadcast_to(part, (len(responses[band]), len(scores[chunk])))
