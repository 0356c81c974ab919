"""Means over the eigenvalues Λ of the features' covariance, which occur in the equations for K classes.

Those are the fixed-point equations that give the test error of a linear classifier of K Gaussian classes, as its
samples and features grow in proportion. Their unknowns are K×K matrices, and they depend on the covariance through
means such as E[(Λ·V̂ + λ·I)⁻¹], for an unknown V̂ and the ridge penalty λ. A formula writes such a mean as a
`WeightMean` or a `MatrixWeightMean`, since it runs over the classifier's weights, one for each feature. The numerical
solver needs its value in float64 at every step. Everywhere else in this module, a weight is a quadrature weight.

The law of Λ has atoms, and continuous parts that are given as functions of a standard normal G. A mean is a sum over
the atoms plus the trapezoid rule in G, so the law becomes one list of nodes and weights. There is a list for each
`Level` of accuracy. The solver searches at the rough level, and the gap between its results at the fine and the finer
level estimates their error.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr

from derive.calculus.laws import Law
from derive.classes.spectrum import spectrum_of
from derive.limits.free_energy import MatrixWeightMean
from derive.problems import symbols as s
from derive.problems.notation import WeightMean
from numerics.classes.algebra import evaluate
from numerics.classes.fixed_point import Level
from numerics.evaluation.numbers import Values, with_error
from numerics.support.float64 import UNIT, Floats

# For each level: the trapezoid rule's step in G, and how far from 0 it goes. These are tuned values.
_RULES = {Level.ROUGH: (0.25, 6.0), Level.FINE: (0.06, 9.0), Level.FINER: (0.05, 10.0)}


class Eigenvalues(NamedTuple):
    """Nodes and weights for the law of Λ."""

    nodes: Floats
    weights: Floats

    def evaluate(self, formula: Expr, known: Mapping[Expr, Any]) -> Any:
        """The value of a formula that may contain means over Λ."""
        found = dict(known)
        for mean in _means_in(formula):
            nodes = self.nodes if mean.is_commutative else self.nodes[:, None, None]
            bodies = evaluate(mean.args[0], {**known, s.Lambda: nodes})
            found[mean] = np.tensordot(self.weights, bodies, 1)[()]
        return evaluate(formula, found)


@cache
def _means_in(formula: Expr) -> set[Expr]:
    return set(formula.atoms(WeightMean, MatrixWeightMean))


def eigenvalues_at(law: Law, values: Values, level: Level) -> Eigenvalues:
    """The nodes and weights of a law at a level, for the parameters' `values`.

    At the fine level, each node and weight is deliberately shifted by its estimated rounding error. The gap between the
    fine and the finer results then includes the effect of that error.
    """
    step, reach = _RULES[level]
    normals = step * np.arange(-round(reach / step), round(reach / step) + 1)
    density = np.exp(-(normals**2) / 2)
    given = {**values, s.G: normals}
    rounding = {name: UNIT * abs(value) for name, value in values.items()}

    def at(formula: Expr) -> Any:
        if formula.is_Rational:
            return float(formula)
        value, error = with_error(formula, given, rounding)
        return value + np.fmin(error, value) if level is Level.FINE else value

    spectrum = spectrum_of(law)
    nodes = [at(value) for value, _ in (*spectrum.atoms, *spectrum.densities)]
    weights = [at(weight) for _, weight in spectrum.atoms]
    weights += [at(weight) * density / density.sum() for _, weight in spectrum.densities]
    has_weight = np.hstack(weights) != 0
    return Eigenvalues(np.hstack(nodes)[has_weight], np.hstack(weights)[has_weight])
