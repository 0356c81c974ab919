"""Starts for Newton's method at scattered points of the parameters: the root at the nearest point that is solved.

A table of results needs the root of one system of equations, such as an estimator's fixed-point equations, at many
values of its parameters. The root moves continuously with them, so Newton's method converges in a few steps from the
root at a nearby point, which is far cheaper than a search from nothing. If the points form no grid, the float64 solver
therefore solves a sample of them first, and this module spreads those roots to the rest.

A start is the neighbour's root x, moved along its tangent. With the parameters a small share h of the way to the wanted
point, Newton's step from x is about -h times that move. A start can still fail where the root changes sharply. But a
step for a few points costs nearly as much as one for a thousand, so the last points each get starts from many
neighbours at once.

A `stepper` computes the system's Newton step for many points at once. Each parameter is an array over the points, or a
scalar if all points share it. `coordinates` holds the roots (each unknown mapped to the whole real line), with a row
for each unknown and a column for each point.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from derive.model import Variable
from numerics.solvers.continuation import Mask, between
from numerics.solvers.newton import Stepper, newton, take
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats

# The solved points are thinned out until about `_PAIRS` distances are computed, but not below `_LEAST_CANDIDATES`.
_PAIRS = 10**7
_LEAST_CANDIDATES = 1000
_BLOCK = 200
"""The number of points whose distances are held in memory at once."""
_WORTH_REPEATING = 0.25
"""The share of the unsolved points that a round must solve for another round to follow."""
_SHARE_OF_THE_WAY = 1e-3
"""The h of the tangent. It is far above the error of a root that Newton's method has only come close to."""
# The starts that a round may have if that gives a point several, and the most for one point.
_CHEAP_STARTS = 2500
_MOST_STARTS = 100


class _Scale(NamedTuple):
    """A parameter p between two `ends` a and b is stretched to its odds (p - a)/(b - p). Any other is left as it is.

    Roots change fast near both ends of such a domain, as near 0 and 1 for a class's share. The logarithm of the odds
    evens that out.
    """

    ends: tuple[float, float] | None

    @classmethod
    def of(cls, parameter: Variable, values: Floats) -> "_Scale":
        lower, upper = map(exact_to_float, (parameter.domain.start, parameter.domain.end))
        is_between = math.isfinite(upper - lower) and np.ndim(values) and ((values > lower) & (values < upper)).all()
        return cls((lower, upper) if is_between else None)

    def stretched(self, values: Floats) -> Floats:
        if self.ends is None:
            return values
        lower, upper = self.ends
        return (values - lower) / (upper - values)

    def restored(self, stretched: Floats) -> Floats:
        if self.ends is None:
            return stretched
        lower, upper = self.ends
        return lower + (upper - lower) * stretched / (1 + stretched)


def spread_roots(
    stepper: Stepper, parameters: Sequence[Floats], coordinates: Floats, found: Mask, enough: float
) -> None:
    """Solve the points that are not `found` from their solved neighbours, and repeat while that pays.

    It stops once the share `enough` is found. The new roots are written into `coordinates` and `found` in place.
    """
    cheap_starts = 0 if stepper.system.dimension else _CHEAP_STARTS  # with integrals, every point costs
    scales = list(map(_Scale.of, stepper.system.model.parameters, parameters))
    places = [scale.stretched(values) for scale, values in zip(scales, parameters, strict=True)]
    while 0 < found.mean() < enough:
        lost = np.flatnonzero(~found)
        starts_each = min(max(cheap_starts // len(lost), 1), _MOST_STARTS)
        neighbours = several_near(places, lost, np.flatnonzero(found), starts_each).ravel()
        rivals = len(neighbours) // len(lost)
        points = lost.repeat(rivals)
        ways = zip(scales, take(places, points), take(places, neighbours), strict=True)
        nudged = [scale.restored(between(far, near, _SHARE_OF_THE_WAY)) for scale, far, near in ways]
        start = _along_tangent(stepper, nudged, coordinates[:, neighbours])
        roots, steps = newton(stepper, take(parameters, points), start, TOLERANCES.spreading_iterations, rivals=rivals)
        reached = np.flatnonzero(steps)  # `newton` reports 0 steps for a point that did not converge
        solved, firsts = np.unique(points[reached], return_index=True)
        coordinates[:, solved] = roots[:, reached[firsts]]
        found[solved] = True
        if len(solved) < _WORTH_REPEATING * len(lost):
            break


def _along_tangent(stepper: Stepper, nudged: Sequence[Floats], roots: Floats) -> Floats:
    """The roots at the end of the way, predicted to first order from parameters that are `nudged` along it."""
    steps, _ = stepper(nudged, roots)
    return np.where(np.isfinite(steps), roots - steps / _SHARE_OF_THE_WAY, roots)


def nearest(parameters: Sequence[Floats], wanted: NDArray[np.intp], solved: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each of the `wanted` points, the index of a `solved` point that is nearest, or nearly so."""
    return several_near(parameters, wanted, solved, 1).ravel()


def several_near(
    parameters: Sequence[Floats], wanted: NDArray[np.intp], solved: NDArray[np.intp], count: int
) -> NDArray[np.intp]:
    """For each of the `wanted` points, a row with the indices of up to `count` `solved` points that are near it.

    The solved points are dealt into so many groups, and each group gives its nearest.
    """
    most_candidates = max(_LEAST_CANDIDATES, _PAIRS // len(wanted))
    solved = solved[:: math.ceil(len(solved) / most_candidates)]
    count = min(count, len(solved))
    groups = solved[: len(solved) // count * count].reshape(-1, count).T
    rows = [_on_log_scale(row) for row in parameters if np.ndim(row)]
    if not rows:  # no parameter varies, so all points coincide
        rows = [np.zeros(max(*wanted, *solved) + 1)]
    places = np.nan_to_num(np.array(rows, dtype=np.float32), neginf=-100)
    # The y that is nearest to x has the least (-x, 1)·(y, |y|²/2), which takes one matrix product for a block of x.
    known = places[:, groups.ravel()]
    known = np.vstack([known, (known * known).sum(axis=0) / 2])
    asked = np.column_stack([-places[:, wanted].T, np.ones(len(wanted), np.float32)])
    blocks = np.array_split(asked, len(wanted) // _BLOCK + 1)
    best = [(block @ known).reshape(len(block), *groups.shape).argmin(axis=2) for block in blocks]
    return np.asarray(groups[np.arange(count), np.concatenate(best)])


def _on_log_scale(values: Floats) -> Floats:
    """The scale on which a parameter's distances are measured."""
    return np.log(values) if (values > 0).all() else np.arcsinh(values)
