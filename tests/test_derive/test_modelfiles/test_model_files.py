"""Model files as people save and type them load, and a mistake in one is named with its key or line."""

import pickle
import subprocess
from shutil import which

import pytest
import sympy as sp
from helpers.paths import DATA

import derive
import numerics
from derive.formulas.printing import checked_latex

MODELS = DATA / "models"
LASSO = (MODELS / "linear-lasso.toml").read_text()
POINT = {"delta": 0.6, "lambda": 0.2, "epsilon": 0.1, "sigma": 0.2}


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "mine.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return derive.load(str(path))

    return load


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.toml")), ids=lambda path: path.stem)
def test_every_sample_of_version_1_loads_and_is_shown(path):
    model = derive.load(path)
    assert model.name == path.stem
    assert model.title in numerics.show(model)
    assert dict(pickle.loads(pickle.dumps(model)).outputs) == dict(model.outputs)


@pytest.mark.parametrize(
    "content",
    [
        ("\ufeff" + LASSO.replace("\n", "\r\n")).encode(),
        LASSO.encode("utf-16"),
        LASSO.replace(" = ", "\u00a0=\u00a0"),
        LASSO.replace("lambda * abs(w)", "λ·|w|").replace('lambda = "', '"λ" = "').replace("t^2 / 2", "0.5t²"),
        LASSO.replace('"(0, 1]"', '"]0, 1]"').replace('"(0, inf)"', '"(0, ∞)"').replace("linear", "Linear"),
        LASSO.replace('"t^2 / 2"', '"half*square"') + '[definitions]\nsquare = "t*t"\nhalf = 0.5\n',
    ],
)
def test_files_as_people_save_and_type_them_give_the_same_result(load, content):
    assert numerics.solve(load(content), POINT).values == numerics.solve(load(LASSO), POINT).values


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("t^2 / 2", "min(t^2, 1)", r"estimator\.loss: .* not convex: its slope falls .* at t = -1"),
        ("t^2 / 2", "huber(t, delta)", "estimator.loss: delta is the number of samples"),
        ("t^2 / 2", "t^2 + w", "estimator.loss: w has no meaning here"),
        ("t^2 / 2", "1", "does not depend on t"),
        ("lambda * abs(w)", "lamda * abs(w)", "estimator.penalty: .*did you mean 'lambda'"),
        ("lambda * abs(w)", "-abs(w)", "estimator.penalty: .* not convex"),
        ("lambda * abs(w)", "__import__('os')", "estimator.penalty: cannot read"),
        ("penalty =", "penality =", "did you mean 'penalty'"),
        ("penalty =", 'constraint = "w^2 >= 1"\npenalty =', "not an interval"),
        ("penalty =", 'intercept = "maybe"\npenalty =', "estimator.intercept .* true or false"),
        ("(1 - epsilon)*", "", "data.signal: the weights sum to epsilon \\+ 1"),
        ('"(0, 1]"', '"(0, 2]"', "data.signal: the weight 1 - epsilon can be negative"),
        ("normal(0, sigma)", "normal(sigma)", r"write normal\(mean, deviation\)"),
        ("normal(0, sigma)", "normal(0, 1) + 1", "data.noise: a law is a weighted sum"),
        ('noise = "normal(0, sigma)"', "", "data.noise is missing"),
        ("noise =", 'covariance = "normal(1, 1)"\nnoise =', "data.covariance: eigenvalues must be positive"),
        ("noise =", 'link = "step(u)"\nnoise =', r"unknown key in \[data\] 'link'"),
        ('sigma = "(0', 'q = "(0, 1)"\nsigma = "(0', "parameters.q: the name q is taken"),
        ('sigma = "(0', 'delta = "(0, 1)"\nsigma = "(0', "the name delta is taken"),
        ('"(0, 1]"', '"positive"', "parameters.epsilon: .* not a domain"),
        ('"(0, 1]"', '{ domain = "(0, 1]", default = 2 }', r"parameters.epsilon.default: 2 is not in \(0, 1\]"),
        ('"(0, 1]"', "{ domain = '(0, 1]', latex = '\\input{x}' }", "parameters.epsilon.latex: .* not a plain symbol"),
        ('"t^2 / 2"', "“t^2 / 2”", "line 4.*straight quotes"),
        ("[data]", '[definitions]\na = "b"\nb = "a"\n[data]', "in terms of itself"),
        ("[data]", '[definitions]\ndelta = "1 - lambda"\n[data]', r"definitions.delta: .* can leave \(0, inf\)"),
        ("[data]", '[outputs]\nx = "w^2"\n[data]', "outputs.x: w is random"),
        ("[data]", '[outputs]\nx = "E[t*w]"\n[data]', "outputs.x: one E"),
        ("[data]", "[start]\nq = -1\n[data]", "start.q: -1 is not inside"),
        ("[data]", "[saddle]\n[data]", "keep exactly one"),
        ("title", "version = 2\ntitle", "version '2' is not known"),
    ],
)
def test_a_mistake_is_named_with_its_key_or_line(load, old, new, message):
    with pytest.raises(derive.InputError, match=f"^mine.toml: .*{message}"):
        load(LASSO.replace(old, new, 1))


def test_a_link_must_be_a_probability():
    with pytest.raises(derive.InputError, match=r"data.link: .* \[0, 1\]"):
        derive.scalarize(derive.Estimator("t^2", "w^2", {"kind": "teacher", "link": "tanh(u)"}))


