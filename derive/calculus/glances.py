"""Two quick looks at the sign of a formula, which settle most questions before SymPy is asked.

`signs_in_form` reads the signs off the formula's form: with a and b positive, a·(1 + b)² is positive. `signs_at_points`
evaluates the formula at a few points with Arb. A sign that it finds there does occur, so no rewriting could show that
the formula never has it.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache

import sympy as sp
from sympy import Expr, Symbol

from derive.errors import InputError
from derive.formulas.declared import Declared
from derive.formulas.integral import GaussianIntegral
from derive.formulas.listed import Entries, rational_sign
from derive.formulas.trees import converter, declared_signs
from derive.terms.balls import POSITIVE, Signs, enclose_to, signs_of_ball
from derive.terms.signs import signs_of_sum
from derive.terms.term import Term, number

# The sizes that the symbols take in turn. They are unlike, so that a difference of two symbols changes its sign.
_SIZES = (Fraction(3, 7), Fraction(31, 11), Fraction(1, 13), Fraction(23, 19), Fraction(101, 17))
_BITS = 128


@lru_cache(maxsize=16384)
def signs_in_form(formula: Expr) -> Signs | None:
    """The signs that a sum, product or power of symbols may have. It is None unless the formula is plainly real."""
    if formula.is_Rational:
        return frozenset({rational_sign(formula)})
    if formula.is_Symbol:
        return declared_signs(formula) if formula.is_real else None
    if not (formula.is_Add or formula.is_Mul or formula.is_Pow):
        return None
    parts = []
    for argument in formula.args:
        own = signs_in_form(argument)
        if own is None:
            return None
        parts.append(own)
    if formula.is_Pow:
        return _signs_of_power(parts[0], formula.exp)
    signs = parts[0]
    for own in parts[1:]:
        if formula.is_Mul:
            signs = frozenset(first * second for first in signs for second in own)
        else:
            signs = signs_of_sum(signs, own)
    return signs


def _signs_of_power(base: Signs, exponent: Expr) -> Signs | None:
    if base == POSITIVE:
        return POSITIVE
    if not exponent.is_Rational or (exponent.p < 0 and 0 in base):
        return None
    if exponent.is_Integer:
        return base if exponent.p % 2 else frozenset(map(abs, base))
    return None if -1 in base else base


def signs_at_points(formula: Expr) -> Iterator[int]:
    """The formula's signs at a few points of its symbols' domains, wherever it is proved to be positive or negative."""
    if formula.has(GaussianIntegral, Entries):  # these would need a compiled program
        return
    symbols = sorted(formula.free_symbols, key=lambda symbol: symbol.name)
    for turn in range(len(_SIZES)):
        point = {}
        for place, symbol in enumerate(symbols):
            value = _value(symbol, turn + place)
            if value is None:
                return
            point[symbol] = value
        try:
            term = converter(point.__getitem__)(formula)
        except InputError:
            return
        signs = signs_of_ball(enclose_to(term, 2, _BITS))
        if signs in ({-1}, {1}):
            yield min(signs)


def _value(symbol: Symbol, turn: int) -> Term | None:
    """A number that the symbol may take, which changes with the turn. It is None if the domain is not a plain one."""
    size = _SIZES[turn % len(_SIZES)]
    if symbol.is_integer:
        return None
    lower = sp.S.Zero if symbol.is_extended_nonnegative else -sp.oo
    upper = sp.S.Zero if symbol.is_extended_nonpositive else sp.oo
    if isinstance(symbol, Declared):
        lower = symbol.domain.start
        upper = symbol.domain.end
    finite = [end for end in (lower, upper) if not end.is_infinite]
    if not all(end.is_Rational for end in finite):
        return None
    ends = [Fraction(end.p, end.q) for end in finite]
    if len(ends) == 2:
        return number((ends[0] + ends[1] * size) / (1 + size))
    if not ends:
        return number(size * (-1) ** turn)
    return number(ends[0] - size if lower.is_infinite else ends[0] + size)
