"""`boundary`: the values of a parameter at which the phase changes."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise, product

import numpy as np
import sympy as sp
from sympy import Expr

from derive.errors import InputError, unknown_name
from derive.formulas.printing import to_text
from derive.formulas.spelling import matching
from derive.formulas.trees import contains, put_in
from derive.formulas.values import exact_value
from derive.model import Model, Phase, PhaseKind, Variable
from derive.model.conditions import open_conditions
from derive.model.coordinates import from_coordinate
from derive.posterior.landscape import Landscape
from derive.terms.precision import bits_for
from numerics.evaluation.lambdify import lambdify
from numerics.results.boundaries import Boundaries, BoundaryRow, Change
from numerics.results.solution import Status
from numerics.solvers.batch import UNKNOWN_PHASE, phases_and_gaps
from numerics.solvers.grid import batch_of
from numerics.solvers.point import OnABoundary, PointSolver, model_with_phases
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, Point, by_name, check_digits
from numerics.support.exact import enclose_exact, exact_to_float, to_mpf
from numerics.support.float64 import Floats
from numerics.support.intervals import Interval, is_interval, read_interval
from numerics.support.progress import listening, with_progress
from numerics.support.time_limit import Unsettled
from numerics.support.values import check_size, read_values
from numerics.support.workers import running, shielded
from numerics.workflows.places import dips, places_between
from numerics.workflows.points import derived_in_time, solve_point
from numerics.workflows.secants import GUARD_DIGITS, zero_between
from numerics.workflows.sweep import sweep

_PLACES, _REACH = 113, 14.0
_USUAL_REACH, _MOST_TRIED = 2.5, 10
_NEAR = (0.003, 0.01)
_MOST_ZOOMS, _ZOOM, _CLOSEST = 16, 10, 1e-10
_MOST_STATED = 3
_FALLING = 1 - 1e-7


class _Unconfirmed(Unsettled):
    """A value that is in doubt, and is not printed."""


@shielded
def boundary(
    model: Model | str,
    name: str,
    parameters: Parameters | None = None,
    digits: int = DEFAULT_DIGITS,
    certify: bool = False,
    *,
    timeout: float | None = None,
) -> Boundaries:
    """Find where the phase changes along a parameter.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        name: The parameter that moves.
        parameters: The others' values, as for `tabulate`. If `name` is given an `Interval`, only that is searched.
        digits: Significant digits, each right to one unit of the last.
        certify: Prove the phase on each side of every value.
        timeout: Seconds after which the remaining rows are undecided.

    Returns:
        `Boundaries`, with a row for each point of the other parameters.

    Raises:
        InputError: A name or a value is not usable.

    >>> (change,) = boundary("hard-svm", "delta", {"mu": 0})[0].boundaries
    >>> float(change.value), change.below, change.above
    (2.0, 'separable', 'inseparable')
    """
    digits = check_digits(digits)
    with running(timeout):
        model = derived_in_time(model, digits)
        known, given = {p.name: p for p in model.parameters}, by_name(parameters or {}, model.parameters)
        if (name := matching(name, known)) not in known:
            raise unknown_name("parameter", name, known)
        if known[name].integer or (name in given and not is_interval(given[name])):
            raise InputError(f"{name} must vary continuously; give it a range lo..hi, or no value")
        interval = read_interval(known[name], given.pop(name)) if name in given else None
        given |= {p.name: p.default for p in model.parameters if p.name not in (*given, name) and p.default is not None}
        if missing := [other for other in known if other not in (*given, name)]:
            raise InputError(f"{model.name} needs a value for {missing[0]}; add {missing[0]}=VALUE")
        axes = [read_values(known[other], value) for other, value in given.items()]
        check_size(int(np.prod([axis.floats.size for axis in axes])))
        grid = list(product(*([axis.exact(k) for k in range(axis.floats.size)] for axis in axes)))
        rows = tuple(
            _row(model, known[name], dict(zip(given, values, strict=True)), interval, digits, certify)
            for values in with_progress("rows", grid)
        )
        digits = min(row.digits or digits for row in rows)
        return Boundaries(model.name, name, digits, certify, rows, {x: model.latex_of(x) for x in known})


def _row(
    model: Model, free: Variable, others: Point, interval: Interval | None, digits: int, certify: bool
) -> BoundaryRow:
    changes: list[Change] = []
    try:
        with listening(None):
            line = _Line(model_with_phases(model, others), free, others, digits, certify)
            if isinstance(line.model.method, Landscape):
                from numerics.workflows.thresholds import thresholds_along

                return thresholds_along(line.model, free, others, line.places(interval), digits, certify)
            if line.model.interpolating is not None:
                raise Unsettled("the end of the interpolating phase is not derived; tabulate the column phase")
            if not line.model.phases:
                line.require_every_phase()
                line.require_answers(line.places(interval))
                return BoundaryRow(others, Status.SOLVED, (), "no phase boundary is derived for this model")
            found = line.scan(interval)
            for (lower, below), (upper, above) in pairwise(found):
                changes += line.changes(lower, below, upper, above) if below is not above else ()
            line.require_roots_next_to(changes)
            line.require_answers([place for place, phase in found if phase.kind is PhaseKind.EQUATIONS])
            line.require_every_phase()
    except Unsettled as reason:
        shown = () if isinstance(reason, _Unconfirmed) else tuple(changes)
        return BoundaryRow(others, Status.UNDECIDED, shown, str(reason))
    ends = " to ".join(f"{exact_to_float(found[k][0]):.3g}" for k in (0, -1))
    sameness = "" if changes else f", and found only the phase {found[0][1].name}"
    message = f"the scan took {free.name} from {ends}{sameness}{line.exceptions()}"
    return BoundaryRow(others, Status.SOLVED, tuple(changes), message)


@lru_cache(maxsize=16)
def _by_its_own_equations(model: Model) -> Model:
    return replace(model, source=None)


@dataclass(frozen=True)
class _Line:
    model: Model
    free: Variable
    others: Point
    digits: int
    certify: bool

    def _point(self, value: Expr) -> Point:
        return {p.name: self.others.get(p.name, value) for p in self.model.parameters}

    def _phase(self, value: Expr, solver: PointSolver) -> Phase:
        phase = solver.phase_at(self.model, self._point(value), self.certify)
        assert phase is not None
        return phase

    def _at(self, coordinates: Floats) -> Floats:
        x = sp.Dummy(real=True)
        return np.sort(lambdify(from_coordinate(self.free, x), [x])(coordinates))

    def _usual(self, places: list[Expr]) -> list[int]:
        """Those far from the ends of the domain."""
        low, high = self._at(np.array([-_USUAL_REACH, _USUAL_REACH]))
        return [index for index, place in enumerate(places) if low <= exact_to_float(place) <= high]

    def exceptions(self) -> str:
        """A remark on single values of the parameter, such as one that puts an atom on a kink, which no scan meets."""
        values = {p.symbol: self.others[p.name] for p in self.model.parameters if p.name in self.others}
        conditions = (each for each in open_conditions(self.model, values) if each.formula.has(self.free.symbol))
        stated = [to_text(condition.stated()) for condition in conditions]
        if not stated:
            return ""
        more = " and their like" if len(stated) > _MOST_STATED else ""
        return f"; this is for {', '.join(stated[:_MOST_STATED])}{more}, and other values may have another phase"

    def require_every_phase(self) -> None:
        if self.model.doubt:
            raise Unsettled(f"a phase may be missing, since {self.model.doubt}; tabulate the column phase")

    def require_answers(self, places: list[Expr]) -> None:
        """A phase that was not derived shows as a stretch on which the equations have no root."""
        usual = self._usual(places)
        tried = [places[index] for index in usual[:: len(usual) // _MOST_TRIED + 1]]
        # One place may fail by being next to a known boundary.
        if len(failed := self._unanswered(tried)) > bool(self.model.phases):
            ends = " to ".join(f"{exact_to_float(failed[k]):.3g}" for k in (0, -1))
            raise Unsettled(f"the equations have no root for {self.free.name} from {ends}, so a phase may be missing")

    def require_roots_next_to(self, changes: list[Change]) -> None:
        """A boundary that was derived wrongly leaves a gap with no root, which the scan may step over."""
        main = getattr(self.model.main_phase, "name", None)
        for change in (change for change in changes if main in (change.below, change.above)):
            value, side = float(change.value), 1 if change.above == main else -1
            near = (exact_value(f"{value + side * share * (abs(value) or 1):.12g}") for share in _NEAR)
            tried = [place for place in near if contains(self.free.domain, place, strictly=True)]
            if tried and self._unanswered(tried) == tried:
                raise _Unconfirmed(f"no root was found next to a boundary near {self.free.name} = {value:.2g}")

    def _unanswered(self, places: list[Expr]) -> list[Expr]:
        if not places or self.model.experiment is None:
            return []
        # With no source, no other model answers where this one has no root.
        alone = _by_its_own_equations(self.model)
        statuses = sweep(alone, {**self.others, self.free.name: places}, digits=3).status
        return [place for place, status in zip(places, statuses, strict=True) if status == Status.UNDECIDED]

    def places(self, interval: Interval | None) -> list[Expr]:
        floats = self._at(np.linspace(-_REACH, _REACH, _PLACES) + 0.0123)
        if interval is not None:
            low, high = exact_to_float(interval.lower), exact_to_float(interval.upper)
            floats = np.union1d(floats[(floats > low) & (floats < high)], np.linspace(low, high, _PLACES)[1:-1])
        places = [exact_value(f"{value:.12g}") for value in np.sort(floats)]
        places = places if interval is None else [interval.lower, *places, interval.upper]
        places = [place for place in dict.fromkeys(places) if contains(self.free.domain, place, strictly=True)]
        if len(places) < 2:
            raise InputError(f"the range of {self.free.name} is too short to search; widen it")
        return places

    def _in_floats(self, places: list[Expr]) -> tuple[list[int], list[Floats]]:
        """At each place: the position of its phase, and each margin that decides the phase."""
        rounded = [read_values(p, self.others.get(p.name, places)).rounded for p in self.model.parameters]
        phases, margins = phases_and_gaps(self.model, batch_of(rounded, (len(places),)))
        return phases.tolist(), list(margins.values())

    def scan(self, interval: Interval | None) -> list[tuple[Expr, Phase]]:
        """Places whose phase is known. Only the far ends of an open range may be left out."""
        places = self.places(interval)
        phases, _ = self._in_floats(places)
        known = sorted({index for index, phase in enumerate(phases) if phase != UNKNOWN_PHASE} | {*self._usual(places)})
        first, last = (known[0], known[-1]) if known and interval is None else (0, len(places) - 1)
        found, solver = [], PointSolver()
        for place, phase in zip(places[first : last + 1], phases[first : last + 1], strict=True):
            with suppress(OnABoundary):
                found.append(
                    (place, self._phase(place, solver) if phase == UNKNOWN_PHASE else self.model.phases[phase])
                )
        if not found:
            raise Unsettled("the whole line lies on a phase boundary")
        found += self._looking_closer([place for place, _ in found])
        return sorted(found, key=lambda pair: exact_to_float(pair[0]))

    def _looking_closer(self, scanned: list[Expr]) -> list[tuple[Expr, Phase]]:
        """Further places: next to the kinks and poles of the margins, and at the bottom of each of their dips."""
        first = np.array(list(map(exact_to_float, scanned)))
        new = np.union1d(first, places_between(self.model, self.free, self.others, first))
        seen: dict[float, tuple[int, Floats]] = {}
        for _ in range(_MOST_ZOOMS):
            phases, margins = self._in_floats([exact_value(value) for value in new.tolist()])
            seen |= zip(new.tolist(), zip(phases, np.transpose(margins), strict=True), strict=True)
            floats = sorted(seen)
            margins = list(np.transpose([seen[value][1] for value in floats]))
            bottoms = {index for margin in margins for index in dips(margin)}
            around = [np.linspace(floats[k - 1], floats[k + 1], _ZOOM)[1:-1] for k in bottoms]
            closer = [each for each in around if np.ptp(each) > _CLOSEST * np.abs(each).max()]
            if not closer:
                break
            new = np.unique(np.concatenate(closer))
        phases = [seen[value][0] for value in floats]
        self._require_clear_holes(floats, phases, margins)
        added = seen.keys() - set(first.tolist())
        found = ((value, phase) for value, phase in zip(floats, phases, strict=True) if value in added)
        return [(exact_value(value), self.model.phases[phase]) for value, phase in found if phase != UNKNOWN_PHASE]

    def _require_clear_holes(self, places: list[float], phases: list[int], margins: list[Floats]) -> None:
        """Where a boundary has no value in float64, no margin may be on its way to 0 from both sides."""
        known = [index for index, phase in enumerate(phases) if phase != UNKNOWN_PHASE]
        for before, left, right, after in zip(known, known[1:], known[2:], known[3:], strict=False):
            if right - left == 1 or phases[left] != phases[right]:
                continue
            for size in map(np.abs, margins):
                with np.errstate(invalid="ignore"):
                    is_falling = size[left] < size[before] * _FALLING and size[right] < size[after] * _FALLING
                if is_falling:
                    where = f"{self.free.name} = {places[left]:.6g}"
                    raise Unsettled(f"a narrow phase may lie near {where}, where a boundary could not be placed")

    def changes(self, lower: Expr, below: Phase, upper: Expr, above: Phase) -> list[Change]:
        """Each condition that changes between the two places gives a value, which counts if the phase changes there."""
        relations = {relation.args: relation for phase in self.model.phases for relation in phase.relations}
        zeros = (
            zero_between(partial(self._gap, relation), lower, upper, self.digits) for relation in relations.values()
        )
        found: list[Change] = []
        for value in sorted({zero for zero in zeros if zero is not None}):
            margin = (abs(value) or 1) * sp.Integer(10) ** -(self.digits + 2)
            ends, solver = (value - margin, value + margin), PointSolver()
            left, right = (self._phase(end, solver).name for end in ends)
            if left != right and not (found and found[-1].above == right):
                low, middle, high = (
                    to_mpf(enclose_exact(x, bits_for(self.digits + 20))) for x in (ends[0], value, ends[1])
                )
                found.append(Change(middle, left, right, (low, high) if self.certify else None))
        if not found or (found[0].below, found[-1].above) != (below.name, above.name):
            raise Unsettled(
                f"the phase changes near {self.free.name} = {exact_to_float(lower):.3g}, but that was not narrowed down"
            )
        return found

    def _gap(self, relation: sp.Rel, value: Expr) -> Expr:
        """Its left side less its right, to the digits needed. It may be infinite."""
        point, digits = self._point(value), self.digits + 3 * GUARD_DIGITS
        known = {p.symbol: point[p.name] for p in self.model.parameters}
        for symbol in relation.free_symbols - known.keys():
            own = self.model.boundaries[symbol.name]
            found = solve_point(own, {p.name: point[p.name] for p in own.parameters}, digits, certify=False)
            if found.status is not Status.SOLVED:
                raise Unsettled(f"the phase boundary {symbol.name} could not be placed: {found.message}")
            known[symbol] = sp.oo if found[symbol.name] == np.inf else exact_value(found[symbol.name])
        gap = put_in(relation.lhs, known) - put_in(relation.rhs, known)
        return gap if gap.is_infinite else exact_value(to_mpf(enclose_exact(gap, bits_for(digits + 20))))
