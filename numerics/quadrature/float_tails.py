"""Bounds in float64 on what a quadrature rule leaves out, for the integrands whose error is asked for."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from numerics.compiler.emission import Program
from numerics.compiler.numpy_backend import PRIMITIVES
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.bounds.programs import along_stretch, beyond_count, beyond_edge
from numerics.support.float64 import Floats

SIDES = np.array([[-1.0], [1.0]])
"""A row for the left tail and one for the right, with a column for all the points."""


class FloatTails:
    """Each method gives a row for each of those integrands. A bound is infinite where the formula gives none."""

    def __init__(self, integrands: Integrands) -> None:
        self._integrands = integrands
        self._bodies = list(integrands.roundings)

    @cached_property
    def _beyond_edge(self) -> Program:
        return beyond_edge(self._integrands, self._bodies).compiled(PRIMITIVES)

    @cached_property
    def _along_stretch(self) -> Program:
        return along_stretch(self._integrands, self._bodies).compiled(PRIMITIVES)

    @cached_property
    def _beyond_count(self) -> Program:
        return beyond_count(self._integrands, self._bodies).compiled(PRIMITIVES)

    def log_beyond_edge(self, edge: Floats, step: Any, out: Floats, given: Sequence[Any]) -> Floats:
        return _evaluated(self._beyond_edge, edge, step, out, given)

    def log_along_stretch(self, first: Floats, last: Any, out: Any, given: Sequence[Any]) -> Floats:
        return _evaluated(self._along_stretch, first, last, out, given)

    def log_beyond_count(self, count: Floats, step: Any, fall: Floats, given: Sequence[Any]) -> Floats:
        return _evaluated(self._beyond_count, count, step, fall, given)


def _evaluated(program: Program, place: Floats, second: Any, third: Any, given: Sequence[Any]) -> Floats:
    outputs = program(place, second, third, *given)
    bounds = np.empty((len(outputs), *place.shape))
    for row, output in enumerate(outputs):
        bounds[row] = output
    bounds[np.isnan(bounds)] = np.inf
    return bounds


def scaled_to_edge(bounds: Floats, log_growth: Floats, at_edge: Floats) -> Floats:
    """Tighter values for bounds that run through means over counts, and so are too large by a power of the rate.

    The integrand's size at the edge is multiplied by how much its bound can grow beyond the edge.
    """
    return np.asarray(np.where(at_edge > 0, np.fmin(bounds, at_edge * np.exp(log_growth)), bounds))
