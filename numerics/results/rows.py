"""The storage behind a `Table`: one model's results at each point of a grid. A row is one point.

A model gives an estimator's limiting outputs, such as its test error, as functions of parameters such as the penalty
lambda. A sweep evaluates them on a grid, for a curve or a surface. A `Solution` is the full result at one point.

A sweep may have a million points, so it keeps its results in float64 arrays, and a `Solution` is built from them only
when a row is read. A point that needed more than float64, such as many digits or a proof, has its `Solution` stored.
Some points are answered by another model. In a sweep over lambda = 0, 0.5, 1, for example, the equations for a positive
penalty may not apply at lambda = 0, and the model is derived again for that value. That model has `Rows` of its own, to
which `elsewhere` points.

`numerics/answers/filling.py` creates the rows and fills them in. It also supplies the few functions that need a solver,
since this folder may not import one.
"""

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
"""A point to solve at high precision, with a starting guess for the unknowns' coordinates if there is one."""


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
    coordinates: Floats
    """The root that float64 found, in the solver's unconstrained coordinates. It starts a more precise solve."""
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
    elsewhere: dict[int, tuple["Rows", int]] = field(default_factory=dict)
    """For each point that another model answers: that model's rows, and the point's index in them."""
    with_formulas: Callable[["Rows", Sequence[str]], "Rows"] | None = None
    """Gives the same rows with further columns, for formulas such as "diff(error, delta)"."""
    is_tuned: bool = False
    """Whether some parameter was optimized at each point, instead of being given."""
    needed: frozenset[str] | None = None
    """The outputs that must reach the digits for a point to count as solved. None means all of them."""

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

    def adopt(self, indices: list[int], other: "Rows") -> None:
        """Let the rows of another model answer the points with these indices, in order."""
        self.floats[:, indices] = other.floats
        self.settled[indices] = other.settled
        self.elsewhere.update({index: (other, place) for place, index in enumerate(indices)})

    @cached_property
    def own_indices(self) -> dict[str, NDArray[np.intp]]:
        """Where each point's value of a parameter is in that parameter's own flattened array."""
        return {name: own_positions(values.floats.shape, self.shape) for name, values in self.parameters.items()}

    def point(self, index: int) -> dict[str, Expr]:
        """The exact values of the parameters in one row."""
        return {name: self.parameters[name].exact(own.item(index)) for name, own in self.own_indices.items()}

    def task(self, index: int) -> PointTask:
        """What is needed to solve one row at high precision: its point, and the float64 root if there is one."""
        start = self.coordinates[:, index]
        if not np.isfinite(start).all():
            return self.point(index), None
        guess = {unknown.name: float(value) for unknown, value in zip(self.model.unknowns, start, strict=True)}
        return self.point(index), guess

    def solution(self, index: int, only: Container[str] | None = None) -> Solution:
        """The `Solution` in one row. If `only` names some outputs, the others may be left out, to save time.

        A value that is 0 in the floats only because it is too small for them gets its digits here.
        """
        if index in self.elsewhere:
            other, place = self.elsewhere[index]
            return other.solution(place)
        if index not in self.solutions and self.settled[index] and self.underflows[index]:
            self.solutions[index] = self.with_tiny_values(self.task(index))
        if index in self.solutions:
            return self.solutions[index]
        model = self.model
        point = self.point(index)
        if not self.settled[index]:
            return undecided(model, point, self.digits, "; ".join(self.stopped))
        phase = model.phases[self.phases[index]] if model.phases else None
        floats = zip(model.outputs, self.floats[:, index].tolist(), strict=True)
        values = {name: mp.make_mpf(libmp.from_float(x)) for name, x in floats if only is None or name in only}
        boundaries = {}
        if phase is not None and phase.kind is not PhaseKind.EQUATIONS:
            # The solution's message explains such a phase by quoting its boundary.
            midpoints, errors = self.boundaries[:, :, index].tolist()
            boundaries = dict(zip(model.boundaries, map(arb, midpoints, errors), strict=True))
        return solution_in(phase, model, point, self.digits, values, boundaries)

    def statuses(self) -> NDArray[np.str_]:
        """The status of each point, in the grid's shape."""
        by_phase = [
            Status.NO_SOLUTION if phase.kind is PhaseKind.NO_SOLUTION else Status.SOLVED for phase in self.model.phases
        ]
        if not by_phase:
            by_phase = [Status.SOLVED]
        return self._labelled([*by_phase, Status.UNDECIDED], lambda row: row.status, Rows.statuses)

    def phase_names(self) -> NDArray[np.str_]:
        """The name of each point's phase, or "" if it has none or is undecided."""
        names = [phase.name for phase in self.model.phases]
        return self._labelled([*names, ""], lambda row: row.phase or "", Rows.phase_names)

    def _labelled(
        self, labels: list[str], of_solution: Callable[[Solution], str], of_rows: Callable[["Rows"], NDArray[np.str_]]
    ) -> NDArray[np.str_]:
        """A label for each point, found without building a `Solution` for each.

        `labels` has an entry for each phase, and a last one for undecided points. A point with a stored `Solution` is
        labelled by `of_solution` instead, and one that other rows answer by `of_rows`.
        """
        other_rows = {rows for rows, _ in self.elsewhere.values()}
        other_labels = {rows: of_rows(rows).ravel() for rows in other_rows}
        special = {index: str(of_solution(solution)) for index, solution in self.solutions.items()}
        special |= {index: str(other_labels[rows][place]) for index, (rows, place) in self.elsewhere.items()}
        # NumPy fixes the length of an array's strings when it is made, so the special labels must be there at first.
        wide_enough = np.array([*special.values(), *map(str, labels)])
        by_phase = wide_enough[len(special) :]
        result = by_phase[np.where(self.settled, self.phases, -1)]
        result[list(special)] = list(special.values())
        return result.reshape(self.shape)
