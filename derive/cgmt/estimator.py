"""What the derivation starts from: a loss, a penalty and a model of the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import sympy as sp
from sympy import Expr

from derive.calculus.convex import ConvexQuadratic, convex_quadratic
from derive.cgmt.operators import Dot, Entry, Row
from derive.cgmt.symbols import Z, delta, mu, mu_vector, pi1, sigma, t, w, y
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.model import Variable

POSITIVE = sp.Interval.open(0, sp.oo)


@dataclass(frozen=True)
class Mixture:
    """Two Gaussian classes: x = y μ + σ z, with a share pi1 of the labels equal to +1."""

    parameters: tuple[Variable, ...] = (
        Variable(delta, POSITIVE, "samples per feature, n/p"),
        Variable(mu, sp.Interval(0, sp.oo), "norm of the class mean"),
        Variable(sigma, POSITIVE, "noise deviation", sp.S.One),
        Variable(pi1, sp.Interval.open(0, 1), "share of class 1", sp.S.Half),
    )

    def score(self) -> Expr:
        """w·x_i. Row i of Z is y_i z_i, which is standard normal like z_i."""
        return Entry(y) * (Dot(mu_vector, w) + sigma * Row(Z, w))


@dataclass(frozen=True)
class Estimator:
    """min Σ_j penalty(w_j) + (1/p) Σ_i loss(t_i) over the weights and an intercept; t_i is a margin."""

    loss: Expr
    penalty: Expr
    data: Mixture
    own_parameters: tuple[Variable, ...] = ()

    @property
    def parameters(self) -> tuple[Variable, ...]:
        return self.data.parameters + self.own_parameters

    @cached_property
    def convex_loss(self) -> ConvexQuadratic:
        return convex_quadratic(self.loss, t)

    @cached_property
    def ridge(self) -> Expr:
        """λ in the penalty λw²/2."""
        strength = sp.cancel(2 * self.penalty / w**2)
        if strength.has(w) or not strength.is_positive:
            raise InputError(f"the penalty {to_text(self.penalty)} is not a positive multiple of w^2; use one")
        return strength


class Transition(StrEnum):
    """What a finite sample stops doing when it grows past a boundary."""

    SEPARABILITY = "separability"
    COLLAPSE = "collapse"


@dataclass(frozen=True)
class Experiment:
    """The finite problem whose limit a model is.

    `measures` gives outputs in terms of what is read off a fit. A boundary has a `transition` instead of a
    fit, and its measure is `delta`, the sample size per feature at which the transition happened.
    """

    estimator: Estimator
    measures: Mapping[str, Expr]
    transition: Transition | None = None
