"""Solves a model at the points of a scan, to a few digits, and gives up a point that takes far more work than the rest.

A search for a target or a best value first scans the parameters. A `Scout` solves the first, easy points with no limit.
Any other point gets an `Allowance` of work, and is given up as *slow* beyond that. Where every point takes long, as
with double integrals, a point is also slow if float64 does not settle it. The search can still insist on a slow point
that turns out to matter. Work is counted in steps and not in seconds, so the same points are slow on every machine.

A `place` has a value for each free parameter of the `Space`, which is the model with its other parameters fixed.
"""

import math
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np
from sympy import Expr

from numerics.results.solution import Solution, Status
from numerics.search.space import Space
from numerics.support.allowance import Allowance
from numerics.support.float64 import Floats
from numerics.support.time_limit import check_deadline, counting_steps

Place = Sequence[Expr | float]

SCAN_DIGITS = 8
_SLOW_DIGITS = 6
"""The digits of a scan for a model that is slow to solve."""


class Effort(Enum):
    """How hard a point is tried: within the allowance in float64 alone or at any precision, or with no limit."""

    ROUGH = auto()
    BOUNDED = auto()
    FULL = auto()


class Seen(NamedTuple):
    """What a scan saw at a place. The outputs' `heights` are nan where there are none, and `row` has the reason."""

    place: Place
    heights: Floats
    status: Status
    is_slow: bool
    row: Callable[[], Solution]

    @property
    def has_failed(self) -> bool:
        return self.status is Status.UNDECIDED


class Scout:
    """Gives some `outputs` at the places of one search."""

    def __init__(self, space: Space, outputs: Sequence[str]) -> None:
        self._space = space
        self._outputs = outputs
        self._allowance = Allowance()

    def visit(self, places: Sequence[Place], effort: Effort) -> list[Seen]:
        """Solve the model at these places, as one batch."""
        if not places:
            return []
        most = math.inf if effort is Effort.FULL else self._allowance.for_points(len(places))
        is_held_to_floats = self._space.is_slow and most < math.inf
        columns = list(zip(*places, strict=True))
        digits = _SLOW_DIGITS if self._space.is_slow else SCAN_DIGITS
        with counting_steps(most) as steps:
            table = self._space.table(columns, self._outputs, digits, effort is Effort.ROUGH or is_held_to_floats)
        check_deadline()
        statuses = list(map(Status, table.status))
        if Status.SOLVED in statuses and most == math.inf:
            self._allowance.note(steps.taken // len(places))
        was_cut_short = steps.is_exceeded or is_held_to_floats
        heights = np.array([table._floats(name) for name in self._outputs]).T
        return [
            Seen(place, own, status, was_cut_short and status is Status.UNDECIDED, partial(table.row, index))
            for index, (place, own, status) in enumerate(zip(places, heights, statuses, strict=True))
        ]

    def survey(self, places: Sequence[Place], effort: Effort) -> list[Seen]:
        """A grid of places, in their order. The easy ones are solved first."""
        if self._space.is_slow:
            return self._one_by_one(places, effort)
        seen = self.visit(places, Effort.ROUGH)
        missed = [index for index, each in enumerate(seen) if each.has_failed and effort is not Effort.ROUGH]
        for index, again in zip(missed, self.visit([places[index] for index in missed], effort), strict=True):
            seen[index] = again
        return seen

    def _one_by_one(self, places: Sequence[Place], effort: Effort) -> list[Seen]:
        """The places from the most ordinary outwards. One that lies beyond a slow place counts as slow, untried."""
        coordinates = np.nan_to_num(self._space.coordinates(list(zip(*places, strict=True))).T)
        order = np.argsort(np.abs(coordinates).max(axis=1), kind="stable").tolist()
        offsets = coordinates - coordinates[order[0]]
        seen: dict[int, Seen] = {}
        for index in order:
            sides = np.sign(offsets)
            is_before = (sides * offsets[index] >= np.abs(offsets)).all(axis=1)
            slow = [each for other, each in seen.items() if each.is_slow and is_before[other]]
            seen[index] = slow[0]._replace(place=places[index]) if slow else self.visit([places[index]], effort)[0]
        return [seen[index] for index in range(len(places))]
