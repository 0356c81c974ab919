"""The interface through which every command and search computes a model's system.

A model is a system of equations in some unknowns, with outputs that are formulas in its root, such as an estimator's
limiting test error. Models are computed in different ways: by Newton's method on scalar equations, by a scan of a curve
of roots, or by a fixed point in matrices. An `Evaluator` hides which. A command hands it a `Request` and a point (a
value for each parameter), so that tables, searches and derivatives are written once for all models. `choice.py` picks
the evaluator for a model. An `Ability` is something that not every evaluator can do, such as proving a claim.

A *phase* is a region of the parameters with one kind of answer, such as exact recovery. A *boundary* is a threshold
between phases, such as the sample size δ* above which the data are not separable.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from sympy import Expr

from derive.model import Model, Phase, Variable
from numerics.evaluators.abilities import Ability
from numerics.results.boundaries import BoundaryRow
from numerics.results.solution import Solution
from numerics.solvers.batch import Answers, Batch
from numerics.solvers.grid import Rounded
from numerics.solvers.point import PointSolver
from numerics.support.arguments import DEFAULT_DIGITS, Point
from numerics.support.float64 import Floats


@dataclass(frozen=True)
class Request:
    """What is wanted at a point, and what may help to get it."""

    digits: int | None = None
    """None leaves the digits to the evaluator: 15, or as many as float64 supports up to 10."""
    certify: bool = False
    """Whether the digits must be proved by interval arithmetic."""
    needed: frozenset[str] | None = None
    """The outputs that must have the digits, or None for all. Any other output is left out where it lacks them."""
    guess: Mapping[str, float] | None = None
    """A start close to the root: by name, each unknown's coordinate, such as the logarithm of a positive unknown."""
    floats_will_do: bool = False
    """Whether a search may give values that are right only to the digits asked for, as in a table."""
    solver: PointSolver = field(default_factory=PointSolver)
    """Requests that share a solver share the phase boundaries that it has computed."""

    @property
    def most_digits(self) -> int:
        return DEFAULT_DIGITS if self.digits is None else self.digits


class FloatOutputs(NamedTuple):
    """A point's outputs in float64, in the model's order, with a bound on each one's error.

    An output too small for float64 is its value times 10 to its entry in `powers`.
    """

    phase: Phase | None
    values: Floats
    errors: Floats
    powers: Floats

    def without_powers(self) -> tuple[Floats, Floats]:
        """The values and their errors, where a tiny value is 0 within its error."""
        scale = 10.0**self.powers
        return self.values * scale, self.errors * scale + 1e-305 * (self.powers != 0)


class Jump(NamedTuple):
    """The parameter's value (`place`) at which an output jumps, and the output on the two sides."""

    place: float
    before: float
    after: float


@dataclass(frozen=True)
class Evaluator(ABC):
    """Computes one model as it is given. Any method raises `Unsettled` where it has no answer.

    It does not look for another model that applies at special values, such as lambda = 0. `select` does that first.
    """

    model: Model

    kind: ClassVar[str]
    """The models that it serves, as the manual names them."""
    lacks: ClassVar[frozenset[Ability]] = frozenset()
    has_slowly: ClassVar[frozenset[Ability]] = frozenset()
    """The abilities that take it so long that they are used only when the user asks for them."""
    is_costly: ClassVar[bool] = False
    """Whether a point takes so long that a search should try few of them."""
    may_jump: ClassVar[bool] = False
    """Whether an output can jump as one root gives way to another."""

    @property
    def why(self) -> str:
        """The mathematical reason for the abilities that this evaluator lacks."""
        return ""

    def refusal(self, ability: Ability) -> str:
        return f"{ability.purpose} is out of reach for {self.model.name}, since {self.why}; {ability.remedy}"

    @abstractmethod
    def phase_at(self, point: Point, request: Request) -> Phase | None:
        """The phase that the boundaries give. `Unplaced` is raised if a boundary is not found."""

    @abstractmethod
    def solve(self, point: Point, request: Request) -> Solution:
        """The outputs to the digits asked for, or that there is no solution."""

    @abstractmethod
    def estimate(self, point: Point) -> FloatOutputs:
        """The outputs as closely as float64 can give them. They are nan where there is no solution."""

    @abstractmethod
    def grid(
        self, parameters: Sequence[Rounded], shape: tuple[int, ...], digits: int
    ) -> Iterator[tuple[slice, Answers]]:
        """The answers on a grid in float64, as pairs of a slice of the flattened grid and the answers on that slice.

        A point that float64 cannot solve is left without an answer, for the caller to solve at a higher precision.
        """

    def margins(self, batch: Batch) -> list[Floats]:
        """For each phase boundary, a quantity such as δ - δ* at each point. It is 0 on that boundary."""
        return []

    def jumps_along(self, name: str, points: Sequence[Point], output: str) -> list[Jump]:
        """The jumps of an output between points that differ only in the parameter `name`."""
        return []

    def thresholds_along(
        self, free: Variable, others: Point, places: Sequence[Expr], request: Request
    ) -> BoundaryRow | None:
        """The changes of phase as the parameter `free` runs through the values `places`, with the `others` fixed.

        Only a Bayes model finds these itself. The usual result is None, and the caller then uses the phases'
        conditions.
        """
        return None
