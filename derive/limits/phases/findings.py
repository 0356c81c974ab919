"""Whether an estimator can recover the true weights or collapse to zero weights, and from which sample size on.

The estimator minimises the convex cost Σ_i loss(t_i) + Σ_j penalty(w_j), where t_i is sample i's margin or residual, in
the limit of many features with δ samples for each. Its usual fixed-point equations have no root where the fit is
exactly the true weights (`recovery`) or exactly zero (`collapse`). So the engine derives each such region of the
parameters separately, as a phase that begins at a boundary in δ.

Each function here takes a *candidate* fit, finds its intercept (`bias`), and asks when it is the only optimum. By
convexity that depends on the cost's directional derivative at the candidate, its `tangent`. This is described by the
subdifferentials (intervals of `slopes`) of the loss at the samples and of the penalty at the weights.
`tangent.boundary` gives the δ above which no direction goes downhill, as a `Model`: a small system of equations with
that δ as its output. There are three cases:

- The candidate minimises every term of the cost, and enough samples rule out any other fit that does
  (`_always_optimal`). Least squares on noiseless data is an example, with the boundary δ = 1.
- Enough samples lie on kinks of the loss that the cost has a positive slope in every direction (`_sharp`). An example
  is the loss |t| on data of which only a few are corrupted.
- The loss depends on the norm of the weights, which has its own kink at zero weights (`_with_norm`). An example is
  adversarial training.

The intercept must be optimal too. A kink is said to *hold* the intercept if the cost's one-sided derivatives in the
intercept are both positive there. With the hinge loss at zero weights, for example, t = y·b for the label y, and the
kink at b = 1 holds the intercept if more than half of the labels are +1. `holds_the_intercept` gives the indicator of
that condition, as a formula in the parameters.

The argument `potential` is read for its `setting` (the loss, the penalty, the data, and any `outer` function of the
total loss) and its `inputs` (the groups of samples, such as the classes). `name` is the name of the boundary's output,
such as "delta_r". A function returns None if the candidate is shown never to be the only optimum, or if the estimator
is of a kind that is not covered. It raises `NotDerived` if the answer depends on the parameters in a way that it cannot
state.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.calculus.channel import NORM_SLOPE
from derive.calculus.signs import is_nonnegative
from derive.calculus.slopes import LINE, ClosedInterval, kinks_of, minimisers_of
from derive.errors import NotDerived
from derive.limits.phases.candidates import CandidateFit, with_norm_terms
from derive.limits.phases.intercepts import holds_the_intercept, intercepts_on_kinks, room_for
from derive.limits.phases.rank import require_rank
from derive.limits.phases.tangent import constant_boundary, requiring
from derive.limits.phases.with_norm import at_smooth_intercept, smooth_boundary
from derive.limits.potential import Potential
from derive.limits.sample_means import GroupInput
from derive.limits.symmetries import has_balance
from derive.model import Model, Phase, PhaseKind
from derive.problems import symbols as s
from derive.problems.linear import Linear


@dataclass(frozen=True)
class ExactPhase:
    """A phase in which a candidate fit is exactly the optimum.

    Attributes:
        candidate: The fit, with its intercept.
        boundary: The model of the δ above which that fit is the only optimum.
        is_always_optimal: Whether the fit is optimal below the boundary too, as one of many.
        is_by_constraints: Whether the boundary is where the constraints leave no other fit, whatever its penalty.
    """

    candidate: CandidateFit
    boundary: Model
    is_always_optimal: bool = False
    is_by_constraints: bool = False


def is_well_specified(potential: Potential) -> bool:
    """Whether the true weights leave just the noise as the residual, and the loss is a function of that alone."""
    setting = potential.setting
    data = setting.data
    if not isinstance(data, Linear) or setting.has_norm or setting.loss.has(s.y):
        return False
    return data.features is None and data.unobserved == 0


def recovery(potential: Potential, name: str) -> ExactPhase | None:
    """Find the phase in which a regression recovers the true weights exactly; None if none is found."""
    if not is_well_specified(potential):
        return None
    setting = potential.setting
    truth = CandidateFit(potential, is_truth=True)
    if found := _always_optimal(truth, name):
        return found
    if setting.has_outer or not kinks_of(setting.convex_loss):
        return None
    # At the true weights t is the noise less the intercept, which must put an atom of the noise on a kink.
    biases = intercepts_on_kinks(truth) if setting.has_bias else [sp.S.Zero]
    candidates = _allowed_with(truth, biases)
    if len(candidates) > 1:
        candidates = [each for each in candidates if holds_the_intercept(each.tangent) != 0]
    if not candidates:
        return None
    if len(candidates) == 1:
        return _sharp(candidates[0], name)
    # The parameters decide which of these intercepts is optimal. One is followed, 0 if possible, and `requiring`
    # restricts its boundary to the parameters at which a kink holds it.
    followed = next((each for each in candidates if each.bias == 0), candidates[0])
    found = _sharp(followed, name)
    if found is None:
        raise NotDerived("which atom of the noise holds the intercept depends on the parameters")
    boundary = requiring(replace(found.boundary, phases=()), [holds_the_intercept(followed.tangent)])
    return replace(found, boundary=boundary)


def collapse(potential: Potential, name: str) -> ExactPhase | None:
    """Find the phase in which a classifier's weights are exactly zero; None if none is found."""
    setting = potential.setting
    if not (setting.data.classifies and setting.data.has_true_weights):
        return None
    zero = CandidateFit(potential, is_truth=False)
    if setting.has_norm:
        return _with_norm(zero, name)
    if found := _always_optimal(zero, name):
        return found
    if setting.has_outer or not any(map(kinks_of, setting.convex_losses.values())):
        return None
    if not has_balance(potential):  # no intercept is fitted, or a symmetry makes it 0
        return _sharp(zero, name) if zero.is_allowed else None
    return _with_intercept_on_a_kink(_allowed_with(zero, intercepts_on_kinks(zero)), name)


