"""Exact simplification of a `Term` (a formula's tree), for the proof checker, which uses no SymPy.

`simplify` rebuilds a term from the leaves up with `add`, `multiply`, `power`, `call`, `holds` and `connect`, each of
which takes simplified terms and returns one. A term "exists" where it has a real value. Every rule keeps that value,
but may give the term one elsewhere too: x/x becomes 1, even at x = 0. `derive.terms.existence` keeps track of what is
lost in that way. `NAN` is a value that exists nowhere.

- A simplified sum or product has its like terms collected, in a fixed order with the number first. The rational factor
  of a term is called its weight: 3/2 is the weight of 3xy/2.
- A simplified comparison is the term `holds(gap)`, where the gap is left - right. It says that the sign of the gap is
  in the term's `value`, a subset of {-1, 0, 1}. For example, y ≥ 1 is `holds(y - 1)` with the value {0, 1}.
- The term `signed(symbol)` is a symbol that is known to take only the signs in the term's `value`.

`signs(x)` is the set of signs that x may have, so the test of subsets `signs(x) <= NONNEGATIVE` proves that x ≥ 0.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from operator import attrgetter

from flint import fmpz

from derive.terms.balls import ALLOWED, ANY, NEGATIVE, NONNEGATIVE, NONPOSITIVE, NULL, POSITIVE, Signs, enclose_to
from derive.terms.functions import FUNCTIONS
from derive.terms.parser import filled
from derive.terms.precision import at_precision
from derive.terms.signs import signs
from derive.terms.term import FALSE, HALF, INF, MINUS_INF, MINUS_ONE, NAN, ONE, PI, TRUE, UNKNOWN, ZERO, Term, number

# Beyond these limits a term is left as it is, since working it out could take too long.
_MOST_BITS = 400_000  # of a power of a rational number
_MOST_FACTORIAL = 50_000
_MOST_HALF_GAMMA = 100  # the size of a half-integer argument of Γ
_MOST_FACTORED_BITS = 4000  # of a whole number whose small prime factors are sought
_SMALL_PRIME_BITS = 15  # prime factors are sought up to about this size
_MOST_COMPARED = 30  # the arguments of a max or a min, which are compared in pairs
_MOST_FLOORED = 10**99  # the size of an irrational constant whose floor is worked out
_FLOOR_BITS = 400  # enough for every digit of such a number

# sin(k π/12), for the k at which it has a short form.
_SINES = {0: "0", 2: "1/2", 3: "sqrt(2)/2", 4: "sqrt(3)/2", 6: "1"}


def parts(op: str, term: Term) -> tuple[Term, ...]:
    """The term's arguments if it has this operation, and otherwise the term alone: its summands or its factors."""
    return term.args if term.op == op else (term,)


def _join(op: str, terms: list[Term], empty: Term) -> Term:
    """The reverse of `parts`. With no terms, the result is `empty`."""
    if len(terms) > 1:
        return Term(op, *terms)
    return terms[0] if terms else empty


def split(term: Term) -> tuple[Fraction, Term]:
    """A simplified term's weight, and the rest of it."""
    first, *rest = parts("multiply", term)
    if first.op == "number":
        return first.value, _join("multiply", rest, ONE)
    return Fraction(1), term


def _scaled(weight: Fraction, term: Term) -> Term:
    """The reverse of `split`."""
    if weight == 1:
        return term
    if term is ONE:
        return number(weight)
    return Term("multiply", number(weight), *parts("multiply", term))


def add(*terms: Term) -> Term:
    """The sum, with the weights of like terms added up. inf - inf is `NAN`."""
    if not_finite := {INF, MINUS_INF, NAN}.intersection(terms):
        return not_finite.pop() if len(not_finite) == 1 else NAN
    weights: dict[Term, Fraction] = {}
    for term in terms:
        for part in parts("add", term):
            weight, rest = split(part)
            if rest in weights:
                weights[rest] += weight
            else:
                weights[rest] = weight
    ordered = sorted(weights, key=lambda rest: (rest is not ONE, rest.key))
    return _join("add", [_scaled(weights[rest], rest) for rest in ordered if weights[rest]], ZERO)


