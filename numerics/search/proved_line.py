"""The search for a proof that `boundary --certify` has found every change of phase in a range.

The checker's argument is in `numerics.proofs.phase_line`. Round each change it needs a *core*: an interval on which the
margin, such as δ - δ*, is monotone, and no third phase is possible. This module shrinks each core until that is proved,
and then proves the phase on each *stretch* between the cores.

If another phase is proved to hold at some value, or the phase cannot be told there, the scan is repeated with more
places round that value. If no proof is found in time, the row keeps its certified changes, and says why.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import sympy as sp
from sympy import Expr

from derive.errors import InputError, NotCompilable
from derive.formulas.trees import constant_term, contains
from derive.formulas.values import exact_value
from derive.model import Model, Variable
from derive.model.interchange import Json
from derive.model.rewriting import ends_at
from derive.terms.precision import bits_for
from derive.terms.term import Term
from derive.terms.text import text_of
from numerics.claims.all_phases import REGULAR, with_all_phases
from numerics.claims.composing import Composer, Refuted, Stuck, seconds_to_prove
from numerics.evaluators.abilities import Ability
from numerics.evaluators.bayes import ExplicitCurveOfRoots
from numerics.evaluators.choice import evaluator_for, has
from numerics.evaluators.evaluator import Request
from numerics.pieces.differences import scale_of
from numerics.pieces.ends import model_with_phases
from numerics.pieces.select import select
from numerics.proofs.certificate import Invalid, Proof
from numerics.proofs.phase_line import Crossed, PhaseLine, Stretch, boundaries_in, margins
from numerics.results.boundaries import BoundaryRow, Change
from numerics.results.solution import EXTRA_ENCLOSURE_DIGITS, Status
from numerics.search.phase_changes import changes_along
from numerics.search.surroundings import rounded
from numerics.solvers.point import cell_at
from numerics.support.arguments import DEFAULT_DIGITS, Point
from numerics.support.decimals import significant
from numerics.support.exact import exact_to_float
from numerics.support.intervals import Interval
from numerics.support.time_limit import OutOfTime, Unsettled, check_deadline, interrupting, time_limit
from numerics.support.workers import as_a_task

_MOST_SCANS = 12
_CLOSEST = 30
"""A scan closes in on a doubtful value until it is 3^-30 of the parameter's scale away."""
_FIRST_SHARE = sp.Rational(1, 16)
"""The widest core, as a share of the length on which the parameter matters."""
_SHRINKING = 16
_MOST_CORE_CELLS = 8
_MOST_CELLS_BY_BOUNDARIES = 200
"""After so many cells, a stretch is tried with the model's own root too, since a boundary may be singular on it."""


def changes_in_time(
    model: Model, free: Variable, others: Point, interval: Interval | None, request: Request, share: float
) -> BoundaryRow:
    """The changes of phase along a line, or an undecided row if the time runs out.

    If they are to be certified in a range, the proof that there is no other may take a share of the time which is left.
    """
    try:
        check_deadline()
        return as_a_task(_changes, model, free, others, interval, request, share)
    except OutOfTime as reason:
        return BoundaryRow(others, Status.UNDECIDED, (), str(reason))


def _changes(
    model: Model, free: Variable, others: Point, interval: Interval | None, request: Request, share: float
) -> BoundaryRow:
    row = changes_along(model, free, others, interval, request)
    if not request.certify or interval is None or row.status is not Status.SOLVED:
        return row
    own = model_with_phases(model, others)
    if isinstance(evaluator_for(own), ExplicitCurveOfRoots):
        return _completed_for_bayes(row, own, free, interval, request.most_digits, seconds_to_prove(share))
    if own.method is not None or not has(own, Ability.CLAIMS) or not (own.phases or own.handovers):
        return row

    def scan(missed: Sequence[Expr]) -> BoundaryRow:
        return changes_along(model, free, others, interval, request, missed)

    line = _Line(model, Composer(with_all_phases(own, model.vanishing)), free, others, interval, request.most_digits)
    return _completed(row, line, scan, seconds_to_prove(share))


