"""The free parameters of a search to any digits, from one larger system of equations.

The command `solve --for` seeks the parameter values at which an output, such as the test error, reaches a target, and
`optimize` seeks those at which it is best. A `Space` is the model with its other parameters fixed.

Let the model's unknowns x solve F(x, θ) = 0, where θ are the free parameters. A scan has found values of θ close to the
answer. Now θ becomes unknown too, and the search's *aim* supplies the further equations for an output g:

    to reach a target:    F = 0,  g(x, θ) = target
    to be stationary:     F = 0,  ∂F/∂x·x′ + ∂F/∂θ = 0,  ∂g/∂x·x′ + ∂g/∂θ = 0

In the second case the slopes x′ = dx/dθ are unknowns as well. The usual solver then gives the digits, and a proof if
one is asked for. A table, and a model that is computed only in float64, take Newton's steps on the same system in
float64, with an estimate of the error.

F is valid only in one *piece* of the parameters' space, such as the side of a phase boundary on which
the data are not separable. So the answer is rejected unless it lies in the piece in which the scan ended.
"""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mpf
from sympy import Expr

from derive.formulas.values import exact_value
from derive.model import Model, Scope
from derive.model.coordinates import from_coordinate
from derive.model.sensitivity import slope_name
from derive.terms.term import number
from numerics.evaluation.lambdify import lambdify
from numerics.evaluators.choice import evaluator_for
from numerics.evaluators.evaluator import FloatOutputs, Request
from numerics.evaluators.float_digits import solution_from, supported_digits
from numerics.pieces.differences import scale_of
from numerics.pieces.point import solve_point
from numerics.pieces.select import Piece, select
from numerics.results.solution import Solution, Status
from numerics.search.aims import Aim, ZeroSlopes, central_slopes, star
from numerics.search.space import Space, coordinate_of
from numerics.solvers.batch import Answers, Batch, by_symmetry, relative_error
from numerics.solvers.float_steps import FloatStepper, audit
from numerics.solvers.grid import batch_of
from numerics.solvers.newton import newton
from numerics.solvers.point import cell_at
from numerics.solvers.system import System
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.arguments import DEFAULT_DIGITS
from numerics.support.decimals import significant
from numerics.support.float64 import FLOAT_DIGITS, Floats
from numerics.support.time_limit import Unsettled
from numerics.support.values import Values, read_values

_STEP = 1e-4
"""The step of the central differences that give the start for x′, as a fraction of a parameter's scale."""
_GUESS_DIGITS = 6
_FEWEST_DIGITS = 7
"""If no digits are asked for, a result in float64 must have so many."""


def solve_by_equations(space: Space, aim: Aim, piece: Piece, near: Floats, request: Request) -> Solution:
    """The solution that meets the aim, starting from the values `near` of the free parameters, which lie in `piece`."""
    extended = aim.as_equations(piece.system, space.free)
    guess = _guess(space, piece.system, near, with_slopes=isinstance(aim, ZeroSlopes))
    solution = solve_point(extended, space.others, replace(request, guess=guess))
    return _placed(space, piece, solution, request, max(request.most_digits, DEFAULT_DIGITS))


def solve_in_floats(space: Space, aim: Aim, piece: Piece, near: Floats, request: Request) -> Solution | None:
    """The same solution in float64, or None unless that gives every output the digits."""
    extended = aim.as_equations(piece.system, space.free)
    guess = _guess(space, piece.system, near, with_slopes=isinstance(aim, ZeroSlopes))
    digits = request.digits or FLOAT_DIGITS
    batch = batch_of([read_values(p, space.others[p.name]).rounded for p in extended.parameters], (1,), digits)
    typed = {name for name, _ in piece.system.typed.formulas}
    is_derived = piece.system.scope is Scope.OPTIMUM and not typed & set(aim.outputs)
    ((system, _),) = by_symmetry(_as_smooth(extended) if is_derived else extended, batch, np.arange(1))
    start = np.array([[guess[unknown.name]] for unknown in system.model.sought])
    with np.errstate(all="ignore"):
        found = _audited_root(system, batch, start)
    if found is None:
        return None
    answers = Answers.blank(extended, 1)
    answers.store(extended, system, np.arange(1), *found)
    estimate = FloatOutputs(None, answers.values[:, 0], answers.errors[:, 0], np.zeros(len(extended.outputs)))
    supported = min(FLOAT_DIGITS, *supported_digits(extended, estimate).values())
    if supported < (request.digits or _FEWEST_DIGITS):
        return None
    solution = solution_from(estimate, extended, space.others, request, evaluator_for(piece.system).why)
    if request.floats_will_do:  # a table rounds its floats only once, when it prints them
        solution = replace(solution, values=dict(zip(extended.outputs, map(mpf, estimate.values), strict=True)))
    return _placed(space, piece, solution, request, supported)


