"""An estimator's phases: where it does not exist, and where its weights are exactly zero."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.calculus.channel import VALUE
from derive.calculus.gaussian import expectation
from derive.calculus.signs import known_sign
from derive.cgmt import symbols as s
from derive.cgmt.collapse import BY_SIZE, Collapse, collapsing_kink, major_label
from derive.cgmt.collapse_boundary import collapse_boundary, collapse_phases, collapsed_step, delta_c
from derive.cgmt.crossing import with_crossing
from derive.cgmt.data import Mixture
from derive.cgmt.derivation import carry_out
from derive.cgmt.existence import existence_phases
from derive.cgmt.operators import FreshMean, SampleMean, WeightMean
from derive.cgmt.potential import Potential
from derive.cgmt.separability import delta_star
from derive.cgmt.setting import Setting
from derive.formulas.trees import put_in
from derive.model import Model, Phase, PhaseKind, Route, Variable, substitute
from derive.rewriting import reparametrized


def with_phases(model: Model, potential: Potential, outputs: Mapping[str, Expr], means: Mapping[str, Expr]) -> Model:
    """`outputs` and `means` are in terms of means that are not yet worked out."""
    setting = potential.setting
    phases, threshold = existence_phases(potential)
    boundaries = {} if threshold is None else {delta_star.name: threshold}
    collapse = _collapse(setting)
    if collapse is not None:
        at_zero = _collapsed_outputs(setting, collapse.kink.point, outputs)
        regular, collapsed = collapse_phases(at_zero)
        collapsed = replace(collapsed, means=_collapsed_outputs(setting, collapse.kink.point, means))
        condition = sp.And(regular.condition, *(phase.condition for phase in phases[:1]))
        phases = (replace(regular, condition=condition), collapsed, *phases[1:])
        # Whether zero is optimal does not depend on the basis, so the covariance only changes the signal.
        whitened = {**setting.definitions, s.mu: setting.in_parameters(sp.sqrt(setting.data.strength))}
        boundaries[delta_c.name] = reparametrized(collapse_boundary(collapse), whitened, setting.parameters)
        model = replace(
            model, steps=(*model.steps, collapsed_step(at_zero)), unknowns=_from_kink(model, setting, collapse)
        )
        if _has_crossing(setting):
            model = with_crossing(model, collapse.kink.point, setting.in_parameters(s.sigma))
    phases = tuple(replace(phase, condition=setting.in_parameters(phase.condition)) for phase in phases)
    model = replace(model, phases=phases, boundaries=boundaries, route=_route(setting, phases))
    return _in_features_per_sample(model, setting)


def _has_crossing(setting: Setting) -> bool:
    """Only then does a root with a negative norm solve the slope problem at zero weights."""
    penalty, is_linear = setting.convex_penalty, not setting.convex_loss.function.pieces[-1].diff(s.t).has(s.t)
    return is_linear and penalty.is_quadratic and not penalty.joints and len(setting.data.covariance.components) == 1


def _collapse(setting: Setting) -> Collapse | None:
    """A penalty that is flat at 0 has no say in whether the weights stay there."""
    kink = collapsing_kink(setting.convex_loss)
    if kink is None or not (isinstance(setting.data, Mixture) and setting.intercept):
        return None
    penalty = setting.convex_penalty.function
    around_zero = (b.formula for b in penalty.branches() if (known_sign(b.lower), known_sign(b.upper)) == (-1, 1))
    if not any(piece is not sp.oo and piece.diff(s.w).xreplace({s.w: sp.S.Zero}) == 0 for piece in around_zero):
        return None
    # Nor has the loss, but for its two slopes at the kink.
    tangent = kink.left_slope * (s.t - kink.point) + (kink.right_slope - kink.left_slope) * sp.Max(0, s.t - kink.point)
    return Collapse(carry_out(Setting(tangent, s.w**2, Mixture(), setting.own_parameters)), kink)


def _collapsed_outputs(setting: Setting, kink: Expr, outputs: Mapping[str, Expr]) -> dict[str, Expr]:
    """Every weight is 0, and every margin is ± the kink. What is 0/0 there is undefined."""
    data, intercept = setting.data, BY_SIZE[major_label] * kink

    def over_samples(body: Expr) -> Expr:
        body = body.xreplace({VALUE: setting.loss})
        return sp.Add(*(g.weight * put_in(body, {s.t: g.values[s.y] * intercept, **g.values}) for g in data.groups()))

    def over_weights(body: Expr) -> Expr:
        body = put_in(body.xreplace({VALUE: setting.penalty}), {s.w: sp.S.Zero, s.w0: data.signal_scale * s.shape})
        parts = (share * put_in(body, {s.shape: mean + deviation * s.H}) for share, mean, deviation in data.signal)
        return sp.Add(*(expectation(part, [s.H]) for part in parts))

    def at_zero(formula: Expr) -> Expr:
        means = {mean: over_samples(mean.args[0]) for mean in formula.atoms(SampleMean, FreshMean)}
        means |= {mean: over_weights(mean.args[0]) for mean in formula.atoms(WeightMean)}
        value = put_in(formula, {**means, s.m: sp.S.Zero, s.q: sp.S.Zero, s.V: sp.S.Zero, s.bias: intercept})
        return sp.nan if value.has(sp.nan, sp.zoo) else setting.in_parameters(value)

    return {name: at_zero(formula) for name, formula in outputs.items()}


def _from_kink(model: Model, setting: Setting, collapse: Collapse) -> tuple[Variable, ...]:
    """The intercept is counted in deviations from the kink that it sticks to, which stays finite at the boundary."""
    origin = setting.in_parameters(BY_SIZE[major_label] * collapse.kink.point)
    scale = setting.in_parameters(s.sigma * sp.sqrt(s.q))
    return tuple(replace(u, origin=origin, scale=scale) if u.symbol == s.bias else u for u in model.unknowns)


def _route(setting: Setting, phases: tuple[Phase, ...]) -> Route:
    """Start from many samples where too few leave no solution, and otherwise from few."""
    if s.delta in setting.definitions:
        return Route()
    needs_many = any(phase.name == "underdetermined" for phase in phases)
    return Route(((s.delta, s.delta + 10 if needs_many else sp.S.One),), last=s.delta)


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
