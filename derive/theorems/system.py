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

If both sides are plain, as in ridge regression, the equations have no means, and those that are linear are solved.

For example, the LASSO has the square loss, so its samples' side is plain. Its α is 1, which leaves two equations for τ
and θ, in means over soft thresholding at θ.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import CURVATURE, GAIN, NORM, NORM_SLOPE, VALUE
from derive.calculus.convex import Convex
from derive.closed_forms.forms import written
from derive.closed_forms.grouping import printed_length
from derive.closed_forms.polynomials import Ring
from derive.closed_forms.rational import MOST_TERMS, factored, shortest
from derive.formulas.quick import length
from derive.formulas.ratios import factors_of
from derive.formulas.trees import put_in
from derive.limits.fixed_point import state_equations
from derive.limits.potential import Potential
from derive.model import Model, equation
from derive.model.cancelling import plain_sign
from derive.problems import symbols as s
from derive.problems.linear import Linear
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
    limit_of: Callable[[Expr], Expr]
    """As `at`, and then shortens the formula by the equations."""
    plain: tuple[type, ...]
    """The kinds of mean that are written in closed form."""

    def changed(self, change: Mapping[Symbol, Expr], unknowns: tuple[Symbol, ...]) -> "SmallestSystem":
        """The system in other `unknowns`. The `change` gives the old ones in them. An equation that it solves goes."""

        def moved(formula: Expr) -> Expr:
            return formula.xreplace(change)

        def shortened(formula: Expr) -> Expr:
            return _grouped(shortest(moved(formula), factored(moved(formula))))

        residuals = (factored(moved(stated.lhs - stated.rhs)) for stated in self.equations)
        return replace(
            self,
            unknowns=unknowns,
            equations=tuple(arranged(residual) for residual in residuals if residual != 0),
            outputs={name: shortened(value) for name, value in self.outputs.items()},
            loss_input=ProxArguments(*map(moved, self.loss_input)),
            penalty_input=ProxArguments(*map(moved, self.penalty_input)),
            at=lambda formula: moved(self.at(formula)),
            limit_of=lambda formula: shortened(self.limit_of(formula)),
        )


def smallest_system(
    model: Model,
    potential: Potential,
    outputs: Mapping[str, Expr],
    values: Mapping[Symbol, Expr],
    fresh: Callable[[str], str],
) -> SmallestSystem:
    """The smallest system at some parameters' `values`.

    The `model` has already lost any unknown that a symmetry makes 0 at those values. `fresh` gives names that are not
    in use. If the classes have different covariances, no unknown is eliminated.

    The `potential` is the scalar function whose stationary point the full system states. It has the estimator
    (`setting`), the inputs of the two proxes, and the unknown for the variance that the fit adds to a test sample's t
    (`variance`), which takes the place of q.
    """
    setting = potential.setting
    stated = state_equations(potential)
    plain = _plain_sides(setting)
    present = [unknown.symbol for unknown in model.unknowns]
    if not model.unknowns:  # it was solved in closed form, so its outputs show which unknowns are 0
        present = [potential.variance, *(name for name in (s.m, s.bias) if model.outputs.get(name.name, 0) != 0)]
        if isinstance(setting.data, Linear):
            present = [name for name in present if name != s.m]
    known = _known_symbols(setting, stated.updates, present)

    def prepared(formula: Expr) -> Expr:
        """The formula with the plain side's means worked out, and with the known symbols and the values put in."""
        if plain:
            formula = formula.xreplace({mean: potential.evaluate(mean) for mean in formula.atoms(*plain)})
        if potential.is_shared:
            formula = formula.xreplace({setting.data.variance: potential.variance})
        formula = formula.xreplace(known)
        return put_in(setting.in_parameters(formula), values)

    updates = {name: prepared(update) for name, update in stated.updates.items() if name not in known}
    strength, penalty = _strength_and_shape(put_in(setting.penalty, values))
    kept = _kept_variables(potential, plain, present, updates)
    change: dict[Expr, Expr] = {}
    unknown_for: dict[Symbol, Symbol] = {}
    if not potential.is_shared:
        strength, penalty = sp.S.One, strength * penalty
    elif WeightMean not in plain:
        tau = Symbol(fresh("tau"), positive=True)
        theta = Symbol(fresh("theta"), positive=True)
        alpha = Symbol(fresh("alpha"), real=True)
        change = {s.V_hat: strength / theta, s.q_hat: (strength * tau / theta) ** 2, s.m_hat: strength * alpha / theta}
        unknown_for = {s.m_hat: alpha, s.q_hat: tau, s.V_hat: theta}
    if s.q_free in kept:
        unknown_for[s.q_free] = Symbol(fresh("tau"), positive=True)
        change[s.q_free] = unknown_for[s.q_free] ** 2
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

    overlaps = _as_overlaps(potential, stated.updates, kept, known)

    def tidied(output: Expr) -> Expr:
        """The form of an output that has the fewest means, by the equations."""
        forms = []
        for formula in dict.fromkeys((at(output), at(overlaps(output)))):
            forms += [formula, *(factored(formula.xreplace(means)) for means in ({}, by_step, by_equations))]
        return _grouped(min(forms, key=lambda form: (len(form.atoms(*_MEANS)), length(form))))

    point, step = (sp.expand(at(part)) for part in potential.weight_input)
    system = SmallestSystem(
        unknowns=tuple(unknowns),
        equations=tuple(map(arranged, residuals)),
        outputs={name: tidied(formula) for name, formula in outputs.items()},
        loss_input=ProxArguments(*map(at, potential.envelope.args[:2])),
        penalty_input=ProxArguments(point, step * strength),
        penalty=penalty,
        at=at,
        limit_of=tidied,
        plain=tuple(plain),
    )
    # Where the phases are known, they say where the unknowns that are solved for are positive.
    if len(plain) == 2 and not model.doubt:
        return _solved_where_linear(system)
    return _without_trivial_equations(system)


