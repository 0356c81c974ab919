"""Builds the `Model` of the Bayes-optimal error: the least error that any estimator can have on some data.

That is the error of the posterior under the true prior, as the samples and features grow with the ratio δ. A user
compares an estimator's limiting error with it. For two labelled Gaussian classes it is explicit (`_of_mixture`).

Otherwise a response depends on its true score u, the linear predictor under the true weights. Two numbers then describe
the posterior. Each weight is in effect observed through normal noise of the variance 1/(q̂Λ), where Λ is its feature's
eigenvalue in the covariance, and V is the posterior variance of a true score. They solve

    V = E Λ·mmse(1/(q̂Λ)),   q̂ = δ·J(V).

Here mmse is a weight's least mean square error under that noise, and J is a response's Fisher information about the
posterior mean of its score. For standard normal weights, Λ = 1 and y = u + N(0, σ²), the equations read V = 1/(1 + q̂)
and q̂ = δ/(σ² + V).

There may be several roots. The one with the least free energy gives the Bayes error, and approximate message passing
(AMP) stops at the stable one with the least q̂. The phase is "easy" if these are the same root, and otherwise "hard".
Newton's method could find the wrong root, so the model gets a `Landscape` in place of equations. That has V and J as
formulas in q̂, so that numerical code can scan the curve δ = q̂/J for all the roots.

The output "mse" is the weights' mean square error, "excess" is that of the score, and "error" is the misclassification
rate. The suffix `_amp` marks AMP's value.
"""

from dataclasses import replace
from functools import partial

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import known_sign
from derive.errors import InputError
from derive.model import LazySteps, Model, Phase, PhaseKind, Scope, equation
from derive.posterior import mixture, narrative
from derive.posterior.blurred import OfLaw, variance_of, worked_out
from derive.posterior.equations import BayesEquations, unobserved_in, weight_errors
from derive.posterior.landscape import Direct, Landscape, RootFormulas, RootPlace, q_hat_amp
from derive.posterior.likelihoods import (
    Additive,
    LeastError,
    Likelihood,
    SecondOrder,
    breakpoints,
    has_few_outcomes,
    likelihood_of,
    outcomes,
)
from derive.posterior.notation import WeightError
from derive.posterior.priors import Prior
from derive.posterior.sampled_law import law_given_score
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.problems.mixture import Mixture
from derive.problems.notation import split_off
from derive.problems.setting import Experiment, Fitter, Setting

TITLE = "Bayes-optimal error"

_EASY = "message passing reaches the least error"
_HARD = "message passing stops short of the least error"
_UP_TO_SIGN = "the responses do not show the sign of the weights, so an error is that of the better sign"


def bayes_model(setting: Setting) -> Model:
    """The least errors on a setting's data. Its loss and its penalty do not count."""
    data = setting.data
    if not data.has_true_weights:
        raise InputError("the best estimator has no use for random features; leave them out of the data")
    model = _of_mixture(setting) if is_plain_mixture(data) else _of_responses(setting)
    measures = {name: Symbol(name, real=True) for name in model.outputs}
    return replace(model, experiment=Experiment(setting, measures, fitter=Fitter.MESSAGE_PASSING))


def is_plain_mixture(data: Data) -> bool:
    """Whether the samples are drawn as two Gaussian classes with their true labels."""
    return isinstance(data, Mixture) and data.sampling() == Mixture.sampling(data)


def likelihood_in(data: Data) -> Likelihood:
    """The likelihood of one sample, for data whose response follows from the true score."""
    likelihood = likelihood_of(law_given_score(data))
    if data.classifies and not (has_few_outcomes(likelihood.law) and set(outcomes(likelihood.law)) == {1, -1}):
        raise InputError(f"{type(data).__name__} classifies; make the response of its sampling() +1 or -1")
    return likelihood


def _named(names: list[str]) -> dict[str, Expr]:
    """Placeholder outputs, each a symbol of its own name. Numerical code computes them from the model's `method`."""
    return {name: Symbol(name, real=True) for name in names}


