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

Large counts, or a small noise, make the likelihood far sharper than the kernel, and need very many scores. The kernel
is then applied in two steps, since its variances add. The first step, with at most a third of V, gives a *softened*
likelihood that is smooth and serves every ω and many V. The second needs only the trapezoid rule on a few scores.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.special import gammaln, ndtr
from sympy import Expr, Symbol

from derive.calculus.counts import LOG_FACTORIAL, Poisson
from derive.calculus.families import X
from derive.calculus.laws import Law
from derive.formulas.special import phi
from derive.posterior.likelihoods import (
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
    magnitude,
    magnitude_density,
    omega,
    score_density,
    steady_growth,
)
from derive.problems import symbols as s
from numerics.evaluation.numbers import Values, numbers
from numerics.posterior.blurred import DEVIATIONS, LEAST_VARIANCE, TOLERANCE
from numerics.posterior.landmarks import narrow_edges
from numerics.quadrature.panels import Owners, integrate, nodes_between
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import OutOfTime, Unsettled, check_deadline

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
# Where Z is known to be smooth, a panel of responses may span so many deviations of the kernel, and the slope of the
# response's mean may grow across it by this share.
_SMOOTH_SPAN = 2.5
_SMOOTH_GROWTH = 0.6
# For a softened likelihood: its step in deviations of its kernel times the degree, the most scores or responses that
# it may have, and how many times fewer than the law's own its scores must be.
_SOFT_STEP = 8.3
_MOST_SOFT_SCORES = 2000
_LEAST_SAVING = 5
# Where two components cross, their posterior chances change faster than either law, so panels are this much shorter.
_FINER_FOR_MIXTURES = 3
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


def _count_nodes(edges: Floats, degree: int) -> tuple[Floats, Floats]:
    """Nodes and weights for a sum over the counts between the `edges` of some panels in 2√count.

    Over large counts the terms change slowly, so their sum is an integral. It is taken in 2√count, where a Poisson law
    has the deviation 1. A normal distribution function fades the sum out and the integral in.
    """
    lower, upper = (np.maximum(edges[[0, -1]], 0) / 2) ** 2
    counts = np.arange(np.floor(lower), min(upper + 1, _FADE + 9 * _FADE_WIDTH))
    first, last = (2 * np.sqrt(max(end, _FADE - 9 * _FADE_WIDTH)) for end in (lower, upper))
    fading = 2 * np.sqrt(_FADE + _FADE_WIDTH * np.arange(-9, 10, 3))
    roots, weights = nodes_between(np.unique(np.clip([*edges, *fading], first, last)), degree)
    nodes = np.concatenate([counts, roots**2 / 4])
    sides = np.repeat([-1, 1], [len(counts), len(roots)])
    weights = np.concatenate([np.ones(len(counts)), weights * roots / 2]) * ndtr(sides * (nodes - _FADE) / _FADE_WIDTH)
    return nodes, weights


