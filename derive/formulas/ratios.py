"""A formula as a ratio of polynomials, which the FLINT library cancels and factors.

The polynomials' variables are the formula's symbols, its function calls such as Φ(x), and its roots such as √x. For
example, (x - Φ(y)²)/(√x + Φ(y)) is a ratio of polynomials in √x and Φ(y), and cancels to √x - Φ(y). What is inside a
call or under a root stays as it is. SymPy's own `factor` does the same in pure Python, at many times the cost.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx
from sympy import Expr

# A power with a larger denominator, such as x^0.123, is a variable of its own. As a power of a root of x, it would
# give the polynomials a huge degree.
_HIGHEST_ROOT = 12

Factors = list[tuple[Expr, int]]
"""Bases with their whole powers, which are negative in the denominator."""


class _TooManyTerms(Exception):
    """The polynomials have grown too large to factor."""


def _base_and_exponent(formula: Expr) -> tuple[Expr, Expr]:
    """The formula as a rational power, which may be the first power of itself."""
    if formula.is_Pow and formula.exp.is_Rational and formula.exp.q <= _HIGHEST_ROOT:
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
        factors = [base ** sp.Rational(int(power), order) for (base, order), power in variables if power]
        terms.append(sp.Mul(_as_rational(weight), *factors))
    return sp.Add(*terms)


def factors_of(
    formula: Expr, most_terms: float = math.inf, rank: Callable[[Expr], Any] = sp.default_sort_key
) -> Factors | None:
    """The formula's factors, or None if its numerator and denominator together have over `most_terms` terms.

    The sign of each factor is such that its highest power of the variable of least `rank` has a positive weight.
    """
    roots = dict(sorted(_atoms(formula, {}).items(), key=lambda entry: rank(entry[0])))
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
        if top == 0:
            raise ZeroDivisionError
        return bottom ** int(-exponent), top ** int(-exponent)

    try:
        numerator, denominator = ratio(formula)
    except _TooManyTerms:
        return None
    except ZeroDivisionError:
        return [(sp.zoo, 1)]
    found: Factors = []
    for polynomial, sign in ((numerator, 1), (denominator, -1)):
        content, factors = polynomial.factor()
        found.append((_as_rational(content), sign))
        found += [(_as_formula(factor, roots), sign * int(power)) for factor, power in factors]
    return found


def _as_in_algebra(variable: Expr) -> tuple[Any, ...]:
    """A rank with x, y and z first, then the other small letters from p on and from a on, and then the rest by name."""
    letters = "xyzpqrstuvwabcdefghijklmno"
    if not variable.is_Symbol:
        return len(letters), "_", sp.default_sort_key(variable)
    name = "_" + variable.name if variable.is_Dummy else variable.name
    stem = name.rstrip("0123456789")
    place = letters.index(stem) if len(stem) == 1 and stem in letters else len(letters)
    return place, name, sp.default_sort_key(variable)


@lru_cache(maxsize=4096)
def factor(formula: Expr) -> Expr:
    """The formula as a product of powers of irreducible factors, in lowest terms.

    A formula with an infinity or an undefined value among its terms is returned as it is.
    """
    factors: Factors = []
    for part in sp.Mul.make_args(formula):
        base, exponent = _base_and_exponent(part)
        if base.is_Add and exponent.is_Integer:
            factors += [(each, power * int(exponent)) for each, power in _factors_of_a_sum(base)]
        else:
            factors.append((part, 1))
    return product_of(factors)


@lru_cache(maxsize=4096)
def _factors_of_a_sum(total: Expr) -> Factors:
    """The factors of a sum. The square of a root is a new term, so a factor that had one is factored again."""
    roots = _atoms(total, {})
    if not roots.keys().isdisjoint((sp.oo, -sp.oo, sp.zoo, sp.nan)):
        return [(total, 1)]
    factors = factors_of(total, rank=_as_in_algebra)
    assert factors is not None
    has_compound_root = any(order > 1 and not base.is_Symbol for base, order in roots.items())
    if not has_compound_root:
        return factors
    again: Factors = []
    for base, power in factors:
        inner = factors_of(base, rank=_as_in_algebra)
        assert inner is not None
        again += [(each, own * power) for each, own in inner]
    return again


def product_of(factors: Factors) -> Expr:
    """The product of the powers. A number stays in front of a single sum, over which SymPy would multiply it out."""
    number = sp.Mul(*(base**power for base, power in factors if base.is_Rational))
    rest = sp.Mul(*(base**power for base, power in factors if not base.is_Rational))
    if rest.is_Add and number.is_Rational and abs(number) not in (0, 1):
        return sp.Mul(number, rest, evaluate=False)
    return number * rest
