"""The phase of a two-class mixture in which the weights are exactly zero, and the intercept sits on a kink of the loss.

The cost is convex, so zero weights are optimal once its slope in their norm is not negative. Swapping the labels and
the sign of the intercept changes nothing, so the majority has the label +1 here.
"""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Expr

from derive.calculus.channel import SLOPE, VALUE
from derive.calculus.convex import Joint
from derive.calculus.signs import known_sign
from derive.calculus.tails import expand_around_moments, split_far_moments
from derive.formulas.special import Phi
from derive.limits.potential import Potential, potential_of
from derive.model import equation
from derive.problems import symbols as s
from derive.problems.data import Group
from derive.problems.mixture import Mixture
from derive.problems.notation import SampleMean, split_off
from derive.problems.setting import Setting
from derive.svm.unit_norm import PerSample, per_sample

major, minor, c = (sp.Symbol(name, positive=True) for name in ("pi_major", "pi_minor", "c"))
major_label, a = (sp.Symbol(name, real=True) for name in ("y_major", "a"))
_norm = sp.Dummy("norm", positive=True)

BY_SIZE = {major: sp.Max(s.pi1, 1 - s.pi1), minor: sp.Min(s.pi1, 1 - s.pi1), major_label: sp.sign(2 * s.pi1 - 1)}


def collapsing_kink(setting: Setting) -> Joint | None:
    """That of a loss that is linear up to one positive kink and does not fall after it, if the penalty is flat at 0.

    With w = 0, such a loss has its best intercept on that kink exactly when the classes are unequal.
    """
    # A data model that is built on the mixture has margins of other laws.
    if type(setting.data) is not Mixture or not (setting.intercept and setting.is_plain):
        return None
    loss, penalty = setting.convex_loss, setting.convex_penalty.function
    if len(loss.joints) != 1 or not setting.data.covariates.has_full_rank:
        return None
    around_zero = (b.formula for b in penalty.branches() if (known_sign(b.lower), known_sign(b.upper)) == (-1, 1))
    is_flat = any(piece is not sp.oo and piece.diff(s.w).xreplace({s.w: sp.S.Zero}) == 0 for piece in around_zero)
    (kink,), pieces = loss.joints, loss.function.pieces
    is_linear = sp.oo not in pieces and sp.expand(pieces[0].diff(s.t) - kink.left_slope) == 0
    falls_to_kink = kink.left_slope.is_negative and kink.right_slope.is_nonnegative
    return kink if is_flat and is_linear and falls_to_kink and kink.point.is_positive else None


class _ByMajority(Mixture):
    def groups(self) -> list[Group]:
        return [Group(major, {s.y: sp.S.One}), Group(minor, {s.y: sp.S.NegativeOne})]


@dataclass(frozen=True)
class Collapse:
    """The problem as the norm falls to 0, where the loss has no say but for its two slopes at the kink.

    In deviations of the margin, `a` is how far the majority's mean is below the kink, and `c` is the kink's width.
    """

    kink: Joint

    @property
    def _jump(self) -> Expr:
        return self.kink.right_slope - self.kink.left_slope

    @cached_property
    def _potential(self) -> Potential:
        beyond = s.t - self.kink.point
        return potential_of(
            Setting(self.kink.left_slope * beyond + self._jump * sp.Max(0, beyond), s.w**2, _ByMajority())
        )

    def _near_zero(self, formula: Expr) -> Expr:
        """An expansion in the norm, at fixed `a` and `c`, up to exponentially small terms."""
        m, step = _norm * s.rho * s.mu, _norm * c / (self._jump * s.sigma)
        bias = self.kink.point + s.sigma**2 * step * self.kink.right_slope - m - _norm * s.sigma * a
        rescaled = formula.xreplace({s.m: m, s.q: _norm**2, s.V: step, s.bias: bias})
        return expand_around_moments(split_far_moments(rescaled, _norm, lambda *_: sp.S.Zero))

    @cached_property
    def per_sample(self) -> PerSample:
        return per_sample(self._potential, lambda formula: _gathered(self._near_zero(formula).coeff(_norm, 0)))

    @cached_property
    def slope(self) -> Expr:
        """The cost's derivative in the norm at 0, over a positive factor."""
        envelope = self._potential.evaluate(SampleMean(VALUE + s.sigma**2 * s.V * SLOPE**2 / 2))
        cost = self._near_zero(s.delta * envelope - s.q * (1 - s.rho**2) / (2 * s.V))
        return expand_around_moments(cost.coeff(_norm, 1) / (self._jump * s.sigma))

    @cached_property
    def population_slope(self) -> Expr:
        """The slope per sample with unlimited data, where c is 0 and w points along μ."""
        scaled = expand_around_moments(c * self.slope.coeff(s.delta).xreplace({s.rho: 1}))
        return scaled.diff(c).xreplace({c: 0})  # l'Hôpital's rule

    @cached_property
    def population_equation(self) -> sp.Eq:
        constant, rest = self.population_slope.diff(a).as_independent(a, as_Add=True)
        return equation(rest, -constant)

    @cached_property
    def critical_signal(self) -> Expr:
        """The mu at which the least population slope is zero, in terms of the best `a`."""
        _, weight = split_off(self.population_equation.lhs, Phi(a))
        least = sp.expand_func(self.population_slope).xreplace({Phi(a): self.population_equation.rhs / weight})
        rest, weight = split_off(sp.expand(least), s.mu)
        return -rest / weight


def _gathered(total: Expr) -> Expr:
    """With each class's terms together, and common factors in front."""
    return sp.factor_terms(sp.collect(total, (major, minor)), sign=False)
