"""The best values of the free parameters, at one point of the others or on a grid of them.

The free parameters are those that the user gave as intervals, such as lambda=0.1..10, and the `Goal` says which output
they are to make least or greatest. This is the entry to the search for `optimize`, and for a table with `--minimize`.
It picks the method by the free parameters: one whole number, one real number, or two or three real numbers. A search
that settles nothing gives an undecided solution with the reason. With `certify`, a proof is then sought that the value
is the best in its range.
"""

from dataclasses import replace
from functools import partial

from derive.model import Model, Scope
from numerics.answers.filling import blank_rows
from numerics.claims.composing import seconds_to_prove, share_of_time
from numerics.evaluators.evaluator import Request
from numerics.pieces.quantities import rows_with
from numerics.results.outcomes import undecided
from numerics.results.rows import Rows
from numerics.results.solution import Best, Solution, Status
from numerics.search.best_in_a_box import best_in_a_box
from numerics.search.best_on_a_line import best_whole
from numerics.search.explicit_optimum import best_on_interval
from numerics.search.goal import Goal, without_free
from numerics.search.proved_optimum import proved_best
from numerics.search.space import Space
from numerics.search.tuning import Tuning
from numerics.solvers.trail import remembering_roots
from numerics.support.arguments import Point
from numerics.support.progress import listening, with_progress
from numerics.support.time_limit import Unsettled, interrupting
from numerics.support.values import Values, common_shape
from numerics.support.workers import map_on_workers, running, shielded


@shielded
def optimum_at(model: Model, goal: Goal, others: Point, request: Request, share: float = 1) -> Solution:
    """The solution at the best values of the free parameters. It may also be undecided, or "no solution".

    The proof that it is the best may take that share of the time which is left.
    """
    tuning = Tuning(Space(model, goal.free, others), goal, request)
    try:
        with interrupting(), remembering_roots():
            with listening(None):
                found = _best(tuning)
            if found.status is not Status.SOLVED:
                return found
            found = replace(found, best=Best.FOUND)
            if not request.certify:
                return found
            return proved_best(tuning, found, _best, seconds_to_prove(share))
    except Unsettled as reason:
        return replace(undecided(model, others, request.most_digits, str(reason)), scope=Scope.LOCAL_ROOT)


def _best(tuning: Tuning) -> Solution:
    first, *more = tuning.space.free
    if more:
        return best_in_a_box(tuning, _best)
    if first.integer:
        return best_whole(tuning)
    return best_on_interval(tuning)


def tuned_rows(goal: Goal, values: dict[str, Values], digits: int, certify: bool, model: Model) -> Rows:
    """A grid of the other parameters, with the free ones tuned at each of its points."""
    rows = blank_rows(without_free(model, goal), values, common_shape(values), digits, certify)
    indices = range(len(rows))
    with rows.keeping_what_is_done():
        tasks = ((rows.point(index), share_of_time(index, len(rows))) for index in indices)
        solutions = map_on_workers(_tuned, (model, goal, Request(digits, certify, floats_will_do=True)), tasks)
        for index, solution in zip(with_progress("tuned points", indices), solutions, strict=True):
            rows.store(index, solution)
    again = partial(tuned_rows, goal, values, digits, certify)
    return replace(rows, with_formulas=partial(rows_with, again, model), is_tuned=True)


def _tuned(question: tuple[Model, Goal, Request], task: tuple[Point, float]) -> Solution:
    model, goal, request = question
    point, share = task
    with running(jobs=1), listening(None):
        return optimum_at(model, goal, point, request, share)
