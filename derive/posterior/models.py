"""Builds the `Model` of the Bayes-optimal error: the least error that any estimator can have on some data.

It is the benchmark for an estimator's error, in the limit of many samples and features with a known prior. There are
two cases. For a mixture of two labelled Gaussian classes, the error is explicit. For a response that depends on a true
score u (the linear predictor under the true weights), it follows from the equations of `BayesEquations`:

    V = E Λ·mmse(1/(q̂Λ)),   q̂ = δ·J(V).

V is the variance of the score that is not yet learnt, q̂ the precision with which the weights are seen, J a response's
Fisher information, and δ the samples per feature. Λ is a feature's eigenvalue, and mmse is a weight's least mean square
error under normal noise of the given variance.

Those equations can have several roots, so the model has no plain system of equations. It carries a `Landscape`, the
curve δ = q̂/J(V) of all the roots, for numerical code to scan. The roots are the stationary points of a free energy
(`potential`), which is a term of the features plus δ times a term of the samples. The best root has the least free
energy. The phase is "easy" if approximate message passing (AMP) reaches that root, and "hard" if it stops short. The
curve may end in a "blind" root, q̂ = 0, where nothing is learnt, and in an "exact" one, V = 0.

The output "mse" is the weights' mean square error, "excess" is that of the score, and "error" is the misclassification
rate. The suffix `_amp` marks AMP's value. A likelihood's `sharp_share` is the probability that a response has no noise,
and `unobserved` is the variance of the part of u that no feature explains.
"""

from dataclasses import replace

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import known_sign
from derive.errors import InputError
from derive.model import Model, Phase, PhaseKind, Scope, equation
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
    """The outputs and the free energy of the root at which V is `unknown`. `of_features` is the features' term."""
    known, rest = equations.variances(unknown)
    outputs = {"mse": mse, "excess": rest}
    if equations.data.classifies:
        error = LeastError.of(equations.likelihood.law, known, rest)
        if rest == 0:  # the error may then be exactly 0
            error = worked_out(error)
        outputs = {"error": error, **outputs}
    _, of_samples = split_off(equations.potential, s.delta)
    return RootFormulas(outputs, of_features, equations.in_laws(of_samples, unknown), limit)


def _roots(equations: BayesEquations, unknown: Expr, start: Expr) -> dict[RootPlace, RootFormulas]:
    """The root at a finite q̂, where V is `unknown`, and those at the curve's ends. At q̂ = 0, V is `start`."""
    data = equations.data
    likelihood = equations.likelihood
    prior = equations.prior
    mse = equations.in_laws(equations.at_the_posterior(weight_errors(data)["mse"]))
    of_features, _ = split_off(equations.potential, s.delta)
    roots = {RootPlace.FINITE: _root(equations, unknown, mse, equations.in_laws(of_features, unknown))}
    if likelihood.is_even and prior.is_centred:
        # With no hint of the weights' sign, q̂ = 0 is a root. It is stable until δ reaches this limit.
        growth = prior.mean(lambda law: (s.Lambda * variance_of(law)) ** 2)
        limit = 1 / (growth * SecondOrder.of(likelihood.law, sp.S.Zero, data.rho0))
        roots[RootPlace.BLIND] = _root(equations, start, prior.mean(variance_of), sp.S.Zero, limit)
    if unobserved_in(data) != 0:
        return roots
    if likelihood.sharp_share != 0:
        # Exact recovery takes as many noiseless samples as there are weights off the prior's atoms.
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
    unknown = equations.in_laws(equations.update(s.V))
    start = equations.prior.mean(lambda law: s.Lambda * variance_of(law))
    per_sample = equations.update(s.q_hat) / s.delta
    roots = _roots(equations, unknown, start)
    headline = "error" if data.classifies else "mse"
    landscape = Landscape(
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
        steps=narrative.of_responses(equations, landscape),
        note=_UP_TO_SIGN if RootPlace.BLIND in roots else "",
    )


def _bound(equations: BayesEquations) -> Expr:
    """The most information that a sample can have."""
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
    """The model for two labelled Gaussian classes, which needs no fixed point.

    The best rule's score times the label has the same mean and variance, the `strength` Q.
    """
    data = setting.data
    prior = Prior(setting.data.covariates)
    if not data.covariates.has_full_rank:
        raise InputError("a feature with no noise would tell the class; keep the eigenvalues positive")
    # The prior is that of the true weights before their rescaling.
    error = WeightError(mixture.SEEN_NOISE / data.signal_scale**2)
    level, weight = mixture.PRECISION.as_independent(s.Lambda, as_Add=False)
    learnt = prior.mean(lambda law: weight * law.mean_square) - prior.in_laws(weight * error)
    strength = level * data.signal_scale**2 * learnt
    errors = mixture.class_errors(narrative.Q, narrative.Q)
    stated = {"error": errors["error"], "error_amp": errors["error"], **errors}
    outputs = {name: setting.in_parameters(x.xreplace({narrative.Q: strength})) for name, x in stated.items()}
    explicit = {name: worked_out(formula) for name, formula in outputs.items()}
    size = setting.in_parameters(s.mu)
    error_by_guessing = setting.in_parameters(sp.Min(s.pi1, 1 - s.pi1))
    steps = narrative.of_mixture(data, worked_out(strength), stated)
    phases: tuple[Phase, ...] = (Phase("easy", PhaseKind.EQUATIONS, sp.Gt(size, 0, evaluate=False), _EASY),)
    if explicit["error"].has(OfLaw):
        return Model(
            "bayes", TITLE, setting.parameters, (), {}, _named(list(outputs)), phases, steps=steps,
            scope=Scope.OPTIMUM, method=Direct(outputs),
        )  # fmt: skip
    blind = dict.fromkeys(outputs, sp.nan) | dict.fromkeys(("error", "error_amp"), error_by_guessing)
    no_signal = Phase("no-signal", PhaseKind.CLOSED_FORM, equation(size, sp.S.Zero), "the classes coincide", blind)
    phases = (*phases, no_signal) if size.free_symbols else ()
    return Model("bayes", TITLE, setting.parameters, (), {}, explicit, phases, steps=steps, scope=Scope.OPTIMUM)
