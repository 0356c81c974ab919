"""Ties a process to its parent, so that it is not left running even if the parent is killed outright."""

import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any

_SET_PARENT_DEATH_SIGNAL = 1  # PR_SET_PDEATHSIG in Linux's prctl.h


def end_with_parent() -> None:
    """On Linux, have the system kill this process as soon as the thread that started it ends."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))


def start_as_worker(lifeline: Any, is_from_main_thread: bool) -> None:
    """Prepare a worker process. Its `lifeline` is the reading end of a pipe, which the parent's death closes.

    The lifeline serves on every system, but only between two calls of compiled code.
    """

    def end_when_cut() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and is the parent's to handle
    if is_from_main_thread:  # any other thread may end while its workers still serve the program
        end_with_parent()
    threading.Thread(target=end_when_cut, daemon=True).start()
