"""The tangent estimator at a candidate fit, and the boundary of the phase in which that candidate is the optimum.

The loss and the penalty give way to their directional derivatives there, which are the support functions of their
subdifferentials A and B. That problem is homogeneous, so the displacement is given the size 1, and a multiplier takes
the place of V̂. The candidate is optimal when the samples supply more than that multiplier: when δ times the share of
samples on a kink exceeds the share of weights that are free to move.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import LATENT, PROX
from derive.calculus.gaussian import expectation
from derive.calculus.laws import over_hidden
from derive.calculus.slopes import Span
from derive.calculus.tidy import tidy
from derive.denoisers.denoiser import Side
from derive.denoisers.prox import ConvexProx, ProxInput
from derive.errors import NotDerived
from derive.formulas.declared import POSITIVE, REAL
from derive.limits.fixed_point import state_equations
from derive.limits.potential import Potential
from derive.limits.sample_means import Input
from derive.model import Model, Scope, Variable, equation
from derive.problems import symbols as s
from derive.problems.covariates import Case
from derive.problems.notation import SampleMean, WeightMean, split_off

TRIAL = Symbol("delta_t", positive=True)
"""The sample size at which a threshold's own equations hold."""

_slope = sp.Dummy("slope", real=True)


@dataclass(frozen=True)
class Tangent:
    """The samples and the weights, in parts that each have one subdifferential.

    An `Input` is that of the displacement. A point `Span` may be random, in its group's or case's normals. The parts
    are right for all values of the parameters at which none of the `gaps` is 0.
    """

    potential: Potential
    samples: list[tuple[Input, Span]]
    weights: list[tuple[Case, Span]]
    has_bias: bool
    gaps: frozenset[Expr]

    @cached_property
    def _per_sample(self) -> Potential:
        return replace(self.potential, samples=sp.S.One)

    @property
    def _is_displaced(self) -> bool:
        """Whether the displacement is from the true weights, which then drop out."""
        return not self.potential.setting.data.classifies

    @property
    def _shares(self) -> dict[Symbol, Expr]:
        """The multipliers that share a weight's stiffness with the first V̂, and the eigenvalue that each brings."""
        shares: dict[Symbol, Expr] = {each.V_hat: each.Lambda for each in self.potential.overlaps[1:]}
        if self.potential.setting.has_norm:
            shares[s.N_hat] = sp.S.One
        return shares

    def over_samples(self, body: Expr) -> Expr:
        total = sp.S.Zero
        for (group, mean, load, _, variance, scale), slopes in self.samples:
            denoiser = ConvexProx(_masked(slopes).support(s.t))
            at = ProxInput(scale, mean, load, sp.sqrt(variance))
            given = denoiser.expect(group.weight * body.xreplace(group.values), at).xreplace({_slope: slopes.lower})
            total += over_hidden(expectation(given, [s.own_normal]))
        return total

    def over_weights(self, body: Expr, stiffness: Expr | None = None) -> Expr:
        """At V̂ = 1. For any other, the weights are these over V̂. Two classes' V̂, and N̂, are shares of it."""
        data, total, (first, *others) = self.potential.setting.data, sp.S.Zero, self.potential.overlaps
        if stiffness is None:
            stiffness = first.Lambda + sum(share * (own - first.Lambda) for share, own in self._shares.items())
        field = s.m_hat * data.coupling * s.w0 + sp.sqrt(sum(k.q_hat * k.Lambda for k in (first, *others))) * s.H
        for case, slopes in self.weights:
            values = {**case.eigenvalues, s.w0: sp.S.Zero if self._is_displaced else data.signal_scale * case.shape}
            centre, noise = split_off(sp.expand(field / stiffness).xreplace(values), s.H)
            step = (1 / stiffness).xreplace(values)
            denoiser = ConvexProx(_masked(slopes).support(s.w), side=Side.WEIGHTS)
            at = ProxInput(step, *split_off(centre, LATENT), noise)
            given = denoiser.expect(body.xreplace({**values, s.w: PROX}), at).xreplace({_slope: slopes.lower})
            total += case.average(expectation(given, [LATENT]))
        return total

    def _worked_out(self, formula: Expr) -> Expr:
        means = {mean: self.over_samples(mean.args[0]) for mean in formula.atoms(SampleMean)}
        means |= {mean: self.over_weights(mean.args[0]) for mean in formula.atoms(WeightMean)}
        return formula.xreplace(means).xreplace({self.potential.overlaps[0].V_hat: sp.S.One - sum(self._shares)})

    def boundary(self, name: str, is_threshold: bool) -> Model:
        """The δ above which the candidate is optimal. Unless `is_threshold`, that value itself depends on δ.

        A threshold exists only if more samples cannot hurt, as when A or B is a cone.
        """
        boundary = self._boundary(name, is_threshold)
        if any(equation.has(sp.zoo, sp.nan) for equation in boundary.equations.values()):
            raise NotDerived("the tangent estimator's means diverge, since some eigenvalues are arbitrarily small")
        return requiring(boundary, self.gaps)

    def _boundary(self, name: str, is_threshold: bool) -> Model:
        setting, updates, (first, *others) = (
            self.potential.setting,
            state_equations(self._per_sample).updates,
            self.potential.overlaps,
        )
        per_sample = {key: self._worked_out(x) for key, x in updates.items()}
        size = sp.sqrt(per_sample[s.q_free if self._is_displaced else first.q])
        curvature = sum(per_sample[multiplier] for multiplier in (first.V_hat, *self._shares))
        free, held = per_sample[first.V], first.V * curvature
        if free == 0 or held == 0:
            return constant_boundary(name, sp.S.Zero if free == 0 else sp.oo)
        samples, are_cones = (
            TRIAL if is_threshold else s.delta,
            all(x.is_cone for _, x in (*self.samples, *self.weights)),
        )
        unit, goals = {first.q: sp.S.One, s.q_free: sp.S.One}, {}
        if not are_cones:
            goals[Variable(first.V, POSITIVE)] = free / size
        for each in others:
            goals[Variable(each.q, POSITIVE)] = per_sample[each.q] / size**2
            goals[Variable(each.V, POSITIVE)] = first.V * per_sample[each.V] / free
            goals[Variable(each.V_hat, REAL)] = per_sample[each.V_hat] / curvature  # 0 for a class that is on no kink
        if setting.has_norm:
            goals[Variable(s.N, POSITIVE)] = per_sample[s.N] / size**2
            goals[Variable(s.N_hat, REAL)] = per_sample[s.N_hat] / curvature
        if is_threshold:
            goals[Variable(TRIAL, POSITIVE)] = free / held
        if others or (not self._is_displaced and self.potential.variance == s.q):
            goals[Variable(s.m, REAL)] = per_sample[s.m] / size
        elif not self._is_displaced:
            unit[s.m] = s.rho * sp.sqrt(setting.data.strength)
            unit[s.q_free] = setting.data.variance.xreplace(unit)
            goals[Variable(s.rho, sp.Interval.open(-1, 1))] = per_sample[s.m] / (size * sp.sqrt(setting.data.strength))
        unit |= ({first.V: sp.S.One} if are_cones else {}) | ({} if self.has_bias else {s.bias: sp.S.Zero})
        goals |= {Variable(k.q_hat, POSITIVE): samples * per_sample[k.q_hat] for k in (first, *others)}
        goals |= {} if self._is_displaced else {Variable(s.m_hat, REAL): samples * per_sample[s.m_hat]}

        def at_unit(formula: Expr) -> Expr:
            return tidy(setting.in_parameters(formula.xreplace(unit)))

        balance = self._worked_out(self._per_sample.free_energy.derivative(s.bias)) if self.has_bias else None
        if are_cones and self._is_displaced and balance is None:
            return constant_boundary(name, at_unit(free / held))
        drift = None if balance is None else at_unit(balance / sp.sqrt(per_sample[first.q_hat]))
        return fixed_point_boundary(name, {x: at_unit(goal) for x, goal in goals.items()}, drift, at_unit(free / held))


