"""The search for a proof of which root of a Bayes model is the first, and which is the best.

The roots solve T(q) = q, for a rising map T of the precision q with which the data show each weight. The checker,
`numerics.proofs.winning_root`, takes intervals of q, called *spans*, that fill the line from 0 to ∞. It excludes those
on which T(q) - q has one sign, or the free energy is too high, and leaves a bracket round each of the two roots.

This module only proposes the spans. It starts with two, and cuts each that is left in a bracket:

- The last span, which reaches ∞, loses a piece at its start.
- A span on which T(q) - q is monotone and changes sign is cut closely round its root, which Newton's method finds.
- Any other is halved. Next to a fold, where two roots meet, that takes about two halvings for each digit of δ.

A span is first tested by its ends alone. Derivatives cost several times as much, and pay only on a narrow span.
"""

import math
from fractions import Fraction

from flint import arb

from derive.terms.precision import magnitude_bits, working_precision
from numerics.proofs.state_evolution import ROUGH_BITS, Curve, Evolution, Precision, ball_at, with_slope
from numerics.proofs.winning_root import Bracket, Location, Span, Taylor, drift, is_steady, locate
from numerics.support.time_limit import OutOfSteps, Unsettled, counting_steps

# These constants are tuned, and only limit the effort.
_MOST_SPANS = 1500
_MOST_STEPS = 100_000
_NARROW = Fraction(1, 12)
"""The relative width below which derivatives are tried."""
_COST_OF_DERIVATIVES = 4
"""About how many spans that are tested by their ends cost as much as one with derivatives."""
_LONGEST_LEAP = 2**40
_FURTHEST_BITS = 40
"""The last span starts below 2 to the power of this plus the bits that are asked for."""
_NEWTON_STEPS = 40
_SPARE_BITS = 24

_TOO_MUCH_WORK = "the other roots were not excluded within the limit on the work"


class TooClose(Unsettled):
    """The roots were not told apart with the bits that were asked for."""


def spans_for(evolution: Evolution, bits: int) -> tuple[list[Span], Location]:
    """Spans that leave one bracket for each root, which fixes so many bits of q, and what the checker finds from them.

    Raises `Unsettled` if there are none, as where two roots tie.
    """
    try:
        with counting_steps(_MOST_STEPS):
            return _cut_until_settled(evolution, bits)
    except OutOfSteps:
        raise Unsettled(_TOO_MUCH_WORK) from None


def _cut_until_settled(evolution: Evolution, bits: int) -> tuple[list[Span], Location]:
    start = _just_below(evolution.step(0, ROUGH_BITS))
    last_bits = _rounded_up(bits + _SPARE_BITS)
    spans = [Span(Fraction(0), start, ROUGH_BITS), Span(start, math.inf, last_bits)]
    while len(spans) < _MOST_SPANS:
        location = locate(evolution, spans)
        first = location.first
        in_first = [span for span in spans if first.lower <= span.lower < first.upper and not drift(evolution, span)]
        wide = {span for span in (*in_first, *location.contenders) if not _is_within(span, bits)}
        if not wide:
            if not (_is_within(first, bits - 2) and _is_within(location.best, bits - 2)):
                raise TooClose("two roots tie or meet here, or very nearly")
            return spans, location
        spans = [part for span in spans for part in (_cut(evolution, span, bits) if span in wide else [span])]
    raise Unsettled(_TOO_MUCH_WORK)


def steady_spans(curve: Curve, lower: Precision, upper: Precision) -> list[Span]:
    """Spans from one q to another on each of which no δ has two roots. Raises `Unsettled` if none are found."""
    if upper == math.inf:
        raise Unsettled("a root runs off to exact recovery")
    found: list[Span] = []
    pending = [Span(lower, upper, ROUGH_BITS)]
    for _ in range(_MOST_SPANS):
        span = pending.pop()
        if _width(span) < 4 * _NARROW and is_steady(curve, span):
            found.append(span)
        elif _is_within(span, ROUGH_BITS):
            break
        else:
            middle = _middle(span)
            pending += [span._replace(lower=middle), span._replace(upper=middle)]
        if not pending:
            return found
    raise Unsettled("the root is not shown to be the only one of its kind")


def _width(span: Span | Bracket) -> Precision:
    """The width relative to the lower end."""
    return (span.upper - span.lower) / span.lower if span.lower else math.inf


def _is_within(span: Span | Bracket, bits: int) -> bool:
    return span.lower == math.inf or _width(span) <= Fraction(1, 2**bits)


def _rounded_up(bits: float) -> int:
    """A working precision from a short list, so that neighbouring spans share the enclosures at their ends."""
    return ROUGH_BITS * max(1, math.ceil(bits / ROUGH_BITS))


