"""Spreads tasks over several processes or a Dask cluster, for the options `jobs` and `scheduler`.

A public function opens `running`, which sets the time limit and the workers for its call. Code further down hands its
tasks to `map_on_workers`. Callers cut their work into the same tasks however many workers there are, and take the
results in order. That is why results do not depend on the workers.

Arb, the library for interval arithmetic, keeps each number as a ball: a midpoint and a radius. Its working precision is
one setting for a whole process. So a worker runs one task at a time, and `shielded` repeats a call in a spare process
if another thread has changed that setting. That can happen if a user's program calls this library from one thread while
another uses Arb.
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

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.25
_IDLE_POLLS = 240  # a cluster that has no worker for this many polls, which is a minute, is given up
_TASKS_AHEAD = 256  # the most that are on a cluster at one time
_SPARE_SECONDS = 30  # after which an idle spare process ends
_MOST_LOSSES = 3  # the work stops if a worker process is killed this many times in a row

_OUT_OF_TIME = ""  # the failure that a worker reports for a time limit; any other is the reason for giving up

_Runner = Callable[[Iterable[tuple[Any, ...]]], Any]
"""Takes the arguments of `_work` for each task, and gives a generator of its results in order."""

_runner: ContextVar[_Runner | None] = ContextVar("runner", default=None)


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
            client = stack.enter_context(_connect(scheduler))
            stack.enter_context(_using(_on_cluster(client)))
        elif jobs is not None:
            count = whole_number("jobs", jobs, 1, MAX_JOBS)
            runner = _on_processes(count) if count > 1 else None
            stack.enter_context(_using(runner))
        yield


@contextmanager
def _using(runner: _Runner | None) -> Iterator[None]:
    token = _runner.set(runner)
    try:
        yield
    finally:
        _runner.reset(token)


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
    all_tasks = chain(first_two, waiting)
    if runner is None or len(first_two) < 2:
        for task in all_tasks:
            check_deadline()
            yield function(shared, task)
        return
    packed = pickle.dumps((function, shared))
    deadline = clock_deadline()
    with closing(runner((packed, pickle.dumps(task), deadline) for task in all_tasks)) as results:
        for result, failure in map(pickle.loads, results):
            if failure == _OUT_OF_TIME:
                raise OutOfTime
            if failure is not None:
                raise Unsettled(failure)
            yield result
            check_deadline()


# A cluster's worker may have several threads, but Arb's precision and the compiled programs are the process's.
_ONE_AT_A_TIME = threading.Lock()
_unpacked = lru_cache(maxsize=4)(pickle.loads)


def _work(packed: bytes, task: bytes, deadline: float) -> bytes:
    """Run one task on a worker. It returns a pickled pair: the result and None, or None and why it gave up."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and is the caller's to handle
    try:
        with until(deadline), listening(None), _ONE_AT_A_TIME:
            function, shared = _unpacked(packed)
            return pickle.dumps((function(shared, pickle.loads(task)), None))
    except OutOfTime:
        return pickle.dumps((None, _OUT_OF_TIME))
    except Unsettled as reason:
        return pickle.dumps((None, str(reason)))


def shielded(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Decorate a function so that a call is made again in a spare process if another thread changes Arb's precision."""

    @wraps(function)
    def guarded(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        try:
            return function(*arguments, **keywords)
        except PrecisionChanged:
            # The first argument is the model, which the process keeps along with what it compiles for it.
            packed = pickle.dumps((guarded, arguments[:1]))
            others = pickle.dumps((arguments[1:], keywords))
            deadline = clock_deadline()
        future = _spare_process().submit(_call, packed, others, deadline)
        result: _Result = pickle.loads(future.result())
        return result

    return guarded


@cache
def _spare_process() -> Any:
    from joblib.externals.loky import ProcessPoolExecutor

    atexit.register(_spare_process.cache_clear)  # while the modules that it needs to stop are still there
    return ProcessPoolExecutor(max_workers=1, timeout=_SPARE_SECONDS)


def _call(packed: bytes, others: bytes, deadline: float) -> bytes:
    """Make a shielded call in the spare process. `packed` holds the function and its first argument."""
    function, first = _unpacked(packed)
    arguments, keywords = pickle.loads(others)
    with until(deadline):
        return pickle.dumps(function(*first, *arguments, **keywords))


def _on_processes(count: int) -> _Runner:
    """A runner on local processes. If one is killed, the tasks that have no answer yet are sent to new processes."""

    def run(tasks: Iterable[tuple[Any, ...]]) -> Iterator[bytes]:
        import warnings

        from joblib import Parallel, delayed
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        waiting = iter(tasks)
        unanswered = deque[tuple[Any, ...]]()
        losses = 0

        def noted() -> Iterator[tuple[Any, ...]]:
            """The tasks that are still to be sent, each noted as unanswered when it goes."""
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
    """The workers were killed or cannot be reached. As at a time limit, what is finished is kept."""

    def __init__(self, reason: str) -> None:
        Unsettled.__init__(self, reason)


def _connect(address: str) -> Any:
    """A Dask client of the scheduler at that address."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('a scheduler needs Dask; install the extra, as in pip install ".[cluster]"') from None
    try:
        return Client(str(address), timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TimeoutError):
        raise InputError(f"no Dask scheduler answers at {quoted(address)}; start one with dask scheduler") from None


def _on_cluster(client: Any) -> _Runner:
    """A runner on a Dask cluster. The scheduler itself gives a lost worker's tasks to the others."""

    def run(tasks: Iterable[tuple[Any, ...]]) -> Iterator[bytes]:
        futures = (client.submit(_work, *task, pure=False) for task in tasks)
        # The tasks that have been sent and whose results have not yet been given.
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
    """A task's result. While it waits, this watches the time limit, and whether the cluster has any worker."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    idle = 0
    while idle < _IDLE_POLLS:
        check_deadline()
        try:
            return bytes(future.result(timeout=_POLL_SECONDS))
        except TimeoutError:
            has_workers = client.status == "running" and client.nthreads()
            idle = 0 if has_workers else idle + 1
        except (KilledWorker, CancelledError, OSError) as error:
            raise WorkersLost(f"the cluster lost a task ({type(error).__name__})") from None
    raise WorkersLost("the scheduler has had no worker for a minute; start one with dask worker")
