"""Fits of least penalty among those of least loss: the limit of a vanishing penalty, or a phase of a norm's cost."""

from dataclasses import replace

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import VALUE
from derive.calculus.convex import Convex
from derive.calculus.heavy_tails import far_piece, growth_of
from derive.calculus.piecewise import split_into_pieces, value_at
from derive.calculus.signs import known_sign
from derive.calculus.slopes import Span, minimisers_of
from derive.errors import InputError
from derive.formulas.special import JUMPING
from derive.formulas.trees import put_in
from derive.limits.continuity import has_steep_mean, is_penalty_factor
from derive.problems import symbols as s
from derive.problems.data import MISTAKE
from derive.problems.notation import FreshMean, SampleMean, WeightMean, by_class
from derive.problems.setting import Outputs, Setting


def _jumps(formula: Expr) -> bool:
    return bool(formula.has(*JUMPING))


def interpolator(setting: Setting, outputs: Outputs, weight: Symbol) -> tuple[Setting, Outputs]:
    """The constrained estimator, and what the outputs become. V is infinite, and the multipliers vanish.

    A falling loss with no minimum drives the weights to infinity along the direction of the widest margin.
    """
    fixed, scaled = setting.penalty.as_independent(weight, as_Add=True)
    shape = sp.expand(scaled / weight)
    rest = replace(setting, penalty=fixed).convex_penalty
    allowed = minimisers_of(rest)
    if setting.has_norm or setting.is_in_score or allowed is None or not is_penalty_factor(setting, weight):
        raise InputError(f"many fits are best at {weight} = 0, and the limit is not derived for this kind of cost")
    # What does not vanish of the penalty is least too, so it becomes a constraint, just as the loss does.
    penalty = shape + allowed.barrier(s.w)
    is_soft = any(piece.has(s.w) for piece in rest.function.pieces)
    losses = list(setting.convex_losses.values())
    least = [minimisers_of(loss) for loss in losses]
    runs_off = None in least
    if runs_off and not _runs_off_along_widest_margin(setting, penalty):
        raise InputError("the loss has no minimum, and the direction of the weights is not known to settle")
    spans = [span or Span(sp.S.One, sp.oo) for span in least]
    floors = [_floor(loss, span) for loss, span in zip(losses, least, strict=True)]
    floor = floors[0] if len(set(floors)) == 1 else FreshMean(s.in_class1 * floors[0] + s.in_class0 * floors[1])
    known = {
        SampleMean(VALUE): setting.loss_weight * floor,
        WeightMean(VALUE): _floor(rest, allowed),
        weight: sp.S.Zero,
    }
    overlaps = (*s.SHARED, *s.BY_CLASS)
    multipliers = (s.m_hat, s.L_hat, *(name for each in overlaps for name in (each.V, each.V_hat, each.q_hat)))

    def in_the_limit(name: str, formula: Expr) -> Expr:
        if name == s.V.name or (runs_off and name == s.q.name):
            return sp.oo
        if name == "objective":
            return put_in(formula, known)
        # The residuals gather on the constraint from its far side, so a mean that jumps there has another limit.
        of_samples = formula.xreplace(dict.fromkeys(formula.atoms(WeightMean, FreshMean), sp.Dummy(positive=True)))
        if formula.has(*multipliers) or _jumps(of_samples) or (is_soft and any(map(_jumps, formula.atoms(WeightMean)))):
            return sp.nan
        if has_steep_mean(formula):  # the residuals on the way keep the noise's tails, which the constraint cuts off
            return sp.nan
        if runs_off and name != "rho" and not _is_of_the_direction(formula):
            return sp.nan
        return put_in(formula, known)

    formulas = {name: in_the_limit(name, formula) for name, formula in outputs.formulas.items()}
    means = {name: in_the_limit(name, formula) for name, formula in outputs.means.items()}
    constrained = replace(setting, loss=by_class([span.barrier(s.t) for span in spans]), penalty=penalty)
    return replace(constrained, outer=s.L), outputs._replace(formulas=formulas, means=means)


def _runs_off_along_widest_margin(setting: Setting, penalty: Expr) -> bool:
    if not (setting.is_plain and setting.data.classifies and known_sign(setting.convex_loss.final_slope()) == 0):
        return False
    return _is_homogeneous(penalty) and _has_exponential_tail(setting.convex_loss.function.pieces[-1])


def _floor(convex: Convex, least: Span | None) -> Expr:
    """A function's least value, or the value that it falls towards."""
    x = convex.function.variable
    if least is None:
        return growth_of(*far_piece(convex.function.pieces[-1], x, 1))[1]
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
    """One that falls like a power gives weight to more than the nearest samples."""
    slope, distance = far_piece(piece.diff(s.t), s.t, 1)
    return bool(growth_of(-1 / slope, distance)[0] is sp.oo)


def exact_fit(setting: Setting, outputs: Outputs) -> tuple[Setting, Outputs, Expr] | None:
    """An outer function such as sqrt(L) makes the cost a norm of the residuals, which has a kink where they all vanish.

    The constrained estimator is optimal there if its multipliers lie in the dual ball: if q̂ is below the bound given.
    """
    if not setting.has_outer or not replace(setting, outer=s.L).is_plain:
        return None
    pieces, least = setting.convex_loss.function.pieces, minimisers_of(setting.convex_loss)
    curvatures = {sp.expand(piece.diff(s.t, 2) / 2) for piece in pieces if piece != 0}
    if least is None or len(curvatures) != 1 or (curvature := curvatures.pop()).has(s.t):
        return None
    # The loss must be a multiple of the squared distance from its minimisers.
    ends = [end for end in least if not end.is_infinite]
    if not all(any(sp.expand(piece - curvature * (s.t - end) ** 2) == 0 for end in ends) for piece in pieces if piece):
        return None
    total = sp.Dummy(positive=True)
    slope = sp.limit((2 * sp.sqrt(s.L) * setting.outer.diff(s.L)).xreplace({s.L: total}), total, 0)
    if slope.has(sp.oo, sp.nan, sp.Limit) or known_sign(slope) != 1:
        return None

    def at_no_loss(formula: Expr) -> Expr:
        return sp.nan if formula.has(s.L_hat) else formula

    formulas, means = ({name: at_no_loss(x) for name, x in each.items()} for each in outputs[:2])
    formulas["objective"] = setting.outer.xreplace({s.L: sp.S.Zero}) + WeightMean(VALUE)
    constrained = replace(setting, loss=least.barrier(s.t), outer=s.L)
    return constrained, outputs._replace(formulas=formulas, means=means), curvature * slope**2
