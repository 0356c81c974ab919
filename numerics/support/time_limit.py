"""The time limit of the current call, and the exceptions by which work gives up.

A public function sets its `timeout` with `time_limit`, and long loops below it call `check_deadline`. The deadline
is a context variable, so it need not be passed down. Giving up is never an answer: it raises `Unsettled`, which reaches
the user as "undecided".

Each call of `check_deadline` also counts as a *step* of work, which takes roughly a millisecond. A search limits the
steps that it spends on a point, and not the time, so that its result is the same on every machine.
"""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from derive.terms.precision import check_precision

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
_interrupted: list[int] = []
"""The numbers of the signals that have asked the work to stop."""

# In seconds. A limit beyond the longest counts as none.
_SHORTEST_TIMER = 0.05
_LONGEST_TIMER = 1e7


class Unsettled(Exception):
    """The work did not reach an answer. The public functions turn this into an undecided result."""


class OutOfTime(Unsettled):
    """The time limit was reached, or the user interrupted the run."""

    def __init__(self) -> None:
        super().__init__("the run was interrupted" if _interrupted else "the time limit was reached; allow more time")


class OutOfSteps(OutOfTime):
    """A block has taken more steps than `counting_steps` allowed it. As at a time limit, what is finished is kept."""

    def __init__(self) -> None:
        Unsettled.__init__(self, "the point is too slow to solve")


@dataclass
class StepCount:
    """The steps that a block has taken, and the most that it may take."""

    most: float
    taken: int = 0

    @property
    def is_exceeded(self) -> bool:
        return self.taken > self.most


_steps: ContextVar[StepCount | None] = ContextVar("steps", default=None)


@contextmanager
def counting_steps(most: float = math.inf) -> Iterator[StepCount]:
    """Count the block's steps. Each one beyond the `most` raises `OutOfSteps`."""
    count = StepCount(most)
    token = _steps.set(count)
    try:
        yield count
    finally:
        _steps.reset(token)


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Limit the block to so many seconds, or to none. An enclosing limit that ends sooner stays in force."""
    end = math.inf if seconds is None else time.monotonic() + seconds
    token = _deadline.set(min(end, _deadline.get()))
    try:
        yield
    finally:
        _deadline.reset(token)


def clock_deadline() -> float:
    """The current deadline by the wall clock, which other processes share."""
    return time.time() + _deadline.get() - time.monotonic()


def until(deadline: float) -> AbstractContextManager[None]:
    """A time limit that ends at a `clock_deadline` from another process."""
    return time_limit(deadline - time.time())


def check_deadline() -> None:
    """Raise `OutOfTime` if the work must stop. This also notices if another thread has changed Arb's precision."""
    check_precision()
    if _interrupted or time.monotonic() > _deadline.get():
        raise OutOfTime
    count = _steps.get()
    if count is not None:
        count.taken += 1
        if count.is_exceeded:
            raise OutOfSteps


def _is_main_thread() -> bool:
    """Whether this is the main thread, which is the only one that may handle signals."""
    return threading.current_thread() is threading.main_thread()


def _is_timer_free() -> bool:
    """Whether this thread can use the process's alarm timer, and nothing else is using it."""
    if sys.platform == "win32" or not _is_main_thread():
        return False
    seconds_to_alarm, _ = signal.getitimer(signal.ITIMER_REAL)
    return not seconds_to_alarm


@contextmanager
def interrupting() -> Iterator[None]:
    """Enforce the time limit on work that never looks at the clock, such as SymPy's, if the alarm timer is free."""
    left = _deadline.get() - time.monotonic()
    if left > _LONGEST_TIMER or not _is_timer_free():
        yield
        return

    def give_up(number: int, frame: object) -> None:
        raise OutOfTime

    previous = signal.signal(signal.SIGALRM, give_up)
    try:
        # The alarm repeats every second, in case the work catches the first exception.
        signal.setitimer(signal.ITIMER_REAL, max(left, _SHORTEST_TIMER), 1)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@contextmanager
def stopping_on_signals() -> Iterator[list[int]]:
    """Make the first Ctrl-C or termination act as a time limit, so that finished work is kept. A second stops at once.

    The block is given a list, to which the first signal's number is added.
    """
    seen: list[int] = []

    def note(number: int, frame: object) -> None:
        if seen:
            raise KeyboardInterrupt
        seen.append(number)
        _interrupted.append(number)

    previous = {}
    if _is_main_thread():
        previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield seen
    finally:
        _interrupted.clear()
        for number, handler in previous.items():
            signal.signal(number, handler)
