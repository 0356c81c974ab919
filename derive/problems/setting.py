"""`Setting`: the statement of an estimation problem, from which its high-dimensional limit is derived.

Given samples (x_i, y_i) with p features, the estimator minimises, over the weights w and perhaps an intercept b,

    p·outer(Σ_i loss(t_i)/p) + Σ_j penalty(w_j).

Sample i's *score* is x_i·w/√p + b. The loss's argument t_i is the margin y_i·score for a classifier, and usually the
residual y_i - score for a regression. The outer function is usually the identity, and is sqrt for the square-root
LASSO. A constraint is a loss or a penalty that is infinite where it fails. For example, the LASSO has the loss t²/2,
the penalty lambda·|w|, and data in which y is linear in x plus noise.

The reader of model files builds a setting, and `derive.limits` derives from it the fixed-point equations that hold as
the samples and the features grow in proportion. Which derivation applies depends on the form of the problem, so the
properties of `Setting` answer such questions as whether the penalty is a ridge. For those, the loss and the penalty are
parsed into a `Convex`: a convex function in smooth pieces, which meet at its `joints`.

`Outputs` lists the quantities whose limits are wanted. The derived model keeps an `Experiment`, so that a simulation
can check those limits by fitting the same estimator at a finite size.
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
from derive.formulas.quick import derivative
from derive.formulas.ratios import factor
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
        loss: A formula in t. It may also depend on the response y and on `NORM`, which is ‖w‖/√p.
        penalty: A formula in w.
        data: The model of the data.
        own_parameters: The parameters that the user declared, besides those of the data.
        intercept: Whether an intercept is fitted.
        definitions: Formulas that replace some of the data's parameters, as delta = 1/kappa does.
        outer: A formula in L, the sum of the losses over p.
        is_in_score: Whether the loss's t is the score itself, and not a margin or a residual.
        chosen_null_weight: The weight to give a feature with no variance, if the penalty has no unique minimiser.
        own_denoiser: The penalty's proximal map, if the user named that map and gave no formula for the penalty.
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
        """The formula in the model's parameters alone.

        The `definitions` are put in, and so are the data's `constants`, such as ρ₀, the variance of the true score.
        """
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
        """The factor on every loss: at the optimum, an outer function acts as a constant factor, its slope L̂."""
        return s.L_hat if self.has_outer else sp.S.One

    @property
    def is_plain(self) -> bool:
        """Whether all samples have one loss and one covariance, and the cost is their plain sum."""
        if self.has_norm or self.has_outer or self.loss.has(s.y):
            return False
        return len(self.data.covariates.overlaps) == 1

    def response_of(self, group: Group) -> Expr:
        """What to put for y in the loss of a group of samples, such as one class.

        That is the group's value of y if it is constant, as the label 1 is. If it is random, it is a symbol, which is
        declared nonnegative where possible, since a loss may be convex only for y ≥ 0.
        """
        value = group.values.get(s.y, s.y) if self.loss.has(s.y) else s.y
        # These are the sources of randomness: the normals behind the noise and the true score, and any other draw.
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
        """The penalty's proximal map, which in the limit turns a noisy normal input into a fitted weight.

        The analysis of a phase may copy this setting with another penalty, to which the `own_denoiser` does not belong.
        """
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
        strength = factor(derivative(self.convex_penalty.function.pieces[0], w) / w)
        return None if strength.has(w) else strength

    @property
    def has_ridge(self) -> bool:
        return self.ridge_strength is not None and known_sign(self.ridge_strength) == 1

    @cached_property
    def null_weight(self) -> Expr | None:
        """The fitted weight of a feature with no variance. No loss depends on it, so it is the penalty's minimiser.

        The result is None if that minimiser is not shown to be unique, and none was chosen.
        """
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
    """What changes at a threshold of the sample size: the data stop being separable, or the weights become 0."""

    SEPARABILITY = "separability"
    COLLAPSE = "collapse"


class Fitter(Enum):
    """How a simulation fits a finite problem, and what it measures on the fit.

    - ANY_CONVEX: a general convex solver. The outputs are measured as averages over the samples and the weights.
    - LIBSVM: that library's SVM. It is measured in the variables of Kammoun and Alouini, which are the weights' norm,
      their cosine with the class mean, and the intercept.
    - MESSAGE_PASSING: approximate message passing, the algorithm that a Bayes model describes.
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
