"""The limit of an SVM-like classifier as its weights collapse to zero, on two Gaussian classes of unequal size.

The classifier minimises a cost: the sum of a loss of each margin y·(w·x + bias), such as the hinge, plus a penalty on
w. With a weak signal and enough samples, the best fit has w = 0 exactly, and an intercept that puts the majority's
margin on the loss's kink. It then predicts the majority class for every sample, and the usual fixed-point equations
have no root, so the engine must know where that begins. The cost is convex, so w = 0 is optimal once the cost's
derivative in the weights' norm r is not negative at r = 0. `Collapse` finds that derivative and the equations at r = 0,
and `collapse_boundary` makes a `Model` of them.

Let mu be the norm of the class mean, sigma the noise level, delta the number of samples per feature, and rho the
weights' cosine with the class mean. The penalty has the derivative 0 at w = 0, and is left out. In high dimension the
cost per feature then tends to the minimum over r, rho and the bias, of the maximum over V > 0, of

    delta·E M(r·rho·mu + y·bias + sigma·r·G; sigma²·V) - r²·(1 - rho²)/(2V)

Here y = ±1 is the label, G is standard normal, and M(x; s) = min over z of loss(z) + (x - z)²/(2s) is the Moreau
envelope. The minimiser z is the prox, and it is on the kink for a whole interval of inputs x. As r falls to 0, that
interval shrinks in proportion to the margin's standard deviation sigma·r. So the unknowns V and bias are replaced by
two ratios that stay finite:

    c = (the length of the interval)/(sigma·r)
    a = (the upper end of the interval - the majority's mean input)/(sigma·r)

For the hinge max(0, 1 - z), the interval is [1 - sigma²·V, 1]. So c = sigma·V/r and
a = (1 - r·rho·mu - bias)/(sigma·r).

The `slope` is the coefficient of r in the cost at fixed rho, a and c, divided by a positive factor. Swapping the labels
and the sign of the intercept changes nothing, so the majority has the label +1 here.
"""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Expr

from derive.calculus.channel import SLOPE, VALUE
from derive.calculus.convex import Joint
from derive.calculus.piecewise import PiecewiseFunction
from derive.calculus.signs import known_sign
from derive.calculus.tails import expand_around_moments, split_far_moments
from derive.formulas.quick import derivative
from derive.formulas.special import Phi
from derive.limits.potential import Potential, potential_of
from derive.model import equation
from derive.problems import symbols as s
from derive.problems.data import Group
from derive.problems.mixture import Mixture
from derive.problems.notation import SampleMean, split_off
from derive.problems.setting import Setting
from derive.svm.unit_norm import PerSample, per_sample

major = sp.Symbol("pi_major", positive=True)  # the proportion of the larger class
minor = sp.Symbol("pi_minor", positive=True)  # the proportion of the smaller class
major_label = sp.Symbol("y_major", real=True)  # the label of the larger class
# These two are in standard deviations of the margin.
a = sp.Symbol("a", real=True)  # the distance from the majority's mean input up to the interval's upper end
c = sp.Symbol("c", positive=True)  # the length of the interval of inputs whose prox is on the kink
_norm = sp.Dummy("norm", positive=True)

BY_SIZE = {
    major: sp.Max(s.pi1, 1 - s.pi1, evaluate=False),
    minor: sp.Min(s.pi1, 1 - s.pi1, evaluate=False),
    major_label: sp.sign(2 * s.pi1 - 1, evaluate=False),
}
"""The symbols for the larger and the smaller class, in terms of the proportion pi1 of the label +1."""


def collapsing_kink(setting: Setting) -> Joint | None:
    """The loss's kink, if the estimator is of the kind whose collapse is derived here; otherwise None.

    The loss must fall linearly to one kink at a positive margin and not fall after it, as the hinge does, and the
    penalty must be flat at 0. With w = 0, the best intercept is then on that kink exactly when the classes are unequal.
    """
    # A subclass of the mixture is refused, since its margins have other laws.
    if type(setting.data) is not Mixture or not (setting.intercept and setting.is_plain):
        return None
    loss = setting.convex_loss
    penalty = setting.convex_penalty.function
    if len(loss.joints) != 1 or not setting.data.covariates.has_full_rank:
        return None
    (kink,) = loss.joints
    pieces = loss.function.pieces
    is_linear = sp.oo not in pieces and sp.expand(pieces[0].diff(s.t) - kink.left_slope) == 0
    falls_to_kink = kink.left_slope.is_negative and kink.right_slope.is_nonnegative
    if _is_flat_at_zero(penalty) and is_linear and falls_to_kink and kink.point.is_positive:
        return kink
    return None


