"""Solutions ever closer to the point of an expansion, from which its powers are read and by which it is checked."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile

import sympy as sp
from flint import arb
from mpmath import mp
from sympy import Expr

from derive.closed_forms.quantities import with_quantities
from derive.formulas.integral import dimension_of
from derive.formulas.trees import contains, put_in
from derive.formulas.values import exact_value
from derive.model import Model, Phase, PhaseKind, Variable
from derive.model.coordinates import to_coordinate
from derive.terms.precision import bits_for
from numerics.closed_forms.reference import reference_points
from numerics.evaluators.evaluator import Request
from numerics.pieces.ends import model_at_ends
from numerics.pieces.point import solve_point
from numerics.pieces.select import select
from numerics.results.solution import Solution, Status
from numerics.solvers.point import PointSolver
from numerics.support.arguments import DEFAULT_DIGITS, Point
from numerics.support.decimals import significant
from numerics.support.exact import exact_to_float, within_digits
from numerics.support.time_limit import OutOfTime, Unsettled

# By the dimension of the integrals: the distances, as powers of 1/10, and the digits of the solutions there.
_PROBES: tuple[tuple[tuple[int, ...], int], ...] = (((10, 20, 30), 120), ((4, 6, 8), 36), ((3, 4, 5), 18))
_CLOSEST = 40


class NoSolutionNearby(Unsettled):
    pass


@dataclass(frozen=True)
class Question:
    """`point` is a number, an infinity, or a symbol with a boundary's name."""

    model: Model
    output: str
    free: Variable
    point: Expr
    side: int
    given: Point
    terms: int


