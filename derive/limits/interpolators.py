"""Fits of least penalty among those of least loss: the limit of a vanishing penalty, or a phase of a norm's cost."""

from dataclasses import replace

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import VALUE
from derive.calculus.heavy_tails import far_piece, growth_of
from derive.calculus.piecewise import split_into_pieces
from derive.calculus.signs import known_sign
from derive.calculus.slopes import Span, minimisers_of
from derive.errors import InputError
from derive.formulas.special import JUMPING
from derive.formulas.trees import put_in
from derive.limits.continuity import is_penalty_factor
from derive.problems import symbols as s
from derive.problems.data import MISTAKE
from derive.problems.notation import FreshMean, SampleMean, WeightMean
from derive.problems.setting import Outputs, Setting


def _jumps(formula: Expr) -> bool:
    return bool(formula.has(*JUMPING))


def interpolator(setting: Setting, outputs: Outputs, weight: Symbol) -> tuple[Setting, Outputs]:
    """The constrained estimator, and what the outputs become. V is infinite, and the multipliers vanish.

    A falling loss with no minimum drives the weights to infinity along the direction of the widest margin.
    """
    fixed, scaled = setting.penalty.as_independent(weight, as_Add=True)
    shape = sp.expand(scaled / weight)
    levels = set(replace(setting, penalty=fixed).convex_penalty.function.pieces) - {sp.oo}
    if not (setting.is_plain and not sp.Tuple(*levels).has(s.w) and is_penalty_factor(setting, weight)):
        raise InputError(
            f"many fits are best at {weight} = 0, and the limit is derived only for a factor of the penalty"
        )
    loss = setting.convex_loss
    least, runs_off = minimisers_of(loss), False
    if least is None:
        runs_off = setting.data.classifies and known_sign(loss.final_slope()) == 0
        if not (runs_off and _is_homogeneous(shape + fixed) and _has_exponential_tail(loss.function.pieces[-1])):
            raise InputError("the loss has no minimum, and the direction of the weights is not known to settle")
        least = Span(sp.S.One, sp.oo)
    point = next(end for end in least if not end.is_infinite)
    floor = (
        growth_of(*far_piece(loss.function.pieces[-1], s.t, 1))[1] if runs_off else put_in(setting.loss, {s.t: point})
    )
    known = {SampleMean(VALUE): floor, WeightMean(VALUE): levels.pop()}

    def in_the_limit(name: str, formula: Expr) -> Expr:
        if name == s.V.name or (runs_off and name == s.q.name):
            return sp.oo
        # The residuals gather on the constraint from its far side, so a mean that jumps there has another limit.
        of_samples = formula.xreplace(dict.fromkeys(formula.atoms(WeightMean, FreshMean), sp.Dummy(positive=True)))
        is_lost = formula.has(s.V, s.V_hat, s.q_hat, s.m_hat) or _jumps(of_samples)
        has_scale = formula.has(s.m, s.q, s.q_free, s.N, s.bias, SampleMean, WeightMean)
        if name != "objective" and (is_lost or (runs_off and has_scale and name != "rho")):
            return sp.nan
        if runs_off and any(mean.args[0].atoms(sp.Function) - {MISTAKE} for mean in formula.atoms(FreshMean)):
            return sp.nan
        return put_in(formula, {**known, weight: sp.S.Zero})

    formulas, means = ({name: in_the_limit(name, x) for name, x in each.items()} for each in outputs[:2])
    return replace(setting, loss=least.barrier(s.t), penalty=shape + fixed), outputs._replace(
        formulas=formulas, means=means
    )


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