def subtract(left: Term, right: Term) -> Term:
    return add(left, multiply(MINUS_ONE, right))


def as_power(term: Term) -> tuple[Term, Term]:
    """A term's base and exponent. exp(2x) is the square of exp(x), and what is no power has the exponent 1."""
    if term.op == "exp":
        weight, rest = split(term.args[0])
        return Term("exp", rest), number(weight)
    if term.op == "power":
        base, exponent = term.args
        return base, exponent
    return term, ONE


def _total_exponent(powers: list[Term]) -> Term:
    """The sum of the exponents of some powers of one base."""
    return add(*[exponent for _, exponent in map(as_power, powers)])


def multiply(*terms: Term) -> Term:
    """The product, with the powers of each base made into one. 0·inf is `NAN`."""
    factors = [factor for term in terms for factor in parts("multiply", term)]
    weight = math.prod([factor.value for factor in factors if factor.op == "number"], start=Fraction(1))
    if NAN in factors:
        return NAN
    if not weight:
        return NAN if INF in factors else ZERO
    if INF in factors:
        side = signs(Term("multiply", *factors))
        if len(side) == 1:
            return INF if side == POSITIVE else MINUS_INF
    by_base: dict[Term, list[Term]] = defaultdict(list)
    for factor in factors:
        if factor.op != "number":
            base, _ = as_power(factor)
            by_base[base].append(factor)
    if any(len(alike) > 1 for alike in by_base.values()):
        merged = [power(base, _total_exponent(alike)) for base, alike in by_base.items()]
        return multiply(number(weight), *merged)
    others = sorted((alike[0] for alike in by_base.values()), key=attrgetter("key"))
    is_multiple_of_sum = weight != 1 and len(others) == 1 and others[0].op == "add"
    if is_multiple_of_sum:
        return add(*[multiply(number(weight), term) for term in others[0].args])
    return _scaled(weight, _join("multiply", others, ONE))


def prime_powers(value: Fraction) -> Iterator[tuple[int, int]]:
    """Whole numbers and exponents that multiply to a positive value. The numbers are prime unless they are large."""
    for whole, side in ((value.numerator, 1), (value.denominator, -1)):
        if whole.bit_length() < _MOST_FACTORED_BITS:
            found = fmpz(whole).factor_smooth(_SMALL_PRIME_BITS)
        else:
            found = [(whole, 1)]
        for factor, count in found:
            yield int(factor), side * count


def _rational_power(base: Fraction, exponent: Fraction) -> Term:
    """base^exponent as a rational number times roots of primes, so that equal values are written alike."""
    if base == 0:
        return NAN if exponent < 0 else ZERO
    if base < 0 and exponent.denominator > 1:
        return NAN
    base_bits = max(abs(base.numerator), base.denominator).bit_length() - 1
    if abs(exponent) * base_bits > _MOST_BITS:
        return Term("power", number(base), number(exponent))
    if exponent.denominator == 1:
        return number(base**exponent.numerator)
    rationals = []
    roots = []
    for prime, count in prime_powers(base):
        whole, rest = divmod(count * exponent, 1)
        rationals.append(number(Fraction(prime) ** whole))
        if rest:
            roots.append(Term("power", number(prime), number(rest)))
    return multiply(*rationals, *roots)


