"""Whether an estimator can recover the true weights or collapse to zero, and from which sample size on.

Each function gives None where the candidate is shown never to be the only optimum, or is of a kind that is not
covered. It raises `NotDerived` where that depends on values of the parameters.
"""

from dataclasses import dataclass, replace

import sympy as sp
from sympy import Expr

from derive.calculus.channel import NORM_SLOPE
from derive.calculus.signs import is_nonnegative
from derive.calculus.slopes import LINE, Span, kinks_of, minimisers_of
from derive.errors import NotDerived
from derive.limits.phases.candidates import Candidate, with_norm_terms
from derive.limits.phases.intercepts import holds_the_intercept, intercepts_on_kinks, room_for
from derive.limits.phases.rank import require_rank
from derive.limits.phases.tangent import constant_boundary, requiring
from derive.limits.phases.with_norm import at_smooth_intercept, smooth_boundary
from derive.limits.potential import Potential
from derive.limits.symmetries import has_balance
from derive.model import Model, Phase, PhaseKind
from derive.problems import symbols as s
from derive.problems.linear import Linear


@dataclass(frozen=True)
class Finding:
    """A candidate is the only optimum for δ above the boundary. If `is_always_optimal`, it is one of many below it."""

    candidate: Candidate
    boundary: Model
    is_always_optimal: bool = False


def is_well_specified(potential: Potential) -> bool:
    """Whether the true weights leave just the noise as the residual, and the loss is a function of that alone."""
    setting, data = potential.setting, potential.setting.data
    if not isinstance(data, Linear) or setting.has_norm or setting.loss.has(s.y):
        return False
    return data.features is None and data.unobserved == 0


def recovery(potential: Potential, name: str) -> Finding | None:
    setting, truth = potential.setting, Candidate(potential, is_truth=True)
    if not is_well_specified(potential):
        return None
    if found := _always_optimal(truth, name):
        return found
    if setting.has_outer or not kinks_of(setting.convex_loss):
        return None
    biases = intercepts_on_kinks(truth) if setting.has_bias else [sp.S.Zero]
    candidates = [each for each in (replace(truth, bias=bias) for bias in biases) if each.is_allowed]
    if len(candidates) > 1:
        candidates = [each for each in candidates if holds_the_intercept(each.tangent) != 0]
    if len(candidates) <= 1:
        return _sharp(candidates[0], name) if candidates else None
    # The parameters decide which atom holds the intercept. The boundary is that of one, and says where it applies.
    followed = next((each for each in candidates if each.bias == 0), candidates[0])
    found = _sharp(followed, name)
    if found is None:
        raise NotDerived("which atom of the noise holds the intercept depends on the parameters")
    boundary = requiring(replace(found.boundary, phases=()), [holds_the_intercept(followed.tangent)])
    return replace(found, boundary=boundary)


def collapse(potential: Potential, name: str) -> Finding | None:
    setting, zero = potential.setting, Candidate(potential, is_truth=False)
    if not (setting.data.classifies and setting.data.has_true_weights):
        return None
    if setting.has_norm:
        return _with_norm(zero, name)
    if found := _always_optimal(zero, name):
        return found
    if setting.has_outer or not any(map(kinks_of, setting.convex_losses.values())):
        return None
    if not has_balance(potential):
        return _sharp(zero, name) if zero.is_allowed else None
    candidates = (replace(zero, bias=bias) for bias in intercepts_on_kinks(zero))
    return _with_intercept_on_a_kink([each for each in candidates if each.is_allowed], name)


def _always_optimal(candidate: Candidate, name: str) -> Finding | None:
    """If some intercept makes every term of the cost least, the other optima are the fits that keep them so."""
    potential = candidate.potential
    least = [minimisers_of(candidate.loss(entry)) for entry in potential.inputs]
    spans = [span for span in least if span is not None]
    if spans != least:
        return None
    if potential.setting.has_bias and (room := room_for(candidate, spans)) is not None:
        if room.middle is None:
            return None
        candidate = replace(candidate, bias=room.middle)
    if not candidate.is_always_optimal:
        return None
    require_rank(potential)
    cones = candidate.among_minimisers
    is_held = holds_the_intercept(cones) if potential.setting.has_bias else sp.S.One
    return Finding(candidate, _never_unless(cones.boundary(name, is_threshold=True), is_held), is_always_optimal=True)


def _sharp(candidate: Candidate, name: str) -> Finding | None:
    """Where the cost rises at once in every direction from an allowed candidate. That takes samples on a kink."""
    tangent = candidate.tangent
    of_loss = [slopes for _, slopes in tangent.samples]
    of_penalty = [slopes for _, slopes in tangent.weights]
    if all(slopes.is_point for slopes in of_loss):
        candidate.require_off_kinks()
        return None
    require_rank(candidate.potential)
    if not candidate.is_truth and not _keeps_null_weights_at_zero(candidate.potential):
        raise NotDerived("the penalty gives a weight other than 0 to the features that have no variance")
    is_cone = all(slopes.is_cone for slopes in of_loss)
    if is_cone and candidate.potential.setting.has_norm:
        raise NotDerived("collapse is not derived for a constraint that holds the norm")
    if is_cone and not any(map(_widens, of_penalty)):  # the penalty's slopes only hurt, and count for nothing
        if not (candidate.is_truth or all(slopes.holds_zero for slopes in of_penalty)):
            raise NotDerived("the penalty's slope at zero weights may offset the labels' pull on them")
        tangent = replace(tangent, weights=[(case, slopes.directions) for case, slopes in tangent.weights])
    is_threshold = is_cone or (candidate.is_truth and all(slopes.is_cone for slopes in of_penalty))
    boundary = tangent.boundary(name, is_threshold)
    if tangent.has_bias:
        boundary = _never_unless(boundary, holds_the_intercept(tangent))
    return Finding(candidate, boundary)


