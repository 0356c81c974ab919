"""A model's variables: the parameters that a user gives, and the unknowns that its equations are solved for."""

from dataclasses import dataclass, field

import sympy as sp
from sympy import Expr, Symbol


@dataclass(frozen=True)
class Variable:
    """A parameter or an unknown.

    An unknown on the whole real line is solved for as origin + scale·x, so that x stays of ordinary size. If an
    intercept differs from 1 by about the norm s of the weights, for example, its origin is 1 and its scale is s. Both
    may depend on the parameters and on earlier unknowns.

    Attributes:
        symbol: What stands for the variable in formulas.
        domain: The values that it may take.
        description: What it means, in a few words.
        default: A parameter's value where the user gives none.
        origin: The value from which an unknown is measured.
        scale: The unit in which an unknown is measured. It is never zero.
        integer: Whether a parameter takes only whole values.
    """

    symbol: Symbol
    domain: sp.Interval
    description: str = ""
    default: Expr | None = field(default=None, compare=False)
    origin: Expr = sp.S.Zero
    scale: Expr = sp.S.One
    integer: bool = False

    @property
    def name(self) -> str:
        return str(self.symbol.name)
