"""Gaussian integrals in float64 by adaptive Gauss-Legendre quadrature, for many points and many integrands at once.

An estimator's fixed-point equations contain normal means with no closed form. A table of results needs them in every
Newton step, at thousands of *points* (values of the parameters). SciPy's routines adapt one mesh to all points, or take
them one at a time. Here each point has subintervals, or *panels*, of its own, and all panels are evaluated together.
Each mean has the form

    ∫ f(z)·φ(position(z)) dz,   for the standard normal density φ, which is called the weight.

For E f(Z) with a standard normal Z, the position is z. A mean of a function of z = prox(x), a proximal map at x ~ N(m,
s²), is integrated over z, because the inverse x(z) is a formula and the prox is not. Then position(z) = (x(z) - m)/s.
Its slope is at least 1/s, and s is passed as `scale`. The integrands are called `bodies`, and the values of their other
inputs are `given`.

A smooth mean over the whole line is first tried by the faster trapezoid rules, in `trapezoid` and `stretched`. Any
other is taken over a finite window of z, and its error is estimated as

    (the gap between two quadrature rules, summed over the panels) + rounding + (a bound on the tails).

A panel is halved while its gap is above the rounding. If the tails outside the window still matter, the integral is
taken again over a wider one.

That whole estimate is made only for the *checked* bodies, whose errors the caller asks for because they decide the
digits that are printed. An integral that only steers a Newton step is unchecked, and a rough value is enough.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from numerics.compiler.deferred import Deferred
from numerics.compiler.emission import Primitives, Program
from numerics.compiler.graph import Node
from numerics.compiler.numpy_backend import PRIMITIVES
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.features import Features
from numerics.quadrature.float_mesh import FAR, FloatMesh, as_columns
from numerics.quadrature.float_tails import SIDES, FloatTails
from numerics.quadrature.panels import Panels, at_points, by_owner, flattened, rule
from numerics.quadrature.separation import separate
from numerics.quadrature.stretched import StretchedTrapezoid
from numerics.quadrature.sums import FloatCounts, FloatSums
from numerics.quadrature.trapezoid import Trapezoid
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline

# The windows to try in turn, as 2·log of the factor by which the weight falls in them. The last reaches underflow.
_DEPTHS = (100.0, 1380.0)
_DEPTHS_WITH_COUNTS = (100.0, 200.0, 1380.0)  # a Poisson rate may be beyond float64 in the widest window
_ROUNDS = 90
_MOST_ACTIVE = 32
"""A point with more panels to halve than this is not converging, and is left with the error that it has."""
_UNCHECKED_GAP = 1e-5
"""The relative gap allowed where nothing is checked. The error is about its square."""
_BLOCK = 9000
"""The nodes that are evaluated at once, to fit the processor's cache."""
_TINY = 1e-305
"""An error that covers what underflow can lose."""


