"""Interpolating estimators: the fit of least penalty among the fits of least loss.

An estimator minimises Σ loss(t_i) + Σ penalty(w_j), where t_i is a sample's margin or residual and w_j is a weight. An
interpolating fit solves a constrained problem instead, in which the loss is replaced by a barrier that is 0 on the
loss's minimisers and infinite elsewhere. Minimum-norm least squares, basis pursuit and the widest margin are examples.
With fewer samples than features, the LASSO's limit as its penalty vanishes is

    minimise Σ |w_j|   subject to t_i = 0 for every sample

The estimator's own high-dimensional fixed-point equations degenerate at such a fit, but those of the constrained
problem can be derived in the usual way. The reader of model files needs that problem in two cases:

- `interpolator` gives the limit as a factor of the penalty falls to 0, where the loss alone has many minimisers.
- `exact_fit` gives the phase of a cost such as the square-root LASSO's in which every residual is 0.

Each returns the constrained `Setting` (loss, penalty and data), and the outputs rewritten for it, with nan for an
output that is undefined there. An output is a formula in means: a `SampleMean` over the training samples, a `FreshMean`
over test samples, and a `WeightMean` over the weights. `VALUE` is the loss inside the first, and the penalty inside the
last. The output `objective` is the least cost per feature, and `rho` is the cosine between the fitted and the true
weights. An output may also use the unknowns of the equations:

- m is the overlap of the fitted weights with the true ones, and `bias` is the intercept;
- q, `q_free` and N are mean squares of the weights, or of a part of them;
- V is the step of the loss's proximal map, which grows without bound as the penalty vanishes;
- the names with a hat, such as q̂ (`q_hat`), are Lagrange multipliers.
"""

from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import VALUE
from derive.calculus.convex import Convex
from derive.calculus.heavy_tails import far_piece, growth_of
from derive.calculus.piecewise import split_into_pieces, value_at
from derive.calculus.signs import known_sign
from derive.calculus.slopes import ClosedInterval, minimisers_of
from derive.errors import InputError
from derive.formulas.special import JUMPING
from derive.formulas.trees import put_in
from derive.limits.continuity import has_steep_mean, is_penalty_factor
from derive.problems import symbols as s
from derive.problems.data import MISTAKE
from derive.problems.notation import FreshMean, SampleMean, WeightMean, by_class
from derive.problems.setting import Outputs, Setting


class InterpolatingPhase(NamedTuple):
    """A constrained estimator, its outputs, and the condition under which its fit is also that of the original cost.

    The condition is q̂ < `bound`, where the unknown q̂ measures the mean square of the constraints' multipliers.
    """

    setting: Setting
    outputs: Outputs
    bound: Expr


def _jumps(formula: Expr) -> bool:
    return bool(formula.has(*JUMPING))


