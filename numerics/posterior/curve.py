"""Finds all the stable roots of the Bayes equations, by tracing the curve on which they lie.

These equations give the least error of any estimator of a generalised linear model's weights, in high dimensions:

    V = E Λ·mmse(1/(q̂Λ)),   q̂ = δ·J(V).

δ is the samples per feature, and Λ an eigenvalue of the features' covariance. Each weight is in effect observed through
normal noise of the variance 1/(q̂Λ), and mmse is its least mean square error at that noise. V is the posterior variance
of a sample's linear predictor, and J is a response's Fisher information about that predictor.

There can be several roots. The least error belongs to the stable root of least free energy, and message passing stops
at the root of least q̂, so none may be missed. Newton's method would find only one. But each q̂ gives V explicitly, and
is a root for exactly one δ, namely q̂/J(V). So the module traces the curve

    height(x) = log δ = x - log J,   where x = log q̂.

The roots at a given δ are where the height equals log δ, and a root is stable where the curve rises. For example, a
curve that rises, falls and rises again has two stable roots for each δ between its two *turns* (local extrema). Each
end of the curve can be a root too. At q̂ = 0 nothing is learnt (`BLIND`), and at q̂ = ∞ the error V is 0 (`EXACT`).

The curve is fitted by Chebyshev polynomials, one *piece* for each interval of x. It is analytic, so a piece whose
coefficients have died away is taken to hide no turn.

The curve can turn where the noise is comparable to a length of the prior, such as a component's width or the gap
between two atoms. So the scan starts where the noise is far above all those lengths. It goes on until the noise is far
below them, or until an upper bound on J excludes further roots. It is then extended until the curve has settled on its
known behaviour at each end.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sympy import Expr, Symbol

from derive.posterior.landscape import Landscape, RootPlace
from derive.posterior.likelihoods import OverResponses, breakpoints
from derive.problems import symbols as s
from numerics.evaluation.numbers import numbers
from numerics.posterior.means import FINE, ROUGH, Means, outermost
from numerics.posterior.pieces import Piece, nodes_in
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled

ROUGHNESS = 1e-7
"""The most by which a piece may differ from the curve."""

# The constants from here on are tuned values. These are lengths in x: of a new piece, of a cautious step, and of a
# piece that is too narrow to be halved again.
_WIDTH = 2.0
_SHORT_STEP = 0.5
_NARROWEST = 0.1
# The curve is not followed beyond this |x|.
_FURTHEST = 140.0
# An end has settled once its height and its slope are this close to their limits.
_SETTLED = 0.03
# An end that is no root must clear the level of δ by this much.
_CLEAR = 10 * ROUGHNESS
# Where only atoms are left to learn, δ has begun its plunge to 0 once the slope is below this.
_PLUNGING_SLOPE = -3
# The scan goes this far beyond the last x at which the bound on J allows a root.
_PAST_THE_BOUND = 0.01
# Turns and roots are bracketed among each piece's samples, and then placed by at most so many steps of Newton's method.
_NEWTON_STEPS = 40
_CONVERGED = 1e-11
# These are values of (a length of the prior)² / (the noise's variance). Below _UNSEEN the noise hides the prior. Above
# the other two, the gaps between its components and their widths show clearly.
_UNSEEN = 0.02
_GAP_RESOLVED = 150
_WIDTH_RESOLVED = 2000
_FAILED = "the posterior means could not be integrated along the curve of the roots"


class StableRoot(NamedTuple):
    """A stable root near `x`, with the curve's `slope` there and the number of `turns` of the curve before it."""

    place: RootPlace
    x: float
    slope: float
    turns: int


class _CurvePoint(NamedTuple):
    """A point of the curve: x = log q̂, and the height log δ."""

    x: float
    height: float


