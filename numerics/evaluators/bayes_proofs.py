"""Proofs about a Bayes model with explicit integrals: its phase and outputs at a point, and its thresholds.

The model's equation can have several roots. The best gives the least error of any estimator, and message passing stops
at the first. The phase is "easy" where they are the same root, and otherwise "hard". `numerics.posterior.spans` looks
for the intervals that exclude every other root. This module writes them as the *stretches* of a certificate, each of
which states a phase at a point or on a range. The checker, `numerics.proofs.bayes_phases`, reads each stretch from that
JSON and must accept it, so a saved certificate is the very proof that was made.

A threshold is proved by two points, one on each side, closer together than a unit of its last digit. If the parameter
is the samples per feature, the stretches between all those points can be proved too, so that there is no other.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from flint import arb
from sympy import Expr

from derive.formulas.trees import constant_term
from derive.model import Model, Variable
from derive.model.interchange import Json
from derive.posterior.for_proofs import for_proofs
from derive.terms.precision import bits_for, working_precision
from derive.terms.term import number, symbol
from derive.terms.text import text_of
from numerics.evaluators.bayes_thresholds import thresholds_along
from numerics.posterior.spans import TooClose, spans_for, steady_spans
from numerics.proofs.bayes_phases import establish_stretch, is_free_of_samples, read_stretch
from numerics.proofs.certificate import FORMAT, VERSION, Invalid
from numerics.proofs.state_evolution import Evolution, Precision
from numerics.proofs.stored import Stored
from numerics.proofs.winning_root import Location, Span, continuing_root, output_at, phase_between
from numerics.results.boundaries import BoundaryRow, Change
from numerics.results.outcomes import from_balls
from numerics.results.solution import EXTRA_ENCLOSURE_DIGITS, Solution, Status
from numerics.solvers.point import stored_form
from numerics.support.arguments import DEFAULT_DIGITS, Point, with_value
from numerics.support.decimals import decimal_exponent, significant
from numerics.support.exact import enclose_exact, to_mpf
from numerics.support.intervals import Interval
from numerics.support.time_limit import OutOfTime, Unsettled

_EXTRA_BITS = (12, 60, 250)
"""The bits of the roots beyond those asked of the outputs, on each attempt. A point near a tie needs the later ones."""
_FEW_DIGITS = 3
_WINNERS = "it is proved that no other root is better, and that message passing meets none earlier"


class _Found(NamedTuple):
    """The search's result at a point."""

    point: Point
    evolution: Evolution
    spans: Sequence[Span]
    location: Location
    outputs: Mapping[str, arb]


def _stored(model: Model) -> Stored:
    _, stored = stored_form(for_proofs(model))
    return stored


@lru_cache(maxsize=64)
def _search(model: Model, values: tuple[tuple[str, Expr], ...], digits: int, names: tuple[str, ...] = ()) -> _Found:
    """The spans at a point, with brackets so narrow that the outputs of these `names` have the digits."""
    evolution = Evolution.at(_stored(model), {symbol(name): constant_term(value) for name, value in values})
    wanted = bits_for(digits + EXTRA_ENCLOSURE_DIGITS)
    failure = Unsettled("the outputs did not get their digits")
    for extra in _EXTRA_BITS:
        try:
            spans, location = spans_for(evolution, wanted + extra)
        except TooClose as reason:
            failure = reason
            continue
        bits = max(span.bits for span in spans)
        outputs = {name: output_at(evolution.curve, location, name, bits) for name in names}
        if all(ball.is_zero() or (ball.is_finite() and ball.rel_accuracy_bits() > wanted) for ball in outputs.values()):
            return _Found(dict(values), evolution, spans, location, outputs)
    raise failure


def _written_precision(q: Precision) -> str:
    return "inf" if q == math.inf else text_of(number(Fraction(q)))


def _written_spans(spans: Sequence[Span]) -> list[list[object]]:
    return [[*map(_written_precision, (span.lower, span.upper)), span.bits, span.by_taylor] for span in spans]


def _stretch(model: Model, *ends: _Found) -> Json:
    """The proved stretch at one point or between two. Raises `Unsettled` if no one phase is shown there."""
    curve = ends[0].evolution.curve
    below = ends[0].location
    above = ends[-1].location
    steady: list[Span] = []
    if phase_between(curve, below, above, steady) is None:
        steady = steady_spans(curve, below.first.lower, above.best.upper)
    return _proved(model, phase_between(curve, below, above, steady), ends, steady)


def _stretch_across(model: Model, change: Change, below: _Found, above: _Found) -> Json:
    """The proof that the phase changes only once between the two sides of a threshold."""
    bracket = continuing_root(below.location, above.location, change.above)
    steady = steady_spans(below.evolution.curve, *bracket) if bracket.lower < math.inf else []
    return _proved(model, f"{change.below} to {change.above}", (below, above), steady)


