"""Where an estimator does not exist: a hard margin on inseparable data, or no penalty and too few samples."""

from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.calculus.channel import SLOPE
from derive.calculus.signs import is_nonnegative, known_sign
from derive.cgmt import separability
from derive.cgmt import symbols as s
from derive.cgmt.data import Data, Teacher
from derive.cgmt.fixed_point import FixedPoint, has_balance, list_symmetries
from derive.cgmt.operators import SampleMean
from derive.cgmt.potential import Potential
from derive.cgmt.separability import delta_star
from derive.cgmt.setting import Setting
from derive.formulas.declared import REAL, Declared
from derive.model import Model, Phase, PhaseKind, Scope, Variable, equation

_along = sp.Symbol("along", real=True)


def existence_phases(potential: Potential) -> tuple[tuple[Phase, ...], Model | None]:
    """The phases, in delta and delta_star, and the model of that threshold."""
    setting = potential.setting
    loss = setting.convex_loss
    floor = loss.joints[0].point if loss.function.pieces[0] is sp.oo else sp.S.Zero
    if setting.data.classifies and known_sign(floor) == 1:
        return separability.PHASES, _in_cases(_separability(potential), sp.S.Zero, _label_noise(setting))
    strength = _penalty_strength(setting.penalty)
    if strength is None:
        return (), None
    # A loss that never rises on the right gains by scaling up weights that separate the classes.
    if setting.data.classifies and is_nonnegative(-loss.final_slope()):
        threshold = _in_cases(_separability(potential), strength, _label_noise(setting))
        reason = "the data are separable, so with no penalty there is no single best fit"
    else:
        threshold = _in_cases(_constant(potential, sp.S.One), strength, sp.S.One)
        reason = "with no penalty, there are too few samples for a single best fit"
    return (
        Phase("regular", PhaseKind.EQUATIONS, s.delta > delta_star, "there are enough samples"),
        Phase("underdetermined", PhaseKind.NO_SOLUTION, s.delta <= delta_star, reason),
    ), threshold


def _in_cases(threshold: Model, strength: Expr, noise: Expr) -> Model:
    """The threshold is 0 where the penalty has any strength, and otherwise infinite where the labels have no noise."""
    unpenalised = sp.Eq(strength, 0)
    cases = (
        Phase("noisy", PhaseKind.EQUATIONS, unpenalised & (noise > 0), "there is no penalty"),
        Phase("noiseless", PhaseKind.CLOSED_FORM, unpenalised & sp.Eq(noise, 0), "", {delta_star.name: sp.oo}),
        Phase("penalised", PhaseKind.CLOSED_FORM, strength > 0, "", {delta_star.name: sp.S.Zero}),
    )
    possible = tuple(case for case in cases if case.condition is not sp.false)
    return replace(threshold, phases=possible if len(possible) > 1 else ())


def _is_noiseless(data: Data, intercept: bool) -> bool:
    switch = data.threshold() if isinstance(data, Teacher) else None
    return switch is not None and (intercept or switch == 0)


def _label_noise(setting: Setting) -> Expr:
    """A formula that is 0 at the ends of domains where a hyperplane gives the labels, and otherwise positive."""
    data = setting.data
    if not isinstance(data, Teacher) or _is_noiseless(data, setting.intercept):
        return sp.S.One
    ends = (
        (p, end) for p in sorted(data.link.free_symbols, key=str) if isinstance(p, Declared) for end in p.closed_ends()
    )
    return sp.Mul(
        *(
            sp.Abs(p - end)
            for p, end in ends
            if _is_noiseless(replace(data, link=data.link.xreplace({p: end})), setting.intercept)
        )
    )


def _penalty_strength(penalty: Expr) -> Expr | None:
    """A formula that is 0 where the penalty is constant and otherwise positive; None if it never is."""
    if not penalty.has(s.w):
        return sp.S.Zero
    ends = [
        (p, end) for p in sorted(penalty.free_symbols, key=str) if isinstance(p, Declared) for end in p.closed_ends()
    ]
    if alone := [sp.Abs(p - end) for p, end in ends if not penalty.xreplace({p: end}).has(s.w)]:
        return sp.Mul(*alone)
    together = dict(reversed(ends))
    return None if penalty.xreplace(together).has(s.w) else sp.Add(*(sp.Abs(p - end) for p, end in together.items()))


def _constant(potential: Potential, value: Expr) -> Model:
    outputs = {delta_star.name: value}
    return Model(
        "existence", "Threshold of existence", potential.setting.parameters, (), {}, outputs, scope=Scope.OPTIMUM
    )


def _separability(potential: Potential) -> Model:
    """As the weights grow, any such loss acts as the constraint t ≥ 0, and the covariance as a change of basis.

    With unit noise in the weights' direction, the constraint's envelope is then minimised over the rest.
    """
    setting, data = potential.setting, potential.setting.data
    if _is_noiseless(data, setting.intercept):
        return _constant(potential, sp.oo)
    cone = Potential(replace(setting, loss=sp.Piecewise((0, s.t >= 0), (sp.oo, True))), potential.limit)
    chart = {s.m: _along * sp.sqrt(data.strength), s.q: 1 + _along**2, s.q_free: sp.S.One, s.V: sp.S.One}
    chart = {name: setting.in_parameters(value) for name, value in chart.items()}
    if not has_balance(cone):
        chart[s.bias] = sp.S.Zero

    def at_threshold(formula: Expr) -> Expr:
        return cone.evaluate(formula.xreplace({s.delta: sp.S.One})).xreplace(chart)

    inverse = at_threshold(cone.envelope.args[1] * SampleMean(SLOPE**2))
    # By the chain rule, from the derivatives in m and q.
    slopes = {
        _along: chart[s.m].diff(_along) * at_threshold(-cone.stationarity(s.m, s.m_hat))
        + _along * at_threshold(cone.stationarity(s.q, s.V_hat)),
        **({} if s.bias in chart else {s.bias: at_threshold(cone.stationarity(s.bias, None))}),
    }
    return replace(
        _constant(potential, 1 / inverse),
        unknowns=tuple(Variable(unknown, REAL) for unknown in slopes),
        equations={unknown.name: equation(slope, sp.S.Zero) for unknown, slope in slopes.items()},
        drifts={unknown.name: slope / inverse for unknown, slope in slopes.items()},
        symmetries=list_symmetries(cone, FixedPoint({}, slopes.get(s.bias), chart)),
    )
