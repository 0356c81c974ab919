"""All the roots of the equations for the Bayes-optimal error as one explicit curve, and systems that refine a root.

The equations give the least error that any estimator can reach in high dimension, with δ samples per feature. Each
response depends on a true score w0·x/√p, for p features x and true weights w0 with a known prior. They are

    V = E Λ·mmse(1/(q̂Λ)),   q̂ = δ·J(V).

V is the posterior variance of a true score, and J(V) is a response's Fisher information about its score. Each true
weight is in effect observed through normal noise of the variance 1/(q̂Λ), where Λ is an eigenvalue of the features'
covariance, and mmse is the least mean square error from that observation.

There can be several roots, so Newton's method alone could return the wrong one. But given q̂, the first equation gives
V, and the second gives the δ at which that q̂ is a root. So the roots for all δ form the curve δ(q̂) = q̂/J(V(q̂)), and
those for one δ are its crossings of a horizontal line. A root is stable where the curve rises. Two roots matter:

- The *first* is the stable root of least q̂. Approximate message passing (AMP) stops there.
- The *best* gives the least error of any estimator. It has the least free energy E I(1/(q̂Λ)) + δ·H(V) - q̂V/2, where I
  is the mutual information of a weight's observation, and H is a response's entropy given the known part of its score.

Where the two differ, the problem is *hard*. `Landscape` holds the curve's formulas, and `numerics.posterior` scans them
in float64 to choose the roots. `at_roots`, `at_tie` and `at_turn` then give small models that can be solved to any
digits.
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
from derive.posterior.equations import BayesEquations
from derive.problems import symbols as s

q_hat_amp = Symbol("q_hat_amp", positive=True)
"""The q̂ of message passing's root, where that is not the best one."""
THRESHOLD = "threshold"

_UNKNOWNS = (s.q_hat, q_hat_amp)


class RootPlace(Enum):
    """Where on the curve a root is: BLIND at q̂ = 0, where nothing is learnt; at a FINITE q̂; or EXACT, at V = 0."""

    BLIND = auto()
    FINITE = auto()
    EXACT = auto()


class RootFormulas(NamedTuple):
    """The outputs and the free energy, `of_features` + δ·`of_samples`, of one kind of root.

    For a finite root they are formulas in q̂. For the other two kinds, `limit` is the value that the curve δ(q̂) tends
    to at that end. The root q̂ = 0 is stable only for δ below its limit, and exact recovery only for δ above its limit.
    """

    outputs: Mapping[str, Expr]
    of_features: Expr
    of_samples: Expr
    limit: Expr = sp.nan


class Choice(NamedTuple):
    """Which kind of root is the `best` one, and which is the `first`, where message passing stops.

    `is_hard` says that they are different roots.
    """

    best: RootPlace
    first: RootPlace
    is_hard: bool


@dataclass(frozen=True, eq=False)
class Landscape:
    """The formulas that describe the curve of roots. A Bayes model carries them in place of equations.

    Attributes:
        equations: What the formulas were derived from.
        parameters: The model's parameters.
        delta: δ, in the parameters.
        unknown: V as a formula in q̂: the variance of what the features could explain of a score, but is not yet learnt.
        information: J as a formula in q̂.
        least_information: J at q̂ = 0, from which it rises.
        bound: An upper bound on J, which may be infinite.
        start: V at q̂ = 0, where only the prior is known.
        roots: The formulas for each `RootPlace` at which these data can have a root.
        headline: The output that is reported for message passing too, with the suffix `_amp`.
    """

    equations: BayesEquations
    parameters: tuple[Variable, ...]
    delta: Expr
    unknown: Expr
    information: Expr
    least_information: Expr
    bound: Expr
    start: Expr
    roots: Mapping[RootPlace, RootFormulas]
    headline: str

    @property
    def why(self) -> str:
        """Why a command that this model cannot serve is refused."""
        if self.is_explicit:
            return "its equation can have several roots, and the best changes with the parameters"
        return "its posterior means have no closed form, and its roots are found by a scan"

    @cached_property
    def is_explicit(self) -> bool:
        """Whether every mean is a Gaussian integral, so that a root can be refined to any digits."""
        formulas = (self.information, *(x for root in self.roots.values() for x in root.outputs.values()))
        return all(mean.is_explicit for formula in formulas for mean in formula.atoms(OfLaw))

    def threshold(self, choice: Choice) -> Expr:
        """The δ at which the two roots have the same free energy, if the q̂ of each is kept fixed."""
        best = _at(self.roots[choice.best], s.q_hat)
        first = _at(self.roots[choice.first], q_hat_amp)
        if best.of_features.is_infinite:  # exact recovery with the free energy -∞ is best wherever it is stable
            return best.limit
        return (best.of_features - first.of_features) / (first.of_samples - best.of_samples)

    def outputs(self, choice: Choice) -> dict[str, Expr]:
        """The outputs at the best root, and the headline at message passing's."""
        best = self.roots[choice.best]
        first = self.roots[choice.first]
        reached = _at(first, q_hat_amp) if choice.is_hard else best
        name = self.headline
        return {name: best.outputs[name], f"{name}_amp": reached.outputs[name], **best.outputs}

    def unknowns(self, choice: Choice) -> list[Symbol]:
        """The q̂ of each chosen root that is finite, and so must be solved for."""
        unknowns = []
        if choice.best is RootPlace.FINITE:
            unknowns.append(s.q_hat)
        if choice.is_hard and choice.first is RootPlace.FINITE:
            unknowns.append(q_hat_amp)
        return unknowns


