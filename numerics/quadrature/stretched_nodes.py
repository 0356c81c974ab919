"""The nodes of a trapezoid rule that is fine at an integrand's sharpest feature, and coarser away from it.

The integral is ∫ f(z)·φ(position(z)) dz over the whole line, where the position rises with a slope of at least
1/`scale`. Each point of the parameters gets nodes of its own:

    z = centre + width·sinh(j·step),   for whole numbers j.

They cover the *window* in which the position is within ±`reach`. Within a `width` of the centre they are about evenly
spaced, and further out they spread in proportion to their distance. That suits a function such as Φ or the sigmoid,
which changes only where its argument is near 0. For example, a mean of sigmoid(z) over a normal z with the deviation
100 takes about 180 nodes, where even spacing would take 5,000.

The *arguments* are the position and those of all such functions, as `Features` lists them. The centre is where the
steepest is 0. The step is then made short enough for every argument, wherever that is near 0.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from numerics.compiler.derivatives import along
from numerics.compiler.emission import Primitives, compile_graph
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.even_sums import PERIOD
from numerics.quadrature.features import Features
from numerics.quadrature.float_tails import SIDES
from numerics.support.float64 import Floats

_FEATURE_WIDTH = 6.0
"""An argument counts as near 0 within this distance, and may move in proportion to its size beyond."""
_OVERSHOOT = 0.6
"""How many deviations beyond its reach a window may end."""
_SEARCH_STEPS = 80
_PROBES = np.linspace(0, 1, 15)[:, None]
"""Where in a window the arguments are sampled, in order to choose the step."""


class Stretch(NamedTuple):
    """For each point, the map z = centre + width·sinh(u), and the window in u."""

    centre: Floats
    width: Floats
    first: Floats
    last: Floats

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
        self._arguments = compile_graph(graph, features.inputs, features.unsigned_arguments, primitives)
        self._position = None
        if position != integrands.variable:
            seeds = {integrands.variable: graph.one} | dict.fromkeys(integrands.given, graph.zero)
            with_slope = [position, along(graph, [position], seeds)[position]]
            self._position = compile_graph(graph, [integrands.variable, *integrands.given], with_slope, primitives)

    def arguments(self, z: Floats, given: Sequence[Any]) -> Floats:
        """The position and the other arguments at z, stacked along a new first axis."""
        values = self._arguments(z, *self._inner, *given)
        stacked = np.empty((len(values), *z.shape))
        for row, value in zip(stacked, values, strict=True):
            row[...] = value
        return stacked

    def stretch(self, scale: Floats, reach: Floats, given: Sequence[Any]) -> tuple[Stretch, Floats]:
        """Each point's map and window, and how far the arguments would move over it at their fastest, or nan."""
        ends = self._window(scale, reach, given)
        lower, upper = ends
        at_lower, at_upper = self.arguments(ends, given).transpose(1, 0, 2)
        # Each argument is taken for a line here. That is only a guess, since the step is chosen from true values.
        steepest = np.abs(at_upper - at_lower).argmax(axis=0), np.arange(len(scale))
        slope = (at_upper - at_lower)[steepest] / (upper - lower)
        zero = lower - at_lower[steepest] / slope
        centre = np.clip(zero, lower, upper)
        width = np.hypot(_FEATURE_WIDTH / slope, zero - centre)
        first, last = np.arcsinh((ends - centre) / width)
        probed = self.arguments(centre + width * np.sinh(first + (last - first) * _PROBES), given)
        # Features at one place sharpen each other, as the precisions of two normal densities add up in their product.
        fastest = np.sqrt(squared_movement(probed).sum(axis=0).max(axis=0))
        return Stretch(centre, width, first, last), fastest * (len(_PROBES) - 1)

    def _window(self, scale: Floats, reach: Floats, given: Sequence[Any]) -> Floats:
        """Two rows of z at which the position is a little beyond -reach and reach, or nan where none was found.

        Newton's method is kept within a bracket. Where it is slow, as on an exponential, the bracket is halved on an
        asinh scale.
        """
        if self._position is None:
            return np.asarray(SIDES * reach)
        target = SIDES * (reach + _OVERSHOOT / 2)
        at_zero, _ = self._position(np.float64(0), *given)
        z = (target - at_zero) * scale  # by the position's least slope, the root lies between 0 and this
        below = np.minimum(z, 0)
        above = np.maximum(z, 0)
        last_miss: Any = np.inf
        for _ in range(_SEARCH_STEPS):
            position, slope = self._position(z, *given)
            miss = position - target
            is_going = np.abs(miss) > _OVERSHOOT / 2
            if not is_going.any():
                break
            below = np.where(miss < 0, z, below)
            above = np.where(miss > 0, z, above)
            newton = z - miss / slope
            is_fast = (below < newton) & (newton < above) & (4 * np.abs(miss) < last_miss)
            if not is_fast[is_going].all():
                newton = np.where(is_fast, newton, np.sinh((np.arcsinh(below) + np.arcsinh(above)) / 2))
            last_miss = np.where(is_fast, np.abs(miss), np.inf)
            z = np.where(is_going, newton, z)
        return np.where(np.abs(miss) <= _OVERSHOOT / 2, z, np.nan)


def squared_movement(arguments: Floats) -> Floats:
    """The square of how far each argument moves from a row of places to the next.

    It is measured on a scale that is logarithmic where the argument stays far from 0.
    """
    before = arguments[:, :-1]
    after = arguments[:, 1:]
    return np.asarray((after - before) ** 2 / (1 + np.maximum(before * after, 0) / _FEATURE_WIDTH**2))
