"""The proved enclosure of a network's largest error holds, even where sampling would miss that error."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

import numerics
from numerics.ridge.coefficients import ACTIVATIONS, Coefficients
from numerics.ridge.proving import enclose_sup_error
from numerics.ridge.subject import read_subject
from numerics.ridge.sup_norm import unit_bounds

TARGETS = ["sinc(3x)", "sin(3*x1)*cos(x2)", "exp(-(x-y)^2)/(2 + 2x + x^2)", "exp(cos(x1))*sech(x2 - x3)"]


def maximise(function, variables, values):
    target = numerics.lambdify(function, variables)

    def negated(columns):
        return -np.abs(target(*columns) - values(np.ascontiguousarray(columns.T)))

    bounds = [(-1, 1)] * len(variables)
    options = {"vectorized": True, "updating": "deferred", "polish": False, "popsize": 150, "maxiter": 60, "tol": 1e-6}
    return -optimize.differential_evolution(negated, bounds, seed=0, **options).fun


@given(
    st.sampled_from(TARGETS),
    st.sampled_from(list(ACTIVATIONS)),
    st.sampled_from(["iid", "stratified"]),
    st.integers(3, 60),
)
@pytest.mark.long
def test_no_maximiser_exceeds_the_enclosure(function, activation, method, terms):
    net = numerics.network(function, activation, terms, method, seed=terms)
    # From the centre, so that the search has to find the maximum itself.
    lower, upper, _, obstacle = enclose_sup_error(
        read_subject(function, None), net._coefficients, np.zeros(len(net.variables)), 60
    )
    found = maximise(function, net.variables, net._coefficients.values)
    assert not obstacle and 0.7 * lower <= found <= upper <= 1.01 * lower


@pytest.mark.parametrize("activation", ["relu", "step"])
def test_a_spike_that_sampling_misses_is_found(activation):
    thresholds, outer = (
        (0.3 + 1e-7 * np.arange(3), np.array([1e7, -2e7, 1e7]))
        if activation == "relu"
        else (0.3 + 1e-7 * np.arange(2), np.array([1.0, -1.0]))
    )
    inner = sparse.csr_array(np.ones((len(outer), 1)))
    spike = Coefficients(activation, 0.0, np.zeros(1), sparse.csr_array((1, 1)), 1.0, outer, inner, thresholds)
    lower, upper, *_ = enclose_sup_error(read_subject("cos(x)/100", None), spike, np.zeros(1), 60)
    assert 0.97 < lower <= 1 - np.cos(0.3) / 100 + 1e-6 and 1 - np.cos(0.3) / 100 - 1e-6 <= upper < 1.02


def test_a_narrow_bump_in_the_target_is_found():
    flat = replace(numerics.network("1", terms=1, dimension=2)._coefficients, constant=0.0)
    lower, upper, *_ = enclose_sup_error(
        read_subject("exp(-1e6*((x1 - 0.31)^2 + (x2 + 0.77)^2))", None), flat, np.zeros(2), 60
    )
    assert 0.99 < lower <= 1 <= upper < 1.01


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_each_unit_stays_within_its_pieces(activation):
    generator = np.random.default_rng(0)
    reach = 10 ** generator.uniform(-3, 1.5, 10**5)
    z, offset = reach * generator.uniform(-3, 3, 10**5), reach * generator.uniform(-1, 1, 10**5)
    value, slope, curve, below, above = (
        0 if part is None else part for part in unit_bounds.pieces(activation, z, reach)
    )
    stray = ACTIVATIONS[activation](z + offset) - (value + slope * offset + curve * offset**2)
    assert (stray <= above + unit_bounds.SIGMOID_SLACK).all() and (-stray <= below + unit_bounds.SIGMOID_SLACK).all()


def test_a_thousand_units_in_three_dimensions_take_few_boxes(run):
    function = "exp(-(x1^2+x2^2+x3^2)/2)"
    saved = run(f"network {function} --terms 1024 --method iid --certify --json").json()
    lower, upper = map(float, saved["sup_enclosure"])
    net = numerics.network(function, "relu", 1024, "iid")
    assert maximise(function, net.variables, net) <= upper <= 1.01 * lower and saved["boxes"] < 20_000


def test_running_out_of_time_is_undecided_and_the_enclosure_still_holds(run):
    result = run("network prod(cos(x[i])) --dimension 6 --terms 300 --method iid --certify --timeout 0.2 --json")
    lower, upper = map(float, result.json()["sup_enclosure"])
    assert result.status == 3 and "time limit" in result.err and 0 < 1.01 * lower < upper


def test_a_jump_does_not_keep_a_stale_taylor_model_alive():
    assert numerics.network("sin(2*x-z)*cos(y)", "step", 2, "iid", certify=True, timeout=20).status == "solved"


def test_an_enclosure_that_rounding_keeps_wide_is_undecided():
    assert "rounding" in numerics.network("cos(3x)", "sigmoid", steepness=1e12, certify=True).message
