"""Whether one fit can satisfy an estimator's constraints on the samples, however many samples there are.

An estimator may constrain each sample's residual or margin t to an interval, as in |t| ≤ 1, by a loss that is infinite
outside it. The constraints usually become infeasible beyond some number of samples per feature. The module `existence`
derives that threshold, and the engine reports "no solution" above it. But there is no threshold if some fit meets the
constraint with probability 1 under the data's law. Such a fit is called *exact*, and this module finds the parameter
values at which there is shown to be none.

The features are normal, so any component of the fitted weights that is not along the true weights adds an unbounded
normal term to t. Only zero weights, or a multiple of the true ones, can therefore be exact. Each reason why those fail
is given as a formula in the parameters, an *obstacle*, which is positive where that reason applies.

Take linear regression with no intercept and the constraint |t| ≤ 1. At the true weights, t is the noise. For normal
noise the obstacle is the noise's variance. For noise that is uniform on [-a, a], it is a - 1.

The argument `potential` is read only for the estimator and its data (`setting`), and for the groups into which the
samples fall (`inputs`), such as the classes or the components of the noise. The *true score* is the linear predictor
under the true weights.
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
        # Normal noise is unbounded. `own` is its standard deviation in a group, and `group_mean` includes the group's
        # probability as a factor.
        yield sp.Add(*(group_mean(entry, _normal_variance(entry.own)) for entry in potential.inputs))
        if not isinstance(data, Linear):
            yield from _of_any_response(candidate, spans)
            return
        # The true score has the variance `rho0`, of which the features explain `strength`. The rest acts as noise.
        yield data.rho0 - data.strength
    # The `room` is the set of intercepts that put every t in its span. It is empty if a lower bound on the intercept
    # exceeds an upper bound, and the `shortfalls` are those differences.
    room = room_for(candidate, spans)
    if room is not None:
        yield from room.shortfalls
    if data.has_true_weights:  # the candidate may also violate a constraint on the weights
        yield from candidate.weight_overshoots(domain_of(setting.convex_penalty))


def _normal_variance(deviation: Expr) -> Expr:
    """The variance of a normal noise, with any random factor of its deviation (a `Drawn`) replaced by 1.

    Only the result's sign matters. The factor is positive, and might have made the mean infinite.
    """
    return deviation.xreplace(dict.fromkeys(deviation.atoms(Drawn), sp.S.One)) ** 2


def _of_any_response(zero: CandidateFit, spans: Sequence[ClosedInterval]) -> Iterator[Expr]:
    """The obstacles to an exact fit of a response that is not linear, where t must lie in the `spans`.

    There are two. A noise that is unbounded both ways cannot stay within a constraint, so the first is the probability
    of a group that has such a noise (a `Drawn` value, from a law that is not normal).

    The second is for an equality t = c. Let `gap` be t - c at zero weights (the fit `zero`), and S the standardised
    true score (`LATENT`). The obstacle is the mean squared residual of the best linear fit to the gap:

        E gap² - (strength/rho0)·(E gap·S)² - (E gap)²,   where the last term needs an intercept.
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
        seen_share = data.strength / data.rho0  # the fraction of the true score's variance that is explained
        explained = seen_share * along**2
        if potential.setting.has_bias:
            explained += level**2
        yield sp.expand(square - explained)
