"""Parameter values at which an unknown is exactly zero.

No numerical method finds these: with equal classes the objective can be flat in the bias to hundreds of
digits, and no enclosure of 0 has a correct significant digit.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import sympy as sp
from sympy import Expr, Symbol

from derive.model import Model, Symmetry
from derive.model.rewriting import with_values


def holding_at(model: Model, values: Mapping[str, Expr]) -> tuple[Symmetry, ...]:
    """The symmetries that some parameters' values bring."""
    return tuple(s for s in model.symmetries if values.get(s.parameter.name) == s.value)


def reduce_by(model: Model, symmetries: Iterable[Symmetry]) -> Model:
    """The smaller system that holds at the symmetries' parameter values."""
    by_unknown = {symmetry.unknown: symmetry for symmetry in symmetries}
    if not by_unknown:
        return model
    values = {s.parameter: s.value for s in by_unknown.values()} | dict.fromkeys(by_unknown, sp.S.Zero)
    return without(with_values(model, values), by_unknown, [symmetry.equation for symmetry in by_unknown.values()])


def without(model: Model, unknowns: Collection[Symbol], equations: Collection[str]) -> Model:
    return replace(
        model,
        unknowns=tuple(unknown for unknown in model.unknowns if unknown.symbol not in unknowns),
        equations={name: equation for name, equation in model.equations.items() if name not in equations},
        drifts={name: residual for name, residual in model.drifts.items() if name not in equations},
    )
