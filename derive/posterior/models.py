"""The Bayes-optimal error of a data model, as a `Model`."""

from dataclasses import replace

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import known_sign
from derive.errors import InputError
from derive.formulas.special import Phi
from derive.model import Model, Phase, PhaseKind, Scope, equation
from derive.posterior import narrative
from derive.posterior.blurred import OfLaw, variance_of, with_atoms_merged, worked_out
from derive.posterior.channels import Additive, Channel, LeastError, SecondOrder, breakpoints, channel_of
from derive.posterior.landscape import Direct, Landscape, Place, Root, q_hat_amp
from derive.posterior.priors import Prior
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.problems.linear import Linear
from derive.problems.mixture import Mixture
from derive.problems.response import Response, SingleIndex
from derive.problems.setting import Experiment, Fitter, Setting
from derive.problems.teacher import Teacher

TITLE = "Bayes-optimal error"

_EASY = "message passing reaches the least error"
_HARD = "message passing stops short of the least error"
_UP_TO_SIGN = "the responses do not show the sign of the weights, so an error is that of the better sign"


def bayes_model(setting: Setting) -> Model:
    """Of the setting, only the data and the parameters count."""
    data = setting.data
    if type(data) not in (Mixture, Linear, Teacher, Response):
        raise InputError("the Bayes error is derived for mixture, linear, teacher and response data; use one of them")
    if not data.has_true_weights:
        raise InputError("the best estimator has no use for random features; leave them out of the data")
    model = _of_mixture(setting) if isinstance(data, Mixture) else _of_responses(setting)
    measures = {name: Symbol(name, real=True) for name in model.outputs}
    return replace(model, experiment=Experiment(setting, measures, fitter=Fitter.MESSAGE_PASSING))


def channel_in(data: Data) -> Channel:
    assert isinstance(data, SingleIndex)
    return Additive(with_atoms_merged(data.noise)) if isinstance(data, Linear) else channel_of(data.law)


def _named(names: list[str]) -> dict[str, Expr]:
    return {name: Symbol(name, real=True) for name in names}


def _of_responses(setting: Setting) -> Model:
    data, channel = setting.data, channel_in(setting.data)
    assert isinstance(data, SingleIndex)
    prior, noise = Prior(data.covariates), 1 / (s.q_hat * s.Lambda)

    def root(unknown: Expr, mse: Expr, of_features: Expr, limit: Expr = sp.nan) -> Root:
        known, rest = data.strength - unknown, unknown + data.unobserved
        known = known if unknown.has(s.q_hat) else sp.expand(known)
        outputs = {"mse": mse, "excess": rest}
        if data.classifies:
            error = LeastError.of(channel.law, known, rest)
            outputs = {"error": worked_out(error) if rest == 0 else error, **outputs}  # it may then be exactly 0
        return Root(outputs, of_features, channel.entropy(known, rest), limit)

    unknown, start = prior.error(noise, s.Lambda), prior.mean(lambda law: s.Lambda * variance_of(law))
    roots = {
        Place.FINITE: root(unknown, prior.error(noise, sp.S.One), prior.information(noise) - s.q_hat * unknown / 2)
    }
    is_blind = channel.is_even and prior.is_centred
    if is_blind:
        growth = prior.mean(lambda law: (s.Lambda * variance_of(law)) ** 2)
        limit = 1 / (growth * SecondOrder.of(channel.law, sp.S.Zero, data.rho0))
        roots[Place.BLIND] = root(start, prior.mean(variance_of), sp.S.Zero, limit)
    bound, is_discrete = _bound(data, channel, prior), known_sign(prior.continuous_share) == 0
    if data.unobserved == 0 and channel.sharp_share != 0:
        if prior.continuous_share is sp.nan:
            raise InputError(
                "without noise, eigenvalues that may be 0 are not covered; add noise, or keep them positive"
            )
        roots[Place.EXACT] = root(sp.S.Zero, sp.S.Zero, -sp.oo, prior.continuous_share / channel.sharp_share)
        roots[Place.EXACT] = roots[Place.EXACT]._replace(of_samples=sp.S.Zero)
    elif data.unobserved == 0 and channel.has_jumps and is_discrete:
        roots[Place.EXACT] = root(sp.S.Zero, sp.S.Zero, prior.entropy, sp.S.Zero)
    information = channel.information(data.strength - unknown, unknown + data.unobserved)
    least = channel.information(sp.expand(data.strength - start), start + data.unobserved)
    headline = "error" if data.classifies else "mse"
    landscape = Landscape(
        setting.parameters, setting.in_parameters(s.delta), unknown, information, least, bound, start, roots, headline
    )
    phases = (
        Phase("easy", PhaseKind.EQUATIONS, equation(q_hat_amp, s.q_hat), _EASY),
        Phase("hard", PhaseKind.EQUATIONS, sp.Lt(q_hat_amp, s.q_hat, evaluate=False), _HARD),
    )
    outputs = _named([headline, f"{headline}_amp", *roots[Place.FINITE].outputs])
    return Model(
        "bayes", TITLE, setting.parameters, (), {}, outputs, phases, scope=Scope.OPTIMUM, method=landscape,
        steps=narrative.of_responses(data, channel, landscape), note=_UP_TO_SIGN * is_blind,
    )  # fmt: skip


