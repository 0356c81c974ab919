"""The table of the names that a model file's formulas may use, and the parsing of those formulas.

A model file is the TOML file in which a user states an estimator, or some equations, whose high-dimensional limit the
engine is to solve. Its entries are formulas, such as loss = "huber(t, k)". Every name in them must be resolved, so that
a misspelt or misplaced one is refused with a clear message. A name is one of these:

- declared as a parameter or an unknown, as k is;
- defined by a formula in other names;
- built in, as are the standard normals G and H, a sample's margin or residual t, and a weight w.

`Names` parses an entry into a `Term`, a syntax tree of the user's text. The tree is kept because SymPy would simplify
x/x to 1, and so forget where the formula is undefined. `Names.expression` then gives the SymPy form for the derivation.
A leaf of a term is either a `symbol`, which has one value (k), or a `random` name, which a mean E[...] averages over
(t).
"""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import pairwise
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
from derive.terms.algebra import Simplifier
from derive.terms.existence import Existence
from derive.terms.parser import EXPECTATION, Operators, parse_chain, parse_term
from derive.terms.term import FALSE, Term, symbol
from derive.terms.tokens import tokenize

# Chosen limits on a formula's size and on the depth of definitions, since nested definitions can grow exponentially.
MAX_NODES = 40_000
MAX_NESTING = 15

# The calls that are allowed beside the ordinary functions, with the names of their arguments.
MEANS: Operators = {EXPECTATION: ("value",), "prox": ("function", "variable", "input", "step")}
NORMS: Operators = {**MEANS, "norm": ("w",)}

_OPERATORS = {EXPECTATION: Expectation, "prox": ProxOf.sealed, **{name: build for name, (build, _) in FAMILIES.items()}}
LIST = re.compile(r"\[([^\[\]]*)\]")
# Also w0 is a true weight, u the true score, y the response, Lambda an eigenvalue of the covariance, L the total loss,
# and NORM the weights' norm.
_RANDOM = (s.G, s.H, s.t, s.w, s.w0, s.u, s.y, s.score, s.Lambda, s.L, NORM)
# Tables use these as columns of their own.
_RESERVED = ("status", "phase")


def leaf(variable: Symbol) -> Term:
    """The leaf that stands for a SymPy symbol in a term."""
    return Term("random", value=variable.name) if variable in _RANDOM else symbol(variable.name)


