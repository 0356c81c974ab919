"""The progress report of the current call."""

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

_QUIET_SECONDS, _BETWEEN_UPDATES = 1.0, 0.25


class _InNotebook:
    """A bar for each task that has gone on long enough, which goes when the task is done."""

    def __init__(self) -> None:
        self._due: dict[str, float] = {}
        self._bars: dict[str, Any] = {}

    def __call__(self, task: str, done: int, total: int) -> None:
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if not hasattr(shell, "kernel"):
            return
        if not 0 < done < total:
            self._due.pop(task, None)
            if task in self._bars:
                self._show(self._bars.pop(task), "")
        if done < total and time.monotonic() > self._due.setdefault(task, time.monotonic() + _QUIET_SECONDS):
            self._due[task] = time.monotonic() + _BETWEEN_UPDATES
            bar = f'<progress value="{done}" max="{total}"></progress> {html.escape(task)}: {done:,} of {total:,}'
            self._bars[task] = self._show(self._bars.get(task), bar)

    @staticmethod
    def _show(handle: Any, content: str) -> Any:
        from IPython.display import HTML, display

        if handle is None:
            return display(HTML(content), display_id=True)
        handle.update(HTML(content))
        return handle


_USUAL = _InNotebook()
_listener: ContextVar[Listener | None] = ContextVar("listener", default=_USUAL)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(task: str, done: int, total: int) -> None:
    if (listener := _listener.get()) is not None:
        listener(task, done, total)


def with_progress(task: str, items: Sequence[_Item]) -> Iterator[_Item]:
    for done, item in enumerate(items):
        report_progress(task, done, len(items))
        yield item
    report_progress(task, len(items), len(items))
