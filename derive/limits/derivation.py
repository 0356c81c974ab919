"""An estimator's high-dimensional limit as a `Model`: fixed-point equations, and outputs in terms of their root.

The estimator minimises Σ loss(t) + Σ penalty(w) over p weights w, where t is the margin or the residual of each of n
samples. Its `Setting` has the loss, the penalty and the model of the data. It may also have an *outer* function of the
total loss, as the square-root LASSO does.

`limit_model` is the last stage of the derivation. It takes the `Potential`, the scalar function whose stationary point
describes the fit as n and p grow with n/p = δ, and assembles what the solvers need. The phases (regions of the
parameters) in which the equations have no root are added afterwards, by `derive.limits.phases`.

The unknowns are overlaps, which summarise the fitted weights w. With w0 the true weights and Λ the covariance's
eigenvalues, m measures the alignment of w with w0, q = E[Λw²], and V is the scale of the loss's Moreau envelope. Each
has a Lagrange multiplier, written with a hat. Setting the potential's derivative in one unknown to 0 gives an equation
for its partner, of the form unknown = update. The derivative in V̂, for example, gives

    q = E[Λw²],   where w minimises penalty(w) + V̂Λw²/2 - (m̂·c·w0 + √(q̂Λ)·H)·w,

for a standard normal H and a factor c that the model of the data gives. The intercept's equation sets the cost's
derivative in it, the `balance`, to 0.

An output starts as a formula in unevaluated means: `SampleMean` over the training samples, `FreshMean` over fresh
samples, which are test samples, and `WeightMean` over the weights. To work a mean out is to replace it by its closed
form or integral. In such a mean, `VALUE` is the loss of a sample or the penalty of a weight, and `s.shape` is w0 before
any rescaling.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.atoms import is_random
from derive.calculus.channel import VALUE
from derive.calculus.heavy_tails import tail_of
from derive.calculus.signs import known_sign
from derive.errors import InputError, naming
from derive.formulas.declared import POSITIVE, REAL
from derive.formulas.special import JUMPING, step
from derive.limits.fixed_point import TOTAL_LOSS, FixedPoint, state_equations, work_out
from derive.limits.narrative import narrate, reduction_steps
from derive.limits.potential import Potential
from derive.limits.shares import vanishing_shares
from derive.limits.symmetries import list_symmetries
from derive.model import Model, Scope, Variable, equation
from derive.model.equations import log_ratio
from derive.model.steps import LazySteps
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.problems.notation import FreshMean, Loss, SampleMean, WeightMean
from derive.problems.setting import Experiment, Setting

UNKNOWNS = (
    Variable(s.q, POSITIVE, "mean square of the weights, in the covariance"),
    Variable(s.q_free, POSITIVE, "variance that the fit adds to a fresh sample"),
    Variable(s.m, REAL, "overlap of the weights with the signal"),
    Variable(s.V, POSITIVE, "scale of the loss's envelope"),
    Variable(s.bias, REAL, "intercept"),
    Variable(s.q_hat, POSITIVE, "multiplier of V"),
    Variable(s.V_hat, POSITIVE, "multiplier of q"),
    Variable(s.m_hat, REAL, "multiplier of m"),
)


_RARER_UNKNOWNS = (
    Variable(s.N, POSITIVE, "mean square of the weights"),
    Variable(s.N_hat, POSITIVE, "multiplier of that mean square"),
    Variable(s.L_hat, POSITIVE, "slope of the outer function"),
)
# With a covariance for each class, each class has its own q, V and multipliers.
_CLASS_UNKNOWNS = tuple(
    Variable(name, POSITIVE, f"{shared} of class {label}")
    for each, label in zip(s.BY_CLASS, (1, 0), strict=True)
    for name, shared in zip(each.unknowns, s.SHARED[0].unknowns, strict=True)
)


def standard_outputs(setting: Setting) -> dict[str, Expr]:
    """The outputs that every estimator has, in terms of means that are not yet worked out.

    With a covariance for each class, q and V are averages over the classes.
    """
    data = setting.data
    overlaps = data.covariates.overlaps
    shares: list[Expr] = [sp.S.One]
    if len(overlaps) > 1:
        shares = [FreshMean(each.indicator) for each in overlaps]
    total = setting.outer.xreplace({s.L: TOTAL_LOSS}).xreplace({s.L_hat: setting.loss_weight})
    outputs = {
        s.m.name: s.m,
        s.q.name: sp.Add(*(share * each.q for share, each in zip(shares, overlaps, strict=True))),
        s.V.name: sp.Add(*(share * each.V for share, each in zip(shares, overlaps, strict=True))),
        s.bias.name: s.bias,
        "objective": total + WeightMean(VALUE),
        **data.outputs(),
    }
    if not data.has_true_weights:
        return {name: formula for name, formula in outputs.items() if not formula.has(s.w0)}
    cosine = WeightMean(s.w * s.shape) / sp.sqrt(WeightMean(s.w**2) * data.signal_power)
    outputs.setdefault("rho", cosine)
    return {name: outputs[name] for name in standard_names(type(data))}


def standard_names(kind: type[Data]) -> list[str]:
    """The names of the standard outputs for a kind of data, in the order in which they are shown."""
    return [s.m.name, s.q.name, s.V.name, s.bias.name, "objective", "rho", *kind.outputs()]


def limit_model(potential: Potential, outputs: Mapping[str, Expr], means: Mapping[str, Expr]) -> Model:
    """Build the model whose equations say that the potential is stationary.

    Args:
        potential: The estimator's potential.
        outputs: Every output, standard or the user's own, in terms of means that are not yet worked out.
        means: The means that the user's own outputs are made of, by name.
    """
    setting = potential.setting
    # `stated` has the equations with unevaluated means, as they are shown. `point` has them worked out, with some
    # unknowns solved in closed form. `point.spell_out` substitutes those solutions into a formula.
    stated = state_equations(potential)
    point = work_out(potential, stated)
    standard = {**standard_outputs(setting), **setting.data.later_outputs()}

    # A user's outputs may name these even where the equations have no use for them.
    optional = {s.q_free: potential.variance, s.N: WeightMean(s.w**2)}
    absent = {name: value for name, value in optional.items() if name not in stated.updates}
    outputs = {name: formula.xreplace(absent) for name, formula in outputs.items()}
    means = {name: mean.xreplace(absent) for name, mean in means.items()}
    evaluated = _evaluated_outputs(potential, outputs, standard)

    equations = {unknown: equation(unknown, update) for unknown, update in point.updates.items()}
    if point.balance is not None:
        equations[s.bias] = equation(point.balance, sp.S.Zero)
    unknowns = _unknowns_of(potential, equations)
    unknown_names = {unknown.name for unknown in unknowns}
    users_names = {*outputs, *(parameter.name for parameter in setting.parameters)} - standard.keys()
    if taken := unknown_names & users_names:
        raise InputError(f"the name {min(taken)} is taken by an unknown of this model; choose another")
    means = {name: mean for name, mean in means.items() if name not in unknown_names}

    # A root counts only if the `requirements` are positive. With no updates left, every unknown has a closed form.
    signs = () if point.updates else _signs_of_the_solution(setting, potential, point)
    taken_as_positive = (*_spreads_over_jumps(potential, point, outputs), *_shares_of_heavy_tails(potential))
    return Model(
        name="estimator",
        title=_title(setting),
        parameters=setting.parameters,
        unknowns=unknowns,
        equations={unknown.name: equations[unknown.symbol] for unknown in unknowns},
        outputs={name: _undefined_as_nan(point.spell_out(formula)) for name, formula in evaluated.items()},
        unsolved=evaluated,
        steps=LazySteps(partial(narrate, potential, stated, point, outputs, evaluated)),
        scope=Scope.OPTIMUM,
        experiment=Experiment(setting, _measures(potential, stated, outputs), outputs=outputs),
        explicit=tuple(hat for hat in potential.hats if hat in equations),
        drifts={
            unknown.name: _fixed_point_residual(potential, point, unknown)
            for unknown in unknowns
            if unknown.symbol not in potential.hats
        },
        requirements=(*signs, *taken_as_positive),
        taken_as_positive=taken_as_positive,
        symmetries=tuple(list_symmetries(potential, s.bias, s.m, point.updates.get(s.m))),
        means={name: _undefined_as_nan(point.spell_out(potential.evaluate(mean))) for name, mean in means.items()},
    )


def _evaluated_outputs(
    potential: Potential, outputs: Mapping[str, Expr], standard: Mapping[str, Expr]
) -> dict[str, Expr]:
    """The outputs with their means worked out. An output of the user's own is refused if it comes out undefined."""
    evaluated = {}
    for name, formula in outputs.items():
        with naming(f"outputs.{name}"):
            evaluated[name] = potential.evaluate(formula)
            may_be_undefined = formula in (standard.get(name), sp.nan)
            if not may_be_undefined and evaluated[name].has(sp.nan, sp.zoo):
                raise InputError(_why_undefined(potential))
    return evaluated