class Names(Mapping[str, Term]):
    """Maps each name in a file to its `Term`.

    A definition waits in `_pending` until it is first looked up, so definitions may be in any order.

    A parameter in `fixed` stands for its value there, exactly as if that had been typed. No name that is `reserved` may
    be declared. `expressions` has the SymPy form of each leaf and of each mean that has been worked out, and
    `operators` are the calls that are allowed beside the ordinary functions.
    """

    def __init__(self, built_in: Iterable[Symbol], reserved: Iterable[str], fixed: Mapping[str, Expr]) -> None:
        self.expressions: dict[Term, Expr] = {leaf(variable): variable for variable in (s.G, s.H, *built_in)}
        self._terms = {term.value: term for term in self.expressions}
        self._terms |= {name: term_of(value) for name, value in fixed.items() if name in self._terms}
        self._reserved = {*_RESERVED, *reserved}
        self._fixed = fixed
        self._pending: dict[str, tuple[Section, str]] = {}
        self._reading: list[str] = []
        self.operators = MEANS

    def offer(self, variables: Iterable[Symbol]) -> None:
        """Add built-in names, but only those that the user has not taken for something else."""
        for variable in variables:
            if variable.name not in self:
                self._terms[variable.name] = leaf(variable)
                self.expressions[leaf(variable)] = variable

    def __contains__(self, name: object) -> bool:
        return name in self._terms or name in self._pending

    def __iter__(self) -> Iterator[str]:
        # Of names that differ only in case, the last is suggested for a misspelt one. The user's lambda should win, so
        # the built-in Lambda comes first.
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
                if not self.is_undefined_here(self._terms[name]):
                    self.expression(self._terms[name])  # a mistake is put down to the entry that has it
            self._reading.pop()
        return self._terms[name]

    def is_undefined_here(self, term: Term) -> bool:
        """Whether the `fixed` values leave a formula with no value, as c = 0 does 1/c. That is no mistake in the file.

        Inside a mean, a step may excuse such a part.
        """
        if not self._fixed or any(mean.find("step") for mean in term.find(EXPECTATION)):
            return False
        return Existence(Simplifier()).of(term) is FALSE

    def _claim(self, name: str) -> None:
        if name in self or name in self._reserved:
            raise InputError(f"the name {name} is taken; choose another")

    def declare(self, section: Section, is_parameter: bool) -> tuple[Variable, ...]:
        """Add the variables that a table of parameters or unknowns declares, and return them."""
        variables = []
        for key in section:
            variable = read_variable(section, key, is_parameter)
            name = variable.name
            with section.at(key):
                self._claim(name)
            self.expressions[symbol(name)] = variable.symbol
            self._terms[name] = term_of(self._fixed[name]) if name in self._fixed else symbol(name)
            variables.append(variable)
        return tuple(variables)

    def define(self, section: Section, keys: Iterable[str]) -> dict[str, str]:
        """Add a name for each of these entries, to be read on first use. Returns each name's key."""
        defined = {}
        for key in keys:
            with section.at(key):
                name = read_name(key)
                self._claim(name)
            self._pending[name] = (section, key)
            defined[name] = key
        return defined

    def chain(self, text: str, operators: Operators | None = None, **options: Any) -> tuple[list[Term], list[str]]:
        """Parse text such as `a <= b < c` into its formulas and the signs between them."""
        operators = operators or self.operators
        text = plain(text, self, operators)
        # In prox(F, z, x, s), z is a bound variable. The prime keeps its leaf apart from any name that can be typed.
        bound = {name: Term("random", value=f"{name}'") for name in _prox_variables(text) if name not in self}
        self.expressions |= {term: sp.Symbol(name, real=True) for name, term in bound.items()}
        formulas, signs = parse_chain(text, ChainMap(bound, self), operators, **options)  # type: ignore[arg-type]
        formulas = [formula.rewritten(self._norm_as_name) if formula.find("norm") else formula for formula in formulas]
        if any(formula.size > MAX_NODES for formula in formulas):
            raise InputError(f"with its definitions put in, it has more than {MAX_NODES:,} parts; shorten it")
        return formulas, signs

    def _norm_as_name(self, node: Term) -> Term:
        """The call norm(w) as the leaf for the weights' norm. Any other node stays."""
        if node.op == "norm" and node.args != (leaf(s.w),):
            raise InputError("norm(w) is that of the weights, and takes nothing else; write it so")
        self.expressions[leaf(NORM)] = NORM
        return leaf(NORM) if node.op == "norm" else node

    def read(self, given: Any, operators: Operators | None = None) -> Term:
        """The term for an entry that is text, a number, or a SymPy expression whose symbols are matched by name."""
        if isinstance(given, str):
            formulas, _ = self.chain(given, operators, signs=())
            return formulas[0]
        if isinstance(given, Basic):
            return converter(self._matched)(with_exact_decimals(given))
        if isinstance(given, int | float | Decimal) and not isinstance(given, bool):
            return term_of(exact_value(given))
        raise InputError(f"{quoted(given)} is not a formula; write one in quotes")

    def read_law(self, given: Any) -> Term:
        """The term for a law: text, a frozen SciPy law, or a list or an array of equally likely values."""
        lists: dict[str, Term] = {}
        if hasattr(given, "dist"):
            given = frozen_as_text(given)

        def named(entries: Iterable[Any]) -> str:
            """A name to put into the text in place of a list, since the parser knows no lists."""
            name = f"list_{len(lists)}_"
            lists[name] = Term("list", value=len(self.expressions))
            self.expressions[lists[name]] = equally_likely(list(map(read_entry, entries)))
            return f" {name} "

        if isinstance(given, str):
            given = LIST.sub(lambda found: named(entries_of(found)), given)
            if "[" in given:
                raise InputError("a list is written [1, 2, 3]; close its bracket, and put no list inside another")
        else:
            if hasattr(given, "tolist"):
                given = given.tolist()
            if isinstance(given, list | tuple | range):
                given = named(given)
        if not lists:
            return self.read(given, LAWS)
        return parse_term(plain(given, [*lists, *self], LAWS), ChainMap(lists, self), LAWS)  # type: ignore[arg-type]  # it is only read

    def _matched(self, variable: sp.Symbol) -> Term:
        if variable.name not in self:
            raise unknown_name("name", variable.name, self)
        return self[variable.name]

    def expression(self, term: Term, seal: bool = False) -> Any:
        """Convert a `Term` to SymPy.

        With `seal`, irrational constants such as pi - 3 are wrapped, so that SymPy cannot guess their signs in floating
        point.
        """
        return to_sympy(term, self.expressions, _OPERATORS, seal)


def entries_of(listed: re.Match[str]) -> list[str]:
    """The texts of the entries in a match of `LIST`."""
    return re.findall(r"[^,\s][^,]*", listed[1])


def read_entry(given: Any) -> Expr:
    """The exact value of one entry of a list."""
    if not isinstance(given, float | str) and isinstance(given, Iterable):
        raise InputError("a list holds numbers, not other lists; flatten it")
    return exact_value(given)


def _prox_variables(text: str) -> Iterator[str]:
    """The second argument of each prox(...), which needs no declaration."""
    if "prox" not in text:
        return
    tokens = [token.text for token in tokenize(text)]
    for start, pair in enumerate(pairwise(tokens)):
        if pair == ("prox", "("):
            variable = _after_first_comma(tokens[start + 1 :])
            if variable.isidentifier():
                yield variable


def _after_first_comma(tokens: list[str]) -> str:
    """The token after the first comma that is one bracket deep, or "" if there is none."""
    depth = 0
    for token, following in pairwise(tokens):
        if token in ("(", "["):
            depth += 1
        elif token in (")", "]"):
            depth -= 1
        elif token == "," and depth == 1:
            return following
    return ""


def free_in(term: Term) -> set[Term]:
    """The leaves of a term, without the random ones that a mean has averaged over."""

    def averaged(node: Term) -> Term:
        if node.op != "given":  # a mean that has been worked out is given(value, what it needs to exist...)
            return node
        return Term("given", node.args[0], *(name for name in node.symbols if name.op != "random"))

    return set(term.rewritten(averaged).symbols)


def only_in(term: Term, allowed: Iterable[Symbol]) -> Term:
    """The term itself. Raises `InputError` if it uses a name that is not `allowed`."""
    known = list(allowed)
    strays = {name.value for name in free_in(term) - set(map(leaf, known)) if name.value.isidentifier()}
    if strays & {"G", "H"}:
        raise InputError("G and H are random; put them inside E[...]")
    if NORM.name in strays:
        raise InputError("norm(w) has a meaning only in the loss and the outputs; for a penalty on it, use w^2")
    if strays:
        choices = ", ".join(str(x) for x in known if x != NORM)
        raise InputError(f"{min(strays)} has no meaning here; use {choices or 'numbers'}")
    return term
