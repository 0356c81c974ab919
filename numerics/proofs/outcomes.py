"""The phases that a cell (a box of parameter values) may meet, and the proved root in each of them.

A model's outputs, such as an estimator's limiting test error, are formulas in a root of its equations. To prove digits
or a claim about them, the checker must know which equations apply, and enclose their root for all parameters in the
cell. A phase is a region of the parameters in which the model's answer comes from its equations, or from a closed form,
or does not exist. It is defined by relations such as delta < delta_star, which compares the samples per feature with a
threshold. A boundary such as delta_star is the output of a model of its own, which may have phases too.

An `Inquiry` encloses each boundary on the cell in a ball (an interval of Arb's), and drops the phases whose relations
fail. In each phase that is left it asks for an approximate root and tests it by Krawczyk's interval test, which proves
that exactly one true root lies in a small box round it. The result is an `Outcome`, which encloses the quantities that
a `Question` asks for. Whatever cannot be shown raises `Open`. `judge` decides claims from these outcomes, and certified
digits come from `Inquiry.at_point`.

For example, let the cell be delta in 3..4, and let delta_star be enclosed near 3.7. Neither delta < delta_star nor its
opposite is ruled out, so both phases are examined. On the cell 1..2 only the first is.

A path names a system of equations: `()` is the model's own, and each further name leads to a model inside it, as
`("delta_star",)` does to that boundary's. A `Site` is one such system on one cell, with the question that is asked of
it.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from flint import arb

from derive.terms.algebra import Simplifier
from derive.terms.balls import ALLOWED, NULL, enclose, signs_of_ball
from derive.terms.existence import Existence
from derive.terms.identities import truth
from derive.terms.precision import working_precision
from derive.terms.term import NAN, Term, symbol
from numerics.proofs.cells import Cell
from numerics.proofs.enclosures import Encloser, Root
from numerics.proofs.no_root import has_no_root
from numerics.proofs.sites import Outcome, Path, Question, Site, attempt
from numerics.proofs.stored import Crossing, Phase, Stored

Proposer = Callable[[Site], Root | None]
"""Gives a root to try, from a search or from a certificate."""


class Open(Exception):
    """The cell is not settled. The fields tell a search what stood in the way.

    `outcome` is the attempt that failed, and `doubt` is the comparison that it could show neither true nor false.
    `ranged` names any whole-number parameters that have a range on the cell, though a formula such as a factorial needs
    their exact values.
    """

    def __init__(self, outcome: Outcome | None = None, doubt: Term | None = None, ranged: tuple[str, ...] = ()) -> None:
        self.outcome = outcome
        self.doubt = doubt
        self.ranged = ranged


class Phases(NamedTuple):
    """What a cell's boundaries show."""

    possible: list[Phase]
    """The phases that are not ruled out."""
    is_sure: bool
    """Whether every test of a phase was decided: its relations were shown to hold on the whole cell, or one to fail."""
    boundaries: dict[str, arb]
    """A ball for each boundary, from the first of its own phases that the cell may meet."""


def _outputs(model: Stored, only: Hashable) -> list[Term]:
    """The formulas of all the outputs, or of the one that `only` names."""
    return list(model.outputs.values()) if only is None else [model.outputs[str(only)]]


def output_values(outcome: Outcome) -> dict[str, arb | None]:
    """The outputs that were asked for: nan if the model leaves one undefined, and None if it is not shown to exist."""
    model = outcome.site.model
    # For a question about outputs, the `subject` is the name of one output, or None for all.
    only = outcome.site.question.subject
    named = zip(model.outputs if only is None else [str(only)], outcome.prepared.asked, strict=True)
    return {name: arb.nan() if model.outputs[name] is NAN else outcome.value(asked) for name, asked in named}


