"""The solution of a model at one point: `select` finds the piece that holds there, and its evaluator computes it.

A piece is a phase, a closed end or a limit, with its own equations. Every command that needs a number at a point comes
through `solve_point`. Where no piece is shown to hold, or its equations are not solved, the solution is "undecided"
and carries the reason.
"""

from dataclasses import replace

from derive.model import Model
from numerics.evaluators.choice import evaluator_for
from numerics.evaluators.evaluator import Request
from numerics.pieces.select import Piece, Role, request_in, select
from numerics.results.outcomes import undecided
from numerics.results.solution import Solution, Status
from numerics.support.arguments import Point
from numerics.support.time_limit import Unsettled
from numerics.support.workers import shielded


@shielded
def solve_point(model: Model, point: Point, request: Request) -> Solution:
    """The solution at a checked point, whatever its status."""
    try:
        piece = select(model, point, request)
        solution = _in_piece(piece, point, request)
    except Unsettled as reason:
        return undecided(model, point, request.most_digits, str(reason))
    if solution.status is Status.SOLVED:
        solution = solution.leaving_out([name for name in model.outputs if name not in solution.values])
    return replace(solution, model=model.name, phase=piece.phase_name)


def _in_piece(piece: Piece, point: Point, request: Request) -> Solution:
    if piece.role is Role.WITNESS:
        assert piece.phase is not None
        blank = undecided(piece.model, point, request.most_digits, piece.phase.description)
        return replace(blank, status=Status.NO_SOLUTION, certified=request.certify)
    if piece.root is not None:
        return piece.root
    return evaluator_for(piece.model).solve(point, request_in(piece, request))