def _without_trivial_equations(system: SmallestSystem) -> SmallestSystem:
    """The system without an equation that sets a real unknown to a constant, or a positive one to another."""
    for stated in system.equations:
        present = [unknown for unknown in system.unknowns if stated.has(unknown)]
        if stated.has(*_MEANS) or not present:
            continue
        unknown = present[-1]
        value = solved_for(stated.lhs - stated.rhs, unknown).get(unknown)
        if value is None:
            continue
        is_a_constant = len(present) == 1 and not unknown.is_positive and not sp.denom(value).free_symbols
        if is_a_constant or (value in present and value.is_positive):
            rest = tuple(each for each in system.unknowns if each != unknown)
            return _without_trivial_equations(system.changed({unknown: value}, rest))
    return system


def _as_overlaps(
    potential: Potential, updates: Mapping[Symbol, Expr], kept: list[Symbol], known: Mapping[Expr, Expr]
) -> Callable[[Expr], Expr]:
    """A function that puts a `kept` unknown for each mean over the weights that is a multiple of its update."""
    bodies = {name: updates[name].args[0].xreplace(known) for name in kept if isinstance(updates[name], WeightMean)}
    replacements = {}
    if s.q_free in kept:
        rest, weight = split_off(potential.setting.data.variance, s.q)
        replacements[s.q] = (s.q_free - rest) / weight

    def with_overlaps(formula: Expr) -> Expr:
        for mean in formula.atoms(WeightMean):
            for name, body in bodies.items():
                ratio = sp.cancel(mean.args[0].xreplace(known) / body)
                if ratio.is_Rational:
                    formula = formula.xreplace({mean: ratio * name})
        return formula.xreplace(replacements)

    return with_overlaps


def _solved_where_linear(system: SmallestSystem) -> SmallestSystem:
    """A system with no means, without each unknown that an equation of its own gives, as for least squares.

    An equation that is linear in an unknown which no other equation has is written as that unknown's formula.
    """
    for place, stated in enumerate(system.equations):
        others = sp.Tuple(*system.equations[:place], *system.equations[place + 1 :])
        present = [unknown for unknown in system.unknowns if stated.has(unknown)]
        for unknown in present:
            if len(present) > 1 and others.has(unknown):
                continue
            power = 2 if unknown.is_positive and stated.xreplace({unknown: -unknown}) == stated else 1
            mask = sp.Dummy(positive=unknown.is_positive, real=True)
            value = solved_for((stated.lhs - stated.rhs).xreplace({unknown: sp.root(mask, power)}), mask).get(mask)
            if value is None:
                continue
            if len(present) == 1:
                rest = tuple(each for each in system.unknowns if each != unknown)
                smaller = replace(system, equations=others.args).changed({unknown: sp.root(value, power)}, rest)
                return _solved_where_linear(smaller)
            explicit = equation(unknown**power, _grouped(value))
            system = replace(system, equations=(*system.equations[:place], explicit, *system.equations[place + 1 :]))
            break
    return system


def _is_plain(function: Convex) -> bool:
    return function.is_quadratic and not function.joints  # `joints` are the breakpoints between its pieces


