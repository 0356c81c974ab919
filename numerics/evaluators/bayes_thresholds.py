"""A Bayes model's thresholds: where two roots tie, and where message passing's root is lost.

Along the line, each change of branch is narrowed down, so a hard phase is found however short it is.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from mpmath import mpf
from scipy.optimize import brentq
from sympy import Expr

from derive.formulas.trees import put_in
from derive.formulas.values import exact_value
from derive.model import Model, Variable
from derive.posterior.landscape import THRESHOLD, Choice, Landscape, Place, at_tie, at_turn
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
from numerics.support.arguments import DEFAULT_DIGITS, Point, with_value
from numerics.support.exact import enclose_exact, exact_to_float, to_mpf
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.time_limit import OutOfTime, Unsettled

_NARROW, _JUMP = 1e-4, 0.02
_PHASES = ("easy", "hard")


class _Place(NamedTuple):
    value: float
    roots: Roots
    branches: tuple[tuple[Place, int], ...]
    """Those of message passing's root and of the best."""

    @property
    def is_hard(self) -> bool:
        return self.roots.choice.is_hard


def thresholds_along(
    model: Model, free: Variable, others: Point, places: Sequence[Expr], digits: int | None
) -> BoundaryRow:
    line = _Line(model, free, others)
    with np.errstate(all="ignore"):
        found = line.scan(list(map(exact_to_float, places)))
        pairs = [pair for ends in pairwise(found) for pair in line.narrowed(*ends)]
        changes = [line.change(*pair, digits) for pair in pairs]
    sameness = "" if changes else f", and found only the phase {_PHASES[found[0].is_hard]}"
    message = f"the scan took {free.name} from {found[0].value:.3g} to {found[-1].value:.3g}{sameness}"
    shown = min((own for _, own in changes), default=digits)
    return BoundaryRow(others, Status.SOLVED, tuple(change for change, _ in changes), message, shown)


def jumps_along(model: Model, name: str, points: Sequence[Point], output: str) -> list[Jump]:
    """Between points that differ in one parameter: each jump's place, and the output just before and after it."""
    (free,) = (parameter for parameter in model.parameters if parameter.name == name)
    others = {key: value for key, value in points[0].items() if key != name}
    line, places, jumps = _Line(model, free, others), [], []
    with np.errstate(all="ignore"):
        for point in points if output in line.outputs else ():
            with suppress(Unsettled):
                places.append(line.near(exact_to_float(point[name])))
        for ends in pairwise(places):
            with suppress(Unsettled):
                for pair in line.narrowed(*ends):
                    before, after = (line.output(place, output) for place in pair)
                    if abs(after - before) > _JUMP * max(before, after):
                        jumps.append(Jump(pair[1].value, before, after))
    return jumps


