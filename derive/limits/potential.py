"""An estimator's potential, which is the `FreeEnergy` of two proxes, and the means that its equations are made of:

    δ·E M(t; V) + m·m̂ + (V·q̂ - q·V̂)/2 + E min over w of [penalty(w) + V̂Λw²/2 - (m̂·c·w0 + √(q̂Λ)·H)·w]

M is the loss's Moreau envelope. The data model gives the law of t, the coupling c, and any factor in front of V.
"""

from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import GAIN, LATENT, NORM_SLOPE, PROX, SLOPE, VALUE
from derive.calculus.convex import Convex, read_convex
from derive.calculus.families import Drawn
from derive.calculus.laws import HIDDEN, OTHER_HIDDEN
from derive.calculus.signs import known_sign
from derive.calculus.tidy import around_calls, tidy
from derive.denoisers.denoiser import Argument, Proximal, Side
from derive.denoisers.prox import ProxInput
from derive.designs.gaussian import GaussianDesign, HeldNorm, Overlaps
from derive.errors import InputError
from derive.formulas.listed import Pick
from derive.formulas.operators import Minimum, Stationary
from derive.formulas.printing import to_text
from derive.formulas.special import Phi, phi
from derive.formulas.trees import put_in
from derive.limits.divergence import among_samples, among_weights
from derive.limits.free_energy import FreeEnergy, Part
from derive.limits.reduction import Reduction, reduce_to_scalars
from derive.limits.sample_means import Input, mean_in_group
from derive.problems import symbols as s
from derive.problems.notation import (
    Entry,
    Envelope,
    Expectation,
    FreshMean,
    Penalty,
    SampleMean,
    WeightMean,
    split_off,
    the,
)
from derive.problems.setting import Setting

NO_LOSS = read_convex(sp.S.Zero, s.t)


