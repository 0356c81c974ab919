"""The interface of a data model: its keys in a model file, how to draw a sample, and its part in the derivation.

A data model is the law of n samples (x_i, y_i) with p features, given true weights w0. An estimator minimises Σ
loss(t_i) + Σ penalty(w_j) over its weights w, where t_i is sample i's margin or residual. Its limit as n and p grow is
derived by the Gaussian min-max theorem, in the same way for every data model. So a new kind of data needs only a
subclass of `Data`, which supplies three things:

1. `projection` writes x_i·w as a part that depends on w through one inner product, plus a multiple of (Z·v)_i. Here Z
   is a standard normal matrix, and the vector v is linear in w. The theorem applies to that last term.
2. `groups` gives the joint law of everything else in t_i, as a finite mixture.
3. `sampling` says how to draw a sample. The simulation uses only this, and so is a check on the derivation.

For two Gaussian classes with the means ±μ and the noise σ, for example, x_i·w = y_i·(μ·w) + σ·(Z·w)_i, so v = w. All
that is random in it besides Z is the label, so there are two groups, y = 1 and y = -1.

A subclass is a frozen dataclass. Its fields are the keys of a model file's `[data]` table, and are declared with
`law_key`, `formula_key` or `key`. Throughout, the true score is u = x·w0/√p, and Λ is an eigenvalue of the features'
covariance. A method that returns `Prose` gives words and formulas for the printed derivation.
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
"""1 if a sample is misclassified, which is where its margin t is negative, and otherwise 0."""


class Entered(Enum):
    """The kind of value that a key of `[data]` holds, which tells the reader of model files how to parse it."""

    FORMULA = auto()
    LAW = auto()
    COVARIANCE = auto()
    BLOCKS = auto()
    FEATURES = auto()


class Key(NamedTuple):
    """How to read one key of `[data]`.

    Attributes:
        holds: The kind of its value.
        variables: The symbols that the value may use, besides the model's parameters.
        check: Returns the value, or raises `InputError`.
    """

    holds: Entered
    variables: tuple[Symbol, ...] = ()
    check: Callable[[Any], Any] = lambda value: value


def key(holds: Entered, default: Any) -> Any:
    """A field of a data model that holds a covariance, blocks or random features."""
    return field(default=default, metadata={Key: Key(holds)})


def law_key(*variables: Symbol, check: Callable[[Law], Law] = lambda law: law, default: Any = MISSING) -> Any:
    """A field of a data model that holds a probability law, in the parameters and the `variables`."""
    return field(default=default, metadata={Key: Key(Entered.LAW, variables, check)})


def formula_key(*variables: Symbol, check: Callable[[Expr], Expr] = lambda value: value, default: Any = MISSING) -> Any:
    """A field of a data model that holds a formula, in the parameters and the `variables`."""
    return field(default=default, metadata={Key: Key(Entered.FORMULA, variables, check)})


class Group(NamedTuple):
    """Samples that share a label or a component of the noise.

    Attributes:
        weight: The probability that a sample is in the group. It may depend on `LATENT`, the standardised true score.
        values: The symbols in t_i, as formulas in `LATENT` and in the standard normal `own_normal`, in which they must
            be linear. A classifier's groups give the label y.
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
    """A model of the data. The defaults are those of a classifier.

    The limit is stated in two overlaps of the fitted weights w: m = mean(coupling·w0·w) and q = mean(Λ·w²).

    Attributes:
        signal: The law of the true weights w0.
        covariance: The law of the covariance's eigenvalues Λ, or one law for each class.
        blocks: A joint law of the two, in their place.
        parameters: The parameters that every model of this kind has.
        classifies: Whether t is the margin of a label ±1, and not a residual.
        needs_signal: Whether true weights that may all be 0 are refused.
        coupling: The factor of w0·w in the overlap m. It is Λ if m is the covariance of the fitted and the true score,
            and 1 if w0 is a class mean.
        variance: The mean square of the vector v that Z multiplies, in the overlaps.
    """

    signal: Law = law_key(s.Lambda, check=of_true_weights, default=STANDARD_NORMAL)
    covariance: tuple[Law, ...] = key(Entered.COVARIANCE, (UNIT,))
    blocks: tuple[Block, ...] = key(Entered.BLOCKS, ())

    parameters: ClassVar[tuple[Variable, ...]] = (Variable(s.delta, POSITIVE, "samples per feature, n/p"),)
    classifies: ClassVar[bool] = True
    needs_signal: ClassVar[bool] = True
    coupling: ClassVar[Expr] = s.Lambda
    variance: ClassVar[Expr]

    @abstractmethod
    def description(self) -> Prose:
        """What a sample is, in words."""

    @abstractmethod
    def sampling(self) -> Sampling:
        """How a simulation draws a sample."""

    @abstractmethod
    def projection(self) -> Expr:
        """The product x_i·w, written so that the Gaussian matrix appears only in Row(Z, v), which is entry i of Z·v."""

    @abstractmethod
    def noisy_part(self) -> Prose:
        """What the vector v in `projection` is, in words."""

    @abstractmethod
    def overlap(self) -> tuple[Expr, Expr]:
        """The dot product in `projection`, and its value in terms of m."""

    @abstractmethod
    def groups(self) -> list[Group]:
        """The joint law of all that is in t_i besides Z, as groups whose weights add up to 1."""

    def check(self) -> None:
        """Refuses keys that do not go together."""
        if is_unbounded(self.signal_power) or self.signal_power.has(sp.nan):
            raise InputError("the true weights have no finite mean square; change the signal")
        if self.needs_signal and not self.signal_power.has(GaussianIntegral) and known_sign(self.signal_power) != 1:
            raise InputError("the signal can be zero, which leaves it no direction; change it, or narrow the domains")

    def assumptions(self) -> Prose:
        """What the derivation assumes of the covariance and the true weights, in words."""
        blocks = self.covariates.blocks
        is_joint = len(blocks) > 1 or blocks[0].signal.as_expression().has(s.Lambda)
        if is_joint:
            drawn: Prose = ("Its eigenvalues and the entries of ", s.w0, " have the joint law shown.")
        elif self.covariates.is_diagonal:
            return "The covariance is diagonal, and its entries and those of ", s.w0, " are drawn independently."
        else:
            drawn = ("Its eigenvalues and the entries of ", s.w0, " have the laws shown.")
        if self.covariates.is_diagonal:
            basis = "The covariance is diagonal. "
        else:
            basis = "The penalty is invariant under rotations, so all is written in the covariance's eigenvectors. "
        return basis, *drawn

    def limit_law(self) -> Prose:
        """What a theorem must add about the symbols in t_i."""
        return ()

    def argument(self, score: Expr) -> Expr:
        """The loss's argument t_i, from the sample's score x_i·w/√p + b."""
        return Entry(s.y) * score

    @classmethod
    def outputs(cls) -> dict[str, Expr]:
        """The outputs beyond those that every estimator has, as unevaluated means. `FreshMean` is over test samples."""
        return {"error": FreshMean(MISTAKE)}

    @classmethod
    def later_outputs(cls) -> dict[str, Expr]:
        """Further outputs, which are listed after a user's own. One is left out if the user has taken its name."""
        classes = {"error0": s.in_class0, "error1": s.in_class1}
        return {name: FreshMean(own * MISTAKE) / FreshMean(own) for name, own in classes.items()}

    @cached_property
    def covariates(self) -> Covariates:
        """The joint law of a feature's eigenvalue Λ and its true weight, which is `s.shape` before any rescaling."""
        return Covariates(self.blocks or (Block(sp.S.One, self.covariance, self.signal),))

    @property
    def constants(self) -> Mapping[Symbol, Expr]:
        """Symbols that the derivation carries, with their values in the parameters."""
        return {s.rho0: self.rho0}

    @property
    def has_true_weights(self) -> bool:
        """Whether the fitted weights can be compared with true ones. With random features they cannot."""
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
        """The formula whose mean over the features is ρ₀, the variance of the true score."""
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
        # The `null` cases are the components of the law with Λ = 0, and `case.late` puts that value in.
        return any(self.coupling.xreplace(case.late) != 0 and case.shape != 0 for case in self.covariates.null)

    @property
    def strength(self) -> Expr:
        """The largest value that m²/q can have, which is reached by the weights best aligned with the signal."""
        return self.rho0

    def laws(self) -> tuple[Basic, ...]:
        """The laws of the data, as statements to print."""
        return tuple(self.covariates.laws(s.w0 / self.signal_scale))
