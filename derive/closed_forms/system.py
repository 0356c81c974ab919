"""An estimator's smallest system of equations, in means over its proximal maps, as a paper's theorem would state it.

The estimator minimises Σ loss(t_i) + Σ penalty(w_j) over p weights w, where t_i is sample i's margin or residual. As
the numbers of samples and features grow in proportion, its errors are fixed by a few scalar equations. A printed
theorem should have as few of those as possible, in the variables that the literature uses.

The full system (`state_equations`) has six unknowns, each with an equation "unknown = update". The overlaps m, q and V
are the fitted weights' inner product with the true weights, their squared norm, and the step of the loss's proximal map
(prox). The "hats" m̂, q̂ and V̂ are their Lagrange multipliers. The equations come in two halves, or *sides*:

    the samples' side:   each hat = a mean (`SampleMean`) over the loss's prox, whose input depends on the overlaps
    the weights' side:   each overlap = a mean (`WeightMean`) over the penalty's prox, whose input depends on the hats

An intercept (`bias`) adds the equation "balance = 0", which says that the cost's derivative in it vanishes.

A side is *plain* if its loss or penalty is one quadratic. Its prox is then linear and its means have closed forms, so
three unknowns can be eliminated. The other side is written in the variables of its prox's input. For the samples these
are the overlaps. For a penalty λ·r(w), a true weight w0 and a standard normal H, they are α, τ and θ in

    w = prox(α·w0 + τ·H; θ),   with α = m̂/V̂, τ = √q̂/V̂ and θ = λ/V̂.

For example, the LASSO has the square loss, so its samples' side is plain. Its α is 1, which leaves two equations for τ
and θ, in means over soft thresholding at θ.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import CURVATURE, GAIN, NORM, NORM_SLOPE, VALUE
from derive.calculus.convex import Convex
from derive.calculus.signs import known_sign
from derive.closed_forms.rational import MOST_TERMS, factored, shortest
from derive.formulas.quick import length
from derive.formulas.ratios import factors_of
from derive.formulas.trees import put_in
from derive.limits.fixed_point import state_equations
from derive.limits.potential import Potential
from derive.model import Model, equation
from derive.problems import symbols as s
from derive.problems.notation import FreshMean, SampleMean, WeightMean, split_off
from derive.problems.setting import Setting

_MEANS = (SampleMean, WeightMean, FreshMean)  # over training samples, over weights, and over test samples


class ProxArguments(NamedTuple):
    """The arguments of prox(point; step) = argmin over z of f(z) + (z - point)²/(2·step)."""

    point: Expr
    step: Expr


@dataclass(frozen=True)
class SmallestSystem:
    """The equations and outputs that a theorem states. `penalty` is r(w), the penalty without its strength λ."""

    unknowns: tuple[Symbol, ...]
    equations: tuple[sp.Eq, ...]
    outputs: Mapping[str, Expr]
    loss_input: ProxArguments
    penalty_input: ProxArguments
    penalty: Expr
    at: Callable[[Expr], Expr]
    """Puts a formula of the derivation into these variables, at the values given."""


def smallest_system(
    model: Model,
    potential: Potential,
    outputs: Mapping[str, Expr],
    values: Mapping[Symbol, Expr],
    fresh: Callable[[str], str],
) -> SmallestSystem | None:
    """The smallest system at some parameters' `values`.

    The result is None if both sides are plain, or if the classes have different covariances. The `model` has already
    lost any unknown that a symmetry makes 0 at those values. `fresh` gives names that are not in use.

    The `potential` is the scalar function whose stationary point the full system states. It has the estimator
    (`setting`), the inputs of the two proxes, and the unknown for the variance that the fit adds to a test sample's t
    (`variance`), which takes the place of q.
    """
    setting = potential.setting
    stated = state_equations(potential)
    plain = _plain_sides(setting)
    if len(plain) == 2 or not potential.is_shared:
        return None
    present = [unknown.symbol for unknown in model.unknowns]
    known = _known_symbols(setting, stated.updates, present)

    def prepared(formula: Expr) -> Expr:
        """The formula with the plain side's means worked out, and with the known symbols and the values put in."""
        if plain:
            formula = formula.xreplace({mean: potential.evaluate(mean) for mean in formula.atoms(*plain)})
        formula = formula.xreplace({setting.data.variance: potential.variance}).xreplace(known)
        return put_in(setting.in_parameters(formula), values)

    updates = {name: prepared(update) for name, update in stated.updates.items() if name not in known}
    strength, penalty = _strength_and_shape(put_in(setting.penalty, values))
    kept = _kept_variables(potential, plain, present, updates)
    change: dict[Expr, Expr] = {}
    unknown_for: dict[Symbol, Symbol] = {}
    if WeightMean not in plain:
        tau = Symbol(fresh("tau"), positive=True)
        theta = Symbol(fresh("theta"), positive=True)
        alpha = Symbol(fresh("alpha"), real=True)
        change = {s.V_hat: strength / theta, s.q_hat: (strength * tau / theta) ** 2, s.m_hat: strength * alpha / theta}
        unknown_for = {s.m_hat: alpha, s.q_hat: tau, s.V_hat: theta}
    unknowns = [unknown_for.get(name, name) for name in kept]
    residuals = [name - updates[name] for name in kept]
    if s.bias in present and stated.balance is not None:
        unknowns.append(s.bias)
        residuals.append(prepared(stated.balance))
    gone = {name: update for name, update in updates.items() if name not in (*unknowns, *change)}

    def eliminated(formula: Expr) -> Expr:
        for _ in range(2):  # the update of one eliminated variable may contain another
            formula = formula.xreplace(gone)
        return formula.xreplace(change)

    def at(formula: Expr) -> Expr:
        return eliminated(prepared(formula))

    residuals = list(map(eliminated, residuals))
    by_step: dict[Expr, Expr] = {}
    if plain:
        residuals, by_step = _with_mean_slope_eliminated(residuals)
    by_equations = _means_fixed_by(residuals, by_step)

    def tidied(formula: Expr) -> Expr:
        """The form of an output that has the fewest means, by the equations."""
        forms = formula, *(factored(formula.xreplace(means)) for means in ({}, by_step, by_equations))
        return min(forms, key=lambda form: (len(form.atoms(*_MEANS)), length(form)))

    point, step = (sp.expand(at(part)) for part in potential.weight_input)
    return SmallestSystem(
        unknowns=tuple(unknowns),
        equations=tuple(map(_arranged, residuals)),
        outputs={name: tidied(at(formula)) for name, formula in outputs.items()},
        loss_input=ProxArguments(*map(at, potential.envelope.args[:2])),
        penalty_input=ProxArguments(point, step * strength),
        penalty=penalty,
        at=at,
    )


