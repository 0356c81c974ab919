"""The options of `network` as one record, checked and with their defaults filled in.

The function `network` approximates a target function on a box by a polynomial plus a sum of `terms` units
b·activation(a·x - t). It and `error_against_width` both pass their arguments through `checked`, so a bad option is
refused before any work is done.

The `method` says how the units are chosen. "refit" picks them by least squares. The others write the target as an
integral of units, and draw from that at random. Some options belong to one method or activation:

- `sparsity`, for "sparse", is the most nonzero entries of a unit's inner weights a. It defaults to ⌊√terms⌋.
- `cells`, for "grid", is the number of cells a side in a grid over (a, t). Its cells are the strata of the sampling.
- `rounded`, for "grid", rounds each cell's number of draws, so that every b has the same size.
- `polish`, for "refit", also moves each a and t to lower the error, which needs the activation's derivative.
- `steepness`, for the sigmoid, is ‖a‖₁. It defaults to `terms`.
"""

import math
from typing import Any, NamedTuple

from derive.barron.bounds import STRATA
from derive.barron.parameters import q
from derive.barron.target import d
from derive.errors import InputError, quoted, unknown_name
from derive.formulas.values import exact_value
from numerics.ridge.coefficients import ACTIVATIONS, MAX_ENTRIES, POWERS, SLOPES
from numerics.ridge.networks import refit
from numerics.ridge.networks.polish import MAX_WEIGHTS
from numerics.ridge.subject import Subject
from numerics.support.arguments import whole_number
from numerics.support.exact import exact_to_float

METHODS = ("iid", "stratified", "grid", "equal-weight", "sparse", "refit")
OWNERS = {"sparsity": "sparse", "cells": "grid", "rounded": "grid", "polish": "refit", "steepness": "sigmoid"}
"""For each option that only one method or activation takes, that method or activation."""
MAX_TERMS = 1_000_000

_MOST_CELLS = 10**6


class Recipe(NamedTuple):
    """What to build. `subject` is the target with its box, and the other fields are the arguments of `network`."""

    subject: Subject
    activation: str
    terms: int
    method: str
    seed: int
    sparsity: int | None = None
    steepness: Any = None
    cells: int | None = None
    rounded: bool = False
    polish: bool = False

    @property
    def power(self) -> int:
        """The activation's power: 0 for a step or a sigmoid, 1 for ReLU, 2 for its square."""
        return POWERS[self.activation]

    @property
    def dimension(self) -> int:
        return self.subject.dimension


def checked(asked: Recipe) -> Recipe:
    """The recipe with its defaults filled in. Raises `InputError` for an option that cannot be used."""
    subject, activation, terms, method, seed, sparsity, steepness, cells, rounded, polish = asked
    if activation not in list(ACTIVATIONS):
        raise unknown_name("activation", activation, list(ACTIVATIONS))
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    for option, owner in OWNERS.items():
        value = getattr(asked, option)
        is_given = value is not None and value is not False
        chosen = activation if owner in ACTIVATIONS else method
        if is_given and owner != chosen:
            raise InputError(f"{option} belongs to {owner}, not to {chosen}; leave it out")
    dimension = subject.dimension
    most_terms = refit.MAX_TERMS if method == "refit" else MAX_TERMS
    terms = whole_number("terms", terms, 1, most_terms)
    if method == "sparse":
        if sparsity is None:
            sparsity = math.isqrt(terms)
        sparsity = whole_number("sparsity", sparsity, 1, 10**9)
    if terms * min(dimension, sparsity or dimension) > MAX_ENTRIES:
        raise InputError(f"the network would have more than {MAX_ENTRIES:,} inner weights; use --method sparse")
    if method == "grid":
        if cells is None:
            cells = _finest_grid(terms, dimension)
        else:
            cells = whole_number("cells", cells, 1, _MOST_CELLS)
    if polish and activation not in SLOPES:
        raise InputError(f"a {activation} has no slope to polish along; leave it out, or use another activation")
    if polish and terms * (dimension + 2) > MAX_WEIGHTS:
        raise InputError(f"at most {MAX_WEIGHTS // (dimension + 2)} units can be polished in this dimension; use fewer")
    slope = None
    if activation == "sigmoid":
        if steepness is None:
            slope = float(terms)
        else:
            slope = exact_to_float(exact_value(steepness))
        if not 1e-12 <= slope <= 1e12:
            raise InputError(f"steepness cannot be {quoted(steepness)}; use a number from 1e-12 to 1e12")
    seed = whole_number("seed", seed, 0, 2**64 - 1)
    return Recipe(subject, activation, terms, method, seed, sparsity, slope, cells, bool(rounded), bool(polish))


def _finest_grid(terms: int, dimension: int) -> int:
    """The largest q, and at least 1, for which a grid of q cells a side has no more strata than there are terms.

    The method "grid" draws units within those strata. `STRATA` bounds their number and rises with q, so bisection finds
    q.
    """
    lower = 1
    upper = terms + 1
    while upper - lower > 1:
        middle = (lower + upper) // 2
        if STRATA.xreplace({d: dimension, q: middle}) <= terms:
            lower = middle
        else:
            upper = middle
    return lower
