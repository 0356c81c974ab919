"""Proved optima and boundaries of random formulas agree with NumPy, and with zeros that are known by construction."""

import random

import numpy as np
import pytest
from helpers.two_phases import two_phases

import numerics
from numerics.search import optimum, phase_changes
from numerics.search.best_on_a_line import best_by_scan


@pytest.mark.parametrize("seed", range(12))
def test_no_point_of_a_fine_grid_beats_a_proved_optimum(seed, typed, monkeypatch):
    monkeypatch.setattr(optimum, "best_on_interval", best_by_scan)  # which misses the narrower dips
    draws = random.Random(seed)
    dips = [(round(draws.uniform(1, 3), 3), 10 ** draws.randint(0, 7), round(draws.uniform(0, 10), 3)) for _ in "abc"]
    frequency = draws.randint(1, 4)
    sign = draws.choice((1, -1))
    text = f"9 + sin({frequency}*x)/2" + "".join(f" - {a}/(1 + {b}*(x - {c})^2)" for a, b, c in dips)
    model = typed(f'[parameters]\nx = "(0, inf)"\n[outputs]\nf = "{sign}*({text})"')
    best = numerics.optimize(model, {"x": "1..9"}, 10, certify=True, **{"minimize" if sign > 0 else "maximize": "f"})
    assert best.best == "proved", best.message
    assert numerics.check(best)
    x = np.linspace(1, 9, 800_001)
    costs = 9 + np.sin(frequency * x) / 2 - sum(a / (1 + b * (x - c) ** 2) for a, b, c in dips)
    assert costs.min() - 1e-3 < sign * best["f"] <= costs.min() + 1e-9
    assert best["x"] == pytest.approx(x[costs.argmin()], abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_a_complete_list_has_every_zero_of_the_margin(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(phase_changes._PhaseLine, "_looking_closer", lambda self, scanned: [])
    draws = random.Random(seed)
    zeros = [round(draws.uniform(0.5, 3.5), 7) for _ in "ab"]
    zeros += [round(zeros[0] + draws.uniform(1, 9) / 10 ** draws.randint(2, 6), 7)]
    model = two_phases(tmp_path, "*".join(f"(x - {zero})" for zero in zeros))
    found = numerics.boundary(model, "x", {"x": "1..3"}, 10, certify=True)
    assert found[0].complete, found[0].message
    assert numerics.check(found)
    inside = sorted(zero for zero in zeros if 1 < zero < 3)
    assert [float(change.value) for change in found[0].boundaries] == pytest.approx(inside, abs=1e-9)
