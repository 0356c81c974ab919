"""The Bayes error of a user's data model, read from its `sampling()`, against the same data written as a law."""

import tomllib
from dataclasses import dataclass

import pytest
import sympy as sp
from flipped_labels import Flipped

import derive
import numerics
from derive.calculus.families import Normal, PointMass
from derive.calculus.heavy_tails import Laplace
from derive.calculus.laws import STANDARD_NORMAL, mixture, two_points
from derive.calculus.spectra import Uniform
from derive.formulas.special import Phi, sigmoid
from derive.problems import symbols as s
from derive.problems.data import Sampling
from derive.problems.kinds import KINDS
from derive.problems.mixture import Mixture
from derive.problems.response import Response
from derive.problems.teacher import Teacher

a, b = sp.symbols("a b", real=True)
FIFTH = sp.Rational(1, 5)
UNIT_NORMALS = {a: STANDARD_NORMAL, b: STANDARD_NORMAL}
SIGNAL = 'signal = "0.5*point(0) + 0.5*normal(0, 1)"'
TEACHER = 'kind = "teacher"\nlink = "{}"'
RESPONSE = 'kind = "response"\nresponse = "{}"'


@pytest.fixture
def bayes_of(tmp_path, monkeypatch):
    """Loads the Bayes model of a [data] table. With a `sampling`, the table's kind is changed to draw by that."""

    def load(table, sampling=None):
        if sampling is not None:
            name = tomllib.loads(table)["kind"]
            base = {"teacher": Teacher, "response": Response}[name]
            monkeypatch.setitem(globals(), "Own", type("Own", (base,), {"sampling": lambda self: sampling}))
            monkeypatch.setitem(KINDS, "own", f"{__name__}:Own")
            table = table.replace(f'kind = "{name}"', 'kind = "own"')
        path = tmp_path / "model.toml"
        path.write_text(f"# {tmp_path.name} {sampling}\n[bayes]\n[data]\n{table}\n{SIGNAL}\n", "utf-8")
        return derive.load(path)

    return load


LABELS = {
    "flipped signs": (Sampling(sp.sign(s.u) * a, draws={a: two_points(1 - FIFTH)}), "0.2 + 0.6*step(u)"),
    "flipped by class": (Sampling(sp.sign(s.u) * s.true_class, classes=two_points(1 - FIFTH)), "0.2 + 0.6*step(u)"),
    "noise before the sign": (Sampling(sp.sign(s.u + a / 2), draws=UNIT_NORMALS), "Phi(2*u)"),
    "two noises": (Sampling(sp.sign(s.u + 3 * a - 4 * b), draws=UNIT_NORMALS), "Phi(u/5)"),
    "a uniform number": (Sampling(sp.Piecewise((1, s.uniform < sigmoid(s.u)), (-1, True))), "sigmoid(u)"),
    "a clipped chance": (Sampling(sp.sign(s.u + 1 - 2 * s.uniform)), "max(0, min(1, (u + 1)/2))"),
    "a draw in the chance": (Sampling(two_points(Phi(s.u + a)), draws=UNIT_NORMALS), "Phi(u/sqrt(2))"),
}


@pytest.mark.parametrize("name", LABELS)
def test_labels_have_the_error_of_the_teacher_with_their_link(bayes_of, name):
    sampling, link = LABELS[name]
    own = numerics.solve(bayes_of(TEACHER.format("Phi(7*u)"), sampling), {"delta": 2}, digits=7)
    plain = numerics.solve(bayes_of(TEACHER.format(link)), {"delta": 2}, digits=7)
    assert float(own["error"]) == pytest.approx(float(plain["error"]), rel=1e-6)
    assert float(own["mse"]) == pytest.approx(float(plain["mse"]), rel=1e-6)


RESPONSES = {
    "outliers": (
        Sampling(s.u + a / 2 + (1 + b) / 2, draws={a: STANDARD_NORMAL, b: two_points(FIFTH)}),
        "0.8*normal(u, 0.5) + 0.2*normal(u + 1, 0.5)",
    ),
    "two normals": (Sampling(s.u + 3 * a / 5 - 4 * b / 5, draws=UNIT_NORMALS), "normal(u, 1)"),
    "a scaled laplace": (Sampling(s.u - a / 2, draws={a: mixture((1, Laplace(1, 1)))}), "laplace(u - 0.5, 0.5)"),
    "a mirrored uniform": (Sampling(s.u - 2 * a, draws={a: mixture((1, Uniform(0, 1)))}), "uniform(u - 2, u)"),
    "a law with a draw": (
        Sampling(mixture((1, Normal(a * s.u, 1))), draws={a: two_points(FIFTH)}),
        "0.2*normal(u, 1) + 0.8*normal(-u, 1)",
    ),
}


@pytest.mark.parametrize("name", RESPONSES)
def test_responses_have_the_error_of_their_law(bayes_of, name):
    sampling, law = RESPONSES[name]
    own = bayes_of(RESPONSE.format("normal(u, 9)"), sampling)
    plain = bayes_of(RESPONSE.format(law))
    assert set(own.method.information.args[0]) == set(plain.method.information.args[0])
    assert own.method.information.func is plain.method.information.func


def test_message_passing_on_the_drawn_data_reaches_that_error(bayes_of):
    model = bayes_of(RESPONSE.format("normal(u, 9)"), RESPONSES["outliers"][0])
    mse = numerics.simulate(model, {"delta": 2}, features=400, trials=8)["mse"]
    assert abs(mse.mean - mse.theory) < 4 * mse.stderr < 0.25 * mse.theory


@pytest.mark.parametrize(
    ("table", "sampling", "message"),
    [
        (RESPONSE, Sampling(s.u + a**3, draws=UNIT_NORMALS), "mean over a ~ normal.* give the response as a law"),
        (RESPONSE, Sampling(s.u + a, 2 * s.z, draws=UNIT_NORMALS), "leave its feature as z"),
        (RESPONSE, Sampling(a, draws=UNIT_NORMALS), "does not depend on u"),
        (TEACHER, Sampling(mixture((Phi(s.u), PointMass(1)), (Phi(-s.u), PointMass(0)))), r"\+1 or -1"),
    ],
)
def test_a_sampling_with_no_derived_posterior_is_refused(bayes_of, table, sampling, message):
    with pytest.raises(derive.InputError, match=message):
        bayes_of(table.format("Phi(u)" if table is TEACHER else "normal(u, 1)"), sampling)


@dataclass(frozen=True, kw_only=True)
class Renamed(Mixture):
    def description(self):
        return ("Two clouds.",)


def test_a_mixture_has_a_bayes_error_unless_its_labels_are_changed(bayes_of, monkeypatch):
    monkeypatch.setitem(KINDS, "renamed", f"{__name__}:{Renamed.__name__}")
    monkeypatch.setitem(KINDS, "flipped", f"flipped_labels:{Flipped.__name__}")
    point = {"delta": 2, "mu": 1}
    own = numerics.solve(bayes_of('kind = "renamed"'), point)
    assert own["error"] == numerics.solve(bayes_of('kind = "mixture"'), point)["error"]
    with pytest.raises(derive.InputError, match="gives no law of y given the true score"):
        bayes_of('kind = "flipped"\nflip = "0.1"')
