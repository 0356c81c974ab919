"""The sample sizes at which an estimator has no solution, because its constraints or its minimisers can all be met.

Either question asks whether some fit has every t in one interval and every weight in another. That holds up to the δ
at which the estimator with just those constraints has a fixed point, whatever its V. The fixed point is the witness on
both sides: its weights meet the constraints with slack below that δ, and its multipliers rule out every fit above it.

The laws keep the δ that was asked for, and only the count of samples moves. So the threshold tells the side that the
point is on, even where it depends on δ itself.
"""

from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.calculus.channel import LATENT
from derive.calculus.convex import Convex
from derive.calculus.piecewise import split_into_pieces
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.slopes import LINE, Span, domain_of, minimisers_of
from derive.formulas.declared import POSITIVE, REAL, Declared
from derive.limits.fixed_point import state_equations, work_out
from derive.limits.phases.candidates import Candidate
from derive.limits.phases.exact_fits import distance_from_exact_fit
from derive.limits.phases.rank import require_rank
from derive.limits.phases.shortcuts import Shortcuts
from derive.limits.phases.symbols import delta_star
from derive.limits.phases.tangent import TRIAL, constant_boundary, fixed_point_boundary, requiring
from derive.limits.potential import Potential
from derive.limits.shares import vanishing_shares
from derive.model import Model, Phase, PhaseKind, Scope, Variable
from derive.problems import symbols as s
from derive.problems.mixture import Mixture
from derive.problems.notation import by_class
from derive.problems.setting import Setting

INSEPARABLE = "the data are not separable"
SEPARABLE = "the data are separable, so with no penalty there is no single best fit"
INFEASIBLE = "no fit meets the constraints"
MANY_FITS = "many fits make the loss and the penalty least at once"

_MARGINS = Span(sp.S.One, sp.oo)


def _is_covered(potential: Potential) -> bool:
    return not (potential.setting.has_norm or potential.setting.is_in_score)


def feasibility_threshold(potential: Potential, name: str, shortcuts: Shortcuts) -> Model | None:
    """The δ up to which the constraints can be met. It has a value only where no fit meets them for all samples."""
    domains = [domain_of(loss) for loss in potential.setting.convex_losses.values()]
    if not _is_covered(potential) or LINE in domains:
        return None
    distance = distance_from_exact_fit(potential)
    if distance == 0:
        return None
    threshold = _meeting(potential, domains, domain_of(potential.setting.convex_penalty), name, shortcuts)
    if threshold is None:
        return None
    # The distance may rest on any one component of the noise or of the signal.
    shares = [entry.group.weight for entry in potential.inputs]
    shares += [case.share for case in potential.setting.data.covariates.seen]
    threshold = requiring(threshold, map(potential.setting.in_parameters, vanishing_shares(shares)))
    if distance == 1:
        return threshold
    return replace(threshold, requirements=(*threshold.requirements, distance))


def is_hard_margin(setting: Setting) -> bool:
    return setting.data.classifies and all(_is_margin(domain_of(loss)) for loss in setting.convex_losses.values())


def _is_margin(span: Span) -> bool:
    return span.upper is sp.oo and not span.lower.is_infinite and known_sign(span.lower) == 1


def uniqueness_threshold(potential: Potential, name: str, shortcuts: Shortcuts) -> tuple[Model, str] | None:
    """Up to which there is no single best fit, and why."""
    setting = potential.setting
    strength, weights = _penalty_strength(setting.penalty), minimisers_of(setting.convex_penalty)
    if weights is not None and not weights.is_point:
        strength = None
    elif strength is not None:
        weights = LINE
    if not _is_covered(potential) or weights is None or weights.is_point:
        return None
    losses = list(setting.convex_losses.values())
    least = [minimisers_of(loss) for loss in losses]
    if setting.data.classifies and all(map(_levels_off, losses, least)) and sp.oo in (-weights.lower, weights.upper):
        reason = SEPARABLE
        is_cone = set(least) == {_MARGINS.directions} and _keeps_to_its_directions(weights)
        if None in least or is_cone:  # then only a direction that separates counts
            least, weights = [_MARGINS], weights.directions
    elif weights == LINE and all(map(_has_one_minimiser, losses, least)):
        least, reason = [Span(sp.S.Zero, sp.S.Zero)], "with no penalty, there are too few samples for a single best fit"
    else:
        reason = MANY_FITS
    spans = [span for span in least if span is not None]
    threshold = _meeting(potential, spans, weights, name, shortcuts) if spans == least else None
    return None if threshold is None else (_unless_penalised(threshold, strength or sp.S.Zero), reason)


def _keeps_to_its_directions(weights: Span) -> bool:
    """Whether the weights of a line or a half line all lie in the cone along which they can run off."""
    return weights == LINE or is_nonnegative(weights.lower if weights.upper is sp.oo else -weights.upper)


def _levels_off(loss: Convex, least: Span | None) -> bool:
    """Whether it flattens out like the logistic loss, with no minimum, or like the hinge, at a margin of 0 or more."""
    is_from_a_margin = least is None or (not least.lower.is_infinite and is_nonnegative(least.lower))
    return is_from_a_margin and loss.final_slope() == 0


def _has_one_minimiser(loss: Convex, least: Span | None) -> bool:
    if least is not None:
        return least.is_point
    rises = (side * loss.final_slope(side) for side in (1, -1))
    return all(rise is sp.oo or (rise is not sp.nan and known_sign(rise) == 1) for rise in rises)


