"""One point to any number of digits. This proposes its roots, and the checker says what they show."""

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
from derive.terms.precision import bits_for
from derive.terms.term import NAN, Term
from numerics.evaluation.programs import Backend
from numerics.proofs.cells import Cell
from numerics.proofs.enclosures import Encloser, Root
from numerics.proofs.outcomes import Inquiry, Open, output_values
from numerics.proofs.sites import Outcome, Site, attempt
from numerics.proofs.stored import Stored, read_model
from numerics.quadrature.proved import Uncertifiable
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


class Missing(Unsettled):
    """An output is proved not to exist."""


class OnABoundary(Unsettled):
    pass


class Unplaced(Unsettled):
    """A phase boundary was not found."""


@lru_cache(maxsize=256)
def is_beyond_balls(model: Model) -> bool:
    """Whether the model's means are too costly for ball arithmetic."""
    formulas = sp.Tuple(*model.equations.values(), *model.outputs.values())
    return bool(formulas.has(Count)) or dimension_of(formulas) > 2


@dataclass(frozen=True)
class Answer:
    """`values` is None where there is no solution. An undefined output is nan."""

    phase: Phase | None
    values: dict[str, arb] | None
    boundaries: dict[str, arb]
    outcome: Outcome | None = None

    def formula(self, name: str) -> Term:
        """An output with the parameters' values put in, for settling a tie."""
        assert self.outcome is not None
        return self.outcome.pinned(self.outcome.prepared.asked[list(output_values(self.outcome)).index(name)].term)


@lru_cache(maxsize=256)
def stored_form(model: Model, with_crossings: bool = False) -> tuple[Json, Stored]:
    """Every proof is made on the model as a certificate holds it, so that `check` can repeat it exactly."""
    if is_beyond_balls(model):
        raise Uncertifiable(BEYOND_BALLS)
    try:
        data = model_to_json(model, with_crossings)
        return data, read_model(data)
    except (KeyError, ValueError, OverflowError) as error:
        is_derived = model.experiment is not None
        if is_derived and not isinstance(error, OverflowError):
            raise InternalError(f"the derived equations of {model.name} are malformed ({error})") from error
        raise InputError(f"{model.name} cannot be solved as it is written ({error}); simplify it") from None


def cell_at(point: Point) -> Cell:
    return {name: (constant_term(value),) * 2 for name, value in point.items()}


def model_on(model: Model, site: Site) -> Model:
    """The model, or the one of its boundaries, whose equations a site has."""
    for name in site.path:
        model = model.boundaries.get(name, model)
    return model


@dataclass(frozen=True)
class PointSolver:
    """Raises `Unsettled` where it has no answer. It remembers the roots of the boundaries that it has placed."""

    _boundaries: dict[tuple[Site, int], Root] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type, tuple[()]]:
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
        """For all the outputs, or `only` for one. An output that is not `needed` is left out if it lacks the digits."""
        own = _Search(model, point, bits_for(digits + TOLERANCES.guard_digits), guess, needed)
        for inquiry in self._inquiries(model, cell_at(point), point, Encloser if certify else EstimatingEncloser, own):
            try:
                phase, boundaries, outcome = inquiry.at_point(stored_form(model)[1], only)
            except Open:
                continue
            values = None if outcome is None else own.values_with_digits(outcome)
            return Answer(_own_phase(model, phase), values, boundaries, outcome)
        raise AssertionError("the inquiries end by raising")

    def phase_at(self, model: Model, point: Point, certify: bool, cell: Cell | None = None) -> Phase | None:
        """The phase of a point, or of a cell round it."""
        kind = Encloser if certify else EstimatingEncloser
        for inquiry in self._inquiries(model, cell or cell_at(point), point, kind, None):
            try:
                return _own_phase(model, inquiry.sole_phase(stored_form(model)[1])[0])
            except Open:
                continue
        raise AssertionError("the inquiries end by raising")

    def _inquiries(
        self, model: Model, cell: Cell, point: Point, kind: type[Encloser], own: "_Search | None"
    ) -> Iterator[Inquiry]:
        """With the boundaries to more and more digits."""
        for name, boundary in model.boundaries.items():
            if boundary.unknowns and boundary.scope is not Scope.OPTIMUM:
                raise Unsettled(f"the phase boundary {name} is only known to be one of its equations' roots")
        for digits in TOLERANCES.boundary_digits:

            def propose(site: Site, digits: int = digits) -> Root:
                if own is not None and not (site.path and site.path[0] in model.boundaries):
                    return own.root_for(site)
                return self._boundary(model_on(model, site), site, point, digits)

            yield Inquiry(cell, 2 * bits_for(digits), propose, kind)
        raise OnABoundary(f"the point is on a phase boundary, or within {digits} digits of one")

    def _boundary(self, boundary: Model, site: Site, point: Point, digits: int) -> Root:
        if (site, digits) not in self._boundaries:
            if digits > _MOST_INTEGRAL_DIGITS and _encloser_at(site).dimension:
                raise OnABoundary(f"the point is on a phase boundary, or within {_MOST_INTEGRAL_DIGITS} digits of one")
            try:
                with listening(None):
                    self._boundaries[site, digits] = _Search(
                        boundary, point, bits_for(digits + TOLERANCES.guard_digits)
                    ).root_for(site)
            except OutOfTime:
                raise
            except Unsettled as error:
                raise Unplaced(f"the phase boundary {site.question.subject} could not be placed: {error}") from error
        return self._boundaries[site, digits]


