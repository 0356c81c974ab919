"""Signs on a box from slopes, for a gap such as φ(x)/x - Φ(-x), whose sides share a tail that balls cannot cancel."""

import math
from collections.abc import Mapping
from functools import lru_cache
from itertools import product

from derive.terms.algebra import add, multiply, parts, power, simplify, subtract
from derive.terms.balls import ANY, NONZERO, Signs, enclose, signs_of_ball
from derive.terms.functions import FUNCTIONS
from derive.terms.identities import factored, is_continuous
from derive.terms.parser import filled
from derive.terms.signs import signs
from derive.terms.term import NAN, ONE, ZERO, Term


@lru_cache(maxsize=4096)
def _slope(term: Term, name: Term) -> Term:
    if name not in term.symbols or term.op in ("symbol", "signed"):
        return ONE if name in term.symbols else ZERO
    slopes, last = [_slope(part, name) for part in term.args], term.args[-1]
    if term.op in ("add", "multiply"):
        others = ((*term.args[:k], *term.args[k + 1 :]) if term.op == "multiply" else () for k in range(len(slopes)))
        return add(*[multiply(slope, *rest) for slope, rest in zip(slopes, others, strict=True)])
    if term.op == "power" and name not in last.symbols:
        return multiply(last, power(term.args[0], subtract(last, ONE)), slopes[0])
    known = FUNCTIONS[term.op].slope if term.op in FUNCTIONS else ""
    return multiply(simplify(filled(known, last)), slopes[0]) if known else NAN


def signs_by_slopes(term: Term, box: Mapping[Term, tuple[Term, Term]], depth: int = 3) -> Signs:
    """The signs of a simplified term. Where its slope has one sign, it lies between its values on two faces."""
    balls = {name: enclose(lower).union(enclose(upper)) for name, (lower, upper) in box.items()}
    if term.symbols - box.keys() or not (is_continuous(term) and (whole := enclose(term, balls)).is_finite()):
        return ANY
    each = (signs(factor) & signs_of_ball(enclose(factor, balls)) for factor in parts("multiply", factored(term)))
    found = signs_of_ball(whole) & frozenset(map(math.prod, product(*each)))
    for name in (name for name in box if depth and name in term.symbols):
        if len(found) > 1 and not signs_by_slopes(_slope(term, name), box, depth - 1) >= NONZERO:
            low, high = (signs_by_slopes(simplify(term, {name: end}), box, depth - 1) for end in box[name])
            found &= ANY if low | high >= NONZERO else low | high
    return found or ANY
