"""Monomials, in the one order in which a network's polynomial part and a Taylor polynomial list their coefficients."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

Monomial = tuple[int, ...]
"""The axes that are multiplied, in order: (0, 0, 2) is x1²·x3."""


def monomials(dimension: int, degrees: Sequence[int]) -> list[Monomial]:
    """All monomials of the given degrees: degree by degree, and in lexicographic order within each."""
    return [axes for degree in degrees for axes in combinations_with_replacement(range(dimension), degree)]
