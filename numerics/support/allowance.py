"""How much work a scan may spend on one point, in the steps that `counting_steps` counts.

Most points of a scan are easy, but one at a far end can take a thousand times as long, as where a penalty is tiny and
the fit is huge. Such a point seldom matters. So a scan starts at an easy point, with no limit, and allows any other a
few times the work that this one took. The constants are heuristics, and no digit depends on them.
"""

import math
from dataclasses import dataclass

_TIMES_AS_MUCH = 5
_LEAST_STEPS = 400
_SHARE_IN_A_BATCH = 1 / 8
"""What each further point of a batch adds, since the points of a batch share most of their steps."""


@dataclass
class Allowance:
    """The limit for one scan. There is none until a first point has been solved."""

    _steps: float | None = None

    def for_points(self, count: int = 1) -> float:
        """The most steps for a batch of so many points."""
        if self._steps is None:
            return math.inf
        return self._steps * (1 + _SHARE_IN_A_BATCH * (count - 1))

    def note(self, steps: int) -> None:
        """Take account of a point that had no limit, and was solved in so many steps."""
        self._steps = max(self._steps or _LEAST_STEPS, _TIMES_AS_MUCH * steps)
