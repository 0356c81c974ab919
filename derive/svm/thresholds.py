"""Offers two short formulas for an SVM's phase boundaries to every estimator that they hold for.

A linear classifier is fitted in the limit of many samples and features, and a phase boundary is a number of samples per
feature at which the fit changes its nature. One boundary is the number up to which two classes are separable, as in
Theorem 1 of Kammoun and Alouini. It applies to any classifier whose samples share one covariance. The other, delta_c,
is the number from which the weights collapse to exactly zero, and the intercept puts the larger class's margin on the
loss's kink. It applies to a loss like the hinge, with an intercept, on two Gaussian classes whose mean has the norm mu
and whose noise has the level sigma. It is finite only for mu below a critical mu_c.

`derive.limits.phases` can derive both without this module, and gets the same values. But these forms have fewer
unknowns. The collapse can also come with a crossing: equations that stay smooth through it, so that a proof can cover a
range of parameters on both sides. This module tests whether each form applies, and `separability` and
`collapse_boundary` have the formulas.

The `setting` is the estimator's loss, penalty and data. The `potential` is the scalar function whose stationary point
gives its limit, and the `model` has the equations of that point.
"""

from dataclasses import dataclass, replace

import sympy as sp
from sympy import Expr

from derive.calculus.convex import Joint
from derive.limits.phases.candidates import CandidateFit
from derive.limits.phases.findings import ExactPhase
from derive.limits.phases.shortcuts import Shortcuts
from derive.limits.phases.symbols import delta_c
from derive.limits.potential import Potential
from derive.model import Model
from derive.model.rewriting import reparametrized
from derive.problems import symbols as s
from derive.problems.setting import Setting
from derive.svm.collapse import BY_SIZE, Collapse, collapsing_kink, major_label
from derive.svm.collapse_boundary import collapse_boundary, mu_c
from derive.svm.crossing import AcrossCollapse
from derive.svm.separability import separability_threshold


@dataclass(frozen=True)
class SvmThresholds(Shortcuts):
    """The separability threshold and the collapse boundary. `norm` is that of the weights, in the model's unknowns."""

    norm: Expr

    def separability(self, potential: Potential) -> Model | None:
        return separability_threshold(potential) if potential.is_shared else None

    def collapse(self, model: Model, potential: Potential) -> tuple[Model, ExactPhase] | None:
        setting = potential.setting
        kink = collapsing_kink(setting)
        # These formulas need the names delta_c and mu_c. If either is taken, the phases use their own derivation.
        is_name_taken = any(name in model.symbols or name in model.outputs for name in (delta_c.name, mu_c.name))
        if kink is None or is_name_taken:
            return None
        intercept = BY_SIZE[major_label] * kink.point
        model = self._with_intercept_counted_from(intercept, model, setting)
        if _has_crossing(setting):
            crossing = AcrossCollapse(model, kink.point, self.norm, setting.in_parameters(s.sigma))
            model = replace(model, across=crossing)
        return model, ExactPhase(CandidateFit(potential, is_truth=False, bias=intercept), _boundary(kink, setting))

    def _with_intercept_counted_from(self, intercept: Expr, model: Model, setting: Setting) -> Model:
        """Have the solver search for (bias - `intercept`)/(sigma·norm), which stays finite as the weights vanish."""
        origin = setting.in_parameters(intercept)
        scale = setting.in_parameters(s.sigma * self.norm)
        unknowns = []
        for unknown in model.unknowns:
            if unknown.symbol == s.bias:
                unknown = replace(unknown, origin=origin, scale=scale)
            unknowns.append(unknown)
        return replace(model, unknowns=tuple(unknowns))


SVM_THRESHOLDS = SvmThresholds(norm=sp.sqrt(s.q))
"""The two boundaries for a model from `derive.limits`, whose unknown q is the weights' squared norm."""


def _boundary(kink: Joint, setting: Setting) -> Model:
    """The collapse boundary in the estimator's own parameters.

    Whether zero weights are optimal does not depend on the basis. So a covariance only changes the signal mu, to the
    norm of the whitened class mean.
    """
    whitened = {**setting.definitions, s.mu: setting.in_parameters(sp.sqrt(setting.data.strength))}
    isotropic = collapse_boundary(Collapse(kink), setting.own_parameters)
    return reparametrized(isotropic, whitened, setting.parameters)


def _has_crossing(setting: Setting) -> bool:
    """Whether the equations can be carried through the collapse, to a negative norm.

    A root there must solve the problem of the cost's slope at zero weights. That needs a loss that is linear past its
    kink, a quadratic penalty, and isotropic noise.
    """
    penalty = setting.convex_penalty
    is_linear = not setting.convex_loss.function.pieces[-1].diff(s.t).has(s.t)
    is_isotropic = setting.data.covariates.only_eigenvalue is not None
    return is_linear and penalty.is_quadratic and not penalty.joints and is_isotropic
