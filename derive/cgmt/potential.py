"""The limit's derivatives, and the means that they are made of."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import CURVATURE, GAIN, LATENT, PROX, SLOPE, Channel
from derive.calculus.convex import Convex, read_convex
from derive.calculus.tidy import tidy
from derive.cgmt import symbols as s
from derive.cgmt.data import Group
from derive.cgmt.operators import (
    Envelope,
    Expectation,
    FreshMean,
    Penalty,
    SampleMean,
    WeightMean,
    objective_of,
    split_off,
    the,
)
from derive.cgmt.setting import Setting
from derive.formulas.operators import Minimum


def envelope_derivative(envelope: Expr, direction: Symbol) -> Expr:
    """What to average for the derivative of E M(x; scale).

    The scale's derivative is -M′²/2, and by Stein's identity the variance's is M″/2.
    """
    argument, scale = envelope.args
    mean, deviation = split_off(argument, s.G)
    return (
        mean.diff(direction) * SLOPE
        + ((deviation**2).diff(direction) * CURVATURE - scale.diff(direction) * SLOPE**2) / 2
    )


@dataclass(frozen=True)
class Potential:
    """outside + delta E M(x; scale) + E min over w of (penalty + stiffness w²/2 - field w)."""

    setting: Setting
    limit: Expr
    _means: dict[Expr, Expr] = field(default_factory=dict)

    @cached_property
    def envelope(self) -> Expr:
        return the(Envelope, self.limit)

    @cached_property
    def _quadratic(self) -> Expr:
        return sp.expand(the(Minimum, self.limit).body - Penalty(s.w))

    @cached_property
    def weight_input(self) -> tuple[Expr, Expr]:
        """The point and the step at which the penalty's prox is a fitted weight."""
        stiffness = self._quadratic.diff(s.w, 2)
        return sp.expand(-self._quadratic.diff(s.w).xreplace({s.w: 0}) / stiffness), 1 / stiffness

    @cached_property
    def spread(self) -> Symbol:
        """The unknown that stands for the data's variance. Unlike m and q, it cannot make that negative."""
        return s.q if self.setting.data.variance == s.q else s.q_free

    def stationarity(self, direction: Symbol, partner: Symbol | None) -> Expr:
        """What the partner equals where the derivative in a direction vanishes; with no partner, the derivative."""
        objective = objective_of(self.limit)
        outside = objective.xreplace(dict.fromkeys(objective.atoms(Expectation), sp.S.Zero)).diff(direction)
        factor = 1 if partner is None else -partner / outside
        samples = sp.expand(factor * envelope_derivative(self.envelope, direction))
        # The minimiser's own change drops out, and Stein's identity turns H w into the prox's slope.
        weights, noisy = split_off(sp.expand(factor * self._quadratic.diff(direction)), s.H)
        weights += noisy / s.w * self.weight_input[0].diff(s.H) * GAIN
        return s.delta * _linear(SampleMean, samples) + _linear(WeightMean, weights)

    def evaluate(self, formula: Expr) -> Expr:
        """With every mean worked out, in the parameters and the unknowns."""
        for mean in formula.atoms(SampleMean, FreshMean, WeightMean) - self._means.keys():
            over = self._over_weights if isinstance(mean, WeightMean) else self._over_samples
            self._means[mean] = tidy(self.setting.in_parameters(over(mean)))
        return self.setting.in_parameters(formula).xreplace(
            {self.setting.in_parameters(m): v for m, v in self._means.items()}
        )

    def _over_samples(self, mean: Expr) -> Expr:
        """A fresh sample has not been fitted, so its t is the input itself: the prox of 0."""
        function = self.setting.convex_loss if isinstance(mean, SampleMean) else read_convex(sp.S.Zero, s.t)
        body = mean.args[0].xreplace({s.t: PROX})
        return sp.Add(*(self._over_group(function, group, body) for group in self.setting.data.groups()))

    def _over_group(self, function: Convex, group: Group, body: Expr) -> Expr:
        argument, scale = self.envelope.args
        centre, deviation = split_off(argument, s.G)
        variance = (deviation**2).xreplace({self.setting.data.variance: self.spread})
        mean, load = split_off(centre.xreplace(group.values), LATENT)
        channel = Channel(function, scale, mean, load, sp.sqrt(variance + group.spread**2))
        return channel.expect(group.weight * body.xreplace(group.values))

    def _over_weights(self, mean: Expr) -> Expr:
        data, (point, step) = self.setting.data, self.weight_input
        total = sp.S.Zero
        for eigenvalue, entry in product(data.covariance, data.signal):
            drawn = entry.mean + entry.deviation * LATENT
            values = {s.Lambda: eigenvalue.mean, s.shape: drawn, s.w0: data.signal_scale * drawn}
            centre, noise = split_off(point.xreplace(values), s.H)
            channel = Channel(self.setting.convex_penalty, step.xreplace(values), *split_off(centre, LATENT), noise)
            total += eigenvalue.share * entry.share * channel.expect(mean.args[0].xreplace({**values, s.w: PROX}))
        return total


def _linear(mean: type, body: Expr) -> Expr:
    """The mean of each term, with its constant in front."""
    random = (SLOPE, CURVATURE, GAIN, s.y, s.S, s.w, s.w0, s.Lambda)
    terms = (term.as_independent(*random, as_Add=False) for term in sp.Add.make_args(body) if term != 0)
    return sp.Add(*(constant * mean(rest) for constant, rest in terms))
