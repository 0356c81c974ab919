"""Softmax regression with a penalty that is next to 0, on samples that are separable, inseparable or partly each."""

import numpy as np
import pytest

import derive
import numerics
from numerics.classes import batches

# The first two classes overlap, and the third is far from both.
PARTLY = {"gram": [[1, "4/5", 0], ["4/5", 1, 0], [0, 0, 9]], "shares": ["1/3"] * 3}


def softmax(outputs=None, **data):
    data = {"kind": "classes", **data}
    outputs = outputs or {"fit": "E[loss]"}
    return derive.scalarize(derive.Estimator("softmax", "lambda*w^2/2", data, intercept=True, outputs=outputs))


def values(model, ridge, digits=9, **point):
    return {name: float(x) for name, x in numerics.solve(model, {"lambda": ridge, **point}, digits).values.items()}


@pytest.mark.parametrize("shares", [["1/2", "1/2"], [0.3, 0.7]])
@pytest.mark.parametrize(("delta", "ridge"), [(1.5, 1e-5), (1.5, 1e-9), (12, 1e-9)])
def test_two_classes_are_the_binary_logistic_model(delta, ridge, shares):
    found = values(softmax(means="simplex", shares=shares), ridge, delta=delta, mu=1)
    binary = derive.scalarize(derive.Estimator("softplus(-t)", "lambda*w^2/4", intercept=True))
    expected = values(binary, ridge, delta=delta, mu=1, pi1=shares[1])
    expected["q"] /= 2
    for name in found.keys() & expected.keys():
        assert found[name] == pytest.approx(expected[name], rel=2e-8), name


@pytest.mark.parametrize(("count", "delta", "ridge"), [(3, 2, 1e-9), (3, 20, 1e-9), (3, 0.05, 1e-20), (4, 2, 1e-5)])
def test_the_grid_of_leads_agrees_with_the_laplace_transform(count, delta, ridge):
    alike = values(softmax(classes=count, means="orthogonal"), ridge, delta=delta, mu=2)
    general = values(softmax(gram=4 * np.eye(count, dtype=int)), ridge, delta=delta)
    assert alike == pytest.approx({name: general[name] for name in alike}, rel=2e-8, abs=0)


def test_the_error_tends_to_that_of_the_hard_margin():
    """The gap falls only like a power of 1/log(1/λ)."""
    model = softmax(means="simplex", shares=[0.3, 0.7])
    nearer, nearest = (values(model, ridge, 6, delta=1.5, mu=1)["error"] for ridge in (1e-14, 1e-28))
    limit = float(numerics.solve("hard-svm", {"delta": 1.5, "mu": 1, "pi1": 0.7})["error"])
    assert 0 < (limit - nearest) / (limit - nearer) < 0.6
    assert nearest == pytest.approx(limit, rel=5e-3)


def test_a_far_class_leaves_two_that_overlap_to_their_binary_model():
    """The samples of the third class soon cost nothing, so the other two are fitted as if they were alone."""
    gram = [[1, "4/5", 0], ["4/5", 1, 0], [0, 0, 400]]
    found = values(softmax(gram=gram), 1e-9, 6, delta=6)
    alone = values(softmax(gram=[row[:2] for row in gram[:2]]), 1e-9, 6, delta=4)
    assert found["error0"] == pytest.approx(alone["error0"], rel=1e-4)
    assert found["fit"] == pytest.approx(2 / 3 * alone["fit"], rel=1e-4)


@pytest.mark.long
def test_partly_separable_classes_agree_with_finite_fits():
    run = numerics.simulate(softmax(**PARTLY), {"delta": 6, "lambda": 1e-4}, 120, 10, digits=8)
    for name, estimate in run.values.items():
        assert abs(estimate.mean - estimate.theory) < 4 * estimate.stderr + 0.04 * estimate.theory, name


def test_a_training_error_with_no_digit_is_named_and_can_be_left_out():
    model = softmax({"missed": "E[step(-t)]"}, means="simplex", shares=[0.5, 0.3, 0.2])
    point = {"delta": 2, "mu": 1.5, "lambda": 1e-9}
    with pytest.raises(numerics.Undecided, match="no digit of missed"):
        numerics.solve(model, point)
    assert numerics.tabulate(model, point, columns=["error"]).tables[0].status == "solved"


@pytest.mark.parametrize("size", [1, 2, 3])
def test_batches_of_small_matrices_agree_with_lapack(size):
    left, right = np.random.default_rng(0).standard_normal((2, 20, size, size))
    np.testing.assert_allclose(batches.product(left, right), left @ right)
    np.testing.assert_allclose(batches.inverse(left), np.linalg.inv(left))
    np.testing.assert_allclose(batches.determinant(left), np.linalg.det(left))
