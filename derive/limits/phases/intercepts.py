"""What the intercept can do by itself: put every t in an interval, sit on a kink, or run off."""

from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.calculus.atoms import rows_of
from derive.calculus.convex import Convex
from derive.calculus.counts import Poisson
from derive.calculus.families import Drawn
from derive.calculus.piecewise import derivative_of
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.slopes import Span, kinks_of
from derive.errors import NotDerived
from derive.formulas.special import step
from derive.formulas.trees import guarded, put_in
from derive.limits.phases.candidates import Candidate, group_mean
from derive.limits.phases.tangent import Tangent
from derive.limits.potential import Potential
from derive.limits.sample_means import Input
from derive.problems import symbols as s

_MOST_ATOMS = 16


def _direction(entry: Input) -> Expr:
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
    """Whether it rises towards one side at a point of its outermost piece there. That spares taking a limit."""
    place = -1 if side > 0 else 0
    piece, breakpoints = loss.function.pieces[place], loss.function.breakpoints
    point = side + (breakpoints[place] if breakpoints else sp.S.Zero)
    return piece is sp.oo or known_sign(put_in(derivative_of(piece, s.t), {s.t: point})) == side


def _never_rises(loss: Convex, side: int) -> bool:
    slope = loss.final_slope(side)
    return not slope.has(sp.nan, sp.Limit, sp.AccumBounds) and is_nonnegative(-side * slope)


class Room(NamedTuple):
    """The intercepts that are at least each of the `floors` and at most each of the `ceilings`."""

    floors: list[Expr]
    ceilings: list[Expr]

    @property
    def shortfalls(self) -> list[Expr]:
        """Formulas in the parameters, one of which is positive exactly where there is no such intercept."""
        pairs = ((floor, ceiling) for floor in self.floors for ceiling in self.ceilings)
        return [sp.S.One if floor is sp.oo or ceiling is -sp.oo else floor - ceiling for floor, ceiling in pairs]

    @property
    def middle(self) -> Expr | None:
        """An intercept in the room, and off its ends unless they meet; None if it is shown to be empty."""
        if any(known_sign(shortfall) == 1 for shortfall in self.shortfalls):
            return None
        if sp.oo in self.floors or -sp.oo in self.ceilings:
            return None
        if self.floors and self.ceilings:
            return (guarded(sp.Max, *self.floors) + guarded(sp.Min, *self.ceilings)) / 2
        if self.floors:
            return guarded(sp.Max, *self.floors) + 1
        return guarded(sp.Min, *self.ceilings) - 1 if self.ceilings else sp.S.Zero


def room_for(candidate: Candidate, spans: Sequence[Span]) -> Room | None:
    """The intercepts that put the t of each group of a candidate in its interval; None if a range is not known.

    The candidate's own intercept is 0. Where none is fitted, the room is at most that point.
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
            least_shift, most_shift = [-shift for shift in most_shift], [-shift for shift in least_shift]
        room.floors.extend(least_shift)
        room.ceilings.extend(most_shift)
    return room


def _minus(finite: Expr, other: Expr) -> Expr:
    return -other if other.is_infinite else finite - other


def intercepts_on_kinks(candidate: Candidate) -> list[Expr]:
    """Those that put an atom of t on a kink of its loss. The candidate's own intercept is 0."""
    found = []
    for entry in candidate.potential.inputs:
        if kinks := kinks_of(candidate.loss(entry)):
            found += [(kink - atom) * _direction(entry) for atom in _atoms_of(candidate, entry) for kink in kinks]
    return list(dict.fromkeys(found))


def _atoms_of(candidate: Candidate, entry: Input) -> list[Expr]:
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
    if not is_nonnegative(_MOST_ATOMS // 4 - law.args[0]):
        raise NotDerived(f"the intercept may sit on any of more than {_MOST_ATOMS} atoms of the noise")
    return list(map(sp.Integer, range(_MOST_ATOMS)))


def holds_the_intercept(tangent: Tangent) -> Expr:
    """1 if the cost rises at once whichever way the intercept moves, and otherwise 0."""
    result = sp.S.One
    for side in (-1, 1):
        rises = []
        for entry, slopes in tangent.samples:
            move = side * _direction(entry)
            rises.append((entry, move * (slopes.upper if move > 0 else slopes.lower)))
        if any(rise.is_infinite for _, rise in rises):
            continue
        total = sp.Add(*(group_mean(entry, rise) for entry, rise in rises))
        total = sp.expand(tangent.potential.setting.in_parameters(total))
        sign = known_sign(total)
        result *= step(total) if sign is None else int(sign > 0)
    return result
