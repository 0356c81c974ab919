"""Spreading tasks over processes or a Dask cluster.

Callers cut their work into the same tasks however many workers there are, and take the results in order. That is why
results do not depend on the workers.
"""

import atexit
import copyreg
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache, wraps
from itertools import chain, islice
from typing import Any, ParamSpec, TypeVar

from flint import arb, fmpz

from derive.errors import InputError, quoted
from derive.terms.precision import PrecisionChanged
from numerics.support.arguments import check_timeout, whole_number
from numerics.support.progress import listening
from numerics.support.time_limit import OutOfTime, Unsettled, check_deadline, clock_deadline, time_limit, until

_Shared = TypeVar("_Shared")
_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
_Arguments = ParamSpec("_Arguments")

MAX_JOBS = 1024

_CONNECT_SECONDS, _POLL_SECONDS, _IDLE_POLLS = 10, 0.25, 240
_TASKS_AHEAD = 256
_SPARE_SECONDS = 30
_MOST_LOSSES = 3

_Runner = Callable[[Iterable[tuple[Any, ...]]], Any]
_runner: ContextVar[_Runner | None] = ContextVar("runner", default=None)


def _ball(middle: tuple[int, int], radius: tuple[int, int]) -> arb:
    return arb((fmpz(middle[0]), fmpz(middle[1])), (fmpz(radius[0]), fmpz(radius[1])))


def _reduce_ball(ball: arb) -> tuple[Any, ...]:
    """The midpoint is kept exactly, and the radius never shrinks."""
    if not ball.is_finite():
        return arb, ("inf" if ball == arb.pos_inf() else "-inf" if ball == arb.neg_inf() else "nan",)
    return _ball, tuple(tuple(map(int, part.man_exp())) for part in (ball.mid(), ball.rad()))


copyreg.pickle(arb, _reduce_ball)


@contextmanager
def running(timeout: float | None = None, jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """A call's time limit and workers. Those of an enclosing call stay in force unless others are given."""
    if jobs is not None and scheduler is not None:
        raise InputError("jobs and scheduler both choose the workers; give one of them")
    with time_limit(check_timeout(timeout)), ExitStack() as stack:
        if scheduler is not None:
            stack.callback(_runner.reset, _runner.set(_on_cluster(stack.enter_context(_connect(scheduler)))))
        elif jobs is not None:
            count = whole_number("jobs", jobs, 1, MAX_JOBS)
            stack.callback(_runner.reset, _runner.set(_on_processes(count) if count > 1 else None))
        yield


def map_on_workers(
    function: Callable[[_Shared, _Task], _Result], shared: _Shared, tasks: Iterable[_Task]
) -> Iterator[_Result]:
    """function(shared, task) for each task, in order. A worker keeps `shared`, and so what it has compiled for it."""
    runner, waiting = _runner.get(), iter(tasks)
    first = list(islice(waiting, 2))
    if runner is None or len(first) < 2:
        for task in chain(first, waiting):
            check_deadline()
            yield function(shared, task)
        return
    packed, deadline = pickle.dumps((function, shared)), clock_deadline()
    with closing(runner((packed, pickle.dumps(task), deadline) for task in chain(first, waiting))) as results:
        for result, failure in map(pickle.loads, results):
            if failure is not None:
                raise OutOfTime if failure == "" else Unsettled(failure)
            yield result
            check_deadline()


# A cluster's worker may have several threads, but Arb's precision and the compiled programs are the process's.
_ONE_AT_A_TIME = threading.Lock()
_unpacked = lru_cache(maxsize=4)(pickle.loads)


def _work(packed: bytes, task: bytes, deadline: float) -> bytes:
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and is the caller's to handle
    try:
        with until(deadline), listening(None), _ONE_AT_A_TIME:
            function, shared = _unpacked(packed)
            return pickle.dumps((function(shared, pickle.loads(task)), None))
    except Unsettled as reason:
        return pickle.dumps((None, "" if isinstance(reason, OutOfTime) else str(reason)))


def shielded(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """If another thread changes Arb's precision during a call, the call is made again in a process of its own."""

    @wraps(function)
    def guarded(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        try:
            return function(*arguments, **keywords)
        except PrecisionChanged:
            # The first argument is the model, which the process keeps along with what it compiles for it.
            task = pickle.dumps((guarded, arguments[:1])), pickle.dumps((arguments[1:], keywords)), clock_deadline()
        result: _Result = pickle.loads(_spare_process().submit(_call, *task).result())
        return result

    return guarded


@cache
def _spare_process() -> Any:
    from joblib.externals.loky import ProcessPoolExecutor

    atexit.register(_spare_process.cache_clear)  # while the modules that it needs to stop are still there
    return ProcessPoolExecutor(max_workers=1, timeout=_SPARE_SECONDS)


def _call(packed: bytes, others: bytes, deadline: float) -> bytes:
    (function, first), (arguments, keywords) = _unpacked(packed), pickle.loads(others)
    with until(deadline):
        return pickle.dumps(function(*first, *arguments, **keywords))


def _on_processes(count: int) -> _Runner:
    def run(tasks: Iterable[tuple[Any, ...]]) -> Iterator[bytes]:
        import warnings

        from joblib import Parallel, delayed
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        waiting, unanswered, losses = iter(tasks), deque[tuple[Any, ...]](), 0

        def noted() -> Iterator[tuple[Any, ...]]:
            for task in waiting:
                unanswered.append(task)
                yield task

        while losses < _MOST_LOSSES:
            calls = (delayed(_work)(*task) for task in chain(list(unanswered), noted()))
            results = Parallel(n_jobs=count, return_as="generator")(calls)
            try:
                for result in results:
                    unanswered.popleft()
                    losses = 0
                    yield result
                return
            except TerminatedWorkerError:
                losses += 1
            finally:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")  # about the tasks that an early end leaves unused
                    results.close()
        raise WorkersLost(f"a worker process was killed {losses} times in a row; try fewer jobs")

    return run


class WorkersLost(OutOfTime):
    """What is finished is kept, as at a time limit."""

    def __init__(self, reason: str) -> None:
        Unsettled.__init__(self, reason)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('a scheduler needs Dask; install the extra, as in pip install ".[cluster]"') from None
    try:
        return Client(str(address), timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TimeoutError):
        raise InputError(f"no Dask scheduler answers at {quoted(address)}; start one with dask scheduler") from None


def _on_cluster(client: Any) -> _Runner:
    """The scheduler gives a lost worker's tasks to the others."""

    def run(tasks: Iterable[tuple[Any, ...]]) -> Iterator[bytes]:
        futures = (client.submit(_work, *task, pure=False) for task in tasks)
        pending = deque(islice(futures, _TASKS_AHEAD))
        try:
            while pending:
                yield _wait_for(client, pending[0])
                pending.popleft()
                pending.extend(islice(futures, 1))
        finally:
            with suppress(OSError, RuntimeError):
                client.cancel(list(pending))

    return run


def _wait_for(client: Any, future: Any) -> bytes:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    idle = 0
    while idle < _IDLE_POLLS:
        check_deadline()
        try:
            return bytes(future.result(timeout=_POLL_SECONDS))
        except TimeoutError:
            idle = 0 if client.status == "running" and client.nthreads() else idle + 1
        except (KilledWorker, CancelledError, OSError) as error:
            raise WorkersLost(f"the cluster lost a task ({type(error).__name__})") from None
    raise WorkersLost("the scheduler has had no worker for a minute; start one with dask worker")
