"""Exact tests of whether a formula is 0, or keeps its sign right up to the edges of a box.

Interval arithmetic (Arb's) can never show that a value is exactly 0: an interval round 0 contains both signs, however
many digits it has. So the proof checker turns to exact algebra for a claim such as `error <= 1/2` at a point where the
two sides are equal. A `Term` (a formula's tree) is multiplied out into a sum of monomials, with each function in one
standard spelling (`expand`), and its denominators are cleared (`_numerator`). For example, Φ(-x) is spelled 1 - Φ(x),
so nothing is left of Φ(x) + Φ(-x) - 1. If nothing is left, the term is 0. If something is left, nothing follows: these
tests can fail to prove an identity, but never prove a false one.

"Simplified" means as `derive.terms.algebra` leaves a term. Sets of signs are subsets of {-1, 0, 1}, and a box gives
each symbol an interval. φ and Φ are the standard normal density and distribution function.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from itertools import product

from flint import arb, fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from derive.terms import algebra
from derive.terms.algebra import add, apply, as_power, call, multiply, parts, power, signed, simplify, split, subtract
from derive.terms.balls import ANY, NULL, POSITIVE, Signs, enclose, enclose_to, signs_of_ball
from derive.terms.functions import FUNCTIONS, JUMPS
from derive.terms.parser import filled
from derive.terms.precision import at_precision
from derive.terms.signs import signs
from derive.terms.term import (
    FALSE,
    HALF,
    INF,
    MINUS_INF,
    MINUS_ONE,
    NAN,
    ONE,
    PI,
    TRUE,
    TWO,
    ZERO,
    Term,
    number,
    symbol,
)

# Limits on the work. Beyond them, the answer is "not shown".
_MOST_TERMS = 3000  # in a product that is multiplied out
_MOST_POWER = 60  # of a sum that is multiplied out
_MOST_DENOMINATORS = 30
_MOST_SIZE = 20_000  # the nodes of a term that is tested for 0
_SMALL_SIZE = 150  # the nodes of a term whose signs on a box are sought
_POLYNOMIAL_POWERS = range(99)  # in factoring, any other power counts as a variable of its own

_SAMPLE_BITS = 128  # the precision of the quick numerical test that a term is not 0

# The functions that are written in other ones, so that more can cancel.
_DEFINITIONS = {
    "erfc": "1 - erf(x)",
    "tan": "sin(x)/cos(x)",
    "sinh": "(exp(x) - exp(-x))/2",
    "cosh": "(exp(x) + exp(-x))/2",
    "phi": FUNCTIONS["phi"].definition,
}
_AT_ARCTANGENT = {"sin": "x/sqrt(1 + x^2)", "cos": "1/sqrt(1 + x^2)"}


class _CannotExpand(Exception):
    """A term is too large, or too deeply nested, to be multiplied out."""


def _times(*factors: Term) -> Term:
    """The product of expanded terms, multiplied out."""
    total = ONE
    for factor in factors:
        left = parts("add", total)
        right = parts("add", factor)
        if len(left) * len(right) > _MOST_TERMS:
            raise _CannotExpand
        total = add(*[_opened(multiply(a, b)) for a, b in product(left, right)])
    return total


def _opened(monomial: Term) -> Term:
    """A monomial with any sum to a power of 1 or more multiplied out, and with cos² as 1 - sin²."""
    if monomial.op == "add":
        return monomial
    factors = parts("multiply", monomial)
    for factor in factors:
        base, exponent = as_power(factor)
        if base.op not in ("add", "cos") or exponent.op != "number":
            continue
        step = 1 if base.op == "add" else 2  # base^step is what can be written as a sum
        count, remainder = divmod(exponent.value, step)
        if count < 1:
            continue
        if count > _MOST_POWER:
            raise _CannotExpand
        if base.op == "add":
            as_sum = base
        else:
            as_sum = subtract(ONE, power(call("sin", *base.args), TWO))
        others = [other for other in factors if other is not factor]
        rest = multiply(*others, power(base, number(remainder)))
        return _times(rest, *[as_sum] * count)
    return monomial


def _integral(factor: Term, position: Term, scale: Term, z: Term, lower: Term, upper: Term) -> Term:
    """Write ∫ factor·φ(position) dz as a sum of constants times "formal integrals" of monomials.

    A formal integral is only a label, so that equal ones can cancel, and is never evaluated. The integral is first
    written as the mean of itself and its mirror image under z → -z. In that way an odd integrand cancels, as in ∫
    z·φ(z) dz over the whole line.
    """
    half = multiply(HALF, factor, call("phi", position))
    is_z_reused = any(inner.args[3] is z for inner in half.find("integral"))  # as a nested integral's variable
    if is_z_reused:
        raise _CannotExpand
    mirrored = simplify(half, {z: multiply(MINUS_ONE, z)})
    halves = (
        (half, lower, upper),
        (mirrored, multiply(MINUS_ONE, upper), multiply(MINUS_ONE, lower)),
    )
    terms = []
    for integrand, start, end in halves:
        for term in parts("add", expand(integrand)):
            varying = [part for part in parts("multiply", term) if z in part.symbols]
            constant = [part for part in parts("multiply", term) if part not in varying]
            formal = Term("formal integral", multiply(*varying), ONE, ONE, z, start, end)
            terms.append(multiply(*constant, _if_known(formal)))
    return add(*terms)


def _if_known(formal: Term) -> Term:
    """√(2π) for the formal integral of exp(-z²/2) over the whole line. Any other stays as it is."""
    integrand, _, _, z, lower, upper = formal.args
    is_gaussian = integrand is call("exp", multiply(MINUS_ONE, HALF, power(z, TWO)))
    if is_gaussian and lower is MINUS_INF and upper is INF:
        return power(multiply(TWO, PI), HALF)
    return formal


def _logarithm(x: Term) -> Term:
    """log(x), split over the primes of a number, over positive factors, and over a power of a positive base."""
    if x.op == "number":
        return add(*[multiply(number(k), Term("log", number(prime))) for prime, k in algebra.prime_powers(x.value)])
    if x.op == "multiply" and all(signs(factor) == POSITIVE for factor in x.args):
        return add(*[expand(call("log", factor)) for factor in x.args])
    if x.op == "power":
        base, exponent = x.args
        if signs(base) == POSITIVE:
            return _times(exponent, expand(call("log", base)))
    return Term("log", x)


def _truncated_moment(order: int, x: Term) -> Term:
    """T(order, x) = E max(0, G + x)^order for a standard normal G, in its density φ and distribution function Φ."""
    previous = expand(call("phi", x))
    current = expand(call("Phi", x))
    for k in range(order):
        previous, current = current, add(_times(x, current), multiply(number(max(k, 1)), previous))
    return current


@lru_cache(maxsize=16384)
def expand(term: Term) -> Term:
    """A simplified term as a sum of products, in which f(x) and f(-x) are written alike. It is not for evaluation."""
    op = term.op
    if op in ("formal integral", "diff"):
        return term
    if op == "integral":
        factor, position, scale, z, lower, upper = term.args
        return _integral(factor, position, scale, z, expand(lower), expand(upper))
    arguments = list(map(expand, term.args))
    if op == "add":
        return add(*arguments)
    if op == "multiply":
        return _times(*arguments)
    rebuilt = apply(term, arguments)
    if rebuilt.op != op:
        return expand(rebuilt)
    if not rebuilt.args:
        return rebuilt
    *leading, x = rebuilt.args  # x is a function's argument, or a power's exponent
    if op == "T":
        return _truncated_moment(int(arguments[0].value), x)
    if op in ("exp", "power") and x.op == "add":
        has_positive_base = op == "exp" or signs(leading[0]) == POSITIVE
        if has_positive_base:  # b^(u + v) = b^u·b^v
            return _times(*[expand(apply(rebuilt, [*leading, part])) for part in x.args])
    if op in _AT_ARCTANGENT and x.op == "atan":
        return expand(simplify(filled(_AT_ARCTANGENT[op], *x.args)))
    if op in _DEFINITIONS:
        return expand(simplify(filled(_DEFINITIONS[op], x)))
    if op in FUNCTIONS and FUNCTIONS[op].opposite and algebra.looks_negative(x):
        return expand(simplify(filled(FUNCTIONS[op].opposite, multiply(MINUS_ONE, x))))
    if op == "log":
        return _logarithm(x)
    return _opened(rebuilt)


def _next_denominator(total: Term) -> Term | None:
    """The largest sum by which an expanded term divides, to the highest power at which it does; or None."""
    divisors: dict[Term, Fraction] = {}
    for monomial in parts("add", total):
        for base, exponent in map(as_power, parts("multiply", monomial)):
            if base.op == "add" and exponent.op == "number" and exponent.value < 0:
                divisors[base] = max(-exponent.value, divisors.get(base, Fraction(0)))
    if not divisors:
        return None
    largest = min(divisors, key=lambda base: (-base.size, -divisors[base], base.key))
    return Term("power", largest, number(divisors[largest]))


def _numerator(term: Term) -> tuple[Term, Term]:
    """Clear the sums from a term's denominators. Return the expanded numerator, and the multiplier, which is never 0.

    For 1/(1 + x) - 1 these are -x and 1 + x.
    """
    total = expand(term)
    factor = ONE
    for _ in range(_MOST_DENOMINATORS):
        clearing = _next_denominator(total)
        if clearing is None:
            return total, factor
        total = add(*[_opened(multiply(monomial, clearing)) for monomial in parts("add", total)])
        factor = multiply(factor, clearing)
    raise _CannotExpand


def _is_nonzero_at_sample(term: Term) -> bool:
    """Whether a term is proved not to be 0 at one arbitrary point.

    Each symbol gets a sign that it may have, and a size between 1000/2719 and 2000/2719 that comes from its hash. The
    numbers mean nothing. They only make it unlikely that the point is a zero by accident.
    """
    sides = {node.args[0]: max(node.value) or -1 for node in term.find("signed")}
    sample = {name: arb(sides.get(name, 1) * (1000 + name.key % 1000)) / 2719 for name in term.symbols}
    return bool(at_precision(_SAMPLE_BITS, lambda: enclose(term, sample)) != 0)


@lru_cache(maxsize=4096)
def is_zero(term: Term) -> bool:
    """Whether a simplified term is shown to be 0 wherever it exists and is finite."""
    if term is ZERO:
        return True
    if term.size > _MOST_SIZE or 0 not in signs(term):
        return False
    if _is_nonzero_at_sample(term):  # as most terms are, and this is much quicker than the algebra
        return False
    try:
        numerator, _ = _numerator(term)
    except _CannotExpand:
        return False
    return numerator is ZERO


def sign_of(constant: Term, most_bits: int = 2**17) -> int | None:
    """The sign of a simplified constant, or None if neither algebra nor Arb's ball arithmetic can tell."""
    found = signs(constant)
    if len(found) > 1 and constant is not NAN:
        if is_zero(constant):
            return 0
        found = signs_of_ball(enclose_to(constant, 2, most_bits))
    return min(found) if len(found) == 1 else None


