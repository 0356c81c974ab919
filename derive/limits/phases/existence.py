"""Derives the sample sizes at which an estimator has no solution, or no unique one.

The estimator minimises Σ loss(t_i) + Σ penalty(w_j) over the weights w, where t_i is a sample's margin or residual. A
constraint is a loss or a penalty that is infinite outside an interval. In the limit of many features, with δ samples
for each, the fit is described by a root of fixed-point equations. Where there is no unique fit, the engine must say so,
and not search for that root. There are two thresholds for δ:

- Above the `feasibility_threshold`, no fit meets the constraints, as for a hard margin on data that are not separable.
- Below the `uniqueness_threshold`, many fits minimise the loss and the penalty at once, or the weights can run off to
  infinity, as for logistic regression on separable data.

Both come from one question (`_meeting`): up to which δ does some fit have every t_i in an interval A, and every w_j in
an interval B? For feasibility, A and B are where the loss and the penalty are finite. For uniqueness, they are where
those are least. For example, let B be the whole line (`LINE`), with no intercept. Then A = {0} can be met up to δ = 1,
and A = [1, ∞) with random labels up to δ = 2.

In general, the answer comes from the estimator that has just these two constraints and no cost. One unknown of its
fixed-point equations is V, the step of the loss's prox. But that prox is the projection onto A, whatever the step. So V
is set to 1, and V's equation is solved for δ instead. The root decides both sides: its weights meet the constraints
with slack below that δ, and its Lagrange multipliers rule out every fit above it.

A threshold is returned as a `Model`: a small system of equations, whose one output has the `name` given. The
`potential` holds the estimator's loss, penalty and data (its `setting`), and gives its fixed-point equations.
`shortcuts` may supply a system with fewer unknowns for the threshold of separability.
"""

from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.calculus.channel import LATENT
from derive.calculus.convex import Convex
from derive.calculus.piecewise import split_into_pieces
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.slopes import LINE, ClosedInterval, domain_of, minimisers_of
from derive.formulas.declared import POSITIVE, REAL, Declared
from derive.limits.fixed_point import state_equations, work_out
from derive.limits.phases.candidates import CandidateFit, group_mean
from derive.limits.phases.exact_fits import distance_from_exact_fit
from derive.limits.phases.rank import require_rank
from derive.limits.phases.shortcuts import Shortcuts
from derive.limits.phases.symbols import delta_star
from derive.limits.phases.tangent import TRIAL, constant_boundary, fixed_point_boundary, requiring
from derive.limits.potential import Potential
from derive.limits.sample_means import GroupInput
from derive.limits.shares import vanishing_shares
from derive.model import Model, Phase, PhaseKind, Scope, Variable
from derive.problems import symbols as s
from derive.problems.mixture import Mixture
from derive.problems.notation import by_class
from derive.problems.setting import Setting

SEPARABLE = "the data are separable, so with no penalty there is no single best fit"
INFEASIBLE = "no fit meets the constraints"
MANY_FITS = "many fits make the loss and the penalty least at once"
_TOO_FEW_SAMPLES = "with no penalty, there are too few samples for a single best fit"

_MARGINS = ClosedInterval(sp.S.One, sp.oo)
_ZERO = ClosedInterval(sp.S.Zero, sp.S.Zero)


class Nonuniqueness(NamedTuple):
    """The threshold up to which there is no single best fit, and the reason that the user is given."""

    threshold: Model
    reason: str


def _is_covered(potential: Potential) -> bool:
    """Whether these thresholds apply: the loss is a function of t, and not of the weights' norm or of the score."""
    return not (potential.setting.has_norm or potential.setting.is_in_score)


def _is_unbounded(span: ClosedInterval) -> bool:
    return sp.oo in (-span.lower, span.upper)


def feasibility_threshold(potential: Potential, name: str, shortcuts: Shortcuts) -> Model | None:
    """The model of the δ up to which the constraints can be met; None if no such threshold is found.

    If one fit meets the constraints for the whole population, no sample size is too large. So the model gets
    `requirements`, which are formulas that must be positive for it to have a value, to exclude such parameters.
    """
    domains = [domain_of(loss) for loss in potential.setting.convex_losses.values()]
    if not _is_covered(potential) or set(domains) == {LINE}:
        return None
    # A formula that is positive only where no fit suits the whole population. It is 1 if that is so for all parameters,
    # and 0 if it is never shown.
    distance = distance_from_exact_fit(potential)
    if distance == 0:
        return None
    threshold = _meeting(potential, domains, domain_of(potential.setting.convex_penalty), name, shortcuts)
    if threshold is None:
        return None
    # The distance may rest on any one component of the noise or of the signal, so each needs a positive probability.
    shares = [entry.group.weight for entry in potential.inputs]
    shares += [case.share for case in potential.setting.data.covariates.seen]
    threshold = requiring(threshold, map(potential.setting.in_parameters, vanishing_shares(shares)))
    if distance == 1:
        return threshold
    return replace(threshold, requirements=(*threshold.requirements, distance))


