"""Exported solvers against `solve`, in each language."""

import json
import math
import random
import runpy
import shutil
import subprocess

import pytest
import sympy as sp

import derive
import numerics
from derive.model.coordinates import from_coordinate

TYPED = {
    "mixture": """
        [estimator]
        loss = "softplus(-t)"
        penalty = "|w|/3"
        [data]
        kind = "mixture"
    """,
    "teacher": """
        [estimator]
        loss = "max(0, 1 - t)^2"
        penalty = "w^2/3"
        [data]
        kind = "teacher"
        link = "step(u)"
    """,
    "regression": """
        [estimator]
        loss = "log(cosh(t))"
        penalty = "w^2/3"
        [data]
        kind = "linear"
        noise = "normal(0, 1)"
        signal = "normal(0, 1)"
        covariance = [0.5, 1, 1.5, 2, 3, 4, 4.5, 5, 6, 7]
    """,
}
ADVERSARY = ("adversarial-logistic", "radius")  # a strong one makes the weights vanish
EXPORTED = [model.name for model in derive.models() if not model.origin and model.name != "poisson-regression"]
IN_ALL_LANGUAGES = [*EXPORTED, *TYPED, "ridge-iid-step-sup"]


@pytest.fixture
def loaded(typed):
    return lambda name: typed(TYPED[name]) if name in TYPED else derive.load(name)


def scattered(model, count):
    """Points with their outputs, or with None where there is no solution. Some have the defaults."""
    draws = random.Random(model.name)

    def value(parameter):
        if parameter.integer:
            return int(min(parameter.domain.end, parameter.domain.start + draws.randint(1, 3)))
        middle = -2.5 if parameter.name == "kappa" or (model.name, parameter.name) == ADVERSARY else 0
        return round(float(from_coordinate(parameter, sp.Float(draws.gauss(middle, 0.7)))), 3)

    for _ in range(count):
        point = {p.name: value(p) for p in model.parameters if p.default is None or draws.random() < 0.6}
        try:
            yield point, {name: float(x) for name, x in numerics.solve(model, point, 12).values.items()}
        except numerics.NoSolution:
            yield point, None


def in_python(model, points, folder):
    solve = runpy.run_path(numerics.export(model, folder / "solver.py"))["solve"]
    for point in points:
        try:
            yield list(solve(**{name + "_" * (name == "lambda"): x for name, x in point.items()}).values())
        except (ArithmeticError, ValueError) as error:
            yield str(error)


def in_octave(model, points, folder):
    numerics.export(model, folder / "solver.m")
    calls = (", ".join(f"'{name}', {x}" for name, x in point.items()) for point in points)
    attempt = "try, printf('%.17g ', struct2cell(solver({})){{:}}); catch e, printf('!%s', e.message); end; disp('');"
    return answers(["octave", "--no-gui", "--norc", "--eval", " ".join(map(attempt.format, calls))], folder)


def in_r(model, points, folder):
    numerics.export(model, folder / "solver.R")
    calls = (", ".join(f"`{name}` = {x}" for name, x in point.items()) for point in points)
    attempt = "cat(tryCatch(sprintf('%.17g', solve_model({})), error = function(e) paste0('!', e$message)), '\\n')\n"
    (folder / "calls.R").write_text("source('solver.R')\n" + "".join(map(attempt.format, calls)))
    return answers(["Rscript", "calls.R"], folder)


def answers(command, folder):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    lines = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.splitlines()
    return [line[1:] if line[0] == "!" else [float(x.replace("NA", "nan")) for x in line.split()] for line in lines]


def assert_agrees(language, model, count, folder):
    points, expected = zip(*scattered(model, count), strict=True)
    for point, values, found in zip(points, expected, language(model, points, folder), strict=True):
        if values is None:
            assert found.startswith("no solution"), point
        else:
            in_order = [values.get(name, math.nan) for name in model.outputs]
            assert found == pytest.approx(in_order, rel=1e-8, abs=0, nan_ok=True), point


@pytest.mark.parametrize("language", [in_python, in_octave, in_r])
@pytest.mark.parametrize("name", IN_ALL_LANGUAGES)
@pytest.mark.sweep(one_in=12)
def test_a_solver_agrees_to_8_digits(name, language, loaded, tmp_path):
    assert_agrees(language, loaded(name), 4 if language is in_python else 2, tmp_path)


@pytest.mark.parametrize("name", [model.name for model in derive.models() if model.origin])
def test_an_exported_bound_agrees_to_8_digits(name, tmp_path):
    assert_agrees(in_python, derive.load(name), 2, tmp_path)