def _audited_root(system: System, batch: Batch, start: Floats) -> tuple[Floats, Floats, Floats] | None:
    """The root next to the start, the outputs there and their errors; or None if Newton's method does not reach it."""
    stepper = FloatStepper(system)
    root, (steps,) = newton(stepper, batch.values, start, TOLERANCES.warm_iterations)
    if not steps:
        return None
    root, _ = newton(stepper, batch.values, root, 1)
    if system.model.scope is not Scope.OPTIMUM:  # the audit will count its whole step as an error
        root, _, _ = audit(system, batch.values, batch.errors, root, wanted=np.inf)
    return audit(system, batch.values, batch.errors, root, wanted=relative_error(batch.digits))


@lru_cache(maxsize=16)
def _as_smooth(extended: Model) -> Model:
    """The larger system of a derived model, with that model's scope, for the audit alone.

    The audit trusts Newton's last step only in derived equations, since typed ones may bend on any scale.
    """
    return replace(extended, scope=Scope.OPTIMUM)


def _placed(space: Space, piece: Piece, solution: Solution, request: Request, digits: int) -> Solution:
    """A solution of the larger system as one of the model, at the values that it has found to so many digits."""
    if solution.status is not Status.SOLVED:
        return replace(solution, model=space.model.name)
    point = space.point([exact_value(significant(solution[name], digits)) for name in space.names])
    _require_in_piece(space, piece, solution, point, request)
    return replace(solution, model=space.model.name, parameters=point, phase=piece.phase_name)


def _require_in_piece(
    space: Space, piece: Piece, solution: Solution, point: Mapping[str, Expr], request: Request
) -> None:
    """Raise `Unsettled` unless the point is in the piece. For a proof, the parameters' whole enclosure must be."""
    own = space.at_ends
    if not (own.phases or own.handovers):
        return
    is_inside = select(space.model, point, Request(3, request.certify, frozenset())).is_same_as(piece)
    if is_inside and request.certify and piece.model.phases:
        cell = dict(cell_at(point))
        for name in space.names:
            lower, upper = solution.enclosures[name]
            cell[name] = number(_as_fraction(lower)), number(_as_fraction(upper))
        is_inside = request.solver.phase_at(piece.model, point, certify=True, cell=cell) is piece.phase
    if not is_inside:
        raise Unsettled(f"the {' and '.join(space.names)} found is too close to a phase boundary")


def _as_fraction(value: mpf) -> Fraction:
    mantissa, exponent = value.man_exp
    size = abs(int(mantissa)) * Fraction(2) ** int(exponent)
    return -size if value < 0 else size


def _guess(space: Space, system: Model, near: Floats, with_slopes: bool) -> dict[str, float]:
    """A start for the larger system: the free parameters, and the model's float64 root at those values.

    Both are given as the solver's coordinates, such as the logarithm of a positive variable. With `with_slopes`, the
    start also has x′, by central differences of the roots nearby.
    """
    guess = {p.name: coordinate_of(p, value) for p, value in zip(space.free, near.tolist(), strict=True)}
    if not system.sought:
        return guess
    steps = _STEP * np.array(list(map(scale_of, space.free, near.tolist())))
    offsets = star(len(near)) if with_slopes else np.zeros((len(near), 1))
    columns = dict(zip(space.names, near[:, None] + steps[:, None] * offsets, strict=True))
    parameters = [
        Values(columns[p.name]) if p.name in columns else read_values(p, space.others[p.name])
        for p in system.parameters
    ]
    runs = evaluator_for(system).grid([each.rounded for each in parameters], offsets.shape[1:], _GUESS_DIGITS)
    roots = np.nan_to_num(np.hstack([answers.coordinates for _, answers in runs]))
    coordinates = dict(zip(system.unknowns, roots, strict=True))
    known: dict[Expr, Any] = {p.symbol: each.floats for p, each in zip(system.parameters, parameters, strict=True)}
    coordinate = sp.Dummy(real=True)
    for unknown in system.sought:
        guess[unknown.name] = float(coordinates[unknown][0])
        if with_slopes:
            value_at = lambdify(from_coordinate(unknown, coordinate), [*known, coordinate])
            known[unknown.symbol] = value_at(*known.values(), coordinates[unknown])
            (slopes,) = central_slopes(np.array([known[unknown.symbol]]), steps).tolist()
            guess |= {slope_name(unknown, p): slope for p, slope in zip(space.free, slopes, strict=True)}
    return guess
