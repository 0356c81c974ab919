"""The least value of a sum of power laws, by the weighted inequality of arithmetic and geometric means.

A power law is a product c·x^a·y^b·… of positive variables. An error bound is often a sum of such terms that pull in
opposite directions, as in m/n + 1/m, and its rate comes from the best choice of m. `derive.barron.rates` finds its
rates here, exactly, with exponents that may be symbols.
"""

from collections.abc import Sequence

import sympy as sp
from sympy import Expr, Symbol


def exponent_of(power_law: Expr, variable: Symbol) -> Expr:
    """The power of a variable in a power law: the slope of its logarithm in the logarithm of the variable."""
    return sp.factor(variable * sp.expand_log(sp.log(power_law), force=True).diff(variable))


def balance(terms: Sequence[Expr], variables: Sequence[Symbol]) -> tuple[Expr, dict[Symbol, Expr]]:
    """The minimum of a sum of power laws over positive variables, and the values of the variables that reach it.

    There must be one more term than there are variables. For any positive weights θ_i that sum to 1 (the `shares`), the
    weighted AM-GM inequality says

        Σ term_i ≥ Π (term_i/θ_i)^θ_i.

    The weights are chosen so that the variables cancel from the right side. It is then the minimum, which is reached
    where each term_i is θ_i times the sum.

    For m/n + 1/m both weights are 1/2. The product is √(2m/n)·√(2/m) = 2/√n, and it is reached at m = √n.
    """
    exponents = sp.Matrix([[exponent_of(term, variable) for term in terms] for variable in variables])
    (direction,) = exponents.nullspace()  # a variable drops out if Σ share·exponent = 0
    shares = [sp.factor(entry / sum(direction)) for entry in direction]
    if not all(share.is_positive for share in shares):
        raise ValueError(f"the sum of {terms} has no minimum")
    ones = dict.fromkeys(variables, sp.S.One)
    sizes = [term.xreplace(ones) / share for term, share in zip(terms, shares, strict=True)]
    least = _power_product(sizes, shares)
    # At the minimum, each term but the last gives Π variable^exponent = ratio, which is linear in the logarithms.
    inverse = exponents[:, : len(variables)].T.inv()
    ratios = [least / size for size in sizes[: len(variables)]]
    return least, {variable: _power_product(ratios, inverse.row(i)) for i, variable in enumerate(variables)}


def _power_product(bases: Sequence[Expr], powers: Sequence[Expr]) -> Expr:
    """Π base^power for positive bases, with each prime and symbol appearing once."""
    collected: dict[Expr, Expr] = {}
    for base, power in zip(bases, powers, strict=True):
        for factor, own in sp.expand_power_base(sp.factor(base), force=True).as_powers_dict().items():
            if factor.is_Rational:
                pieces = [(factor.p, 1), (factor.q, -1)]
            else:
                pieces = [(factor, 1)]
            for piece, side in pieces:
                key = sp.sympify(piece, strict=True)
                collected[key] = collected.get(key, sp.S.Zero) + side * own * power
    return sp.Mul(*(factor ** sp.factor(power) for factor, power in collected.items()))
