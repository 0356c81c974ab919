"""Numbers are rounded and written with the digits that were asked for."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from mpmath import mp, mpf

from numerics.support.decimals import exact_decimal, fixed, mean_with_error, significant

EXACT = Context(prec=2000)


@given(st.integers(-(2**90), 2**90).filter(bool), st.integers(-300, 300), st.integers(1, 40))
def test_rounding_agrees_with_the_decimal_module(mantissa, exponent, digits):
    with mp.workprec(100):
        value = mp.ldexp(mpf(mantissa), exponent)
    truth = EXACT.multiply(mantissa, EXACT.power(2, exponent))
    assert Decimal(significant(value, digits, "down")) == Context(digits, ROUND_FLOOR).plus(truth)
    assert Decimal(significant(value, digits, "up")) == Context(digits, ROUND_CEILING).plus(truth)
    nearest = Decimal(significant(value, digits))
    assert len(nearest.as_tuple().digits) == digits
    assert abs(EXACT.subtract(nearest, truth)) <= Decimal(5).scaleb(truth.adjusted() - digits)
    assert abs(EXACT.subtract(Decimal(fixed(value, digits)), truth)) <= Decimal(5).scaleb(-digits - 1)


@pytest.mark.parametrize(
    ("text", "digits", "written"),
    [
        ("0.99999999", 3, "1.00"),
        ("1000", 4, "1000"),
        ("1000", 2, "1.0e3"),
        ("-0.00012345", 2, "-0.00012"),
        ("1.2345e-5", 1, "1e-5"),
        ("2.5e-4000000000", 3, "2.50e-4000000000"),
        ("0", 5, "0"),
        ("inf", 5, "inf"),
    ],
)
def test_a_number_is_written_alike_at_any_working_precision(text, digits, written):
    for precision in (53, 200):
        with mp.workprec(precision):
            assert significant(mpf(text), digits) == written


def test_more_digits_than_python_converts():
    with mp.workdps(6000):
        assert significant(mpf(1) / 3, 5000) == "0." + "3" * 5000


def test_a_parameter_is_written_exactly_and_a_mean_to_its_standard_error():
    values = [sp.Rational(1, 2) + sp.Rational(1, 10**16), sp.Integer(1000), sp.Rational(1, 3), sp.sqrt(5), sp.S.Zero]
    assert [exact_decimal(v, 6) for v in values] == ["0.5000000000000001", "1000", "0.333333", "2.23607", "0"]
    assert fixed(mpf("-1e-9"), 3) == "0.000"
    assert mean_with_error(0.218765, 0.00123) == ("0.2188", "0.0012")
