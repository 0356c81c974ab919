"""Models, named parameters and options."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sympy import Expr

import derive
from derive.errors import InputError, naming, quoted, unknown_name
from derive.formulas.printing import to_text
from derive.formulas.spelling import matching
from derive.formulas.trees import contains
from derive.formulas.values import exact_value
from derive.model import Model, Variable

DEFAULT_DIGITS, MAX_DIGITS = 15, 100_000

Parameters = Mapping[Any, Any]
"""Values by name or by symbol."""
Point = Mapping[str, Expr]
"""Exact values by name."""


def as_model(model: Model | str) -> Model:
    return model if isinstance(model, Model) else derive.load(model)


def with_value(model: Model, others: Point, value: Expr) -> dict[str, Expr]:
    """The point at which the one parameter that `others` lacks has that value."""
    return {parameter.name: others.get(parameter.name, value) for parameter in model.parameters}


def by_name(given: Parameters, known: Iterable[Variable]) -> dict[str, Any]:
    """The values under their parameters' ASCII names, in the order given."""
    names = [parameter.name for parameter in known]
    if not isinstance(given, Mapping):
        raise InputError(f"pass the parameters as a mapping, such as {{{[*names, 'delta'][0]!r}: 1}}")
    named: dict[str, Any] = {}
    for key, value in given.items():
        name = matching(key, names)
        if name not in names:
            raise unknown_name("parameter", key, names)
        if name in named:
            raise InputError(f"{name} is given twice; give it once")
        named[name] = value
    return named


def read_value(parameter: Variable, value: Any) -> Expr:
    with naming(parameter.name):
        exact = exact_value(value)
    return check_domain(parameter, exact)


def bind(model: Model, given: Parameters, read: Callable[[Variable, Any], Any] = read_value) -> dict[str, Any]:
    """Every parameter's value, read and checked, with defaults filled in, in the model's order."""
    named = by_name(given, model.parameters)
    missing = [p for p in model.parameters if p.name not in named and p.default is None]
    if missing:
        wanted = " and ".join(f"{p.name} in {to_text(p.domain)}" for p in missing)
        raise InputError(f"{model.name} needs a value for {wanted}; add {missing[0].name}=VALUE")
    return {p.name: read(p, named.get(p.name, p.default)) for p in model.parameters}


def check_domain(parameter: Variable, value: Expr) -> Expr:
    domain = parameter.domain
    if not (contains(domain, value) and (value.is_Integer or not parameter.integer)):
        wanted = f"{'a whole number' if parameter.integer else 'a value'} in {to_text(domain)}"
        raise InputError(f"{parameter.name} = {quoted(to_text(value))[1:-1]} is not in its domain; use {wanted}")
    return value


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} cannot be {quoted(value)}; use a whole number from {least:,} to {most:,}")
    return int(value)


def check_digits(digits: Any) -> int:
    return whole_number("digits", digits, 1, MAX_DIGITS)


def check_digits_if_any(digits: Any) -> int | None:
    return None if digits is None else check_digits(digits)


def check_timeout(seconds: Any) -> float | None:
    if seconds is not None and not (isinstance(seconds, numbers.Real) and 0 < float(seconds) <= math.inf):
        raise InputError(f"timeout cannot be {quoted(seconds)}; use a positive number of seconds")
    return None if seconds is None else float(seconds)
