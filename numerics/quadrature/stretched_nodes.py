"""The nodes of a trapezoid rule that is fine at an integrand's sharpest feature, and coarser away from it.

The integral is ∫ f(z)·φ(position(z)) dz over the whole line, where the position rises with a slope of at least
1/`scale`. Each point of the parameters gets nodes of its own:

    z = centre + width·sinh(j·step),   for whole numbers j.

They cover the *window* in which the position is within ±`reach`. Within a `width` of the centre they are about evenly
spaced, and further out they spread in proportion to their distance. That suits a function such as Φ or the sigmoid,
which changes only where its argument is near 0. For example, a mean of sigmoid(z) over a normal z with the deviation
100 takes about 180 nodes, where even spacing would take 5,000.

The *arguments* are the position and those of all such functions, as `Features` lists them. The centre is where the
steepest is 0, or at a sharper dip that the `curvatures` of `Features` show. The step is then made short enough for all.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from numerics.compiler.deferred import Deferred
from numerics.compiler.derivatives import along
from numerics.compiler.emission import Primitives
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.even_sums import PERIOD
from numerics.quadrature.features import Features
from numerics.quadrature.float_tails import SIDES
from numerics.quadrature.panels import stacked
from numerics.support.float64 import Floats

SLACK = 1.2
"""An argument may move this many times as far between two nodes as was planned."""

_FEATURE_WIDTH = 6.0
"""An argument counts as near 0 within this distance, and may move in proportion to its size beyond."""
_OVERSHOOT = 0.6
"""How many deviations beyond its reach a window may end."""
_SEARCH_STEPS = 80
_OTHERS_SHARE = 0.6
"""How much the other arguments count beside the fastest. It is tuned."""
_SHARPER = 0.9
"""The map moves to a dip that needs less than this share of its width."""
_PROBES = np.linspace(0, 1, 15)[:, None]


class Stretch(NamedTuple):
    """For each point, the map z = centre + width·sinh(u), and the window in u."""

    centre: Floats
    width: Floats
    first: Floats
    last: Floats

    @classmethod
    def between(cls, ends: Floats, centre: Floats, width: Floats) -> "Stretch":
        """The stretch whose window has these two rows of ends in z."""
        return cls(centre, width, *np.arcsinh((ends - centre) / width))

    def probes(self) -> Floats:
        """A few rows of z from one end of the window to the other, at which to sample the formulas."""
        return np.asarray(self.centre + self.width * np.sinh(self.first + (self.last - self.first) * _PROBES))

    def where(self, chosen: Any) -> "Stretch":
        return Stretch(*(part[chosen] for part in self))

    def nodes(self, groups: Any) -> tuple[Floats, Floats]:
        """The nodes z and their weights, with so many columns for each point. A column has six nodes in a row."""
        # A node lies on the centre, where rounding then moves the nodes least. The last step makes up for that shift.
        step = (self.last - self.first) / (PERIOD * groups - 2)
        first_of_column = np.floor(self.first / step) - PERIOD * (np.cumsum(groups) - groups)
        columns = np.repeat(first_of_column, groups) + PERIOD * np.arange(groups.sum())
        # exp(u) is a product of a factor for the column and one for the row, which saves most of the exponentials.
        rising = np.exp(np.arange(PERIOD)[:, None] * step).repeat(groups, axis=1)
        centre, half_width, step = np.repeat([self.centre, self.width / 2, step], groups, axis=1)
        rising *= np.exp(columns * step)
        falling = 1 / rising
        return centre + half_width * (rising - falling), (half_width * step) * (rising + falling)


class StretchedNodes:
    """The choice of nodes for some integrands that share them. `given` has the integrands' other inputs."""

    def __init__(self, integrands: Integrands, features: Features, primitives: Primitives) -> None:
        graph = integrands.graph
        position = integrands.position
        self._inner = [0.0] * len(features.inner_variables)  # any inner integral's variable is held at 0
        self._arguments = Deferred(graph, features.inputs, features.unsigned_arguments, primitives)
        self._curvatures = None
        if features.curvatures:
            self._curvatures = Deferred(graph, features.inputs, features.curvatures, primitives)
        self._position = None
        if position != integrands.variable:
            seeds = {integrands.variable: graph.one} | dict.fromkeys(integrands.given, graph.zero)
            with_slope = [position, along(graph, [position], seeds)[position]]
            self._position = Deferred(graph, [integrands.variable, *integrands.given], with_slope, primitives)

    def position_at_zero(self, given: Sequence[Any]) -> Any:
        return 0.0 if self._position is None else self._position(np.float64(0), *given)[0]

    def arguments(self, z: Floats, given: Sequence[Any]) -> Floats:
        """The position and the other arguments at z, stacked along a new first axis."""
        return stacked(self._arguments(z, *self._inner, *given), z.shape)

    def _dip_slope(self, z: Floats, given: Sequence[Any]) -> Floats | None:
        """The slope of an argument whose sigmoid has poles as near to z as any dip or pole is; None if there is none.

        At the distance d from a pair of poles, the curvature is up to 2/d², and that slope is π/d.
        """
        if self._curvatures is None:
            return None
        curvatures = stacked(self._curvatures(z, *self._inner, *given), z.shape)
        return np.asarray(math.pi * np.sqrt(np.abs(curvatures).max(axis=0) / 2))

    def stretch(
        self, scale: Floats, reach: Floats, given: Sequence[Any], position_weight: float = 1.0
    ) -> tuple[Stretch, Floats]:
        """Each point's map and window, and how far the arguments would move over it at their fastest, or nan.

        The position counts as `position_weight` times itself.
        """
        ends = self._window(scale, reach, given)
        lower, upper = ends
        at_ends = self.arguments(ends, given)
        at_ends[0] *= position_weight
        at_lower, at_upper = at_ends.transpose(1, 0, 2)
        # Each argument is taken for a line here. That is only a guess, since the step is chosen from true values.
        steepest = np.abs(at_upper - at_lower).argmax(axis=0), np.arange(len(scale))
        slope = (at_upper - at_lower)[steepest] / (upper - lower)
        zero = lower - at_lower[steepest] / slope
        centre = np.minimum(np.maximum(zero, lower), upper)
        stretch = Stretch.between(ends, centre, np.hypot(_FEATURE_WIDTH / slope, zero - centre))
        if self._curvatures is not None:
            stretch = self._on_the_dip(stretch, ends, given)
        probes = stretch.probes()
        arguments = self.arguments(probes, given)
        arguments[0] *= position_weight
        squares = _squared_movement(arguments)
        slopes = self._dip_slope(probes, given)
        if slopes is not None:
            steps = probes[1:] - probes[:-1]
            of_the_dip = slopes[1:] * slopes[:-1] * steps**2
            squares = np.array([*squares, of_the_dip])
        # Features at one place sharpen each other, as the precisions of two normal densities add up in their product.
        combined = _OTHERS_SHARE * squares.sum(axis=0) + (1 - _OTHERS_SHARE) * squares.max(axis=0)
        return stretch, np.sqrt(combined.max(axis=0)) * (len(_PROBES) - 1)

    def longest_move(self, z: Floats, given: Sequence[Any], position_weight: float = 1.0) -> Floats:
        """For each column of neighbouring nodes, the most that any argument or dip moves from one to the next.

        The step is chosen from a few samples, and this confirms it at the nodes themselves.
        """
        arguments = self.arguments(z, given)
        arguments[0] *= position_weight
        longest = np.sqrt(_squared_movement(arguments).max(axis=(0, 1)))
        slopes = self._dip_slope(z, given)
        if slopes is None:
            return np.asarray(longest)
        return np.asarray(np.maximum(longest, (np.maximum(slopes[1:], slopes[:-1]) * (z[1:] - z[:-1])).max(axis=0)))

    def _on_the_dip(self, stretch: Stretch, ends: Floats, given: Sequence[Any]) -> Stretch:
        """The map moved to any dip or pole that is sharper than the arguments. Each round samples nearer to it."""
        for _ in range(_SEARCH_STEPS):
            probes = stretch.probes()
            slopes = self._dip_slope(probes, given)
            assert slopes is not None
            sharpest = slopes.argmax(axis=0), np.arange(slopes.shape[1])
            width = _FEATURE_WIDTH / slopes[sharpest]
            is_sharper = (width < _SHARPER * stretch.width) & (width > 0)
            if not is_sharper.any():
                break
            centre = np.where(is_sharper, probes[sharpest], stretch.centre)
            stretch = Stretch.between(ends, centre, np.where(is_sharper, width, stretch.width))
        return stretch

    def _window(self, scale: Floats, reach: Floats, given: Sequence[Any]) -> Floats:
        """Two rows of z at which the position is a little beyond -reach and reach, or nan where none was found.

        Newton's method is kept within a bracket. It runs on the logarithm of the position's rise from z = 0, which is
        exact for an exponential. Where it leaves the bracket or is slow, the bracket is halved on an asinh scale.
        """
        if self._position is None:
            return np.asarray(SIDES * reach)
        target = SIDES * (reach + _OVERSHOOT / 2)
        rise = target - self.position_at_zero(given)
        z = rise * scale  # by the position's least slope, the root lies between 0 and this
        below = np.minimum(z, 0)
        above = np.maximum(z, 0)
        last_step: Any = np.inf
        for _ in range(_SEARCH_STEPS):
            position, slope = self._position(z, *given)
            miss = position - target
            is_going = np.abs(miss) > _OVERSHOOT / 2
            if not is_going.any():
                break
            below = np.where(miss < 0, z, below)
            above = np.where(miss > 0, z, above)
            step = (rise + miss) / slope * np.log1p(miss / rise)
            moved = z - step
            is_slow = is_going & ~((below < moved) & (moved < above) & (2 * np.abs(step) < last_step))
            last_step = np.abs(step)
            if is_slow.any():
                moved[is_slow] = np.sinh((np.arcsinh(below[is_slow]) + np.arcsinh(above[is_slow])) / 2)
                last_step[is_slow] = np.inf
            z = np.where(is_going, moved, z)
        return np.where(np.abs(miss) <= _OVERSHOOT / 2, z, np.nan)


def _squared_movement(arguments: Floats) -> Floats:
    """The square of how far each argument moves from a row of places to the next.

    It is measured on a scale that is logarithmic where the argument stays far from 0.
    """
    before = arguments[:, :-1]
    after = arguments[:, 1:]
    return np.asarray((after - before) ** 2 / (1 + np.maximum(before * after, 0) / _FEATURE_WIDTH**2))