def _why_undefined(potential: Potential) -> str:
    has_heavy_noise = any(tail_of(entry.own) for entry in potential.inputs)
    if has_heavy_noise or potential.setting.data.covariates.has_heavy_tails:
        return "with these tails no mean of a known sign was found; bound it, or take its absolute value"
    return "it divides by zero where the fit has an atom; leave that point out with piecewise(...)"


def _unknowns_of(potential: Potential, equations: Mapping[Symbol, sp.Eq]) -> tuple[Variable, ...]:
    """The unknowns that have an equation, with the multipliers after the overlaps."""
    # Where the weights grow without bound, m and the intercept grow with them, but stay finite in this unit.
    unit = sp.sqrt(1 + potential.variance)
    unknowns = []
    for unknown in (*_CLASS_UNKNOWNS, *UNKNOWNS, *_RARER_UNKNOWNS):
        if unknown.symbol not in equations:
            continue
        if unknown.symbol in (s.m, s.bias):
            unknown = replace(unknown, scale=unit)
        unknowns.append(unknown)
    if not potential.is_shared or potential.setting.has_norm or potential.setting.has_outer:
        unknowns.sort(key=lambda unknown: unknown.symbol in potential.hats)
    return tuple(unknowns)


def model_without_equations(potential: Potential, outputs: Mapping[str, Expr]) -> Model:
    """The model of an estimator that never has a solution: only its statement, and the names of its outputs."""
    setting = potential.setting
    return Model(
        name="estimator",
        title=_title(setting),
        parameters=setting.parameters,
        unknowns=(),
        equations={},
        outputs=dict.fromkeys(outputs, sp.nan),
        steps=reduction_steps(potential)[:1],
        scope=Scope.OPTIMUM,
        experiment=Experiment(setting, _measures(potential, state_equations(potential), outputs), outputs=outputs),
    )


