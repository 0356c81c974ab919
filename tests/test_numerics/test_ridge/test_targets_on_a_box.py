"""Targets with no spectrum on all of space, on any box."""

import math
import pickle

import numpy as np
import onnxruntime
import pytest
from helpers.usual_targets import FRANKE, IN_ONE_OR_TWO, IN_THREE
from scipy import integrate
from sklearn.neural_network import MLPRegressor

import numerics
from derive import InputError
from numerics.ridge.cube.representation import fits_to
from numerics.ridge.subject import read_subject


def points_in(net, count=20_000):
    ends = np.tile([-1.0, 1.0], (len(net.variables), 1)) if net.domain is None else net.domain
    return np.random.default_rng(5).uniform(*ends.T, (count, len(ends)))


def truth_of(target, net, points):
    return numerics.lambdify(target, net.variables)(*points.T)


def pytest_generate_tests(metafunc):
    if "usual" in metafunc.fixturenames:
        chosen = IN_ONE_OR_TWO[:: 1 if metafunc.config.getoption("--all-targets") else 11]
        metafunc.parametrize("usual", chosen, ids=lambda case: case[0][:30])


@pytest.mark.sweep(one_in=9)
@pytest.mark.long
def test_128_refitted_units_follow_a_usual_target_with_proof(usual):
    target, domain, share = usual
    net = numerics.network(target, terms=128, method="refit", domain=domain, certify=True)
    truth = truth_of(target, net, points := points_in(net))
    errors = net(points) - truth
    assert net.status == "solved" and net.units <= 128
    assert np.sqrt(np.mean(errors**2)) < share * truth.std()
    assert np.abs(errors).max() <= net.sup_enclosure[1] + 1e-14


@pytest.mark.parametrize(("target", "domain"), [case[:2] for case in IN_ONE_OR_TWO] + [(f, None) for f in IN_THREE])
@pytest.mark.sweep(one_in=12)
def test_every_usual_target_gives_a_network(target, domain):
    net = numerics.network(target, terms=8, method="refit", domain=domain)
    truth = truth_of(target, net, points := points_in(net, 2000))
    assert np.std(net(points) - truth) < truth.std()


@pytest.mark.parametrize("target", ["|x|", "max(x1, x2)", "|x1 - x2|"])
def test_a_kink_is_two_units_exactly(target):
    net = numerics.network(target, certify=True)
    assert net.units == 2 and net.sup_enclosure[1] < 1e-11


@pytest.mark.parametrize(
    ("target", "order", "slope"),
    [
        ("x^3", 2, lambda x: 6 * x),
        ("exp(2x)", 3, lambda x: 8 * math.exp(2 * x)),
        ("log(2+x)", 1, lambda x: 1 / (2 + x)),
        ("1/(1+25x^2)", 2, lambda x: 50 * (75 * x * x - 1) / (1 + 25 * x * x) ** 3),
    ],
)
def test_a_ridge_terms_mass_is_the_integral_of_its_derivative(target, order, slope):
    expected = integrate.quad(lambda x: abs(slope(x)), -1, 1, points=[-(75**-0.5), 0, 75**-0.5])[0]
    assert float(numerics.barron(target, on_cube=True).mass[order].value) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("target", "domain", "norm", "residual"),
    [
        ("exp(x)", None, 4.25, 4e-7),
        ("tanh(x)", None, 0.942, 4e-7),
        ("log(2+x)", None, 1.47, 4e-7),
        ("1/(1+x1^2+x2^2)", None, 6.07, 2e-7),
        (FRANKE, "0..1", 43.35, 1e-6),
    ],
    ids=lambda value: str(value)[:12],
)
@pytest.mark.long
def test_fitted_waves_have_a_small_norm_and_residual(target, domain, norm, residual):
    found = fits_to(read_subject(target, None, domain).on_cube.expression, 2)[-1]
    assert norm / 2 < found.norm <= norm and 0 < found.residual <= residual


@pytest.mark.parametrize(
    ("target", "activation"),
    [*(("x1^3 + |x2 - 1/3|^3 + x1*x2", name) for name in ("step", "relu", "relu2")), ("exp(x1*x2)", "relu2")],
)
def test_draws_from_a_representation_on_a_box_converge_within_their_bound(target, activation):
    net = numerics.network(target, activation, 4000, "iid", domain="0..1,-1..1/2")
    errors = net(points := points_in(net, 2000)) - truth_of(target, net, points)
    assert np.sqrt(np.mean(errors**2)) < 2 * net.bounds["ridge-iid-l2"] < 0.6


