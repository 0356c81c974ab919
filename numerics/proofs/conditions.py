"""Deciding a phase's condition on balls. The answer is yes, no or not yet."""

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import sympy as sp
from flint import arb

from derive.formulas.declared import REAL
from derive.formulas.special import Sealed
from derive.model import Model, Variable
from numerics.solvers.system import system_for

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@lru_cache(maxsize=256)
def sides_of(model: Model, relation: sp.Rel) -> Model:
    """A condition's two sides as outputs, with the boundaries as further parameters.

    They are compared and not subtracted, because a boundary may be infinite.
    """
    named = {symbol.name: symbol for symbol in relation.free_symbols}
    boundaries = (Variable(named.get(name, sp.Dummy()), REAL) for name in model.boundaries)
    sides = {"left": Sealed(relation.lhs), "right": Sealed(relation.rhs)}
    return Model(model.name, "A condition", (*model.parameters, *boundaries), (), {}, sides)


def condition_sides(model: Model, relation: sp.Rel, arguments: Sequence[arb]) -> tuple[arb, ...]:
    """From balls round the parameters and the boundaries."""
    return system_for(sides_of(model, relation), (), False).outputs("arb")(*arguments)


def is_proved(relation: str, left: arb, right: arb) -> bool:
    """Whether the relation holds for every point of both balls. False means false or unknown."""
    return not (left.is_nan() or right.is_nan()) and bool(COMPARISONS[relation](left, right))
