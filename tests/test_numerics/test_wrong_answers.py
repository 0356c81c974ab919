"""Inputs on which a release gave a wrong answer, run as a user would. Each test says where its right value is from."""

import json
import sys

import pytest

NOISELESS = {"kind": "linear", "noise": "point(0)"}
NOISY = {"kind": "linear", "noise": "normal(0, 1)"}
SHRINKING_TUBE = {
    "estimator": {"subject_to": "-1 <= t <= 1", "penalty": "w^2/2"},
    "data": {"kind": "linear", "noise": "normal(0, 3/delta)"},
}
POSITIVE_COUNTS = {
    "estimator": {"loss": "t^2/2", "constraint": "w >= 0"},
    "data": NOISELESS | {"signal": "poisson(0.1)"},
}
HALF_UNSEEN = {
    "estimator": {"loss": "t^2/2", "penalty": "w^2/2"},
    "data": NOISY | {"covariance": "0.5*point(0) + 0.5*point(1)"},
    "outputs": {"selected": "E[step(|w|)]"},
}
RIDGE = {"estimator": {"loss": "t^2/2", "penalty": "w^2/2"}, "data": NOISY}
DOSES = "dose,effect\n0,0.1\n10,0\n20,0.2\n30,1.1\n40,1.9\n50,3.1\n60,4\n70,4.9\n"


def as_toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {as_toml(entry)}" for key, entry in value.items()) + " }"
    return json.dumps(value)


@pytest.fixture
def on(run, tmp_path, monkeypatch):
    """Run a command beside m.toml, which has these tables."""
    monkeypatch.chdir(tmp_path)

    def on(tables, line, *more):
        (tmp_path / "m.toml").write_text("".join(f"{name} = {as_toml(table)}\n" for name, table in tables.items()))
        return run(line, *more)

    return on


def formula_in(name, formula):
    return {"parameters": {name: "(0, inf)"}, "outputs": {"f": formula}}


def test_delta_inside_a_law_keeps_its_value(on):
    """Quadratic programs with 150 features are feasible, and have the mse 0.202 ± 0.006."""
    assert on(SHRINKING_TUBE, "solve m.toml delta=10 --digits 6 --json").json()["values"]["mse"] == "0.196081"


@pytest.mark.long
def test_a_claim_is_not_refuted_by_a_false_threshold(on):
    assert on(SHRINKING_TUBE, "verify m.toml", "mse < 1", "delta=9..11").status == 0


@pytest.mark.parametrize(
    ("tables", "threshold"),
    [
        (POSITIVE_COUNTS, 0.547581),
        (
            {
                "estimator": {"loss": "t^2/2", "penalty": "max(0, -w)^2"},
                "data": NOISELESS | {"signal": "[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3]"},
            },
            0.6,
        ),
        (
            {
                "estimator": {"loss": "t^2/2", "constraint": "0 <= w <= 1"},
                "data": NOISELESS | {"signal": "point(min(1, max(0, Lambda - 1)))", "covariance": "uniform(0.5, 2.5)"},
            },
            0.75,
        ),
    ],
)
def test_atoms_on_an_edge_count_whatever_law_has_them(on, tables, threshold):
    """The threshold is 1 less half the share of weights on an edge (Donoho and Tanner)."""
    (found,) = on(tables, "boundary m.toml --for delta --digits 6 --json").json()["rows"][0]["boundaries"]
    assert float(found["value"]) == threshold
    solution = on(tables, "solve m.toml delta=0.8 --certify --json").json()
    assert (solution["phase"], solution["values"]["mse"]) == ("recovered", "0")


def test_recovery_of_counts_is_proved(on):
    assert on(POSITIVE_COUNTS, "verify m.toml", "mse == 0", "delta=0.7..0.9").status == 0


def test_basis_pursuit_of_counts_has_donoho_and_tanners_threshold(on):
    """At the share 1 - exp(-0.1) it is 0.3180821606, by mpmath."""
    tables = POSITIVE_COUNTS | {"estimator": {"subject_to": "t == 0", "penalty": "|w|"}}
    assert "0.318082" in on(tables, "table m.toml delta=2 --columns delta_r,mse").out