@pytest.mark.parametrize(
    ("target", "point"),
    [
        ("1/x", "x = 0"),
        ("x/x", "x = 0"),
        ("x1 + x2/x2", "x2 = 0"),
        ("tan(2x)", "0.785398"),
        ("log(|x - 1/pi|)", "0.318309"),
        ("piecewise(1/x, x > 0, 0)", "x = 0"),
        ("sqrt(x1*x2)", "x1 = -1, x2 = 1"),
    ],
)
def test_a_target_that_does_not_exist_is_refused_with_a_point(target, point):
    with pytest.raises(InputError, match=point):
        numerics.network(target)


def test_a_refusal_on_all_of_space_points_to_the_cube(run):
    assert "--on-cube" in run("barron exp(x)").err
    assert run("barron x^3 --on-cube --json").json()["mass"]["2"]["exact"] == "6"


@pytest.mark.parametrize(
    "function", [lambda x, y: math.exp(x) * y, lambda p: np.exp(p[:, 0]) * p[:, 1], lambda p: np.exp(p[0]) * p[1]]
)
def test_a_python_function_may_take_its_points_in_any_usual_way(function):
    net = numerics.network(function, terms=16, dimension=2, domain=(0, 1))
    assert net(0.5, 0.25) == pytest.approx(math.exp(0.5) / 4, abs=0.005)


def test_a_function_that_mixes_up_many_points_is_called_with_one_at_a_time():
    net = numerics.network(lambda x, y: x + np.max([x, y]), terms=8, dimension=2)
    assert net(-0.5, -0.5) == pytest.approx(-1, abs=0.02)


@pytest.mark.long
def test_a_jump_is_told_from_a_steep_continuous_slope_at_any_size():
    assert numerics.barron("|x|^1.2", on_cube=True).barron_norm[1].value < 10
    assert numerics.barron("exp(x) + |x - 50|", domain="0..100").mass[3].value == math.inf


def test_a_table_of_widths_prints_no_digit_that_was_rounded_away():
    row = numerics.error_against_width("exp(x)", [8], seeds=1).to_dict()["rows"][0]
    assert abs(float(row["l2_error"]) - 0.04500755) < float(row["l2_stderr"])  # by quadrature


def test_polishing_lowers_the_error_within_the_constraints():
    before, after = (numerics.network("log(3+x1)*x2", terms=12, method="refit", polish=p) for p in (False, True))
    assert after.l2_error < 0.95 * before.l2_error
    assert (
        abs(after.inner).sum(axis=1) == pytest.approx(1) and 0 <= after.thresholds.min() <= after.thresholds.max() <= 1
    )
    assert np.abs(after.outer).sum() <= 1 and after.scale == before.scale


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
def test_the_error_of_a_perceptron_is_proved_on_its_own_box(activation):
    x = np.random.default_rng(0).uniform(0, 2, (200, 2))
    model = MLPRegressor(hidden_layer_sizes=(10,), activation=activation, solver="lbfgs", random_state=0)
    model.fit(x, np.abs(x[:, 0] - 1) * x[:, 1])
    grid = np.stack(np.meshgrid(*[np.linspace(0, 2, 401)] * 2), -1).reshape(-1, 2)
    found = np.abs(model.predict(grid) - np.abs(grid[:, 0] - 1) * grid[:, 1]).max()
    lower, upper = numerics.sup_error("|x1 - 1|*x2", model, "0..2")
    assert 0.98 * lower <= found <= upper <= 1.01 * lower


@pytest.mark.parametrize("activation", ["step", "sigmoid", "relu", "relu2"])
def test_a_network_on_a_box_is_the_same_from_json_onnx_and_pickle(activation, tmp_path):
    net = numerics.network("x1^3 + x1*x2", activation, 16, domain="0..2,1..3")
    net.save(tmp_path / "net.json")
    net.to_onnx(tmp_path / "net.onnx")
    values = net(points := points_in(net, 50))
    assert (numerics.load_network(tmp_path / "net.json")(points) == values).all()
    assert (pickle.loads(pickle.dumps(net))(points) == values).all()
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    assert session.run(None, {"inputs": points})[0] == pytest.approx(values, abs=1e-12)


@pytest.mark.long
def test_error_against_width_has_the_rates_the_true_counts_and_a_plot(run, tmp_path):
    line = "network sin(3*x1)*cos(x2) --terms 16,64,1024 --method iid,grid --seeds 10 --json --plot"
    found = run(line, tmp_path / "widths.png").json()
    assert float(found["slopes"]["iid"]) == pytest.approx(-0.5, abs=0.15) and float(found["slopes"]["grid"]) < -0.8
    assert [row["units"] for row in found["rows"] if row["terms"] == 64] == [64, 68]
    assert all(float(row["l2_error"]) < float(row["l2_bound"]) for row in found["rows"])
    assert (tmp_path / "widths.png").stat().st_size > 5000