class FloatIntegrator:
    """The integrator of some bodies that share their variable, weight and limits.

    `_features` tells from the formulas where a body may change quickly or blow up, and `_mesh` places the first panels
    accordingly. A checked body comes with a formula for its own rounding error, which is integrated too.
    """

    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        self._integrands = integrands
        self._primitives = primitives
        self._count = len(integrands.bodies)
        self._checked = [integrands.bodies.index(body) for body in integrands.roundings]
        self._features = Features(integrands)
        self._tails = FloatTails(integrands)
        # For each result that the formula wants: whether it is an error or a value, and its row among those.
        self._results = []
        for member in integrands.members:
            name, (body, *_), _ = integrands.graph.operations[member]
            is_error = name == "integral_error"
            self._results.append((is_error, list(integrands.roundings if is_error else integrands.bodies).index(body)))

    # Each rule is compiled only when some point needs it.

    @cached_property
    def _trapezoid(self) -> Trapezoid | None:
        parts = separate(self._integrands, self._features)
        if parts is None:
            return None
        return Trapezoid(self._integrands, self._features, parts, self._primitives, self._tails)

    @cached_property
    def _stretched(self) -> StretchedTrapezoid:
        return StretchedTrapezoid(self._integrands, self._features, self._primitives, self._tails)

    @cached_property
    def _mesh(self) -> FloatMesh:
        return FloatMesh(self._integrands.graph, self._features, self._primitives)

    @cached_property
    def _bodies(self) -> Program:
        return self._compiled([*self._integrands.bodies, *self._integrands.roundings.values()])

    @cached_property
    def _position(self) -> Program:
        return self._compiled([self._integrands.position])

    def _compiled(self, nodes: list[Node]) -> Program:
        integrands = self._integrands
        return Deferred(integrands.graph, [integrands.variable, *integrands.given], nodes, self._primitives)

    def __call__(self, scale: Any, lower: float, upper: float, *given: Any) -> list[Any]:
        """The integrals and errors that the formula wants, in the shape to which the arguments broadcast."""
        shape, scales, flat = flattened(scale, given)
        points = np.arange(scales.size)
        if self._trapezoid is not None:
            values, errors, is_open = self._trapezoid(flat, scales.size)
        elif self._features.is_smooth_on_the_line:
            values, errors, is_open = self._stretched(scales, flat)
        else:
            values = np.empty((self._count, scales.size))
            errors = np.empty((len(self._checked), scales.size))
            is_open = slice(None)
        points = points[is_open]
        if points.size and self._trapezoid is not None:
            values[:, points], errors[:, points], is_open = self._stretched(scales[points], at_points(flat, points))
            points = points[is_open]
        depths = _DEPTHS_WITH_COUNTS if self._tails.has_counts else _DEPTHS
        # An exponential can hide a second hump far out, so then the narrowest window is skipped.
        skipped = 1 if self._features.exponents else 0
        for depth in depths[skipped:]:
            if not points.size:
                break
            own = at_points(flat, points)
            (values[:, points], all_errors), cut_short = self._integrate(scales[points], lower, upper, own, depth)
            errors[:, points] = all_errors[self._checked]
            points = points[cut_short]
        return [(errors if is_error else values)[row].reshape(shape)[()] for is_error, row in self._results]

    def panels(self, given: Sequence[Any]) -> Panels:
        """The first panels of a mean over a standard normal, at one point."""
        panels, _ = self._mesh.panels(np.ones(1), -np.inf, np.inf, list(given), _DEPTHS[0])
        return panels

    def _integrate(
        self, scale: Floats, lower: float, upper: float, given: list[Any], depth: float
    ) -> tuple[Floats, Any]:
        """The integrals and their errors over one window, and the points at which the tails still matter.

        In the window the weight falls by exp(-depth/2). `cuts` has each end of the window that stops short of the
        integral's limit, and nan for one that reaches it. A panel's `owner` is its point, an integral's "size" is
        ∫|body|, and `UNIT` is float64's unit of rounding.
        """
        count = len(scale)
        panels, failed = self._mesh.panels(scale, lower, upper, given, depth)
        ends = np.full((count, 2), [np.inf, -np.inf])
        np.minimum.at(ends[:, 0], panels.owner, panels.lower)
        np.maximum.at(ends[:, 1], panels.owner, panels.upper)
        cuts = np.where(ends != [lower, upper], ends, np.nan)
        values, errors, sizes, at_cuts = self._refine(panels, given, cuts)
        tails = at_cuts * scale
        if self._checked:
            tails[self._checked] += self._left_out(scale, (lower, upper), cuts, at_cuts[self._checked], given)
        tails = np.where(np.isnan(tails) & np.isfinite(values), np.inf, tails)
        # The last two terms allow for the rounding of the sums, and for underflow.
        results = np.array([values, errors + tails + 4 * UNIT * sizes + _TINY * (1 + scale)])
        integrals, total_errors = results
        # If the tails exceed 1e-9 of the size (a chosen limit), the integral may diverge, and it gets no value here.
        integrals[tails > 1e-9 * sizes + 1e-280] = np.nan
        if self._checked and self._features.curvatures:
            total_errors[:, self._is_doubtful(scale, (lower, upper), ends, given)] = np.inf
        results[:, :, failed] = np.nan
        return results, (tails > UNIT * sizes).any(axis=0) | (sizes == 0).all(axis=0)

    def _left_out(
        self, scale: Floats, limits: tuple[float, float], cuts: Floats, at_cuts: Floats, given: list[Any]
    ) -> Floats:
        """For each checked body and point, a bound on the integrals from the cuts to the limits."""
        edges = cuts.T
        (positions,) = self._position(edges, *given)
        out = SIDES * positions  # `SIDES` is -1 for the lower cut and 1 for the upper, so this grows outwards
        ends = np.array(limits)[:, None]
        is_cut = ~np.isnan(edges)
        is_tail = np.isinf(ends)
        bounds = np.zeros((len(self._checked), *edges.shape))
        if is_tail.any():
            tails = self._tails.beyond(edges, scale, out, at_cuts[:, None], given)
            bounds = np.where(is_cut & is_tail, tails, bounds)
        if (is_cut & ~is_tail).any():
            stretches = np.exp(self._tails.log_along_stretch(edges, ends, out, given)) * np.abs(ends - edges)
            bounds = np.where(is_cut & ~is_tail, stretches, bounds)
        return np.asarray(bounds.sum(axis=1))

    def _is_doubtful(self, scale: Floats, limits: tuple[float, float], ends: Floats, given: list[Any]) -> Any:
        """A mask of the points whose error estimate cannot be trusted.

        That is so if a double integral may have a narrow peak anywhere in its plane, or if a pole at a limit may be too
        strong to integrate. The features are `singular` if a body may have a pole. Beyond the position `FAR`, the
        weight underflows.
        """
        everyone = np.arange(len(scale))
        doubtful = np.full(len(scale), self._features.has_mixed_curvature)
        for side, limit, edge in zip((-1, 1), limits, ends.T, strict=True):
            if self._features.singular and np.isfinite(limit):
                # At a distance d from the limit, d·|body| must fall as d does, or the integral may diverge.
                distances = scale[:, None] * [2.0**-20, 2.0**-40]
                values = self._bodies(limit - side * distances, *as_columns(given, everyone))[: self._count]
                masses = np.array([np.abs(value) * distances for value in values])
                further, nearer = np.moveaxis(masses, -1, 0)
                doubtful |= (2 * nearer > further).any(axis=0)
                (position,) = self._position(np.float64(limit), *given)
                is_far = (edge != limit) | (np.abs(position) > FAR / 2)
                doubtful |= is_far & ~masses.any(axis=(0, 2))  # the weight has underflowed
        return doubtful

    def _refine(self, panels: Panels, given: list[Any], cuts: Floats) -> Floats:
        """Halve the panels whose error shows, and add up the rest.

        Gives, for each body and point: the integral, its error, its size, and |body| next to the cuts.
        """
        count = len(cuts)
        totals = np.zeros((4, self._count, count))
        _, _, size_so_far, _ = totals
        deciding = self._checked if self._checked else slice(None)
        for round in range(_ROUNDS):
            if not panels.owner.size:
                break
            value, gap, size, rounding, first, last = self._evaluate(panels, given)
            is_first, is_last = np.array([panels.lower, panels.upper]) == cuts[panels.owner].T
            at_cuts = np.where(is_first, first, 0) + np.where(is_last, last, 0)
            whole = (size_so_far + by_owner(size, panels.owner, count))[:, panels.owner]
            # A checked panel's gap may be a few roundings of the whole integral. The 16 is a tuned value.
            allowed = 16 * UNIT * whole + rounding if self._checked else _UNCHECKED_GAP * whole
            rough = (gap > allowed + _TINY)[deciding].any(axis=0) & (round < _ROUNDS - 1)
            rough &= np.bincount(panels.owner, rough, count)[panels.owner] <= _MOST_ACTIVE
            totals += by_owner(
                np.array([value, gap + rounding, size, at_cuts])[:, :, ~rough], panels.owner[~rough], count
            )
            panels = panels.where(rough).split(2)
        return totals

    def _evaluate(self, panels: Panels, given: list[Any]) -> Floats:
        """Apply the rule to every panel.

        Gives, for each body and panel: the integral, the gap that shows its error, its size, its rounding, and |body|
        at the first and at the last node.
        """
        nodes, weights = rule(bool(self._checked))
        centre = (panels.upper + panels.lower) / 2
        half = (panels.upper - panels.lower) / 2
        results = np.zeros((6, self._count, len(half)))
        integral, gap, size, rounding, at_first, at_last = results
        length = _BLOCK // len(nodes)
        for start in range(0, len(half), length):
            check_deadline()
            block = slice(start, start + length)
            z = centre[block, None] + half[block, None] * nodes
            # The program gives all the bodies, and then the roundings of the checked ones.
            values = np.array(
                [np.broadcast_to(value, z.shape) for value in self._bodies(z, *as_columns(given, panels.owner[block]))]
            )
            bodies = values[: self._count]
            sums = bodies @ weights
            sizes = np.abs(values) @ weights[:, 0]
            integral[:, block] = sums[..., 0]
            gap[:, block] = np.abs(sums[..., 1:]).sum(axis=-1)
            size[:, block] = sizes[: self._count]
            rounding[self._checked, block] = sizes[self._count :]
            at_first[:, block] = np.abs(bodies[..., nodes.argmin()])
            at_last[:, block] = np.abs(bodies[..., nodes.argmax()])
        for sum_over_nodes in (integral, gap, size, rounding):
            sum_over_nodes *= half
        return results


def _integrator(integrands: Integrands) -> FloatCounts | FloatIntegrator:
    """The integrator of a mean over Poisson counts, whose rate stands in place of a scale, or of a Gaussian one."""
    scale = integrands.inputs[0]
    if integrands.graph.operations[scale].name == "counts":
        return FloatCounts(integrands, IN_FLOAT64)
    return FloatIntegrator(integrands, IN_FLOAT64)


IN_FLOAT64: Primitives = {
    **PRIMITIVES,
    "counts": lambda rate: rate,
    "summer": lambda integrands: FloatSums(integrands, IN_FLOAT64),
    "integrator": _integrator,
}
"""The NumPy back end with its integrals: the table of operations with which a float64 program is compiled."""
