"""Shortens a formula by cancelling and factoring it, for the series, formulas and theorems that are shown to the user.

The formula is read as a ratio of polynomials. Their variables are its symbols, its function calls such as Φ(x), and its
roots such as √x. For example, (x - Φ(y)²)/(√x + Φ(y)) is a ratio of polynomials in √x and Φ(y), and cancels to
√x - Φ(y). The FLINT library does the polynomial arithmetic, since SymPy's own `factor` takes minutes on these formulas.
T(k, x) = E max(0, G + x)^k is the truncated moment of a standard normal G, whose density is φ and distribution function
Φ.
"""

import math
from functools import cache, lru_cache
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx
from sympy import Expr

from derive.formulas.integral import GaussianIntegral
from derive.formulas.special import Phi, T, phi

# A formula is left as it is if its numerator and denominator together have more terms than this.
_MOST_TERMS = 400
# The square of a root cancels only on a later pass.
_MOST_PASSES = 3
# An argument shorter than this, in operations, is also tried multiplied out.
_SHORT_ARGUMENT = 40

Factors = list[tuple[Expr, int]]


class _TooManyTerms(Exception):
    """The polynomials have grown too large to factor."""


def _base_and_exponent(formula: Expr) -> tuple[Expr, Expr]:
    """The formula as a rational power, which may be the first power of itself."""
    if formula.is_Pow and formula.exp.is_Rational:
        return formula.base, formula.exp
    return formula, sp.S.One


def _atoms(formula: Expr, found: dict[Expr, int]) -> dict[Expr, int]:
    """Add to `found` each part that is no sum, product or whole power, with the order of the root taken of it."""
    if formula.is_Add or formula.is_Mul or (formula.is_Pow and formula.exp.is_Integer):
        for part in formula.args:
            _atoms(part, found)
    elif not formula.is_Rational:
        base, exponent = _base_and_exponent(formula)
        found[base] = math.lcm(found.get(base, 1), exponent.q)
    return found


def _as_rational(number: fmpq) -> Expr:
    return sp.Rational(int(number.p), int(number.q))


def _as_formula(polynomial: Any, roots: dict[Expr, int]) -> Expr:
    """A FLINT polynomial in SymPy. Its variables stand for base^(1/order), for each base and order in `roots`."""
    terms = []
    for powers, weight in polynomial.terms():
        variables = zip(roots.items(), powers, strict=False)
        factors = (base ** sp.Rational(int(power), order) for (base, order), power in variables)
        terms.append(_as_rational(weight) * sp.Mul(*factors))
    return sp.Add(*terms)


def factors_of(formula: Expr, most_terms: int = _MOST_TERMS) -> Factors | None:
    """The formula's factors with their powers, which are negative in the denominator. None if it is too large."""
    roots = dict(sorted(_atoms(formula, {}).items(), key=lambda entry: sp.default_sort_key(entry[0])))
    ring = fmpq_mpoly_ctx.get(("x", max(len(roots), 1)))
    generators = dict(zip(roots, ring.gens(), strict=False))
    one = ring.constant(1)

    def reduced(top: Any, bottom: Any) -> tuple[Any, Any]:
        if len(top) + len(bottom) > most_terms:
            raise _TooManyTerms
        common = top.gcd(bottom)
        return top / common, bottom / common

    @cache
    def ratio(part: Expr) -> tuple[Any, Any]:
        """The numerator and the denominator of a part, as FLINT polynomials."""
        if part.is_Rational:
            return one * fmpq(part.p, part.q), one
        if part.is_Add or part.is_Mul:
            top, bottom = ratio(part.args[0])
            for next_top, next_bottom in map(ratio, part.args[1:]):
                if part.is_Add:
                    top = top * next_bottom + next_top * bottom
                else:
                    top = top * next_top
                top, bottom = reduced(top, bottom * next_bottom)
            return top, bottom
        base, exponent = _base_and_exponent(part)
        if exponent.is_Integer and (base.is_Add or base.is_Mul):
            top, bottom = ratio(base)
        else:
            top = generators[base]
            bottom = one
            exponent *= roots[base]
        if exponent > 0:
            return top ** int(exponent), bottom ** int(exponent)
        return bottom ** int(-exponent), top ** int(-exponent)

    try:
        numerator, denominator = ratio(formula)
    except _TooManyTerms:
        return None
    found: Factors = []
    for polynomial, sign in ((numerator, 1), (denominator, -1)):
        content, factors = polynomial.factor()
        found.append((_as_rational(content), sign))
        found += [(_as_formula(factor, roots), sign * int(power)) for factor, power in factors]
    return found


@lru_cache(maxsize=4096)
def factored(formula: Expr, most_terms: int = _MOST_TERMS) -> Expr:
    """The formula factored and in lowest terms, with equal function calls written alike."""
    formula = _with_plain_calls(formula)
    for _ in range(_MOST_PASSES):
        factors = factors_of(formula, most_terms)
        if factors is None:
            break
        before = formula
        formula = sp.Mul(*(base**power for base, power in factors))
        if formula == before or all(power.exp.is_Integer for power in before.atoms(sp.Pow)):
            break
    return formula


@lru_cache(maxsize=65536)
def _plain(part: Expr) -> Expr:
    """The formula with what stands under a root, and each argument of T, Φ and φ, in a standard form."""
    if isinstance(part, GaussianIntegral) or not part.args:
        return part
    if part.is_Pow and part.exp.is_Rational and not part.exp.is_Integer:
        return factored(part.base) ** part.exp
    if not isinstance(part, T | Phi | phi):
        arguments = tuple(map(_plain, part.args))
        return part if arguments == part.args else part.func(*arguments)
    x = factored(part.args[-1])
    if length(x) < _SHORT_ARGUMENT:
        x = shortest(x, sp.expand(x))
    if isinstance(part, phi) and x.could_extract_minus_sign():
        return phi(-x)
    return part.func(*part.args[:-1], x)


def _with_plain_calls(formula: Expr) -> Expr:
    """The formula with standard arguments, and with Φ(-x) written as 1 - Φ(x) where both occur."""
    formula = _plain(formula)
    tails = {call for call in formula.atoms(Phi) if call.args[0].could_extract_minus_sign()}
    return formula.xreplace({call: 1 - Phi(-call.args[0]) for call in tails if formula.has(Phi(-call.args[0]))})


def simplest(formula: Expr) -> Expr:
    """The shorter of two factored forms: the formula as it is, and with each T in φ and Φ, where more may cancel."""
    moments = {moment: moment._eval_expand_func() for moment in formula.atoms(T)}
    if not moments:
        return factored(formula)
    return shortest(factored(formula.xreplace(moments)), factored(formula))


def shortest(*forms: Expr) -> Expr:
    return min(forms, key=length)


@lru_cache(maxsize=65536)
def length(formula: Expr) -> int:
    """The number of operations in a formula. An integral counts as none, since it will be given a name."""
    if isinstance(formula, GaussianIntegral) or not formula.args:
        is_fraction = formula.is_Rational and not formula.is_Integer
        return 1 if is_fraction else 0
    return sum(map(length, formula.args)) + max(len(formula.args) - 1, 1)
