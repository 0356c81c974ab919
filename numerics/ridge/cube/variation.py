"""The measure of a ridge function g(z) on [-1, 1]: dh for h = g⁽ᵏ⁾, with an atom at each jump of h.

The interval is halved until ball arithmetic shows where h rises and where it falls, so no narrow feature is missed.
A kink or a singular point is narrowed down to a gap, across which h is compared.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, groupby, pairwise
from typing import NamedTuple

import numpy as np
from flint import arb
from numpy.typing import NDArray
from sympy import Expr

from derive.barron.representation import backward_sign, z
from derive.terms.precision import bits_for, working_precision
from numerics.evaluation.programs import Backend, primitives_of
from numerics.ridge.monomials import monomials
from numerics.ridge.spectra.units import Units, equal_pieces
from numerics.ridge.sup_norm.taylor_models import taylor_program
from numerics.ridge.targets import as_term
from numerics.support.float64 import Floats
from numerics.support.time_limit import check_deadline

_MOST_INTERVALS, _HALVINGS = 60_000, 52


class Stretch(NamedTuple):
    """h changes by `change` from `start` to `end`, in one direction and on one `side` of 0. An atom has no length."""

    start: float
    end: float
    side: float
    change: float


@dataclass(frozen=True)
class Variation:
    """`mass` is ∫ |g⁽ᵏ⁺¹⁾|, or None if that is infinite or did not settle. `taylor` has g's coefficients at 0.

    `first_jump` is the least order, up to k + 1, of a derivative that jumps.
    """

    mass: arb | None
    first_jump: float = math.inf
    stretches: tuple[Stretch, ...] = ()
    taylor: tuple[float, ...] = ()


@lru_cache(maxsize=1024)
def variation_of(profile: Expr, power: int, digits: int) -> Variation:
    bits = bits_for(digits)
    with working_precision(8 * bits + 64):
        return _Search(profile, power, arb(2) ** -bits).run()


class _Search:
    def __init__(self, profile: Expr, power: int, tolerance: arb) -> None:
        self._power, self._tolerance = power, tolerance
        self._program = taylor_program(*as_term(profile, [z]), monomials(1, range(power + 3)))
        self._factorial = math.factorial(power)

    def _examined(self, a: arb, b: arb) -> tuple[arb, arb] | None:
        """h(b) - h(a), and by how much its variation may be more than that; None if g may not be smooth there."""
        power, ball = self._power, a.union(b)
        *lower, slope, bend = self._program(ball)
        if not all(each.is_finite() for each in (*lower, slope)):
            return None
        if bend.is_finite() and slope.contains(0):
            slope = slope.intersection(self._program(ball.mid())[-2] + (power + 2) * bend * (ball - ball.mid()))
        change = (self._program(b)[power] - self._program(a)[power]) * self._factorial
        excess = slope.abs_upper() * (b - a) * 2 * (power + 1) * self._factorial
        return change, excess if slope.contains(0) else arb(0)

    def _intervals(self) -> tuple[list[tuple[arb, arb, arb]], arb] | None:
        """In order, those on which g is smooth, each with its change; and the sum of their excesses."""
        queue: list[tuple[arb, int, arb, arb, arb, arb]] = []
        settled, order, total, doubt = [], count(), arb(0), arb(0)
        fresh = [(arb(-1), arb(0)), (arb(0), arb(1))]
        for _ in range(_MOST_INTERVALS):
            check_deadline()
            if not fresh:
                if not queue or doubt.mid() < self._tolerance * total.mid():
                    break
                *_, a, b, change, excess = heapq.heappop(queue)
                total, doubt, fresh = total - abs(change), doubt - excess, [(a, (a + b) / 2), ((a + b) / 2, b)]
            a, b = fresh.pop()
            if (found := self._examined(a, b)) is None:
                fresh += [(a, (a + b) / 2), ((a + b) / 2, b)] if b - a > self._tolerance**4 else []
                continue
            total, doubt = total + abs(found[0]), doubt + found[1]
            if found[1].is_zero():
                settled.append((a, b, found[0]))
            else:
                heapq.heappush(queue, (-found[1].mid(), next(order), a, b, *found))
        for a, b in fresh:
            if (found := self._examined(a, b)) is None:
                return None
            queue.append((a, 0, a, b, *found))
        intervals = sorted([*settled, *(entry[2:5] for entry in queue)], key=lambda interval: interval[0])
        return (intervals, sum((entry[5] for entry in queue), arb(0))) if intervals else None

    def _jumps(self, left: arb, right: arb) -> list[int]:
        """The derivatives whose change across a gap does not shrink with the gap, as a continuous one's would."""
        margin = (right - left) / self._tolerance
        near, far = (
            [abs(b - a) for a, b in zip(self._program(left - step), self._program(right + step), strict=True)]
            for step in (arb(0), margin)
        )
        return [j for j in range(self._power + 2) if near[j] > 0 and not near[j] < far[j] * (1 - 1e-3)]

    def run(self) -> Variation:
        if (found := self._intervals()) is None:
            return Variation(None)
        (intervals, doubt), power = found, self._power
        # What is still gained next to a gap stands for what is lost inside it.
        doubt += sum((abs(change) for a, b, change in intervals if b - a < self._tolerance**2), arb(0))
        changes, first_jump = [(float(a), float(b), 1.0 if a >= 0 else -1.0, x) for a, b, x in intervals], math.inf
        ordinary = [self._program(a) for a, b, _ in intervals if b - a > 2**-12]
        size = max((abs(x).mid() for row in ordinary for x in row[: power + 2]), default=arb(0))
        for (_, left, _), (right, _, _) in pairwise(intervals):
            if left != right:
                before, after, place = self._program(left), self._program(right), float((left + right) / 2)
                jumps = self._jumps(left, right)
                first_jump, sides = min([first_jump, *jumps]), (-1.0, 1.0) if left <= 0 <= right else (np.sign(place),)
                height = (after[power] - before[power]) * self._factorial / len(sides)
                place *= len(sides) == 1
                changes += [(place, place, side, height) for side in sides if power in jumps]
        mass = sum((abs(change) for *_, change in changes), arb(0))
        if first_jump < power or not doubt <= (mass + size * 1e-3) * 1e-3:
            return Variation(None, first_jump)
        nearest = max(b for _, b, _ in intervals if b <= 0), min(a for a, _, _ in intervals if a >= 0)
        taylor = [float((x + y) / 2) for x, y in zip(*map(self._program, nearest), strict=True)][: power + 1]
        stretches = _merged(sorted(Stretch(a, b, side, float(change)) for a, b, side, change in changes), float(mass))
        return Variation(mass + arb(0, doubt.upper()), first_jump, stretches, tuple(taylor))