@pytest.mark.parametrize("language", [in_python, in_octave, in_r])
def test_a_solver_picks_the_phase_and_refuses_bad_input(language, tmp_path):
    collapsed = {"delta": 9, "mu": 0.1, "tau": 1, "pi1": 0.8}
    points = [collapsed, {**collapsed, "tau": -1}, {**collapsed, "typo": 1}, {"delta": 1}]
    values, *errors = language(model := derive.load("soft-svm"), points, tmp_path)
    assert dict(zip(model.outputs, values, strict=True))["error"] == pytest.approx(0.2)
    assert "tau is missing or outside" in errors[0] and "the parameters are" in errors[1] and "mu is" in errors[2]


@pytest.mark.parametrize("language", [in_python, in_octave, in_r])
@pytest.mark.parametrize(
    ("equation", "output"),
    [
        ("exp(x) + a", "x"),
        ("x + step(x) - a/2", "x"),
        ("x - a", "log(1 + exp(800*x)*x^2)"),
        ("x - a", "E[step(G - 35.9*x)/(1 + G^2)]/Phi(-35.9*x)"),
        ("x - a", "sqrt(x + 1e-10) - sqrt(x)"),
        ("x - a", "sqrt(x + 1e-20) - sqrt(x)"),
    ],
)
def test_a_solver_is_undecided_where_it_has_no_root_or_loses_digits(language, equation, output, typed, tmp_path):
    model = typed(f'[equations]\nonly = "{equation}"\n[unknowns]\nx = "(-inf, inf)"\n'
                  f'[parameters]\na = "(0, inf)"\n[outputs]\ny = "{output}"')  # fmt: skip
    assert next(iter(language(model, [{"a": 1}], tmp_path))).startswith("undecided")


@pytest.mark.parametrize("language", [in_python, in_octave, in_r])
@pytest.mark.parametrize(
    ("output", "a", "right"),
    [
        ("E[exp(-x^2*(G - 1)^2)/(1 + G^2)]", 1000, 2.14441e-4),
        ("1 + x*E[exp(-x^2*(G^2 - 2)^2)]", 1000, 1.18393975),
        ("1 + E[1/(1 + x^2*(G - 1.1)^2)]", 1e5, 1.00000684),
        ("1 + E[cos(x*H)*sigmoid(G + H)*sigmoid(G)]", 8 * math.pi, 1),
        ("1 + E[exp(-x^2*(H - 1.1)^2)*sigmoid(G + H)*sigmoid(G)]", 1000, 1.0001517859),
    ],
)
def test_a_narrow_peak_or_a_fast_wave_is_never_missed(language, output, a, right, typed, tmp_path):
    model = typed(f'[equations]\nonly = "x - a"\n[unknowns]\nx = "(0, inf)"\n'
                  f'[parameters]\na = "(0, inf)"\n[outputs]\ny = "{output}"')  # fmt: skip
    (found,) = language(model, [{"a": a}], tmp_path)
    assert found == pytest.approx([a, right], rel=1e-5 if right < 1 else 1e-8)


@pytest.mark.parametrize("language", [in_python, in_octave, in_r])
def test_titles_and_names_stay_text(language, typed, tmp_path):
    title = json.dumps('coding: utf-7 """ \') %{ \\ FORMULAS')
    model = typed(f"""
        title = {title}
        [equations]
        only = "end + function*end^3 = p + solved + c + t1"
        [unknowns]
        end = "(0, inf)"
        [parameters]
        function = "(0, inf)"
        p = "(0, inf)"
        solved = "(0, inf)"
        c = "(0, inf)"
        t1 = "(0, inf)"
    """)
    (found,) = language(model, [{"function": 1, "p": 1, "solved": 2, "c": 3, "t1": 4}], tmp_path)
    assert found == pytest.approx([2])


@pytest.mark.parametrize(
    ("model", "file", "words"),
    [("lasso", "a.jl", "end it in .py"), ("lasso", "my-lasso.m", "MATLAB cannot"), ("lasso", "exp.m", "MATLAB cannot")],
)
def test_what_cannot_be_exported_is_refused(model, file, words, run, tmp_path):
    result = run(f"export {model} -o", tmp_path / file)
    assert result.status == 2 and words in result.err and not list(tmp_path.iterdir())


@pytest.mark.parametrize("language", [in_python, in_octave, in_r])
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("1 + E[exp(60*a*G - 1800)*sigmoid(G)]", 2),
        ("1 + E[step(90 - |G|)*exp(60*a*G - 1800)*sigmoid(G)]", 2),
        ("1 + E[exp(20*a*(G + H) - 400)*sigmoid(G + H)*sigmoid(G)]", 2),
    ],
)
def test_an_exported_solver_counts_a_far_hump_or_fails(language, formula, expected, typed, tmp_path):
    model = typed(f'[parameters]\na = "(0, inf)"\n[outputs]\ny = "{formula}"')
    (found,) = language(model, [{"a": 1}], tmp_path)
    assert found.startswith("undecided") if isinstance(found, str) else found == pytest.approx([expected], rel=1e-8)
