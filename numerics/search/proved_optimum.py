"""The search for a proof that a value which `optimize --certify` has found is the best in its range.

The checker's argument is in `numerics.proofs.optimum`. This module proposes its numbers, and looks for the proof of
each of its parts. The *cost* is the output, or minus the output if that is to be greatest. A part may be refuted at
some point, the *rival*, which leads to one of three things:

- If the rival's cost is clearly lower, the scan has missed a dip. The search goes to its bottom, and starts again.
- If the two costs cannot be told apart, the best value may be taken at several places. A proof of that needs an exact
  formula for the cost, such as 0 where a signal is recovered.
- Failing that, the costs are compared with more digits.

Nothing can be enclosed at a pole, nor usually where the solution ceases to exist. With one parameter, the proof then
stops just short of that place, and the result names the narrower range. The value is still only the best found.

If no proof is found in time, the result keeps what was proved of the place itself, and says why there is no more.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import sympy as sp
from mpmath import mpf
from sympy import Expr

from derive.errors import InputError, NotCompilable
from derive.formulas.expressions import to_sympy
from derive.formulas.trees import constant_term, contains
from derive.formulas.values import exact_value
from derive.model import Scope, Variable
from derive.terms.algebra import multiply
from derive.terms.precision import bits_for
from derive.terms.term import ZERO, number
from derive.terms.text import text_of
from numerics.claims.composing import Composer, Refuted, Stuck
from numerics.claims.subject import subject_of
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import require
from numerics.evaluators.evaluator import Request
from numerics.pieces.ends import model_at_ends
from numerics.pieces.select import select
from numerics.proofs.cells import compare
from numerics.proofs.certificate import Invalid, Proof, faces, read_constant
from numerics.proofs.claims import read_claim
from numerics.proofs.optimum import SIGNS, Optimum
from numerics.proofs.which_root import which_root
from numerics.results.boxes import range_text
from numerics.results.solution import Best, Solution, Status
from numerics.search.phase_changes import changes_along
from numerics.search.surroundings import Place, Surroundings, TooFewDigits, length_at, rounded, short_decimal
from numerics.search.tuning import Tuning, with_parameters
from numerics.solvers.point import PointSolver, cell_at
from numerics.support.arguments import DEFAULT_DIGITS
from numerics.support.decimals import significant
from numerics.support.exact import exact_to_float
from numerics.support.intervals import Interval
from numerics.support.time_limit import OutOfTime, Unsettled, interrupting, time_limit

Search = Callable[[Tuning], Solution]

_EXTRA_DIGITS = (10, 30, 90)
"""The digits beyond those asked for with which the costs are compared, in turn."""
_LEAST_DIGITS = 6
_MOST_MOVES = 40
_CORE_SHARES = (1, sp.Rational(1, 8), sp.Rational(1, 64), sp.Rational(1, 4096))
_MOST_CORE_CELLS = 3
"""A cell with second derivatives is costly, so a narrower core is better than one with more cells."""
_HAIR = sp.Rational(1, 10**4)
_MOST_OBSTACLES = 2
_MOST_ZOOMS = 24
_ZOOM = 16


class _Beaten(Exception):
    """The cost is clearly lower at another `place`."""

    def __init__(self, place: Place, cost: Expr) -> None:
        self.place = place
        self.cost = cost


def proved_best(tuning: Tuning, found: Solution, search: Search, seconds: float) -> Solution:
    """The best solution with its certificate; or else the best that is known, with the reason that it has none.

    `found` is the certified result of the `search`. Raises `Unsettled` if a better place is seen, but not located.
    """
    goal = tuning.goal
    rival = None
    try:
        with time_limit(seconds), interrupting():
            for _ in range(_MOST_MOVES):
                try:
                    return _as_far_as_possible(tuning, found)
                except _Beaten as beaten:
                    rival = beaten.place
                    found = _bottom_of_the_dip(tuning, beaten, search)
                    rival = None
            raise Unsettled("there are too many places that are almost as good")
    except (Unsettled, Invalid, InputError, NotCompilable) as reason:
        if rival is not None:
            where = tuning.space.described([rival[free] for free in goal.free])
            raise Unsettled(f"the {goal.best} found is near {where}, but it could not be located") from None
        return replace(found, best=Best.FOUND).with_remarks_after(f"no proof for the whole range was found: {reason}")


def _as_far_as_possible(tuning: Tuning, found: Solution) -> Solution:
    """The solution with its proof for the whole range; or else with a remark on the part for which it is proved."""
    goal = tuning.goal
    (free, whole), *more = goal.intervals.items()
    if more or free.integer:
        return _Attempt(tuning).proved(found)
    place = found.parameters[free.name]
    interval = whole
    obstacles = []
    for edge in _edges_of_solutions(tuning):
        interval = _short_of(edge, place, interval)
        obstacles.append(f"the solution ceases to exist at {tuning.space.described([edge])}")
    while True:
        try:
            best = _Attempt(replace(tuning, goal=replace(goal, intervals={free: interval}))).proved(found)
            break
        except Stuck as stuck:
            if len(obstacles) >= _MOST_OBSTACLES:
                raise
            interval = _short_of(stuck.point[free.name], place, interval)
            obstacles.append(str(stuck))
    if not obstacles:
        return best
    proved = f"it is proved to be the {goal.best} only for {free.name} in {range_text(interval)}"
    return replace(found, best=Best.FOUND).with_remarks_after(f"{proved}, since {', and '.join(obstacles)}")


def _edges_of_solutions(tuning: Tuning) -> list[Expr]:
    """The values of the one free parameter at which a root ceases to exist, if there is none at an end of its range.

    For an estimator, an end that the domain leaves out is one too. A proof would get stuck at each, after much work.
    """
    space = tuning.space
    ((free, interval),) = tuning.goal.intervals.items()
    if not space.at_ends.unknowns:
        return []
    ends = [end for end in (interval.lower, interval.upper) if contains(free.domain, end)]
    is_estimator = space.at_ends.experiment is not None
    open_ends = [end for end in (interval.lower, interval.upper) if is_estimator and end not in ends]
    pieces = {end: select(space.model, space.point([end])) for end in ends}
    unsolved = {end: piece.phase_name for end, piece in pieces.items() if not piece.has_solution}
    if not unsolved:
        return open_ends
    changes = changes_along(space.model, free, space.others, interval, Request()).boundaries
    edges = [change.value for change in changes if {change.below, change.above} & set(unsolved.values())]
    return open_ends + ([exact_value(significant(edge, DEFAULT_DIGITS)) for edge in edges] or list(unsolved))


def _short_of(obstacle: Expr, place: Expr, interval: Interval) -> Interval:
    """The part of an interval on the place's side of an obstacle, less a hair."""
    if obstacle == place:
        raise Unsettled("nothing could be enclosed next to that place")
    hair = rounded((place - obstacle) * _HAIR, 1)
    end = short_decimal(obstacle + hair, abs(hair))
    if hair > 0:
        return Interval(max(end, interval.lower), interval.upper)
    return Interval(interval.lower, min(end, interval.upper))


