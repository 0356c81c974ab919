"""K Gaussian classes x = μ_k + σΛ^½z, fitted by the scores Wᵀx/√p + b with the penalty λ‖W‖²/2."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.families import PointMass
from derive.calculus.laws import Law
from derive.classes import symbols as k
from derive.classes.losses import ClassLoss
from derive.model import Variable
from derive.problems import symbols as s
from derive.terms.term import Term

MOST_CLASSES = 100_000

MOST_UNEQUAL = {ClassLoss.SQUARE: 8, ClassLoss.SOFTMAX: 4}
"""Unless the classes are alike, an integral has a dimension for each but one."""


class OwnOutput(NamedTuple):
    """An entry of `[outputs]`, in the parameters and in what is read off a fit. The `term` is as it was typed."""

    formula: Expr
    term: Term


@dataclass(frozen=True, eq=False, kw_only=True)
class Classes:
    """A problem with K classes, in which every formula is in the parameters.

    Attributes:
        shares: The classes' shares; none if they are equal.
        gram: The rows of the means' Gram matrix; none if it has `square` on its diagonal and `product` off it.
        are_alike: Whether every permutation of the classes leaves the problem as it is.
        covariance: The law of the eigenvalues Λ. The means' directions are independent of the eigenvectors.
        ridge: The penalty's strength λ. The value 0 stands for the limit from above.
        ridge_on_the_way: In a limit, the strength before the limit is taken; otherwise the `ridge`.
        standard: The standard outputs whose names the user has not taken.
    """

    parameters: tuple[Variable, ...]
    loss: ClassLoss
    count: Expr
    shares: tuple[Expr, ...]
    gram: tuple[tuple[Expr, ...], ...]
    square: Expr
    product: Expr
    are_alike: bool
    covariance: Law
    delta: Expr
    sigma: Expr
    ridge: Expr
    ridge_on_the_way: Expr
    intercept: bool
    standard: tuple[Symbol, ...]
    own_outputs: Mapping[str, OwnOutput]

    transition = None
    is_explicit = False

    @property
    def why(self) -> str:
        if not self.are_alike:
            return "its overlaps are matrices"
        if self.loss is ClassLoss.SOFTMAX:
            return "its means are over the prox of all K scores"
        return "its means over the eigenvalues are taken by quadrature"

    @property
    def constants(self) -> dict[Symbol, Expr]:
        """The value of each number that the derived formulas leave open."""
        values = {k.count: self.count, s.delta: self.delta, s.sigma: self.sigma, k.ridge: self.ridge}
        if self.are_alike:
            values[k.separation] = sp.factor(self.square - self.product)
            values[k.common] = sp.factor(self.square + (self.count - 1) * self.product)
        return values

    @property
    def only_eigenvalue(self) -> Expr | None:
        """The eigenvalue, if the covariance is a multiple of the identity."""
        first, *others = self.covariance.families
        return first.args[0] if isinstance(first, PointMass) and not others else None

    def shares_of(self, count: int) -> tuple[Expr, ...]:
        return self.shares or (sp.Rational(1, count),) * count

    def gram_of(self, count: int) -> tuple[tuple[Expr, ...], ...]:
        if self.gram:
            return self.gram
        return tuple(tuple(self.square if a == b else self.product for a in range(count)) for b in range(count))

    @property
    def measures(self) -> Mapping[str, Expr]:
        """The outputs, in the parameters and in what is read off a fit."""
        standard = {output.name: output for output in self.standard}
        return standard | {name: output.formula for name, output in self.own_outputs.items()}

    def needs(self, reading: Symbol) -> bool:
        """Whether an entry of `[outputs]` uses the training error, or the training loss."""
        typed = (name.value for output in self.own_outputs.values() for name in output.term.symbols)
        return reading.name in typed