def truth(condition: Term, leaf: Callable[[Term], bool | None]) -> bool | None:
    """Whether a simplified condition holds, or None if that is unknown. `leaf` decides each single comparison."""
    if condition.op not in ("and", "or"):
        if condition.args:
            return leaf(condition)
        return {TRUE: True, FALSE: False}.get(condition)
    deciding = condition.op == "or"  # one true part decides an `or`, and one false part an `and`
    found = set()
    for part in condition.args:
        found.add(truth(part, leaf))
        if deciding in found:
            return deciding
    return None if None in found else not deciding


def is_true(condition: Term) -> bool:
    """Whether a simplified condition on constants is proved."""

    def is_proved(leaf: Term) -> bool:
        return leaf.op == "holds" and sign_of(leaf.args[0]) in leaf.value

    return bool(truth(condition, is_proved))


def _degrees(monomial: Term, variables: dict[Term, int]) -> dict[int, int]:
    """The degree of a monomial in each variable, by the variable's number. New variables are added to `variables`."""
    degrees = {}
    for part in parts("multiply", monomial):
        if part is ONE:
            continue
        base, exponent = as_power(part)
        if exponent.op == "number" and exponent.value in _POLYNOMIAL_POWERS:
            variable = base
            degree = int(exponent.value)
        else:
            variable = power(base, exponent)
            degree = 1
        place = variables.setdefault(variable, len(variables))
        degrees[place] = degree
    return degrees


