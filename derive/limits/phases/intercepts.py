"""How an estimator's cost depends on its intercept alone, with the weights held fixed.

The estimator minimises Σ loss(t_i) + Σ penalty(w_j), where t_i is a sample's margin or residual. The intercept b
(`bias` in the code) shifts each t up or down, and is not penalised. The engine derives the estimator's phases: the
regions of the parameters in which, for many samples and features, there is no single best fit, or the fit is exactly
the true weights or zero weights. Such weights are optimal only together with a best intercept, so that derivation asks
four things:

- `why_intercept_is_lost`: can it run off to infinity at no cost, so that the estimator never has a single best fit?
- `room_for`: which intercepts put every t in a given interval, such as a constraint or the loss's minimisers?
- `intercepts_on_kinks`: which intercepts put an atom (a point mass) of t on a kink of the loss?
- `holds_the_intercept`: does such a kink make the cost rise whichever way the intercept moves?

The last three are asked at a `CandidateFit`, which has the true weights or zero weights. A `Potential` holds the
estimator and the limiting law of its data. There the samples come in groups (`GroupInput`), such as the two classes. A
group's `weight` is its share of the samples, and the intercept moves all of a group's t in one direction.

Take the hinge loss max(0, 1 - t) at zero weights, where a sample with the label y has t = y·b. The intercepts on kinks
are b = ±1. The kink at b = 1 holds the intercept exactly if more than half of the labels are +1.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.calculus.atoms import rows_of
from derive.calculus.convex import Convex
from derive.calculus.counts import Poisson
from derive.calculus.families import Drawn
from derive.calculus.piecewise import derivative_of
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.slopes import ClosedInterval, kinks_of
from derive.errors import NotDerived
from derive.formulas.special import step
from derive.formulas.trees import guarded, put_in
from derive.limits.phases.candidates import CandidateFit, group_mean
from derive.limits.phases.tangent import Tangent
from derive.limits.potential import Potential
from derive.limits.sample_means import GroupInput
from derive.problems import symbols as s

# Each atom of the noise gives a candidate of its own to derive. This chosen limit keeps the derivation short.
_MOST_ATOMS = 16
# A Poisson count with at most this mean is almost always below _MOST_ATOMS.
_LARGEST_POISSON_MEAN = _MOST_ATOMS // 4


def _direction(entry: GroupInput) -> Expr:
    """1 if a group's t rises with the intercept, and -1 if it falls."""
    return entry.mean.diff(s.bias)


def why_intercept_is_lost(potential: Potential) -> str | None:
    """Why no intercept is the only best one, whatever the weights and the sample size; None if that is not shown."""
    if not potential.setting.intercept:  # the mean of random features shifts the score too, but not for free
        return None
    groups = [(potential.loss_of(entry), _direction(entry)) for entry in potential.inputs if entry.group.weight != 0]
    if all(_is_linear(loss) for loss, _ in groups):
        return "the loss is linear, so the intercept has no best value"
    for side in (1, -1):
        moves = [(loss, int(side * direction)) for loss, direction in groups]
        if not any(_plainly_rises(*move) for move in moves) and all(_never_rises(*move) for move in moves):
            return "the intercept can run off without raising the loss, so there is no single best fit"
    return None


def _is_linear(loss: Convex) -> bool:
    return not loss.joints and not loss.function.pieces[0].diff(s.t).has(s.t)


def _plainly_rises(loss: Convex, side: int) -> bool:
    """Whether the loss is seen to rise towards one side, from its slope at one point beyond its last breakpoint.

    This quick test often spares taking a limit. `side` is 1 for large t, and -1 for very negative t.
    """
    place = -1 if side > 0 else 0
    piece = loss.function.pieces[place]
    breakpoints = loss.function.breakpoints
    start = breakpoints[place] if breakpoints else sp.S.Zero
    point = start + side
    return piece is sp.oo or known_sign(put_in(derivative_of(piece, s.t), {s.t: point})) == side


def _never_rises(loss: Convex, side: int) -> bool:
    """Whether the loss is shown not to rise towards one side. It is convex, so its slope far out decides that."""
    slope = loss.final_slope(side)
    return not slope.has(sp.nan, sp.Limit, sp.AccumBounds) and is_nonnegative(-side * slope)


