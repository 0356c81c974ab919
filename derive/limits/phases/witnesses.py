"""Auxiliary estimators, called witnesses, whose root at a point shows that a given estimator has no solution there.

The estimator minimises Σ loss(t_i) + Σ penalty(w_j) over the weights w, where t_i is a sample's margin or residual. A
constraint is a loss or a penalty that is infinite outside an interval, as that interval's `barrier` is. The estimator's
high-dimensional limit is a root of fixed-point equations, but a solver's failure to find one proves nothing.

So when no root is found, and no threshold on the sample size explains why, the solver tries the witnesses' equations,
at the same point of the parameters. They need no threshold, and so decide the points at which none is derived or its
value cannot be computed. There are two:

- The first has the squared distance of t from its constraint as its loss, such as max(0, 1 - t)² for t ≥ 1. Its
  equations have a root only if its least loss is positive. Then no fit meets the constraint on every sample, so the
  estimator is infeasible.
- The second minimises Σ w² among the fits that make every loss and penalty least. Its equations have a root only if the
  multipliers of those constraints are finite. The set of those fits then has slack and contains more than one, so the
  estimator is underdetermined.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.calculus.slopes import LINE, ClosedInterval, domain_of, minimisers_of
from derive.errors import InputError
from derive.limits.derivation import limit_model
from derive.limits.phases.existence import INFEASIBLE, MANY_FITS, is_hard_margin, why_inseparable
from derive.limits.potential import potential_of
from derive.model import Model
from derive.problems import symbols as s
from derive.problems.notation import by_class
from derive.problems.setting import Setting


class WitnessEstimator(NamedTuple):
    """Wherever `model` has a root, the estimator is in the `phase`, which has no solution for that `reason`."""

    phase: str
    reason: str
    model: Model


def witnesses_of(setting: Setting) -> Iterator[WitnessEstimator]:
    """The witnesses that apply to an estimator. Each is derived when it is asked for, and left out if that fails."""
    # The arguments above do not cover a loss of the weights' norm or of the raw score, nor class means that differ
    # along features with no variance.
    if setting.has_norm or setting.is_in_score or setting.data.has_noiseless_signal:
        return
    losses = list(setting.convex_losses.values())
    penalty = setting.convex_penalty

    domains = [domain_of(loss) for loss in losses]
    is_constrained = set(domains) != {LINE}
    if is_constrained:
        distance = by_class([_squared_distance(span) for span in domains])
        if is_hard_margin(setting):
            phase = "inseparable"
            reason = why_inseparable(setting)
        else:
            phase = "infeasible"
            reason = INFEASIBLE
        with suppress(InputError):
            yield WitnessEstimator(phase, reason, _estimator(setting, distance, domain_of(penalty).barrier(s.w)))

    least = [minimisers_of(loss) for loss in losses]
    weights = minimisers_of(penalty)
    if weights is not None and not weights.is_point and None not in least:
        constraint = by_class([span.barrier(s.t) for span in least if span is not None])
        with suppress(InputError):
            yield WitnessEstimator(
                "underdetermined", MANY_FITS, _estimator(setting, constraint, s.w**2 + weights.barrier(s.w))
            )


def _squared_distance(span: ClosedInterval) -> Expr:
    """The squared distance of t from an interval."""
    if span.is_point:
        return (s.t - span.lower) ** 2
    below = 0 if span.lower.is_infinite else sp.Max(0, span.lower - s.t) ** 2
    above = 0 if span.upper.is_infinite else sp.Max(0, s.t - span.upper) ** 2
    return sp.S(below + above)


def _estimator(setting: Setting, loss: Expr, penalty: Expr) -> Model:
    """The model for another loss and penalty on the same data.

    Its only output is the variance that the fit adds to a test sample's t, which is positive at a root. A model with no
    unknowns has no root that could fail to exist, so that sign becomes a requirement.
    """
    # `outer=s.L` makes the cost a plain sum of the losses, and a feature with no variance is given the weight 0.
    potential = potential_of(replace(setting, loss=loss, penalty=penalty, outer=s.L, chosen_null_weight=sp.S.Zero))
    variance = potential.variance
    model = limit_model(potential, {"added variance": variance}, {})
    if model.unknowns:
        return model
    return replace(model, requirements=(*model.requirements, model.outputs["added variance"]))
