"""A command leaves its input files whole, however a path is spelled, and writes nothing when it is refused."""

import sys

import pytest
from helpers.model_files import RIDGE_TABLES

DOSES = "dose,effect\n0,0.1\n10,0\n20,0.2\n30,1.1\n40,1.9\n50,3.1\n60,4\n70,4.9\n"


@pytest.mark.parametrize("line", ["show m.toml --theorem -o m.toml", "solve m.toml delta=2 --certificate m.toml"])
def test_no_output_replaces_the_model(run_on, tmp_path, line):
    assert run_on(RIDGE_TABLES, line).status == 2
    assert (tmp_path / "m.toml").read_text().startswith("estimator = ")


def test_no_output_replaces_the_data(run_on, tmp_path):
    (tmp_path / "trial.csv").write_text(DOSES)
    assert run_on(RIDGE_TABLES, "fit trial.csv --response effect --lambda 0.1 --macros trial.csv").status == 2
    assert (tmp_path / "trial.csv").read_text() == DOSES


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("trial.csv/", "trial.csv"),
        ("trial.csv/.", "trial.csv"),
        ("trial.csv", "trial.csv/."),
        ("trial.csv", "missing/../trial.csv"),
        ("trial.csv", "trial.csv/../trial.csv"),
    ],
)
def test_no_spelling_of_a_path_lets_an_output_replace_the_data(run_on, tmp_path, source, output):
    (tmp_path / "trial.csv").write_text(DOSES)
    refusal = run_on(RIDGE_TABLES, f"fit {source} --response effect --lambda 0.1 -o {output}")
    assert refusal.status == 2
    assert "would overwrite the data file" in refusal.err
    assert (tmp_path / "trial.csv").read_text() == DOSES


def test_nothing_is_written_where_a_package_is_missing(run_on, tmp_path, monkeypatch):
    (tmp_path / "trial.csv").write_text(DOSES)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert run_on(RIDGE_TABLES, "fit trial.csv --response effect --lambda 0.1 -o net.json --onnx net.onnx").status == 2
    assert not list(tmp_path.glob("net.*"))