class Room(NamedTuple):
    """The intercepts that are at least each of the `floors` and at most each of the `ceilings`."""

    floors: list[Expr]
    ceilings: list[Expr]

    @property
    def shortfalls(self) -> list[Expr]:
        """Formulas in the parameters, one of which is positive exactly where there is no such intercept."""
        shortfalls = []
        for floor, ceiling in product(self.floors, self.ceilings):
            is_out_of_reach = floor is sp.oo or ceiling is -sp.oo
            shortfalls.append(sp.S.One if is_out_of_reach else floor - ceiling)
        return shortfalls

    @property
    def middle(self) -> Expr | None:
        """One of these intercepts, strictly between the bounds unless they meet; None if there is shown to be none."""
        if any(known_sign(shortfall) == 1 for shortfall in self.shortfalls):
            return None
        if sp.oo in self.floors or -sp.oo in self.ceilings:
            return None
        # `guarded` builds a maximum or a minimum without letting SymPy compare its arguments in floating point.
        if self.floors and self.ceilings:
            return (guarded(sp.Max, *self.floors) + guarded(sp.Min, *self.ceilings)) / 2
        if self.floors:
            return guarded(sp.Max, *self.floors) + 1
        if self.ceilings:
            return guarded(sp.Min, *self.ceilings) - 1
        return sp.S.Zero


def room_for(candidate: CandidateFit, spans: Sequence[ClosedInterval]) -> Room | None:
    """The intercepts that put every t of each group in that group's interval among the `spans`.

    The result is None if the range of some group's t is not known. The candidate must come with the intercept 0. If no
    intercept is fitted, 0 is the only value that the result may contain.
    """
    has_bias = candidate.potential.setting.has_bias
    room = Room([], []) if has_bias else Room([sp.S.Zero], [sp.S.Zero])
    for entry, span in zip(candidate.potential.inputs, spans, strict=True):
        extent = candidate.argument(entry).extent
        if extent is None:
            return None
        if entry.group.weight == 0:
            continue
        least_shift = [] if span.lower.is_infinite else [_minus(span.lower, extent.lower)]
        most_shift = [] if span.upper.is_infinite else [_minus(span.upper, extent.upper)]
        if _direction(entry) == -1:
            room.floors.extend(-shift for shift in most_shift)
            room.ceilings.extend(-shift for shift in least_shift)
        else:
            room.floors.extend(least_shift)
            room.ceilings.extend(most_shift)
    return room


def _minus(finite: Expr, other: Expr) -> Expr:
    return -other if other.is_infinite else finite - other


def intercepts_on_kinks(candidate: CandidateFit) -> list[Expr]:
    """The intercepts that put an atom of t on a kink of its loss. The candidate's own intercept is 0."""
    found = []
    for entry in candidate.potential.inputs:
        if kinks := kinks_of(candidate.loss(entry)):
            for atom in _atoms_of(candidate, entry):
                found += [(kink - atom) * _direction(entry) for kink in kinks]
    return list(dict.fromkeys(found))


def _atoms_of(candidate: CandidateFit, entry: GroupInput) -> list[Expr]:
    """The values that a group's t takes with positive probability. For a Poisson count, only the likely ones."""
    value = candidate.argument(entry)
    draws = value.formula.atoms(Drawn)
    if known_sign(value.deviation) or any(drawn.family.has_density for drawn in draws):
        return []
    if draws:
        (count,) = draws
        return [value.centre.xreplace({count: k}) for k in _likely_counts(count.family)]
    rows = rows_of(value.centre)
    atoms = [value.centre] if rows is None else list(dict.fromkeys(rows.values))
    if len(atoms) > _MOST_ATOMS:
        raise NotDerived(f"the intercept may sit on any of more than {_MOST_ATOMS} atoms of the noise")
    return atoms


def _likely_counts(law: Poisson) -> list[Expr]:
    mean = law.args[0]
    if not is_nonnegative(_LARGEST_POISSON_MEAN - mean):
        raise NotDerived(f"the intercept may sit on any of more than {_MOST_ATOMS} atoms of the noise")
    return list(map(sp.Integer, range(_MOST_ATOMS)))


def holds_the_intercept(tangent: Tangent) -> Expr:
    """1 if the cost rises at once whichever way the intercept moves, and otherwise 0.

    The `tangent` has the loss's subdifferential, an interval of slopes, for each subset of the samples at a candidate
    fit. The cost's one-sided derivative in the intercept is the mean of the slope on the side to which each t moves,
    signed by that move. Where its sign depends on the parameters, the result is a product of step functions of them.
    """
    result = sp.S.One
    for side in (-1, 1):
        rises = []
        for entry, slopes in tangent.samples:
            move = side * _direction(entry)
            slope = slopes.upper if move > 0 else slopes.lower
            rises.append((entry, move * slope))
        if any(rise.is_infinite for _, rise in rises):
            continue
        total = sp.Add(*(group_mean(entry, rise) for entry, rise in rises))
        total = sp.expand(tangent.potential.setting.in_parameters(total))
        sign = known_sign(total)
        if sign is None:
            result *= step(total)
        elif sign <= 0:
            result = sp.S.Zero
    return result
