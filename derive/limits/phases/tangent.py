"""Derives the sample size above which the true weights, or zero weights, are exactly an estimator's optimum.

The estimator minimises Σ loss(t_i) + Σ penalty(w_j), where t_i is a margin or a residual, in the limit of many features
with δ samples for each. A regression may recover the true weights w0 exactly, as in compressed sensing, and a
classifier's weights may be exactly 0. The usual fixed-point equations degenerate there, so the engine must know on
which side of that boundary a point lies. The fit in question, w0 or 0, is called the *candidate*.

The cost is convex, so the candidate is optimal if no displacement d from it goes downhill. To test that, replace the
loss and the penalty by their directional derivatives at the candidate. Where a function has the subdifferential [a, b]
(its `slopes`), that derivative is max(a·d, b·d). The result is the *tangent estimator*, whose variable is d. Its cost
is homogeneous, so d is constrained to have the size 1. The candidate is optimal for

    δ > (the fraction of weights that are free to move) / (the fraction of samples that stay on a kink of the loss)

Both fractions (`free_weights` and `held_samples`) are taken at the tangent estimator's fixed point.

For example, basis pursuit minimises Σ |w_j| subject to t = 0. Its tangent penalty is sign(w0)·d where w0 ≠ 0, and |d|
elsewhere. The constraint holds every sample, so the denominator is 1. The numerator is the fraction of the d_j that
soft thresholding leaves free. That gives the Donoho-Tanner threshold.

The fixed point is that of any convex estimator. A training sample's t is the loss's prox, with the step V, at a normal
input whose law is set by the overlaps m = E[coupling·w0·w] and q = E[Λw²]. A weight minimises

    penalty(w) + stiffness·w²/2 - field·w,   where stiffness = V̂Λ and field = m̂·coupling·w0 + √(q̂Λ)·H.

Λ is an eigenvalue of the covariance, H is standard normal, and the coupling is a factor that the data model gives. m̂,
q̂ and V̂ are Lagrange multipliers. Each of the six unknowns has an equation "unknown = update", whose right side is a
mean over the samples or over the weights. In the tangent estimator V̂ is the multiplier of the constraint on the size,
and the inequality above says that the samples supply more curvature than V̂. An unknown's *goal* is its update,
rescaled to a displacement of size 1.

`constant_boundary`, `fixed_point_boundary` and `requiring` state a boundary as a `Model`, a small system of equations
with one output. Other kinds of phase use them too.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import LATENT, PROX
from derive.calculus.gaussian import expectation
from derive.calculus.laws import over_hidden
from derive.calculus.slopes import ClosedInterval
from derive.calculus.tidy import tidy
from derive.denoisers.denoiser import DenoiserSide
from derive.denoisers.prox import ConvexProx, ProxInput
from derive.errors import NotDerived
from derive.formulas.declared import POSITIVE, REAL
from derive.limits.fixed_point import state_equations
from derive.limits.potential import Potential
from derive.limits.sample_means import GroupInput
from derive.model import Model, Scope, Variable, equation
from derive.problems import symbols as s
from derive.problems.covariates import Case
from derive.problems.notation import SampleMean, WeightMean, split_off

TRIAL = Symbol("delta_t", positive=True)
"""The critical δ as an unknown of a threshold's equations. It is kept apart from the δ that the user gives."""

# Stands for a single slope, which may be random, while a mean through the prox is taken.
_slope = sp.Dummy("slope", real=True)


