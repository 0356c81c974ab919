"""The phases of basis pursuit, least absolute deviations and the l1 SVM, against known curves and finite programs."""

import numpy as np
import pytest
from helpers.estimators import HINGE, SHARE, noiseless, phase_change, scalarized
from scipy import optimize, stats

import numerics

SPARSE_BY_EPSILON = "(1 - epsilon)*point(0) + epsilon*normal(0, 1)"


def statistical_dimension(epsilon):
    """Of the l1 norm's descent cone, as Amelunxen, Lotz, McCoy and Tropp give it."""

    def dimension(t):
        return epsilon * (1 + t**2) + 2 * (1 - epsilon) * ((1 + t**2) * stats.norm.sf(t) - t * stats.norm.pdf(t))

    return optimize.minimize_scalar(dimension, bounds=(0, 6), method="bounded", options={"xatol": 1e-10}).fun


@pytest.fixture(scope="module")
def pursuit():
    return scalarized(subject_to="t == 0", penalty="|w|", data=noiseless(SPARSE_BY_EPSILON), parameters=SHARE)


@pytest.fixture(scope="module")
def sparse_svm():
    data = {"kind": "mixture", "signal": "0.5*point(-1) + 0.5*point(1)"}
    return scalarized(loss=HINGE, penalty="lambda*|w|", intercept=True, data=data)


@pytest.mark.parametrize("epsilon", [0.001, 0.1, 0.6])
def test_basis_pursuit_has_donoho_and_tanners_curve(pursuit, epsilon):
    found = phase_change(pursuit, "delta", {"epsilon": epsilon})
    assert (found.below, found.above) == ("regular", "recovered")
    assert float(found.value) == pytest.approx(statistical_dimension(epsilon), rel=1e-12)


def test_a_boundary_is_found_along_any_parameter_and_certified(pursuit):
    found = phase_change(pursuit, "epsilon", {"delta": 0.5}, digits=20, certify=True)
    assert found.enclosure[0] < found.value < found.enclosure[1] < found.enclosure[0] + 1e-20
    assert statistical_dimension(float(found.value)) == pytest.approx(0.5, rel=1e-12)
    assert float(found.value) == pytest.approx(float(numerics.solve("l1-threshold", {"delta": 0.5})["epsilon"]))


def test_lad_recovers_from_sparse_noise():
    lad = scalarized(loss="|t|", data={"kind": "linear", "noise": "0.8*point(0) + 0.2*normal(0, 1)"})
    first, second = numerics.boundary(lad, "delta", digits=13)[0].boundaries
    assert (first.value, first.below, second.above) == (1, "underdetermined", "recovered")
    assert float(second.value) == pytest.approx(1 / (1 - statistical_dimension(0.2)), rel=1e-12)


def test_the_l1_svm_has_a_largest_useful_penalty(sparse_svm):
    point = {"delta": 1, "mu": 1, "pi1": 0.8}
    assert float(phase_change(sparse_svm, "lambda", point).value) == pytest.approx(
        0.7830599958, abs=1e-9
    )  # another solver
    collapsed = numerics.solve(sparse_svm, point | {"lambda": 2})
    assert (collapsed.phase, collapsed["bias"], float(collapsed["error"])) == ("collapsed", 1, pytest.approx(0.2))


@pytest.mark.long
def test_finite_programs_succeed_about_half_the_time_on_a_boundary(pursuit, sparse_svm):
    margin = scalarized(subject_to="t >= 1", penalty="|w|")
    tube = scalarized(subject_to="|t| <= 1", penalty="|w|", data={"kind": "linear", "noise": "normal(0, 1)"})
    cases = [
        (pursuit, "recovered", "delta", {"epsilon": 0.2}),
        (sparse_svm, "collapsed", "lambda", {"delta": 1, "mu": 1, "pi1": 0.8}),
        (margin, "separable", "delta", {"mu": 0.5}),
        (tube, "feasible", "delta", {}),
    ]
    for estimator, event, name, others in cases:
        value = float(phase_change(estimator, name, others, digits=6).value)
        shares = [
            numerics.simulate(estimator, others | {name: value * factor}, features=60, trials=trials).shares[event]
            for factor, trials in ((0.5, 5), (1.01, 30), (2, 5))
        ]
        assert 0.2 < shares[1] < 0.8 and abs(shares[0] - shares[2]) >= 0.8, (event, shares)


def test_verify_covers_a_phase(pursuit):
    assert numerics.verify(pursuit, "mse <= 0", {"delta": "0.4..0.5", "epsilon": 0.1})


def test_a_phase_diagram_has_the_right_regions(pursuit, tmp_path):
    table = numerics.tabulate(pursuit, {"epsilon": "0.05:0.9:8", "delta": "0.1:0.95:9"}).tables[0]
    above = table["delta"].astype(float) > np.vectorize(statistical_dimension)(table["epsilon"].astype(float))
    assert ((table.phase == "recovered") == above).all()
    table.plot(tmp_path / "phases.svg", columns="phase,mse")
    assert "<image" in (tmp_path / "phases.svg").read_text()
