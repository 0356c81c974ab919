"""Formulas in exponentials, rewritten so that neither they nor their derivatives overflow or cancel."""

import math

import sympy as sp
from sympy import Basic, Expr

from derive.formulas.special import Phi, T, hazard, phi, sigmoid, softplus, step
from derive.formulas.trees import guarded, sealed

MOST_TERMS = 600


def stabilize(formula: Expr) -> Expr:
    """An equal formula in softplus and sigmoid."""
    return formula.replace(lambda part: bool(part.free_symbols) and (part.is_Pow or isinstance(part, sp.log)), _rewrite)


def _rewrite(call: Expr) -> Expr:
    inner = call.args[0]
    if isinstance(call, sp.log) and isinstance(inner, sigmoid):
        return -softplus(-inner.args[0])
    if isinstance(call, sp.log) and isinstance(inner, sp.cosh):
        return softplus(2 * inner.args[0]) - inner.args[0] - sp.log(2)
    logarithms = sorted(map(_logarithm, inner.args), key=sp.count_ops) if inner.is_Add and len(inner.args) == 2 else []
    if not logarithms or sp.nan in logarithms or not inner.has(sp.exp):
        return call
    plain, steep = logarithms
    if isinstance(call, sp.log):
        return plain + softplus(steep - plain)
    if call.exp.is_Integer and call.exp < 0:
        return sp.exp(plain * call.exp) * sigmoid(plain - steep) ** -call.exp
    return call


def _logarithm(term: Expr) -> Expr:
    """Of a positive number times exponentials; otherwise nan."""
    number, rest = term.as_independent(*term.free_symbols, as_Add=False) if term.free_symbols else (term, sp.S.One)
    factors = sp.Mul.make_args(rest) if rest != 1 else ()
    if not sealed(number).is_positive or not all(isinstance(factor, sp.exp) for factor in factors):
        return sp.nan
    return sealed(guarded(sp.log, number)) + sp.Add(*(factor.args[0] for factor in factors))


def with_distribution_functions(formula: Basic) -> Basic:
    """An equal formula with Φ for its other spellings, such as (1 + erf(x/√2))/2, and likewise sigmoid for 1 + tanh.

    Those spellings lose a tail to cancellation, and hide that it is positive.
    """
    if not formula.has(sp.erf, sp.erfc, sp.tanh, Phi, sigmoid):
        return formula
    return formula.replace(lambda part: part.is_Add or isinstance(part, sp.erfc), _as_distribution_function)


def _as_distribution_function(part: Expr) -> Expr:
    if not part.free_symbols:
        return part
    if isinstance(part, sp.erfc):
        return 2 * Phi(-sp.sqrt(2) * part.args[0])
    if len(part.args) != 2:
        return part
    for level, term in (part.args, part.args[::-1]):
        call = term / level
        side = -1 if call.could_extract_minus_sign() else 1
        call *= side
        if isinstance(call, sp.erf):
            return 2 * level * Phi(side * sp.sqrt(2) * call.args[0])
        if isinstance(call, sp.tanh):
            return 2 * level * sigmoid(2 * side * call.args[0])
        if isinstance(call, Phi | sigmoid) and side == -1:
            return level * call.func(-call.args[0])
    return part


def with_hazards(formula: Expr) -> Expr:
    """An equal formula with each φ(x)/Φ(±x) as a hazard rate."""

    def rewritten(product: Expr) -> Expr:
        powers = product.as_powers_dict()
        for tail in (
            base for base, power in powers.items() if isinstance(base, Phi) and power.is_Integer and power < 0
        ):
            x = tail.args[0]
            for density in (base for base in powers if isinstance(base, phi) and base.args[0] in (x, -x)):
                if powers[density].is_Integer and (count := min(powers[density], -powers[tail])) > 0:
                    return rewritten(product * (tail / density) ** count) * hazard(-x) ** count
        return product

    return formula.replace(lambda part: part.is_Mul, rewritten) if formula.has(Phi) and formula.has(phi) else formula


def complement(probability: Expr) -> Expr:
    """1 - probability, with no subtraction where a reflection will do. A step's value at its jump may differ."""
    subtracted = 1 - probability
    reflections = {call: 1 - call.func(-call.args[0]) for call in probability.atoms(sigmoid, Phi, step)}
    return min(
        sp.expand_mul(subtracted.xreplace(reflections)), subtracted, key=lambda form: len(sp.Add.make_args(form))
    )


def expanded_size(formula: sp.Basic) -> int:
    """About how many terms multiplying out would make, anywhere in the formula."""

    def sizes(part: sp.Basic) -> tuple[int, int]:
        counts, inner = zip(*map(sizes, part.args), strict=True) if part.args else ((), (1,))
        terms = (
            sum(counts)
            if part.is_Add
            else math.prod(counts)
            if part.is_Mul
            else 2
            if part.func in (T, Phi, sigmoid)
            else 1
        )
        if part.is_Pow and part.exp.is_Rational:
            terms = math.comb(min(counts[0], 999) + min(abs(int(part.exp)), 99) - 1, min(abs(int(part.exp)), 99)) or 1
        return terms, max(terms, *inner)

    return sizes(formula)[1]