def _meeting(potential: Potential, samples: list[Span], weights: Span, name: str, shortcuts: Shortcuts) -> Model | None:
    """`samples` has one interval, or one for each class."""
    setting, rank = potential.setting, require_rank(potential)
    if weights == LINE and all(span.is_point for span in samples):
        return _constant(setting, rank, name)
    if setting.data.classifies and all(map(_is_margin, samples)) and sp.oo in (-weights.lower, weights.upper):
        if _is_separated_by_the_truth(potential, weights):
            return _constant(setting, sp.oo, name)
        if weights == LINE and (threshold := shortcuts.separability(potential)) is not None:
            return replace(threshold, outputs={name: rank * threshold.outputs[delta_star.name]})
        # Only the direction in which the weights run off counts, unless they may also go some way against it.
        if _keeps_to_its_directions(weights):
            return _at_any_scale(potential, [_MARGINS.directions], weights.directions, name)
    if setting.data.classifies and all(span.holds_zero for span in samples):
        return None
    threshold = _at_any_scale(potential, samples, weights, name)
    is_exact = len(set(samples)) == 1 and samples[0].is_point
    if is_exact and weights.directions.lower != -weights.directions.upper:
        return _on_a_half_line(potential, samples[0].lower, weights, threshold)
    return threshold


def _on_a_half_line(potential: Potential, point: Expr, weights: Span, finite: Model) -> Model:
    """The weights can run off too, and then half of them are free. They do unless the samples pull them inside."""
    setting, (name,) = potential.setting, finite.outputs
    side, end = (1, weights.lower) if weights.upper is sp.oo else (-1, weights.upper)
    if not isinstance(setting.data, Mixture):
        # Least squares would fit this multiple of the true weights.
        multiple = Candidate(potential, is_truth=False).over_samples(
            lambda x: (point - s.t) * (x.mean + x.load * LATENT).diff(s.m)
        )
        multiple -= setting.data.variance.diff(s.m).xreplace({s.m: sp.S.Zero}) / 2
        depth, moved = sp.sqrt(s.Lambda) * (multiple * s.shape - end), finite
    elif end == 0 and (potential.is_shared or setting.data.covariates.has_independent_signal):
        # A signal that points outside holds even those weights back.
        depth = -point * s.shape / (sp.sqrt(s.Lambda) if potential.is_shared else 1)
        moved = _at_any_scale(potential, [Span(sp.S.Zero, sp.S.Zero)], weights, name)
    else:
        return finite
    depth = setting.in_parameters(sp.expand(side * setting.data.covariates.mean_over_seen(depth)))
    half = setting.in_parameters(require_rank(potential) / 2)
    if (sign := known_sign(depth)) is not None:
        return moved if sign > 0 else constant_boundary(name, half)
    phases = (
        Phase("inside", PhaseKind.EQUATIONS, depth > 0, "the signal's mean moves the threshold"),
        Phase("outside", PhaseKind.CLOSED_FORM, depth <= 0, "", {name: half}),
    )
    return replace(moved, phases=phases)


def _at_any_scale(potential: Potential, samples: list[Span], weights: Span, name: str) -> Model:
    """With V = 1, its equation is that of the threshold. Between cones, the weights' size is free as well."""
    loss, penalty = by_class([span.barrier(s.t) for span in samples]), weights.barrier(s.w)
    setting = replace(potential.setting, loss=loss, penalty=penalty, outer=s.L, chosen_null_weight=sp.S.Zero)
    constrained, step = Potential(setting, potential.reduction, samples=TRIAL), potential.overlaps[0].V
    point = work_out(constrained, state_equations(constrained))
    are_cones = all(span.is_cone for span in (*samples, weights))
    unit = {step: sp.S.One}
    if are_cones and setting.data.classifies:
        unit[constrained.variance] = sp.S.One
    updates = {unknown: point.spell_out(update).xreplace(unit) for unknown, update in point.updates.items()}
    goals = {Variable(x, POSITIVE if x.is_positive else REAL): goal for x, goal in updates.items() if x not in unit}
    goals[Variable(TRIAL, POSITIVE)] = TRIAL * updates[step]
    balance = point.balance and point.balance.xreplace(unit) / sp.sqrt(TRIAL * potential.overlaps[0].q_hat)
    return fixed_point_boundary(name, goals, balance, TRIAL)


def _unless_penalised(threshold: Model, strength: Expr) -> Model:
    """The threshold is 0 where the penalty has any strength."""
    (name,) = threshold.outputs
    cases = (
        Phase("unpenalised", PhaseKind.EQUATIONS, sp.Eq(strength, 0), "there is no penalty"),
        Phase("penalised", PhaseKind.CLOSED_FORM, strength > 0, "", {name: sp.S.Zero}),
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


def _constant(setting: Setting, value: Expr, name: str) -> Model:
    outputs = {name: setting.in_parameters(value)}
    return Model("existence", "Threshold of existence", setting.parameters, (), {}, outputs, scope=Scope.OPTIMUM)


def _is_separated_by_the_truth(potential: Potential, weights: Span) -> bool:
    """Whether the labels come from a hyperplane whose direction the weights can run off in."""
    positive = (group for group in potential.setting.data.groups() if group.values[s.y] == 1)
    # The chance of the label +1 given the true score S, which is ± the latent normal.
    chance = sp.Add(*(group.weight.xreplace({LATENT: group.values.get(s.S, LATENT)}) for group in positive))
    link = split_into_pieces(chance, LATENT)
    data, side = potential.setting.data, {(0, 1): 1, (1, 0): -1}.get(tuple(map(sp.expand, link.pieces)))
    if side is None or not (potential.setting.has_bias or link.breakpoints[0] == 0) or data.strength != data.rho0:
        return False
    directions = weights.directions if side > 0 else Span(-weights.directions.upper, -weights.directions.lower)
    excesses = Candidate(potential, is_truth=True).weight_overshoots(directions)
    return all(known_sign(excess) == 0 or is_nonnegative(-excess) for excess in excesses)
