"""Which of the proof checker's methods to try on a cell (a box of parameter values), and in which order.

The methods are those of `numerics.proofs.methods`. The model's own root comes first, since it settles most cells. The
others are tried only where what has been found so far leaves them a chance, because a search for a root that does not
exist is slow. A *handover* is another system that gives the answer in some region, as where the fit interpolates the
data. *Slices* are the equations at a given size of the fit, which serve near a boundary where that size falls to 0.
"""

from collections.abc import Iterator
from contextlib import suppress

from numerics.proofs.cells import Cell
from numerics.proofs.judge import Finding, Judge
from numerics.proofs.methods import Method, sign_question
from numerics.proofs.outcomes import Inquiry, Open
from numerics.proofs.sites import Outcome, Path, Question
from numerics.proofs.stored import Stored
from numerics.solvers.cells.advice import margin_at_centre
from numerics.solvers.cells.curved import may_be_singular
from numerics.solvers.cells.guessing import Guesser, first_settled
from numerics.solvers.cells.sizes import SizeSearch


def settled(judge: Judge, cell: Cell, guesser: Guesser) -> Finding:
    """The finding of the first method that settles the cell; or else the first finding, for its advice."""
    return first_settled(judge, cell, _methods(judge.model, judge.path, judge.question, cell, guesser), guesser)


def _methods(model: Stored, path: Path, question: Question, cell: Cell, guesser: Guesser) -> Iterator[Method]:
    """The methods that may settle the cell. Each is chosen after those before it have failed."""
    for n, handover in enumerate(model.handovers):
        if handover.phase is not None and _may_meet(handover.phase, model, path, cell, guesser):
            for inner in _methods(handover.system, (*path, f"handover {n}"), question, cell, guesser):
                yield ["handover", n, inner]
            return
    handed = [n for n in range(len(model.handovers)) if _is_centre_handed_over(n, model, path, cell, guesser)]
    for n in handed:
        yield ["handover", n, "root"]
    if not handed and model.unknowns and model.is_unique:
        yield "root"
    if not handed and path not in guesser.outcomes:
        yield "phases"
    own = guesser.outcomes.get(path)
    is_point = all(lower is upper for lower, upper in cell.values())
    if (own is None or _may_be_near_a_boundary(own, model)) and not (question.varied or is_point):
        searches = [SizeSearch(slices, n, path, cell, guesser) for n, slices in enumerate(model.slices)]
        for search in sorted(searches, key=lambda search: not search.has_root):
            yield from search.methods()
            if search.is_solved:  # the others are for an intercept on another kink, or for another class
                return


def _may_be_near_a_boundary(own: Outcome, model: Stored) -> bool:
    """Whether slices may do better than the model's own root.

    If they had to divide a pole out, the model's own equations lose digits to it well before they are singular.
    """
    has_cancelling_pole = any(slices.far.fading for slices in model.slices)
    return may_be_singular(own.enclosure) or (has_cancelling_pole and own.enclosure.values is None)


def _may_meet(name: str, model: Stored, path: Path, cell: Cell, guesser: Guesser) -> bool:
    """Whether the boundaries leave the phase of this name possible on the cell."""
    with suppress(Open):
        return any(phase.name == name for phase in Inquiry(cell, guesser.bits, guesser).phases(model, path).possible)
    return False


def _is_centre_handed_over(n: int, model: Stored, path: Path, cell: Cell, guesser: Guesser) -> bool:
    """Whether a handover has a margin that seems positive at the cell's centre."""
    handover = model.handovers[n]
    if handover.margin is None:
        return False
    inner = (*path, f"handover {n}", "margin")
    try:
        outcome: Outcome | None = Inquiry(cell, guesser.bits, guesser).solve(
            handover.system, inner, sign_question(handover.margin)
        )
    except Open as failure:
        outcome = failure.outcome
    return outcome is not None and margin_at_centre(outcome) > 0
