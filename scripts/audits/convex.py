"""Reading a loss, a penalty or a constraint from a model file as a sum of standard convex terms.

The audit fits each estimator to finite data with its own solver, `interior_point`, which needs the cost in this form:

    Σ weight·shape(slope·x + offset + in_norm·norm(w))

Here x is a sample's score or a single weight, and norm(w) is the root mean square of all the weights. The argument of a
shape is a `Line`. A shape is a `Ramp`, which is piecewise quadratic and may be a constraint, or is `Smooth`.

The formula is evaluated with a `Line` in place of its variable, and these classes' arithmetic collects the terms. So
"max(0, 1 - t)" becomes a linear term and a hinge. Only the forms that the audit's generator writes can be read.
"""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import special

from audits.formulas import FUNCTIONS, evaluate, evaluate_node, parse


@dataclass(frozen=True)
class Ramp:
    """The function of x that is the maximum of λ·x - softness·λ²/2 over lower ≤ λ ≤ upper.

    Its slope rises from `lower` to `upper`, at once if the softness is 0 and otherwise linearly. The hinge and Huber's
    loss are ramps. An infinite end with no softness makes a constraint.
    """

    lower: float
    upper: float
    softness: float = 0.0


@dataclass(frozen=True)
class Smooth:
    """A twice differentiable function, with the limits of its slope on the left and on the right."""

    slope: Callable[[Any], Any]
    curvature: Callable[[Any], Any]
    lower: float = -np.inf
    upper: float = np.inf
    is_quadratic: bool = False


HINGE = Ramp(0, 1)
HALF_SQUARED_HINGE = Ramp(0, np.inf, 1)
AT_MOST_ZERO = Ramp(0, np.inf)
"""The constraint x ≤ 0."""
ZERO = Ramp(-np.inf, np.inf)
"""The constraint x = 0."""
LINEAR = Smooth(np.ones_like, np.zeros_like, 1, 1, is_quadratic=True)
SQUARE = Smooth(lambda x: 2 * x, lambda x: np.full_like(x, 2), is_quadratic=True)
FOURTH_POWER = Smooth(lambda x: 4 * x**3, lambda x: 12 * x**2)
EXP = Smooth(np.exp, np.exp, lower=0)
SOFTPLUS = Smooth(special.expit, lambda x: special.expit(x) * special.expit(-x), 0, 1)
LOG_COSH = Smooth(np.tanh, lambda x: 1 - np.tanh(x) ** 2, -1, 1)


class _Arithmetic:
    """The operators that follow from a sum and a product."""

    __array_ufunc__ = None  # so that an array on the left leaves the operation to these classes

    def __add__(self, other: Any) -> Any:
        return Sum(terms_of(self) + terms_of(other))

    def __mul__(self, factor: Any) -> Any:
        return Sum([replace(term, weight=term.weight * factor) for term in terms_of(self)])

    def __radd__(self, other: Any) -> Any:
        return self + other

    def __rmul__(self, factor: Any) -> Any:
        return self * factor

    def __sub__(self, other: Any) -> Any:
        return self + -1.0 * other

    def __rsub__(self, other: Any) -> Any:
        return -1.0 * self + other

    def __truediv__(self, divisor: float) -> Any:
        return self * (1 / divisor)


@dataclass(frozen=True)
class Line(_Arithmetic):
    """slope·x + offset + in_norm·norm(w). Each coefficient is a number, or an array with an entry for each x."""

    slope: Any = 0.0
    offset: Any = 0.0
    in_norm: Any = 0.0

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Greatest | Sum):
            return other + self
        other = _as_line(other)
        return Line(self.slope + other.slope, self.offset + other.offset, self.in_norm + other.in_norm)

    def __mul__(self, factor: Any) -> "Line":
        return Line(self.slope * factor, self.offset * factor, self.in_norm * factor)

    def __pow__(self, power: float) -> "Sum":
        shapes = {2.0: SQUARE, 4.0: FOURTH_POWER}
        return Sum([ConvexTerm(shapes[power], self)])


