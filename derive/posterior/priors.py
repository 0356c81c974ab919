"""The features' side: a true weight with the eigenvalue Λ is seen through normal noise of the variance τ²/Λ."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Expr

from derive.calculus.families import Listed, Normal, PointMass
from derive.calculus.laws import Law, mixture
from derive.calculus.signs import known_sign
from derive.calculus.spectra import Uniform
from derive.errors import InputError
from derive.formulas.special import step
from derive.posterior.blurred import Entropy, Mmse, OfLaw, variance_of, with_atoms_merged, worked_out
from derive.problems import symbols as s
from derive.problems.covariates import Block, Covariates


class OverEigenvalues(OfLaw, text="E[{1}]", latex=r"\mathbb{{E}}_{{\Lambda}}\!\left[{1}\right]"):
    """The mean of its second argument over a list or a uniform law of Λ."""


def _is_normal(law: Law) -> bool:
    return [type(family) for family in law.families] in ([Normal], [PointMass])


@dataclass(frozen=True)
class Prior:
    """The estimator knows each feature's block and eigenvalue, and so the law of its weight."""

    covariates: Covariates

    def __post_init__(self) -> None:
        if self.covariates.overlaps[1:]:
            raise InputError("with a covariance for each class the best rule is not linear; give one covariance")
        for block in self.covariates.blocks:
            own = Covariates((block,))
            if block.is_paired:
                raise InputError(
                    "paired lists tell each true weight, and leave nothing to learn; give the signal a law"
                )
            if not (_is_normal(block.signal) or (block.is_diagonal and own.has_full_rank)):
                raise InputError("a prior that is not normal needs a diagonal, positive covariance; change one of them")
        if all(share == 0 or variance_of(law) == 0 for share, law in self.laws):
            raise InputError("the prior tells each true weight, and leaves nothing to learn; give the signal a spread")

    @cached_property
    def laws(self) -> list[tuple[Expr, Law]]:
        return [(block.share, with_atoms_merged(block.signal)) for block in self.covariates.blocks]

    def mean(self, of: Callable[[Law], Expr]) -> Expr:
        """Over the features, of a formula in Λ and in the law of the weight."""
        blocks = zip(self.covariates.blocks, self.laws, strict=True)
        return sp.Add(*(share * _over_block(block, law, of(law)) for block, (share, law) in blocks))

    def error(self, noise: Expr, weight: Expr) -> Expr:
        """E weight·mmse, where `noise` is a formula in Λ."""
        return self.mean(lambda law: weight * Mmse.of(law, noise))

    def information(self, noise: Expr) -> Expr:
        """The mutual information between a weight and what is seen of it; nan if it is not derived."""

        def of(law: Law) -> Expr:
            if _is_normal(law):
                return sp.log(1 + variance_of(law) / noise) / 2
            return Entropy.of(law, noise) - (1 + sp.log(2 * sp.pi * noise)) / 2

        try:
            return self.mean(of)
        except InputError:
            return sp.nan

    @property
    def continuous_share(self) -> Expr:
        """Of the weights that are not on atoms; nan if some eigenvalues may be 0, which hides their weights."""

        def of(law: Law) -> Expr:
            widths = ((share, form.scale) for share, family in law.components if (form := family.standard()))
            return sp.Add(*(share * (1 if known_sign(width) == 1 else step(width)) for share, width in widths))

        return self.mean(of) if self.covariates.has_full_rank else sp.nan

    @property
    def entropy(self) -> Expr:
        """Of a prior that has only atoms."""
        return self.mean(lambda law: -sp.Add(*(share * sp.log(share) for share, _ in law.components)))

    @property
    def is_centred(self) -> bool:
        return all(known_sign(law.mean) == 0 for _, law in self.laws)


def _over_block(block: Block, prior: Law, body: Expr) -> Expr:
    (eigenvalues,) = block.covariances
    body = worked_out(body) if _is_normal(prior) else body
    if not body.has(OfLaw):
        return Covariates((Block(sp.S.One, block.covariances, block.signal),)).mean(sp.factor(body))
    terms = []
    for share, family in eigenvalues.components:
        assert isinstance(family, PointMass | Listed | Uniform)
        is_atom = isinstance(family, PointMass)
        own = mixture((1, family))
        terms.append(share * (body.xreplace({s.Lambda: family.args[0]}) if is_atom else OverEigenvalues.of(own, body)))
    return sp.Add(*terms)
