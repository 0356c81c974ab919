"""The derivation of a Bayes-optimal error in words and formulas, as the command `show` prints it.

The Bayes-optimal error is the least that any estimator can have, in the limit of many samples and features with δ
samples per feature. Its formulas are derived elsewhere in this package, and are only worded here, so that a user can
follow and cite them. Each `Step` has its formulas, the reason for them, and what it assumes. The last step says which
results are theorems and which are predictions.

`of_responses` gives the steps for a response y that depends on a true score u, the linear predictor under the true
weights w0. That score has the variance ρ₀. Given the other samples, it is normal with a mean ω and a variance V. Each
true weight is in effect observed through normal noise of the variance 1/(q̂Λ), where Λ is its feature's eigenvalue of
the covariance. The unknowns V and q̂ are a stationary point, or root, of the free energy (also called the potential)

    i = E I(1/(q̂Λ)) + δ·H(V) - q̂V/2,   whose roots solve   V = E Λ·mmse(1/(q̂Λ)),   q̂ = δ·J(V).

I and mmse are a weight's mutual information and least mean square error under normal noise of the given variance. H and
J are a response's entropy and its Fisher information about ω.

There may be several roots, and the `Landscape` has the formulas at each kind. The least error belongs to the root of
least i. Approximate message passing (AMP) may stop at a worse root, and such a δ is in the "hard phase".

`of_mixture` gives the steps for two labelled Gaussian classes with the means ±w0, which need no root.
"""

from collections.abc import Mapping

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.families import Normal
from derive.formulas.operators import Operator, Stationary
from derive.model import Prose, Step, equation
from derive.posterior import mixture
from derive.posterior.blurred import OfLaw, worked_out
from derive.posterior.equations import BayesEquations, weight_errors
from derive.posterior.landscape import Landscape, RootPlace
from derive.posterior.likelihoods import Additive, Likelihood, omega
from derive.posterior.notation import SampleEntropy, SampleInformation, WeightError, WeightInformation
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.problems.notation import Expectation

Q = Symbol("Q", positive=True)

_free_energy = Symbol("i")
_tau = Symbol("tau", positive=True)


class _Evidence(Operator, text="Z({0} | {1})", latex=r"Z\!\left({0} \mid {1}\right)"):
    """The notation Z(y | ω): the probability or density of a response, given the known part ω of its score."""


class _GivenScore(Operator, text="P({0} | {1})", latex=r"P\!\left({0} \mid {1}\right)"):
    """The notation P(y | u): the probability or density of a response, given its true score."""


class _Slope(Operator, text="diff({0}, {1})", latex=r"\partial_{{{1}}} {0}"):
    """A partial derivative."""


def _problem(data: Data) -> Step:
    known = " The estimator knows these laws and each feature's eigenvalue, and uses the posterior."
    limit = ("The samples and the features grow with the ratio ", s.delta, ". ", *data.assumptions())
    return Step("problem", "The data", data.laws(), (*data.description(), known), limit)


def of_responses(equations: BayesEquations, landscape: Landscape) -> tuple[Step, ...]:
    steps = [_problem(equations.data), _potential(equations), _stationary_points(equations, landscape)]
    if landscape.is_explicit:
        steps.append(_explicit_means(equations, landscape))
    return *steps, _errors(equations, landscape)


def _potential(equations: BayesEquations) -> Step:
    """The step that states the free energy, and defines the functions in it."""
    unknown = equations.unknown_variance
    evidence = _Evidence(s.y, omega)
    formulas = (
        equation(_free_energy, Stationary(equations.potential, s.q_hat, s.V)),
        equation(evidence, Expectation(_GivenScore(s.y, omega + sp.sqrt(unknown) * s.S))),
        equation(omega, sp.sqrt(s.rho0 - unknown) * s.G),
        equation(SampleInformation(unknown), Expectation(_Slope(sp.log(evidence), omega) ** 2)),
        equation(SampleEntropy(unknown), -Expectation(sp.log(evidence))),
    )
    # An ordinary estimator's potential also has the unknowns m, q, m̂ and V̂. Nishimori's identities remove them here.
    line = (equation(s.m, s.q), ", ", equation(s.m_hat, s.q_hat), " and ", equation(s.V_hat, s.q_hat))
    error = WeightError(_tau)
    information = WeightInformation(_tau)
    meaning = (
        *("Seen through normal noise of the variance ", _tau, ", a true weight has the mutual information "),
        *(information, " and the least mean square error ", error, ". ", s.G, " and ", s.S, " are standard normal."),
    )
    assumption = (
        "This is an estimator's potential with posterior means for its proxes. Under the true prior and likelihood ",
        *("the overlaps concentrate, with ", *line, "."),
    )
    return Step(
        "potential", "The potential, with log-partition functions for its minima", formulas, meaning, assumption
    )