def test_a_feature_that_is_always_zero_has_the_weight_zero(on):
    solution = on(HALF_UNSEEN, "solve m.toml delta=2 --certify --digits 6 --json").json()
    assert solution["values"]["selected"] == "0.500000"
    assert on(HALF_UNSEEN, "verify m.toml", "selected > 0.9", "delta=1..3").status == 1


@pytest.mark.parametrize(
    ("data", "share"),
    [
        (NOISY | {"covariance": "0.5*point(a^2) + 0.5*point(1)"}, "0.500000"),
        (NOISY | {"noise": "normal(0, |a|)", "signal": "point(0)"}, "0"),
        (NOISELESS | {"signal": "point(a)"}, "0"),
    ],
)
def test_a_variance_that_vanishes_inside_a_domain_leaves_an_atom(on, data, share):
    """At a = 0, half of the features are 0, or every response is. Ridge gives those the weight 0."""
    tables = HALF_UNSEEN | {"data": data, "parameters": {"a": "(-inf, inf)"}}
    for value, expected in ((0, share), (1, "1.00000")):
        assert on(tables, f"solve m.toml delta=2 a={value} --digits 6 --json").json()["values"]["selected"] == expected
    assert on(tables, "verify m.toml --timeout 5", "selected > 0.99", "delta=2", "a=-1..1").status in (1, 3)


def test_a_jump_that_moves_with_the_vanishing_parameter_has_no_limit_by_substitution(on):
    """A share 1/delta of the residuals is 0 at every small lambda, so the limit is 1/2 and not 0."""
    tables = {
        "estimator": {"loss": "|t|", "penalty": "lambda/2*w^2"},
        "data": NOISY,
        "parameters": {"lambda": "(0, inf)"},
        "outputs": {"near": "E[step(lambda - |t|)]"},
    }
    assert on(tables, "solve m.toml delta=2 lambda=0+ --digits 6 --json").json()["values"]["near"] is None


def test_a_mean_that_is_infinite_on_the_way_has_an_infinite_limit(on):
    tables = {
        "estimator": {"loss": "t^2/2", "penalty": "lambda/2*w^2"},
        "data": {"kind": "linear", "noise": "student(3, 0, 1)"},
        "parameters": {"lambda": "(0, inf)"},
        "outputs": {"m4": "E[t^4]"},
    }
    assert on(tables, "solve m.toml delta=0.5 lambda=0+ --digits 6 --json").json()["values"]["m4"] == "inf"


def at_zero(on, loss, penalty, data, output, delta):
    tables = {
        "estimator": {"loss": loss, "penalty": penalty},
        "data": data,
        "parameters": {"a": "(0, 1)"},
        "outputs": {"f": output},
    }
    values = on(tables, f"solve m.toml delta={delta} a=0+ --digits 6 --json").json()["values"]
    assert values["mse"] is not None
    return values["f"]


@pytest.mark.parametrize(
    ("loss", "penalty", "data", "output", "delta"),
    [
        ("|t|", "a*w^2", NOISY | {"noise": "laplace(0, 2)"}, "E[exp(t)]", 0.5),
        ("t^2", "a*w^2", NOISELESS | {"signal": "point(1)"}, "E[1/w^2]", 2),
        ("t^2", "a*w^2", NOISELESS | {"signal": "point(1)"}, "E[sqrt(w)]", 2),
        ("|t|", "w^2", NOISY | {"signal": "normal(1, a)"}, "E[1/w0^2]", 2),
        ("|t|", "a*w^2", NOISY, "E[a/w^2]", 2),
    ],
)
def test_a_mean_with_no_finite_value_on_the_way_has_no_finite_limit(on, loss, penalty, data, output, delta):
    """At every a > 0 the residuals have the tail exp(-t/2), or the weights have a normal part."""
    assert at_zero(on, loss, penalty, data, output, delta) is None


@pytest.mark.parametrize("output", ["min(1, E[t^4])", "1/(1 + E[t^4])"])
def test_a_bounded_function_does_not_hide_an_infinite_mean(on, output):
    """The mean is infinite at every a > 0, so the limit is not the value at the interpolating fit."""
    assert at_zero(on, "|t|", "a*w^2", NOISY | {"noise": "student(3, 0, 1)"}, output, 0.5) is None


def test_a_pole_can_outweigh_a_vanishing_factor(on):
    """The mean is 1/10^6 at every a."""
    data = NOISY | {"covariance": "uniform(a, 1)"}
    assert at_zero(on, "|t|", "w^2", data, "E[a/Lambda^2]/10^6", 2) is None


