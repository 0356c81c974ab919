"""The proof of which root of a Bayes model is the best, which is the first, and whether they are the same.

`state_evolution` has the map T, the free energy F = A + δ·H, and the theorems about them. A root has T(q) = q. The
*first* root is the least, where message passing stops. The *best* has the least F, and gives the least error of any
estimator. Either may be q = ∞, which is exact recovery. The phase is "easy" if they are the same, and else "hard".

A search proposes *spans*, intervals that fill 0 ≤ q ≤ ∞. `drift` tries to prove that T(q) - q has one sign on a span.
Since T rises, T(a) > b is enough for the span from a to b, and so is T(b) < a. Then `locate` concludes:

- The first root comes after all the leading spans on which T(q) > q, and before any span on which T(q) < q.
- The best root is in a span with no known sign. Since A rises and H falls, F ≥ A(a) + δ·H(b) there. So the span is
  excluded if that is more than F is somewhere else.

For example, the signs + + ? - ? + ? - put the first root in the third span, and the best in one of three.

`phase_between` extends this to every δ between two values. Neither root moves down as δ rises: the first since T rises
with δ, and the best since δ multiplies the falling H. So both stay between their places at the two values.
`changes_once` uses the same fact across a threshold, where the two values have different phases.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from flint import arb

from derive.terms.precision import working_precision
from numerics.proofs.state_evolution import (
    Curve,
    Evolution,
    Precision,
    ball_at,
    bend,
    between,
    constant,
    in_q,
    with_slope,
)


class Span(NamedTuple):
    """An interval of q, with the working precision for it, and whether its test may use derivatives."""

    lower: Precision
    upper: Precision
    bits: int
    by_taylor: bool = False


class Bracket(NamedTuple):
    """An interval of q that is proved to hold a root. If both ends are infinite, the root is exact recovery."""

    lower: Precision
    upper: Precision


class Location(NamedTuple):
    """Where the two roots are. The `contenders` are the spans that may hold the best."""

    first: Bracket
    best: Bracket
    contenders: Sequence[Span]


class Taylor(NamedTuple):
    """K(q) = J(V(q)) on a span: its `value` and `slope` at the `centre`, and its second derivative on all of it.

    `offsets` holds every q - centre.
    """

    centre: arb
    offsets: arb
    value: arb
    slope: arb
    bend: arb

    @classmethod
    def on(cls, curve: Curve, span: Span) -> "Taylor":
        centre = (span.lower + span.upper) / 2
        offsets = arb(0, ball_at(span.upper - centre).upper())
        return cls(ball_at(centre), offsets, *with_slope(curve, centre, span.bits), bend(curve, span.lower, span.upper))

    @property
    def slopes(self) -> arb:
        """K′ on the whole span."""
        return self.slope + self.bend * self.offsets


def fills(spans: Sequence[Span], lower: Precision, upper: Precision) -> bool:
    """Whether the spans follow each other with no gap, from `lower` or below to `upper` or above."""
    are_joined = all(left.upper == right.lower for left, right in pairwise(spans))
    are_intervals = all(0 <= span.lower < span.upper for span in spans)
    return bool(spans) and are_joined and are_intervals and spans[0].lower <= lower and upper <= spans[-1].upper


def drift(evolution: Evolution, span: Span) -> int:
    """1 if T(q) > q on the whole span, -1 if T(q) < q, and 0 if neither is shown."""
    with working_precision(span.bits):
        if span.upper == math.inf:
            return _far_drift(evolution, span)
        if span.by_taylor and span.lower > 0:
            return _drift_by_taylor(evolution, span)
        if evolution.step(span.lower, span.bits) > ball_at(span.upper):
            return 1
        if evolution.step(span.upper, span.bits) < ball_at(span.lower):
            return -1
    return 0


def _far_drift(evolution: Evolution, span: Span) -> int:
    """The sign on the last span, on which T(q)/q is between δ times the floor and δ times the ceiling."""
    if span.lower == 0:
        return 0
    delta = evolution.samples(span.bits)
    (floor,) = in_q(evolution.curve, "floor", span.lower, span.bits)
    (ceiling,) = in_q(evolution.curve, "ceiling", span.lower, span.bits)
    if delta * floor > 1:
        return 1
    return -1 if delta * ceiling < 1 else 0


def _drift_by_taylor(evolution: Evolution, span: Span) -> int:
    """The sign of g(q) = T(q) - q from its two ends if g is monotone, and otherwise from Taylor's theorem."""
    delta = evolution.samples(span.bits)
    taylor = Taylor.on(evolution.curve, span)
    slopes = delta * taylor.slopes - 1
    if slopes > 0 or slopes < 0:
        gaps = [evolution.step(q, span.bits) - ball_at(q) for q in (span.lower, span.upper)]
    else:
        line = delta * taylor.value - taylor.centre + (delta * taylor.slope - 1) * taylor.offsets
        # The remainder g″·(q - centre)²/2 is between 0 and its value at an end.
        gaps = [line, line + delta * taylor.bend * taylor.offsets.rad() ** 2 / 2]
    if all(gap > 0 for gap in gaps):
        return 1
    return -1 if all(gap < 0 for gap in gaps) else 0


