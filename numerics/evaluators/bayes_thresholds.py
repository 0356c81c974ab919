"""Finds the parameter values at which a Bayes model turns from easy to hard, for `boundary` and for a plot's jumps.

A Bayes model gives the high-dimensional limit of the posterior mean in a generalised linear model, which has the least
error of any estimator. In that limit each true weight is in effect observed through normal noise, with a precision
(inverse variance) proportional to q̂. That q̂ solves q̂ = δ·J(q̂), where δ is the samples per feature and J is a
response's Fisher information about its linear predictor. So the roots are where the curve δ(q̂) = q̂/J(q̂) meets the
given δ, and there can be several. Two of them matter:

- The `best` root has the least free energy, and gives the Bayes error.
- The `first` root has the least q̂, and is where approximate message passing stops.

The phase is "easy" where these are the same root, and "hard" elsewhere. For example, let δ grow along a curve that
rises, falls and rises again. The phase turns hard at a *tie*, where a root of large q̂ reaches the free energy of the
first root. It turns easy again at a *turn*, the local maximum δ′(q̂) = 0, where the first root ceases to exist. If the
first root is q̂ = 0 (`BLIND`), at which nothing is learnt, it is lost instead where δ passes the curve's limit at 0.

The search has three steps:

1. At each scanned value of the parameter, note on which *branch* each of the two roots lies. A branch is a stretch of
   the curve between turns, or an end of the curve. The scan takes every fourth value, and those between only where a
   turn comes near the given δ. It ends where a far value takes too much work.
2. Bisect between neighbours whose branches differ. This finds a hard phase however short it is.
3. The condition of the tie or the turn gives a critical δ. Solve for the parameter's value at which δ equals that.

In the code, a root's `x` is log q̂, and the `Landscape` holds the formulas for the curve and the free energy.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb
from mpmath import mpf
from scipy.optimize import brentq
from sympy import Expr

from derive.formulas.trees import put_in
from derive.formulas.values import exact_value
from derive.model import Model, Variable
from derive.posterior.landscape import THRESHOLD, Choice, Landscape, RootPlace, at_tie, at_turn
from derive.problems import symbols as s
from derive.terms.precision import bits_for
from numerics.evaluators.evaluator import Jump
from numerics.evaluators.float_digits import cut_to, digits_of
from numerics.evaluators.pointwise import as_floats, checked_values
from numerics.posterior.means import COARSE, FINE
from numerics.posterior.roots import Roots
from numerics.results.boundaries import BoundaryRow, Change
from numerics.results.solution import Status
from numerics.solvers.point import PointSolver
from numerics.solvers.secants import GUARD_DIGITS, zero_between
from numerics.support.allowance import Allowance
from numerics.support.arguments import DEFAULT_DIGITS, Point, with_value
from numerics.support.exact import enclose_exact, exact_to_float, to_mpf
from numerics.support.float64 import FLOAT_DIGITS, Floats
from numerics.support.time_limit import OutOfSteps, OutOfTime, Unsettled, counting_steps

_NARROW = 1e-4
"""Bisection stops when its two ends differ by this fraction of their size."""
_JUMP = 0.02
"""An output jumps if it changes by this fraction of its size between those ends."""
_STRIDE = 4
_NEAR_A_TURN = 0.05
"""A stretch is scanned in full if log δ is within this of a turn, or within the distance that the turn moves on it."""
_PHASES = ("easy", "hard")


class _Stop(NamedTuple):
    """One value of the free parameter, and the roots there."""

    value: float
    roots: Roots
    branches: tuple[tuple[RootPlace, int], ...]
    """For the first root and the best: whether q̂ is 0, finite or infinite, and the number of turns before it."""

    @property
    def is_hard(self) -> bool:
        return self.roots.choice.is_hard

    @property
    def clearances(self) -> Floats:
        """How far log δ is above each turn of the curve."""
        return np.asarray(np.log(self.roots.delta) - np.array(self.roots.curve.turn_heights))

    def is_plainly_like(self, other: "_Stop") -> bool:
        """Whether both have a single stable root on the same branch, and no turn seems to meet δ between them."""
        own = self.clearances
        others = other.clearances
        if self.branches != other.branches or len(own) != len(others):
            return False
        is_clear = np.minimum(np.abs(own), np.abs(others)) > np.abs(own - others) + _NEAR_A_TURN
        return len(self.roots.stable) == len(other.roots.stable) == 1 and bool(is_clear.all())


def thresholds_along(
    model: Model, free: Variable, others: Point, places: Sequence[Expr], digits: int | None
) -> BoundaryRow:
    """The changes of phase as the parameter `free` runs through the sorted values `places`."""
    line = _BayesLine(model, free, others)
    with np.errstate(all="ignore"):
        found = line.scan(list(map(exact_to_float, places)))
        pairs = [pair for ends in pairwise(found) for pair in line.narrowed(*ends)]
        changes = [line.change(*pair, digits) for pair in pairs]
    sameness = "" if changes else f", and found only the phase {_PHASES[found[0].is_hard]}"
    message = f"the scan took {free.name} from {found[0].value:.3g} to {found[-1].value:.3g}{sameness}"
    shown = min((own for _, own in changes), default=digits)
    return BoundaryRow(others, Status.SOLVED, tuple(change for change, _ in changes), message, shown)


def jumps_along(model: Model, name: str, points: Sequence[Point], output: str) -> list[Jump]:
    """The jumps of an output between points that differ only in the parameter `name`."""
    (free,) = (parameter for parameter in model.parameters if parameter.name == name)
    others = {key: value for key, value in points[0].items() if key != name}
    line = _BayesLine(model, free, others)
    if output not in line.outputs:
        return []
    stops = []
    jumps = []
    with np.errstate(all="ignore"):
        for point in points:
            with suppress(Unsettled):
                stops.append(line.near(exact_to_float(point[name])))
        for ends in pairwise(stops):
            with suppress(Unsettled):
                for lower, upper in line.narrowed(*ends):
                    before = line.output(lower, output)
                    after = line.output(upper, output)
                    if abs(after - before) > _JUMP * max(before, after):
                        jumps.append(Jump(upper.value, before, after))
    return jumps


@dataclass(frozen=True)
class _BayesLine:
    """The model along its `free` parameter, with the `others` fixed."""

    model: Model
    free: Variable
    others: Point

    @property
    def _landscape(self) -> Landscape:
        assert isinstance(self.model.method, Landscape)
        return self.model.method

    @property
    def outputs(self) -> list[str]:
        return list(self._landscape.outputs(Choice(RootPlace.FINITE, RootPlace.FINITE, is_hard=False)))

    def output(self, place: _Stop, name: str) -> float:
        formula = self._landscape.outputs(place.roots.choice)[name]
        value, *_ = place.roots.evaluate({name: formula})[name]
        return value

    def _roots(self, value: float) -> Roots:
        point = as_floats(self.model, with_value(self.model, self.others, exact_value(value)))
        return Roots(self._landscape, checked_values(self.model, point))

    def near(self, *values: float) -> _Stop:
        """The roots at the first of the values that is not on a threshold."""
        for value in values:
            try:
                roots = self._roots(value)
                return _Stop(value, roots, tuple((root.place, root.turns) for root in (roots.first, roots.best)))
            except OutOfTime:
                raise
            except Unsettled as reason:
                failure = reason
        raise Unsettled(f"at {self.free.name} = {values[0]:.6g}, {failure}")

    def scan(self, values: list[float]) -> list[_Stop]:
        """The roots at these sorted values, from the middle outwards, as far as the means can be integrated."""
        middle = len(values) // 2
        allowance = Allowance()
        with counting_steps() as steps:
            start = self._moved_if_need_be(values[middle], values[middle - 1])
        allowance.note(steps.taken)
        downwards = self._outwards(start, values[:middle][::-1], allowance)
        upwards = self._outwards(start, values[middle + 1 :], allowance)
        return [*downwards[::-1], start, *upwards]

    def _moved_if_need_be(self, value: float, before: float) -> _Stop:
        """The roots at a value, or if that is on a threshold, a little towards the value before."""
        return self.near(value, value + (before - value) / 100)

    def _outwards(self, start: _Stop, values: list[float], allowance: Allowance) -> list[_Stop]:
        """The roots at one value after another, less the values between two that are plainly alike."""
        found = [start]
        done = 0
        stride = _STRIDE
        while done < len(values):
            *between, value = values[done : done + stride]
            # Only the far ends of a domain may be left out.
            is_far = done >= len(values) // 6
            try:
                with counting_steps(allowance.for_points() if is_far else np.inf):
                    stop = self._moved_if_need_be(value, found[-1].value)
            except OutOfSteps:
                break
            except OutOfTime:
                raise
            except Unsettled:
                if not (between or is_far):
                    raise
                if not between:
                    break
                stride = 1
                continue
            if not stop.is_plainly_like(found[-1]):
                found += [self._moved_if_need_be(inner, found[-1].value) for inner in between]
            found.append(stop)
            done += len(between) + 1
        return found[1:]

    def narrowed(self, lower: _Stop, upper: _Stop) -> Iterator[tuple[_Stop, _Stop]]:
        """The pairs of close neighbours between these two whose phases differ."""
        length = upper.value - lower.value
        if lower.branches == upper.branches:
            return
        if length < _NARROW * max(abs(lower.value), abs(upper.value), 1e-6):
            if lower.is_hard != upper.is_hard:
                yield lower, upper
            return
        # The fractions 0.3 and 0.7 are fallbacks, in case the midpoint lies on a threshold.
        middle = self.near(*(lower.value + length * share for share in (0.5, 0.3, 0.7)))
        yield from self.narrowed(lower, middle)
        yield from self.narrowed(middle, upper)

    def change(self, lower: _Stop, upper: _Stop, digits: int | None) -> tuple[Change, int]:
        """The change of phase between two close neighbours, and the number of digits to which its value is given.

        If no digits are asked for, it has 15 where interval arithmetic works, and otherwise those that float64
        supports.
        """
        hard, easy = (lower, upper) if lower.is_hard else (upper, lower)
        first = hard.roots.first
        other = easy.roots.first
        # At a turn the first root is lost, so on the easy side it continues the hard side's best root. At a tie it
        # continues the hard side's first root.
        is_lost = first.place is not other.place or abs(other.x - hard.roots.best.x) < abs(other.x - first.x)
        sides = _PHASES[lower.is_hard], _PHASES[upper.is_hard]
        value, supported = self._in_floats(hard.roots, is_lost, lower.value, upper.value)
        wanted = digits or DEFAULT_DIGITS
        if wanted > supported and self._landscape.is_explicit:
            # The secant method needs far fewer steps from the digits that float64 has found.
            reach = abs(value) * 10.0 ** (2 - supported)
            ends = max(lower.value, value - reach), min(upper.value, value + reach)
            try:
                return Change(self._on_balls(hard.roots, is_lost, *ends, wanted), *sides), wanted
            except Unsettled:
                if digits is not None:
                    raise
        shown = digits or min(supported, FLOAT_DIGITS)
        if not 0 < shown <= supported:
            raise Unsettled(f"the threshold near {value:.4g} has {supported} digits in float64; ask for no more")
        return Change(cut_to(value, shown), *sides), shown

    def _threshold(self, hard: Roots, is_lost: bool, roots: Roots) -> tuple[float, float]:
        """The threshold for δ, and its error, at the parameters of `roots`.

        `hard` has the roots at a nearby point of the hard phase, which show which turn or which tie is meant.
        `is_lost` is true for a turn or for the loss of the root q̂ = 0, and false for a tie.
        """
        if is_lost and hard.first.place is RootPlace.BLIND:
            return roots.curve.constant(self._landscape.roots[RootPlace.BLIND].limit)
        if is_lost:
            # This call only traces the curve far enough to include the turn. It refuses a δ that is on the turn, so δ
            # is moved slightly off it.
            roots.curve.crossings(hard.delta * 0.999)
            x = np.array([roots.curve.turn_near(hard.first.x)])
            # The curve's height is log δ. Two rules of quadrature show its error.
            (fine,), (error,) = roots.curve.heights(roots.curve.means(x, FINE))
            (coarse,), _ = roots.curve.heights(roots.curve.means(x, COARSE))
            return float(np.exp(fine)), float(np.exp(fine) * (error + abs(fine - coarse) + 1e-13))
        formula = self._landscape.threshold(hard.choice)
        if not formula.has(*self._landscape.unknowns(hard.choice)):
            return roots.curve.constant(formula)
        return roots.following(hard).evaluate({THRESHOLD: formula})[THRESHOLD]

    def _in_floats(self, hard: Roots, is_lost: bool, lower: float, upper: float) -> tuple[float, int]:
        """The value of the free parameter at which δ is on its threshold, and the digits that float64 gives it."""

        def gap(value: float) -> tuple[float, float]:
            roots = self._roots(value)
            threshold, error = self._threshold(hard, is_lost, roots)
            return threshold - roots.delta, error

        below, _ = gap(lower)
        above, error = gap(upper)
        if not below * above < 0:
            raise Unsettled(f"the phase changes near {self.free.name} = {lower:.4g}, but that was not narrowed down")
        value = brentq(lambda value: gap(value)[0], lower, upper, xtol=1e-14 * abs(upper))
        # The threshold's error is divided by the gap's slope, and doubled for safety. The second term is three times
        # the tolerance of the root finder.
        slack = 2 * error * abs((upper - lower) / (above - below)) + 3e-14 * abs(upper)
        return value, digits_of(value, slack)

    def _on_balls(self, hard: Roots, is_lost: bool, lower: float, upper: float, digits: int) -> mpf:
        """The same value to any digits in ball (interval) arithmetic, from the equations of the turn or of the tie."""
        local = at_turn(self._landscape) if is_lost else at_tie(self._landscape, hard.choice)
        guess = {s.q_hat.name: hard.curve.turn_near(hard.first.x)} if is_lost else hard.guess
        known = digits + 3 * GUARD_DIGITS

        does_move = sp.Tuple(*local.equations.values(), *local.outputs.values()).has(self.free.symbol)

        @cache
        def threshold_at(value: Expr) -> arb:
            point = with_value(self.model, self.others, value)
            return (PointSolver().solve(local, point, known, certify=False, guess=guess).values or {})[THRESHOLD]

        def gap(value: Expr) -> Expr:
            point = with_value(self.model, self.others, value)
            threshold = threshold_at(value if does_move else exact_value(lower))
            delta = put_in(self._landscape.delta, {p.symbol: point[p.name] for p in self.model.parameters})
            return exact_value(to_mpf(threshold)) - exact_value(to_mpf(enclose_exact(delta, bits_for(known))))

        zero = zero_between(gap, exact_value(lower), exact_value(upper), digits)
        if zero is None:
            raise Unsettled(f"the threshold near {self.free.name} = {lower:.4g} was not narrowed down")
        return to_mpf(enclose_exact(zero, bits_for(known)))
