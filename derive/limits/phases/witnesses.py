"""Estimators whose root at a point shows that another estimator has no solution there.

They need no threshold, and so decide the points at which none is derived or none can be placed.

- Least squares on the distance from the constraint has a root only if that distance stays positive at its optimum.
  The least cost is then a positive lower bound on how far every allowed fit is from the constraint.
- The fit of least norm among those of least cost has a root only if its multipliers are finite. The set of those
  fits then has slack, and so holds more than one.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.calculus.slopes import LINE, Span, domain_of, minimisers_of
from derive.errors import InputError
from derive.limits.derivation import limit_model
from derive.limits.phases.existence import INFEASIBLE, INSEPARABLE, MANY_FITS, is_hard_margin
from derive.limits.potential import potential_of
from derive.model import Model
from derive.problems import symbols as s
from derive.problems.notation import by_class
from derive.problems.setting import Setting


class Witness(NamedTuple):
    """Wherever `model` has a root, the estimator is in the `phase`, which has no solution for that `reason`."""

    phase: str
    reason: str
    model: Model


def witnesses_of(setting: Setting) -> Iterator[Witness]:
    """Each is derived when it is asked for."""
    if setting.has_norm or setting.is_in_score or setting.data.has_noiseless_signal:
        return
    losses, penalty = list(setting.convex_losses.values()), setting.convex_penalty
    domains = [domain_of(loss) for loss in losses]
    if set(domains) != {LINE}:
        distance = by_class([_squared_distance(span) for span in domains])
        phase, reason = ("inseparable", INSEPARABLE) if is_hard_margin(setting) else ("infeasible", INFEASIBLE)
        with suppress(InputError):
            yield Witness(phase, reason, _estimator(setting, distance, domain_of(penalty).barrier(s.w)))
    least, weights = [minimisers_of(loss) for loss in losses], minimisers_of(penalty)
    if weights is not None and not weights.is_point and None not in least:
        constraint = by_class([span.barrier(s.t) for span in least if span is not None])
        with suppress(InputError):
            yield Witness("underdetermined", MANY_FITS, _estimator(setting, constraint, s.w**2 + weights.barrier(s.w)))


def _squared_distance(span: Span) -> Expr:
    if span.is_point:
        return (s.t - span.lower) ** 2
    below = 0 if span.lower.is_infinite else sp.Max(0, span.lower - s.t) ** 2
    above = 0 if span.upper.is_infinite else sp.Max(0, s.t - span.upper) ** 2
    return sp.S(below + above)


def _estimator(setting: Setting, loss: Expr, penalty: Expr) -> Model:
    """Its only output is the variance that the fit adds to a fresh sample, which is positive at a root."""
    potential = potential_of(replace(setting, loss=loss, penalty=penalty, outer=s.L, chosen_null_weight=sp.S.Zero))
    variance = potential.variance
    model = limit_model(potential, {"added variance": variance}, {})
    if model.unknowns:
        return model
    return replace(model, requirements=(*model.requirements, model.outputs["added variance"]))