def _place_of(tuning: Tuning, solution: Solution) -> Place:
    return {free: solution.parameters[free.name] for free in tuning.goal.free}


def _inner(tuning: Tuning, place: Place) -> tuple[Variable, ...]:
    """The real parameters that are not at an end of their intervals."""
    intervals = tuning.goal.intervals.items()
    return tuple(free for free, ends in intervals if not free.integer and place[free] not in (ends.lower, ends.upper))


def _certified_at(tuning: Tuning, place: Place, inner: tuple[Variable, ...], digits: int) -> Solution:
    """The certified solution next to a place, at which the output is stationary in the `inner` parameters."""
    tuning = replace(tuning, request=Request(digits, certify=True))
    held = {free: value for free, value in place.items() if free not in inner}
    if inner:
        others = {**tuning.space.others, **{free.name: value for free, value in held.items()}}
        fewer = replace(tuning, space=replace(tuning.space, free=inner, others=others))
        solution = fewer.stationary_near([exact_to_float(place[free]) for free in inner])
    else:
        solution = tuning.solution_at(list(place.values()), "")
    if solution.status is not Status.SOLVED:
        raise Unsettled(solution.message)
    solution = with_parameters(solution, held)
    return replace(solution, values={name: solution.values[name] for name in (*tuning.space.names, *solution.values)})


