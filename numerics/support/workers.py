"""Spreads tasks over several processes or a Dask cluster, for the options `jobs` and `scheduler`.

A public function opens `running`, which sets the time limit and the workers for its call. Code further down hands its
tasks to `map_on_workers`. Callers cut their work into the same tasks however many workers there are, and take the
results in order. That is why results do not depend on the workers. A task is also the unit of work that is given up at
the time limit. The processes themselves are in `pools.py`.

Arb, the library for interval arithmetic, keeps each number as a ball: a midpoint and a radius. Its working precision is
one setting for a whole process. So a worker runs one task at a time, and `shielded` repeats a call in a spare process
if another thread has changed that setting. That can happen if a user's program calls this library from one thread while
another uses Arb.
"""

import copyreg
import math
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache, wraps
from itertools import chain, islice
from typing import Any, ParamSpec, TypeVar

from flint import arb, fmpz

from derive.errors import InputError
from derive.terms.precision import PrecisionChanged
from numerics.support.arguments import check_timeout, whole_number
from numerics.support.memory import OUT_OF_MEMORY, is_lack_of_memory
from numerics.support.pools import Call, Runner, on_cluster, on_processes
from numerics.support.progress import listening
from numerics.support.time_limit import (
    OutOfTime,
    Unsettled,
    check_deadline,
    check_time,
    clock_deadline,
    interrupting,
    seconds_left,
    time_limit,
    until,
)

_Shared = TypeVar("_Shared")
_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
_Arguments = ParamSpec("_Arguments")

MAX_JOBS = 1024

_MOST_DIGITS_IN_PLACE = 10_000  # beyond this, one of Arb's special functions may take seconds

_runner: ContextVar[Runner | None] = ContextVar("runner", default=None)
_local_jobs: ContextVar[int] = ContextVar("local_jobs", default=1)
_is_apart: ContextVar[bool] = ContextVar("is_apart", default=False)


def _ball(middle: tuple[int, int], radius: tuple[int, int]) -> arb:
    """An Arb ball from its midpoint and radius, each as a mantissa and a binary exponent."""
    return arb(tuple(map(fmpz, middle)), tuple(map(fmpz, radius)))


def _reduce_ball(ball: arb) -> tuple[Any, ...]:
    """How to pickle an Arb ball, so that a worker can send one. The midpoint is exact, and the radius never shrinks."""
    if ball.is_finite():
        middle = tuple(map(int, ball.mid().man_exp()))
        radius = tuple(map(int, ball.rad().man_exp()))
        return _ball, (middle, radius)
    if ball == arb.pos_inf():
        return arb, ("inf",)
    if ball == arb.neg_inf():
        return arb, ("-inf",)
    return arb, ("nan",)


copyreg.pickle(arb, _reduce_ball)


