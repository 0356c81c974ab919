"""What docs/architecture.md says that a new data model or special function takes."""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import sympy as sp
from flipped_labels import Flipped
from helpers.paths import DOCS, ROOT
from mpmath import mp, mpf

import derive
import numerics
from derive.calculus.families import Normal
from derive.calculus.laws import mixture, two_points
from derive.problems import symbols as s
from derive.problems.data import Sampling
from derive.problems.kinds import KINDS
from derive.problems.linear import Linear
from derive.problems.notation import Entry, Row

POINT = "delta=2 mu=1.5 lambda=0.5 pi1=0.7"
MODEL = """
[estimator]
loss = "max(0, 1 - t)"
penalty = "lambda*w^2/2"
intercept = true
[data]
kind = "flipped"
flip = "eps"
[parameters]
lambda = "(0, inf)"
eps = "[0, 1]"
"""


@pytest.fixture
def flipped(tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "flipped", "flipped_labels:Flipped")
    monkeypatch.chdir(tmp_path)
    Path("flipped.toml").write_text(MODEL)


def test_a_data_model_in_one_file_works_with_every_command(flipped, run):
    assert "flipped with chance eps" in run("show flipped.toml").out
    solved = run(f"solve flipped.toml {POINT} eps=0.1 --certify --json").json()
    assert solved["certified"]
    assert float(solved["values"]["error"]) == pytest.approx(0.22412, abs=1e-6)
    rows = run(f"table flipped.toml {POINT} eps=0,0.1,0.9 --digits 10 --json").json()["rows"]
    clean, tenth, opposite = (float(row["values"]["error"]) for row in rows)
    plain = derive.scalarize(derive.Estimator("max(0, 1 - t)", "lambda*w^2/2", intercept=True))
    assert clean == pytest.approx(float(numerics.solve(plain, dict(p.split("=") for p in POINT.split()))["error"]))
    assert tenth == pytest.approx(opposite)
    simulated = run(f"simulate flipped.toml {POINT} eps=0.1 --features 100 --trials 20 --json").json()["values"]
    for name in ("m", "q", "bias", "objective"):
        theory, mean, stderr = (float(simulated[name][part]) for part in ("theory", "mean", "stderr"))
        assert abs(mean - theory) < 4 * stderr < 0.4 * abs(theory)


def test_the_manuals_data_model_agrees_with_its_simulation(monkeypatch):
    (source,) = re.findall(r"```python\n(.*?)```", (DOCS / "architecture.md").read_text("utf-8"), re.DOTALL)
    exec(source, globals())
    monkeypatch.setitem(KINDS, "shifted", f"{__name__}:Shifted")
    data = {"kind": "shifted", "noise": "normal(0, 1/4)", "share": "0.4"}
    model = derive.scalarize(derive.Estimator("t^2/2", "w^2/20", data, intercept=True))
    assert float(numerics.solve(model, {"delta": 3})["bias"]) == pytest.approx(0.4)
    mse = numerics.simulate(model, {"delta": 3}, features=100)["mse"]
    assert abs(mse.mean - mse.theory) < 4 * mse.stderr < 0.2 * mse.theory
    as_law = {"kind": "response", "response": "0.6*normal(u, 1/4) + 0.4*normal(u + 1, 1/4)"}
    plain = derive.scalarize(derive.Estimator("t^2/2", "w^2/20", as_law))
    least, of_law = (numerics.solve(derive.bayes(each), {"delta": 3})["mse"] for each in (model, plain))
    assert float(least) == pytest.approx(float(of_law), rel=1e-9)
    assert least < mse.theory


@dataclass(frozen=True, kw_only=True)
class Overweight(Flipped):
    def groups(self):
        return [group._replace(weight=2 * group.weight) for group in super().groups()]


@dataclass(frozen=True, kw_only=True)
class Incomplete(Flipped):
    def groups(self):
        return [group._replace(values={s.y: group.values[s.y]}) for group in super().groups()]


@dataclass(frozen=True, kw_only=True)
class Uneven(Flipped):
    def projection(self):
        return super().projection() + Entry(s.true_class) * Row(s.Z, s.v)