def _proved(model: Model, phase: str | None, ends: Sequence[_Found], steady: Sequence[Span]) -> Json:
    surveys = []
    for end in ends:
        point = {name: text_of(constant_term(value)) for name, value in end.point.items()}
        surveys.append({"point": point, "spans": _written_spans(end.spans)})
    return _accepted(model, {"phase": phase, "outputs": {}, "ends": surveys, "steady": _written_spans(steady)})


def _accepted(model: Model, stretch: Json) -> Json:
    stored = _stored(model)
    try:
        establish_stretch(stored, read_stretch(stored, stretch))
    except Invalid as fault:
        raise Unsettled(f"the checker did not accept the proof: {fault}") from None
    return stretch


def _certificate(model: Model, stretches: Sequence[Json]) -> Json:
    data, _ = stored_form(for_proofs(model))
    head = {"format": FORMAT, "version": VERSION, "kind": "bayes", "verdict": "proved"}
    return {**head, "model": {"name": model.name, "catalogue": False, **copy.deepcopy(data)}, "bayes": list(stretches)}


@lru_cache(maxsize=64)
def proved_solution(model: Model, values: tuple[tuple[str, Expr], ...], digits: int) -> Solution | str:
    """The solution at the parameters' values with its phase and its choice of roots proved, or else why they are not.

    The reason is returned and not raised, so that a slow failure is remembered too.
    """
    try:
        found = _search(model, values, digits, tuple(model.outputs))
        stretch = _stretch(model, found)
        (phase,) = (phase for phase in model.phases if phase.name == stretch["phase"])
        solution = from_balls(phase, model, found.point, digits, found.outputs, {}, certified=True)
        stretch = _accepted(model, {**stretch, "outputs": solution.to_dict()["enclosures"]})
    except OutOfTime:
        raise
    except Unsettled as reason:
        return str(reason)
    return replace(solution, message=_WINNERS, certificate=_certificate(model, [stretch]))


def proved_thresholds(model: Model, free: Variable, others: Point, places: Sequence[Expr], digits: int) -> BoundaryRow:
    """The thresholds that a scan of the `places` finds, each proved. The row ends at any that is not."""
    scanned = thresholds_along(model, free, others, places, digits + 2)
    line = _Line(model, free, others, digits)
    changes: list[Change] = []
    for change in scanned.boundaries:
        try:
            sides = line.sides_of(change)
            if [_stretch(model, side)["phase"] for side in sides] != [change.below, change.above]:
                raise Unsettled("the phases next to it are not those that the scan found")
        except Unsettled as reason:
            message = f"the threshold near {free.name} = {significant(change.value, 4)} was not proved: {reason}"
            return BoundaryRow(others, Status.UNDECIDED, tuple(changes), message)
        bits = bits_for(2 * digits + DEFAULT_DIGITS)
        below, above = (enclose_exact(side.point[free.name], bits) for side in sides)
        with working_precision(bits):
            changes.append(change._replace(enclosure=(to_mpf(below.lower()), to_mpf(above.upper()))))
    return BoundaryRow(others, Status.SOLVED, tuple(changes), scanned.message)


def certificate_of_range(model: Model, free: Variable, row: BoundaryRow, interval: Interval, digits: int) -> Json:
    """The proof of the phase on a whole range, which changes once at each of a row's thresholds and nowhere else.

    Raises `Unsettled` if there is none.
    """
    stored = _stored(model)
    if stored.outputs["samples"] is not symbol(free.name) or not is_free_of_samples(stored):
        raise Unsettled("a Bayes model has one only along the samples per feature, if no law depends on them")
    line = _Line(model, free, row.parameters, digits)
    stretches = []
    start = line.at(interval.lower, _FEW_DIGITS)
    for change in row.boundaries:
        below, above = line.sides_of(change)
        stretches += [_stretch(model, start, below), _stretch_across(model, change, below, above)]
        start = above
    return _certificate(model, [*stretches, _stretch(model, start, line.at(interval.upper, _FEW_DIGITS))])


@dataclass(frozen=True)
class _Line:
    """The model along its `free` parameter, with the `others` fixed, for thresholds with so many `digits`."""

    model: Model
    free: Variable
    others: Point
    digits: int

    def at(self, value: Expr, digits: int) -> _Found:
        return _search(self.model, tuple(with_value(self.model, self.others, value).items()), digits)

    def sides_of(self, change: Change) -> list[_Found]:
        """The points at a tenth of a unit of the last digit below a change, and above it."""
        value = sp.Rational(significant(change.value, self.digits + 2))
        reach = sp.Integer(10) ** (decimal_exponent(change.value) - self.digits)
        return [self.at(value + side * reach, self.digits) for side in (-1, 1)]
