"""What stands behind a model's formulas: the finite problem whose limit they are, the user's own text, or a paper.

These are the types of a `Model`'s fields `experiment`, `typed` and `origin`. Its equations can be solved without them.
Simulations read the first, checks that a formula exists read the second, and a printed bound cites the third.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from sympy import Basic, Expr

from derive.terms.term import Term


class FiniteProblem(Protocol):
    """The problem of finite size whose limit a model is. A simulation fits it, as a check on the model."""

    @property
    def measures(self) -> Mapping[str, Expr]:
        """The outputs that can be read off a fit."""

    @property
    def transition(self) -> str | None:
        """For a phase boundary, what a growing sample stops doing there."""


@dataclass(frozen=True)
class Typed:
    """A model's formulas as the user typed them.

    SymPy simplifies x/x to 1, and so forgets that it does not exist at 0. A `Term` keeps the formula as it was written.

    Attributes:
        formulas: Each typed equation or output, under its name and its SymPy form. It may use other outputs and the
            model's `means`.
        conditions: Further formulas that must exist at every solution.
    """

    formulas: Mapping[tuple[str, Basic], Term] = field(default_factory=dict)
    conditions: tuple[Term, ...] = ()


class Origin(StrEnum):
    """Where a bound comes from: a paper's text, our memory of a paper, or a proof of our own."""

    PAPER = "paper"
    RECALLED = "recalled"
    OURS = "ours"
