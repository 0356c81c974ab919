"""Branch and bound: split the box until the claim is settled on every cell, or is false at a point."""

import heapq
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count, product

import sympy as sp
from flint import arb, ctx
from sympy import Expr

from derive.model import Model, Variable
from numerics.backends.lambdify import enclose_exact, exact_to_float
from numerics.backends.precision import magnitude_bits, working_precision
from numerics.monitor import Unsettled, check_deadline, listening, report_progress
from numerics.proofs.cells import Cell
from numerics.proofs.certificate import Used, Witness, is_one_branch
from numerics.proofs.judge import Finding, Judge, Path
from numerics.solvers.point import PointSolver
from numerics.solvers.system import system_for
from numerics.verification.guessing import Guesser, Memory

MAX_CELLS = 500_000

_FIRST_BITS, _MOST_POINT_BITS, _MOST_INTEGRAL_BITS = 64, 2**14, 2**9
_NARROWEST_BITS = 150
_CELLS_AFTER_A_TIE = 300
_MOST_MISSES = 3
_MOST_CORNERS = 16


@dataclass(frozen=True)
class _Task:
    cell: Cell
    bits: int = _FIRST_BITS
    memories: Mapping[Path, Memory] = field(default_factory=dict)
    misses: int = 0
    depth: int = 0


@dataclass(frozen=True)
class _Attempt:
    finding: Finding
    witness: Witness
    guesser: Guesser


