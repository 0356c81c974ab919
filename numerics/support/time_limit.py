"""The time limit of the current call, and the exceptions by which work gives up.

A public function sets its `timeout` with `time_limit`. The deadline is a context variable, so it need not be passed
down. Giving up is never an answer: it raises `Unsettled`, which reaches the user as "undecided".

Work meets the limit in two ways. Long loops call `check_deadline`. And a block under `interrupting` is stopped wherever
it is, by the watchdog. Such a block must be one whose work can be thrown away whole, such as one row of a table. Code
that stores finished work stays outside those blocks, and so is never cut in half.

Each call of `check_deadline` also counts as a *step* of work, which takes roughly a millisecond. A search limits the
steps that it spends on a point, and not the time, so that its result is the same on every machine.
"""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from derive.terms.precision import check_precision
from numerics.support.signals import interruptions, notices
from numerics.support.watchdog import Stopped, watched

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class Unsettled(Exception):
    """The work did not reach an answer. The public functions turn this into an undecided result."""


class OutOfTime(Unsettled):
    """The work must stop, and keep what is finished: at the time limit, on a signal, or for the `reason` given."""

    def __init__(self, reason: str = "") -> None:
        usual = "the run was interrupted" if interruptions else "the time limit was reached; allow more time"
        super().__init__(reason or usual)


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
    is_own = end < _deadline.get()
    token = _deadline.set(min(end, _deadline.get()))
    try:
        yield
    finally:
        _deadline.reset(token)
        if is_own and time.monotonic() > end:
            _forget_what_was_cut_short()


def seconds_left() -> float:
    """The time until the current deadline, which is infinite if there is no limit."""
    return _deadline.get() - time.monotonic()


def clock_deadline() -> float:
    """The current deadline by the wall clock, which other processes share."""
    return time.time() + seconds_left()


def until(deadline: float) -> AbstractContextManager[None]:
    """A time limit that ends at a `clock_deadline` from another process."""
    return time_limit(deadline - time.time())


def check_time() -> None:
    """Raise `OutOfTime` at the time limit or after a signal. It is for waiting, which is no step of work."""
    if interruptions or time.monotonic() > _deadline.get():
        raise OutOfTime


def check_deadline() -> None:
    """Raise `OutOfTime` if the work must stop. This also notices if another thread has changed Arb's precision."""
    check_precision()
    check_time()
    count = _steps.get()
    if count is not None:
        count.taken += 1
        if count.is_exceeded:
            raise OutOfSteps


@contextmanager
def interrupting() -> Iterator[None]:
    """Enforce the time limit on a block that may never look at the clock. If it is stopped, it raises `OutOfTime`."""
    deadline = -math.inf if interruptions else _deadline.get()
    mp = getattr(sys.modules.get("mpmath"), "mp", None)  # not imported, since the proof checker loads this module
    bits = None if mp is None else mp.prec
    board = notices.get()
    earlier = board.due
    try:
        board.due = min(earlier, max(_deadline.get(), time.monotonic()))
        with watched(deadline):
            yield
    except Stopped:
        if mp is not None:  # mpmath raises its precision just before the `try` that restores it
            mp.prec = bits
        _forget_what_was_cut_short()
        raise OutOfTime from None
    finally:
        board.due = earlier


def _forget_what_was_cut_short() -> None:
    """Empty the caches of `numerics`, whose solvers and integrators may have been stopped halfway through a change."""
    for name, module in list(sys.modules.items()):
        if name.startswith("numerics."):
            for value in list(vars(module).values()):
                if hasattr(type(value), "cache_clear") and value.__module__ == name:
                    value.cache_clear()
