"""Solves a model numerically at three distances ever closer to the point about which an output is to be expanded.

A model gives an estimator's limiting outputs, such as its test error, as formulas in unknowns that solve some
equations. The `expand` command derives an output's asymptotic series as one parameter nears a point, at the distance
ε → 0. It needs numerical solutions twice: to read off the power of ε with which each unknown starts, and to check the
terms that it then derives. Three distances give two estimates of each exponent, which show whether it has settled.

For example, to expand a model with no integrals at lambda = 0, it is solved to 120 digits or more at lambda = 1e-10,
1e-20 and 1e-30. Integrals are costly, so a model with single integrals is solved at 1e-4, 1e-6 and 1e-8, to 36 digits
or more. If the point is infinite, the parameter is ±1/ε.

Parameters that stay symbols in the series need numbers here. They get *reference* values, which are ordinary values at
which nothing cancels by accident. A *phase* is a region of the parameters in which the answer has one form, such as
separable data for an SVM. All three solutions must lie in one phase, and the point may be a *boundary* between two.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile
from typing import NamedTuple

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


class _Schedule(NamedTuple):
    """The distances from the point, as `powers` of 1/10, and the `digits` of the solutions there."""

    powers: tuple[int, ...]
    digits: int


# Tuned values, by the dimension of the model's integrals: none, one, and two or more.
_SCHEDULES = (_Schedule((10, 20, 30), 120), _Schedule((4, 6, 8), 36), _Schedule((3, 4, 5), 18))
_POWERS_FURTHER_OFF = (2, 3, 4)
# The phase at the distance 10^-40 is taken for the phase next to the point.
_CLOSEST = 40
# The derivation of the series works with at most so many digits.
_MOST_WORKING_DIGITS = 80


class NoSolutionNearby(Unsettled):
    """The model has no solution, or the output no finite value, close to the point."""


@dataclass(frozen=True)
class ExpansionRequest:
    """A request for so many `terms` of an `output`, as the parameter `free` nears a `point`.

    The point is a number, an infinity, or a symbol with a phase boundary's name. `side` is 1 from above and -1 from
    below, or else the sign of an infinite point. `given` has values for other parameters, and the rest stay symbols.
    """

    model: Model
    output: str
    free: Variable
    point: Expr
    side: int
    given: Point
    terms: int
    may_factor: bool = True
    """Whether an output that is flat, or that outgrows every power, may have an exponential factor in its terms."""


@dataclass(frozen=True)
class NearbySolutions:
    """The solutions close to the point, where the parameters that stay symbols have their `reference` values."""

    question: ExpansionRequest
    at_ends: Model
    """The question's model, derived again if a given value needs that, as lambda = 0 or the limit `0+` may."""
    reference: Point
    is_shy: bool = False
    """Whether to shrink the distance only tenfold each time, so that float64 can still find a first root."""
    depth: int = 1
    """What the distances' exponents are multiplied by."""
    is_for_high_powers: bool = False
    """Whether to use the distances 1e-2, 1e-3 and 1e-4, at which a high power of ε still shows in the digits."""

    @cached_property
    def model(self) -> Model:
        """The system of equations that is valid close to the point.

        It is the model's own, unless the point lies where one of its `handovers` replaces it: a second system, such as
        that of an interpolating fit.
        """
        if not self.at_ends.handovers:
            return self.at_ends
        first, *closer = (select(self.at_ends, self._point_at(power)) for power in self._schedule.powers)
        if not all(map(first.is_same_as, closer)):
            raise Unsettled("the phase changes on the way to the point")
        return first.model

    @cached_property
    def _dimension(self) -> int:
        """The highest dimension of the model's integrals, up to 2."""
        models = [self.at_ends, *(each.system for each in self.at_ends.handovers if each.system is not None)]
        formulas = (formula for model in models for formula in (*model.equations.values(), *model.outputs.values()))
        return min(max(map(dimension_of, formulas)), 2)

    @cached_property
    def _schedule(self) -> _Schedule:
        powers, digits = _SCHEDULES[self._dimension]
        if self.is_for_high_powers:
            return _Schedule(_POWERS_FURTHER_OFF, digits)
        if self.is_shy:
            powers = tuple(range(powers[0], powers[0] + 3))
        powers = tuple(self.depth * power for power in powers)
        # Each further term, and each step closer, cancels more digits.
        further_orders = max(self.question.terms + self.depth - 3, self.depth - 1)
        return _Schedule(powers, digits + powers[-1] * further_orders)

    @property
    def bits(self) -> int:
        """The working precision for deriving the series."""
        return bits_for(min(self._schedule.digits, _MOST_WORKING_DIGITS))

    @property
    def distances(self) -> list[arb]:
        return [arb(10) ** -power for power in self._schedule.powers]

    @cached_property
    def others(self) -> Point:
        """The values of all the parameters but the one that moves."""
        return {**self.question.given, **self.reference}

    @cached_property
    def point(self) -> Expr:
        """The point as a number or an infinity. A phase boundary is solved for."""
        if not self.question.point.is_Symbol:
            return self.question.point
        name = self.question.point.name
        digits = 2 * self._schedule.digits
        boundary = self.at_ends.boundaries[name]
        point = {p.name: self.others.get(p.name, sp.S.One) for p in boundary.parameters}
        value = _solved(solve_point(boundary, point, Request(digits)))[name]
        if mp.isfinite(value):
            exact = exact_value(significant(value, digits))
            if contains(self.question.free.domain, exact, strictly=True):
                return exact
        raise NoSolutionNearby(f"{name} is {significant(value, 6)} here, so there is no boundary to come to")

    @cached_property
    def solutions(self) -> list[Solution]:
        """The solutions at the `distances`, with the output and the unknowns."""
        solver = PointSolver()
        model = self._with_unknowns_as_outputs()
        powers, digits = self._schedule
        path = self._path(solver)
        found: list[Solution] = []
        for place, power in enumerate(path):
            point = self._point_at(power)
            guess = None
            if place > 1 and self._dimension:
                stride = (power - path[place - 1]) / (path[place - 1] - path[place - 2])
                guess = _extrapolated(model, found[-2:], stride)
            request = Request(digits if power in powers else DEFAULT_DIGITS, guess=guess, solver=solver)
            found.append(_solved(solve_point(model, point, request)))
        found = found[-len(powers) :]
        if len({solution.phase for solution in found}) > 1:
            raise Unsettled("the phase changes on the way to the point")
        return found

    def _with_unknowns_as_outputs(self) -> Model:
        """The model whose only outputs are the one that is expanded and the unknowns."""
        output = self.question.output
        wider = with_quantities(self.model, tuple(unknown.name for unknown in self.model.unknowns))
        wanted = {name: wider.outputs[name] for name in (output, *(u.name for u in wider.unknowns))}
        for unknown in wider.unknowns:  # at `0+`, an output can be infinite though the unknown of its name is not
            if unknown.name != output and wanted[unknown.name] in (sp.oo, sp.nan):
                wanted[unknown.name] = unknown.symbol
        return replace(wider, outputs=wanted, means={**wider.outputs, **wider.means}, handovers=())

    def _path(self, solver: PointSolver) -> list[int]:
        """The distances to solve at, as powers of 1/10.

        A model with integrals is first solved at 1/10, 1/100, ..., so that each solution gives a guess for the next.
        """
        powers = self._schedule.powers
        first = powers[0]
        lead_in = range(1, first) if self._dimension else range(0)
        path = [*dropwhile(lambda power: self._has_no_solution(power, solver), lead_in), *powers]
        if self._has_no_solution(first, solver) and not self._has_no_solution(_CLOSEST, solver):
            raise Unsettled("the phase changes on the way to the point")
        return path

    def _point_at(self, power: int) -> Point:
        """The parameters at the distance 10^-power."""
        distance = sp.Integer(10) ** -power
        side = self.question.side
        value = side / distance if self.point.is_infinite else self.point + side * distance
        return {p.name: self.others.get(p.name, value) for p in self.at_ends.parameters}

    def _has_no_solution(self, power: int, solver: PointSolver) -> bool:
        """Whether the distance 10^-power lies in a phase that has no solution."""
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
        """The values of the output or of an unknown at the `distances`, as intervals as wide as their errors."""
        # `vanishing` names the parameter, if any, whose value 0 stands for the limit from above, `0+`.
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
    """A first guess in the solver's unconstrained coordinates, on the line through the `last` two solutions.

    The guess lies `stride` times their distance beyond the second.
    """
    if not all(mp.isfinite(solution[u.name]) for solution in last for u in model.unknowns):
        return None
    points = []
    for solution in last:
        point = {p.symbol: exact_value(solution.parameters.get(p.name)) for p in model.parameters}
        point |= {u.symbol: exact_value(solution[u.name]) for u in model.unknowns}
        points.append(point)
    guess = {}
    for unknown in model.sought:
        before, after = (exact_to_float(put_in(to_coordinate(unknown, unknown.symbol), point)) for point in points)
        guess[unknown.name] = after + stride * (after - before)
    return guess


def _solved(solution: Solution) -> Solution:
    if solution.status is Status.SOLVED:
        return solution
    message = f"close to the point, {solution.message}"
    if solution.status is Status.NO_SOLUTION:
        raise NoSolutionNearby(message)
    raise Unsettled(message)


def nearby_solutions(question: ExpansionRequest) -> NearbySolutions:
    """The solutions close to the point, at the first reference values that have any.

    If the solver fails so close, the result stays further off.
    """
    model = model_at_ends(question.model, question.given)
    free = [p for p in model.parameters if p.name not in (*question.given, question.free.name)]
    failures = []
    for nearby in (NearbySolutions(question, model, reference) for reference in reference_points(free)):
        try:
            if nearby.solutions:
                return nearby
        except NoSolutionNearby as failure:
            failures.append(failure)
        except OutOfTime:
            raise
        except Unsettled:
            return replace(nearby, is_shy=True)
    raise failures[0]
