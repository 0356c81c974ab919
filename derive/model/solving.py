"""What a model tells the solvers besides its equations: what a root means, and how to find one.

A model is a small system of equations, such as the fixed-point equations for an estimator's high-dimensional limit. The
user gives its parameters, a solver finds its unknowns, and its outputs, such as the test error, are formulas in both.
The derivation knows things that a root finder cannot see: whether the root is unique, which unknowns are exactly 0, and
where the root is easy to find. These classes carry that knowledge to the numerical code.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from sympy import Expr, Symbol


class Scope(StrEnum):
    """What a root of the equations is known to be: the one optimum of the problem, or just one root of perhaps many."""

    OPTIMUM = "optimum"
    LOCAL_ROOT = "local-root"


@dataclass(frozen=True)
class Symmetry:
    """A value of a parameter at which an unknown is exactly 0, as the intercept is for equal classes.

    Where `parameter` equals `value`, `unknown` = 0 satisfies the equation named `equation`, whatever the other unknowns
    are.
    """

    parameter: Symbol
    value: Expr
    unknown: Symbol
    equation: str


@dataclass(frozen=True)
class Continuation:
    """A path of parameter values along which a solver follows the root, from an easy point to the wanted one.

    The path must stay in the region where a root exists. If too few samples leave no solution, for example, it starts
    with extra samples, moves the other parameters, and lowers the sample size last.

    Attributes:
        start: Some parameters' values at the easy point, as formulas in their values at the wanted point.
        last: The parameter to move after all the others.
        exists: Whether there is such a path. If not, only a root next to a given guess is wanted.
        is_guess_close: Whether that guess needs only refining.
    """

    start: tuple[tuple[Symbol, Expr], ...] = ()
    last: Symbol | None = None
    exists: bool = True
    is_guess_close: bool = False


class OutputMethod(Protocol):
    """A method that finds a model's outputs when no single system of scalar equations gives them.

    Classification into K classes is an example, because its unknowns are matrices.
    """

    @property
    def why(self) -> str:
        """The reason why no such system gives the outputs, for messages."""

    @property
    def is_explicit(self) -> bool:
        """Whether the method leads to formulas that can be evaluated to any digits, and not only in float64."""
