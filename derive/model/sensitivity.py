"""How a root x of F(x, θ) = 0 moves with a parameter: ∂F/∂x·x′ + ∂F/∂θ = 0, by the implicit function theorem."""

from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.formulas.declared import REAL
from derive.formulas.trees import term_of
from derive.model import Continuation, Model, Scope, Variable, equation
from derive.model.interchange import typed_equations, typed_outputs
from derive.model.saddle import derivative
from derive.terms.term import Term, symbol


def slope_name(unknown: Variable) -> str:
    return f"{unknown.name}'"


def stationary_in(model: Model, free: Variable, output: str) -> Model:
    """The model with a parameter as one more unknown, at which the output's total derivative is zero.

    Each unknown gains a slope, and each equation its derivative along those slopes.
    """
    slopes = {unknown: sp.Symbol(slope_name(unknown), real=True) for unknown in model.unknowns}

    def total(formula: Expr) -> Expr:
        return derivative(formula, free.symbol) + sp.Add(
            *(derivative(formula, u.symbol) * slope for u, slope in slopes.items())
        )

    along = {f"{name}'": equation(total(e.lhs), total(e.rhs)) for name, e in model.equations.items()}
    extended = with_unknown(model, free, equation(total(model.outputs[output]), sp.S.Zero))
    # The derivatives say nothing about a kink or a jump.
    typed = [
        *(side for stated in typed_equations(model).values() for side in stated.args),
        typed_outputs(model)[output],
    ]
    moving = [symbol(variable.name) for variable in (free, *model.unknowns)]
    slopes_at_zero = (
        replace(s, unknown=slopes[u], equation=f"{s.equation}'")
        for s in extended.symmetries
        for u in model.unknowns
        if u.symbol == s.unknown
    )
    return replace(
        extended,
        typed=replace(
            extended.typed, conditions=(*extended.typed.conditions, *(Term("smooth", t, *moving) for t in typed))
        ),
        symmetries=(*extended.symmetries, *slopes_at_zero),
        unknowns=(*extended.unknowns, *(Variable(slope, REAL) for slope in slopes.values())),
        equations={**extended.equations, **along},
        explicit=(*model.explicit, *(slope for unknown, slope in slopes.items() if unknown.symbol in model.explicit)),
    )


def reaching(model: Model, free: Variable, output: str, target: Expr) -> Model:
    """The model with a parameter as one more unknown, at which the output equals the target."""
    condition = equation(model.outputs[output], target)
    extended = with_unknown(model, free, condition)
    typed = {
        **model.typed.formulas,
        (f"fixes {free.name}", condition): Term("==", typed_outputs(model)[output], term_of(target)),
    }
    return replace(
        extended,
        outputs={**extended.outputs, output: target},
        means={**model.means, output: model.outputs[output]},
        typed=replace(model.typed, formulas=typed),
    )


def with_unknown(model: Model, free: Variable, condition: sp.Eq) -> Model:
    """The model with a parameter as its first unknown and output, which the condition fixes."""
    return Model(
        model.name,
        model.title,
        tuple(parameter for parameter in model.parameters if parameter.symbol != free.symbol),
        (free, *model.unknowns),
        {f"fixes {free.name}": condition, **model.equations},
        {free.name: free.symbol, **model.outputs},
        scope=Scope.LOCAL_ROOT,
        route=Continuation(exists=False),
        explicit=model.explicit,
        requirements=model.requirements,
        symmetries=tuple(s for s in model.symmetries if s.parameter != free.symbol),
        typed=model.typed,
        means=model.means,
    )
