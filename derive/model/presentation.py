"""A model's steps for reading, with some parameters given values."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.formulas.lines import abbreviated
from derive.model import Model, Step, equation, substitute
from derive.model.rewriting import model_at
from derive.model.symmetry import holding_at, reduce_by


def steps_at(model: Model, values: Mapping[Symbol, Expr]) -> tuple[Step, ...]:
    """The steps with the values put in, and then the smaller system of any symmetry that they bring."""
    named = {symbol.name: value for symbol, value in values.items()}
    model = model_at(model, named)
    steps = [replace(step, formulas=tuple(_at(formula, values) for formula in step.formulas)) for step in model.steps]
    holding = holding_at(model, named)
    if holding:
        reduced = reduce_by(model, holding)
        zeros = [equation(symmetry.unknown, sp.S.Zero) for symmetry in holding]
        outputs = [
            equation(Symbol(name), value)
            for name, value in reduced.outputs.items()
            if str(value) != name and name not in model.symbols
        ]
        remaining = (substitute(formula, values) for formula in (*reduced.equations.values(), *outputs))
        causes = [part for s in holding for part in (equation(s.parameter, s.value), " and ")][:-1]
        reason = ("With ", *causes, ", zero solves an unknown's own equation whatever the others are.")
        steps.append(
            Step(
                "symmetry",
                "Exact zeros",
                (*zeros, *remaining),
                reason,
                ("The root is unique.",),
                steps[-1].is_long or bool(model.explicit),
            )
        )
    return tuple(replace(step, formulas=abbreviated(step.formulas)) if step.is_long else step for step in steps)


def _at(formula: Basic, values: Mapping[Symbol, Expr]) -> Basic:
    """A formula that is singular at the values stays as it is."""
    result = substitute(formula, values)
    return formula if result.has(sp.zoo, sp.nan) else result
