"""The statement of a classification problem with K Gaussian classes, as it is read from a model file.

A sample of class k is x = μ_k + σ·Λ^½·z, with the class mean μ_k, the covariance Λ and a standard normal z in p
dimensions. The classifier has the K scores Wᵀx/√p + b, and minimises the sum of the losses plus λ‖W‖²/2. The engine
finds the limits of its results, such as the test error, as p grows with δ samples per feature. The derivation, the
numerical solver and the simulation all start from a `Classes`.

The classes are *alike* if they are exchangeable. Otherwise the unknowns of the limit's equations (the *overlaps*, which
give the means and the covariance of the scores) are full K×K matrices.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.families import PointMass
from derive.calculus.laws import Law
from derive.classes import symbols as k
from derive.classes.losses import MulticlassLoss
from derive.model import Variable
from derive.problems import symbols as s
from derive.terms.term import Term

MOST_CLASSES = 100_000

MOST_UNEQUAL = {MulticlassLoss.SQUARE: 8, MulticlassLoss.SOFTMAX: 4}
"""The most classes if they are not alike, since the integrals then have K - 1 dimensions."""


class OwnOutput(NamedTuple):
    """An output that the user defines in the file's `[outputs]` table.

    The `formula` is in the parameters and the fit's results, such as its test error. `term` is its syntax tree as the
    user wrote it.
    """

    formula: Expr
    term: Term


@dataclass(frozen=True, eq=False, kw_only=True)
class Classes:
    """A problem with K classes, in which every formula is in the parameters.

    Attributes:
        count: The number of classes K.
        shares: The classes' shares; none if they are equal.
        gram: The rows of the means' Gram matrix; none if it has `square` on its diagonal and `product` off it.
        are_alike: Whether every permutation of the classes leaves the problem as it is.
        covariance: The law of the eigenvalues Λ. The means' directions are independent of the eigenvectors.
        ridge: The penalty's strength λ. The value 0 stands for the limit from above.
        ridge_on_the_way: In a limit, the strength before the limit is taken; otherwise the `ridge`.
        standard: The standard outputs whose names the user has not taken.
        own_outputs: The user's own outputs, by name.
    """

    parameters: tuple[Variable, ...]
    loss: MulticlassLoss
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

    # A `Model` uses this object both to describe simulations (its `experiment`) and to compute outputs (its `method`).
    # Those interfaces require these two attributes and `why`.
    transition = None
    is_explicit = False

    @property
    def why(self) -> str:
        """Why no system of scalar equations gives the outputs, for messages."""
        if not self.are_alike:
            return "its overlaps are matrices"
        if self.loss is MulticlassLoss.SOFTMAX:
            return "its means are over the prox of all K scores"
        return "its means over the eigenvalues are taken by quadrature"

    @property
    def constants(self) -> dict[Symbol, Expr]:
        """The value of each number that the derived formulas leave open."""
        values = {k.count: self.count, s.delta: self.delta, s.sigma: self.sigma, k.ridge: self.ridge}
        if self.are_alike:
            # The Gram matrix's eigenvalues: on the vectors that sum to 0, and on the constant vector.
            values[k.separation] = sp.factor(self.square - self.product)
            values[k.common] = sp.factor(self.square + (self.count - 1) * self.product)
        return values

    @property
    def only_eigenvalue(self) -> Expr | None:
        """The eigenvalue, if the covariance is a multiple of the identity."""
        first, *others = self.covariance.families
        if others or not isinstance(first, PointMass):
            return None
        return first.args[0]

    def shares_of(self, count: int) -> tuple[Expr, ...]:
        """Each class's share, where there are so many classes."""
        if self.shares:
            return self.shares
        return (sp.Rational(1, count),) * count

    def gram_of(self, count: int) -> tuple[tuple[Expr, ...], ...]:
        """The rows of the means' Gram matrix, where there are so many classes."""
        if self.gram:
            return self.gram
        return tuple(tuple(self.square if a == b else self.product for a in range(count)) for b in range(count))

    @property
    def measures(self) -> Mapping[str, Expr]:
        """The outputs, as formulas in the parameters and in the fit's results, such as its test error."""
        standard = {output.name: output for output in self.standard}
        return standard | {name: output.formula for name, output in self.own_outputs.items()}

    def needs(self, reading: Symbol) -> bool:
        """Whether an entry of `[outputs]` uses this symbol, which is the training error or the training loss."""
        typed = (name.value for output in self.own_outputs.values() for name in output.term.symbols)
        return reading.name in typed
