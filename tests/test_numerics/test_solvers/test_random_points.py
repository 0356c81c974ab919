"""Every point of the working range gets its right phase and right digits."""

import numpy as np
import pytest
from helpers import by_hand
from mpmath import mp, mpf

import derive
import numerics


def draw(model, count):
    generator = np.random.default_rng(2003)
    sigma = 10 ** generator.uniform(-1, 1, count)
    # Every third signal is weak, or the collapsed phase would hardly be met.
    signal = generator.uniform(0, 8, count) / np.where(np.arange(count) % 3, 1, 8)
    points = {
        "delta": 10 ** generator.uniform(-3, 3, count),
        "mu": signal * sigma,
        "sigma": sigma,
        "pi1": generator.uniform(0.01, 0.99, count),
        "tau": 10 ** generator.uniform(-3, 6, count),
    }
    return {name: values for name, values in points.items() if name in model.symbols}


@pytest.mark.parametrize("name", ["soft-svm", "hard-svm"])
def test_random_points_get_the_right_phase_and_digits(name, request):
    model = derive.load(name)
    points = draw(model, request.config.getoption("--points"))
    floats, proved = numerics.sweep(model, points), numerics.sweep(model, points, digits=40, certify=True)
    assert floats.phase.tolist() == proved.phase.tolist()
    assert set(proved.phase.tolist()) == {phase.name for phase in model.phases}
    for output in model.outputs:
        np.testing.assert_allclose(floats[output], proved[output].astype(float), rtol=5e-11, atol=1e-300)
    for index, row in enumerate(proved):
        delta, signal, pi1 = points["delta"][index], points["mu"][index] / points["sigma"][index], points["pi1"][index]
        if row.phase == "inseparable":
            assert delta > by_hand.threshold(signal, pi1)
        elif row.phase == "collapsed":
            assert by_hand.slope_at_zero(delta, signal, pi1) > 0
        else:
            with mp.workdps(80):
                exact = {key: mpf(value.p) / value.q for key, value in row.parameters.items()}
                assert max(map(abs, by_hand.residuals(row.values, **exact))) < 1e-30
        if index % 5 == 0 and row.status == "solved":  # alone, a point has no float root to start from
            with mp.workdps(40):
                assert abs(numerics.solve(model, row.parameters, 20)["error"] / row["error"] - 1) < 1e-21


@pytest.mark.parametrize(("signal", "pi1"), [(0, 0.6), (0.2, 0.3), (0.9, 0.98), (0.1, 0.01)])
def test_boundaries_agree_with_direct_optimisation(signal, pi1):
    data = {"mu": 2 * signal, "sigma": 2, "pi1": pi1}
    assert float(numerics.solve("svm-threshold", data)["delta_star"]) == pytest.approx(by_hand.threshold(signal, pi1))
    collapse = float(numerics.solve("svm-collapse", data)["delta_c"])
    assert (
        by_hand.slope_at_zero(0.999 * collapse, signal, pi1) < 0 < by_hand.slope_at_zero(1.001 * collapse, signal, pi1)
    )
