"""Inputs on which a symbolic shortcut or SymPy's own arithmetic would give a false verdict or a wrong digit."""

import json
import shlex
import subprocess
import sys

import mpmath
import pytest
from helpers.paths import DATA, HELPERS

import numerics

SLIVER = "(log(1+exp(-60)) - exp(-60) + exp(-120))"  # about exp(-120)/2, which SymPy takes to be negative
REAL, POSITIVE, CLOSED = '"(-inf, inf)"', '"(0, inf)"', '"[0, inf)"'


def outputs(domain, name="a", **formulas):
    return f"[parameters]\n{name} = {domain}\n[outputs]\n" + "".join(f'{k} = "{v}"\n' for k, v in formulas.items())


def whole(domain, y):
    return outputs(f'{{domain = "{domain}", integer = true}}', "n", y=y)


def one_unknown(section, domain=REAL):
    return f"{section}\n[unknowns]\nx = {domain}\n[parameters]\na = {REAL}\n"


INSENSITIVE = (
    '[estimator]\nloss = "max(0, |t| - c)"\npenalty = "w^2/2"\n[data]\nkind = "linear"\nnoise = "normal(0, 1)"\n'
    + outputs(CLOSED, "c", nonzero="E[step(|t|)]")
)
FLOOR = (
    '[estimator]\nloss = "piecewise(0, t >= a + b, inf)"\npenalty = "w^2/2"\n[data]\nkind = "mixture"\n'
    f"[parameters]\na = {CLOSED}\nb = {CLOSED}\n"
)
COLLAPSING = (
    '[estimator]\nloss = "max(0, 1 - t)"\npenalty = "w^2/2"\nintercept = true\n[data]\nkind = "mixture"\n[outputs]\n'
    'a = "E[step(q)*t]"\nb = "step(q)*E[t]"\nc = "E[t*q]"\nd = "E[t*(bias + m)]"\ne = "E[step(sqrt(q)*G)]"\n'
)
TINY = "log(1+exp(-a)) - exp(-a) + exp(-2*a)"

