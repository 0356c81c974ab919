"""The options that choose how much is tested, and the fixtures that any test may use."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest
from helpers.model_files import write_model_file
from hypothesis import settings

import derive
from numerics.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

USUAL_SAMPLE = 4
"""Without --thorough, one in so many of a test's cases runs, unless the test is marked as a `sweep`."""


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the longest tests, and every case of each test")
    parser.addoption("--points", type=int, default=150, help="how many random points each SVM is checked at")
    parser.addoption("--all-targets", action="store_true", help="refit and prove every usual target, not one in eleven")
    parser.addoption("--claims", default="0:400", help="which random claims are compared with the oracle")


def pytest_collection_modifyitems(config, items):
    """Without --thorough, leave out the long tests, and run a sample of each test's cases that includes the first.

    Tests picked out with -k always run.
    """
    if config.getoption("--thorough") or config.getoption("-k"):
        return
    cases_seen = Counter()
    quick = []
    left_out = []
    for item in items:
        test, _, _ = item.nodeid.partition("[")
        sweep = item.get_closest_marker("sweep")
        one_in = sweep.kwargs["one_in"] if sweep else USUAL_SAMPLE
        if item.get_closest_marker("long"):
            left_out.append(item)
            continue
        if cases_seen[test] % one_in == 0:
            quick.append(item)
        else:
            left_out.append(item)
        cases_seen[test] += 1
    items[:] = quick
    config.hook.pytest_deselected(items=left_out)


@pytest.fixture
def run(capsys):
    """Run the command in this process."""

    def run(line, *more):
        status = main([*line.split(), *map(str, more)])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, json=lambda: json.loads(out))

    return run


@pytest.fixture
def typed(tmp_path):
    """Load a model file with this text."""

    def typed(text):
        (tmp_path / "typed.toml").write_text(text)
        return derive.load(tmp_path / "typed.toml")

    return typed


@pytest.fixture
def in_an_empty_folder(tmp_path, monkeypatch):
    """Make the test's own temporary folder the working one."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_on(run, tmp_path, in_an_empty_folder):
    """Run a command beside m.toml, which has these tables."""

    def run_on(tables, line, *more):
        write_model_file(tmp_path / "m.toml", tables)
        return run(line, *more)

    return run_on
