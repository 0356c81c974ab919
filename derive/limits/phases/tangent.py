"""The boundary of the phase in which a candidate fit, the true weights or zero weights, is exactly the optimum.

The estimator minimises Σ loss(t_i) + Σ penalty(w_j), where t_i is a margin or a residual, in the limit of many features
with δ samples for each. A regression may recover the true weights w0 exactly, as in compressed sensing, and a
classifier's weights may be exactly 0. The usual fixed-point equations degenerate there, so the engine must know on
which side of the boundary a point lies.

The cost is convex, so a candidate is optimal if no displacement from it goes downhill. Replacing the loss and the
penalty by their directional derivatives at the candidate gives the tangent estimator, whose variable is that
displacement. Where a function has the subdifferential [a, b], an interval of slopes (`ClosedInterval`), its derivative
along d is max(a·d, b·d). For the loss |t| that is |d| at t = 0, and sign(t)·d elsewhere.

The tangent estimator has the usual fixed-point equations, which say that a scalar function, the potential, is
stationary. In them a training sample's t is the loss's proximal map (prox, or denoiser) at a normal input, and a weight
minimises

    penalty(w) + stiffness·w²/2 - field·w,   where stiffness = V̂Λ and field = m̂·coupling·w0 + √(q̂Λ)·H.

Λ is an eigenvalue of the covariance, H is standard normal, and the data model gives the coupling. The unknowns are the
overlaps m (of the displacement with the signal w0), q (its mean square) and V (the step of the loss's prox), and their
Lagrange multipliers m̂, q̂ and V̂. But the cost is homogeneous, so the displacement is given the size 1, and V̂ becomes
the multiplier of that constraint. The candidate is optimal when the samples supply more curvature than that multiplier,
which is for

    δ > (the share of weights that are free to move) / (the share of samples that stay on a kink)

Both shares are taken at the tangent estimator's fixed point. In the code they are `free_weights` and `held_samples`,
and their `ratio` is the boundary. An unknown's "update" is the right side of its usual equation, and its "goal" is that
side for a displacement of size 1.

Two classes with different covariances each have their own q, V, q̂ and V̂. A loss that depends on the weights' norm
adds N, the mean of w², with the multiplier N̂. `q_free` is the variance that the fit adds to a test sample's t, and ρ₀
(the data's `strength`) is the largest possible m²/q. `LATENT` is the standard normal behind a true score or weight.

`constant_boundary`, `fixed_point_boundary` and `requiring` build a boundary as a `Model`, for every kind of phase.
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
"""The sample size at which a threshold's own equations hold."""

# Stands for a single slope, which may be random, while a mean through the prox is taken.
_slope = sp.Dummy("slope", real=True)


@dataclass(frozen=True)
class Tangent:
    """The tangent estimator: the samples and the weights, in subsets that each have one interval of slopes.

    An interval that is a single point may be random, through the random variables of its subset.

    Attributes:
        potential: The potential of the estimator itself.
        samples: Each subset of the samples, with the change in its margin or residual, and the loss's slopes.
        weights: Each subset of the features, and the penalty's slopes.
        has_bias: Whether the displacement of the intercept is an unknown.
        gaps: Formulas in the parameters. The subsets are right wherever none of these is 0.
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
        """The multipliers besides the first V̂ that add to a weight's stiffness, each with its eigenvalue.

        They are the second class's V̂, and the norm's multiplier N̂. With the first V̂ they are scaled to add up to 1,
        so each is a share of the stiffness, and not of the samples or the weights.
        """
        _, *others = self.potential.overlaps
        shares: dict[Symbol, Expr] = {each.V_hat: each.Lambda for each in others}
        if self.potential.setting.has_norm:
            shares[s.N_hat] = sp.S.One
        return shares

    def over_samples(self, body: Expr) -> Expr:
        """The mean of `body` over the samples, through the prox of the loss's directional derivative."""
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
        """Whether the unknown m gives way to the cosine ρ with the signal, which keeps q - m²/ρ₀ positive."""
        return self.potential.is_shared and not self._is_from_truth and self.potential.variance != s.q

    def _size(self, updates: Mapping[Symbol, Expr]) -> Expr:
        """The size of the displacement that the updates give, by which its overlaps are divided."""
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
        """What the displacement's alignment with the signal must equal. From the true weights it has no say."""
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
