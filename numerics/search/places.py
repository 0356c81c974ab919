"""The values of a parameter at which the command `boundary` tests the phase, so that it steps over no narrow one.

A phase is decided by the sign of a *margin*, such as δ - δ* for the separability threshold δ*. Suppose that a model
file gives the classes' separation as μ = 1/(a - 1), and that a is scanned. The threshold changes gently with μ, but μ
runs through all large values in a tiny stretch next to a = 1, where an even scan could miss a whole phase.

The margin is costly, since δ* needs equations to be solved. But an explicit formula such as 1/(a - 1) is cheap to bound
by interval arithmetic. So `places_between` adds values (`places`) until every such formula is nearly constant between
neighbours. That closes in on the formulas' zeros, poles, jumps and narrow peaks. `dips` then shows where the computed
margin comes close to 0, so that the scan can look there too. The constants below are heuristics.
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
"""A stretch is not split once its relative width is below this."""
_STEADY = 0.6
"""A formula is steady on a stretch if it stays within this fraction of its middle value."""
_NEGLIGIBLE = 1e-30
"""A formula also counts as steady where its size is below this, or above the reciprocal of this."""
_SHALLOW = 1e-5
"""A dip of less than this fraction of the margin is not followed."""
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
    """The explicit formulas in the free parameter, such as 1/(a - 1), that occur in whatever decides the phase.

    The other parameters' values are put in. A part with an unknown, an integral or a list of data is left out.
    """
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
    """The indices at which a margin comes closer to 0 than at both neighbours, so that it may cross in between.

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