@pytest.mark.parametrize("output", ["step(1 - m)", "E[step(w0 - m)]", "piecewise(1, E[w] < 1, 0)"])
def test_the_limiting_fit_may_lie_on_a_jump(on, output):
    """Any ridge shrinks m below 1, so each output is 1 on the way, and 0 with no penalty."""
    assert at_zero(on, "|t|", "a*w^2/10^8", NOISY | {"signal": "point(1)"}, output, 2) is None


@pytest.mark.parametrize(
    ("output", "delta", "limit"), [("E[exp(t)]", 2, "1.28403"), ("E[1/(1 + t^2)]", 0.5, "1.00000")]
)
def test_a_mean_that_is_continuous_keeps_its_limit(on, output, delta, limit):
    """The residuals of least squares are normal with the variance 1 - 1/delta, or are 0."""
    assert at_zero(on, "t^2", "a*w^2", NOISY, output, delta) == limit


def test_a_vanishing_share_of_vanishing_eigenvalues_still_counts(on):
    """Least squares has the mse E[1/Lambda]/(delta - 1), which is 2 - a here."""
    tables = {
        "estimator": {"loss": "t^2/2"},
        "data": NOISY | {"covariance": "(1 - a)*point(1) + a*point(a)"},
        "parameters": {"a": "(0, 1)"},
    }
    assert on(tables, "solve m.toml delta=2 a=0+ --digits 6 --json").json()["values"]["mse"] == "2.00000"


def test_ridgeless_regression_diverges_at_the_threshold_of_interpolation(run):
    """The mse is about 1/(8·sqrt(lambda)) there."""
    assert run("solve ridge-regression delta=1 lambda=0+ sigma=0.5 --digits 6 --json").json()["values"]["mse"] == "inf"


def test_an_intercept_that_zero_weights_leave_free_is_undefined(on):
    """The cost is flat for intercepts in [-1, 1], and fits with 160 features end at 1 or -1."""
    tables = {
        "estimator": {"loss": "max(0, 1 - t + norm(w))", "penalty": "w^2/2", "intercept": True},
        "data": {"kind": "teacher", "link": "Phi(u)"},
        "outputs": {"size": "E[t^2]", "train": "E[step(-t)]"},
    }
    values = on(tables, "solve m.toml delta=5 --certify --digits 6 --json").json()["values"]
    assert [values[name] for name in ("bias", "size", "train", "error0", "error1")] == [None] * 5
    assert (values["error"], values["objective"]) == ("0.500000", "5.00000")


@pytest.mark.parametrize(
    ("loss", "rest", "values"),
    [
        ("1 - t", {"data": {"kind": "mixture"}, "definitions": {"pi1": "1/2"}}, "mu=1"),
        ("1 - t", {"data": {"kind": "mixture"}}, "mu=1 pi1=0.7"),
        ("-t", {"data": {"kind": "teacher", "link": "Phi(u)"}}, ""),
    ],
)
def test_a_linear_loss_has_no_best_intercept(on, loss, rest, values):
    tables = {"estimator": {"loss": loss, "penalty": "w^2/2", "intercept": True}} | rest
    assert on(tables, f"solve m.toml delta=2 {values} --certify").status == 1


def test_zero_weights_inside_a_constraint_have_covers_threshold(on):
    tables = {
        "estimator": {"loss": "max(0, -t)^2", "constraint": "w >= -1"},
        "data": {"kind": "teacher", "link": "1/2"},
    }
    (found,) = on(tables, "boundary m.toml --for delta --digits 6 --json").json()["rows"][0]["boundaries"]
    assert (found["value"], found["below"], found["above"]) == ("2.00000", "underdetermined", "collapsed")
    assert on(tables, "solve m.toml delta=1.5").status == 1


def test_a_theorem_knows_where_an_atom_lands_on_a_kink(on):
    tables = {
        "estimator": {"subject_to": "t == 0", "penalty": "|w|"},
        "data": NOISELESS | {"signal": "0.9*point(a) + 0.1*normal(0, 1)"},
        "parameters": {"a": "(-inf, inf)"},
    }
    assert "delta_r = 1." not in on(tables, "show m.toml a=0 --theorem").out
    general = " ".join(on(tables, "show m.toml --theorem").out.split())
    assert "delta_r = 1." in general and "a != 0" in general
    assert "0.328794" in on(tables, "table m.toml a=0 delta=0.5 --columns delta_r").out  # Donoho and Tanner's


