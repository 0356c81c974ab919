"""Which phases an estimator has, read from its loss and its penalty, and its outputs in each."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.calculus.channel import VALUE
from derive.formulas.trees import put_in
from derive.limits.phases.collapse import BY_SIZE, Collapse, collapsing_kink, major, major_label, minor
from derive.limits.phases.collapse_boundary import collapse_boundary, collapse_phases, collapsed_step, delta_c
from derive.limits.phases.crossing import AcrossCollapse
from derive.limits.phases.existence import existence_phases
from derive.limits.phases.separability import delta_star
from derive.limits.potential import Potential
from derive.model import Continuation, Model, Phase, PhaseKind, substitute
from derive.model.rewriting import reparametrized
from derive.problems import symbols as s
from derive.problems.notation import FreshMean, SampleMean, WeightMean
from derive.problems.setting import Setting
from derive.terms.term import Term

_NORM = sp.sqrt(s.q)


def with_phases(
    model: Model,
    potential: Potential,
    outputs: Mapping[str, Expr],
    means: Mapping[str, Expr],
    typed: Mapping[str, Term],
    norm: Expr = _NORM,
) -> Model:
    """`outputs`, `means` and `typed` are for zero weights. `norm` is that of the weights, in the model's unknowns."""
    setting = potential.setting
    phases, threshold = existence_phases(potential)
    boundaries = {} if threshold is None else {delta_star.name: threshold}
    if (kink := collapsing_kink(setting)) is not None:
        at_zero, means_at_zero = (_at_zero_weights(setting, kink.point, formulas) for formulas in (outputs, means))
        regular, collapsed = collapse_phases(setting, at_zero, means_at_zero)
        condition = sp.And(regular.condition, *(phase.condition for phase in phases[:1]))
        phases = (replace(regular, condition=condition), replace(collapsed, typed=typed), *phases[1:])
        # Whether zero is optimal does not depend on the basis, so the covariance only changes the signal.
        whitened = {**setting.definitions, s.mu: setting.in_parameters(sp.sqrt(setting.data.strength))}
        boundary = collapse_boundary(Collapse(kink), setting.own_parameters)
        boundaries[delta_c.name] = reparametrized(boundary, whitened, setting.parameters)
        # The intercept is counted in deviations from the kink that it sticks to, which stays finite at the boundary.
        origin, scale = map(setting.in_parameters, (BY_SIZE[major_label] * kink.point, s.sigma * norm))
        unknowns = tuple(replace(u, origin=origin, scale=scale) if u.symbol == s.bias else u for u in model.unknowns)
        model = replace(model, steps=(*model.steps, collapsed_step(at_zero)), unknowns=unknowns)
        if _has_crossing(setting):
            model = replace(model, across=AcrossCollapse(model, kink.point, norm, setting.in_parameters(s.sigma)))
    phases = tuple(replace(phase, condition=setting.in_parameters(phase.condition)) for phase in phases)
    model = replace(model, phases=phases, boundaries=boundaries, route=_continuation(setting, phases))
    return _in_features_per_sample(model, setting)


def _has_crossing(setting: Setting) -> bool:
    """Only then does a root with a negative norm solve the slope problem at zero weights."""
    penalty, is_linear = setting.convex_penalty, not setting.convex_loss.function.pieces[-1].diff(s.t).has(s.t)
    is_isotropic = setting.data.covariates.only_eigenvalue is not None
    return is_linear and penalty.is_quadratic and not penalty.joints and is_isotropic


def _at_zero_weights(setting: Setting, kink: Expr, outputs: Mapping[str, Expr]) -> dict[str, Expr]:
    """The majority's margins are on the kink, and the minority's are their opposites. What is 0/0 is undefined."""
    data, unknowns = setting.data, {s.m: sp.S.Zero, s.q: sp.S.Zero, s.V: sp.S.Zero, s.bias: major_label * kink}

    def over_samples(body: Expr) -> Expr:
        body = body.xreplace({VALUE: setting.loss})
        labels = ((major, major_label, kink), (minor, -major_label, -kink))
        return sp.Add(
            *(
                share * put_in(body, {s.t: t, s.y: y, s.in_class1: (1 + y) / 2, s.in_class0: (1 - y) / 2})
                for share, y, t in labels
            )
        )

    def over_weights(body: Expr) -> Expr:
        body = put_in(body.xreplace({VALUE: setting.penalty}), {s.w: sp.S.Zero, s.w0: data.signal_scale * s.shape})
        return data.covariates.mean(body)

    def at_zero(formula: Expr) -> Expr:
        if formula.has(s.m_hat, s.q_hat, s.V_hat):
            return sp.nan
        formula = formula.xreplace({s.N: sp.S.Zero, s.q_free: sp.S.Zero})
        means = {mean: over_samples(mean.args[0]) for mean in formula.atoms(SampleMean, FreshMean)}
        means |= {mean: over_weights(mean.args[0]) for mean in formula.atoms(WeightMean)}
        value = put_in(put_in(formula, means), unknowns)
        return sp.nan if value.has(sp.nan, sp.zoo) else setting.in_parameters(value)

    return {name: at_zero(formula) for name, formula in outputs.items()}


def _continuation(setting: Setting, phases: tuple[Phase, ...]) -> Continuation:
    """Start from many samples where too few leave no solution, and otherwise from few."""
    if s.delta in setting.definitions:
        return Continuation()
    needs_many = any(phase.name == "underdetermined" for phase in phases)
    return Continuation(((s.delta, s.delta + 10 if needs_many else sp.S.One),), last=s.delta)


def _in_features_per_sample(model: Model, setting: Setting) -> Model:
    """With delta = 1/kappa, a threshold is stated for kappa."""
    ratio = 1 / setting.in_parameters(s.delta)
    if not ratio.is_Symbol or delta_star.name not in model.boundaries:
        return model
    limit, old = sp.Symbol(f"{ratio.name}_star", extended_nonnegative=True), model.boundaries[delta_star.name]

    def inverted(outputs: Mapping[str, Expr]) -> dict[str, Expr]:
        value = outputs[delta_star.name]
        return {limit.name: sp.oo if value == 0 else 1 / value}

    def restated(phase: Phase) -> Phase:
        relations = {r: r.reversed.func(ratio, limit) for r in phase.relations if r.has(delta_star)}
        return replace(phase, condition=substitute(phase.condition, relations))

    own = (replace(p, outputs=inverted(p.outputs)) if p.kind is PhaseKind.CLOSED_FORM else p for p in old.phases)
    boundaries = {name: boundary for name, boundary in model.boundaries.items() if boundary is not old}
    boundaries[limit.name] = replace(old, outputs=inverted(old.outputs), phases=tuple(own))
    return replace(model, phases=tuple(map(restated, model.phases)), boundaries=boundaries)
