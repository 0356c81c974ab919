"""Solves a model at one point of its parameters, to any number of digits. This is the work of `derive solve`.

A model is a system of equations F(x, θ) = 0, such as those of an estimator's high-dimensional limit, with outputs that
are formulas in the root x. Every printed digit must be right. So each output is enclosed in a *ball* (an interval of
Arb's), and counts only once that ball is narrow enough. There are two stages:

1. Find the point's *phase*, the region of the parameters that decides which equations apply. The hard-margin SVM, for
   example, has a solution only for δ < δ*. Such a *boundary* δ* has equations of its own, which are solved to more and
   more digits until the ball round δ* excludes δ.
2. Find the root in that phase, with more and more bits, until the outputs have their digits.

This module only proposes roots, as small boxes: `locate_root` finds a root roughly, and `refine` gains its bits by
Newton's method. The proof checker, `numerics.proofs`, tests that a box contains a root and encloses the outputs, so a
bad proposal can only fail. The same checker confirms a saved proof, which is called a certificate.

The checker's `Inquiry` runs both stages. Whenever it needs a root it calls back with a `Site`, which names the
equations: the model's own, or a boundary's. Its result is an `Outcome`, and it raises `Open` if the balls decide
nothing. With `certify` the integrals' errors are proved (`Encloser`), and otherwise they are estimated.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import sympy as sp
from flint import arb

from derive.errors import InputError, InternalError
from derive.formulas.integral import dimension_of
from derive.formulas.listed import Count
from derive.formulas.trees import constant_term
from derive.model import Model, Phase, Scope
from derive.model.interchange import Json, model_to_json
from derive.model.rewriting import without_margin
from derive.terms.precision import bits_for, working_precision
from derive.terms.term import NAN, Term
from numerics.evaluation.programs import Backend
from numerics.proofs.cells import Cell
from numerics.proofs.enclosures import Encloser, Root
from numerics.proofs.outcomes import Inquiry, Open, output_values
from numerics.proofs.sites import Outcome, Site, attempt
from numerics.proofs.stored import Stored, read_model
from numerics.solvers.ball_steps import ArbEvaluator, ChordEvaluator
from numerics.solvers.estimates import EstimatingEncloser
from numerics.solvers.exact_unknowns import exact_unknowns, system_of
from numerics.solvers.locate import NO_FIT, locate_root
from numerics.solvers.refinement import refine
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.arguments import Point
from numerics.support.progress import listening
from numerics.support.time_limit import OutOfTime, Unsettled, check_deadline

BEYOND_BALLS = "its means run over counts or nest three deep"

_MOST_INTEGRAL_DIGITS = 200
"""The most digits to which a boundary with integrals is computed."""
_EXTRA_BITS = (40, 104, 360, 1400, 5000, TOLERANCES.most_extra_bits[0])
"""The bits that are added in turn for cancellation, where there are only formulas to evaluate and no root to find."""
_AFTER_ONE_CHORD = 80
"""The bits that one step with a float64 Jacobian gives a root that float64 has found."""
_LOST_IN_INTEGRALS = 20
"""About how many bits of the working precision the estimate of a double integral's error takes."""


class Missing(Unsettled):
    """An output is proved not to exist."""


class OnABoundary(Unsettled):
    """The point could not be shown to lie on either side of a phase boundary."""


class Unplaced(Unsettled):
    """The value of a phase boundary could not be computed."""


@lru_cache(maxsize=256)
def is_beyond_balls(model: Model) -> bool:
    """Whether the model's means are very costly in ball arithmetic: sums over Poisson counts, or triple integrals."""
    formulas = sp.Tuple(*model.equations.values(), *model.outputs.values())
    return bool(formulas.has(Count)) or dimension_of(formulas) > 2


