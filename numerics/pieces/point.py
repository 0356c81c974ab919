"""The solution of a model at one point of its parameters.

A model is a system of equations, with outputs that are formulas in its root, such as an estimator's limiting test
error. It has different equations in different parts of its parameters' space: in each phase (such as exact recovery),
at an endpoint of a domain (such as lambda = 0), and in a limit (such as `lambda=0+`). Each part is a *piece*. `select`
finds the piece that contains the point, and the evaluator (the numerical method) for that piece's model computes the
outputs, to the digits that the `Request` asks for.

Every command that needs a number at a point comes through `solve_point`. If the piece cannot be determined, or its
equations are not solved, the solution is "undecided" and carries the reason.
"""

from dataclasses import replace

from derive.model import Model
from numerics.evaluators.choice import evaluator_for
from numerics.evaluators.evaluator import Request
from numerics.pieces.select import Piece, Role, request_in, select
from numerics.results.outcomes import undecided
from numerics.results.solution import Solution, Status
from numerics.support.arguments import Point
from numerics.support.time_limit import Unsettled, interrupting
from numerics.support.workers import shielded


@shielded
def solve_point(model: Model, point: Point, request: Request) -> Solution:
    """The solution at a point whose values are already validated. It may be solved, undecided, or "no solution"."""
    try:
        with interrupting():
            piece = select(model, point, request)
            solution = _in_piece(piece, point, request)
    except Unsettled as reason:
        return undecided(model, point, request.most_digits, str(reason))
    if solution.status is Status.SOLVED:
        solution = solution.leaving_out([name for name in model.outputs if name not in solution.values])
    return replace(solution, model=model.name, phase=piece.phase_name)


def _in_piece(piece: Piece, point: Point, request: Request) -> Solution:
    # A witness is an auxiliary estimator whose root has shown that this one has no solution here.
    if piece.role is Role.WITNESS:
        assert piece.phase is not None
        blank = undecided(piece.model, point, request.most_digits, piece.phase.description)
        return replace(blank, status=Status.NO_SOLUTION, certified=request.certify)
    # `select` may already have solved the equations, to confirm the phase.
    if piece.root is not None:
        return piece.root
    return evaluator_for(piece.model).solve(point, request_in(piece, request))