def test_python_takes_text_or_sympy_and_finds_the_parameters():
    t, w, strength = sp.Symbol("t"), sp.Symbol("w"), sp.Symbol("lambda", positive=True)
    point = {"delta": 2, "mu": 1, "lambda": 0.1}
    expected = numerics.solve(MODELS / "mixture-hinge.toml", point).values
    for loss, penalty in (("max(0, 1 - t)", "lambda/2*w^2"), (sp.Max(0, 1 - t), 0.5 * strength * w**2)):
        assert (
            numerics.solve(derive.scalarize(derive.Estimator(loss, penalty, intercept=True)), point).values == expected
        )


def test_own_names_do_not_meet_those_of_the_derivation():
    named = derive.Estimator("max(0, y - t)", "p*x*S*w^2", outputs={"z": "2*error"})
    plain = derive.Estimator("max(0, 2 - t)", "3*w^2")
    point = {"delta": 2, "mu": 1}
    ours = numerics.solve(derive.scalarize(named), {**point, "y": 2, "p": 6, "x": 1, "S": 0.5})
    assert float(ours["z"]) == pytest.approx(
        2 * float(numerics.solve(derive.scalarize(plain), point)["error"]), rel=1e-14
    )


def typed(head, unknowns, rest=""):
    return (
        head + "\n[unknowns]\n" + "\n".join(f'{name} = "{domain}"' for name, domain in unknowns.items()) + "\n" + rest
    )


def test_a_start_picks_the_root_and_only_its_box_is_claimed(load):
    for start, root in (("-5", -1), ("3", 2)):
        model = load(typed('[equations]\na = "x^2 = x + 2"', {"x": "(-inf, inf)"}, f"[start]\nx = {start}"))
        solution = numerics.solve(model, {}, certify=True)
        assert (float(solution["x"]), solution.scope, float(numerics.sweep(model, {})["x"])) == (
            root,
            "local-root",
            root,
        )


def test_unequal_counts_are_refused_and_no_root_is_undecided(load):
    with pytest.raises(derive.InputError, match="1 equations for 2 unknowns"):
        load(typed('[equations]\na = "x = y"', {"x": "(0, 1)", "y": "(0, 1)"}))
    with pytest.raises(numerics.Undecided):
        numerics.solve(load(typed('[equations]\na = "erfc(x) = 0"', {"x": "(0, inf)"})), {})


def test_a_stationary_point_of_the_wrong_kind_is_no_optimum(load):
    well = load(typed('[saddle]\nobjective = "(x^2 - 1)^2"\nminimize = ["x"]', {"x": "(-inf, inf)"}))
    assert abs(numerics.solve(well, {}, certify=True)["x"]) == abs(numerics.sweep(well, {})["x"]) == 1
    swapped = load(typed('[saddle]\nobjective = "(x - 1)^2"\nmaximize = ["x"]', {"x": "(-inf, inf)"}))
    with pytest.raises(numerics.Undecided, match="not optima"):
        numerics.solve(swapped, {})
    assert numerics.sweep(swapped, {}).status == "undecided"


def test_a_multiplier_may_be_maximised_over(load):
    head = '[saddle]\nobjective = "z^2 + v^2 + x^2 + y^2 + k*(2 - x - y)"\nminimize = "z,v,x,y"\nmaximize = ["k"]'
    solution = numerics.solve(load(typed(head, dict.fromkeys("zvxyk", "(-inf, inf)"))), {}, certify=True)
    assert [float(solution[name]) for name in ("x", "k", "objective")] == [1, 2, 2]


@pytest.mark.parametrize("spelling", ["^^5cinput", r"\alpha}", "a_b_c", r"\hat", "a%", r"\def\a{}", "a$b"])
def test_latex_that_is_more_than_a_symbol_is_refused(spelling):
    with pytest.raises(derive.InputError):
        checked_latex(spelling)


@pytest.mark.skipif(not which("pdflatex"), reason="needs pdflatex")
def test_derivations_and_tables_compile_and_fit_the_page(tmp_path):
    options = derive.load(MODELS / "all-options.toml")
    table = numerics.sweep(options, {"level": [0.3, 0.6], "kappa": 1, "lambda": 1}).to_latex(columns="mse")
    assert r"$\alpha$" in table
    body = table + "".join(numerics.show(model, format="latex") for model in (options, "logistic-mixture", "huber"))
    preamble = r"\documentclass{article}\usepackage[margin=2cm]{geometry}\usepackage{amsmath,amssymb,booktabs}"
    (tmp_path / "a.tex").write_text(f"{preamble}\n\\begin{{document}}\n{body}\\end{{document}}")
    log = subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "Overfull \\hbox" not in log.stdout


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('[parameters]\nλ = "(0, inf)"', "λ"),
        ("[parameters]\n  σ₀=2  # the noise's σ", "σ₀"),
        ("[parameters]\nβ_hat = { domain = '(0, 1)', latex = '\\beta' }", "β_hat"),
        ('[parameters.θ]\ndomain = "(0, 1)"', "θ"),
        ('parameters.τ = "(0, 1)"', "τ"),
        ('parameters = { a = "(0, ∞)", Δ = "(0, 1)" }', "Δ"),
    ],
)
def test_a_bare_greek_key_is_to_be_quoted_and_that_mends_it(text, key, tmp_path):
    path = tmp_path / "m.toml"
    path.write_text(f'{text}\n[outputs]\ny = "2*{key}"\n', encoding="utf-8")
    with pytest.raises(derive.InputError, match=f'needs quotes; write "{key}"$'):
        derive.load(path)
    path.write_text(path.read_text(encoding="utf-8").replace(key, f'"{key}"', 1), encoding="utf-8")
    assert list(derive.load(path).outputs) == ["y"]


def test_a_greek_formula_without_quotes_is_not_taken_for_a_key(tmp_path):
    path = tmp_path / "m.toml"
    path.write_text("[outputs]\ny = 2*π\n", encoding="utf-8")
    with pytest.raises(derive.InputError, match='write key = "formula"'):
        derive.load(path)
