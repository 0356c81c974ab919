"""The curve log δ against x = log q̂, as Chebyshev pieces, over as much of the line as the roots can lie on.

It is analytic, so a piece whose coefficients have died away hides no turn. It is followed beyond the laws' widest and
finest lengths, and on until it has settled on its known behaviour at each end.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev
from sympy import Expr, Symbol

from derive.posterior.landscape import Landscape, Place
from derive.posterior.likelihoods import OverResponses, breakpoints
from derive.problems import symbols as s
from numerics.evaluation.numbers import numbers
from numerics.posterior.means import FINE, Means, outermost
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled

ROUGHNESS = 1e-7
"""The most by which a piece may differ from the curve."""

_NODES = chebyshev.chebpts1(19)
_WIDTH, _SHORT_STEP, _NARROWEST = 2.0, 0.5, 0.1
_FURTHEST, _SETTLED, _CLEAR = 140.0, 0.03, 10 * ROUGHNESS
# In squared lengths over the noise's variance: a law is unseen below the first. Its gaps and widths are resolved above
# the others.
_UNSEEN, _GAP_RESOLVED, _WIDTH_RESOLVED = 0.02, 150, 2000
_FAILED = "the posterior means could not be integrated along the curve of the roots"


class Crossing(NamedTuple):
    """A stable root, near x, with the curve's slope there and the number of turns before it."""

    place: Place
    x: float
    slope: float
    turns: int