@pytest.mark.parametrize(("domain", "is_best"), [("(-inf, inf)", False), ("(0, inf)", True)])
def test_a_best_value_needs_the_sign_of_every_factor(on, domain, is_best):
    """The bias is (c - 1)²/a, so c = 1 is its maximum where a is negative."""
    tables = {
        "estimator": {"loss": "t^2/2", "penalty": "w^2/2", "intercept": True},
        "data": {"kind": "linear", "noise": "normal((c - 1)^2/a, 1)"},
        "parameters": {"c": "(-inf, inf)", "a": domain},
    }
    assert ("it gives the least" in on(tables, "optimize m.toml --minimize bias --exact c").out) == is_best


def test_a_far_hump_is_found_or_undecided(on):
    """The means are 5.426859e64 and 2.943912e11, by mpmath's quadrature."""
    far = on(formula_in("a", "E[1 + 1e600*Phi(5*(G - 50))^2]"), "solve m.toml a=1 --digits 6")
    assert far.status == 3 or "5.42686e" in far.out
    hump = formula_in("a", "E[sigmoid(G) + 1e100*sigmoid(100*(G - 20))*sigmoid(100*(21 - G))]")
    assert on(hump, "table m.toml a=1,2").out.count("2.94391e") == 2


def test_a_narrow_phase_next_to_a_pole_is_found(on):
    """With equal weighted classes, at pi1 = 1/3, no kink holds the intercept and the weights never collapse."""
    losses = {"class1": "2*max(0, 1 - t)", "class0": "max(0, 1 - t)"}
    tables = {"estimator": {"loss": losses, "penalty": "w^2/2", "intercept": True}, "data": {"kind": "mixture"}}
    (row,) = on(tables, "boundary m.toml --for pi1 delta=1000 mu=0.01 --certify --digits 6 --json").json()["rows"]
    _, below, above, _ = (float(found["value"]) for found in row["boundaries"])
    assert 0.3 < below < 1 / 3 < above < 0.36


def test_a_narrow_dip_of_a_formula_is_found(on):
    dip = formula_in("x", "x/10 + 1 - 5/(1 + 1e6*(x - 4.0123)^2)")
    assert on(dip, "optimize m.toml --minimize f x=0.1..10 --digits 6 --json").json()["values"]["f"] == "-3.59877"


def test_a_formula_is_expanded_exactly(on):
    terms = on(formula_in("x", "1 + x^30"), "expand m.toml f --at x=0 --json").json()["terms"]
    assert [term["power"] for term in terms] == ["0", "30"]
    wave = on(formula_in("x", "1 + sin(x)/x"), "expand m.toml f --at x=inf")
    assert "logarithmic" not in wave.out + wave.err


@pytest.mark.parametrize("line", ["show m.toml --theorem -o m.toml", "solve m.toml delta=2 --certificate m.toml"])
def test_no_output_replaces_the_model(on, tmp_path, line):
    assert on(RIDGE, line).status == 2
    assert (tmp_path / "m.toml").read_text().startswith("estimator = ")


def test_no_output_replaces_the_data(on, tmp_path):
    (tmp_path / "trial.csv").write_text(DOSES)
    assert on(RIDGE, "fit trial.csv --response effect --lambda 0.1 --macros trial.csv").status == 2
    assert (tmp_path / "trial.csv").read_text() == DOSES


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("trial.csv/", "trial.csv"),
        ("trial.csv/.", "trial.csv"),
        ("trial.csv", "trial.csv/."),
        ("trial.csv", "missing/../trial.csv"),
        ("trial.csv", "trial.csv/../trial.csv"),
    ],
)
def test_no_spelling_of_a_path_lets_an_output_replace_the_data(on, tmp_path, source, output):
    (tmp_path / "trial.csv").write_text(DOSES)
    refusal = on(RIDGE, f"fit {source} --response effect --lambda 0.1 -o {output}")
    assert refusal.status == 2
    assert "would overwrite the data file" in refusal.err
    assert (tmp_path / "trial.csv").read_text() == DOSES


