"""Exact values from whatever a user passes."""

import numbers
import re
from decimal import Decimal
from typing import cast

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


def exact_value(value: object) -> Expr:
    """A finite real number, exactly. A float means its shortest decimal, so 0.1 is 1/10."""
    if isinstance(value, bool):
        raise InputError(f"{value} is not a number; pass 0 or 1")
    if isinstance(value, numbers.Rational):
        return sp.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, sp.Basic):
        return _finite_real(with_exact_decimals(value), value)
    if hasattr(value, "_mpf_"):  # its text would be cut to mpmath's working precision
        sign, mantissa, exponent, bits = value._mpf_
        if bits > 53:
            if abs(exponent + bits) > 4 * MAX_EXPONENT:
                raise InputError(f"a number is out of range: keep it between 1e-{MAX_EXPONENT} and 1e{MAX_EXPONENT}")
            return (-1) ** sign * sp.Integer(int(mantissa)) * sp.Integer(2) ** exponent
        return _from_text(repr(float(cast(float, value))) if abs(exponent) < 900 and bits >= 0 else str(value))
    if isinstance(value, str | numbers.Real | Decimal):
        return _from_text(str(value))
    raise InputError(f"expected one number, not a value of type {type(value).__name__}")


def with_exact_decimals(expression: sp.Basic) -> sp.Basic:
    """The expression with each SymPy `Float` replaced by the decimal that it stands for."""
    decimals = {
        number: decimal_number(repr(float(number)) if _is_double(number) else str(number))
        for number in expression.atoms(sp.Float)
    }
    return expression.xreplace(decimals)


def decimal_number(text: str) -> Expr:
    return sp.Rational(*decimal(text).as_integer_ratio())


def _is_double(number: sp.Float) -> bool:
    return bool(number._prec == 53 and abs(number._mpf_[2]) < 900)


def _from_text(text: str) -> Expr:
    if _DECIMAL.fullmatch(text) and len(text) < 100:
        return decimal_number(text)
    if ".." in text:
        raise InputError(f"{quoted(text)} is an interval; give a value, or lo:hi:count in a table")
    if _DECIMAL_COMMA.fullmatch(text):
        marks = (".", "") if re.search("[1-9][0-9]*,[0-9]{3}(?![0-9])", text) else (".",)
        meant = " or ".join(quoted(text.replace(",", mark)) for mark in marks)
        raise InputError(f"{quoted(text)} is not one number; write {meant}")
    if text.strip().lstrip("+-").lower() in ("nan", "inf", "infinity"):
        return _finite_real(sp.nan, text)
    return _finite_real(parse_formula(text, {}), text, parse_term(plain(text), {}))


def _finite_real(value: sp.Basic, given: object, typed: Term | None = None) -> Expr:
    """Every part of it must be shown to exist, even one that SymPy has cancelled."""
    is_number = isinstance(value, Expr) and not (value.free_symbols or value.has(sp.I))
    if is_number and ((value.is_Rational and not typed) or (exists(typed or term_of(value)) and is_constant(value))):
        return value
    raise InputError(f"{quoted(given)} is not a finite real number; write one such as 0.1 or 1/3")
