"""How a root x of F(x, θ) = 0 moves with a parameter: ∂F/∂x·x′ + ∂F/∂θ = 0, by the implicit function theorem."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import sympy as sp
from sympy import Expr

from derive.formulas.declared import REAL
from derive.formulas.trees import term_of
from derive.model import Continuation, Model, Scope, Variable, equation
from derive.model.interchange import typed_equations, typed_outputs
from derive.model.saddle import derivative
from derive.terms.term import Term, symbol


def slope_name(unknown: Variable, parameter: Variable) -> str:
    return f"{unknown.name}_by_{parameter.name}'"


def total_derivative(model: Model, formula: Expr, parameter: sp.Symbol) -> Expr:
    """Of a formula in the parameters and the unknowns, along the root."""
    direct = derivative(formula, parameter)
    unknowns = [unknown.symbol for unknown in model.unknowns]
    if not formula.has(*unknowns):
        return direct
    slopes = root_slopes(model, parameter)
    return sp.Add(direct, *(derivative(formula, unknown) * slopes[unknown] for unknown in unknowns))


@lru_cache(maxsize=64)
def root_slopes(model: Model, parameter: sp.Symbol) -> dict[sp.Symbol, Expr]:
    """Each unknown's derivative, by Cramer's rule on the equations that are not explicit."""
    sought = [unknown.symbol for unknown in model.sought]
    directions = [*sought, parameter]
    explicit: dict[sp.Symbol, list[Expr]] = {}

    def gradient(formula: Expr) -> list[Expr]:
        through = {known: derivative(formula, known) for known in explicit}
        return [
            sp.Add(derivative(formula, x), *(through[known] * row[k] for known, row in explicit.items()))
            for k, x in enumerate(directions)
        ]

    for known in model.explicit:
        explicit[known] = gradient(model.equations[known.name].rhs)
    implicit = (e for name, e in model.equations.items() if name not in map(str, model.explicit))
    rows = [gradient(stated.lhs - stated.rhs) for stated in implicit]
    masks = {entry: sp.Dummy() for row in rows for entry in row if not entry.is_Atom}
    unmask = {mask: entry for entry, mask in masks.items()}

    def determinant(columns: list[int]) -> Expr:
        matrix = sp.Matrix([[masks.get(row[k], row[k]) for k in columns] for row in rows])
        return matrix.det(method="laplace").xreplace(unmask)

    own = list(range(len(sought)))
    slopes = [-determinant([-1 if k == j else k for k in own]) / determinant(own) for j in own]
    through_root = {known: sp.Add(row[-1], *map(sp.Mul, row, slopes)) for known, row in explicit.items()}
    return dict(zip(sought, slopes, strict=True)) | through_root


@lru_cache(maxsize=16)
def stationary_in(model: Model, free: tuple[Variable, ...], output: str) -> Model:
    """The model with some parameters as further unknowns, at which the output's total derivative in each is zero.

    For each of those parameters, every unknown gains a slope, and every equation its derivative along the slopes.
    """
    extended = model
    for parameter in reversed(free):
        extended = _with_slopes(extended, model, parameter, output)
    # The derivatives say nothing about a kink or a jump.
    sides = [side for stated in typed_equations(model).values() for side in stated.args]
    moving = [symbol(variable.name) for variable in (*free, *model.unknowns)]
    smooth = (Term("smooth", term, *moving) for term in (*sides, typed_outputs(model)[output]))
    return replace(extended, typed=replace(extended.typed, conditions=(*extended.typed.conditions, *smooth)))


def _with_slopes(extended: Model, model: Model, parameter: Variable, output: str) -> Model:
    """`extended` is the model itself, or the model with other parameters set free already."""
    slopes = {unknown.symbol: sp.Symbol(slope_name(unknown, parameter), real=True) for unknown in model.unknowns}

    def total(formula: Expr) -> Expr:
        through_unknowns = (derivative(formula, unknown) * slope for unknown, slope in slopes.items())
        return derivative(formula, parameter.symbol) + sp.Add(*through_unknowns)

    extended = with_unknown(extended, parameter, equation(total(model.outputs[output]), sp.S.Zero))
    along = {
        f"{name}_by_{parameter.name}'": equation(total(e.lhs), total(e.rhs)) for name, e in model.equations.items()
    }
    slopes_at_zero = tuple(
        replace(each, unknown=slopes[each.unknown], equation=f"{each.equation}_by_{parameter.name}'")
        for each in extended.symmetries
        if each.unknown in slopes
    )
    return replace(
        extended,
        symmetries=(*extended.symmetries, *slopes_at_zero),
        unknowns=(*extended.unknowns, *(Variable(slope, REAL) for slope in slopes.values())),
        equations={**extended.equations, **along},
        explicit=(*extended.explicit, *(slope for unknown, slope in slopes.items() if unknown in model.explicit)),
    )


def reaching(model: Model, free: Sequence[Variable], targets: Mapping[str, Expr]) -> Model:
    """The model with some parameters as further unknowns, at which as many outputs equal their targets."""
    for parameter, (output, target) in reversed(list(zip(free, targets.items(), strict=True))):
        condition = equation(model.outputs[output], target)
        as_typed = Term("==", typed_outputs(model)[output], term_of(target))
        extended = with_unknown(model, parameter, condition)
        model = replace(
            extended,
            outputs={**extended.outputs, output: target},
            means={**model.means, output: model.outputs[output]},
            typed=replace(
                model.typed, formulas={**model.typed.formulas, (f"fixes {parameter.name}", condition): as_typed}
            ),
        )
    return model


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
