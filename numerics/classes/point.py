"""The inputs and results of the solvers for a linear classifier of K Gaussian classes, at one point of its parameters.

A sample is its class's mean plus normal noise, and the classifier minimises a square or softmax loss plus a ridge
penalty. A solver finds its limit as the samples and the features grow in proportion. The two solvers, one for each
loss, share the types here, so that the same code can report the results of either.

`ClassesAt` turns the problem's formulas into float64 numbers: its constants (K, the samples per feature, the noise
level and the penalty), the class shares, the Gram matrix of the class means, and a quadrature rule for the eigenvalues
of the noise's covariance.

A solver gives back `Readings`: the error rates, the training loss, and the sizes m and q of the two "overlap" matrices
that set the mean and the covariance of a test sample's scores. They are computed at two resolutions (`Level`s) of the
quadrature. The gap between the two estimates the numerical error, and so decides how many digits are printed.
"""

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
    """The quantities that are read off a fit, such as its overlaps. An error rate is given as its logarithm.

    Attributes:
        fine: The readings at one resolution.
        finer: The same at a higher resolution. The gap between the two estimates their error.
        magnified: The factor by which solving the equations magnifies rounding errors.
    """

    fine: dict[Symbol, float]
    finer: dict[Symbol, float]
    magnified: float


@dataclass(frozen=True)
class ClassesAt:
    """A problem with `values` for its parameters. Each part is computed when it is first needed."""

    problem: Classes
    values: Values

    @cached_property
    def constants(self) -> Known:
        formulas = self.problem.constants
        found = numbers(list(formulas.values()), self.values)
        return dict(zip(formulas, map(np.float64, found), strict=True))

    @property
    def count(self) -> int:
        """The number of classes, K."""
        return int(self.constants[k.count])

    @cached_property
    def shares(self) -> Floats:
        """Each class's probability."""
        return np.array(numbers(self.problem.shares_of(self.count), self.values), dtype=float)

    @cached_property
    def gram(self) -> Floats:
        """The dot products of the class means."""
        entries = [entry for row in self.problem.gram_of(self.count) for entry in row]
        gram = np.reshape(numbers(entries, self.values), (self.count, self.count))
        is_semidefinite = np.linalg.eigvalsh(gram)[0] >= -1e-14 * np.abs(gram).max()  # to within rounding
        if not is_semidefinite:
            raise Unsettled("no vectors have the dot products in gram here; make it positive semidefinite")
        return gram

    @cached_property
    def eigenvalues(self) -> dict[Level, Eigenvalues]:
        """Nodes and weights for the law of the covariance's eigenvalues, at each level of accuracy."""
        return {level: eigenvalues_at(self.problem.covariance, self.values, level) for level in Level}
