"""What the derivation of a high-dimensional limit starts from: a loss, a penalty and a model of the data.

A `Setting` states the estimator that minimises, over p weights w and perhaps an intercept,

    p·outer(Σ_i loss(t_i)/p) + Σ_j penalty(w_j)

where t_i is sample i's margin or residual, which is formed from its score, the fitted linear predictor. The outer
function is usually the identity, and is sqrt for the square-root LASSO. A constraint is a loss or a penalty that is
infinite where it fails. The reader of model files builds the setting and its `Outputs`, and `derive.limits` derives
from them. The resulting model keeps an `Experiment`, so that a simulation can fit the same estimator at a finite size.

The prox (proximal map) of the penalty is also called the weights' denoiser. A `Convex` is a convex function in smooth
pieces, which meet at its `joints`. A `Group` is a part of the samples, such as one class. `LATENT`, `HIDDEN`,
`own_normal` and `Drawn` are the random variables in which a response is written.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from functools import cached_property
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import LATENT, NORM
from derive.calculus.convex import Convex, read_convex
from derive.calculus.families import Drawn
from derive.calculus.laws import HIDDEN
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.slopes import minimisers_of, vanishing_sizes
from derive.denoisers.denoiser import DenoiserSide
from derive.denoisers.explicit import ExplicitProx
from derive.denoisers.prox import ConvexProx, ScalarProx
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.trees import put_in
from derive.model import Variable
from derive.problems import symbols as s
from derive.problems.data import Data, Group
from derive.problems.symbols import t, w
from derive.terms.term import Term

_NONNEGATIVE_RESPONSE = Symbol("y", nonnegative=True)


@dataclass(frozen=True)
class Setting:
    """An estimator and its data.

    Attributes:
        loss: A formula in t. It may also depend on the response y and the weights' `NORM`.
        penalty: A formula in w.
        data: The model of the data.
        own_parameters: The parameters that the user declared, besides those of the data.
        intercept: Whether an intercept is fitted.
        definitions: Formulas that replace some of the data's parameters, as delta = 1/kappa does.
        outer: A formula in L, the sum of the losses over p.
        is_in_score: Whether the loss's t is the score itself, and not a margin or a residual.
        chosen_null_weight: The weight of a feature with no variance, where the penalty leaves that open.
        own_denoiser: The prox that the penalty was taken from, if the user named one and gave no formula.
    """

    loss: Expr
    penalty: Expr
    data: Data
    own_parameters: tuple[Variable, ...] = ()
    intercept: bool = True
    definitions: Mapping[Symbol, Expr] = field(default_factory=dict)
    outer: Expr = s.L
    is_in_score: bool = False
    chosen_null_weight: Expr | None = None
    own_denoiser: ExplicitProx | None = None

    @property
    def parameters(self) -> tuple[Variable, ...]:
        return tuple(p for p in self.data.parameters if p.symbol not in self.definitions) + self.own_parameters

    def in_parameters(self, formula: Expr) -> Expr:
        """The formula with the data's constants, such as ρ₀, and the `definitions` written in the parameters."""
        formula = formula.xreplace(self.data.constants)
        return put_in(formula, self.definitions) if self.definitions else formula

    def argument(self, score: Expr) -> Expr:
        """The loss's argument t_i, from the sample's score."""
        return score if self.is_in_score else self.data.argument(score)

    @cached_property
    def has_bias(self) -> bool:
        """Whether the limit has an intercept: one is fitted, or the weights can act as one."""
        return self.intercept or self.data.shifts_the_score

    @property
    def has_norm(self) -> bool:
        """Whether the loss depends on the norm of the weights, as in adversarial training."""
        return bool(self.loss.has(NORM))

    @property
    def has_outer(self) -> bool:
        return bool(self.outer != s.L)

    @property
    def loss_weight(self) -> Expr:
        """The factor on every loss. At the optimum, an outer function acts like a weight equal to its slope L̂."""
        return s.L_hat if self.has_outer else sp.S.One

    @property
    def is_plain(self) -> bool:
        """Whether all samples have one loss and one covariance, and the cost is their plain sum."""
        if self.has_norm or self.has_outer or self.loss.has(s.y):
            return False
        return len(self.data.covariates.overlaps) == 1

    def response_of(self, group: Group) -> Expr:
        """What stands for y in the group's loss: its value if that is not random, and otherwise a symbol."""
        value = group.values.get(s.y, s.y) if self.loss.has(s.y) else s.y
        if not value.has(s.y, s.own_normal, LATENT, HIDDEN, Drawn):
            return value
        return _NONNEGATIVE_RESPONSE if is_nonnegative(value) else s.y

    @cached_property
    def convex_losses(self) -> dict[Expr, Convex]:
        """Each distinct loss as a convex function of t. Its key is what `response_of` gives for y."""
        responses = dict.fromkeys(map(self.response_of, self.data.groups()))
        return {y: read_convex(self.loss_at(y), t) for y in responses}

    def loss_at(self, response: Expr) -> Expr:
        return put_in(self.loss, {s.y: response}) if response != s.y else self.loss

    @property
    def convex_loss(self) -> Convex:
        """The loss as a convex function of t, where all samples have the same one."""
        (loss,) = self.convex_losses.values()
        return loss

    @cached_property
    def weight_denoiser(self) -> ScalarProx:
        """The penalty's prox. A phase that poses another penalty does not keep the `own_denoiser`."""
        if self.own_denoiser is not None and self.own_denoiser.penalty(w) == self.penalty:
            return self.own_denoiser
        return ConvexProx(read_convex(self.penalty, w), side=DenoiserSide.WEIGHTS)

    @property
    def convex_penalty(self) -> Convex:
        return self.weight_denoiser.function

    @property
    def has_steep_penalty(self) -> bool:
        """Whether the penalty has an infinite slope at an end of its domain, where the rules for phases do not hold."""
        return any(joint.is_steep for joint in self.convex_penalty.joints)

    @cached_property
    def ridge_strength(self) -> Expr | None:
        """λ if the penalty is λw²/2 plus a constant, even with λ = 0; otherwise None."""
        if self.convex_penalty.joints:
            return None
        strength = sp.cancel(self.convex_penalty.function.pieces[0].diff(w) / w)
        return None if strength.has(w) else strength

    @property
    def has_ridge(self) -> bool:
        return self.ridge_strength is not None and known_sign(self.ridge_strength) == 1

    @cached_property
    def null_weight(self) -> Expr | None:
        """The weight of a feature that only the penalty sees; None unless the penalty is shown to choose one."""
        if self.chosen_null_weight is not None:
            return self.chosen_null_weight
        if self.has_steep_penalty:
            return None
        if vanishing_sizes(self.convex_penalty):  # some values of the parameters flatten the penalty
            return None
        least = minimisers_of(self.convex_penalty)
        if least is None or not least.is_point:
            return None
        return least.lower

    @cached_property
    def ridge(self) -> Expr:
        """λ in the penalty λw²/2. Raises `InputError` for any other penalty."""
        strength = sp.cancel(2 * self.penalty / w**2)
        if strength.has(w) or not strength.is_positive:
            raise InputError(f"the penalty {to_text(self.penalty)} is not a positive multiple of w^2; use one")
        return strength


