"""The matrix with independent normal rows, whose covariance has the eigenvalues Λ. Its term of the potential is

    tr(m̂ᵀm) + tr(q̂V - qV̂ - T·V·V̂)/2

at the temperature T. For one score and a convex cost, the min-max theorem proves it: see `derive.limits.reduction`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.matrices import Trace, matrix, symmetric_matrix, transposed
from derive.denoisers.denoiser import Argument
from derive.designs.design import Design


class Overlaps(NamedTuple):
    """The overlaps and multipliers of the samples that share a covariance, in which the `indicator` is 1."""

    indicator: Expr
    Lambda: Symbol
    q: Symbol
    V: Symbol
    q_hat: Symbol
    V_hat: Symbol

    @property
    def unknowns(self) -> tuple[Symbol, ...]:
        return self.q, self.V, self.q_hat, self.V_hat


class HeldNorm(NamedTuple):
    """The mean square of the weights, as one more overlap, and its multiplier."""

    square: Symbol
    multiplier: Symbol


@dataclass(frozen=True)
class GaussianDesign(Design):
    """There is one set of `overlaps` for each covariance. All of them are numbers, or all are K×K matrices."""

    m: Symbol
    m_hat: Symbol
    overlaps: tuple[Overlaps, ...]
    norm: HeldNorm | None = None

    @classmethod
    def of_matrices(cls, eigenvalue: Expr = sp.S.One) -> "GaussianDesign":
        """The design for K scores and one covariance. The `eigenvalue` is 1, or a symbol that has a law."""
        matrices = map(symmetric_matrix, ("q", "V", "q_hat", "V_hat"))
        return cls(matrix("m"), matrix("m_hat"), (Overlaps(sp.S.One, eigenvalue, *matrices),))

    @property
    def partners(self) -> dict[Symbol, Symbol]:
        """The overlaps come first, and the multipliers last."""
        of_overlaps = {self.m: self.m_hat}
        of_overlaps |= {each.q: each.V_hat for each in self.overlaps}
        of_overlaps |= {each.V: each.q_hat for each in self.overlaps}
        of_multipliers = {self.m_hat: self.m}
        of_multipliers |= {each.q_hat: each.V for each in self.overlaps}
        of_multipliers |= {each.V_hat: each.q for each in self.overlaps}
        if self.norm is not None:
            of_overlaps[self.norm.square] = self.norm.multiplier
            of_multipliers[self.norm.multiplier] = self.norm.square
        return of_overlaps | of_multipliers

    def coupling(self, temperature: int) -> Expr:
        total: Expr = Trace(transposed(self.m_hat) * self.m)
        for each in self.overlaps:
            total += Trace(each.q_hat * each.V) / 2 - Trace(each.q * each.V_hat) / 2
            total -= temperature * Trace(each.V * each.V_hat) / 2
        if self.norm is not None:
            total -= self.norm.square * self.norm.multiplier / 2
        return total

    def sample_argument(self, mean: Expr, level: Expr = sp.S.One, explained: Expr = sp.S.Zero) -> Argument:
        variance = sp.Add(*(each.indicator * each.q for each in self.overlaps)) - explained
        scale = sp.Add(*(each.indicator * each.V for each in self.overlaps))
        norm = sp.S.Zero if self.norm is None else sp.sqrt(self.norm.square)
        return Argument(mean, level * variance, level * scale, norm)

    def weight_argument(self, signal: Expr) -> Argument:
        """The normal fields that the groups of samples put on a weight add up."""
        variance = sp.Add(*(each.Lambda * each.q_hat for each in self.overlaps))
        stiffness = sp.Add(*(each.Lambda * each.V_hat for each in self.overlaps))
        if self.norm is not None:
            stiffness += self.norm.multiplier
        return Argument(self.m_hat * signal, variance, stiffness)
