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
if it lies where the subject applies.

A model is derived with its parameters as symbols, and those formulas may fail at an endpoint of a parameter's domain,
such as lambda = 0. The model is then *derived again* with that number put in, and the result is valid for that value
alone, so it cannot serve for a range. The `require` functions check for such obstacles. They raise `Unsettled`, which
makes the verdict "undecided".
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from mpmath import mp

from derive.closed_forms.quantities import with_quantities
from derive.model import Model, Phase, PhaseKind
from derive.model.rewriting import ends_at
from derive.terms.text import text_of
from numerics.answers.point import answer_at
from numerics.evaluators.evaluator import Request
from numerics.pieces.ends import model_at_ends, model_with_phases
from numerics.pieces.limits import require_continuity
from numerics.pieces.point import solve_point
from numerics.pieces.select import Piece, Role, select
from numerics.proofs.claims import Claim
from numerics.results.solution import Status
from numerics.support.arguments import Point
from numerics.support.intervals import Interval
from numerics.support.time_limit import Unsettled

_FEW_DIGITS = 6


class ClaimSubject(NamedTuple):
    """The model with which a claim is proved.

    Attributes:
        model: The model to give to the proof checker.
        asked: The model that the user asked about.
        piece: The piece of `asked` that `model` represents, or None if it represents all of it.
    """

    model: Model
    asked: Model
    piece: Piece | None = None

    def require_answer_at(self, point: Point, claim: Claim) -> None:
        """Require that a counterexample lies in the piece.

        Elsewhere it would refute the claim for the wrong equations.
        """
        if self.piece is None:
            return
        there = select(self.asked, point)
        if there.model is not self.piece.model or (self.asked.vanishing and not there.is_same_as(self.piece)):
            if there.phase_name == self.piece.phase_name:
                raise Unsettled(
                    "the box has parts in which the limit is derived in different ways; verify smaller ones"
                )
            phase = f"the {there.phase.name} phase" if there.phase else "another phase"
            raise Unsettled(f"the box crosses into {phase}; find the place with derive boundary, and verify each side")
        if self.piece.role is Role.LIMIT:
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
    _require_one_derivation(model, box, fixed, piece)
    if piece.role is Role.LIMIT:
        _require_limits(model, centre, piece, claim)
    return ClaimSubject(_where_it_answers(piece, model), model, piece)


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


def _stands_for_the_model(piece: Piece, phase: Phase) -> bool:
    """Whether, in this phase, the piece's model gives the answer of the model that the user asked about."""
    if piece.role is Role.INTERPOLATING:
        return phase is piece.phase
    return piece.model.handover_in(phase) is None  # no other equations take over in that phase


def _where_it_answers(piece: Piece, asked: Model) -> Model:
    """The piece's model, with "no solution" in each phase where it does not represent `asked`, and a name to match."""
    phases = tuple(
        phase if _stands_for_the_model(piece, phase) else Phase(phase.name, PhaseKind.NO_SOLUTION, phase.condition, "")
        for phase in piece.model.phases
    )
    where = f"at {asked.vanishing} = 0+" if piece.role is Role.LIMIT else piece.role.name.lower().replace("_", " ")
    return replace(piece.model, name=f"{asked.name} ({where})", phases=phases, handovers=())