def _as_asked(tuning: Tuning, solution: Solution, inner: tuple[Variable, ...]) -> Solution:
    """A solution with more digits than were asked for, as one with just those."""
    digits = tuning.request.most_digits
    shorter = {free.name: rounded(solution.parameters[free.name], max(digits, DEFAULT_DIGITS)) for free in inner}
    return replace(solution, digits=digits, parameters={**solution.parameters, **shorter})


def _bottom_of_the_dip(tuning: Tuning, beaten: _Beaten, search: Search) -> Solution:
    """The certified solution at the best place near a rival. Ever smaller boxes round it are searched."""
    goal = tuning.goal
    place = beaten.place
    cost = beaten.cost
    share = sp.Rational(1, _ZOOM)
    for _ in range(_MOST_ZOOMS):
        near = {free: _around(tuning, free, value, share) for free, value in place.items()}
        found = _best_within(replace(tuning, goal=replace(goal, intervals=near), request=Request()), search)
        found_cost = None if found is None else goal.sign * exact_value(found.written(goal.output))
        if found is None or found_cost > cost + abs(cost) / 10 ** (found.digits - 2):
            share /= _ZOOM
            continue
        place = _place_of(tuning, found)
        cost = found_cost
        inner = _inner(tuning, place)
        if any(place[free] in (near[free].lower, near[free].upper) for free in inner):  # it goes on falling
            share = min(4 * share, 1)
            continue
        remark = goal.found + tuning.unproved("the values there are proved, but not that it is the best")
        return _certified_at(tuning, place, inner, tuning.request.most_digits).with_remarks(remark)
    raise Unsettled("the dip has no bottom")


def _around(tuning: Tuning, free: Variable, value: Expr, share: Expr) -> Interval:
    interval = tuning.goal.intervals[free]
    if free.integer:
        return interval
    width = rounded(share * length_at(tuning, free, value), 1)
    return Interval(sp.Max(value - width, interval.lower), sp.Min(value + width, interval.upper))


def _best_within(tuning: Tuning, search: Search) -> Solution | None:
    try:
        found = search(tuning)
    except OutOfTime:
        raise
    except Unsettled:
        return None
    return found if found.status is Status.SOLVED else None