def test_nothing_is_written_where_a_package_is_missing(on, tmp_path, monkeypatch):
    (tmp_path / "trial.csv").write_text(DOSES)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert on(RIDGE, "fit trial.csv --response effect --lambda 0.1 -o net.json --onnx net.onnx").status == 2
    assert not list(tmp_path.glob("net.*"))


def test_a_claim_on_a_model_that_cannot_be_certified_is_refused(run):
    assert run("verify poisson-regression mse<10 delta=3..3.1 lambda=1 gamma=1").status == 2


def test_a_term_that_is_zero_only_for_some_values_is_a_condition_of_the_expansion(on):
    tables = {"parameters": {"x": "(0, inf)", "a": "(0, inf)"}, "outputs": {"f": "1 + max(0, a - 2)*x"}}
    assert "max(0, a - 2) = 0" in on(tables, "expand m.toml f --at x=0+").out


@pytest.mark.parametrize("formula", ["1 + x*(1 - Phi(100))", "1 + step(exp(-1/x) - exp(-2/x))*x"])
def test_a_term_too_small_to_see_is_not_called_zero(on, formula):
    assert on(formula_in("x", formula), "expand m.toml f --at x=0+").status == 3


def test_a_closed_end_with_a_value_of_its_own_can_be_the_best(on):
    tables = {"parameters": {"x": "[0, inf)"}, "outputs": {"f": "E[step(x*G)] + (x - 1/2)^2"}}
    assert on(tables, "optimize m.toml --minimize f x=0..1 --digits 3 --json").json()["values"]["f"] == "0.250"


def test_the_side_of_a_square_root_is_a_condition_of_the_expansion(on):
    """Marchenko and Pastur's transform has a pole at 0 for d < 1, and none above."""
    transform = {"f": "(1 - d - x + sqrt((1 - d - x)^2 + 4*x))/(2*x)"}
    tables = {"parameters": {"x": "(0, inf)", "d": "(0, inf)"}, "outputs": transform}
    regime = on(tables, "expand m.toml f --at x=0+ --json").json()["regime"]
    assert "Abs(d - 1)" in regime and " = 0" in regime


@pytest.mark.parametrize("mean", ["E[sqrt(15 - G)]", "E[log(900 - G^2)]", "E[sin(sqrt(40 + G + sin(G)))]"])
def test_a_mean_whose_formula_has_no_value_far_out_gets_no_number(on, mean):
    assert on(formula_in("a", f"a*{mean}"), "solve m.toml a=1").status == 3
    assert on(formula_in("a", f"a*{mean}"), "table m.toml a=1,2").status == 3


def test_a_pole_keeps_a_stationary_value_from_being_called_the_best(on):
    """The slope vanishes only at the local maximum x = 1, and f has no upper bound next to x = 2."""
    tables = formula_in("x", "1/(x*(x - 2))")
    assert "it gives the" not in on(tables, "optimize m.toml --maximize f --exact x").out


def on_a_mixture(on, **estimator):
    tables = {"estimator": {"penalty": "w^2/2"} | estimator, "data": {"kind": "mixture"}}
    return on(tables, "solve m.toml delta=1 mu=2 --digits 6 --json")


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
def test_a_cost_that_jumps_or_bends_down_in_the_norm_or_the_total_is_refused(on, estimator):
    """Zero weights are a local optimum of the first, with the cost 1, but the ridge fit costs 2/3."""
    refusal = on_a_mixture(on, **estimator)
    assert refusal.status == 2
    assert "convex" in refusal.err


@pytest.mark.parametrize(
    ("key", "in_pieces", "piece_at_the_fit"),
    [
        ("loss", "(1 - t)^2 + piecewise(0, norm(w) < 0.1, norm(w) - 0.1)", "(1 - t)^2 + norm(w) - 0.1"),
        ("outer", "piecewise(L, L < 1, 2*L - 1)", "L"),
    ],
)
def test_convex_pieces_in_the_norm_or_the_total_are_solved(on, key, in_pieces, piece_at_the_fit):
    """The fit lies inside one piece, so that piece alone has the same optimum."""
    whole = on_a_mixture(on, **{"loss": "(1 - t)^2", key: in_pieces}).json()["values"]
    piece = on_a_mixture(on, **{"loss": "(1 - t)^2", key: piece_at_the_fit}).json()["values"]
    assert whole["objective"] == piece["objective"]


