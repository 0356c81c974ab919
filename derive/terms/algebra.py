"""Exact simplification. Each rule keeps a term's value wherever the term exists, and may give it one elsewhere.

A simplified sum or product has its like terms collected, in a fixed order with the number first. A simplified
comparison is `holds`: that the sign of its argument is among those in its `value`.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate
from operator import attrgetter

from flint import fmpz

from derive.terms.balls import ALLOWED, ANY, NEGATIVE, NONNEGATIVE, NONPOSITIVE, NULL, POSITIVE, Signs, enclose_to
from derive.terms.functions import FUNCTIONS
from derive.terms.parser import filled
from derive.terms.precision import at_precision
from derive.terms.signs import signs
from derive.terms.term import FALSE, HALF, INF, MINUS_INF, MINUS_ONE, NAN, ONE, PI, TRUE, UNKNOWN, ZERO, Term, number

_MOST_BITS, _MOST_FACTORIAL = 400_000, 50_000
# sin(k π/12), for the k at which it is plain.
_SINES = {0: "0", 2: "1/2", 3: "sqrt(2)/2", 4: "sqrt(3)/2", 6: "1"}


def parts(op: str, term: Term) -> tuple[Term, ...]:
    return term.args if term.op == op else (term,)


def _join(op: str, terms: list[Term], empty: Term) -> Term:
    return Term(op, *terms) if len(terms) > 1 else terms[0] if terms else empty


def split(term: Term) -> tuple[Fraction, Term]:
    """Its rational factor and the rest."""
    first, *rest = parts("multiply", term)
    return (first.value, _join("multiply", rest, ONE)) if first.op == "number" else (Fraction(1), term)


def _scaled(weight: Fraction, term: Term) -> Term:
    factors = [] if term is ONE else list(parts("multiply", term))
    return term if weight == 1 else _join("multiply", [number(weight), *factors], ONE)


def add(*terms: Term) -> Term:
    if infinite := {INF, MINUS_INF, NAN}.intersection(terms):
        return infinite.pop() if len(infinite) == 1 else NAN
    weights: dict[Term, Fraction] = {}
    for weight, rest in (split(part) for term in terms for part in parts("add", term)):
        weights[rest] = weights[rest] + weight if rest in weights else weight
    ordered = sorted(weights, key=lambda rest: (rest is not ONE, rest.key))
    return _join("add", [_scaled(weights[rest], rest) for rest in ordered if weights[rest]], ZERO)


def subtract(left: Term, right: Term) -> Term:
    return add(left, multiply(MINUS_ONE, right))


def as_power(term: Term) -> tuple[Term, Term]:
    """Its base and exponent; exp(2x) is the square of exp(x)."""
    if term.op == "exp":
        weight, rest = split(term.args[0])
        return Term("exp", rest), number(weight)
    return (term.args[0], term.args[1]) if term.op == "power" else (term, ONE)


def multiply(*terms: Term) -> Term:
    factors = [factor for term in terms for factor in parts("multiply", term)]
    weight = math.prod([factor.value for factor in factors if factor.op == "number"], start=Fraction(1))
    if NAN in factors or not weight:
        return NAN if NAN in factors or INF in factors else ZERO
    if INF in factors and len(side := signs(Term("multiply", *factors))) == 1:
        return INF if side == POSITIVE else MINUS_INF
    by_base: dict[Term, list[Term]] = defaultdict(list)
    for factor in (factor for factor in factors if factor.op != "number"):
        by_base[as_power(factor)[0]].append(factor)
    if any(len(alike) > 1 for alike in by_base.values()):
        merged = (power(base, add(*[as_power(factor)[1] for factor in alike])) for base, alike in by_base.items())
        return multiply(number(weight), *merged)
    others = sorted((alike[0] for alike in by_base.values()), key=attrgetter("key"))
    if weight != 1 and len(others) == 1 and others[0].op == "add":
        return add(*[multiply(number(weight), term) for term in others[0].args])
    return _scaled(weight, _join("multiply", others, ONE))


def prime_powers(value: Fraction) -> Iterator[tuple[int, int]]:
    """Whole numbers and exponents that multiply to a positive value. The numbers are prime unless they are large."""
    for whole, side in ((value.numerator, 1), (value.denominator, -1)):
        found = fmpz(whole).factor_smooth(15) if whole.bit_length() < 4000 else [(whole, 1)]
        yield from ((int(factor), side * count) for factor, count in found)


def _rational_power(base: Fraction, exponent: Fraction) -> Term:
    if (base == 0 and exponent < 0) or (base < 0 and exponent.denominator > 1):
        return NAN
    if base and abs(exponent) * (max(abs(base.numerator), base.denominator).bit_length() - 1) > _MOST_BITS:
        return Term("power", number(base), number(exponent))
    if base == 0 or exponent.denominator == 1:
        return number(base and base**exponent.numerator)
    pieces = [(prime, *divmod(count * exponent, 1)) for prime, count in prime_powers(base)]
    roots = (Term("power", number(prime), number(rest)) for prime, _, rest in pieces if rest)
    return multiply(*[number(Fraction(prime) ** whole) for prime, whole, _ in pieces], *roots)


@lru_cache(maxsize=16384)
def power(base: Term, exponent: Term) -> Term:
    if NAN in (base, exponent) or exponent in (ZERO, ONE):
        return NAN if NAN in (base, exponent) else ONE if exponent is ZERO else base
    if base.op == exponent.op == "number":
        return _rational_power(base.value, exponent.value)
    if base in (ZERO, INF) and (side := signs(exponent)) in (POSITIVE, NEGATIVE):
        return base if side == POSITIVE else ZERO if base is INF else NAN
    if {INF, MINUS_INF} & {base, exponent}:
        return Term("power", base, exponent)
    is_whole = exponent.op == "number" and exponent.value.denominator == 1
    if base is ONE or base.op == "exp":
        return ONE if base is ONE else call("exp", multiply(base.args[0], exponent))
    if base.op == "power":
        inner, own = base.args
        if is_whole or signs(inner) <= NONNEGATIVE or (own.op == "number" and own.value.denominator > 1):
            return power(inner, multiply(own, exponent))
        if own.op == "number" and own.value % 2 == 0:
            return power(call("abs", inner), multiply(own, exponent))
    if base.op == "abs" and is_whole and exponent.value % 2 == 0:
        return power(base.args[0], exponent)
    if base.op == "multiply":
        all_go = is_whole or all(signs(factor) <= NONNEGATIVE for factor in base.args)
        if going := [factor for factor in base.args if all_go or signs(factor) == POSITIVE]:
            rest = multiply(*[factor for factor in base.args if factor not in going])
            return multiply(*[power(factor, exponent) for factor in (*going, rest)])
    return Term("power", base, exponent)


def looks_negative(term: Term) -> bool:
    """True for exactly one of x and -x, unless they are 0."""
    return split(parts("add", term)[-1])[0] < 0


def _wave(op: str, x: Term) -> Term | None:
    """A sine or a cosine, at a plain multiple of π or with whole quarter turns taken out."""
    turns = sum((weight for weight, rest in map(split, parts("add", x)) if rest is PI), Fraction(0))
    rest, twelfths = subtract(x, multiply(number(turns), PI)), (12 * turns + 6 * (op == "cos")) % 24
    side, nearest = number(1 if twelfths < 12 else -1), min(twelfths % 12, -twelfths % 12)
    if rest is ZERO and nearest in _SINES:
        return multiply(side, simplify(filled(_SINES[int(nearest)])))
    return multiply(side, call("cos" if nearest else "sin", rest)) if turns and twelfths % 6 == 0 else None


def _special_value(op: str, x: Term) -> Term | None:
    side = signs(x)
    match op:
        case "abs" if side <= NONNEGATIVE or side <= NONPOSITIVE:
            return x if side <= NONNEGATIVE else multiply(MINUS_ONE, x)
        case "abs" | "sign" if x.op == "multiply":
            return multiply(*[call(op, factor) for factor in x.args])
        case "sign" | "step" if len(values := signs(Term(op, x))) == 1:
            return number(*values)
        case "exp" if split(x)[1].op == "log":
            return power(split(x)[1].args[0], number(split(x)[0]))
        case "log" if x is ONE or x.op == "exp" or side <= NONPOSITIVE:
            return ZERO if x is ONE else x.args[0] if x.op == "exp" else NAN
        case "sin" | "cos":
            return _wave(op, x)
        case "tan" if split(x)[1] is PI:
            return multiply(call("sin", x), power(call("cos", x), MINUS_ONE))
        case "atan" if x is ONE:
            return multiply(HALF, HALF, PI)
        case "gamma" if x.op == "number" and x.value.denominator == 1 and x.value < _MOST_FACTORIAL:
            return number(math.factorial(int(x.value) - 1)) if x.value > 0 else NAN
        case "gamma" if x.op == "number" and x.value.denominator == 2 and abs(x.value) < 100:
            rising = math.prod(Fraction(2 * k + 1, 2) for k in range(*sorted((0, math.floor(x.value)))))
            return multiply(number(rising if x.value > 0 else Fraction(1) / rising), power(PI, HALF))
        case "floor" if x.op == "number":
            return number(math.floor(x.value))
        case "floor" if not x.symbols and abs(ball := enclose_to(x, 400, 1024)) < 10**99:
            whole = at_precision(400, ball.floor)
            return number(int(whole.unique_fmpz())) if whole.is_integer() else None
    return None


@lru_cache(maxsize=16384)
def call(op: str, x: Term) -> Term:
    """One of `FUNCTIONS` at a simplified argument."""
    function = FUNCTIONS[op]
    if known := dict(zip((MINUS_INF, ZERO, INF), function.values, strict=True)).get(x):
        return simplify(filled(known))
    if x is NAN or (special := _special_value(op, x)) is not None:
        return NAN if x is NAN else special or x
    if function.opposite.lstrip("-") == f"{op}(x)" and looks_negative(x):
        return multiply(MINUS_ONE if "-" in function.opposite else ONE, call(op, multiply(MINUS_ONE, x)))
    return Term(op, x)


def difference(left: Term, right: Term) -> Term:
    """As `subtract`, but two sides that are infinite in the same direction are equal."""
    return ZERO if left is right and left is not NAN else subtract(left, right)


def _extremum(op: str, terms: Iterable[Term]) -> Term:
    kept = sorted({part for term in terms for part in parts(op, term)}, key=attrgetter("key"))
    beaten = NONPOSITIVE if op == "max" else NONNEGATIVE
    for term in list(kept) if len(kept) < 30 and NAN not in kept else ():
        if any(other is not term and signs(subtract(term, other)) <= beaten for other in kept):
            kept.remove(term)
    return NAN if NAN in kept else _join(op, kept, NAN)


def holds(gap: Term, allowed: Signs) -> Term:
    """The condition that a simplified term has one of these signs."""
    if signs(gap) <= allowed or not signs(gap) & allowed:
        return TRUE if signs(gap) <= allowed else FALSE
    if looks_negative(gap):
        gap, allowed = multiply(MINUS_ONE, gap), frozenset(-sign for sign in allowed)
    return Term("holds", gap, value=allowed)


def connect(op: str, conditions: Iterable[Term]) -> Term:
    """`and` or `or` of simplified conditions, with the comparisons of one gap made into one."""
    deciding, neutral = (FALSE, TRUE) if op == "and" else (TRUE, FALSE)
    merged: dict[Term, Term] = {}
    for part in (part for condition in conditions for part in parts(op, condition)):
        name = part.args[0] if part.op == "holds" else part
        if part.op == "holds" and (earlier := merged.pop(name, part)).op == "holds":
            part = holds(name, part.value & earlier.value if op == "and" else part.value | earlier.value)
        if part is deciding:
            return deciding
        merged[name] = part
    return _join(op, [part for part in merged.values() if part is not neutral], neutral)


def negation(condition: Term) -> Term:
    if condition.op == "holds":
        return holds(condition.args[0], ANY - condition.value)
    if condition.op in ("and", "or"):
        return connect("or" if condition.op == "and" else "and", map(negation, condition.args))
    return {TRUE: FALSE, FALSE: TRUE}.get(condition, UNKNOWN)


def _count(op: str, counts: list[Term]) -> Term | None:
    if not all(term.op == "number" and term.value.denominator == 1 and term.value >= 0 for term in counts):
        return None
    top, chosen = (int(term.value) for term in counts)
    if min(chosen, top) > _MOST_FACTORIAL:
        return None
    if op == "binomial":
        return number(math.comb(top, chosen))
    return number(sum(accumulate(range(min(top, chosen)), lambda ways, k: ways * (top - k) // (k + 1), initial=1)))


def apply(term: Term, arguments: list[Term]) -> Term:
    """A term's own operation on other arguments, which are simplified."""
    match op := term.op:
        case "add" | "multiply":
            return add(*arguments) if op == "add" else multiply(*arguments)
        case "power":
            return power(*arguments)
        case "max" | "min":
            return _extremum(op, arguments)
        case "and" | "or" | "not":
            return negation(*arguments) if op == "not" else connect(op, arguments)
        case "holds":
            return holds(arguments[0], term.value)
        case "if" if arguments[0] in (TRUE, FALSE) or arguments[1] is arguments[2]:
            return arguments[2 if arguments[0] is FALSE else 1]
        case "given" | "signed" if op == "given" or arguments[0].op != "symbol":
            return arguments[0]
        case "sech":
            return power(call("cosh", *arguments), MINUS_ONE)
        case "ceiling":
            return multiply(MINUS_ONE, call("floor", multiply(MINUS_ONE, *arguments)))
        case "factorial":
            return call("gamma", add(ONE, *arguments))
        case "binomial" | "binomial_sum":
            return _count(op, arguments) or Term(op, *arguments)
        case "T" if arguments[1] in (INF, MINUS_INF, NAN):
            return ZERO if arguments[1] is MINUS_INF else arguments[1]
        case "integral" if arguments[0] is ZERO or arguments[4] is arguments[5]:
            return ZERO
        case "diff" if not arguments[0].symbols or not arguments[1].symbols:
            # A derivative stays as it is where its parameter is given a value.
            return term if not arguments[1].symbols else NAN if arguments[0] in (INF, MINUS_INF, NAN) else ZERO
    if op in ALLOWED:
        return holds(difference(*arguments), ALLOWED[op])
    return call(op, *arguments) if op in FUNCTIONS else term.with_args(*arguments)


class Simplifier:
    """Simplifies terms, with simplified values for some of their symbols. It remembers what it has done."""

    def __init__(self, values: Mapping[Term, Term] = {}) -> None:
        self._known = dict(values)

    def __call__(self, term: Term) -> Term:
        if term not in self._known:
            self._known[term] = apply(term, list(map(self, term.args)))
        return self._known[term]


def simplify(term: Term, values: Mapping[Term, Term] = {}) -> Term:
    return Simplifier(values)(term)


def signed(name: Term, possible: Signs) -> Term:
    """A symbol that is known to take only these signs."""
    return name if possible in (ANY, NULL) else Term("signed", name, value=possible)