def _allowed_with(candidate: CandidateFit, biases: list[Expr]) -> list[CandidateFit]:
    """The candidate's weights with each of some intercepts, where that fit meets the constraints."""
    fits = (replace(candidate, bias=bias) for bias in biases)
    return [fit for fit in fits if fit.is_allowed]


def _always_optimal(candidate: CandidateFit, name: str) -> ExactPhase | None:
    """The phase of a candidate that makes every term of the cost least, with a suitable intercept.

    The other optima are the fits that keep every term least, and the boundary is where none of those is left.
    """
    potential = candidate.potential
    least = [minimisers_of(candidate.loss(entry)) for entry in potential.inputs]
    if None in least:
        return None
    spans = [span for span in least if span is not None]
    room = room_for(candidate, spans) if potential.setting.has_bias else None
    if room is not None:
        if room.middle is None:
            return None
        candidate = replace(candidate, bias=room.middle)
    if not candidate.is_always_optimal:
        return None
    require_rank(potential)
    # `cones` has the directions that keep every term least. More samples can only remove such directions, so the
    # boundary is a threshold: one critical δ.
    cones = candidate.among_minimisers
    is_held = holds_the_intercept(cones) if potential.setting.has_bias else sp.S.One
    boundary = _never_unless(cones.boundary(name, is_threshold=True), is_held)
    return ExactPhase(candidate, boundary, is_always_optimal=True)


def _sharp(candidate: CandidateFit, name: str) -> ExactPhase | None:
    """The phase in which the cost rises at once in every direction from an allowed candidate.

    That takes samples on a kink of the loss, where the subdifferential is more than one point.

    Where more samples cannot make the candidate lose its optimality (`is_threshold`), the boundary solves for the
    critical δ. Otherwise its value only tells on which side a given δ lies.
    """
    tangent = candidate.tangent
    of_loss = [slopes for _, slopes in tangent.samples]
    of_penalty = [slopes for _, slopes in tangent.weights]
    if all(slopes.is_point for slopes in of_loss):
        candidate.require_off_kinks()
        return None
    require_rank(candidate.potential)  # the boundary counts the features that vary, so their number must be known
    if not candidate.is_truth:
        _require_zero_null_weights(candidate.potential)
    # A subdifferential that is a cone, such as [0, ∞), comes from a constraint. Scaling the loss leaves it unchanged.
    is_cone = all(slopes.is_cone for slopes in of_loss)
    if is_cone and candidate.potential.setting.has_norm:
        raise NotDerived("collapse is not derived for a constraint that holds the norm")
    # Against a constraint, the penalty's slopes can be scaled freely. If no larger multiple of them helps, they are
    # scaled to 0, which leaves only their unbounded `directions`.
    is_by_constraints = is_cone and not any(map(_widens, of_penalty))
    if is_by_constraints:
        if not (candidate.is_truth or all(slopes.holds_zero for slopes in of_penalty)):
            raise NotDerived("the penalty's slope at zero weights may offset the labels' pull on them")
        tangent = replace(tangent, weights=[(case, slopes.directions) for case, slopes in tangent.weights])
    is_threshold = is_cone or (candidate.is_truth and all(slopes.is_cone for slopes in of_penalty))
    boundary = tangent.boundary(name, is_threshold)
    if tangent.has_bias:
        boundary = _never_unless(boundary, holds_the_intercept(tangent))
    return ExactPhase(candidate, boundary, is_by_constraints=is_by_constraints)


def _require_zero_null_weights(potential: Potential) -> None:
    """Raise `NotDerived` unless the penalty gives the weight 0 to any features that have no variance."""
    if potential.setting.data.covariates.null and potential.setting.null_weight != 0:
        raise NotDerived("the penalty gives a weight other than 0 to the features that have no variance")


def _widens(slopes: ClosedInterval) -> bool:
    """Whether a multiple c·slopes of the interval gets longer as c grows, as for [-1, 1] but not for [0, ∞)."""
    # An infinite end does not move.
    lower = sp.S.Zero if slopes.lower.is_infinite else slopes.lower
    upper = sp.S.Zero if slopes.upper.is_infinite else slopes.upper
    return not slopes.is_point and not is_nonnegative(lower - upper)