@dataclass
class Search:
    """`judge` has the model as a certificate will; `model` is the one as derived."""

    judge: Judge
    model: Model
    box: Cell
    proved: list[Witness] = field(default_factory=list)
    counterexample: _Attempt | None = None
    stuck: list[Cell] = field(default_factory=list)
    reason: str = ""
    cells_tried: int = 0
    _tubes: list[Used | None] = field(default_factory=list)
    _queue: list[tuple[float, int, _Task]] = field(default_factory=list)
    _solver: PointSolver = field(default_factory=PointSolver)

    @property
    def remaining(self) -> list[Cell]:
        return [*self.stuck, *(task.cell for *_, task in self._queue)]

    def run(self) -> None:
        self._queue = [(0.0, 0, _Task(self.box))]
        try:
            self._exhaust()
            if not (self.counterexample or self.remaining or is_one_branch(self.judge.model, self.proved, self._tubes)):
                self.reason = "neighbouring cells could not be shown to hold the same root"
        except Unsettled as reason:
            self.reason = str(reason)

    def _exhaust(self) -> None:
        """The cell where the claim is closest to failing goes first."""
        order, limit = count(1), MAX_CELLS
        while self._queue and self.counterexample is None and self.cells_tried < limit:
            check_deadline()
            report_progress("cells", len(self.proved), len(self.proved) + len(self._queue))
            entry = heapq.heappop(self._queue)
            try:
                with listening(None):
                    children, closeness = self._visit(entry[-1])
            except Unsettled:
                self._queue.append(entry)
                raise
            for child in children:
                heapq.heappush(self._queue, (closeness, -next(order), child))
            if self.stuck:
                limit = min(limit, self.cells_tried + _CELLS_AFTER_A_TIE)
        if self._queue and not self.reason:
            self.reason = f"{MAX_CELLS:,} cells were not enough"

    def _visit(self, task: _Task) -> tuple[list[_Task], float]:
        self.cells_tried += 1
        is_point = all(lower == upper for lower, upper in task.cell.values())
        attempt = self._at_point(task.cell, task.memories) if is_point else self._attempt(task)
        guesser = attempt.guesser
        if attempt.finding.holds:
            self.proved.append(attempt.witness)
            self._tubes.append(guesser.used.get(()))
            return [], 0
        closeness = attempt.finding.closeness
        suspects = [guesser.point] if closeness <= 0 or attempt.finding.holds is False else []
        for point in [*suspects, *(self._corners(task.cell) if task.depth == 0 and not is_point else ())]:
            if self._refutes(attempt if is_point else None, point):
                return [], 0
        misses = task.misses + 1 if guesser.failure else 0
        halves = [] if is_point or misses > _MOST_MISSES else self._halves(task, attempt)
        if not halves:
            if not is_point and any(self._refutes(None, corner) for corner in self._corners(task.cell)):
                return [], 0
            self.stuck.append(task.cell)
            self.reason = self.reason or self._why_stuck(attempt)
        memories = {**task.memories, **guesser.memories}
        bits = self._bits_after(task, attempt)
        return [_Task(half, bits, memories, misses, task.depth + 1) for half in halves], closeness

    def _attempt(self, task: _Task) -> _Attempt:
        point = {p.name: _middle(p, *task.cell[p.name], geometric=False) for p in self.model.parameters}
        fixed = {n: a for n, (a, b) in task.cell.items() if a == b and n not in map(str, self.judge.claim.varied)}
        guesser = Guesser(
            self.model,
            self._solver,
            point,
            fixed,
            task.memories,
            may_search=task.depth % 3 == 0,
            cells_tried=self.cells_tried,
        )
        result = None
        with working_precision(task.bits):
            for route in self._routes(guesser):
                finding = self.judge.judge(task.cell, route, guesser)
                if result is None or finding.holds is not None:
                    roots = {
                        p: r for p, r in guesser.roots.items() if (p[:1] == (route,)) == route.startswith("across")
                    }
                    result = _Attempt(finding, Witness(task.cell, route, task.bits, roots), replace(guesser))
                if finding.holds is not None:
                    break
                if result.guesser.last is None:
                    result = replace(result, guesser=replace(guesser))
        assert result is not None
        return result

    def _routes(self, guesser: Guesser) -> Iterator[str]:
        """Each only where it has a chance."""
        for route in self.judge.routes():
            enclosed = () in guesser.used and guesser.used[()][1].values is not None
            if route == "phases" and () in guesser.used:
                continue
            if route.startswith("across") and (
                enclosed
                or any(
                    s.value == guesser.fixed.get(s.parameter.name) and s.unknown.name == "bias"
                    for s in self.judge.model.symmetries or ()
                )
            ):
                continue
            yield route

    def _at_point(self, cell: Cell, memories: Mapping[Path, Memory]) -> _Attempt:
        """The precision rises until the claim is settled."""
        bits = _FIRST_BITS
        most = _MOST_INTEGRAL_BITS if self._has_integrals else _MOST_POINT_BITS
        while True:
            attempt = self._attempt(_Task(cell, bits, memories, depth=1))
            if attempt.finding.holds is not None or attempt.guesser.failure or bits >= most:
                return attempt
            bits, memories = min(4 * bits, most), attempt.guesser.memories

    @property
    def _has_integrals(self) -> bool:
        return bool(system_for(self.model, (), False).dimension)

    def _refutes(self, attempt: _Attempt | None, point: Mapping[str, Expr]) -> bool:
        """The root is found afresh, as `solve` would find it."""
        attempt = attempt or self._at_point({name: (value, value) for name, value in point.items()}, {})
        if attempt.finding.holds is False:
            self.counterexample = attempt
        return attempt.finding.holds is False

    def _corners(self, cell: Cell) -> Iterator[dict[str, Expr]]:
        ends = [dict.fromkeys(pair) for pair in cell.values()]
        for values in product(*ends) if math.prod(map(len, ends)) <= _MOST_CORNERS else ():
            yield dict(zip(cell, values, strict=True))

    def _bits_after(self, task: _Task, attempt: _Attempt) -> int:
        """More bits if rounding at the centre is not far below the square of the cell's relative width."""
        last = attempt.guesser.last
        narrowest = max(_shrinkage(*task.cell[name], *self.box[name]) for name in task.cell) if task.cell else 0
        noise = max(
            (magnitude_bits(b.rad()) - max(magnitude_bits(b), 0) for b in (last.noise if last else ())),
            default=-math.inf,
        )
        return min(2 * task.bits, _MOST_POINT_BITS // 8) if noise > -2 * narrowest - 16 else task.bits

    def _halves(self, task: _Task, attempt: _Attempt) -> list[Cell]:
        ranged = [p for p in self.model.parameters if task.cell[p.name][0] != task.cell[p.name][1]]
        spans = [_span(*task.cell[p.name], *self.box[p.name]) for p in ranged]
        blame = attempt.finding.blame
        usable = 0 < sum(blame.values()) < math.inf
        # An axis that is never blamed is still split once it is far wider than the rest.
        scores = [
            blame.get(p.name, 0) / sum(blame.values()) + 0.02 * span / max(spans) if usable else span
            for p, span in zip(ranged, spans, strict=True)
        ]
        parameter = ranged[max(range(len(ranged)), key=scores.__getitem__)]
        lower, upper = task.cell[parameter.name]
        if _shrinkage(lower, upper, *self.box[parameter.name]) > _NARROWEST_BITS and not parameter.integer:
            return []
        cut = _middle(parameter, lower, upper, geometric=True)
        return [{**task.cell, parameter.name: ends} for ends in ((cut + int(parameter.integer), upper), (lower, cut))]

    def _why_stuck(self, attempt: _Attempt) -> str:
        guesser = attempt.guesser
        where = ", ".join(
            f"{name} = {exact_to_float(value):.8g}"
            for name, value in guesser.point.items()
            if self.box[name][0] != self.box[name][1]
        )
        near = f" near {where}" if where else ""
        if guesser.failure:
            return f"{guesser.failure}{near}"
        if (
            guesser.last is not None
            and guesser.last.values is not None
            and all(ball.is_finite() for ball in guesser.last.values)
        ):
            return f"the two sides agree to every digit tried{near}, and could not be shown to be equal"
        return f"nothing could be enclosed{near}; the model may be singular or change phase there"


@lru_cache(maxsize=4096)
def _span(lower: Expr, upper: Expr, first: Expr, last: Expr) -> float:
    """A range's width, against its own size if it is positive."""
    a, width = exact_to_float(lower), exact_to_float(upper - lower)
    return math.log1p(width / a) if a > 0 else width / exact_to_float(last - first)


@lru_cache(maxsize=4096)
def _middle(parameter: Variable, lower: Expr, upper: Expr, geometric: bool) -> Expr:
    """A short decimal near the middle."""
    if lower == upper:
        return lower
    if parameter.integer:
        return (
            sp.Integer(math.isqrt(int(lower * upper))) if geometric and 0 < 4 * lower < upper else (lower + upper) // 2
        )
    width = magnitude_bits(enclose_exact(upper - lower, 8))
    with working_precision(int(max(magnitude_bits(enclose_exact(abs(lower) + abs(upper), 8)) - width, 0)) + 64):
        a, b = (enclose_exact(end, ctx.prec) for end in (lower, upper))
        middle, reach = (
            ((a * b).sqrt(), (a * b).sqrt() / 4) if geometric and 0 < 4 * a < b else ((a + b) / 2, (b - a) / 16)
        )
        exponent = math.floor(float(reach.log() / arb(10).log()))
        return (
            sp.Integer(int((middle / arb(10) ** exponent + 0.5).mid().floor().unique_fmpz()))
            * sp.Integer(10) ** exponent
        )


@lru_cache(maxsize=4096)
def _shrinkage(lower: Expr, upper: Expr, first: Expr, last: Expr) -> float:
    """By how many bits a range is narrower than the box's."""
    return 0.0 if lower == upper else -magnitude_bits(enclose_exact((upper - lower) / (last - first), 8))
