"""The first subdivision for the adaptive quadrature of a Gaussian integral, in float64, at many parameter values.

A table needs the integrals in a model's equations at every point of its grid. An adaptive quadrature trusts its own
error estimate, which is blind to a step or a peak that falls between all its nodes. So the first subintervals, the
*panels*, are chosen here from the integrand's formula. `FloatIntegrator` then halves them wherever its error shows.

The integrals are normal means. Most are means over x ~ N(m, s²) of a function of the prox z of a loss or a penalty. The
prox seldom has a formula, but its inverse x(z) has one, so the mean is written as

    ∫ factor(z)·φ(position(z)) dz,   with position(z) = (x(z) - m)/s.

φ is the standard normal density, and φ(position) is called the *weight*. For a plain mean over a standard normal z, the
position is z. The panels cover the range in which the weight is not negligible, and are halved until both of these hold
on each:

- The position changes little, and so does the argument of each step-like function such as Φ. For Φ(1000·z), the panels
  shrink to a width of a few thousandths near z = 0.
- The panel is not wide compared with its distance from any dip towards 0 of a divisor, or of an argument that is not
  monotone. The first test can miss such a dip, as that of 1000·(z - 1)² at z = 1.

`Features` supplies the formulas for these two tests: `graded` has the position and the arguments, and each of the
`curvatures` is about 1/d² at the distance d from a dip.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from numerics.compiler.deferred import Deferred
from numerics.compiler.emission import Primitives, Program
from numerics.compiler.graph import Graph
from numerics.quadrature.features import ROUGH_END, ROUGH_PANEL, Features
from numerics.quadrature.panels import Owners, Panels, rule
from numerics.support.float64 import Floats

FAR = 38.0
"""The position at which the weight underflows."""

_ROUNDS = 80
_FIRST_PARTS = 6
_MOST_ACTIVE = 32
"""A point with more panels still to halve has failed."""
_MOST_CHANGE = 1.1
"""How much the position or a step-like function's argument may change over one panel, on an asinh scale."""


def as_columns(given: Sequence[Any], owner: Owners) -> list[Any]:
    """The given values for each panel, as columns that broadcast against its row of nodes."""
    return [value[owner, None] if np.ndim(value) else value for value in given]


class FloatMesh:
    """The choice of panels for some integrands that share their nodes."""

    def __init__(self, graph: Graph, features: Features, primitives: Primitives) -> None:
        self._features = features
        self._graded, self._curvatures = (
            Deferred(graph, features.inputs, nodes, primitives) for nodes in (features.graded, features.curvatures)
        )

    def panels(self, scale: Floats, lower: float, upper: float, given: list[Any], depth: float) -> tuple[Panels, Any]:
        """The panels of all the points, and a mask of the points for which none could be laid.

        A point is one set of parameter values, and a panel's `owner` is the index of its point. `given` has the
        integrand's other inputs, as arrays over the points or as scalars that all share. The panels cover the z from
        `lower` to `upper` at which the weight is at least exp(-depth/2) of its peak. The position's slope is at least
        1/`scale`, which bounds how far out those z lie.
        """
        count = len(scale)
        everyone = np.arange(count)
        at_zero, nearest = self._positions(count, lower, upper, given)
        reach = np.minimum(np.sqrt(nearest**2 + depth), FAR)
        first = np.where(np.isfinite(lower), lower, -np.maximum(at_zero + reach, 0) * scale)
        last = np.where(np.isfinite(upper), upper, np.maximum(reach - at_zero, 0) * scale)
        failed = ~np.isfinite(last - first + reach)
        active = Panels(everyone, first, last).where(~failed & (last > first))
        done = []
        for round in range(_ROUNDS):
            parts = 2 if round else _FIRST_PARTS
            position, *others = self._at(self._graded, active.edges(parts), given, active.owner)
            failed[active.owner[np.isnan(position).any(axis=1)]] = True
            limit = reach[active.owner, None]
            in_window = ((position[:, 1:] > -limit) & (position[:, :-1] < limit)).ravel()
            coarse = _changes_much(position, nearest[active.owner, None], others)
            active = active.split(parts)
            if self._features.curvatures:
                coarse |= self._is_rough(active, lower, upper, given)
            done.append(active.where(in_window & ~coarse))
            active = active.where(in_window & coarse)
            failed |= np.bincount(active.owner, minlength=count) > _MOST_ACTIVE
            active = active.where(~failed[active.owner])
            if not active.owner.size:
                break
        failed[active.owner] = True
        return Panels(*map(np.concatenate, zip(*done, strict=True))), failed

    def _positions(self, count: int, lower: float, upper: float, given: list[Any]) -> tuple[Floats, Floats]:
        """For each point: the position where the variable is 0, and the position in the range that is nearest to 0."""
        finite_ends = [end if np.isfinite(end) else 0.0 for end in (lower, upper)]
        probes = np.tile([0.0, *finite_ends], (count, 1))
        position, *_ = self._at(self._graded, probes, given, np.arange(count))
        at_zero, at_lower, at_upper = position.T
        least = at_lower if np.isfinite(lower) else lower
        most = at_upper if np.isfinite(upper) else upper
        return at_zero, np.clip(np.zeros(count), least, most)

    def _at(self, program: Program, z: Floats, given: list[Any], owner: Owners) -> list[Floats]:
        """A test's formulas at a row of values z for each owner. Any inner integral's variable is held at 0."""
        inner = [0.0] * len(self._features.inner_variables)
        return [np.broadcast_to(value, z.shape) for value in program(z, *inner, *as_columns(given, owner))]

    def _is_rough(self, panels: Panels, lower: float, upper: float, given: list[Any]) -> Any:
        """Which panels are too wide for a dip near them. A dip at a limit of the integral does not count."""
        nodes, _ = rule(checked=False)
        width = (panels.upper - panels.lower)[:, None]
        z = panels.lower[:, None] + width * (1 + nodes) / 2
        # At a distance d from a dip, the curvature is about 1/d².
        curvature = np.fmax.reduce(np.abs([np.zeros(z.shape), *self._at(self._curvatures, z, given, panels.owner)]))
        to_limit = np.minimum(z - lower, upper - z)
        return ((curvature * width**2 > ROUGH_PANEL) & (curvature * to_limit**2 > ROUGH_END)).any(axis=1)


def _changes_much(position: Floats, nearest: Floats, arguments: list[Floats]) -> Any:
    """For each pair of neighbouring edges, whether the weight or one of the `arguments` changes much between them."""
    # The weight is exp(-fallen²/2) of its peak, which is at the position `nearest`.
    fallen = np.copysign(np.sqrt(np.maximum(position**2 - nearest**2, 0)), position)
    # asinh is linear near 0 and logarithmic far out, so panels grow with their distance from a step. The 4 and the 3
    # are tuned, and set the widths of the linear parts.
    grades = [np.arcsinh(fallen / 4), *(np.arcsinh(argument / 3) for argument in arguments)]
    return np.any([~(np.abs(np.diff(grade, axis=1)) < _MOST_CHANGE) for grade in grades], axis=0).ravel()
