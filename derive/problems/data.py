"""What a model of the data must say: its keys in a model file, how to draw a sample, and its part of the potential.

A sample i enters the cost through t_i, its margin or residual. The derivation needs t_i with the Gaussian matrix Z in
one term, and the joint law of everything else in it. The simulation uses none of that, and so is a check on it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.laws import STANDARD_NORMAL, UNIT, Law
from derive.calculus.signs import known_sign
from derive.errors import InputError
from derive.formulas.declared import POSITIVE
from derive.formulas.integral import GaussianIntegral, is_unbounded
from derive.formulas.special import step
from derive.model import Prose, Variable
from derive.problems import symbols as s
from derive.problems.covariates import Block, Covariates, of_true_weights
from derive.problems.notation import Entry, FreshMean

MISTAKE = step(-s.t)


class Entered(Enum):
    """What a key holds."""

    FORMULA = auto()
    LAW = auto()
    COVARIANCE = auto()
    BLOCKS = auto()
    FEATURES = auto()


class Key(NamedTuple):
    """A key of `[data]`, in the parameters and `variables`. `check` refuses it or hands it on."""

    holds: Entered
    variables: tuple[Symbol, ...] = ()
    check: Callable[[Any], Any] = lambda value: value


def key(holds: Entered, default: Any) -> Any:
    return field(default=default, metadata={Key: Key(holds)})


def law_key(*variables: Symbol, check: Callable[[Law], Law] = lambda law: law, default: Any = MISSING) -> Any:
    return field(default=default, metadata={Key: Key(Entered.LAW, variables, check)})


def formula_key(*variables: Symbol, check: Callable[[Expr], Expr] = lambda value: value, default: Any = MISSING) -> Any:
    return field(default=default, metadata={Key: Key(Entered.FORMULA, variables, check)})


class Group(NamedTuple):
    """Samples that share a label or a component of the noise.

    `values` give the symbols in t_i, as formulas in two standard normals: `LATENT`, on which the group's `weight` may
    depend, and `own_normal`, in which they are linear. A classifier's groups give the label y.
    """

    weight: Expr
    values: Mapping[Symbol, Expr]


class Sampling(NamedTuple):
    """How to draw a sample: its `true_class` and other `draws`, then each `feature`, and last its `response` y.

    A feature may use the draws, p, its true weight w0 and z, which is normal with its eigenvalue as the variance. The
    response is a formula or a law. It may use the draws and the true score u, and a formula also `uniform`, which is
    uniform on [0, 1]. The draws are independent of each other and of u.
    """

    response: Expr | Law
    feature: Expr = s.z
    classes: Law = UNIT
    draws: Mapping[Symbol, Law] = {}


@dataclass(frozen=True, kw_only=True)
class Data(ABC):
    """`signal` is the law of the true weights, and `covariance` that of the eigenvalues Λ, or one for each class.
    `blocks` are a joint law of the two, in their place.

    The defaults are those of a classifier. Its overlaps are m = mean(coupling·w0·w) and q = mean(Λ·w²).
    """

    signal: Law = law_key(s.Lambda, check=of_true_weights, default=STANDARD_NORMAL)
    covariance: tuple[Law, ...] = key(Entered.COVARIANCE, (UNIT,))
    blocks: tuple[Block, ...] = key(Entered.BLOCKS, ())

    parameters: ClassVar[tuple[Variable, ...]] = (Variable(s.delta, POSITIVE, "samples per feature, n/p"),)
    classifies: ClassVar[bool] = True
    needs_signal: ClassVar[bool] = True
    coupling: ClassVar[Expr] = s.Lambda
    variance: ClassVar[Expr]
    """The mean square of the vector v that Z multiplies, in the overlaps."""

    @abstractmethod
    def description(self) -> Prose:
        """What a sample is, in words."""

    @abstractmethod
    def sampling(self) -> Sampling: ...

    @abstractmethod
    def projection(self) -> Expr:
        """x_i·w, with the Gaussian matrix in Row(Z, v) alone."""

    @abstractmethod
    def noisy_part(self) -> Prose:
        """What v is, in words."""

    @abstractmethod
    def overlap(self) -> tuple[Expr, Expr]:
        """The dot product in `projection`, and its value in terms of m."""

    @abstractmethod
    def groups(self) -> list[Group]: ...

    def check(self) -> None:
        """Refuses keys that do not go together."""
        if is_unbounded(self.signal_power) or self.signal_power.has(sp.nan):
            raise InputError("the true weights have no finite mean square; change the signal")
        if self.needs_signal and not self.signal_power.has(GaussianIntegral) and known_sign(self.signal_power) != 1:
            raise InputError("the signal can be zero, which leaves it no direction; change it, or narrow the domains")

    def assumptions(self) -> Prose:
        if len(self.covariates.blocks) > 1 or self.covariates.blocks[0].signal.as_expression().has(s.Lambda):
            drawn: Prose = ("Its eigenvalues and the entries of ", s.w0, " have the joint law shown.")
        elif self.covariates.is_diagonal:
            return "The covariance is diagonal, and its entries and those of ", s.w0, " are drawn independently."
        else:
            drawn = ("Its eigenvalues and the entries of ", s.w0, " have the laws shown.")
        rotated = "The penalty is invariant under rotations, so all is written in the covariance's eigenvectors. "
        return "The covariance is diagonal. " if self.covariates.is_diagonal else rotated, *drawn

    def limit_law(self) -> Prose:
        """What a theorem must add about the symbols in t_i."""
        return ()

    def argument(self, score: Expr) -> Expr:
        """t_i, from the sample's score."""
        return Entry(s.y) * score

    @classmethod
    def outputs(cls) -> dict[str, Expr]:
        """Beyond those that every estimator has, as means that are not yet worked out."""
        return {"error": FreshMean(MISTAKE)}

    @classmethod
    def later_outputs(cls) -> dict[str, Expr]:
        """These come after a user's own, and give way to any name that the user declares."""
        classes = {"error0": s.in_class0, "error1": s.in_class1}
        return {name: FreshMean(own * MISTAKE) / FreshMean(own) for name, own in classes.items()}

    @cached_property
    def covariates(self) -> Covariates:
        return Covariates(self.blocks or (Block(sp.S.One, self.covariance, self.signal),))

    @property
    def constants(self) -> Mapping[Symbol, Expr]:
        """Symbols that the derivation carries, with their values in the parameters."""
        return {s.rho0: self.rho0}

    @property
    def has_true_weights(self) -> bool:
        return True

    @property
    def shifts_the_score(self) -> bool:
        """Whether the weights can add a constant to every score, at no cost in the limit."""
        return False

    @cached_property
    def signal_power(self) -> Expr:
        """The mean square of the true weights, before any rescaling."""
        return sp.expand(self.covariates.mean(s.shape**2))

    @property
    def score_square(self) -> Expr:
        """What has the mean ρ₀ over the features."""
        return s.Lambda * s.w0**2

    @property
    def signal_scale(self) -> Expr:
        """The factor from the signal's law to the true weights."""
        return sp.S.One

    @cached_property
    def rho0(self) -> Expr:
        """The variance of the true score."""
        return sp.expand(self.covariates.mean(self.score_square.xreplace({s.w0: s.shape}))) * self.signal_scale**2

    @property
    def has_noiseless_signal(self) -> bool:
        """Whether features with no variance still bear on the samples, as a mixture's class means can."""
        return any(self.coupling.xreplace(case.late) != 0 and case.shape != 0 for case in self.covariates.null)

    @property
    def strength(self) -> Expr:
        """The largest m²/q."""
        return self.rho0

    def laws(self) -> tuple[Basic, ...]:
        """For showing."""
        return tuple(self.covariates.laws(s.w0 / self.signal_scale))
