"""An estimator's system in the random variables of its scalar problem, with their definitions.

In the limit a fitted weight is a random variable W: the penalty's proximal map (prox) at a normal input. A new sample's
margin or residual is a variable X, and a training sample's is T, the loss's prox at X. The `SmallestSystem` has means
of the derivatives of Moreau envelopes. `Scalars` writes those in W, X and T, and works out a prox where papers do:

    penalty |w|:   W = η(W0 + τH; θ), the soft threshold,   and its mean derivative is P(W ≠ 0).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import sympy as sp
from sympy import Basic, Expr

from derive.calculus.channel import CURVATURE, GAIN, NORM, NORM_SLOPE, SLOPE, VALUE
from derive.calculus.convex import Convex
from derive.closed_forms.rational import shortest
from derive.formulas.declared import Declared
from derive.limits.potential import Potential
from derive.model import Prose
from derive.problems import symbols as s
from derive.problems.notation import FreshMean, SampleMean, WeightMean
from derive.theorems import notation as k
from derive.theorems.claims import Part, Shown, say
from derive.theorems.problem import AS_RANDOM, Problem, with_constraints
from derive.theorems.spelling import Mean
from derive.theorems.system import SmallestSystem, arranged

_point = sp.Dummy("point", real=True)
_step = sp.Dummy("step", positive=True)
_FIELD = k.Letter("U", role="the input of a weight's prox")
_LEVEL = k.Letter("c", role="the level of a soft threshold")
_NORM_SLOPE = k.Letter("D")
# With a covariance for each class, a sample has the overlaps of its own class.
_OF_THE_CLASS = {
    sp.Add(*(getattr(each, name) * each.indicator for each in s.BY_CLASS)): k.Letter(f"{name}_Y") for name in ("q", "V")
}


class _Prox(NamedTuple):
    """A prox at `_point` with the `_step`, and its derivative there. Either is None if it has no short formula."""

    value: Expr | None = None
    slope: Expr | None = None


def _prox_of(function: Convex, result: Expr) -> _Prox:
    """The prox of a function whose pieces are quadratics of one curvature. `result` is the prox's own letter."""
    z = function.function.variable
    finite = [piece for piece in function.function.pieces if piece is not sp.oo]
    if not finite:
        return _Prox(function.joints[0].point, sp.S.Zero)
    curvatures = {sp.expand(piece.diff(z, 2)) for piece in finite}
    if not function.is_quadratic or len(curvatures) > 1:
        return _Prox()
    shrinking = 1 + _step * curvatures.pop()
    value = None
    if len(finite) == 1:
        value = (_point - _step * finite[0].diff(z).xreplace({z: 0})) / shrinking
    events = []
    for joint in function.joints:
        if joint.left_slope.is_infinite:
            events.append(k.Above(result, joint.point))
            value = value if value is None else sp.Max(joint.point, value)
        elif joint.right_slope.is_infinite:
            events.append(k.Below(result, joint.point))
            value = value if value is None else sp.Min(joint.point, value)
        else:
            events.append(k.Unequal(result, joint.point))
            if len(function.joints) == 1 and joint.point == 0 and joint.left_slope == -joint.right_slope:
                value = k.Soft(k.soft, _point, _step * joint.right_slope) / shrinking
    if [type(event) for event in events] == [k.Above, k.Below]:
        events = [k.Below(k.Below(events[0].args[1], result), events[1].args[1])]
    moves = k.Indicator(reduce(k.Both, events)) if events else sp.S.One
    return _Prox(value, moves / shrinking)


def _argmin(function: Expr, variable: Expr, letter: Expr, point: Expr, step: Expr) -> Expr:
    """The definition of a prox."""
    finite, constraints = with_constraints(function)
    over = (each.xreplace({variable: letter}) for each in constraints)
    return k.ArgMin(finite.xreplace({variable: letter}) + (letter - point) ** 2 / (2 * step), letter, *over)


