"""The names that a model's formulas may use, and those formulas as typed."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import accumulate, islice, pairwise
from typing import Any

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.channel import NORM
from derive.calculus.laws import equally_likely
from derive.errors import InputError, quoted, unknown_name
from derive.formulas.expressions import to_sympy
from derive.formulas.spelling import plain
from derive.formulas.trees import converter, term_of
from derive.formulas.values import exact_value, with_exact_decimals
from derive.model import Variable
from derive.modelfiles.declarations import read_name, read_variable
from derive.modelfiles.document import Section
from derive.modelfiles.law_names import FAMILIES, LAWS, frozen_as_text
from derive.problems import symbols as s
from derive.problems.notation import Expectation, ProxOf
from derive.terms.parser import EXPECTATION, Operators, parse_chain, parse_term
from derive.terms.term import Term, symbol
from derive.terms.tokens import tokenize

MAX_NODES = 40_000
MAX_NESTING = 15

MEANS: Operators = {EXPECTATION: ("value",), "prox": ("function", "variable", "input", "step")}
NORMS: Operators = {**MEANS, "norm": ("w",)}

_OPERATORS = {EXPECTATION: Expectation, "prox": ProxOf.sealed, **{name: build for name, (build, _) in FAMILIES.items()}}
LIST = re.compile(r"\[([^\[\]]*)\]")
_RANDOM = (s.G, s.H, s.t, s.w, s.w0, s.u, s.y, s.score, s.Lambda, s.L, NORM)
# Tables use these as columns of their own.
_RESERVED = ("status", "phase")


def leaf(variable: Symbol) -> Term:
    return Term("random", value=variable.name) if variable in _RANDOM else symbol(variable.name)


class Names(Mapping[str, Term]):
    """Symbols, and named formulas that are read when they are first used, so that their order is free.

    A parameter in `fixed` stands for its value there, exactly as if that had been typed.
    """

    def __init__(self, built_in: Iterable[Symbol], reserved: Iterable[str], fixed: Mapping[str, Expr]) -> None:
        self.expressions: dict[Term, Expr] = {leaf(variable): variable for variable in (s.G, s.H, *built_in)}
        self._terms = {term.value: term for term in self.expressions}
        self._terms |= {name: term_of(value) for name, value in fixed.items() if name in self._terms}
        self._reserved, self._fixed = {*_RESERVED, *reserved}, fixed
        self._pending: dict[str, tuple[Section, str]] = {}
        self._reading: list[str] = []
        self.operators = MEANS

    def offer(self, variables: Iterable[Symbol]) -> None:
        """Names of ours that give way to any that the user has declared."""
        for variable in (variable for variable in variables if variable.name not in self):
            self._terms[variable.name], self.expressions[leaf(variable)] = leaf(variable), variable

    def __contains__(self, name: object) -> bool:
        return name in self._terms or name in self._pending

    def __iter__(self) -> Iterator[str]:
        """Of names that differ only in case, the last is suggested for a misspelt one. That should be the user's."""
        return iter(sorted({**self._terms, **self._pending}, key=lambda name: name != s.Lambda.name))

    def __len__(self) -> int:
        return len({**self._terms, **self._pending})

    def __getitem__(self, name: str) -> Term:
        if name not in self._terms:
            if name in self._reading:
                raise InputError(f"{name} is defined in terms of itself; break the circle")
            if len(self._reading) > MAX_NESTING:
                raise InputError(f"definitions are nested more than {MAX_NESTING} deep; flatten them")
            section, key = self._pending[name]
            self._reading.append(name)
            with section.at(key) as given:
                self._terms[name] = self.read(given)
                self.expression(self._terms[name])  # a mistake is put down to the entry that has it
            self._reading.pop()
        return self._terms[name]

    def _claim(self, name: str) -> None:
        if name in self or name in self._reserved:
            raise InputError(f"the name {name} is taken; choose another")

    def declare(self, section: Section, is_parameter: bool) -> tuple[Variable, ...]:
        variables = []
        for key in section:
            variable = read_variable(section, key, is_parameter)
            with section.at(key):
                self._claim(name := variable.name)
            self.expressions[symbol(name)] = variable.symbol
            self._terms[name] = term_of(self._fixed[name]) if name in self._fixed else symbol(name)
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

    def chain(self, text: str, operators: Operators | None = None, **options: Any) -> tuple[list[Term], list[str]]:
        text = plain(text, self, operators or self.operators)
        bound = {name: Term("random", value=f"{name}'") for name in _prox_variables(text) if name not in self}
        self.expressions |= {term: sp.Symbol(name, real=True) for name, term in bound.items()}
        formulas, signs = parse_chain(text, ChainMap(bound, self), operators or self.operators, **options)  # type: ignore[arg-type]
        formulas = [formula.rewritten(self._norm_as_name) if formula.find("norm") else formula for formula in formulas]
        if any(formula.size > MAX_NODES for formula in formulas):
            raise InputError(f"with its definitions put in, it has more than {MAX_NODES:,} parts; shorten it")
        return formulas, signs

    def _norm_as_name(self, node: Term) -> Term:
        if node.op == "norm" and node.args != (leaf(s.w),):
            raise InputError("norm(w) is that of the weights, and takes nothing else; write it so")
        self.expressions[leaf(NORM)] = NORM
        return leaf(NORM) if node.op == "norm" else node

    def read(self, given: Any, operators: Operators | None = None) -> Term:
        """From text, a number or SymPy, whose symbols are matched by name."""
        if isinstance(given, str):
            return self.chain(given, operators, signs=())[0][0]
        if isinstance(given, Basic):
            return converter(self._matched)(with_exact_decimals(given))
        if isinstance(given, int | float | Decimal) and not isinstance(given, bool):
            return term_of(exact_value(given))
        raise InputError(f"{quoted(given)} is not a formula; write one in quotes")

    def read_law(self, given: Any) -> Term:
        """From a list or an array of equally likely values, a frozen SciPy law, or text with lists in brackets."""
        lists: dict[str, Term] = {}
        given = frozen_as_text(given) if hasattr(given, "dist") else given

        def named(entries: Iterable[Any]) -> str:
            lists[name := f"list_{len(lists)}_"] = leaf = Term("list", value=len(self.expressions))
            self.expressions[leaf] = equally_likely(list(map(read_entry, entries)))
            return f" {name} "

        if isinstance(given, str):
            given = LIST.sub(lambda found: named(entries_of(found)), given)
            if "[" in given:
                raise InputError("a list is written [1, 2, 3]; close its bracket, and put no list inside another")
        elif isinstance(given := given.tolist() if hasattr(given, "tolist") else given, list | tuple | range):
            given = named(given)
        if not lists:
            return self.read(given, LAWS)
        return parse_term(plain(given, [*lists, *self], LAWS), ChainMap(lists, self), LAWS)  # type: ignore[arg-type]  # it is only read

    def _matched(self, variable: sp.Symbol) -> Term:
        if variable.name not in self:
            raise unknown_name("name", variable.name, self)
        return self[variable.name]

    def expression(self, term: Term, seal: bool = False) -> Any:
        return to_sympy(term, self.expressions, _OPERATORS, seal)


