"""Reads the text of a formula into a `Term` (a formula's tree). The text is never executed, and nothing is simplified.

Formulas in model files, in claims and in certificates are all read here, by recursive descent on this grammar:

    chain   = sum {comparison sum}
    sum     = product {("+" | "-") product}
    product = factor {["*" | "/"] factor}
    factor  = ("+" | "-") factor | atom ["^" factor]
    atom    = number | name | name "(" chain {"," chain} ")" | "E[" sum "]" | "(" sum ")" | "|" sum "|"

So a product may omit its `*`, as in 2x, but not where that has two readings, as in a/2x. Text that cannot be read
raises an `InputError` that says what to write instead.

In this module a "sign" is any token that is neither a number nor a name: an operator, a comparison, a bracket or a
comma.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Literal

from derive.errors import InputError, quoted, unreadable_name
from derive.terms.functions import ABBREVIATIONS, FUNCTIONS
from derive.terms.term import INF, MINUS_ONE, ONE, PI, TWO, Term, is_condition, number, symbol
from derive.terms.tokens import Token, tokenize

# These two keep the parser, and the code that walks its trees, within Python's limit on recursion.
MAX_DEPTH = 50  # of brackets, signs and powers in the text
MAX_TREE_DEPTH = 280

MAX_EXPONENT = 10_000  # the largest power of 10 in a number
_MOST_EXPONENT_DIGITS = 9  # `Decimal` itself may refuse a longer exponent

COMPARISONS = ("<", "<=", ">", ">=", "==")
CONSTANTS = {"pi": PI, "e": Term("exp", ONE), "inf": INF}
EXPECTATION = "E[]"

Operators = Mapping[str, Sequence[str]]
"""Further functions that a caller allows, with the names of their arguments. `EXPECTATION` takes square brackets."""

_Form = Literal["plain", "bars", "power", "divisor"]
"""How a factor was written: as |a|, as a^b, after a slash, or otherwise. That limits what may follow with no `*`."""

# Each function that can be typed: its operation, and any arguments that come before the typed ones.
_CALLS: dict[str, tuple[str, tuple[Term, ...]]] = {
    **{name: (name, ()) for name in (*FUNCTIONS, "sech", "max", "min") if name not in ("gamma", "asin", "floor")},
    **{name: (name.lower(), ()) for name in ("Gamma", "Max", "Min")},
    **{f"T{order.value}": ("T", (order,)) for order in (ONE, TWO)},
}
FUNCTION_NAMES = (*_CALLS, *ABBREVIATIONS, "piecewise")
# The x and y of the formulas in the table of functions, under names that no user can type.
_PLACEHOLDERS = {name: symbol(f"<{name}>") for name in "xy"}


def parse_chain(
    text: str, symbols: Mapping[str, Term], operators: Operators, signs: Sequence[str] = (*COMPARISONS, "=")
) -> tuple[list[Term], list[str]]:
    """Read a chain such as `a < b <= c`. Return its formulas and the comparisons between them, with `=` as `==`.

    A name in `symbols` wins over a function or a constant of that name.
    """
    formulas, links = _Parser(text, symbols, operators).chain(signs)
    if any(formula.depth > MAX_TREE_DEPTH for formula in formulas):
        raise InputError(f"{quoted(text)} is nested too deeply; flatten it")
    return formulas, links


def parse_term(text: str, symbols: Mapping[str, Term], operators: Operators | None = None) -> Term:
    """One formula, which is not a comparison."""
    formulas, _ = parse_chain(text, symbols, operators or {}, ())
    return formulas[0]


def chained(sides: Sequence[Term], signs: Sequence[str]) -> Term:
    """A chain such as a < b <= c as the condition (a < b) and (b <= c). With no signs, it is its one side."""
    links = [Term(sign, left, right) for sign, left, right in zip(signs, sides, sides[1:], strict=False)]
    return _joined("and", links) if links else sides[0]


@cache
def _template(text: str) -> Term:
    return chained(*parse_chain(text, _PLACEHOLDERS, {}))


def filled(text: str, *arguments: Term) -> Term:
    """A formula in x and y, such as one from the table of functions, with the arguments put in for x and y."""
    values = dict(zip(_PLACEHOLDERS.values(), arguments, strict=False))

    def fill(term: Term) -> Term:
        if term in values:
            return values[term]
        return term.with_args(*map(fill, term.args))

    return fill(_template(text))


def decimal(text: str) -> Fraction:
    """The exact value of a number such as 0.1 or 1e-4."""
    _, _, exponent = text.lower().partition("e")
    if len(exponent.lstrip("+-0")) > _MOST_EXPONENT_DIGITS or abs(Decimal(text).adjusted()) > MAX_EXPONENT:
        raise InputError(f"{quoted(text)} is out of range: keep exponents within ±{MAX_EXPONENT:,}")
    return Fraction(Decimal(text))


def _joined(op: str, terms: Sequence[Term]) -> Term:
    return terms[0] if len(terms) == 1 else Term(op, *terms)


def _piecewise(arguments: list[Term]) -> Term:
    """piecewise(value, condition, ..., otherwise) as nested terms if(condition, value, rest)."""
    values = arguments[::2]
    conditions = arguments[1::2]
    has_otherwise = len(values) > len(conditions)
    if not has_otherwise or any(map(is_condition, values)) or not all(map(is_condition, conditions)):
        raise InputError("write piecewise(value, condition, ..., otherwise)")
    result = values.pop()
    for condition, value in zip(reversed(conditions), reversed(values), strict=True):
        result = Term("if", condition, value, result)
    return result


def _call(name: str, arguments: list[Term]) -> Term:
    """The term for one of the `FUNCTION_NAMES` at these arguments, whose number and kind are checked."""
    if name == "piecewise":
        return _piecewise(arguments)
    if any(map(is_condition, arguments)):
        raise InputError(f"{name} takes values, not comparisons")
    count = 2 if name.lower() in ("max", "min", "huber", "beta") else 1
    allows_more = name.lower() in ("max", "min")
    if len(arguments) < count or (len(arguments) > count and not allows_more):
        wanted = "one argument" if count == 1 else "two arguments"
        raise InputError(f"{name} takes {wanted}, not {len(arguments)}")
    if name in ABBREVIATIONS:
        return filled(ABBREVIATIONS[name], *arguments)
    op, leading = _CALLS[name]
    return Term(op, *leading, *arguments)


class _Parser:
    """The state of reading one text. Each rule of the grammar is a method, which consumes its tokens."""

    def __init__(self, text: str, symbols: Mapping[str, Term], operators: Operators) -> None:
        self._text = text
        self._symbols = symbols
        self._operators = operators
        self._tokens = tokenize(text)
        self._position = 0
        self._depth = 0
        self._inside_bars = False  # if so, the next | closes an absolute value

    def chain(self, signs: Sequence[str]) -> tuple[list[Term], list[str]]:
        """The whole text, as formulas and the comparisons between them."""
        formulas, links = self._links(signs)
        if self._next.kind != "end":
            raise self._error(f"remove {self._next.text!r}")
        return formulas, links

    def _links(self, signs: Sequence[str]) -> tuple[list[Term], list[str]]:
        """Read formulas for as long as one of these signs joins them. Return the formulas and those signs."""
        formulas = [self._sum()]
        links = []
        while sign := self._take(*signs):
            links.append("==" if sign == "=" else sign)
            formulas.append(self._sum())
        return formulas, links

    @property
    def _next(self) -> Token:
        return self._tokens[self._position]

    def _take(self, *signs: str) -> str | None:
        """Consume and return the next token if it is one of these signs. Otherwise return None."""
        token = self._next
        if token.kind != "sign" or token.text not in signs:
            return None
        self._position += 1
        return token.text

    def _expect(self, sign: str) -> None:
        if not self._take(sign):
            raise self._error(f"add the missing {sign!r}")

    def _error(self, remedy: str) -> InputError:
        return InputError(f"cannot read {quoted(self._text)}: {remedy}")

    def _sum(self) -> Term:
        terms = [self._product()]
        while sign := self._take("+", "-"):
            term = self._product()
            if sign == "-":
                term = Term("multiply", MINUS_ONE, term)
            terms.append(term)
        return _joined("add", terms)

    def _product(self) -> Term:
        """Factors that are joined by `*`, by `/`, or by nothing."""
        factor, form = self._factor()
        factors = [factor]
        after_bars = form == "bars"
        while True:
            sign = self._take("*", "/")
            if sign is None:
                if not self._starts_factor():
                    return _joined("multiply", factors)
                self._refuse_ambiguous_product(form, after_bars)
            factor, form = self._factor()
            if sign == "/":
                factor = Term("power", factor, MINUS_ONE)
                form = "divisor"
            factors.append(factor)
            if form == "bars":
                after_bars = True

    def _starts_factor(self) -> bool:
        token = self._next
        return token.kind in ("number", "name") or token.text == "(" or (token.text == "|" and not self._inside_bars)

    def _refuse_ambiguous_product(self, last: _Form, after_bars: bool) -> None:
        """Raise if the next factor needs a `*` before it, given the form of the last one and any earlier |...|."""
        if self._next.kind == "number":
            raise self._error(f"put an operator before {self._next.text}")
        if last == "divisor":
            raise self._error("a/bc has two readings; write (a/b)*c or a/(b*c)")
        if last == "power":
            raise self._error("a^bc has two readings; write (a^b)*c or a^(b*c)")
        if after_bars and self._next.text == "|":
            raise self._error("the bars have two readings; write abs(...)")

    def _factor(self) -> tuple[Term, _Form]:
        """An atom with any signs before it and any power after it, and the form in which it was written."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._error(f"it is nested more than {MAX_DEPTH} deep; flatten it")
        if sign := self._take("+", "-"):
            value, form = self._factor()
            if sign == "-":
                value = Term("multiply", MINUS_ONE, value)
        else:
            form = "bars" if self._next.text == "|" else "plain"
            value = self._atom()
            if self._take("^"):
                form = "plain" if self._next.text == "(" else "power"  # a^(b)c has one reading
                exponent, _ = self._factor()
                value = Term("power", value, exponent)
        self._depth -= 1
        return value, form

    def _atom(self) -> Term:
        """A number, a name, a call, or a formula between brackets or bars."""
        if self._take("("):
            inner = self._bracketed()
            if len(inner) > 1 or is_condition(inner[0]):
                raise self._error("brackets hold one value; a decimal takes a point, not a comma")
            return inner[0]
        if self._take("|"):
            if self._inside_bars:
                raise self._error("nested bars have two readings; write abs(...)")
            self._inside_bars = True
            value = self._sum()
            self._inside_bars = False
            self._expect("|")
            return Term("abs", value)
        token = self._next
        if token.kind not in ("number", "name"):
            if token.text:
                raise self._error(f"add a value before {token.text!r}")
            raise self._error("it ends too soon")
        self._position += 1
        if token.kind == "number":
            return number(decimal(token.text))
        return self._named(token.text)

    def _bracketed(self, closing: str = ")") -> list[Term]:
        """The values or conditions, with commas between them, from just after an opening bracket to its closing one."""
        outer_bars = self._inside_bars
        self._inside_bars = False
        items = [chained(*self._links(COMPARISONS))]
        while self._take(","):
            items.append(chained(*self._links(COMPARISONS)))
        self._expect(closing)
        self._inside_bars = outer_bars
        return items

    def _operator(self, name: str, closing: str) -> Term:
        """A call of one of the caller's operators, from just after its opening bracket."""
        wanted = self._operators[name]
        arguments = self._bracketed(closing)
        if len(arguments) != len(wanted) or any(map(is_condition, arguments)):
            if name == EXPECTATION:
                raise self._error("E[...] holds one value; for a probability, write E[step(...)]")
            raise self._error(f"write {name}({', '.join(wanted)})")
        return Term(name, *arguments)

    def _named(self, name: str) -> Term:
        """What a name stands for: a symbol, a constant, or a call with the arguments that follow."""
        if name == "E" and EXPECTATION in self._operators and self._take("["):
            return self._operator(EXPECTATION, "]")
        if name in self._symbols:
            return self._symbols[name]
        if name in CONSTANTS:
            return CONSTANTS[name]
        if name in self._operators and self._take("("):
            return self._operator(name, ")")
        if name == "E" and EXPECTATION in self._operators:
            raise self._error("write E[...] with square brackets")
        if name in FUNCTION_NAMES or name in self._operators:
            if not self._take("("):
                raise self._error(f"write {name}(...) with brackets")
            return _call(name, self._bracketed())
        functions = [*FUNCTION_NAMES, *self._operators] if self._next.text == "(" else []
        raise unreadable_name(self._text, name, self._symbols, functions)
