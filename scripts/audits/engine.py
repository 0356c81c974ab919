"""The audit's only way to the engine under test: load a model file, and solve it at points, by public functions alone.

The audit tries thousands of random models, and must outlive any of them. So each call has a limit on its CPU time, and
every way in which it can end (a result, a refusal, a crash or the limit) becomes an `Answer` with a `Status`. A
`Document` is a model file as nested dictionaries, and a `Point` has the text of each parameter's value.
"""

import signal
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

import derive
import numerics
from audits.documents import Document, Point, as_toml

DIGITS = 7
SECONDS_FOR_A_CALL = 20.0


class Status(StrEnum):
    """How a call ended. The first three are the engine's own statuses, and `REFUSED` is its `InputError`."""

    SOLVED = "solved"
    NO_SOLUTION = "no-solution"
    UNDECIDED = "undecided"
    REFUSED = "refused"
    OUT_OF_TIME = "out-of-time"
    CRASHED = "crashed"


@dataclass(frozen=True)
class Answer:
    """What the engine says at one point.

    Attributes:
        status: How the call ended.
        phase: The name of the regime in which the point lies, such as "separable".
        values: The outputs by name. One that the engine calls undefined is nan.
        message: The engine's remark, or the reason for a failure.
    """

    status: Status
    phase: str = "regular"
    values: dict[str, float] = field(default_factory=dict)
    message: str = ""

    @property
    def is_decided(self) -> bool:
        return self.status in (Status.SOLVED, Status.NO_SOLUTION)

    def __str__(self) -> str:
        return f"{self.status} ({self.phase})" if self.is_decided else f"{self.status}: {self.message}"


class OutOfTime(BaseException):
    """A call has used up its CPU time.

    This is not an `Exception`, so that no handler in the engine or in SymPy takes it for a failure of its own.
    """


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` in the block after some CPU seconds, and again each second in case that is swallowed.

    CPU time, unlike the clock, does not depend on what else the machine is doing.
    """

    def give_up(number: int, frame: object) -> None:
        raise OutOfTime

    previous = signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, seconds, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def _answer_of(solution: Any) -> Answer:
    values = {name: float(value) for name, value in solution.values.items()}
    return Answer(Status(str(solution.status)), solution.phase or "regular", values, solution.message)


def _attempt(call: Callable[[], Any]) -> Any:
    """The result of a call to the engine, or an `Answer` that says why it has none."""
    try:
        with warnings.catch_warnings(), cpu_limit(SECONDS_FOR_A_CALL):
            warnings.simplefilter("ignore")
            return call()
    except numerics.SolveError as error:
        return _answer_of(error.solution)
    except derive.InputError as error:
        return Answer(Status.REFUSED, message=str(error))
    except OutOfTime:
        return Answer(Status.OUT_OF_TIME, message=f"a call took more than {SECONDS_FOR_A_CALL:g} CPU seconds")
    except Exception as error:
        return Answer(Status.CRASHED, message=f"{type(error).__name__}: {error}")


class Derived:
    """One model file, derived once. After a call has run out of time, every later one gives that answer at once."""

    def __init__(self, document: Document) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "model.toml")
            file.write_text(as_toml(document), encoding="utf-8")
            self._model = _attempt(lambda: derive.load(file))
        self._failure = self._model if isinstance(self._model, Answer) else None
        self._answers: dict[tuple[tuple[str, str], ...], Answer] = {}

    def _ask(self, call: Callable[[], Any]) -> Any:
        if self._failure is not None:
            return self._failure
        result = _attempt(call)
        if isinstance(result, Answer) and result.status is Status.OUT_OF_TIME:
            self._failure = result
        return result

    def solve(self, point: Point) -> Answer:
        """The answer of `numerics.solve` at a point. It is kept for the next time."""
        key = tuple(point.items())
        if key not in self._answers:
            self._answers[key] = self._ask(lambda: _answer_of(numerics.solve(self._model, point, DIGITS)))
        return self._answers[key]

    def table(self, points: list[Point]) -> list[Answer]:
        """The answers of one `numerics.sweep` over all the points."""
        columns = {name: [point[name] for point in points] for name in points[0]}
        rows = self._ask(lambda: [_answer_of(row) for row in numerics.sweep(self._model, columns)])
        return [rows] * len(points) if isinstance(rows, Answer) else rows