def _exact(ball: arb, bits: int) -> Fraction:
    """The ball's midpoint, cut to so many bits."""
    if not ball.is_finite():
        raise Unsettled("the means could not be enclosed along the curve of the roots")
    with working_precision(bits):
        mantissa, exponent = (+ball).mid().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def _just_below(ball: arb) -> Fraction:
    if not ball > 0:
        raise Unsettled("a sample is not shown to have any information at the start")
    return _exact(ball * 0.99, 10)


def _middle(span: Span) -> Fraction:
    """A number with few bits near the span's geometric mean."""
    bits = 8 + max(0, -_log2(_width(span)))
    with working_precision(bits + ROUGH_BITS):
        return _exact((ball_at(span.lower) * ball_at(span.upper)).sqrt(), bits)


def _log2(value: Precision) -> int:
    exact = Fraction(value)
    return exact.numerator.bit_length() - exact.denominator.bit_length()


def _cut(evolution: Evolution, span: Span, bits: int) -> list[Span]:
    """The spans that replace one which is too wide."""
    if span.upper == math.inf:
        if span.lower > 2 ** (bits + _FURTHEST_BITS):
            raise Unsettled("roots with a very small error were not excluded")
        return _cut_from_the_last(evolution, span)
    if span.by_taylor and (parts := _cut_round_the_root(evolution, span, bits)):
        return parts
    for end in (span.lower, span.upper):
        _exact(evolution.step(end, span.bits), ROUGH_BITS)
    middle = _middle(span)
    return [_with_its_test(evolution, span.lower, middle), _with_its_test(evolution, middle, span.upper)]


def _cut_from_the_last(evolution: Evolution, span: Span) -> list[Span]:
    """Cut where q has doubled, or where one step of T takes it, if that is further."""
    with working_precision(ROUGH_BITS):
        leap = evolution.step(span.lower, ROUGH_BITS).min(ball_at(span.lower * _LONGEST_LEAP))
        edge = max(_exact(leap * 0.99, 10), 2 * Fraction(span.lower))
    return [Span(span.lower, edge, ROUGH_BITS), span._replace(lower=edge)]


def _with_its_test(evolution: Evolution, lower: Precision, upper: Precision) -> Span:
    """The span, with derivatives if it is narrow, and neither its ends nor a few halvings would settle it.

    Next to a fold, T(q) - q is about the square of the width, which sets the precision.
    """
    span = Span(lower, upper, ROUGH_BITS)
    width = _width(span)
    span = span._replace(bits=_rounded_up(_SPARE_BITS - 2 * _log2(width)))
    if width >= _NARROW or drift(evolution, span):
        return span
    with working_precision(span.bits):
        gaps = _gaps(evolution, span)
        reach = ball_at(upper - lower) / _COST_OF_DERIVATIVES
        is_nearly_settled = all(gap > reach for gap in gaps) or all(gap < -reach for gap in gaps)
    return span._replace(by_taylor=not is_nearly_settled)


def _gaps(evolution: Evolution, span: Span) -> list[arb]:
    """T(q) - q at the two ends."""
    return [evolution.step(q, span.bits) - ball_at(q) for q in (span.lower, span.upper)]


def _cut_round_the_root(evolution: Evolution, span: Span, bits: int) -> list[Span]:
    """Three spans, of which the middle one fixes so many bits of the root. None if the span is not ready for that."""
    with working_precision(span.bits):
        slopes = evolution.samples(span.bits) * Taylor.on(evolution.curve, span).slopes - 1
        gaps = _gaps(evolution, span)
        if not ((slopes > 0 or slopes < 0) and gaps[0] * gaps[1] < 0):
            return []
        precision = _rounded_up(bits + _SPARE_BITS - min(0, magnitude_bits(slopes.abs_lower())))
    root = _newton(evolution, span, bits + 6, precision)
    reach = Fraction(2) ** (_log2(root) - bits - 3)
    edges = [span.lower, root - reach, root + reach, span.upper]
    if edges != sorted(set(edges)):
        return []
    return [
        Span(edges[0], edges[1], precision, by_taylor=True),
        Span(edges[1], edges[2], precision),
        Span(edges[2], edges[3], precision, by_taylor=True),
    ]


def _newton(evolution: Evolution, span: Span, bits: int, precision: int) -> Fraction:
    """The root in a span to about so many bits. The early steps take less than the whole `precision`."""
    q = Fraction((span.lower + span.upper) / 2)
    working = min(span.bits, precision)
    for _ in range(_NEWTON_STEPS):
        information, slope = with_slope(evolution.curve, q, working)
        with working_precision(precision):
            delta = evolution.samples(precision)
            change = (delta * information - ball_at(q)) / (1 - delta * slope)
            known_bits = -magnitude_bits(change / ball_at(q))
            q = Fraction(min(max(_exact(ball_at(q) + change, bits + 2), span.lower), span.upper))
        if known_bits > bits:
            break
        working = min(max(working, _rounded_up(2 * known_bits + _SPARE_BITS)), precision)
    return q
