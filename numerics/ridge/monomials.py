"""Lists the monomials in several variables in one fixed order, so that a polynomial can be stored as a row of numbers.

The engine approximates a function by a network with one hidden layer, polynomial(x) + Σ b·activation(a·x - t), and
bounds the error with Taylor polynomials. Both kinds of polynomial list their coefficients in this order, so that all
the code agrees on which coefficient belongs to which monomial.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement

Monomial = tuple[int, ...]
"""The axes that are multiplied, in order: (0, 0, 2) is x1²·x3."""


def monomials(dimension: int, degrees: Sequence[int]) -> list[Monomial]:
    """All monomials of the given degrees: degree by degree, and in lexicographic order within each."""
    return [axes for degree in degrees for axes in combinations_with_replacement(range(dimension), degree)]