@lru_cache(maxsize=16384)
def power(base: Term, exponent: Term) -> Term:
    """base^exponent, with 0^0 = 1. A negative base has only whole powers."""
    if NAN in (base, exponent):
        return NAN
    if exponent is ZERO:
        return ONE
    if exponent is ONE:
        return base
    if base.op == exponent.op == "number":
        return _rational_power(base.value, exponent.value)
    if base in (ZERO, INF):
        side = signs(exponent)
        if side == POSITIVE:
            return base
        if side == NEGATIVE:
            return ZERO if base is INF else NAN
    if {INF, MINUS_INF} & {base, exponent}:
        return Term("power", base, exponent)
    if base is ONE:
        return ONE
    if base.op == "exp":
        return call("exp", multiply(base.args[0], exponent))
    is_whole = exponent.op == "number" and exponent.value.denominator == 1
    if base.op == "power":
        # (x^a)^b is x^(ab) if b is whole, or if x ≥ 0, as it is wherever a root of x exists. An even a gives |x|^(ab).
        x, own = base.args
        is_root = own.op == "number" and own.value.denominator > 1
        if is_whole or signs(x) <= NONNEGATIVE or is_root:
            return power(x, multiply(own, exponent))
        if own.op == "number" and own.value % 2 == 0:
            return power(call("abs", x), multiply(own, exponent))
    if base.op == "abs" and is_whole and exponent.value % 2 == 0:
        return power(base.args[0], exponent)
    if base.op == "multiply":
        # (xy)^b is x^b·y^b if b is whole, or no factor is negative, or x is positive.
        splits_fully = is_whole or all(signs(factor) <= NONNEGATIVE for factor in base.args)
        apart = [factor for factor in base.args if splits_fully or signs(factor) == POSITIVE]
        if apart:
            rest = multiply(*[factor for factor in base.args if factor not in apart])
            return multiply(*[power(factor, exponent) for factor in (*apart, rest)])
    return Term("power", base, exponent)


def looks_negative(term: Term) -> bool:
    """Whether the last summand of a term has a negative weight.

    This is true of exactly one of x and -x, unless x is 0. So it picks one standard form for the pair, and says nothing
    about the sign of the value.
    """
    weight, _ = split(parts("add", term)[-1])
    return weight < 0


def _sine_or_cosine(op: str, x: Term) -> Term | None:
    """sin(x) or cos(x) at a multiple of π that is in `_SINES`, or with a multiple of π/2 taken out of x; else None."""
    multiple = sum((weight for weight, rest in map(split, parts("add", x)) if rest is PI), Fraction(0))
    rest = subtract(x, multiply(number(multiple), PI))
    # The value is sin(rest + twelfths·π/12), since cos(x) = sin(x + 6π/12).
    shift = 6 if op == "cos" else 0
    twelfths = (12 * multiple + shift) % 24
    side = ONE if twelfths < 12 else MINUS_ONE
    from_zero = min(twelfths % 12, -twelfths % 12)  # the distance to the nearest zero of the sine
    if rest is ZERO and from_zero in _SINES:
        return multiply(side, simplify(filled(_SINES[int(from_zero)])))
    if multiple and twelfths % 6 == 0:
        function = "sin" if from_zero == 0 else "cos"
        return multiply(side, call(function, rest))
    return None


def _gamma(x: Fraction) -> Term | None:
    """Γ(x) at a whole number or half of one, by Γ(x + 1) = xΓ(x) and Γ(1/2) = √π; None at any other or large x."""
    if x.denominator == 1 and x < _MOST_FACTORIAL:
        return number(math.factorial(int(x) - 1)) if x > 0 else NAN
    if x.denominator == 2 and abs(x) < _MOST_HALF_GAMMA:
        first, last = sorted((0, math.floor(x)))
        steps = math.prod(Fraction(2 * k + 1, 2) for k in range(first, last))
        weight = steps if x > 0 else Fraction(1) / steps
        return multiply(number(weight), power(PI, HALF))
    return None


def _floor(constant: Term) -> Term | None:
    """The floor of a constant, if it is rational or interval arithmetic (Arb) can tell; otherwise None."""
    if constant.op == "number":
        return number(math.floor(constant.value))
    ball = enclose_to(constant, _FLOOR_BITS, 1024)
    if abs(ball) < _MOST_FLOORED:
        whole = at_precision(_FLOOR_BITS, ball.floor)
        if whole.is_integer():
            return number(int(whole.unique_fmpz()))
    return None


