"""The formulas from which the checker proves which root of the Bayes equations is the best, and which is the first.

The least error of any estimator of a generalised linear model, with δ samples per feature, follows from a root of

    V = E Λ·mmse(1/(q̂Λ)),   q̂ = δ·J(V).

The best root has the least free energy, and message passing stops at the first. A certificate carries its formulas as a
`Model`. The one made here has no equations. Its last two parameters are q̂ and V, so that no integrals nest, and its
outputs are the formulas that `numerics.proofs.state_evolution` names and explains. One that is not derived is left out.
"""

from collections.abc import Iterator
from functools import lru_cache

import sympy as sp
from sympy import Expr, Symbol

from derive.formulas.declared import POSITIVE
from derive.model import Model, Scope, Typed, Variable
from derive.posterior.blurred import OfLaw, worked_out
from derive.posterior.equations import BayesEquations
from derive.posterior.far_end import far_end
from derive.posterior.landscape import Landscape, RootPlace
from derive.posterior.likelihoods import Z_SLOPE, Additive, Information, Z, chances, omega
from derive.posterior.models import finite_root
from derive.problems import symbols as s


@lru_cache(maxsize=64)
def for_proofs(model: Model) -> Model:
    """The formulas of a Bayes model whose means are explicit."""
    assert isinstance(model.method, Landscape)
    own = {symbol: _unlike_the_parameters(symbol, model) for symbol in (s.q_hat, s.V)}
    formulas = {name: worked_out(formula).xreplace(own) for name, formula in _formulas(model.method)}
    return Model(
        model.name,
        model.title,
        (*model.parameters, *(Variable(symbol, POSITIVE) for symbol in own.values())),
        unknowns=(),
        equations={},
        outputs={name: x for name, x in formulas.items() if not x.has(OfLaw, sp.nan, sp.zoo)},
        scope=Scope.OPTIMUM,
        typed=Typed(conditions=model.typed.conditions),
        ends=model.ends,
    )


def _unlike_the_parameters(symbol: Symbol, model: Model) -> Symbol:
    name = symbol.name
    while any(parameter.name == name for parameter in model.parameters):
        name += "_"
    return Symbol(name, positive=True)


def _formulas(landscape: Landscape) -> Iterator[tuple[str, Expr]]:
    equations = landscape.equations
    finite = finite_root(equations, s.V)
    yield "samples", landscape.delta
    yield "unknown", landscape.unknown
    yield "information", equations.likelihood.information(*equations.variances(s.V))
    yield "least_information", _information_from_nothing(equations)
    yield "of_features", finite.of_features
    yield "of_samples", finite.of_samples
    yield from far_end(equations, landscape.bound)._asdict().items()
    yield from ((f"finite_{name}", formula) for name, formula in finite.outputs.items())
    exact = landscape.roots.get(RootPlace.EXACT)
    if exact is None:
        return
    yield from ((f"recovered_{name}", formula) for name, formula in exact.outputs.items())
    if exact.of_features.is_infinite:
        yield "recovery", exact.limit
    else:
        yield "last_energy", exact.of_features + landscape.delta * exact.of_samples


def _information_from_nothing(equations: BayesEquations) -> Expr:
    """J where no part of the score is known, which is its least value."""
    likelihood = equations.likelihood
    variance = equations.data.rho0
    if isinstance(likelihood, Additive):
        return likelihood.information(sp.S.Zero, variance)
    found = chances(likelihood.law, is_blurred=True)
    terms = (Information.integrand.xreplace({Z: chance, Z_SLOPE: chance.diff(omega)}) for chance in found)
    return sp.Add(*terms).xreplace({omega: sp.S.Zero, s.V: variance})
