"""The time limit holds in any thread and without signals, and leaves nothing broken for the next call."""

import inspect
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import flint
import pytest
from helpers.endless import one_long_call, spin
from mpmath import mp

import numerics
from derive.terms.precision import working_precision
from numerics.solvers.system import system_for
from numerics.support import watchdog
from numerics.support.time_limit import OutOfTime, interrupting, time_limit
from numerics.support.workers import apart, as_a_task, map_on_workers

POINT = {"delta": 2, "mu": 1, "tau": 1}
LONG_ENOUGH = 0.15  # for the watchdog to look several times


@pytest.fixture(autouse=True)
def impatient_and_without_alarms(monkeypatch):
    monkeypatch.setattr(watchdog, "_PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(watchdog, "_LOOK_SECONDS", 0.002)
    monkeypatch.delattr(signal, "SIGALRM", raising=False)
    monkeypatch.delattr(signal, "setitimer", raising=False)


def stopped(work):
    with pytest.raises(OutOfTime), time_limit(0.001), interrupting():
        work()
        spin()


def busy():
    end = time.monotonic() + LONG_ENOUGH
    while time.monotonic() < end:
        pass


def test_threads_are_stopped_each_at_its_own_limit():
    def unlimited():
        with interrupting():
            busy()
        return "done"

    with ThreadPoolExecutor(3) as threads:
        futures = [threads.submit(stopped, spin), threads.submit(unlimited), threads.submit(stopped, spin)]
    assert [future.result() for future in futures] == [None, "done", None]


def test_an_inner_limit_stops_only_its_own_block():
    with time_limit(1000), interrupting():
        stopped(spin)
        busy()


def test_a_finally_clause_is_not_cut_but_an_except_clause_is():
    steps = []

    def work():
        try:
            steps.append("try")
        finally:
            busy()
            steps.append("finally")
        try:
            raise KeyError
        except KeyError:
            spin()

    stopped(work)
    assert steps == ["try", "finally"]


def test_an_import_is_not_cut(tmp_path, monkeypatch):
    text = f"import time\nLONG_ENOUGH = {LONG_ENOUGH}\n{inspect.getsource(busy)}\nbusy()\nWHOLE = True"
    (tmp_path / "slow_to_import.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    stopped(lambda: __import__("slow_to_import"))
    assert sys.modules.pop("slow_to_import").WHOLE


def test_no_exception_arrives_after_a_block_has_ended(monkeypatch):
    monkeypatch.setattr(watchdog, "_PATIENCE_SECONDS", 0)
    before = flint.ctx.prec
    stops = 0
    with time_limit(0):
        while stops < 20:
            try:
                with interrupting():
                    for _ in range(20):
                        with working_precision(100):
                            sum(range(100))
            except OutOfTime:
                stops += 1
            assert flint.ctx.prec == before
    busy()


def test_precision_and_caches_are_put_right():
    def work():
        mp.prec = 500
        with working_precision(700):
            spin()

    numerics.solve("soft-svm", POINT)
    assert system_for.cache_info().currsize
    before = (mp.prec, flint.ctx.prec)
    stopped(work)
    assert (mp.prec, flint.ctx.prec, system_for.cache_info().currsize) == (*before, 0)


def test_a_call_without_a_limit_starts_no_thread(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("a thread was started"))
    monkeypatch.setattr(watchdog, "_on_duty", [])
    numerics.solve("soft-svm", POINT)


def test_one_long_call_of_compiled_code_is_ended_with_its_process():
    with pytest.raises(OutOfTime), time_limit(0.5), apart(True):
        as_a_task(one_long_call, None)


def test_tasks_before_a_lack_of_memory_are_kept():
    results = map_on_workers(lambda _, size: len(bytearray(size)), None, [1, 2**60])
    assert next(results) == 1
    with pytest.raises(OutOfTime, match="memory"):
        next(results)


@pytest.mark.parametrize("digits", [5000, 100_000])
def test_barron_at_many_digits_keeps_its_closed_forms(digits):
    with ThreadPoolExecutor(1) as thread:
        norms = thread.submit(numerics.barron, "sech(x1)", digits=digits, timeout=0.5).result()
    assert "time limit" in norms.mass[3].method and not norms.has_all_digits
    assert str(numerics.barron("sech(x1)").barron_norm[1].exact) == "8*Catalan/pi**2"


def test_a_table_of_widths_keeps_its_finished_rows(monkeypatch):
    from numerics.ridge.networks import widths

    def build(recipe, usual=widths.build):
        if recipe.terms == 8:
            raise OutOfTime
        return usual(recipe)

    monkeypatch.setattr(widths, "build", build)
    table = numerics.error_against_width("x^3", [4, 8], seeds=1, timeout=1000)
    assert [row.terms for row in table.rows] == [4] and "1 of 2 rows" in table.message
