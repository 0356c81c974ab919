"""The fits that can be exactly optimal in the limit: the true weights, and zero weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Expr

from derive.calculus.channel import LATENT, NORM, PROX, VALUE
from derive.calculus.convex import Convex, read_convex
from derive.calculus.gaussian import expectation
from derive.calculus.laws import over_hidden
from derive.calculus.signs import known_sign
from derive.calculus.slopes import LINE, domain_of, gaps_to_kinks, slopes_at
from derive.formulas.special import step
from derive.formulas.trees import put_in
from derive.limits.divergence import among_samples, among_weights
from derive.limits.phases.tangent import Tangent
from derive.limits.potential import NO_LOSS, Potential
from derive.limits.sample_means import Input
from derive.limits.symmetries import has_balance
from derive.problems import symbols as s
from derive.problems.data import MISTAKE
from derive.problems.notation import FreshMean, SampleMean, WeightMean


@dataclass(frozen=True)
class Candidate:
    """The true weights if `is_truth`, and otherwise zero weights, with an intercept."""

    potential: Potential
    is_truth: bool
    bias: Expr = sp.S.Zero

    def argument(self, entry: Input) -> Expr:
        """A sample's t."""
        value = entry.mean + entry.load * LATENT + entry.own * s.own_normal
        return value.xreplace({s.m: sp.S.Zero, s.bias: self.bias})

    def weight(self, shape: Expr) -> Expr:
        return shape if self.is_truth else sp.S.Zero

    def _typed_loss(self, entry: Input) -> Expr:
        setting = self.potential.setting
        return put_in(setting.loss_at(setting.response_of(entry.group)), {NORM: sp.S.Zero})

    def loss(self, entry: Input) -> Convex:
        has_norm = self.potential.setting.has_norm
        return read_convex(self._typed_loss(entry), s.t) if has_norm else self.potential.loss_of(entry)

    def over_samples(self, body_of: Callable[[Input], Expr]) -> Expr:
        total, infinite = sp.S.Zero, []
        for entry in self.potential.inputs:
            body = body_of(entry)
            if found := among_samples(entry, NO_LOSS, body.xreplace({s.t: PROX})):
                if found.is_certain:
                    return found.value
                infinite.append(found.branch)
            given = entry.group.weight * put_in(body.xreplace(entry.group.values), {s.t: self.argument(entry)})
            total += expectation(over_hidden(expectation(given, [s.own_normal])), [LATENT])
        return sp.Piecewise(*infinite, (total, True))

    def mean_of(self, body: Expr) -> Expr:
        return self.over_samples(lambda _: body)

    def value_of(self, formula: Expr) -> Expr:
        """An output's value at this fit. What is 0/0 is undefined, and so are the multipliers."""
        setting, data = self.potential.setting, self.potential.setting.data
        if formula.has(*self.potential.hats, s.L_hat, *[s.V] * self.is_truth):
            return sp.nan
        overlap = data.rho0 if self.is_truth else sp.S.Zero
        unknowns = {s.m: overlap, s.bias: self.bias}
        for each in {*s.SHARED, *self.potential.overlaps}:
            unknowns |= {each.q: overlap, each.V: sp.S.Zero}
        unknowns[s.q_free] = data.variance.xreplace(unknowns)
        unknowns[s.N] = data.signal_power if self.is_truth else sp.S.Zero

        def over_samples(mean: Expr) -> Expr:
            return self.over_samples(lambda x: put_in(mean.args[0], {VALUE: self._typed_loss(x), **unknowns}))

        def over_weights(mean: Expr) -> Expr:
            truth, body = data.signal_scale * s.shape, mean.args[0].xreplace({VALUE: setting.penalty})
            body = put_in(body, {s.w: self.weight(truth), s.w0: truth, **unknowns})
            shapes = (case.shape for case in data.covariates.cases(LATENT))
            tails = [x for shape in shapes if (x := among_weights(shape, sp.S.One, sp.S.One, NO_LOSS, body))]
            if certain := [found.value for found in tails if found.is_certain]:
                return certain[0]
            return sp.Piecewise(*(found.branch for found in tails), (data.covariates.mean(body), True))

        # A score of exactly 0 is a guess.
        guessed = {MISTAKE: (MISTAKE + 1 - step(s.t)) / 2}
        means = {mean: over_samples(mean) for mean in formula.atoms(SampleMean)}
        means |= {mean: over_samples(mean.xreplace(guessed)) for mean in formula.atoms(FreshMean)}
        means |= {mean: over_weights(mean) for mean in formula.atoms(WeightMean)}
        value = put_in(put_in(formula, means), unknowns)
        return sp.nan if value.has(sp.nan, sp.zoo) else setting.in_parameters(value)

    @cached_property
    def forbidden_share(self) -> Expr:
        """The share of its weights that break the constraint."""
        setting = self.potential.setting
        outside = domain_of(setting.convex_penalty).outside(s.w)
        return setting.data.covariates.mean(put_in(outside, {s.w: self.weight(s.shape)}))

    @cached_property
    def is_allowed(self) -> bool:
        """Whether it is shown to meet the constraints."""
        broken = self.over_samples(lambda x: domain_of(self.loss(x)).outside(s.t))
        return known_sign(self.forbidden_share) == known_sign(broken) == 0

    @cached_property
    def gaps(self) -> set[Expr]:
        """How far its atoms are from the kinks that they are taken to miss. The tangent is wrong where one is 0."""
        setting = self.potential.setting
        points = [(self.loss(entry), self.argument(entry)) for entry in self.potential.inputs]
        for case in setting.data.covariates.cases(LATENT):
            points.append((setting.convex_penalty, self.weight(case.shape).xreplace(case.late)))
        gaps = {setting.in_parameters(gap) for function, point in points for gap in gaps_to_kinks(function, point)}
        return {gap for gap in gaps if gap.free_symbols <= {parameter.symbol for parameter in setting.parameters}}

    @cached_property
    def tangent(self) -> Tangent | None:
        setting, inputs = self.potential.setting, self.potential.inputs
        cases = setting.data.covariates.cases(LATENT)
        of_loss = [slopes_at(self.loss(entry), self.argument(entry)) for entry in inputs]
        of_penalty = [slopes_at(setting.convex_penalty, self.weight(case.shape)) for case in cases]
        if None in (*of_loss, *of_penalty) or 0 in self.gaps or not self.is_allowed:
            return None
        moved = [entry._replace(mean=-s.bias) if self.is_truth else entry for entry in inputs]
        samples = [(entry, slopes) for entry, slopes in zip(moved, of_loss, strict=True) if slopes]
        weights = [(case, slopes) for case, slopes in zip(cases, of_penalty, strict=True) if slopes]
        has_bias = has_balance(self.potential) and any(slopes != LINE for slopes in of_loss)
        return Tangent(self.potential, samples, weights, has_bias)