@dataclass(frozen=True)
class Answer:
    """The result at one point.

    Attributes:
        phase: The point's phase, or None if the model has no phases.
        values: The outputs, or None where there is no solution. An undefined output is nan.
        boundaries: The values of the phase boundaries.
        outcome: The checker's record, from which the values were read.
    """

    phase: Phase | None
    values: dict[str, arb] | None
    boundaries: dict[str, arb]
    outcome: Outcome | None = None

    def formula(self, name: str) -> Term:
        """An output with the parameters' values put in, for testing whether two values are exactly equal."""
        assert self.outcome is not None
        position = list(output_values(self.outcome)).index(name)
        return self.outcome.pinned(self.outcome.prepared.asked[position].term)


@lru_cache(maxsize=256)
def stored_form(model: Model, with_crossings: bool = False) -> tuple[Json, Stored]:
    """The model as a certificate holds it: its JSON, and what the checker reads from that.

    Every proof is made on this form, so that `check` can repeat it exactly. A crossing is a further form of the
    equations, which stays smooth across a phase boundary.
    """
    try:
        data = model_to_json(model, with_crossings)
        return data, read_model(data)
    except (KeyError, ValueError, OverflowError) as error:
        is_derived = model.experiment is not None  # from an estimator, and not typed as equations by the user
        if is_derived and not isinstance(error, OverflowError):
            raise InternalError(f"the derived equations of {model.name} are malformed ({error})") from error
        raise InputError(f"{model.name} cannot be solved as it is written ({error}); simplify it") from None


def cell_at(point: Point) -> Cell:
    """The point as a cell, the checker's box of parameter values. Both ends of each range are the same."""
    return {name: (constant_term(value),) * 2 for name, value in point.items()}


def model_on(model: Model, site: Site) -> Model:
    """The model, or the one of its boundaries or handovers, whose equations a site has."""
    for name in site.path:
        handed = {f"handover {n}": handover for n, handover in enumerate(model.answering_handovers)}
        model = without_margin(handed[name]) if name in handed else model.boundaries.get(name, model)
    return model


@dataclass(frozen=True)
class PointSolver:
    """A solver that remembers the roots of the boundaries that it has computed.

    With no answer, it raises `Unsettled`.
    """

    _boundaries: dict[tuple[Site, int], Root] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A copy for another process starts with no memory."""
        return type(self), ()

    def solve(
        self,
        model: Model,
        point: Point,
        digits: int,
        certify: bool,
        guess: Mapping[str, float] | None = None,
        only: str | None = None,
        needed: frozenset[str] | None = None,
    ) -> Answer:
        """The answer for all the outputs, or `only` for one.

        If `needed` is given, any other output is left out where it lacks the digits.
        """
        own = _RootSearch(model, point, bits_for(digits + TOLERANCES.guard_digits), guess, needed)
        kind = Encloser if certify else EstimatingEncloser
        for inquiry in self._inquiries(model, cell_at(point), point, kind, own):
            _, stored = stored_form(model)
            try:
                phase, boundaries, outcome = inquiry.at_point(stored, only)
            except Open:  # the boundaries need more digits
                continue
            values = None if outcome is None else own.values_with_digits(outcome)
            return Answer(_own_phase(model, phase), values, boundaries, outcome)
        raise AssertionError("the inquiries end by raising")

    def phase_at(self, model: Model, point: Point, certify: bool, cell: Cell | None = None) -> Phase | None:
        """The phase of a point, or of a cell round it."""
        kind = Encloser if certify else EstimatingEncloser
        for inquiry in self._inquiries(model, cell or cell_at(point), point, kind, None):
            _, stored = stored_form(model)
            try:
                phase, _ = inquiry.sole_phase(stored)
            except Open:
                continue
            return _own_phase(model, phase)
        raise AssertionError("the inquiries end by raising")

    def _inquiries(
        self, model: Model, cell: Cell, point: Point, kind: type[Encloser], own: "_RootSearch | None"
    ) -> Iterator[Inquiry]:
        """Inquiries that compute the boundaries to more and more digits.

        `own` proposes the roots of the model itself.
        """
        # A boundary is well defined only if its equations are known to have one root, as the scope `OPTIMUM` says.
        for name, boundary in model.boundaries.items():
            if boundary.unknowns and boundary.scope is not Scope.OPTIMUM:
                raise Unsettled(f"the phase boundary {name} is only known to be one of its equations' roots")
        for digits in TOLERANCES.boundary_digits:

            def propose(site: Site, digits: int = digits) -> Root:
                is_boundary = bool(site.path) and site.path[0] in model.boundaries
                if own is not None and not is_boundary:
                    return own.root_for(site)
                return self._boundary(model_on(model, site), site, point, digits)

            yield Inquiry(cell, 2 * bits_for(digits), propose, kind)
        raise OnABoundary(f"the point is on a phase boundary, or within {digits} digits of one")

    def _boundary(self, boundary: Model, site: Site, point: Point, digits: int) -> Root:
        """The root of a boundary's own equations, found once for each site and number of digits."""
        if (site, digits) not in self._boundaries:
            if digits > _MOST_INTEGRAL_DIGITS and _encloser_at(site).dimension:
                raise OnABoundary(f"the point is on a phase boundary, or within {_MOST_INTEGRAL_DIGITS} digits of one")
            search = _RootSearch(boundary, point, bits_for(digits + TOLERANCES.guard_digits))
            try:
                with listening(None):  # no progress is shown
                    self._boundaries[site, digits] = search.root_for(site)
            except OutOfTime:
                raise
            except Unsettled as error:
                raise Unplaced(f"the phase boundary {site.question.subject} could not be placed: {error}") from error
        return self._boundaries[site, digits]


