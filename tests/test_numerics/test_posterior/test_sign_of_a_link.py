"""The least error does not depend on whether a link rises or falls."""

import pytest

import numerics


@pytest.mark.parametrize("link", ["Phi(beta*u)", "1/10 + 4/5*Phi(beta*u)"])
def test_a_falling_link_has_the_proved_error_of_its_mirror_image(typed, link):
    model = typed(f'[bayes]\n[data]\nkind = "teacher"\nlink = "{link}"\n[parameters]\nbeta = "(-inf, inf)"')
    falling = numerics.solve(model, {"delta": 2, "beta": -2}, digits=6, certify=True)["error"]
    rising = numerics.solve(model, {"delta": 2, "beta": 2}, digits=6)["error"]
    assert float(falling) == pytest.approx(float(rising), rel=1e-5)
