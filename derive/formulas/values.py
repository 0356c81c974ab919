"""Exact SymPy numbers from whatever a user passes as a parameter's value.

The value may be an integer, a fraction, a float, a `Decimal`, an mpmath or SymPy number, or text such as "1/3" or
"sqrt(5)". Results are given to many digits and can be proved, so an input must stand for one exact number: a float is
read as the shortest decimal that rounds to it. What is not a finite real number raises `InputError`.
"""

import math
import numbers
import re
from decimal import Decimal
from typing import Any

import sympy as sp
from sympy import Expr

from derive.errors import InputError, quoted
from derive.formulas.expressions import parse_formula
from derive.formulas.spelling import plain
from derive.formulas.trees import is_constant, term_of
from derive.terms.existence import exists
from derive.terms.parser import MAX_EXPONENT, decimal, parse_term
from derive.terms.term import Term

_DECIMAL = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_DECIMAL_COMMA = re.compile(r"\s*[-+−]?[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+)?\s*")

_DOUBLE_BITS = 53  # in the mantissa of a float
_DOUBLE_EXPONENT = 900  # a binary exponent below this in size is safely within the range of a float
_LONGEST_DECIMAL = 100  # longer text goes through the parser, which has limits of its own


def exact_value(value: object) -> Expr:
    """A finite real number, exactly. A float means its shortest decimal, so 0.1 is 1/10."""
    if isinstance(value, float) and math.isfinite(value):  # first, since a list may hold thousands
        return sp.Rational.from_coprime_ints(*Decimal(str(value)).as_integer_ratio())
    if isinstance(value, bool):
        raise InputError(f"{value} is not a number; pass 0 or 1")
    if isinstance(value, numbers.Rational):
        return sp.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, sp.Basic):
        return _finite_real(with_exact_decimals(value), value)
    if hasattr(value, "_mpf_"):
        return _from_mpmath(value)
    if isinstance(value, str | numbers.Real | Decimal):
        return _from_text(str(value))
    raise InputError(f"expected one number, not a value of type {type(value).__name__}")


def _from_mpmath(value: Any) -> Expr:
    """An mpmath number: as a float if it has no more bits than one, and otherwise as its exact binary value."""
    sign, mantissa, exponent, bits = value._mpf_
    if bits > _DOUBLE_BITS:  # its text would be cut to mpmath's working precision
        if abs(exponent + bits) > 4 * MAX_EXPONENT:  # a decimal digit is less than 4 bits
            raise InputError(f"a number is out of range: keep it between 1e-{MAX_EXPONENT} and 1e{MAX_EXPONENT}")
        return (-1) ** sign * sp.Integer(int(mantissa)) * sp.Integer(2) ** exponent
    is_finite = bits >= 0  # mpmath marks inf and nan by a negative count
    if is_finite and abs(exponent) < _DOUBLE_EXPONENT:
        return _from_text(repr(float(value)))
    return _from_text(str(value))


def with_exact_decimals(expression: sp.Basic) -> sp.Basic:
    """The expression with each SymPy `Float` replaced by the decimal that it stands for."""
    decimals = {}
    for number in expression.atoms(sp.Float):
        text = repr(float(number)) if _is_double(number) else str(number)
        decimals[number] = decimal_number(text)
    return expression.xreplace(decimals)


def decimal_number(text: str) -> Expr:
    return sp.Rational(*decimal(text).as_integer_ratio())


def _is_double(number: sp.Float) -> bool:
    """Whether a SymPy `Float` has the precision of a Python float, and is within its range."""
    _, _, exponent, _ = number._mpf_
    return bool(number._prec == _DOUBLE_BITS and abs(exponent) < _DOUBLE_EXPONENT)


def _from_text(text: str) -> Expr:
    """The number that a text stands for. The usual slips, such as a decimal comma, get advice of their own."""
    if _DECIMAL.fullmatch(text) and len(text) < _LONGEST_DECIMAL:
        return decimal_number(text)
    if ".." in text:
        raise InputError(f"{quoted(text)} is an interval; give a value, or lo:hi:count in a table")
    if _DECIMAL_COMMA.fullmatch(text):
        may_mark_thousands = re.search("[1-9][0-9]*,[0-9]{3}(?![0-9])", text)
        marks = (".", "") if may_mark_thousands else (".",)
        meant = " or ".join(quoted(text.replace(",", mark)) for mark in marks)
        raise InputError(f"{quoted(text)} is not one number; write {meant}")
    if text.strip().lstrip("+-").lower() in ("nan", "inf", "infinity"):
        return _finite_real(sp.nan, text)
    return _finite_real(parse_formula(text, {}), text, parse_term(plain(text), {}))


def _finite_real(value: sp.Basic, given: object, typed: Term | None = None) -> Expr:
    """The value, if it is a finite real number; otherwise an error that quotes what was `given`.

    `typed` is the unsimplified tree of the user's text. Every part of it must have a real value, even a part that SymPy
    has cancelled.
    """
    is_number = isinstance(value, Expr) and not (value.free_symbols or value.has(sp.I))
    if is_number:
        if value.is_Rational and typed is None:
            return value
        term = term_of(value) if typed is None else typed
        if exists(term) and is_constant(value):
            return value
    raise InputError(f"{quoted(given)} is not a finite real number; write one such as 0.1 or 1/3")
