"""Evaluates a theorem as a reader would: from its printed formulas alone, by quadrature over its random variables."""

import numpy as np
import sympy as sp
from scipy import optimize, special

from derive.formulas.operators import Maximum, Minimum
from derive.problems.notation import Probability
from derive.theorems import notation as k

COMPARISONS = {k.Below: np.less, k.Above: np.greater, k.Equal: np.equal, k.Unequal: np.not_equal}
FUNCTIONS = {
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: np.prod(np.broadcast_arrays(*factors), axis=0),
    "Pow": np.power,
    "exp": np.exp,
    "log": np.log,
    "Abs": np.abs,
    "Min": np.minimum,
    "Max": np.maximum,
    "Phi": special.ndtr,
    "sigmoid": special.expit,
    "PositivePart": lambda x: np.maximum(x, 0),
    "Indicator": lambda event: event * 1.0,
}


def normal(count):
    """Nodes and weights for a standard normal: midpoints, which suit a formula with kinks."""
    nodes = (np.arange(count) + 0.5) / count * 14 - 7
    weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()


def independent(**laws):
    """The joint law of independent variables, each given as nodes and weights: their values, and the weights."""
    nodes = np.meshgrid(*(law[0] for law in laws.values()), indexing="ij")
    weights = np.prod(np.meshgrid(*(law[1] for law in laws.values()), indexing="ij"), axis=0)
    return dict(zip(laws, (each.ravel() for each in nodes), strict=True)), weights.ravel()


class Reader:
    """Numbers for printed formulas, from `values` by name, their nodes' `weights` and the printed definitions."""

    def __init__(self, values, weights, definitions=()):
        self.values = values
        self.weights = weights
        self.definitions = {each.args[0].name: each.args[1] for each in definitions}

    def given(self, **more):
        reader = Reader(self.values | more, self.weights)
        reader.definitions = self.definitions
        return reader

    def __call__(self, formula):
        if formula.is_Symbol:
            if formula.name not in self.values:
                return self(self.definitions[formula.name])
            return self.values[formula.name]
        if formula.is_Atom:
            return float(formula)
        if isinstance(formula, k.Expected | Probability):
            return float(np.sum(self.weights * self(formula.args[0])))
        if isinstance(formula, k.Soft):
            x, level = map(self, formula.args[1:])
            return np.sign(x) * np.maximum(np.abs(x) - level, 0)
        if isinstance(formula, k.ArgMin):
            return self.argmin(*formula.args)
        if isinstance(formula, k.Partial):
            result, point = formula.args
            above, below = (self.given(**{point.name: self(point) + step})(result) for step in (1e-3, -1e-3))
            return (above - below) / 2e-3
        if isinstance(formula, Minimum | Maximum):
            return self.optimum(formula)
        if type(formula) in COMPARISONS:
            return COMPARISONS[type(formula)](*map(self, formula.args))
        return FUNCTIONS[type(formula).__name__](*map(self, formula.args))

    def argmin(self, cost, variable):
        low, high = (np.full(self.weights.shape, end) for end in (-40.0, 40.0))
        for _ in range(34):
            middle = (low + high) / 2
            above, below = (self.given(**{variable.name: middle + step})(cost) for step in (1e-5, -1e-5))
            low, high = np.where(above > below, low, middle), np.where(above > below, middle, high)
        return (low + high) / 2

    def optimum(self, formula):
        sign = 1 if isinstance(formula, Minimum) else -1
        names = [next(iter(each.free_symbols)).name for each in formula.over]
        bounds = [
            (-0.999, 0.999) if each.has(k.Below) else (None, None) if each.is_Symbol else (1e-3, 30)
            for each in formula.over
        ]

        def cost(point):
            return sign * self.given(**dict(zip(names, point, strict=True)))(formula.body)

        if len(names) == 1 and bounds[0][0] is not None:
            return sign * optimize.minimize_scalar(lambda x: cost([x]), bounds=bounds[0]).fun
        return sign * optimize.minimize(cost, [0.3] * len(names), bounds=bounds).fun


def is_definition(formula):
    return isinstance(formula, k.Equal | sp.Eq) and isinstance(formula.args[0], sp.Symbol)
