"""An estimator's potential, and the means that its equations and outputs are made of.

The estimator minimises the convex cost Σ loss(t_i) + Σ penalty(w_j) over p weights w, where t_i is the margin or
residual of one of n samples with Gaussian features. As n and p grow with n/p = δ, the convex Gaussian min-max theorem
reduces this to a function of a few scalars, the potential. The least cost per feature tends to its stationary value,
and its stationarity conditions are the fixed-point equations that the engine solves. The potential is

    δ·E M(t; V) + m·m̂ + (V·q̂ - q·V̂)/2 + E min over w of [penalty(w) + V̂Λw²/2 - (m̂·c·w0 + √(q̂Λ)·H)·w]

M(t; V) is the loss's Moreau envelope, the least loss(z) + (z - t)²/(2V), and the z that attains it is the prox. Here t
is a test sample's margin or residual, w0 is a true weight, Λ is an eigenvalue of the covariance, and H is standard
normal. The unknowns are the overlaps m = E[c·w0·w], q = E[Λw²] and V, and their Lagrange multipliers, the hats. The
model of the data gives the law of t, the factor c (`data.coupling`), and any factor in front of V.

The two scalar problems also describe the fit. In the limit, a training sample's t has the law of the loss's prox at a
test sample's t, and a fitted weight has the law of the minimiser w above. So `Potential.evaluate` can turn a mean over
the training samples (`SampleMean`), test samples (`FreshMean`) or weights (`WeightMean`) into a closed form or an
integral. The rest of `derive.limits` builds equations, outputs and phase boundaries from such means.

For example, with the penalty λw²/2 and Λ = 1, the minimiser is w = (m̂·c·w0 + √q̂·H)/(λ + V̂). So `WeightMean(w²)`
becomes (m̂²c²·E w0² + q̂)/(λ + V̂)².
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import GAIN, LATENT, NORM_SLOPE, PROX, SLOPE, VALUE
from derive.calculus.convex import Convex, read_convex
from derive.calculus.families import Drawn
from derive.calculus.laws import HIDDEN, OTHER_HIDDEN
from derive.calculus.signs import known_sign
from derive.calculus.tidy import tidy
from derive.denoisers.denoiser import Argument, DenoiserSide, Proximal
from derive.denoisers.prox import ProxInput
from derive.designs.gaussian import GaussianDesign, HeldNorm, Overlaps
from derive.errors import InputError
from derive.formulas.listed import Pick
from derive.formulas.operators import Minimum, Stationary
from derive.formulas.parts import parts_of
from derive.formulas.printing import to_text
from derive.formulas.quick import derivative
from derive.formulas.ratios import factor
from derive.formulas.special import Phi, phi
from derive.formulas.trees import put_in
from derive.limits.divergence import among_samples, among_weights
from derive.limits.free_energy import FreeEnergy, PotentialTerm
from derive.limits.reduction import Reduction, reduce_to_scalars
from derive.limits.sample_means import GroupInput, mean_in_group
from derive.problems import symbols as s
from derive.problems.covariates import Case
from derive.problems.data import Group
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
"""The zero function, whose prox is the identity. A mean through it is a mean over the prox's input itself."""


