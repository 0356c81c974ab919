"""What a network is asked to be, checked and with its defaults filled in."""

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
MAX_TERMS = 1_000_000

_MOST_CELLS = 10**6


class Recipe(NamedTuple):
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
        return POWERS[self.activation]

    @property
    def dimension(self) -> int:
        return self.subject.dimension


def checked(asked: Recipe) -> Recipe:
    """With its defaults filled in."""
    subject, activation, terms, method, seed, sparsity, steepness, cells, rounded, polish = asked
    for kind, name, known in (("activation", activation, list(ACTIVATIONS)), ("method", method, METHODS)):
        if name not in known:
            raise unknown_name(kind, name, known)
    for option, owner in OWNERS.items():
        given, chosen = getattr(asked, option), activation if owner in ACTIVATIONS else method
        if given is not None and given is not False and owner != chosen:
            raise InputError(f"{option} belongs to {owner}, not to {chosen}; leave it out")
    dimension = subject.dimension
    terms = whole_number("terms", terms, 1, refit.MAX_TERMS if method == "refit" else MAX_TERMS)
    if method == "sparse":
        sparsity = whole_number("sparsity", math.isqrt(terms) if sparsity is None else sparsity, 1, 10**9)
    if terms * min(dimension, sparsity or dimension) > MAX_ENTRIES:
        raise InputError(f"the network would have more than {MAX_ENTRIES:,} inner weights; use --method sparse")
    if method == "grid":
        cells = _finest_grid(terms, dimension) if cells is None else whole_number("cells", cells, 1, _MOST_CELLS)
    if polish and activation not in SLOPES:
        raise InputError(f"a {activation} has no slope to polish along; leave it out, or use another activation")
    if polish and terms * (dimension + 2) > MAX_WEIGHTS:
        raise InputError(f"at most {MAX_WEIGHTS // (dimension + 2)} units can be polished in this dimension; use fewer")
    slope = None
    if activation == "sigmoid":
        slope = float(terms) if steepness is None else exact_to_float(exact_value(steepness))
        if not 1e-12 <= slope <= 1e12:
            raise InputError(f"steepness cannot be {quoted(steepness)}; use a number from 1e-12 to 1e12")
    seed = whole_number("seed", seed, 0, 2**64 - 1)
    return Recipe(subject, activation, terms, method, seed, sparsity, slope, cells, bool(rounded), bool(polish))


def _finest_grid(terms: int, dimension: int) -> int:
    """The most cells a side that make no more strata than terms, and at least 1."""
    lower, upper = 1, terms + 1
    while upper - lower > 1:
        middle = (lower + upper) // 2
        lower, upper = (middle, upper) if STRATA.xreplace({d: dimension, q: middle}) <= terms else (lower, middle)
    return lower
