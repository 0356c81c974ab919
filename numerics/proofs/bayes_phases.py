"""Reading the certificate of a Bayes model, and `establish_stretch`, the test that each of its statements must pass.

A Bayes model gives the least error of any estimator, from the *best* root of an equation, and the error of message
passing, from the *first* root. Its phase is "easy" where they are the same root, and otherwise "hard".
`state_evolution` has the formulas, and `winning_root` the proof at one point.

The certificate lists *stretches*. Each states a phase, either at one point of the parameters, or between two points
that differ only in the samples per feature, δ. A point may also state an interval for each output. For example, "easy
at δ = 1.2446839" and "hard at δ = 1.2446841" together prove a threshold between those two values. A stretch with
the phase "easy to hard" between them adds that it is the only one there.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from derive.terms.balls import enclose_to
from derive.terms.existence import exists
from derive.terms.term import Term
from numerics.proofs.cells import compare
from numerics.proofs.certificate import MAX_BITS, Invalid, read_constant
from numerics.proofs.state_evolution import ROUGH_BITS, Evolution, Precision
from numerics.proofs.stored import Json, Stored
from numerics.proofs.winning_root import Location, Span, changes_once, locate, output_at, phase_between

CHANGES = {"easy to hard": "hard", "hard to easy": "easy"}
"""What a stretch may state in place of a phase: that the phase changes at most once, to this new phase."""


class Survey(NamedTuple):
    """A point of the parameters, and the spans that show where its roots are."""

    point: Mapping[Term, Term]
    spans: Sequence[Span]


class Stretch(NamedTuple):
    """A `phase`, at one point or between two `ends`, with the `steady` spans that an easy phase or a change needs.

    `outputs` has a lower and an upper bound for some outputs.
    """

    phase: str
    ends: Sequence[Survey]
    steady: Sequence[Span]
    outputs: Mapping[str, tuple[Term, Term]]


def establish_stretch(model: Stored, stretch: Stretch) -> None:
    """Raise `Invalid` unless the stretch's phase and outputs are proved."""
    if len(stretch.ends) != 1:
        _require_a_range_of_samples(model, stretch)
    evolutions = [_evolution_at(model, end.point) for end in stretch.ends]
    locations = [locate(evolution, end.spans) for evolution, end in zip(evolutions, stretch.ends, strict=True)]
    curve = evolutions[0].curve
    if stretch.phase in CHANGES:
        below, above = locations
        if not changes_once(curve, below, above, CHANGES[stretch.phase], stretch.steady):
            raise Invalid("its spans do not show that the phase changes only once")
    elif phase_between(curve, locations[0], locations[-1], stretch.steady) != stretch.phase:
        raise Invalid("its spans do not show the phase that it states")
    _require_outputs(evolutions[0], locations[0], stretch)


def _evolution_at(model: Stored, point: Mapping[Term, Term]) -> Evolution:
    if not all(parameter.admits(point[parameter.symbol]) for parameter in model.parameters[:-2]):
        raise Invalid("a point is outside a domain")
    if not all(exists(condition.replaced(point)) for condition in model.conditions):
        raise Invalid("a part of the model is not shown to exist at a point")
    return Evolution.at(model, point)


def _require_a_range_of_samples(model: Stored, stretch: Stretch) -> None:
    """Raise `Invalid` unless only δ differs between the two ends, and rises, and nothing else depends on it."""
    below, above = (end.point for end in stretch.ends)
    delta = model.outputs["samples"]
    if not is_free_of_samples(model) or any(below[name] is not above[name] for name in below if name is not delta):
        raise Invalid("only the samples per feature can have a range")
    if compare(below[delta], above[delta]) >= 0 or stretch.outputs:
        raise Invalid("a range is empty, or has outputs")


def is_free_of_samples(model: Stored) -> bool:
    """Whether δ is one of the parameters, and neither the curve of the roots nor a condition depends on it."""
    delta = model.outputs["samples"]
    formulas = (formula for name, formula in model.outputs.items() if name not in ("samples", "last_energy"))
    return delta.op == "symbol" and delta not in Term("add", *formulas, *model.conditions).symbols


def _require_outputs(evolution: Evolution, location: Location, stretch: Stretch) -> None:
    bits = max(span.bits for span in stretch.ends[0].spans)
    for name, (lower, upper) in stretch.outputs.items():
        ball = output_at(evolution.curve, location, name, bits)
        if not enclose_to(lower, 2 * bits) <= ball <= enclose_to(upper, 2 * bits):
            raise Invalid("an output is not shown to be in its interval")


def _read_precision(text: str) -> Precision:
    if text == "inf":
        return math.inf
    constant = read_constant(text)
    if constant.op != "number":
        raise Invalid("the end of a span is not a fraction")
    return Fraction(constant.value)


def _read_spans(data: Sequence[Sequence[Any]]) -> Iterator[Span]:
    for lower, upper, bits, by_taylor in data:
        if type(bits) is not int or not ROUGH_BITS <= bits <= MAX_BITS:
            raise Invalid("a span's precision is out of range")
        yield Span(_read_precision(lower), _read_precision(upper), bits, by_taylor is True)


def _read_survey(model: Stored, data: Json) -> Survey:
    symbols = {parameter.name: parameter.symbol for parameter in model.parameters[:-2]}
    if data["point"].keys() != symbols.keys():
        raise Invalid("a point does not name the parameters")
    point = {symbol: read_constant(data["point"][name]) for name, symbol in symbols.items()}
    return Survey(point, list(_read_spans(data["spans"])))


def read_stretch(model: Stored, data: Json) -> Stretch:
    """Read a stretch from a certificate's JSON. Data of the wrong shape raise ValueError, LookupError and the like."""
    if data["phase"] not in ("easy", "hard", *CHANGES):
        raise Invalid("a phase is neither easy nor hard")
    stated = sorted(data["outputs"].items())
    outputs = {name: (read_constant(lower), read_constant(upper)) for name, (lower, upper) in stated}
    ends = [_read_survey(model, end) for end in data["ends"]]
    return Stretch(data["phase"], ends, list(_read_spans(data["steady"])), outputs)