def test_a_far_range_is_not_called_regular_without_a_root(on):
    """Class 1 has ten equations or more for each weight, so no fit meets them."""
    tables = {"estimator": {"loss": "(1 - t)^2", "subject_to": {"class1": "t == 1"}}, "data": {"kind": "mixture"}}
    answer = on(tables, "boundary m.toml --for delta delta=20..40 mu=1")
    assert answer.status == 3
    assert "a phase may be missing" in answer.out + answer.err


@pytest.mark.parametrize(
    ("response", "is_infeasible"), [("point(0)", False), ("point(1)", False), ("point(2*u)", True)]
)
def test_an_unobserved_part_of_the_score_counts_only_if_the_response_follows_it(on, response, is_infeasible):
    """The intercept alone fits a constant response exactly, however many samples there are."""
    tables = {
        "estimator": {"subject_to": "t == 0", "penalty": "w^2/2", "intercept": True},
        "data": {"kind": "response", "response": response, "unobserved": "1"},
    }
    answer = on(tables, "solve m.toml delta=2 --json")
    assert (answer.json()["phase"] == "infeasible") == is_infeasible


@pytest.mark.parametrize("other", ["point(1)", "laplace(0, 1)"])
def test_a_noise_whose_share_vanishes_inside_a_domain_leaves_an_exact_fit(on, other):
    """At a = 0 there is no noise, so the true weights meet every constraint."""
    tables = {
        "estimator": {"subject_to": "t == 0", "penalty": "w^2/2"},
        "data": NOISY | {"noise": f"(1 - a^2)*point(0) + a^2*{other}"},
        "parameters": {"a": "(-1, 1)"},
    }
    for value, phase in ((0, "recovered"), (0.5, "infeasible")):
        assert on(tables, f"solve m.toml delta=2 a={value} --json").json()["phase"] == phase


@pytest.mark.parametrize(("key", "mean"), [("noise", "E[t^4]"), ("signal", "E[w^4]")])
def test_a_heavy_tail_whose_share_vanishes_inside_a_domain_leaves_a_finite_mean(on, key, mean):
    """At a = 0 the law is normal."""
    plain = RIDGE | {"outputs": {"f": mean}}
    law = "(1 - a^2)*normal(0, 1) + a^2*student(3, 0, 1)"
    mixed = plain | {"data": NOISY | {key: law}, "parameters": {"a": "(-1, 1)"}}
    finite = on(plain, "solve m.toml delta=2 --digits 6 --json").json()["values"]["f"]
    assert on(mixed, "solve m.toml delta=2 a=0 --digits 6 --json").json()["values"]["f"] == finite != "inf"
    assert on(mixed, "solve m.toml delta=2 a=0.5 --digits 6 --json").json()["values"]["f"] in ("inf", None)


@pytest.mark.parametrize("link", ["a^2*Phi(u)", "1 - a^2*Phi(u)"])
def test_a_class_whose_share_vanishes_inside_a_domain_leaves_an_exact_fit(on, link):
    """At a = 0 all labels are the same, so the intercept alone gives every sample the margin 1."""
    tables = {
        "estimator": {"subject_to": "t == 1", "penalty": "w^2", "intercept": True},
        "data": {"kind": "teacher", "link": link},
        "parameters": {"a": "(-1, 1)"},
    }
    assert on(tables, "solve m.toml delta=2 a=0 --json").json()["phase"] != "infeasible"
    assert on(tables, "solve m.toml delta=2 a=0.5 --json").json()["phase"] == "infeasible"


@pytest.mark.parametrize(("gap", "has_limit"), [("max(0, u) - a", False), ("u - a", True)])
def test_a_jump_that_reaches_a_flat_piece_of_the_true_score_is_not_continuous(on, gap, has_limit):
    """For u < 0 the first sign is -1 at every a > 0, and 0 at a = 0. The jump is too small for a check nearby."""
    tables = {
        "estimator": {"loss": "t^2/2", "penalty": "w^2/2 + |w|"},
        "data": {"kind": "response", "response": f"normal(u + sign({gap})/10^12, 1)"},
        "parameters": {"a": "(0, 1)"},
    }
    assert on(tables, "solve m.toml delta=2 a=0+").status == (0 if has_limit else 3)