@dataclass(frozen=True)
class Inquiry:
    """The work on one cell.

    Attributes:
        cell: The two ends of each parameter.
        bits: The working precision.
        propose: The source of approximate roots.
        kind: The class that encloses a root. A subclass may only estimate, and then nothing is proved.
        roots: The proposals that passed, which are all that a certificate must keep.
    """

    cell: Cell
    bits: int
    propose: Proposer
    kind: type[Encloser] = Encloser
    roots: dict[Path, Root] = field(default_factory=dict)

    def solve(self, model: Stored, path: Path, question: Question, crossing: Crossing | None = None) -> Outcome:
        """Ask for an approximate root of the model on the cell, and test it. Raise `Open` unless it passes.

        A `crossing` is another form of the equations, which stays smooth across a boundary at which the weights vanish.
        """
        site = Site(model, path, tuple(self.cell[p.name] for p in model.parameters), question, crossing, self.kind)
        if ranged := model.counted - dict(site.fixed).keys():
            raise Open(ranged=tuple(name.value for name in ranged))
        root = self.propose(site)
        outcome = None if root is None else attempt(site, root)
        if root is None or outcome is None or not outcome.is_solved:
            raise Open(outcome)
        if root.centre or root.exact is not None or root.is_curved:  # otherwise a closed form has nothing to keep
            self.roots[path] = root
        return outcome

    def solve_in(self, model: Stored, phase: Phase | None, path: Path, question: Question) -> Outcome | None:
        """The outcome in one phase, or None if that phase has no solution."""
        if phase is None or phase.kind == "equations":
            return self.solve(model, path, question)
        if phase.closed_form is not None:
            return self.solve(phase.closed_form, (*path, f"in {phase.name}"), question)
        if phase.kind == "handover":  # `methods` solves the system that takes over
            raise Open
        return None

    def in_each_phase(self, model: Stored, path: Path, question: Question) -> Iterator[Outcome | None]:
        """The outcome in each phase that is not ruled out, with None for a phase that has no solution."""
        if not model.phases:
            yield self._solve_if_it_can_be(model, path, question)
            return
        for phase in self.phases(model, path, question.varied).possible:
            yield self.solve_in(model, phase, path, question)

    def _solve_if_it_can_be(self, model: Stored, path: Path, question: Question) -> Outcome | None:
        """The outcome for a model with no phases, or None if its equations are shown to have no root."""
        try:
            return self.solve(model, path, question)
        except Open:
            if has_no_root(model, self.cell):
                return None
            raise

    def phases(self, model: Stored, path: Path = (), varied: frozenset[Term] = frozenset()) -> Phases:
        """The phases that the boundaries do not rule out.

        For a derivative in some `varied` parameters, the cell must be inside one phase and off its edge. No
        boundary may jump there, since the phase could then change without an edge being reached.
        """
        # A boundary may be finite in one of its own phases and infinite in another, so those values are kept apart.
        options = [self._boundary(model.boundaries[name], (*path, name), varied) for name in model.boundaries]
        names = list(map(symbol, model.boundaries))
        moving = varied | set(names) if varied else varied
        possible: list[Phase] = []
        is_sure = True
        with working_precision(self.bits):
            ranges = {parameter.symbol: self._range_of(parameter.name) for parameter in model.parameters}
            for phase, values in product(model.phases, product(*options)):
                holds = _holds_on(phase, ranges | dict(zip(names, values, strict=True)), moving)
                if holds is False:
                    continue
                is_sure = is_sure and holds is True
                if phase not in possible:
                    possible.append(phase)
        if not possible:
            raise Open
        return Phases(
            possible, is_sure, {name: balls[0] for name, balls in zip(model.boundaries, options, strict=True)}
        )

    def _range_of(self, name: str) -> arb:
        lower, upper = self.cell[name]
        return enclose(lower).union(enclose(upper))

    def _boundary(self, model: Stored, path: Path, varied: frozenset[Term]) -> list[arb]:
        """A boundary's value on the cell, in each of its own phases that the cell may meet.

        It is also shown to be continuous in the `varied` parameters.
        """
        if model.unknowns and not model.is_unique:  # a root that may not be the only one does not define a boundary
            raise Open
        own = varied & {parameter.symbol for parameter in model.parameters}
        outcomes = self.in_each_phase(model, path, Question(_outputs, path[-1], own, marks_a_phase=bool(own)))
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
        """Return the one phase that holds, the boundaries, and the outcome with the outputs (or `only` one).

        Every certified number is taken from here. The outcome is None if the phase has no solution.
        """
        phase, boundaries = self.sole_phase(model)
        return phase, boundaries, self.solve_in(model, phase, (), Question(_outputs, only))


def _holds_on(phase: Phase, balls: dict[Term, arb], moving: frozenset[Term]) -> bool | None:
    """Whether a phase's relations all hold on the balls, or one fails on them; None if neither is shown.

    A derivative need not exist on the edge of a phase. So unless the phase is ruled out, each relation in a `moving`
    symbol, which is one that changes as the derivative is taken, must hold strictly and be off its jumps. Otherwise
    `Open` is raised.
    """
    # Each relation with the signs that left - right may have. `ALLOWED` has the signs that make it true, and `NULL` is
    # the set of the sign 0.
    found = [
        (relation, signs_of_ball(*(enclose(side, balls) for side in relation.args))) for relation in phase.relations
    ]
    if not all(signs & ALLOWED[relation.op] for relation, signs in found):
        return False
    if any(relation.symbols & moving and not signs <= ALLOWED[relation.op] - NULL for relation, signs in found):
        raise Open
    if any(_may_jump(side, balls, moving) for relation in phase.relations for side in relation.args):
        raise Open
    return True if all(signs <= ALLOWED[relation.op] for relation, signs in found) else None


def _may_jump(formula: Term, balls: dict[Term, arb], moving: frozenset[Term]) -> bool:
    """Whether a formula is not shown to be off its jumps in the `moving` symbols, on the balls."""
    if not formula.symbols & moving:
        return False

    def decide(leaf: Term) -> bool | None:
        signs = signs_of_ball(enclose(leaf.args[0], balls))
        if signs <= leaf.value:
            return True
        return None if signs & leaf.value else False

    simplify = Simplifier()
    return truth(Existence(simplify).off_jumps(simplify(formula), moving), decide) is not True