def why_inseparable(setting: Setting) -> str:
    """Why no fit has a hard margin. Only the classifiers that the estimator can fit are ruled out."""
    reason = "the data are not separable"
    if domain_of(setting.convex_penalty) != LINE:
        return f"{reason} by weights that meet the constraint"
    if not setting.has_bias:
        return f"{reason} by a hyperplane through the origin"
    return reason


def is_hard_margin(setting: Setting) -> bool:
    """Whether the estimator is a classifier whose every margin is constrained to be at least a positive number."""
    return setting.data.classifies and all(_is_margin(domain_of(loss)) for loss in setting.convex_losses.values())


def _is_margin(span: ClosedInterval) -> bool:
    return span.upper is sp.oo and not span.lower.is_infinite and known_sign(span.lower) == 1


def uniqueness_threshold(potential: Potential, name: str, shortcuts: Shortcuts) -> Nonuniqueness | None:
    """The δ up to which there is no single best fit, and why; None if no such threshold is found.

    The penalty must be least on a whole interval, or vanish at some values of its parameters. There are three cases:

    - A classifier's loss levels off, as the logistic and the hinge do. The threshold is that of separability.
    - The loss has one minimiser and the weights are free, as in least squares. It is that of interpolation.
    - Otherwise it is the δ up to which every t can lie among the loss's minimisers.
    """
    setting = potential.setting
    strength = _penalty_strength(setting.penalty)
    # The interval over which a weight can move at no cost.
    weights = minimisers_of(setting.convex_penalty)
    if weights is not None and not weights.is_point:
        strength = None
    elif strength is not None:  # the threshold is then that for the values at which the penalty vanishes
        weights = LINE
    if not _is_covered(potential) or weights is None or weights.is_point:
        return None
    losses = list(setting.convex_losses.values())
    least = [minimisers_of(loss) for loss in losses]
    if setting.data.classifies and all(map(_levels_off, losses, least)) and _is_unbounded(weights):
        reason = SEPARABLE
        is_cone = set(least) == {_MARGINS.directions} and _keeps_to_its_directions(weights)
        if None in least or is_cone:  # then only a direction that separates counts
            least = [_MARGINS]
            weights = weights.directions
    elif weights == LINE and all(map(_has_one_minimiser, losses, least)):
        reason = _TOO_FEW_SAMPLES
        least = [_ZERO]
    else:
        reason = MANY_FITS
    if None in least:
        return None
    spans = [span for span in least if span is not None]
    threshold = _meeting(potential, spans, weights, name, shortcuts)
    if threshold is None:
        return None
    if strength is not None:
        threshold = _unless_penalised(threshold, strength)
    return Nonuniqueness(threshold, reason)


def _keeps_to_its_directions(weights: ClosedInterval) -> bool:
    """Whether a line or a half line lies within its `directions`, which are its recession cone.

    [1, ∞) does, since it lies in [0, ∞). [-1, ∞) does not.
    """
    if weights == LINE:
        return True
    if weights.upper is sp.oo:
        return is_nonnegative(weights.lower)
    return is_nonnegative(-weights.upper)


def _levels_off(loss: Convex, least: ClosedInterval | None) -> bool:
    """Whether a loss flattens out like the logistic, with no minimum, or like the hinge, at a margin of 0 or more."""
    is_from_a_margin = least is None or (not least.lower.is_infinite and is_nonnegative(least.lower))
    return is_from_a_margin and loss.final_slope() == 0


def _has_one_minimiser(loss: Convex, least: ClosedInterval | None) -> bool:
    """Whether a loss is least at just one point. Where that point was not found, the loss must rise on both sides."""
    if least is not None:
        return least.is_point
    rises = (side * loss.final_slope(side) for side in (1, -1))
    return all(rise is sp.oo or (rise is not sp.nan and known_sign(rise) == 1) for rise in rises)


