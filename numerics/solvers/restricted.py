"""A model with one parameter set free, as `solve_for` and `optimize` solve it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from derive.formulas.values import exact_value
from derive.model import Model, Phase, PhaseKind, Symmetry, Variable
from derive.rewriting import in_closed_form, with_counts
from derive.symmetry import reduce_by
from numerics.backends.precision import bits_for, to_arb, working_precision
from numerics.monitor import Unsettled
from numerics.results.decimals import significant
from numerics.results.solution import Solution, Status
from numerics.solvers.point import Point, PointSolver
from numerics.solvers.solve import DEFAULT_DIGITS, solve_point
from numerics.solvers.system import symmetries_of


def restricted(model: Model, phase: Phase | None, others: Point) -> Model:
    """What holds in a phase, where the other parameters have those values."""
    holding = tuple(s for s in symmetries_of(model) if others.get(s.parameter.name) == s.value)
    return with_counts(_restricted(model, phase, holding), others)


@lru_cache(maxsize=64)
def _restricted(model: Model, phase: Phase | None, symmetries: tuple[Symmetry, ...]) -> Model:
    if phase is not None and phase.kind is PhaseKind.CLOSED_FORM:
        return in_closed_form(model, phase)
    return reduce_by(model, symmetries)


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
    for end in solution.enclosures.get(free.name, (solution[free.name],)) if model.phases else ():
        with working_precision(bits_for(digits) + 256):
            exact = to_arb(end).fmpq()
        if (
            PointSolver().prove_phase(model, with_value(model, others, sp.Rational(int(exact.p), int(exact.q))))[0]
            is not phase
        ):
            raise Unsettled(f"the {free.name} found is too close to a phase boundary")
    found = exact_value(significant(solution[free.name], max(digits, DEFAULT_DIGITS)))
    return replace(solution, parameters=with_value(model, others, found), phase=None if phase is None else phase.name)
