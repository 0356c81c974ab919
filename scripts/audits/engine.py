"""The engine under test, reached through its public functions alone, with a limit on the CPU time of each call."""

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
    SOLVED = "solved"
    NO_SOLUTION = "no-solution"
    UNDECIDED = "undecided"
    REFUSED = "refused"
    OUT_OF_TIME = "out-of-time"
    CRASHED = "crashed"


@dataclass(frozen=True)
class Answer:
    """What the engine says at one point. An output that it calls undefined is nan."""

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
    """Not an `Exception`, so that no handler in the engine or in SymPy takes it for a failure of its own."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """CPU time, unlike the clock, does not depend on what else the machine is doing."""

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
        result = self._failure or _attempt(call)
        if isinstance(result, Answer) and result.status is Status.OUT_OF_TIME:
            self._failure = result
        return result

    def solve(self, point: Point) -> Answer:
        key = tuple(point.items())
        if key not in self._answers:
            self._answers[key] = self._ask(lambda: _answer_of(numerics.solve(self._model, point, DIGITS)))
        return self._answers[key]

    def table(self, points: list[Point]) -> list[Answer]:
        columns = {name: [point[name] for point in points] for name in points[0]}
        rows = self._ask(lambda: [_answer_of(row) for row in numerics.sweep(self._model, columns)])
        return [rows] * len(points) if isinstance(rows, Answer) else rows
