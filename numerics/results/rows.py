"""The storage behind a `Table`: one model's results at each point of a grid. A row is one point.

A model gives an estimator's limiting outputs, such as its test error, as functions of parameters such as the penalty
lambda. A sweep evaluates them on a grid, for a curve or a surface. A `Solution` is the full result at one point.

A sweep may have ten million points, so it keeps its results in float64 arrays, and a `Solution` is built from them only
when a row is read. A point that needed more than float64, such as many digits or a proof, has its `Solution` stored.
Some points are answered by another model. In a sweep over lambda = 0, 0.5, 1, for example, the equations for a positive
penalty may not apply at lambda = 0, and the model is derived again for that value. That model has `Rows` of its own, to
which `elsewhere` points.

`numerics/answers/filling.py` creates the rows and fills them in. It also supplies the few functions that need a solver,
since this folder may not import one.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from flint import arb
from mpmath import libmp, mp
from numpy.typing import NDArray
from sympy import Expr

from derive.model import Model, PhaseKind
from numerics.results.outcomes import solution_in, undecided
from numerics.results.solution import Solution, Status
from numerics.support.arguments import Point
from numerics.support.float64 import UNDERFLOW, Floats
from numerics.support.slabs import Indices
from numerics.support.time_limit import OutOfTime
from numerics.support.values import Values

PointTask = tuple[Point, dict[str, float] | None]
"""A point to solve at high precision, with a starting guess for the unknowns' coordinates if there is one."""

_Content = TypeVar("_Content")


class Outcome(NamedTuple):
    """What became of a point, apart from its numbers."""

    status: Status
    phase: str
    """The name of its phase, or "" if it has none."""
    needs_solution: bool
    """Whether the floats do not tell all, so that its numbers must be read from its `Solution`."""