def _is_flat_at_zero(penalty: PiecewiseFunction) -> bool:
    """Whether w = 0 is inside a smooth piece of the penalty, which has the slope 0 there."""
    for lower, upper, piece in penalty.branches():
        is_around_zero = known_sign(lower) == -1 and known_sign(upper) == 1
        if is_around_zero and piece is not sp.oo and piece.diff(s.w).xreplace({s.w: sp.S.Zero}) == 0:
            return True
    return False


class _ByMajority(Mixture):
    """The mixture with symbols for its two class proportions, and with the label +1 for the larger class."""

    def groups(self) -> list[Group]:
        return [Group(major, {s.y: sp.S.One}), Group(minor, {s.y: sp.S.NegativeOne})]


@dataclass(frozen=True)
class Collapse:
    """The problem as the weights' norm falls to 0. Of the loss, only its two slopes at the `kink` then matter."""

    kink: Joint

    @property
    def _jump(self) -> Expr:
        """By how much the loss's slope rises at the kink."""
        return self.kink.right_slope - self.kink.left_slope

    @cached_property
    def _potential(self) -> Potential:
        """The objective of the limit's min-max problem, for the piecewise linear loss with the kink's two slopes."""
        beyond = s.t - self.kink.point
        loss = self.kink.left_slope * beyond + self._jump * sp.Max(0, beyond)
        return potential_of(Setting(loss, s.w**2, _ByMajority()))

    def _near_zero(self, formula: Expr) -> Expr:
        """Expand a formula in powers of the norm r, at fixed rho, `a` and `c`, and drop exponentially small terms.

        The formula is in the unknowns m = r·rho·mu, q = r², V and the bias.
        """
        m = _norm * s.rho * s.mu
        # The definitions of c and a, solved for V and the bias. The interval of inputs runs from
        # kink + sigma²·V·(the loss's left slope) to kink + sigma²·V·(its right slope).
        step = _norm * c / (self._jump * s.sigma)
        bias = self.kink.point + s.sigma**2 * step * self.kink.right_slope - m - _norm * s.sigma * a
        rescaled = formula.xreplace({s.m: m, s.q: _norm**2, s.V: step, s.bias: bias})
        # The minority's inputs are of the order of 1/r deviations from the kink, so their tails are set to 0.
        return expand_around_moments(split_far_moments(rescaled, _norm))

    @cached_property
    def per_sample(self) -> PerSample:
        """The four means over the samples that the fixed-point equations need, at the norm 0.

        The equations are δ·curvature = 1, δ·alignment = rho, δ·noise = 1 - rho² and δ·balance = 0.
        """
        return per_sample(self._potential, lambda formula: _gathered(self._near_zero(formula).coeff(_norm, 0)))

    @cached_property
    def slope(self) -> Expr:
        """The cost's derivative in the norm at 0, over a positive factor."""
        # The envelope M is the loss at the prox (`VALUE`) plus scale·M′²/2, where M′ is `SLOPE`.
        envelope = self._potential.evaluate(SampleMean(VALUE + s.sigma**2 * s.V * SLOPE**2 / 2))
        cost = self._near_zero(s.delta * envelope - s.q * (1 - s.rho**2) / (2 * s.V))
        return expand_around_moments(cost.coeff(_norm, 1) / (self._jump * s.sigma))

    @cached_property
    def population_slope(self) -> Expr:
        """The `slope` divided by delta, in the limit of unlimited data. There c is 0 and rho is 1.

        Enough samples make the weights collapse exactly if this is positive for every `a`.
        """
        scaled = expand_around_moments(c * self.slope.coeff(s.delta).xreplace({s.rho: 1}))
        return derivative(scaled, c).xreplace({c: 0})  # l'Hôpital's rule

    @cached_property
    def population_equation(self) -> sp.Eq:
        """The equation for the `a` at which the `population_slope` is least."""
        constant, rest = self.population_slope.diff(a).as_independent(a, as_Add=True)
        return equation(rest, -constant)

    @cached_property
    def critical_signal(self) -> Expr:
        """The mu below which the weights can collapse, as a formula in the `a` that solves the `population_equation`.

        That equation is linear in Φ(a), for the normal distribution function Φ. With its value of Φ(a) put in, the
        `population_slope` is linear in mu, and is solved for the mu at which it is 0.
        """
        _, weight = split_off(self.population_equation.lhs, Phi(a))
        least = sp.expand_func(self.population_slope).xreplace({Phi(a): self.population_equation.rhs / weight})
        rest, weight = split_off(sp.expand(least), s.mu)
        return -rest / weight


def _gathered(total: Expr) -> Expr:
    """With each class's terms together, and common factors in front."""
    return sp.factor_terms(sp.collect(total, (major, minor)), sign=False)
