"""The conditions that a search solves for its free parameters θ: outputs that reach targets, or a stationary output.

An *aim* is a system r(θ) = 0, with as many residuals r as there are free parameters. There are two kinds, and one
refinement serves both:

    `Targets`, for `solve --for`:    r_i = output_i(θ) - target_i
    `ZeroSlopes`, for `optimize`:    r_i = d output/dθ_i

An aim can add r = 0 to the model's own equations, which gives any digits. For a model that only has values in float64,
it can take r and its Jacobian by finite differences. In the code, a `place` is a value of θ, and a `Space` is the model
with its other parameters fixed.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sympy import Expr

from derive.model import Model, Variable
from derive.model.sensitivity import reaching, stationary_in
from numerics.pieces.differences import Measured, measure, scale_of, slope_of
from numerics.search.space import Space
from numerics.support.arguments import Point
from numerics.support.exact import exact_to_float
from numerics.support.float64 import UNIT, Floats

_STEP = 1e-4
"""The step of the central differences, as a share of the length on which a parameter matters (`scale_of`)."""


class LinearizedAim(NamedTuple):
    """An aim's residuals and their Jacobian at a place, and each output's slope in each free parameter."""

    residuals: Floats
    jacobian: Floats
    slopes: Floats


class Aim(ABC):
    """The conditions that the free parameters are to meet."""

    @property
    @abstractmethod
    def outputs(self) -> tuple[str, ...]:
        """The outputs that the conditions are about."""

    @abstractmethod
    def as_equations(self, system: Model, free: tuple[Variable, ...]) -> Model:
        """The system with the free parameters as further unknowns, and the conditions as further equations."""

    @abstractmethod
    def linearized(self, space: Space, place: Floats) -> LinearizedAim:
        """The residuals and their Jacobian by central differences, which is enough for Newton's steps.

        An entry is nan if the model has no value at one of the points.
        """

    @abstractmethod
    def residuals(self, space: Space, point: Point, here: Measured) -> tuple[Floats, Floats]:
        """The residuals as accurately as float64 allows, and their errors. `here` has the outputs at the point."""

    def _rows(self, space: Space) -> list[int]:
        return [list(space.model.outputs).index(name) for name in self.outputs]

    def _around(self, space: Space, place: Floats, offsets: Floats) -> tuple[Floats, Floats]:
        """The outputs at place + steps·offset for each column of `offsets`, and the steps. Each output has a row."""
        steps = _STEP * np.array(list(map(scale_of, space.free, place.tolist())))
        table = space.rough_table(list(place[:, None] + steps[:, None] * offsets), self.outputs)
        return np.array([table._floats(name) for name in space.model.outputs]), steps


@dataclass(frozen=True)
class Targets(Aim):
    """Each of these outputs is to have its value."""

    values: Mapping[str, Expr]

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self.values)

    @property
    def floats(self) -> Floats:
        return np.array(list(map(exact_to_float, self.values.values())))

    def as_equations(self, system: Model, free: tuple[Variable, ...]) -> Model:
        return reaching(system, free, self.values)

    def linearized(self, space: Space, place: Floats) -> LinearizedAim:
        values, steps = self._around(space, place, star(len(place)))
        slopes = central_slopes(values, steps)
        rows = self._rows(space)
        return LinearizedAim(values[rows, 0] - self.floats, slopes[rows], slopes)

    def residuals(self, space: Space, point: Point, here: Measured) -> tuple[Floats, Floats]:
        rows = self._rows(space)
        return here.values[rows] - self.floats, here.errors[rows] + UNIT * np.abs(self.floats)


@dataclass(frozen=True)
class ZeroSlopes(Aim):
    """The output's total derivative in each free parameter is to be 0."""

    output: str

    @property
    def outputs(self) -> tuple[str, ...]:
        return (self.output,)

    def as_equations(self, system: Model, free: tuple[Variable, ...]) -> Model:
        return stationary_in(system, free, self.output)

    def linearized(self, space: Space, place: Floats) -> LinearizedAim:
        """The output's gradient as the residuals, and its Hessian as their Jacobian, by second differences."""
        size = len(place)
        axes = np.eye(size)
        pairs = list(combinations(range(size), 2))
        diagonals = [side * (axes[i] + axes[j]) for i, j in pairs for side in (1, -1)]
        values, steps = self._around(space, place, np.column_stack([star(size), *diagonals]))
        slopes = central_slopes(values, steps)
        (row,) = self._rows(space)
        # In units of the steps, the second difference along a direction v is vᵀHv, for the Hessian H (`bends`). The
        # axes give H_ii, and the diagonal of the axes i and j gives H_ii + 2·H_ij + H_jj.
        rises = values[row, 1:] - values[row, 0]
        bends = np.diag(rises[:size] + rises[size : 2 * size])
        for (i, j), along_diagonal in zip(pairs, rises[2 * size :].reshape(-1, 2).sum(axis=1), strict=True):
            bends[i, j] = bends[j, i] = (along_diagonal - bends[i, i] - bends[j, j]) / 2
        return LinearizedAim(slopes[row], bends / np.outer(steps, steps), slopes)

    def residuals(self, space: Space, point: Point, here: Measured) -> tuple[Floats, Floats]:
        (row,) = self._rows(space)
        slopes = [slope_of(partial(measure, space.model), point, parameter, row) for parameter in space.free]
        return np.array([slope.values[row] for slope in slopes]), np.array([slope.errors[row] for slope in slopes])


def star(size: int) -> Floats:
    """Columns of offsets: the centre, then a step forward along each axis, then a step back along each."""
    return np.column_stack([np.zeros(size), np.eye(size), -np.eye(size)])


def central_slopes(values: Floats, steps: Floats) -> Floats:
    """From rows of values whose first columns are on a `star`: each row's slope along each axis."""
    size = len(steps)
    with np.errstate(invalid="ignore"):
        return (values[:, 1 : size + 1] - values[:, size + 1 : 2 * size + 1]) / (2 * steps)
