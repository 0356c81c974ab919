"""A simulation that the memory would not hold is refused before any trial, with a size that fits."""

import re
import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import derive
import numerics
from derive import InputError
from numerics.simulation.planning import plan_row

LASSO = {"delta": 2, "lambda": 0.3, "epsilon": 0.1}


class Started(Exception):
    """The trials were about to run."""


@pytest.fixture
def free_memory(monkeypatch):
    """Set the machine's free memory, and stop a simulation at its first trial."""

    def start(*_):
        raise Started

    def set_free(count):
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=count))

    monkeypatch.setattr("numerics.simulation.trials._run_trials", start)
    return set_free


def test_the_size_that_a_refusal_names_is_accepted(free_memory):
    free_memory(1e9)
    with pytest.raises(InputError, match=r"needs about 2\.\d GB of memory, and 1\.0 GB is free") as refusal:
        numerics.simulate("lasso", LASSO, features=7000)
    fitting = int(re.search(r"at most ([\d,]+) features", str(refusal.value))[1].replace(",", ""))
    with pytest.raises(Started):
        numerics.simulate("lasso", LASSO, features=fitting)
    with pytest.raises(InputError):
        numerics.simulate("lasso", LASSO, features=round(1.1 * fitting))


def test_the_jobs_that_run_at_once_share_the_memory(free_memory):
    free_memory(2e9)
    with pytest.raises(InputError, match=r"each of 8 jobs.*fewer jobs"):
        numerics.simulate("lasso", LASSO, features=3000, jobs=8)
    with pytest.raises(Started):
        numerics.simulate("lasso", LASSO, features=3000, trials=2, jobs=8)


def test_a_cap_on_the_address_space_counts(free_memory, monkeypatch):
    free_memory(1e12)
    cap = psutil.Process().memory_info().vms + 10**9
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (cap, cap))
    with pytest.raises(InputError, match="at most"):
        numerics.simulate("lasso", LASSO, features=7000)


def test_the_estimate_is_that_of_the_solver_which_the_costs_need(free_memory, typed):
    free_memory(1e9)
    with pytest.raises(Started):
        numerics.simulate("lad", {"delta": 2, "lambda": 1}, features=2000)
    quartic = typed('[estimator]\nloss = "abs(t)"\npenalty = "w^4"\n[data]\nkind = "linear"\nnoise = "normal(0, 1)"')
    with pytest.raises(InputError, match="memory"):
        numerics.simulate(quartic, {"delta": 2}, features=2000, digits=4)


@pytest.mark.parametrize(
    ("name", "point"),
    [
        ("lad", {"delta": 2, "lambda": 1}),
        ("anisotropic-ridge", {"delta": 0.5, "lambda": 1, "a": 0.5}),
        ("logistic-mle", {"kappa": 0.2, "gamma": 1}),
        ("hard-svm", {"delta": 2, "mu": 1}),
        ("random-features", {"psi1": 2, "psi2": 3, "lambda": 1}),
        ("bayes:lasso", {"delta": 3, "epsilon": 0.1}),
    ],
)
def test_a_trials_arrays_stay_within_its_estimate(name, point):
    model = derive.load(name)
    theory = numerics.solve(model, point, digits=6)
    plan_row(model, theory, 20, 2).trial.run(np.random.default_rng(0))  # which imports and compiles
    trial = plan_row(model, theory, 500, 2).trial
    tracemalloc.start()
    trial.run(np.random.default_rng(0))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert trial.bytes_needed() / 6 < peak < 1.05 * trial.bytes_needed()
