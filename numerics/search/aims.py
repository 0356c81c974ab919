"""What a search sets its free parameters by: outputs that reach targets, or an output that is stationary.

An aim is as many conditions as there are free parameters. It can state them as further equations of a system, and it
can take their residuals and their Jacobian from the outputs' values alone.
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
"""Of the plain differences, as a share of a parameter's scale."""


class Linearized(NamedTuple):
    """An aim's residuals and their Jacobian at a place, and each output's slope in each free parameter."""

    residuals: Floats
    jacobian: Floats
    slopes: Floats


class Aim(ABC):
    @property
    @abstractmethod
    def outputs(self) -> tuple[str, ...]:
        """Those that the conditions are about."""

    @abstractmethod
    def as_equations(self, system: Model, free: tuple[Variable, ...]) -> Model:
        """The system with the free parameters as further unknowns, and the conditions as further equations."""

    @abstractmethod
    def linearized(self, space: Space, place: Floats) -> Linearized:
        """From plain differences, which are good enough for Newton's steps. It has nan where a value is missing."""

    @abstractmethod
    def residuals(self, space: Space, point: Point, here: Measured) -> tuple[Floats, Floats]:
        """As closely as they can be had from values, with their errors."""

    def _rows(self, space: Space) -> list[int]:
        return [list(space.model.outputs).index(name) for name in self.outputs]

    def _around(self, space: Space, place: Floats, offsets: Floats) -> tuple[Floats, Floats]:
        """All the outputs at some offsets from a place, each a column that counts steps; and the steps."""
        steps = _STEP * np.array(list(map(scale_of, space.free, place.tolist())))
        table = space.rough_table(list(place[:, None] + steps[:, None] * offsets), self.outputs)
        return np.array([table._floats(name) for name in space.model.outputs]), steps


@dataclass(frozen=True)
class Targets(Aim):
    values: Mapping[str, Expr]

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self.values)

    @property
    def floats(self) -> Floats:
        return np.array(list(map(exact_to_float, self.values.values())))

    def as_equations(self, system: Model, free: tuple[Variable, ...]) -> Model:
        return reaching(system, free, self.values)

    def linearized(self, space: Space, place: Floats) -> Linearized:
        values, steps = self._around(space, place, star(len(place)))
        slopes = central_slopes(values, steps)
        rows = self._rows(space)
        return Linearized(values[rows, 0] - self.floats, slopes[rows], slopes)

    def residuals(self, space: Space, point: Point, here: Measured) -> tuple[Floats, Floats]:
        rows = self._rows(space)
        return here.values[rows] - self.floats, here.errors[rows] + UNIT * np.abs(self.floats)


@dataclass(frozen=True)
class Stationary(Aim):
    output: str

    @property
    def outputs(self) -> tuple[str, ...]:
        return (self.output,)

    def as_equations(self, system: Model, free: tuple[Variable, ...]) -> Model:
        return stationary_in(system, free, self.output)

    def linearized(self, space: Space, place: Floats) -> Linearized:
        """The Jacobian is the output's Hessian."""
        size = len(place)
        axes = np.eye(size)
        pairs = list(combinations(range(size), 2))
        diagonals = [side * (axes[i] + axes[j]) for i, j in pairs for side in (1, -1)]
        values, steps = self._around(space, place, np.column_stack([star(size), *diagonals]))
        slopes = central_slopes(values, steps)
        (row,) = self._rows(space)
        rises = values[row, 1:] - values[row, 0]
        bends = np.diag(rises[:size] + rises[size : 2 * size])
        for (i, j), along_diagonal in zip(pairs, rises[2 * size :].reshape(-1, 2).sum(axis=1), strict=True):
            bends[i, j] = bends[j, i] = (along_diagonal - bends[i, i] - bends[j, j]) / 2
        return Linearized(slopes[row], bends / np.outer(steps, steps), slopes)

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