def interpolator(setting: Setting, outputs: Outputs, weight: Symbol) -> tuple[Setting, Outputs]:
    """The constrained estimator that is the limit as the penalty's factor `weight` falls to 0, and its outputs.

    The penalty is split into a lasting part plus `weight` times a vanishing part. The vanishing part is the new
    penalty, and the fitted weights are confined to the minimisers of the lasting part. For max(0, |w| - 1) + λ·w², the
    new penalty is w² with the constraint |w| ≤ 1.

    A loss that falls to no minimum, such as the logistic, drives the weights to infinity along the direction of the
    widest margin. The weights are then said to run off, and the constraint is t ≥ 1.
    """
    fixed, scaled = setting.penalty.as_independent(weight, as_Add=True)
    vanishing_part = sp.expand(scaled / weight)
    lasting_part = replace(setting, penalty=fixed).convex_penalty
    allowed = minimisers_of(lasting_part)
    # The limit is not derived for a loss that depends on the weights' norm, or on the score other than through t.
    if setting.has_norm or setting.is_in_score or allowed is None or not is_penalty_factor(setting, weight):
        raise InputError(f"many fits are best at {weight} = 0, and the limit is not derived for this kind of cost")
    # What does not vanish of the penalty is least too, so it becomes a constraint, just as the loss does.
    penalty = vanishing_part + allowed.barrier(s.w)
    is_soft = any(piece.has(s.w) for piece in lasting_part.function.pieces)
    losses = list(setting.convex_losses.values())
    least = [minimisers_of(loss) for loss in losses]
    runs_off = None in least
    if runs_off and not _runs_off_along_widest_margin(setting, penalty):
        raise InputError("the loss has no minimum, and the direction of the weights is not known to settle")
    known = {
        SampleMean(VALUE): setting.loss_weight * _least_mean_loss(losses, least),
        WeightMean(VALUE): _floor(lasting_part, allowed),
        weight: sp.S.Zero,
    }

    def in_the_limit(name: str, formula: Expr) -> Expr:
        if name == s.V.name or (runs_off and name == s.q.name):
            return sp.oo
        if name == "objective":
            return put_in(formula, known)
        if _has_another_limit(formula, is_soft):
            return sp.nan
        if runs_off and name != "rho" and not _is_of_the_direction(formula):
            return sp.nan
        return put_in(formula, known)

    formulas = {name: in_the_limit(name, formula) for name, formula in outputs.formulas.items()}
    means = {name: in_the_limit(name, formula) for name, formula in outputs.means.items()}
    spans = [ClosedInterval(sp.S.One, sp.oo) if span is None else span for span in least]
    constraint = by_class([span.barrier(s.t) for span in spans])
    constrained = replace(setting, loss=constraint, penalty=penalty, outer=s.L)
    return constrained, outputs._replace(formulas=formulas, means=means)


def _least_mean_loss(losses: list[Convex], least: list[ClosedInterval | None]) -> Expr:
    """The mean loss when every sample's is least. There is one loss, or one for each class."""
    floors = [_floor(loss, span) for loss, span in zip(losses, least, strict=True)]
    if len(set(floors)) == 1:
        return floors[0]
    return FreshMean(s.in_class1 * floors[0] + s.in_class0 * floors[1])


def _has_another_limit(formula: Expr, is_soft: bool) -> bool:
    """Whether an output's limit may differ from its value for the constrained estimator.

    For example, the fraction of the residuals that are not 0 may be 1 at every positive penalty, and is 0 for the
    interpolating fit. `is_soft` says that the lasting part of the penalty is finite beyond its minimisers, so that the
    weights can approach those from outside in the same way.
    """
    # V grows without bound, and the multipliers vanish.
    rescaled = [s.m_hat, s.L_hat]
    for each in (*s.SHARED, *s.BY_CLASS):
        rescaled += [each.V, each.V_hat, each.q_hat]
    # The values t approach the constraint's edge from outside, so a training mean with a jump there has another limit.
    of_samples = formula.xreplace(dict.fromkeys(formula.atoms(WeightMean, FreshMean), sp.Dummy(positive=True)))
    if formula.has(*rescaled) or _jumps(of_samples):
        return True
    if is_soft and any(map(_jumps, formula.atoms(WeightMean))):
        return True
    # At a positive penalty the residuals keep the noise's tails, which the constraint cuts off. That matters for a
    # "steep" mean: one of a function that may have a pole, or outgrow every power.
    return has_steep_mean(formula)


def _runs_off_along_widest_margin(setting: Setting, penalty: Expr) -> bool:
    """Whether the weights' direction settles: the loss levels off exponentially, and the penalty is homogeneous."""
    if not (setting.is_plain and setting.data.classifies and known_sign(setting.convex_loss.final_slope()) == 0):
        return False
    return _is_homogeneous(penalty) and _has_exponential_tail(setting.convex_loss.function.pieces[-1])


