"""Turns the text of a formula, or its tree, into a SymPy expression, within limits on the size of its numbers.

Text is first parsed into a `Term`, a plain tree in which nothing is simplified, and `to_sympy` then builds the SymPy
expression that derivations work on. SymPy computes with exact numbers as it builds, so an input such as 9^9^9^9 would
never finish: the size of each number is checked before the next operation. A part that is not real, such as 1/0 or
sqrt(-1), raises `NotReal`.
"""

import math
from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import Any

import sympy as sp
from sympy import Basic, Expr

from derive.errors import InputError, quoted
from derive.formulas import special
from derive.formulas.spelling import plain
from derive.formulas.stable import with_distribution_functions
from derive.formulas.trees import SYMPY_FUNCTIONS, guarded, is_constant, sealed, term_of
from derive.terms.algebra import Simplifier
from derive.terms.balls import enclose_to
from derive.terms.existence import Existence
from derive.terms.parser import MAX_EXPONENT, Operators, parse_term
from derive.terms.precision import magnitude_bits
from derive.terms.term import FALSE, Term, symbol

# The longest numerator or denominator. 10^MAX_EXPONENT has 3.3·MAX_EXPONENT bits, so a product of two such fits.
_MAX_BITS = 8 * MAX_EXPONENT
_FLOAT_BITS = 900  # a number between 2^-900 and 2^900 is safely within the range of a float
_ATOMS = {"pi": sp.pi, "catalan": sp.Catalan, "inf": sp.oo, "nan": sp.nan, "true": sp.true, "false": sp.false}
_FUNCTIONS = SYMPY_FUNCTIONS | {f.operation: f for f in (*special.Tabled.__subclasses__(), special.T, special.step)}
_CHEAP_AT_ANY_SIZE = {"log", "abs", "sign", "step", "atan", "max", "min", "<", "<=", ">", ">=", "==", "and"}


class NotReal(InputError):
    """A formula, or some part of it, has no real value."""

    def __init__(self, text: object = None) -> None:
        subject = "the formula" if text is None else quoted(text)
        super().__init__(f"{subject} is not real; look for a division by 0 or a negative root")


def _decades(value: Basic) -> float:
    """About log10 of a number's size; 0 for anything else, and for what may be 0."""
    if not is_constant(value) or value == 0:
        return 0
    if value.is_Rational:
        return math.log10(abs(value.p)) - math.log10(value.q)
    ball = enclose_to(term_of(value), 20, 32)  # a rough interval is enough: 20 bits, with 32 more for cancellation
    if not ball.is_finite() or ball.contains(0):
        return 0
    bits = magnitude_bits(ball)
    if abs(bits) > _FLOAT_BITS:
        return bits * math.log10(2)
    return math.log10(abs(float(ball)))


def _longest(value: Basic) -> int:
    """The number of bits in the longest numerator or denominator in an expression."""
    lengths = (int(max(abs(rational.p), rational.q)).bit_length() for rational in value.atoms(sp.Rational))
    return max(lengths, default=0)


def check_size(value: Expr) -> Expr:
    """Refuse a number so long or large that the next operation on it might never end."""
    if _longest(value) > _MAX_BITS or abs(_decades(value)) > MAX_EXPONENT + 1:
        raise InputError(f"a number is out of range: keep it between 1e-{MAX_EXPONENT} and 1e{MAX_EXPONENT}")
    return value


def _is_above(value: Basic, limit: float) -> bool:
    """Whether an expression is a number whose absolute value is, by a rough estimate, above the limit."""
    return is_constant(value) and _decades(value) > math.log10(limit)


def _power(base: Expr, exponent: Expr) -> Expr:
    """base^exponent, unless the exponent or the result would be too large."""
    base_bits = max(_longest(base) - 1, 1)
    largest_exponent = min(MAX_EXPONENT, _MAX_BITS / base_bits)
    if exponent != 0 and _is_above(exponent, largest_exponent):
        raise InputError(f"a power is too large: keep exponents and results within 1e±{MAX_EXPONENT}")
    return special.exact_power(base, exponent)


def to_sympy(
    term: Term, symbols: Mapping[Term, Expr] = {}, operators: Mapping[str, Callable[..., Expr]] = {}, seal: bool = False
) -> Any:
    """A term as a SymPy expression. SymPy simplifies what it is given, so the result may exist where the term does not.

    `symbols` has an expression for each symbol, and for any other part that is known already. `operators` builds any
    further operations, by name.

    `seal` prepares the formula for a derivation, in two ways. Each irrational number is wrapped as a `Sealed` atom,
    whose sign is proved, because SymPy would guess that sign in floating point. And forms such as (1 + erf(x/√2))/2 are
    written as the normal distribution function Φ.
    """
    existence = Existence(Simplifier())

    def cases(node: Term) -> Expr:
        """Nested `if` terms as one Piecewise. A branch that is never taken is not built, as it may not be real."""
        pairs = []
        while node.op == "if":
            condition, chosen, otherwise = node.args
            test = build(condition)
            if test is sp.true:
                node = chosen
                break
            if test is not sp.false:
                pairs.append((build(chosen), test))
            node = otherwise
        return sp.Piecewise(*pairs, (build(node), True))

    def operate(node: Term) -> Basic:
        """A node's operation on its built arguments, with the sizes of the numbers checked."""
        if node.op == "if":
            return cases(node)
        arguments = list(map(build, node.args))
        if node.op in operators:
            return operators[node.op](*arguments)
        if node.op in ("add", "multiply"):
            return reduce(lambda total, part: check_size(_FUNCTIONS[node.op](total, part)), arguments)
        if node.op not in (*_CHEAP_AT_ANY_SIZE, "power") and any(_is_above(x, MAX_EXPONENT) for x in arguments):
            raise InputError(f"an argument of {node.op} is too large: keep it within ±{MAX_EXPONENT:,}")
        if node.op not in _FUNCTIONS:
            raise InputError(f"{node.op} cannot be part of a typed formula; write it without")
        if node.op == "power":
            result = _power(*arguments)
        else:
            result = guarded(_FUNCTIONS[node.op], *arguments)  # a plain call, but with signs proved and not guessed
        check_size(result)
        if not node.symbols and existence.of(node) is FALSE:
            raise NotReal
        return result

    @cache
    def build(node: Term) -> Basic:
        """The expression for a node, which must be real."""
        if node.op == "number":
            return sp.Rational(*node.value.as_integer_ratio())
        if node in symbols:
            return symbols[node]
        if not node.args:
            return _ATOMS[node.op]
        try:
            result = operate(node)
        except InputError:
            raise
        except (TypeError, ValueError) as error:  # SymPy refuses to order numbers that are not real
            raise NotReal from error
        if result.has(sp.nan, sp.zoo, sp.I, sp.AccumBounds):
            raise NotReal
        return result

    expression = build(term)
    if seal:
        return sealed(with_distribution_functions(expression))
    return expression


def read_formula(
    text: str, symbols: Mapping[str, Expr], operators: Operators | None = None
) -> tuple[Term, dict[Term, Expr]]:
    """Parse a formula's text. Return its term, and the SymPy expression for each symbol that the term may use."""
    terms = {name: symbol(name) for name in symbols}
    term = parse_term(plain(text, terms, operators or ()), terms, operators)
    meanings = {terms[name]: value for name, value in symbols.items()}
    return term, meanings


def parse_formula(text: str, symbols: Mapping[str, Expr]) -> Expr:
    """Read a formula in `symbols`. A declared name wins over a function or constant of that name."""
    try:
        return to_sympy(*read_formula(text, symbols))
    except NotReal:
        raise NotReal(text) from None
