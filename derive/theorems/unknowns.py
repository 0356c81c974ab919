"""A change of a system's unknowns to some of the model's outputs, for `show --theorem --unknowns`.

Each output is a formula in the present unknowns, and takes the place of one for which that formula can be solved in
exactly one way. The logistic MLE has the unknowns m, τ and V, for example. Its outputs α = m/γ², σ = τ/√κ and λ = V
give m = αγ², τ = σ√κ and V = λ, which turns its system into that of Sur and Candès.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.closed_forms.rational import factored
from derive.errors import InputError
from derive.formulas.integral import GaussianIntegral
from derive.formulas.operators import Operator
from derive.formulas.quick import length
from derive.model.cancelling import plain_sign
from derive.theorems.system import solved_for


class Change(NamedTuple):
    """The new `unknowns`, and each `old` unknown that has gone, as a formula in them."""

    unknowns: tuple[Symbol, ...]
    old: Mapping[Symbol, Expr]


def change_to(names: Sequence[str], unknowns: Sequence[Symbol], outputs: Mapping[str, Expr]) -> Change:
    """The change that makes unknowns of the outputs of these names. Raises `InputError` if one cannot be."""
    left = [unknown for unknown in unknowns if unknown.name not in names or outputs.get(unknown.name) != unknown]
    chosen = []
    old: dict[Symbol, Expr] = {}
    for name in names:
        formula = outputs[name]
        if formula in unknowns and formula not in left and formula not in old:
            chosen.append(formula)
            continue
        new = Symbol(name, positive=True) if plain_sign(formula) == 1 else Symbol(name, real=True)
        solutions = _solutions(factored(formula.xreplace(old)), left, new)
        if not solutions or new in left:
            usable = [other for other, value in outputs.items() if _solutions(value, unknowns, sp.Dummy(positive=True))]
            remedy = f"choose at most {len(unknowns)} of {', '.join(usable)}" if usable else "leave out --unknowns"
            raise InputError(f"the system cannot be written in {', '.join(names)}: {name} fixes no unknown; {remedy}")
        gone = min(solutions, key=lambda unknown: length(solutions[unknown]))
        old = {unknown: factored(value.xreplace({gone: solutions[gone]})) for unknown, value in old.items()}
        old[gone] = solutions[gone]
        left.remove(gone)
        chosen.append(new)
    return Change((*chosen, *left), old)


def _solutions(formula: Expr, unknowns: Sequence[Symbol], value: Expr) -> dict[Symbol, Expr]:
    """Each unknown for which formula = value has one solution, with that solution."""
    if formula.has(Operator, GaussianIntegral, sp.nan):
        return {}
    found = {unknown: _isolated(formula, unknown, value) for unknown in unknowns if formula.has(unknown)}
    return {unknown: solution for unknown, solution in found.items() if solution is not None}


def _isolated(formula: Expr, unknown: Symbol, value: Expr) -> Expr | None:
    """The solution of formula = value, by undoing one operation after another; None if one is not one to one."""
    if formula == unknown:
        return value
    if formula.is_Add or formula.is_Mul:
        constant, rest = formula.as_independent(unknown, as_Add=formula.is_Add)
        if rest != formula:
            return _isolated(rest, unknown, value - constant if formula.is_Add else value / constant)
        return solved_for(formula - value, unknown).get(unknown)
    if formula.is_Pow and formula.exp.is_Rational:
        # Squaring a root would admit a value of the wrong sign, and a square has two roots.
        is_signed = plain_sign(value) == 1 if formula.exp.q > 1 else plain_sign(formula.base) == 1
        if formula.exp == -1 or is_signed:
            return _isolated(formula.base, unknown, value ** (1 / formula.exp))
    if isinstance(formula, sp.log):
        return _isolated(formula.args[0], unknown, sp.exp(value))
    if isinstance(formula, sp.exp):
        return _isolated(formula.args[0], unknown, sp.log(value))
    return None
