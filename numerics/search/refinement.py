"""From a place that a scan has found to the digits of a search's free parameters.

`solve --for` and `optimize` both end here, with an aim: outputs that meet targets, or an output whose slopes are 0.
Where the piece of the model that holds at the place has equations, the aim joins them, which gives any digits and a
proof. Elsewhere Newton's method runs on the outputs' values, which gives the digits of float64.
"""

from dataclasses import replace

import numpy as np

from numerics.answers.at_zero import checked_nearby
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import has
from numerics.evaluators.evaluator import Request
from numerics.pieces.select import Piece, select
from numerics.results.solution import Solution
from numerics.search.aims import Aim
from numerics.search.by_equations import solve_by_equations
from numerics.search.by_values import solve_by_values
from numerics.search.space import Space
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled


def refined(space: Space, aim: Aim, near: Floats | list[float], request: Request) -> Solution:
    """The solution at which the aim is met. An output that the aim is not about is left out if it lacks the digits."""
    near = np.array(near, dtype=float)
    request = replace(request, needed=frozenset([*space.names, *aim.outputs]))
    piece = select(space.model, space.point(near.tolist()))
    if not piece.has_solution:
        raise Unsettled(f"there is no solution next to {space.described(near.tolist())}")
    if has_equations(space, piece):
        solution = solve_by_equations(space, aim, piece, near, request)
    else:
        solution = solve_by_values(space, aim, near, request)
    return checked_nearby(space.model, solution)


def has_equations(space: Space, piece: Piece) -> bool:
    """Whether the piece has equations that hold as the free parameters move, and that can be solved to any digits."""
    is_general = not piece.pinned & set(space.names)
    return is_general and has(piece.system, Ability.FORMULAS) and has(piece.system, Ability.DIGITS)
