"""A large table is solved and written in parts, which change nothing in it."""

import json
import math
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

import numerics
from derive.errors import InputError
from numerics.answers import filling
from numerics.results import parameter_texts, renderers, sweep_export, sweep_layout
from numerics.results.arrangement import Style
from numerics.support import slabs
from numerics.support.time_limit import OutOfTime
from numerics.support.values import as_values

TABLES = [
    (["hard-svm", "soft-svm"], {"delta": "0.5:9:7", "mu": "0.5,1,50", "tau": "1,2"}, "mu"),
    (["soft-svm"], {"delta": "1:1.00001:31", "mu": 1, "tau": 1}, "tau"),
    (["ridge-regression"], {"delta": "0.5:2:4", "lambda": "0:1:4", "sigma": "0,0.5"}, "sigma"),
    (["ridge-regression"], {"delta": "0.25:3:12", "lambda": "0+", "sigma": "0.5,1"}, "delta"),
]


@pytest.mark.parametrize(("models", "grid", "pivot"), TABLES)
def test_the_size_of_the_parts_changes_no_text(monkeypatch, models, grid, pivot):
    def texts():
        table = numerics.tabulate(models, grid, digits=6)
        return [table.to_csv(), table.to_csv(pivot=pivot), table.to_text(), table.to_markdown(), table.to_html()]

    at_once = texts()
    monkeypatch.setattr(slabs, "_MOST_POINTS", 5)
    monkeypatch.setattr(sweep_layout, "_LINES_IN_A_BLOCK", 4)
    monkeypatch.setattr(parameter_texts, "_AT_ONCE", 3)
    monkeypatch.setattr(renderers, "_ROWS_IN_A_PIECE", 3)
    assert texts() == at_once


@pytest.mark.parametrize(("models", "grid", "pivot"), TABLES)
def test_csv_has_the_numbers_of_each_rows_solution(models, grid, pivot):
    (table,) = numerics.tabulate(
        models[0], {name: grid[name] for name in grid if name != "tau" or len(models) == 1}, 6
    ).tables
    header, *lines = (line.split(",") for line in table.to_csv().splitlines())
    text = table.to_json()
    assert text == json.dumps(json.loads(text), indent=2) + "\n"
    for line, row in zip(lines, json.loads(text)["rows"], strict=True):
        cells = dict(zip(header, line, strict=True))
        assert (cells["status"], cells["phase"]) == (row["status"], row["phase"] or "")
        assert [cells[name] for name in table.model.outputs] == [
            row["values"].get(name) or "" for name in table.model.outputs
        ]


@pytest.mark.parametrize("shape", [(), (23,), (3, 4), (2, 17), (3, 1, 5, 2), (2, 3, 9)])
def test_slabs_cover_a_grid_in_order_with_its_own_values(monkeypatch, shape):
    monkeypatch.setattr(slabs, "_MOST_POINTS", 7)
    for own in {shape, shape[1:], (*shape[:1], *[1] * len(shape[1:]))}:
        values = as_values(np.arange(math.prod(own), dtype=float).reshape(own))
        parts = [np.broadcast_to(values.within(shape, slab).floats, slab.shape) for slab in slabs.slabs(shape)]
        assert max(part.size for part in parts) <= 7
        assert np.concatenate(parts, axis=None).tolist() == np.broadcast_to(values.floats, shape).ravel().tolist()


def test_writing_csv_takes_no_more_memory_for_more_rows(monkeypatch):
    monkeypatch.setattr(sweep_layout, "_LINES_IN_A_BLOCK", 1000)

    def peak(rows):
        table = numerics.tabulate("soft-svm", {"delta": f"1:2:{rows // 100}", "mu": "1:2:100", "tau": 1})
        tracemalloc.start()
        assert sum(piece.count("\n") for piece in table._pieces("csv", Style())) == rows + 1
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(20_000) < 1.5 * peak(2000)


@pytest.mark.parametrize("options", ["--format latex", "--format html --bold min", "--format csv --macros m.tex"])
def test_a_table_that_must_be_held_whole_is_refused_before_it_is_solved(run, monkeypatch, tmp_path, options):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(numerics, "tabulate", None, raising=False)
    result = run(f"table soft-svm delta=1:2:500001 mu=1,2 tau=1 --columns error,rho {options}")
    assert (result.status, "2,000,004 values" in result.err) == (2, True)


def test_a_failure_among_the_later_rows_leaves_the_earlier_file(run, monkeypatch, tmp_path):
    joined = []

    def fail_at_the_third(columns):
        joined.append(columns)
        if len(joined) == 3:
            raise InputError("no more")
        return "rows\n"

    monkeypatch.setattr(sweep_layout, "_LINES_IN_A_BLOCK", 4)
    monkeypatch.setattr(sweep_export, "with_commas", fail_at_the_third)
    path = tmp_path / "out.csv"
    path.write_text("earlier")
    assert run("table bayes-error mu=1:2:50 -o", path).status == 2
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


def test_limits_that_there_was_no_time_for_are_left_together(monkeypatch):
    def out_of_time(*_):
        monkeypatch.setattr("numerics.support.time_limit.time", SimpleNamespace(monotonic=lambda: math.inf))
        raise OutOfTime

    monkeypatch.setattr(filling, "_fill_in_float64", out_of_time)
    monkeypatch.setattr(filling, "limit_if_undecided", None)  # which would be called for each row
    table = numerics.sweep("ridge-regression", {"delta": "2:3:50", "lambda": "0+", "sigma": 1}, timeout=1000)
    assert (table.status == "undecided").all() and "time limit" in table.row(7).message
