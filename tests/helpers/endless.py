"""Work that does not end by itself. It has a module of its own so that a worker process can import it."""

import itertools
import os
import time

_MOST_SECONDS = 20  # so that a fault fails a test, and does not hang it


def spin(*_, **__):
    """A loop in Python that never looks at the clock, and swallows every ordinary exception."""
    end = time.process_time() + _MOST_SECONDS
    while time.process_time() < end:
        try:
            sum(range(100))
        except Exception:
            continue
    raise AssertionError("the work was never stopped")


def one_long_call(*_, **__):
    """One call of compiled code that keeps the interpreter to itself, as Arb does."""
    return sum(itertools.repeat(0, 10**10))


def signed_in(folder, _):
    """Leave a file named for this process, and then never return."""
    (folder / str(os.getpid())).touch()
    one_long_call()
