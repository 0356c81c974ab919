"""The system that the proof checker solves: a model's equations, simplified, with the exactly known unknowns taken out.

The checker proves certified digits and the claims of `verify`, by finding intervals that contain a root of the
equations, such as an estimator's fixed-point equations. Interval arithmetic can enclose an unknown tightly, but cannot
show that it is exactly 0, as an intercept is when two classes have equal shares. So a proposed exact value is
substituted, and is accepted only if exact algebra shows that it satisfies one of the equations. That unknown and that
equation then leave the system.

An explicit unknown, whose equation reads `unknown = formula`, is substituted too. The unknowns that remain are
*sought*, and each remaining equation becomes a *residual*, a formula that is 0 at a root. `sites` asks for this system,
and `enclosures` encloses its root. Formulas are `Term`s, and `Stored` is the model as a certificate has it.

For example, take the unknowns b, q and v, with the equations b = (pi1 - 1/2)·q, v = 1 + q and q·v = delta. At pi1 = 1/2
the value b = 0 satisfies the first for every q, and v is explicit. So only q is sought, with the residual q·(1 + q) -
delta.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from derive.terms.algebra import Simplifier, connect, holds, signed
from derive.terms.balls import POSITIVE, Signs
from derive.terms.existence import Existence
from derive.terms.identities import is_zero, sign_of
from derive.terms.term import MINUS_ONE, ONE, TRUE, ZERO, Term, minus
from numerics.proofs.live_branches import OnLiveBranches, Sides, gaps_in
from numerics.proofs.stored import Stored, Variable

Values = frozenset[tuple[Term, Term]]
"""Exact values for some symbols."""


@dataclass(frozen=True, eq=False)
class Equations:
    """The system that is left to solve, once some parameters and unknowns have exact values."""

    model: Stored
    facts: Mapping[Term, Term]
    """Each symbol, marked with the signs that its domain allows."""
    values: Mapping[Term, Term]
    """The exact values."""
    sought: tuple[Variable, ...]
    """The unknowns that are left to solve for."""
    explicit: Mapping[Term, Term]
    """Each explicit unknown, in terms of those that are sought and of the explicit ones before it."""
    residuals: Mapping[str, Term]
    """By the equation's name. There are as many as are `sought`."""
    sides: Sides = frozenset()
    """The signs that the gaps of some switches, such as the x in abs(x), are taken to have."""

    @cached_property
    def simplify(self) -> Simplifier:
        """A simplifier that knows the symbols' signs, and puts in the exact values."""
        plain = Simplifier({**self.facts, **self.values})
        return OnLiveBranches(plain, self.sides) if self.sides else plain

    @property
    def assumptions(self) -> list[Term]:
        """The comparisons that must hold for `simplify` to keep the right branches."""
        return self.simplify.assumptions if isinstance(self.simplify, OnLiveBranches) else []

    @cached_property
    def gaps(self) -> list[Term]:
        """The gaps of the switches in the residuals."""
        return gaps_in(self.residuals.values())

    @cached_property
    def existence(self) -> Existence:
        """The source of the conditions under which a formula is defined."""
        return Existence(self.simplify, [unknown.symbol for unknown in self.model.unknowns])

    def where_positive(self, name: Term) -> "Equations":
        """The same system, with the further fact that a symbol is positive."""
        return replace(self, facts={**self.facts, name: signed(name, POSITIVE)})

    def needs(self, varied: frozenset[Term]) -> Term:
        """The condition under which a root of the simplified residuals also solves the model as it was written.

        Simplifying turns x/x into 1, so each of the model's own formulas must be shown to exist. Each of its
        `requirements`, which are the formulas that it asks to be positive at a root, must be so. If derivatives are
        taken in some `varied` parameters, the formulas must also exist nearby. So must the root, which could vanish at
        a jump: x² = 1 - 2·step(a) has a root at a = 0, and none above it.
        """
        model = self.model
        moving = self.moving_with(varied)
        typed = (*(_residual(model, name) for name in model.equations), *model.conditions, *model.requirements)
        existing = (self.existence.around(term, moving) for term in typed)
        positive = (holds(self.simplify(requirement), POSITIVE) for requirement in model.requirements)
        defining = (*self.residuals.values(), *self.explicit.values(), *model.requirements)
        return connect("and", [*existing, *positive, *(self.off_jumps(term, varied) for term in defining)])

    def off_jumps(self, term: Term, varied: frozenset[Term]) -> Term:
        """A sufficient condition that a formula does not jump as some parameters move, and the root with them."""
        return self.existence.off_jumps(self.simplify(term), self.moving_with(varied)) if varied else TRUE

    def moving_with(self, varied: frozenset[Term]) -> frozenset[Term]:
        """The symbols that change when some parameters do."""
        return varied | {unknown.symbol for unknown in self.model.unknowns} if varied else varied


