"""A model with one parameter set free, as `solve_for` and `optimize` solve it."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

import sympy as sp
from mpmath import mpf

from derive.formulas.values import exact_value
from derive.model import Model, Phase, PhaseKind, Variable
from derive.model.rewriting import in_closed_form
from derive.terms.term import number
from numerics.results.solution import Solution, Status
from numerics.solvers.point import PointSolver, cell_at
from numerics.support.arguments import DEFAULT_DIGITS, Point
from numerics.support.decimals import significant
from numerics.support.time_limit import Unsettled
from numerics.workflows.points import solve_point


@lru_cache(maxsize=64)
def in_phase(model: Model, phase: Phase | None) -> Model:
    return in_closed_form(model, phase) if phase is not None and phase.kind is PhaseKind.CLOSED_FORM else model


def with_value(model: Model, others: Point, value: sp.Expr) -> dict[str, sp.Expr]:
    return {parameter.name: others.get(parameter.name, value) for parameter in model.parameters}


def solve_freed(
    model: Model,
    extended: Model,
    phase: Phase | None,
    others: Point,
    digits: int,
    certify: bool,
    guess: Mapping[str, float],
) -> Solution:
    """Solve for the extended model's first unknown, and show that its value is still in the phase."""
    free: Variable = extended.unknowns[0]
    solution = solve_point(extended, others, digits, certify, guess=guess)
    if solution.status is not Status.SOLVED:
        return solution
    if model.phases:
        lower, upper = map(_as_fraction, solution.enclosures.get(free.name, (solution[free.name],) * 2))
        point = with_value(model, others, sp.Rational(*lower.as_integer_ratio()))
        if (
            PointSolver().prove_phase(model, point, {**cell_at(point), free.name: (number(lower), number(upper))})
            is not phase
        ):
            raise Unsettled(f"the {free.name} found is too close to a phase boundary")
    found = exact_value(significant(solution[free.name], max(digits, DEFAULT_DIGITS)))
    return replace(solution, parameters=with_value(model, others, found), phase=None if phase is None else phase.name)


def _as_fraction(value: mpf) -> Fraction:
    mantissa, exponent = value.man_exp
    return (-1 if value < 0 else 1) * abs(int(mantissa)) * Fraction(2) ** int(exponent)
