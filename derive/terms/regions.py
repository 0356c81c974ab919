"""Regions of the real line, or of the plane, on which a condition is decided piece by piece.

A *region* gives each of a few symbols a closed interval, whose ends may be infinite. A condition such as x² + 1 ≤ x is
in doubt on the whole line, since interval arithmetic (Arb's) is tight only on small ranges. So the region is `halved`
until `truth_on` decides each piece. The proof checker uses this to show that something does not exist: a root of some
equations, or a mean.

Conditions are simplified, as `derive.terms.algebra` leaves them.
"""

from collections.abc import Iterable, Mapping
from fractions import Fraction

from flint import arb

from derive.terms.algebra import add, multiply, signed, simplify, subtract
from derive.terms.balls import NONNEGATIVE, Signs, enclose, signs_of_ball
from derive.terms.functions import FUNCTIONS
from derive.terms.identities import factored, sign_of, truth
from derive.terms.parser import filled
from derive.terms.signs import signs
from derive.terms.term import HALF, INF, MINUS_INF, Term, number, symbol

Region = Mapping[Term, tuple[Term, Term]]
"""The lower and the upper end of each symbol. An end is a rational number, or is infinite."""

_FIRST_CUT = number(Fraction(1, 1009))
"""Where the whole line is cut. Any number would do, but with this one no later cut is at a short decimal."""

_MOST_SIGN_BITS = 2**10


def everywhere(names: Iterable[Term]) -> Region:
    return dict.fromkeys(sorted(names, key=lambda name: name.key), (MINUS_INF, INF))


def is_bounded(region: Region) -> bool:
    return all(end.op == "number" for ends in region.values() for end in ends)


def _stride(end: Term) -> Term:
    return number(1 + 3 * abs(end.value))


def _cut(lower: Term, upper: Term) -> Term:
    """A number between two ends: the middle, or for a half-line one that is a stride from the finite end."""
    if lower is MINUS_INF and upper is INF:
        return _FIRST_CUT
    if upper is INF:
        return add(lower, _stride(lower))
    if lower is MINUS_INF:
        return subtract(upper, _stride(upper))
    return multiply(HALF, add(lower, upper))


def halved(region: Region) -> list[Region]:
    """Two regions that cover this one. Its first symbol is cut and then goes last, so that the symbols take turns."""
    (name, (lower, upper)), *others = region.items()
    cut = _cut(lower, upper)
    return [{**dict(others), name: ends} for ends in ((lower, cut), (cut, upper))]


def balls_on(region: Region) -> dict[Term, arb]:
    """A ball round each symbol's interval. That of a half-line is the whole line."""
    balls = {}
    for name, (lower, upper) in region.items():
        if lower is MINUS_INF or upper is INF:
            balls[name] = arb(0, arb.pos_inf())
        else:
            balls[name] = enclose(lower).union(enclose(upper))
    return balls


def _signs_on(term: Term, region: Region) -> Signs:
    """The signs that a term may take on a region. On a half-line, its symbol is written as the end ± u with u ≥ 0."""
    if not term.symbols and (sign := sign_of(term, _MOST_SIGN_BITS)) is not None:
        return frozenset([sign])
    outwards = {}
    for name, (lower, upper) in region.items():
        if lower.op == "number" and upper is INF:
            outwards[name] = add(lower, signed(name, NONNEGATIVE))
        if lower is MINUS_INF and upper.op == "number":
            outwards[name] = subtract(upper, signed(name, NONNEGATIVE))
    found = signs_of_ball(enclose(term, balls_on(region)))
    if outwards:
        found &= signs(factored(simplify(term, outwards))) & _signs_by_bounds(term, region)
    return found


def _signs_by_bounds(term: Term, region: Region) -> Signs:
    """The signs of a term when each bounded function in it, such as tanh, may take any value within its bounds."""
    balls = balls_on(region)

    def loosened(node: Term) -> Term:
        bounds = FUNCTIONS[node.op].bounds if node.op in FUNCTIONS else None
        if bounds is None:
            return node
        name = symbol(f"<bounded {len(balls)}>")
        lower, upper = (enclose(filled(bound)) for bound in bounds)
        balls[name] = lower.union(upper)
        return name

    return signs_of_ball(enclose(term.rewritten(loosened), balls))


def truth_on(condition: Term, region: Region) -> bool | None:
    """Whether a condition holds on the whole region, or fails on the whole region; None if neither is shown."""

    def of_leaf(leaf: Term) -> bool | None:
        if leaf.op != "holds":
            return None
        possible = _signs_on(leaf.args[0], region)
        if possible and possible <= leaf.value:
            return True
        if possible and not possible & leaf.value:
            return False
        return None

    return truth(condition, of_leaf)
