"""Compares the memory that a simulation needs with what there is, so that one that is too large is refused at once.

There are two limits. The machine's free memory is shared by all the trials that run at one time. A cap on the address
space, as `ulimit -v` sets, holds for each process on its own. Each kind of trial estimates its own need, from the
arrays that it and its solver hold at one time.
"""

from bisect import bisect_right
from collections.abc import Callable

from derive.errors import InputError

FLOAT_BYTES = 8
COPIES_IN_A_DRAW = 3
"""How many arrays of the data's size exist while it is drawn: the normal parts, the features, and one in passing."""

# What a process takes besides its arrays, as measured: a new worker, and the solvers' libraries with their buffers.
_WORKER_BYTES = 200e6
_LIBRARY_BYTES = 250e6
_SMALL_BYTES = 5e6  # a trial this small is never refused, since those allowances are rough


def room_for_a_trial(jobs: int) -> float:
    """The bytes that each trial may take, if so many run at once."""
    import psutil

    room = psutil.virtual_memory().available / jobs - (_WORKER_BYTES if jobs > 1 else 0)
    if psutil.LINUX:  # only there is the cap enforced
        process = psutil.Process()
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            room = min(room, cap - process.memory_info().vms - _LIBRARY_BYTES)
    return float(max(room, 0))


def check_memory(bytes_at: Callable[[int], float], features: int, jobs: int) -> None:
    """Refuse trials that would not fit in memory. `bytes_at` gives one trial's need for a number of features."""
    needed = bytes_at(features)
    room = room_for_a_trial(jobs)
    if needed <= max(room, _SMALL_BYTES):
        return
    remedies = []
    fitting = _most_features(bytes_at, features, room)
    if fitting is not None:
        remedies.append(f"use at most {fitting:,} features")
    if jobs > 1 and room_for_a_trial(1) > room:
        remedies.append("use fewer jobs")
    each = f" for each of {jobs} jobs" if jobs > 1 else ""
    problem = f"a trial with {features:,} features needs about {in_units(needed)} of memory"
    raise InputError(f"{problem}, and {in_units(room)} is free{each}; {' or '.join(remedies) or 'free some memory'}")


def in_units(count: float) -> str:
    """A number of bytes in words, such as "4.2 GB"."""
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def _most_features(bytes_at: Callable[[int], float], features: int, room: float) -> int | None:
    """A round number of features that fits, with a little to spare since the free memory changes; or None."""
    with_two_digits = sorted({digits * 10**power for digits in range(2, 100) for power in range(len(str(features)))})
    smaller = [count for count in with_two_digits if count < features]
    fitting = bisect_right(smaller, 0.95 * room, key=bytes_at)
    return smaller[fitting - 1] if fitting else None
