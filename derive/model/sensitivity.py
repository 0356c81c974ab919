"""How a model's root moves with a parameter, and models in which a parameter is itself solved for.

A model is the fixed-point equations of an estimator's limit, with outputs such as the test error that are formulas in
their root. If the unknowns x solve F(x, θ) = 0, then their slopes x′ in a parameter θ solve ∂F/∂x·x′ + ∂F/∂θ = 0, by
the implicit function theorem. `total_derivative` uses that to differentiate an output along the root.

The searches for a best value or a target use the rest. `stationary_in` and `reaching` each give a larger model, in
which some parameters have become unknowns and the aim has become their equations. To find the best penalty λ for the
error e, for example, `stationary_in` solves F = 0, ∂F/∂x·x′ + ∂F/∂λ = 0 and ∂e/∂x·x′ + ∂e/∂λ = 0 together for x, x′ and
λ. Such a root can then be found to any digits and certified, like that of any other model.

An explicit unknown is one whose own equation gives it in terms of the others. The rest are "sought": a solver must
search for them. A model's `typed` formulas are the user's own, unsimplified, and the solvers check that they have
values at a root.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import sympy as sp
from sympy import Expr

from derive.errors import InputError
from derive.formulas.declared import REAL
from derive.formulas.listed import Count
from derive.formulas.trees import term_of
from derive.model import Continuation, Model, Scope, Variable, equation
from derive.model.interchange import typed_equations, typed_outputs
from derive.model.saddle import derivative
from derive.terms.term import Term, symbol


def slope_name(unknown: Variable, parameter: Variable) -> str:
    """The name of the further unknown that is an unknown's derivative in a parameter."""
    return f"{unknown.name}_by_{parameter.name}'"


def is_slope(name: str) -> bool:
    """Whether an unknown has such a name. No name that a user types ends in a prime."""
    return name.endswith("'")


def moves_a_count(formulas: sp.Basic, parameter: sp.Symbol) -> bool:
    """Whether the parameter is in the mean of a Poisson count. A count is a step function of its mean."""
    return any(count.has(parameter) for count in formulas.atoms(Count))


def total_derivative(model: Model, formula: Expr, parameter: sp.Symbol) -> Expr:
    """The derivative in a parameter of a formula in the parameters and the unknowns, as the root moves with it."""
    if moves_a_count(sp.Tuple(formula, *model.equations.values()), parameter):
        cause = f"the derivative in {parameter} has no formula, since it changes the mean of a count"
        raise InputError(f"{cause}; use table for its values")
    direct = derivative(formula, parameter)
    unknowns = [unknown.symbol for unknown in model.unknowns]
    if not formula.has(*unknowns):
        return direct
    slopes = root_slopes(model, parameter)
    return sp.Add(direct, *(derivative(formula, unknown) * slopes[unknown] for unknown in unknowns))


@lru_cache(maxsize=64)
def root_slopes(model: Model, parameter: sp.Symbol) -> dict[sp.Symbol, Expr]:
    """Each unknown's derivative in a parameter, by Cramer's rule on the equations that are not explicit."""
    sought = [unknown.symbol for unknown in model.sought]
    directions = [*sought, parameter]
    explicit_gradients: dict[sp.Symbol, list[Expr]] = {}

    def gradient(formula: Expr) -> list[Expr]:
        """The derivatives in the `directions`, by the chain rule through the explicit unknowns met so far."""
        partials = {known: derivative(formula, known) for known in explicit_gradients}
        entries = []
        for place, direction in enumerate(directions):
            indirect = (partials[known] * row[place] for known, row in explicit_gradients.items())
            entries.append(sp.Add(derivative(formula, direction), *indirect))
        return entries

    for known in model.explicit:
        explicit_gradients[known] = gradient(model.equations[known.name].rhs)
    explicit_names = set(map(str, model.explicit))
    rows = [gradient(stated.lhs - stated.rhs) for name, stated in model.equations.items() if name not in explicit_names]
    sought_slopes = _by_cramers_rule(rows, len(sought))

    slopes = dict(zip(sought, sought_slopes, strict=True))
    for known, (*in_sought, in_parameter) in explicit_gradients.items():
        slopes[known] = sp.Add(in_parameter, *map(sp.Mul, in_sought, sought_slopes))
    return slopes