def _own_phase(model: Model, stored: Any) -> Phase | None:
    """The model's phase that has the name of the checker's `stored` one."""
    if stored is None:
        return None
    return next(phase for phase in model.phases if phase.name == stored.name)


def _encloser_at(site: Site) -> Encloser:
    prepared = site.prepare()
    assert prepared is not None
    return prepared.encloser


def _with_undefined(model: Model, outcome: Outcome) -> dict[str, arb | None]:
    """The outputs' balls, with nan for a derived output that a symmetry makes 0/0.

    An output whose formula the user wrote, and that is not shown to exist, stays None.
    """
    prepared = outcome.site.prepare()
    assert prepared is not None
    typed = {name for name, _ in model.typed.formulas}
    values = {}
    for (name, ball), asked in zip(output_values(outcome).items(), prepared.asked, strict=True):
        is_undefined = asked.term is NAN and name not in typed
        values[name] = arb.nan() if is_undefined else ball
    return values


@dataclass(frozen=True)
class _RootSearch:
    """The search for a root that gives every output with so many `bits`, or at least the outputs that are `needed`."""

    model: Model
    point: Point
    bits: int
    guess: Mapping[str, float] | None = None
    needed: frozenset[str] | None = None

    def values_with_digits(self, outcome: Outcome) -> dict[str, arb]:
        """The outputs that have the bits, in the model's order."""
        values = _with_undefined(self.model, outcome)
        balls = ((name, values.get(name)) for name in self.model.outputs)
        return {name: ball for name, ball in balls if ball is not None and _has_bits(ball, self.bits)}

    def root_for(self, site: Site) -> Root:
        """The first proposal that the checker accepts and that gives the outputs their bits."""
        certify = site.kind is Encloser
        dimension = _encloser_at(site).dimension
        failure = "no root could be proved near the one found" if certify else "Newton's method did not converge"
        good_enough = None
        for root in self._candidates(site, dimension):
            check_deadline()
            outcome = attempt(site, root)
            if outcome is None or outcome.enclosure.values is None:
                continue
            if not outcome.is_solved:
                failure = self._why_not_solved(outcome)
                # The `needs` are the conditions for a root to count, such as that a divisor is not 0. If one is
                # proved to fail, more precision cannot help.
                if outcome.decide(outcome.prepared.needs) is False:
                    break
                continue
            values = _with_undefined(self.model, outcome)
            vague = [name for name, ball in values.items() if ball is None or not _has_bits(ball, self.bits)]
            # `vague` has the outputs that still lack their bits.
            if not vague or self.needed == frozenset():
                return root
            if self.needed is not None:
                vague = [name for name in vague if name in self.needed]
            if not vague:
                good_enough = root  # more precision may still give the other outputs their digits
                continue
            for name, asked in zip(values, outcome.prepared.asked, strict=True):
                if name in vague and outcome.exists(asked.needs) is False:
                    raise Missing(f"{name} does not exist here; look for a division by 0 or a negative root")
            failure = f"no digits could be established for {', '.join(vague)}, which may be exactly zero or undefined"
            if dimension:
                failure += ", or hold a mean whose tails could not be bounded"
        if good_enough is None:
            raise Unsettled(failure)
        return good_enough

    def _why_not_solved(self, outcome: Outcome) -> str:
        """The message for a root that is enclosed, but is not shown to meet the model's requirements.

        Those are formulas that must be positive at the root. The cases are, in order: an estimator's limit, a derived
        model with a unique root such as a boundary, a min-max problem that the user typed, and a model with no
        requirements.
        """
        if self.model.experiment is not None and self.model.requirements:
            return NO_FIT
        if self.model.requirements and self.model.scope is Scope.OPTIMUM:
            return "it is derived only for other values of the parameters"
        if self.model.requirements:
            return "the stationary point is not shown to be an optimum: it may be on a kink or a jump, or curve wrongly"
        return "a part of the model is not shown to exist at the root; look for a division by 0 or a negative root"

    def _candidates(self, site: Site, dimension: int) -> Iterator[Root]:
        """Ever more precise proposals of the root. `dimension` is how deeply the integrals nest.

        A proposal's `exact` has the unknowns that are known exactly. Unless it is None, the checker also puts the
        parameters' exact values into the formulas, which can show that an output is exactly 0. That is slower, so it
        waits until a proposal with all the bits has failed.
        """
        prepared = site.prepare()
        assert prepared is not None
        most_extra = TOLERANCES.most_extra_bits[min(dimension, 2)]
        exact: Mapping[Term, Term] | None = None
        if prepared.encloser.size:
            values = [self.point[parameter.name] for parameter in self.model.parameters]
            system = system_of(self.model, prepared.equations)
            start, precision = locate_root(system, values, self.guess)
            found = exact_unknowns(site, system, values, start)
            if found is not None:
                exact, equations, start = found
                system = system_of(self.model, equations)
            if system.size:
                is_nested = dimension > 1
                backend = Backend.ARB if site.kind is Encloser else Backend.ESTIMATE
                wanted = self.bits + 8
                evaluator = ArbEvaluator(system, values, backend)
                if is_nested:
                    evaluator = ChordEvaluator(system, values, backend)
                    if site.kind is Encloser:  # a proof narrows the box itself
                        wanted = self.bits
                    with working_precision(precision):
                        start = evaluator.closer(start)
                    precision = max(precision, min(wanted, _AFTER_ONE_CHORD) + _LOST_IN_INTEGRALS)
                for iterate in refine(evaluator, start, precision, wanted, most_extra):
                    # With nested integrals the checker does not contract the box, so it must have all the bits.
                    box = iterate.estimate if is_nested else iterate.guess
                    if box is None:
                        continue
                    centre = [x.mid() for x in box]
                    radius = [x.rad() for x in box]
                    yield Root(centre, radius, order=1, bits=iterate.full_precision, exact=exact)
                    if exact is None and iterate.estimate is not None:
                        exact = {}
                return
        # No unknown is left, so only the precision of the formulas can rise.
        for extra in _EXTRA_BITS:
            yield Root(centre=(), radius=(), order=1, bits=self.bits + min(extra, most_extra), exact=exact)
            if extra >= most_extra:
                return
            if exact is None:
                exact = {}


def _has_bits(ball: arb, bits: int) -> bool:
    """Whether a ball needs no more precision: it is undefined, exact, or has so many correct bits."""
    return bool(ball.is_nan() or ball.is_exact() or (ball.is_finite() and ball.rel_accuracy_bits() >= bits))
