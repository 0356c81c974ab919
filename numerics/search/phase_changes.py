"""The values of a parameter at which a model's phase changes. This is the work of the command `boundary`.

A model gives an estimator's high-dimensional limit, and a phase is a region of its parameters with one kind of answer.
The phase is decided by the signs of some functions of the parameters, called *margins* here (they are not a
classifier's margins). For example, the hard-margin SVM has a solution where the margin δ - δ* is negative. δ is the
number of samples per feature, and the threshold δ* solves equations of its own. So along one `free` parameter, with the
`others` fixed, a change of phase is a zero of a margin. The code calls a value of the free parameter a `place`.

1. A scan in float64 finds the phase at many values. It looks closer wherever a margin may change quickly or dips
   towards 0, so that a narrow phase is not stepped over.
2. Between two neighbouring values whose phases differ, the secant method finds each margin's zero to the digits wanted.
3. The derivation may have missed a phase, which no margin would show. The `require` methods look for signs of that,
   such as a stretch on which the model's equations have no root. They raise `Unsettled`, and the result is undecided.

In some regions another system of equations replaces the model's own, as where the fit interpolates the data. A
`Handover` names that system. Its region is either a phase of the model, and then that system's margins are searched
too, or else it is marked out by the handover's own `margin`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp
from mpmath import mp, mpf
from sympy import Expr

from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.trees import contains, put_in
from derive.formulas.values import exact_value
from derive.model import Handover, Model, Phase, PhaseKind, Variable
from derive.model.conditions import open_conditions
from derive.terms.precision import bits_for
from numerics.claims.all_phases import REGULAR
from numerics.evaluators.choice import evaluator_for
from numerics.evaluators.evaluator import Request
from numerics.pieces.ends import model_with_phases
from numerics.pieces.in_float64 import phases_in_float64
from numerics.pieces.point import solve_point
from numerics.pieces.select import margin_at, select
from numerics.results.boundaries import BoundaryRow, Change
from numerics.results.solution import Solution, Status
from numerics.search.places import dips, places_between
from numerics.search.space import Space, values_at
from numerics.solvers.point import OnABoundary
from numerics.solvers.secants import GUARD_DIGITS, zero_between
from numerics.solvers.trail import remembering_roots
from numerics.support.arguments import Point
from numerics.support.exact import enclose_exact, exact_to_float, to_mpf
from numerics.support.float64 import Floats
from numerics.support.intervals import Interval
from numerics.support.progress import listening
from numerics.support.time_limit import OutOfTime, Unsettled, check_time, seconds_left
from numerics.support.values import read_values

# The parameter's domain is mapped onto the real line by a coordinate, such as the logarithm of a positive parameter.
# The first scan takes `_PLACES` values, with coordinates from -`_REACH` to `_REACH`.
_PLACES = 113
_REACH = 14.0
_OFF_CENTRE = 0.0123
"""The places are moved by this, so that none is a round number, where a boundary may lie exactly."""

# The equations are test-solved at up to `_MOST_TRIED` values with coordinates within ±`_USUAL_REACH`, and at the
# relative distances `_NEAR` from each boundary.
_MOST_TRIED = 10
_USUAL_REACH = 2.5
_NEAR = (0.003, 0.01)

# Each zoom into a dip of a margin takes `_ZOOM` values, until their relative spread is below `_CLOSEST`.
_MOST_ZOOMS = 16
_ZOOM = 10
_CLOSEST = 1e-10

_MOST_STATED = 3
"""The most conditions that a remark lists."""
_FEW_DIGITS = 3
_FALLING = 1 - 1e-7
"""A margin counts as falling only if it shrinks by at least this factor, so that rounding does not count."""


class _Seen(NamedTuple):
    """A value of the free parameter whose phase is known."""

    place: Expr
    phase: Phase


class _Unconfirmed(Unsettled):
    """The changes that were found are in doubt, and are not to be printed."""


def changes_along(
    model: Model, free: Variable, others: Point, interval: Interval | None, request: Request, more: Sequence[Expr] = ()
) -> BoundaryRow:
    """The changes of phase in an interval, or in the parameter's whole domain. The scan takes `more` places too."""
    changes: list[Change] = []
    is_range_given = interval is not None
    try:
        with listening(None), remembering_roots():
            line = _PhaseLine(model_with_phases(model, others), free, others, request)
            places = line.places(interval)
            if more:
                places = sorted({*places, *more})
            row = evaluator_for(line.model).thresholds_along(free, others, places, request)
            if row is not None:  # a Bayes model finds its own thresholds
                return row
            if not (line.model.phases or line.model.handovers):
                if line.model.method is not None and others.get(model.vanishing) == 0:
                    raise Unsettled("the phases of this limit are not derived; tabulate its outputs")
                line.require_every_phase()
                line.require_answers(places, is_range_given)
                message = f"no phase boundary is derived for this model{line.reach_of_roots(is_range_given)}"
                return BoundaryRow(others, Status.SOLVED, (), message)
            found = line.scan(places, must_reach_ends=is_range_given)
            for (lower, below), (upper, above) in pairwise(found):
                if below.name != above.name:
                    changes += line.changes(lower, below, upper, above)
            line.require_roots_next_to(changes)
            regular = [place for place, phase in found if phase.kind is PhaseKind.EQUATIONS]
            line.require_answers(regular, is_range_given)
            line.require_every_phase()
            check_time()  # a place that was cut short would have been skipped
    except Unsettled as reason:
        shown = () if isinstance(reason, _Unconfirmed) else tuple(changes)
        cause = OutOfTime() if seconds_left() < 0 else reason
        return BoundaryRow(others, Status.UNDECIDED, shown, str(cause))
    ends = _from_to(found[0].place, found[-1].place)
    sameness = "" if changes else f", and found only the phase {found[0].phase.name}"
    message = f"the scan took {free.name} from {ends}{sameness}{line.reach_of_roots(is_range_given)}{line.exceptions()}"
    message = "; ".join(filter(None, (message, model.note)))
    return BoundaryRow(others, Status.SOLVED, tuple(changes), message, first_phase=found[0].phase.name)


