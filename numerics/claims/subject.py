"""Choosing the equations with which `verify` proves a claim on a box of parameter values (a range for each).

A model is a system of equations for an estimator's high-dimensional limit, with outputs such as the test error. A claim
is an inequality in those outputs, such as `error < 0.2`. The proof checker proves it by interval arithmetic for one
model, which is called the claim's *subject*. A proof for equations that do not apply on the box would be worthless, and
this module prevents that.

Usually the subject is the model that the user asked about, and the checker deals with its phases (regions of the
parameters, such as that with no solution). But two cases have equations of their own: the limit as a parameter falls to
0, written `lambda=0+`, and a fit that interpolates the data. For any point, `select` returns a `Piece`: the model that
gives the answer there, its phase, and a `role` that names the case. The subject is the model of the piece at the box's
centre.

Take ridge regression at `lambda=0+`, with δ from 2 to 3 samples per feature. The subject is ordinary least squares,
which is the limit only for δ > 1. Below that, the limit is the fit of least norm. So every phase in which the subject
does not represent the user's model is relabelled "no solution", and no proof can cover it. A counterexample counts only
if it lies where the subject applies. If the box's corners are in different pieces, the subject is the model that hands
over from one to the other, and the checker solves whichever applies on each cell.

A model is derived with its parameters as symbols, and those formulas may fail at an endpoint of a parameter's domain,
such as lambda = 0. The model is then *derived again* with that number put in, and the result is valid for that value
alone, so it cannot serve for a range. The `require` functions check for such obstacles. They raise `Unsettled`, which
makes the verdict "undecided".
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import sympy as sp
from mpmath import mp

from derive.closed_forms.quantities import with_quantities
from derive.model import Handover, Model, Phase, PhaseKind
from derive.model.rewriting import ends_at, without_margin
from derive.terms.text import text_of
from numerics.answers.point import answer_at
from numerics.evaluators.evaluator import Request
from numerics.pieces.ends import model_at_ends, model_with_phases
from numerics.pieces.limits import require_continuity
from numerics.pieces.point import solve_point
from numerics.pieces.select import Piece, Role, piece_at_ends, select
from numerics.proofs.claims import Claim
from numerics.results.solution import Status
from numerics.support.arguments import Point
from numerics.support.intervals import Interval
from numerics.support.progress import listening
from numerics.support.time_limit import Unsettled

_FEW_DIGITS = 6


class ClaimSubject(NamedTuple):
    """The model with which a claim is proved.

    Attributes:
        model: The model to give to the proof checker.
        asked: The model that the user asked about.
        covered: The models of the pieces of `asked` that `model` represents, or none if it represents all of it.
    """

    model: Model
    asked: Model
    covered: tuple[Model, ...] = ()

    def require_answer_at(self, point: Point, claim: Claim) -> None:
        """Require that a counterexample lies in one of the pieces.

        Elsewhere it would refute the claim for the wrong equations.
        """
        if not self.covered:
            return
        there = select(self.asked, point)
        if there.model not in self.covered:
            raise Unsettled("the box has parts that are derived in different ways; verify smaller ones")
        if there.role is Role.LIMIT:
            _require_limits(self.asked, point, there, claim)
            _require_sides(self.asked, point, claim)


def subject_of(model: Model, box: Mapping[str, Interval], claim: Claim) -> ClaimSubject:
    """The model with which to prove the claim on the box."""
    # A parameter in which the claim takes a derivative must stay a symbol, even if its range is a single value.
    varied = {name.value for name in claim.varied}
    fixed = {name: ends.lower for name, ends in box.items() if ends.lower == ends.upper and name not in varied}
    # `vanishing` names a parameter at `0+`, and `handovers` lists the regions in which other equations take over.
    if not (model.vanishing or model.handovers):
        return ClaimSubject(_with_its_phases(model, fixed), model)
    centre = {name: _centre(model, name, ends) for name, ends in box.items()}
    piece = select(model, centre)
    if piece.role not in (Role.LIMIT, Role.INTERPOLATING):
        return ClaimSubject(_with_its_phases(model, fixed), model)
    handing = piece_at_ends(model, centre).model
    is_spanning = _spans_a_handover(model, box, piece, handing)
    if is_spanning and piece.role is Role.INTERPOLATING:
        return ClaimSubject(_with_its_phases(model, fixed), model)
    _require_one_derivation(model, box, fixed, piece)
    if piece.role is Role.INTERPOLATING:
        return ClaimSubject(_interpolating(piece, model), model, (piece.model,))
    _require_limits(model, centre, piece, claim)
    limit = handing if is_spanning else piece.model
    handovers = limit.answering_handovers if is_spanning else ()
    named = replace(_where_it_answers(limit, handovers), name=f"{model.name} (at {model.vanishing} = 0+)")
    return ClaimSubject(named, model, (limit, *map(without_margin, handovers)))


def _spans_a_handover(model: Model, box: Mapping[str, Interval], piece: Piece, handing: Model) -> bool:
    """Whether the `piece` at the centre is on one side of a handover of `handing`, and a corner is in another."""
    systems = [handover.system for handover in handing.answering_handovers]
    if not systems or piece.model not in (handing, *systems):
        return False
    for corner in product(*({ends.lower, ends.upper} for ends in box.values())):
        with suppress(Unsettled), listening(None):
            if select(model, dict(zip(box, corner, strict=True))).model is not piece.model:
                return True
    return False


def _with_its_phases(model: Model, fixed: Point) -> Model:
    """The model, derived again with the `fixed` values put in if its general phase boundaries may be wrong at them.

    That happens at special values, such as one that puts an atom of the noise on a kink of the loss. If the only reason
    to derive it again is a value at an endpoint of a domain (`model_at_ends`), the model is returned unchanged, since
    the `Prover` derives that case itself.
    """
    holding = model_with_phases(model, fixed)
    return model if holding is model_at_ends(model, fixed) else holding


def _centre(model: Model, name: str, ends: Interval) -> sp.Expr:
    is_whole = any(parameter.name == name and parameter.integer for parameter in model.parameters)
    return ends.lower if is_whole else (ends.lower + ends.upper) / 2


def _require_one_derivation(model: Model, box: Mapping[str, Interval], fixed: Point, piece: Piece) -> None:
    """Require that one derivation covers the whole box.

    The piece's model was derived with numbers for its `pinned` parameters, so those must not vary. Nor may a range
    reach an end of a domain for which the model would be derived again.
    """
    moving = box.keys() - fixed.keys()
    pinned = moving & piece.pinned
    if pinned:
        raise Unsettled(f"the model is derived afresh for this {min(pinned)}; give it one value, and no derivative")
    for name in sorted(moving):
        if ends_at(model, {name: box[name].lower}) or ends_at(model, {name: box[name].upper}):
            raise Unsettled(f"the model is derived afresh at an end of the range of {name}; verify that end apart")


def _require_limits(model: Model, centre: Point, piece: Piece, claim: Claim) -> None:
    """Require that each output in the claim has a derived limit. A missing one would read as a refutation."""
    for sides, _ in claim.chains:  # the chain a < b <= c has the sides a, b and c
        for side in sides:
            require_continuity(model, side)
    used = {name.value for comparison in claim.comparisons for name in comparison.symbols} & model.outputs.keys()
    unknown = [name for name in sorted(used) if piece.system.outputs[name] is sp.nan]
    if unknown:
        raise Unsettled(f"the limit of {unknown[0]} is not derived")
    solution = answer_at(model, centre, Request(_FEW_DIGITS, needed=frozenset(used)))
    if solution.status is Status.UNDECIDED:
        raise Unsettled(solution.message)


def _require_sides(model: Model, point: Point, claim: Claim) -> None:
    """Require that each side of the claim has a value at a counterexample.

    A side such as error/lambda may be 0/0 or 0·∞ at `lambda=0+`. The checker counts an undefined side as a failure of
    the claim, although its limit may exist and satisfy the claim.
    """
    formulas = (side for sides, _ in claim.chains for side in sides if side.args and side.symbols)
    for text in map(text_of, formulas):
        request = Request(_FEW_DIGITS, needed=frozenset([text]))
        solution = solve_point(with_quantities(model, (text,)), point, request)
        is_undefined = solution.status is Status.SOLVED and mp.isnan(solution[text])
        if is_undefined or solution.status is Status.UNDECIDED:
            raise Unsettled(f"the limit of {text} is not shown to follow from those of its parts")


def _without_answer(phase: Phase) -> Phase:
    return Phase(phase.name, PhaseKind.NO_SOLUTION, phase.condition, "")


def _interpolating(piece: Piece, asked: Model) -> Model:
    """The interpolating fit's model, with "no solution" in every other phase of its own, and a name to match."""
    phases = tuple(phase if phase is piece.phase else _without_answer(phase) for phase in piece.model.phases)
    return replace(piece.model, name=f"{asked.name} (interpolating)", phases=phases, handovers=())


def _where_it_answers(limit: Model, kept: Sequence[Handover] = ()) -> Model:
    """A limit's model, with "no solution" wherever other equations take over, and with only the handovers `kept`."""
    phases = tuple(phase if limit.handover_in(phase) is None else _without_answer(phase) for phase in limit.phases)
    handovers = tuple(replace(handover, system=_where_it_answers(without_margin(handover))) for handover in kept)
    return replace(limit, phases=phases, handovers=handovers)
