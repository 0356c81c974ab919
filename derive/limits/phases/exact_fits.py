"""Whether some fit can meet the constraint on the samples for every sample of the population.

An estimator's loss may be infinite outside an interval, which puts a constraint on each sample's residual or margin t.
A constraint such as |t| ≤ 1 usually becomes infeasible once there are enough samples per feature. The module
`existence` derives that threshold, beyond which the engine reports "no solution". But if one fit meets the constraint
for the whole population, no sample size makes it infeasible. So the threshold applies only where this module rules such
a fit out.

Such a fit is called exact. Any part of the weights that is not along the true weights adds an unbounded normal term to
t. So only zero weights, or a multiple of the true ones, can be exact. Each obstacle to those is given as a formula in
the parameters that is positive where the obstacle is present. For |t| ≤ 1 and normal noise, that formula is the noise's
variance. For noise that is uniform on [-a, a] and no intercept, it is a - 1.

The `potential` carries the estimator and its data. The samples come in groups, `potential.inputs`, such as the
components of the noise. In each, `own` is the standard deviation of the noise's normal part, and a `Drawn` is a value
from a law that is not normal. The true score is the linear predictor under the true weights, and `LATENT` is that score
standardised. Its variance is `rho0`, of which the features explain `strength`.
"""

from collections.abc import Iterator, Sequence

import sympy as sp
from sympy import Expr

from derive.calculus.channel import LATENT
from derive.calculus.families import Drawn
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.slopes import ClosedInterval, domain_of
from derive.formulas.trees import guarded
from derive.limits.phases.candidates import CandidateFit, group_mean
from derive.limits.phases.intercepts import room_for
from derive.limits.potential import Potential
from derive.problems import symbols as s
from derive.problems.linear import Linear


def distance_from_exact_fit(potential: Potential) -> Expr:
    """A formula in the parameters that is positive only where no exact fit exists.

    It is the largest of the obstacles, and only its sign matters. It is 1 if an obstacle is always present, and 0 if
    none is found.
    """
    bounds = []
    for bound in map(potential.setting.in_parameters, _lower_bounds(potential)):
        if known_sign(bound) == 1:
            return sp.S.One
        if known_sign(bound) != 0 and not is_nonnegative(-bound):
            bounds.append(bound)
    # `guarded` builds the maximum without letting SymPy compare its arguments in floating point.
    return guarded(sp.Max, *bounds) if bounds else sp.S.Zero


def _lower_bounds(potential: Potential) -> Iterator[Expr]:
    """Formulas, any of which rules out an exact fit where it is positive. The cheapest come first."""
    setting = potential.setting
    data = setting.data
    # The fit to test has the true weights for linear regression, and otherwise zero weights. Each span is the interval
    # in which a group's t must lie.
    candidate = CandidateFit(potential, is_truth=isinstance(data, Linear))
    spans = [domain_of(candidate.loss(entry)) for entry in potential.inputs]
    if not data.classifies:
        yield sp.Add(*(group_mean(entry, _normal_variance(entry.own)) for entry in potential.inputs))
        if not isinstance(data, Linear):
            yield from _of_any_response(candidate, spans)
            return
        yield data.rho0 - data.strength  # the variance of the true score that the features do not explain
    # The `room` is the set of intercepts that put every t in its span. Some shortfall is positive if that set is empty.
    room = room_for(candidate, spans)
    if room is not None:
        yield from room.shortfalls
    if data.has_true_weights:  # the penalty may constrain the weights too
        yield from candidate.weight_overshoots(domain_of(setting.convex_penalty))


def _normal_variance(deviation: Expr) -> Expr:
    """The variance of a noise, less any random factor. That factor is positive, and may have an infinite mean."""
    return deviation.xreplace(dict.fromkeys(deviation.atoms(Drawn), sp.S.One)) ** 2


def _of_any_response(zero: CandidateFit, spans: Sequence[ClosedInterval]) -> Iterator[Expr]:
    """The obstacles to an exact fit of a response that is not linear, where t must lie in the `spans`.

    A noise that is unbounded both ways cannot stay within a constraint, and an equality cannot be met if least squares
    on the true score leaves a residual. `zero` is the fit with zero weights.
    """
    potential = zero.potential
    data = potential.setting.data
    for entry in potential.inputs:
        for drawn in entry.mean.atoms(Drawn):
            if drawn.family.least.is_infinite and drawn.family.greatest.is_infinite:
                yield group_mean(entry, sp.S.One)
    if spans[0].is_point:
        gap = s.t - spans[0].lower
        square = zero.over_samples(lambda _: gap**2)
        along = zero.over_samples(lambda _: gap * LATENT)
        level = zero.over_samples(lambda _: gap)
        seen_share = data.strength / data.rho0  # of the true score's variance
        explained = seen_share * along**2
        if potential.setting.has_bias:
            explained += level**2
        yield sp.expand(square - explained)
