"""Writes numbers as decimal text: to significant digits, to decimal places, or exactly.

The results' digits are rounded here. Python's formatting is not enough, since a value may have thousands of digits, an
exponent of any size (a class's error can be 10^(-4e9)), or need rounding outwards as the end of a proved interval. So a
value is scaled by a power of ten in Arb's arbitrary precision, and rounded to an integer whose figures are the digits.
For 0.0123456 to three digits, that is 123.456 rounded to 123, which is written 0.0123.
"""

import math
from decimal import Decimal
from typing import Literal

from flint import arb, fmpz
from mpmath import mp, mpf
from sympy import Expr

from derive.terms.precision import at_precision, bits_for
from numerics.support.exact import enclose_exact, to_arb, to_mpf

Direction = Literal["nearest", "down", "up"]

_LEAST_PLAIN_EXPONENT = -4  # 0.0001 is written out, and 1e-5 is not
_MOST_PADDED_EXPONENT = 6  # an exact 1000000 is written out, and 1e7 is not
_EXACT_DIGITS = 60  # an exact decimal with no more figures than this is never rounded
_SIMULATED_DIGITS = 6  # the most that a finite fit is good for


def significant(value: mpf, digits: int, direction: Direction = "nearest") -> str:
    """The value to a number of significant digits. Only an exact zero is written `0`."""
    _, mantissa, binary_exponent, bits = value._mpf_
    if not mantissa:  # zero, an infinity or nan
        return "0" if value == 0 else str(float(value))
    # A value that is exactly a float64 (53 bits, and well within its range of exponents) is left to Python's
    # formatting.
    is_a_float = bits <= 53 and abs(binary_exponent) < 900
    if direction == "nearest" and is_a_float:
        head, _, tail = f"{float(value):.{digits - 1}e}".partition("e")
        return with_exponent(head.replace(".", ""), int(tail))
    exponent = decimal_exponent(value)
    for _ in range(2):  # rounding may carry into a further digit
        text = str(_scaled(value, digits - 1 - exponent, digits, direction))
        if len(text.lstrip("-")) <= digits:
            break
        exponent += 1
    return with_exponent(text, exponent + len(text.lstrip("-")) - digits)


def fixed(value: mpf, places: int) -> str:
    """The value to a number of decimal places."""
    if not mp.isfinite(value):
        return str(float(value))
    return with_places(str(_scaled(value, places, max(digits_for_places(value, places), 1), "nearest")), places)


def with_places(signed_figures: str, places: int) -> str:
    """The text of an integer over 10^places, from the integer's figures."""
    figures = signed_figures.lstrip("-").rjust(places + 1, "0")
    whole = figures[: len(figures) - places]
    sign = "-" if signed_figures.startswith("-") else ""
    if not places:
        return sign + whole
    return f"{sign}{whole}.{figures[-places:]}"


def digits_for_places(value: mpf, places: int) -> int:
    """The significant digits that a value has when it is written to so many decimal places."""
    if value == 0 or not mp.isfinite(value):
        return 0
    return decimal_exponent(value) + 1 + places


def decimal_exponent(value: mpf) -> int:
    """⌊log10 |value|⌋, or one less for a value within rounding above a power of ten."""
    _, _, binary_exponent, bits = value._mpf_

    def compute() -> int:
        size = abs(to_arb(value))
        logarithm = size.log() / arb(10).log()
        exponent = int(logarithm.upper().floor().unique_fmpz())
        if size >= arb(10) ** exponent:
            return exponent
        return int(logarithm.lower().floor().unique_fmpz())

    # Enough bits for the whole mantissa and for the logarithm's whole part, with 64 to spare.
    return at_precision(64 + int(bits) + int(binary_exponent).bit_length(), compute)


def _scaled(value: mpf, power: int, digits: int, direction: Direction) -> fmpz:
    """value·10^power, rounded to an integer, which is expected to have about so many `digits`."""

    def compute() -> fmpz:
        ball = to_arb(value)
        scale = arb(10) ** abs(power)
        ball = ball * scale if power >= 0 else ball / scale
        if direction == "nearest":
            return (ball + 0.5).mid().floor().unique_fmpz()
        if direction == "down":
            return ball.lower().floor().unique_fmpz()
        return ball.upper().ceil().unique_fmpz()

    # The bits for the digits, 64 to spare, and an allowance for the rounding that builds up in a high power of ten.
    return at_precision(bits_for(digits) + 64 + 2 * abs(power).bit_length(), compute)


def with_exponent(signed_figures: str, exponent: int) -> str:
    """The text of d1.d2d3... × 10^exponent, from its figures d1d2d3... An exponent is written only if it is needed."""
    sign = "-" if signed_figures.startswith("-") else ""
    figures = signed_figures.lstrip("-")
    if _LEAST_PLAIN_EXPONENT <= exponent < 0:
        return f"{sign}0.{'0' * (-exponent - 1)}{figures}"
    if 0 <= exponent < len(figures):
        return sign + _with_point(figures, exponent + 1)
    # Python's own integers refuse to print very many digits.
    return f"{sign}{_with_point(figures, 1)}e{fmpz(exponent)}"


def _with_point(figures: str, whole: int) -> str:
    """The figures with a decimal point after the first `whole` of them, unless that is at the end."""
    return f"{figures[:whole]}.{figures[whole:]}".rstrip(".")


def exact_decimal(value: Expr, digits: int) -> str:
    """An exact number such as a parameter: in full if it is a short decimal, and otherwise to `digits` digits."""
    if value.is_Rational:
        if value.p == 0:
            return "0"
        # If the decimal of p/q ends, it has fewer places than q has bits.
        places = int(value.q).bit_length()
        scaled, remainder = divmod(int(value.p) * 10**places, int(value.q))
        text = str(Decimal(scaled))
        signed_figures = text.rstrip("0")
        if not remainder and len(signed_figures) <= max(digits, _EXACT_DIGITS):
            return in_full(signed_figures, len(text.lstrip("-")) - 1 - places)
    return significant(round_exact(value, digits), digits)


def in_full(signed_figures: str, exponent: int) -> str:
    """The text of an exact d1.d2d3... × 10^exponent, from its figures without the zeros at their end."""
    if exponent <= _MOST_PADDED_EXPONENT:  # the zeros before the point are put back
        sign_length = 1 if signed_figures.startswith("-") else 0
        signed_figures = signed_figures.ljust(sign_length + exponent + 1, "0")
    return with_exponent(signed_figures, exponent)


def round_exact(value: Expr, digits: int) -> mpf:
    """An exact number with a few more correct digits than these, or 0 if it cannot be told from 0."""
    ball = enclose_exact(value, bits_for(digits) + 16)  # 16 spare bits, or about five digits
    if ball.is_finite() and ball.contains(0):
        return mp.zero
    return to_mpf(ball)


def mean_with_error(mean: float, stderr: float, error_digits: int = 2) -> tuple[str, str]:
    """A simulated mean and its standard error. The mean is rounded at the place where the error's digits end.

    With two digits for the error, 0.123456 ± 0.00234 is written 0.1235 ± 0.0023.
    """
    digits = _SIMULATED_DIGITS
    if stderr > 0 and mean and math.isfinite(stderr):
        digits = math.floor(math.log10(abs(mean))) - math.floor(math.log10(stderr)) + error_digits
        digits = min(max(digits, 1), _SIMULATED_DIGITS)
    return significant(mpf(mean, prec=53), digits), significant(mpf(stderr, prec=53), error_digits)