@dataclass(frozen=True, eq=False)
class Rows:
    """One model's results on a grid. Points are numbered along the flattened shape, which is each array's last axis."""

    model: Model
    parameters: dict[str, Values]
    shape: tuple[int, ...]
    digits: int
    certify: bool
    floats: Floats
    """The value of each output at each point."""
    phases: NDArray[np.int8]
    """Each point's phase (its regime, such as "separable"), as a position in `model.phases`."""
    settled: NDArray[np.bool_]
    """Whether each point is solved, or known to have no solution. Any other point is undecided."""
    underflows: NDArray[np.bool_]
    """Whether a point has an output that is stored as 0 only because it is too small for float64."""
    boundaries: Floats
    """Indexed by [0, boundary, point] for a phase boundary's value, such as delta_star, and [1, ...] for its error."""
    with_tiny_values: Callable[[PointTask], Solution]
    """Solves a point again at high precision, for a row that underflows."""
    gaps: Callable[["Rows"], list[Floats]]
    """Gives, for each phase boundary, a value at each point that changes sign across that boundary."""
    jumps: Callable[["Rows", Any, str, str], Sequence[tuple[float, float, float]]]
    """Takes the indices of some rows, the parameter that varies along them, and an output.

    It gives each jump of that output: the parameter's value there, and the output before and after.
    """
    solutions: dict[int, Solution] = field(default_factory=dict)
    """The points that needed more than float64, by their index."""
    stopped: list[str] = field(default_factory=list)
    """Why the work ended early, if it did."""
    starts: list[tuple[Indices, Floats]] = field(default_factory=list)
    """Groups of points that may need a more precise solve, with their float64 roots in the solver's coordinates."""
    elsewhere: list[tuple[Indices, "Rows"]] = field(default_factory=list)
    """Groups of points that another model answers, each with that model's rows. A later group overrides an earlier."""
    with_formulas: Callable[["Rows", Sequence[str]], "Rows"] | None = None
    """Gives the same rows with further columns, for formulas such as "diff(error, delta)"."""
    is_tuned: bool = False
    """Whether some parameter was optimized at each point, instead of being given."""
    needed: frozenset[str] | None = None
    """The outputs that must reach the digits for a point to count as solved. None means all of them."""
    is_scan: bool = False
    """Whether the rows only guide a search, which never prints an output that is not needed."""

    def __len__(self) -> int:
        return len(self.settled)

    @contextmanager
    def keeping_what_is_done(self) -> Iterator[None]:
        """End the block quietly if time runs out, so that the finished rows survive. The reason is recorded."""
        try:
            yield
        except OutOfTime as reason:
            self.stopped.append(str(reason))

    def store(self, index: int, solution: Solution) -> None:
        """Keep one point's `Solution`, and copy its outputs into the float64 columns."""
        self.solutions[index] = solution
        self.settled[index] = solution.status is not Status.UNDECIDED
        floats = np.array([float(solution.values.get(name, math.nan)) for name in self.model.outputs])
        self.floats[:, index] = np.where(np.abs(floats) < UNDERFLOW, 0, floats)

    def adopt(self, indices: Indices, other: "Rows") -> None:
        """Let the rows of another model answer the points with these indices, which are increasing."""
        self.floats[:, indices] = other.floats
        self.settled[indices] = other.settled
        self.elsewhere.append((indices, other))
        for index in indices[self._is_stored(indices)].tolist():
            del self.solutions[index]

    def _is_stored(self, indices: Indices) -> NDArray[np.bool_]:
        return np.isin(indices, list(self.solutions))

    def point(self, index: int) -> dict[str, Expr]:
        """The exact values of the parameters in one row."""
        return {name: values.exact(values.positions(self.shape, index)) for name, values in self.parameters.items()}

    def task(self, index: int) -> PointTask:
        """What is needed to solve one row at high precision: its point, and the float64 root if there is one."""
        for roots, place in _places_in(self.starts, index):
            names = [unknown.name for unknown in self.model.unknowns]
            return self.point(index), dict(zip(names, roots[:, place].tolist(), strict=True))
        return self.point(index), None

    def solution(self, index: int) -> Solution:
        """The `Solution` in one row.

        A value that is 0 in the floats only because it is too small for them gets its digits here.
        """
        if index in self.solutions:
            return self.solutions[index]
        for other, place in _places_in(self.elsewhere, index):
            return other.solution(place)
        if self.settled[index] and self.underflows[index]:
            self.solutions[index] = self.with_tiny_values(self.task(index))
            return self.solutions[index]
        model = self.model
        point = self.point(index)
        if not self.settled[index]:
            return undecided(model, point, self.digits, "; ".join(self.stopped))
        phase = model.phases[self.phases[index]] if model.phases else None
        floats = zip(model.outputs, self.floats[:, index].tolist(), strict=True)
        values = {name: mp.make_mpf(libmp.from_float(x)) for name, x in floats}
        boundaries = {}
        if phase is not None and phase.kind is not PhaseKind.EQUATIONS:
            # The solution's message explains such a phase by quoting its boundary.
            midpoints, errors = self.boundaries[:, :, index].tolist()
            boundaries = dict(zip(model.boundaries, map(arb, midpoints, errors), strict=True))
        return solution_in(phase, model, point, self.digits, values, boundaries)

    def statuses(self) -> NDArray[np.str_]:
        """The status of each point, in the grid's shape."""
        codes, outcomes = self.outcomes(np.arange(len(self)))
        return np.array([str(outcome.status) for outcome in outcomes])[codes].reshape(self.shape)

    def phase_names(self) -> NDArray[np.str_]:
        """The name of each point's phase, or "" if it has none or is undecided."""
        codes, outcomes = self.outcomes(np.arange(len(self)))
        return np.array([outcome.phase for outcome in outcomes])[codes].reshape(self.shape)

    def outcomes(self, indices: Indices) -> tuple[NDArray[np.int32], list[Outcome]]:
        """A few distinct outcomes, and for each of these points the position of its own. No `Solution` is built."""
        known: dict[Outcome, int] = {}

        def codes_of(outcomes: Iterable[Outcome]) -> NDArray[np.int32]:
            return np.array([known.setdefault(outcome, len(known)) for outcome in outcomes], np.int32)

        by_phase = [
            (Status.NO_SOLUTION if phase.kind is PhaseKind.NO_SOLUTION else Status.SOLVED, phase.name)
            for phase in self.model.phases
        ]
        by_phase = [*(by_phase or [(Status.SOLVED, "")]), (Status.UNDECIDED, "")]
        usual = codes_of(Outcome(*pair, underflows) for pair in by_phase for underflows in (False, True)).reshape(-1, 2)
        settled = self.settled[indices]
        codes = usual[np.where(settled, self.phases[indices], -1), (settled & self.underflows[indices]).view(np.int8)]
        for group, other in self.elsewhere:
            near = np.flatnonzero((indices >= group[0]) & (indices <= group[-1]))
            places = group.searchsorted(indices[near])
            is_inside = group[places] == indices[near]
            own_codes, own = other.outcomes(places[is_inside])
            codes[near[is_inside]] = codes_of(own)[own_codes]
        is_stored = self._is_stored(indices)
        stored = (self.solutions[index] for index in indices[is_stored].tolist())
        codes[is_stored] = codes_of(Outcome(row.status, row.phase or "", needs_solution=True) for row in stored)
        return codes, list(known)


def _places_in(groups: list[tuple[Indices, _Content]], index: int) -> Iterator[tuple[_Content, int]]:
    """For each group that has a point, from the last: the group's content, and the point's place in it."""
    for indices, content in reversed(groups):
        place = int(indices.searchsorted(index))
        if place < len(indices) and indices[place] == index:
            yield content, place
