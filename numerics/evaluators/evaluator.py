"""The interface through which every command and search computes a model's system.

Models are computed in different ways: by Newton's method on scalar equations, by a scan of a curve of roots, or by a
fixed point in matrices. An `Evaluator` hides which. A command hands it a `Request` and a point, so that tables,
searches and derivatives are written once for all models. `choice.py` picks the evaluator for a model.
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
    needed: frozenset[str] | None = None
    """The outputs that must have the digits, or None for all. Any other output is left out where it lacks them."""
    guess: Mapping[str, float] | None = None
    """Coordinates close to the root."""
    solver: PointSolver = field(default_factory=PointSolver)
    """Requests that share a solver share the phase boundaries that it has placed."""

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
    """Where an output jumps along a parameter, and its values on the two sides."""

    place: float
    before: float
    after: float


@dataclass(frozen=True)
class Evaluator(ABC):
    """Computes one model's own system. Any method raises `Unsettled` where it has no answer."""

    model: Model

    kind: ClassVar[str]
    """The models that it serves, as the manual names them."""
    lacks: ClassVar[frozenset[Ability]] = frozenset()
    has_in_part: ClassVar[frozenset[Ability]] = frozenset()
    """The abilities that it has only in a phase with no equations to solve."""
    is_costly: ClassVar[bool] = False
    """Whether a point takes so long that a search should try few of them."""
    may_jump: ClassVar[bool] = False
    """Whether an output can jump as one root gives way to another."""

    @property
    def why(self) -> str:
        """The mathematical reason for what it lacks."""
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
        """The answers in float64, for one run of the flattened grid after another. It leaves hard points open."""

    def margins(self, batch: Batch) -> list[Floats]:
        """For each phase boundary, values at the points that are 0 on that boundary."""
        return []

    def jumps_along(self, name: str, points: Sequence[Point], output: str) -> list[Jump]:
        """The jumps of an output between points that differ only in the parameter `name`."""
        return []

    def thresholds_along(
        self, free: Variable, others: Point, places: Sequence[Expr], request: Request
    ) -> BoundaryRow | None:
        """The changes of phase along a parameter; None if the phases' conditions decide them, as they usually do."""
        return None
