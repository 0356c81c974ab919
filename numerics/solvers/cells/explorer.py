"""Branch and bound below one cell: settle it, find a point where the claim is false, or split it."""

import heapq
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product

from derive.model import Model
from derive.terms.balls import enclose_to
from derive.terms.precision import magnitude_bits
from derive.terms.term import Term
from numerics.proofs.cells import Cell
from numerics.proofs.certificate import interior
from numerics.proofs.judge import Finding, Judge
from numerics.proofs.sites import Outcome, Path
from numerics.solvers.cells.advice import blame_for, closeness_of
from numerics.solvers.cells.guessing import Guesser, Memory, first_settled
from numerics.solvers.cells.splitting import halves, middle, shrinkage
from numerics.solvers.point import PointSolver
from numerics.support.progress import listening
from numerics.support.time_limit import check_deadline

_FIRST_BITS, _MOST_POINT_BITS, _MOST_INTEGRAL_BITS = 64, 2**14, 2**9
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
    guesser: Guesser

    @property
    def outcome(self) -> Outcome | None:
        """That of the model's own root if there is one, and otherwise the last."""
        outcomes = self.guesser.outcomes
        return outcomes.get((), next(reversed(outcomes.values()), None))


@dataclass
class Progress:
    """What a search has found so far."""

    queue: list[tuple[float, int, Task]] = field(default_factory=list)
    proved: list[Finding] = field(default_factory=list)
    counterexample: Finding | None = None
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
        is_point = all(lower is upper for lower, upper in task.cell.values())
        if task.depth == 0 and not is_point and any(map(self._refutes, self._corners(task.cell))):
            return [], 0
        attempt = self._at_point(task.cell, task.memories) if is_point else self._attempt(task)
        finding, guesser = attempt.finding, attempt.guesser
        if finding.holds:
            self._found.proved.append(finding)
            return [], 0
        if is_point and finding.holds is False:
            self._found.counterexample = finding
            return [], 0
        closeness = closeness_of(finding)
        if not is_point and closeness <= 0 and self._refutes(self._centre(task.cell)):
            return [], 0
        misses = task.misses + 1 if guesser.failure else 0
        parts = [] if misses > _MOST_MISSES else halves(self.judge.model, task.cell, self.box, blame_for(finding))
        if not parts:
            if not is_point and any(map(self._refutes, self._corners(task.cell))):
                return [], 0
            self._found.stuck.append(task.cell)
            self._found.reason = self._why_stuck(task.cell, attempt)
        memories, bits = {**task.memories, **guesser.memories}, self._bits_after(task, attempt)
        return [Task(part, bits, memories, misses, task.depth + 1) for part in parts], closeness

    def _attempt(self, task: Task, exactly: bool = False) -> _Attempt:
        tried, may_search = self._found.cells_tried, task.depth % 3 == 0
        guesser = Guesser(self.model, task.memories, task.bits, self._solver, may_search, tried, exactly)
        return _Attempt(first_settled(self.judge, task.cell, self._methods(guesser), guesser), guesser)

    def _methods(self, guesser: Guesser) -> Iterator[str]:
        """Each only where it has a chance."""
        for method, crossing in self.judge.methods().items():
            own = guesser.outcomes.get(())
            if own is None or (crossing is not None and own.enclosure.values is None):
                yield method

    def _at_point(self, cell: Cell, memories: Mapping[Path, Memory]) -> _Attempt:
        """The precision rises until the claim is settled. After the first try, exact values go into the formulas."""
        bits = _FIRST_BITS
        while True:
            attempt = self._attempt(Task(cell, bits, memories, depth=1), exactly=bits > _FIRST_BITS)
            has_integrals = any(outcome.prepared.encloser.dimension for outcome in attempt.guesser.outcomes.values())
            most = _MOST_INTEGRAL_BITS if has_integrals else _MOST_POINT_BITS
            if attempt.finding.holds is not None or attempt.guesser.failure or bits >= most:
                return attempt
            bits, memories = min(4 * bits, most), attempt.guesser.memories

    def _refutes(self, point: Mapping[str, Term]) -> bool:
        """The root is found afresh, as `solve` would find it. An end that has a model of its own is left to that."""
        cell = {name: (value, value) for name, value in point.items()}
        if interior(self.judge.model, cell) is None or (finding := self._at_point(cell, {}).finding).holds is not False:
            return False
        self._found.counterexample = finding
        return True

    def _centre(self, cell: Cell) -> dict[str, Term]:
        return {p.name: middle(*cell[p.name], p.integer, geometric=False) for p in self.judge.model.parameters}

    def _corners(self, cell: Cell) -> Iterator[dict[str, Term]]:
        ends = [dict.fromkeys(pair) for pair in cell.values()]
        for values in product(*ends) if math.prod(map(len, ends)) <= _MOST_CORNERS else ():
            yield dict(zip(cell, values, strict=True))

    def _bits_after(self, task: Task, attempt: _Attempt) -> int:
        """More bits if rounding at the centre is not far below the square of the cell's relative width."""
        narrowest = max((shrinkage(*task.cell[name], *self.box[name]) for name in task.cell), default=0)
        balls = () if attempt.outcome is None else attempt.outcome.enclosure.noise
        noise = max((magnitude_bits(b.rad()) - max(magnitude_bits(b), 0) for b in balls), default=-math.inf)
        return min(2 * task.bits, _MOST_POINT_BITS // 8) if noise > -2 * narrowest - 16 else task.bits

    def _why_stuck(self, cell: Cell, attempt: _Attempt) -> str:
        ranged = {
            name: value for name, value in self._centre(cell).items() if self.box[name][0] is not self.box[name][1]
        }
        where = ", ".join(f"{name} = {float(enclose_to(value, 53)):.8g}" for name, value in ranged.items())
        near, outcome = f" near {where}" if where else "", attempt.outcome
        if attempt.guesser.failure:
            return f"{attempt.guesser.failure}{near}"
        if outcome is None or outcome.enclosure.values is None:
            return f"nothing could be enclosed{near}; the model may be singular or change phase there"
        if not outcome.is_solved or not all(outcome.exists(asked.needs) for asked in outcome.prepared.asked):
            return f"a part of the claim or of the model could not be shown to exist{near}"
        if abs(closeness_of(attempt.finding)) < 1e-20:
            return f"the two sides agree to every digit tried{near}, and could not be shown to be equal"
        return f"nothing could be enclosed{near}; the model may be singular or change phase there"
