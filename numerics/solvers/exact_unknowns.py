"""Unknowns that are exactly 0 or a plain fraction. No enclosure of 0 has a correct digit, so these are guessed."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from sympy import Expr

from derive.formulas.expressions import to_sympy
from derive.model import Model
from derive.model.rewriting import with_values
from derive.model.symmetry import without
from derive.terms.precision import working_precision
from derive.terms.term import Term, number
from numerics.evaluation.programs import Backend
from numerics.proofs.equations import Equations
from numerics.proofs.krawczyk import Balls
from numerics.proofs.sites import Site
from numerics.solvers.coordinates import Precision
from numerics.solvers.system import System, system_for
from numerics.support.exact import enclose_values

_PLAIN, _NEARLY, _MOST_EXACT = 60, 1e-7, 4


class Exact(NamedTuple):
    """Values that the checker accepts, the equations that they leave, and the other unknowns' coordinates."""

    values: dict[Term, Term]
    equations: Equations
    rest: Balls


@lru_cache(maxsize=256)
def system_of(model: Model, equations: Equations) -> System:
    """The model with the same unknowns and equations taken out as the checker has taken out."""
    if not equations.values:
        return system_for(model, Precision.ANY)
    known = {
        p.symbol: equations.values.get(stored.symbol)
        for p, stored in zip(model.parameters, equations.model.parameters, strict=True)
    }
    known |= {
        u.symbol: equations.values.get(stored.symbol)
        for u, stored in zip(model.unknowns, equations.model.unknowns, strict=True)
        if u in model.sought
    }
    values = {name: to_sympy(term) for name, term in known.items() if term is not None and term.op == "number"}
    dropped = model.equations.keys() - equations.residuals.keys() - set(map(str, model.explicit))
    return System(without(with_values(model, values), values, dropped), Precision.ANY)


def exact_unknowns(site: Site, system: System, point: Sequence[Expr], root: Balls) -> Exact | None:
    """Where a root found has unknowns next to such values, the most of them that satisfy as many equations."""
    prepared = site.prepare()
    assert prepared is not None
    with working_precision(64):
        values = system.unknowns(Backend.ARB)(*enclose_values(point), *root[: system.size])
    sought = prepared.equations.sought
    setting_scales = frozenset().union(*(unknown.scale.symbols for unknown in sought))
    suspects = {
        unknown.symbol: plain
        for unknown, value in zip(sought, values, strict=True)
        if abs(value) < 1000 and abs(math.remainder(float(value), 1 / _PLAIN)) < _NEARLY
        if unknown.symbol not in setting_scales
        if unknown._replace(is_open=(True, True)).admits(
            plain := number(Fraction(round(_PLAIN * float(value)), _PLAIN))
        )
    }
    for size in range(min(len(suspects), _MOST_EXACT), 0, -1):
        for chosen in combinations(list(suspects)[:_MOST_EXACT], size):
            exact = {name: suspects[name] for name in chosen}
            if (equations := site.equations(exact)) is not None:
                return Exact(exact, equations, [x for u, x in zip(sought, root, strict=False) if u.symbol not in exact])
    return None
