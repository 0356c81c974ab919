"""The names that a model's formulas may use."""

from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import islice
from typing import Any

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.gaussian import expectation
from derive.calculus.laws import Normal, PointMass
from derive.cgmt.operators import Expectation
from derive.cgmt.symbols import G, H
from derive.errors import InputError, quoted, unknown_name
from derive.files.declarations import read_name, read_variable
from derive.files.document import Section
from derive.formulas.parser import EXPECTATION, Operators, parse_chain
from derive.formulas.stable import stabilize
from derive.formulas.values import exact_value, with_exact_decimals
from derive.model import Variable

MAX_NODES = 20_000
MAX_NESTING = 15

_EXPECTATION: Operators = {EXPECTATION: lambda value: Expectation(value)}
LAWS: Operators = {"point": lambda value: PointMass(value), "normal": lambda mean, deviation: Normal(mean, deviation)}

# Tables use these as columns of their own.
_RESERVED = ("status", "phase")


class Names(Mapping[str, Expr]):
    """Symbols, and named formulas that are read when they are first used, so that their order is free."""

    def __init__(self, built_in: Mapping[str, Expr], reserved: Iterable[str] = ()) -> None:
        self._values = {"G": G, "H": H, **built_in}
        self._reserved = {*_RESERVED, *reserved}
        self._pending: dict[str, tuple[Section, str]] = {}
        self._reading: list[str] = []

    def __contains__(self, name: object) -> bool:
        return name in self._values or name in self._pending

    def __iter__(self) -> Iterator[str]:
        return iter({**self._values, **self._pending})

    def __len__(self) -> int:
        return len({**self._values, **self._pending})

    def __getitem__(self, name: str) -> Expr:
        if name not in self._values:
            if name in self._reading:
                raise InputError(f"{name} is defined in terms of itself; break the circle")
            if len(self._reading) > MAX_NESTING:
                raise InputError(f"definitions are nested more than {MAX_NESTING} deep; flatten them")
            section, key = self._pending[name]
            self._reading.append(name)
            with section.at(key) as given:
                self._values[name] = self.formula(given)
            self._reading.pop()
        return self._values[name]

    def _claim(self, name: str) -> None:
        if name in self or name in self._reserved:
            raise InputError(f"the name {name} is taken; choose another")

    def declare(self, section: Section, is_parameter: bool) -> tuple[Variable, ...]:
        variables = []
        for key in section:
            variable = read_variable(section, key, is_parameter)
            with section.at(key):
                self._claim(variable.name)
            self._values[variable.name] = variable.symbol
            variables.append(variable)
        return tuple(variables)

    def define(self, section: Section, keys: Iterable[str]) -> dict[str, str]:
        """The new names, each with its key."""
        defined = {}
        for key in keys:
            with section.at(key):
                name = read_name(key)
                self._claim(name)
            self._pending[name], defined[name] = (section, key), key
        return defined

    def chain(self, text: str, operators: Operators = _EXPECTATION, **options: Any) -> tuple[list[Expr], list[str]]:
        formulas, signs = parse_chain(text, self, operators, **options)
        if any(next(islice(sp.preorder_traversal(formula), MAX_NODES, None), None) is not None for formula in formulas):
            raise InputError(f"with its definitions put in, it has more than {MAX_NODES:,} parts; shorten it")
        return formulas, signs

    def formula(self, given: Any, operators: Operators = _EXPECTATION) -> Expr:
        """From text, a number or SymPy, whose symbols are matched by name."""
        if isinstance(given, str):
            return self.chain(given, operators, signs=())[0][0]
        if isinstance(given, sp.Basic):
            for symbol in given.free_symbols:
                if symbol.name not in self:
                    raise unknown_name("name", symbol.name, self)
            return with_exact_decimals(given).xreplace({symbol: self[symbol.name] for symbol in given.free_symbols})
        if isinstance(given, int | float | Decimal) and not isinstance(given, bool):
            return exact_value(given)
        raise InputError(f"{quoted(given)} is not a formula; write one in quotes")


def only_in(formula: Expr, allowed: Iterable[Symbol]) -> Expr:
    """The formula, if it has no other symbol."""
    known = list(allowed)
    if strays := sorted(formula.free_symbols - set(known), key=str):
        raise InputError(f"{strays[0]} has no meaning here; use {', '.join(map(str, known)) or 'numbers'}")
    return formula


def average_normals(formula: Expr) -> Expr:
    """With every E[...] over G and H worked out, the inner ones first."""
    return formula.replace(Expectation, lambda body: expectation(stabilize(body), [G, H]))