def _bound(data: SingleIndex, channel: Channel, prior: Prior) -> Expr:
    if channel.sharp_share != 0 or channel.has_jumps:
        return 1 / data.unobserved if data.unobserved != 0 else sp.oo
    # A chance that has a corner at 0 or 1 makes J grow like log(1/V), which only atoms can turn into recovery.
    has_corners = not isinstance(channel, Additive) and breakpoints(channel.law)
    return sp.oo if has_corners and known_sign(prior.continuous_share) == 1 else channel.bound(data.rho0)


def _of_mixture(setting: Setting) -> Model:
    """The mean of y·x is all that the samples tell, and it shows each true weight through normal noise."""
    data, prior = setting.data, Prior(setting.data.covariates)
    if not data.covariates.has_full_rank:
        raise InputError("a feature with no noise would tell the class; keep the eigenvalues positive")
    noise = s.sigma**2 * s.Lambda / (s.delta * data.signal_scale**2)
    learnt = prior.mean(lambda law: law.mean_square / s.Lambda) - prior.error(noise, 1 / s.Lambda)
    strength, odds = data.signal_scale**2 * learnt / s.sigma**2, sp.log(s.pi1 / (1 - s.pi1)) / 2
    by_class = {f"error{k}": Phi(-(narrative.Q + side * odds) / sp.sqrt(narrative.Q)) for k, side in enumerate((-1, 1))}
    error = (1 - s.pi1) * by_class["error0"] + s.pi1 * by_class["error1"]
    stated = {"error": error, "error_amp": error, **by_class}
    outputs = {name: setting.in_parameters(x.xreplace({narrative.Q: strength})) for name, x in stated.items()}
    explicit = {name: worked_out(formula) for name, formula in outputs.items()}
    size, guess = setting.in_parameters(s.mu), setting.in_parameters(sp.Min(s.pi1, 1 - s.pi1))
    steps = narrative.of_mixture(data, worked_out(strength), stated)
    phases: tuple[Phase, ...] = (Phase("easy", PhaseKind.EQUATIONS, sp.Gt(size, 0, evaluate=False), _EASY),)
    if explicit["error"].has(OfLaw):
        return Model(
            "bayes", TITLE, setting.parameters, (), {}, _named(list(outputs)), phases, steps=steps,
            scope=Scope.OPTIMUM, method=Direct(outputs),
        )  # fmt: skip
    blind = dict.fromkeys(outputs, sp.nan) | dict.fromkeys(("error", "error_amp"), guess)
    no_signal = Phase("no-signal", PhaseKind.CLOSED_FORM, equation(size, sp.S.Zero), "the classes coincide", blind)
    phases = (*phases, no_signal) if size.free_symbols else ()
    return Model("bayes", TITLE, setting.parameters, (), {}, explicit, phases, steps=steps, scope=Scope.OPTIMUM)