@dataclass(frozen=True)
class Responses:
    """One `kind` of mean for the `law` of y given u, at numerical `values` of its symbols.

    `degree` is that of the rules on the grids of scores and responses, and `tolerance` that of the mean over ω.
    """

    kind: type[OverResponses]
    law: Law
    values: Values
    degree: int = 16
    tolerance: float = TOLERANCE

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
        is_gridded = not has_few_outcomes(self.law) and self.law != magnitude()

        def integrand(z: Floats, rows: Owners) -> Floats:
            summed = self._summed(z * deviation[rows], known[rows], unknown[rows])
            return np.asarray(summed * numbers([phi(X)], {X: z})[0])

        tolerance = max(self.tolerance, 1e-12) if is_gridded else self.tolerance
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
            if self.law == magnitude():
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
            return [self._body(numbers(_with_slopes((magnitude_density(),), self._order), at))]

        edges = np.maximum(np.abs(fits)[:, None] + variance**0.5 * DEVIATIONS, 0)
        (value,), _ = integrate(integrand, edges)
        return np.asarray(value)

    def _on_grids(self, fits: Floats, variance: float, furthest: float) -> Floats:
        """The sum over normal or Poisson responses at each ω, with no true score beyond ±`furthest`.

        Values of ω that are near each other form a block, which shares a grid of true scores and one of responses.
        """
        first_part = 4.0 ** np.floor(np.log2(variance / 3) / 2)
        softened = _softened(self.law, tuple(self.values.items()), self.degree, first_part, float(f"{furthest:.6g}"))
        if softened is not None:
            kernels = self._kernels(softened.scores, fits, variance - first_part)
            return np.asarray(softened.response_weights @ self._body(softened.likelihood @ kernels))
        width = variance**0.5
        result = np.empty(len(fits))
        narrow = narrow_edges(self.law, self.values, furthest / _FAR)
        order = np.argsort(fits)
        blocks = np.floor((fits[order] - fits.min()) / (6 * _REACH * width))
        for block in np.unique(blocks):
            places = order[blocks == block]
            origin = fits[places[0]]  # distances from here keep their digits, however small V is
            own = fits[places] - origin
            lower = max(-_REACH * width, -furthest - origin)
            upper = min(own[-1] + _REACH * width, furthest - origin)
            rule = nodes_between(self._score_edges(origin, lower, upper, width, narrow), self.degree)
            responses, response_weights = self._response_nodes(origin + rule[0], width)
            if len(responses) * (self._order + 1) * len(own) > _MOST_ENTRIES:
                raise Unsettled("the responses spread too far beside their noise for the quadrature")
            result[places] = response_weights @ self._body(self._marginals(origin, rule, responses, own, variance))
        return result

    def _kernels(self, scores: Floats, fits: Floats, variance: float) -> Floats:
        """The kernel and its derivatives, by order, score and ω."""
        at = {s.u: scores[:, None], omega: fits, s.V: variance}
        return np.array(numbers(_with_slopes((score_density(),), self._order), at))

    def _marginals(
        self, origin: float, rule: tuple[Floats, Floats], responses: Floats, fits: Floats, variance: float
    ) -> Floats:
        """Z and its derivatives, by order, response and ω. The `rule`'s scores and the sorted ω are from the origin."""
        steps, weights = rule
        reach = (_REACH + 1) * variance**0.5
        slopes = np.zeros((self._order + 1, len(responses), len(fits)))
        for chunk, parts in self._bands(origin + steps, responses):
            check_deadline()
            near = slice(*np.searchsorted(fits, [steps[chunk].min() - reach, steps[chunk].max() + reach]))
            kernels = self._kernels(steps[chunk], fits[near], variance)
            for band, part in parts:
                slopes[:, band, near] += part * weights[chunk] @ kernels
        return slopes

    def softened(self, variance: float, furthest: float) -> "_Softened | None":
        """The likelihood after a kernel of this variance, or None if that would save no work."""
        width = variance**0.5
        step = _SOFT_STEP / self.degree * width
        count = int(2 * furthest / step)
        if count > _MOST_SOFT_SCORES:
            return None
        narrow = narrow_edges(self.law, self.values, furthest / _FAR)
        rule = nodes_between(self._score_edges(0, -furthest, furthest, width, narrow), self.degree)
        if len(rule[0]) < _LEAST_SAVING * count:
            return None
        responses, response_weights = self._response_nodes(rule[0], 3**0.5 * width)
        if len(responses) > _MOST_SOFT_SCORES:
            return None
        scores = step * (np.arange(count + 1) - count / 2)
        (marginals,) = self._marginals(0, rule, responses, scores, variance)
        return _Softened(scores, step * marginals, response_weights)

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
        """By component and score: the least and the greatest response that is not negligible, and the deviation.

        They are on the scale of `_spreads`.
        """
        _, centres, deviations = self._spreads(scores)
        reach = _REACH + 4 if self._is_of_counts else _REACH + 1  # small counts are far from normal
        return centres - reach * deviations, centres + reach * deviations, deviations

    def _smooth_lengths(self, scores: Floats, width: float) -> Floats:
        """By component and score, a length of responses over which a kernel of this `width` makes Z smooth."""
        lengths = []
        for component in self.law.components:
            slope, rate, mean = numbers(
                [*steady_growth(component), component.family.args[0]], {**self.values, s.u: scores}
            )
            length = np.abs(slope) / np.maximum(1 / (_SMOOTH_SPAN * width), np.abs(rate) / _SMOOTH_GROWTH)
            if self._is_of_counts:  # on the scale 2√y
                length = length / np.sqrt(mean + 1)
            lengths.append(np.broadcast_to(length, scores.shape))
        return np.array(lengths)

    def _response_nodes(self, scores: Floats, width: float) -> tuple[Floats, Floats]:
        """Sorted nodes and their weights for the sum over the responses to these scores, for a kernel's `width`."""
        lower, upper, deviations = self._ranges(scores)
        if not np.isfinite(upper - lower).all() or not (deviations > 0).all():
            raise Unsettled("the response's law has no density at some scores")
        lengths = np.maximum(4 * deviations, self._smooth_lengths(scores, width))
        if len(self.law.components) > 1:
            lengths /= _FINER_FOR_MIXTURES
        # The laws at the scores of one panel are taken together.
        lower, lengths = (part.reshape(-1, self.degree).min(axis=1) for part in (lower, lengths))
        upper = upper.reshape(-1, self.degree).max(axis=1)
        edges = [lower.min()]
        while (is_ahead := upper > edges[-1]).any():
            if len(edges) > _MOST_PANELS:
                raise Unsettled("the responses spread too far beside their noise for the quadrature")
            # A panel has the least length among the laws that it meets, or else spans the gap to the next law.
            edges.append(edges[-1] + np.maximum(lengths, lower - edges[-1])[is_ahead].min())
        nodes, weights = (_count_nodes if self._is_of_counts else nodes_between)(np.array(edges), self.degree)
        return np.sort(nodes), weights[np.argsort(nodes)]

    def _bands(self, scores: Floats, responses: Floats) -> Iterator[tuple[slice, list[tuple[slice, Floats]]]]:
        """The blocks of the matrix P(y | u) that are not negligible.

        Each slice of the scores comes with its components' blocks, and each block after its slice of the responses.
        """
        lower, upper, _ = self._ranges(scores)
        starts = np.arange(0, len(scores), _CHUNK)
        on_the_scale = 2 * np.sqrt(responses) if self._is_of_counts else responses
        firsts = np.searchsorted(on_the_scale, np.minimum.reduceat(lower, starts, axis=1)).T
        lasts = np.searchsorted(on_the_scale, np.maximum.reduceat(upper, starts, axis=1)).T
        laws = [Law((component,)) for component in self.law.components]
        for place in np.flatnonzero((lasts > firsts).any(axis=1)):
            chunk = slice(starts[place], starts[place] + _CHUNK)
            bands = map(slice, firsts[place], lasts[place])
            parts = [
                (band, likelihood(law, self.values, responses[band, None], scores[chunk]))
                for law, band in zip(laws, bands, strict=True)
            ]
            yield chunk, parts


class _Softened(NamedTuple):
    """The `likelihood` after a part of the kernel, by response and score, times the step between the `scores`."""

    scores: Floats
    likelihood: Floats
    response_weights: Floats


@lru_cache(maxsize=8)
def _softened(
    law: Law, values: tuple[tuple[Symbol, Any], ...], degree: int, variance: float, furthest: float
) -> _Softened | None:
    try:
        return Responses(OverResponses, law, dict(values), degree).softened(variance, furthest)
    except OutOfTime:
        raise
    except Unsettled:  # the blocks of ω have shorter ranges of scores, on which the quadrature may still work
        return None
