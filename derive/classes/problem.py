"""K Gaussian classes x = μ_k + σz, fitted by the scores Wᵀx/√p + b with the penalty λ‖W‖²/2."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import sympy as sp
from sympy import Expr, Symbol

from derive.model import Variable

MOST_CLASSES = 100_000


class ClassLoss(StrEnum):
    SQUARE = "square"
    SOFTMAX = "softmax"


MOST_UNEQUAL = {ClassLoss.SQUARE: 8, ClassLoss.SOFTMAX: 4}
"""Unless the classes are alike, an integral has a dimension for each but one."""


@dataclass(frozen=True, eq=False)
class Classes:
    """Every formula is in the parameters.

    The means' Gram matrix is `gram`, or else has `square` on its diagonal and `product` off it. The classes are
    equally likely unless there are `shares`.
    """

    parameters: tuple[Variable, ...]
    loss: ClassLoss
    count: Expr
    shares: tuple[Expr, ...]
    gram: tuple[tuple[Expr, ...], ...]
    square: Expr
    product: Expr
    delta: Expr
    sigma: Expr
    ridge: Expr
    intercept: bool

    transition = None
    is_explicit = False

    @property
    def why(self) -> str:
        return "its overlaps are matrices" if not self.is_symmetric else "its means are over the prox of all K scores"

    @property
    def is_symmetric(self) -> bool:
        return not self.gram and len(set(self.shares)) <= 1

    @property
    def separation(self) -> Expr:
        """Half the squared distance between two means, if all are alike."""
        return sp.factor(self.square - self.product)

    def shares_of(self, count: int) -> tuple[Expr, ...]:
        return self.shares or (sp.Rational(1, count),) * count

    def gram_of(self, count: int) -> tuple[tuple[Expr, ...], ...]:
        plain = tuple(tuple(self.square if a == b else self.product for a in range(count)) for b in range(count))
        return self.gram or plain

    @property
    def measures(self) -> Mapping[str, Expr]:
        """The outputs, all of which can be read off a fit. Classes that are alike have the same error."""
        by_class = [] if self.is_symmetric else [f"error{k}" for k in range(self.count)]
        return {name: Symbol(name, real=True) for name in ("error", *by_class, "m", "q")}
