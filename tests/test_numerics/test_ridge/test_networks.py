"""Networks drawn from a spectrum: their constraints, their rates of convergence and their files."""

import json
import math
import pickle
import subprocess
import sys
from functools import cache
from itertools import product

import numpy as np
import pytest
from helpers.paths import DATA
from hypothesis import given
from hypothesis import strategies as st

import derive
import numerics
from derive import InputError
from numerics.ridge.networks.hilbert import hilbert_index
from numerics.ridge.targets import target_function

WAVES, GAUSSIAN, GAUSSIAN3 = "sin(3*x1)*cos(x2)", "exp(-(x1^2+x2^2)/2)", "exp(-(x1^2+x2^2+x3^2)/2)"
POWERS = {"step": 0, "sigmoid": 0, "relu": 1, "relu2": 2}
SAMPLERS = ["iid", "stratified", "grid", "equal-weight", "sparse"]
spectrum = cache(derive.spectrum)


@cache
def mass(function, order):
    return float(numerics.barron(spectrum(function), digits=10).mass[order].value)


def check_controls(function, activation, terms, method, seed):
    net = numerics.network(spectrum(function), activation, terms, method, seed)
    inner, slope, power = net.inner.toarray(), net.steepness or 1, POWERS[activation]
    assert len(net.outer) == terms or (method == "grid" and len(net.outer) >= terms)
    np.testing.assert_allclose(np.abs(inner).sum(axis=1), slope)
    assert net.thresholds.min() >= 0 and net.thresholds.max() <= slope and np.abs(net.outer).max() <= 1
    budget, spent = mass(function, power + 1) / math.factorial(power), net.scale * np.abs(net.outer).sum()
    assert spent <= budget * (1 + 1e-8) and (method == "refit" or spent == pytest.approx(budget))
    assert method not in ("iid", "equal-weight", "sparse") or set(np.abs(net.outer)) == {1}
    assert method != "sparse" or np.count_nonzero(inner, axis=1).max() <= net.sparsity == math.isqrt(terms)


@given(
    st.sampled_from([WAVES, GAUSSIAN3, "sinc(2x)", "exp(-x1^2)*cos(3*x2) + cos(x1 - x2)"]),
    st.sampled_from(list(POWERS)),
    st.integers(3, 200),
    st.sampled_from(SAMPLERS),
    st.integers(0, 2**32),
)
@pytest.mark.long
def test_every_network_keeps_its_controls(function, activation, terms, method, seed):
    check_controls(function, activation, terms, method, seed)


@pytest.mark.parametrize("activation", POWERS)
def test_refit_keeps_its_controls(activation):
    check_controls("sech(x - y)", activation, 20, "refit", 0)


@pytest.mark.parametrize(("method", "activation"), [*product(SAMPLERS[:-1], ["step", "relu", "relu2"])])
@pytest.mark.sweep(one_in=12)
def test_the_samplers_are_unbiased(method, activation):
    function = "exp(-(x1 - 0.5)^2)*sin(2*x2 + 1)"
    points = np.random.default_rng(0).uniform(-1, 1, (12, 2))
    values = np.array(
        [numerics.network(spectrum(function), activation, 24, method, seed)(points) for seed in range(60)]
    )
    errors = values.mean(axis=0) - numerics.lambdify(function, "x1 x2")(*points.T)
    assert (np.abs(errors) <= 4.5 * values.std(axis=0) / math.sqrt(60) + 2e-3).all()


def test_thinning_is_unbiased():
    nets = [numerics.network(spectrum("cos((x1 - 2*x2 + 5*x3)/8)"), "relu", 4000, sparsity=3)]
    inner = nets[0].inner.toarray()
    np.testing.assert_allclose(np.abs(inner).mean(axis=0), [1 / 8, 2 / 8, 5 / 8], atol=0.015)
    assert (inner[:, 0] * inner[:, 1] <= 0).all() and (inner[:, 0] * inner[:, 2] >= 0).all()


