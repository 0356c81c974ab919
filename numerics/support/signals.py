"""Turns Ctrl-C, a termination or a hang-up into an orderly end of the work.

Only the command line asks for this. A Python program that calls the library keeps its own handlers.
"""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from numerics.support.watchdog import stop_soon

SAME_SIGNAL_SECONDS = 0.5
"""Signals this close together count as one, since one that goes to a group of processes is also passed on."""

interruptions: list[int] = []
"""The numbers of the signals that have asked the work to stop as at a time limit."""

_UNREAD = SimpleNamespace(due=math.inf)
notices: ContextVar[Any] = ContextVar("notices", default=_UNREAD)
"""Where the work tells a supervising process when its present step is `due`, and whether it `keeps_work`."""


def heeded_signals() -> list[int]:
    """The signals that stop the work. A hang-up is not among them under `nohup`, or on Windows, which has none."""
    heeded: list[int] = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        heeded.append(signal.SIGHUP)
    return heeded


@contextmanager
def stopping_on_signals(keeps_work: bool = True) -> Iterator[list[int]]:
    """Make the first signal act as a time limit, so that finished work is kept. A second raises `KeyboardInterrupt`.

    Unless the block `keeps_work`, the first raises that too. The block is given a list, to which the first signal's
    number is added.
    """
    seen: list[int] = []
    first_time = math.inf

    def note(number: int, frame: object) -> None:
        nonlocal first_time
        if seen:
            if time.monotonic() > first_time + SAME_SIGNAL_SECONDS:
                raise KeyboardInterrupt
            return
        seen.append(number)
        first_time = time.monotonic()
        if not keeps_work:
            raise KeyboardInterrupt
        interruptions.append(number)
        stop_soon()

    previous = {}
    if threading.current_thread() is threading.main_thread():  # no other may handle signals
        previous = {number: signal.signal(number, note) for number in heeded_signals()}
    notices.get().keeps_work = keeps_work
    try:
        yield seen
    finally:
        notices.get().keeps_work = False
        interruptions.clear()
        for number, handler in previous.items():
            signal.signal(number, handler)
