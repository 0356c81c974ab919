"""Bounds in float64 on the parts of an integral that a quadrature rule leaves out, such as its tails.

The engine prints only those digits of a Gaussian mean that its error estimate supports. A quadrature rule sees nothing
beyond its last node, so the float64 integrators add these bounds to their errors, and mass far out is never silently
lost. `bounds.programs` builds each bound from the formula of the integrand, and this module compiles it to a NumPy
function on first use.

A mean over x ~ N(m, s²) has the integrand f(z) = g(z)·φ(position(z)), where φ is the standard normal density and the
*position* is (x(z) - m)/s. The variable z is x itself, or a proximal map's result, of which x is an increasing
function. A caller says how large |position| is in the region to be bounded, since that makes φ small there.

For example, a rule for E g(Z) with a standard normal Z may stop at z = 9. The position is z, which is 9 + v at the
distance v beyond. So `log_beyond_edge`, with edge = out = 9 and step = 1, bounds the logarithm of ∫|g(z)|·φ(z) dz over
z ≥ 9.

`Integrands` is a group of integrands that share their nodes. Their inputs other than z, such as the model's parameters,
are `given`, as arrays with an entry for each point at which the model is evaluated.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from numerics.compiler.deferred import Deferred
from numerics.compiler.emission import Program
from numerics.compiler.numpy_backend import PRIMITIVES
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.bounds.programs import along_stretch, beyond_count, beyond_edge
from numerics.support.float64 import Floats

SIDES = np.array([[-1.0], [1.0]])
"""A row for the left tail and one for the right, with a column for all the points."""


class FloatTails:
    """Logarithms of bounds, with a row for each integrand whose error is asked for. A bound that is unknown is inf."""

    def __init__(self, integrands: Integrands) -> None:
        self._integrands = integrands
        self._bodies = list(integrands.roundings)  # the keys are the integrands whose error is asked for
        self.has_counts = any(integrands.graph.operations[node].name == "counts" for node in integrands.varying)

    @cached_property
    def _beyond_edge(self) -> Program:
        return Deferred(*beyond_edge(self._integrands, self._bodies), PRIMITIVES)

    @cached_property
    def _along_stretch(self) -> Program:
        return Deferred(*along_stretch(self._integrands, self._bodies), PRIMITIVES)

    @cached_property
    def _beyond_count(self) -> Program:
        return Deferred(*beyond_count(self._integrands, self._bodies), PRIMITIVES)

    def log_beyond_edge(self, edge: Floats, step: Any, out: Floats, given: Sequence[Any]) -> Floats:
        """Bounds on log ∫|f(edge + step·v)| dv over v ≥ 0, where |position| is at least out + v."""
        return _evaluated(self._beyond_edge, edge, step, out, given)

    def beyond(self, edges: Floats, scale: Floats, out: Floats, at_edges: Floats, given: Sequence[Any]) -> Floats:
        """Bounds on both tails, by integrand, side and point. `at_edges` has |f| at the two rows of `edges`."""
        logarithms = self.log_beyond_edge(edges, SIDES * scale, out, given)
        tails = np.exp(logarithms) * scale
        if not self.has_counts:
            return np.asarray(tails)
        level = self.log_beyond_edge(edges, 0 * scale, out, given)
        return scaled_to_edge(tails, logarithms - level, at_edges * scale)

    def log_along_stretch(self, first: Floats, last: Any, out: Any, given: Sequence[Any]) -> Floats:
        """Bounds on log|f| between `first` and `last`, where |position| is at least `out`."""
        return _evaluated(self._along_stretch, first, last, out, given)

    def log_beyond_count(self, count: Floats, step: Any, fall: Floats, given: Sequence[Any]) -> Floats:
        """Bounds on log ∫|f(count + step·v)|·exp(-fall·v) dv over v ≥ 0, for a mean of f over a Poisson law.

        The factor exp(-fall·v) stands for the decay of the Poisson probabilities beyond `count`.
        """
        return _evaluated(self._beyond_count, count, step, fall, given)


def _evaluated(program: Program, place: Floats, second: Any, third: Any, given: Sequence[Any]) -> Floats:
    """A program's bounds as rows in the shape of `place`, which is the first of its three leading inputs."""
    outputs = program(place, second, third, *given)
    bounds = np.empty((len(outputs), *place.shape))
    for row, output in enumerate(outputs):
        bounds[row] = output
    bounds[np.isnan(bounds)] = np.inf
    return bounds


def scaled_to_edge(bounds: Floats, log_growth: Floats, at_edge: Floats) -> Floats:
    """Smaller estimates to replace `bounds` that are known to be far too large.

    If the integrand itself contains a mean over a Poisson count, its bound is too large by a power of the Poisson rate,
    but the bound's growth is still informative. So the estimate is the integrand's actual size `at_edge`, times the
    factor exp(`log_growth`) by which the bound grows beyond the edge. Unlike the bounds, it is a heuristic.
    """
    return np.asarray(np.where(at_edge > 0, np.fmin(bounds, at_edge * np.exp(log_growth)), bounds))
