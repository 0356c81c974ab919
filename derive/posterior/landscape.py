"""All the stationary points of the free energy i = E I(q̂Λ) + δ·H(V) - q̂V/2, as one explicit curve.

At each q̂ the error V is explicit, and so is the δ = q̂/J(V) at which that q̂ is a root. A root is stable where this
curve rises. Message passing stops at the first, and the least error is that of the one of least free energy.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.formulas.declared import POSITIVE
from derive.model import Continuation, Model, Variable, equation
from derive.posterior.blurred import OfLaw, worked_out
from derive.problems import symbols as s

q_hat_amp = Symbol("q_hat_amp", positive=True)
THRESHOLD = "threshold"


class Place(Enum):
    """Where on the curve a root is: at q̂ = 0, where nothing is learnt; on the way; or at V = 0."""

    BLIND = auto()
    FINITE = auto()
    EXACT = auto()


class Root(NamedTuple):
    """Formulas in q̂, if it is finite. The free energy is `of_features` + δ·`of_samples`.

    An end of the curve is a stable root on one side of the `limit` that δ has there.
    """

    outputs: Mapping[str, Expr]
    of_features: Expr
    of_samples: Expr
    limit: Expr = sp.nan


class Choice(NamedTuple):
    """The places of the best root and of message passing's, and whether those roots differ."""

    best: Place
    first: Place
    is_hard: bool


@dataclass(frozen=True, eq=False)
class Landscape:
    """`unknown` is V without what no feature explains, and `information` is J. Both are formulas in q̂.

    J is at most `bound`. `start` is `unknown` at q̂ = 0, and `headline` the output that message passing reports too.
    """

    parameters: tuple[Variable, ...]
    unknown: Expr
    information: Expr
    bound: Expr
    start: Expr
    roots: Mapping[Place, Root]
    headline: str

    why = "its equation can have several roots, of which the best is found by a scan"

    @cached_property
    def is_explicit(self) -> bool:
        formulas = (self.information, *(x for root in self.roots.values() for x in root.outputs.values()))
        return not any(worked_out(formula).has(OfLaw) for formula in formulas)

    def threshold(self, choice: Choice) -> Expr:
        """The δ at which the two roots, held where they are, have the same free energy."""
        best, first = (_at(self.roots[place], q_hat) for place, q_hat in zip(choice[:2], _UNKNOWNS, strict=True))
        if best.of_features.is_infinite:
            return best.limit
        return (best.of_features - first.of_features) / (first.of_samples - best.of_samples)

    def outputs(self, choice: Choice) -> dict[str, Expr]:
        best, first = self.roots[choice.best], self.roots[choice.first]
        reached = _at(first, q_hat_amp) if choice.is_hard else best
        name = self.headline
        return {name: best.outputs[name], f"{name}_amp": reached.outputs[name], **best.outputs}

    def unknowns(self, choice: Choice) -> list[Symbol]:
        wanted = (choice.best is Place.FINITE, choice.is_hard and choice.first is Place.FINITE)
        return [unknown for unknown, is_wanted in zip(_UNKNOWNS, wanted, strict=True) if is_wanted]


_UNKNOWNS = (s.q_hat, q_hat_amp)


def _at(root: Root, unknown: Symbol) -> Root:
    outputs = {name: formula.xreplace({s.q_hat: unknown}) for name, formula in root.outputs.items()}
    return Root(outputs, *(formula.xreplace({s.q_hat: unknown}) for formula in root[1:]))


def _near(landscape: Landscape, equations: Mapping[Symbol, sp.Eq], outputs: Mapping[str, Expr]) -> Model:
    """A model whose root is looked for only next to a guess."""
    return Model(
        "bayes",
        "Bayes-optimal estimation",
        landscape.parameters,
        tuple(Variable(unknown, POSITIVE) for unknown in equations),
        {unknown.name: stated for unknown, stated in equations.items()},
        {name: worked_out(formula) for name, formula in outputs.items()},
        route=Continuation(exists=False),
    )


@lru_cache(maxsize=64)
def at_roots(landscape: Landscape, choice: Choice) -> Model:
    """The outputs, once the roots are chosen."""
    update = s.delta * worked_out(landscape.information)
    equations = {x: equation(sp.log(x), sp.log(update.xreplace({s.q_hat: x}))) for x in landscape.unknowns(choice)}
    return _near(landscape, equations, landscape.outputs(choice))


@lru_cache(maxsize=64)
def at_tie(landscape: Landscape, choice: Choice) -> Model:
    threshold = landscape.threshold(choice)
    model = at_roots(landscape, choice) if threshold.has(*_UNKNOWNS) else _near(landscape, {}, {})
    return replace(model, outputs={THRESHOLD: worked_out(threshold)})


@lru_cache(maxsize=64)
def at_turn(landscape: Landscape) -> Model:
    """The δ at which the curve turns, where a root is born or lost."""
    information = worked_out(landscape.information)
    stationary = equation(s.q_hat * information.diff(s.q_hat) / information, sp.S.One)
    return _near(landscape, {s.q_hat: stationary}, {THRESHOLD: s.q_hat / information})


@dataclass(frozen=True, eq=False)
class Direct:
    """Outputs that need no root, but have means that are left to quadrature."""

    outputs: Mapping[str, Expr]

    why = "its posterior means have no closed form"
    is_explicit = False
