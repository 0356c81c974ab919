"""A sweep's storage: float columns for all points, and a `Solution` for those that needed more."""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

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
from numerics.support.time_limit import OutOfTime
from numerics.support.values import Values, own_positions

PointTask = tuple[Point, dict[str, float] | None]


@dataclass(frozen=True, eq=False)
class Rows:
    """Points are numbered along the flattened shape. One that is not `settled` is undecided."""

    model: Model
    parameters: dict[str, Values]
    shape: tuple[int, ...]
    digits: int
    certify: bool
    floats: Floats
    phases: NDArray[np.int8]
    settled: NDArray[np.bool_]
    underflows: NDArray[np.bool_]
    coordinates: Floats
    boundaries: Floats
    with_tiny_values: Callable[[PointTask], Solution]
    """Supplied by the sweep, for a row whose values are too small for float64."""
    gaps: Callable[["Rows"], list[Floats]]
    """Supplied by the sweep: for each phase boundary, values at the points that are 0 on it."""
    jumps: Callable[["Rows", Any, str, str], Sequence[tuple[float, float, float]]]
    """Supplied by the sweep: along some rows and a parameter, where an output jumps, from what and to what."""
    solutions: dict[int, Solution] = field(default_factory=dict)
    stopped: list[str] = field(default_factory=list)
    """Why the work ended early, if it did."""
    elsewhere: dict[int, tuple["Rows", int]] = field(default_factory=dict)
    """The points at closed ends, which other models answer: their rows, and the places in those."""

    with_formulas: Callable[["Rows", Sequence[str]], "Rows"] | None = None
    """Supplied by the sweep, for a table with more columns."""

    is_tuned: bool = False
    needed: frozenset[str] | None = None
    """The outputs without whose digits a point is undecided, or None for all."""

    def __len__(self) -> int:
        return len(self.settled)

    @contextmanager
    def keeping_what_is_done(self) -> Iterator[None]:
        try:
            yield
        except OutOfTime as reason:
            self.stopped.append(str(reason))

    def store(self, index: int, solution: Solution) -> None:
        self.solutions[index] = solution
        self.settled[index] = solution.status is not Status.UNDECIDED
        floats = np.array([float(solution.values.get(name, math.nan)) for name in self.model.outputs])
        self.floats[:, index] = np.where(np.abs(floats) < UNDERFLOW, 0, floats)

    def adopt(self, indices: list[int], other: "Rows") -> None:
        self.floats[:, indices], self.settled[indices] = other.floats, other.settled
        self.elsewhere.update({index: (other, place) for place, index in enumerate(indices)})

    @cached_property
    def own_indices(self) -> dict[str, NDArray[np.intp]]:
        """Where each point's value of a parameter is in that parameter's own flattened array."""
        return {name: own_positions(values.floats.shape, self.shape) for name, values in self.parameters.items()}

    def point(self, index: int) -> dict[str, Expr]:
        return {name: self.parameters[name].exact(own.item(index)) for name, own in self.own_indices.items()}

    def task(self, index: int) -> PointTask:
        start = self.coordinates[:, index]
        guess = {unknown.name: float(value) for unknown, value in zip(self.model.unknowns, start, strict=True)}
        return self.point(index), guess if np.isfinite(start).all() else None

    def solution(self, index: int, only: Container[str] | None = None) -> Solution:
        """A value that is 0 in the floats only because it is too small for them gets its digits here.

        With `only`, other outputs may be left out.
        """
        if index in self.elsewhere:
            return Rows.solution(*self.elsewhere[index])
        if index not in self.solutions and self.settled[index] and self.underflows[index]:
            self.solutions[index] = self.with_tiny_values(self.task(index))
        if index in self.solutions:
            return self.solutions[index]
        model, point = self.model, self.point(index)
        if not self.settled[index]:
            return undecided(model, point, self.digits, "; ".join(self.stopped))
        phase = model.phases[self.phases[index]] if model.phases else None
        floats = zip(model.outputs, self.floats[:, index].tolist(), strict=True)
        values = {name: mp.make_mpf(libmp.from_float(x)) for name, x in floats if only is None or name in only}
        boundaries = {}
        if phase is not None and phase.kind is not PhaseKind.EQUATIONS:
            boundaries = dict(zip(model.boundaries, map(arb, *self.boundaries[:, :, index].tolist()), strict=True))
        return solution_in(phase, model, point, self.digits, values, boundaries)

    def statuses(self) -> NDArray[np.str_]:
        by_phase = [Status.NO_SOLUTION if p.kind is PhaseKind.NO_SOLUTION else Status.SOLVED for p in self.model.phases]
        return self._by_phase([*(by_phase or [Status.SOLVED]), Status.UNDECIDED], lambda row: row.status, Rows.statuses)

    def phase_names(self) -> NDArray[np.str_]:
        return self._by_phase(
            [*(phase.name for phase in self.model.phases), ""], lambda row: row.phase or "", Rows.phase_names
        )

    def _by_phase(
        self, labels: list[str], of_solution: Callable[[Solution], str], of_rows: Callable[["Rows"], NDArray[np.str_]]
    ) -> NDArray[np.str_]:
        """The last label is for undecided points. A point that floats did not settle has its own."""
        others = {rows: of_rows(rows).ravel() for rows in {rows for rows, _ in self.elsewhere.values()}}
        own = {index: str(of_solution(solution)) for index, solution in self.solutions.items()}
        own |= {index: str(others[rows][place]) for index, (rows, place) in self.elsewhere.items()}
        result = np.array([*own.values(), *map(str, labels)])[len(own) :][np.where(self.settled, self.phases, -1)]
        result[list(own)] = list(own.values())
        return result.reshape(self.shape)
