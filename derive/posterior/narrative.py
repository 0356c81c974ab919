"""The steps to a Bayes-optimal error, and what they rest on."""

from collections.abc import Mapping

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.families import Normal
from derive.formulas.operators import Operator, Stationary
from derive.model import Prose, Step, equation
from derive.posterior.blurred import OfLaw, worked_out
from derive.posterior.channels import Additive, Channel, omega
from derive.posterior.landscape import Landscape, Place
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.problems.notation import Expectation
from derive.problems.response import SingleIndex

Q = Symbol("Q", positive=True)

_free_energy, _tau = Symbol("i"), Symbol("tau", positive=True)


class _Mmse(Operator, text="mmse({0})", latex=r"\operatorname{{mmse}}\!\left({0}\right)"):
    """Of a true weight that is seen through normal noise of that variance."""


class _Information(Operator, text="I({0})", latex=r"I\!\left({0}\right)"):
    """Between the two. Its slope is that of Guo, Shamai and Verdú."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return -_Mmse(*self.args) / (2 * self.args[0] ** 2)


class _Fisher(Operator, text="J({0})", latex=r"J\!\left({0}\right)"):
    """Of a sample about ω."""


class _Entropy(Operator, text="H({0})", latex=r"H\!\left({0}\right)"):
    """Of a response given ω. Its slope is de Bruijn's."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return _Fisher(*self.args) / 2


class _Evidence(Operator, text="Z({0} | {1})", latex=r"Z\!\left({0} \mid {1}\right)"):
    """The chance or the density of a response."""


class _Likelihood(Operator, text="P({0} | {1})", latex=r"P\!\left({0} \mid {1}\right)"):
    """Given the true score."""


class _Slope(Operator, text="diff({0}, {1})", latex=r"\partial_{{{1}}} {0}"):
    """A partial derivative."""


def _problem(data: Data) -> Step:
    known = " The estimator knows these laws and each feature's eigenvalue, and uses the posterior."
    limit = ("The samples and the features grow with the ratio ", s.delta, ". ", *data.assumptions())
    return Step("problem", "The data", data.laws(), (*data.description(), known), limit)


def of_responses(data: SingleIndex, channel: Channel, landscape: Landscape) -> tuple[Step, ...]:
    noise, evidence = 1 / (s.q_hat * s.Lambda), _Evidence(s.y, omega)
    of_feature, of_samples = _Information(noise), s.delta * _Entropy(s.V) - s.q_hat * (s.V - data.unobserved) / 2
    potential = Expectation(of_feature) + of_samples
    equations = (
        equation(s.V, s.V + 2 * of_samples.diff(s.q_hat) + Expectation(2 * of_feature.diff(s.q_hat))),
        equation(s.q_hat, s.q_hat + 2 * of_samples.diff(s.V)),
    )
    definitions = (
        equation(evidence, Expectation(_Likelihood(s.y, omega + sp.sqrt(s.V) * s.S))),
        equation(omega, sp.sqrt(s.rho0 - s.V) * s.G),
        equation(_Fisher(s.V), Expectation(_Slope(sp.log(evidence), omega) ** 2)),
        equation(_Entropy(s.V), -Expectation(sp.log(evidence))),
    )
    meaning = (
        "Seen through normal noise of the variance ", _tau, ", a true weight has the mutual information ",
        _Information(_tau), " and the least mean square error ", _Mmse(_tau), ". ", s.G, " and ", s.S,
        " are standard normal.",
    )  # fmt: skip
    choice = (
        "The free energy is ", equation(_free_energy, potential), ". The least error belongs to the root of least ",
        _free_energy, ", and message passing reaches the stable root of least ", s.q_hat, ".", *_ends(landscape),
    )  # fmt: skip
    outputs = {
        "mse": Expectation(_Mmse(noise)),
        "excess": s.V,
        "error": Expectation(sp.Min(*(_Evidence(label, omega) for label in (1, -1)), evaluate=False)),
    }
    limits = tuple(equation(Symbol(name), outputs[name]) for name in landscape.roots[Place.FINITE].outputs)
    stationary = equation(_free_energy, Stationary(potential, s.q_hat, s.V))
    steps = [
        _problem(data),
        Step("potential", "The potential, with log-partition functions for its minima",  (stationary, *definitions),
             meaning, ("The overlaps concentrate, as they do under the true prior and likelihood.",)),
        Step("equations", "Its stationary points", equations, choice, ("The ratio is not at a threshold.",)),
        Step("outputs", "The errors", limits, ("These hold at each of the two roots.",), _standing(data, channel)),
    ]  # fmt: skip
    if landscape.is_explicit:
        information = worked_out(channel.information(data.rho0 - s.V, s.V))
        explicit = (equation(s.V, worked_out(landscape.unknown) + data.unobserved), equation(_Fisher(s.V), information))
        why = ("Each posterior here is a finite mixture, so its means are closed forms or single integrals.",)
        steps.insert(3, Step("means", "The means worked out", explicit, why, ("No share is 0.",), is_long=True))
    return tuple(steps)


