"""The progress report of the current call."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

_Item = TypeVar("_Item")

Listener = Callable[[str, int, int], None]
"""Called with a task's name, how much of it is done, and its size."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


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
