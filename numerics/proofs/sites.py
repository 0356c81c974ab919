"""Proves that a model's equations have a root on a box of parameter values, and decides inequalities at that root.

A model's outputs are formulas g(x, θ), where the unknowns x solve equations F(x, θ) = 0 at the parameters θ. To certify
digits, or to prove a claim such as error < 1/5, the engine must show that a root exists for every θ in a box (a
*cell*), and bound g there. A numerical search proposes an approximate root. Krawczyk's test, an interval form of
Newton's method, then either confirms a true root near it or fails. So the search need not be trusted.

For example, take x² = θ on the cell 4 ≤ θ ≤ 4.1, and the claim x < 2.1. The test might enclose a root in [1.99, 2.03].
Then x - 2.1 lies in an interval of negative numbers, which proves the claim on the cell.

1. A `Site` is a system of equations, a cell and a `Question`: the quantities or comparisons that are wanted at the
   root.
2. `Site.prepare` simplifies and compiles those formulas. Simplifying can hide a division by 0, so each keeps its
   `needs`: the condition under which it is defined as written, such as q > 0 for log(q).
3. `attempt` runs the test round a proposed root. Its `Outcome` has a *ball* (an interval of the library Arb) for each
   formula, which contains that formula's value on the whole cell.
4. The outcome decides a condition from the signs of those balls. It turns to exact algebra where a ball allows both
   answers, as it must where the two sides are equal.

A branch that is not taken on the cell, such as 1 - x in max(0, 1 - x)^(5/2) at x > 1, must not stand in the way. Where
the parameters alone show that, it is left out of the equations. If the first balls leave the question open, it is asked
again without the branches that they rule out (see `live_branches`).

A formula is a `Term`, a plain tree of operations. A condition is an `and` or an `or` of *leaves*. A leaf says that the
formula `leaf.args[0]` is finite, or that its sign is among those in `leaf.value`. So a <= b is the leaf with the
formula a - b and the signs {-1, 0}.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from flint import arb

from derive.terms.algebra import Simplifier, connect, holds, parts
from derive.terms.balls import ANY, NULL, POSITIVE, Signs, enclose, signs_of_ball
from derive.terms.cases import is_zero_by_cases
from derive.terms.existence import leaves, may_be_infinite
from derive.terms.identities import is_continuous, is_zero, sign_of, signs_on, truth
from derive.terms.monotone import signs_by_slopes
from derive.terms.precision import working_precision
from derive.terms.term import Term
from numerics.proofs.cells import Place, place_of
from numerics.proofs.enclosures import Encloser, Enclosure, Root
from numerics.proofs.equations import Equations, Values, equations_with, with_live_residuals, with_symmetries
from numerics.proofs.live_branches import Sides, gaps_in, sides_of
from numerics.proofs.stored import Crossing, Stored

Path = tuple[str, ...]
"""Which equations: those of the model, or of a boundary by the names that lead to it."""

Kind = Callable[..., Encloser]
"""The class that encloses a root."""

_MOST_SIGN_BITS = 2**14
"""The highest precision at which a constant is evaluated to find its sign."""
_GAP_BITS = 128
"""The precision at which a gap in the equations is evaluated on a cell."""


class Asked(NamedTuple):
    """A simplified quantity or comparison, and the condition under which it exists as it was first written."""

    term: Term
    needs: Term


class Question(NamedTuple):
    """What is asked of a root: the quantities or comparisons that `terms(model, subject)` returns.

    The `subject` is whatever that function needs, such as a claim or an output's name. The two are kept apart so that a
    question can be a key of a cache, and can be put to a model inside another. `varied` has the parameters in which the
    formulas take derivatives. With `marks_a_phase`, the terms take none themselves, but say in which phase another
    question's derivatives are taken. They must then be continuous in those parameters, so that the phase lasts.
    """

    terms: Callable[[Stored, Hashable], list[Term]]
    subject: Hashable
    varied: frozenset[Term] = frozenset()
    marks_a_phase: bool = False


class Prepared(NamedTuple):
    """A question made ready for any cell. A root solves the model where the condition `needs` holds."""

    equations: Equations
    needs: Term
    asked: list[Asked]
    encloser: Encloser
    gaps: Sequence[Term] = ()
    """The gaps of the switches in those terms and conditions."""


@lru_cache(maxsize=1024)
def _prepare(
    system: Equations, question: Question, axes: tuple[int, ...], crossing: Crossing | None, kind: Kind, sides: Sides
) -> Prepared:
    """The question simplified, with an encloser for every formula whose value or sign it depends on.

    `axes` are the indices of the parameters that have a range on the cell. The model's `requirements` are formulas that
    must be positive for a root to count. `crossing` and `kind` are as in `Site`. With `sides`, only the live
    branches are kept, and a root counts only where the gaps have those sides.
    """
    model = system.model
    equations = replace(system, sides=sides) if sides else system
    # A crossing's outputs are used only where the weights' norm is positive, so they may be simplified as if it were.
    view = equations if crossing is None else equations.where_positive(crossing.norm)
    asked = [Asked(view.simplify(term), view.existence.of(term)) for term in question.terms(model, question.subject)]
    on_their_sides = [*equations.assumptions, *view.assumptions]
    # The residuals were simplified with all their branches, on the condition that no branch that is taken is infinite.
    has_infinity = any(may_be_infinite(side) for both in model.equations.values() for side in both)
    needs = connect("and", [(system if has_infinity else equations).needs(question.varied), *on_their_sides])
    if question.marks_a_phase:
        continuous = (equations.off_jumps(entry.term, question.varied) for entry in asked)
        needs = connect("and", [needs, *continuous])
    # What is asked, and the requirements, need tight enclosures. For the signs that show existence, plain ones do.
    required = [holds(equations.simplify(requirement), POSITIVE) for requirement in model.requirements]
    open_terms = [term for term in (*(entry.term for entry in asked), *required) if term.op not in ("true", "false")]
    formulas = [term.args[0] if term.op == "holds" else term for term in open_terms]
    if crossing is not None:
        formulas.append(crossing.norm)
    conditions = (needs, *(entry.needs for entry in asked))
    checks = [leaf.args[0] for condition in conditions for leaf in leaves(condition) if leaf.args[0] not in formulas]
    # An explicit unknown stands for its formula, so a gap in one is continuous only if those formulas are.
    may_jump = () if all(map(is_continuous, system.explicit.values())) else system.explicit
    gaps = [gap for gap in gaps_in([*formulas, *checks]) if gap.symbols.isdisjoint(may_jump)]
    if sides:
        # The first question's terms stay, so that the root has the same unknowns.
        first = _prepare(system, question, axes, crossing, kind, frozenset()).encloser
        formulas = [*first.formulas, *formulas]
        checks = [*first.terms, *checks]
    formulas = list(dict.fromkeys(formulas))
    checks = [check for check in dict.fromkeys([*checks, *gaps]) if check not in formulas]
    return Prepared(equations, needs, asked, kind(system, formulas, checks, axes, crossing), gaps)


@dataclass(frozen=True)
class Site:
    """A question about one system of equations on one cell.

    Attributes:
        model: The model whose equations are solved.
        path: Empty for the model that the proof is about. A phase boundary has equations of its own, and its path is
            the names that lead to it, such as ("delta_star",).
        ends: The cell: the two ends of each parameter, which are the same term where it is fixed.
        question: What is asked of the root.
        crossing: Set if the model is a form of the equations that stays smooth where the fitted weights shrink to 0,
            so that a cell may cross that phase boundary. Its root is the fit only where its unknown `norm` is positive.
        kind: The class that encloses the root. Only `Encloser` itself proves anything; a subclass may just estimate.
    """

    model: Stored
    path: Path
    ends: tuple[tuple[Term, Term], ...]
    question: Question
    crossing: Crossing | None = None
    kind: Kind = Encloser

    @cached_property
    def box(self) -> dict[Term, tuple[Term, Term]]:
        return dict(zip((parameter.symbol for parameter in self.model.parameters), self.ends, strict=True))

    @cached_property
    def fixed(self) -> Values:
        """The parameters that have a single value on the cell, with those values."""
        return frozenset((name, lower) for name, (lower, upper) in self.box.items() if lower is upper)

    def place(self) -> Place:
        """The cell as a centre and intervals of offsets from it, at the working precision."""
        return place_of(self.ends)

    def equations(self, exact: Mapping[Term, Term] | None = None) -> Equations | None:
        """The site's equations. With `exact` values of unknowns, those and the fixed parameters are put in exactly.

        The result is None unless those values turn one equation into an identity for each such unknown.

        A parameter stays a symbol if a derivative is taken in it, or if its value is just outside its domain. Formulas
        there stand for their limits from inside: for x in (0, ∞), step(x) must become 1 before x becomes 0.
        """
        values = dict(self.fixed)
        still = (each for each in self.model.parameters if each.symbol in values.keys() - self.question.varied)
        fixed = frozenset((each.symbol, values[each.symbol]) for each in still if each.admits(values[each.symbol]))
        plain = with_symmetries(self.model, fixed)
        if exact is None:
            return plain
        if exact.keys() - {unknown.symbol for unknown in plain.sought}:
            return None
        zeros = {(name, value) for name, value in plain.values.items() if name not in plain.explicit}
        return equations_with(self.model, fixed | zeros | frozenset(exact.items()))

    def prepare(self, exact: Mapping[Term, Term] | None = None, sides: Sides = frozenset()) -> Prepared | None:
        """The compiled question, or None if the `exact` values of unknowns do not fit the equations."""
        equations = self.equations(exact)
        if equations is None:
            return None
        axes = tuple(axis for axis, (lower, upper) in enumerate(self.ends) if lower is not upper)
        if equations.gaps and (axes or self.question.varied):  # only then are they differentiated in a parameter
            equations = with_live_residuals(equations, self._sides_by_parameters(equations.gaps))
        return _prepare(equations, self.question, axes, self.crossing, self.kind, sides)

    def _sides_by_parameters(self, gaps: Sequence[Term]) -> Sides:
        with working_precision(_GAP_BITS):
            ranges = {name: enclose(lower).union(enclose(upper)) for name, (lower, upper) in self.box.items()}
            return sides_of({gap: enclose(gap, ranges) for gap in gaps if gap.symbols <= ranges.keys()})


@dataclass(frozen=True)
class Outcome:
    """What a proposed root shows at a site.

    If it `is_solved`, a solution of the model exists at every point of the cell, and `balls` enclose the terms there.
    """

    site: Site
    root: Root
    prepared: Prepared
    enclosure: Enclosure

    @cached_property
    def balls(self) -> dict[Term, arb]:
        return dict(zip(self.prepared.encloser.terms, self.enclosure.values or (), strict=False))

    @cached_property
    def is_solved(self) -> bool:
        return self.enclosure.values is not None and self.decide(self.prepared.needs) is True

    @property
    def is_open(self) -> bool:
        """Whether something that was asked is left unknown, while no comparison is shown to fail."""
        answers = []
        for asked in self.prepared.asked:
            exists = self.exists(asked.needs)
            if asked.term.op in ("holds", "true", "false"):
                answers.append(exists and self.decide(asked.term))
            elif exists is None or (exists and self.balls[asked.term].is_nan()):
                answers.append(None)
        return not self.is_solved or (None in answers and False not in answers)

    def exists(self, needs: Term) -> bool | None:
        """Whether a quantity with these needs exists on the whole cell, or nowhere on it; None if neither is shown.

        Some needs are only sufficient, and are marked with the operation "unknown": a derived formula may fail where
        the quantity that it stands for does not. The answer is never False while such a need is undecided.
        """
        found = self.decide(needs)
        doubts = (self.decide(part) is None for part in parts("and", needs) if part.find("unknown"))
        return None if found is False and any(doubts) else found

    def decide(self, condition: Term) -> bool | None:
        """Whether a condition holds at every point of the cell, or fails at every point. None is unknown."""
        return truth(condition, self._leaf)

    def _leaf(self, leaf: Term) -> bool | None:
        """Decide one leaf from its ball. While that is not enough, costlier tests narrow the possible signs."""
        ball = self.balls.get(leaf.args[0], arb.nan())
        if leaf.op == "finite":
            return ball.is_finite() or None
        possible = signs_of_ball(ball)
        for narrower in (self._exactly, self._up_to_edges, self._by_slopes):
            is_in_doubt = possible & leaf.value and not possible <= leaf.value
            if is_in_doubt:
                possible = (possible & narrower(leaf)) or possible
        if possible <= leaf.value:
            return True
        return None if possible & leaf.value else False

    @cached_property
    def pinned(self) -> Simplifier:
        """A simplifier that puts in the values of the parameters that are fixed."""
        return Simplifier(dict(self.site.fixed))

    def _exactly(self, leaf: Term) -> Signs:
        """The sign of a term that is a constant, or identically 0, once the fixed parameters are put in."""
        gap = self.pinned(leaf.args[0])
        if not gap.symbols and (sign := sign_of(gap, _MOST_SIGN_BITS)) is not None:
            return frozenset([sign])
        return NULL if is_zero_by_cases(gap) else ANY

    def _up_to_edges(self, leaf: Term) -> Signs:
        """The signs by exact algebra on the ranges. This settles a*(1 - a) >= 0 on 0..1, where no ball could."""
        gap = leaf.args[0]
        ranges = {name: (lower, upper) for name, (lower, upper) in self.site.box.items() if lower is not upper}
        allows_a_tie = len(leaf.value) == 2 and 0 in leaf.value
        if allows_a_tie and ranges.keys() & gap.symbols:
            found = signs_on(self.pinned(gap), ranges)
            if found <= leaf.value and self.decide(self.prepared.equations.existence.of(gap)):
                return found
        return ANY

    def _by_slopes(self, leaf: Term) -> Signs:
        """The signs that a term can have, from its values at the cell's ends where it is monotone."""
        with working_precision(self.root.bits):
            return signs_by_slopes(self.pinned(leaf.args[0]), self.site.box)

    def value(self, asked: Asked) -> arb | None:
        """A ball round a quantity, and exactly 0 for one that is shown to be; None unless it is shown to exist."""
        ball = self.balls[asked.term]
        if ball.is_nan() or self.exists(asked.needs) is not True:
            return None
        return arb(0) if ball.contains(0) and is_zero(self.pinned(asked.term)) else ball


@lru_cache(maxsize=256)
def attempt(site: Site, root: Root) -> Outcome | None:
    """Test a proposed root at a site. The result is None if the root has the wrong size or wrong exact values.

    Recent results are kept, so that no test is repeated.
    """
    first = _outcome(site, root, frozenset())
    if first is None or first.enclosure.values is None:
        return first
    sides = sides_of({gap: first.balls[gap] for gap in first.prepared.gaps})
    second = _outcome(site, root, sides) if sides and first.is_open else None
    return second if second is not None and second.is_solved else first


def _outcome(site: Site, root: Root, sides: Sides) -> Outcome | None:
    prepared = site.prepare(root.exact, sides)
    if prepared is None or not len(root.centre) == len(root.radius) == prepared.encloser.size:
        return None
    with working_precision(root.bits):
        return Outcome(site, root, prepared, prepared.encloser.enclose(site.place(), root))