def _root(equations: BayesEquations, unknown: Expr, mse: Expr, of_features: Expr, limit: Expr = sp.nan) -> RootFormulas:
    """The outputs and the free energy at one root. The argument `unknown` is the value of V there.

    The free energy (`potential`) is `of_features` + δ·`of_samples`. A true score is the sum of its posterior mean and
    an error, which have the variances `known` and `rest`. `in_laws` writes a formula's means over the data's own prior
    and likelihood. `limit` is as in `_roots`.
    """
    known, rest = equations.variances(unknown)
    outputs = {"mse": mse, "excess": rest}
    if equations.data.classifies:
        error = LeastError.of(equations.likelihood.law, known, rest)
        if rest == 0:  # the error may then be exactly 0
            error = worked_out(error)
        outputs = {"error": error, **outputs}
    _, of_samples = split_off(equations.potential, s.delta)
    return RootFormulas(outputs, of_features, equations.in_laws(of_samples, unknown), limit)


def finite_root(equations: BayesEquations, unknown: Expr) -> RootFormulas:
    """The formulas for a root with 0 < q̂ < ∞, at which V is the formula `unknown`."""
    mse = equations.in_laws(equations.at_the_posterior(weight_errors(equations.data)["mse"]))
    of_features, _ = split_off(equations.potential, s.delta)
    return _root(equations, unknown, mse, equations.in_laws(of_features, unknown))


def _roots(equations: BayesEquations, unknown: Expr, start: Expr) -> dict[RootPlace, RootFormulas]:
    """The formulas for each kind of root that these data can have.

    - A FINITE root has 0 < q̂ < ∞, and V is the formula `unknown` in q̂.
    - The BLIND root has q̂ = 0. Nothing is learnt, so V is the prior's value `start`. It is stable for δ below its
      `limit`.
    - The EXACT root has V = 0, so the weights are recovered. It is stable for δ above its `limit`.
    """
    data = equations.data
    likelihood = equations.likelihood
    prior = equations.prior
    roots = {RootPlace.FINITE: finite_root(equations, unknown)}
    if likelihood.is_even and prior.is_centred:
        # With no hint of the weights' sign, q̂ = 0 is a root. It is stable until δ reaches this limit.
        growth = prior.mean(lambda law: (s.Lambda * variance_of(law)) ** 2)
        limit = 1 / (growth * SecondOrder.of(likelihood.law, sp.S.Zero, data.rho0))
        roots[RootPlace.BLIND] = _root(equations, start, prior.mean(variance_of), sp.S.Zero, limit)
    # If a part of the true score is explained by no feature, it acts as noise, and there is no exact root.
    if unobserved_in(data) != 0:
        return roots
    if likelihood.sharp_share != 0:
        # `sharp_share` is the probability that a response has no noise, and `continuous_share` is the probability
        # that a weight is on no atom of the prior. Recovery takes one noiseless sample for each such weight.
        if prior.continuous_share is sp.nan:
            raise InputError(
                "without noise, eigenvalues that may be 0 are not covered; add noise, or keep them positive"
            )
        exact = _root(equations, sp.S.Zero, sp.S.Zero, -sp.oo, prior.continuous_share / likelihood.sharp_share)
        roots[RootPlace.EXACT] = exact._replace(of_samples=sp.S.Zero)
    elif likelihood.has_jumps and known_sign(prior.continuous_share) == 0:
        # Labels whose law jumps in u, such as sign(u), can pin down weights that lie on atoms, at any δ.
        roots[RootPlace.EXACT] = _root(equations, sp.S.Zero, sp.S.Zero, prior.entropy, sp.S.Zero)
    return roots


def _of_responses(setting: Setting) -> Model:
    """The model for a response that depends on the true score."""
    data = setting.data
    equations = BayesEquations(data, likelihood_in(data), Prior(data.covariates))
    # An `update` is the right side of an equation. So these are V as a formula in q̂, V at q̂ = 0, and J.
    unknown = equations.in_laws(equations.update(s.V))
    start = equations.prior.mean(lambda law: s.Lambda * variance_of(law))
    per_sample = equations.update(s.q_hat) / s.delta
    roots = _roots(equations, unknown, start)
    headline = "error" if data.classifies else "mse"
    landscape = Landscape(
        equations=equations,
        parameters=setting.parameters,
        delta=setting.in_parameters(s.delta),
        unknown=unknown,
        information=equations.in_laws(per_sample, unknown),
        least_information=equations.in_laws(per_sample, start),
        bound=_bound(equations),
        start=start,
        roots=roots,
        headline=headline,
    )
    phases = (
        Phase("easy", PhaseKind.EQUATIONS, equation(q_hat_amp, s.q_hat), _EASY),
        Phase("hard", PhaseKind.EQUATIONS, sp.Lt(q_hat_amp, s.q_hat, evaluate=False), _HARD),
    )
    outputs = _named([headline, f"{headline}_amp", *roots[RootPlace.FINITE].outputs])
    return Model(
        name="bayes",
        title=TITLE,
        parameters=setting.parameters,
        unknowns=(),
        equations={},
        outputs=outputs,
        phases=phases,
        scope=Scope.OPTIMUM,
        method=landscape,
        steps=LazySteps(partial(narrative.of_responses, equations, landscape)),
        note=_UP_TO_SIGN if RootPlace.BLIND in roots else "",
    )


