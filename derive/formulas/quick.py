"""Steps that a derivation takes hundreds of times: a derivative, common factors taken out of sums, and a length.

SymPy's own `diff`, `factor_terms` and `count_ops` ask about the sign of every partial result, which is most of their
cost and of no use here. These functions read only the form of a formula, and remember each part that they have done.
"""

import math
from functools import lru_cache

import sympy as sp
from sympy import Expr, Symbol

from derive.formulas.integral import GaussianIntegral
from derive.formulas.ratios import product_of


@lru_cache(maxsize=16384)
def derivative(formula: Expr, variable: Symbol, order: int = 1) -> Expr:
    """The derivative of a formula, as `formula.diff(variable, order)` gives it. Its factors must commute."""
    if order == 0:
        return formula
    if order > 1:
        return derivative(derivative(formula, variable), variable, order - 1)
    if formula == variable:
        return sp.S.One
    if not formula.has(variable):
        return sp.S.Zero
    parts = formula.args
    if formula.is_Add:
        return sp.Add(*(derivative(term, variable) for term in parts))
    if formula.is_Mul:
        terms = []
        for place, part in enumerate(parts):
            if part.has(variable):
                terms.append(sp.Mul(*parts[:place], derivative(part, variable), *parts[place + 1 :]))
        return sp.Add(*terms)
    if formula.is_Pow and formula.exp.is_Integer:
        base, exponent = parts
        return base ** (exponent - 1) * (exponent * derivative(base, variable))
    return formula.diff(variable)


@lru_cache(maxsize=16384)
def with_common_factors_out(formula: Expr) -> Expr:
    """The formula with the factors that all terms of a sum share in front of it, so that 2·a·x + 4·a is 2·a·(x + 2).

    What is inside a call or under a root stays as it is.
    """
    number, powers = _as_product(formula)
    return product_of([(number, 1), *powers.items()])


def _as_product(formula: Expr) -> tuple[sp.Rational, dict[Expr, Expr]]:
    """A formula as a number and the rational powers of its other factors, none of which has a common factor inside."""
    if formula.is_Rational:
        return formula, {}
    if formula.is_Add:
        return _sum_as_product(formula)
    if formula.is_Mul:
        number = sp.S.One
        powers: dict[Expr, Expr] = {}
        for own_number, own_powers in map(_as_product, formula.args):
            number *= own_number
            for base, power in own_powers.items():
                powers[base] = powers.get(base, 0) + power
        return number, powers
    if formula.is_Pow and formula.exp.is_Integer:
        number, powers = _as_product(formula.base)
        return number**formula.exp, {base: power * formula.exp for base, power in powers.items()}
    if formula.is_Pow and formula.exp.is_Rational and formula.base.is_Symbol:
        return sp.S.One, {formula.base: formula.exp}
    return sp.S.One, {formula: sp.S.One}


@lru_cache(maxsize=16384)
def _sum_as_product(total: Expr) -> tuple[sp.Rational, dict[Expr, Expr]]:
    """A sum as what its terms share, times the sum of what is left of them."""
    terms = [_as_product(term) for term in total.args]
    numbers = [number for number, _ in terms]
    if not any(numbers) or not all(number.is_Rational for number in numbers):
        return sp.S.One, {total: sp.S.One}
    content = sp.Rational(math.gcd(*(each.p for each in numbers)), math.lcm(*(each.q for each in numbers)))
    if all(number.p < 0 for number in numbers):
        content = -content
    shared = {}
    for base in terms[0][1]:
        own = [powers.get(base, sp.S.Zero) for _, powers in terms]
        on_one_side = all(power.p > 0 for power in own) or all(power.p < 0 for power in own)
        if on_one_side and len({power.q for power in own}) == 1:
            shared[base] = min(own, key=lambda power: abs(power.p))
    rests = []
    for number, powers in terms:
        left = [(base, power - shared.get(base, 0)) for base, power in powers.items()]
        rests.append(product_of([(number / content, 1), *left]))
    rest = sp.Add(*rests)
    if not rest.is_Add:  # terms have cancelled or merged
        return _as_product(content * rest * sp.Mul(*(base**power for base, power in shared.items())))
    return content, {**shared, rest: shared.get(rest, 0) + sp.S.One}


@lru_cache(maxsize=65536)
def length(formula: Expr) -> int:
    """The number of operations in a formula. An integral counts as none, since it will be given a name."""
    if isinstance(formula, GaussianIntegral) or not formula.args:
        is_fraction = formula.is_Rational and not formula.is_Integer
        return 1 if is_fraction else 0
    return sum(map(length, formula.args)) + max(len(formula.args) - 1, 1)