@dataclass
class _Attempt:
    """The proofs that are tried for one question."""

    tuning: Tuning
    _branch: list[Proof] = field(default_factory=list)

    def __post_init__(self) -> None:
        space = self.tuning.space
        goal = self.tuning.goal
        require(space.at_ends, Ability.CLAIMS)
        ranges = {free.name: interval for free, interval in goal.intervals.items()}
        fixed = {name: Interval(value, value) for name, value in space.others.items()}
        self._box = {p.name: (fixed | ranges)[p.name] for p in space.model.parameters}
        subject = subject_of(space.model, self._box, read_claim(f"{goal.output} > 0", {}, [goal.output]))
        model = model_at_ends(subject.model, space.others)
        self._composer = Composer(model)
        # Where other equations take over, a phase that is stored as having no solution may have one.
        self._where_defined = not (subject.covered or model.handovers or model.vanishing)

    @cached_property
    def _blank(self) -> Optimum:
        """The statement, with no place and no value yet."""
        goal = self.tuning.goal
        box = {name: (constant_term(ends.lower), constant_term(ends.upper)) for name, ends in self._box.items()}
        open_ends = [
            (free.name, constant_term(end))
            for free, interval in goal.intervals.items()
            for end in (interval.lower, interval.upper)
            if not contains(free.domain, end)
        ]
        model = self._composer.stored
        return Optimum(
            model, box, goal.output, goal.sign, box, None, {}, ZERO, ZERO, ZERO, self._where_defined, open_ends
        )

    def _at(self, place: Place) -> Optimum:
        return replace(self._blank, place=cell_at(self.tuning.space.point(list(place.values()))))

    def proved(self, found: Solution) -> Solution:
        """The solution that was `found`, with its certificate. Raises `_Beaten` if another place is better."""
        place = _place_of(self.tuning, found)
        digits = max(self.tuning.request.most_digits, _LEAST_DIGITS)
        for extra in _EXTRA_DIGITS:
            try:
                return self._as_the_only_best(place, digits + extra)
            except OutOfTime:
                raise
            except (Unsettled, Invalid) as reason:
                if extra == _EXTRA_DIGITS[0] and (tied := self._as_one_of_the_best(place, digits + extra)):
                    is_whole = self.tuning.goal.free[0].integer  # the search has then named the ties
                    return tied.with_remarks_after(found.message if is_whole else "other values may be as good")
                if extra == _EXTRA_DIGITS[-1] or not isinstance(reason, TooFewDigits):
                    raise
        raise AssertionError("the last try returns or raises")

    def _as_the_only_best(self, near: Place, digits: int) -> Solution:
        tuning = self.tuning
        inner = _inner(tuning, near)
        solution = _certified_at(tuning, near, inner, digits)
        place = _place_of(tuning, solution)
        surroundings = Surroundings(tuning, place, inner, digits)
        optimum, on_the_core = self._with_a_core(surroundings)
        # The stationary point whose values are printed is the core's least point only if it lies in the core.
        for free in inner:
            assert optimum.core is not None
            lower, upper = map(to_sympy, optimum.core[free.name])
            if not all(lower <= _exactly(end) <= upper for end in solution.enclosures[free.name]):
                raise TooFewDigits("the stationary point is not shown to be inside the range")
        value = abs(exact_value(solution.written(tuning.goal.output)))
        if value and to_sympy(optimum.slack) > value / 10 ** (tuning.request.most_digits + 2):
            raise TooFewDigits("the dip is too sharp")
        proofs = self._proofs(optimum, on_the_core, surroundings)
        ends = [free.name for free in place if free not in inner and not free.integer]
        remarks = [f"{name} is at an end" for name in ends]
        return self._result(_as_asked(tuning, solution, inner), optimum, proofs, remarks)

    def _with_a_core(self, surroundings: Surroundings) -> tuple[Optimum, list[Proof]]:
        """The statement with the widest core that is easy to prove, and that proof."""
        for share in _CORE_SHARES:
            optimum = surroundings.with_core(self._at(surroundings.place), share)
            assert optimum.core is not None
            if optimum.on_the_core() and any(faces(optimum.model, optimum.core)):
                failure = "the place is at or next to an end at which the model is derived afresh"
                continue
            try:
                return optimum, [self._composer.inside(part, _MOST_CORE_CELLS) for part in optimum.on_the_core()]
            except OutOfTime:
                raise
            except Unsettled:
                failure = f"{optimum.output} is not shown to be strictly worse next to that place"
        raise Unsettled(failure)

    def _as_one_of_the_best(self, place: Place, digits: int) -> Solution | None:
        """The solution at an exact place, if the cost has a formula there that is proved to be its least value."""
        tuning = self.tuning
        goal = tuning.goal
        with suppress(Invalid, InputError):  # the formula may have an unknown or an integral
            try:
                point = tuning.space.point(list(place.values()))
                model = select(tuning.space.model, point).model
                answer = PointSolver().solve(model, point, _LEAST_DIGITS, certify=True, only=goal.output)
                if answer.outcome is None:
                    return None
                cost = read_constant(text_of(multiply(number(goal.sign), answer.formula(goal.output))))
                optimum = replace(self._at(place), lower=cost, upper=cost)
                proofs = self._proofs(optimum, [], Surroundings(tuning, place, (), digits))
                solution = _certified_at(tuning, place, (), tuning.request.most_digits)
            except OutOfTime:
                raise
            except Unsettled:
                return None
            return self._result(solution, optimum, proofs, [])
        return None

    def _proofs(self, optimum: Optimum, on_the_core: list[Proof], surroundings: Surroundings) -> list[Proof]:
        """The proofs of all the parts, in their order."""
        composer = self._composer
        here = optimum.at_the_place()
        if any(faces(here.model, here.box)):
            at_the_place = composer.on_any_box(here)
        else:
            at_the_place = composer.inside(here, bits=bits_for(surroundings.digits + DEFAULT_DIGITS))
        try:
            elsewhere = list(map(composer.on_any_box, optimum.elsewhere()))
        except Refuted as refuted:
            rival = {free: refuted.point[free.name] for free in surroundings.place}
            where = self.tuning.space.described(list(rival.values()))
            cost = surroundings.cost_at(rival)
            if cost is None:
                raise Unsettled(f"the equations of that place do not give {optimum.output} at {where}") from None
            if cost < surroundings.cost - surroundings.error:
                raise _Beaten(rival, cost) from None
            raise TooFewDigits(f"the value at {where} cannot be told from it") from None
        self._branch = self._branch or list(map(composer.on_any_box, optimum.along_the_branch()))
        return [at_the_place, *on_the_core, *elsewhere, *self._branch]

    def _result(self, solution: Solution, optimum: Optimum, proofs: list[Proof], remarks: list[str]) -> Solution:
        """The solution as the best, once the checker has agreed."""
        optimum.establish(proofs)
        goal = self.tuning.goal
        least, greatest = sorted(goal.sign * _exactly(end) for end in solution.enclosures[goal.output])
        if compare(constant_term(least), optimum.upper) > 0 or compare(constant_term(greatest), optimum.lower) < 0:
            raise Unsettled("the proof is about another root of the equations")
        branch = which_root(proofs[-1]) if optimum.follows_a_branch else ""
        return replace(
            solution.with_remarks(f"proved to be the {goal.best} for {goal.where}{branch}", *remarks),
            best=Best.PROVED,
            scope=Scope.LOCAL_ROOT if optimum.follows_a_branch else Scope.OPTIMUM,
            certificate=self._composer.certificate("optimum", optimum.box, _written(optimum), proofs),
        )


def _exactly(value: mpf) -> Expr:
    mantissa, exponent = value.man_exp
    size = abs(int(mantissa)) * sp.Integer(2) ** int(exponent)
    return -size if value < 0 else size


def _written(optimum: Optimum) -> dict[str, object]:
    """The statement as JSON. A parameter that is fixed in the whole box is left out."""
    ranged = [name for name, (lower, upper) in optimum.box.items() if lower is not upper]
    core = optimum.core
    return {
        "goal": next(goal for goal, sign in SIGNS.items() if sign == optimum.sign),
        "output": optimum.output,
        "cost": [text_of(optimum.lower), text_of(optimum.upper)],
        "place": {name: text_of(optimum.place[name][0]) for name in ranged},
        "radii": {name: text_of(radius) for name, radius in optimum.radii.items()},
        "slack": text_of(optimum.slack),
        "core": None if core is None else {name: list(map(text_of, core[name])) for name in ranged},
        "where_defined": optimum.where_defined,
        "open_ends": [[name, text_of(value)] for name, value in optimum.open_ends],
    }
