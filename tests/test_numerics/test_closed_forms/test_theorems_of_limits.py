"""What a theorem at 0+ says where the weights grow without bound."""

import numerics


def stated(model, **values):
    return " ".join(numerics.show(model, {"lambda": "0+", **values}, theorem=True).split())


def test_a_limit_that_is_not_derived_is_not_said_to_be_infinite():
    """With equal classes the bias is 0 at every penalty, and so is its limit."""
    text = stated("logistic-mixture")
    _, separable = text.split("Theorem (the underdetermined phase)")
    assert "[error]" in separable and "[bias]" not in separable and "-> inf [" not in separable
    assert "= nan" not in stated("logistic-mixture", pi1="1/2")


def test_only_a_loss_with_a_minimum_has_fits_of_least_loss():
    assert "among the fits of least loss" in stated("ridge-regression")
    text = stated("logistic-mixture")
    assert "among the fits of least loss" not in text
    assert "grow without bound in the direction of the next estimator" in text
