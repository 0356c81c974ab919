"""The signs that a term can take wherever it exists, from its structure and, for a constant, from Arb."""

import math
from collections.abc import Callable
from functools import lru_cache, reduce
from itertools import product

from derive.terms.balls import ANY, NEGATIVE, NONNEGATIVE, NULL, POSITIVE, Signs, enclose_to, signs_of_ball
from derive.terms.functions import FUNCTIONS
from derive.terms.term import MINUS_ONE, ONE, Term

_QUICK_BITS = 1024
_COMBINED: dict[str, Callable[[tuple[int, int]], int]] = {"multiply": math.prod, "max": max, "min": min}


def _of_sum(left: Signs, right: Signs) -> Signs:
    return frozenset().union(*(ANY if a * b < 0 else {a or b} for a, b in product(left, right)))


def _of_power(base: Term, exponent: Term) -> Signs:
    if exponent.op != "number":
        return POSITIVE if signs(base) == POSITIVE else NONNEGATIVE if signs(base) <= NONNEGATIVE else ANY
    is_odd = exponent.value.denominator == 1 and exponent.value % 2 == 1
    found = frozenset(sign if is_odd else abs(sign) for sign in signs(base))
    return found if exponent.value > 0 else found - NULL or ANY if exponent.value else POSITIVE


def _structural(term: Term) -> Signs:
    inner = list(map(signs, term.args))
    match term.op:
        case "signed":
            return frozenset(term.value)
        case "inf" | "T":
            return POSITIVE
        case "add":
            taken = [x.args[1] for x in term.args if x.op == "multiply" and x.args[:-1] == (MINUS_ONE,)]
            is_gap = len(term.args) == 2 and ONE in term.args and taken and taken[0].op == "exp"  # 1 - exp(x)
            return POSITIVE if is_gap and signs(*taken[0].args) == NEGATIVE else reduce(_of_sum, inner)
        case "multiply" | "max" | "min":
            return reduce(lambda left, right: frozenset(map(_COMBINED[term.op], product(left, right))), inner)
        case "power":
            return _of_power(*term.args)
        case "if":
            return inner[1] | inner[2]
        case "abs" | "step":
            return frozenset(abs(sign) if term.op == "abs" else max(sign, 0) for sign in inner[0])
        case "gamma" if inner[0] == POSITIVE:
            return POSITIVE
        case "log" if term.args[0].op == "add" and ONE in term.args[0].args:
            return reduce(_of_sum, [signs(part) for part in term.args[0].args if part is not ONE], NULL)
    listed = FUNCTIONS[term.op].signs if term.op in FUNCTIONS else "-0+"
    return inner[0] if listed == "same" else frozenset("-0+".index(sign) - 1 for sign in listed)


@lru_cache(maxsize=65536)
def signs(term: Term) -> Signs:
    """The term must be simplified. Where it does not exist, the answer means nothing."""
    if term.op == "number":
        return frozenset([(term.value > 0) - (term.value < 0)])
    found = _structural(term)
    if len(found) > 1 and not term.symbols:
        return found & signs_of_ball(enclose_to(term, 2, _QUICK_BITS)) or ANY
    return found
