"""A tidied formula keeps its value, and loses no digits that it had."""

import pytest
import sympy as sp

from derive.calculus.tidy import tidy

a, b, c = sp.symbols("a b c", positive=True)


def test_the_square_of_a_difference_is_not_multiplied_out():
    tidied = tidy((a / (b + c) - 1) ** 2 + c / (b + c) ** 2)
    in_float64 = sp.lambdify([a, b, c], tidied)(1e8 + 3, 1e8, 1.0)
    assert in_float64 == pytest.approx(5 / (1e8 + 1) ** 2, rel=1e-12, abs=0)


def test_squares_that_cancel_each_other_are_multiplied_out():
    assert tidy((a - b) ** 2 + 4 * a * b) == (a + b) ** 2
