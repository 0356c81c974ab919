"""The time limit of the current call, and giving up."""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from derive.terms.precision import check_precision

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
_interrupted: list[int] = []
_SHORTEST_TIMER, _LONGEST_TIMER = 0.05, 1e7


class Unsettled(Exception):
    """The work did not reach an answer. The public functions turn this into an undecided result."""


class OutOfTime(Unsettled):
    def __init__(self) -> None:
        super().__init__("the run was interrupted" if _interrupted else "the time limit was reached; allow more time")


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    end = math.inf if seconds is None else time.monotonic() + seconds
    token = _deadline.set(min(end, _deadline.get()))
    try:
        yield
    finally:
        _deadline.reset(token)


def clock_deadline() -> float:
    """By the wall clock, which other processes share."""
    return time.time() + _deadline.get() - time.monotonic()


def until(deadline: float) -> AbstractContextManager[None]:
    return time_limit(deadline - time.time())


def check_deadline() -> None:
    check_precision()
    if _interrupted or time.monotonic() > _deadline.get():
        raise OutOfTime


@contextmanager
def interrupting() -> Iterator[None]:
    """Ends work that never looks at the clock, such as SymPy's, by the main thread's timer if that is free."""
    left, is_main = _deadline.get() - time.monotonic(), threading.current_thread() is threading.main_thread()
    if left > _LONGEST_TIMER or not is_main or sys.platform == "win32" or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return

    def give_up(number: int, frame: object) -> None:
        raise OutOfTime

    previous = signal.signal(signal.SIGALRM, give_up)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(left, _SHORTEST_TIMER), 1)  # again, should the first be swallowed
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@contextmanager
def stopping_on_signals() -> Iterator[list[int]]:
    """The first Ctrl-C or termination acts as a time limit, so that finished work is kept. Gives the signals seen."""
    seen: list[int] = []

    def note(number: int, frame: object) -> None:
        if seen:
            raise KeyboardInterrupt
        seen.append(number)
        _interrupted.append(number)

    is_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    try:
        yield seen
    finally:
        _interrupted.clear()
        for number, handler in previous.items():
            signal.signal(number, handler)
