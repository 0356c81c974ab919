"""Random features x = f(F·v/√D) of standard normal inputs v in D dimensions, for a standard normal p × D matrix F.

By Gaussian equivalence they act like κ₀ + κ₁·F·v/√D + κ*·z, with κ₀ = E f(G), κ₁ = E G·f(G) and κ*² the rest of the
variance. So the eigenvalues are κ*² + κ₁²·ξ for ξ of Marchenko and Pastur's law, and the best weights lie along F.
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

# The shares of a feature's variance that are linear in the inputs, and that are not.
LINEAR, NONLINEAR = (Symbol(name, positive=True) for name in ("kappa_lin", "kappa_rest"))


@dataclass(frozen=True)
class RandomFeatures:
    """`activation` is a formula in u, and `ratio` is p/D."""

    activation: Expr
    ratio: Expr

    def __post_init__(self) -> None:
        MarchenkoPastur(self.ratio).check()
        if not self.activation.has(s.u):
            raise InputError("the activation does not depend on u; write it in u")

    def _mean(self, formula: Expr) -> Expr:
        """Only the even part counts, and if that is none the mean is exactly 0."""
        even = branches_of(formula + put_in(formula, {s.u: -s.u}), s.u, sp.S.Zero)
        is_odd = all(piece == 0 or is_zero(term_of(piece)) for *_, piece in even)
        return sp.S.Zero if is_odd else sp.expand(expectation(formula, [s.u]))

    @cached_property
    def level(self) -> Expr:
        return self._mean(self.activation)

    @cached_property
    def _slope(self) -> Expr:
        return self._mean(s.u * self.activation)

    @cached_property
    def constants(self) -> dict[Symbol, Expr]:
        rest = expectation(self.activation**2, [s.u]) - self.level**2 - self._slope**2
        return {LINEAR: self._slope**2, NONLINEAR: rest if rest.has(GaussianIntegral) else sp.expand(rest)}

    def block(self, power: Expr) -> Block:
        """For a true score of that variance. A true weight is that of the best linear fit from the features."""
        if self._slope == 0:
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
        return (equation(Activation(s.u), self.activation), *map(equation, self.constants, self.constants.values()))


def _sign_of(value: Expr) -> int | None:
    """An integral of what is positive is positive."""
    signs = {call: known_sign(call.args[0]) for call in value.atoms(GaussianIntegral)}
    return known_sign(value.xreplace({call: sign * sp.Dummy(positive=True) for call, sign in signs.items() if sign}))
