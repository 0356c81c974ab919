"""The two fits that can be exactly optimal in the limit: the true weights (recovery), and zero weights (collapse).

The estimator minimises the convex cost Σ loss(t_i) + Σ penalty(w_j), where t_i is sample i's margin or residual, and
the numbers of samples and features grow in proportion. Its usual fixed-point equations have no root at either of these
fits. So to find the regions of the parameters (phases) in which one is the optimum, each is tested as a candidate: it
is optimal if no direction from it goes downhill. This module gives what that test needs: whether the candidate meets
the constraints, the cost's directional derivative there, and the outputs' values there.

At an ordinary fit, a sample's margin or residual t has a normal part that the fit adds. At a candidate it has none, so
t may land on a kink of the loss with positive probability, and likewise a weight on a kink of the penalty. The
subdifferential at a kink is an interval of slopes, a `ClosedInterval`. Splitting the samples and the weights by their
subdifferentials gives the `Tangent`, the problem whose cost is the directional derivative.

Take the loss |t| and a noise that is exactly 0 in 90% of the samples. At the true weights the residual t is the noise.
So 90% of the samples have the slopes [-1, 1], and each of the others has the one slope sign(t).

The `Potential` describes the estimator and its data in the limit. Its samples come in groups (`GroupInput`), such as
the two classes. Its features come in cases (`Case`), one for each component of the joint law of a feature's variance
and its true weight. The cases with the variance 0 are listed as `null`, and the others as `seen`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.calculus.atoms import RandomValue, put_into_draws, tabulated
from derive.calculus.channel import LATENT, NORM, NORM_SLOPE, PROX, SLOPE, VALUE
from derive.calculus.convex import Convex, read_convex
from derive.calculus.gaussian import expectation
from derive.calculus.laws import over_hidden
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.slopes import (
    LINE,
    ClosedInterval,
    domain_of,
    kinks_of,
    minimisers_of,
    slope_off_kinks,
    vanishing_sizes,
)
from derive.errors import NotDerived
from derive.formulas.special import step
from derive.formulas.trees import put_in
from derive.limits.divergence import among_samples, among_weights
from derive.limits.phases.tangent import Tangent
from derive.limits.potential import NO_LOSS, Potential
from derive.limits.sample_means import GroupInput
from derive.limits.shares import vanishing_shares
from derive.limits.symmetries import has_balance
from derive.problems import symbols as s
from derive.problems.covariates import Case
from derive.problems.data import MISTAKE
from derive.problems.notation import FreshMean, SampleMean, WeightMean

_ZERO = ClosedInterval(sp.S.Zero, sp.S.Zero)


class _Subset(NamedTuple):
    """The samples or weights for which the `indicator` is 1, and the subdifferential that they have."""

    indicator: Expr
    slopes: ClosedInterval


_Splitter = Callable[[Convex, RandomValue], tuple[list[_Subset], frozenset[Expr]]]
"""Splits a value by a function's subdifferential there, and gives the gaps that it took not to be 0."""


def group_mean(entry: GroupInput, formula: Expr) -> Expr:
    """A group's probability, `group.weight`, times its mean of a formula in the group's own random variables."""
    over_noise = over_hidden(expectation(entry.group.weight * formula, [s.own_normal]))
    return expectation(over_noise, [LATENT])


def with_norm_terms(entry: GroupInput, shift: Expr, rise: Expr) -> GroupInput:
    """The group, for a loss that depends on the norm of the weights.

    Its t is moved by `shift`, and `rise` is the loss's derivative in the norm, which may depend on its slope in t.
    """
    group = entry.group._replace(values={**entry.group.values, NORM_SLOPE: rise})
    return entry._replace(group=group, mean=entry.mean + shift)