def _completed(
    row: BoundaryRow, line: "_Line", scan: Callable[[Sequence[Expr]], BoundaryRow], seconds: float
) -> BoundaryRow:
    """The row with its certificate, after any further scans; or else with the reason that it has none."""
    name = line.free.name
    doubted: list[Expr] = []
    try:
        with time_limit(seconds), interrupting():
            for _ in range(_MOST_SCANS):
                try:
                    return line.proved(row)
                except (Refuted, Stuck) as failure:
                    value = failure.point[name]
                    is_refuted = isinstance(failure, Refuted)
                doubt = "another phase holds at" if is_refuted else "the phase could not be told near"
                remark = f"{doubt} {name} = {exact_to_float(value):.6g}"
                if value in (line.interval.lower, line.interval.upper):
                    raise Unsettled(remark)
                count = len(row.boundaries)
                if is_refuted:  # the row is now known to lack a change, unless the next scan finds it
                    row = row._replace(status=Status.UNDECIDED, message=remark)
                doubted.append(value)
                closer = scan([place for each in doubted for place in line.places_round(each)])
                if closer.status is not Status.SOLVED or len(closer.boundaries) <= count:
                    raise Unsettled(remark)
                row = closer
            raise Unsettled("the phase changes too often")
    except (Unsettled, Invalid, InputError, NotCompilable) as reason:
        if row.status is not Status.SOLVED:
            return row._replace(message=f"{row.message}, but its boundaries could not be placed")
        return _without_proof(row, reason)


def _completed_for_bayes(
    row: BoundaryRow, model: Model, free: Variable, interval: Interval, digits: int, seconds: float
) -> BoundaryRow:
    """The same for a Bayes model, whose phases have a proof of their own."""
    from numerics.evaluators.bayes_proofs import certificate_of_range

    try:
        with time_limit(seconds), interrupting():
            return _with_proof(row, free, interval, certificate_of_range(model, free, row, interval, digits))
    except Unsettled as reason:
        return _without_proof(row, reason)


def _with_proof(row: BoundaryRow, free: Variable, interval: Interval, certificate: Json) -> BoundaryRow:
    other = "other " if row.boundaries else ""
    remark = f"it is proved that there is no {other}boundary for {free.name} in {interval}"
    return row._replace(message=f"{row.message}; {remark}", certificate=certificate)


def _without_proof(row: BoundaryRow, reason: Exception) -> BoundaryRow:
    return row._replace(message=f"{row.message}; no proof that there is no other boundary was found: {reason}")