def _plain_sides(setting: Setting) -> list[type]:
    """The kinds of mean, over samples or over weights, that are to be written in closed form."""
    plain: list[type] = []
    if len(setting.data.covariates.overlaps) > 1:
        return plain
    losses = setting.convex_losses.values()
    is_equality = all(piece is sp.oo for loss in losses for piece in loss.function.pieces)  # as t == 0 is
    if is_equality or all(map(_is_plain, losses)):
        plain.append(SampleMean)
    # A mean over a law of the covariance's eigenvalues Λ is shorter than its closed form, so it is left as a mean.
    has_mean_over_eigenvalues = setting.data.covariates.only_eigenvalue is None
    if _is_plain(setting.convex_penalty) and not has_mean_over_eigenvalues:
        plain.append(WeightMean)
    # With both sides in closed form, only linear regression has equations that are shorter than its means.
    if len(plain) == 2 and not isinstance(setting.data, Linear):
        plain.remove(SampleMean)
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
    if setting.has_norm and eigenvalue is not None and setting.data.variance == s.q:  # N is then a multiple of q
        known |= {s.N: s.q / eigenvalue, NORM: sp.sqrt(s.q / eigenvalue)}
    if updates[s.m_hat] == updates.get(s.V_hat):  # α is then 1
        known[s.m_hat] = s.V_hat
    return known


def _strength_and_shape(penalty: Expr) -> tuple[Expr, Expr]:
    """The penalty as λ and r(w). λ is its factor in the parameters if that is positive, and otherwise 1."""
    strength, shape = penalty.as_independent(s.w, as_Add=False)
    if strength.free_symbols and plain_sign(strength) == 1:
        number, strength = strength.as_coeff_Mul()
        return strength, number * shape
    return sp.S.One, strength * shape


def _kept_variables(
    potential: Potential, plain: list[type], present: list[Symbol], updates: Mapping[Symbol, Expr]
) -> list[Symbol]:
    """The variables of the full system whose equations are stated."""
    if not potential.is_shared:
        return list(updates)
    kept = []
    if SampleMean not in plain or WeightMean in plain:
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
            by_step = solved_for(step_equation, *means)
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
            fixed |= solved_for(simplified, *means)
    return fixed


def solved_for(residual: Expr, mean: Expr) -> dict[Expr, Expr]:
    """The replacement of a mean by the value that makes the residual 0. It is empty unless the mean enters linearly."""
    mask = sp.Dummy()
    top = sp.expand(sp.numer(factored(residual.xreplace({mean: mask}))))
    weight = top.diff(mask)
    if weight == 0 or weight.has(mask):
        return {}
    rest, _ = split_off(top, mask)
    return {mean: factored(-rest / weight)}


def arranged(residual: Expr) -> sp.Eq:
    """The equation residual = 0, cleared of denominators and common factors, with the means on the right.

    A term that is subtracted on the left is added on the right instead.
    """
    factors = factors_of(factored(residual), MOST_TERMS) or [(residual, 1)]
    with_means = [base for base, power in factors if power > 0 and base.has(*_MEANS)]
    may_vanish = [base for base, power in factors if power > 0 and not plain_sign(base)]
    numerator = sp.Mul(*(with_means or may_vanish)) if with_means or may_vanish else sp.numer(factored(residual))
    means, rest = sp.sift(sp.Add.make_args(numerator), lambda term: term.has(*_MEANS), binary=True)
    if not rest:
        return equation(sp.Add(*means), sp.S.Zero)
    right = -sp.Add(*means)
    side = -1 if right.could_extract_minus_sign() else 1
    falling, rising = sp.sift((side * term for term in rest), lambda term: term.could_extract_minus_sign(), binary=True)
    if not rising:
        falling, rising = rising, falling
    sides = (sp.Add(*rising), -sp.Add(*falling), side * right)
    left, moved, right = map(_grouped, sides)
    return equation(left, moved + right)


def _grouped(formula: Expr) -> Expr:
    """A formula with its common factor in front, or with its terms grouped if it is a ratio of polynomials."""
    forms = [formula, sp.factor_terms(formula, sign=False)]
    is_rational = not formula.has(sp.Function) and all(power.exp.is_Integer for power in formula.atoms(sp.Pow))
    if is_rational and formula.free_symbols and length(formula) < MOST_TERMS:
        ring = Ring([formula], None)
        forms += written(ring, [ring.ratio(formula)], sp.nan)
    return min(forms, key=printed_length)


def with_functions(formula: Expr, loss: Expr, penalty: Expr) -> Expr:
    """The formula with the loss and the penalty written out, in place of `VALUE`, a function's value at its prox."""
    return formula.xreplace({SampleMean(VALUE): SampleMean(loss), WeightMean(VALUE): WeightMean(penalty)})
