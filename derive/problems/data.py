"""What a model of the data must say: its keys in a model file, how to draw a sample, and its part of the potential.

A sample i enters the cost through t_i, its margin or residual. The derivation needs t_i with the Gaussian matrix Z in
one term, and the joint law of everything else in it. The simulation uses none of that, and so is a check on it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field
from typing import Any, ClassVar, NamedTuple

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.laws import STANDARD_NORMAL, UNIT, Law
from derive.calculus.signs import known_sign
from derive.errors import InputError
from derive.formulas.declared import POSITIVE
from derive.formulas.special import step
from derive.model import Prose, Variable
from derive.problems import symbols as s
from derive.problems.notation import Distributed, Entry, FreshMean

MISTAKE = step(-s.t)


class Key(NamedTuple):
    """A key of `[data]`: a law, or a formula in the parameters and `variables`. `check` refuses it or hands it on."""

    is_law: bool
    variables: tuple[Symbol, ...]
    check: Callable[[Any], Any]


def law_key(check: Callable[[Law], Law] = lambda law: law, default: Any = MISSING) -> Any:
    return field(default=default, metadata={Key: Key(is_law=True, variables=(), check=check)})


def formula_key(*variables: Symbol, check: Callable[[Expr], Expr] = lambda value: value, default: Any = MISSING) -> Any:
    return field(default=default, metadata={Key: Key(is_law=False, variables=variables, check=check)})


class Group(NamedTuple):
    """Samples that share a label or a component of the noise.

    `values` give the symbols in t_i, as formulas in two standard normals: `LATENT`, on which the group's `weight` may
    depend, and `own_normal`. A classifier's groups give the label y.
    """

    weight: Expr
    values: Mapping[Symbol, Expr]


class Sampling(NamedTuple):
    """How to draw a sample: its `true_class` and other `draws`, then each `feature`, and last its `response` y.

    A feature may use the draws, p, its true weight w0 and z, which is normal with its eigenvalue as the variance. The
    response may use the draws, the true score u = x·w0/√p, and `uniform`, which is uniform on [0, 1].
    """

    response: Expr
    feature: Expr = s.z
    classes: Law = UNIT
    draws: Mapping[Symbol, Law] = {}


def _with_direction(signal: Law) -> Law:
    if known_sign(signal.mean_square) != 1:
        raise InputError("the signal can be zero, which leaves it no direction; change it, or narrow the domains")
    return signal


def _of_eigenvalues(law: Law) -> Law:
    if not all(not value.has(s.H) and known_sign(value) == 1 for _, value in law.cases(s.H)):
        raise InputError("eigenvalues must be positive; use a weighted sum of point(...) with positive values")
    return law


@dataclass(frozen=True, kw_only=True)
class Data(ABC):
    """`signal` is the law of the true weights, and `covariance` that of the features' eigenvalues Λ.

    The defaults are those of a classifier. Its overlaps are m = mean(coupling·w0·w) and q = mean(Λ·w²).
    """

    signal: Law = law_key(_with_direction, default=STANDARD_NORMAL)
    covariance: Law = law_key(_of_eigenvalues, default=UNIT)

    parameters: ClassVar[tuple[Variable, ...]] = (Variable(s.delta, POSITIVE, "samples per feature, n/p"),)
    classifies: ClassVar[bool] = True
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

    @property
    def signal_scale(self) -> Expr:
        """The factor from the signal's law to the true weights."""
        return sp.S.One

    @property
    def rho0(self) -> Expr:
        return self.covariance.mean * self.signal.mean_square * self.signal_scale**2

    @property
    def strength(self) -> Expr:
        """The largest m²/q."""
        return self.rho0

    def laws(self) -> tuple[Basic, ...]:
        """For showing."""
        return (
            Distributed(s.w0 / self.signal_scale, self.signal.as_expression()),
            Distributed(s.Lambda, self.covariance.as_expression()),
        )
