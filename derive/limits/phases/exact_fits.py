"""A lower bound on how far every allowed fit leaves a fresh sample outside the constraint on the samples.

If some fit met that constraint for all samples, no sample size would make it infeasible. Only a fit whose score has no
normal part of its own can do so: zero weights, or a multiple of the true ones.
"""

from collections.abc import Iterator, Sequence

import sympy as sp
from sympy import Expr

from derive.calculus.channel import LATENT
from derive.calculus.families import Drawn
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.slopes import Span, domain_of
from derive.formulas.trees import guarded
from derive.limits.phases.candidates import Candidate, group_mean
from derive.limits.phases.intercepts import room_for
from derive.limits.potential import Potential
from derive.problems import symbols as s
from derive.problems.linear import Linear


def distance_from_exact_fit(potential: Potential) -> Expr:
    """A formula in the parameters. Where it is positive, no allowed fit meets the constraint on every fresh sample."""
    setting, bounds = potential.setting, []
    for bound in map(setting.in_parameters, _lower_bounds(potential)):
        if known_sign(bound) == 1:
            return sp.S.One
        if known_sign(bound) != 0 and not is_nonnegative(-bound):
            bounds.append(bound)
    return guarded(sp.Max, *bounds) if bounds else sp.S.Zero


def _lower_bounds(potential: Potential) -> Iterator[Expr]:
    """Formulas, any of which rules out an exact fit where it is positive. The cheapest come first."""
    setting, data = potential.setting, potential.setting.data
    candidate = Candidate(potential, is_truth=isinstance(data, Linear))
    spans = [domain_of(candidate.loss(entry)) for entry in potential.inputs]
    if not data.classifies:
        yield sp.Add(*(group_mean(entry, _normal_variance(entry.own)) for entry in potential.inputs))
        if not isinstance(data, Linear):
            yield from _of_any_response(candidate, spans)
            return
        yield data.rho0 - data.strength  # the variance of the true score that the features do not explain
    if (room := room_for(candidate, spans)) is not None:
        yield from room.shortfalls
    if data.has_true_weights:
        yield from candidate.weight_overshoots(domain_of(setting.convex_penalty))


def _normal_variance(deviation: Expr) -> Expr:
    """A heavy tail's random factor is positive, and is left out so that the mean is finite."""
    return deviation.xreplace(dict.fromkeys(deviation.atoms(Drawn), sp.S.One)) ** 2


def _of_any_response(zero: Candidate, spans: Sequence[Span]) -> Iterator[Expr]:
    """An equality cannot be met if least squares leaves a residual, and no interval holds a noise with no ends."""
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
        explained = seen_share * along**2 + (level**2 if potential.setting.has_bias else 0)
        yield sp.expand(square - explained)