@pytest.mark.parametrize(
    ("function", "dimension"),
    [
        ("-x*sech(2x + 1)*cos(x) + 1/(4 + x^2)", None),
        ("exp(cos(x + y))*sin(y) + x^2/(1 + x^2)", None),
        ("(x + y)*exp(-x^2 - x*y - y^2)", None),
        ("sin(2x)/x*exp(-(y - 1)^2)", None),
        ("sin(pi*x)*cos(pi*y/2) + sin(x + 1) + sin(1e-9*y)/1e9", None),
        ("-prod(sin(x[i] + 1))", 3),
        ("sum(sech(x[i] - 1)) + 2", 3),
        ("exp(-(sum(x[i]) - 1)^2/d)", 4),
        ("exp(-sum(i*x[i]^2)/4)", 2),
    ],
)
@pytest.mark.parametrize("activation", ["step", "relu", "relu2"])
@pytest.mark.sweep(one_in=12)
def test_a_large_network_converges_to_its_target(function, dimension, activation):
    net = numerics.network(spectrum(function, dimension), activation, 1500, "equal-weight")
    points = np.random.default_rng(0).uniform(-1, 1, (300, len(net.variables)))
    error = target_function(spectrum(function, dimension).target.written_out())(points) - net(points)
    assert np.sqrt(np.mean(error**2)) < 0.003 * net.scale * len(net.outer)


@pytest.mark.parametrize(
    ("method", "activation", "options", "names"),
    [
        ("iid", "step", {}, ["iid-l2", "iid-step-sup"]),
        ("iid", "relu", {}, ["iid-l2", "iid-sup"]),
        ("iid", "relu2", {}, ["iid-l2", "iid-sup"]),
        ("grid", "step", {}, ["grid-step-l2"]),
        ("grid", "relu", {}, ["grid-l2", "grid-sup"]),
        ("grid", "relu2", {"rounded": True}, ["grid-rounded-l2"]),
        ("equal-weight", "relu", {}, ["equal-weight-l2"]),
        ("sparse", "relu", {}, ["sparse-relu-l2"]),
        ("sparse", "relu2", {}, ["sparse-relu2-l2", "sparse-paper-l2"]),
        ("sparse", "relu2", {"sparsity": 1}, ["sparse-relu2-l2"]),
        ("grid", "relu", {"cells": 10**6}, []),
        ("stratified", "relu", {}, []),
        ("iid", "sigmoid", {}, []),
    ],
)
def test_mean_errors_respect_the_bounds_that_apply(method, activation, options, names):
    nets = [numerics.network(spectrum(WAVES), activation, 60, method, seed, **options) for seed in range(8)]
    assert list(nets[0].bounds) == [f"ridge-{name}" for name in names]
    for name, bound in nets[0].bounds.items():
        assert np.mean([net.l2_error**2 if name.endswith("l2") else net.sup_error**2 for net in nets]) <= bound**2


def l2_error(function, method, terms, seeds):
    points = np.random.default_rng(0).uniform(-1, 1, (3000, int(spectrum(function).target.dimension)))
    truth = target_function(spectrum(function).target)(points)
    nets = (numerics.network(spectrum(function), "relu", terms, method, seed) for seed in range(seeds))
    return np.sqrt(np.mean([(truth - net(points)) ** 2 for net in nets]))


SLOPES = {
    WAVES: (0.48, 1.45, 1.05, 0.52, 1.97),
    GAUSSIAN: (0.52, 0.95, 0.95, 0.50, 1.30),
    GAUSSIAN3: (0.48, 0.78, 0.77, 0.54, 0.97),
}


@pytest.mark.parametrize(("function", "column"), [*product(SLOPES, range(5))])
@pytest.mark.sweep(one_in=18)
def test_errors_fall_at_the_expected_rates(function, column):
    method = ("iid", "stratified", "equal-weight", "sparse", "refit")[column]
    sizes, seeds = (
        ((16, 64, 256), 1) if method == "refit" else ((16, 64, 256, 1024, 4096), 3 if column in (1, 2) else 12)
    )
    seeds = 16 if (function, method) == (WAVES, "equal-weight") else seeds  # a few pieces carry all its error
    errors = [l2_error(function, method, terms, seeds) for terms in sizes]
    assert -np.polyfit(np.log(sizes), np.log(errors), 1)[0] >= SLOPES[function][column] - 0.1
    assert method != "refit" or errors[-1] <= {WAVES: 6.8e-5, GAUSSIAN: 1.6e-4}.get(function, 1e-3)


def test_the_measured_errors_are_the_errors():
    net = numerics.network(spectrum(WAVES), "relu", 64, "iid")
    x1, x2 = np.meshgrid(*[np.linspace(-1, 1, 801)] * 2)
    errors = np.abs(np.sin(3 * x1) * np.cos(x2) - net(x1, x2))
    assert (net.l2_error, net.sup_error) == pytest.approx((np.sqrt(np.mean(errors**2)), errors.max()), rel=0.01)


