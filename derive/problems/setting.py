"""What the derivation starts from: a loss, a penalty and a model of the data."""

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
from derive.denoisers.denoiser import Side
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
    """min p·outer(Σ_i loss(t_i)/p) + Σ_j penalty(w_j). A constraint is a penalty that is infinite where it fails.

    The loss may hold the response y and the weights' `NORM`. If `is_in_score`, its t is the score itself.
    `definitions` replaces some of the data's parameters by formulas in the others.
    `chosen_null_weight` is the weight of a feature with no variance, where the penalty leaves that open.
    `own_denoiser` is the one that the penalty was taken from, if it was not typed.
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
        formula = formula.xreplace(self.data.constants)
        return put_in(formula, self.definitions) if self.definitions else formula

    def argument(self, score: Expr) -> Expr:
        """t_i, from the sample's score."""
        return score if self.is_in_score else self.data.argument(score)

    @cached_property
    def has_bias(self) -> bool:
        return self.intercept or self.data.shifts_the_score

    @property
    def has_norm(self) -> bool:
        return bool(self.loss.has(NORM))

    @property
    def has_outer(self) -> bool:
        return bool(self.outer != s.L)

    @property
    def loss_weight(self) -> Expr:
        """At the optimum, the outer function acts like a weight on the losses."""
        return s.L_hat if self.has_outer else sp.S.One

    @property
    def is_plain(self) -> bool:
        """Whether all samples have one loss and one covariance, and the cost is their plain sum."""
        return not (self.has_norm or self.has_outer or self.loss.has(s.y) or self.data.covariates.overlaps[1:])

    def response_of(self, group: Group) -> Expr:
        """What stands for y in the group's loss: its value if that is not random, and otherwise a symbol."""
        value = group.values.get(s.y, s.y) if self.loss.has(s.y) else s.y
        if not value.has(s.y, s.own_normal, LATENT, HIDDEN, Drawn):
            return value
        return _NONNEGATIVE_RESPONSE if is_nonnegative(value) else s.y

    @cached_property
    def convex_losses(self) -> dict[Expr, Convex]:
        """By what stands for y."""
        responses = dict.fromkeys(map(self.response_of, self.data.groups()))
        return {y: read_convex(self.loss_at(y), t) for y in responses}

    def loss_at(self, response: Expr) -> Expr:
        return put_in(self.loss, {s.y: response}) if response != s.y else self.loss

    @property
    def convex_loss(self) -> Convex:
        """Where there is only one."""
        (loss,) = self.convex_losses.values()
        return loss

    @cached_property
    def weight_denoiser(self) -> ScalarProx:
        """The penalty's prox. A phase that poses another penalty does not keep the `own_denoiser`."""
        if self.own_denoiser is not None and self.own_denoiser.penalty(w) == self.penalty:
            return self.own_denoiser
        return ConvexProx(read_convex(self.penalty, w), side=Side.WEIGHTS)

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
        least = None if vanishing_sizes(self.convex_penalty) else minimisers_of(self.convex_penalty)
        return least.lower if least is not None and least.is_point else None

    @cached_property
    def ridge(self) -> Expr:
        """λ in the penalty λw²/2."""
        strength = sp.cancel(2 * self.penalty / w**2)
        if strength.has(w) or not strength.is_positive:
            raise InputError(f"the penalty {to_text(self.penalty)} is not a positive multiple of w^2; use one")
        return strength


class Outputs(NamedTuple):
    """All the outputs and the means in the user's own, not yet worked out; and the user's own as they were typed."""

    formulas: Mapping[str, Expr]
    means: Mapping[str, Expr] = {}
    terms: Mapping[str, Term] = {}


class Transition(StrEnum):
    """What a finite sample stops doing when it grows past a boundary."""

    SEPARABILITY = "separability"
    COLLAPSE = "collapse"


class Fitter(Enum):
    """LIBSVM's fits are read in the SVM paper's variables, and any convex fit as means over samples and weights."""

    ANY_CONVEX = auto()
    LIBSVM = auto()
    MESSAGE_PASSING = auto()


@dataclass(frozen=True)
class Experiment:
    """The finite problem whose limit a model is.

    `measures` gives outputs in terms of what is read off a fit. A boundary has a `transition` instead of a fit, and its
    measure is `delta`, the sample size per feature at which the transition happened.
    """

    setting: Setting
    measures: Mapping[str, Expr]
    transition: Transition | None = None
    fitter: Fitter = Fitter.ANY_CONVEX
    outputs: Mapping[str, Expr] = field(default_factory=dict)
    """As means that are not yet worked out."""
