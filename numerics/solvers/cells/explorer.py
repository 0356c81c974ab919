"""The branch and bound of `verify`: prove a claim on a cell, find a point where the claim is false, or halve the cell.

A claim is a comparison such as "error < 1/4" of a model's outputs, which depend on the root of its equations. It must
hold for all parameters in given ranges. A *cell* is a box of parameters: a pair of exact ends for each. The proof
checker's `Judge` encloses the root and the outputs over a cell in interval arithmetic, and reports a `Finding`: the
claim holds on all of the cell, fails on all of it, or is unsettled. Enclosures tighten as cells shrink, which is why an
unsettled cell is halved. The cut favours the parameter that is most to blame for their width.

The judge needs a guess of the root, which a `Guesser` supplies. A half starts from its parent's *memories*: the root
that was found on the larger cell, and its derivatives in the parameters.

The cell where the claim is closest to failing is taken first, so that a counterexample is found early. Its *closeness*
is the margin by which the claim holds at its parent's centre. A cell is *stuck* if it is unsettled and halving cannot
help; the claim then cannot be proved.
"""

import heapq
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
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
from numerics.solvers.cells.choosing import settled
from numerics.solvers.cells.curved import needs_two_cuts
from numerics.solvers.cells.guessing import Guesser, Memory
from numerics.solvers.cells.splitting import halves, middle, shrinkage
from numerics.solvers.cells.ties import TieSearch
from numerics.solvers.coordinates import Precision
from numerics.solvers.point import PointSolver
from numerics.solvers.system import system_for
from numerics.support.progress import listening
from numerics.support.time_limit import check_deadline

# The working precision: at first, and at most on a cell, at a single point, and at a point with integrals.
_FIRST_BITS = 64
_MOST_CELL_BITS = 2**11
_MOST_POINT_BITS = 2**14
_MOST_INTEGRAL_BITS = 2**9
_FIRST_NESTED_BITS = 40
_MOST_NESTED_BITS = 160
"""The same for integrals that nest, whose cost grows as a power of the precision."""
_MOST_MISSES = 3
"""A cell is not halved again once no root was found on more than this many nested cells in a row."""
_MOST_CORNERS = 16
"""A cell with more corners has none of them tried as a counterexample."""
_SEARCH_EVERY = 3
"""The costly search for a root across a phase boundary is made only at every third depth."""
_TIE = 1e-20
"""A margin below this is reported as a tie."""


@dataclass(frozen=True)
class Task:
    """A cell that waits to be tried.

    Attributes:
        bits: The working precision to try it at.
        memories: What larger cells found of the roots. A root's `Path` is () for the model, or names a boundary.
        misses: On how many of those cells in a row no root was found.
        depth: How often the whole box was halved to give this cell.
    """

    cell: Cell
    bits: int
    memories: Mapping[Path, Memory] = field(default_factory=dict)
    misses: int = 0
    depth: int = 0


@dataclass(frozen=True)
class _Attempt:
    """One try at a cell: the judge's finding, and the guesser that proposed the roots."""

    finding: Finding
    guesser: Guesser

    @property
    def outcome(self) -> Outcome | None:
        """The checker's outcome for the model's own root if there is one, and otherwise for the last root tried."""
        outcomes = self.guesser.outcomes
        return outcomes.get((), next(reversed(outcomes.values()), None))


@dataclass
class Progress:
    """What a search has found so far.

    Attributes:
        queue: A heap of the cells still to try, as (closeness, a tie-breaker, task).
        proved: The findings of the cells on which the claim holds.
        reason: Why the search cannot end in a proof, or "".
    """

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
        """Queue a cell. The least `closeness`, which is the claim's margin, goes first, and of equals the newest."""
        self._pushed += 1
        heapq.heappush(self.queue, (closeness, -self._pushed, task))