# A model file, a command on it as M, and the exit status or the values to 13 digits.
CASES = [
    # Signs of numbers. The values are mpmath's at 300 digits.
    ("", 'verify soft-svm "error < 1/4 and log(1+exp(-tau)) <= exp(-tau) - exp(-2*tau)" delta=4 mu=2 tau=60', 1),
    (outputs(POSITIVE, y=f"max(0, {TINY})", z=f"step({TINY})"),
     "solve M a=200 --certify", {"y": 9.57584798357003e-175, "z": 1}),
    (outputs(REAL, y=f"piecewise(1, {SLIVER} > 0, 2) + sign({SLIVER}*a)"), "solve M a=3 --certify", {"y": 2}),
    (outputs(REAL, y=f"E[max(0, {SLIVER}*G)]/{SLIVER}"), "solve M a=1 --certify", {"y": 0.398942280401433}),
    (outputs(POSITIVE, y="sign(a)"), f'solve M "a={SLIVER}" --certify', {"y": 1}),
    (outputs(POSITIVE, y="sign(a)"), f'solve M "a=-{SLIVER}" --certify', 2),
    (outputs(REAL, y="max(a, 22/7) + |pi - 22/7|"), "solve M a=pi --certify", {"y": 3.14412163212449}),
    # Where a typed formula exists. Of r⁴ - r² + 0.09 = 0, only r² = 1/10 keeps the square root real.
    (one_unknown('[equations]\ne = "E[(x^2*G + sqrt(1/4 - x^2)*H)^2] = a"', POSITIVE),
     "solve M a=0.16 --certify", {"x": 0.1**0.5}),
    (outputs(REAL, v="E[(2*a*G + sqrt(1 - a^2)*H)^2]"), 'verify M "v > 0" a=0..2', 1),
    (one_unknown('[equations]\ne = "sqrt(x)^2 = a"'), "solve M a=-2 --certify", 3),
    (one_unknown('[equations]\ne = "exp(log(x)) = a"'), "solve M a=-2", 3),
    (one_unknown('[equations]\ne = "x^2/x = a"'), "solve M a=0 --certify", 3),
    (one_unknown('[equations]\ne = "x = 2a"\n[outputs]\ny = "piecewise(1, x < sigmoid(a^1.5), 2)"'), "solve M a=-2", 3),
    (outputs(REAL, y="a"), 'verify M "0*diff(step(a), a) == 0" a=0', 3),
    (outputs(REAL, y="a/a"), 'verify M "y == 1" a=-1..1', 1),
    (outputs(REAL, y="E[piecewise(inf, a < G < 1, 1)]"), "solve M a=2 --certify", {"y": 1}),
    (outputs(REAL, y="piecewise(inf, a > 0, 0)"), 'verify M "y < inf" a=1', 1),
    (outputs(REAL, y="piecewise(inf, a > 0, 0)"), 'verify M "y == inf" a=1', 0),
    (outputs(REAL, y="piecewise(inf, a > 0, 0)"), 'verify M "y < 5" a=1', 1),
    (outputs(REAL, y="piecewise(1, piecewise(inf, a > 0, 0) < inf, 2)"), "table M a=1", {"y": 2}),
    (outputs(REAL, y="E[piecewise(1, piecewise(inf, G > 0, 0) < inf, 0)]"), "solve M a=1 --certify", 3),
    (outputs(REAL, y="E[a + G*exp(a*H^2)]"), 'verify M "y == a" a=1', 3),
    (outputs(REAL, y="E[G^2*exp(-H^2) + G/(1 + H^2) + G*exp(a*H)]"), "solve M a=1 --certify", {"y": 3**-0.5}),
    # With zero weights, q is 0 and nine margins in ten are 1.
    (COLLAPSING, "solve M delta=20 mu=0.3 pi1=0.9 --certify", {"a": 0, "b": 0, "c": 0, "d": 0.8, "e": 0}),
    (COLLAPSING, "table M delta=20 mu=0.3 pi1=0.9 --digits 13", {"a": 0, "b": 0, "c": 0, "d": 0.8, "e": 0}),
    # Closed ends. At c = 0 the loss is |t|, whose residuals have an atom at 0.
    (INSENSITIVE, "solve M delta=2 c=0 --certify", {"nonzero": 0.72006016832126}),
    (INSENSITIVE, 'verify M "nonzero > 0.99" delta=2 c=0..0.01', 1),
    (FLOOR, "solve M delta=10 mu=1 a=0 b=0 --certify", {"q": 0}),  # zero weights meet t >= 0 at no cost
    (outputs(CLOSED, y="E[step(|a*G|)] + 1"), "solve M a=0 --certify", {"y": 1}),
    # Optima.
    (one_unknown('[saddle]\nobjective = "x^2 - a*step(x)"\nminimize = ["x"]'), "solve M a=1 --certify", 3),
    (one_unknown('[saddle]\nobjective = "x^2 - a*|x|"\nminimize = ["x"]'), "solve M a=-1 --certify", 3),
    (one_unknown('[saddle]\nobjective = "x^2 - a*E[sigmoid(G + |x|)]"\nminimize = ["x"]'), "solve M a=1 --certify", 3),
    (outputs(REAL, y="(a-1)^2 - E[sigmoid(G + step(a-1))]/10^6"), "optimize M --minimize y a=0..2.7 --certify", 3),
    (whole("[1, inf)", "Phi(n)"), "optimize M --maximize y n=1..20 --certify", {"n": 20}),
    (whole("(2, 5)", "1/n"), "solve M y=1/5 --for n --certify", 3),
    (whole("(2, 5]", "1/n"), "solve M y=1/5 --for n --certify", {"n": 5}),
    (whole("(2.5, inf)", "1/n"), "solve M y=1 --for n --certify", {"n": 3}),
    # Digits that are not certified: φ(1/2), cos(1/2), and quadrature split at the bump.
    (outputs(POSITIVE, y="phi((sqrt(1+a)-1)/a)"), "solve M a=1e-60", {"y": 0.352065326764299}),
    (outputs(POSITIVE, y="phi((sqrt(1+a)-1)/a)"), "table M a=1e-60 --digits 13", {"y": 0.352065326764299}),
    (outputs(POSITIVE, y="cos((sqrt(1+a)-1)/a)"), "table M a=1e-60 --digits 13", {"y": 0.877582561890373}),
    (outputs(POSITIVE, y="E[log(2 + exp(-a^2*(G-0.37)^2))]"), "table M a=3000 --digits 13", {"y": 0.6932418022969}),
    (outputs(POSITIVE, y="E[1/(G-a)^2]"), "table M a=10", 3),
]  # fmt: skip


