"""The whole search, in rounds whose parts can be explored side by side."""

import heapq

from numerics.solvers.cells.explorer import Explorer, Progress, Task
from numerics.support.progress import report_progress
from numerics.support.time_limit import Unsettled
from numerics.support.workers import map_on_workers

MAX_CELLS = 500_000

_CELLS_AFTER_A_TIE = 300
_CELLS_PER_PART, _MOST_PARTS = 32, 64


def search(explorer: Explorer) -> Progress:
    """The cells may make a proof if the result has neither a counterexample nor a reason."""
    total, limit = Progress(), MAX_CELLS
    total.push(0, Task(explorer.box))
    try:
        while total.queue and total.counterexample is None and total.cells_tried < limit:
            _one_round(explorer, total)
            if total.stuck:  # only a counterexample can still settle it
                limit = min(limit, total.cells_tried + _CELLS_AFTER_A_TIE)
        if total.queue:
            total.reason = total.reason or f"{MAX_CELLS:,} cells were not enough"
    except Unsettled as reason:
        total.reason = str(reason)
    return total


def _one_round(explorer: Explorer, total: Progress) -> None:
    """A short search stays with its most promising cell; a long one takes more and more at once."""
    before = total.cells_tried
    parts = min(1 + before // (8 * _CELLS_PER_PART), _MOST_PARTS, len(total.queue))
    taken = [heapq.heappop(total.queue) for _ in range(parts)]
    orders = [(task, before, _CELLS_PER_PART) for *_, task in taken]
    try:
        for found in map_on_workers(Explorer.explore, explorer, orders):
            del taken[0]
            total.proved += found.proved
            total.stuck += found.stuck
            total.reason = total.reason or found.reason
            total.cells_tried += found.cells_tried - before
            for closeness, _, task in sorted(found.queue, reverse=True):
                total.push(closeness, task)
            report_progress("cells", len(total.proved), len(total.proved) + len(total.queue) + len(taken))
            if found.counterexample is not None:
                total.counterexample = found.counterexample
                return
    finally:
        for closeness, _, task in taken:
            total.push(closeness, task)
