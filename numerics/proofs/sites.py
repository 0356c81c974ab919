"""One system of equations on one cell: what is asked of its root, and what a proposed root shows.

A search may try any number of roots at a `Site`. Nothing that it does can make a wrong one pass.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from flint import arb

from derive.terms.algebra import Simplifier, holds, parts
from derive.terms.balls import ANY, NULL, POSITIVE, Signs, signs_of_ball
from derive.terms.existence import leaves
from derive.terms.identities import is_zero, sign_of, signs_on, truth
from derive.terms.monotone import signs_by_slopes
from derive.terms.precision import working_precision
from derive.terms.term import Term
from numerics.proofs.cells import Place, place_of
from numerics.proofs.enclosures import Encloser, Enclosure, Root
from numerics.proofs.equations import Equations, Values, equations_with, with_symmetries
from numerics.proofs.stored import Crossing, Stored

Path = tuple[str, ...]
"""Which equations: those of the model, or of a boundary by the names that lead to it."""

Kind = Callable[..., Encloser]

_MOST_SIGN_BITS = 2**14


class Asked(NamedTuple):
    """A simplified quantity or comparison, and the condition for its typed form to exist."""

    term: Term
    needs: Term


class Question(NamedTuple):
    """`terms` gives typed quantities or comparisons, from a model and `subject`, with derivatives in `varied`."""

    terms: Callable[[Stored, Hashable], list[Term]]
    subject: Hashable
    varied: frozenset[Term] = frozenset()


class Prepared(NamedTuple):
    equations: Equations
    needs: Term
    asked: list[Asked]
    encloser: Encloser


@lru_cache(maxsize=1024)
def _prepare(
    equations: Equations, question: Question, axes: tuple[int, ...], crossing: Crossing | None, kind: Kind
) -> Prepared:
    model = equations.model
    # Only the points with a positive norm are answered by a crossing.
    view = equations if crossing is None else equations.where_positive(crossing.norm)
    asked = [Asked(view.simplify(term), view.existence.of(term)) for term in question.terms(model, question.subject)]
    needs = equations.needs(question.varied)
    tight = [*(term for term, _ in asked), *(holds(equations.simplify(r), POSITIVE) for r in model.requirements)]
    formulas = [term.args[0] if term.op == "holds" else term for term in tight if term.op not in ("true", "false")]
    formulas += [] if crossing is None else [crossing.norm]
    checks = (leaf.args[0] for condition in (needs, *(entry.needs for entry in asked)) for leaf in leaves(condition))
    encloser = kind(
        equations, [*dict.fromkeys(formulas)], [*dict.fromkeys(c for c in checks if c not in formulas)], axes, crossing
    )
    return Prepared(equations, needs, asked, encloser)


@dataclass(frozen=True)
class Site:
    """`ends` are those of the model's parameters. Only a `kind` that is `Encloser` itself proves anything."""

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
        return frozenset((name, lower) for name, (lower, upper) in self.box.items() if lower is upper)

    def place(self) -> Place:
        return place_of(self.ends)

    def equations(self, exact: Mapping[Term, Term] | None = None) -> Equations | None:
        """With `exact`, the fixed parameters are put in exactly, and so are those values of unknowns."""
        fixed = frozenset(pair for pair in self.fixed if pair[0] not in self.question.varied)
        plain = with_symmetries(self.model, fixed)
        if exact is None or exact.keys() - {unknown.symbol for unknown in plain.sought}:
            return plain if exact is None else None
        zeros = {pair for pair in plain.values.items() if pair[0] not in plain.explicit}
        return equations_with(self.model, fixed | zeros | frozenset(exact.items()))

    def prepare(self, exact: Mapping[Term, Term] | None = None) -> Prepared | None:
        equations = self.equations(exact)
        axes = tuple(axis for axis, (lower, upper) in enumerate(self.ends) if lower is not upper)
        return None if equations is None else _prepare(equations, self.question, axes, self.crossing, self.kind)


@dataclass(frozen=True)
class Outcome:
    """If `is_solved`, a solution of the model exists at every point of the cell, and `balls` enclose terms there."""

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

    def exists(self, needs: Term) -> bool | None:
        """A derived formula may fail where its source does not, so nothing is refuted while one is in doubt."""
        found = self.decide(needs)
        doubts = (self.decide(part) is None for part in parts("and", needs) if part.find("unknown"))
        return None if found is False and any(doubts) else found

    def decide(self, condition: Term) -> bool | None:
        """Whether a condition holds at every point of the cell, or fails at every point. None is unknown."""
        return truth(condition, self._leaf)

    def _leaf(self, leaf: Term) -> bool | None:
        ball = self.balls.get(leaf.args[0], arb.nan())
        if leaf.op == "finite":
            return ball.is_finite() or None
        possible = signs_of_ball(ball)
        for narrower in (self._exactly, self._up_to_edges, self._by_slopes):
            if possible & leaf.value and not possible <= leaf.value:
                possible = possible & narrower(leaf) or possible
        return True if possible <= leaf.value else None if possible & leaf.value else False

    @cached_property
    def pinned(self) -> Simplifier:
        """Puts in the values of the parameters that are fixed."""
        return Simplifier(dict(self.site.fixed))

    def _exactly(self, leaf: Term) -> Signs:
        gap = self.pinned(leaf.args[0])
        if not gap.symbols and (sign := sign_of(gap, _MOST_SIGN_BITS)) is not None:
            return frozenset([sign])
        return NULL if is_zero(gap) else ANY

    def _up_to_edges(self, leaf: Term) -> Signs:
        """Only a comparison that 0 can settle gains by this."""
        gap, ranges = leaf.args[0], {name: ends for name, ends in self.site.box.items() if ends[0] is not ends[1]}
        if len(leaf.value) == 2 and 0 in leaf.value and ranges.keys() & gap.symbols:
            found = signs_on(self.pinned(gap), ranges)
            if found <= leaf.value and self.decide(self.prepared.equations.existence.of(gap)):
                return found
        return ANY

    def _by_slopes(self, leaf: Term) -> Signs:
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
    """What a root shows; None if it does not fit the equations. The last few are remembered, so no test is repeated."""
    prepared = site.prepare(root.exact)
    if prepared is None or not len(root.centre) == len(root.radius) == prepared.encloser.size:
        return None
    with working_precision(root.bits):
        return Outcome(site, root, prepared, prepared.encloser.enclose(site.place(), root))
