"""Typed text to SymPy, by a grammar of our own: nothing typed is ever executed."""

import inspect
from collections.abc import Callable, Mapping, Sequence

import sympy as sp
from sympy import Basic, Expr

from derive.errors import InputError, quoted, unknown_name
from derive.formulas import vocabulary
from derive.formulas.tokens import Token, tokenize

MAX_DEPTH = 50

RELATIONS = {"<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge, "==": sp.Eq}


Operators = Mapping[str, Callable[..., Expr]]
"""Further functions. One named `E[]` is the expectation, which takes square brackets."""

EXPECTATION = "E[]"


def parse_formula(text: str, symbols: Mapping[str, Expr], operators: Operators | None = None) -> Expr:
    """Read a formula in `symbols`. A declared name wins over a function or constant of that name."""
    (formula,) = parse_chain(text, symbols, operators, signs=())[0]
    return formula


def parse_chain(
    text: str,
    symbols: Mapping[str, Expr],
    operators: Operators | None = None,
    signs: Sequence[str] = (*RELATIONS, "="),
    parts: list[Expr] | None = None,
) -> tuple[list[Expr], list[str]]:
    """Formulas with comparisons between them, as in `a < b <= c`: the formulas and the signs, with `=` as `==`.

    `parts` collects each reciprocal, root and call as it is read, before anything can cancel it.
    """
    try:
        formulas, links = _Parser(text, symbols, operators or {}, [] if parts is None else parts).chain(signs)
    except InputError:
        raise
    except (TypeError, ValueError) as error:  # SymPy refuses to order numbers that are not real
        raise InputError(f"{quoted(text)} compares numbers that are not real; correct it") from error
    if any(formula.has(sp.nan, sp.zoo, sp.I, sp.AccumBounds) for formula in formulas):
        raise InputError(f"{quoted(text)} is not real; look for a division by 0 or a negative root")
    return formulas, links


class _Parser:
    def __init__(self, text: str, symbols: Mapping[str, Expr], operators: Operators, parts: list[Expr]) -> None:
        self._parts = parts
        self._text = text
        self._symbols = symbols
        self._operators = operators
        self._tokens = tokenize(text)
        self._position = 0
        self._depth = 0
        self._inside_bars = False

    def chain(self, signs: Sequence[str]) -> tuple[list[Expr], list[str]]:
        formulas, links = [self._sum()], []
        while sign := self._take(*signs):
            links.append("==" if sign == "=" else sign)
            formulas.append(self._sum())
        if self._next.kind != "end":
            raise self._error(f"remove {self._next.text!r}")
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

    def _noted(self, part: Expr) -> Expr:
        self._parts.append(part)
        return part

    def _comparison(self) -> Basic:
        left = self._sum()
        links = []
        while sign := self._take(*RELATIONS):
            right = self._sum()
            links.append(RELATIONS[sign](left, right))
            left = right
        return sp.And(*links) if links else left

    def _sum(self) -> Expr:
        total = self._product()
        while sign := self._take("+", "-"):
            term = self._product()
            total = vocabulary.check_size(total + term if sign == "+" else total - term)
        return total

    def _product(self) -> Expr:
        value, last = self._signed()
        after_bars = last == "bars"
        while True:
            if sign := self._take("*", "/"):
                factor, last = self._signed()
                value = value * (factor if sign == "*" else self._noted(1 / factor))
                last = "divisor" if sign == "/" else last
            elif self._starts_factor():
                self._refuse_ambiguous_product(last, after_bars)
                factor, last = self._signed()
                value *= factor
            else:
                return value
            after_bars |= last == "bars"
            vocabulary.check_size(value)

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

    def _signed(self) -> tuple[Expr, str]:
        """A factor, and its form where that makes a following juxtaposition ambiguous."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._error(f"it is nested more than {MAX_DEPTH} deep; flatten it")
        if sign := self._take("+", "-"):
            value, form = self._signed()
            value = -value if sign == "-" else value
        else:
            form = "bars" if self._next.text == "|" else "plain"
            value = self._atom()
            if self._take("^"):
                form = "plain" if self._next.text == "(" else "power"
                exponent = self._signed()[0]
                value = vocabulary.power(value, exponent)
                value = value if exponent.is_Integer and exponent > 0 else self._noted(value)
        self._depth -= 1
        return value, form

    def _atom(self) -> Expr:
        if self._take("("):
            inner = self._bracketed()
            if len(inner) > 1 or not isinstance(inner[0], Expr):
                raise self._error("brackets hold one value; a decimal takes a point, not a comma")
            return inner[0]
        if self._take("|"):
            if self._inside_bars:
                raise self._error("nested bars have two readings; write abs(...)")
            self._inside_bars = True
            value = self._sum()
            self._inside_bars = False
            self._expect("|")
            return sp.Abs(value)
        token = self._next
        if token.kind not in ("number", "name"):
            raise self._error(f"add a value before {token.text!r}" if token.text else "it ends too soon")
        self._position += 1
        return vocabulary.decimal_number(token.text) if token.kind == "number" else self._named(token.text)

    def _bracketed(self, closing: str = ")") -> list[Basic]:
        outer_bars, self._inside_bars = self._inside_bars, False
        items = [self._comparison()]
        while self._take(","):
            items.append(self._comparison())
        self._expect(closing)
        self._inside_bars = outer_bars
        return items

    def _operator(self, name: str, closing: str) -> Expr:
        operator, arguments = self._operators[name], self._bracketed(closing)
        wanted = list(inspect.signature(operator).parameters)
        if len(arguments) != len(wanted) or not all(isinstance(argument, Expr) for argument in arguments):
            if name == EXPECTATION:
                raise self._error("E[...] holds one value; for a probability, write E[step(...)]")
            raise self._error(f"write {name}({', '.join(wanted)})")
        return operator(*arguments)

    def _named(self, name: str) -> Expr:
        if name == "E" and EXPECTATION in self._operators and self._take("["):
            return self._operator(EXPECTATION, "]")
        if name in self._symbols:
            return self._symbols[name]
        if name in vocabulary.CONSTANTS:
            return vocabulary.CONSTANTS[name]
        if name in self._operators and self._take("("):
            return self._operator(name, ")")
        if name == "E" and EXPECTATION in self._operators:
            raise self._error("write E[...] with square brackets")
        if name in vocabulary.FUNCTIONS or name in self._operators:
            if not self._take("("):
                raise self._error(f"write {name}(...) with brackets")
            return self._noted(vocabulary.call(name, self._bracketed()))
        for left in self._symbols:
            if name.startswith(left) and name[len(left) :] in self._symbols:
                raise self._error(f"write {left}*{name[len(left) :]} if {name} is a product")
        if self._next.text == "(":
            raise unknown_name("function", name, [*vocabulary.FUNCTIONS, *self._operators])
        if self._symbols:
            raise unknown_name("name", name, self._symbols)
        raise self._error("write a number, such as 0.1, 1/3, 1e-4 or sqrt(5)")