def _bound(equations: BayesEquations) -> Expr:
    """An upper bound on J, so that every root has q̂ ≤ δ·bound. It may be infinite.

    `unobserved` is the variance of the part of the true score that no feature explains. That part acts as normal noise,
    so even a noiseless response has at most the information 1/unobserved.
    """
    likelihood = equations.likelihood
    unobserved = unobserved_in(equations.data)
    if likelihood.sharp_share != 0 or likelihood.has_jumps:
        return 1 / unobserved if unobserved != 0 else sp.oo
    # A probability with a kink at 0 or 1 makes J grow like log(1/V). Only a prior with atoms can then be recovered.
    has_corners = not isinstance(likelihood, Additive) and breakpoints(likelihood.law)
    if has_corners and known_sign(equations.prior.continuous_share) == 1:
        return sp.oo
    return likelihood.bound(equations.data.rho0)


def _of_mixture(setting: Setting) -> Model:
    """The model for two labelled Gaussian classes with the means ±w0/√p and the covariance σ²Λ, in p dimensions.

    The samples show each entry of w0 through normal noise of the variance σ²Λ/δ, so no fixed point is needed. On a test
    sample, the best rule's score times the label is normal, and both its mean and its variance are the `strength`

        Q = E[(w0² - mmse(σ²Λ/δ))/(σ²Λ)].

    With equally likely classes, the error is then Φ(-√Q).
    """
    data = setting.data
    prior = Prior(setting.data.covariates)
    if not data.covariates.has_full_rank:
        raise InputError("a feature with no noise would tell the class; keep the eigenvalues positive")
    # The prior is that of the true weights before their rescaling.
    error = WeightError(mixture.seen_noise() / data.signal_scale**2)
    level, weight = mixture.precision().as_independent(s.Lambda, as_Add=False)
    learnt = prior.mean(lambda law: weight * law.mean_square) - prior.in_laws(weight * error)
    strength = level * data.signal_scale**2 * learnt
    errors = mixture.class_errors(narrative.Q, narrative.Q)
    stated = {"error": errors["error"], "error_amp": errors["error"], **errors}
    outputs = {name: setting.in_parameters(x.xreplace({narrative.Q: strength})) for name, x in stated.items()}
    explicit = {name: worked_out(formula) for name, formula in outputs.items()}
    size = setting.in_parameters(s.mu)
    error_by_guessing = setting.in_parameters(sp.Min(s.pi1, 1 - s.pi1))
    steps = LazySteps(partial(narrative.of_mixture, data, strength, stated))
    phases: tuple[Phase, ...] = (Phase("easy", PhaseKind.EQUATIONS, sp.Gt(size, 0, evaluate=False), _EASY),)
    # An `OfLaw` is a posterior mean that could not be written in Gaussian integrals, and is left to numerical code.
    if explicit["error"].has(OfLaw):
        return Model(
            "bayes", TITLE, setting.parameters, (), {}, _named(list(outputs)), phases, steps=steps,
            scope=Scope.OPTIMUM, method=Direct(outputs),
        )  # fmt: skip
    blind = dict.fromkeys(outputs, sp.nan) | dict.fromkeys(("error", "error_amp"), error_by_guessing)
    no_signal = Phase("no-signal", PhaseKind.CLOSED_FORM, equation(size, sp.S.Zero), "the classes coincide", blind)
    phases = (*phases, no_signal) if size.free_symbols else ()
    return Model("bayes", TITLE, setting.parameters, (), {}, explicit, phases, steps=steps, scope=Scope.OPTIMUM)
