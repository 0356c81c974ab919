"""What stands behind a model's formulas: the finite problem whose limit they are, the user's own text, or a paper.

A `Model` is a system of equations with outputs, most often those for an estimator's error as the numbers of samples and
features grow. It has a field for each of the three, though its equations can be solved without them:

- `experiment` is a `FiniteProblem`, which a simulation fits to random data;
- `typed` is a `Typed`, the formulas exactly as the user wrote them, which show where they have no value;
- `origin` is an `Origin`, which is printed beside an error bound to say where it comes from.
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
        """For a phase boundary, what is watched for as the sample grows, such as "separability"; otherwise None."""


@dataclass(frozen=True)
class Typed:
    """A model's formulas as the user typed them.

    SymPy simplifies x/x to 1, and so forgets that it does not exist at 0. A `Term` keeps the formula as it was written.

    Attributes:
        formulas: Each typed equation or output, under its name and its SymPy form. It may name other outputs, and
            the expectations that `Model.means` has worked out.
        conditions: Further formulas that must have a real value at every solution.
    """

    formulas: Mapping[tuple[str, Basic], Term] = field(default_factory=dict)
    conditions: tuple[Term, ...] = ()


class Origin(StrEnum):
    """Where a bound comes from: a paper's text, our memory of a paper, or a proof of our own."""

    PAPER = "paper"
    RECALLED = "recalled"
    OURS = "ours"
