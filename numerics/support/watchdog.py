"""Stops work that never looks at the clock, such as SymPy's, in any thread and without signals.

A thread puts a block of its work under `watched`. Once that block is overdue, the watchdog, a thread of its own, has
Python raise `Stopped` in it. The watchdog starts with the first block that has a deadline, and ends when none is left.

An exception that may come at any instruction can leave a lock held or a module half imported. So the watchdog first
reads the thread's stack, and waits if the thread is at a delicate place: in an import, in a `finally` clause, entering
or leaving a `with` block, or in a library for threads, processes or files. It cannot end one long call of compiled
code, after which the exception arrives; `workers.apart` is for those.
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from types import CodeType, FrameType

_LOOK_SECONDS = 0.02
_PATIENCE_SECONDS = 0.2  # for the work to notice its deadline by itself, or to wind up after a block within it stopped

_DELICATE_FUNCTIONS = ("<module>", "__enter__", "__exit__", "__del__")
_DELICATE_MODULES = tuple(
    f"{name}."
    for name in (
        *("importlib", "_frozen_importlib", "_frozen_importlib_external", "weakref", "_weakrefset", "logging"),
        *("threading", "queue", "concurrent", "multiprocessing", "subprocess", "asyncio", "joblib", "distributed"),
        *("tempfile", "shutil", "rich", "numerics.support.files"),
        "sympy.core.facts",  # which fills in what is known of a shared expression, one fact at a time
        *("scipy.stats._qmc", "matplotlib.font_manager"),  # which load tables for the whole process at first use
    )
)


class Stopped(BaseException):
    """Raised in an overdue block. It is no `Exception`, so that the work cannot take it for a failure of its own."""


@dataclass(eq=False)
class _Block:
    """A watched block, in the function whose `frame` this is. It is `due` at that time of the monotonic clock."""

    frame: FrameType
    due: float


_blocks: dict[int, list[_Block]] = {}
"""The open blocks of each thread, from the outermost to the innermost."""
_LOCK = threading.RLock()  # reentrant, since a signal's handler may take it
_on_duty: list[threading.Thread] = []
"""The watchdog, while it runs."""


@contextmanager
def watched(deadline: float) -> Iterator[None]:
    """Raise `Stopped` in the block if it is still running a moment after the deadline, which may be infinite."""
    thread = threading.get_ident()
    block = _Block(_frame_of_the_block(), max(deadline, time.monotonic()) + _PATIENCE_SECONDS)
    try:
        with _LOCK:
            _blocks.setdefault(thread, []).append(block)
            if deadline < inf:
                _start()
        yield
    finally:
        with _LOCK:
            _blocks[thread] = [other for other in _blocks.get(thread, ()) if other is not block]
            if not _blocks[thread]:
                del _blocks[thread]


def stop_soon() -> None:
    """Make this moment the deadline of the calling thread's open blocks."""
    with _LOCK:
        for block in _blocks.get(threading.get_ident(), ()):
            block.due = min(block.due, time.monotonic() + _PATIENCE_SECONDS)
        _start()


def _frame_of_the_block() -> FrameType:
    """The frame of the `with` statement that is being entered, past any context managers that wrap `watched`."""
    frame = sys._getframe(1)
    while frame.f_back is not None and "contextlib" in (_module(frame), _module(frame.f_back)):
        frame = frame.f_back
    return frame


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _start() -> None:
    if not any(thread.is_alive() for thread in _on_duty):  # a forked process inherits the list, but not the thread
        _on_duty[:] = [threading.Thread(target=_watch, name="sharpbounds time limit", daemon=True)]
        _on_duty[0].start()


def _watch() -> None:
    while True:
        time.sleep(_LOOK_SECONDS)
        with _LOCK:
            dues = {thread: min(block.due for block in blocks) for thread, blocks in _blocks.items()}
            if min(dues.values(), default=inf) == inf:
                _on_duty.clear()
                return
            for thread, due in dues.items():
                if time.monotonic() > due:
                    _stop_if_safe(thread)


def _stop_if_safe(thread: int) -> None:
    """Raise `Stopped` in the thread's innermost block, unless the thread is at a delicate place."""
    import ctypes

    raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
    arguments = (ctypes.c_ulong(thread), ctypes.py_object(Stopped))
    top = sys._current_frames().get(thread)
    if top is None:
        return
    instruction = top.f_lasti
    if not _is_safe(top, _blocks[thread][-1].frame):
        return
    # Only one thread runs at a time, so the exception arrives where the other stands, if it has not had a turn since.
    if sys._current_frames().get(thread) is top and top.f_lasti == instruction:
        raise_in(*arguments)
        for block in _blocks[thread]:
            block.due = max(block.due, time.monotonic() + _PATIENCE_SECONDS)


def _is_safe(top: FrameType, own: FrameType) -> bool:
    """Whether an exception may be raised in the frame `top`, to pass down the stack to a block's `own` frame."""
    frame: FrameType | None = top
    while frame is not None:
        if frame.f_lineno in _lines_that_clean_up(frame.f_code):
            return False
        if frame is own:
            return True
        if frame.f_code.co_name in _DELICATE_FUNCTIONS or f"{_module(frame)}.".startswith(_DELICATE_MODULES):
            return False
        frame = frame.f_back
    return False


@lru_cache(maxsize=1024)
def _lines_that_clean_up(code: CodeType) -> frozenset[int | None]:
    """The lines of a function's `finally` clauses that call something.

    Python compiles these twice, for the way out with an exception and for the way without. So they are the lines that
    have calls both inside and outside a handler. A handler's own entry in the table of exceptions leads to COPY.
    """
    import dis

    if not code.co_exceptiontable:
        return frozenset()
    bytecode = dis.Bytecode(code)
    in_handlers: set[int] = set()
    for entry in vars(bytecode)["exception_entries"]:
        if dis.opname[code.co_code[entry.target]] == "COPY":
            in_handlers.update(range(entry.start, entry.end))
    calls = {step.offset: step.positions.lineno for step in bytecode if "CALL" in step.opname and step.positions}
    inside = {line for offset, line in calls.items() if offset in in_handlers}
    outside = {line for offset, line in calls.items() if offset not in in_handlers}
    return frozenset(inside & outside)
