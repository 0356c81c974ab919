"""A theorem for K classes says all that is needed to get its numbers."""

import derive
import numerics


def theorem(loss, values=None, **data):
    data = {"kind": "classes", "means": "orthogonal", "covariance": "[1, 2]", **data}
    model = derive.scalarize(derive.Estimator(loss, "lambda/2 * w^2", data))
    return " ".join(numerics.show(model, values, theorem=True).split())


def test_the_square_loss_says_which_root_is_the_fit():
    assert "at which u and kappa are positive" in theorem("square", classes=3)


def test_a_vanishing_penalty_says_which_fit_and_which_root():
    stated = theorem("square", {"lambda": "0+"}, shares=[0.5, 0.3, 0.2])
    assert "picks the weights of least norm" in stated
    assert "with u = 0 and kappa > 0" in stated
    assert "take that with kappa = 0" in stated


def test_a_sum_over_the_rivals_does_not_read_as_one_over_all_classes():
    stated = theorem("softmax", classes=3)
    assert "log(sum_a[exp(s_a)])" in stated
    assert "m_hat = delta*E[sum_(a>1)[P_a]]/(K - 1)" in stated


def test_an_intercept_that_is_not_fitted_is_said_to_be_zero():
    assert "so bias = 0" in theorem("softmax", shares=[0.5, 0.3, 0.2])
