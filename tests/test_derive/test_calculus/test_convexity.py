"""A cost is accepted only if it is shown to be convex, and a refusal names a point where it is not."""

import pytest

import derive
import numerics


def test_the_complementary_log_log_loss_is_convex_and_agrees_with_real_fits():
    cloglog = derive.scalarize(derive.Estimator("-log(1 - exp(-exp(t)))", "w^2/2"))
    run = numerics.simulate(cloglog, {"delta": 2, "mu": 1}, features=400)
    assert float(run["error"].theory) == pytest.approx(0.2154660649, abs=1e-9)
    assert all(abs(value.mean - value.theory) < 4 * value.stderr for value in run.values.values())


@pytest.mark.parametrize("loss", ["-log(2 - exp(-exp(t)))", "log(1 - exp(-exp(t)))", "-log(Phi(t - 3) + Phi(t + 3))"])
def test_a_loss_that_only_looks_like_the_complementary_log_log_is_refused_with_a_point(loss):
    with pytest.raises(derive.InputError, match="curves downwards at t = "):
        derive.scalarize(derive.Estimator(loss, "w^2/2"))


@pytest.mark.parametrize("loss", ["t^2/2 + cos(t)/2", "t^2/2 + exp(-t^2)/4", "t*erf(t) + t^2/4", "t^2/2 + a*sin(t)"])
def test_a_loss_is_shown_to_be_convex_on_balls(loss):
    data = {"kind": "linear", "noise": "normal(0, 1)"}
    assert derive.scalarize(derive.Estimator(loss, "w^2", data, parameters={"a": "(0, 1/2)"})).unknowns


@pytest.mark.parametrize(
    ("loss", "point"),
    [
        ("-log(1/2 + atan(t)/pi)", "t = -1"),
        ("t^2/2 + exp(-100*(t - 33.3)^2)/10", "t = 68255/2048"),
        ("t^2/2 - softplus(t/30 - 30)^4", "t = "),
    ],
)
def test_a_loss_that_is_not_convex_is_refused_with_a_point(loss, point):
    with pytest.raises(derive.InputError, match=f"curves downwards at {point}"):
        derive.scalarize(derive.Estimator(loss=loss, penalty="w^2"))


def test_a_dent_far_from_the_origin_is_not_convex():
    with pytest.raises(derive.InputError, match="not convex"):
        derive.scalarize(derive.Estimator(loss="t^2/2 + 5*phi(t - 70)", penalty="w^2"))


def on_a_mixture(run_on, **estimator):
    tables = {"estimator": {"penalty": "w^2/2"} | estimator, "data": {"kind": "mixture"}}
    return run_on(tables, "solve m.toml delta=1 mu=2 --digits 6 --json")


@pytest.mark.parametrize(
    "estimator",
    [
        {"loss": "(1 - t)^2 + piecewise(5*norm(w), norm(w) < 0.1, 0.5)"},
        {"loss": "(1 - t)^2 + piecewise(0, norm(w) < 0.1, 1)"},
        {"loss": "(1 - t)^2 + sign(norm(w))"},
        {"loss": "max(0, 1 - t + piecewise(5*norm(w), norm(w) < 0.1, 0.5))"},
        {"loss": "(1 - t)^2", "outer": "piecewise(10*L, L < 0.1, L + 0.9)"},
        {"loss": "(1 - t)^2", "outer": "piecewise(L, L < 0.1, L + 5)"},
        {"loss": "(1 - t)^2", "outer": "L + 5*step(L)"},
    ],
)
def test_a_cost_that_jumps_or_bends_down_in_the_norm_or_the_total_is_refused(run_on, estimator):
    """Zero weights are a local optimum of the first, with the cost 1, but the ridge fit costs 2/3."""
    refusal = on_a_mixture(run_on, **estimator)
    assert refusal.status == 2
    assert "convex" in refusal.err


@pytest.mark.parametrize(
    ("key", "in_pieces", "piece_at_the_fit"),
    [
        ("loss", "(1 - t)^2 + piecewise(0, norm(w) < 0.1, norm(w) - 0.1)", "(1 - t)^2 + norm(w) - 0.1"),
        ("outer", "piecewise(L, L < 1, 2*L - 1)", "L"),
    ],
)
def test_convex_pieces_in_the_norm_or_the_total_are_solved(run_on, key, in_pieces, piece_at_the_fit):
    """The fit lies inside one piece, so that piece alone has the same optimum."""
    whole = on_a_mixture(run_on, **{"loss": "(1 - t)^2", key: in_pieces}).json()["values"]
    piece = on_a_mixture(run_on, **{"loss": "(1 - t)^2", key: piece_at_the_fit}).json()["values"]
    assert whole["objective"] == piece["objective"]