class Outputs(NamedTuple):
    """An estimator's outputs, before their means are worked out.

    Attributes:
        formulas: Every output, standard or the user's own, in terms of unevaluated means.
        means: The means that the user's own outputs are made of, by name.
        terms: The user's own outputs, as they were typed.
    """

    formulas: Mapping[str, Expr]
    means: Mapping[str, Expr] = {}
    terms: Mapping[str, Term] = {}


class Transition(StrEnum):
    """What a finite sample stops doing when it grows past a boundary."""

    SEPARABILITY = "separability"
    COLLAPSE = "collapse"


class Fitter(Enum):
    """How a simulation fits a finite problem.

    Any convex fit is read as means over its samples and weights. LIBSVM's fits are read in the variables of Kammoun and
    Alouini: the weights' norm, their cosine with the class mean, and the intercept. Message passing is the algorithm
    that a Bayes model describes.
    """

    ANY_CONVEX = auto()
    LIBSVM = auto()
    MESSAGE_PASSING = auto()


@dataclass(frozen=True)
class Experiment:
    """The finite problem whose limit a model is.

    Attributes:
        setting: The estimator and its data.
        measures: The outputs in terms of what is read off a fit. A boundary's one measure is `delta`, the sample size
            per feature at which its transition happened.
        transition: For a phase boundary, what is watched for as the sample grows, in place of a single fit.
        fitter: How the problem is fitted.
        outputs: The outputs, as means that are not yet worked out.
    """

    setting: Setting
    measures: Mapping[str, Expr]
    transition: Transition | None = None
    fitter: Fitter = Fitter.ANY_CONVEX
    outputs: Mapping[str, Expr] = field(default_factory=dict)
