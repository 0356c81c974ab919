"""The SVM paper's thresholds equal the boundaries that the general phases derive without them."""

from functools import cache

import pytest

import derive
import numerics
from derive.limits.derivation import limit_model, standard_outputs
from derive.limits.phases.rules import with_phases
from derive.limits.phases.shortcuts import Shortcuts
from derive.limits.potential import potential_of
from derive.problems.setting import Outputs
from derive.svm.models import HARD, SOFT

SETTINGS = {"delta_star": HARD, "delta_c": SOFT}
DIGITS = 14


@cache
def general_boundary(name):
    potential = potential_of(SETTINGS[name])
    outputs = Outputs(standard_outputs(potential.setting))
    model = limit_model(potential, outputs.formulas, {})
    boundary = with_phases(model, potential, outputs, lambda: outputs, Shortcuts()).boundaries[name]
    assert "q_hat" in boundary.symbols, "the general route keeps the multipliers, which the paper eliminates"
    return boundary


def value_of(model, name, point):
    own = {key: value for key, value in point.items() if key in model.symbols}
    return float(numerics.solve(model, own, digits=DIGITS)[name])


@pytest.mark.parametrize(("mu", "sigma", "pi1"), [(1, 1, 0.5), (0.3, 2, 0.9), (2, 0.8, 0.15)])
def test_theorem_1_is_the_general_threshold_of_feasibility(mu, sigma, pi1):
    point = {"mu": mu, "sigma": sigma, "pi1": pi1}
    papers = value_of(derive.load("svm-threshold"), "delta_star", point)
    assert value_of(general_boundary("delta_star"), "delta_star", point) == pytest.approx(papers, rel=1e-12)


@pytest.mark.parametrize(("mu", "sigma", "pi1", "tau"), [(0.3, 1, 0.8, 1), (0.5, 2, 0.1, 20), (0.1, 0.7, 0.65, 0.05)])
def test_the_collapse_is_where_the_tangent_estimator_changes_side(mu, sigma, pi1, tau):
    """The general boundary is a function of delta, and the phase changes where it equals delta."""
    point = {"mu": mu, "sigma": sigma, "pi1": pi1, "tau": tau}
    papers = value_of(derive.load("svm-collapse"), "delta_c", point)

    def general_at(delta):
        return value_of(general_boundary("delta_c"), "delta_c", {**point, "delta": delta})

    assert general_at(papers) == pytest.approx(papers, rel=1e-12)
    assert general_at(0.9 * papers) > 0.9 * papers
    assert general_at(1.1 * papers) < 1.1 * papers
