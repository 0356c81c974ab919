"""Shortens a formula by cancelling and factoring it, for the series, formulas and theorems that are shown to the user.

`derive.formulas.ratios` factors the formula as a ratio of polynomials in its symbols, calls and roots. Before that,
equal calls are written alike, so that they can cancel. T(k, x) = E max(0, G + x)^k is the truncated moment of a
standard normal G, whose density is φ and distribution function Φ.
"""

from functools import lru_cache

import sympy as sp
from sympy import Expr

from derive.formulas.integral import GaussianIntegral
from derive.formulas.quick import length
from derive.formulas.ratios import factors_of
from derive.formulas.special import Phi, T, phi

# A formula is left as it is if its numerator and denominator together have more terms than this.
MOST_TERMS = 400
# The square of a root cancels only on a later pass.
_MOST_PASSES = 3
# An argument shorter than this, in operations, is also tried multiplied out.
_SHORT_ARGUMENT = 40


@lru_cache(maxsize=4096)
def factored(formula: Expr, most_terms: int = MOST_TERMS) -> Expr:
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