def _merged(pieces: list[Stretch], mass: float) -> tuple[Stretch, ...]:
    """Neighbours of one sign and side as one. An atom keeps them apart."""

    def kind(piece: Stretch) -> tuple[float, ...]:
        return piece.side, np.sign(piece.change), piece.start if piece.start == piece.end else math.inf

    runs = (list(run) for _, run in groupby((piece for piece in pieces if abs(piece.change) > 1e-14 * mass), kind))
    return tuple(Stretch(run[0].start, run[-1].end, run[0].side, math.fsum(x.change for x in run)) for run in runs)


class RidgeUnits:
    """The units of one ridge function, as a `Source`."""

    has_few_directions = is_atomic = True

    def __init__(self, profile: Expr, direction: Floats, power: int, variation: Variation) -> None:
        self._direction, self._power = direction, power
        self._starts, self._ends, self._sides, self._changes = np.array(variation.stretches).T
        self._height = taylor_program(*as_term(profile, [z]), [(0,) * power], primitives_of(Backend.NUMPY))

    @property
    def atoms(self) -> Units | None:
        """All of the measure, if it has nothing but atoms."""
        stretches = np.arange(len(self._changes))
        return self._units(stretches, np.zeros(len(stretches))) if (self._starts == self._ends).all() else None

    def independent(self, count: int, generator: np.random.Generator) -> Iterator[Units]:
        masses = np.abs(self._changes)
        yield self._units(generator.choice(len(masses), count, p=masses / masses.sum()), generator.random(count))

    def pool(self, size: int, generator: np.random.Generator) -> Units:
        stretches, shares, masses = equal_pieces(np.abs(self._changes), size, generator)
        return replace(self._units(stretches, shares), masses=masses)

    def _units(self, stretches: NDArray[np.intp], shares: Floats) -> Units:
        """At those shares of their stretches' masses, by bisection. h is not evaluated at an end, where it may jump."""
        lower, upper, sides, changes = (x[stretches] for x in (self._starts, self._ends, self._sides, self._changes))
        with np.errstate(all="ignore"):
            first = self._height(lower + 1e-13 * np.maximum(upper - lower, np.abs(lower)))[0]
            for _ in range(_HALVINGS):
                middle = (lower + upper) / 2
                is_past = (self._height(middle)[0] - first) * math.factorial(self._power) / changes > shares
                lower, upper = np.where(is_past, lower, middle), np.where(is_past, middle, upper)
        signs = np.sign(changes) * np.where(sides > 0, 1, backward_sign(self._power))
        labels = stretches.astype(np.int64)
        return Units(np.outer(sides, self._direction), np.abs(lower), signs, np.abs(changes), labels)
