"""`select`: the one function that says which equations, or which closed form, give a model's answer at a point.

A model gives the limits of an estimator's errors in high dimension, and a point is a value for each of its parameters,
such as δ, the samples per feature. Those limits do not all come from one system of equations. The LASSO has one system
for lambda > 0. At lambda = 0 it is least squares, which is derived separately and has no unique fit if δ < 1. At
`lambda=0+`, the limit from above, the answer for δ < 1 is the interpolating fit of least ℓ1 norm. Each such part is a
*piece*, and its *guard* is the condition under which it applies. A *phase* is a region of the parameters in which the
answer has one form, as where the true weights are recovered exactly. Every command asks `select`, so that all commands
agree.

| piece                          | guard                                                                       |
| ------------------------------ | --------------------------------------------------------------------------- |
| an end of a domain, or `0+`    | a parameter is exactly at that value, for which the model is derived again  |
| a phase, such as recovery      | its conditions hold, such as δ < δ* for a threshold δ* (a *boundary*)       |
| an interpolating fit           | the model has a `Handover` that applies at the point                        |
| the equations, by their root   | they have a root, which convexity makes the optimum                         |
| special values                 | the guards above, in the model derived again with the point's values put in |
| no solution, by a *witness*    | an auxiliary estimator has a root, which shows that this one has none       |

The last three are for points at which the boundaries do not tell the phase. That happens if a boundary could not be
computed, or if some phase could not be derived, in which case `model.doubt` has the reason.

A `Handover` names another system of equations that replaces the model's own in some region. The region is either one of
the model's phases, or the set on which a formula called the handover's `margin` is positive.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import lru_cache

import sympy as sp
from mpmath import mp, mpf

from derive.limits.phases.witnesses import WitnessEstimator, witnesses_of
from derive.model import Handover, Model, Phase, PhaseKind, Scope
from derive.model.rewriting import MARGIN, ends_at, in_phase, margin_model, phases_hold_at, without_phases
from derive.problems.setting import Experiment
from numerics.evaluators.choice import evaluator_for
from numerics.evaluators.evaluator import Request
from numerics.pieces.ends import model_at_ends, model_with_values
from numerics.results.solution import Solution, Status
from numerics.solvers.point import Unplaced
from numerics.support.arguments import Point
from numerics.support.time_limit import OutOfTime, Unsettled, interrupting

_GUARD_DIGITS = 3
"""A guard needs only a sign or the existence of a root, so it asks for few digits."""


class Role(Enum):
    """Where a piece's model comes from.

    GENERAL is the model that was asked about, with its parameters as symbols. CLOSED_END is that model derived again at
    an end of a domain, and LIMIT is any model for `0+`. The others are as in the table above.
    """

    GENERAL = auto()
    CLOSED_END = auto()
    LIMIT = auto()
    SPECIAL_VALUES = auto()
    INTERPOLATING = auto()
    WITNESS = auto()


@dataclass(frozen=True, eq=False)
class Piece:
    """A model, with the phase of it that applies.

    The model was derived with numbers in place of the `pinned` parameters, so it is valid only at those values.
    """

    role: Role
    model: Model
    phase: Phase | None = None
    pinned: frozenset[str] = frozenset()
    root: Solution | None = None
    """The solution at the point, if the guard had to solve the equations."""

    @property
    def system(self) -> Model:
        """The equations and the outputs that hold in the piece."""
        return in_phase(self.model, self.phase)

    @property
    def phase_name(self) -> str | None:
        return None if self.phase is None else self.phase.name

    @property
    def has_solution(self) -> bool:
        return self.phase is None or self.phase.kind is not PhaseKind.NO_SOLUTION

    def is_same_as(self, other: "Piece") -> bool:
        return self.model is other.model and self.phase is other.phase


def select(model: Model, point: Point, request: Request | None = None) -> Piece:
    """The piece that holds at the point. If the request is to certify, its guard is proved.

    Raises `Unsettled` if no guard is shown to hold.
    """
    guards = _Guards(point, request or Request(_GUARD_DIGITS, needed=frozenset()))
    for candidate in _candidates(model, point):
        piece = guards.holding(candidate)
        if piece is not None:
            return piece
    raise guards.doubts[0]


def piece_at_ends(model: Model, given: Point) -> Piece:
    """The piece for some parameters' values, derived again if one is at an end of its domain. Its phase is not set."""
    pinned = frozenset(ends_at(model, given))
    if not pinned:
        return Piece(Role.GENERAL, model)
    # `vanishing` names the parameter, if any, that was given as `0+`.
    role = Role.LIMIT if model.vanishing in pinned else Role.CLOSED_END
    return Piece(role, model_at_ends(model, given), pinned=pinned)


def handed_over(piece: Piece, handover: Handover) -> Piece:
    """The piece of the handover's system, which replaces `piece`. Its phase is not set."""
    if handover.system is None or handover.reason:
        raise Unsettled(handover.reason)
    role = Role.LIMIT if piece.role is Role.LIMIT else Role.INTERPOLATING
    return Piece(role, handover.system, pinned=piece.pinned)