def _title(setting: Setting) -> str:
    return "Linear classifier" if setting.data.classifies else "Linear regression"


def _undefined_as_nan(formula: Expr) -> Expr:
    """The formula, or nan if it has no real value.

    If every parameter has been replaced by a number, a closed form that does not apply there may be the square root of
    a negative number.
    """
    return sp.nan if formula.has(sp.nan, sp.zoo, sp.I) else formula


def _signs_of_the_solution(setting: Setting, potential: Potential, point: FixedPoint) -> tuple[Expr, ...]:
    """What must be positive for unknowns that were solved in closed form to lie in their domains."""
    variance = point.spell_out(potential.variance)
    if setting.data.classifies:
        return point.spell_out(s.V), variance
    # A regression's variance may also be 0, where it recovers the signal.
    return point.spell_out(s.V), 1 - step(-variance)


def _spreads_over_jumps(potential: Potential, point: FixedPoint, outputs: Mapping[str, Expr]) -> list[Expr]:
    """The variances that must be positive for the formula of a mean with a jump, such as E[step(t)], to be right.

    Where one of them is 0, the fit may have a point mass exactly on the jump.
    """
    setting = potential.setting
    formulas = sp.Tuple(*outputs.values())
    jumping = [mean for mean in formulas.atoms(SampleMean, WeightMean) if mean.has(*JUMPING)]
    spreads = []
    if jumping and not point.updates and not setting.data.classifies:
        spreads.append(point.spell_out(potential.variance))
    if any(isinstance(mean, WeightMean) for mean in jumping):
        for case in setting.data.covariates.seen:
            eigenvalues = map(setting.in_parameters, case.spectrum)
            spreads += [value for value in eigenvalues if not is_random(value) and known_sign(value) is None]
    return spreads