@dataclass
class Explorer:
    """The search for one claim on the whole `box`.

    `judge` has the claim, and the model as a certificate will hold it. `model` is the model as derived, which knows how
    to find its roots.
    """

    judge: Judge
    model: Model
    box: Cell
    _solver: PointSolver = field(default_factory=PointSolver)
    _found: Progress = field(default_factory=Progress)

    @cached_property
    def _is_nested(self) -> bool:
        return system_for(self.model, Precision.FIXED).dimension > 1

    @cached_property
    def _ties(self) -> TieSearch:
        return TieSearch(self.judge, self.box, self._afresh)

    def _afresh(self) -> Guesser:
        return Guesser(self.model, {}, self.first_bits, self._solver)

    @property
    def first_bits(self) -> int:
        return _FIRST_NESTED_BITS if self._is_nested else _FIRST_BITS

    def explore(self, order: tuple[Task, int, int]) -> Progress:
        """Try one cell, then its halves, their halves and so on, and return what was found.

        `order` has three entries: the cell's task, the number of cells that the whole search has tried so far, and the
        most cells that this call may try. Any cell that is still waiting at the end is in the result's queue.
        """
        first, before, budget = order
        found = Progress(cells_tried=before)
        self._found = found
        found.push(0, first)
        while found.queue and not (found.counterexample or found.stuck) and found.cells_tried < before + budget:
            check_deadline()
            _, _, task = heapq.heappop(found.queue)
            with listening(None):  # no progress is shown for a single root
                children, closeness = self._visit(task)
            for child in children:
                found.push(closeness, child)
        return found

    def _visit(self, task: Task) -> tuple[list[Task], float]:
        """Try one cell and record what is found. Gives its halves, if it needs any, and their closeness."""
        self._found.cells_tried += 1
        is_point = all(lower is upper for lower, upper in task.cell.values())
        if task.depth == 0 and not is_point and any(map(self._refutes, self._suspects())):
            return [], 0
        attempt = self._at_point(task.cell, task.memories) if is_point else self._attempt(task)
        finding = attempt.finding
        guesser = attempt.guesser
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
        parts = []
        if misses <= _MOST_MISSES:
            parts = self._ties.halves(finding) or self._parts(task.cell, attempt)
        if not parts:
            if not is_point and any(map(self._refutes, self._corners(task.cell))):
                return [], 0
            self._found.stuck.append(task.cell)
            self._found.reason = self._why_stuck(task.cell, attempt)
        memories = {**task.memories, **guesser.memories}
        bits = self._bits_after(task, attempt)
        return [Task(part, bits, memories, misses, task.depth + 1) for part in parts], closeness

    def _parts(self, cell: Cell, attempt: _Attempt) -> list[Cell]:
        """The cell's halves, or its quarters if the halves are not worth a try."""
        blame = blame_for(attempt.finding)
        parts = halves(self.judge.model, cell, self.box, blame)
        if not parts or not needs_two_cuts(attempt.outcome, blame.values()):
            return parts
        blame = {name: share if parts[0][name] == cell[name] else share / 2 for name, share in blame.items()}
        return [quarter for part in parts for quarter in halves(self.judge.model, part, self.box, blame) or [part]]

    def _attempt(self, task: Task, exactly: bool = False) -> _Attempt:
        may_search = task.depth % _SEARCH_EVERY == 0
        tried = self._found.cells_tried
        guesser = Guesser(self.model, task.memories, task.bits, self._solver, may_search, tried, exactly)
        finding = settled(self.judge, task.cell, guesser)
        if finding.holds is None:
            finding = self._ties.from_edges(finding, guesser)
        return _Attempt(finding, guesser)

    def _at_point(self, cell: Cell, memories: Mapping[Path, Memory]) -> _Attempt:
        """Try a single point at rising precision. After the first try, exact values go into the formulas."""
        bits = self.first_bits
        while True:
            attempt = self._attempt(Task(cell, bits, memories, depth=1), exactly=bits > self.first_bits)
            has_integrals = any(outcome.prepared.encloser.dimension for outcome in attempt.guesser.outcomes.values())
            most = _MOST_INTEGRAL_BITS if has_integrals else _MOST_POINT_BITS
            if self._is_nested:
                most = _MOST_NESTED_BITS
            if attempt.finding.holds is not None or attempt.guesser.failure or bits >= most:
                return attempt
            bits = min(4 * bits, most)
            memories = attempt.guesser.memories

    def _refutes(self, point: Mapping[str, Term]) -> bool:
        """Whether the claim is proved false at a point, which is then recorded as the counterexample."""
        cell = {name: (value, value) for name, value in point.items()}
        if interior(self.judge.model, cell) is None:  # an end such as lambda = 0 has its own equations and search
            return False
        finding = self._at_point(cell, memories={}).finding  # the root is found afresh, as `solve` would find it
        if finding.holds is not False:
            return False
        self._found.counterexample = finding
        return True

    def _centre(self, cell: Cell) -> dict[str, Term]:
        return {p.name: middle(*cell[p.name], p.integer, geometric=False) for p in self.judge.model.parameters}

    def _suspects(self) -> Iterator[dict[str, Term]]:
        """The points of the box at which a claim is likeliest to fail, or a strict one to be an equality."""
        corners = list(self._corners(self.box))
        yield from corners
        for point in self._ties.special_points(with_faces=not corners):
            yield {name: value for name, (value, _) in point.items()}

    def _corners(self, cell: Cell) -> Iterator[dict[str, Term]]:
        distinct_ends = [dict.fromkeys(pair) for pair in cell.values()]
        if math.prod(map(len, distinct_ends)) <= _MOST_CORNERS:
            for values in product(*distinct_ends):
                yield dict(zip(cell, values, strict=True))

    def _bits_after(self, task: Task, attempt: _Attempt) -> int:
        """The precision for a cell's halves.

        A cell of relative width w has bounds that are loose by about w². The precision doubles if the relative rounding
        error is above 2⁻¹⁶·w², since halving would soon gain nothing. The margin of 16 bits is a heuristic.
        """
        narrowest = max((shrinkage(*task.cell[name], *self.box[name]) for name in task.cell), default=0)
        balls = () if attempt.outcome is None else attempt.outcome.enclosure.noise
        noise_bits = max((magnitude_bits(b.rad()) - max(magnitude_bits(b), 0) for b in balls), default=-math.inf)
        if noise_bits > -2 * narrowest - 16:
            return min(2 * task.bits, _MOST_CELL_BITS)
        return task.bits

    def _why_stuck(self, cell: Cell, attempt: _Attempt) -> str:
        """The message for a stuck cell, which says where it is."""
        fixed = {name for name, (lower, upper) in self.box.items() if lower is upper}
        ranged = {name: value for name, value in self._centre(cell).items() if name not in fixed}
        where = ", ".join(f"{name} = {float(enclose_to(value, 53)):.8g}" for name, value in ranged.items())
        near = f" near {where}" if where else ""
        outcome = attempt.outcome
        if attempt.guesser.failure:
            return f"{attempt.guesser.failure}{near}"
        if outcome is None or outcome.enclosure.values is None:
            return f"nothing could be enclosed{near}; the model may be singular or change phase there"
        if not outcome.is_solved or not all(outcome.exists(asked.needs) for asked in outcome.prepared.asked):
            return f"a part of the claim or of the model could not be shown to exist{near}"
        if abs(closeness_of(attempt.finding)) < _TIE:
            return f"the two sides agree to every digit tried{near}, and could not be shown to be equal"
        return f"nothing could be enclosed{near}; the model may be singular or change phase there"
