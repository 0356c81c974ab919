"""Tests whether the SVM's short formulas for two phase boundaries apply to a classifier, and supplies them if so.

A linear classifier minimises Σ loss(margin) + Σ penalty(weight), in the limit of many features with δ samples for each.
At some values of δ its fit changes abruptly. `derive.limits.phases` can derive those thresholds for any estimator. For
two of them, the analysis of the SVM gives the same values from fewer unknowns, which are easier to read and to solve:

- Separability: a hyperplane separates the classes up to δ*, as in Theorem 1 of Kammoun and Alouini. This form needs all
  samples to share one covariance (`is_shared`).
- Collapse: from δ_c on, the weights are exactly zero and the classifier always predicts the larger class. This form
  needs an intercept, a loss with one kink like the hinge, and two Gaussian classes. Their mean has the norm mu, and
  their noise the level sigma. δ_c is finite only for mu below a critical mu_c.

For example, with the hinge max(0, 1 - t) and a majority of labels +1, the collapsed fit is w = 0 with the intercept 1.
That puts every margin of the majority on the kink at t = 1.

The `setting` is the estimator's loss, penalty and data, and the `potential` is the scalar function whose stationary
point gives its limit. A `Model` is a system of equations with outputs: either the estimator's own, or a threshold's.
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
from derive.svm.separability import separability_threshold


@dataclass(frozen=True)
class SvmThresholds(Shortcuts):
    """The separability threshold and the collapse boundary. `norm` is that of the weights, in the model's unknowns."""

    norm: Expr

    def separability(self, potential: Potential) -> Model | None:
        return separability_threshold(potential) if potential.is_shared else None

    def collapse(self, model: Model, potential: Potential) -> tuple[Model, ExactPhase] | None:
        """The model, prepared for vanishing weights, and the collapsed phase; None if the form does not apply.

        The phase consists of the fit that is optimal in it, and of the equations for δ_c.
        """
        setting = potential.setting
        kink = collapsing_kink(setting)
        # These formulas need the names delta_c and mu_c. If either is taken, the phases use their own derivation.
        is_name_taken = any(name in model.symbols or name in model.outputs for name in (delta_c.name, mu_c.name))
        if kink is None or is_name_taken:
            return None
        intercept = BY_SIZE[major_label] * kink.point  # the larger class's label ±1, times the margin at the kink
        model = self._with_intercept_counted_from(intercept, model, setting)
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