@dataclass(frozen=True)
class CandidateFit:
    """The true weights or zero weights, with an intercept, as a candidate for the optimum.

    Attributes:
        potential: The estimator's potential.
        is_truth: Whether the weights are the true ones, of linear data. Otherwise they are zero.
        bias: The intercept.
        is_bias_free: Whether other intercepts are just as good, so that `bias` is only one of them.
    """

    potential: Potential
    is_truth: bool
    bias: Expr = sp.S.Zero
    is_bias_free: bool = False

    def argument(self, entry: GroupInput) -> RandomValue:
        """The margin or residual t of a group's samples at this fit, as a random value.

        `LATENT` and `own_normal` are the standard normals behind a sample's true score and its noise. `entry.mean` is
        the rest of t, as a formula in the intercept and in m, the overlap of the fit with the true weights.
        """
        value = entry.mean + entry.load * LATENT + entry.own * s.own_normal
        value = value.xreplace({s.m: sp.S.Zero, s.bias: self.bias})
        return RandomValue(value, s.own_normal, partial(group_mean, entry))

    def weight(self, case: Case) -> RandomValue:
        """The candidate's weight on one case of the features that vary: the true weight `case.shape`, or else 0.

        `case.late` has the eigenvalues of the covariance that the true weight's law may still contain as symbols.
        """
        value = put_into_draws(case.shape, case.late) if self.is_truth else sp.S.Zero
        return RandomValue(value, LATENT, case.mean)

    def _typed_loss(self, entry: GroupInput) -> Expr:
        """A group's loss as a formula in t, with `NORM`, the root mean square of the weights, set to 0."""
        setting = self.potential.setting
        return put_in(setting.loss_at(setting.response_of(entry.group)), {NORM: sp.S.Zero})

    def loss(self, entry: GroupInput) -> Convex:
        """A group's loss, with any norm of the weights set to 0."""
        setting = self.potential.setting
        if setting.has_norm:
            return read_convex(self._typed_loss(entry), s.t)
        return setting.convex_losses[setting.response_of(entry.group)]

    def weight_overshoots(self, span: ClosedInterval) -> list[Expr]:
        """Formulas in the parameters, one of which is positive exactly where some weights are outside an interval."""
        excesses = []
        for case in self.potential.setting.data.covariates.seen:
            excesses += self.weight(case).overshoots(span)
        return excesses

    def _lies_within(self, interval_of: Callable[[Convex], ClosedInterval | None]) -> bool:
        """Whether every t is in an interval of its loss, and every weight in one of the penalty."""
        setting = self.potential.setting
        spans = [interval_of(self.loss(entry)) for entry in self.potential.inputs]
        weights = interval_of(setting.convex_penalty)
        if weights is None or None in spans:
            return False
        excesses = self.weight_overshoots(weights)
        for entry, span in zip(self.potential.inputs, spans, strict=True):
            assert span is not None
            excesses += self.argument(entry).overshoots(span)
        excesses = [setting.in_parameters(excess) for excess in excesses]
        if any(known_sign(excess) == 1 for excess in excesses):
            return False
        if all(known_sign(excess) == 0 or is_nonnegative(-excess) for excess in excesses):
            return True
        raise NotDerived("whether an exact fit meets the constraints, or has the least cost, depends on the parameters")

    @cached_property
    def is_allowed(self) -> bool:
        """Whether the fit meets the constraints. Raises `NotDerived` if that depends on the parameters."""
        return self._lies_within(domain_of)

    @cached_property
    def is_always_optimal(self) -> bool:
        """Whether the fit makes every term of the cost least. Raises `NotDerived` if that depends on the parameters."""
        return self._lies_within(minimisers_of)

    def require_off_kinks(self) -> None:
        """Raise `NotDerived` if special values of the parameters put samples on a kink that they otherwise miss."""
        entries = self.potential.inputs
        if any(self.argument(entry).split_at(kinks_of(self.loss(entry))).gaps for entry in entries):
            raise NotDerived("some values of the parameters put the samples on a kink of the loss")

    @cached_property
    def tangent(self) -> Tangent:
        """The cost's directional derivative. The candidate must meet the constraints."""
        return self._tangent(_by_slopes)

    @cached_property
    def among_minimisers(self) -> Tangent:
        """The directions in which the fit can move while every loss and penalty stays least, as a `Tangent`.

        The candidate itself must make them all least.
        """
        return self._tangent(_by_normal_cones)

    def _tangent(self, split: _Splitter) -> Tangent:
        """The samples and the weights, divided by `split` into subsets that each have one interval of slopes.

        The division may hold only if some formulas in the parameters are not 0, and these are collected as `gaps`. For
        example, a noise with a point mass at a misses the kink of |t| unless a = 0, so a is a gap. So is the
        probability of a group or a case, if it can be 0.
        """
        setting = self.potential.setting
        samples = []
        weights = []
        gaps: set[Expr] = set()
        for entry in self.potential.inputs:
            parts, own_gaps = split(self.loss(entry), self.argument(entry))
            gaps |= own_gaps | vanishing_shares([entry.group.weight])
            displaced = self._displaced(entry)
            for indicator, slopes in parts:
                group = displaced.group._replace(weight=entry.group.weight * indicator)
                samples.append((displaced._replace(group=group), slopes))
        for case in setting.data.covariates.seen:
            parts, own_gaps = split(setting.convex_penalty, self.weight(case))
            gaps |= own_gaps | vanishing_shares([case.share])
            weights += [(case._replace(share=case.share * indicator), slopes) for indicator, slopes in parts]
        has_bias = has_balance(self.potential) and any(slopes != LINE for _, slopes in samples)
        return Tangent(self.potential, samples, weights, has_bias, frozenset(map(setting.in_parameters, gaps)))

    def _displaced(self, entry: GroupInput) -> GroupInput:
        """The change in a group's t when the fit moves away from the candidate.

        A loss may depend on the weights' norm r = √N, as max(0, 1 - t + ε·r) does in adversarial training. Its kink,
        here at t = 1 + ε·r, then moves with r at the `speed` ε. If t is on such a kink, the change is measured from the
        moving kink. `rise` is the loss's derivative in r, and `SLOPE` stands for its slope in t.
        """
        if self.is_truth:
            return entry._replace(mean=-s.bias)
        if not self.potential.setting.has_norm:
            return entry
        loss = self.potential.loss_of(entry)
        point = self.argument(entry).formula
        at_zero_norm = {NORM: sp.S.Zero}
        met = [joint for joint in loss.joints if known_sign(put_in(joint.point, at_zero_norm) - point) == 0]
        if len(met) == 1:
            (joint,) = met
            speed = put_in(joint.point.diff(NORM), at_zero_norm)
            rise = put_in(joint.value.diff(NORM), at_zero_norm)
            return with_norm_terms(entry, -speed * sp.sqrt(s.N), rise - speed * SLOPE)
        if point in kinks_of(self.loss(entry)):
            raise NotDerived("several kinks of the loss meet where the norm is 0")
        rises = loss.function.mapped(lambda piece: piece.diff(NORM)).as_expression()
        rise = put_in(put_in(rises, {s.t: point}), at_zero_norm)
        return with_norm_terms(entry, sp.S.Zero, rise)

    def over_samples(self, body_of: Callable[[GroupInput], Expr]) -> Expr:
        """The mean over the samples of a formula in t, which may differ from group to group.

        `among_samples` tests whether heavy tails make the mean diverge, for all parameters (`is_certain`) or only for
        some. It expects a formula in a prox, so t is passed as the prox of the zero function, `NO_LOSS`.
        """
        total = sp.S.Zero
        infinite = []  # the values of the parameters at which heavy tails make the mean diverge
        for entry in self.potential.inputs:
            values = dict(entry.group.values)
            if s.noise in values:
                values[s.y] = sp.sqrt(self.potential.setting.data.rho0) * LATENT + values[s.noise]
            body = body_of(entry)
            with_response = entry._replace(group=entry.group._replace(values=values))
            if found := among_samples(with_response, NO_LOSS, body.xreplace({s.t: PROX})):
                if found.is_certain:
                    return found.value
                infinite.append(found.branch)
            total += group_mean(entry, tabulated(put_in(body, {**values, s.t: self.argument(entry).formula})))
        return sp.Piecewise(*infinite, (total, True))

    def _over_weights(self, body: Expr) -> Expr:
        """The mean over the features of a formula in the fitted weight w and the true weight w0."""
        setting = self.potential.setting
        covariates = setting.data.covariates
        truth = setting.data.signal_scale * s.shape
        body = body.xreplace({VALUE: setting.penalty})
        total = sp.S.Zero
        infinite = []
        for case in (*covariates.seen, *covariates.null):
            weight = truth if self.is_truth else sp.S.Zero
            if case.is_null:
                weight = setting.null_weight
            own = put_in(body, {s.w: weight, s.w0: truth})
            if found := among_weights(case.shape, sp.S.One, sp.S.One, NO_LOSS, own):
                if found.is_certain:
                    return found.value
                infinite.append(found.branch)
            total += case.mean(tabulated(put_in(own, {s.shape: case.shape, **case.eigenvalues})))
        return sp.Piecewise(*infinite, (total, True))

    def value_of(self, formula: Expr) -> Expr:
        """An output's value at this fit. What is 0/0 is undefined, and so is what changes with a free intercept."""
        if not self.is_bias_free:
            return self._value_at_its_bias(formula)
        cost = SampleMean(VALUE)
        if formula.has(cost):  # the least cost is the same at every optimum
            formula = formula.xreplace({cost: self._value_at_its_bias(cost)})
        size = sp.Dummy(positive=True)
        elsewhere = (CandidateFit(self.potential, self.is_truth, bias) for bias in (-size, sp.S.Zero, size))
        values = {sp.expand(candidate._value_at_its_bias(formula)) for candidate in elsewhere}
        return values.pop() if len(values) == 1 else sp.nan

    def _value_at_its_bias(self, formula: Expr) -> Expr:
        """An output's value at this fit with the intercept `bias`; nan if it needs an unknown with no value here.

        An output is a formula in means over the training samples, fresh (test) samples or weights, in which `VALUE` is
        the loss or the penalty itself. It may also use the unknowns of the fixed-point equations:

        - m, the covariance of the fitted score with the true one, and q, the fitted score's variance. Both are the true
          score's variance ρ₀ at the true weights, and 0 at zero weights.
        - V, the step of the loss's prox. It is 0 at zero weights, and has no value at the true ones.
        - N, the mean of w², and `q_free`, the variance that the fit adds to a fresh sample's t.
        - The Lagrange multipliers (`hats`), which have no value here. Nor has `L_hat`, the slope of any outer function
          that is applied to the total loss, so an output is defined only if that cancels.
        """
        setting = self.potential.setting
        data = setting.data
        if formula.has(*self.potential.hats) or (self.is_truth and formula.has(s.V)):
            return sp.nan
        overlap = data.rho0 if self.is_truth else sp.S.Zero
        unknowns = {s.m: overlap, s.bias: self.bias}
        for each in {*s.SHARED, *self.potential.overlaps}:
            unknowns |= {each.q: overlap, each.V: sp.S.Zero}
        unknowns[s.q_free] = data.variance.xreplace(unknowns)
        if formula.has(s.N):
            unknowns[s.N] = self._over_weights(s.w**2)

        def over_samples(mean: Expr) -> Expr:
            def body_of(entry: GroupInput) -> Expr:
                return put_in(mean.args[0], {VALUE: setting.loss_weight * self._typed_loss(entry), **unknowns})

            return self.over_samples(body_of)

        # A score of exactly 0 is a guess, and counts as half a mistake.
        guessed = {MISTAKE: (MISTAKE + 1 - step(s.t)) / 2}
        means = {mean: over_samples(mean) for mean in formula.atoms(SampleMean)}
        means |= {mean: over_samples(mean.xreplace(guessed)) for mean in formula.atoms(FreshMean)}
        means |= {mean: self._over_weights(put_in(mean.args[0], unknowns)) for mean in formula.atoms(WeightMean)}
        value = put_in(put_in(formula, means), unknowns)
        value = sp.cancel(value) if value.has(s.L_hat) else value
        return sp.nan if value.has(sp.nan, sp.zoo, s.L_hat) else setting.in_parameters(value)