def _special_value(op: str, x: Term) -> Term | None:
    """A function's value by a rule of its own, or None if no such rule applies at x."""
    side = signs(x)
    match op:
        case "abs" if side <= NONNEGATIVE:
            return x
        case "abs" if side <= NONPOSITIVE:
            return multiply(MINUS_ONE, x)
        case "abs" | "sign" if x.op == "multiply":
            return multiply(*[call(op, factor) for factor in x.args])
        case "sign" | "step":
            values = signs(Term(op, x))  # these two functions equal their own signs
            if len(values) == 1:
                return number(*values)
        case "exp":
            weight, rest = split(x)
            if rest.op == "log":
                return power(rest.args[0], number(weight))
        case "log" if x is ONE:
            return ZERO
        case "log" if x.op == "exp":
            return x.args[0]
        case "log" if side <= NONPOSITIVE:
            return NAN
        case "sin" | "cos":
            return _sine_or_cosine(op, x)
        case "tan":
            _, rest = split(x)
            if rest is PI:
                return multiply(call("sin", x), power(call("cos", x), MINUS_ONE))
        case "atan" if x is ONE:
            return multiply(HALF, HALF, PI)
        case "gamma" if x.op == "number":
            return _gamma(x.value)
        case "floor" if not x.symbols:
            return _floor(x)
    return None


@lru_cache(maxsize=16384)
def call(op: str, x: Term) -> Term:
    """One of `FUNCTIONS` at a simplified argument. An even or odd function is written alike at x and at -x."""
    function = FUNCTIONS[op]
    tabled = dict(zip((MINUS_INF, ZERO, INF), function.values, strict=True)).get(x)
    if tabled:
        return simplify(filled(tabled))
    if x is NAN:
        return NAN
    special = _special_value(op, x)
    if special is not None:
        return special
    is_even = function.opposite == f"{op}(x)"
    is_odd = function.opposite == f"-{op}(x)"
    if (is_even or is_odd) and looks_negative(x):
        side = MINUS_ONE if is_odd else ONE
        return multiply(side, call(op, multiply(MINUS_ONE, x)))
    return Term(op, x)


def difference(left: Term, right: Term) -> Term:
    """left - right as `subtract` gives it, except that two sides that are infinite in the same direction are equal."""
    if left is right and left is not NAN:
        return ZERO
    return subtract(left, right)


def _extremum(op: str, terms: Iterable[Term]) -> Term:
    """The max or the min of some terms, without those that another one is shown to match or beat."""
    kept = sorted({part for term in terms for part in parts(op, term)}, key=attrgetter("key"))
    if NAN in kept:
        return NAN
    beaten = NONPOSITIVE if op == "max" else NONNEGATIVE
    if len(kept) < _MOST_COMPARED:
        for term in list(kept):
            if any(other is not term and signs(subtract(term, other)) <= beaten for other in kept):
                kept.remove(term)
    return _join(op, kept, NAN)


def holds(gap: Term, allowed: Signs) -> Term:
    """The condition that a simplified term has one of these signs."""
    possible = signs(gap)
    if possible <= allowed:
        return TRUE
    if not possible & allowed:
        return FALSE
    if looks_negative(gap):  # so that x > y and y < x have one gap
        gap = multiply(MINUS_ONE, gap)
        allowed = frozenset(-sign for sign in allowed)
    return Term("holds", gap, value=allowed)


def connect(op: str, conditions: Iterable[Term]) -> Term:
    """The `and` or the `or` of simplified conditions, with the comparisons of one gap made into one."""
    deciding = FALSE if op == "and" else TRUE
    neutral = TRUE if op == "and" else FALSE
    merged: dict[Term, Term] = {}  # a comparison is filed under its gap, and any other condition under itself
    for condition in conditions:
        for part in parts(op, condition):
            subject = part
            if part.op == "holds":
                subject = part.args[0]
                earlier = merged.pop(subject, part)
                if earlier.op == "holds":
                    allowed = part.value & earlier.value if op == "and" else part.value | earlier.value
                    part = holds(subject, allowed)
            if part is deciding:
                return deciding
            merged[subject] = part
    return _join(op, [part for part in merged.values() if part is not neutral], neutral)


