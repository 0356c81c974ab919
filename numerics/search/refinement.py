"""The last step of a search: from rough values of the free parameters, found by a scan, to all the digits asked for.

A model gives an estimator's limiting outputs, such as its error, as formulas in the root of some equations. The command
`solve --for` asks for the parameters at which outputs reach their targets, and `optimize` for those at which an output
is best, so that its derivatives are 0. Either condition is an *aim*. The `Space` has the model, the parameters that are
free, and the values of the others.

`select` first finds the *piece* of the model at the rough values, which is the phase (a regime such as exact recovery)
and the equations that apply there. Then one of two methods is used:

- If the piece has equations in symbols, the aim's conditions are added to them, and the free parameters become further
  unknowns. That gives any digits, and a proof if one is asked for. Where the digits of float64 are all that is wanted
  or can be had, the larger system is first tried in float64.
- Otherwise, as for a Bayes error, Newton's method runs on the outputs' values. That gives only the digits of float64.
"""

from dataclasses import replace

import numpy as np
import sympy as sp

from derive.model.sensitivity import moves_a_count
from numerics.answers.at_zero import checked_nearby
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import has, has_quickly
from numerics.evaluators.evaluator import Request
from numerics.pieces.select import Piece, select
from numerics.results.solution import Solution
from numerics.search.aims import Aim
from numerics.search.by_equations import solve_by_equations, solve_in_floats
from numerics.search.by_values import solve_by_values
from numerics.search.space import Space
from numerics.support.float64 import FLOAT_DIGITS, Floats
from numerics.support.time_limit import Unsettled


def refined(space: Space, aim: Aim, near: Floats | list[float], request: Request) -> Solution:
    """The solution at which the aim is met. An output that the aim is not about is left out if it lacks the digits."""
    near = np.array(near, dtype=float)
    request = replace(request, needed=frozenset([*space.names, *aim.outputs]))
    piece = select(space.model, space.point(near.tolist()))
    if not piece.has_solution:
        raise Unsettled(f"there is no solution next to {space.described(near.tolist())}")
    solution = solve_in_floats(space, aim, piece, near, request) if _floats_may_do(space, piece, request) else None
    if solution is None and has_equations(space, piece):
        solution = solve_by_equations(space, aim, piece, near, request)
    elif solution is None:
        solution = solve_by_values(space, aim, near, request)
    # If a parameter is `0+`, the limit is compared with the solutions at small positive values.
    return checked_nearby(space.model, solution)


def has_equations(space: Space, piece: Piece) -> bool:
    """Whether the piece has equations that hold as the free parameters move, and that can be solved to any digits."""
    return _has_formulas(space, piece) and has_quickly(piece.system, Ability.DIGITS)


def _has_formulas(space: Space, piece: Piece) -> bool:
    # The equations were derived with numbers in place of the `pinned` parameters, so those cannot move.
    return not piece.pinned & set(space.names) and has(piece.system, Ability.FORMULAS)


def _floats_may_do(space: Space, piece: Piece, request: Request) -> bool:
    """Whether to try the equations in float64. They have no derivative in a parameter that moves a Poisson count."""
    if request.certify or not _has_formulas(space, piece):
        return False
    system = piece.system
    if has_quickly(system, Ability.DIGITS):
        return request.floats_will_do and request.most_digits <= FLOAT_DIGITS
    formulas = sp.Tuple(*system.equations.values(), *system.outputs.values())
    return not any(moves_a_count(formulas, parameter.symbol) for parameter in space.free)