def _meeting(
    potential: Potential, samples: list[ClosedInterval], weights: ClosedInterval, name: str, shortcuts: Shortcuts
) -> Model | None:
    """The δ up to which some fit has every t in `samples` and every weight in `weights`; None if there is no such δ.

    `samples` has one interval, or one for each class. The `rank` is the fraction of the features that have a positive
    variance. An interval's `directions` are its recession cone, such as [0, ∞) for [1, ∞).
    """
    setting = potential.setting
    rank = require_rank(potential)
    # Linear equations can be solved for as many samples as there are features that vary.
    if weights == LINE and all(span.is_point for span in samples):
        return _constant(setting, rank, name)
    constrained = [span for span in samples if span != LINE]
    if weights == LINE and constrained and all(span.is_point for span in constrained):
        # Only the samples of one class give equations.
        spans = dict(zip(setting.convex_losses, samples, strict=True))
        entries = [entry for entry in potential.inputs if spans[setting.response_of(entry.group)] != LINE]
        return _constant(setting, rank / sp.Add(*(group_mean(entry, sp.S.One) for entry in entries)), name)
    if setting.data.classifies and constrained and all(map(_is_margin, constrained)) and _is_unbounded(weights):
        if _is_separated_by_the_truth(potential, weights):
            return _constant(setting, sp.oo, name)
        is_plain = weights == LINE and constrained == samples
        shorter = shortcuts.separability(potential) if is_plain else None
        if shorter is not None:
            return replace(shorter, outputs={name: rank * shorter.outputs[delta_star.name]})
        # Only the direction in which the weights run off counts, unless they may also go some way against it.
        if _keeps_to_its_directions(weights):
            cones = [_MARGINS.directions] if constrained == samples else [span.directions for span in samples]
            return _at_any_scale(potential, cones, weights.directions, name)
    if setting.data.classifies and all(span.holds_zero for span in samples):  # a score of 0 meets every constraint
        return None
    threshold = _at_any_scale(potential, samples, weights, name)
    is_equality = len(set(samples)) == 1 and samples[0].is_point
    is_half_line = weights.directions.lower != -weights.directions.upper
    if is_equality and is_half_line:
        return _on_a_half_line(potential, samples[0].lower, weights, threshold)
    return threshold


def _on_a_half_line(potential: Potential, point: Expr, weights: ClosedInterval, finite: Model) -> Model:
    """The threshold for t = `point` in every sample, with the weights on a half line, as in nonnegative least squares.

    If the weights can run off to infinity along the half line, then half of them are off its end and free to move, so
    the threshold is half the rank. But the data may pull the weights into the half line. The `depth` measures that. In
    a regression it is the mean of √Λ·(c·w0 - end), signed to be positive inside, where c·w0 is the least-squares fit to
    the population. Where it is positive, the threshold is the root of fixed-point equations instead. `finite` has those
    equations for weights that stay bounded.

    `s.shape` is a true weight w0 before any rescaling, and Λ is its feature's variance. A `Mixture` is two Gaussian
    classes, which have one covariance if the potential `is_shared`.
    """
    setting = potential.setting
    (name,) = finite.outputs
    if weights.upper is sp.oo:
        side = 1
        end = weights.lower
    else:
        side = -1
        end = weights.upper
    if not isinstance(setting.data, Mixture):
        depth = sp.sqrt(s.Lambda) * (_least_squares_multiple(potential, point) * s.shape - end)
        moved = finite
    elif end == 0 and (potential.is_shared or setting.data.covariates.has_independent_signal):
        # A class mean that points out of the half line stops even those weights from running off.
        depth = -point * s.shape
        if potential.is_shared:
            depth /= sp.sqrt(s.Lambda)
        moved = _at_any_scale(potential, [_ZERO], weights, name)
    else:
        return finite
    depth = setting.in_parameters(sp.expand(side * setting.data.covariates.mean_over_seen(depth)))
    half = setting.in_parameters(require_rank(potential) / 2)
    sign = known_sign(depth)
    if sign is not None:
        return moved if sign > 0 else constant_boundary(name, half)
    phases = (
        Phase("inside", PhaseKind.EQUATIONS, depth > 0, "the signal's mean moves the threshold"),
        Phase("outside", PhaseKind.CLOSED_FORM, depth <= 0, "", {name: half}),
    )
    return replace(moved, phases=phases)


def _least_squares_multiple(potential: Potential, point: Expr) -> Expr:
    """The multiple of the true weights that least squares on t - `point` would fit.

    It is read from the cost's derivative at zero weights in m, the overlap with the true weights. A test sample's t has
    the conditional mean entry.mean + entry.load·LATENT, where `LATENT` is the standardised true score.
    """

    def pull(entry: GroupInput) -> Expr:
        return (point - s.t) * (entry.mean + entry.load * LATENT).diff(s.m)

    multiple = CandidateFit(potential, is_truth=False).over_samples(pull)
    return multiple - potential.setting.data.variance.diff(s.m).xreplace({s.m: sp.S.Zero}) / 2