@dataclass(frozen=True)
class Probe:
    """Solutions close to the point, with the symbols at their `reference` values."""

    question: Question
    at_ends: Model
    """The question's model, derived afresh for any value at a closed end or at `0+`."""
    reference: Point
    is_shy: bool = False
    """Whether to stay further off, where float64 can still find the roots of integrals."""
    depth: int = 1
    """What the distances' exponents are multiplied by."""
    is_for_high_powers: bool = False
    """Whether to stay so far off that a high power still shows in the digits."""

    @cached_property
    def model(self) -> Model:
        """The model that answers close to the point."""
        if not self.at_ends.handovers:
            return self.at_ends
        first, *closer = (select(self.at_ends, self._point_at(power)) for power in self._plan[0])
        if not all(map(first.is_same_as, closer)):
            raise Unsettled("the phase changes on the way to the point")
        return first.model

    @cached_property
    def _dimension(self) -> int:
        models = [self.at_ends, *(each.system for each in self.at_ends.handovers if each.system is not None)]
        formulas = (formula for model in models for formula in (*model.equations.values(), *model.outputs.values()))
        return min(max(map(dimension_of, formulas)), 2)

    @cached_property
    def _plan(self) -> tuple[tuple[int, ...], int]:
        powers, digits = _PROBES[self._dimension]
        powers = tuple(range(powers[0], powers[0] + 3)) if self.is_shy else powers
        if self.is_for_high_powers:
            return (2, 3, 4), digits
        powers = tuple(self.depth * power for power in powers)
        return powers, digits + powers[-1] * max(self.question.terms + self.depth - 3, self.depth - 1)

    @property
    def bits(self) -> int:
        return bits_for(min(self._plan[1], 80))

    @property
    def distances(self) -> list[arb]:
        return [arb(10) ** -power for power in self._plan[0]]

    @cached_property
    def others(self) -> Point:
        return {**self.question.given, **self.reference}

    @cached_property
    def point(self) -> Expr:
        """With a boundary's value."""
        if not self.question.point.is_Symbol:
            return self.question.point
        name, digits = self.question.point.name, 2 * self._plan[1]
        boundary = self.at_ends.boundaries[name]
        point = {p.name: self.others.get(p.name, sp.S.One) for p in boundary.parameters}
        value = _solved(solve_point(boundary, point, Request(digits)))[name]
        if not mp.isfinite(value) or not contains(
            self.question.free.domain, exact := exact_value(significant(value, digits)), strictly=True
        ):
            raise NoSolutionNearby(f"{name} is {significant(value, 6)} here, so there is no boundary to come to")
        return exact

    @cached_property
    def solutions(self) -> list[Solution]:
        """Each starts from the coordinates that the ones before it point to."""
        question, solver, found = self.question, PointSolver(), list[Solution]()
        wider = with_quantities(self.model, tuple(unknown.name for unknown in self.model.unknowns))
        wanted = {name: wider.outputs[name] for name in (question.output, *(u.name for u in wider.unknowns))}
        for unknown in wider.unknowns:  # at 0+, an output such as V is infinite where its namesake unknown is not
            if unknown.name != question.output and wanted[unknown.name] in (sp.oo, sp.nan):
                wanted[unknown.name] = unknown.symbol
        wider = replace(wider, outputs=wanted, means={**wider.outputs, **wider.means}, handovers=())
        powers, digits = self._plan
        path = [*range(1, powers[0]), *powers] if self._dimension else list(powers)
        path = list(dropwhile(lambda power: power < powers[0] and self._has_no_solution(power, solver), path))
        if self._has_no_solution(powers[0], solver) and not self._has_no_solution(_CLOSEST, solver):
            raise Unsettled("the phase changes on the way to the point")
        for place, power in enumerate(path):
            point = self._point_at(power)
            guess = (
                _extrapolated(wider, found[-2:], (power - path[place - 1]) / (path[place - 1] - path[place - 2]))
                if place > 1 and self._dimension
                else None
            )
            request = Request(digits if power in powers else DEFAULT_DIGITS, guess=guess, solver=solver)
            found.append(_solved(solve_point(wider, point, request)))
        found = found[-len(powers) :]
        if len({solution.phase for solution in found}) > 1:
            raise Unsettled("the phase changes on the way to the point")
        return found

    def _point_at(self, power: int) -> Point:
        """The parameters at the distance 10^-power."""
        distance, side = sp.Integer(10) ** -power, self.question.side
        value = side / distance if self.point.is_infinite else self.point + side * distance
        return {p.name: self.others.get(p.name, value) for p in self.at_ends.parameters}

    def _has_no_solution(self, power: int, solver: PointSolver) -> bool:
        """Whether the boundaries put that distance in a phase with no solution."""
        if not any(phase.kind is PhaseKind.NO_SOLUTION for phase in self.model.phases):
            return False
        try:
            phase = solver.phase_at(self.model, self._point_at(power), certify=False)
        except OutOfTime:
            raise
        except Unsettled:
            return False
        return phase is not None and phase.kind is PhaseKind.NO_SOLUTION

    def values(self, name: str) -> list[arb]:
        is_a_limit = self.question.given.get(self.question.model.vanishing) == 0
        if is_a_limit and any(mp.isnan(solution[name]) for solution in self.solutions):
            raise Unsettled(f"the limit of {name} is not derived")
        if not all(mp.isfinite(solution[name]) for solution in self.solutions):
            raise NoSolutionNearby(f"{name} is undefined or infinite there")
        return [within_digits(solution[name], solution.digits) for solution in self.solutions]

    @property
    def phase(self) -> Phase | None:
        return next((phase for phase in self.model.phases if phase.name == self.solutions[0].phase), None)


def _extrapolated(model: Model, last: list[Solution], stride: float) -> dict[str, float] | None:
    """Coordinates on the line through those of two solutions."""
    if not all(mp.isfinite(solution[u.name]) for solution in last for u in model.unknowns):
        return None
    points = [
        {
            x.symbol: exact_value(s.parameters.get(x.name) if x in model.parameters else s[x.name])
            for x in model.parameters + model.unknowns
        }
        for s in last
    ]
    ends = {
        u.name: [exact_to_float(put_in(to_coordinate(u, u.symbol), point)) for point in points] for u in model.sought
    }
    return {name: after + stride * (after - before) for name, (before, after) in ends.items()}


def _solved(solution: Solution) -> Solution:
    if solution.status is not Status.SOLVED:
        raise (NoSolutionNearby if solution.status is Status.NO_SOLUTION else Unsettled)(
            f"close to the point, {solution.message}"
        )
    return solution


def first_probe(question: Question) -> Probe:
    model = model_at_ends(question.model, question.given)
    free = [p for p in model.parameters if p.name not in (*question.given, question.free.name)]
    failures = []
    for probe in (Probe(question, model, reference) for reference in reference_points(free)):
        try:
            if probe.solutions:
                return probe
        except NoSolutionNearby as failure:
            failures.append(failure)
        except OutOfTime:
            raise
        except Unsettled:
            return replace(probe, is_shy=True)
    raise failures[0]
