"""The outer loop of `verify`'s search for a proof of a claim on a box of parameters, or for a counterexample.

A claim compares an estimator's limiting outputs, as "error < 0.25" does, and is to hold at every point of the box. It
is proved by interval arithmetic, whose bounds are tight only on small ranges. So the box is cut into smaller boxes, the
*cells*, until the claim is proved on each.

The open cells wait in a queue, by their *closeness*: the margin by which the claim seems to hold, such as 0.01 where
that error is 0.24. The least margin goes first, since a counterexample is likeliest there. Each round takes a few cells
from the front. An `Explorer` tries each of those and its halves, their halves and so on, side by side on several cores.
The results are merged in a fixed order, so that they do not depend on the number of cores.
"""

import heapq

from numerics.solvers.cells.explorer import Explorer, Progress, Task
from numerics.support.progress import report_progress
from numerics.support.time_limit import Unsettled
from numerics.support.workers import map_on_workers

MAX_CELLS = 500_000

_CELLS_AFTER_A_TIE = 300
"""The cells that are still tried after one is stuck, which means that it can be neither settled nor usefully halved."""
# A part of a round is the work on one cell of the queue and on the cells that are cut from it.
_CELLS_PER_PART = 32
_MOST_PARTS = 64


def search(explorer: Explorer) -> Progress:
    """Search the explorer's box. The result has the proved cells, any counterexample, and the cells that are left.

    If it has neither a counterexample nor a `reason` for failing, its proved cells go to the checker as a proof.
    """
    total = Progress()
    limit = MAX_CELLS
    total.push(0, Task(explorer.box, explorer.first_bits))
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
    """Explore the first cells of the queue and their halves, and add the results to `total`."""
    before = total.cells_tried
    # A short search stays with its most promising cell; a long one takes more and more at once.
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
    finally:  # the cells whose results did not come back stay open
        for closeness, _, task in taken:
            total.push(closeness, task)
