"""Whether a condition for a target to exist holds on a whole box, by bisection; and if not, a point where it fails."""

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from itertools import islice, product
from typing import NamedTuple

from derive.terms.algebra import add, multiply, negation, parts, simplify, subtract
from derive.terms.balls import enclose, signs_of_ball
from derive.terms.identities import is_true, signs_on, truth
from derive.terms.monotone import signs_by_slopes
from derive.terms.precision import working_precision
from derive.terms.term import Term, number

Sides = Mapping[Term, tuple[Term, Term]]
Shares = tuple[tuple[Fraction, Fraction], ...]
"""A part of the box: for each side, from what share of it to what share."""

BITS = 256
FINEST = Fraction(1, 2**100)

_MOST_BOXES, _MOST_CORNERS, _MOST_WITH_SLOPES = 3000, 64, 200


class Finding(NamedTuple):
    """If not `is_shown`, there may be a `point` where it fails; or unless `is_exact`, next to where it may."""

    is_shown: bool
    point: Mapping[Term, Term] | None = None
    is_exact: bool = False


def at_share(side: tuple[Term, Term], share: Fraction) -> Term:
    return add(side[0], multiply(number(share), subtract(side[1], side[0])))


def part_of(sides: Sides, shares: Shares) -> Sides:
    return {x: (at_share(sides[x], a), at_share(sides[x], b)) for x, (a, b) in zip(sides, shares, strict=True)}


def unsettled_parts(dimension: int, is_settled: Callable[[Shares], bool]) -> Iterator[Shares | None]:
    """The parts that are too small to halve and are still not settled, and then None if the search was cut short."""
    pending: list[Shares] = [((Fraction(0), Fraction(1)),) * dimension]
    for _ in range(_MOST_BOXES):
        if not is_settled(shares := pending.pop()):
            axis = max(range(dimension), key=lambda k: shares[k][1] - shares[k][0])
            a, b = shares[axis]
            if b - a <= FINEST:
                yield shares
            else:
                halves = (((a + b) / 2, b), (a, (a + b) / 2))
                pending += [(*shares[:axis], half, *shares[axis + 1 :]) for half in halves]
        if not pending:
            return
    yield None


def holds_on(condition: Term, sides: Sides) -> Finding:
    """For a simplified condition."""
    with working_precision(BITS):
        found = [
            _Search(need, {x: sides[x] for x in sides if x in need.symbols}).run() for need in parts("and", condition)
        ]
    return next((each for each in found if each.point is not None), Finding(all(each.is_shown for each in found)))


class _Search:
    def __init__(self, need: Term, sides: Sides) -> None:
        self._need, self._sides, self._slopes_left = need, sides, _MOST_WITH_SLOPES
        self._failure: Mapping[Term, Term] | None = None

    def run(self) -> Finding:
        corners = islice(product((Fraction(0), Fraction(1)), repeat=len(self._sides)), _MOST_CORNERS)
        if any(map(self._fails_at, [(Fraction(1, 2),) * len(self._sides), *corners])) or not self._sides:
            return Finding(self._failure is None and is_true(self._need), self._failure, is_exact=True)
        is_shown = True
        for shares in unsettled_parts(len(self._sides), self._is_settled):
            is_shown = False
            if shares is None or self._fails_at(tuple(a.limit_denominator(10**6) for a, _ in shares)):
                break
            if self._need.op == "holds" and 0 not in self._need.value:
                near = {x: ends[0] for x, ends in part_of(self._sides, shares).items()}
                return Finding(is_shown, near if enclose(simplify(self._need.args[0], near)).is_finite() else None)
        return Finding(is_shown and self._failure is None, self._failure, is_exact=True)

    def _fails_at(self, shares: tuple[Fraction, ...]) -> bool:
        point = {x: at_share(side, share) for (x, side), share in zip(self._sides.items(), shares, strict=True)}
        if self._failure is None and is_true(simplify(negation(self._need), point)):
            self._failure = point
        return self._failure is not None

    def _is_settled(self, shares: Shares) -> bool:
        box = part_of(self._sides, shares)
        balls = {x: enclose(lower).union(enclose(upper)) for x, (lower, upper) in box.items()}

        def decide(leaf: Term) -> bool | None:
            if leaf.op != "holds":
                return None
            signs = signs_of_ball(enclose(leaf.args[0], balls))
            if not signs <= leaf.value and 0 in leaf.value and self._slopes_left:
                self._slopes_left -= 1
                signs &= signs_on(leaf.args[0], box) & signs_by_slopes(leaf.args[0], box)
            return True if signs <= leaf.value else None if signs & leaf.value else False

        verdict = self._failure is not None or truth(self._need, decide)
        return self._fails_at(tuple((a + b) / 2 for a, b in shares)) if verdict is False else bool(verdict)
