"""Reads the tables of a model file that declare variables: `[parameters]`, `[unknowns]` and `[start]`.

A variable is declared by its domain, as in `lambda = "(0, inf)"`, or by a table with a `domain` and perhaps a
`default`, `latex` or `description`. Its SymPy symbol carries the domain, from which the derivation takes signs.
`[start]` gives the solver a first guess for each unknown.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import sympy as sp

from derive.errors import InputError, quoted, unknown_name
from derive.formulas.declared import Declared
from derive.formulas.expressions import parse_formula
from derive.formulas.printing import checked_latex, to_text
from derive.formulas.trees import contains, is_constant, proved_sign, sealed
from derive.formulas.values import exact_value
from derive.model import Variable
from derive.modelfiles.document import Section
from derive.terms.tokens import spell_name

_INTERVAL = re.compile(r"\s*([\[(\]])(.*),([^,]*)([\])\[])\s*", re.DOTALL)


def read_name(key: str) -> str:
    name = spell_name(key)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,59}", name):
        raise InputError(f"{quoted(key)} is not a name; use a letter, then letters, digits and _")
    return name


def read_domain(given: Any) -> sp.Interval:
    """The interval that text such as "[0, 1)" stands for."""
    if isinstance(given, sp.Interval):
        return given
    parts = _INTERVAL.fullmatch(given) if isinstance(given, str) else None
    if parts is None:
        raise InputError(f'{quoted(given)} is not a domain; write one such as "(0, inf)" or "[0, 1]", in quotes')
    opening, *ends, closing = parts.groups()
    lower, upper = (parse_formula(re.sub(r"\b(oo|Inf|[Ii]nfinity)\b", "inf", end), {}) for end in ends)
    if not (upper - lower is sp.oo or proved_sign(upper - lower) == 1):
        raise InputError(f"{quoted(given)} is empty or a single point; put the lower end first")
    # SymPy compares the endpoints again. `sealed` wraps an irrational number, such as pi - 3, so that SymPy cannot
    # guess its sign in floating point.
    if not (lower.is_infinite or upper.is_infinite or lower == 0 or upper == 0):
        lower = sealed(lower)
        upper = sealed(upper)
    return sp.Interval(
        sealed(lower, sparing_plain=True),
        sealed(upper, sparing_plain=True),
        left_open=opening != "[",
        right_open=closing != "]",
    )


def read_variable(section: Section, key: str, is_parameter: bool) -> Variable:
    """The parameter or unknown that an entry declares, by a domain or by a table that has one."""
    with section.at(key) as given:
        name = read_name(key)
        if not isinstance(given, Mapping):
            domain = read_domain(given)
            return Variable(Declared(name, domain), domain)
    table = section.section(key)
    keys = ["domain", "latex", "description"]
    if is_parameter:
        keys += ["default", "integer"]
    table.allow(keys)
    with table.at("domain") as given:
        domain = read_domain(given)
    latex = table.words("latex")
    default = None
    integer = table.flag("integer")
    if latex:
        with table.at("latex"):
            latex = checked_latex(latex)
    if "default" in table:
        with table.at("default") as given:
            default = exact_value(given)
            if not contains(domain, default) or (integer and not default.is_Integer):
                wanted = "a whole number in" if integer else "in"
                raise InputError(f"{to_text(default)} is not {wanted} {to_text(domain)}; change it")
    return Variable(Declared(name, domain, latex), domain, table.words("description"), default, integer=integer)


def read_start(section: Section, unknowns: Iterable[Variable], read: Callable[[Any], sp.Expr]) -> dict[str, sp.Expr]:
    """The first guesses in `[start]`, by unknown. `read` turns an entry into a formula in the parameters."""
    known = {unknown.name: unknown for unknown in unknowns}
    start = {}
    for key in section:
        with section.at(key) as given:
            name = spell_name(key)
            if name not in known:
                raise unknown_name("unknown", key, known)
            value = read(given)
            domain = known[name].domain
            if is_constant(value) and not contains(domain, value, strictly=True):
                raise InputError(f"{to_text(value)} is not inside {to_text(domain)}; start inside the domain")
            start[name] = value
    return start
