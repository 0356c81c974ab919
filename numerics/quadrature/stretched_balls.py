"""The nodes of the stretched trapezoid rule at high precision.

They are z = centre + width·sinh(u) for evenly spaced u, as `stretched_nodes` explains. That module chooses the centre,
the width and the step in float64, which affects only the speed. The nodes themselves are *balls*, which are Arb's
intervals. For example, at 100 bits a mean of sigmoid(z) over a normal z with the deviation 100 takes about 300 nodes,
where even spacing would take 11,000.
"""

import math
from functools import lru_cache

import numpy as np
from flint import arb, ctx

from numerics.compiler.scheduling import Integrands
from numerics.quadrature.features import Features
from numerics.quadrature.in_float64 import IN_FLOAT64
from numerics.quadrature.mesh import Balls
from numerics.quadrature.stretched_nodes import SLACK, StretchedNodes
from numerics.quadrature.trapezoid_errors import FEATURE_STEP, OFF_CENTRE, WEIGHT_STEP

_MOST_NODES_PER_BIT = 30
_STEPS_TO_HALVE = 8
"""The step is rounded down to a power of 2^(1/8), so that the values of sinh are reused."""


class BallNodes:
    """The choice of nodes for some integrands that share them."""

    def __init__(self, integrands: Integrands, features: Features) -> None:
        self._nodes = StretchedNodes(integrands, features, IN_FLOAT64)
        # A function that is not gentle may have poles half as far from the real line as the sigmoid's, as tanh does.
        self._feature_step = FEATURE_STEP if features.is_gentle or len(features.graded) == 1 else FEATURE_STEP / 2

    def __call__(self, scale: arb, given: Balls, reach: float, share: float) -> tuple[list[arb], list[arb]] | None:
        """The nodes and their weights out to `reach` deviations, with this `share` of the usual step.

        The result is None if they would be too many, or if float64 cannot place them close enough to every feature.
        """
        move = self._feature_step / ctx.prec
        position_weight = move / (WEIGHT_STEP / ctx.prec**0.5)
        floats = [np.float64(float(ball)) for ball in given]
        with np.errstate(all="ignore"):
            stretch, distance = self._nodes.stretch(
                np.array([float(scale)]), np.array([reach]), floats, position_weight
            )
            count = distance.item() / (move * share)
            centre, width, first, last = (part.item() for part in stretch)
            if not 0 < count <= _MOST_NODES_PER_BIT * ctx.prec:
                return None
            level = math.ceil(math.log2(count / (last - first)) * _STEPS_TO_HALVE)
            step = _step(level)
            counts = range(math.floor(first / step - OFF_CENTRE), math.ceil(last / step - OFF_CENTRE) + 1)
            z = centre + width * np.sinh((np.arange(counts.start, counts.stop)[:, None] + OFF_CENTRE) * step)
            if not self._nodes.longest_move(z, floats, position_weight).item() <= SLACK * move:
                return None
        waves = [_hyperbolic(level, count, ctx.prec) for count in counts]
        centre = arb(centre)
        width = arb(width)
        return [centre + width * sinh for sinh, _ in waves], [width * slope for _, slope in waves]


def _step(level: int) -> float:
    return float(2 ** (-level / _STEPS_TO_HALVE))


@lru_cache(maxsize=2**14)
def _hyperbolic(level: int, count: int, _bits: int) -> tuple[arb, arb]:
    """sinh(u) and step·cosh(u) at a node, at the working precision."""
    step = arb(_step(level))
    sinh, cosh = ((arb(OFF_CENTRE) + count) * step).sinh_cosh()
    return sinh, cosh * step
