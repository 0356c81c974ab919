"""Runs calls on local processes or on a Dask cluster, and gives their results in order.

Both ways wait in short steps, so that the time limit and Ctrl-C hold whatever the workers are doing. If the workers
are lost, that counts as `OutOfTime`: the caller keeps the results that it has.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

from derive.errors import InputError, quoted
from numerics.support.processes import start_as_worker
from numerics.support.time_limit import OutOfTime, check_time, seconds_left

Call = tuple[Any, ...]
"""A function, followed by its arguments."""
Runner = Callable[[Iterable[Call]], Generator[bytes, None, None]]

_POLL_SECONDS = 0.1
_CALLS_AHEAD = 16  # for each local process
_IDLE_SECONDS = 300  # after which a process with nothing to do ends
_MOST_LOSSES = 3  # the work stops if a worker process is killed this many times in a row
# The processes share the cores already, so their linear algebra starts no threads.
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "BLIS")}

_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 2
_CALLS_ON_A_CLUSTER = 256
_IDLE_POLLS = 600  # a cluster that has no worker for this many polls, which is a minute, is given up
_SCHEDULER_LOST = "the connection to the scheduler was lost; start it again"


class _Pool:
    """Some worker processes, which end when this process does."""

    def __init__(self, count: int) -> None:
        from multiprocessing import Pipe

        from joblib.externals.loky import ProcessPoolExecutor

        self._lifeline = Pipe(duplex=False)
        arguments = (self._lifeline[0], threading.current_thread() is threading.main_thread())
        self.executor = ProcessPoolExecutor(
            count, timeout=_IDLE_SECONDS, initializer=start_as_worker, initargs=arguments, env=_ONE_THREAD
        )

    def kill(self) -> None:
        self.executor.shutdown(kill_workers=True)


_resting = threading.local()
"""Each thread's idle pools, by their size. Their processes keep what they have imported and compiled."""


def on_processes(count: int) -> Runner:
    """A runner on local processes. If one is killed, the calls that have no answer yet are sent to new processes."""

    def run(calls: Iterable[Call]) -> Generator[bytes, None, None]:
        from concurrent.futures import BrokenExecutor, wait

        waiting = iter(calls)
        unanswered = deque(islice(waiting, _CALLS_AHEAD * count))
        losses = 0
        while losses < _MOST_LOSSES:
            check_time()
            pool = vars(_resting).pop(str(count), None) or _Pool(count)
            try:
                futures = deque(pool.executor.submit(*call) for call in unanswered)
                while futures:
                    while not wait([futures[0]], _POLL_SECONDS).done:
                        check_time()
                    result = futures.popleft().result()
                    unanswered.popleft()
                    losses = 0
                    yield result
                    for call in islice(waiting, 1):
                        unanswered.append(call)
                        futures.append(pool.executor.submit(*call))
                return
            except BrokenExecutor:
                losses += 1
            finally:
                if unanswered:
                    pool.kill()
                else:
                    vars(_resting)[str(count)] = pool
        raise OutOfTime(
            f"a worker process was killed {losses} times in a row, perhaps for lack of memory; try fewer jobs"
        )

    return run


@contextmanager
def on_cluster(address: str) -> Iterator[Runner]:
    """A runner on the Dask scheduler at that address, which itself gives a lost worker's calls to the others."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('a scheduler needs Dask; install the extra, as in pip install ".[cluster]"') from None
    with _without_dasks_log():
        try:
            seconds = max(min(_CONNECT_SECONDS, seconds_left()), _POLL_SECONDS)
            client = Client(str(address), timeout=seconds, set_as_default=False)
        except (OSError, ValueError):
            check_time()
            raise InputError(f"no Dask scheduler answers at {quoted(address)}; start one with dask scheduler") from None
        try:
            yield lambda calls: _results_from(client, calls)
        finally:
            with suppress(OSError):  # which includes a scheduler that does not answer in time
                client.close(timeout=_CLOSE_SECONDS)


@contextmanager
def _without_dasks_log() -> Iterator[None]:
    """Silence Dask, which logs a traceback for each connection that breaks."""
    import logging

    names = [name for name in list(logging.root.manager.loggerDict) if name.partition(".")[0] == "distributed"]
    logs = list(map(logging.getLogger, names))
    levels = [each.level for each in logs]
    try:
        for each in logs:
            each.setLevel(logging.CRITICAL + 1)
        yield
    finally:
        for each, level in zip(logs, levels, strict=True):
            each.setLevel(level)


def _results_from(client: Any, calls: Iterable[Call]) -> Generator[bytes, None, None]:
    """The results of the calls on a cluster. The scheduler drops a call when its future is released."""
    futures = (_submitted(client, call) for call in calls)
    pending = deque(islice(futures, _CALLS_ON_A_CLUSTER))
    try:
        while pending:
            yield _wait_for(client, pending[0])
            pending.popleft()
            pending.extend(islice(futures, 1))
    finally:
        for future in pending:
            future.release()


def _submitted(client: Any, call: Call) -> Any:
    from distributed.client import ClosedClientError

    try:
        return client.submit(*call, pure=False)
    except (ClosedClientError, OSError):
        raise OutOfTime(_SCHEDULER_LOST) from None


def _wait_for(client: Any, future: Any) -> bytes:
    """A call's result. While it waits, this watches the time limit, the scheduler, and whether it has any worker."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    idle = 0
    while idle < _IDLE_POLLS:
        check_time()
        if client.status != "running":
            raise OutOfTime(_SCHEDULER_LOST)
        try:
            with suppress(TimeoutError):
                return bytes(future.result(timeout=_POLL_SECONDS))
            idle += 1
            with suppress(TimeoutError):
                if client.nthreads(callback_timeout=_POLL_SECONDS):
                    idle = 0
        except KilledWorker:
            raise OutOfTime("a task killed several of the cluster's workers, perhaps for lack of memory") from None
        except (CancelledError, OSError):
            raise OutOfTime(_SCHEDULER_LOST) from None
        except Exception:
            if client.status == "running":  # otherwise the client's parts fail in many ways, and the loop says why
                raise
    raise OutOfTime("the scheduler has shown no worker for a minute; start one with dask worker")