def _own_phase(model: Model, stored: Any) -> Phase | None:
    return None if stored is None else next(phase for phase in model.phases if phase.name == stored.name)


def _encloser_at(site: Site) -> Encloser:
    prepared = site.prepare()
    assert prepared is not None
    return prepared.encloser


def _with_undefined(model: Model, outcome: Outcome) -> dict[str, arb | None]:
    """A derived output is undefined where a symmetry makes it 0/0. A typed one that does not exist stays None."""
    prepared, typed = outcome.site.prepare(), {name for name, _ in model.typed.formulas}
    assert prepared is not None
    found = zip(output_values(outcome).items(), prepared.asked, strict=True)
    return {name: arb.nan() if asked.term is NAN and name not in typed else ball for (name, ball), asked in found}


@dataclass(frozen=True)
class _Search:
    """For a root that gives every output with so many bits, or at least those that are `needed`."""

    model: Model
    point: Point
    bits: int
    guess: Mapping[str, float] | None = None
    needed: frozenset[str] | None = None

    def values_with_digits(self, outcome: Outcome) -> dict[str, arb]:
        """In the model's order."""
        values = _with_undefined(self.model, outcome)
        balls = ((name, values.get(name)) for name in self.model.outputs)
        return {name: ball for name, ball in balls if ball is not None and _has_bits(ball, self.bits)}

    def root_for(self, site: Site) -> Root:
        certify, dimension = site.kind is Encloser, _encloser_at(site).dimension
        if certify and dimension > 1:
            raise Uncertifiable("it has a two-dimensional integral")
        failure = "no root could be proved near the one found" if certify else "Newton's method did not converge"
        good_enough = None
        for root in self._candidates(site, dimension):
            check_deadline()
            outcome = attempt(site, root)
            if outcome is None or outcome.enclosure.values is None:
                continue
            if not outcome.is_solved:
                failure = self._why_not_solved(outcome)
                if outcome.decide(outcome.prepared.needs) is False:
                    break
                continue
            values = _with_undefined(self.model, outcome)
            vague = [name for name, ball in values.items() if ball is None or not _has_bits(ball, self.bits)]
            if not vague or self.needed == frozenset():
                return root
            if self.needed is not None and not (vague := [name for name in vague if name in self.needed]):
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
        if self.model.experiment is not None and self.model.requirements:
            return NO_FIT
        if self.model.requirements and self.model.scope is Scope.OPTIMUM:
            return "it is derived only for other values of the parameters"
        if self.model.requirements:
            return "the stationary point is not shown to be an optimum: it may be on a kink or a jump, or curve wrongly"
        return "a part of the model is not shown to exist at the root; look for a division by 0 or a negative root"

    def _candidates(self, site: Site, dimension: int) -> Iterator[Root]:
        """Ever more precise ones. After the first, the parameters' exact values go into the formulas."""
        prepared, most_extra = site.prepare(), TOLERANCES.most_extra_bits[min(dimension, 2)]
        assert prepared is not None
        exact: Mapping[Term, Term] | None = None
        if prepared.encloser.size:
            values = [self.point[parameter.name] for parameter in self.model.parameters]
            system = system_of(self.model, prepared.equations)
            start, precision = locate_root(system, values, self.guess)
            if found := exact_unknowns(site, system, values, start):
                exact, equations, start = found
                system = system_of(self.model, equations)
            if system.size:
                kind = ChordEvaluator if dimension > 1 else ArbEvaluator
                evaluator = kind(system, values, Backend.ARB if site.kind is Encloser else Backend.ESTIMATE)
                for iterate in refine(evaluator, start, precision, self.bits + 8, most_extra):
                    if (box := iterate.estimate if dimension > 1 else iterate.guess) is not None:
                        yield Root([x.mid() for x in box], [x.rad() for x in box], 1, iterate.full_precision, exact)
                        exact = exact or {} if iterate.estimate is not None else exact
                return
        for extra in (40, 104, 360, 1400, 5000, TOLERANCES.most_extra_bits[0]):
            yield Root((), (), 1, self.bits + min(extra, most_extra), exact)
            if extra >= most_extra:
                return
            exact = exact or {}


def _has_bits(ball: arb, bits: int) -> bool:
    return bool(ball.is_nan() or ball.is_exact() or (ball.is_finite() and ball.rel_accuracy_bits() >= bits))
