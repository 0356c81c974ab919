"""How a public function with no partial result ends at its time limit: it raises `Undecided`.

Modules are imported where they are needed, so that a call with no limit loads nothing for one.
"""

from collections.abc import Iterator
from contextlib import contextmanager

SPARE_SECONDS = 3.0
"""How long past its limit a function may go on with the steps without which it would have nothing to show."""


@contextmanager
def undecided_at_the_limit() -> Iterator[None]:
    """Enforce the current time limit on the block, and raise `Undecided` if the block is cut short."""
    from derive.model import Scope
    from numerics.results.solution import Solution, Status, Undecided
    from numerics.support.arguments import DEFAULT_DIGITS
    from numerics.support.time_limit import OutOfTime, interrupting

    try:
        with interrupting():
            yield
    except OutOfTime as reason:
        blank = Solution("", {}, Status.UNDECIDED, DEFAULT_DIGITS, Scope.LOCAL_ROOT, message=str(reason))
        raise Undecided(blank) from None


@contextmanager
def whole_within(timeout: float | None, spare: float = 0) -> Iterator[None]:
    """Raise `Undecided` unless the whole block is done within the user's `timeout`, and any `spare` seconds more."""
    if timeout is None:
        yield
        return
    from numerics.support.arguments import check_timeout
    from numerics.support.time_limit import check_time, time_limit

    check_timeout(timeout)
    with time_limit(timeout + spare), undecided_at_the_limit():
        yield
        check_time()  # a step that ran out of time may have been passed over, as one that failed would be