@dataclass(frozen=True)
class _Line:
    """The proofs along the `interval` of the `free` parameter, for changes that are known to so many `digits`.

    `asked` is the user's model, and the `composer` has the form of it that lists all the phases along this line.
    """

    asked: Model
    composer: Composer
    free: Variable
    others: Point
    interval: Interval
    digits: int

    def places_round(self, value: Expr) -> list[Expr]:
        """Values that close in on one from both sides. None is a round number, where a boundary may lie exactly."""
        length = scale_of(self.free, exact_to_float(value))
        steps = (exact_value(f"{side * 0.737 * length / 3**k:.3g}") for k in range(2, _CLOSEST) for side in (-1, 1))
        places = (rounded(value + step, DEFAULT_DIGITS + 2) for step in steps)
        return [place for place in places if self.interval.lower < place < self.interval.upper]

    def proved(self, row: BoundaryRow) -> BoundaryRow:
        """The row with its certificate. Raises `Refuted` at a value where the row has the wrong phase."""
        name = self.free.name
        # A change at an end of the interval has an enclosure that reaches past it, and the proof must hold all of that.
        reached = [end for change in row.boundaries for end in self._enclosure(change)]
        if not all(contains(self.free.domain, end, strictly=True) for end in reached):
            raise Unsettled("a boundary is at an end of the domain")
        ends = (min([self.interval.lower, *reached]), max([self.interval.upper, *reached]))
        box = {**cell_at(self.others), name: _as_terms(ends)}
        model = self.composer.stored
        phases = [row.first_phase, *(change.above for change in row.boundaries)]
        line = PhaseLine(
            model=model,
            box={parameter.name: box[parameter.name] for parameter in model.parameters},
            free=name,
            stretches=[Stretch(phase, by_root=False) for phase in phases],
            changes=[],
            open_ends=[(name, constant_term(end)) for end in ends if ends_at(self.composer.model, {name: end})],
        )
        on_cores = []
        for index in range(len(row.boundaries)):
            line, proofs = self._with_change(line, row.boundaries, index)
            on_cores += proofs
        line.require_well_formed()
        on_stretches = []
        for index in range(len(phases)):
            line, proof = self._with_stretch(line, index)
            on_stretches.append(proof)
        proofs = [*on_stretches, *on_cores]
        line.establish(proofs)
        self._require_phase_at(self.interval.lower, phases[0])
        self._require_phase_at(self.interval.upper, phases[-1])
        certificate = self.composer.certificate("boundaries", line.box, _written(line), proofs)
        return _with_proof(row, self.free, self.interval, certificate)

    def _require_phase_at(self, end: Expr, stated: str) -> None:
        """Require the stated phase at a closed end of the domain, which may have one that the general model lacks.

        For example, the LASSO at `lambda=0+` can recover the signal at sigma = 0, but at no sigma above that.
        """
        domain = self.free.domain
        if not contains(domain, end) or contains(domain, end, strictly=True):
            return
        request = Request(self.digits, certify=True, needed=frozenset())
        phase = select(self.asked, {**self.others, self.free.name: end}, request).phase or REGULAR
        if phase.name != stated:
            raise Unsettled(f"the phase is {phase.name} at {self.free.name} = {exact_to_float(end):.6g}")

    def _with_change(self, line: PhaseLine, changes: Sequence[Change], index: int) -> tuple[PhaseLine, list[Proof]]:
        """The statement with one more change, and the proofs on that change's core."""
        enclosure = self._enclosure(changes[index])
        point = _as_terms(enclosure)
        near = f"near {self.free.name} = {float(changes[index].value):.6g}"
        for margin, slope in product(range(len(margins(line.model))), (1, -1)):
            change = Crossed(point, point, margin, slope)
            solver = self._solver_of(line, margin)
            try:
                replace(line, changes=[*line.changes, change]).on_core(index)
                *at_ends, _ = line.on_margin(change)
                bits = bits_for(self.digits + DEFAULT_DIGITS)
                signs = [self.composer.inside(part, bits=bits, model=solver) for part in at_ends]
            except OutOfTime:
                raise
            except (Unsettled, Invalid):  # this is not the margin whose zero the change is
                continue
            for core in self._cores(changes, index):
                change = change._replace(core=_as_terms(core))
                longer = replace(line, changes=[*line.changes, change])
                *_, monotone = line.on_margin(change)
                try:
                    slopes = self.composer.inside(monotone, _MOST_CORE_CELLS, model=solver)
                    return longer, [*signs, slopes, self.composer.inside(longer.on_core(index), _MOST_CORE_CELLS)]
                except OutOfTime:
                    raise
                except Unsettled:
                    continue
        raise Unsettled(f"the phase is not shown to change only once {near}")

    def _enclosure(self, change: Change) -> tuple[Expr, Expr]:
        """The ends of a change's enclosure, as they are printed."""
        assert change.enclosure is not None
        lower, upper = change.enclosure
        digits = self.digits + EXTRA_ENCLOSURE_DIGITS
        return exact_value(significant(lower, digits, "down")), exact_value(significant(upper, digits, "up"))

    def _solver_of(self, line: PhaseLine, margin: int) -> Model:
        """The derived model whose root a margin needs, with all the parameters."""
        model = self.composer.model
        for name in boundaries_in(line.model, margins(line.model)[margin]):
            return replace(model.boundaries[name], parameters=model.parameters)
        return model

    def _cores(self, changes: Sequence[Change], index: int) -> Iterator[tuple[Expr, Expr]]:
        """Ever narrower intervals round a change, down to its enclosure. None reaches halfway to another change."""
        lower, upper = self._enclosure(changes[index])
        beside = [self._enclosure(change)[0] for change in (*changes[:index], *changes[index + 1 :])]
        rooms = [abs(end - lower) / 5 for end in (*beside, self.interval.lower, self.interval.upper)]
        length = exact_value(scale_of(self.free, exact_to_float(lower)))
        width = rounded(min(_FIRST_SHARE * length, *(rounded(room, 3) for room in rooms)), 1)
        while width > upper - lower:
            yield width * sp.floor(lower / width - sp.S.Half), width * sp.ceiling(upper / width + sp.S.Half)
            width = rounded(width / _SHRINKING, 1)
        yield lower, upper

    def _with_stretch(self, line: PhaseLine, index: int) -> tuple[PhaseLine, Proof]:
        """The statement with the method that proves one stretch's phase, and that proof."""
        stretches = list(line.stretches)
        stretches[index] = stretches[index]._replace(by_root=True)
        by_root = replace(line, stretches=stretches)
        main = self.composer.model.main_phase
        has_root = main is not None and main.name == stretches[index].phase and bool(line.model.unknowns)
        if not (has_root and line.model.is_unique):
            return line, self.composer.inside(line.on_stretch(index))
        try:
            return line, self.composer.inside(line.on_stretch(index), _MOST_CELLS_BY_BOUNDARIES)
        except (OutOfTime, Refuted):
            raise
        except Unsettled:
            return by_root, self.composer.inside(by_root.on_stretch(index))


def _as_terms(ends: tuple[Expr, Expr]) -> tuple[Term, Term]:
    lower, upper = ends
    return constant_term(lower), constant_term(upper)


def _written(line: PhaseLine) -> dict[str, object]:
    """The statement as JSON."""
    changes = [
        {**change._asdict(), "enclosure": list(map(text_of, change.enclosure)), "core": list(map(text_of, change.core))}
        for change in line.changes
    ]
    return {
        "parameter": line.free,
        "stretches": [stretch._asdict() for stretch in line.stretches],
        "changes": changes,
        "open_ends": [[name, text_of(value)] for name, value in line.open_ends],
    }
