"""Guessing the unknowns that are exactly 0 or a plain fraction, such as an intercept that a symmetry makes 0.

The root of a model's equations is enclosed in intervals, and only the significant digits that an interval fixes are
reported. An interval round 0 has no correct digit, however narrow it is, so such a value cannot be computed. Where a
numerical root is next to one, the exact value is offered to the proof checker, the part of the engine that does exact
algebra. The checker accepts it only if as many equations then hold identically, and takes those equations out. The
remaining unknowns are solved for as usual. For example, with two classes of equal size the intercept may come out as
1e-17. With 0 in its place, its equation simplifies to 0 = 0, and both are dropped.

A `Site` is the checker's question about one model at some parameters, and a `Term` is a formula in the checker's form.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from flint import arb
from sympy import Expr

from derive.formulas.expressions import to_sympy
from derive.model import Model
from derive.model.rewriting import with_values
from derive.model.sensitivity import is_slope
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

# A plain fraction is a multiple of 1/60 that is below 1000 in size, which covers the denominators 1 to 6. A value is
# suspected if it is within `_NEARLY` of one. These are heuristics, and a wrong suspicion is only rejected.
_DENOMINATOR = 60
_LARGEST_PLAIN = 1000
_NEARLY = 1e-7
_MOST_EXACT = 4
"""The most unknowns whose subsets are tried."""


class Exact(NamedTuple):
    """A root with some unknowns known exactly.

    Attributes:
        values: The exact values that the checker accepts, by unknown.
        equations: The equations that are left.
        rest: The other unknowns, as the solver's coordinates (mapped to the whole real line).
    """

    values: dict[Term, Term]
    equations: Equations
    rest: Balls


@lru_cache(maxsize=256)
def system_of(model: Model, equations: Equations) -> System:
    """The numerical solver's system for the `equations` that the checker has left after putting in exact values.

    `equations.values` has those values, under the checker's own symbols, and `equations.residuals` has the equations
    that remain. `sought` are the unknowns to solve for, and an `explicit` unknown is a formula in those.
    """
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
    """The largest set of a root's unknowns that the checker accepts as plain fractions, or None."""
    prepared = site.prepare()
    assert prepared is not None
    with working_precision(64):
        values = system.unknowns(Backend.ARB)(*enclose_values(point), *root[: system.size])
    sought = prepared.equations.sought
    # The solver may write an unknown as origin + scale·x, where the scale is a formula in other unknowns. Those others
    # are never replaced by exact values.
    setting_scales = frozenset().union(*(unknown.scale.symbols for unknown in sought))
    suspects = {}
    for unknown, value in zip(sought, values, strict=True):
        if not _is_nearly_plain(value) or unknown.symbol in setting_scales:
            continue
        plain = number(Fraction(round(_DENOMINATOR * float(value)), _DENOMINATOR))
        is_inside_domain = unknown._replace(is_open=(True, True)).admits(plain)
        if is_inside_domain:
            suspects[unknown.symbol] = plain
    # At a best value, a slope is often 0 by no identity. It is no output, so it needs no digits.
    if all(is_slope(name.value) for name in suspects):
        return None
    for size in range(min(len(suspects), _MOST_EXACT), 0, -1):
        for chosen in combinations(list(suspects)[:_MOST_EXACT], size):
            exact = {name: suspects[name] for name in chosen}
            equations = site.equations(exact)
            if equations is not None:
                rest = [x for unknown, x in zip(sought, root, strict=False) if unknown.symbol not in exact]
                return Exact(exact, equations, rest)
    return None


def _is_nearly_plain(value: arb) -> bool:
    return bool(abs(value) < _LARGEST_PLAIN) and abs(math.remainder(float(value), 1 / _DENOMINATOR)) < _NEARLY
