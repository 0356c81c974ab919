"""The data model of two Gaussian classes: x = y·w0/√p + σ·Λ^½·z, for a label y = ±1 and a standard normal vector z.

A model file chooses it for a classifier such as an SVM. The engine derives from it the classifier's limit as the
samples and the p features grow in proportion, and draws data sets from it for simulations.

A share π₁ of the labels is +1. The class mean w0/√p has the norm μ, so the law of the true weights w0 is rescaled to
the mean square μ². Λ is the covariance of the noise, and σ its level.

In the limit a test sample's margin y·(x·w/√p + b) is t = m + y·b + σ√q·G. Here m = mean(w0·w) and q = mean(Λ·w²) are
the overlaps of the fitted weights w, b is the intercept, and G is standard normal. That law comes from the Gaussian
min-max theorem, for which `projection` splits x·w into a part from the class mean and a part σ·Z·v, with a standard
normal matrix Z and v = Λ^½·w. `groups` gives the law of y. A method that returns `Prose` gives words and formulas for
the printed derivation.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.laws import two_points
from derive.formulas.declared import POSITIVE
from derive.model import Prose, Variable, equation
from derive.problems import symbols as s
from derive.problems.data import Data, Group, Sampling
from derive.problems.notation import Dot, Entry, Row


@dataclass(frozen=True, kw_only=True)
class Mixture(Data):
    """Two Gaussian classes with opposite means."""

    parameters: ClassVar[tuple[Variable, ...]] = (
        *Data.parameters,
        Variable(s.mu, sp.Interval(0, sp.oo), "norm of the class mean"),
        Variable(s.sigma, POSITIVE, "noise deviation", sp.S.One),
        Variable(s.pi1, sp.Interval.open(0, 1), "share of class 1", sp.S.Half),
    )
    coupling: ClassVar[Expr] = sp.S.One  # the factor of w0·w in m
    variance: ClassVar[Expr] = s.q  # the mean square of v

    def description(self) -> Prose:
        sample = equation(Entry(s.x), Entry(s.y) * s.mu_vector + s.sigma * s.Lambda_half * Entry(s.z))
        mean = equation(s.mu_vector, s.w0 / sp.sqrt(s.p))
        return "A sample is ", sample, " with ", mean, ", and a share ", s.pi1, " has the label 1."

    def limit_law(self) -> Prose:
        return " The label ", s.y, " is 1 with probability ", s.pi1, ", and otherwise ", sp.S.NegativeOne, "."

    def sampling(self) -> Sampling:
        return Sampling(s.true_class, s.true_class * s.w0 / sp.sqrt(s.p) + s.sigma * s.z, two_points(s.pi1))

    def projection(self) -> Expr:
        return Entry(s.y) * Dot(s.mu_vector, s.w) + s.sigma * Row(s.Z, s.v)

    def noisy_part(self) -> Prose:
        return (equation(s.v, s.Lambda_half * s.w),)

    def overlap(self) -> tuple[Expr, Expr]:
        return Dot(s.mu_vector, s.w), s.m * sp.sqrt(s.p)

    def groups(self) -> list[Group]:
        return [Group(share, {s.y: label}) for share, label in two_points(s.pi1).cases(s.own_normal)]

    @property
    def constants(self) -> Mapping[Symbol, Expr]:
        return {}

    @property
    def signal_scale(self) -> Expr:
        """The factor that takes the user's law (of `shape`, with the mean square `signal_power`) to that of w0."""
        return s.mu / sp.sqrt(self.signal_power)

    @property
    def strength(self) -> Expr:
        """The squared norm of the class mean after whitening by Λ, which is the largest m²/q."""
        return s.mu**2 * sp.cancel(self.covariates.mean_over_seen(s.shape**2 / s.Lambda) / self.signal_power)