def _by_slopes(function: Convex, value: RandomValue) -> tuple[list[_Subset], frozenset[Expr]]:
    """Split a random value by the function's subdifferential: one subset for each kink, and one for the rest."""
    kinks = kinks_of(function)
    split = value.split_at(kinks)
    parts = list(_on_atoms(split.atoms, kinks))
    if split.rest != 0:
        slope = tabulated(slope_off_kinks(function, value.formula))
        parts.append(_Subset(split.rest, ClosedInterval(slope, slope)))
    return parts, split.gaps


def _by_normal_cones(function: Convex, value: RandomValue) -> tuple[list[_Subset], frozenset[Expr]]:
    """Split a random value that lies among the function's minimisers by the normal cone of those minimisers.

    The value can move freely from inside them, one way from an edge, and not at all if there is only one.
    """
    least = minimisers_of(function)
    assert least is not None
    if least.is_point:
        return [_Subset(sp.S.One, LINE)], vanishing_sizes(function)
    cones = {least.lower: ClosedInterval(-sp.oo, sp.S.Zero), least.upper: ClosedInterval(sp.S.Zero, sp.oo)}
    split = value.split_at(edge for edge in cones if not edge.is_infinite)
    parts = list(_on_atoms(split.atoms, cones))
    if split.rest != 0:
        parts.append(_Subset(split.rest, _ZERO))
    return parts, split.gaps | vanishing_sizes(function)


def _on_atoms(indicators: dict[Expr, Expr], slopes: dict[Expr, ClosedInterval]) -> Iterator[_Subset]:
    return (_Subset(indicator, slopes[point]) for point, indicator in indicators.items())
