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
from derive.posterior.blurred import Mmse, OfLaw, worked_out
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

    J rises from `least_information`, at q̂ = 0, to at most `bound`. `start` is `unknown` at q̂ = 0, and
    `headline` the output that message passing reports too.
    """

    parameters: tuple[Variable, ...]
    delta: Expr
    unknown: Expr
    information: Expr
    least_information: Expr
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


def _near(landscape: Landscape, equations: Mapping[Symbol, Expr], outputs: Mapping[str, Expr]) -> Model:
    """With each of the `equations` set to 1. A mean over a prior is an explicit unknown, so that no integrals nest."""
    inside = (x for mean in sp.Tuple(*equations.values(), *outputs.values()).atoms(OfLaw) for x in mean.args[1:])
    means = sorted(sp.Tuple(*inside).atoms(Mmse), key=sp.default_sort_key)
    names = {mean: Symbol(f"mmse_{place}", positive=True) for place, mean in enumerate(means)}
    stated = {unknown: worked_out(x.xreplace(names)) for unknown, x in equations.items()}
    stated |= {name: worked_out(mean) for mean, name in names.items()}
    return Model(
        "bayes",
        "Bayes-optimal estimation",
        landscape.parameters,
        tuple(Variable(unknown, POSITIVE) for unknown in stated),
        {x.name: equation(x, side) if x in names.values() else equation(side, sp.S.One) for x, side in stated.items()},
        {name: worked_out(formula.xreplace(names)) for name, formula in outputs.items()},
        route=Continuation(exists=False, is_guess_close=True),
        explicit=tuple(names.values()),
    )


def _ratios(landscape: Landscape, choice: Choice) -> dict[Symbol, Expr]:
    """They are 1 at the roots."""
    ratio = landscape.delta * landscape.information / s.q_hat
    return {unknown: ratio.xreplace({s.q_hat: unknown}) for unknown in landscape.unknowns(choice)}


@lru_cache(maxsize=64)
def at_roots(landscape: Landscape, choice: Choice) -> Model:
    """The outputs, once the roots are chosen."""
    return _near(landscape, _ratios(landscape, choice), landscape.outputs(choice))


@lru_cache(maxsize=64)
def at_tie(landscape: Landscape, choice: Choice) -> Model:
    threshold = landscape.threshold(choice)
    return _near(landscape, _ratios(landscape, choice) if threshold.has(*_UNKNOWNS) else {}, {THRESHOLD: threshold})


@lru_cache(maxsize=64)
def at_turn(landscape: Landscape) -> Model:
    """The δ at which the curve turns, where a root is born or lost."""
    model = _near(landscape, {s.q_hat: sp.S.One}, {THRESHOLD: s.q_hat / landscape.information})
    information = s.q_hat / model.outputs[THRESHOLD]
    through = (information.diff(x) * model.equations[x.name].rhs.diff(s.q_hat) for x in model.explicit)
    stationary = equation(s.q_hat * (information.diff(s.q_hat) + sp.Add(*through)) / information, sp.S.One)
    return replace(model, equations={**model.equations, s.q_hat.name: stationary})


@dataclass(frozen=True, eq=False)
class Direct:
    """Outputs that need no root, but have means that are left to quadrature."""

    outputs: Mapping[str, Expr]

    why = "its posterior means have no closed form"
    is_explicit = False