@contextmanager
def running(timeout: float | None = None, jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """A call's time limit and workers. Those of an enclosing call stay in force unless others are given."""
    if jobs is not None and scheduler is not None:
        raise InputError("jobs and scheduler both choose the workers; give one of them")
    with time_limit(check_timeout(timeout)), ExitStack() as stack:
        if scheduler is not None:
            stack.enter_context(_setting(_runner, stack.enter_context(on_cluster(scheduler))))
            stack.enter_context(_setting(_local_jobs, 0))
        elif jobs is not None:
            count = whole_number("jobs", jobs, 1, MAX_JOBS)
            stack.enter_context(_setting(_runner, on_processes(count) if count > 1 else None))
            stack.enter_context(_setting(_local_jobs, count))
        yield


def local_jobs() -> int:
    """How many tasks may now run at once on this machine. It is 0 if they go to a cluster."""
    return _local_jobs.get()


def apart(has_long_steps: bool) -> AbstractContextManager[None]:
    """If there is a time limit, and one call of compiled code may outlast it, send the block's tasks to a process.

    Nothing can stop such a call but the end of its process. The process takes about a second to start.
    """
    return _setting(_is_apart, has_long_steps and seconds_left() < math.inf)


def apart_for(digits: int | None) -> AbstractContextManager[None]:
    """`apart`, for work to so many digits."""
    return apart(digits is not None and digits > _MOST_DIGITS_IN_PLACE)


@contextmanager
def _setting(variable: ContextVar[_Result], value: _Result) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def map_on_workers(
    function: Callable[[_Shared, _Task], _Result], shared: _Shared, tasks: Iterable[_Task]
) -> Iterator[_Result]:
    """Give function(shared, task) for each task, in order, computed on the current workers if there are any.

    `shared` is what all the tasks need, such as a model. A worker unpickles it once and keeps it, so that the programs
    which it compiles for that model serve later tasks too.
    """
    runner = _runner.get()
    waiting = iter(tasks)
    first_two = list(islice(waiting, 2))  # a single task is not worth sending away
    all_tasks = ((task,) for task in chain(first_two, waiting))
    if runner is not None and len(first_two) == 2:
        yield from _sent(runner, function, shared, all_tasks)
    elif first_two and _is_apart.get():
        yield from _sent(on_processes(1), function, shared, all_tasks)
    else:
        for task in all_tasks:
            check_deadline()
            yield _in_place(function, shared, *task)


def as_a_task(function: Callable[..., _Result], shared: Any, *others: Any) -> _Result:
    """Give function(shared, *others), or raise `OutOfTime` at the time limit. Within `apart`, a process computes it."""
    if not _is_apart.get():
        return _in_place(function, shared, *others)
    (result,) = _sent(on_processes(1), function, shared, [others])
    return result


def _in_place(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Run one task in this process. If memory runs out, the results of the earlier tasks are kept."""
    try:
        with interrupting():
            return function(*arguments)
    except Exception as error:
        if not is_lack_of_memory(error):
            raise
    raise OutOfTime(OUT_OF_MEMORY)  # only here has the task's memory been freed


def _sent(
    runner: Runner, function: Callable[..., _Result], shared: Any, tasks: Iterable[tuple[Any, ...]]
) -> Iterator[_Result]:
    """The results of function(shared, *task) for each task, from the runner's workers."""
    packed = pickle.dumps((function, shared))
    deadline = clock_deadline()

    def calls() -> Iterator[Call]:
        for task in tasks:
            check_time()
            yield _work, packed, pickle.dumps(task), deadline

    with closing(runner(calls())) as results:
        for result, failure in map(pickle.loads, results):
            if failure is not None:
                raise failure
            yield result


# A cluster's worker may have several threads, but Arb's precision and the compiled programs are the process's.
_ONE_AT_A_TIME = threading.Lock()
_unpacked = lru_cache(maxsize=4)(pickle.loads)


def _work(packed: bytes, task: bytes, deadline: float) -> bytes:
    """Run one task on a worker. It returns a pickled pair: the result and None, or None and why it gave up."""
    try:
        with _ONE_AT_A_TIME, until(deadline), listening(None):
            check_time()
            function, shared = _unpacked(packed)
            return pickle.dumps((_in_place(function, shared, *pickle.loads(task)), None))
    except OutOfTime as reason:
        return pickle.dumps((None, OutOfTime(str(reason))))
    except Unsettled as reason:
        return pickle.dumps((None, Unsettled(str(reason))))


def shielded(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Decorate a function so that a call is made again in a spare process if another thread changes Arb's precision."""

    @wraps(function)
    def guarded(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        with suppress(PrecisionChanged):
            return function(*arguments, **keywords)
        # The first argument is the model, which the process keeps along with what it compiles for it.
        result: _Result
        (result,) = _sent(on_processes(1), _call, (guarded, arguments[:1]), [(arguments[1:], keywords)])
        return result

    return guarded


def _call(shared: tuple[Callable[..., Any], tuple[Any, ...]], others: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Make a shielded call in the spare process. `shared` holds the function and its first argument."""
    function, first = shared
    return function(*first, *others, **keywords)