def _is_plain(function: Convex) -> bool:
    return function.is_quadratic and not function.joints  # `joints` are the breakpoints between its pieces


def _plain_sides(setting: Setting) -> list[type]:
    """The kinds of mean, over samples or over weights, that are to be written in closed form."""
    plain: list[type] = []
    if all(map(_is_plain, setting.convex_losses.values())):
        plain.append(SampleMean)
    # A mean over a law of the covariance's eigenvalues Λ is shorter than its closed form, so it is left as a mean.
    has_mean_over_eigenvalues = any(case.late for case in setting.data.covariates.cases(s.G))
    if _is_plain(setting.convex_penalty) and not has_mean_over_eigenvalues:
        plain.append(WeightMean)
    return plain


def _known_symbols(setting: Setting, updates: Mapping[Symbol, Expr], present: list[Symbol]) -> dict[Expr, Expr]:
    """The symbols that need no equation, with their values. `present` lists the model's unknowns."""
    known: dict[Expr, Expr] = {}
    eigenvalue = setting.data.covariates.only_eigenvalue
    if eigenvalue is not None:
        known[s.Lambda] = eigenvalue
    if s.bias not in present:
        known[s.bias] = sp.S.Zero
    known[NORM] = sp.sqrt(s.N)  # the weights' norm, where N is the mean of w²
    if updates[s.m_hat] == updates[s.V_hat]:  # α is then 1
        known[s.m_hat] = s.V_hat
    return known


