"""Adaptive Gauss-Legendre quadrature in float64, for many points and many integrands at once.

SciPy's routines adapt one mesh to all points, or take them one at a time. Here each point has panels of its own, and
all panels are evaluated together. The first panels follow the integrands' arguments, to meet any narrow feature.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from numerics.compiler.emission import Primitives, compile_graph
from numerics.compiler.numpy_backend import PRIMITIVES
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.features import ROUGH_END, ROUGH_PANEL, Features
from numerics.quadrature.float_tails import SIDES, FloatTails, scaled_to_edge
from numerics.quadrature.panels import Panels, by_owner, rule
from numerics.quadrature.separation import separate
from numerics.quadrature.sums import FloatCounts, FloatSums
from numerics.quadrature.trapezoid import Trapezoid
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline

# How far below its largest value the weight is followed, as 2 log of the ratio; the second reaches underflow.
_DEPTHS = (100.0, 1380.0)
_DEPTHS_WITH_COUNTS = (100.0, 200.0, 1380.0)  # a rate may be beyond float64 in the widest window
_FAR = 38.0
_MESH_ROUNDS, _ROUNDS, _MOST_ACTIVE = 80, 90, 32
_BLOCK = 9000
_TINY = 1e-305
_GRADED, _CURVATURES = range(2)


def _column(values: Sequence[Any], owner: NDArray[np.intp]) -> list[Any]:
    return [value[owner, None] if np.ndim(value) else value for value in values]


class FloatIntegrator:
    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        graph, inputs = integrands.graph, [integrands.variable, *integrands.given]
        self._count = len(integrands.bodies)
        self._checked = [integrands.bodies.index(body) for body in integrands.roundings]
        self._bodies = compile_graph(graph, inputs, [*integrands.bodies, *integrands.roundings.values()], primitives)
        self._features = features = Features(integrands)
        self._programs = [
            compile_graph(graph, features.inputs, nodes, primitives) for nodes in (features.graded, features.curvatures)
        ]
        self._position = compile_graph(graph, inputs, [integrands.position], primitives)
        self._tails = FloatTails(integrands)
        self._has_counts = any(graph.operations[node].name == "counts" for node in integrands.varying)
        parts = separate(integrands, features)
        self._trapezoid = parts and Trapezoid(integrands, features, parts, primitives, self._tails)
        operations = (graph.operations[member] for member in integrands.members)
        self._results = [(op.name == "integral_error", integrands.bodies.index(op.arguments[0])) for op in operations]

    def _at(self, program: int, z: Floats, given: list[Any], owner: NDArray[np.intp]) -> list[Floats]:
        """The graded features or the curvatures, at a row of points for each owner."""
        found = self._programs[program](z, *[0.0] * len(self._features.inner_variables), *_column(given, owner))
        return [np.broadcast_to(value, z.shape) for value in found]

    def _curvature(self, z: Floats, given: list[Any], owner: NDArray[np.intp]) -> Floats:
        return np.asarray(np.fmax.reduce(np.abs([np.zeros(z.shape), *self._at(_CURVATURES, z, given, owner)])))

    def __call__(self, scale: Any, lower: float, upper: float, *given: Any) -> list[Any]:
        shape = np.broadcast_shapes(np.shape(scale), *map(np.shape, given))
        flat = [np.broadcast_to(value, shape).ravel() if np.ndim(value) else value for value in given]
        scales = np.broadcast_to(scale, shape).ravel()
        results = np.full((2, self._count, scales.size), np.nan)
        points = np.arange(scales.size)
        if self._trapezoid:
            results, is_open = self._trapezoid(flat, scales.size)
            points = points[is_open]
        depths = _DEPTHS_WITH_COUNTS if self._has_counts else _DEPTHS
        for depth in depths[bool(self._features.exponents) :]:  # an exponential can hide a second hump far out
            if not points.size:
                break
            own = [value[points] if np.ndim(value) else value for value in flat]
            results[:, :, points], cut_short = self._integrate(scales[points], lower, upper, own, depth)
            points = points[cut_short]
        return [results[int(is_error), index].reshape(shape)[()] for is_error, index in self._results]

    def panels(self, given: Sequence[Any]) -> Panels:
        """The first panels of a mean over a standard normal, at one point."""
        return self._mesh(np.ones(1), -np.inf, np.inf, list(given), _DEPTHS[0])[0]

    def _integrate(
        self, scale: Floats, lower: float, upper: float, given: list[Any], depth: float
    ) -> tuple[Floats, Any]:
        """The integrals and their errors, and the points at which the tails still matter."""
        count = len(scale)
        panels, failed = self._mesh(scale, lower, upper, given, depth)
        ends = np.full((count, 2), [np.inf, -np.inf])
        np.minimum.at(ends[:, 0], panels.owner, panels.lower)
        np.maximum.at(ends[:, 1], panels.owner, panels.upper)
        cuts = np.where(ends != [lower, upper], ends, np.nan)
        values, errors, sizes, at_cuts = self._refine(panels, given, cuts)
        tails = at_cuts * scale
        if self._checked:
            tails[self._checked] += self._left_out(scale, (lower, upper), cuts, at_cuts[self._checked], given)
        tails = np.where(np.isnan(tails) & np.isfinite(values), np.inf, tails)
        results = np.array([values, errors + tails + 4 * UNIT * sizes + _TINY * (1 + scale)])
        # What the widest window still cuts off is not an integral's value at all.
        results[0][tails > 1e-9 * sizes + 1e-280] = np.nan
        if self._checked and self._features.curvatures:
            results[1][:, self._is_doubtful(scale, (lower, upper), ends, given)] = np.inf
        results[:, :, failed] = np.nan
        return results, (tails > UNIT * sizes).any(axis=0) | (sizes == 0).all(axis=0)

    def _mesh(self, scale: Floats, lower: float, upper: float, given: list[Any], depth: float) -> tuple[Panels, Any]:
        """Panels that cover the weight's bulk, and over which no feature changes much."""
        everyone = np.arange(len(scale))
        probes = np.tile([0.0, *(end if np.isfinite(end) else 0.0 for end in (lower, upper))], (len(scale), 1))
        at_zero, *at_ends = self._at(_GRADED, probes, given, everyone)[0].T
        least, most = (at if np.isfinite(end) else end for at, end in zip(at_ends, (lower, upper), strict=True))
        nearest = np.clip(np.zeros(len(scale)), least, most)
        reach = np.minimum(np.sqrt(nearest**2 + depth), _FAR)
        first = np.where(np.isfinite(lower), lower, -np.maximum(at_zero + reach, 0) * scale)
        last = np.where(np.isfinite(upper), upper, np.maximum(reach - at_zero, 0) * scale)
        failed = ~np.isfinite(last - first + reach)
        active, done = Panels(everyone, first, last).where(~failed & (last > first)), []
        for round in range(_MESH_ROUNDS):
            parts = 2 if round else 6
            position, *others = self._at(_GRADED, active.edges(parts), given, active.owner)
            limit, start = reach[active.owner, None], nearest[active.owner, None]
            failed[active.owner[np.isnan(position).any(axis=1)]] = True
            inside = ((position[:, 1:] > -limit) & (position[:, :-1] < limit)).ravel()
            fallen = np.copysign(np.sqrt(np.maximum(position**2 - start**2, 0)), position)
            graded = [np.arcsinh(fallen / 4), *(np.arcsinh(other / 3) for other in others)]
            coarse = np.any([~(np.abs(np.diff(grade, axis=1)) < 1.1) for grade in graded], axis=0).ravel()
            active = active.split(parts)
            if self._features.curvatures:
                coarse |= self._is_rough(active, lower, upper, given)
            done.append(active.where(inside & ~coarse))
            active = active.where(inside & coarse)
            failed |= np.bincount(active.owner, minlength=len(scale)) > _MOST_ACTIVE
            active = active.where(~failed[active.owner])
            if not active.owner.size:
                break
        failed[active.owner] = True
        return Panels(*map(np.concatenate, zip(*done, strict=True))), failed

    def _is_rough(self, panels: Panels, lower: float, upper: float, given: list[Any]) -> Any:
        width = (panels.upper - panels.lower)[:, None]
        z = panels.lower[:, None] + width * (1 + rule(checked=False)[0]) / 2
        size, to_limit = self._curvature(z, given, panels.owner), np.minimum(z - lower, upper - z)
        return ((size * width**2 > ROUGH_PANEL) & (size * to_limit**2 > ROUGH_END)).any(axis=1)

    def _left_out(
        self, scale: Floats, limits: tuple[float, float], cuts: Floats, at_cuts: Floats, given: list[Any]
    ) -> Floats:
        """For each checked body and point, a bound on the integrals from the cuts to the limits."""
        edges = cuts.T
        (positions,) = self._position(edges, *given)
        out, ends = SIDES * positions, np.array(limits)[:, None]
        is_cut, is_tail = ~np.isnan(edges), np.isinf(ends)
        bounds = np.zeros((len(self._checked), *edges.shape))
        if is_tail.any():
            logarithms = self._tails.log_beyond_edge(edges, SIDES * scale, out, given)
            tails = np.exp(logarithms) * scale
            if self._has_counts:
                level = self._tails.log_beyond_edge(edges, 0 * scale, out, given)
                tails = scaled_to_edge(tails, logarithms - level, (at_cuts * scale)[:, None])
            bounds = np.where(is_cut & is_tail, tails, bounds)
        if (is_cut & ~is_tail).any():
            stretches = np.exp(self._tails.log_along_stretch(edges, ends, out, given)) * np.abs(ends - edges)
            bounds = np.where(is_cut & ~is_tail, stretches, bounds)
        return np.asarray(bounds.sum(axis=1))

    def _is_doubtful(self, scale: Floats, limits: tuple[float, float], ends: Floats, given: list[Any]) -> Any:
        """The points with a narrow feature anywhere in a plane, or too strong a pole at a limit."""
        everyone, features = np.arange(len(scale)), self._features
        doubtful = np.full(len(scale), features.has_mixed_curvature)
        for side, limit, edge in zip((-1, 1), limits, ends.T, strict=True):
            if features.singular and np.isfinite(limit):
                steps = scale[:, None] * [2.0**-20, 2.0**-40]
                values = self._bodies(limit - side * steps, *_column(given, everyone))[: self._count]
                masses = np.array([np.abs(value) * steps for value in values])
                doubtful |= (2 * masses[..., 1] > masses[..., 0]).any(axis=0)
                is_far = (edge != limit) | (np.abs(self._position(np.float64(limit), *given)[0]) > _FAR / 2)
                doubtful |= is_far & ~masses.any(axis=(0, 2))  # the weight has underflowed
        return doubtful

    def _refine(self, panels: Panels, given: list[Any], cuts: Floats) -> Floats:
        """Halve the panels whose error shows. Gives the integrals, their errors, and their sizes in all and at cuts."""
        count = len(cuts)
        totals = np.zeros((4, self._count, count))
        deciding = self._checked or slice(None)

        for round in range(_ROUNDS):
            if not panels.owner.size:
                break
            value, gap, size, rounding, first, last = self._evaluate(panels, given)
            is_first, is_last = np.array([panels.lower, panels.upper]) == cuts[panels.owner].T
            at_cuts = np.where(is_first, first, 0) + np.where(is_last, last, 0)
            whole = (totals[2] + by_owner(size, panels.owner, count))[:, panels.owner]
            allowed = 16 * UNIT * whole + rounding if self._checked else 1e-5 * whole
            rough = (gap > allowed + _TINY)[deciding].any(axis=0) & (round < _ROUNDS - 1)
            rough &= np.bincount(panels.owner, rough, count)[panels.owner] <= _MOST_ACTIVE
            totals += by_owner(
                np.array([value, gap + rounding, size, at_cuts])[:, :, ~rough], panels.owner[~rough], count
            )
            panels = panels.where(rough).split(2)
        return totals

    def _evaluate(self, panels: Panels, given: list[Any]) -> Floats:
        """For each body and panel: the integral, the sign of its error, its size, its rounding and its ends."""
        nodes, weights = rule(bool(self._checked))
        centre, half = (panels.upper + panels.lower) / 2, (panels.upper - panels.lower) / 2
        results = np.zeros((6, self._count, len(half)))
        length = _BLOCK // len(nodes)
        for block in (slice(start, start + length) for start in range(0, len(half), length)):
            check_deadline()
            z = centre[block, None] + half[block, None] * nodes
            values = np.array(
                [np.broadcast_to(value, z.shape) for value in self._bodies(z, *_column(given, panels.owner[block]))]
            )
            sums = values[: self._count] @ weights
            sizes = np.abs(values) @ weights[:, 0]
            results[:3, :, block] = sums[..., 0], np.abs(sums[..., 1:]).sum(axis=-1), sizes[: self._count]
            results[3, self._checked, block] = sizes[self._count :]
            results[4:, :, block] = np.abs(values[: self._count, :, [nodes.argmin(), nodes.argmax()]]).transpose(
                2, 0, 1
            )
        results[:4] *= half
        return results


def _integrator(integrands: Integrands) -> FloatCounts | FloatIntegrator:
    is_counted = integrands.graph.operations[integrands.inputs[0]].name == "counts"
    return (FloatCounts if is_counted else FloatIntegrator)(integrands, IN_FLOAT64)


IN_FLOAT64: Primitives = {
    **PRIMITIVES,
    "counts": lambda rate: rate,
    "summer": lambda integrands: FloatSums(integrands, IN_FLOAT64),
    "integrator": _integrator,
}
