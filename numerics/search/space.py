"""A model with a few parameters left free and the others fixed. Every search sees a model only through this.

A model gives outputs, such as an estimator's limiting error, at each point of its parameters. A search looks for the
values of the free ones that make an output least (`optimize`) or bring it to a target (`solve --for`).

A `Space` turns values of the free parameters into whole points, and solves the model at many of them together. A search
moves in a parameter's coordinate, which maps the inside of its domain to the real line: for a positive parameter, that
is its logarithm. So no step can leave a domain.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy import Expr

from derive.formulas.values import exact_value
from derive.model import Model, Variable
from derive.model.coordinates import from_coordinate, to_coordinate
from numerics.answers.tables import rough_table, table_of
from numerics.evaluation.lambdify import lambdify
from numerics.evaluators.choice import evaluator_for
from numerics.pieces.ends import model_at_ends
from numerics.results.table import Table
from numerics.support.arguments import Point
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats

MOST_FREE = 3
"""The most parameters that one search may leave free."""


@dataclass(frozen=True)
class Space:
    """A model, its `free` parameters, and the values of the `others`. A free one may have a narrowed domain."""

    model: Model
    free: tuple[Variable, ...]
    others: Point

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.free]

    @property
    def at_ends(self) -> Model:
        """The model that applies at the fixed values.

        If one of them is an end of its domain (lambda = 0) or a limit (`lambda=0+`), the model is derived again for it.
        """
        return model_at_ends(self.model, self.others)

    @property
    def is_costly(self) -> bool:
        """Whether a point takes so long to solve that a search should try few of them."""
        return evaluator_for(self.at_ends).is_costly

    def point(self, values: Sequence[Expr | float]) -> dict[str, Expr]:
        """The whole point with these values of the free parameters. A float stands for its shortest decimal."""
        chosen = {name: exact_value(value) for name, value in zip(self.names, values, strict=True)}
        return {parameter.name: {**self.others, **chosen}[parameter.name] for parameter in self.model.parameters}

    def described(self, values: Sequence[Expr | float]) -> str:
        """These values of the free parameters, as a message gives them."""
        return ", ".join(f"{name} = {float(value):.4g}" for name, value in zip(self.names, values, strict=True))

    def table(self, columns: Sequence[Sequence[Expr] | Floats], needed: Collection[str], digits: int | None) -> Table:
        """The answers at some points, given by a column of values for each free parameter."""
        return table_of(self.model, self._parameters(columns), digits, needed=needed)

    def rough_table(self, columns: Sequence[Sequence[Expr] | Floats], needed: Collection[str]) -> Table:
        """As `table`, but a point that float64 cannot solve is left as nan."""
        return rough_table(self.model, self._parameters(columns), needed)

    def _parameters(self, columns: Sequence[Sequence[Expr] | Floats]) -> dict[str, object]:
        return {**self.others, **dict(zip(self.names, columns, strict=True))}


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
