"""Where an estimator does not exist: a hard margin on inseparable data, or no penalty and too few samples."""

from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.calculus.channel import LATENT
from derive.calculus.piecewise import split_into_pieces
from derive.calculus.signs import is_nonnegative, known_sign
from derive.formulas.declared import Declared
from derive.limits.phases.separability import delta_star, separability_threshold
from derive.limits.potential import Potential
from derive.model import Model, Phase, PhaseKind, Scope
from derive.problems import symbols as s
from derive.problems.setting import Setting

_OF_A_HARD_MARGIN = (
    Phase("separable", PhaseKind.EQUATIONS, s.delta < delta_star, "the data are separable"),
    Phase("inseparable", PhaseKind.NO_SOLUTION, s.delta >= delta_star, "the data are not separable"),
)


def existence_phases(potential: Potential) -> tuple[tuple[Phase, ...], Model | None]:
    """The phases, in delta and delta_star, and the model of that threshold."""
    setting, losses = potential.setting, potential.setting.convex_losses.values()
    if setting.has_norm or setting.is_in_score or not (potential.is_shared and setting.data.covariates.has_full_rank):
        return (), None
    floors = (loss.joints[0].point if loss.function.pieces[0] is sp.oo else sp.S.Zero for loss in losses)
    if setting.data.classifies and all(known_sign(floor) == 1 for floor in floors):
        return _OF_A_HARD_MARGIN, _separability(potential)
    strength = _penalty_strength(setting.penalty)
    if strength is None:
        return (), None
    # A loss that never rises on the right gains by scaling up weights that separate the classes.
    never_rises = {setting.data.classifies and is_nonnegative(-loss.final_slope()) for loss in losses}
    if len(never_rises) > 1:
        return (), None
    if never_rises == {True}:
        threshold = _separability(potential)
        reason = "the data are separable, so with no penalty there is no single best fit"
    else:
        threshold = _constant(setting, sp.S.One)
        reason = "with no penalty, there are too few samples for a single best fit"
    return (
        Phase("regular", PhaseKind.EQUATIONS, s.delta > delta_star, "there are enough samples"),
        Phase("underdetermined", PhaseKind.NO_SOLUTION, s.delta <= delta_star, reason),
    ), _unless_penalised(threshold, strength)


def _unless_penalised(threshold: Model, strength: Expr) -> Model:
    """The threshold is 0 where the penalty has any strength."""
    cases = (
        Phase("unpenalised", PhaseKind.EQUATIONS, sp.Eq(strength, 0), "there is no penalty"),
        Phase("penalised", PhaseKind.CLOSED_FORM, strength > 0, "", {delta_star.name: sp.S.Zero}),
    )
    return threshold if strength == 0 else replace(threshold, phases=cases)


def _penalty_strength(penalty: Expr) -> Expr | None:
    """A formula that is 0 where the penalty is constant and otherwise positive; None if it never is."""
    if not penalty.has(s.w):
        return sp.S.Zero
    declared = (p for p in sorted(penalty.free_symbols, key=str) if isinstance(p, Declared))
    ends = [(p, end) for p in declared for end in p.closed_ends()]
    if alone := [sp.Abs(p - end) for p, end in ends if not penalty.xreplace({p: end}).has(s.w)]:
        return sp.Mul(*alone)
    together = dict(reversed(ends))
    return None if penalty.xreplace(together).has(s.w) else sp.Add(*(sp.Abs(p - end) for p, end in together.items()))


def _constant(setting: Setting, value: Expr) -> Model:
    outputs = {delta_star.name: value}
    return Model("existence", "Threshold of existence", setting.parameters, (), {}, outputs, scope=Scope.OPTIMUM)


def _separability(potential: Potential) -> Model:
    """Labels that a hyperplane gives are separable at every sample size."""
    positive = (group for group in potential.setting.data.groups() if group.values[s.y] == 1)
    # The chance of the label +1 given the true score S, which is ± the latent normal.
    chance = sp.Add(*(group.weight.xreplace({LATENT: group.values.get(s.S, LATENT)}) for group in positive))
    link = split_into_pieces(chance, LATENT)
    is_step = tuple(map(sp.expand, link.pieces)) in ((0, 1), (1, 0))
    is_noiseless = is_step and (potential.setting.has_bias or link.breakpoints[0] == 0)
    is_noiseless &= potential.setting.data.strength == potential.setting.data.rho0
    return _constant(potential.setting, sp.oo) if is_noiseless else separability_threshold(potential)