def _at(root: RootFormulas, unknown: Symbol) -> RootFormulas:
    """The root's formulas with another symbol for q̂."""
    renamed = {s.q_hat: unknown}
    return RootFormulas(
        {name: formula.xreplace(renamed) for name, formula in root.outputs.items()},
        root.of_features.xreplace(renamed),
        root.of_samples.xreplace(renamed),
        root.limit.xreplace(renamed),
    )


def _near(landscape: Landscape, ratios: Mapping[Symbol, Expr], outputs: Mapping[str, Expr]) -> Model:
    """A model that refines roots from a close guess. Each unknown q̂ has an equation ratio = 1, such as δ·J/q̂ = 1.

    An `OfLaw` is a mean over a posterior, which `worked_out` turns into Gaussian integrals where it can. The mmse
    stands inside J, which may be such a mean too. The mmse is then made a further unknown, with an explicit equation,
    so that no integrals nest.
    """
    outer_means = sp.Tuple(*ratios.values(), *outputs.values()).atoms(OfLaw)
    arguments = sp.Tuple(*(argument for mean in outer_means for argument in mean.args[1:]))
    inner_means = sorted(arguments.atoms(Mmse), key=sp.default_sort_key)
    names = {mean: Symbol(f"mmse_{place}", positive=True) for place, mean in enumerate(inner_means)}
    equations = {x.name: equation(worked_out(ratio.xreplace(names)), sp.S.One) for x, ratio in ratios.items()}
    equations |= {name.name: equation(name, worked_out(mean)) for mean, name in names.items()}
    return Model(
        "bayes",
        "Bayes-optimal estimation",
        landscape.parameters,
        tuple(Variable(unknown, POSITIVE) for unknown in (*ratios, *names.values())),
        equations,
        {name: worked_out(formula.xreplace(names)) for name, formula in outputs.items()},
        route=Continuation(exists=False, is_guess_close=True),
        explicit=tuple(names.values()),
    )


def _ratios(landscape: Landscape, choice: Choice) -> dict[Symbol, Expr]:
    """δ·J/q̂ for each chosen root that is finite. It is 1 at the root."""
    ratio = landscape.delta * landscape.information / s.q_hat
    return {unknown: ratio.xreplace({s.q_hat: unknown}) for unknown in landscape.unknowns(choice)}


@lru_cache(maxsize=64)
def at_roots(landscape: Landscape, choice: Choice) -> Model:
    """The model that gives the outputs, once the roots are chosen."""
    return _near(landscape, _ratios(landscape, choice), landscape.outputs(choice))


@lru_cache(maxsize=64)
def at_tie(landscape: Landscape, choice: Choice) -> Model:
    """The model that gives the δ at which the two chosen roots, each with its q̂ fixed, have the same free energy."""
    threshold = landscape.threshold(choice)
    ratios = _ratios(landscape, choice) if threshold.has(*_UNKNOWNS) else {}
    return _near(landscape, ratios, {THRESHOLD: threshold})


@lru_cache(maxsize=64)
def at_turn(landscape: Landscape) -> Model:
    """The model that gives the δ at which the curve turns, so that a root is born or lost. There q̂·J'(q̂)/J = 1."""
    model = _near(landscape, {s.q_hat: sp.S.One}, {THRESHOLD: s.q_hat / landscape.information})
    information = s.q_hat / model.outputs[THRESHOLD]
    # J also moves with q̂ through the explicit unknowns.
    through = (information.diff(x) * model.equations[x.name].rhs.diff(s.q_hat) for x in model.explicit)
    stationary = equation(s.q_hat * (information.diff(s.q_hat) + sp.Add(*through)) / information, sp.S.One)
    return replace(model, equations={**model.equations, s.q_hat.name: stationary})


@dataclass(frozen=True, eq=False)
class Direct:
    """The outputs of a Bayes model that needs no root, but has means that are left to quadrature."""

    outputs: Mapping[str, Expr]

    why = "its posterior means have no closed form"
    is_explicit = False