@dataclass(frozen=True)
class _Line:
    model: Model
    free: Variable
    others: Point

    @property
    def _landscape(self) -> Landscape:
        assert isinstance(self.model.method, Landscape)
        return self.model.method

    @property
    def outputs(self) -> list[str]:
        return list(self._landscape.outputs(Choice(Place.FINITE, Place.FINITE, is_hard=False)))

    def output(self, place: _Place, name: str) -> float:
        return place.roots.evaluate({name: self._landscape.outputs(place.roots.choice)[name]})[name][0]

    def _roots(self, value: float) -> Roots:
        point = as_floats(self.model, with_value(self.model, self.others, exact_value(value)))
        return Roots(self._landscape, checked_values(self.model, point))

    def near(self, *values: float) -> _Place:
        """At the first of the values that is not on a threshold."""
        for value in values:
            try:
                roots = self._roots(value)
                return _Place(value, roots, tuple((root.place, root.turns) for root in (roots.first, roots.best)))
            except OutOfTime:
                raise
            except Unsettled as reason:
                failure = reason
        raise Unsettled(f"at {self.free.name} = {values[0]:.6g}, {failure}")

    def scan(self, values: list[float]) -> list[_Place]:
        """From the middle outwards, as far as the means can be integrated."""
        middle, sides = len(values) // 2, []
        for side in (values[middle::-1], values[middle + 1 :]):
            sides.append(found := list[_Place]())
            for value, before in zip(side, [values[middle - 1], *side], strict=False):
                try:
                    found.append(self.near(value, value + (before - value) / 100))
                except OutOfTime:
                    raise
                except Unsettled:
                    if len(found) < len(side) // 6:
                        raise
                    break
        return sides[0][::-1] + sides[1]

    def narrowed(self, lower: _Place, upper: _Place) -> Iterator[tuple[_Place, _Place]]:
        """Close neighbours whose phases differ."""
        length = upper.value - lower.value
        if lower.branches == upper.branches:
            return
        if length < _NARROW * max(abs(lower.value), abs(upper.value), 1e-6):
            if lower.is_hard != upper.is_hard:
                yield lower, upper
            return
        middle = self.near(*(lower.value + length * share for share in (0.5, 0.3, 0.7)))
        yield from self.narrowed(lower, middle)
        yield from self.narrowed(middle, upper)

    def change(self, lower: _Place, upper: _Place, digits: int | None) -> tuple[Change, int]:
        """The change and its digits. If none are asked for, it has those that the integrals support."""
        hard, easy = (lower, upper) if lower.is_hard else (upper, lower)
        first, other = hard.roots.first, easy.roots.first
        # Message passing's root is either lost, or only ceases to be the best.
        is_lost = first.place is not other.place or abs(other.x - hard.roots.best.x) < abs(other.x - first.x)
        sides = _PHASES[lower.is_hard], _PHASES[upper.is_hard]
        value, supported = self._in_floats(hard.roots, is_lost, lower.value, upper.value)
        wanted = digits or DEFAULT_DIGITS
        if wanted > supported and self._landscape.is_explicit:
            try:
                return Change(self._on_balls(hard.roots, is_lost, lower.value, upper.value, wanted), *sides), wanted
            except Unsettled:
                if digits is not None:
                    raise
        shown = digits or min(supported, FLOAT_DIGITS)
        if not 0 < shown <= supported:
            raise Unsettled(f"the threshold near {value:.4g} has {supported} digits in float64; ask for no more")
        return Change(cut_to(value, shown), *sides), shown

    def _threshold(self, hard: Roots, is_lost: bool, roots: Roots) -> tuple[float, float]:
        """The δ of the threshold that is next to the `hard` point, at the other parameters of `roots`."""
        if is_lost and hard.first.place is Place.BLIND:
            return roots.curve.constant(self._landscape.roots[Place.BLIND].limit)
        if is_lost:
            roots.curve.crossings(hard.delta * 0.999)
            x = np.array([roots.curve.turn_near(hard.first.x)])
            (fine, error), (coarse, _) = (roots.curve.heights(roots.curve.means(x, n)) for n in (FINE, COARSE))
            return float(np.exp(fine[0])), float(np.exp(fine[0]) * (error[0] + abs(fine[0] - coarse[0]) + 1e-13))
        formula = self._landscape.threshold(hard.choice)
        if not formula.has(*self._landscape.unknowns(hard.choice)):
            return roots.curve.constant(formula)
        return roots.following(hard).evaluate({THRESHOLD: formula})[THRESHOLD]

    def _in_floats(self, hard: Roots, is_lost: bool, lower: float, upper: float) -> tuple[float, int]:
        def gap(value: float) -> tuple[float, float]:
            roots = self._roots(value)
            threshold, error = self._threshold(hard, is_lost, roots)
            return threshold - roots.delta, error

        (below, _), (above, error) = gap(lower), gap(upper)
        if not below * above < 0:
            raise Unsettled(f"the phase changes near {self.free.name} = {lower:.4g}, but that was not narrowed down")
        value = brentq(lambda value: gap(value)[0], lower, upper, xtol=1e-14 * abs(upper))
        slack = 2 * error * abs((upper - lower) / (above - below)) + 3e-14 * abs(upper)
        return value, digits_of(value, slack)

    def _on_balls(self, hard: Roots, is_lost: bool, lower: float, upper: float, digits: int) -> mpf:
        local = at_turn(self._landscape) if is_lost else at_tie(self._landscape, hard.choice)
        guess = {s.q_hat.name: hard.curve.turn_near(hard.first.x)} if is_lost else hard.guess
        known = digits + 3 * GUARD_DIGITS

        def gap(value: Expr) -> Expr:
            point = with_value(self.model, self.others, value)
            threshold = (PointSolver().solve(local, point, known, certify=False, guess=guess).values or {})[THRESHOLD]
            delta = put_in(self._landscape.delta, {p.symbol: point[p.name] for p in self.model.parameters})
            return exact_value(to_mpf(threshold)) - exact_value(to_mpf(enclose_exact(delta, bits_for(known))))

        if (zero := zero_between(gap, exact_value(lower), exact_value(upper), digits)) is None:
            raise Unsettled(f"the threshold near {self.free.name} = {lower:.4g} was not narrowed down")
        return to_mpf(enclose_exact(zero, bits_for(known)))
