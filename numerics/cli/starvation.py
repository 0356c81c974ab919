"""Finds a process that is asking for memory without end, on Linux.

Under `ulimit -v`, the OpenBLAS in SciPy repeats a refused request for ever. From outside, such a process is close to
its limit, has one busy thread, spends much of its time in the system, and touches no new memory.
"""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_LARGEST_REQUEST = 160 * 2**20  # in bytes; OpenBLAS asks for at most 128 MiB at once
_CPU_SECONDS = 2  # for which a process must have looked so
_LEAST_SYSTEM_SHARE = 0.3
_LEAST_MAIN_SHARE = 0.95


class _Usage(NamedTuple):
    """Page faults, CPU seconds in all and in the system, and the size of the address space in bytes."""

    faults: int
    seconds: float
    system_seconds: float
    size: int

    @classmethod
    def read(cls, folder: Path) -> "_Usage":
        """The usage of the process or thread with this folder in /proc. The fields are those of `man proc_pid_stat`."""
        fields = (folder / "stat").read_text().rpartition(")")[2].split()
        user, system = (int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in fields[11:13])
        return cls(int(fields[7]), user + system, system, int(fields[20]))


def memory_limit() -> int | None:
    """The limit on each process's memory in bytes, if there is one."""
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)


class Starvation:
    """Follows a process and its children, to be asked from time to time."""

    def __init__(self, process: int) -> None:
        self._process = process
        self._limit = memory_limit()
        # For each process: its usage and that of its main thread, when it last touched new memory.
        self._since: dict[int, tuple[_Usage, _Usage]] = {}

    def starved(self) -> Iterator[int]:
        """The processes that are now found to be starved."""
        if self._limit is None:
            return
        with suppress(OSError):  # a process may end while it is read
            children = Path(f"/proc/{self._process}/task/{self._process}/children").read_text().split()
            for process in (self._process, *map(int, children)):
                if self._is_starved(process, self._limit):
                    yield process

    def _is_starved(self, process: int, limit: int) -> bool:
        whole = _Usage.read(Path(f"/proc/{process}"))
        main = _Usage.read(Path(f"/proc/{process}/task/{process}"))
        whole_before, main_before = self._since.setdefault(process, (whole, main))
        spent = main.seconds - main_before.seconds
        has_touched_memory = main.faults != main_before.faults
        if spent < _CPU_SECONDS and not has_touched_memory:
            return False
        self._since[process] = (whole, main)
        return (
            not has_touched_memory
            and whole.size > limit - _LARGEST_REQUEST
            and main.system_seconds - main_before.system_seconds > _LEAST_SYSTEM_SHARE * spent
            and spent > _LEAST_MAIN_SHARE * (whole.seconds - whole_before.seconds)
        )
