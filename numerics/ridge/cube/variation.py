"""The measure that represents a function g(z) on [-1, 1] by units (±z - t)₊ᵏ, and drawing units from it.

The command `derive network` approximates a target function on the cube [-1, 1]^d by a polynomial plus a sum of units
(a·x - t)₊ᵏ, where k is 0 for steps, 1 for ReLUs and 2 for their squares. It writes the target as an integral of such
units against a signed measure, and draws the units from that measure, as in Monte Carlo integration. The size of the
measure bounds the error of doing so.

This module finds the measure for a ridge term of the target: a term g(a·x) with ‖a‖₁ = 1, so that z = a·x lies in
[-1, 1]. The function g is the term's *profile*. With h = g⁽ᵏ⁾, Taylor's remainder gives, for z ≥ 0,

    g(z) = Taylor polynomial of degree k + (1/k!) ∫₀¹ (z - t)₊ᵏ dh(t),

and likewise with the units (-z - t)₊ᵏ for z < 0. So the measure is dh, with an atom (a point mass) at each jump of h.
Its total weight, the mass, is the total variation of h. For g = |z| and k = 1, h jumps by 2 at 0, and the mass is 2.

The interval is halved until interval arithmetic shows where h rises and where it falls, so no narrow feature is missed.
An Arb "ball" is an interval, stored as a midpoint and a radius. A kink or a singular point is narrowed down to a tiny
gap, and the values on its two sides are compared to tell whether h jumps there. The variable `doubt` is the variation
that may have been missed. It is added to the radius of the mass.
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

_MOST_INTERVALS = 60_000
# Bisection places a threshold to the precision of float64.
_HALVINGS = 52


class MonotoneStretch(NamedTuple):
    """An interval from `start` to `end` on which h is monotone and changes by `change`. An atom has no length.

    `side` is -1 if the interval lies left of 0, and 1 if it lies right of 0.
    """

    start: float
    end: float
    side: float
    change: float


@dataclass(frozen=True)
class Variation:
    """The measure of one profile.

    Attributes:
        mass: The total variation of h, or None if it is infinite or did not settle.
        first_jump: The least order, up to k + 1, of a derivative of g that jumps.
        stretches: The measure, from left to right.
        taylor: The Taylor coefficients of g at 0, up to the degree k.
    """

    mass: arb | None
    first_jump: float = math.inf
    stretches: tuple[MonotoneStretch, ...] = ()
    taylor: tuple[float, ...] = ()


class _SmoothInterval(NamedTuple):
    """An interval on which g is smooth. `change` is h(end) - h(start), and h varies by at most |change| + excess."""

    start: arb
    end: arb
    change: arb
    excess: arb


@lru_cache(maxsize=1024)
def variation_of(profile: Expr, power: int, digits: int) -> Variation:
    """The measure of a formula in z for the power k, with its mass to about that many digits."""
    bits = bits_for(digits)
    # A gap is about 2^(-4·bits) wide. Twice that many bits, and some to spare, resolve the changes across it.
    with working_precision(8 * bits + 64):
        return _VariationSearch(profile, power, arb(2) ** -bits).run()


class _VariationSearch:
    """The bisection for one profile. `tolerance` is the relative error that is allowed in the mass."""

    def __init__(self, profile: Expr, power: int, tolerance: arb) -> None:
        self._power = power
        self._tolerance = tolerance
        # From a point or a ball to g's Taylor coefficients there, of the orders 0 to k + 2.
        self._program = taylor_program(*as_term(profile, [z]), monomials(1, range(power + 3)))
        self._factorial = math.factorial(power)

    def run(self) -> Variation:
        """The measure: the changes of h on the smooth intervals, and an atom in each gap where h jumps."""
        found = self._intervals()
        if found is None:
            return Variation(None)
        intervals, doubt = found
        power = self._power
        # The variation inside a gap is unknown. That on the tiny intervals next to it serves as an estimate.
        doubt += sum((abs(change) for a, b, change, _ in intervals if b - a < self._tolerance**2), arb(0))
        changes = [(float(a), float(b), 1.0 if a >= 0 else -1.0, change) for a, b, change, _ in intervals]
        # The size of g and its derivatives away from singular points, where the intervals are longer than 2^-12.
        ordinary = [self._program(a) for a, b, _, _ in intervals if b - a > 2**-12]
        size = max((abs(x).mid() for row in ordinary for x in row[: power + 2]), default=arb(0))
        first_jump = math.inf
        for before, after in pairwise(intervals):
            if before.end != after.start:
                jumps = self._jumps(before.end, after.start)
                first_jump = min([first_jump, *jumps])
                if power in jumps:
                    changes += self._atoms(before.end, after.start)
        mass = sum((abs(change) for *_, change in changes), arb(0))
        # A tuned test: the doubt must be below 0.1% of the mass, or below a millionth of that size if the mass is tiny.
        is_settled = doubt <= (mass + size * 1e-3) * 1e-3
        if first_jump < power or not is_settled:  # if a derivative below the k-th jumps, no finite measure gives g
            return Variation(None, first_jump)
        stretches = _merged(
            sorted(MonotoneStretch(a, b, side, float(change)) for a, b, side, change in changes), float(mass)
        )
        return Variation(mass + arb(0, doubt.upper()), first_jump, stretches, self._taylor(intervals))

    def _examined(self, a: arb, b: arb) -> _SmoothInterval | None:
        """The interval from a to b with the change of h on it, or None if g may not be smooth there."""
        power = self._power
        ball = a.union(b)
        # These are Taylor coefficients: `slope` is h′/(k + 1)!, and `bend` is h″/(k + 2)!.
        *lower, slope, bend = self._program(ball)
        if not all(each.is_finite() for each in (*lower, slope)):
            return None
        if bend.is_finite() and slope.contains(0):  # the mean value form may enclose the slope more tightly
            slope = slope.intersection(self._program(ball.mid())[-2] + (power + 2) * bend * (ball - ball.mid()))
        change = (self._program(b)[power] - self._program(a)[power]) * self._factorial
        excess = arb(0)
        if slope.contains(0):  # h may turn, and its variation can exceed |change| by at most 2·max|h′|·(b - a)
            excess = slope.abs_upper() * (b - a) * 2 * (power + 1) * self._factorial
        return _SmoothInterval(a, b, change, excess)

    def _intervals(self) -> tuple[list[_SmoothInterval], arb] | None:
        """The smooth intervals from left to right, and the sum of their excesses; or None if the search fails.

        The interval with the largest excess is halved until that sum is within the tolerance.
        """
        settled = []  # h is monotone on these
        queue: list[tuple[arb, int, _SmoothInterval]] = []  # a heap of the others, with the largest excess first
        fresh = [(arb(-1), arb(0)), (arb(0), arb(1))]  # not yet examined
        order = count()
        total = arb(0)
        doubt = arb(0)
        for _ in range(_MOST_INTERVALS):
            check_deadline()
            if not fresh:
                if not queue or doubt.mid() < self._tolerance * total.mid():
                    break
                _, _, worst = heapq.heappop(queue)
                total = total - abs(worst.change)
                doubt = doubt - worst.excess
                fresh = _halves(worst.start, worst.end)
            a, b = fresh.pop()
            found = self._examined(a, b)
            if found is None:
                if b - a > self._tolerance**4:  # anything shorter is left as a gap
                    fresh += _halves(a, b)
                continue
            total = total + abs(found.change)
            doubt = doubt + found.excess
            if found.excess.is_zero():
                settled.append(found)
            else:
                heapq.heappush(queue, (-found.excess.mid(), next(order), found))
        unsettled = [interval for _, _, interval in queue]
        for a, b in fresh:
            found = self._examined(a, b)
            if found is None:
                return None
            unsettled.append(found)
        intervals = sorted([*settled, *unsettled], key=lambda interval: interval.start)
        if not intervals:
            return None
        return intervals, sum((interval.excess for interval in unsettled), arb(0))

    def _jumps(self, left: arb, right: arb) -> list[int]:
        """The orders of the derivatives that jump across a gap.

        A continuous derivative would change by less across the gap than across a much wider interval round it. So a
        jump is declared where the change across the gap is at least 99.9% of the wider one, a tuned fraction.
        """

        def changes(widening: arb) -> list[arb]:
            ends = zip(self._program(left - widening), self._program(right + widening), strict=True)
            return [abs(b - a) for a, b in ends]

        near = changes(arb(0))
        far = changes((right - left) / self._tolerance)
        return [j for j in range(self._power + 2) if near[j] > 0 and not near[j] < far[j] * (1 - 1e-3)]

    def _atoms(self, left: arb, right: arb) -> list[tuple[float, float, float, arb]]:
        """The jump of h across a gap, as (start, end, side, change). A jump at 0 is shared between the two sides."""
        place = float((left + right) / 2)
        sides = [np.sign(place)]
        if left <= 0 <= right:
            sides = [-1.0, 1.0]
            place *= 0
        jump = self._program(right)[self._power] - self._program(left)[self._power]
        height = jump * self._factorial / len(sides)
        return [(place, place, side, height) for side in sides]

    def _taylor(self, intervals: list[_SmoothInterval]) -> tuple[float, ...]:
        """The Taylor coefficients at 0, each the mean of its values just left and just right of 0."""
        left = max(interval.end for interval in intervals if interval.end <= 0)
        right = min(interval.start for interval in intervals if interval.start >= 0)
        means = [float((x + y) / 2) for x, y in zip(self._program(left), self._program(right), strict=True)]
        return tuple(means[: self._power + 1])


def _halves(a: arb, b: arb) -> list[tuple[arb, arb]]:
    middle = (a + b) / 2
    return [(a, middle), (middle, b)]


def _merged(pieces: list[MonotoneStretch], mass: float) -> tuple[MonotoneStretch, ...]:
    """The stretches without the negligible ones, and with neighbours of one sign and side joined. Atoms stay apart."""

    def kind(piece: MonotoneStretch) -> tuple[float, ...]:
        atom_place = piece.start if piece.start == piece.end else math.inf
        return piece.side, np.sign(piece.change), atom_place

    # A change below 1e-14 of the mass is at the level of rounding in float64.
    kept = (piece for piece in pieces if abs(piece.change) > 1e-14 * mass)
    runs = (list(run) for _, run in groupby(kept, kind))
    return tuple(
        MonotoneStretch(run[0].start, run[-1].end, run[0].side, math.fsum(x.change for x in run)) for run in runs
    )


class RidgeUnits:
    """Draws the units of one ridge term g(direction·x), as a `UnitSource`.

    `independent` gives independent draws. `pool` gives an evenly spread set of weighted units, for stratified sampling.
    `_height` gives h/k! in float64.
    """

    has_few_directions = is_atomic = True

    def __init__(self, profile: Expr, direction: Floats, power: int, variation: Variation) -> None:
        self._direction = direction
        self._power = power
        self._starts, self._ends, self._sides, self._changes = np.array(variation.stretches).T
        self._height = taylor_program(*as_term(profile, [z]), [(0,) * power], primitives_of(Backend.NUMPY))

    @property
    def atoms(self) -> Units | None:
        """The units of the whole measure if it has nothing but atoms, and otherwise None."""
        stretches = np.arange(len(self._changes))
        if (self._starts == self._ends).all():
            return self._units(stretches, np.zeros(len(stretches)))
        return None

    def independent(self, count: int, generator: np.random.Generator) -> Iterator[Units]:
        masses = np.abs(self._changes)
        yield self._units(generator.choice(len(masses), count, p=masses / masses.sum()), generator.random(count))

    def pool(self, size: int, generator: np.random.Generator) -> Units:
        stretches, shares, masses = equal_pieces(np.abs(self._changes), size, generator)
        return replace(self._units(stretches, shares), masses=masses)

    def _units(self, stretches: NDArray[np.intp], shares: Floats) -> Units:
        """A unit in each of the numbered stretches, with its threshold at a quantile of |dh| on that stretch.

        `shares` has the quantiles' levels, from 0 to 1. The threshold is found by bisection. h is not evaluated at a
        stretch's end, where it may jump.
        """
        lower, upper, sides, changes = (x[stretches] for x in (self._starts, self._ends, self._sides, self._changes))
        with np.errstate(all="ignore"):
            # The value of h/k! just inside the stretch's start.
            first = self._height(lower + 1e-13 * np.maximum(upper - lower, np.abs(lower)))[0]
            for _ in range(_HALVINGS):
                middle = (lower + upper) / 2
                is_past = (self._height(middle)[0] - first) * math.factorial(self._power) / changes > shares
                lower = np.where(is_past, lower, middle)
                upper = np.where(is_past, middle, upper)
        signs = np.sign(changes) * np.where(sides > 0, 1, backward_sign(self._power))
        labels = stretches.astype(np.int64)
        return Units(np.outer(sides, self._direction), np.abs(lower), signs, np.abs(changes), labels)
