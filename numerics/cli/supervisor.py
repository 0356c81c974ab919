"""Runs a command in a child process on Linux, so that it ends well even where Python has lost control.

Compiled code can end a process by itself: OpenBLAS exits with status 1 when it gets no memory, which here would mean
"no solution", and Arb aborts. One call of it can also run far past the time limit or a signal. The supervisor is the
parent, which does no work. It passes signals on, kills a child that is stuck, and gives every ending its status.

The child's own results and messages go straight to their streams. Whatever its libraries and workers print comes to the
supervisor, which shows it on standard error, unless it is only the noise of a run that was cut short.
"""

import ctypes
import math
import mmap
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from numerics.cli.starvation import Starvation, memory_limit
from numerics.cli.statuses import BY_SIGNAL, INTERNAL_ERROR, UNDECIDED
from numerics.cli.streams import noise_inlets, say, say_fault
from numerics.support.files import remove_drafts
from numerics.support.memory import OUT_OF_MEMORY, is_lack_of_memory, speaks_of_memory
from numerics.support.processes import end_with_parent
from numerics.support.signals import SAME_SIGNAL_SECONDS, heeded_signals, notices

_POLL_SECONDS = 0.1
_PATIENT_POLLS = 30  # for which the child may be overdue; polls are counted, since the clock runs on after Ctrl-Z
_LAST_POLLS = 10  # for which its workers may outlive it
_MOST_NOISE = 100_000  # bytes
_NO_STATUS = -1


class _Board(ctypes.Structure):
    """Memory that both processes share. `outputs` has the folders that may hold drafts, one on a line."""

    _fields_ = (
        ("due", ctypes.c_double),
        ("keeps_work", ctypes.c_bool),
        ("status", ctypes.c_int),
        ("outputs", ctypes.c_char * 60_000),
    )


def supervised(command: Callable[[], int]) -> int:
    """The exit status of the command, which runs in a child process."""
    board = _Board.from_buffer(mmap.mmap(-1, ctypes.sizeof(_Board)))
    board.due = math.inf
    board.status = _NO_STATUS
    noise, noise_inlet = os.pipe()
    parent = os.getpid()
    sys.stdout.flush()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, heeded_signals())  # until each process has its handlers
    child = os.fork()
    if child:
        os.close(noise_inlet)
        watch = _Watch(child, board, noise)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return watch.status()
    end_with_parent()
    if os.getppid() != parent:  # it was killed just before
        os._exit(UNDECIDED)
    noise_inlets.append(noise_inlet)
    os.close(noise)
    notices.set(board)
    threading.excepthook = _end_if_out_of_memory
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    board.status = command()
    sys.exit(board.status)


def _end_if_out_of_memory(failure: threading.ExceptHookArgs) -> None:
    """Report a thread's failure. If it lacked memory, end the process, which might wait for that thread for ever."""
    threading.__excepthook__(failure)
    if is_lack_of_memory(failure.exc_value):
        os._exit(UNDECIDED)


class _Watch:
    """The parent's side. It reads the child's `noise` from a pipe until the child has ended."""

    def __init__(self, child: int, board: _Board, noise: int) -> None:
        self._child = child
        self._board = board
        self._pipe = noise
        self._noise = b""
        self._signals: list[tuple[int, float]] = []  # each with its time
        self._was_stuck = False
        self._has_ended = False
        for number in heeded_signals():
            signal.signal(number, self._pass_on)

    def _pass_on(self, number: int, frame: object) -> None:
        self._signals.append((number, time.monotonic()))
        if not self._has_ended:
            with suppress(ProcessLookupError):
                os.kill(self._child, number)

    def _listen(self) -> bool:
        """Wait a moment for noise. It returns whether any process still has the pipe open."""
        if not select.select([self._pipe], [], [], _POLL_SECONDS)[0]:
            return True
        more = os.read(self._pipe, _MOST_NOISE)
        self._noise = (self._noise + more)[-_MOST_NOISE:]
        return bool(more)

    def _is_overdue(self) -> bool:
        """Whether the child should have stopped. One that is keeping finished work is given until a second signal."""
        if time.monotonic() > self._board.due:
            return True
        if not self._signals:
            return False
        return not self._board.keeps_work or self._signals[-1][1] > self._signals[0][1] + SAME_SIGNAL_SECONDS

    def _wait(self) -> int:
        """Wait for the child and its workers. It returns the child's exit code, or minus the signal that killed it."""
        starvation = Starvation(self._child)
        overdue = 0
        ended = 0
        code = 0
        while not ended:
            heard = len(self._noise)
            is_open = self._listen()
            for process in starvation.starved():
                os.kill(process, signal.SIGKILL)
            ended, code = os.waitpid(self._child, os.WNOHANG if is_open else 0)
            if not self._is_overdue():
                overdue = 0
            elif len(self._noise) == heard:
                overdue += 1
            if overdue > _PATIENT_POLLS and not ended:
                self._was_stuck = True
                os.kill(self._child, signal.SIGKILL)
        self._has_ended = True
        for _ in range(_LAST_POLLS):
            if not self._listen():
                break
        return os.waitstatus_to_exitcode(code)

    def status(self) -> int:
        """Wait for the end, say what the child could not, and return the exit status."""
        code = self._wait()
        status = int(self._board.status)
        noise = self._noise.decode(errors="replace")
        # OpenBLAS sends its own process Ctrl-C's signal if it cannot start its threads.
        is_false_alarm = status == BY_SIGNAL + signal.SIGINT and not self._signals and speaks_of_memory(noise)
        if status != _NO_STATUS and not is_false_alarm:
            if status < UNDECIDED or status == INTERNAL_ERROR:
                self._show(noise)
            return status
        for folder in self._board.outputs.splitlines():
            remove_drafts(os.fsdecode(folder), self._child)
        if self._signals:
            return BY_SIGNAL + self._signals[0][0]
        if -code in heeded_signals():
            return BY_SIGNAL - code
        if self._was_stuck:
            say("undecided: the time limit was reached in a step that could not be stopped; allow more time")
        elif code == -signal.SIGKILL and memory_limit() is None:
            say("undecided: the process was killed, perhaps for lack of memory")
        elif speaks_of_memory(noise) or memory_limit() is not None:  # compiled code may crash without a word
            say(f"undecided: {OUT_OF_MEMORY}")
        else:
            self._show(noise)
            return say_fault()
        return UNDECIDED

    @staticmethod
    def _show(noise: str) -> None:
        with suppress(OSError):
            os.write(sys.stderr.fileno(), noise.encode())
