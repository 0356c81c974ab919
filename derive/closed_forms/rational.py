"""Formulas as ratios of polynomials in their symbols, roots and calls, factored by FLINT. SymPy's own takes minutes."""

import math
from functools import cache, lru_cache
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx
from sympy import Expr

from derive.formulas.integral import GaussianIntegral
from derive.formulas.special import Phi, T, phi

_MOST_TERMS = 400

Factors = list[tuple[Expr, int]]


class _TooLarge(Exception):
    pass


def _atoms(formula: Expr, found: dict[Expr, int]) -> dict[Expr, int]:
    """Each part that is no sum, product or power, with the order of the root that is taken of it."""
    if formula.is_Add or formula.is_Mul or (formula.is_Pow and formula.exp.is_Integer):
        for part in formula.args:
            _atoms(part, found)
    elif not formula.is_Rational:
        base, exponent = formula.args if formula.is_Pow and formula.exp.is_Rational else (formula, sp.S.One)
        found[base] = math.lcm(found.get(base, 1), exponent.q)
    return found


def factors_of(formula: Expr, most_terms: int = _MOST_TERMS) -> Factors | None:
    """With their powers, negative below the line; None if the polynomials grow too large."""
    roots = dict(sorted(_atoms(formula, {}).items(), key=lambda entry: sp.default_sort_key(entry[0])))
    ring = fmpq_mpoly_ctx.get(("x", max(len(roots), 1)))
    generators, one = dict(zip(roots, ring.gens(), strict=False)), ring.constant(1)

    def reduced(top: Any, bottom: Any) -> tuple[Any, Any]:
        if len(top) + len(bottom) > most_terms:
            raise _TooLarge
        common = top.gcd(bottom)
        return top / common, bottom / common

    @cache
    def ratio(part: Expr) -> tuple[Any, Any]:
        if part.is_Rational:
            return one * fmpq(part.p, part.q), one
        if part.is_Add or part.is_Mul:
            top, bottom = ratio(part.args[0])
            for a, b in map(ratio, part.args[1:]):
                top, bottom = reduced(top * b + a * bottom if part.is_Add else top * a, bottom * b)
            return top, bottom
        base, exponent = part.args if part.is_Pow and part.exp.is_Rational else (part, sp.S.One)
        if exponent.is_Integer and (base.is_Add or base.is_Mul):
            top, bottom = ratio(base)
        else:
            top, bottom, exponent = generators[base], one, exponent * roots[base]
        return (
            (top ** int(exponent), bottom ** int(exponent))
            if exponent > 0
            else (bottom ** int(-exponent), top ** int(-exponent))
        )

    def written(polynomial: Any) -> Expr:
        rows = ((sp.Rational(int(weight.p), int(weight.q)), powers) for powers, weight in polynomial.terms())
        return sp.Add(
            *(
                weight
                * sp.Mul(*(b ** sp.Rational(int(k), q) for (b, q), k in zip(roots.items(), powers, strict=False)))
                for weight, powers in rows
            )
        )

    try:
        sides = zip(ratio(formula), (1, -1), strict=True)
    except _TooLarge:
        return None
    found: Factors = []
    for side, sign in sides:
        content, factors = side.factor()
        found += [
            (sp.Rational(int(content.p), int(content.q)), sign),
            *((written(f), sign * int(k)) for f, k in factors),
        ]
    return found


@lru_cache(maxsize=4096)
def factored(formula: Expr, most_terms: int = _MOST_TERMS) -> Expr:
    """In lowest terms, with one spelling for each call. A square of a root cancels only on a second pass."""
    formula = _with_plain_calls(formula)
    for _ in range(3):
        if (factors := factors_of(formula, most_terms)) is None:
            break
        before, formula = formula, sp.Mul(*(base**power for base, power in factors))
        if formula == before or not any(not power.exp.is_Integer for power in before.atoms(sp.Pow)):
            break
    return formula


@lru_cache(maxsize=65536)
def _plain(part: Expr) -> Expr:
    if isinstance(part, GaussianIntegral) or not part.args:
        return part
    if part.is_Pow and part.exp.is_Rational and not part.exp.is_Integer:
        return factored(part.base) ** part.exp
    if not isinstance(part, T | Phi | phi):
        arguments = tuple(map(_plain, part.args))
        return part if arguments == part.args else part.func(*arguments)
    x = shortest(x := factored(part.args[-1]), sp.expand(x) if length(x) < 40 else x)
    return phi(-x) if isinstance(part, phi) and x.could_extract_minus_sign() else part.func(*part.args[:-1], x)


def _with_plain_calls(formula: Expr) -> Expr:
    formula = _plain(formula)
    tails = {call for call in formula.atoms(Phi) if call.args[0].could_extract_minus_sign()}
    return formula.xreplace({call: 1 - Phi(-call.args[0]) for call in tails if formula.has(Phi(-call.args[0]))})


def simplest(formula: Expr) -> Expr:
    """Factored as it is, or in φ and Φ alone, where more may cancel."""
    moments = {moment: moment._eval_expand_func() for moment in formula.atoms(T)}
    return shortest(factored(formula.xreplace(moments)), factored(formula)) if moments else factored(formula)


def shortest(*forms: Expr) -> Expr:
    return min(forms, key=length)


@lru_cache(maxsize=65536)
def length(formula: Expr) -> int:
    """Its operations. An integral counts as the name that it will be given."""
    if isinstance(formula, GaussianIntegral) or not formula.args:
        return int(formula.is_Rational and not formula.is_Integer)
    return sum(map(length, formula.args)) + max(len(formula.args) - 1, 1)