def _floor(convex: Convex, least: ClosedInterval | None) -> Expr:
    """A function's least value, or the value that it falls towards."""
    x = convex.function.variable
    if least is None:
        _, limit = growth_of(*far_piece(convex.function.pieces[-1], x, 1))
        return limit
    point = next((end for end in least if not end.is_infinite), sp.S.Zero)
    on_joints = [joint.value for joint in convex.joints if joint.point == point]
    return on_joints[0] if on_joints else value_at(convex.function.as_expression(), x, point)


def _is_of_the_direction(formula: Expr) -> bool:
    """Whether an output is made of error rates alone, which do not change with the size of the weights."""
    has_scale = formula.has(s.m, s.q, s.q_free, s.N, s.bias, SampleMean, WeightMean)
    return not has_scale and not any(mean.args[0].atoms(sp.Function) - {MISTAKE} for mean in formula.atoms(FreshMean))


def _is_homogeneous(penalty: Expr) -> bool:
    """Whether each piece is the same power of w, with any kink at 0."""
    function = split_into_pieces(penalty, s.w)
    degrees = {sp.simplify(s.w * piece.diff(s.w) / piece) for piece in function.pieces if piece.has(s.w)}
    return set(function.breakpoints) <= {0} and len(degrees) == 1 and not degrees.pop().has(s.w)


def _has_exponential_tail(piece: Expr) -> bool:
    """Whether a loss's last piece flattens faster than any power, so that only the nearest samples count."""
    slope, distance = far_piece(piece.diff(s.t), s.t, 1)
    power, _ = growth_of(-1 / slope, distance)
    return power is sp.oo


def exact_fit(setting: Setting, outputs: Outputs) -> InterpolatingPhase | None:
    """The phase in which every loss is 0, if the cost has a kink there; otherwise None.

    The cost applies an outer function to L, the sum of the losses over p. One such as sqrt(L) makes the cost a norm of
    the residuals, which has a kink where they all vanish. The constrained estimator is optimal if the dual norm of its
    multipliers is below 1. For a loss c·t² and an outer function that starts like s·√L, that gives the bound c·s² on
    q̂. In the code, c is `curvature` and s is `slope`.
    """
    # A plain setting has one loss and one covariance for all samples, and its cost is their plain sum.
    if not setting.has_outer or not replace(setting, outer=s.L).is_plain:
        return None
    least = minimisers_of(setting.convex_loss)
    if least is None:
        return None
    curvature = _factor_of_squared_distance(setting.convex_loss, least)
    if curvature is None:
        return None
    # The outer function's slope in √L, at L = 0.
    total = sp.Dummy(positive=True)
    slope = sp.limit((2 * sp.sqrt(s.L) * setting.outer.diff(s.L)).xreplace({s.L: total}), total, 0)
    if slope.has(sp.oo, sp.nan, sp.Limit) or known_sign(slope) != 1:
        return None

    def at_no_loss(formula: Expr) -> Expr:
        return sp.nan if formula.has(s.L_hat) else formula

    formulas = {name: at_no_loss(formula) for name, formula in outputs.formulas.items()}
    formulas["objective"] = setting.outer.xreplace({s.L: sp.S.Zero}) + WeightMean(VALUE)
    means = {name: at_no_loss(mean) for name, mean in outputs.means.items()}
    constrained = replace(setting, loss=least.barrier(s.t), outer=s.L)
    return InterpolatingPhase(constrained, outputs._replace(formulas=formulas, means=means), curvature * slope**2)


def _factor_of_squared_distance(loss: Convex, least: ClosedInterval) -> Expr | None:
    """The c for which the loss is c times the squared distance of t from its minimisers; None if there is none."""
    pieces = [piece for piece in loss.function.pieces if piece != 0]
    curvatures = {sp.expand(piece.diff(s.t, 2) / 2) for piece in pieces}
    if len(curvatures) != 1:
        return None
    curvature = curvatures.pop()
    if curvature.has(s.t):
        return None
    ends = [end for end in least if not end.is_infinite]
    for piece in pieces:
        if not any(sp.expand(piece - curvature * (s.t - end) ** 2) == 0 for end in ends):
            return None
    return curvature
