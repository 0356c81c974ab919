"""Lets long work report its progress, without knowing where that is shown.

A loop calls `report_progress`, or takes its items from `with_progress`. The reports go to the current listener, which
is a context variable. The default one draws bars in a Jupyter notebook, and is silent elsewhere. The command line sets
its own with `listening`, and workers set none.
"""

import html
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

_Item = TypeVar("_Item")

Listener = Callable[[str, int, int], None]
"""Called with a task's name, how much of it is done, and its size."""

_QUIET_SECONDS = 1.0  # a shorter task gets no bar
_SECONDS_BETWEEN_UPDATES = 0.25


def _is_in_a_notebook() -> bool:
    """Whether IPython is running with a kernel. If it has not been imported, it is not running."""
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class _InNotebook:
    """A listener that shows a bar for each task that has gone on long enough, and removes it when the task is done."""

    def __init__(self) -> None:
        self._due: dict[str, float] = {}  # when each task's bar is next drawn
        self._bars: dict[str, Any] = {}

    def __call__(self, task: str, done: int, total: int) -> None:
        if not _is_in_a_notebook():
            return
        is_under_way = 0 < done < total
        if not is_under_way:  # the task has ended, or is starting again
            self._due.pop(task, None)
            if task in self._bars:
                self._show(self._bars.pop(task), "")
        if done >= total:
            return
        now = time.monotonic()
        due = self._due.setdefault(task, time.monotonic() + _QUIET_SECONDS)
        if now > due:
            self._due[task] = time.monotonic() + _SECONDS_BETWEEN_UPDATES
            bar = f'<progress value="{done}" max="{total}"></progress> {html.escape(task)}: {done:,} of {total:,}'
            self._bars[task] = self._show(self._bars.get(task), bar)

    @staticmethod
    def _show(handle: Any, content: str) -> Any:
        """Put HTML into the display with this handle, or into a new one if it is None. It returns the handle."""
        from IPython.display import HTML, display

        if handle is None:
            return display(HTML(content), display_id=True)
        handle.update(HTML(content))
        return handle


_USUAL = _InNotebook()
_listener: ContextVar[Listener | None] = ContextVar("listener", default=_USUAL)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the reports from within the block to this listener, or with None, nowhere."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(task: str, done: int, total: int) -> None:
    listener = _listener.get()
    if listener is not None:
        listener(task, done, total)


def with_progress(task: str, items: Sequence[_Item]) -> Iterator[_Item]:
    """The items one by one, with a report before each and after the last."""
    for done, item in enumerate(items):
        report_progress(task, done, len(items))
        yield item
    report_progress(task, len(items), len(items))