@pytest.mark.parametrize("method", SAMPLERS)
def test_the_seed_decides_the_network(method):
    first, again, other = (numerics.network(GAUSSIAN, "relu", 12, method, seed).thresholds for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_a_polynomial_is_its_own_taylor_part():
    net = numerics.network("1 + x*y - 2y", "relu2", 5, certify=True)
    assert net(0.5, 0.25) == 0.625 and net.scale == 0 and net.sup_enclosure[1] < 1e-9


def test_the_hilbert_curve_moves_one_cell_at_a_time():
    for dimension in (1, 2, 3):
        cells = np.array(list(product(range(8), repeat=dimension)))
        assert (np.abs(np.diff(cells[np.argsort(hilbert_index((cells + 0.5) / 8))], axis=0)).sum(axis=1) == 1).all()


def by_the_documented_formula(saved, x):
    arguments = -np.array(saved["thresholds"])
    for unit, coordinate, value in saved["inner"]:
        arguments[unit] += value * x[coordinate]
    units = np.maximum(arguments, 0) ** POWERS[saved["activation"]]
    curved = sum(value * x[row] * x[column] for row, column, value in saved["quadratic"])
    return saved["constant"] + np.dot(saved["linear"], x) + curved + saved["scale"] * np.dot(saved["outer"], units)


def test_a_file_of_format_1_opens_whole():
    path = DATA / "network-v1.json"
    net, saved = numerics.load_network(path), json.loads(path.read_text())
    assert net.to_dict() == saved
    assert pickle.loads(pickle.dumps(net))([0.3, -0.9]) == pytest.approx(by_the_documented_formula(saved, [0.3, -0.9]))


def test_the_command_saves_draws_and_reports(run, tmp_path):
    result = run(f"network {WAVES} --terms 32 --method iid -o", tmp_path / "net.json", "--plot", tmp_path / "net.png")
    assert result.status == 0 and "estimate" in result.out and "proved" not in result.out
    assert (tmp_path / "net.png").read_bytes().startswith(b"\x89PNG")
    built, loaded = numerics.network(WAVES, "relu", 32, "iid"), numerics.load_network(tmp_path / "net.json")
    assert loaded.to_dict() == built.to_dict() and loaded(np.ones((4, 3, 2))).shape == (4, 3)


@pytest.mark.parametrize(
    "damage",
    [
        {"version": 2},
        {"outer": [1, "x"]},
        {"inner": [[99, 0, 1]]},
        {"thresholds": []},
        {"activation": "tanh"},
        {"scale": None},
        {"scale": []},
        {"bounds": None},
        {"l2_error": "zz"},
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    saved = json.loads((DATA / "network-v1.json").read_text())
    (tmp_path / "net.json").write_text(json.dumps(saved | damage))
    with pytest.raises(InputError, match="cannot load"):
        numerics.load_network(tmp_path / "net.json")


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("cos(x) --domain 2..1", "lower end first"),
        ("cos(x+y+z) --domain 0..1,0..2", "one each"),
        ("cos(x) --polish --method iid", "belongs to refit"),
        ("cos(x) --terms 4,8 --certify", "one width"),
        ("cos(a*x)", "replace a"),
        ("sin(1e-9*x)", "frequencies"),
        ("1e400+cos(x)", "swamps"),
        ("cos(x) --activation rleu", "did you mean 'relu'"),
        ("cos(x) --method iid --sparsity 3", "belongs to sparse"),
        ("cos(x) --steepness 3", "belongs to sigmoid"),
        ("cos(x) --terms 0", "from 1"),
        ("cos(x+y+z) --plot x.png", "two dimensions"),
        ("prod(cos(x[i])) --dimension 10000 --terms 4096", "sparse"),
    ],
)
def test_bad_input_is_refused_with_a_hint(line, hint, run):
    result = run(f"network {line}")
    assert (result.status, result.out) == (2, "") and hint in result.err


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from Linux")
@pytest.mark.long
def test_ten_thousand_dimensions_fit_in_a_gibibyte():
    code = """
import numerics
net = numerics.network("exp(-sum(x[i]^2)/(2*d^2))", "relu2", 4096, "sparse", dimension=10000)
assert 0 < net.l2_error < min(net.bounds.values()) and net.inner.nnz <= 4096 * 64 and net.to_json()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout) < 2**20
