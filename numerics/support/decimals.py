"""Numbers as decimal text. Exponents may be of any size: a class's error can be 10^(-4e9)."""

import math
from decimal import Decimal
from typing import Literal

from flint import arb, fmpz
from mpmath import mp, mpf
from sympy import Expr

from derive.terms.precision import at_precision, bits_for
from numerics.support.exact import enclose_exact, to_arb, to_mpf

Direction = Literal["nearest", "down", "up"]

_LEADING_ZEROS = 4
_EXACT_DIGITS = 60


def significant(value: mpf, digits: int, direction: Direction = "nearest") -> str:
    """The value to a number of significant digits. Only an exact zero is written `0`."""
    _, mantissa, binary_exponent, bits = value._mpf_
    if not mantissa:
        return "0" if value == 0 else str(float(value))
    if direction == "nearest" and bits <= 53 and abs(binary_exponent) < 900:
        head, _, tail = f"{float(value):.{digits - 1}e}".partition("e")
        return _write(head.replace(".", ""), int(tail))
    exponent = decimal_exponent(value)
    for _ in range(2):  # rounding may carry into a further digit
        text = str(_scaled(value, digits - 1 - exponent, digits, direction))
        if len(text.lstrip("-")) <= digits:
            break
        exponent += 1
    return _write(text, exponent + len(text.lstrip("-")) - digits)


def fixed(value: mpf, places: int) -> str:
    """The value to a number of decimal places."""
    if not mp.isfinite(value):
        return str(float(value))
    text = str(_scaled(value, places, max(digits_for_places(value, places), 1), "nearest"))
    figures = text.lstrip("-").rjust(places + 1, "0")
    whole = figures[: len(figures) - places]
    sign = "-" if text.startswith("-") else ""
    return sign + whole + ("." + figures[-places:] if places else "")


def digits_for_places(value: mpf, places: int) -> int:
    """The significant digits that `fixed` shows."""
    return decimal_exponent(value) + 1 + places if value and mp.isfinite(value) else 0


def decimal_exponent(value: mpf) -> int:
    """⌊log10 |value|⌋, or one less for a value within rounding above a power of ten."""
    _, _, binary_exponent, bits = value._mpf_

    def compute() -> int:
        size = abs(to_arb(value))
        logarithm = size.log() / arb(10).log()
        exponent = int(logarithm.upper().floor().unique_fmpz())
        return exponent if size >= arb(10) ** exponent else int(logarithm.lower().floor().unique_fmpz())

    return at_precision(64 + int(bits) + int(binary_exponent).bit_length(), compute)


def _scaled(value: mpf, power: int, digits: int, direction: Direction) -> fmpz:
    """value·10^power, rounded to an integer."""

    def compute() -> fmpz:
        ball, scale = to_arb(value), arb(10) ** abs(power)
        ball = ball * scale if power >= 0 else ball / scale
        if direction == "nearest":
            return (ball + 0.5).mid().floor().unique_fmpz()
        return (ball.lower().floor() if direction == "down" else ball.upper().ceil()).unique_fmpz()

    return at_precision(bits_for(digits) + 64 + 2 * abs(power).bit_length(), compute)


def _write(signed_figures: str, exponent: int) -> str:
    """Figures d1 d2 ... that mean d1.d2... × 10^exponent."""
    sign = "-" if signed_figures.startswith("-") else ""
    figures = signed_figures.lstrip("-")
    if -_LEADING_ZEROS <= exponent < 0:
        return f"{sign}0.{'0' * (-exponent - 1)}{figures}"
    whole = exponent + 1 if 0 <= exponent < len(figures) else 1
    text = sign + f"{figures[:whole]}.{figures[whole:]}".rstrip(".")
    return text if whole == exponent + 1 else f"{text}e{fmpz(exponent)}"


def exact_decimal(value: Expr, digits: int) -> str:
    """A parameter: in full if it is a short decimal, and otherwise to `digits` digits."""
    if value.is_Rational:
        places = int(value.q).bit_length()
        scaled, remainder = divmod(int(value.p) * 10**places, int(value.q))
        text = str(Decimal(scaled))
        figures = text.rstrip("0")
        if not remainder and len(figures) <= max(digits, _EXACT_DIGITS):
            exponent = len(text.lstrip("-")) - 1 - places
            whole = exponent + 1 + text.startswith("-") if exponent < 7 else 0
            return _write(figures.ljust(whole, "0"), exponent) if scaled else "0"
    return significant(round_exact(value, digits), digits)


def round_exact(value: Expr, digits: int) -> mpf:
    ball = enclose_exact(value, bits_for(digits) + 16)
    return mp.zero if ball.is_finite() and ball.contains(0) else to_mpf(ball)


def mean_with_error(mean: float, stderr: float, error_digits: int = 2) -> tuple[str, str]:
    """A mean rounded where its standard error ends, and to no more than the six digits of a finite fit."""
    digits = 6
    if stderr > 0 and mean and math.isfinite(stderr):
        digits = math.floor(math.log10(abs(mean))) - math.floor(math.log10(stderr)) + error_digits
    return significant(mpf(mean, prec=53), min(max(digits, 1), 6)), significant(mpf(stderr, prec=53), error_digits)