def _shares_of_heavy_tails(potential: Potential) -> list[Expr]:
    """The mixing weights of the heavy-tailed components of the data's laws, where a parameter can make one 0.

    With Cauchy noise in a fraction epsilon of the samples, for example, the mean square residual may be infinite for
    epsilon > 0, and yet finite at epsilon = 0. So the model requires these mixing weights to be positive.
    """
    setting = potential.setting
    covariates = setting.data.covariates
    shares = [entry.group.weight for entry in potential.inputs if entry.tail is not None]
    shares += [case.share for case in (*covariates.seen, *covariates.null) if tail_of(case.shape) is not None]
    return sorted(map(setting.in_parameters, vanishing_shares(shares)), key=sp.default_sort_key)


def _fixed_point_residual(potential: Potential, point: FixedPoint, unknown: Variable) -> Expr:
    """How far an unknown is above its update, on a scale that suits its domain.

    Moving against these residuals is the state evolution of message passing, with the intercept going downhill.
    """
    if unknown.symbol == s.bias:
        # The balance sums the loss's slopes, so it is measured against their root mean square, which q̂ gives.
        square_force = sp.Add(*(each.q_hat for each in potential.overlaps))
        return point.balance / potential.setting.in_parameters(sp.sqrt(s.delta * square_force))
    update = point.updates[unknown.symbol]
    if unknown.domain == POSITIVE:
        return log_ratio(unknown.symbol, update)
    return (unknown.symbol - update) / unknown.scale


def _measures(potential: Potential, stated: FixedPoint, outputs: Mapping[str, Expr]) -> dict[str, Expr]:
    """The outputs that a simulation can read off a finite fit, as means over its samples and weights.

    A mean over test samples, such as the error rate, is a known formula in the overlaps of any weights. So it is worked
    out, and the simulation puts in the finite fit's own overlaps. An output that needs V or a multiplier cannot be read
    off, and is left out.
    """
    setting = potential.setting
    readings = _readings(potential, stated)
    unreadable = (s.L_hat, *potential.hats, *(each.V for each in potential.overlaps))
    measures = {}
    for name, formula in outputs.items():
        fresh_means = {mean: potential.evaluate(mean) for mean in formula.atoms(FreshMean)}
        measure = setting.in_parameters(formula.xreplace(fresh_means).xreplace(readings))
        is_absent_intercept = name == s.bias.name and not setting.has_bias
        if not measure.has(*unreadable) and not is_absent_intercept:
            measures[name] = measure
    return measures


def _readings(potential: Potential, stated: FixedPoint) -> dict[Expr, Expr]:
    """Each overlap and each part of the cost, as a mean over a finite fit."""
    setting = potential.setting
    data = setting.data
    readings: dict[Expr, Expr] = {s.N: WeightMean(s.w**2)}
    if data.has_true_weights:
        for overlap in (s.m, potential.variance, *(each.q for each in potential.overlaps)):
            readings[overlap] = stated.updates[overlap].xreplace({s.rho0: WeightMean(data.score_square)})
    else:  # m and q are then read off fresh samples
        readings[s.q_free] = data.variance
    if not setting.has_bias:
        readings[s.bias] = sp.S.Zero
    readings[SampleMean(VALUE)] = setting.loss_weight * SampleMean(Loss(s.t))
    readings[WeightMean(VALUE)] = WeightMean(setting.penalty)
    return readings