def _masked(slopes: Span) -> Span:
    return Span(_slope, _slope) if slopes.is_point else slopes


def constant_boundary(name: str, value: Expr) -> Model:
    return Model(name, "Phase boundary", (), (), {}, {name: value}, scope=Scope.OPTIMUM)


def requiring(boundary: Model, gaps: Iterable[Expr]) -> Model:
    """A boundary that has no value where one of some formulas in the parameters is 0."""
    sizes = sorted({sp.Abs(gap) for gap in gaps}, key=sp.default_sort_key)
    return replace(boundary, requirements=(*boundary.requirements, *sizes))


def fixed_point_boundary(name: str, goals: dict[Variable, Expr], balance: Expr | None, value: Expr) -> Model:
    """Each unknown equals its goal, and the intercept makes the `balance` 0. The caller adds the parameters."""
    multipliers = {s.m_hat, s.N_hat, *(hat for each in (*s.SHARED, *s.BY_CLASS) for hat in (each.q_hat, each.V_hat))}
    hats = [unknown.symbol for unknown in goals if unknown.symbol in multipliers]
    equations = {unknown: equation(unknown.symbol, goal) for unknown, goal in goals.items()}
    drifts = {
        x.name: sp.log(x.symbol) - sp.log(goal) if x.domain == POSITIVE else x.symbol - goal
        for x, goal in goals.items()
        if x.symbol not in hats
    }
    if balance is not None:
        equations[Variable(s.bias, REAL)], drifts[s.bias.name] = equation(balance, sp.S.Zero), balance
    unknowns = tuple(sorted(equations, key=lambda unknown: unknown.symbol in hats))
    named = {unknown.name: equations[unknown] for unknown in unknowns}
    output = TRIAL if any(unknown.symbol == TRIAL for unknown in unknowns) else value
    return replace(
        constant_boundary(name, output), unknowns=unknowns, equations=named, explicit=tuple(hats), drifts=drifts
    )
