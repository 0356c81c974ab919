"""Shows a command's progress on standard error, once the work has gone on long enough to need it.

The library's loops report how far they are to a listener (see `numerics/support/progress.py`). This is the command
line's listener.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from numerics.cli.streams import messages, say
from numerics.support.progress import listening

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_QUIET_SECONDS = 30.0  # in a log, where a line stays
_QUIET_SECONDS_ON_A_TERMINAL = 1.0
_SECONDS_BETWEEN_LINES = 10.0


class _Display:
    """A listener that shows a bar for each task on a terminal, and in a log, a line every few seconds."""

    def __init__(self) -> None:
        self._is_on_a_terminal = messages().isatty()
        quiet = _QUIET_SECONDS_ON_A_TERMINAL if self._is_on_a_terminal else _QUIET_SECONDS
        self._due = time.monotonic() + quiet  # nothing is shown before this time
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def __call__(self, task: str, done: int, total: int) -> None:
        if time.monotonic() < self._due or total <= 1:
            return
        if self._is_on_a_terminal:
            self._update_bar(task, done, total)
        elif done < total:
            say(f"{task}: {done:,} of {total:,}")
            self._due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def _update_bar(self, task: str, done: int, total: int) -> None:
        if self._bars is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bars = Progress(
                console=Console(file=messages()), transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._bars.start()
        if task not in self._tasks:
            self._tasks[task] = self._bars.add_task(task)
        self._bars.update(self._tasks[task], completed=done, total=total)
        if done == total:
            self._bars.remove_task(self._tasks.pop(task))

    def close(self) -> None:
        if self._bars is not None:
            self._bars.stop()


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress of the work in the block, and clear the bars when it ends."""
    display = _Display()
    try:
        with listening(display):
            yield
    finally:
        display.close()
