"""The data model of linear regression: the response is y = u + noise, for the true score u = x·w0/√p.

Here x has p Gaussian features with the covariance Λ, and w0 are the true weights. A data model is the class through
which the rest of the engine learns the law of a sample. `sampling` tells a simulation how to draw one. `projection` and
`groups` serve the derivation of an estimator's high-dimensional limit by the Gaussian min-max theorem.

For fitted weights w and an intercept b, and the standard normal matrix Z behind the features, the residuals are

    t = noise - b + Z·v/√p,   with v = Λ^½·(w0 - w).

The true score has dropped out. So in the limit a test sample's residual is noise - b + √(ρ₀ - 2m + q)·G, where G is
standard normal, ρ₀ is the variance of u, q is that of the fitted score, and m is their covariance. `Linear` is this
form. It is simpler than the general one, `Response`, which allows any law of y given u, and exact recovery of w0 is
derived only from it. So `as_linear` also recognises this model when the user writes it as `response = "normal(u, 1)"`
or the like.

A noise may be a mixture. Each of its components gives a `Group` of samples, with its probability (`share`), and with
the noise written as a formula in the standard normal `own_normal`.
"""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import sympy as sp
from sympy import Basic, Expr

from derive.calculus.channel import LATENT
from derive.calculus.laws import Law, mixture
from derive.model import Prose, equation
from derive.problems import symbols as s
from derive.problems.data import Data, Group, Sampling, law_key
from derive.problems.notation import Distributed, Entry, Row
from derive.problems.response import Response, SingleIndex, of_observations


@dataclass(frozen=True, kw_only=True)
class _Noisy(SingleIndex):
    """Linear data in the general form, as the joint law of y and the true score u. `noise` is the law of y - u."""

    noise: Law = law_key(check=of_observations)

    def description(self) -> Prose:
        response = equation(Entry(s.y), s.u + Entry(s.noise))
        return *self._sample(), ", and ", response, " at ", *self._true_score(), "."

    def sampling(self) -> Sampling:
        return Sampling(s.u + s.noise, draws={s.noise: self.noise})

    def groups(self) -> list[Group]:
        """The law of y, with a group for each component of the noise. `LATENT` and S are u/√ρ₀, a standard normal."""
        score = sp.sqrt(self.rho0) * LATENT
        return [Group(share, {s.y: score + value, s.S: LATENT}) for share, value in self.noise.cases(s.own_normal)]

    def laws(self) -> tuple[Basic, ...]:
        return (*super().laws(), Distributed(s.noise, self.noise.as_expression()))


@dataclass(frozen=True, kw_only=True)
class Linear(_Noisy):
    """A linear response, for a loss and outputs that depend on the residual alone."""

    needs_signal: ClassVar[bool] = False
    variance: ClassVar[Expr] = s.rho0 - 2 * s.m + s.q

    def as_response(self) -> SingleIndex:
        """The same data with y and u kept apart, for a loss or an output that needs y as well as the residual."""
        return _Noisy(**{entry.name: getattr(self, entry.name) for entry in fields(_Noisy)})

    def projection(self) -> Expr:
        """x·w = √p·(y - noise) - Z·v for one sample. The min-max theorem needs the matrix Z in just one term."""
        return sp.sqrt(s.p) * (Entry(s.y) - Entry(s.noise)) - Row(s.Z, s.v)

    def noisy_part(self) -> Prose:
        """The vector v that Z multiplies in `projection`, for printing. Λ is the features' covariance."""
        is_score_observed = self.features is None and self.unobserved == 0
        remark = "" if is_score_observed else ", with one more entry for the rest of u"
        return equation(s.v, s.Lambda_half * (s.w0 - s.w)), remark

    def groups(self) -> list[Group]:
        """The law of the noise, with a group for each component. Besides Z, nothing else in a residual is random."""
        return [Group(share, {s.noise: value}) for share, value in self.noise.cases(s.own_normal)]

    def limit_law(self) -> Prose:
        """A theorem need not state the law of the true score, since the residual does not contain it."""
        return ()

    @classmethod
    def later_outputs(cls) -> dict[str, Expr]:
        """The excess risk ρ₀ - 2m + q, which is the variance that the fit adds to a test sample's residual."""
        return {"excess": s.q_free}


def as_linear(data: Data) -> Linear | None:
    """The same data as a linear model, if the response is the true score plus a noise that does not depend on it."""
    if isinstance(data, Linear):
        return data
    shared: dict[str, Any] = {entry.name: getattr(data, entry.name, None) for entry in fields(SingleIndex)}
    if type(data) is _Noisy:
        return Linear(**shared, noise=data.noise)
    if type(data) is not Response:
        return None
    parts = []
    for share, family in data.response.components:
        noise = family.shifted(-s.u)
        if noise is None or noise.has(s.u) or share.has(s.u):
            return None
        parts.append((share, noise))
    return Linear(**shared, noise=mixture(*parts))