@dataclass(frozen=True)
class Potential:
    """The potential of one estimator.

    Attributes:
        setting: The loss, the penalty and the model of the data.
        reduction: The successive forms of the problem under the min-max theorem. The last is the potential.
        samples: The factor δ in front of the mean over the samples. A phase boundary puts another value here, while any
            law of the data that depends on δ keeps the user's δ.
        _means: The means that have been worked out so far.
    """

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
        _, scale = the(Envelope, self.reduction.limit).args
        return sp.sqrt(scale / s.V)

    @cached_property
    def _sample_argument(self) -> Argument:
        """Where the loss's envelope is taken. The mean of a sample's t is read from the reduction."""
        mean, _ = split_off(the(Envelope, self.reduction.limit).args[0], s.G)
        return self.design.sample_argument(mean, self.noise_level**2, s.q - self.setting.data.variance)

    @cached_property
    def _weight_argument(self) -> Argument:
        return self.design.weight_argument(self.setting.data.coupling * s.w0)

    @cached_property
    def free_energy(self) -> FreeEnergy:
        """The potential as a `FreeEnergy`, the form that all models share, which gives its derivatives."""
        of_samples = {name for entry in self.inputs for name in entry.group.values}
        of_weights = {s.w0, *(each.Lambda for each in self.overlaps)}
        return FreeEnergy(
            self.design,
            samples=PotentialTerm(Proximal(side=DenoiserSide.SAMPLES), self._sample_argument, of_samples, self.samples),
            weights=PotentialTerm(Proximal(side=DenoiserSide.WEIGHTS), self._weight_argument, of_weights),
        )

    @cached_property
    def envelope(self) -> Expr:
        """The loss's envelope M(t; V), where G is the standard normal for the part of t that the fit adds."""
        at = self._sample_argument
        return Envelope(at.mean + sp.sqrt(at.variance) * s.G, at.scale)

    @property
    def outside(self) -> Expr:
        """The terms of the potential that are outside both expectations."""
        return self.free_energy.coupling

    @property
    def whole(self) -> Expr:
        """The potential as it is shown, with the overlaps that a norm or a covariance for each class brings."""
        at = self._weight_argument
        field = at.mean + sp.sqrt(at.variance) * s.H
        quadratic = sp.expand_mul(at.scale * s.w**2 / 2 - field * s.w)
        weights = Expectation(Minimum(Penalty(s.w) + quadratic, s.w))
        kept = [name for name in self.reduction.limit.over if name in self.partners or name == s.bias]
        added = []
        for each in self.overlaps:
            added += [name for name in each.unknowns if name not in kept]
        if self.design.norm is not None:
            added += self.design.norm
        objective = self.samples * Expectation(self.envelope) + weights + self.outside
        return Stationary(objective, *kept, *added)

    @cached_property
    def inputs(self) -> list[GroupInput]:
        """The input of the loss's prox in each group of samples, such as a class or a component of the noise.

        The input is split as mean + load·LATENT + own·own_normal + √variance·G. These three standard normals are behind
        the sample's true score, its own noise, and the part that the fit adds.
        """
        data = self.setting.data
        point, scale = self.envelope.args
        centre, deviation = split_off(point, s.G)
        variance = deviation**2
        if self.is_shared:
            variance = variance.xreplace({data.variance: self.variance})
        inputs = []
        for group in self._checked_groups():
            if data.classifies:
                label = group.values[s.y]
                indicators = {s.in_class1: (1 + label) / 2, s.in_class0: (1 - label) / 2}
                group = group._replace(values={**group.values, **indicators})
            mean, own = split_off(centre.xreplace(group.values), s.own_normal)
            load = sp.S.Zero
            is_linear_in_latent = not derivative(mean, LATENT).has(LATENT)
            if is_linear_in_latent:
                mean, load = split_off(mean, LATENT)
            own_variance = variance.xreplace(group.values)
            inputs.append(GroupInput(group, mean, load, own, own_variance, scale.xreplace(group.values)))
        return inputs

    def _checked_groups(self) -> Iterator[Group]:
        """The data's groups. A data model may be the user's own, so its mistakes are refused by name.

        A group's `weight` is its probability. That may depend on the true score through `LATENT`, or on a draw from
        another law through the standard normal `HIDDEN`, and the sum is then not checked.
        """
        groups = self.setting.data.groups()
        name = type(self.setting.data).__name__
        total = sp.Add(*(group.weight for group in groups))
        if not total.has(LATENT, HIDDEN) and known_sign(sp.expand(total - 1)):
            raise InputError(f"the weights of {name}.groups() add up to {to_text(total)}, not to 1")
        needed = {entry.args[0] for entry in self.reduction.primary.atoms(Entry)} - {s.u}
        for group in groups:
            if missing := needed - set(group.values):
                raise InputError(f"each of {name}.groups() must give a value for {min(missing, key=str)}")
            yield group

    @property
    def overlaps(self) -> tuple[Overlaps, ...]:
        """The symbols q, V, q̂ and V̂: one set, or one for each class if the classes' covariances differ."""
        return self.setting.data.covariates.overlaps

    @property
    def is_shared(self) -> bool:
        """Whether all samples have one covariance."""
        return len(self.overlaps) == 1

    @property
    def partners(self) -> dict[Symbol, Symbol]:
        """Maps each unknown to its partner. For example, the derivative in m̂ gives the equation for m.

        The multipliers come last, and the intercept is not listed.
        """
        return self.design.partners

    @property
    def hats(self) -> list[Symbol]:
        """The multipliers, which are the second half of the `partners`."""
        return list(self.partners)[len(self.partners) // 2 :]

    def loss_of(self, entry: GroupInput) -> Convex:
        """A group's loss. If the cost has an outer function, the loss is weighted by that function's slope L̂.

        An outer function is one that is applied to the sum of the losses, as the root is in the square-root LASSO.
        """
        loss = self.setting.convex_losses[self.setting.response_of(entry.group)]
        return loss.times(s.L_hat) if self.setting.has_outer else loss

    @cached_property
    def weight_input(self) -> tuple[Expr, Expr]:
        """The point and the step at which the penalty's prox is a fitted weight."""
        at = self._weight_argument
        return sp.expand((at.mean + sp.sqrt(at.variance) * s.H) / at.scale), 1 / at.scale

    @cached_property
    def variance(self) -> Symbol:
        """The unknown for the variance that the fit adds to a fresh sample.

        Where that variance is not q itself, it gets an unknown of its own, because a formula in m and q could turn
        negative during a search.
        """
        return self.overlaps[0].q if self.setting.data.variance == s.q else s.q_free

    def evaluate(self, formula: Expr) -> Expr:
        """The formula with every mean worked out, in the parameters and the unknowns."""
        in_parameters = self.setting.in_parameters
        for mean in parts_of(formula, SampleMean, FreshMean, WeightMean) - self._means.keys():
            if isinstance(mean, WeightMean):
                value = self._over_weights(mean)
            else:
                value = self._over_samples(mean)
            value = self._with_tails_paired(in_parameters(value))
            self._means[mean] = _without_step(tidy(value))
        return in_parameters(formula).xreplace({in_parameters(mean): value for mean, value in self._means.items()})

    def _with_tails_paired(self, formula: Expr) -> Expr:
        """The formula with Φ(-c) as 1 - Φ(c) and φ(-c) as φ(c), where c is free of the unknowns and both occur.

        The two labels' terms then cancel.
        """
        unknowns = {*self.partners, s.q_free, s.bias, s.L_hat}
        calls = {call for call in parts_of(formula, Phi, phi) if call.free_symbols <= formula.free_symbols - unknowns}
        pairs = {}
        for call in calls:
            (argument,) = call.args
            if not argument.could_extract_minus_sign():
                continue
            mirrored = call.func(-argument)
            if mirrored in calls:
                pairs[call] = 1 - mirrored if isinstance(call, Phi) else mirrored
        if not pairs:
            return formula
        return factor(formula.xreplace(pairs))

    def _over_samples(self, mean: Expr) -> Expr:
        """A `SampleMean` or a `FreshMean`, summed over the groups of samples.

        A fresh sample has not been fitted, so its t is the prox's input itself. In the body of the mean, `PROX` stands
        for the prox, and `SLOPE` and `NORM_SLOPE` for the envelope's derivatives in its input and in the weights' norm.
        `among_samples` tests whether heavy tails make the mean diverge, for all parameters (`is_certain`) or for some.
        """
        body = mean.args[0].xreplace({s.t: PROX})
        total = sp.S.Zero
        infinite = []  # the values of the parameters at which heavy tails make the mean diverge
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
        """A `WeightMean`, summed over the cases: the components of the joint law of Λ and w0.

        The cases with Λ = 0 are `null`, and the others are `seen`. A case's `shape` is its true weight before
        rescaling, so w0 = signal_scale·shape. The `weight_denoiser` takes the mean of a formula in the penalty's prox
        over its normal input, and `case.average` then takes the mean over what is left of the case's law.
        """
        data = self.setting.data
        if not data.covariates.is_diagonal and not _is_invariant(mean.args[0]):
            raise InputError("with this covariance only means of w^2, w*w0 and w0^2 can be derived; use those")
        point, step = self.weight_input
        body = mean.args[0].xreplace({s.w: PROX})
        penalty = self.setting.convex_penalty
        total = sp.S.Zero
        infinite = []  # the values of the parameters at which heavy tails make the mean diverge
        for case in data.covariates.null:
            at_null = self._at_null_feature(body)
            if found := among_weights(case.shape, sp.S.One, sp.S.One, NO_LOSS, at_null):
                if found.is_certain:
                    return found.value
                infinite.append(found.branch)
            total += case.mean(at_null)
        for case in data.covariates.seen:
            values = self._values_in(case)
            # The prox's input is linear in the true weight's shape, with this slope.
            load = derivative(point.xreplace({**values, s.shape: s.shape, s.w0: data.signal_scale * s.shape}), s.shape)
            if found := among_weights(case.shape, load, data.signal_scale, penalty, body):
                if found.is_certain:
                    return found.value
                infinite.append(found.branch)
            centre, noise = split_off(point.xreplace(values), s.H)
            at = ProxInput(step.xreplace(values), *split_off(centre, LATENT), noise)
            given = self.setting.weight_denoiser.expect(body.xreplace(values), at)
            total += case.average(_quick_to_evaluate(given))
        return sp.Piecewise(*infinite, (total, True))

    def _values_in(self, case: Case) -> dict[Symbol, Expr]:
        """The eigenvalue and the true weight of one case of the features."""
        values = {**case.eigenvalues, s.shape: case.shape, s.w0: self.setting.data.signal_scale * case.shape}
        if case.shape.has(Drawn) and self._is_m_hat_equal_to_v_hat:
            values[s.m_hat] = s.V_hat  # which has a sign, so that the mean has a closed form
        return values

    @cached_property
    def _is_m_hat_equal_to_v_hat(self) -> bool:
        """Whether m̂ = V̂, as in linear regression. With a covariance for each class there is no single V̂."""
        return self.is_shared and self.free_energy.update(s.m_hat) == self.free_energy.update(s.V_hat)

    @cached_property
    def null_weight(self) -> Expr | None:
        """The fitted weight of a feature with no variance. No noise reaches it, so it follows from the true one."""
        if not self.setting.has_ridge:
            return self.setting.null_weight
        at = self._weight_argument
        weight = at.mean / (at.scale + self.setting.ridge_strength)
        return weight.xreplace({each.Lambda: sp.S.Zero for each in self.overlaps})

    def _at_null_feature(self, body: Expr) -> Expr:
        """The body of a mean over the weights, at a feature with no variance.

        In the body, `PROX` is the fitted weight, `VALUE` is its penalty, and `GAIN` is the prox's derivative.
        """
        setting = self.setting
        weight = self.null_weight
        known = {PROX: weight, VALUE: put_in(setting.penalty, {s.w: weight}), GAIN: sp.S.Zero}
        known |= {each.Lambda: sp.S.Zero for each in self.overlaps}
        return put_in(put_in(body, known), {s.w0: setting.data.signal_scale * s.shape})


def _is_invariant(body: Expr) -> bool:
    """Whether a mean over the weights is the same in every basis: its body is a constant plus a quadratic form."""
    weights = (s.w, s.w0, s.shape)
    if not body.is_polynomial(*weights):
        return False
    return all(sum(exponents) in (0, 2) for exponents in sp.Poly(body, *weights).monoms())


def potential_of(setting: Setting) -> Potential:
    """The potential of an estimator, by the min-max theorem."""
    return Potential(setting, reduce_to_scalars(setting))


def _without_step(formula: Expr) -> Expr:
    """The formula with the prox's step 1/V̂ cancelled where it can be, so that V̂·(1 + λ/V̂) becomes V̂ + λ.

    That form stays finite when almost no sample is on a bend of the loss, and V̂ underflows.
    """
    if not formula.has(s.V_hat):
        return formula
    return formula.replace(lambda part: part.is_Mul or part.is_Pow, _with_step_cancelled)


def _with_step_cancelled(product: Expr) -> Expr:
    """One product, with V̂ multiplied into the factors that are sums with 1/V̂ in them."""
    powers = [part.as_base_exp() for part in sp.Mul.make_args(product)]
    # V̂ᵏ·(a + b)ᵏ becomes (V̂·a + V̂·b)ᵏ, where the sum contains Gaussian moments.
    for base, exponent in powers:
        is_power_of_a_sum = base.is_Add and exponent.is_Integer and exponent > 0
        if is_power_of_a_sum and (s.V_hat, exponent) in powers and _has_step_outside_calls(base):
            inside = sp.Add(*(_with_step_cancelled(s.V_hat * term) for term in base.args))
            return _with_step_cancelled(product / (base * s.V_hat) ** exponent) * inside**exponent
    # A sum with no function in it is put over a common denominator, which then cancels or moves to the numerator.
    has_factor = any(base == s.V_hat and exponent > 0 for base, exponent in powers)
    fractions = {}
    for base, exponent in powers:
        is_plain_sum = exponent.is_Integer and base.is_Add and not parts_of(base, sp.Function)
        if is_plain_sum and base.has(1 / s.V_hat) and (has_factor or exponent < 0):
            fractions[base] = _together(base)
    if not fractions:
        return product
    return sp.Mul(*(fractions.get(base, base) ** exponent for base, exponent in powers))


@lru_cache(maxsize=256)
def _together(total: Expr) -> Expr:
    """A sum over a common denominator. The same few sums occur in every mean."""
    return sp.together(total)


def _has_step_outside_calls(total: Expr) -> bool:
    """Whether a sum contains functions, such as Gaussian moments, and has 1/V̂ outside their arguments."""
    calls = parts_of(total, sp.Function)
    return bool(calls) and total.xreplace({call: sp.Dummy() for call in calls}).has(1 / s.V_hat)


def _quick_to_evaluate(given: Expr) -> Expr:
    """A formula that is still to be averaged over a law's hidden normal, in the form that is quickest to evaluate."""
    if not given.has(HIDDEN, OTHER_HIDDEN):
        return given
    has_only_list_entries = parts_of(given, sp.Function) == parts_of(given, Pick)
    if has_only_list_entries:
        return factor(given)
    return tidy(given)