def _never_unless(boundary: Model, indicator: Expr) -> Model:
    """The boundary where the `indicator` is 1, and ∞ where it is 0: there no sample size gives the phase."""
    (name,) = boundary.outputs
    if indicator.is_Number:
        if indicator == 0:
            return requiring(constant_boundary(name, sp.oo), boundary.requirements)
        return boundary
    never = Phase("never", PhaseKind.CLOSED_FORM, sp.Lt(indicator, sp.S.Half, evaluate=False), "", {name: sp.oo})
    is_held = sp.Gt(indicator, sp.S.Half, evaluate=False)
    finite = Phase("finite", PhaseKind.EQUATIONS, is_held, "a kink holds the intercept")
    return replace(boundary, phases=(finite, never))


class _Holding(NamedTuple):
    """Zero weights with the intercept on one kink. The `indicator` is 1 where that kink holds the intercept."""

    candidate: CandidateFit
    indicator: Expr


def _with_intercept_on_a_kink(candidates: list[CandidateFit], name: str) -> ExactPhase | None:
    """The collapse of a classifier whose intercept sits on a kink. There is one candidate for each kink.

    Which kink holds the intercept may depend on the parameters, so each counts with its indicator.
    """
    options = [_Holding(candidate, holds_the_intercept(candidate.tangent)) for candidate in candidates]
    holding = [option for option in options if option.indicator != 0]
    if not holding:
        for candidate in candidates:
            candidate.require_off_kinks()
        return None
    first, first_indicator = holding[0]
    # 0 is in every sample's subdifferential exactly if this intercept minimises every loss.
    is_loss_least = all(slopes.holds_zero for _, slopes in first.tangent.samples)
    if len(holding) == 1 and (first_indicator == 1 or is_loss_least):
        return _sharp(first, name)
    for option in holding:
        if any(slopes.lower.is_infinite or slopes.upper.is_infinite for _, slopes in option.candidate.tangent.samples):
            raise NotDerived("which end of a constraint holds the intercept depends on the parameters")
    require_rank(first.potential)
    _require_zero_null_weights(first.potential)
    samples = [_blended(holding, place, entry) for place, entry in enumerate(first.potential.inputs)]
    # The `gaps` are the formulas in the parameters that the derivation assumed not to be 0.
    gaps = frozenset(gap for candidate in candidates for gap in candidate.tangent.gaps)
    boundary = replace(first.tangent, samples=samples, gaps=gaps).boundary(name, is_threshold=False)
    bias = sp.Add(*(option.indicator * option.candidate.bias for option in holding))
    is_held = sp.Add(*(option.indicator for option in holding))
    return ExactPhase(replace(first, bias=bias), _never_unless(boundary, is_held))


def _blended(holding: list[_Holding], place: int, entry: GroupInput) -> tuple[GroupInput, ClosedInterval]:
    """One group of samples and its interval of slopes, at whichever kink holds the intercept.

    `place` is the group's index. Each quantity is a sum over the kinks, weighted by their indicators. If the loss
    depends on the weights' norm, that includes the `shift` of t from the kink and the loss's derivative in the norm.
    """
    parts = [(option.indicator, *option.candidate.tangent.samples[place]) for option in holding]
    lower = sp.Add(*(indicator * slopes.lower for indicator, _, slopes in parts))
    upper = sp.Add(*(indicator * slopes.upper for indicator, _, slopes in parts))
    if holding[0].candidate.potential.setting.has_norm:
        shift = sp.Add(*(indicator * (displaced.mean - entry.mean) for indicator, displaced, _ in parts))
        rise = sp.Add(*(indicator * displaced.group.values[NORM_SLOPE] for indicator, displaced, _ in parts))
        entry = with_norm_terms(entry, shift, rise)
    return entry, ClosedInterval(lower, upper)


def _with_norm(zero: CandidateFit, name: str) -> ExactPhase | None:
    """The collapse under a loss that depends on the weights' norm.

    Either a kink of the loss holds the intercept, or the norm's own kink is enough.
    """
    potential = zero.potential
    if not potential.is_shared or potential.setting.has_outer:
        raise NotDerived("with a norm in the loss, collapse is derived for one covariance and no outer function")
    if found := _always_optimal(zero, name):
        if not all(slopes == LINE for _, slopes in found.candidate.among_minimisers.weights):
            raise NotDerived("zero weights are always optimal, and the norm may leave other fits that are too")
        return found
    if has_balance(potential):
        candidates = _allowed_with(zero, intercepts_on_kinks(zero))
        if found := _with_intercept_on_a_kink(candidates, name):
            # Where no kink holds the intercept the weights may still collapse, so the boundary does not apply.
            held = [phase.condition.lhs for phase in found.boundary.phases if phase.kind is PhaseKind.EQUATIONS]
            return replace(found, boundary=requiring(replace(found.boundary, phases=()), held))
    candidate = at_smooth_intercept(zero)
    if not candidate.is_allowed:
        return None
    if not all(slopes.is_point for _, slopes in candidate.tangent.samples):
        return _sharp(candidate, name)
    boundary = smooth_boundary(candidate, name)
    return None if boundary is None else ExactPhase(candidate, boundary)