def negation(condition: Term) -> Term:
    """The opposite of a simplified condition. It is `UNKNOWN` for a part that is no comparison, nor true or false."""
    if condition.op == "holds":
        return holds(condition.args[0], ANY - condition.value)
    if condition.op in ("and", "or"):
        dual = "or" if condition.op == "and" else "and"
        return connect(dual, map(negation, condition.args))
    return {TRUE: FALSE, FALSE: TRUE}.get(condition, UNKNOWN)


def _count(op: str, arguments: list[Term]) -> Term:
    """The binomial C(top, chosen), or the sum of C(top, k) over k ≤ chosen. It is worked out at whole numbers ≥ 0."""
    if not all(term.op == "number" and term.value.denominator == 1 and term.value >= 0 for term in arguments):
        return Term(op, *arguments)
    top, chosen = (int(term.value) for term in arguments)
    if min(chosen, top) > _MOST_FACTORIAL:
        return Term(op, *arguments)
    if op == "binomial":
        return number(math.comb(top, chosen))
    ways = 1
    total = 1
    for k in range(min(top, chosen)):
        ways = ways * (top - k) // (k + 1)
        total += ways
    return number(total)


def apply(term: Term, arguments: list[Term]) -> Term:
    """Apply the outermost operation of `term` to new `arguments`, which are simplified, and simplify the result."""
    op = term.op
    match op:
        case "add":
            return add(*arguments)
        case "multiply":
            return multiply(*arguments)
        case "power":
            return power(*arguments)
        case "max" | "min":
            return _extremum(op, arguments)
        case "and" | "or":
            return connect(op, arguments)
        case "not":
            return negation(*arguments)
        case "holds":
            return holds(arguments[0], term.value)
        case "if":
            test, chosen, otherwise = arguments
            if test is FALSE:
                return otherwise
            if test is TRUE or chosen is otherwise:
                return chosen
        case "given":  # given(value, *sources) equals its value; the sources only limit where it exists
            return arguments[0]
        case "signed" if arguments[0].op != "symbol":  # the symbol has been given a value
            return arguments[0]
        case "sech":
            return power(call("cosh", *arguments), MINUS_ONE)
        case "ceiling":
            return multiply(MINUS_ONE, call("floor", multiply(MINUS_ONE, *arguments)))
        case "factorial":
            return call("gamma", add(ONE, *arguments))
        case "binomial" | "binomial_sum":
            return _count(op, arguments)
        case "T":  # the truncated moment E max(0, G + shift)^order
            _, shift = arguments
            if shift is MINUS_INF:
                return ZERO
            if shift in (INF, NAN):
                return shift
        case "integral":
            factor, *_, lower, upper = arguments
            if factor is ZERO or lower is upper:
                return ZERO
        case "diff":
            quantity, parameter = arguments
            if not parameter.symbols:  # a derivative stays as it is where its parameter is given a value
                return term
            if not quantity.symbols:
                return NAN if quantity in (INF, MINUS_INF, NAN) else ZERO
    if op in ALLOWED:  # a comparison
        return holds(difference(*arguments), ALLOWED[op])
    if op in FUNCTIONS:
        return call(op, *arguments)
    return term.with_args(*arguments)


class Simplifier:
    """A function that simplifies terms, with simplified values for some of their symbols. It remembers its results."""

    def __init__(self, values: Mapping[Term, Term] = {}) -> None:
        self._known = dict(values)

    def __call__(self, term: Term) -> Term:
        if term not in self._known:
            self._known[term] = apply(term, list(map(self, term.args)))
        return self._known[term]


def simplify(term: Term, values: Mapping[Term, Term] = {}) -> Term:
    """The simplified term, with simplified values put in for some of its symbols."""
    return Simplifier(values)(term)


def signed(name: Term, possible: Signs) -> Term:
    """A symbol that is known to take only these signs."""
    if possible in (ANY, NULL):
        return name
    return Term("signed", name, value=possible)
