"""Where a classifier's best weights are exactly 0, if its loss depends on their norm as in adversarial training.

An example is loss(t - ε·r), where t is a sample's margin and r = ‖w‖/√p is the norm of the p weights. The norm has a
kink at w = 0, so as in the group LASSO, zero weights can be optimal even though the loss is smooth. That is called
*collapse*. The usual fixed-point equations of the high-dimensional limit have no root there, so the engine must know
where it happens.

Zero weights are optimal if no direction from them lowers the cost. With δ samples per feature, a small step of the norm
r in the best direction changes the cost per feature by

    r·(δ·resistance - pull).

The *resistance* is the loss's mean derivative in r (`NORM_SLOPE`), which is -ε·E loss′(t) in the example. The *pull* is
the root mean square of the entries of the summed loss's gradient in w, each soft-thresholded by any kink of the penalty
at 0. So the weights collapse where δ ≥ pull/resistance, and `smooth_boundary` gives that ratio. In the limit, an entry
of the gradient is normal, and is called the weight's *field*. Its mean along the signal is set by m̂, and its variance
by q̂, which are both means of the loss's slope over the samples.

The slopes are taken at the best intercept (`bias`) for zero weights, which `at_smooth_intercept` finds first.

Both functions take the fit with zero weights as a `CandidateFit`. Its `potential` holds the loss, the penalty, the data
and the fixed-point equations. Its `tangent` lists the subdifferentials, or intervals of slopes, that the losses and the
penalties have at that fit. The samples come in groups (`GroupInput`), such as the two classes.
"""

from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.calculus.channel import CURVATURE, NORM, NORM_SLOPE, SLOPE
from derive.calculus.convex import read_convex
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.slopes import ClosedInterval, kinks_of, minimisers_of
from derive.errors import NotDerived
from derive.formulas.declared import Declared
from derive.formulas.trees import put_in
from derive.limits.phases.candidates import CandidateFit, group_mean
from derive.limits.phases.tangent import constant_boundary, requiring
from derive.limits.sample_means import GroupInput
from derive.limits.symmetries import has_balance
from derive.model import Model
from derive.problems import symbols as s
from derive.problems.notation import SampleMean


def at_smooth_intercept(zero: CandidateFit) -> CandidateFit:
    """The fit `zero`, which has zero weights, with the intercept that minimises the mean loss."""
    potential = zero.potential
    if not has_balance(potential):
        # No intercept is fitted, or symmetry makes 0 a best one. It is then the only one if the loss bends there.
        # `is_bias_free` records that other intercepts are just as good.
        is_held = not potential.setting.has_bias or any(_bends_at_zero(zero, entry) for entry in potential.inputs)
        return replace(zero, is_bias_free=not is_held)
    least = _best_intercepts(zero)
    if least is None or not (least.lower.is_finite and least.upper.is_finite):
        raise NotDerived("the best intercept for zero weights has no formula")
    return replace(zero, bias=(least.lower + least.upper) / 2, is_bias_free=not least.is_point)


def _best_intercepts(zero: CandidateFit) -> ClosedInterval | None:
    """The intercepts that minimise the mean loss at zero weights; None if they are not found."""
    potential = zero.potential
    costs = []
    # At zero weights a group's margin is its label times the intercept. Here the symbol t stands for the intercept.
    for entry in potential.inputs:
        loss = zero.loss(entry).function.as_expression()
        costs.append(group_mean(entry, sp.S.One) * put_in(loss, {s.t: entry.mean.diff(s.bias) * s.t}))
    # The symbols of the data's parameters, such as pi1, carry no domain. `Declared` ones do, which settles signs.
    within = {p.symbol: Declared(p.name, p.domain) for p in potential.setting.data.parameters}
    cost = put_in(potential.setting.in_parameters(sp.Add(*costs)), within)
    least = minimisers_of(read_convex(cost, s.t))
    plain = {declared: symbol for symbol, declared in within.items()}
    return None if least is None else ClosedInterval(*(end.xreplace(plain) for end in least))


def _bends_at_zero(zero: CandidateFit, entry: GroupInput) -> bool:
    """Whether a group's loss has a kink at t = 0, or is strictly convex on a side of that point."""
    if 0 in kinks_of(zero.loss(entry)):
        return True
    # Whether each piece bends, for the pieces that are shown to reach t = 0 and for those that may.
    touching = []
    may_hold = []
    for lower, upper, piece in zero.loss(entry).function.branches():
        bends = piece is not sp.oo and piece.diff(s.t).has(s.t)
        if is_nonnegative(-lower) and is_nonnegative(upper):
            touching.append(bends)
        elif known_sign(lower) != 1 and known_sign(upper) != -1:
            may_hold.append(bends)
    if touching:
        return any(touching)
    if len(set(may_hold)) > 1:
        raise NotDerived("whether zero weights leave the intercept free depends on the parameters")
    return any(may_hold)


def smooth_boundary(candidate: CandidateFit, name: str) -> Model | None:
    """The boundary pull/resistance, for samples that are on no kink; None if the norm gives no resistance.

    The pull grows with δ, so the boundary depends on δ itself, and only tells which side a point is on.
    """
    potential = candidate.potential
    setting = potential.setting
    # Features with no variance (`null`) count too, since a mixture's class means may differ along them. The penalty is
    # a ridge if there are any, so its only slope at 0 is 0.
    null = [(case, ClosedInterval(sp.S.Zero, sp.S.Zero)) for case in setting.data.covariates.null]
    tangent = replace(candidate.tangent, weights=[*candidate.tangent.weights, *null])

    def mean_of(body: Expr) -> Expr:
        total = sp.S.Zero
        for entry, slopes in tangent.samples:
            known = {SLOPE: slopes.lower, CURVATURE: sp.S.Zero}
            total += group_mean(entry, body.xreplace(entry.group.values).xreplace(known))
        return total

    # Here w minimises stiffness·w²/2 - field·w plus the penalty's directional derivative at 0. With the stiffness 1, it
    # is the soft-thresholded field, so E w² is pull².
    square_pull = tangent.over_weights(s.w**2, stiffness=sp.S.One)
    # m̂ and q̂ come from their fixed-point equations. At zero weights the overlap m with the signal is 0, and the terms
    # in the loss's curvature drop out.
    for partner in (s.m_hat, s.q_hat):
        formula = potential.free_energy.update(partner).xreplace({CURVATURE: sp.S.Zero, s.m: sp.S.Zero})
        multiplier = formula.xreplace({mean: mean_of(mean.args[0]) for mean in formula.atoms(SampleMean)})
        square_pull = square_pull.xreplace({partner: multiplier})
    resistance = mean_of(NORM_SLOPE)
    if known_sign(resistance) == 0:
        return None
    value = setting.in_parameters(sp.sqrt(square_pull) / resistance)
    if value.has(sp.nan, sp.zoo, NORM):
        raise NotDerived("the loss has no finite slope in the norm at zero weights")
    # The gaps are formulas in the parameters that were taken not to be 0. Where one is 0, the boundary has no value.
    return requiring(constant_boundary(name, value), tangent.gaps)