@dataclass(frozen=True)
class Potential:
    """`samples` is the count of samples per feature. A law that uses δ keeps that δ, whatever the count is."""

    setting: Setting
    reduction: Reduction
    samples: Expr = s.delta
    _means: dict[Expr, Expr] = field(default_factory=dict)

    @cached_property
    def design(self) -> GaussianDesign:
        norm = HeldNorm(s.N, s.N_hat) if self.setting.has_norm else None
        return GaussianDesign(s.m, s.m_hat, self.overlaps, norm)

    @property
    def noise_level(self) -> Expr:
        """The factor of the Gaussian matrix in a sample."""
        return sp.sqrt(the(Envelope, self.reduction.limit).args[1] / s.V)

    @cached_property
    def _sample_argument(self) -> Argument:
        """The reduction has found the mean of a sample's t."""
        mean, _ = split_off(the(Envelope, self.reduction.limit).args[0], s.G)
        return self.design.sample_argument(mean, self.noise_level**2, s.q - self.setting.data.variance)

    @cached_property
    def _weight_argument(self) -> Argument:
        return self.design.weight_argument(self.setting.data.coupling * s.w0)

    @cached_property
    def free_energy(self) -> FreeEnergy:
        of_samples = {name for entry in self.inputs for name in entry.group.values}
        of_weights = {s.w0, *(each.Lambda for each in self.overlaps)}
        return FreeEnergy(
            self.design,
            samples=Part(Proximal(side=Side.SAMPLES), self._sample_argument, of_samples, self.samples),
            weights=Part(Proximal(side=Side.WEIGHTS), self._weight_argument, of_weights),
        )

    @cached_property
    def envelope(self) -> Expr:
        """The loss's envelope at a sample."""
        at = self._sample_argument
        return Envelope(at.mean + sp.sqrt(at.variance) * s.G, at.scale)

    @property
    def outside(self) -> Expr:
        """The terms that are no expectation."""
        return self.free_energy.coupling

    @property
    def whole(self) -> Expr:
        """The potential as it is shown, with the overlaps that a norm or a covariance for each class brings."""
        at = self._weight_argument
        field = at.mean + sp.sqrt(at.variance) * s.H
        quadratic = sp.expand_mul(at.scale * s.w**2 / 2 - field * s.w)
        weights = Expectation(Minimum(Penalty(s.w) + quadratic, s.w))
        kept = [name for name in self.reduction.limit.over if name in self.partners or name == s.bias]
        added = [name for each in self.overlaps for name in each[2:] if name not in kept]
        objective = self.samples * Expectation(self.envelope) + weights + self.outside
        return Stationary(objective, *kept, *added, *(self.design.norm or ()))

    @cached_property
    def inputs(self) -> list[Input]:
        found, (centre, deviation) = [], split_off(self.envelope.args[0], s.G)
        variance = (deviation**2).xreplace({self.setting.data.variance: self.variance} if self.is_shared else {})
        groups, name = self.setting.data.groups(), type(self.setting.data).__name__
        total = sp.Add(*(group.weight for group in groups))
        if not total.has(LATENT, HIDDEN) and known_sign(sp.expand(total - 1)):
            raise InputError(f"the weights of {name}.groups() add up to {to_text(total)}, not to 1")
        for group in groups:
            if missing := {entry.args[0] for entry in self.reduction.primary.atoms(Entry)} - {s.u, *group.values}:
                raise InputError(f"each of {name}.groups() must give a value for {min(missing, key=str)}")
            if self.setting.data.classifies:
                indicators = {s.in_class1: (1 + group.values[s.y]) / 2, s.in_class0: (1 - group.values[s.y]) / 2}
                group = group._replace(values={**group.values, **indicators})
            rest, own = split_off(centre.xreplace(group.values), s.own_normal)
            line = split_off(rest, LATENT) if not rest.diff(LATENT).has(LATENT) else (rest, sp.S.Zero)
            found.append(
                Input(group, *line, own, *(x.xreplace(group.values) for x in (variance, self.envelope.args[1])))
            )
        return found

    @property
    def overlaps(self) -> tuple[Overlaps, ...]:
        return self.setting.data.covariates.overlaps

    @property
    def is_shared(self) -> bool:
        """Whether all samples have one covariance."""
        return len(self.overlaps) == 1

    @property
    def partners(self) -> dict[Symbol, Symbol]:
        """Each unknown but the intercept, with the one in which its equation is the derivative. The hats come last."""
        return self.design.partners

    @property
    def hats(self) -> list[Symbol]:
        return list(self.partners)[len(self.partners) // 2 :]

    def loss_of(self, entry: Input) -> Convex:
        """With the outer function's slope as its weight."""
        loss = self.setting.convex_losses[self.setting.response_of(entry.group)]
        return loss.times(s.L_hat) if self.setting.has_outer else loss

    @cached_property
    def weight_input(self) -> tuple[Expr, Expr]:
        """The point and the step at which the penalty's prox is a fitted weight."""
        at = self._weight_argument
        return sp.expand((at.mean + sp.sqrt(at.variance) * s.H) / at.scale), 1 / at.scale

    @cached_property
    def variance(self) -> Symbol:
        """The unknown that stands for the data's variance. Unlike m and q, it cannot make that negative."""
        return self.overlaps[0].q if self.setting.data.variance == s.q else s.q_free

    def evaluate(self, formula: Expr) -> Expr:
        """With every mean worked out, in the parameters and the unknowns."""
        for mean in formula.atoms(SampleMean, FreshMean, WeightMean) - self._means.keys():
            over = self._over_weights if isinstance(mean, WeightMean) else self._over_samples
            self._means[mean] = _without_step(tidy(self._with_tails_paired(self.setting.in_parameters(over(mean)))))
        return self.setting.in_parameters(formula).xreplace(
            {self.setting.in_parameters(m): v for m, v in self._means.items()}
        )

    def _with_tails_paired(self, formula: Expr) -> Expr:
        """Φ(c) + Φ(-c) is 1 for a constant c, and then the two labels' terms cancel."""
        unknowns = {*self.partners, s.q_free, s.bias, s.L_hat}
        calls = {call for call in formula.atoms(Phi, phi) if call.free_symbols <= formula.free_symbols - unknowns}
        mirrored = {call: call.func(-call.args[0]) for call in calls if call.args[0].could_extract_minus_sign()}
        pairs = {a: 1 - b if isinstance(a, Phi) else b for a, b in mirrored.items() if b in calls}
        return around_calls(sp.factor, formula.xreplace(pairs)) if pairs else formula

    def _over_samples(self, mean: Expr) -> Expr:
        """A fresh sample has not been fitted, so its t is the input itself: the prox of 0."""
        body, total, infinite = mean.args[0].xreplace({s.t: PROX}), sp.S.Zero, []
        for entry in self.inputs:
            function = self.loss_of(entry) if isinstance(mean, SampleMean) else NO_LOSS
            if found := among_samples(entry, function, body):
                if body.has(SLOPE, NORM_SLOPE):
                    raise found.refusal()
                if found.is_certain:
                    return found.value
                infinite.append(found.branch)
            total += mean_in_group(entry, function, self.setting.response_of(entry.group), body)
        return sp.Piecewise(*infinite, (total, True))

    def _over_weights(self, mean: Expr) -> Expr:
        data, (point, step), total = self.setting.data, self.weight_input, sp.S.Zero
        if not data.covariates.is_diagonal and not _is_invariant(mean.args[0]):
            raise InputError("with this covariance only means of w^2, w*w0 and w0^2 can be derived; use those")
        body, penalty, infinite = mean.args[0].xreplace({s.w: PROX}), self.setting.convex_penalty, []
        for case in data.covariates.null:
            at_null = self._at_null_feature(body)
            if found := among_weights(case.shape, sp.S.One, sp.S.One, NO_LOSS, at_null):
                if found.is_certain:
                    return found.value
                infinite.append(found.branch)
            total += case.mean(at_null)
        for case in data.covariates.seen:
            values = {**case.eigenvalues, s.shape: case.shape, s.w0: data.signal_scale * case.shape}
            if case.shape.has(Drawn) and self._is_m_hat_equal_to_v_hat:
                values[s.m_hat] = s.V_hat  # which has a sign, so that the mean has a closed form
            load = point.xreplace({**values, s.shape: s.shape, s.w0: data.signal_scale * s.shape}).diff(s.shape)
            if found := among_weights(case.shape, load, data.signal_scale, penalty, body):
                if found.is_certain:
                    return found.value
                infinite.append(found.branch)
            centre, noise = split_off(point.xreplace(values), s.H)
            at = ProxInput(step.xreplace(values), *split_off(centre, LATENT), noise)
            total += case.average(_short(self.setting.weight_denoiser.expect(body.xreplace(values), at)))
        return sp.Piecewise(*infinite, (total, True))

    @cached_property
    def _is_m_hat_equal_to_v_hat(self) -> bool:
        """Whether m̂ = V̂, as in linear regression. With a covariance for each class there is no single V̂."""
        return self.is_shared and self.free_energy.update(s.m_hat) == self.free_energy.update(s.V_hat)

    @cached_property
    def null_weight(self) -> Expr | None:
        """No normal field reaches a feature with no variance, so its weight is a formula in its true one."""
        if not self.setting.has_ridge:
            return self.setting.null_weight
        at = self._weight_argument
        weight = at.mean / (at.scale + self.setting.ridge_strength)
        return weight.xreplace({each.Lambda: sp.S.Zero for each in self.overlaps})

    def _at_null_feature(self, body: Expr) -> Expr:
        setting, weight = self.setting, self.null_weight
        known = {PROX: weight, VALUE: put_in(setting.penalty, {s.w: weight}), GAIN: sp.S.Zero}
        known |= {each.Lambda: sp.S.Zero for each in self.overlaps}
        return put_in(put_in(body, known), {s.w0: setting.data.signal_scale * s.shape})


def _is_invariant(body: Expr) -> bool:
    """Whether its mean is the same in every basis."""
    weights = (s.w, s.w0, s.shape)
    return bool(body.is_polynomial(*weights)) and all(sum(k) in (0, 2) for k in sp.Poly(body, *weights).monoms())


def potential_of(setting: Setting) -> Potential:
    return Potential(setting, reduce_to_scalars(setting))


def _without_step(formula: Expr) -> Expr:
    """V̂·(1 + λ/V̂) is V̂ + λ, which stays finite when next to no sample is on a bend of the loss and V̂ underflows."""

    def cancelled(product: Expr) -> Expr:
        powers = [factor.as_base_exp() for factor in sp.Mul.make_args(product)]
        for x, k in powers:
            if x.is_Add and k.is_Integer and k > 0 and (s.V_hat, k) in powers and _has_step_outside_calls(x):
                inside = sp.Add(*(cancelled(s.V_hat * term) for term in x.args))
                return cancelled(product / (x * s.V_hat) ** k) * inside**k
        plain = ((x, k) for x, k in powers if k.is_Integer and x.is_Add and not x.atoms(sp.Function))
        has_factor = any(x == s.V_hat and k > 0 for x, k in powers)
        sums = {x: sp.together(x) for x, k in plain if x.has(1 / s.V_hat) and (has_factor or k < 0)}
        return sp.Mul(*(sums.get(x, x) ** k for x, k in powers)) if sums else product

    return formula.replace(lambda part: part.is_Mul or part.is_Pow, cancelled) if formula.has(s.V_hat) else formula


def _has_step_outside_calls(total: Expr) -> bool:
    """Whether it is a sum of moments with 1/V̂ among their factors."""
    calls = total.atoms(sp.Function)
    return bool(calls) and total.xreplace({call: sp.Dummy() for call in calls}).has(1 / s.V_hat)


def _short(given: Expr) -> Expr:
    """What is to be averaged over a hidden normal, in the form that is quickest to evaluate."""
    if not given.has(HIDDEN, OTHER_HIDDEN):
        return given
    return around_calls(sp.factor, given) if given.atoms(sp.Function) == given.atoms(Pick) else tidy(given)
