"""A small model whose phase is the sign of a given formula, reached through a boundary with an equation of its own."""

from dataclasses import replace

import sympy as sp

import derive
from derive.model import Phase, PhaseKind, Scope


def two_phases(folder, formula):
    """The phase is `low` where the formula in x is negative, and `high` elsewhere."""
    parameters = '[parameters]\nx = "(0, inf)"\n'
    equation = f'[equations]\ne = "edge^3 + edge = {formula}"\n[unknowns]\nedge = "(-inf, inf)"\n'
    (folder / "edge.toml").write_text(equation + parameters)
    (folder / "phases.toml").write_text(parameters + '[outputs]\nf = "x"\n')
    boundary = replace(derive.load(folder / "edge.toml"), scope=Scope.OPTIMUM)
    edge = sp.Symbol("edge", real=True)
    phases = (Phase("low", PhaseKind.EQUATIONS, edge < 0, ""), Phase("high", PhaseKind.NO_SOLUTION, edge >= 0, ""))
    return replace(derive.load(folder / "phases.toml"), phases=phases, boundaries={"edge": boundary})
