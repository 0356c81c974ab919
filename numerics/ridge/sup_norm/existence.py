"""Proving that a target formula is defined on a whole box, or finding a point where it is not.

The target is the function of x that a user asks a neural network to approximate on a box. The proved bound on max
|target - network| is valid only if the target has a value at every point, so that is tested first.

A "need" is a condition for the formula to be defined, such as x + 2 > 0 for log(x + 2). The needs come joined into one
expression tree, a `Term`. Each is tested by Arb's interval arithmetic, whose intervals are called balls, on parts of
the box. A part is "settled" once the need is shown to be true on all of it, and is otherwise halved. A failing point is
confirmed by exact algebra.

For example, 1/(3x - 1) on [0, 1] needs 3x - 1 ≠ 0. Halving leaves a tiny unsettled part, the simple fraction 1/3 is
found in it, and substitution proves that the need fails there.

Points are given in relative coordinates, called `shares`: the exact fraction s in [0, 1] stands for the point
lower + s·(upper - lower) of a side. A "leaf" is a single comparison in a need. One with the operation "holds" says that
the sign of `args[0]` is in the set `value`, so x + 2 > 0 has the argument x + 2 and allows only the positive sign.
"""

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
"""The box: for each variable, its lower and upper end."""
Shares = tuple[tuple[Fraction, Fraction], ...]
"""A part of the box: for each side, the relative coordinates of the part's two ends."""

BITS = 256
FINEST = Fraction(1, 2**100)
"""A side that is this short, relative to the whole, is not halved again."""

_MOST_BOXES = 3000
_MOST_CORNERS = 64
# The most times that a sign is sought by exact algebra and monotonicity, which are slow.
_MOST_WITH_SLOPES = 200


class ExistenceFinding(NamedTuple):
    """What the search found. `is_shown` says that the condition is proved on the whole box.

    Otherwise there may be a `point`. If `is_exact`, the condition is proved to fail there. If not, the point is next to
    a place where it could not be settled.
    """

    is_shown: bool
    point: Mapping[Term, Term] | None = None
    is_exact: bool = False


def at_share(side: tuple[Term, Term], share: Fraction) -> Term:
    """The point of a side that has this relative coordinate."""
    lower, upper = side
    return add(lower, multiply(number(share), subtract(upper, lower)))


def part_of(sides: Sides, shares: Shares) -> Sides:
    """The sides of a part of the box."""
    return {x: (at_share(sides[x], a), at_share(sides[x], b)) for x, (a, b) in zip(sides, shares, strict=True)}


def unsettled_parts(dimension: int, is_settled: Callable[[Shares], bool]) -> Iterator[Shares | None]:
    """The parts that are too small to halve and are still not settled, and then None if the search was cut short."""
    pending: list[Shares] = [((Fraction(0), Fraction(1)),) * dimension]
    for _ in range(_MOST_BOXES):
        shares = pending.pop()
        if not is_settled(shares):
            lengths = [upper - lower for lower, upper in shares]
            axis = lengths.index(max(lengths))
            a, b = shares[axis]
            if b - a <= FINEST:
                yield shares
            else:
                halves = (((a + b) / 2, b), (a, (a + b) / 2))
                pending += [(*shares[:axis], half, *shares[axis + 1 :]) for half in halves]
        if not pending:
            return
    yield None


def holds_on(condition: Term, sides: Sides) -> ExistenceFinding:
    """Whether a simplified condition holds on the box. Each need is searched in only the variables that it uses."""
    findings = []
    with working_precision(BITS):
        for need in parts("and", condition):
            own_sides = {x: sides[x] for x in sides if x in need.symbols}
            findings.append(_NeedSearch(need, own_sides).run())
    for finding in findings:
        if finding.point is not None:
            return finding
    return ExistenceFinding(all(finding.is_shown for finding in findings))


class _NeedSearch:
    """The bisection for one need. `_failure` is the first point at which the need was proved to fail."""

    def __init__(self, need: Term, sides: Sides) -> None:
        self._need = need
        self._sides = sides
        self._slopes_left = _MOST_WITH_SLOPES
        self._failure: Mapping[Term, Term] | None = None

    def run(self) -> ExistenceFinding:
        """Try the centre and some corners, and then bisect."""
        corners = islice(product((Fraction(0), Fraction(1)), repeat=len(self._sides)), _MOST_CORNERS)
        centre = (Fraction(1, 2),) * len(self._sides)
        if any(map(self._fails_at, [centre, *corners])) or not self._sides:
            return ExistenceFinding(self._failure is None and is_true(self._need), self._failure, is_exact=True)
        is_shown = True
        for shares in unsettled_parts(len(self._sides), self._is_settled):
            is_shown = False
            # A tiny unsettled part often lies at a simple fraction, where failure can be proved.
            if shares is None or self._fails_at(tuple(a.limit_denominator(10**6) for a, _ in shares)):
                break
            if self._need.op == "holds" and 0 not in self._need.value:
                # The need forbids the argument to be 0, and the argument could not be told from 0 on this part.
                near = {x: lower for x, (lower, _) in part_of(self._sides, shares).items()}
                has_value = enclose(simplify(self._need.args[0], near)).is_finite()
                return ExistenceFinding(is_shown, near if has_value else None)
        return ExistenceFinding(is_shown and self._failure is None, self._failure, is_exact=True)

    def _fails_at(self, shares: tuple[Fraction, ...]) -> bool:
        """Whether a failure is known, after trying the point with these relative coordinates."""
        point = {x: at_share(side, share) for (x, side), share in zip(self._sides.items(), shares, strict=True)}
        if self._failure is None and is_true(simplify(negation(self._need), point)):
            self._failure = point
        return self._failure is not None

    def _is_settled(self, shares: Shares) -> bool:
        """Whether a part needs no more halving: the need holds on all of it, or a failure is known."""
        box = part_of(self._sides, shares)
        balls = {x: enclose(lower).union(enclose(upper)) for x, (lower, upper) in box.items()}

        def decide(leaf: Term) -> bool | None:
            """Whether a leaf is true on the whole part, false on the whole part, or undecided (None)."""
            if leaf.op != "holds":
                return None
            signs = signs_of_ball(enclose(leaf.args[0], balls))
            # An interval can rarely show a need such as 1 - x² ≥ 0 where it is an equality, so slower methods are
            # tried.
            if not signs <= leaf.value and 0 in leaf.value and self._slopes_left:
                self._slopes_left -= 1
                signs &= signs_on(leaf.args[0], box) & signs_by_slopes(leaf.args[0], box)
            if signs <= leaf.value:
                return True
            if signs & leaf.value:
                return None
            return False

        if self._failure is not None:
            return True
        verdict = truth(self._need, decide)
        if verdict is False:
            return self._fails_at(tuple((a + b) / 2 for a, b in shares))
        return bool(verdict)
