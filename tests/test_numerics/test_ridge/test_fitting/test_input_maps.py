"""Far values and skewed inputs, and all that must honour a network's maps."""

import json
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers.paths import DATA
from sklearn.ensemble import HistGradientBoostingRegressor

import numerics
from derive import InputError


def draw(rows, generator):
    x = generator.uniform(-1, 1, (rows, 4))
    x[:, 0] = generator.normal(size=rows)
    return x, np.tanh(1.5 * x[:, 0]) + np.abs(x[:, 1] - x[:, 2])


def errors(x, y, new, truth):
    models = numerics.NetworkRegressor(), HistGradientBoostingRegressor(random_state=0)
    return [np.mean((model.fit(x, y).predict(new) - truth) ** 2) for model in models]


@pytest.mark.parametrize(("seed", "far"), [(0, 999), (1, -9999), (2, 30), (3, 1e30)])
def test_one_far_cell_leaves_the_error_below_boostings(seed, far):
    generator = np.random.default_rng(seed)
    (x, y), (new, truth) = draw(300, generator), draw(2000, generator)
    x[7, seed % 3] = far
    ours, boosted = errors(x, y + 0.1 * generator.normal(size=300), new, truth)
    assert ours < boosted


@pytest.mark.parametrize(
    "skew", [np.exp, lambda z: 1e4 * np.exp(3 * z), lambda z: 50 - np.exp(2 * z), lambda z: np.sinh(3 * z)]
)
def test_a_skewed_input_leaves_the_error_below_boostings(skew):
    generator = np.random.default_rng(0)
    (x, y), (new, truth) = draw(300, generator), draw(2000, generator)
    x[:, 0], new[:, 0] = skew(x[:, 0]), skew(new[:, 0])
    ours, boosted = errors(x, y + 0.1 * generator.normal(size=300), new, truth)
    assert ours < boosted


def test_each_input_gets_the_map_that_suits_it():
    generator = np.random.default_rng(0)
    x = generator.lognormal(sigma=1.5, size=(300, 2))
    net = numerics.NetworkRegressor().fit(x, x[:, 0] / 5 + np.log(x[:, 1]) + 0.1 * generator.normal(size=300)).network_
    assert [curve is not None for curve in net.maps] == [False, True]
    assert net.held_out_error < 0.05


@pytest.fixture(scope="module")
def skewed():
    generator = np.random.default_rng(0)
    x, y = draw(150, generator)
    x[:, 0] = np.exp(2 * x[:, 0])
    x[0, 1] = 999
    return x, y, numerics.NetworkRegressor("relu2").fit(x, y).network_


def test_predictions_far_outside_the_data_stay_bounded(skewed):
    _, y, net = skewed
    far = np.random.default_rng(1).choice([-1.0, 1.0], (50, 4))
    assert (net(1e12 * far) == net(1e300 * far)).all()
    assert np.abs(net(1e12 * far) - y.mean()).max() < 3 * np.ptp(y)


def through_onnx(net, points, path, dtype):
    net.to_onnx(path, dtype)
    return onnxruntime.InferenceSession(path).run(None, {"inputs": points.astype(dtype)})[0]


def test_json_onnx_and_pickle_keep_the_maps(skewed, tmp_path):
    x, _, net = skewed
    points = np.vstack([x, -3 * x, 1e6 * x])
    net.save(tmp_path / "net.json")
    assert net.maps[0] is not None and net.to_dict()["version"] == 3
    assert (numerics.load_network(tmp_path / "net.json")(points) == net(points)).all()
    assert (pickle.loads(pickle.dumps(net))(points) == net(points)).all()
    assert through_onnx(net, points, tmp_path / "a.onnx", "float64") == pytest.approx(net(points), abs=1e-11)
    assert through_onnx(net, points, tmp_path / "a.onnx", "float32") == pytest.approx(net(points), abs=1e-4)