def entries_of(listed: re.Match[str]) -> list[str]:
    return re.findall(r"[^,\s][^,]*", listed[1])


def read_entry(given: Any) -> Expr:
    if isinstance(given, Iterable) and not isinstance(given, str):
        raise InputError("a list holds numbers, not other lists; flatten it")
    return exact_value(given)


def _prox_variables(text: str) -> Iterator[str]:
    """The second argument of each prox(...), which needs no declaration."""
    tokens = [token.text for token in tokenize(text)] if "prox" in text else []
    for start in (place for place, pair in enumerate(pairwise(tokens)) if pair == ("prox", "(")):
        depths = accumulate((token in "([") - (token in ")]") for token in tokens[start + 1 : -1])
        commas = (place for place, depth in enumerate(depths, start + 1) if depth == 1 and tokens[place] == ",")
        yield from filter(str.isidentifier, (tokens[place + 1] for place in islice(commas, 1)))


def free_in(term: Term) -> set[Term]:
    """Its symbols, but for the random ones of the means that have been worked out."""

    def averaged(node: Term) -> Term:
        if node.op != "given":
            return node
        return Term("given", node.args[0], *(name for name in node.symbols if name.op != "random"))

    return set(term.rewritten(averaged).symbols)


def only_in(term: Term, allowed: Iterable[Symbol]) -> Term:
    """The term, if it has no other symbol."""
    known = list(allowed)
    strays = {name.value for name in free_in(term) - set(map(leaf, known)) if name.value.isidentifier()}
    if strays & {"G", "H"}:
        raise InputError("G and H are random; put them inside E[...]")
    if NORM.name in strays:
        raise InputError("norm(w) has a meaning only in the loss and the outputs; for a penalty on it, use w^2")
    if strays:
        raise InputError(
            f"{min(strays)} has no meaning here; use {', '.join(str(x) for x in known if x != NORM) or 'numbers'}"
        )
    return term