def _from_to(first: Expr, last: Expr) -> str:
    return f"{exact_to_float(first):.3g} to {exact_to_float(last):.3g}"


@lru_cache(maxsize=16)
def _by_its_own_phases(model: Model) -> Model:
    """A copy of the model whose phase is decided by its boundaries alone.

    Without these three fields, `select` neither confirms a phase by solving for a root, nor derives another model.
    """
    return replace(model, source=None, doubt="", experiment=None)


def _systems_of(model: Model) -> Iterator[Model]:
    """The model, and every system that replaces it in some region."""
    yield model
    for handover in model.handovers:
        if handover.system is not None:
            yield from _systems_of(handover.system)


@dataclass(frozen=True)
class _PhaseLine:
    """The model along its `free` parameter, with the `others` fixed."""

    model: Model
    free: Variable
    others: Point
    request: Request
    _boundaries: dict[tuple[Model, tuple[Expr, ...]], Solution] = field(default_factory=dict)
    """Each boundary's solutions, by its own parameters' values. Many do not depend on the free parameter."""

    @property
    def digits(self) -> int:
        return self.request.most_digits

    @cached_property
    def _space(self) -> Space:
        return Space(_by_its_own_phases(self.model), (self.free,), self.others)

    def _phase(self, value: Expr) -> Phase:
        request = replace(self.request, digits=_FEW_DIGITS, needed=frozenset())
        return select(self._space.model, self._space.point([value]), request).phase or REGULAR

    def _at(self, coordinates: Floats) -> Floats:
        return np.sort(values_at(self.free, coordinates))

    def _usual(self, places: list[Expr]) -> list[int]:
        """The indices of the places that are far from the ends of the domain."""
        low, high = self._at(np.array([-_USUAL_REACH, _USUAL_REACH]))
        return [index for index, place in enumerate(places) if low <= exact_to_float(place) <= high]

    def exceptions(self) -> str:
        """A remark on isolated values of the parameter that the derivation excludes, and that no scan would meet.

        An example is a value that puts a point mass of the data's law on a kink of the loss. A condition that fails
        along the whole line belongs to a phase that the line never enters.
        """
        values = {p.symbol: self.others[p.name] for p in self.model.parameters if p.name in self.others}
        conditions = (each for each in open_conditions(self.model, values) if each.formula.has(self.free.symbol))
        stated = [to_text(condition.stated()) for condition in conditions if not condition.fails_at({})]
        if not stated:
            return ""
        more = " and their like" if len(stated) > _MOST_STATED else ""
        return f"; this is for {', '.join(stated[:_MOST_STATED])}{more}, and other values may have another phase"

    def reach_of_roots(self, is_range_given: bool) -> str:
        """A remark for the user on the range in which `require_answers` looked for roots, if no range was given."""
        if is_range_given or self.model.experiment is None:
            return ""
        low, high = self._at(np.array([-_USUAL_REACH, _USUAL_REACH]))
        return f"; a phase that is not derived was looked for from {low:.2g} to {high:.2g}"

    def require_every_phase(self) -> None:
        """Require that the derivation found all the phases. If it may not have, a model's `doubt` has the reason."""
        for system in _systems_of(self.model):
            if system.doubt:
                raise Unsettled(f"a phase may be missing, since {system.doubt}; tabulate the column phase")

    def require_answers(self, places: list[Expr], is_range_given: bool) -> None:
        """Require a root all along these places, since a phase that was not derived shows as a stretch with none.

        A given range is tried all along. Of a whole domain, the far ends are left out.
        """
        kept = places if is_range_given else [places[index] for index in self._usual(places)]
        tried = kept[:: len(kept) // _MOST_TRIED + 1]
        failed = self._unanswered(tried)
        allowed = 1 if self.model.phases else 0  # one place may fail by being next to a known boundary
        if len(failed) > allowed:
            ends = _from_to(failed[0], failed[-1])
            raise Unsettled(f"the equations have no root for {self.free.name} from {ends}, so a phase may be missing")

    def require_roots_next_to(self, changes: list[Change]) -> None:
        """Require a root beside each boundary. A wrong boundary leaves a gap with none, which a scan may step over."""
        main = getattr(self.model.main_phase, "name", None)
        for change in changes:
            if main not in (change.below, change.above):
                continue
            value = float(change.value)
            side = 1 if change.above == main else -1
            near = (exact_value(f"{value + side * share * (abs(value) or 1):.12g}") for share in _NEAR)
            tried = [place for place in near if contains(self.free.domain, place, strictly=True)]
            if tried and self._unanswered(tried) == tried:
                raise _Unconfirmed(f"no root was found next to a boundary near {self.free.name} = {value:.2g}")

    def _unanswered(self, places: list[Expr]) -> list[Expr]:
        """The places at which the model is undecided. Only an estimator, which has an `experiment`, is tested."""
        if not places or self.model.experiment is None:
            return []
        statuses = self._space.table([places], (), _FEW_DIGITS).status
        return [place for place, status in zip(places, statuses, strict=True) if status == Status.UNDECIDED]

    def places(self, interval: Interval | None) -> list[Expr]:
        """The first scan's places: even in the parameter's coordinate, and within an interval even in value too."""
        floats = self._at(np.linspace(-_REACH, _REACH, _PLACES) + _OFF_CENTRE)
        if interval is not None:
            low = exact_to_float(interval.lower)
            high = exact_to_float(interval.upper)
            floats = np.union1d(floats[(floats > low) & (floats < high)], np.linspace(low, high, _PLACES)[1:-1])
        places = [exact_value(f"{value:.12g}") for value in np.sort(floats)]
        if interval is not None:
            places = [interval.lower, *places, interval.upper]
        places = [place for place in dict.fromkeys(places) if contains(self.free.domain, place, strictly=True)]
        if len(places) < 2:
            raise InputError(f"the range of {self.free.name} is too short to search; widen it")
        return places

    def _in_floats(self, places: list[Expr]) -> tuple[list[Phase | None], list[Floats]]:
        rounded = [read_values(p, self.others.get(p.name, places)).rounded for p in self.model.parameters]
        return phases_in_float64(self.model, rounded, len(places), REGULAR)

    def scan(self, places: list[Expr], must_reach_ends: bool) -> list[_Seen]:
        """The phase at each of the places, and at further ones where a narrow phase may lie.

        Unless `must_reach_ends`, the places far out in the domain are dropped if float64 cannot tell their phase.
        """
        phases, _ = self._in_floats(places)
        known = sorted({index for index, phase in enumerate(phases) if phase is not None} | {*self._usual(places)})
        kept = slice(None) if must_reach_ends or not known else slice(known[0], known[-1] + 1)
        found = []
        for place, phase in zip(places[kept], phases[kept], strict=True):
            with suppress(OnABoundary):
                found.append(_Seen(place, phase or self._phase(place)))
        if not found:
            raise Unsettled("the whole line lies on a phase boundary")
        found += self._looking_closer([place for place, _ in found])
        return sorted(found, key=lambda seen: exact_to_float(seen.place))

    def _looking_closer(self, scanned: list[Expr]) -> list[_Seen]:
        """Further places: next to the kinks and poles of the margins, and at the bottom of each of their dips."""
        first = np.array(list(map(exact_to_float, scanned)))
        new = np.union1d(first, places_between(self.model, self.free, self.others, first))
        phase_at: dict[float, Phase | None] = {}
        margins_at: dict[float, Floats] = {}
        for _ in range(_MOST_ZOOMS):
            phases, margins = self._in_floats([exact_value(value) for value in new.tolist()])
            phase_at.update(zip(new.tolist(), phases, strict=True))
            margins_at.update(zip(new.tolist(), np.reshape(margins, (-1, len(new))).T, strict=True))
            floats = sorted(phase_at)
            margins = list(np.transpose([margins_at[value] for value in floats]))
            bottoms = {index for margin in margins for index in dips(margin)}
            around = [np.linspace(floats[k - 1], floats[k + 1], _ZOOM)[1:-1] for k in bottoms]
            closer = [each for each in around if np.ptp(each) > _CLOSEST * np.abs(each).max()]
            if not closer:
                break
            new = np.unique(np.concatenate(closer))
        phases = [phase_at[value] for value in floats]
        self._require_clear_holes(floats, phases, margins)
        added = phase_at.keys() - set(first.tolist())
        found = ((value, phase) for value, phase in zip(floats, phases, strict=True) if value in added)
        return [_Seen(exact_value(value), phase) for value, phase in found if phase is not None]

    def _require_clear_holes(self, places: list[float], phases: list[Phase | None], margins: list[Floats]) -> None:
        """Require that no narrow phase can hide in a "hole": a stretch on which float64 could not tell the phase.

        A hole with the same phase on both sides is suspect if some |margin| falls towards it from both.
        """
        known = [index for index, phase in enumerate(phases) if phase is not None]
        for before, left, right, after in zip(known, known[1:], known[2:], known[3:], strict=False):
            if right - left == 1 or phases[left] is not phases[right]:
                continue
            for size in map(np.abs, margins):
                with np.errstate(invalid="ignore"):
                    is_falling = size[left] < size[before] * _FALLING and size[right] < size[after] * _FALLING
                if is_falling:
                    where = f"{self.free.name} = {places[left]:.6g}"
                    raise Unsettled(f"a narrow phase may lie near {where}, where a boundary could not be placed")

    def changes(self, lower: Expr, below: Phase, upper: Expr, above: Phase) -> list[Change]:
        """The changes between two places. The zero of each margin counts if the phase differs on its two sides."""
        zeros = (zero_between(gap, lower, upper, self.digits) for gap in self._gaps(self.model, lower, upper))
        found: list[Change] = []
        for value in sorted({zero for zero in zeros if zero is not None}):
            # The phases are taken just beside the zero, at a distance that is two digits finer than those printed.
            hair = (abs(value) or 1) * sp.Integer(10) ** -(self.digits + 2)
            left = self._phase(value - hair).name
            right = self._phase(value + hair).name
            is_repeated = bool(found) and found[-1].above == right
            if left == right or is_repeated:
                continue
            enclosure = None
            if self.request.certify:
                enclosure = self._rounded(value - hair), self._rounded(value + hair)
            found.append(Change(self._rounded(value), left, right, enclosure))
        if not found or (found[0].below, found[-1].above) != (below.name, above.name):
            raise Unsettled(
                f"the phase changes near {self.free.name} = {exact_to_float(lower):.3g}, but that was not narrowed down"
            )
        return found

    def _rounded(self, value: Expr) -> mpf:
        return to_mpf(enclose_exact(value, bits_for(self.digits + 20)))

    def _gaps(self, model: Model, lower: Expr, upper: Expr) -> Iterator[Callable[[Expr], Expr]]:
        """The margins as functions of the parameter: the model's own, and those of the systems that may replace it."""
        relations = {relation.args: relation for phase in model.phases for relation in phase.relations}
        for relation in relations.values():
            yield partial(self._gap, model, relation)
        for handover in model.handovers:
            if handover.system is None:
                continue
            if handover.margin is None:
                yield from self._gaps(handover.system, lower, upper)
            elif not any(self._margin(handover, end) is sp.nan for end in (lower, upper)):
                yield partial(self._known_margin, handover)

    def _margin(self, handover: Handover, value: Expr) -> Expr:
        margin = margin_at(handover, self._space.point([value]), Request(), self.digits + GUARD_DIGITS)
        return exact_value(margin) if mp.isfinite(margin) else sp.sympify(margin)

    def _known_margin(self, handover: Handover, value: Expr) -> Expr:
        margin = self._margin(handover, value)
        if margin is sp.nan:
            raise Unsettled(f"the end of the interpolating phase is not placed near {self._space.described([value])}")
        return margin

    def _gap(self, model: Model, relation: sp.Rel, value: Expr) -> Expr:
        """The relation's left side less its right, to the digits needed. It may be infinite."""
        point = self._space.point([value])
        digits = self.digits + 3 * GUARD_DIGITS
        known = {p.symbol: point[p.name] for p in model.parameters}
        for symbol in relation.free_symbols - known.keys():
            own = model.boundaries[symbol.name]
            values = tuple(point[p.name] for p in own.parameters)
            if (own, values) not in self._boundaries:
                given = {p.name: point[p.name] for p in own.parameters}
                self._boundaries[own, values] = solve_point(own, given, Request(digits))
            found = self._boundaries[own, values]
            if found.status is not Status.SOLVED:
                raise Unsettled(f"the phase boundary {symbol.name} could not be placed: {found.message}")
            known[symbol] = sp.oo if found[symbol.name] == np.inf else exact_value(found[symbol.name])
        gap = put_in(relation.lhs, known) - put_in(relation.rhs, known)
        return gap if gap.is_infinite else exact_value(to_mpf(enclose_exact(gap, bits_for(digits + 20))))