@dataclass(frozen=True)
class Tangent:
    """The tangent estimator: the samples and the weights, in subsets that each have one interval of slopes.

    An interval that is a single point may be random, through the random variables of its subset.

    Attributes:
        potential: The scalar function whose stationary point is the original estimator's limit. Its `overlaps` are
            the symbols q, V, q̂ and V̂: one set if the covariance `is_shared`, and otherwise one for each class.
        samples: Each subset of the samples, with the change in its margin or residual, and the loss's slopes.
        weights: Each subset of the features, and the penalty's slopes.
        has_bias: Whether the displacement of the intercept is an unknown.
        gaps: Formulas in the parameters, such as the distance of an atom from a kink. The division into subsets is
            valid wherever none of these is 0.
    """

    potential: Potential
    samples: list[tuple[GroupInput, ClosedInterval]]
    weights: list[tuple[Case, ClosedInterval]]
    has_bias: bool
    gaps: frozenset[Expr]

    @cached_property
    def _per_sample(self) -> Potential:
        """The potential with one sample per feature, so that each multiplier's update is its value per sample."""
        return replace(self.potential, samples=sp.S.One)

    @property
    def _is_from_truth(self) -> bool:
        """Whether the displacement is from the true weights, which then drop out. A classifier's is from zero."""
        return not self.potential.setting.data.classifies

    @property
    def _shares(self) -> dict[Symbol, Expr]:
        """The further multipliers in a weight's stiffness, each with its coefficient there.

        If two classes have different covariances, the stiffness gains the second class's V̂ times its own Λ. If the
        loss depends on the weights' norm, it gains N̂, the multiplier of N = E[w²]. These multipliers and the first V̂
        are scaled to add up to 1.
        """
        _, *others = self.potential.overlaps
        shares: dict[Symbol, Expr] = {each.V_hat: each.Lambda for each in others}
        if self.potential.setting.has_norm:
            shares[s.N_hat] = sp.S.One
        return shares

    def over_samples(self, body: Expr) -> Expr:
        """The mean of `body` over the samples, through the prox of the loss's directional derivative.

        That derivative is the `support` function of the slopes. The prox's input is mean + load·LATENT plus normal
        noise of the given variance, where `LATENT` is the standardised true score. The label or the noise may depend on
        further standard normals, `own_normal` and the hidden ones, which are averaged last.
        """
        total = sp.S.Zero
        for entry, slopes in self.samples:
            denoiser = ConvexProx(_masked(slopes).support(s.t))
            at = ProxInput(entry.scale, entry.mean, entry.load, sp.sqrt(entry.variance))
            given = denoiser.expect(entry.group.weight * body.xreplace(entry.group.values), at)
            given = given.xreplace({_slope: slopes.lower})
            total += over_hidden(expectation(given, [s.own_normal]))
        return total

    def over_weights(self, body: Expr, stiffness: Expr | None = None) -> Expr:
        """The mean of `body` over the weights, through the prox of the penalty's directional derivative.

        A weight minimises that derivative plus stiffness·w²/2 - field·w. By default the stiffness is that for V̂ = 1.
        For any other V̂, the weights are these divided by V̂.
        """
        data = self.potential.setting.data
        overlaps = self.potential.overlaps
        if stiffness is None:
            first = overlaps[0].Lambda
            stiffness = first + sum(share * (own - first) for share, own in self._shares.items())
        field_variance = sum(each.q_hat * each.Lambda for each in overlaps)
        field = s.m_hat * data.coupling * s.w0 + sp.sqrt(field_variance) * s.H
        total = sp.S.Zero
        for case, slopes in self.weights:
            true_weight = sp.S.Zero if self._is_from_truth else data.signal_scale * case.shape
            values = {**case.eigenvalues, s.w0: true_weight}
            centre, noise = split_off(sp.expand(field / stiffness).xreplace(values), s.H)
            step = (1 / stiffness).xreplace(values)
            denoiser = ConvexProx(_masked(slopes).support(s.w), side=DenoiserSide.WEIGHTS)
            at = ProxInput(step, *split_off(centre, LATENT), noise)
            given = denoiser.expect(body.xreplace({**values, s.w: PROX}), at).xreplace({_slope: slopes.lower})
            total += case.average(expectation(given, [LATENT]))
        return total

    def _worked_out(self, formula: Expr) -> Expr:
        """A formula with its means taken in the tangent estimator, where V̂ and the `_shares` add up to 1."""
        means = {mean: self.over_samples(mean.args[0]) for mean in formula.atoms(SampleMean)}
        means |= {mean: self.over_weights(mean.args[0]) for mean in formula.atoms(WeightMean)}
        return formula.xreplace(means).xreplace({self.potential.overlaps[0].V_hat: sp.S.One - sum(self._shares)})

    def boundary(self, name: str, is_threshold: bool) -> Model:
        """The model of the δ above which the candidate is optimal. Its one output has the given `name`.

        Set `is_threshold` if more samples cannot hurt, as when the loss's or the penalty's intervals of slopes are
        cones (unchanged by scaling). The equations are then solved for the critical δ, as the unknown `TRIAL`.
        Otherwise they are solved at the user's δ, and the output only tells on which side of the boundary that δ lies.
        """
        boundary = self._boundary(name, is_threshold)
        if any(equation.has(sp.zoo, sp.nan) for equation in boundary.equations.values()):
            raise NotDerived("the tangent estimator's means diverge, since some eigenvalues are arbitrarily small")
        return requiring(boundary, self.gaps)

    def _boundary(self, name: str, is_threshold: bool) -> Model:
        """The tangent estimator's fixed point for a displacement of size 1, with the boundary as its output."""
        first = self.potential.overlaps[0]
        stated = state_equations(self._per_sample).updates
        updates = {unknown: self._worked_out(update) for unknown, update in stated.items()}
        # The curvature that one sample supplies. The envelope's second derivative is 1/V on a kink, and 0 off it.
        curvature = sum(updates[multiplier] for multiplier in (first.V_hat, *self._shares))
        free_weights = updates[first.V]
        held_samples = first.V * curvature
        if free_weights == 0:
            return constant_boundary(name, sp.S.Zero)
        if held_samples == 0:
            return constant_boundary(name, sp.oo)
        ratio = free_weights / held_samples

        goals = self._overlap_goals(updates, curvature)
        if is_threshold:
            goals[Variable(TRIAL, POSITIVE)] = ratio
        goals |= self._alignment_goal(updates)
        goals |= self._multiplier_goals(updates, TRIAL if is_threshold else s.delta)

        unit = self._unit()

        def at_unit(formula: Expr) -> Expr:
            return tidy(self.potential.setting.in_parameters(formula.xreplace(unit)))

        balance = None
        if self.has_bias:
            slope = self._worked_out(self._per_sample.free_energy.derivative(s.bias))
            balance = at_unit(slope / sp.sqrt(updates[first.q_hat]))
        elif self._are_cones and self._is_from_truth:  # the ratio then depends on no unknown
            return constant_boundary(name, at_unit(ratio))
        goals = {unknown: at_unit(goal) for unknown, goal in goals.items()}
        return fixed_point_boundary(name, goals, balance, at_unit(ratio))

    @cached_property
    def _are_cones(self) -> bool:
        """Whether every interval of slopes is a cone. The proxes are then projections, and V has no effect."""
        return all(slopes.is_cone for _, slopes in (*self.samples, *self.weights))

    @property
    def _is_in_cosine(self) -> bool:
        """Whether the unknown is the cosine ρ with the signal, in place of m = ρ·√(q·strength).

        The data's `strength` is the largest possible m²/q. With ρ in (-1, 1), no search can make a variance such as
        q - m²/strength negative.
        """
        return self.potential.is_shared and not self._is_from_truth and self.potential.variance != s.q

    def _size(self, updates: Mapping[Symbol, Expr]) -> Expr:
        """The size of the displacement that the updates give, by which its overlaps are divided.

        From zero weights it is √q. From the true weights it is the root of `q_free`, the variance that the displacement
        adds to a test sample's t.
        """
        square = s.q_free if self._is_from_truth else self.potential.overlaps[0].q
        return sp.sqrt(updates[square])

    def _overlap_goals(self, updates: Mapping[Symbol, Expr], curvature: Expr) -> dict[Variable, Expr]:
        """What V must equal, and the unknowns of a second class or of the norm, for a displacement of size 1."""
        first, *others = self.potential.overlaps
        size = self._size(updates)
        goals = {}
        if not self._are_cones:
            goals[Variable(first.V, POSITIVE)] = updates[first.V] / size
        for each in others:
            goals[Variable(each.q, POSITIVE)] = updates[each.q] / size**2
            goals[Variable(each.V, POSITIVE)] = first.V * updates[each.V] / updates[first.V]
            goals[Variable(each.V_hat, REAL)] = updates[each.V_hat] / curvature  # 0 for a class that is on no kink
        if self.potential.setting.has_norm:
            goals[Variable(s.N, POSITIVE)] = updates[s.N] / size**2
            goals[Variable(s.N_hat, REAL)] = updates[s.N_hat] / curvature
        return goals

    def _alignment_goal(self, updates: Mapping[Symbol, Expr]) -> dict[Variable, Expr]:
        """The goal of m, or of the cosine ρ that replaces it.

        A displacement from the true weights needs none if all samples share one covariance.
        """
        size = self._size(updates)
        if self._is_in_cosine:
            largest = size * sp.sqrt(self.potential.setting.data.strength)
            return {Variable(s.rho, sp.Interval.open(-1, 1)): updates[s.m] / largest}
        if self._is_from_truth and self.potential.is_shared:
            return {}
        return {Variable(s.m, REAL): updates[s.m] / size}

    def _multiplier_goals(self, updates: Mapping[Symbol, Expr], samples: Expr) -> dict[Variable, Expr]:
        """What q̂ and m̂ must equal, with a given number of `samples` per feature."""
        goals = {Variable(each.q_hat, POSITIVE): samples * updates[each.q_hat] for each in self.potential.overlaps}
        if not self._is_from_truth:
            goals[Variable(s.m_hat, REAL)] = samples * updates[s.m_hat]
        return goals

    def _unit(self) -> dict[Symbol, Expr]:
        """The values of the unknowns that are not solved for, when the displacement has the size 1."""
        data = self.potential.setting.data
        first = self.potential.overlaps[0]
        unit = {first.q: sp.S.One, s.q_free: sp.S.One}
        if self._is_in_cosine:
            unit[s.m] = s.rho * sp.sqrt(data.strength)
            unit[s.q_free] = data.variance.xreplace(unit)
        if self._are_cones:
            unit[first.V] = sp.S.One
        if not self.has_bias:
            unit[s.bias] = sp.S.Zero
        return unit