@pytest.mark.parametrize(
    ("kind", "message"),
    [("Overweight", "not to 1"), ("Incomplete", "a value for true_class"), ("Uneven", "same factor in every sample")],
)
def test_a_faulty_data_model_is_refused(kind, message, monkeypatch):
    monkeypatch.setitem(KINDS, "faulty", f"{__name__}:{kind}")
    with pytest.raises(derive.InputError, match=message):
        derive.scalarize(derive.Estimator("t^2", "w^2", {"kind": "faulty", "flip": "0.1"}))


HIT, JITTER = sp.symbols("hit jitter", real=True)
FAULTY_SAMPLINGS = {
    "the response uses jitter": Sampling(s.u + JITTER),
    "the response uses z": Sampling(s.u + s.z),
    "the feature uses u": Sampling(s.u, feature=s.z + s.u),
    "the law of jitter uses hit": Sampling(
        s.u + JITTER, draws={HIT: two_points(sp.S.Half), JITTER: mixture((1, Normal(HIT, 1)))}
    ),
}


@dataclass(frozen=True, kw_only=True)
class Misdrawn(Linear):
    pass


@pytest.mark.parametrize("message", FAULTY_SAMPLINGS)
def test_a_sampling_with_a_symbol_that_has_no_value_is_refused(message, monkeypatch):
    monkeypatch.setitem(KINDS, "misdrawn", f"{__name__}:Misdrawn")
    monkeypatch.setattr(Misdrawn, "sampling", lambda _: FAULTY_SAMPLINGS[message])
    model = derive.scalarize(derive.Estimator("t^2", "w^2", {"kind": "misdrawn", "noise": "normal(0, 1)"}))
    with pytest.raises(derive.InputError, match=message):
        derive.bayes(model)
    with pytest.raises(derive.InputError, match=message):
        numerics.simulate(model, {"delta": 2}, features=20, trials=2)


def test_a_response_that_changes_with_the_size_has_no_bayes_error(monkeypatch):
    monkeypatch.setitem(KINDS, "misdrawn", f"{__name__}:Misdrawn")
    monkeypatch.setattr(Misdrawn, "sampling", lambda _: Sampling(s.u + s.uniform / s.p))
    model = derive.scalarize(derive.Estimator("t^2", "w^2", {"kind": "misdrawn", "noise": "normal(0, 1)"}))
    with pytest.raises(derive.InputError, match="changes with p"):
        derive.bayes(model)


@pytest.mark.parametrize(
    ("data", "message"),
    [("fliped", "did you mean 'flipped'"), ({"kind": "flipped", "flip": "1.5"}, r"3/2 is not in \[0, 1\]")],
)
def test_its_keys_are_checked(flipped, data, message):
    with pytest.raises(derive.InputError, match=message):
        derive.scalarize(derive.Estimator("t^2", "w^2", data))


def test_a_special_function_takes_its_class_and_its_row(tmp_path):
    for package in ("derive", "numerics"):
        shutil.copytree(ROOT / package, tmp_path / package)
    row = '"gd": Function("1/cosh(x)", "-gd(x)", shape=RAMP, bounds=("-2", "2"), definition="2*atan(tanh(x/2))"),'
    for name, before, added in (
        ("terms/functions.py", '"floor": Function(),', row),
        ("formulas/special.py", "class T(", 'class gd(Tabled):\n    operation = "gd"\n'),
    ):
        path = tmp_path / "derive" / name
        path.write_text(path.read_text("utf-8").replace(before, added + before), "utf-8")
    (tmp_path / "gd.toml").write_text('[equations]\ne = "E[gd(a + G)] = 1/2"\n[unknowns]\na = "(-inf, inf)"\n')
    code = "import numerics; print(numerics.solve('gd.toml', {}, certify=True)['a'])"
    root = mpf(
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True).stdout.decode()
    )
    assert abs(mp.quad(lambda g: mp.atan(mp.sinh(root + g)) * mp.npdf(g), [-12, 0, 12]) - 0.5) < 1e-13