@dataclass(frozen=True, eq=False)
class RootCurve:
    """The curve at some `values` of the parameters. It grows as roots further out are asked for.

    The `landscape` has the formulas in q̂. Its field `unknown` is V, and `start` is V at q̂ = 0. Its `information` is
    J, which rises from `least_information` and stays below `bound`.
    """

    landscape: Landscape
    values: dict[Symbol, float]
    _pieces: list[Piece] = field(default_factory=list)
    _turns: list[_CurvePoint] = field(default_factory=list)
    _samples: list[Floats] = field(default_factory=list)
    """Closely spaced values of x along the whole curve, and the heights there."""
    _energies: dict[tuple[RootPlace, float], Floats] = field(default_factory=dict)

    def means(self, x: Floats, degree: int = FINE) -> Means:
        """An evaluator of formulas at these points of the curve."""
        return Means({**self.values, s.q_hat: np.exp(x)}, len(x), degree)

    def heights(self, means: Means) -> tuple[Floats, Floats]:
        """log δ and its errors, by quadrature, at the points of `means`."""
        information, error = means(self.landscape.information)
        return np.log(means.values[s.q_hat] / information), error / np.abs(information)

    def _unknown(self, x: float) -> float:
        """The error V at a point of the curve."""
        (value,), _ = self.means(np.array([x]), ROUGH)(self.landscape.unknown)
        return float(value)

    def constant(self, formula: Expr) -> tuple[float, float]:
        """The value and the error of a formula that does not depend on q̂."""
        (value,), (error,) = Means(self.values)(formula)
        return float(value), float(error)

    @cached_property
    def _limits(self) -> dict[RootPlace, tuple[float, float]]:
        """For each end of the curve that can be a root, the limit of δ there and its error."""
        roots = self.landscape.roots
        return {place: self.constant(root.limit) for place, root in roots.items() if place is not RootPlace.FINITE}

    @cached_property
    def _prior_lengths(self) -> tuple[Floats, Floats]:
        """The prior's widths and the gaps between its components, squared and over the noise's variance at q̂ = 1.

        A *blurred law* is the law of a weight plus its normal noise.
        """
        widths = np.empty(0)
        gaps = np.empty(0)
        for law in self.means(np.zeros(1)).blurred_laws(self.landscape.unknown):
            own_widths, own_gaps = law.lengths()
            widths = np.append(widths, own_widths**2 / law.noise)
            gaps = np.append(gaps, own_gaps**2 / law.noise)
        if RootPlace.EXACT in self._limits and not widths.any() and not gaps.all():
            raise Unsettled("two atoms of the prior coincide here; give them as one")
        return widths[widths > 0], gaps[gaps > 0]

    @cached_property
    def _bottom(self) -> float:
        """The x at which the scan starts. Below it the prior is unseen, and V is close to its value at q̂ = 0."""
        start, _ = self.constant(self.landscape.start)
        x = float(np.log(_UNSEEN / max(start, *np.concatenate([[0], *self._prior_lengths]))))
        while x > -_FURTHEST and self._unknown(x) < (1 - 2 * _UNSEEN) * start:
            x -= _WIDTH
        return x

    @cached_property
    def _top(self) -> float:
        """The x that the scan must reach if J has no bound.

        Beyond it, the noise on a weight is far below every length of the prior. Also √V is far below every length of
        the response's law, such as the distance between two of its jumps.
        """
        widths, gaps = self._prior_lengths
        means = self.means(np.array([self._bottom]))
        information = self.landscape.information
        lengths = [np.ravel(part) for law in means.blurred_laws(information) for part in law.lengths()]
        for mean in outermost(information):
            if isinstance(mean, OverResponses):
                lengths.append(np.diff(np.sort(numbers(breakpoints(mean.law), self.values))))
        start, _ = self.constant(self.landscape.start)
        squares = np.concatenate([[start], *(each**2 for each in lengths)])
        x = float(np.log(max([np.exp(self._bottom), *(_WIDTH_RESOLVED / widths), *(_GAP_RESOLVED / gaps)])))
        while x < _FURTHEST and self._unknown(x) * _WIDTH_RESOLVED > squares[squares > 0].min():
            x += _SHORT_STEP
        return x

    @cached_property
    def _bound(self) -> float:
        """The upper bound on J. It is infinite only where the derivation knows how J grows."""
        bound, error = self.constant(self.landscape.bound)
        if not (self.landscape.bound.is_infinite or error < 1e-3 * bound < np.inf):
            raise Unsettled("a sample's information has no bound here, and exact recovery is not derived for it")
        return bound

    def _scanned(self, x: Floats) -> Floats:
        """The heights at some points, by the rough rules unless those leave too large an error."""
        for degree in (ROUGH, FINE):
            heights, errors = self.heights(self.means(x, degree))
            if (errors < ROUGHNESS / 10).all() and np.isfinite(heights).all():
                return heights
        raise Unsettled(_FAILED)

    def _fitted(self, lower: float, upper: float) -> list[Piece]:
        """Pieces that cover an interval of x, which is halved until each piece's last coefficients are negligible."""
        piece = Piece.through(lower, upper, self._scanned(nodes_in(lower, upper)))
        if piece.tail < ROUGHNESS / 10:
            return [piece]
        if upper - lower < _NARROWEST:
            raise Unsettled(_FAILED)
        middle = (lower + upper) / 2
        return self._fitted(lower, middle) + self._fitted(middle, upper)

    def _add(self, lower: float, upper: float) -> None:
        """Extend the curve over an interval of x, and find all its turns again."""
        if max(-lower, upper) > _FURTHEST:
            raise Unsettled("the root lies too far out, or delta is too close to a threshold")
        self._pieces[:] = sorted([*self._pieces, *self._fitted(lower, upper)], key=lambda piece: piece.lower)
        self._samples[:] = map(_joined, zip(*(piece.samples() for piece in self._pieces), strict=True))
        x, heights = self._samples
        rises = np.diff(heights) > 0
        self._turns[:] = [self._turn(x[k], x[k + 2]) for k in np.flatnonzero(rises[1:] != rises[:-1])]

    def _at(self, x: float) -> list[float]:
        """The fitted log δ at x, and its first two derivatives."""
        return next((piece for piece in self._pieces if x <= piece.upper), self._pieces[-1]).at(x)

    def height(self, x: float, order: int = 0) -> float:
        """The fitted log δ at x, or its derivative of that order."""
        return self._at(x)[order]

    def _solved(self, lower: float, upper: float, target: float, order: int) -> float:
        """The point in a short bracket at which the height's derivative of this order has the `target` as its value."""
        is_rising = self.height(lower, order) < self.height(upper, order)
        x = (lower + upper) / 2
        for _ in range(_NEWTON_STEPS):
            value, slope = self._at(x)[order : order + 2]
            if abs(value - target) < _CONVERGED * abs(slope):
                return float(x - (value - target) / slope)
            if (value < target) == is_rising:
                lower = x
            else:
                upper = x
            if slope:
                x -= (value - target) / slope
            if not lower < x < upper:
                x = (lower + upper) / 2
        return float(x)

    def _turn(self, lower: float, upper: float) -> _CurvePoint:
        """The point in a bracket at which the curve's slope is 0."""
        x = self._solved(lower, upper, 0, order=1)
        return _CurvePoint(x, self.height(x))

    @property
    def _lower_end(self) -> float:
        return self._pieces[0].lower

    @property
    def _upper_end(self) -> float:
        return self._pieces[-1].upper

    def _is_root(self, place: RootPlace, delta: float) -> bool:
        """Whether an end of the curve is a stable root.

        Along the curve, δ tends to a limit at that end. q̂ = 0 is stable for δ below its limit, and exact recovery for
        δ above its limit.
        """
        if place not in self._limits:
            return False
        limit, error = self._limits[place]
        # δ must differ from the limit by ten times its estimated error, plus an allowance for rounding.
        if not abs(delta - limit) > 10 * error + 1e-13 * delta:
            raise Unsettled("delta is on a threshold, or within rounding of one")
        return delta < limit if place is RootPlace.BLIND else delta > limit

    def _has_begun(self, x: float) -> bool:
        """Whether the lower end has settled at x: J is about its value at q̂ = 0, or if that is 0, δ about its limit."""
        if RootPlace.BLIND in self._limits:
            limit, _ = self._limits[RootPlace.BLIND]
            return self._is_near(x, limit)
        return bool(x - self.height(x) < np.log(self._least_information) + _SETTLED)

    @cached_property
    def _least_information(self) -> float:
        value, _ = self.constant(self.landscape.least_information)
        return value

    @property
    def _plunges(self) -> bool:
        """Whether δ tends to 0 at the upper end, as it does where labels such as sign(u) pin down discrete weights."""
        if RootPlace.EXACT not in self._limits:
            return False
        limit, _ = self._limits[RootPlace.EXACT]
        return limit == 0

    def _has_ended(self, x: float) -> bool:
        """Whether the upper end has settled at x, if exact recovery can be a root. A rare atom shows only late."""
        if RootPlace.EXACT not in self._limits:
            return True
        if self._plunges:
            return self.height(x, 1) < _PLUNGING_SLOPE
        limit, _ = self._limits[RootPlace.EXACT]
        return self._is_near(x, limit)

    def _is_near(self, x: float, limit: float) -> bool:
        return bool(abs(self.height(x) - np.log(limit)) < _SETTLED and abs(self.height(x, 1)) < _SETTLED)

    def _extend_down(self, level: float, is_blind: bool) -> None:
        """Extend the curve until no crossing of the `level` log δ can lie below its lower end."""
        while True:
            lower = self._lower_end
            may_cross = not is_blind and self.height(lower) > level - _CLEAR
            if self._has_begun(lower) and not may_cross:
                return
            self._add(lower - _WIDTH, lower)

    def _extend_up(self, level: float, is_exact: bool) -> None:
        """Extend the curve until no crossing of the `level` log δ can lie above its upper end."""
        if np.isfinite(self._bound):  # a root has q̂ = δ·J, which is at most δ times the bound
            top = level + np.log(self._bound) + _PAST_THE_BOUND
        else:
            top = self._top
        while True:
            upper = self._upper_end
            may_cross = not is_exact and self.height(upper) < level + _CLEAR
            is_unfinished = upper < top or not self._has_ended(upper) or may_cross
            if not is_unfinished:
                return
            if self._plunges and upper + _WIDTH > top:  # V falls so fast that a long step would leave float64
                self._add(upper, max(top, upper + _SHORT_STEP))
            else:
                self._add(upper, upper + _WIDTH)

    def crossings(self, delta: float) -> list[StableRoot]:
        """All the stable roots, from the least q̂ up."""
        level = np.log(delta)
        is_blind = self._is_root(RootPlace.BLIND, delta)
        is_exact = self._is_root(RootPlace.EXACT, delta)
        if not self._pieces:
            self._add(self._bottom, self._bottom + _WIDTH)
        self._extend_down(level, is_blind)
        self._extend_up(level, is_exact)
        if any(abs(turn.height - level) < ROUGHNESS for turn in self._turns):
            raise Unsettled("delta is on a threshold at which a root is born, or within 7 digits of one")
        found = []
        if is_blind:
            found.append(StableRoot(RootPlace.BLIND, -np.inf, slope=1, turns=0))
        # The curve is monotone between its ends and its turns.
        first, last = (_CurvePoint(x, self.height(x)) for x in (self._lower_end, self._upper_end))
        for turns, (start, stop) in enumerate(pairwise([first, *self._turns, last])):
            if start.height < level < stop.height:
                x = self._crossing(start, stop, level)
                found.append(StableRoot(RootPlace.FINITE, x, self.height(x, 1), turns))
        if is_exact:
            found.append(StableRoot(RootPlace.EXACT, np.inf, slope=1, turns=len(self._turns)))
        return found

    def _crossing(self, start: _CurvePoint, stop: _CurvePoint, level: float) -> float:
        """The x at which the curve has the height `level`, on a stretch along which it rises."""
        x, heights = self._samples
        inside = slice(*np.searchsorted(x, [start.x, stop.x], side="right"))
        ends = np.concatenate([[start.x], x[inside], [stop.x]])
        above = int(np.searchsorted(heights[inside], level))
        return self._solved(ends[above], ends[above + 1], level, order=0)

    def free_energies(self, roots: Sequence[StableRoot]) -> list[Floats]:
        """For each root, the rows `of_features` and `of_samples` of its free energy, each with a value and an error.

        Those that are not yet known are computed in one batch.
        """
        for place, formulas in self.landscape.roots.items():
            new = [root.x for root in roots if root.place is place and (place, root.x) not in self._energies]
            if new:
                xs = np.unique(new)
                means = self.means(np.where(np.isfinite(xs), xs, 0))  # the formulas at the curve's ends have no q̂
                parts = np.array([means(formulas.of_features), means(formulas.of_samples)])
                self._energies.update({(place, x): parts[..., row] for row, x in enumerate(xs)})
        return [self._energies[root.place, root.x] for root in roots]

    @property
    def turn_heights(self) -> list[float]:
        """log δ at each turn of the part of the curve that has been traced."""
        return [turn.height for turn in self._turns]

    def turn_near(self, x: float) -> float:
        """The x of the nearest turn, where a root is born or lost as δ changes."""
        if not self._turns:
            raise Unsettled("the threshold is too close to the point at which the roots merge")
        return min((turn.x for turn in self._turns), key=lambda place: abs(place - x))


def _joined(parts: Sequence[Floats]) -> Floats:
    """Consecutive arrays as one. Each one's last point is the next one's first, and is kept only once."""
    return np.concatenate([*(part[:-1] for part in parts), parts[-1][-1:]])


@lru_cache(maxsize=512)
def curve_at(landscape: Landscape, values: tuple[tuple[Symbol, float], ...]) -> RootCurve:
    """The curve at these values. It is cached, so that all the values of δ in a table share one."""
    return RootCurve(landscape, dict(values))
