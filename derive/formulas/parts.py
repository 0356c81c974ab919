"""The parts of a formula that are of some kind, such as its integrals.

A derivation asks this of the same formulas again and again, and they share most of their parts. SymPy's `atoms` walks
through the whole tree each time. Here each part's own answer is remembered.
"""

from functools import lru_cache
from typing import Any

from sympy import Basic


@lru_cache(maxsize=65536)
def parts_of(formula: Basic, *kinds: type) -> frozenset[Any]:
    """The parts of a formula, itself included, that belong to one of these classes."""
    own = frozenset([formula] if isinstance(formula, kinds) else [])
    return own.union(*[parts_of(argument, *kinds) for argument in formula.args])
