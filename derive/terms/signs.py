"""The signs that a `Term` (a formula's tree) can take wherever it has a value, as a subset of {-1, 0, 1}.

The exact algebra asks for them before it uses a rule such as |x| = x, and the proof checker before it does any
numerical work. The signs come from the term's structure: a sum of positive terms is positive, an even power is not
negative, and so on. A symbol may have any sign unless it is wrapped in a `signed` node, whose `value` lists its signs.
A constant whose structure does not decide, such as π - 3, is evaluated in interval arithmetic (Arb's). The answer may
include a sign that never occurs, but never lacks one that does.
"""

import math
from collections.abc import Callable
from functools import lru_cache, reduce
from itertools import product

from derive.terms.balls import ANY, NEGATIVE, NONNEGATIVE, NULL, POSITIVE, Signs, enclose_to, signs_of_ball
from derive.terms.functions import FUNCTIONS
from derive.terms.term import MINUS_ONE, ONE, Term

_QUICK_BITS = 1024  # the most extra precision that is spent on a constant
# The sign of a product, a maximum or a minimum, from the signs of its two arguments.
_COMBINED: dict[str, Callable[[tuple[int, int]], int]] = {"multiply": math.prod, "max": max, "min": min}
_SIGN_OF_MARK = {"-": -1, "0": 0, "+": 1}


def signs_of_sum(left: Signs, right: Signs) -> Signs:
    """The signs of a sum of two terms that have these signs."""
    found = set()
    for first, second in product(left, right):
        if first * second < 0:
            return ANY
        found.add(first if first != 0 else second)
    return frozenset(found)


def _of_power(base: Term, exponent: Term) -> Signs:
    """The signs of base^exponent."""
    of_base = signs(base)
    if exponent.op != "number":
        if of_base == POSITIVE:
            return POSITIVE
        return NONNEGATIVE if of_base <= NONNEGATIVE else ANY
    if exponent.value == 0:
        return POSITIVE
    is_odd = exponent.value.denominator == 1 and exponent.value % 2 == 1
    found = of_base if is_odd else frozenset(map(abs, of_base))
    if exponent.value > 0:
        return found
    return (found - NULL) or ANY  # a negative power is never 0


def _is_one_minus_decay(total: Term) -> bool:
    """Whether a sum is 1 - exp(x) with x < 0, which is positive."""
    if len(total.args) != 2 or ONE not in total.args:
        return False
    for part in total.args:
        is_subtracted = part.op == "multiply" and part.args[:-1] == (MINUS_ONE,)
        if is_subtracted:
            subtracted = part.args[-1]
            return subtracted.op == "exp" and signs(*subtracted.args) == NEGATIVE
    return False


def _structural(term: Term) -> Signs:
    """The signs of a term that follow from those of its arguments."""
    inner = list(map(signs, term.args))
    match term.op:
        case "signed":
            return frozenset(term.value)
        case "inf" | "T":  # T is a truncated moment, E max(0, G + a)^k
            return POSITIVE
        case "add":
            return POSITIVE if _is_one_minus_decay(term) else reduce(signs_of_sum, inner)
        case "multiply" | "max" | "min":
            combine = _COMBINED[term.op]
            return reduce(lambda left, right: frozenset(map(combine, product(left, right))), inner)
        case "power":
            return _of_power(*term.args)
        case "if":
            _, if_true, if_false = inner
            return if_true | if_false
        case "abs":
            return frozenset(map(abs, inner[0]))
        case "step":
            return frozenset(max(sign, 0) for sign in inner[0])
        case "gamma" if inner[0] == POSITIVE:
            return POSITIVE
        case "log" if term.args[0].op == "add" and ONE in term.args[0].args:  # log(1 + x) has the sign of x
            return reduce(signs_of_sum, [signs(part) for part in term.args[0].args if part is not ONE], NULL)
    if term.op not in FUNCTIONS:
        return ANY
    listed = FUNCTIONS[term.op].signs
    if listed == "same":
        return inner[0]
    return frozenset(_SIGN_OF_MARK[mark] for mark in listed)


@lru_cache(maxsize=65536)
def signs(term: Term) -> Signs:
    """The signs that a simplified term can take. Where it does not exist, the answer means nothing."""
    if term.op == "number":
        if term.value == 0:
            return NULL
        return POSITIVE if term.value > 0 else NEGATIVE
    found = _structural(term)
    if len(found) > 1 and not term.symbols:
        found &= signs_of_ball(enclose_to(term, 2, _QUICK_BITS))  # two correct bits are enough for a sign
        return found or ANY
    return found
