"""Checks the arguments that the public functions share: a model, the values of its parameters, digits and a timeout.

A value may be a number or text such as "sqrt(5)", and is read as an exact SymPy number. Anything amiss raises an
`InputError` that says what to write instead.
"""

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

DEFAULT_DIGITS = 15
MAX_DIGITS = 100_000

Parameters = Mapping[Any, Any]
"""The parameters as the user gave them: values by name or by symbol."""
Point = Mapping[str, Expr]
"""The parameters once they are read: exact values by name."""


def as_model(model: Model | str) -> Model:
    """A model as it is, or the one with that name in the catalogue or in that file."""
    return model if isinstance(model, Model) else derive.load(model)


def with_value(model: Model, others: Point, value: Expr) -> dict[str, Expr]:
    """Complete a point: `others` has every parameter of the model but one, and that one gets the `value`."""
    return {parameter.name: others.get(parameter.name, value) for parameter in model.parameters}


def by_name(given: Parameters, known: Iterable[Variable]) -> dict[str, Any]:
    """The values under their parameters' ASCII names, in the order given."""
    names = [parameter.name for parameter in known]
    if not isinstance(given, Mapping):
        example = names[0] if names else "delta"
        raise InputError(f"pass the parameters as a mapping, such as {{{example!r}: 1}}")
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
    """One value of a parameter as an exact number, checked against its domain."""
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
    """The value, if the parameter may take it."""
    domain = parameter.domain
    if contains(domain, value) and (value.is_Integer or not parameter.integer):
        return value
    shown = quoted(to_text(value))[1:-1]  # made safe to print, but without the quotation marks
    kind = "a whole number" if parameter.integer else "a value"
    raise InputError(f"{parameter.name} = {shown} is not in its domain; use {kind} in {to_text(domain)}")


def read_names(what: str, given: Any) -> tuple[str, ...]:
    """Some names, from a list or from "a,b". There are none for None."""
    if given is None:
        return ()
    names = given.split(",") if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(f"{what} cannot be {quoted(given)}; list names, as in a,b")
    return tuple(name.strip() for name in names)


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    """The value of the option `name`, if it is an integer from `least` to `most`. True and False are refused."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} cannot be {quoted(value)}; use a whole number from {least:,} to {most:,}")
    return int(value)


def check_digits(digits: Any) -> int:
    return whole_number("digits", digits, 1, MAX_DIGITS)


def check_digits_if_any(digits: Any) -> int | None:
    return None if digits is None else check_digits(digits)


def check_timeout(seconds: Any) -> float | None:
    """A time limit as a positive float, or None for no limit."""
    if seconds is None:
        return None
    if not (isinstance(seconds, numbers.Real) and float(seconds) > 0):
        raise InputError(f"timeout cannot be {quoted(seconds)}; use a positive number of seconds")
    return float(seconds)