def _strength_and_shape(penalty: Expr) -> tuple[Expr, Expr]:
    """The penalty as λ and r(w). λ is its factor in the parameters if that is positive, and otherwise 1."""
    strength, shape = penalty.as_independent(s.w, as_Add=False)
    if strength.free_symbols and known_sign(strength) == 1:
        return strength, shape
    return sp.S.One, strength * shape


def _kept_variables(
    potential: Potential, plain: list[type], present: list[Symbol], updates: Mapping[Symbol, Expr]
) -> list[Symbol]:
    """The variables of the full system whose equations are stated."""
    kept = []
    if SampleMean not in plain:
        kept += [name for name in (s.m, potential.variance, s.V) if name in present or name == s.V]
    # N, the mean of w², is an unknown only if the loss depends on the weights' norm. L̂ is one only if a function is
    # applied to the sum of the losses, and is that function's derivative.
    rarer = [s.N, s.L_hat]
    if WeightMean not in plain:
        kept += [hat for hat in potential.hats if hat in updates and hat != s.N_hat]
        rarer.append(s.N_hat)
    return kept + [name for name in rarer if name in updates]


def _with_mean_slope_eliminated(residuals: list[Expr]) -> tuple[list[Expr], dict[Expr, Expr]]:
    """The residuals (the formulas that must be 0) with the prox's mean derivative eliminated, and that replacement.

    The equation for the prox's step has one mean: of the prox's derivative in its input (`GAIN`), or of the Moreau
    envelope's second derivative (`CURVATURE`). Solving for that mean makes the other equations shorter. A mean of
    `NORM_SLOPE`, the envelope's derivative in the weights' norm, is not counted.
    """
    for step_equation in residuals:
        means = [mean for mean in step_equation.atoms(*_MEANS) if not mean.has(NORM_SLOPE)]
        if len(means) == 1 and step_equation.has(CURVATURE, GAIN):
            by_step = _solved_for(step_equation, *means)
            return [each if each == step_equation else each.xreplace(by_step) for each in residuals], by_step
    return residuals, {}


def _means_fixed_by(residuals: list[Expr], known: Mapping[Expr, Expr]) -> dict[Expr, Expr]:
    """The values of the means that the equations determine, beginning with the `known` ones.

    The equations are taken in turn. If one has only a single mean left, it is solved for that mean.
    """
    fixed = dict(known)
    for residual in residuals:
        simplified = factored(residual.xreplace(fixed))
        means = simplified.atoms(*_MEANS)
        if len(means) == 1:
            fixed |= _solved_for(simplified, *means)
    return fixed


def _solved_for(residual: Expr, mean: Expr) -> dict[Expr, Expr]:
    """The replacement of a mean by the value that makes the residual 0. It is empty unless the mean enters linearly."""
    mask = sp.Dummy()
    top = sp.expand(sp.numer(factored(residual.xreplace({mean: mask}))))
    weight = top.diff(mask)
    if weight == 0 or weight.has(mask):
        return {}
    rest, _ = split_off(top, mask)
    return {mean: factored(-rest / weight)}


def _arranged(residual: Expr) -> sp.Eq:
    """The equation residual = 0, cleared of denominators and with the means on the right."""
    factors = factors_of(factored(residual), MOST_TERMS) or [(residual, 1)]
    with_means = [base for base, power in factors if power > 0 and base.has(*_MEANS)]
    numerator = sp.Mul(*with_means) if with_means else sp.numer(factored(residual))
    terms_by_has_mean = sp.sift(sp.Add.make_args(numerator), lambda term: term.has(*_MEANS))
    left = sp.Add(*terms_by_has_mean[False])
    right = -sp.Add(*terms_by_has_mean[True])
    side = -1 if right.could_extract_minus_sign() else 1
    left, right = (shortest(side * each, sp.factor_terms(side * each, sign=False)) for each in (left, right))
    return equation(left, right)


def with_functions(formula: Expr, loss: Expr, penalty: Expr) -> Expr:
    """The formula with the loss and the penalty written out, in place of `VALUE`, a function's value at its prox."""
    return formula.xreplace({SampleMean(VALUE): SampleMean(loss), WeightMean(VALUE): WeightMean(penalty)})