def _stationary_points(equations: BayesEquations, landscape: Landscape) -> Step:
    formulas = tuple(equation(unknown, equations.update(unknown)) for unknown in (s.V, s.q_hat))
    choice = (
        *("The free energy is ", equation(_free_energy, equations.potential), ". "),
        *("The least error belongs to the root of least ", _free_energy),
        *(", and message passing reaches the stable root of least ", s.q_hat, "."),
        *_ends(landscape),
    )
    return Step("equations", "Its stationary points", formulas, choice, ("The ratio is not at a threshold.",))


def _explicit_means(equations: BayesEquations, landscape: Landscape) -> Step:
    """The step that gives V and J with their means worked out, for a model whose means are all Gaussian integrals."""
    unknown = equations.unknown_variance
    information = worked_out(equations.in_laws(SampleInformation(unknown)))
    formulas = (equation(s.V, worked_out(landscape.unknown)), equation(SampleInformation(unknown), information))
    why = ("Each posterior here is a finite mixture, so its means are closed forms or single integrals.",)
    return Step("means", "The means worked out", formulas, why, ("No share is 0.",), is_long=True)


def _errors(equations: BayesEquations, landscape: Landscape) -> Step:
    outputs = {
        "mse": equations.at_the_posterior(weight_errors(equations.data)["mse"]),
        "excess": equations.unknown_variance,
        "error": Expectation(sp.Min(*(_Evidence(label, omega) for label in (1, -1)), evaluate=False)),
    }
    limits = tuple(equation(Symbol(name), outputs[name]) for name in landscape.roots[RootPlace.FINITE].outputs)
    standing = _standing(equations.data, equations.likelihood)
    return Step("outputs", "The errors", limits, ("These hold at each of the two roots.",), standing)


def _ends(landscape: Landscape) -> Prose:
    """The sentences on the roots with q̂ = 0 (`BLIND`: nothing is learnt) and with V = 0 (`EXACT` recovery).

    At exact recovery the free energy is `of_features` + δ·H(0), and the root is stable for δ above its `limit`. The
    free energy is not printed if it has a mean with no closed form (`OfLaw`).
    """
    words: list[str | Basic] = []
    if RootPlace.BLIND in landscape.roots:
        words += [" The response is even in ", s.u, ", so ", equation(s.q_hat, sp.S.Zero), " is a root too."]
    if RootPlace.EXACT in landscape.roots:
        exact = landscape.roots[RootPlace.EXACT]
        words += [" Exact recovery, ", equation(s.V, sp.S.Zero), ", is a root too"]
        if exact.of_features.is_infinite:
            words += [", and the best, for ", sp.Gt(s.delta, exact.limit, evaluate=False), "."]
        elif not exact.of_features.has(OfLaw):
            words += [", with ", equation(_free_energy, exact.of_features + s.delta * SampleEntropy(0)), "."]
        else:
            words += ["."]
    return tuple(words)


def _standing(data: Data, likelihood: Likelihood) -> Prose:
    """What is a theorem, and what is a prediction."""
    covariates = data.covariates
    is_plain = len(covariates.blocks) == 1 and covariates.only_eigenvalue is not None and not covariates.has_heavy_tails
    is_normal = isinstance(likelihood, Additive) and {type(x) for x in likelihood.law.families} == {Normal}
    if is_plain and (is_normal or data.classifies) and not likelihood.is_even:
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
    """The steps for two labelled Gaussian classes. `strength` is Q, the mean and the variance of the best y·score."""
    strength = worked_out(strength)
    noise = mixture.seen_noise()
    general = Expectation(mixture.precision() * (s.w0**2 - WeightError(noise)))
    why = (
        "The mean of ", s.y * s.x, " over the samples is sufficient, and shows each entry of ", s.w0,
        " through normal noise of the variance ", noise, ", which leaves the error ", WeightError(noise),
        ". The best weights are the posterior means over ",
        s.Lambda, ", and their score has the mean ", s.y * Q, " and the variance ", Q, ". There is no fixed point.",
    )  # fmt: skip
    standing = (
        "This follows from the law of large numbers and the central limit theorem, with no replica argument. For a "
        "normal prior it is the labelled case of Lelarge and Miolane (2019).",
    )
    stated = (general,) if strength.has(OfLaw) else (general, strength)
    formulas = tuple(equation(Q, formula) for formula in stated)
    errors = tuple(equation(Symbol(name), x) for name, x in outputs.items() if "amp" not in name)
    return (
        _problem(data),
        Step(
            "signal", "The learnt signal", formulas, why, ("Given the class, features are independent.",), is_long=True
        ),
        Step("outputs", "The errors", errors, ("The best intercept is half the log odds of the classes.",), standing),
    )
