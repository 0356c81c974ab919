"""Writes a ratio of polynomials shortly, by factoring it and by grouping the terms of each factor.

Factoring alone leaves δz² + 2δz + δ - 1 as it is. Grouped by the powers of δ, it is δ(z + 1)² - 1. A ratio may also be
split over its denominator, so that (r²(1 - δ)² + σ²δ)/(1 - δ) becomes r²(1 - δ) + σ²δ/(1 - δ). Each variable is tried,
and the one whose groups have the least `size` is taken. A factor whose sign is plain is written as a positive one.
"""

from collections.abc import Iterator, Sequence

import sympy as sp
from sympy import Expr

from derive.calculus.signs import known_sign
from derive.closed_forms.polynomials import Polynomial, Ratio, coefficients
from derive.formulas.ratios import product_of


def _size_multiplied_out(polynomial: Polynomial) -> int:
    total = 0
    for powers, weight in polynomial.terms():
        total += max(1, sum(min(int(power), 2) for power in powers) + (abs(weight) != 1))
    return total


def size(ratio: Ratio) -> int:
    """The symbols, numbers and exponents in a ratio's factored form: a quick estimate of its length."""
    total = 0
    for polynomial in (ratio.top, ratio.bottom):
        number, factors = polynomial.factor()
        total += (abs(number) != 1) + sum(_size_multiplied_out(factor) + (power > 1) for factor, power in factors)
    return max(total, 1)


def _splits(ratio: Ratio) -> Iterator[list[Ratio]]:
    """The ways to write a ratio as a sum: by the powers of one variable, or by whether a term has that variable."""
    for place, variable in enumerate(ratio.top.context().gens()):
        if ratio.top.degrees()[place] <= 0:
            continue
        groups = [weight * variable**k for k, weight in enumerate(coefficients(ratio.top, place)) if weight != 0]
        if len(groups) > 1:
            yield [Ratio.of(group, ratio.bottom) for group in groups]
        if len(groups) > 2:
            yield [Ratio.of(group, ratio.bottom) for group in (groups[0], ratio.top - groups[0])]


def grouped(ratio: Ratio, meanings: Sequence[Expr]) -> Expr:
    """A short formula for a ratio. `meanings` has what each variable stands for."""
    whole = _product(ratio, meanings)
    if ratio.bottom.is_constant():
        return whole
    cancelling = (parts for parts in _splits(ratio) if any(part.bottom != ratio.bottom for part in parts))
    parts = min(cancelling, key=lambda parts: sum(map(size, parts)), default=None)
    if parts is None or sum(map(size, parts)) > size(ratio):
        return whole
    return min(whole, sp.Add(*(grouped(part, meanings) for part in parts)), key=printed_length)


def printed_length(formula: Expr) -> int:
    """The measure by which forms are compared: the number of symbols, numbers and calls that a reader sees."""
    if formula.is_Rational:
        return 1 if formula.is_Integer else 2
    if formula.is_Mul:
        return sum(printed_length(factor) for factor in formula.args if factor != -1)
    if formula.is_Pow and formula.exp.is_Rational:
        return printed_length(formula.base) + int(formula.exp != -1)
    own = not (formula.is_Add or formula.is_Pow or formula.is_Relational)
    return own + sum(map(printed_length, formula.args))


def _product(ratio: Ratio, meanings: Sequence[Expr]) -> Expr:
    if ratio.top == 0:
        return sp.S.Zero
    found: list[tuple[Expr, int]] = []
    for polynomial, side in ((ratio.top, 1), (ratio.bottom, -1)):
        number, factors = polynomial.factor()
        found.append((sp.Rational(int(number.p), int(number.q)), side))
        for factor, power in factors:
            written = _sum(factor, meanings)
            if written.is_Add and _looks_negative(written):
                written = -written
                found.append((sp.S.NegativeOne, int(power)))
            found.append((written, side * int(power)))
    return product_of(found)


def _looks_negative(total: Expr) -> bool:
    """Whether all of a sum's terms have minus signs, or it is like δ - 1 for a δ in (0, 1)."""
    if all(term.as_coeff_Mul()[0] < 0 for term in total.args):
        return True
    is_a_line = len(total.args) == 2 and all(term.is_Atom or (-term).is_Atom for term in total.args)
    return is_a_line and known_sign(total) == -1


def _sum(factor: Polynomial, meanings: Sequence[Expr]) -> Expr:
    """A polynomial that has no factors, with its terms grouped if that is shorter."""
    if len(factor) > 2:
        parts = min(_splits(Ratio.of(factor)), key=lambda parts: sum(map(size, parts)))
        if sum(map(size, parts)) <= _size_multiplied_out(factor):
            return sp.Add(*(_product(part, meanings) for part in parts))
    terms = []
    for powers, weight in factor.terms():
        variables = (meaning ** int(power) for meaning, power in zip(meanings, powers, strict=True) if power)
        terms.append(sp.Mul(sp.Rational(int(weight.p), int(weight.q)), *variables))
    return sp.Add(*terms)
