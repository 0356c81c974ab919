"""A model with a few parameters left free and the others fixed. Every search sees a model only through this.

A model gives outputs, such as an estimator's limiting error, at each point of its parameters. A search looks for the
values of the free ones that make an output least (`optimize`) or bring it to a target (`solve --for`).

A `Space` turns values of the free parameters into whole points, and solves the model at many of them together. A search
moves in a parameter's coordinate, which maps the inside of its domain to the real line: for a positive parameter, that
is its logarithm. So no step can leave a domain.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy import Expr

from derive.formulas.values import exact_value
from derive.model import Model, Variable
from derive.model.coordinates import from_coordinate, to_coordinate
from numerics.answers.tables import search_table
from numerics.evaluation.lambdify import lambdify
from numerics.evaluators.choice import evaluator_for
from numerics.pieces.ends import model_at_ends
from numerics.results.table import Table
from numerics.solvers.coordinates import Precision
from numerics.solvers.system import system_for
from numerics.support.arguments import Point
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats

MOST_FREE = 3
"""The most parameters that one search may leave free."""

_ROUGH_DIGITS = 6

Columns = Sequence[Sequence[Expr | float] | Floats]
"""Some points, as a column of values for each free parameter."""


@dataclass(frozen=True)
class Space:
    """A model, its `free` parameters, and the values of the `others`. A free one may have a narrowed domain."""

    model: Model
    free: tuple[Variable, ...]
    others: Point

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.free]

    @cached_property
    def at_ends(self) -> Model:
        """The model that applies at the fixed values.

        If one of them is an end of its domain (lambda = 0) or a limit (`lambda=0+`), the model is derived again for it.
        """
        return model_at_ends(self.model, self.others)

    @property
    def is_costly(self) -> bool:
        """Whether the model's evaluator works only in float64, since more digits would cost too much."""
        return evaluator_for(self.at_ends).is_costly

    @property
    def nesting(self) -> int:
        """How deeply the integrals nest in a model that is not costly."""
        return system_for(self.at_ends, Precision.FIXED).dimension

    @property
    def is_slow(self) -> bool:
        """Whether a point takes so long to solve that a search should try few of them, and one at a time."""
        return self.is_costly or self.nesting > 1

    @cached_property
    def _declared(self) -> list[Variable]:
        """The free parameters with the model's own domains."""
        by_name = {parameter.name: parameter for parameter in self.model.parameters}
        return [by_name[name] for name in self.names]

    def coordinates(self, columns: Columns) -> Floats:
        """The points' coordinates in the model's own domains, with their signs such that they grow with the values.

        The coordinate 0 is an ordinary value, such as 1 for a positive parameter. An end of a domain is infinite.
        """
        rows = zip(self._declared, columns, strict=True)
        return np.array([_direction(p) * _to_coordinate(p)(list(map(as_float, column))) for p, column in rows])

    def along_the_line(self, coordinates: Floats | float) -> Floats:
        """The values of the only free parameter at such coordinates."""
        (parameter,) = self._declared
        return values_at(parameter, _direction(parameter) * coordinates)

    def point(self, values: Sequence[Expr | float]) -> dict[str, Expr]:
        """The whole point with these values of the free parameters. A float stands for its shortest decimal."""
        chosen = {name: exact_value(value) for name, value in zip(self.names, values, strict=True)}
        return {parameter.name: {**self.others, **chosen}[parameter.name] for parameter in self.model.parameters}

    def described(self, values: Sequence[Expr | float]) -> str:
        """These values of the free parameters, as a message gives them."""
        return ", ".join(f"{name} = {float(value):.4g}" for name, value in zip(self.names, values, strict=True))

    def table(self, columns: Columns, needed: Collection[str], digits: int, in_float64_alone: bool = False) -> Table:
        """The answers at some points, as floats."""
        parameters = {**self.others, **dict(zip(self.names, columns, strict=True))}
        return search_table(self.model, parameters, needed, digits, in_float64_alone)

    def rough_table(self, columns: Columns, needed: Collection[str]) -> Table:
        """As `table`, but a point that float64 cannot solve to a few digits is left as nan."""
        return self.table(columns, needed, _ROUGH_DIGITS, in_float64_alone=True)


def as_float(value: Expr | float) -> float:
    return exact_to_float(value) if isinstance(value, Expr) else float(value)


def values_at(parameter: Variable, coordinates: Floats | float) -> Floats:
    """A parameter's values at coordinates on the real line, which its domain's interior is mapped to."""
    return np.asarray(_from_coordinate(parameter)(coordinates), dtype=float)


def coordinate_of(parameter: Variable, value: Expr | float) -> float:
    return exact_to_float(to_coordinate(parameter, exact_value(value)))


def is_inside(parameter: Variable, values: Floats) -> NDArray[np.bool_]:
    """Whether each value is strictly inside the parameter's domain."""
    lower = exact_to_float(parameter.domain.start)
    upper = exact_to_float(parameter.domain.end)
    return np.asarray((values > lower) & (values < upper))


@lru_cache(maxsize=64)
def _from_coordinate(parameter: Variable) -> sp.Lambda:
    coordinate = sp.Dummy(real=True)
    return lambdify(from_coordinate(parameter, coordinate), [coordinate])


@lru_cache(maxsize=64)
def _to_coordinate(parameter: Variable) -> sp.Lambda:
    value = sp.Dummy(real=True)
    return lambdify(to_coordinate(parameter, value), [value])


def _direction(parameter: Variable) -> int:
    """The sign of the coordinate's slope. It is -1 only on a half line that runs downwards."""
    return -1 if parameter.domain.start.is_infinite and not parameter.domain.end.is_infinite else 1