@dataclass(frozen=True)
class Scalars:
    """The random variables in which a `system` is printed."""

    problem: Problem
    potential: Potential
    system: SmallestSystem

    def _lettered(self, formula: Expr) -> Expr:
        """A formula of the system, in the letters of a theorem."""
        shape = k.W0 / self.system.at(self.problem.setting.data.signal_scale)
        return formula.xreplace(_OF_THE_CLASS | AS_RANDOM | {s.shape: shape})

    def _at(self, formula: Expr | None, point: Expr, step: Expr) -> Expr | None:
        """A formula in a prox's point and step, at those of the system."""
        if formula is None:
            return None
        top, bottom = sp.fraction(self.system.at(formula).xreplace({_point: point, _step: step}))
        inner = sp.denom(sp.together(bottom))
        if inner != 1:  # x/(1 + θ/Λ) becomes Λx/(Λ + θ)
            top, bottom = (sp.Add(*(inner * term for term in sp.Add.make_args(part))) for part in (top, bottom))
        return self._lettered(top / bottom)

    @cached_property
    def _of_loss(self) -> _Prox:
        setting = self.problem.setting
        if setting.loss.has(s.y):
            return _Prox()
        step = self.system.loss_input.step * self.system.at(setting.loss_weight)
        return _Prox(*(self._at(part, k.X, step) for part in _prox_of(setting.convex_loss, k.T)))

    @cached_property
    def _of_penalty(self) -> _Prox:
        _, step = map(self.system.at, self.potential.weight_input)
        prox = _prox_of(self.problem.setting.convex_penalty, k.W)
        return _Prox(*(self._at(part, self.system.penalty_input.point, step) for part in prox))

    @cached_property
    def _in_a_sample(self) -> dict[Expr, Expr]:
        """What the symbols in a mean over the training samples stand for."""
        setting = self.problem.setting
        at = self.system.at
        value, slope = self._of_loss
        step = self._lettered(self.system.loss_input.step)
        fitted = value if value is not None and value.is_polynomial(k.X) else k.T
        kept = 1 - (k.Partial(k.T, k.X) if slope is None else slope)
        if isinstance(slope, k.Indicator):  # the prox then stands still just where it is on a kink
            kinks = [at(joint.point) for joint in setting.convex_loss.joints]
            kept = k.Indicator(k.Equal(k.T, *kinks) if len(kinks) == 1 else k.Among(k.T, reduce(k.Both, kinks)))
        # A classifier's loss raises the margin, so T - X is its positive quantity.
        force = -((fitted - k.X) / step) if setting.data.classifies else (k.X - fitted) / step
        known = {s.t: fitted, SLOPE: force, CURVATURE: kept / step, NORM_SLOPE: _NORM_SLOPE}
        if fitted != k.T:
            known |= {SLOPE: sp.factor(force), CURVATURE: sp.factor(kept / step)}
        loss, _ = with_constraints(at(setting.loss_weight * self.problem.loss))
        known[VALUE] = self._lettered(loss.xreplace({s.t: fitted}))
        if setting.has_norm:  # the norm usually shifts the margin, and then acts through the slope
            shift = sp.cancel(setting.loss.diff(NORM) / setting.loss.diff(s.t))
            if not shift.has(s.t, sp.nan):
                known[NORM_SLOPE] = at(shift) * known[SLOPE]
        return known

    @cached_property
    def _in_a_weight(self) -> dict[Expr, Expr]:
        """What the symbols in a mean over the weights stand for."""
        penalty, _ = with_constraints(self.system.at(self.problem.setting.penalty))
        slope = self._of_penalty.slope
        if slope is None:
            slope = k.Partial(k.W, _FIELD)
        elif self.problem.setting.data.covariates.null:
            slope *= k.Indicator(k.Above(s.Lambda, 0))
        return {s.w: k.W, VALUE: penalty.xreplace({s.w: k.W}), GAIN: slope}

    def written(self, formula: Expr) -> Expr:
        """A formula of the system in W, X and T, with the constant factors taken out of its means."""
        constants = {*self.system.unknowns, *(p.symbol for p in self.problem.setting.parameters), k.intercept}
        constants |= formula.atoms(Declared)

        def rewritten(mean: Expr) -> Expr:
            known = self._in_a_weight if isinstance(mean, WeightMean) else self._in_a_sample
            if isinstance(mean, FreshMean):
                known = {s.t: k.X}
            body = sp.factor_terms(self._lettered(mean.args[0]).xreplace(known), sign=False)
            constant, rest = body.as_independent(*(body.free_symbols - constants), as_Add=False)
            if body.free_symbols <= constants:
                return body
            for factor in sp.Mul.make_args(rest):  # E[X - 1] becomes -E[1 - X]
                if factor.is_Add and factor.as_coeff_Add()[0] < 0:
                    return -constant * Mean(rest.xreplace({factor: -factor}))
            return constant * Mean(rest)

        means = formula.atoms(SampleMean, WeightMean, FreshMean)
        return self._lettered(formula.xreplace({mean: rewritten(mean) for mean in means}))

    @cached_property
    def equations(self) -> list[sp.Eq]:
        return [
            arranged(self.written(stated.lhs - stated.rhs))
            if stated.has(SampleMean, WeightMean)
            else stated.xreplace(AS_RANDOM)
            for stated in self.system.equations
        ]

    def _weight(self) -> Iterator[Basic]:
        """The definition of W."""
        point, step = (self.written(part) for part in self.system.penalty_input)
        if WeightMean in self.system.plain:
            yield k.Equal(k.W, self._linear_weight())
        elif (value := self._of_penalty.value) is not None:
            yield k.Equal(k.W, value)
        else:
            yield k.Equal(k.W, _argmin(self.system.penalty, s.w, k.w, _FIELD, step))
            yield k.Equal(_FIELD, point)

    def _linear_weight(self) -> Expr:
        """The law of a weight under a quadratic penalty and isotropic features.

        Its two overlaps fix it, unless the penalty has a linear term. That shifts every weight.
        """
        data = self.problem.setting.data
        if self.problem.setting.penalty.diff(s.w).xreplace({s.w: 0}) != 0:
            return self._shifted_weight()
        eigenvalue = data.covariates.only_eigenvalue
        power = data.signal_power * data.signal_scale**2
        along = sp.S.Zero if self.problem.given(power) == 0 else s.m / (data.coupling * power)
        along = along.xreplace({s.Lambda: eigenvalue})
        limit_of = self.system.limit_of
        along, spread = (self.written(limit_of(part)) for part in (along, s.q / eigenvalue - along**2 * power))
        return along * k.W0 + sp.sqrt(shortest(sp.expand(spread), spread)) * k.H

    def _shifted_weight(self) -> Expr:
        """The prox of a quadratic penalty, as a term in the true weight, a constant and a normal term."""
        value, _ = _prox_of(self.problem.setting.convex_penalty, k.W)
        assert value is not None
        value = value.xreplace(dict(zip((_point, _step), self.potential.weight_input, strict=True)))
        value = value.xreplace({s.shape: s.w0 / self.problem.setting.data.signal_scale})
        parts = {k.W0: value.diff(s.w0), k.H: value.diff(s.H), 1: value.xreplace({s.w0: 0, s.H: 0})}
        return sp.Add(*(self.written(self.system.limit_of(part)) * variable for variable, part in parts.items()))

    def _sample(self) -> Iterator[Basic]:
        """The definition of T."""
        value = self._of_loss.value
        if value is None:
            setting = self.problem.setting
            loss = self._lettered(self.system.at(setting.loss_weight * self.problem.loss))
            value = _argmin(loss, s.t, k.t, k.X, self.written(self.system.loss_input.step))
        yield k.Equal(k.T, value)

    @property
    def has_weight_law(self) -> bool:
        """Whether W is the limit law of the fitted weights themselves, and has a definition."""
        data = self.problem.setting.data
        if WeightMean in self.system.plain:
            return data.has_true_weights and data.covariates.only_eigenvalue is not None
        return data.has_true_weights and data.covariates.is_diagonal

    def definitions(self, used: Basic) -> Iterator[Part]:
        """The sentences that define the variables in the formulas that are `used`."""
        defined: list[Basic] = []
        if used.has(k.T):
            defined += self._sample()
        if used.has(k.X) or defined:
            defined.insert(0, k.Equal(k.X, self.written(self.system.loss_input.point)))
        if sp.Tuple(used, *defined).has(k.W):
            defined += self._weight()
        whole = sp.Tuple(used, *defined)
        data = self.problem.setting.data
        if not data.has_true_weights and whole.has(k.W0, s.Lambda):
            yield self.problem.joint_law("In the limit, ")
        yield self.problem.variables(whole)
        if defined:
            yield ("Put",)
            yield from (Shown(each, may_run_in=True) for each in defined)
        if remarks := list(self._remarks(whole)):
            yield say("where ", [(", and " if place else "", each) for place, each in enumerate(remarks)], ".")

    def _remarks(self, whole: Basic) -> Iterator[Prose]:
        if whole.has(k.Soft):
            threshold = sp.sign(k.v) * k.PositivePart(abs(k.v) - _LEVEL)
            yield k.Equal(k.Soft(k.soft, k.v, _LEVEL), threshold), " is the soft threshold"
        if whole.has(k.W) and self.problem.setting.data.covariates.null and self.potential.null_weight is not None:
            weight = self.written(self.system.at(self.potential.null_weight))
            yield k.Equal(k.W, weight), " if ", k.Equal(s.Lambda, 0)
        for total, letter in _OF_THE_CLASS.items():
            if whole.has(letter):
                yield (k.Equal(letter, total.xreplace(AS_RANDOM)),)
        if whole.has(_NORM_SLOPE):
            yield _NORM_SLOPE, " is the derivative in the weights' norm of the least value that defines ", k.T
