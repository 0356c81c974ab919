"""Typed text to a `Term`, by a grammar of our own: nothing typed is ever executed, and nothing is simplified."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache

from derive.errors import InputError, quoted, unreadable_name
from derive.terms.functions import ABBREVIATIONS, FUNCTIONS
from derive.terms.term import INF, MINUS_ONE, ONE, PI, TWO, Term, is_condition, number, symbol
from derive.terms.tokens import Token, tokenize

MAX_DEPTH, MAX_TREE_DEPTH, MAX_EXPONENT = 50, 280, 10_000

COMPARISONS = ("<", "<=", ">", ">=", "==")
CONSTANTS = {"pi": PI, "e": Term("exp", ONE), "inf": INF}
EXPECTATION = "E[]"

Operators = Mapping[str, Sequence[str]]
"""Further functions, with the names of their arguments. `EXPECTATION` takes square brackets."""

# Each function that can be typed: its operation, and any arguments that come before the typed ones.
_CALLS: dict[str, tuple[str, tuple[Term, ...]]] = {
    **{name: (name, ()) for name in (*FUNCTIONS, "sech", "max", "min") if name not in ("gamma", "asin", "floor")},
    **{name: (name.lower(), ()) for name in ("Gamma", "Max", "Min")},
    **{f"T{order.value}": ("T", (order,)) for order in (ONE, TWO)},
}
FUNCTION_NAMES = (*_CALLS, *ABBREVIATIONS, "piecewise")
_PLACEHOLDERS = {name: symbol(f"<{name}>") for name in "xy"}


def parse_chain(
    text: str, symbols: Mapping[str, Term], operators: Operators, signs: Sequence[str] = (*COMPARISONS, "=")
) -> tuple[list[Term], list[str]]:
    """Formulas with comparisons between them, as in `a < b <= c`: the formulas and the signs, with `=` as `==`.

    A name in `symbols` wins over a function or a constant of that name.
    """
    formulas, links = _Parser(text, symbols, operators).chain(signs)
    if any(formula.depth > MAX_TREE_DEPTH for formula in formulas):
        raise InputError(f"{quoted(text)} is nested too deeply; flatten it")
    return formulas, links


def parse_term(text: str, symbols: Mapping[str, Term], operators: Operators | None = None) -> Term:
    return parse_chain(text, symbols, operators or {}, ())[0][0]


def chained(sides: Sequence[Term], signs: Sequence[str]) -> Term:
    links = [Term(sign, *pair) for sign, *pair in zip(signs, sides, sides[1:], strict=False)]
    return _joined("and", links) if links else sides[0]


@cache
def _template(text: str) -> Term:
    return chained(*parse_chain(text, _PLACEHOLDERS, {}))


def filled(text: str, *arguments: Term) -> Term:
    """A formula from the table of functions, at x, or at x and y."""
    values = dict(zip(_PLACEHOLDERS.values(), arguments, strict=False))

    def fill(term: Term) -> Term:
        return values.get(term) or term.with_args(*map(fill, term.args))

    return fill(_template(text))


def decimal(text: str) -> Fraction:
    exponent = text.lower().partition("e")[2].lstrip("+-0")
    if len(exponent) > 9 or abs(Decimal(text).adjusted()) > MAX_EXPONENT:
        raise InputError(f"{quoted(text)} is out of range: keep exponents within ±{MAX_EXPONENT:,}")
    return Fraction(Decimal(text))


def _joined(op: str, terms: Sequence[Term]) -> Term:
    return terms[0] if len(terms) == 1 else Term(op, *terms)


def _call(name: str, arguments: list[Term]) -> Term:
    if name == "piecewise":
        if len(arguments) % 2 == 0 or any(is_condition(term) != k % 2 for k, term in enumerate(arguments)):
            raise InputError("write piecewise(value, condition, ..., otherwise)")
        result = arguments[-1]
        for k in range(len(arguments) - 3, -1, -2):
            result = Term("if", arguments[k + 1], arguments[k], result)
        return result
    if any(map(is_condition, arguments)):
        raise InputError(f"{name} takes values, not comparisons")
    count = 2 if name.lower() in ("max", "min", "huber", "beta") else 1
    if len(arguments) < count or (len(arguments) > count and name.lower() not in ("max", "min")):
        raise InputError(f"{name} takes {'one argument' if count == 1 else 'two arguments'}, not {len(arguments)}")
    if name in ABBREVIATIONS:
        return filled(ABBREVIATIONS[name], *arguments)
    return Term(_CALLS[name][0], *_CALLS[name][1], *arguments)


class _Parser:
    def __init__(self, text: str, symbols: Mapping[str, Term], operators: Operators) -> None:
        self._text, self._symbols, self._operators = text, symbols, operators
        self._tokens = tokenize(text)
        self._position = self._depth = 0
        self._inside_bars = False

    def chain(self, signs: Sequence[str]) -> tuple[list[Term], list[str]]:
        formulas, links = self._links(signs)
        if self._next.kind != "end":
            raise self._error(f"remove {self._next.text!r}")
        return formulas, links

    def _links(self, signs: Sequence[str]) -> tuple[list[Term], list[str]]:
        formulas, links = [self._sum()], []
        while sign := self._take(*signs):
            links.append("==" if sign == "=" else sign)
            formulas.append(self._sum())
        return formulas, links

    @property
    def _next(self) -> Token:
        return self._tokens[self._position]

    def _take(self, *signs: str) -> str | None:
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
            terms.append(self._product() if sign == "+" else Term("multiply", MINUS_ONE, self._product()))
        return _joined("add", terms)

    def _product(self) -> Term:
        first, last = self._signed()
        factors, after_bars = [first], last == "bars"
        while (sign := self._take("*", "/")) or self._starts_factor():
            if sign is None:
                self._refuse_ambiguous_product(last, after_bars)
            factor, form = self._signed()
            factors.append(Term("power", factor, MINUS_ONE) if sign == "/" else factor)
            last = "divisor" if sign == "/" else form
            after_bars |= last == "bars"
        return _joined("multiply", factors)

    def _starts_factor(self) -> bool:
        token = self._next
        return token.kind in ("number", "name") or token.text == "(" or (token.text == "|" and not self._inside_bars)

    def _refuse_ambiguous_product(self, last: str, after_bars: bool) -> None:
        if self._next.kind == "number":
            raise self._error(f"put an operator before {self._next.text}")
        if last == "divisor":
            raise self._error("a/bc has two readings; write (a/b)*c or a/(b*c)")
        if last == "power":
            raise self._error("a^bc has two readings; write (a^b)*c or a^(b*c)")
        if after_bars and self._next.text == "|":
            raise self._error("the bars have two readings; write abs(...)")

    def _signed(self) -> tuple[Term, str]:
        """A factor, and its form where that makes a following juxtaposition ambiguous."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._error(f"it is nested more than {MAX_DEPTH} deep; flatten it")
        if sign := self._take("+", "-"):
            value, form = self._signed()
            value = Term("multiply", MINUS_ONE, value) if sign == "-" else value
        else:
            form = "bars" if self._next.text == "|" else "plain"
            value = self._atom()
            if self._take("^"):
                form = "plain" if self._next.text == "(" else "power"
                value = Term("power", value, self._signed()[0])
        self._depth -= 1
        return value, form

    def _atom(self) -> Term:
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
            raise self._error(f"add a value before {token.text!r}" if token.text else "it ends too soon")
        self._position += 1
        return number(decimal(token.text)) if token.kind == "number" else self._named(token.text)

    def _bracketed(self, closing: str = ")") -> list[Term]:
        outer_bars, self._inside_bars = self._inside_bars, False
        items = [chained(*self._links(COMPARISONS))]
        while self._take(","):
            items.append(chained(*self._links(COMPARISONS)))
        self._expect(closing)
        self._inside_bars = outer_bars
        return items

    def _operator(self, name: str, closing: str) -> Term:
        wanted, arguments = self._operators[name], self._bracketed(closing)
        if len(arguments) != len(wanted) or any(map(is_condition, arguments)):
            if name == EXPECTATION:
                raise self._error("E[...] holds one value; for a probability, write E[step(...)]")
            raise self._error(f"write {name}({', '.join(wanted)})")
        return Term(name, *arguments)

    def _named(self, name: str) -> Term:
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
