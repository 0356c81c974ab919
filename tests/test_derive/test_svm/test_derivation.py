"""The derived formulas against the closed forms of Kammoun and Alouini, derived by hand."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import optimize

import derive
import numerics
from derive import Phi, T, phi
from derive.formulas.declared import POSITIVE
from derive.formulas.operators import Maximum, Minimum
from derive.model import Variable
from derive.problems import symbols
from derive.problems.mixture import Mixture
from derive.problems.notation import (
    Conjugate,
    Dot,
    Entry,
    Envelope,
    Feature,
    FeatureSum,
    Penalty,
    SampleSum,
    objective_of,
    the,
    write_out_classes,
)
from derive.problems.setting import Setting
from derive.problems.symbols import V, a_y, bias, delta, eta, mu, pi1, q0, rho, sigma, t, w, xi, y
from derive.svm.collapse import a, c, major, minor
from derive.svm.polar import polar_model

SOFT, HARD = derive.load("soft-svm"), derive.load("hard-svm")
tau, s = SOFT.symbols["tau"], mu / sigma


def average(term, u=1 / (q0 * sigma)):
    return pi1 * term(u - rho * s - eta, 1) + (1 - pi1) * term(u - rho * s + eta, -1)


def same(left, right):
    return sp.simplify(sp.expand(sp.expand_func((left - right).subs(bias, eta * q0 * sigma)))) == 0


def spelled(step):
    return write_out_classes(step.expression.xreplace({a_y: step.formulas[1].rhs}))


def test_theorem_4_objective():
    closed = spelled(SOFT.step("closed-form"))
    expected = q0**2 + q0 * sigma * xi / 2 * (delta * average(lambda a, y: T(2, a) - T(2, a - tau / xi)) - 1 + rho**2)
    assert (type(closed), closed.over, type(closed.body), closed.body.over) == (Minimum, (q0, rho, eta), Maximum, (xi,))
    assert same(objective_of(closed), expected)
    assert same(SOFT.outputs["objective"], expected)


def test_theorem_4_equations_are_the_reduced_ones():
    width = tau / xi

    def mean(a):
        return T(1, a) - T(1, a - width)

    expected = {
        "q0": delta * average(lambda a, y: Phi(a) - Phi(a - width)) - 1 + 2 * width * q0 / (tau * sigma),
        "rho": sigma * (delta * s * average(lambda a, y: mean(a)) - rho),
        "bias": delta * average(lambda a, y: y * mean(a)),
        "xi": delta * average(lambda a, y: T(2, a) - T(2, a - width) - 2 * width * T(1, a - width)) - 1 + rho**2,
    }
    assert list(SOFT.equations) == list(expected)
    for name, equation in SOFT.equations.items():
        assert same(equation.lhs - equation.rhs, expected[name]), name
    assert same(SOFT.outputs["support_fraction"], average(lambda a, y: Phi(a)))


def test_theorem_2_is_the_zero_of_a_minimised_constraint():
    constraint = delta * average(lambda a, y: T(2, a)) - (1 - rho**2)
    residual = {name: equation.lhs - equation.rhs for name, equation in HARD.equations.items()}
    assert same(residual["q0"], constraint)
    assert same(-2 * residual["rho"] / sigma, constraint.diff(rho))
    assert same(-2 * residual["bias"], constraint.diff(eta))


def test_theorem_1_threshold():
    model = derive.load("svm-threshold")
    ratio = average(lambda a, y: T(2, a), u=0) / (1 - rho**2)
    assert same(model.step("threshold").expression.rhs.body, ratio)
    assert same(1 / model.outputs["delta_star"], ratio)


@pytest.mark.parametrize("model", [SOFT, HARD], ids=str)
def test_corollaries_3_and_5(model):
    assert same(model.outputs["error1"], Phi(-rho * s - eta))
    assert same(model.outputs["error0"], Phi(-rho * s + eta))
    assert same(model.outputs["error"], pi1 * Phi(-rho * s - eta) + (1 - pi1) * Phi(-rho * s + eta))


def test_collapse_slope_and_critical_signal():
    model = derive.load("svm-collapse")
    slope = objective_of(model.step("slope").expression.lhs)
    (delta_c,) = (symbol for symbol in slope.free_symbols if symbol.name == "delta_c")
    e = -a - rho * s
    expected = delta_c * minor * (e - rho * s - c / 2) + (delta_c * major * (T(2, a) - T(2, a - c)) - 1 + rho**2) / (
        2 * c
    )
    assert same(slope, expected)
    critical, best = model.step("finite").formulas
    assert same(best.lhs - best.rhs, major * Phi(a) - minor)
    assert same(2 * critical.rhs / sigma, phi(a) / (minor / major))


def test_the_limit_is_the_scalar_problem():
    objective = objective_of(SOFT.step("limit").expression)
    envelope = the(Envelope, objective)
    assert envelope == Envelope(rho * q0 * mu + y * bias + sigma * q0 * symbols.G, V)
    assert same(objective.subs(delta, 0), q0**2 - sigma**2 * q0**2 * (1 - rho**2) / (2 * V))


def test_every_step_says_why_and_what_it_assumes():
    names = ["estimator", "primary", "auxiliary", "directions", "scalar", "limit", "envelope", "closed-form"]
    assert [step.name for step in SOFT.steps][: len(names)] == names
    assert all(step.reason and step.assumption for model in derive.models() for step in model.steps)


POINT = {mu: 1.5, sigma: 0.8, tau: 3}

OVERLAPS = {"q": 0.49, "m": 0.63, "V": 0.8, "bias": 0.2, "q_hat": 1.3, "V_hat": 0.9, "m_hat": 0.4}


def test_decoupling_keeps_the_value_of_the_vector_problem():
    """For 12 samples and 6 features, at given overlaps and multipliers."""
    generator, n, p = np.random.default_rng(0), 12, 6
    g, h, truth, labels = *np.split(generator.standard_normal(n + 2 * p), [n, n + p]), np.repeat([1.0, -1.0], [8, 4])
    given = {**POINT, symbols.p: p, **{getattr(symbols, name): value for name, value in OVERLAPS.items()}}
    duals, weights = sp.symbols(f"u:{n}"), sp.symbols(f"w:{p}")
    samples = [{Entry(symbols.u): duals[i], Entry(y): labels[i], Entry(symbols.g): g[i]} for i in range(n)]
    features = [{Feature(symbols.h): h[j], Feature(symbols.w0): truth[j], Feature(symbols.Lambda): 1} for j in range(p)]
    features = [entries | {Feature(w): weights[j]} for j, entries in enumerate(features)]

    def written_out(step):
        # The conjugate of tau·hinge is u on [-tau, 0].
        objective = (
            objective_of(SOFT.step(step).expression).replace(Conjugate, lambda u: u).replace(Penalty, lambda w: w**2)
        )
        for kind, entries in ((SampleSum, samples), (FeatureSum, features)):
            objective = objective.replace(kind, lambda body, entries=entries: sum(map(body.xreplace, entries)))
        return objective.xreplace({Dot(symbols.g, symbols.u): np.dot(g, duals)}).subs(given)

    vector = sp.lambdify([duals, weights], written_out("directions"))
    best_duals = optimize.minimize(lambda u: -vector(u, np.zeros(p)), -np.ones(n), bounds=[(-3, 0)] * n, tol=1e-14).x
    expected = optimize.minimize(lambda w: vector(best_duals, w), np.zeros(p), tol=1e-12).fun
    envelope = SOFT.step("envelope").expression
    scalar = written_out("scalar").replace(Minimum, lambda body, w: body.subs(w, sp.solve(body.diff(w))[0]))
    scalar = scalar.replace(
        Envelope, lambda x, V: envelope.rhs.subs(POINT).subs(zip(envelope.lhs.args, (x, V), strict=True))
    )
    assert float(scalar) == pytest.approx(expected, rel=1e-7)


def test_another_loss_goes_through_the_same_passes():
    """The squared hinge, against a separate float64 solver."""
    strength = Variable(sp.Symbol("lambda", positive=True), POSITIVE)
    model = polar_model(Setting(sp.Max(0, 1 - t) ** 2, strength.symbol * w**2 / 2, Mixture(), (strength,)))
    solution = numerics.solve(model, {"delta": 2, "mu": 1, "pi1": 0.7, "lambda": 0.5}, certify=True)
    found = [float(solution["q0"] ** 2), float(solution["bias"]), float(solution["error"])]
    assert found == pytest.approx([0.7772493204637, 0.3691657870784, 0.2180549432478], rel=1e-10)


def test_a_model_is_immutable_and_can_be_sent_and_shown():
    with pytest.raises(TypeError):
        SOFT.outputs["error"] = 0
    assert dict(pickle.loads(pickle.dumps(SOFT)).equations) == dict(SOFT.equations)
    assert r"T_{2}" in SOFT._repr_latex_()
    assert r"\Phi" in sp.latex(SOFT.outputs["error"])
