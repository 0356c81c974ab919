"""Ties, which no ball can settle: whether a term is exactly 0, or is never negative up to the edges of a box."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import product

from flint import arb, fmpq, fmpq_mpoly_ctx

from derive.terms import algebra
from derive.terms.algebra import add, apply, as_power, call, multiply, parts, power, signed, simplify, split, subtract
from derive.terms.balls import ANY, NULL, POSITIVE, Signs, enclose, enclose_to, signs_of_ball
from derive.terms.functions import FUNCTIONS, JUMPS
from derive.terms.parser import filled
from derive.terms.precision import at_precision
from derive.terms.signs import signs
from derive.terms.term import FALSE, HALF, MINUS_ONE, NAN, ONE, TRUE, TWO, ZERO, Term, number, symbol

_MOST_TERMS, _MOST_SIZE, _SMALL_SIZE = 3000, 20_000, 150
# What is written in other functions, so that more can cancel.
_DEFINITIONS = {"erfc": "1 - erf(x)", "tan": "sin(x)/cos(x)", "sinh": "(exp(x) - exp(-x))/2"}
_DEFINITIONS |= {"cosh": "(exp(x) + exp(-x))/2", "phi": FUNCTIONS["phi"].definition}


class _TooLarge(Exception):
    pass


def _times(*factors: Term) -> Term:
    """The product of expanded terms, multiplied out."""
    total = ONE
    for factor in factors:
        left, right = parts("add", total), parts("add", factor)
        if len(left) * len(right) > _MOST_TERMS:
            raise _TooLarge
        total = add(*[_opened(multiply(a, b)) for a, b in product(left, right)])
    return total


def _opened(monomial: Term) -> Term:
    """With any sum to a power of 1 or more multiplied out, and cos² as 1 - sin²."""
    for factor in parts("multiply", monomial) if monomial.op != "add" else ():
        base, exponent = as_power(factor)
        step = {"add": 1, "cos": 2}.get(base.op, 0)
        if step and exponent.op == "number" and exponent.value >= step:
            if (count := exponent.value // step) > 60:
                raise _TooLarge
            others = [other for other in parts("multiply", monomial) if other is not factor]
            piece = base if step == 1 else subtract(ONE, power(call("sin", *base.args), TWO))
            return _times(multiply(*others, power(base, number(exponent.value % step))), *[piece] * count)
    return monomial


def _integral(factor: Term, position: Term, scale: Term, z: Term, lower: Term, upper: Term) -> Term:
    """Term by term, and as the mean of itself and its mirror image, so that an odd integrand cancels."""
    body, terms = multiply(HALF, factor, call("phi", position)), []
    if any(inner.args[3] is z for inner in body.find("integral")):
        raise _TooLarge
    mirrored = simplify(body, {z: multiply(MINUS_ONE, z)}), multiply(MINUS_ONE, upper), multiply(MINUS_ONE, lower)
    for integrand, *ends in ((body, lower, upper), mirrored):
        for term in parts("add", expand(integrand)):
            varying = [part for part in parts("multiply", term) if z in part.symbols]
            constant = [part for part in parts("multiply", term) if part not in varying]
            terms.append(multiply(*constant, Term("formal integral", multiply(*varying), ONE, ONE, z, *ends)))
    return add(*terms)


def _logarithm(x: Term) -> Term:
    if x.op == "number":
        return add(*[multiply(number(k), Term("log", number(prime))) for prime, k in algebra.prime_powers(x.value)])
    if x.op == "multiply" and all(signs(factor) == POSITIVE for factor in x.args):
        return add(*[expand(call("log", factor)) for factor in x.args])
    if x.op == "power" and signs(x.args[0]) == POSITIVE:
        return _times(x.args[1], expand(call("log", x.args[0])))
    return Term("log", x)


@lru_cache(maxsize=16384)
def expand(term: Term) -> Term:
    """A simplified term as a sum of products, in which f(x) and f(-x) are written alike. It is not for evaluation."""
    if term.op in ("formal integral", "diff"):
        return term
    if term.op == "integral":
        return _integral(*term.args[:4], *map(expand, term.args[4:]))
    arguments = list(map(expand, term.args))
    if term.op in ("add", "multiply"):
        return add(*arguments) if term.op == "add" else _times(*arguments)
    if (rebuilt := apply(term, arguments)).op != term.op:
        return expand(rebuilt)
    x = rebuilt.args[-1] if rebuilt.args else rebuilt
    if term.op == "T":
        previous, current = expand(call("phi", x)), expand(call("Phi", x))
        for k in range(int(arguments[0].value)):
            previous, current = current, add(_times(x, current), multiply(number(max(k, 1)), previous))
        return current
    if term.op in ("exp", "power") and x.op == "add" and (term.op == "exp" or signs(rebuilt.args[0]) == POSITIVE):
        return _times(*[expand(apply(rebuilt, [*rebuilt.args[:-1], part])) for part in x.args])
    if term.op in ("sin", "cos") and x.op == "atan":
        return expand(simplify(filled("x/sqrt(1 + x^2)" if term.op == "sin" else "1/sqrt(1 + x^2)", *x.args)))
    if term.op in _DEFINITIONS:
        return expand(simplify(filled(_DEFINITIONS[term.op], x)))
    if term.op in FUNCTIONS and FUNCTIONS[term.op].opposite and algebra.looks_negative(x):
        return expand(simplify(filled(FUNCTIONS[term.op].opposite, multiply(MINUS_ONE, x))))
    return _logarithm(x) if term.op == "log" else _opened(rebuilt)


def _numerator(term: Term) -> tuple[Term, Term]:
    """An expanded term with no sum below a line, and the factor (never 0) by which it exceeds the given one."""
    total, factor = expand(term), ONE
    for _ in range(30):
        powers = (as_power(part) for monomial in parts("add", total) for part in parts("multiply", monomial))
        below = [(base, e.value) for base, e in powers if base.op == "add" and e.op == "number" and e.value < 0]
        if not below:
            return total, factor
        base, lowest = min(below, key=lambda pair: (-pair[0].size, pair[1], pair[0].key))
        clearing = Term("power", base, number(-lowest))
        total = add(*[_opened(multiply(monomial, clearing)) for monomial in parts("add", total)])
        factor = multiply(factor, clearing)
    raise _TooLarge


@lru_cache(maxsize=4096)
def is_zero(term: Term) -> bool:
    """Whether a simplified term is shown to be 0 wherever it exists and is finite."""
    if term is ZERO or term.size > _MOST_SIZE or 0 not in signs(term):
        return term is ZERO
    # Most terms are not 0 at some point picked at random, which is much quicker to see.
    sides = {node.args[0]: max(node.value) or -1 for node in term.find("signed")}
    sample = {name: arb(sides.get(name, 1) * (1000 + name.key % 1000)) / 2719 for name in term.symbols}
    if at_precision(128, lambda: enclose(term, sample)) != 0:
        return False
    with suppress(_TooLarge):
        return _numerator(term)[0] is ZERO
    return False


def sign_of(constant: Term, most_bits: int = 2**17) -> int | None:
    """The sign of a simplified constant, or None if neither algebra nor Arb can tell."""
    found = signs(constant)
    if len(found) > 1 and constant is not NAN:
        found = NULL if is_zero(constant) else signs_of_ball(enclose_to(constant, 2, most_bits))
    return min(found) if len(found) == 1 else None


def truth(condition: Term, leaf: Callable[[Term], bool | None]) -> bool | None:
    """Whether a simplified condition holds, from whether its leaves do. None is unknown."""
    if condition.op not in ("and", "or"):
        return leaf(condition) if condition.args else {TRUE: True, FALSE: False}.get(condition)
    deciding, found = condition.op == "or", set()
    for part in condition.args:
        found.add(truth(part, leaf))
        if deciding in found:
            return deciding
    return None if None in found else not deciding


def is_true(condition: Term) -> bool:
    """Whether a simplified condition on constants is proved."""
    return bool(truth(condition, lambda leaf: leaf.op == "holds" and sign_of(leaf.args[0]) in leaf.value))


@lru_cache(maxsize=4096)
def factored(term: Term) -> Term:
    """With the sign of a simplified term: a product of polynomials in its calls, roots and symbols."""
    try:
        total, cleared = _numerator(term)
    except _TooLarge:
        return term
    atoms: dict[Term, int] = {}

    def exponents(monomial: Term) -> dict[int, int]:
        pairs = (as_power(part) for part in parts("multiply", monomial) if part is not ONE)
        whole = [(b, int(e.value)) if e.op == "number" and e.value in range(99) else (power(b, e), 1) for b, e in pairs]
        return {atoms.setdefault(base, len(atoms)): count for base, count in whole}

    rows = [(exponents(rest), weight) for weight, rest in map(split, parts("add", total))]
    ring = fmpq_mpoly_ctx.get(("x", max(len(atoms), 1)))
    entries = {tuple(row.get(k, 0) for k in range(ring.nvars())): fmpq(*w.as_integer_ratio()) for row, w in rows}
    content, factors = ring.from_dict(entries).factor()

    def as_term(polynomial: fmpq_mpoly_ctx) -> Term:
        whole = ((int(weight * math.prod(w.q for w in polynomial.coeffs())), row) for row, weight in polynomial.terms())
        return add(*[multiply(number(w), *map(power, atoms, map(number, map(int, row)))) for w, row in whole])

    side = number((content > 0) - (content < 0))
    return Term("multiply", side, cleared, *[Term("power", as_term(each), number(int(k))) for each, k in factors])


def is_continuous(term: Term) -> bool:
    """Wherever it exists; a large term is not looked at. 0^x jumps at x = 0."""
    steep = (node for node in term.find("power") if node.args[1].symbols and signs(node.args[0]) != POSITIVE)
    return term.size <= _SMALL_SIZE and not (term.find(*JUMPS, "if", "diff", "integral", "inf") or any(steep))


def signs_on(term: Term, box: Mapping[Term, tuple[Term, Term]]) -> Signs:
    """The signs that a simplified term can take on a box, where it exists. Only a 0 at an edge is looked for."""
    if not is_continuous(term):
        return ANY
    free = {name: signed(symbol(f"<{name.value}>"), POSITIVE) for name in term.symbols if name in box}
    inside = {
        name: multiply(add(box[name][0], multiply(box[name][1], u)), power(add(ONE, u), MINUS_ONE))
        for name, u in free.items()
    }
    found = signs(value := simplify(term, inside)) & signs(factored(value))
    with suppress(_TooLarge):
        found &= signs(Term("multiply", *_numerator(value)))
    # These are its signs inside the box, and it is continuous up to the edges.
    return found | NULL if found else ANY