def _candidates(model: Model, point: Point) -> Iterator[Piece]:
    """The models that may apply at the point, in order. Each is derived only if those before it have failed."""
    first = piece_at_ends(model, point)
    yield first
    if model.source is None:  # it has no definition from which it could be derived again
        return
    typed = model_with_values(model, point)
    if typed is not None:
        role = Role.LIMIT if first.role is Role.LIMIT else Role.SPECIAL_VALUES
        yield Piece(role, typed, pinned=frozenset(point))
    if first.role is not Role.LIMIT:
        with interrupting():
            witnesses = _witnesses(typed or model)
        for witness in witnesses:
            phase = Phase(witness.phase, PhaseKind.NO_SOLUTION, sp.true, witness.reason)
            yield Piece(Role.WITNESS, witness.model, phase, frozenset(point))


@lru_cache(maxsize=64)
def _witnesses(model: Model) -> tuple[WitnessEstimator, ...]:
    if not isinstance(model.experiment, Experiment):
        return ()
    return tuple(witnesses_of(model.experiment.setting))


@dataclass(frozen=True)
class _Guards:
    """The tests of the guards at one point. `doubts` collects the reason for each test that was inconclusive."""

    point: Point
    request: Request
    doubts: list[Unsettled] = field(default_factory=list)

    def holding(self, candidate: Piece) -> Piece | None:
        """The candidate with its phase, or the piece that replaces it.

        The result is None if no guard is shown to hold.
        """
        try:
            if candidate.role is Role.WITNESS:
                return self._if_witnessed(candidate)
            return self._in_its_phase(candidate)
        except OutOfTime:
            raise
        except Unsettled as doubt:
            self.doubts.append(doubt)
            return None

    def _in_its_phase(self, piece: Piece) -> Piece:
        model = piece.model
        try:
            phase = evaluator_for(model).phase_at(self.point, self.request)
        except Unplaced as unplaced:
            return self._without_boundaries(piece, unplaced)
        handover = model.handover_in(phase)
        if handover is not None:
            return self._in_its_phase(handed_over(piece, handover))
        piece = replace(piece, phase=phase)
        if phase is not None and phase.kind is not PhaseKind.EQUATIONS:
            return piece
        margins = self._margins(model)
        exact = self._interpolating(piece, margins)
        if exact is not None:
            return exact
        if _may_be_special(model, self.point) or any(map(mp.isnan, margins.values())):
            return self._by_its_root(piece)
        return piece

    def _without_boundaries(self, piece: Piece, unplaced: Unplaced) -> Piece:
        """The piece where a boundary could not be computed.

        The scope `OPTIMUM` says that any root of the model's equations is known to be the estimator's optimum. They
        then have no root outside their own phase (`main_phase`), so a root shows the phase.
        """
        model = piece.model
        exact = self._interpolating(piece, self._margins(model))
        if exact is not None:
            return exact
        if model.scope is not Scope.OPTIMUM or not (model.unknowns or model.requirements):
            raise unplaced
        self.doubts.append(unplaced)
        return self._by_its_root(replace(piece, model=without_phases(model), phase=model.main_phase))

    def _by_its_root(self, piece: Piece) -> Piece:
        request = request_in(piece, self.request)
        return replace(piece, root=evaluator_for(piece.model).solve(self.point, request))

    def _margins(self, model: Model) -> dict[Handover, mpf]:
        return {each: margin_at(each, self.point, self.request) for each in model.handovers if each.margin is not None}

    def _interpolating(self, piece: Piece, margins: dict[Handover, mpf]) -> Piece | None:
        for handover, margin in margins.items():
            if margin > 0:
                exact = handed_over(piece, handover)
                return replace(exact, phase=exact.model.main_phase)
        return None

    def _if_witnessed(self, witness: Piece) -> Piece | None:
        request = Request(_GUARD_DIGITS, self.request.certify)
        solution = evaluator_for(witness.model).solve(self.point, request)
        return witness if solution.status is Status.SOLVED else None


def _may_be_special(model: Model, point: Point) -> bool:
    """Whether the derivation in symbols may not cover the point, so that a root must be found to confirm the phase.

    A model has an `experiment` if it is the limit of a finite estimation problem. Its `requirements` are formulas that
    must be positive for a root to count.
    """
    if model.doubt:
        return True
    return model.experiment is not None and (bool(model.requirements) or not phases_hold_at(model, point))


def request_in(piece: Piece, request: Request) -> Request:
    """The request for the piece's model. A guess at the root is dropped if it was made for another model."""
    return request if piece.role is Role.GENERAL else replace(request, guess=None)


def margin_at(handover: Handover, point: Point, request: Request, digits: int = _GUARD_DIGITS) -> mpf:
    """The handover's margin at a point: -inf where its system has no solution, and nan where it is not known."""
    own = Request(digits, request.certify, solver=request.solver)
    try:
        solution = evaluator_for(margin_model(handover)).solve(point, own)
    except OutOfTime:
        raise
    except Unsettled:
        return mp.nan
    return solution[MARGIN] if solution.status is Status.SOLVED else mp.ninf