def _keeps_null_weights_at_zero(potential: Potential) -> bool:
    return not potential.setting.data.covariates.null or potential.setting.null_weight == 0


def _widens(slopes: Span) -> bool:
    """Whether scaling an interval up takes in more of a standard normal."""
    lower, upper = (sp.S.Zero if end.is_infinite else end for end in slopes)
    return not slopes.is_point and not is_nonnegative(lower - upper)


def _never_unless(boundary: Model, indicator: Expr) -> Model:
    (name,) = boundary.outputs
    if indicator.is_Number:
        return boundary if indicator else requiring(constant_boundary(name, sp.oo), boundary.requirements)
    never = Phase("never", PhaseKind.CLOSED_FORM, sp.Lt(indicator, sp.S.Half, evaluate=False), "", {name: sp.oo})
    is_held = sp.Gt(indicator, sp.S.Half, evaluate=False)
    finite = Phase("finite", PhaseKind.EQUATIONS, is_held, "a kink holds the intercept")
    return replace(boundary, phases=(finite, never))


def _with_intercept_on_a_kink(candidates: list[Candidate], name: str) -> Finding | None:
    """Zero weights. Which kink holds the intercept may depend on the parameters, so each counts with its indicator."""
    indicators = [(candidate, holds_the_intercept(candidate.tangent)) for candidate in candidates]
    holding = [(candidate, holds) for candidate, holds in indicators if holds != 0]
    gaps = frozenset(gap for candidate in candidates for gap in candidate.tangent.gaps)
    if not holding:
        for candidate in candidates:
            candidate.require_off_kinks()
        return None
    first, first_holds = holding[0]
    all_slopes = [slopes for candidate, _ in holding for _, slopes in candidate.tangent.samples]
    is_least = all(slopes.holds_zero for _, slopes in first.tangent.samples)
    if len(holding) == 1 and (first_holds == 1 or is_least):
        return _sharp(first, name)
    if any(end.is_infinite for slopes in all_slopes for end in slopes):
        raise NotDerived("which end of a constraint holds the intercept depends on the parameters")
    require_rank(first.potential)
    if not _keeps_null_weights_at_zero(first.potential):
        raise NotDerived("the penalty gives a weight other than 0 to the features that have no variance")
    samples = []
    for place, entry in enumerate(first.potential.inputs):
        parts = [(holds, *candidate.tangent.samples[place]) for candidate, holds in holding]
        lower = sp.Add(*(holds * span.lower for holds, _, span in parts))
        upper = sp.Add(*(holds * span.upper for holds, _, span in parts))
        if first.potential.setting.has_norm:
            shift = sp.Add(*(holds * (own.mean - entry.mean) for holds, own, _ in parts))
            rise = sp.Add(*(holds * own.group.values[NORM_SLOPE] for holds, own, _ in parts))
            entry = with_norm_terms(entry, shift, rise)
        samples.append((entry, Span(lower, upper)))
    boundary = replace(first.tangent, samples=samples, gaps=gaps).boundary(name, is_threshold=False)
    bias = sp.Add(*(holds * candidate.bias for candidate, holds in holding))
    return Finding(replace(first, bias=bias), _never_unless(boundary, sp.Add(*(holds for _, holds in holding))))


def _with_norm(zero: Candidate, name: str) -> Finding | None:
    """Either a kink of the loss holds the intercept, or the norm's own kink is enough."""
    potential = zero.potential
    if not potential.is_shared or potential.setting.has_outer:
        raise NotDerived("with a norm in the loss, collapse is derived for one covariance and no outer function")
    if found := _always_optimal(zero, name):
        if not all(slopes == LINE for _, slopes in found.candidate.among_minimisers.weights):
            raise NotDerived("zero weights are always optimal, and the norm may leave other fits that are too")
        return found
    if has_balance(potential):
        candidates = (replace(zero, bias=bias) for bias in intercepts_on_kinks(zero))
        if found := _with_intercept_on_a_kink([each for each in candidates if each.is_allowed], name):
            # Where no kink holds the intercept the weights may still collapse, so the boundary does not apply.
            held = [phase.condition.lhs for phase in found.boundary.phases if phase.kind is PhaseKind.EQUATIONS]
            return replace(found, boundary=requiring(replace(found.boundary, phases=()), held))
    candidate = at_smooth_intercept(zero)
    if not candidate.is_allowed:
        return None
    if not all(slopes.is_point for _, slopes in candidate.tangent.samples):
        return _sharp(candidate, name)
    boundary = smooth_boundary(candidate, name)
    return None if boundary is None else Finding(candidate, boundary)