def _masked(slopes: ClosedInterval) -> ClosedInterval:
    """The interval, with a single slope replaced by a placeholder that the prox treats as a constant."""
    return ClosedInterval(_slope, _slope) if slopes.is_point else slopes


def constant_boundary(name: str, value: Expr) -> Model:
    """A boundary that is a formula in the parameters, with no equations to solve."""
    return Model(name, "Phase boundary", (), (), {}, {name: value}, scope=Scope.OPTIMUM)


def requiring(boundary: Model, gaps: Iterable[Expr]) -> Model:
    """The same boundary, but with no value where one of the `gaps`, which are formulas in the parameters, is 0."""
    sizes = sorted({sp.Abs(gap) for gap in gaps}, key=sp.default_sort_key)
    return replace(boundary, requirements=(*boundary.requirements, *sizes))


def fixed_point_boundary(name: str, goals: dict[Variable, Expr], balance: Expr | None, value: Expr) -> Model:
    """A boundary whose equations say that each unknown equals its goal, and that the intercept makes `balance` 0.

    Its output is `TRIAL` if that is an unknown, and otherwise `value`. The caller adds the parameters.
    """
    multipliers = {s.m_hat, s.N_hat}
    for each in (*s.SHARED, *s.BY_CLASS):
        multipliers |= {each.q_hat, each.V_hat}
    hats = [unknown.symbol for unknown in goals if unknown.symbol in multipliers]
    equations = {unknown: equation(unknown.symbol, goal) for unknown, goal in goals.items()}
    # The multipliers follow from the other unknowns. Each of those gets a drift, a residual that is positive where the
    # unknown is too large, so that a solver knows which way to move it.
    drifts = {}
    for unknown, goal in goals.items():
        if unknown.symbol in hats:
            continue
        if unknown.domain == POSITIVE:
            drifts[unknown.name] = sp.log(unknown.symbol) - sp.log(goal)
        else:
            drifts[unknown.name] = unknown.symbol - goal
    if balance is not None:
        equations[Variable(s.bias, REAL)] = equation(balance, sp.S.Zero)
        drifts[s.bias.name] = balance
    unknowns = tuple(sorted(equations, key=lambda unknown: unknown.symbol in hats))
    named = {unknown.name: equations[unknown] for unknown in unknowns}
    has_trial = any(unknown.symbol == TRIAL for unknown in unknowns)
    boundary = constant_boundary(name, TRIAL if has_trial else value)
    return replace(boundary, unknowns=unknowns, equations=named, explicit=tuple(hats), drifts=drifts)