def _as_polynomial(total: Term) -> tuple[fmpq_mpoly, list[Term]]:
    """An expanded term as FLINT's polynomial, and the calls, roots and symbols that its variables stand for."""
    variables: dict[Term, int] = {}
    monomials = [(weight, _degrees(rest, variables)) for weight, rest in map(split, parts("add", total))]
    ring = fmpq_mpoly_ctx.get(("x", max(len(variables), 1)))
    coefficients = {}
    for weight, degrees in monomials:
        exponents = tuple(degrees.get(place, 0) for place in range(ring.nvars()))
        coefficients[exponents] = fmpq(*weight.as_integer_ratio())
    return ring.from_dict(coefficients), list(variables)


def _from_polynomial(polynomial: fmpq_mpoly, variables: list[Term]) -> Term:
    """FLINT's polynomial as a term, times a positive number that makes its coefficients whole."""
    scale = math.prod(coefficient.q for coefficient in polynomial.coeffs())
    monomials = []
    for exponents, coefficient in polynomial.terms():
        powers = [power(variable, number(int(k))) for variable, k in zip(variables, exponents, strict=False)]
        monomials.append(multiply(number(int(coefficient * scale)), *powers))
    return add(*monomials)


@lru_cache(maxsize=4096)
def factored(term: Term) -> Term:
    """A product that has the same sign as a simplified term, though perhaps not the same value.

    Its factors are polynomials in the term's symbols, function calls and roots. For x·exp(y) - x they are x and exp(y)
    - 1. A term that is too large to multiply out is returned as it is.
    """
    try:
        numerator, cleared = _numerator(term)
    except _CannotExpand:
        return term
    polynomial, variables = _as_polynomial(numerator)
    content, factors = polynomial.factor()
    if content == 0:
        side = ZERO
    else:
        side = ONE if content > 0 else MINUS_ONE
    powers = [Term("power", _from_polynomial(factor, variables), number(int(count))) for factor, count in factors]
    return Term("multiply", side, cleared, *powers)