@dataclass(frozen=True, eq=False)
class Curve:
    """At values of the parameters that it depends on."""

    landscape: Landscape
    values: dict[Symbol, float]
    _pieces: list[Chebyshev] = field(default_factory=list)
    _turns: list[tuple[float, float]] = field(default_factory=list)

    def means(self, x: Floats, degree: int = FINE) -> Means:
        return Means({**self.values, s.q_hat: np.exp(x)}, len(x), degree)

    def heights(self, means: Means) -> tuple[Floats, Floats]:
        """log δ, and its errors."""
        information, error = means(self.landscape.information)
        return np.log(means.values[s.q_hat] / information), error / np.abs(information)

    def _unknown(self, x: float) -> float:
        return float(self.means(np.array([x]))(self.landscape.unknown)[0][0])

    def constant(self, formula: Expr) -> tuple[float, float]:
        value, error = Means(self.values)(formula)
        return float(value[0]), float(error[0])

    @cached_property
    def _limits(self) -> dict[Place, tuple[float, float]]:
        roots = self.landscape.roots
        return {place: self.constant(root.limit) for place, root in roots.items() if place is not Place.FINITE}

    @cached_property
    def _prior_lengths(self) -> tuple[Floats, Floats]:
        """The priors' widths and gaps, squared and over the noise's variance at q̂ = 1."""
        laws = list(self.means(np.zeros(1)).blurred_laws(self.landscape.unknown))
        widths, gaps = (np.concatenate([[], *((x.lengths()[k] ** 2 / x.noise).ravel() for x in laws)]) for k in (0, 1))
        if Place.EXACT in self._limits and not widths.any() and not gaps.all():
            raise Unsettled("two atoms of the prior coincide here; give them as one")
        return widths[widths > 0], gaps[gaps > 0]

    @cached_property
    def _bottom(self) -> float:
        start = self.constant(self.landscape.start)[0]
        x = float(np.log(_UNSEEN / max(start, *np.concatenate([[0], *self._prior_lengths]))))
        while x > -_FURTHEST and self._unknown(x) < (1 - 2 * _UNSEEN) * start:
            x -= _WIDTH
        return x

    @cached_property
    def _top(self) -> float:
        """Where J has no bound: beyond this, the prior and the response are both resolved."""
        widths, gaps = self._prior_lengths
        means, information = self.means(np.array([self._bottom])), self.landscape.information
        lengths = [np.ravel(part) for law in means.blurred_laws(information) for part in law.lengths()]
        for mean in (mean for mean in outermost(information) if isinstance(mean, OverResponses)):
            lengths.append(np.diff(np.sort(numbers(breakpoints(mean.law), self.values))))
        squares = np.concatenate([[self.constant(self.landscape.start)[0]], *(each**2 for each in lengths)])
        x = float(np.log(max([np.exp(self._bottom), *(_WIDTH_RESOLVED / widths), *(_GAP_RESOLVED / gaps)])))
        while x < _FURTHEST and self._unknown(x) * _WIDTH_RESOLVED > squares[squares > 0].min():
            x += _SHORT_STEP
        return x

    @cached_property
    def _bound(self) -> float:
        bound, error = self.constant(self.landscape.bound)
        if not (self.landscape.bound.is_infinite or error < 1e-3 * bound < np.inf):
            raise Unsettled("a sample's information has no bound here, and exact recovery is not derived for it")
        return bound

    def _fitted(self, lower: float, upper: float) -> list[Chebyshev]:
        heights, errors = self.heights(self.means(lower + (upper - lower) * (1 + _NODES) / 2))
        if not (errors < ROUGHNESS / 10).all() or not np.isfinite(heights).all():
            raise Unsettled(_FAILED)
        piece = Chebyshev(chebyshev.chebfit(_NODES, heights, len(_NODES) - 1), [lower, upper])
        if np.abs(piece.coef[-3:]).sum() < ROUGHNESS / 10:
            return [piece]
        if upper - lower < _NARROWEST:
            raise Unsettled(_FAILED)
        return self._fitted(lower, middle := (lower + upper) / 2) + self._fitted(middle, upper)

    def _add(self, lower: float, upper: float) -> None:
        if max(-lower, upper) > _FURTHEST:
            raise Unsettled("the root lies too far out, or delta is too close to a threshold")
        self._pieces[:] = sorted([*self._pieces, *self._fitted(lower, upper)], key=lambda piece: piece.domain[0])
        x, heights = self._samples()
        rises = np.diff(heights) > 0
        self._turns[:] = [self._turn(*x[[k, k + 2]]) for k in np.flatnonzero(rises[1:] != rises[:-1])]

    def _samples(self) -> tuple[Floats, Floats]:
        parts: list[Any] = [piece.linspace(201) for piece in self._pieces]
        x, heights = (np.concatenate([part[k][:-1] for part in parts] + [parts[-1][k][-1:]]) for k in (0, 1))
        return x, heights

    def _piece(self, x: float) -> Chebyshev:
        return next((piece for piece in self._pieces if x <= piece.domain[1]), self._pieces[-1])

    def height(self, x: float, order: int = 0) -> float:
        return float(self._piece(x).deriv(order)(x))

    def _turn(self, lower: float, upper: float) -> tuple[float, float]:
        x = (lower + upper) / 2
        for _ in range(4):
            x = float(np.clip(x - self.height(x, 1) / self.height(x, 2), lower, upper))
        return x, self.height(x)

    @property
    def _ends(self) -> tuple[float, float]:
        return self._pieces[0].domain[0], self._pieces[-1].domain[1]

    def _is_root(self, place: Place, delta: float) -> bool:
        """Whether an end of the curve is a stable root."""
        if place not in self._limits:
            return False
        limit, error = self._limits[place]
        if not abs(delta - limit) > 10 * error + 1e-13 * delta:
            raise Unsettled("delta is on a threshold, or within rounding of one")
        return delta < limit if place is Place.BLIND else delta > limit

    def _has_begun(self, x: float) -> bool:
        """Whether J is about its value at q̂ = 0 there, or if that is 0, δ about its limit."""
        if Place.BLIND in self._limits:
            return self._is_near(x, self._limits[Place.BLIND][0])
        return bool(x - self.height(x) < np.log(self._least_information) + _SETTLED)

    @cached_property
    def _least_information(self) -> float:
        return self.constant(self.landscape.least_information)[0]

    def _has_ended(self, x: float) -> bool:
        """Where exact recovery is a root: whether δ is about its limit, or plunges to 0. A rare atom shows late."""
        if Place.EXACT not in self._limits:
            return True
        return self._is_near(x, limit) if (limit := self._limits[Place.EXACT][0]) else self.height(x, 1) < -3

    def _is_near(self, x: float, limit: float) -> bool:
        return bool(abs(self.height(x) - np.log(limit)) < _SETTLED and abs(self.height(x, 1)) < _SETTLED)

    def crossings(self, delta: float) -> list[Crossing]:
        """All the stable roots, from the least q̂ up."""
        from scipy.optimize import brentq

        level, (is_blind, is_exact) = np.log(delta), (self._is_root(x, delta) for x in (Place.BLIND, Place.EXACT))
        if not self._pieces:
            self._add(self._bottom, self._bottom + _WIDTH)
        while not self._has_begun(lower := self._ends[0]) or (not is_blind and self.height(lower) > level - _CLEAR):
            self._add(lower - _WIDTH, lower)
        top = level + np.log(self._bound) + 0.01 if np.isfinite(self._bound) else self._top
        while (
            (upper := self._ends[1]) < top
            or not self._has_ended(upper)
            or (not is_exact and self.height(upper) < level + _CLEAR)
        ):
            # Where only atoms are left, V falls so fast that a long step would leave float64.
            is_plunging = self._limits.get(Place.EXACT, (1,))[0] == 0 and upper + _WIDTH > top
            self._add(upper, max(top, upper + _SHORT_STEP) if is_plunging else upper + _WIDTH)
        stations = [(x, self.height(x)) for x in self._ends]
        stations[1:1] = self._turns
        if any(abs(height - level) < ROUGHNESS for _, height in self._turns):
            raise Unsettled("delta is on a threshold at which a root is born, or within 7 digits of one")
        found = [Crossing(Place.BLIND, -np.inf, 1, 0)] if is_blind else []
        for turns, ((lower, below), (upper, above)) in enumerate(pairwise(stations)):
            if below < level < above:
                x = brentq(lambda x: self.height(x) - level, lower, upper, xtol=1e-13)
                found.append(Crossing(Place.FINITE, x, self.height(x, 1), turns))
        if is_exact:
            found.append(Crossing(Place.EXACT, np.inf, 1, len(self._turns)))
        return found

    def turn_near(self, x: float) -> float:
        if not self._turns:
            raise Unsettled("the threshold is too close to the point at which the roots merge")
        return min((place for place, _ in self._turns), key=lambda place: abs(place - x))


@lru_cache(maxsize=512)
def curve_at(landscape: Landscape, values: tuple[tuple[Symbol, float], ...]) -> Curve:
    return Curve(landscape, dict(values))
