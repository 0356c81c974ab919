"""The data of K classes at one point of the parameters, in float64."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sympy import Symbol

from derive.classes import symbols as k
from derive.classes.problem import Classes
from numerics.classes.algebra import Known
from numerics.classes.eigenvalues import Eigenvalues, eigenvalues_at
from numerics.classes.fixed_point import Level
from numerics.evaluation.numbers import Values, numbers
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled


class Readings(NamedTuple):
    """What is read off a fit, at two resolutions. An error rate is given as its logarithm.

    Rounding is `magnified` by that factor in each reading, and may add the absolute error in `floors`.
    """

    fine: dict[Symbol, float]
    finer: dict[Symbol, float]
    magnified: float
    floors: dict[Symbol, float]


@dataclass(frozen=True)
class ClassesAt:
    problem: Classes
    values: Values

    @cached_property
    def constants(self) -> Known:
        formulas = self.problem.constants
        found = numbers(list(formulas.values()), self.values)
        return dict(zip(formulas, map(np.float64, found), strict=True))

    @property
    def count(self) -> int:
        return int(self.constants[k.count])

    @cached_property
    def shares(self) -> Floats:
        return np.array(numbers(self.problem.shares_of(self.count), self.values), dtype=float)

    @cached_property
    def gram(self) -> Floats:
        entries = [entry for row in self.problem.gram_of(self.count) for entry in row]
        gram = np.reshape(numbers(entries, self.values), (self.count, self.count))
        if not np.linalg.eigvalsh(gram)[0] >= -1e-14 * np.abs(gram).max():
            raise Unsettled("no vectors have the dot products in gram here; make it positive semidefinite")
        return gram

    @cached_property
    def eigenvalues(self) -> dict[Level, Eigenvalues]:
        return {level: eigenvalues_at(self.problem.covariance, self.values, level) for level in Level}
