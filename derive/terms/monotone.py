"""The signs that a formula can take on a box, from the signs of its slopes.

A box gives each symbol an interval. Ball arithmetic (a midpoint with an error bound) cannot find the sign of a
difference such as φ(x)/x - Φ(-x) there, because the two sides nearly cancel and their errors do not. But if the slope
in one symbol keeps its sign, the formula lies between its values on the two faces of the box at that symbol's ends.
The signs of the slope and of the faces are found in the same way, to a limited depth. The proof checker uses this
when a plain enclosure leaves a sign open.
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from itertools import product

from flint import arb

from derive.terms.algebra import add, multiply, parts, power, simplify, subtract
from derive.terms.balls import ANY, NONZERO, Signs, enclose, signs_of_ball
from derive.terms.functions import FUNCTIONS
from derive.terms.identities import factored, is_continuous
from derive.terms.parser import filled
from derive.terms.signs import signs
from derive.terms.term import NAN, ONE, ZERO, Term


@lru_cache(maxsize=4096)
def slope_in(term: Term, name: Term) -> Term:
    """The derivative of a simplified term in a symbol; `NAN` if no rule gives it."""
    if name not in term.symbols:
        return ZERO
    if term.op in ("symbol", "signed"):
        return ONE
    slopes = [slope_in(part, name) for part in term.args]
    if term.op == "add":
        return add(*[multiply(slope) for slope in slopes])
    if term.op == "multiply":
        return add(*[multiply(slope, *term.args[:k], *term.args[k + 1 :]) for k, slope in enumerate(slopes)])
    if term.op == "power":
        base, exponent = term.args
        if name not in exponent.symbols:
            return multiply(exponent, power(base, subtract(exponent, ONE)), slopes[0])
    if term.op == "T" and term.args[0] is not ZERO:  # T(k, x) = E max(0, G + x)^k
        order, x = term.args
        return multiply(order, simplify(Term("T", subtract(order, ONE), x)), slopes[1])
    if term.op in FUNCTIONS and FUNCTIONS[term.op].slope:
        outer_slope = simplify(filled(FUNCTIONS[term.op].slope, term.args[-1]))
        return multiply(outer_slope, slopes[0])
    return NAN


def _signs_by_factors(term: Term, balls: Mapping[Term, arb]) -> Signs:
    """The signs of a term with its symbols in these balls, from the signs of each of its factors."""
    factors = parts("multiply", factored(term))
    each = [signs(factor) & signs_of_ball(enclose(factor, balls)) for factor in factors]
    return frozenset(map(math.prod, product(*each)))


def _has_both_signs(found: Signs) -> bool:
    return found >= NONZERO


def signs_by_slopes(term: Term, box: Mapping[Term, tuple[Term, Term]], depth: int = 3) -> Signs:
    """The signs, among -1, 0 and 1, that a simplified term may take on a box of lower and upper ends."""
    balls = {name: enclose(lower).union(enclose(upper)) for name, (lower, upper) in box.items()}
    if term.symbols - box.keys() or not is_continuous(term):
        return ANY
    whole = enclose(term, balls)
    if not whole.is_finite():
        return ANY
    found = signs_of_ball(whole) & _signs_by_factors(term, balls)
    for name in box:
        if depth == 0 or len(found) <= 1:
            break
        if name not in term.symbols:
            continue
        of_slope = signs_by_slopes(slope_in(term, name), box, depth - 1)
        if _has_both_signs(of_slope):
            continue
        at_lower, at_upper = (signs_by_slopes(simplify(term, {name: end}), box, depth - 1) for end in box[name])
        on_faces = at_lower | at_upper
        if not _has_both_signs(on_faces):
            found &= on_faces
    return found or ANY
