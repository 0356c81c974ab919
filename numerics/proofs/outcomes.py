"""The phases that a cell may meet, and what holds in each."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import product

from flint import arb

from derive.terms.balls import ALLOWED, NULL, enclose, signs_of_ball
from derive.terms.precision import working_precision
from derive.terms.term import NAN, Term, symbol
from numerics.proofs.cells import Cell
from numerics.proofs.enclosures import Encloser, Root
from numerics.proofs.sites import Outcome, Path, Question, Site, attempt
from numerics.proofs.stored import Crossing, Phase, Stored

Proposer = Callable[[Site], Root | None]
"""Gives a root to try, from a search or from a certificate."""


class Open(Exception):
    """The cell is open. `outcome` is the attempt that left a `doubt`; `ranged` must be single values."""

    def __init__(self, outcome: Outcome | None = None, doubt: Term | None = None, ranged: tuple[str, ...] = ()) -> None:
        self.outcome, self.doubt, self.ranged = outcome, doubt, ranged


def _outputs(model: Stored, names: Hashable) -> list[Term]:
    return list(model.outputs.values()) if names is None else [model.outputs[str(names)]]


def output_values(outcome: Outcome) -> dict[str, arb | None]:
    """Of a point or a boundary. One is nan if the model leaves it undefined, and None if it is not shown to exist."""
    model, name = outcome.site.model, outcome.site.question.subject
    named = zip(model.outputs if name is None else [str(name)], outcome.prepared.asked, strict=True)
    return {name: arb.nan() if model.outputs[name] is NAN else outcome.value(asked) for name, asked in named}


@dataclass(frozen=True)
class Inquiry:
    """The work on one cell. `roots` records what was proposed and used, which is all that a certificate must keep."""

    cell: Cell
    bits: int
    propose: Proposer
    kind: type[Encloser] = Encloser
    roots: dict[Path, Root] = field(default_factory=dict)

    def solve(self, model: Stored, path: Path, question: Question, crossing: Crossing | None = None) -> Outcome:
        site = Site(model, path, tuple(self.cell[p.name] for p in model.parameters), question, crossing, self.kind)
        if ranged := model.counted - dict(site.fixed).keys():
            raise Open(ranged=tuple(name.value for name in ranged))
        root = self.propose(site)
        outcome = None if root is None else attempt(site, root)
        if root is None or outcome is None or not outcome.is_solved:
            raise Open(outcome)
        if root.centre or root.exact is not None:
            self.roots[path] = root
        return outcome

    def solve_in(self, model: Stored, phase: Phase | None, path: Path, question: Question) -> Outcome | None:
        """None if there is no solution in that phase."""
        if phase is not None and phase.closed_form is not None:
            return self.solve(phase.closed_form, (*path, f"in {phase.name}"), question)
        return self.solve(model, path, question) if phase is None or phase.kind == "equations" else None

    def in_each_phase(self, model: Stored, path: Path, question: Question) -> Iterator[Outcome | None]:
        for phase in self.phases(model, path, question.varied)[0] if model.phases else [None]:
            yield self.solve_in(model, phase, path, question)

    def phases(
        self, model: Stored, path: Path = (), varied: frozenset[Term] = frozenset()
    ) -> tuple[list[Phase], bool, dict[str, arb]]:
        """Those that are not ruled out, whether they are also proved to hold, and the boundaries.

        For a derivative, the cell must be inside one phase and off its edge.
        """
        options = [self._boundary(model.boundaries[name], (*path, name)) for name in model.boundaries]
        moving, possible, is_sure = varied and varied | set(map(symbol, model.boundaries)), [], True
        with working_precision(self.bits):
            ranges = {
                p.symbol: enclose(self.cell[p.name][0]).union(enclose(self.cell[p.name][1])) for p in model.parameters
            }
            # A boundary may be finite in one of its own phases and infinite in another, so those are kept apart.
            for phase, boundaries in product(model.phases, product(*options)):
                balls = ranges | dict(zip(map(symbol, model.boundaries), boundaries, strict=True))
                found = [(r, signs_of_ball(*(enclose(side, balls) for side in r.args))) for r in phase.relations]
                if all(signs & ALLOWED[r.op] for r, signs in found):
                    if any(r.symbols & moving and not signs <= ALLOWED[r.op] - NULL for r, signs in found):
                        raise Open
                    is_sure &= all(signs <= ALLOWED[r.op] for r, signs in found)
                    possible += [phase] * (phase not in possible)
        if not possible:
            raise Open
        return possible, is_sure, {name: balls[0] for name, balls in zip(model.boundaries, options, strict=True)}

    def _boundary(self, model: Stored, path: Path) -> list[arb]:
        if model.unknowns and not model.is_unique:
            raise Open
        outcomes = self.in_each_phase(model, path, Question(_outputs, path[-1]))
        balls = [None if outcome is None else output_values(outcome)[path[-1]] for outcome in outcomes]
        if any(ball is None or ball.is_nan() for ball in balls):
            raise Open
        return balls

    def sole_phase(self, model: Stored) -> tuple[Phase | None, dict[str, arb]]:
        """The phase that is proved to hold on the whole cell, and the boundaries."""
        if not model.phases:
            return None, {}
        possible, is_sure, boundaries = self.phases(model)
        if len(possible) > 1 or not is_sure:
            raise Open
        return possible[0], boundaries

    def at_point(self, model: Stored, only: str | None = None) -> tuple[Phase | None, dict[str, arb], Outcome | None]:
        """The phase, the boundaries and the outputs' outcome, from which every certified number is taken."""
        phase, boundaries = self.sole_phase(model)
        return phase, boundaries, self.solve_in(model, phase, (), Question(_outputs, only))
