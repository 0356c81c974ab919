"""The phase in which the weights are exactly zero and the intercept sits on a kink of the loss.

Swapping the labels and the sign of the intercept changes nothing, so the majority has the label +1 here.
"""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Expr

from derive.calculus.convex import Convex, Joint
from derive.calculus.tails import expand_around_moments, expand_near_zero
from derive.cgmt.derivation import Derivation
from derive.cgmt.operators import ClassAverage, split_off, the
from derive.cgmt.outputs import LABELS, MISTAKE
from derive.cgmt.symbols import a_y, delta, eta, mu, pi1, q0, rho, t, xi, y
from derive.formulas.special import Phi
from derive.model import equation

major, minor, c = (sp.Symbol(name, positive=True) for name in ("pi_major", "pi_minor", "c"))
major_label, a = (sp.Symbol(name, real=True) for name in ("y_major", "a"))

BY_SIZE = {major: sp.Max(pi1, 1 - pi1), minor: sp.Min(pi1, 1 - pi1), major_label: sp.sign(2 * pi1 - 1)}


def collapsing_kink(loss: Convex) -> Joint | None:
    """The kink of a loss that is linear up to one positive kink and does not fall after it.

    With w = 0, such a loss has its best intercept on that kink exactly when the classes are unequal.
    """
    if len(loss.joints) != 1 or sp.oo in loss.function.pieces:
        return None
    (kink,) = loss.joints
    linear = sp.expand(loss.function.pieces[0].diff(t) - kink.left_slope) == 0
    falls_to_kink = kink.left_slope.is_negative and kink.right_slope.is_nonnegative
    return kink if linear and falls_to_kink and kink.point.is_positive else None


def find_collapse(derivation: Derivation) -> "Collapse | None":
    kink = collapsing_kink(derivation.setting.convex_loss)
    return None if kink is None else Collapse(derivation, kink)


@dataclass(frozen=True)
class Collapse:
    """The problem as q0 falls to 0, with `a` the majority's a_y and `c` the kink's width in deviations."""

    derivation: Derivation
    kink: Joint

    @property
    def jump(self) -> Expr:
        return self.kink.right_slope - self.kink.left_slope

    def _near_zero(self, expression: Expr) -> Expr:
        """An expansion in q0 at fixed `a` and `c`, with the classes' terms kept apart."""
        distance = self.derivation.problem.definitions[a_y].xreplace({xi: self.jump / c})
        rest, weight = split_off(distance.xreplace({y: 1}), eta)
        distance = distance.xreplace({eta: (a - rest) / weight})
        expression = expression.xreplace({xi: self.jump / c})
        average = the(ClassAverage, expression)
        summand = average.args[0].xreplace({a_y: distance})
        total = sum(
            share * expand_near_zero(summand.xreplace({y: sp.Integer(label)}), q0)
            for label, share in ((1, major), (-1, minor))
        )
        return expression.xreplace({average: total})

    @cached_property
    def slope(self) -> Expr:
        """The objective's derivative in q0 at 0, over a positive factor."""
        objective = expand_around_moments(self._near_zero(self.derivation.problem.objective))
        scale = self.jump * self.derivation.problem.deviation / q0
        return expand_around_moments(objective.coeff(q0, 1) / scale)

    @cached_property
    def equations(self) -> dict[str, sp.Eq]:
        """The fixed-point equations at q0 = 0."""
        names = {"q0": "delta", "rho": "rho", "bias": "a", "xi": "c"}
        return {
            names[name]: equation(self._near_zero(e.lhs).xreplace({q0: 0}), e.rhs.xreplace({q0: 0}))
            for name, e in self.derivation.equations.items()
        }

    @cached_property
    def boundary(self) -> Expr:
        """delta_c in terms of the unknowns."""
        fixes_delta = self.equations["delta"]
        rest, weight = split_off(fixes_delta.lhs - fixes_delta.rhs, delta)
        return -rest / weight

    @cached_property
    def population_slope(self) -> Expr:
        """The slope per sample with unlimited data, where c is 0 and w points along μ."""
        per_sample = expand_around_moments(c * self.slope.coeff(delta).xreplace({rho: 1}))
        return per_sample.diff(c).xreplace({c: 0})  # l'Hôpital's rule

    @cached_property
    def population_equation(self) -> sp.Eq:
        constant, rest = self.population_slope.diff(a).as_independent(a, as_Add=True)
        return equation(rest, -constant)

    @cached_property
    def critical_signal(self) -> Expr:
        """The mu at which the least population slope is zero, in terms of the best `a`."""
        _, weight = split_off(self.population_equation.lhs, Phi(a))
        least = sp.expand_func(self.population_slope).xreplace({Phi(a): self.population_equation.rhs / weight})
        rest, weight = split_off(sp.expand(least), mu)
        return -rest / weight

    def outputs(self) -> dict[str, Expr]:
        """Every margin is ± the kink. What is defined through the direction of w is undefined."""
        loss = self.derivation.setting.convex_loss.function
        margins = ((self.kink.point, major), (-self.kink.point, minor))
        intercept = major_label * self.kink.point
        return dict.fromkeys(self.derivation.outputs, sp.nan) | {
            "q0": sp.S.Zero,
            "margin": sp.limit(self.derivation.outputs["margin"], q0, 0),
            "bias": intercept,
            "objective": delta * sum(share * loss(margin) for margin, share in margins),
            **{name: MISTAKE.xreplace({t: label * intercept}) for name, label in LABELS.items()},
            "error": sum(share * MISTAKE.xreplace({t: margin}) for margin, share in margins),
        }
