"""Branch and bound below one cell: settle it, find a point where the claim is false, or split it."""

import heapq
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product

import sympy as sp
from flint import arb, ctx
from sympy import Expr

from derive.model import Model, Variable
from numerics.backends.lambdify import enclose_exact, exact_to_float
from numerics.backends.precision import magnitude_bits, working_precision
from numerics.monitor import check_deadline, listening
from numerics.proofs.cells import Cell
from numerics.proofs.certificate import Witness
from numerics.proofs.judge import Finding, Judge
from numerics.proofs.outcomes import Path
from numerics.solvers.point import PointSolver
from numerics.solvers.system import system_for
from numerics.verification.guessing import Guesser, Memory

_FIRST_BITS, _MOST_POINT_BITS, _MOST_INTEGRAL_BITS = 64, 2**14, 2**9
_NARROWEST_BITS = 150
_MOST_MISSES = 3
_MOST_CORNERS = 16


@dataclass(frozen=True)
class Task:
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
class Progress:
    """What a search has found so far."""

    queue: list[tuple[float, int, Task]] = field(default_factory=list)
    proved: list[Witness] = field(default_factory=list)
    counterexample: tuple[Finding, Witness] | None = None
    stuck: list[Cell] = field(default_factory=list)
    reason: str = ""
    cells_tried: int = 0
    _pushed: int = 0

    @property
    def remaining(self) -> list[Cell]:
        return [*self.stuck, *(task.cell for *_, task in self.queue)]

    def push(self, closeness: float, task: Task) -> None:
        """The cell where the claim is closest to failing goes first, and of equals the newest."""
        self._pushed += 1
        heapq.heappush(self.queue, (closeness, -self._pushed, task))


@dataclass
class Explorer:
    """`judge` has the model as a certificate will; `model` is the one as derived."""

    judge: Judge
    model: Model
    box: Cell
    _solver: PointSolver = field(default_factory=PointSolver)
    _found: Progress = field(default_factory=Progress)

    def explore(self, order: tuple[Task, int, int]) -> Progress:
        """From one cell, with so many tried before it, try up to so many more."""
        first, before, budget = order
        self._found = found = Progress(cells_tried=before)
        found.push(0, first)
        while found.queue and not (found.counterexample or found.stuck) and found.cells_tried < before + budget:
            check_deadline()
            with listening(None):
                children, closeness = self._visit(heapq.heappop(found.queue)[-1])
            for child in children:
                found.push(closeness, child)
        return found

    def _visit(self, task: Task) -> tuple[list[Task], float]:
        self._found.cells_tried += 1
        is_point = all(lower == upper for lower, upper in task.cell.values())
        if task.depth == 0 and not is_point and any(self._refutes(None, corner) for corner in self._corners(task.cell)):
            return [], 0
        attempt = self._at_point(task.cell, task.memories) if is_point else self._attempt(task)
        guesser = attempt.guesser
        if attempt.finding.holds:
            self._found.proved.append(attempt.witness)
            return [], 0
        closeness = attempt.finding.closeness
        if (closeness <= 0 or attempt.finding.holds is False) and self._refutes(
            attempt if is_point else None, guesser.point
        ):
            return [], 0
        misses = task.misses + 1 if guesser.failure else 0
        halves = [] if is_point or misses > _MOST_MISSES else self._halves(task, attempt)
        if not halves:
            if not is_point and any(self._refutes(None, corner) for corner in self._corners(task.cell)):
                return [], 0
            self._found.stuck.append(task.cell)
            self._found.reason = self._why_stuck(attempt)
        memories = {**task.memories, **guesser.memories}
        bits = self._bits_after(task, attempt)
        return [Task(half, bits, memories, misses, task.depth + 1) for half in halves], closeness

    def _attempt(self, task: Task) -> _Attempt:
        point = {p.name: _middle(p, *task.cell[p.name], geometric=False) for p in self.model.parameters}
        fixed = {n: a for n, (a, b) in task.cell.items() if a == b and n not in map(str, self.judge.claim.varied)}
        guesser = Guesser(
            self.model,
            self._solver,
            point,
            fixed,
            task.memories,
            may_search=task.depth % 3 == 0,
            cells_tried=self._found.cells_tried,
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
            if route.startswith("across") and enclosed:
                continue
            yield route

    def _at_point(self, cell: Cell, memories: Mapping[Path, Memory]) -> _Attempt:
        """The precision rises until the claim is settled."""
        bits = _FIRST_BITS
        most = _MOST_INTEGRAL_BITS if self._has_integrals else _MOST_POINT_BITS
        while True:
            attempt = self._attempt(Task(cell, bits, memories, depth=1))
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
            self._found.counterexample = attempt.finding, attempt.witness
        return attempt.finding.holds is False

    def _corners(self, cell: Cell) -> Iterator[dict[str, Expr]]:
        ends = [dict.fromkeys(pair) for pair in cell.values()]
        for values in product(*ends) if math.prod(map(len, ends)) <= _MOST_CORNERS else ():
            yield dict(zip(cell, values, strict=True))

    def _bits_after(self, task: Task, attempt: _Attempt) -> int:
        """More bits if rounding at the centre is not far below the square of the cell's relative width."""
        last = attempt.guesser.last
        narrowest = max(_shrinkage(*task.cell[name], *self.box[name]) for name in task.cell) if task.cell else 0
        noise = max(
            (magnitude_bits(b.rad()) - max(magnitude_bits(b), 0) for b in (last.noise if last else ())),
            default=-math.inf,
        )
        return min(2 * task.bits, _MOST_POINT_BITS // 8) if noise > -2 * narrowest - 16 else task.bits

    def _halves(self, task: Task, attempt: _Attempt) -> list[Cell]:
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
            abs(attempt.finding.closeness) < 1e-20
            and guesser.last is not None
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
