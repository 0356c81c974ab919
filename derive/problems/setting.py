"""What the derivation starts from: a loss, a penalty and a model of the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from functools import cached_property

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.convex import Convex, read_convex
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.trees import put_in
from derive.model import Variable
from derive.problems.data import Data
from derive.problems.symbols import rho0, t, w


@dataclass(frozen=True)
class Setting:
    """min Σ_i loss(t_i) + Σ_j penalty(w_j). A constraint is a penalty that is infinite where it fails.

    `definitions` replaces some of the data's parameters by formulas in the others.
    """

    loss: Expr
    penalty: Expr
    data: Data
    own_parameters: tuple[Variable, ...] = ()
    intercept: bool = True
    definitions: Mapping[Symbol, Expr] = field(default_factory=dict)

    @property
    def parameters(self) -> tuple[Variable, ...]:
        return tuple(p for p in self.data.parameters if p.symbol not in self.definitions) + self.own_parameters

    def in_parameters(self, formula: Expr) -> Expr:
        formula = formula.xreplace({rho0: self.data.rho0})
        return put_in(formula, self.definitions) if self.definitions else formula

    @cached_property
    def convex_loss(self) -> Convex:
        return read_convex(self.loss, t)

    @cached_property
    def convex_penalty(self) -> Convex:
        return read_convex(self.penalty, w)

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


class Fitter(Enum):
    """LIBSVM's fits are read in the SVM paper's variables, and the others as means over the samples and the weights."""

    ANY_CONVEX = auto()
    LIBSVM = auto()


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