def _residual(model: Stored, name: str) -> Term:
    """left - right, or 1 - right/left for an equation whose sides may span many orders of magnitude."""
    left, right = model.equations[name]
    is_relative = name in model.in_logarithms and name not in model.explicit.values()
    if is_relative:
        return minus(ONE, Term("multiply", right, Term("power", left, MINUS_ONE)))
    return minus(left, right)


def _signs_in(variable: Variable, is_interior: bool) -> Signs:
    """The signs that are not ruled out in the variable's domain, or in that domain's interior."""
    lower, upper = map(sign_of, variable.ends)
    is_lower_open, is_upper_open = (is_open or is_interior for is_open in variable.is_open)
    lies_above_zero = lower == 1 or (lower == 0 and is_lower_open)
    lies_below_zero = upper == -1 or (upper == 0 and is_upper_open)
    is_ruled_out = {-1: lower in (0, 1), 0: lies_above_zero or lies_below_zero, 1: upper in (0, -1)}
    return frozenset(sign for sign, is_out in is_ruled_out.items() if not is_out)


def _facts_of(model: Stored) -> dict[Term, Term]:
    """Each symbol, marked with the signs that its domain allows.

    Explicit unknowns are left out, since nothing keeps them in their domains.
    """
    variables = (each for each in model.parameters + model.unknowns if each.symbol not in model.explicit)
    return {each.symbol: signed(each.symbol, _signs_in(each, each in model.unknowns)) for each in variables}


@lru_cache(maxsize=1024)
def equations_with(
    model: Stored, given: Values = frozenset(), suspects: frozenset[str] | None = None
) -> Equations | None:
    """The system that is left when some parameters and unknowns are `given` exact values.

    Each given unknown takes one equation with it. So the result is None unless exactly as many equations become
    identities, and each such value is inside its domain. If `suspects` names some equations, only those are tested.
    """
    values = dict(given)
    facts = _facts_of(model)
    known = [unknown for unknown in model.unknowns if unknown.symbol in values]
    for unknown in known:
        interior = unknown._replace(is_open=(True, True))
        if unknown.symbol in model.explicit or not interior.admits(values[unknown.symbol]):
            return None
    simplify = Simplifier(facts | values)
    explicit = {}
    for name, equation in model.explicit.items():
        _, right = model.equations[equation]
        explicit[name] = simplify(right)
        if values and is_zero(explicit[name]):
            values[name] = explicit[name] = ZERO
            simplify = Simplifier(facts | values)
    implicit = [name for name in model.equations if name not in model.explicit.values()]
    tried = [name for name in implicit if known and (suspects is None or name in suspects)]
    satisfied = [name for name in tried if is_zero(simplify(minus(*model.equations[name])))]
    if len(satisfied) != len(known):
        return None
    residuals = {name: simplify(_residual(model, name)) for name in implicit if name not in satisfied}
    sought = tuple(u for u in model.unknowns if u.symbol not in values and u.symbol not in explicit)
    return Equations(model, facts, values, sought, explicit, residuals)


@lru_cache(maxsize=1024)
def with_live_residuals(equations: Equations, sides: Sides) -> Equations:
    """The same system, whose residuals lack the branches that are not taken where some gaps have these sides."""
    live = OnLiveBranches(equations.simplify, sides)
    return replace(equations, residuals={name: live(residual) for name, residual in equations.residuals.items()})


@lru_cache(maxsize=1024)
def with_symmetries(model: Stored, fixed: Values) -> Equations:
    """The equations where some parameters are fixed, without the unknowns that a symmetry makes 0 there.

    A symmetry is a hint in the model, such as "at pi1 = 1/2 the intercept is 0", which substitution must confirm. A
    fixed parameter is substituted only if a symmetry names it, or if it is in `model.counted`: a whole number that a
    formula such as a factorial needs exactly.
    """
    holding = [symmetry for symmetry in model.symmetries if (symmetry.parameter, symmetry.value) in fixed]
    causes = {(symmetry.parameter, symmetry.value) for symmetry in holding}
    counts = {(name, value) for name, value in fixed if name in model.counted}
    given = frozenset(causes | counts)
    unknowns = {unknown.symbol for unknown in model.unknowns}
    zeros = {(symmetry.unknown, ZERO) for symmetry in holding if symmetry.unknown in unknowns}
    suspects = frozenset(symmetry.equation for symmetry in holding)
    found = equations_with(model, given | zeros, suspects) or equations_with(model, given)
    assert found is not None
    return found