def _by_cramers_rule(rows: list[list[Expr]], count: int) -> list[Expr]:
    """The x of length `count` that solves A·x + b = 0, where each row holds a row of A and then an entry of b."""
    # The determinants are taken of symbols, which is far quicker than of the entries themselves.
    masks = {entry: sp.Dummy() for entry in chain.from_iterable(rows) if not entry.is_Atom}
    unmask = {mask: entry for entry, mask in masks.items()}

    def determinant(columns: list[int]) -> Expr:
        matrix = sp.Matrix([[masks.get(row[k], row[k]) for k in columns] for row in rows])
        return matrix.det(method="laplace").xreplace(unmask)

    columns = list(range(count))
    solution = []
    for column in columns:
        with_b = columns.copy()
        with_b[column] = -1
        solution.append(-determinant(with_b) / determinant(columns))
    return solution


@lru_cache(maxsize=16)
def stationary_in(model: Model, free: tuple[Variable, ...], output: str) -> Model:
    """The model with some parameters as further unknowns, at which the output's total derivative in each is zero.

    For each of those parameters, every unknown gains a slope, and every equation its derivative along the slopes.
    """
    extended = model
    for parameter in reversed(free):
        extended = _with_slopes(extended, model, parameter, output)
    # The derivatives say nothing about a kink or a jump, so the root is required to be on none. The term
    # smooth(formula, *symbols) has a value only where the formula has no kink or jump in those symbols.
    sides = [side for stated in typed_equations(model).values() for side in stated.args]
    moving = [symbol(variable.name) for variable in (*free, *model.unknowns)]
    smooth = (Term("smooth", term, *moving) for term in (*sides, typed_outputs(model)[output]))
    return replace(extended, typed=replace(extended.typed, conditions=(*extended.typed.conditions, *smooth)))


def _with_slopes(extended: Model, model: Model, parameter: Variable, output: str) -> Model:
    """Make one more parameter an unknown of `extended`, with the equation that the output's derivative in it is 0.

    `model` is the original. `extended` is that itself, or has other parameters as unknowns already.
    """
    slopes = {unknown.symbol: sp.Symbol(slope_name(unknown, parameter), real=True) for unknown in model.unknowns}

    def total(formula: Expr) -> Expr:
        through_unknowns = (derivative(formula, unknown) * slope for unknown, slope in slopes.items())
        return derivative(formula, parameter.symbol) + sp.Add(*through_unknowns)

    extended = with_unknown(extended, parameter, equation(total(model.outputs[output]), sp.S.Zero))
    differentiated = {}
    for name, stated in model.equations.items():
        differentiated[f"{name}_by_{parameter.name}'"] = equation(total(stated.lhs), total(stated.rhs))
    # An unknown that a symmetry holds at 0 has the slope 0 too.
    slopes_at_zero = tuple(
        replace(each, unknown=slopes[each.unknown], equation=f"{each.equation}_by_{parameter.name}'")
        for each in extended.symmetries
        if each.unknown in slopes
    )
    return replace(
        extended,
        symmetries=(*extended.symmetries, *slopes_at_zero),
        unknowns=(*extended.unknowns, *(Variable(slope, REAL) for slope in slopes.values())),
        equations={**extended.equations, **differentiated},
        explicit=(*extended.explicit, *(slope for unknown, slope in slopes.items() if unknown in model.explicit)),
    )


def reaching(model: Model, free: Sequence[Variable], targets: Mapping[str, Expr]) -> Model:
    """The model in which the `free` parameters are solved for, so that each output in `targets` equals its target.

    For example, it finds the sample size at which the error is 0.1. There must be as many targets as free parameters.
    """
    for parameter, (output, target) in reversed(list(zip(free, targets.items(), strict=True))):
        condition = equation(model.outputs[output], target)
        as_typed = Term("==", typed_outputs(model)[output], term_of(target))
        extended = with_unknown(model, parameter, condition)
        typed = {**model.typed.formulas, (f"fixes {parameter.name}", condition): as_typed}
        # The output is now reported as its target. Its formula is kept for the typed formulas that name it.
        model = replace(
            extended,
            outputs={**extended.outputs, output: target},
            means={**model.means, output: model.outputs[output]},
            typed=replace(model.typed, formulas=typed),
        )
    return model


def with_unknown(model: Model, free: Variable, condition: sp.Eq) -> Model:
    """The model in which the parameter `free` is solved for, from the further equation `condition`.

    That parameter becomes the first unknown and the first output. The root is not known to be unique, and is sought
    only near a given guess.
    """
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
