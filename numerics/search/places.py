"""Where `boundary` looks along a parameter, so that it does not step over a narrow phase.

A phase is decided by the sign of a margin, such as δ - δ_c. That margin is smooth in the explicit formulas that the
parameter enters by. So places are added wherever such a formula changes quickly, which closes in on each of its zeros,
poles, jumps and narrow peaks.
"""

from collections import deque
from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np
import sympy as sp
from flint import arb
from sympy import Basic, Expr
from sympy.core.relational import Relational

from derive.formulas.integral import GaussianIntegral
from derive.formulas.listed import Entries
from derive.formulas.trees import put_in, term_of
from derive.model import Model, Variable
from derive.model.rewriting import deciding_the_piece
from derive.terms.algebra import simplify
from derive.terms.balls import enclose
from derive.terms.precision import working_precision
from derive.terms.term import Term, symbol
from numerics.support.arguments import Point
from numerics.support.float64 import Floats

_MOST_ADDED = 1500
_CLOSEST = 1e-10
_STEADY = 0.6
"""A formula is steady on a stretch if it stays within this share of its middle value."""
_NEGLIGIBLE = 1e-30
_SHALLOW = 1e-5
"""A dip of less than this share of the margin is not followed."""
_BITS = 128


def places_between(model: Model, free: Variable, others: Point, places: Floats) -> list[float]:
    """Further values between the sorted `places`. A stretch is split until every explicit formula is steady on it."""
    terms = _explicit_terms(model, free, others)
    stretches = deque((low, high, terms) for low, high in pairwise(places.tolist()))
    added: list[float] = []
    with working_precision(_BITS):
        while stretches and len(added) < _MOST_ADDED:
            low, high, watched = stretches.popleft()
            ball = {symbol(free.name): arb(low).union(arb(high))}
            watched = [term for term in watched if not _is_steady(enclose(term, ball))]
            if watched and high - low > _CLOSEST * max(abs(low), abs(high), _CLOSEST):
                middle = low + (high - low) * 0.4977  # not the very middle, which may be a round number
                added.append(middle)
                stretches += [(low, middle, watched), (middle, high, watched)]
    return added


def _is_steady(ball: arb) -> bool:
    is_negligible = abs(ball) < _NEGLIGIBLE or abs(ball) > 1 / _NEGLIGIBLE
    return bool(ball.is_exact() or is_negligible or ball.rad() < _STEADY * abs(ball.mid()))


def _explicit_terms(model: Model, free: Variable, others: Point) -> list[Term]:
    """The parts of the deciding formulas that hold the free parameter and nothing unknown."""
    values = {p.symbol: others[p.name] for p in model.parameters if p.name in others}
    found: set[Expr] = set()
    for formula in deciding_the_piece(model):
        for part in _parts_and_gaps(formula):
            is_value = isinstance(part, Expr) and part.has(free.symbol)
            if is_value and part.free_symbols <= {free.symbol, *values} and not part.has(GaussianIntegral, Entries):
                found.add(put_in(part, values))
    moving = (part for part in found if part.has(free.symbol) and part != free.symbol)
    return [simplify(term_of(part)) for part in sorted(moving, key=sp.default_sort_key)]


def _parts_and_gaps(formula: Basic) -> Iterator[Basic]:
    """Every part of a formula, and for each kink or comparison in it the gap that is 0 there."""
    for part in sp.preorder_traversal(formula):
        yield part
        if isinstance(part, sp.Max | sp.Min | Relational):
            yield from (first - second for first, second in combinations(part.args, 2))


def dips(margins: Floats) -> list[int]:
    """The places at which a margin comes closer to 0 than at both neighbours, so that it may cross in between.

    A smooth dip grows shallower as the places close in on it, and is then left alone. One towards a pole does not.
    """
    size = np.abs(margins)
    side = np.sign(margins)
    before = size[:-2]
    here = size[1:-1]
    after = size[2:]
    with np.errstate(invalid="ignore"):
        is_dip = (here < before) & (here <= after) & (side[:-2] == side[1:-1]) & (side[1:-1] == side[2:])
        is_deep = np.maximum(before, after) - here > _SHALLOW * here
    return list(map(int, np.flatnonzero(is_dip & is_deep) + 1))
