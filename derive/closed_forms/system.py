"""An estimator's smallest system, in means over its proxes, as a paper would state it.

A side whose function is a plain quadratic has no mean left, and is eliminated. A side that is kept is written in the
variables of its prox's input: the overlaps for the samples, and for the weights

    w = prox(α·w0 + τ·H; θ),   with α = m̂/V̂, τ = √q̂/V̂ and θ = λ/V̂ for a penalty λ·r(w).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import CURVATURE, GAIN, NORM, NORM_SLOPE, VALUE
from derive.calculus.convex import Convex
from derive.calculus.signs import known_sign
from derive.closed_forms.rational import factored, factors_of, length, shortest
from derive.formulas.trees import put_in
from derive.limits.fixed_point import state_equations
from derive.limits.potential import Potential
from derive.model import Model, equation
from derive.problems import symbols as s
from derive.problems.notation import FreshMean, SampleMean, WeightMean, split_off

_MEANS = (SampleMean, WeightMean, FreshMean)


@dataclass(frozen=True)
class System:
    """`x` and `field` are the inputs of the loss's and the `penalty`'s proxes, each with its step."""

    unknowns: tuple[Symbol, ...]
    equations: tuple[sp.Eq, ...]
    outputs: Mapping[str, Expr]
    x: tuple[Expr, Expr]
    field: tuple[Expr, Expr]
    penalty: Expr
    at: Callable[[Expr], Expr]
    """Puts a formula of the derivation into these variables, at the values given."""


def _is_plain(function: Convex) -> bool:
    return function.is_quadratic and not function.joints


def smallest_system(
    model: Model,
    potential: Potential,
    outputs: Mapping[str, Expr],
    values: Mapping[Symbol, Expr],
    fresh: Callable[[str], str],
) -> System | None:
    """`model` is reduced by any symmetry at the `values`. None if both sides are plain, or with two covariances."""
    setting, stated = potential.setting, state_equations(potential)
    sides = ((SampleMean, setting.convex_losses.values()), (WeightMean, [setting.convex_penalty]))
    plain = [kind for kind, functions in sides if all(map(_is_plain, functions))]
    if any(case.late for case in setting.data.covariates.cases(s.G)):  # a mean over Λ is shorter than its closed form
        plain = [kind for kind in plain if kind is not WeightMean]
    if len(plain) == 2 or not potential.is_shared:
        return None
    present = [unknown.symbol for unknown in model.unknowns]
    atoms = {} if (eigenvalue := setting.data.covariates.only_eigenvalue) is None else {s.Lambda: eigenvalue}
    known: dict[Expr, Expr] = {**atoms, **({} if s.bias in present else {s.bias: sp.S.Zero})}
    known[NORM] = sp.sqrt(s.N)
    known |= {s.m_hat: s.V_hat} if stated.updates[s.m_hat] == stated.updates[s.V_hat] else {}

    def prepared(formula: Expr) -> Expr:
        formula = (
            formula.xreplace({mean: potential.evaluate(mean) for mean in formula.atoms(*plain)}) if plain else formula
        )
        formula = formula.xreplace({setting.data.variance: potential.variance}).xreplace(known)
        return put_in(setting.in_parameters(formula), values)

    updates = {name: prepared(update) for name, update in stated.updates.items() if name not in known}
    strength, penalty = put_in(setting.penalty, values).as_independent(s.w, as_Add=False)
    strength, penalty = (
        (strength, penalty) if strength.free_symbols and known_sign(strength) == 1 else (sp.S.One, strength * penalty)
    )
    overlaps = [name for name in (s.m, potential.variance, s.V) if name in present or name == s.V]
    hats = [hat for hat in potential.hats if hat in updates and hat != s.N_hat]
    rarer = (s.N, s.L_hat) if WeightMean in plain else (s.N, s.L_hat, s.N_hat)
    further = [name for name in rarer if name in updates]
    change: dict[Expr, Expr] = {}
    if WeightMean in plain:
        unknowns, residuals = overlaps, [name - updates[name] for name in overlaps]
    else:
        tau, theta, alpha = (
            Symbol(fresh("tau"), positive=True),
            Symbol(fresh("theta"), positive=True),
            Symbol(fresh("alpha"), real=True),
        )
        change = {s.V_hat: strength / theta, s.q_hat: (strength * tau / theta) ** 2, s.m_hat: strength * alpha / theta}
        kept = [] if SampleMean in plain else overlaps
        unknowns = [*kept, *({s.m_hat: alpha, s.q_hat: tau, s.V_hat: theta}[hat] for hat in hats)]
        residuals = [name - updates[name] for name in (*kept, *hats)]
    unknowns, residuals = [*unknowns, *further], [*residuals, *(name - updates[name] for name in further)]
    if s.bias in present and stated.balance is not None:
        unknowns, residuals = [*unknowns, s.bias], [*residuals, prepared(stated.balance)]
    gone = {name: update for name, update in updates.items() if name not in (*unknowns, *change)}

    def eliminated(formula: Expr) -> Expr:
        for _ in range(2):
            formula = formula.xreplace(gone)
        return formula.xreplace(change)

    residuals = list(map(eliminated, residuals))
    # The equation for a prox's step fixes its mean slope, which makes the other equations shorter.
    own = {r: [mean for mean in r.atoms(*_MEANS) if not mean.has(NORM_SLOPE)] for r in residuals}
    step_equation = next((r for r in residuals if len(own[r]) == 1 and r.has(CURVATURE, GAIN) and plain), sp.S.Zero)
    by_step = _solved_for(step_equation, *own[step_equation]) if step_equation != 0 else {}
    residuals = [residual if residual == step_equation else residual.xreplace(by_step) for residual in residuals]
    by_equations = dict(by_step)
    for residual in (factored(residual.xreplace(by_equations)) for residual in residuals):
        by_equations |= _solved_for(residual, *residual.atoms(*_MEANS)) if len(residual.atoms(*_MEANS)) == 1 else {}

    def at(formula: Expr) -> Expr:
        return eliminated(prepared(formula))

    def tidied(formula: Expr) -> Expr:
        forms = formula, *(factored(formula.xreplace(means)) for means in ({}, by_step, by_equations))
        return min(forms, key=lambda form: (len(form.atoms(*_MEANS)), length(form)))

    point, step = (sp.expand(at(part)) for part in potential.weight_input)
    return System(
        tuple(unknowns),
        tuple(map(_arranged, residuals)),
        {name: tidied(at(formula)) for name, formula in outputs.items()},
        (at(potential.envelope.args[0]), at(potential.envelope.args[1])),
        (point, step * strength),
        penalty,
        at,
    )


def _solved_for(residual: Expr, mean: Expr) -> dict[Expr, Expr]:
    mask = sp.Dummy()
    top = sp.expand(sp.numer(factored(residual.xreplace({mean: mask}))))
    if (weight := top.diff(mask)) == 0 or weight.has(mask):
        return {}
    return {mean: factored(-split_off(top, mask)[0] / weight)}


def _arranged(residual: Expr) -> sp.Eq:
    """With nothing below the line, and the means on the right."""
    factors = [
        base for base, power in factors_of(factored(residual)) or [(residual, 1)] if power > 0 and base.has(*_MEANS)
    ]
    sides = sp.sift(
        sp.Add.make_args(sp.Mul(*factors) if factors else sp.numer(factored(residual))), lambda term: term.has(*_MEANS)
    )
    left, right = sp.Add(*sides[False]), -sp.Add(*sides[True])
    side = -1 if right.could_extract_minus_sign() else 1
    left, right = (shortest(side * each, sp.factor_terms(side * each, sign=False)) for each in (left, right))
    return equation(left, right)


def with_functions(formula: Expr, loss: Expr, penalty: Expr) -> Expr:
    """With the value at the prox written out."""
    return formula.xreplace({SampleMean(VALUE): SampleMean(loss), WeightMean(VALUE): WeightMean(penalty)})
