"""A phase of a model: a region of its parameters in which the answer has one form.

A model gives the high-dimensional limits of an estimator's outputs, such as its test error, as functions of parameters
such as delta, the samples per feature. They usually follow from a root of its fixed-point equations, but not
everywhere. For example, the hard-margin support vector machine has two phases. Below a threshold of the sample size the
data are separable, and the answer is a root of the model's equations. Above it there is no solution. A solver finds the
phase of a point before it solves anything.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import sympy as sp
from sympy import Basic, Expr

from derive.model.named import Named
from derive.terms.term import Term


class PhaseKind(StrEnum):
    """Where a phase's answer comes from: a root of the model's equations, formulas of its own, or nowhere."""

    EQUATIONS = "equations"
    CLOSED_FORM = "closed-form"
    NO_SOLUTION = "no-solution"


@dataclass(frozen=True, eq=False)
class Phase:
    """A region of the parameters.

    If a model's root is known to be the optimum (its `scope` is `optimum`), its equations have a root only in the phase
    of the kind `EQUATIONS`.

    Attributes:
        name: What a result calls the phase, such as "separable".
        kind: Where its answer comes from.
        condition: The comparisons that hold in it. They may name thresholds from `Model.boundaries`, such as
            `delta_star` in delta < delta_star.
        description: What holds in it, in words.
        outputs: A closed-form phase's outputs, in the parameters alone. `nan` marks an undefined one.
        means: For a closed-form phase, the value of each expectation that occurs in the user's own outputs.
        typed: The user's own outputs exactly as written, before SymPy simplified them.
    """

    name: str
    kind: PhaseKind
    condition: Basic
    description: str
    outputs: Mapping[str, Expr] = field(default_factory=dict)
    means: Mapping[str, Expr] = field(default_factory=dict)
    typed: Mapping[str, Term] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "outputs", Named(self.outputs))

    @property
    def relations(self) -> tuple[sp.Rel, ...]:
        """The comparisons that must all hold."""
        return tuple(sorted(sp.And.make_args(self.condition), key=str))
