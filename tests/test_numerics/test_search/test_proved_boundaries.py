"""`boundary --certify` proves that a range has no other boundary, or says that it has not."""

import json

import pytest
from helpers.two_phases import two_phases

import numerics
from derive import InputError
from numerics.search import phase_changes, proved_line


@pytest.fixture
def with_a_coarse_scan(monkeypatch):
    monkeypatch.setattr(phase_changes._PhaseLine, "_looking_closer", lambda self, scanned: [])


def complete(model, name, parameters, digits=10):
    found = numerics.boundary(model, name, parameters, digits, certify=True)
    assert found[0].complete, found[0].message
    check = numerics.check(json.loads(json.dumps(found.certificate)))
    assert check.valid, check.message
    return [float(change.value) for change in found[0].boundaries]


def test_the_threshold_of_separability_is_the_only_boundary(run, tmp_path):
    (row,) = run("boundary hard-svm --for delta=1..5 mu=0 --json --certificate", tmp_path / "all.json").json()["rows"]
    assert row["complete"]
    assert [float(change["value"]) for change in row["boundaries"]] == [2]
    check = run("check", tmp_path / "all.json")
    assert check.status == 0
    assert "separable, then inseparable beyond one delta in 1.99999" in check.out


@pytest.mark.parametrize(
    ("model", "name", "parameters", "values"),
    [
        ("hard-svm", "mu", {"mu": "0..3", "delta": 5}, [1.2279140]),
        ("hard-svm", "delta", {"mu": 1, "delta": "1..3"}, []),
        ("hard-svm", "delta", {"mu": 0, "delta": "1..2"}, [2]),
        ("lasso", "delta", {"delta": "0.1..2", "lambda": "0+", "epsilon": 0.1, "sigma": 0}, [0.32879351]),
        ("sqrt-lasso", "lambda", {"delta": 0.7, "lambda": "0.1..1", "epsilon": 0.2, "sigma": 0.5}, [0.40401515]),
        ("soft-svm", "mu", {"delta": 5, "mu": "0.1..3", "pi1": 0.7, "tau": 1}, []),
    ],
)
def test_the_catalogues_boundaries_are_complete(model, name, parameters, values):
    assert complete(model, name, parameters) == pytest.approx(values)


def test_three_boundaries_close_together_are_all_found(tmp_path, with_a_coarse_scan):
    model = two_phases(tmp_path, "(x - 2.01)*(x - 2.010001)*(x - 2.010003)")
    assert len(numerics.boundary(model, "x", {"x": "1..3"}, 10)[0].boundaries) == 1
    assert complete(model, "x", {"x": "1..3"}) == pytest.approx([2.01, 2.010001, 2.010003], abs=1e-9)


def test_a_narrow_phase_that_the_scan_stepped_over_is_found(tmp_path, with_a_coarse_scan):
    model = two_phases(tmp_path, "(x - 2.01)*(x - 2.01001)")
    assert not numerics.boundary(model, "x", {"x": "1..3"}, 10)[0].boundaries
    assert complete(model, "x", {"x": "1..3"}) == pytest.approx([2.01, 2.01001], abs=1e-9)


@pytest.mark.sweep(one_in=1)
@pytest.mark.parametrize("formula", ["(x - 2.01)*((x - 2.01)^2 - 1e-30)", "-(x - 2.01)^2"])
def test_boundaries_that_the_digits_cannot_part_are_not_called_complete(formula, tmp_path, with_a_coarse_scan):
    found = numerics.boundary(two_phases(tmp_path, formula), "x", {"x": "1..3"}, 6, certify=True)
    assert not found[0].complete
    assert "it is proved" not in found[0].message
    with pytest.raises(InputError, match="has a certificate"):
        found.save_certificate(tmp_path / "never.json")


def test_a_closed_end_with_a_phase_of_its_own_is_not_passed_over():
    """Basis pursuit recovers the signal at delta = 0.5 if there is no noise, and at delta = 0.2 never."""
    parameters = {"sigma": "0..1", "lambda": "0+", "delta": [0.2, 0.5], "epsilon": 0.1}
    same, other = numerics.boundary("lasso", "sigma", parameters, certify=True)
    assert same.complete
    assert not other.complete
    assert "the phase is recovered at sigma = 0" in other.message


def test_a_proof_that_has_no_time_leaves_the_certified_boundaries(monkeypatch):
    monkeypatch.setattr(proved_line, "seconds_to_prove", lambda share: -1)
    (row,) = numerics.boundary("hard-svm", "delta", {"delta": "1..5", "mu": 0}, certify=True)
    assert (row.status, row.complete, len(row.boundaries)) == ("solved", False, 1)
    assert "time limit" in row.message


def test_a_certificate_needs_one_range(run, tmp_path):
    for words, message in (("delta mu=1", "about a range"), ("delta=1..5 mu=1,2", "one line")):
        result = run(f"boundary hard-svm --for {words} --certificate", tmp_path / "all.json")
        assert result.status == 2
        assert message in result.err
    rows = numerics.boundary("hard-svm", "delta", {"delta": "1..5", "mu": [0, 1]}, certify=True)
    assert all(numerics.check(row.certificate) for row in rows)
    assert not numerics.boundary("hard-svm", "delta", {"mu": 0}, certify=True)[0].complete