@dataclass(frozen=True)
class Greatest(_Arithmetic):
    """The greatest of some lines, in the order of their slopes. Each must be the greatest somewhere."""

    lines: list[Line]

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Greatest | Sum):
            return super().__add__(other)
        return Greatest([line + other for line in self.lines])

    def of_positive_part(self, shape: Ramp) -> "Sum":
        """A shape applied to max(0, lines). It is a sum over the lines, since no two of them are positive together."""
        sloping = [line for line in self.lines if np.any(line.slope)]
        flat = [line.offset for line in self.lines if not np.any(line.slope)]
        if flat != [0]:
            raise NotImplementedError("the audit reads a function of a maximum only if that is max(0, ...)")
        return Sum([ConvexTerm(shape, line) for line in sloping])

    def __pow__(self, power: float) -> Any:
        halved_shapes = {2.0: HALF_SQUARED_HINGE}
        return 2.0 * self.of_positive_part(halved_shapes[power])


@dataclass(frozen=True)
class ConvexTerm:
    """weight·shape(line)."""

    shape: Ramp | Smooth
    line: Line
    weight: Any = 1.0


@dataclass(frozen=True)
class Sum(_Arithmetic):
    """A sum of convex terms."""

    terms: list[ConvexTerm]


def _as_line(value: Any) -> Line:
    return value if isinstance(value, Line) else Line(offset=value)


def terms_of(value: Any) -> list[ConvexTerm]:
    """The terms of a convex function, without any constant."""
    if isinstance(value, Sum):
        return value.terms
    if isinstance(value, Greatest):
        hinges = [ConvexTerm(HINGE, later - earlier) for earlier, later in pairwise(value.lines)]
        return terms_of(value.lines[0]) + hinges
    if isinstance(value, Line) and (np.any(value.slope) or np.any(value.in_norm)):
        return [ConvexTerm(LINEAR, value)]
    return []


def _lines(value: Any) -> list[Line]:
    return value.lines if isinstance(value, Greatest) else [_as_line(value)]


def _greatest(*values: Any) -> Greatest:
    lines = [line for value in values for line in _lines(value)]
    return Greatest(sorted(lines, key=lambda line: np.ravel(line.slope)[0]))


def _huber(value: Any, threshold: float) -> Sum:
    if isinstance(value, Greatest):
        return value.of_positive_part(Ramp(0, threshold, 1))
    return Sum([ConvexTerm(Ramp(-threshold, threshold, 1), value)])


_CONVEX_FUNCTIONS = {
    "abs": lambda line: _greatest(line, -1.0 * line),
    "max": _greatest,
    "huber": _huber,
    "exp": lambda line: Sum([ConvexTerm(EXP, line)]),
    "softplus": lambda line: Sum([ConvexTerm(SOFTPLUS, line)]),
    # cosh is read only within log(cosh(x)), so it hands the finished term to log.
    "cosh": lambda line: {"log": Sum([ConvexTerm(LOG_COSH, line)])},
    "log": lambda inner: inner["log"],
    "norm": lambda weights: Line(in_norm=1.0),
}


def cost_terms(formula: str, names: Mapping[str, Any]) -> list[ConvexTerm]:
    """The terms of a loss or a penalty. In `names`, its variables are lines."""
    return terms_of(evaluate(formula, {**_CONVEX_FUNCTIONS, **names}))


def constraint_terms(condition: str, names: Mapping[str, Any]) -> list[ConvexTerm]:
    """The terms that are 0 where a chain of comparisons holds, and infinite elsewhere."""
    chain = parse(condition)
    if not isinstance(chain, ast.Compare):
        raise NotImplementedError(f"the audit cannot read the constraint {condition}")
    names = {**FUNCTIONS, **_CONVEX_FUNCTIONS, **names}
    sides = [evaluate_node(side, names) for side in (chain.left, *chain.comparators)]
    terms = []
    for relation, (left, right) in zip(chain.ops, pairwise(sides), strict=True):
        excess = right - left if isinstance(relation, ast.GtE) else left - right
        shape = ZERO if isinstance(relation, ast.Eq) else AT_MOST_ZERO
        terms += [ConvexTerm(shape, line) for line in _lines(excess)]
    return terms
