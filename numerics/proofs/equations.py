"""A stored model's equations, simplified, with any unknowns that are exactly known taken out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from derive.terms.algebra import Simplifier, connect, holds, signed
from derive.terms.balls import POSITIVE, Signs
from derive.terms.existence import Existence
from derive.terms.identities import is_zero, sign_of
from derive.terms.term import MINUS_ONE, ONE, ZERO, Term, minus
from numerics.proofs.stored import Stored, Variable

Values = frozenset[tuple[Term, Term]]
"""Exact values for some symbols."""


@dataclass(frozen=True, eq=False)
class Equations:
    """`facts` give the symbols their domains' signs, and `values` are exact.

    `residuals` are as many as `sought`, and each of `explicit` is in terms of those and of the ones before it.
    """

    model: Stored
    facts: Mapping[Term, Term]
    values: Mapping[Term, Term]
    sought: tuple[Variable, ...]
    explicit: Mapping[Term, Term]
    residuals: Mapping[str, Term]

    @cached_property
    def simplify(self) -> Simplifier:
        return Simplifier({**self.facts, **self.values})

    @cached_property
    def existence(self) -> Existence:
        return Existence(self.simplify, [unknown.symbol for unknown in self.model.unknowns])

    def where_positive(self, name: Term) -> "Equations":
        return replace(self, facts={**self.facts, name: signed(name, POSITIVE)})

    def needs(self, varied: frozenset[Term]) -> Term:
        """The condition for a root of the residuals to solve the model as typed, and nearby for `varied` too."""
        model, moving = self.model, varied | {u.symbol for u in self.model.unknowns} if varied else varied
        typed = (*(_residual(model, name) for name in model.equations), *model.conditions, *model.requirements)
        positive = (holds(self.simplify(requirement), POSITIVE) for requirement in model.requirements)
        return connect("and", [*(self.existence.around(term, moving) for term in typed), *positive])


def _residual(model: Stored, name: str) -> Term:
    left, right = model.equations[name]
    is_relative = name in model.in_logarithms and name not in model.explicit.values()
    return minus(ONE, Term("multiply", right, Term("power", left, MINUS_ONE))) if is_relative else minus(left, right)


def _signs_in(variable: Variable, is_interior: bool) -> Signs:
    lower, upper = map(sign_of, variable.ends)
    at_ends = [
        end == 0 and (is_open or is_interior) for end, is_open in zip((lower, upper), variable.is_open, strict=True)
    ]
    excluded = {-1: lower in (0, 1), 0: lower == 1 or upper == -1 or any(at_ends), 1: upper in (0, -1)}
    return frozenset(sign for sign, is_out in excluded.items() if not is_out)


@lru_cache(maxsize=1024)
def equations_with(
    model: Stored, given: Values = frozenset(), suspects: frozenset[str] | None = None
) -> Equations | None:
    """With values for some parameters and unknowns; None unless these satisfy one equation for each such unknown.

    Only the equations among `suspects` are tried, if it is given.
    """
    values = dict(given)
    # Nothing keeps an explicit unknown in its domain.
    bound = (v for v in model.parameters + model.unknowns if v.symbol not in model.explicit)
    facts = {v.symbol: signed(v.symbol, _signs_in(v, v in model.unknowns)) for v in bound}
    known = [unknown._replace(is_open=(True, True)) for unknown in model.unknowns if unknown.symbol in values]
    if not all(u.symbol not in model.explicit and u.admits(values[u.symbol]) for u in known):
        return None
    simplify, explicit = Simplifier(facts | values), {}
    for unknown, name in model.explicit.items():
        explicit[unknown] = simplify(model.equations[name][1])
        if values and is_zero(explicit[unknown]):
            values[unknown], explicit[unknown] = ZERO, ZERO
            simplify = Simplifier(facts | values)
    implicit = [name for name in model.equations if name not in model.explicit.values()]
    tried = [name for name in implicit if suspects is None or name in suspects] if known else []
    satisfied = [name for name in tried if is_zero(simplify(minus(*model.equations[name])))]
    if len(satisfied) != len(known):
        return None
    residuals = {name: simplify(_residual(model, name)) for name in implicit if name not in satisfied}
    sought = tuple(u for u in model.unknowns if u.symbol not in values and u.symbol not in explicit)
    return Equations(model, facts, values, sought, explicit, residuals)


@lru_cache(maxsize=1024)
def with_symmetries(model: Stored, fixed: Values) -> Equations:
    """Where some parameters are fixed. A stored symmetry only suggests a zero, which substitution must confirm."""
    holding = [symmetry for symmetry in model.symmetries if symmetry[:2] in fixed]
    given = frozenset(pair for pair in fixed if pair[0] in model.counted or any(s[:2] == pair for s in holding))
    unknowns = {unknown.symbol for unknown in model.unknowns}
    zeros = {(unknown, ZERO) for _, _, unknown, _ in holding if unknown in unknowns}
    found = equations_with(model, given | zeros, frozenset(name for *_, name in holding)) or equations_with(
        model, given
    )
    assert found is not None
    return found