def is_continuous(term: Term) -> bool:
    """Whether a term is shown to be continuous wherever it exists. A large term is not looked at."""
    if term.size > _SMALL_SIZE or term.find(*JUMPS, "if", "diff", "integral", "inf"):
        return False
    for node in term.find("power"):
        base, exponent = node.args
        if exponent.symbols and signs(base) != POSITIVE:  # 0^x jumps at x = 0
            return False
    return True


def _point_between(name: Term, lower: Term, upper: Term) -> Term:
    """(lower + upper·u)/(1 + u) for a new positive symbol u. It takes every value strictly between the two ends."""
    u = signed(symbol(f"<{name.value}>"), POSITIVE)
    return multiply(add(lower, multiply(upper, u)), power(add(ONE, u), MINUS_ONE))


def signs_on(term: Term, box: Mapping[Term, tuple[Term, Term]]) -> Signs:
    """The signs that a simplified term can take on a box, where it exists. 0 is never ruled out.

    This serves for a term that is 0 on an edge of the box, such as x·(1 - x) on [0, 1], which is never negative. Each
    symbol is written as (lower + upper·u)/(1 + u) for a new symbol u > 0. The example becomes u/(1 + u)², whose sign is
    plain.
    """
    if not is_continuous(term):
        return ANY
    inside = {name: _point_between(name, *box[name]) for name in term.symbols if name in box}
    value = simplify(term, inside)
    found = signs(value) & signs(factored(value))
    with suppress(_CannotExpand):
        found &= signs(Term("multiply", *_numerator(value)))
    if not found:
        return ANY
    # These are the term's signs inside the box, and it is continuous up to the edges.
    return found | NULL