def _at_any_scale(potential: Potential, samples: list[ClosedInterval], weights: ClosedInterval, name: str) -> Model:
    """The threshold as a root of the equations of the estimator that has only the two constraints.

    Each equation reads "unknown = update". The step V is set to 1, so its equation becomes 1 = update, and this fixes
    the unknown sample size `TRIAL`. If a classifier's intervals are all cones, scaling the weights changes nothing, so
    the variance that they add to a test sample's t is set to 1 as well.

    A law of the data may itself depend on δ, as a noise of the variance 1/δ does. Such a law keeps the user's δ, and
    not `TRIAL`. The threshold then depends on δ too, but comparing the two still tells whether there is a solution.
    """
    loss = by_class([span.barrier(s.t) for span in samples])
    penalty = weights.barrier(s.w)
    setting = replace(potential.setting, loss=loss, penalty=penalty, outer=s.L, chosen_null_weight=sp.S.Zero)
    constrained = Potential(setting, potential.reduction, samples=TRIAL)
    point = work_out(constrained, state_equations(constrained))

    first = potential.overlaps[0]
    unit = {first.V: sp.S.One}
    are_cones = all(span.is_cone for span in (*samples, weights))
    if are_cones and setting.data.classifies:
        unit[constrained.variance] = sp.S.One
    updates = {unknown: point.spell_out(update).xreplace(unit) for unknown, update in point.updates.items()}
    goals = {}
    for unknown, update in updates.items():
        if unknown not in unit:
            domain = POSITIVE if unknown.is_positive else REAL
            goals[Variable(unknown, domain)] = update
    goals[Variable(TRIAL, POSITIVE)] = TRIAL * updates[first.V]
    balance = None
    if point.balance is not None:  # the equation for the intercept
        balance = point.balance.xreplace(unit) / sp.sqrt(TRIAL * first.q_hat)
    return fixed_point_boundary(name, goals, balance, TRIAL)


def _unless_penalised(threshold: Model, strength: Expr) -> Model:
    """The threshold where the penalty's `strength` is 0, and 0 where that is positive."""
    (name,) = threshold.outputs
    cases = (
        Phase("unpenalised", PhaseKind.EQUATIONS, sp.Eq(strength, 0), "there is no penalty"),
        Phase("penalised", PhaseKind.CLOSED_FORM, strength > 0, "", {name: sp.S.Zero}),
    )
    return threshold if strength == 0 else replace(threshold, phases=cases)


def _penalty_strength(penalty: Expr) -> Expr | None:
    """A formula that is 0 where the penalty is constant and otherwise positive; None if it never is constant.

    The only values tried are the endpoints that belong to a parameter's domain (its closed ends), such as λ = 0 for λ
    in [0, ∞).
    """
    if not penalty.has(s.w):
        return sp.S.Zero
    ends = []
    for parameter in sorted(penalty.free_symbols, key=str):
        if isinstance(parameter, Declared):
            ends += [(parameter, end) for end in parameter.closed_ends()]
    # One parameter may be enough to remove the penalty.
    distances = [sp.Abs(parameter - end) for parameter, end in ends if not penalty.xreplace({parameter: end}).has(s.w)]
    if distances:
        return sp.Mul(*distances)
    # Otherwise it may take all of them, each at its first closed end, as for the elastic net.
    together = dict(reversed(ends))
    if penalty.xreplace(together).has(s.w):
        return None
    return sp.Add(*(sp.Abs(parameter - end) for parameter, end in together.items()))


def _constant(setting: Setting, value: Expr, name: str) -> Model:
    """A threshold that needs no equations."""
    outputs = {name: setting.in_parameters(value)}
    return Model("existence", "Threshold of existence", setting.parameters, (), {}, outputs, scope=Scope.OPTIMUM)


def _is_separated_by_the_truth(potential: Potential, weights: ClosedInterval) -> bool:
    """Whether the labels come from a hyperplane whose direction the weights can run off in.

    The data are then separable at every sample size. The test is that P(y = 1) is a step function of the true score,
    and that the true weights, or their opposites, lie in the recession cone of `weights`.
    """
    positive = (group for group in potential.setting.data.groups() if group.values[s.y] == 1)
    # The probability of the label +1 given the true score S, which is ± the standard normal `LATENT`.
    chance = sp.Add(*(group.weight.xreplace({LATENT: group.values.get(s.S, LATENT)}) for group in positive))
    link = split_into_pieces(chance, LATENT)
    levels = tuple(map(sp.expand, link.pieces))
    if levels == (0, 1):
        directions = weights.directions
    elif levels == (1, 0):  # the opposite of the true weights separates
        directions = ClosedInterval(-weights.directions.upper, -weights.directions.lower)
    else:
        return False
    data = potential.setting.data
    can_reach_the_step = potential.setting.has_bias or link.breakpoints[0] == 0
    if not can_reach_the_step or data.strength != data.rho0:  # they differ if the features miss part of the true score
        return False
    excesses = CandidateFit(potential, is_truth=True).weight_overshoots(directions)
    return all(known_sign(excess) == 0 or is_nonnegative(-excess) for excess in excesses)
