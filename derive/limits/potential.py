"""The potential, whose stationary point is the limit, with its derivatives and the means that they are made of:

    δ·E M(t; V) + m·m̂ + (V·q̂ - q·V̂)/2 + E min over w of [penalty(w) + V̂Λw²/2 - (m̂·c·w0 + √(q̂Λ)·H)·w]

M is the loss's Moreau envelope. The data model gives the law of t, the coupling c, and any factor in front of V.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import CURVATURE, GAIN, LATENT, PROX, SLOPE, Channel
from derive.calculus.convex import read_convex
from derive.calculus.laws import HIDDEN, OTHER_HIDDEN, over_hidden
from derive.calculus.signs import known_sign
from derive.calculus.tidy import around_calls, tidy
from derive.errors import InputError
from derive.formulas.listed import Pick
from derive.formulas.operators import Minimum
from derive.formulas.printing import to_text
from derive.limits.reduction import Reduction, reduce_to_scalars
from derive.problems import symbols as s
from derive.problems.data import Group
from derive.problems.notation import (
    Entry,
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
from derive.problems.setting import Setting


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


class Input(NamedTuple):
    """The envelope's argument in a group is mean + load·LATENT + own·own_normal, plus the noise of the fit."""

    group: Group
    mean: Expr
    load: Expr
    own: Expr


@dataclass(frozen=True)
class Potential:
    setting: Setting
    reduction: Reduction
    _means: dict[Expr, Expr] = field(default_factory=dict)

    @cached_property
    def envelope(self) -> Expr:
        return the(Envelope, self.reduction.limit)

    @cached_property
    def outside(self) -> Expr:
        """The terms that are no expectation."""
        objective = objective_of(self.reduction.limit)
        return objective.xreplace(dict.fromkeys(objective.atoms(Expectation), sp.S.Zero))

    @property
    def noise_level(self) -> Expr:
        """The factor of the Gaussian matrix in a sample."""
        return sp.sqrt(self.envelope.args[1] / s.V)

    @cached_property
    def inputs(self) -> list[Input]:
        found, centre = [], split_off(self.envelope.args[0], s.G)[0]
        groups, name = self.setting.data.groups(), type(self.setting.data).__name__
        total = sp.Add(*(group.weight for group in groups))
        if not total.has(LATENT, HIDDEN) and known_sign(sp.expand(total - 1)):
            raise InputError(f"the weights of {name}.groups() add up to {to_text(total)}, not to 1")
        for group in groups:
            if missing := {entry.args[0] for entry in self.reduction.primary.atoms(Entry)} - {s.u, *group.values}:
                raise InputError(f"each of {name}.groups() must give a value for {min(missing, key=str)}")
            rest, own = split_off(centre.xreplace(group.values), s.own_normal)
            found.append(Input(group, *split_off(rest, LATENT), own))
        return found

    @cached_property
    def _quadratic(self) -> Expr:
        return sp.expand(the(Minimum, self.reduction.limit).body - Penalty(s.w))

    @cached_property
    def weight_input(self) -> tuple[Expr, Expr]:
        """The point and the step at which the penalty's prox is a fitted weight."""
        stiffness = self._quadratic.diff(s.w, 2)
        return sp.expand(-self._quadratic.diff(s.w).xreplace({s.w: 0}) / stiffness), 1 / stiffness

    @cached_property
    def variance(self) -> Symbol:
        """The unknown that stands for the data's variance. Unlike m and q, it cannot make that negative."""
        return s.q if self.setting.data.variance == s.q else s.q_free

    def stationarity(self, direction: Symbol, partner: Symbol | None) -> Expr:
        """What the partner equals where the derivative in a direction vanishes; with no partner, the derivative."""
        factor = 1 if partner is None else -partner / self.outside.diff(direction)
        samples = sp.expand(factor * envelope_derivative(self.envelope, direction))
        # The minimiser's own change drops out, and Stein's identity turns H w into the prox's slope.
        weights, noisy = split_off(sp.expand(factor * self._quadratic.diff(direction)), s.H)
        weights += noisy / s.w * self.weight_input[0].diff(s.H) * GAIN
        drawn = {name for entry in self.inputs for name in entry.group.values}
        return s.delta * _linear(SampleMean, samples, drawn) + _linear(WeightMean, weights, {s.w, s.w0, s.Lambda})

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
        (argument, scale), total = self.envelope.args, sp.S.Zero
        variance = (split_off(argument, s.G)[1] ** 2).xreplace({self.setting.data.variance: self.variance})
        for group, centre, load, own in self.inputs:
            channel = Channel(function, scale, centre, load, sp.sqrt(variance + own**2))
            total += over_hidden(channel.expect(group.weight * body.xreplace(group.values)))
        return total

    def _over_weights(self, mean: Expr) -> Expr:
        data, (point, step), total = self.setting.data, self.weight_input, sp.S.Zero
        cases = product(data.covariance.cases(LATENT), data.signal.cases(LATENT, OTHER_HIDDEN))
        for (share, eigenvalue), (other, drawn) in cases:
            values = {s.Lambda: eigenvalue, s.shape: drawn, s.w0: data.signal_scale * drawn}
            centre, noise = split_off(point.xreplace(values), s.H)
            channel = Channel(self.setting.convex_penalty, step.xreplace(values), *split_off(centre, LATENT), noise)
            given = channel.expect(mean.args[0].xreplace({**values, s.w: PROX}))
            total += over_hidden(share * other * _short(given))
        return total


def potential_of(setting: Setting) -> Potential:
    return Potential(setting, reduce_to_scalars(setting))


def _short(given: Expr) -> Expr:
    """What is to be averaged over a hidden normal, in the form that is quickest to evaluate."""
    if not given.has(HIDDEN, OTHER_HIDDEN):
        return given
    return around_calls(sp.factor, given) if given.atoms(sp.Function) == given.atoms(Pick) else tidy(given)


def _linear(mean: type, body: Expr, random: set[Symbol]) -> Expr:
    """The mean of each term, with its constant in front."""
    terms = (term for term in sp.Add.make_args(body) if term != 0)
    parts = (term.as_independent(SLOPE, CURVATURE, GAIN, *random, as_Add=False) for term in terms)
    return sp.Add(*(constant * mean(rest) for constant, rest in parts))
