"""The law of a covariance's eigenvalues, as values and quadrature weights that a numerical solver can average over.

The high-dimensional limit of a linear classifier of K Gaussian classes contains means such as E[Λ/(Λ + κ)], where Λ is
an eigenvalue of the features' covariance. The user gives the law of Λ as a mixture of components: point masses, lists
of numbers (`Listed`) and continuous families (`Integrated`). `spectrum_of` splits it into atoms and densities, so that

    E f(Λ) = Σ over atoms of weight·f(value) + Σ over densities of E[weight(G)·f(value(G))]

for a standard normal G. Each density is written through G by a change of variables, so that one quadrature rule over G
serves for every family.
"""

from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.calculus.families import Family, Integrated, Listed, PointMass
from derive.calculus.laws import Law
from derive.calculus.spectra import MarchenkoPastur
from derive.formulas.declared import Declared
from derive.problems import symbols as s

# The square root of a Marchenko-Pastur law's ratio, declared to be below 1.
_root = Declared("root", sp.Interval.open(0, 1))


class EigenvalueParts(NamedTuple):
    """Pairs of an eigenvalue and its weight. Those of the `densities` are formulas in the standard normal G."""

    atoms: tuple[tuple[Expr, Expr], ...]
    densities: tuple[tuple[Expr, Expr], ...]


@lru_cache(maxsize=64)
def spectrum_of(law: Law) -> EigenvalueParts:
    atoms = []
    densities = []
    for share, family in law.components:
        atoms += [(value, share * weight) for value, weight in _atoms(family)]
        if isinstance(family, Integrated):
            value, weight = _density(family)
            densities.append((value, share * weight))
    return EigenvalueParts(tuple(atoms), tuple(densities))


def _atoms(family: Family) -> list[tuple[Expr, Expr]]:
    """The atoms of one component, as (value, weight). A Marchenko-Pastur law has one at 0 if its ratio is above 1."""
    if isinstance(family, PointMass):
        return [(family.args[0], sp.S.One)]
    if isinstance(family, MarchenkoPastur):
        return [(sp.S.Zero, sp.Max(0, 1 - 1 / family.args[0]))]
    if not isinstance(family, Listed):
        return []
    values, *columns = (column.numbers for column in family.args)
    weights = columns[0] if columns else [1] * len(values)
    return [(sp.S(value), sp.S(weight) / len(values)) for value, weight in zip(values, weights, strict=True)]


def _density(family: Integrated) -> tuple[Expr, Expr]:
    """The value and the weight of a component's continuous part, in G.

    The formula for a Marchenko-Pastur law with a ratio below 1 gives its continuous part at any ratio.
    """
    if isinstance(family, MarchenkoPastur):
        formulas = MarchenkoPastur(_root**2).of_normal(s.G)
        values = {_root: sp.sqrt(family.args[0])}
    else:
        formulas = family.of_normal(s.G)
        values = {}
    value, weight = (_in_half_angles(formula).xreplace(values) for formula in formulas)
    return value, weight


def _in_half_angles(formula: Expr) -> Expr:
    """The formula with a + b·cos θ as (a + b) - 2b·sin²(θ/2), which keeps its digits where it is near 0."""
    for cosine in formula.atoms(sp.cos):
        for total in formula.atoms(sp.Add):
            if slope := total.coeff(cosine):
                at_zero = sp.factor(total.xreplace({cosine: sp.S.One}))
                formula = formula.xreplace({total: at_zero - 2 * slope * sp.sin(cosine.args[0] / 2) ** 2})
    return formula
