"""`Prior`: the terms that the prior of the true weights contributes to the equations for the Bayes-optimal error.

Those equations give the least error that any estimator of a generalised linear model can have, as the numbers of
samples and features grow with the ratio δ. In that limit, the data tell as much about a true weight w0 as one
observation

    w0 + normal noise of the variance 1/(q̂Λ)

would, where Λ is the feature's eigenvalue in the covariance. The best estimate of w0 is its posterior mean, and mmse(v)
is the mean square error of that at the noise variance v. The precision q̂ solves

    V = E Λ·mmse(1/(q̂Λ)),   q̂ = δ·J(V),

where V is the variance of the part of the linear predictor that is not yet learnt, and J is a response's Fisher
information about the predictor. If there are several roots, a free energy decides between them, and it contains the
mutual information I between w0 and its observation. For the prior N(0, 1), mmse(v) = v/(1 + v) and
I(v) = log(1 + 1/v)/2.

`Prior` has two jobs. `averaged` and `mean_envelope` write the equations' terms in the symbols mmse (`WeightError`) and
I (`WeightInformation`). `in_laws` then replaces those symbols by their formulas for this prior, and averages over the
features. A mean with no closed form stays as an `OfLaw` node, for quadrature.

The features come in *blocks*. Each has its proportion of the features (`share`), its law of Λ, and its prior
(`signal`).
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import sympy as sp
from sympy import Expr

from derive.calculus.families import Listed, Normal, PointMass
from derive.calculus.laws import Law, mixture
from derive.calculus.signs import known_sign
from derive.calculus.spectra import Uniform
from derive.denoisers.denoiser import Argument, DenoiserSide, PosteriorMean
from derive.errors import InputError
from derive.formulas.special import step
from derive.posterior.blurred import Entropy, Mmse, OfLaw, densities_of, variance_of, with_atoms_merged, worked_out
from derive.posterior.notation import WeightError, WeightInformation
from derive.problems import symbols as s
from derive.problems.covariates import Block, Covariates


class OverEigenvalues(OfLaw, text="E[{1}]", latex=r"\mathbb{{E}}_{{\Lambda}}\!\left[{1}\right]"):
    """The mean of its second argument over a list or a uniform law of Λ."""


def _is_normal(law: Law) -> bool:
    """Whether the law is one normal or one atom, so that its posterior is in closed form."""
    return [type(family) for family in law.families] in ([Normal], [PointMass])


@dataclass(frozen=True)
class Prior(PosteriorMean):
    """The laws of the true weights, as the Bayes equations use them. A weight is estimated by its posterior mean.

    The estimator knows each feature's block, and so its prior, and also its eigenvalue.
    """

    covariates: Covariates
    side: DenoiserSide = field(default=DenoiserSide.WEIGHTS, kw_only=True)

    def __post_init__(self) -> None:
        if len(self.covariates.overlaps) > 1:  # there is one set of overlaps for each covariance
            raise InputError("with a covariance for each class the best rule is not linear; give one covariance")
        for block in self.covariates.blocks:
            own = Covariates((block,))
            if block.is_paired:  # it lists each eigenvalue together with its true weight
                raise InputError(
                    "paired lists tell each true weight, and leave nothing to learn; give the signal a law"
                )
            if not (_is_normal(block.signal) or (block.is_diagonal and own.has_full_rank)):
                raise InputError("a prior that is not normal needs a diagonal, positive covariance; change one of them")
        if all(share == 0 or variance_of(law) == 0 for share, law in self.laws):
            raise InputError("the prior tells each true weight, and leaves nothing to learn; give the signal a spread")

    @cached_property
    def laws(self) -> list[tuple[Expr, Law]]:
        """Each block's share of the features, and its law of true weights."""
        return [(block.share, with_atoms_merged(block.signal)) for block in self.covariates.blocks]

    def mean(self, of: Callable[[Law], Expr]) -> Expr:
        """The mean over the features of `of(law)`, a formula in Λ that is made from the law of a block's weights."""
        blocks = zip(self.covariates.blocks, self.laws, strict=True)
        return sp.Add(*(share * _over_block(block, law, of(law)) for block, (share, law) in blocks))

    def averaged(self, body: Expr, at: Argument) -> Expr:
        """The mean of `body`, a term of the equations in a weight's estimate ŵ, written in the least error mmse.

        The equations are derived by the same code as a penalised estimator's, with the posterior mean ŵ in place of the
        penalty's prox. Its input is a multiple of w0 plus normal noise, with the `mean` and the `variance` that `at`
        gives.

        ŵ is orthogonal to its error, so E ŵ² = E ŵ·w0 = E w0² - mmse. The derivative of ŵ in its input, which is called
        its `response`, is the posterior variance, whose mean is mmse.
        """
        error = WeightError(_noise_of(at))
        estimate = self.quantities.estimate
        learnt = s.w0**2 - error
        means = {estimate**2: learnt, estimate * s.w0: learnt, self.quantities.response: error}
        random = (estimate, s.w0, self.quantities.response)
        terms = (term.as_independent(*random, as_Add=False) for term in sp.Add.make_args(sp.expand(body)))
        return sp.Add(*(factor * part for factor, own in terms for part in sp.Add.make_args(means.get(own, own))))

    def mean_envelope(self, at: Argument) -> Expr:
        """A weight's term of the free energy: the mean of -log ∫ exp(x·w - S·w²/2) dprior(w), which is I - S·w0²/2.

        Here x is the input of the posterior mean, and S is `at.scale`.
        """
        return WeightInformation(_noise_of(at)) - at.scale * s.w0**2 / 2

    def in_laws(self, body: Expr) -> Expr:
        """The mean over the features of a formula in Λ and in a weight's error or information.

        A mean of the information is nan where it is not derived.
        """

        def at_law(law: Law) -> Expr:
            with_errors = body.replace(WeightError, partial(Mmse.of, law))
            return with_errors.replace(WeightInformation, partial(_information, law))

        try:
            return self.mean(at_law)
        except InputError:
            if body.has(WeightInformation):
                return sp.nan
            raise

    @property
    def continuous_share(self) -> Expr:
        """The probability that a true weight is on no atom of its prior. It sets the threshold of exact recovery.

        It is nan if some eigenvalues may be 0, since the data show nothing of those features' weights.
        """

        def of(law: Law) -> Expr:
            terms = []
            for share, form in densities_of(law):
                has_width = 1 if known_sign(form.scale) == 1 else step(form.scale)
                terms.append(share * has_width)
            return sp.Add(*terms)

        return self.mean(of) if self.covariates.has_full_rank else sp.nan

    @property
    def entropy(self) -> Expr:
        """The entropy of a weight, for a prior that has only atoms."""
        return self.mean(lambda law: -sp.Add(*(share * sp.log(share) for share, _ in law.components)))

    @property
    def is_centred(self) -> bool:
        return all(known_sign(law.mean) == 0 for _, law in self.laws)


def _noise_of(at: Argument) -> Expr:
    """The variance of the normal noise through which the posterior mean's input shows the true weight."""
    return at.variance / at.mean.diff(s.w0) ** 2


def _information(law: Law, noise: Expr) -> Expr:
    """The mutual information between a weight and what is seen of it."""
    if _is_normal(law):
        return sp.log(1 + variance_of(law) / noise) / 2
    return Entropy.of(law, noise) - (1 + sp.log(2 * sp.pi * noise)) / 2


def _over_block(block: Block, prior: Law, body: Expr) -> Expr:
    """The mean of a formula over one block's eigenvalues Λ."""
    (eigenvalues,) = block.covariances
    body = worked_out(body) if _is_normal(prior) else body
    if not body.has(OfLaw):
        return Covariates((Block(sp.S.One, block.covariances, block.signal),)).mean(sp.factor(body))
    terms = []
    for share, family in eigenvalues.components:
        assert isinstance(family, PointMass | Listed | Uniform)
        if isinstance(family, PointMass):
            terms.append(share * body.xreplace({s.Lambda: family.args[0]}))
        else:
            terms.append(share * OverEigenvalues.of(mixture((1, family)), body))
    return sp.Add(*terms)