def test_onnx_gives_a_classifiers_probability(tmp_path):
    x = np.linspace(0, 1, 40)[:, None]
    model = numerics.NetworkClassifier(alpha=0.02).fit(x, x[:, 0] > 0.4)
    assert through_onnx(model.network_, x, tmp_path / "a.onnx", "float64") == pytest.approx(
        model.predict_proba(x)[:, 1]
    )


@pytest.mark.parametrize(("offset", "level", "hint"), [(1.7e9, 0, "'time'"), (0, 1.7e9, "predictions")])
def test_float32_is_refused_where_it_would_lose_the_data(tmp_path, offset, level, hint):
    table = pd.DataFrame({"time": offset + np.arange(0, 600, 10), "y": level + np.abs(np.arange(60) - 20.0)})
    net = numerics.fit(table, "y", lambda_=0.01)
    with pytest.raises(InputError, match=f"float32 is too coarse for .*{hint}"):
        net.to_onnx(tmp_path / "a.onnx", "float32")
    assert not list(tmp_path.iterdir())
    times = table[["time"]].to_numpy()
    assert through_onnx(net, times, tmp_path / "a.onnx", "float64") == pytest.approx(net(times), abs=1e-5)


def test_the_sup_error_is_proved_where_the_maps_are_straight_and_refused_elsewhere(skewed):
    x = np.linspace(0, 4, 50)[:, None]
    net = numerics.NetworkRegressor(alpha=0.01).fit(x, np.abs(x[:, 0] - 1)).network_
    for domain, (start, end) in ((None, (0, 4)), ("-1..5", (-1, 5))):
        grid = np.linspace(start, end, 6001)
        lower, upper = numerics.sup_error("|x - 1|", net, domain)
        assert lower * 0.99 <= np.abs(net(grid) - np.abs(grid - 1)).max() <= upper
    with pytest.raises(InputError, match="held constant"):
        numerics.sup_error("|x - 1|", net, "0..5.001")
    with pytest.raises(InputError, match="curved map"):
        numerics.sup_error("x1", skewed[2])


def test_the_stored_network_of_version_3_is_the_documented_formula():
    saved = json.loads((DATA / "network-v3.json").read_text())
    table = pd.DataFrame({"income": [900, 2e4, 1e9], "age": [30, 999, -50], "region": ["north", "south", "north"]})
    raw = np.column_stack([table["income"], table["age"], table["region"] == "north", table["region"] == "south"])
    x = np.array(
        [
            np.interp(values, *np.transpose(curve)) if curve else np.clip(2 * (values - lo) / (hi - lo) - 1, *reach)
            for values, curve, (lo, hi), reach in zip(
                raw.T, saved["maps"], saved["domain"], saved["reach"], strict=True
            )
        ]
    )
    arguments = np.zeros((saved["units"], 3)) - np.array(saved["thresholds"])[:, None]
    for unit, axis, value in saved["inner"]:
        arguments[unit] += value * x[axis]
    expected = saved["constant"] + saved["linear"] @ x + saved["scale"] * (saved["outer"] @ np.maximum(arguments, 0))
    assert saved["maps"][0] and saved["units"]
    assert numerics.predict(DATA / "network-v3.json", table) == pytest.approx(expected)


def test_a_fit_of_version_2_still_extrapolates_without_bound():
    net = numerics.load_network(DATA / "network-v2-fitted.json")
    table = pd.DataFrame({"dose": [49.995, 49.995 + 49.725e3], "Weight kg": 82.05})
    assert numerics.predict(net, table) == pytest.approx([2.478789887030873, 2.478789887030873 + 3411.037839887246])
    assert "mean squared error" in net.to_text()


@pytest.mark.parametrize(
    "damage", [{"version": 2}, {"reach": 1.5}, {"maps": [[[2, 0], [1, 1]], None, None, None]}, {"columns": []}]
)
def test_a_damaged_network_of_version_3_is_refused(damage, tmp_path):
    (tmp_path / "net.json").write_text(json.dumps(json.loads((DATA / "network-v3.json").read_text()) | damage))
    with pytest.raises(InputError, match="cannot load"):
        numerics.load_network(tmp_path / "net.json")