def _ends(landscape: Landscape) -> Prose:
    words: list[str | Basic] = []
    if Place.BLIND in landscape.roots:
        words += [" The response is even in ", s.u, ", so ", equation(s.q_hat, sp.S.Zero), " is a root too."]
    if (exact := landscape.roots.get(Place.EXACT)) is not None:
        words += [" Exact recovery, ", equation(s.V, sp.S.Zero), ", is a root too"]
        if exact.of_features.is_infinite:
            words += [", and the best, for ", sp.Gt(s.delta, exact.limit, evaluate=False), "."]
        elif not exact.of_features.has(OfLaw):
            words += [", with ", equation(_free_energy, exact.of_features + s.delta * _Entropy(0)), "."]
        else:
            words += ["."]
    return tuple(words)


def _standing(data: SingleIndex, channel: Channel) -> Prose:
    """What is a theorem, and what is a prediction."""
    covariates = data.covariates
    is_plain = len(covariates.blocks) == 1 and covariates.only_eigenvalue is not None and not covariates.has_heavy_tails
    is_normal = isinstance(channel, Additive) and {type(x) for x in channel.law.families} == {Normal}
    if is_plain and (is_normal or data.classifies) and not channel.is_even:
        least = "The least error is a theorem of Barbier, Krzakala, Macris, Miolane and Zdeborová (2019)."
    else:
        least = (
            "The least error is a replica prediction. Barbier, Krzakala, Macris, Miolane and Zdeborová (2019) prove "
            "it for isotropic features, light tails, and responses that are discrete or have normal noise."
        )
    return (
        f"{least} Message passing follows these equations by state evolution (Javanmard and Montanari, 2013), if its "
        "start is correlated with the truth. That nothing fast does better in the hard phase is a conjecture.",
    )


def of_mixture(data: Data, strength: Expr, outputs: Mapping[str, Expr]) -> tuple[Step, ...]:
    noise = s.sigma**2 * s.Lambda / s.delta
    general = Expectation((s.w0**2 - _Mmse(noise)) / s.Lambda) / s.sigma**2
    why = (
        "The mean of ", s.y * s.x, " over the samples is sufficient, and shows each entry of ", s.w0,
        " through normal noise of the variance ", noise, ", which leaves the error ", _Mmse(noise),
        ". The best weights are the posterior means over ",
        s.Lambda, ", and their score has the mean ", s.y * Q, " and the variance ", Q, ". There is no fixed point.",
    )  # fmt: skip
    standing = (
        "This follows from the law of large numbers and the central limit theorem, with no replica argument. For a "
        "normal prior it is the labelled case of Lelarge and Miolane (2019).",
    )
    formulas = (equation(Q, general), *[equation(Q, strength)] * (not strength.has(OfLaw)))
    errors = tuple(equation(Symbol(name), x) for name, x in outputs.items() if "amp" not in name)
    return (
        _problem(data),
        Step(
            "signal", "The learnt signal", formulas, why, ("Given the class, features are independent.",), is_long=True
        ),
        Step("outputs", "The errors", errors, ("The best intercept is half the log odds of the classes.",), standing),
    )