def locate(evolution: Evolution, spans: Sequence[Span]) -> Location:
    """Brackets for the first root and the best. Raises ValueError unless the spans fill the whole line."""
    if not fills(spans, 0, math.inf):
        raise ValueError("the spans do not fill the line")
    drifts = {span: drift(evolution, span) for span in spans}
    first = Bracket(
        min((span.lower for span in spans if drifts[span] != 1), default=math.inf),
        min((span.lower for span in spans if drifts[span] == -1), default=math.inf),
    )
    last = spans[-1]
    recovery = Span(math.inf, math.inf, last.bits)
    if evolution.samples(last.bits) > constant(evolution.curve, "recovery", last.bits):
        contenders = [recovery]
    else:
        candidates = [span for span in spans if drifts[span] == 0]
        if drifts[last] == 1:
            candidates.append(recovery)
        contenders = _not_beaten(evolution, candidates)
    if not contenders:
        raise ValueError("the formulas contradict the theorems")
    return Location(first, Bracket(contenders[0].lower, contenders[-1].upper), contenders)


def _not_beaten(evolution: Evolution, candidates: list[Span]) -> list[Span]:
    """The spans on which F is not shown to exceed a value that it takes in one of the others."""
    if len(candidates) < 2:
        return candidates
    least = {}
    taken = []
    for span in candidates:
        if span.lower == math.inf:
            least[span] = constant(evolution.whole, "last_energy", span.bits)
            taken.append(least[span])
        elif span.lower > 0 and span.upper < math.inf:
            least[span] = evolution.energy(span.lower, span.upper, span.bits)
            taken.append(evolution.energy(span.lower, span.lower, span.bits))
    return [span for span in candidates if not any(least.get(span, arb.nan()) > energy for energy in taken)]


def is_steady(curve: Curve, span: Span) -> bool:
    """Whether K(q)/q falls on the span, so that no δ has two roots in it. That is so if K - q·K′ > 0."""
    if span.lower == 0 or span.upper == math.inf:
        return False
    with working_precision(span.bits):
        taylor = Taylor.on(curve, span)
        # The derivative of K - q·K′ is -q·K″.
        change = (taylor.centre + taylor.offsets) * taylor.bend * taylor.offsets
        return bool(taylor.value - taylor.centre * taylor.slope - change > 0)


def phase_between(curve: Curve, below: Location, above: Location, steady: Sequence[Span]) -> str | None:
    """The phase that is proved for every δ from that of `below` to that of `above`, which may be the same.

    An easy phase needs `steady` spans from the lowest first root to the highest best root. There is then only one root
    between them, for each δ.
    """
    if above.first.upper < below.best.lower:
        return "hard"
    return "easy" if _has_one_root(curve, Bracket(below.first.lower, above.best.upper), steady) else None


def _has_one_root(curve: Curve, bracket: Bracket, steady: Sequence[Span]) -> bool:
    """Whether the spans show that no δ has two roots in the bracket."""
    return bracket.lower == math.inf or (fills(steady, *bracket) and all(is_steady(curve, span) for span in steady))


def continuing_root(below: Location, above: Location, new_phase: str) -> Bracket:
    """The range of the root that does not jump at a threshold: the first if the phase turns hard, and else the best."""
    if new_phase == "hard":
        return Bracket(below.first.lower, above.first.upper)
    return Bracket(below.best.lower, above.best.upper)


def changes_once(curve: Curve, below: Location, above: Location, new_phase: str, steady: Sequence[Span]) -> bool:
    """Whether it is proved that the `new_phase`, once reached, lasts until the δ of `above`.

    That is so if no δ has a second root in the range of the `continuing_root`. The phase is then easy exactly where the
    other root is in that range too. A best root that has left it cannot come back, and a first root that has entered it
    cannot leave, since neither moves down.
    """
    return _has_one_root(curve, continuing_root(below, above, new_phase), steady)


def output_at(curve: Curve, location: Location, name: str, bits: int) -> arb:
    """An output at the best root, or at the first if its name ends in `_amp`."""
    bracket = location.first if name.endswith("_amp") else location.best
    name = name.removesuffix("_amp")
    if bracket.lower == math.inf:
        return constant(curve, f"recovered_{name}", bits)
    if bracket.lower == 0 or bracket.upper == math.inf:
        return arb.nan()
    return between(curve, f"finite_{name}", *bracket, bits)
