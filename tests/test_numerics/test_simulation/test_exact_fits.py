"""A simulated fit that interpolates has no residual, though the solver only comes close to it."""

import pytest

import numerics


def test_no_sample_is_missed_where_the_square_root_of_the_loss_interpolates(typed):
    model = typed(
        '[estimator]\nloss = "t^2"\nouter = "sqrt(L)"\npenalty = "w^2/40"\n'
        '[data]\nkind = "linear"\nnoise = "normal(0, 1)"\n[outputs]\nmissed = "E[step(abs(t))]"'
    )
    missed = numerics.simulate(model, {"delta": 0.3}, features=40, trials=3).values["missed"]
    assert (missed.theory, missed.mean) == (0, 0)


def test_the_margins_on_the_edge_of_a_squared_hinge_are_no_violations(typed):
    model = typed(
        '[estimator]\nloss = "max(0, 1 - t)^2"\nouter = "sqrt(L)"\npenalty = "w^2/40"\n'
        '[data]\nkind = "mixture"\n[outputs]\ninside = "E[step(1 - t)]"'
    )
    inside = numerics.simulate(model, {"delta": 0.3, "mu": 1}, features=40, trials=3).values["inside"]
    assert inside.mean == pytest.approx(inside.theory, abs=1e-9)
