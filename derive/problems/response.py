"""Single-index data: the features are x ~ N(0, Λ), and the law of y depends on them only through the true score u.

This describes generalised linear models to the rest of the engine, which derives from it the limit of an estimator as
the samples and the p features grow, and draws data sets from it for simulations. `SingleIndex` is the base class for
linear regression, for binary labels (`Teacher`) and for any other law of y (`Response`).

For the true weights w0, the true score is u = x·w0/√p, plus any normal part that is not observed. Its variance is ρ₀,
and S = u/√ρ₀ is standard normal (`LATENT` in the derivation). For the fitted weights w and the intercept b, a test
sample's fitted score x·w/√p + b tends in law to

    m·S/√ρ₀ + b + √(q - m²/ρ₀)·G

where q is the variance of that score, m is its covariance with u, and G is an independent standard normal. The last
term's variance is `variance` or `q_free` in the code.

The derivation applies the Gaussian min-max theorem. For that, `projection` splits x·w into a part along S and a part
Z·v, where Z is a standard normal matrix that is independent of y. `groups` gives the joint law of y and S as a finite
mixture. `strength` is the variance of the part of u that is linear in the features, and is the largest m²/q. A method
that returns `Prose` gives words and formulas for the printed derivation.

With random features, the estimator sees an activation of random projections of the inputs, while u is linear in the
inputs themselves. Such features are treated as normal ones with the same mean (their `level`) and covariance.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.channel import LATENT
from derive.calculus.families import require_nonnegative
from derive.calculus.laws import UNIT, Law
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.model import Prose, equation
from derive.problems import symbols as s
from derive.problems.covariates import Covariates
from derive.problems.data import Data, Entered, Group, Sampling, formula_key, key, law_key
from derive.problems.features import RandomFeatures
from derive.problems.notation import Activation, Distributed, Dot, Entry, Row, WeightMean


def _a_variance(value: Expr) -> Expr:
    require_nonnegative("variance", value)
    return value


def of_observations(law: Law) -> Law:
    """The law, if it can be that of a noise or a response. Raises `InputError` for a law of eigenvalues."""
    for family in law.families:
        if not family.is_diagonal:
            raise InputError(f"{to_text(family)} is a law of eigenvalues; use it for the covariance")
    return law


@dataclass(frozen=True, kw_only=True)
class SingleIndex(Data):
    """Data whose response depends on the features only through the true score.

    Attributes:
        unobserved: The variance of a normal part of the true score that the features do not explain.
        features: The random features that are fitted in place of the inputs, if any. The `signal` is then the law of
            the inputs' true weights.
    """

    unobserved: Expr = formula_key(check=_a_variance, default=sp.S.Zero)
    features: RandomFeatures | None = key(Entered.FEATURES, None)

    classifies: ClassVar[bool] = False
    variance: ClassVar[Expr] = s.q - s.m**2 / s.rho0

    @property
    def law(self) -> Law:
        """The law of y, given the true score u."""
        raise NotImplementedError

    def check(self) -> None:
        if len(self.covariates.overlaps) > 1:
            raise InputError("the labels here follow from the features; a covariance for each class needs a mixture")
        if self.features is None:
            super().check()
            if self.needs_signal and self.rho0 == 0:
                raise InputError("the signal lies on features with no variance, so the true score is 0; change it")
        elif self.blocks or self.covariance != (UNIT,) or self.signal.as_expression().has(s.Lambda):
            raise InputError("random features are derived for isotropic inputs; leave out the covariance and blocks")

    def _sample(self) -> Prose:
        """What a sample's features are, in words."""
        if self.features is None:
            return "A sample ", Entry(s.x), " is normal with covariance ", s.Lambda
        return (
            "A sample ", Entry(s.x), " has the random features ", Activation(s.u), " of standard normal inputs, with ",
            self.features.ratio, " features for each input. Their equivalent covariance is ", s.Lambda,
        )  # fmt: skip

    def _true_score(self) -> Prose:
        """What the true score is, in words."""
        if self.features is not None:
            return "the true score ", s.u, ", which is linear in the inputs and has the variance ", s.rho0
        observed = equation(s.u, Dot(Entry(s.x), s.w0) / sp.sqrt(s.p))
        if self.unobserved == 0:
            return (observed,)
        return observed, " plus a normal part of variance ", self.unobserved

    def description(self) -> Prose:
        law = Distributed(Entry(s.y), self.law.as_expression())
        return *self._sample(), ", and ", law, " at ", *self._true_score(), "."

    def assumptions(self) -> Prose:
        if self.features is None:
            return super().assumptions()
        return (
            "Gaussian equivalence, which is beyond the min-max theorem: the features act like normal ones of the same "
            "mean and covariance. Their mean acts as an intercept. ", s.w0, " is the best linear fit from them.",
        )  # fmt: skip

    def sampling(self) -> Sampling:
        return Sampling(self.law)

    def argument(self, score: Expr) -> Expr:
        return Entry(s.y) - score

    def projection(self) -> Expr:
        product, _ = self.overlap()
        return Entry(s.S) * product / sp.sqrt(s.p * s.rho0) + Row(s.Z, s.v)

    def noisy_part(self) -> Prose:
        return (
            s.v, " is the part of ", s.Lambda_half * s.w, " that is independent of the true score, and ",
            equation(Entry(s.S), s.u / sp.sqrt(s.rho0)), " is standard normal",
        )  # fmt: skip

    def overlap(self) -> tuple[Expr, Expr]:
        return Dot(s.w0, s.Lambda * s.w), s.m * s.p

    def groups(self) -> list[Group]:
        cases = self.law.at({s.u: sp.sqrt(self.rho0) * LATENT}).cases(s.own_normal)
        return [Group(share, {s.y: value, s.S: LATENT}) for share, value in cases]

    def limit_law(self) -> Prose:
        return " The true score is ", equation(s.u, sp.sqrt(self.rho0) * s.S), " for a standard normal ", s.S, "."

    @classmethod
    def outputs(cls) -> dict[str, Expr]:
        return {"mse": WeightMean((s.w - s.w0) ** 2)}

    @classmethod
    def later_outputs(cls) -> dict[str, Expr]:
        """The excess risk ρ₀ - 2m + q, written as a sum of squares so that nothing cancels."""
        return {"excess": s.q_free + (s.rho0 - s.m) ** 2 / s.rho0}

    @cached_property
    def covariates(self) -> Covariates:
        if self.features is None:
            return super().covariates
        return Covariates((self.features.block(self.signal.mean_square),))

    @property
    def constants(self) -> Mapping[Symbol, Expr]:
        if self.features is None:
            return super().constants
        return {**super().constants, **self.features.constants}

    @property
    def has_true_weights(self) -> bool:
        return self.features is None

    @property
    def shifts_the_score(self) -> bool:
        if self.features is None:
            return False
        has_level = self.features.has_level
        if has_level is None:
            raise InputError("the features' mean acts as an intercept unless it is 0, which is not known; fit one")
        return has_level

    @property
    def score_square(self) -> Expr:
        if self.features is None:
            return super().score_square + self.unobserved
        return self.signal.mean_square + self.unobserved

    @property
    def strength(self) -> Expr:
        if self.features is None:
            return self.rho0 - self.unobserved
        return self.covariates.mean_over_seen(s.Lambda * s.shape**2)

    def laws(self) -> tuple[Basic, ...]:
        of_features = () if self.features is None else self.features.laws()
        return (*of_features, *super().laws(), equation(s.rho0, self.rho0))


@dataclass(frozen=True, kw_only=True)
class Response(SingleIndex):
    """Data whose `response` is any law in the true score u, such as poisson(exp(u))."""

    response: Law = law_key(s.u, check=of_observations)

    @property
    def law(self) -> Law:
        return self.response
