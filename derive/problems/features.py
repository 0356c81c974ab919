"""Random features x = f(F·v/√D) of standard normal inputs v in D dimensions, for a standard normal p × D matrix F.

The derivation needs normal features. By Gaussian equivalence, these act like κ₀ + κ₁·F·v/√D + κ*·z for a standard
normal z, with κ₀ = E f(G), κ₁ = E G·f(G), and κ*² the rest of the variance of f(G), where G is standard normal. So
their covariance has the eigenvalues κ*² + κ₁²·ξ, for ξ of Marchenko and Pastur's law.

`RandomFeatures.block` gives a data model that law of the eigenvalues, with the law of the weights that best predict the
true score from the features. Those weights then play the part of the true ones. Given the eigenvalue Λ, such a weight
is centred normal with the variance ratio·power·(Λ - κ*²)/Λ², where `ratio` is p/D and `power` is the true score's
variance.

In the code, κ₀ is `level`, κ₁ is `_slope`, κ₁² is `LINEAR` and κ*² is `NONLINEAR`.
"""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.families import Normal, PointMass
from derive.calculus.gaussian import expectation
from derive.calculus.laws import mixture
from derive.calculus.piecewise import branches_of
from derive.calculus.signs import known_sign
from derive.calculus.spectra import MarchenkoPastur, Stretched
from derive.errors import InputError
from derive.formulas.integral import GaussianIntegral
from derive.formulas.trees import put_in, term_of
from derive.model import equation
from derive.problems import symbols as s
from derive.problems.covariates import Block
from derive.problems.notation import Activation
from derive.terms.identities import is_zero

# The parts of a feature's variance that are linear in the inputs, κ₁², and that are not, κ*².
LINEAR = Symbol("kappa_lin", positive=True)
NONLINEAR = Symbol("kappa_rest", positive=True)


@dataclass(frozen=True)
class RandomFeatures:
    """Random features with the `activation` f, a formula in u, and with `ratio` = p/D features for each input."""

    activation: Expr
    ratio: Expr

    def __post_init__(self) -> None:
        MarchenkoPastur(self.ratio).check()
        if not self.activation.has(s.u):
            raise InputError("the activation does not depend on u; write it in u")

    def _mean(self, formula: Expr) -> Expr:
        """The mean of a formula in a standard normal u. It is exactly 0 if the formula is odd."""
        even = branches_of(formula + put_in(formula, {s.u: -s.u}), s.u, sp.S.Zero)
        is_odd = all(piece == 0 or is_zero(term_of(piece)) for *_, piece in even)
        return sp.S.Zero if is_odd else sp.expand(expectation(formula, [s.u]))

    @cached_property
    def level(self) -> Expr:
        """κ₀, the mean of a feature."""
        return self._mean(self.activation)

    @cached_property
    def _slope(self) -> Expr:
        """κ₁, the slope of the best linear fit to the activation."""
        return self._mean(s.u * self.activation)

    @cached_property
    def constants(self) -> dict[Symbol, Expr]:
        """The values of κ₁² and κ*², which the derivation carries as symbols."""
        rest = expectation(self.activation**2, [s.u]) - self.level**2 - self._slope**2
        if not rest.has(GaussianIntegral):
            rest = sp.expand(rest)
        return {LINEAR: self._slope**2, NONLINEAR: rest}

    def block(self, power: Expr) -> Block:
        """The joint law of an eigenvalue and a best weight, for a true score of the variance `power`."""
        if self._slope == 0:  # the features are then uncorrelated with the true score
            return Block(sp.S.One, (mixture((1, PointMass(NONLINEAR))),), mixture((1, PointMass(0))), is_rotated=True)
        rest = sp.S.Zero if self.is_linear else NONLINEAR
        eigenvalues = Stretched(rest, LINEAR, MarchenkoPastur(self.ratio))
        signal = Normal(0, sp.sqrt(self.ratio * power * (s.Lambda - rest)) / s.Lambda)
        return Block(sp.S.One, (mixture((1, eigenvalues)),), mixture((1, signal)))

    @property
    def is_linear(self) -> bool:
        return bool(self.activation.is_polynomial(s.u) and sp.degree(self.activation, s.u) == 1)

    @property
    def has_level(self) -> bool | None:
        """Whether the features' mean is not 0; None if that is not shown either way."""
        sign = _sign_of(self.level)
        return None if sign is None else bool(sign)

    def laws(self) -> tuple[Basic, ...]:
        """The activation and its constants, as equations to print."""
        return (equation(Activation(s.u), self.activation), *map(equation, self.constants, self.constants.values()))


def _sign_of(value: Expr) -> int | None:
    """The sign of a value, if known. An integral in it has the sign of its integrand, if that has one."""
    signed = {}
    for integral in value.atoms(GaussianIntegral):
        if sign := known_sign(integral.args[0]):
            signed[integral] = sign * sp.Dummy(positive=True)
    return known_sign(value.xreplace(signed))