def command(case, folder):
    source, line, _ = case
    path = folder / f"case{CASES.index(case)}.toml"
    path.write_text(source)
    return [str(path) if word == "M" else word for word in shlex.split(line)]


@pytest.mark.parametrize("case", CASES, ids=[case[1] for case in CASES])
def test_the_answer_is_right_or_there_is_none(case, run, tmp_path):
    result, expected = run("", *command(case, tmp_path), "--json"), case[2]
    assert result.status == (0 if isinstance(expected, dict) else expected), result.out + result.err
    assert "separable" not in result.out + result.err
    for name, value in expected.items() if isinstance(expected, dict) else ():
        row = result.json().get("rows", [result.json()])[0]
        assert float(row["values"][name]) == pytest.approx(value, rel=2e-13, abs=0)


@pytest.mark.parametrize(
    ("target", "norm"),
    [
        (f"exp(-{SLIVER}*x^2)", mpmath.exp(-120)),
        # The product is half a wave at log 6 and half a wave at log(3/2).
        ("cos(log(6)*x) - cos(log(2)*x)*cos(log(3)*x)", (mpmath.log(6) ** 2 + mpmath.log(1.5) ** 2) / 2),
        ("cos(x)*(x + 2)/(x + 2)", 1),
    ],
)
def test_a_targets_numbers_have_their_true_signs_and_ties(target, norm):
    assert numerics.barron(target).barron_norm[2].value == pytest.approx(norm, rel=1e-14, abs=0)


FURTHER = [
    "solve soft-svm delta=sqrt(2) mu=pi/3 tau=e-2 pi1=1/sqrt(2) --certify",
    "solve lasso delta=2 lambda=log(2) epsilon=0.1 sigma=1-1/pi --certify",
    'verify hard-svm "diff(error, delta) < 0" delta=sqrt(2)..pi/2 mu=1',
    'barron "cos((pi-3)*x + 1) + (1-sqrt(2))*exp(-x^2)"',
    'network "cos((pi-3)*x)*(1-sqrt(2))" --terms 8 --certify',
    *(f"check {path}" for path in sorted((DATA / "certificates").glob("v1-[cfrt]*"))),
]


def answers(mode, folder):
    commands = [command(case, folder) for case in CASES] + list(map(shlex.split, FURTHER))
    (folder / "commands.json").write_text(json.dumps(commands))
    arguments = [sys.executable, HELPERS / "garbled_sympy.py", mode, folder / "commands.json"]
    results = json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)
    keys = ("values", "enclosures", "verdict", "valid", "rows", "sup_enclosure")
    return [
        (r["status"], *map(r["json"].get, keys), [norm["value"] for norm in r["json"].get("barron_norm", {}).values()])
        for r in results
    ]


@pytest.mark.long
def test_garbage_from_sympys_evaluation_changes_no_verdict_and_no_digit(tmp_path):
    honest = answers("honest", tmp_path)
    for mode in ("zero", "negative", "random"):
        changed = [(a, b) for a, b in zip(honest, answers(mode, tmp_path), strict=True) if a != b]
        assert all(garbled[0] in (2, 3) for _, garbled in changed), mode
        assert len(changed) < len(honest) / 4
