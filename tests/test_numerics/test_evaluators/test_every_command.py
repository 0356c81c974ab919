"""Every command on every kind of model. A cell gives what `solve` gives, or is refused as the abilities declare."""

import runpy
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import pytest
import sympy as sp
from helpers.paths import DATA, DOCS

import derive
import numerics
from derive.errors import InputError
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import EVALUATORS, evaluator_for, has, table_of_abilities

CLASSES = {"kind": "classes", "classes": 3, "means": "simplex"}
SPARSE_MEANS = {"kind": "mixture", "signal": "laplace(0, 1)"}
ESTIMATORS = {
    "three classes": derive.Estimator(loss="softmax", penalty="w^2/2", intercept=True, data=CLASSES),
    "laplace means": derive.Estimator(loss="t^2", penalty="w^2", data=SPARSE_MEANS),
    "laplace noise": derive.Estimator(loss="t^2", penalty="w^2", data={"kind": "linear", "noise": "laplace(0, 1)"}),
    "smooth teacher": derive.Estimator(loss="exp(-t)", penalty="w^2", data={"kind": "teacher", "link": "sigmoid(u)"}),
    "poisson noise": derive.Estimator(
        loss="huber(t, 1)", penalty="w^2", data={"kind": "linear", "noise": "poisson(1)"}
    ),
    "recovery": derive.Estimator(
        subject_to="t == 0",
        penalty="|w|",
        data={"kind": "linear", "signal": "(1 - epsilon)*point(0) + epsilon*normal(0, 1)", "noise": "point(0)"},
        parameters={"epsilon": "(0, 1)"},
    ),
}


@dataclass(frozen=True)
class Kind:
    """At the `point`, the `output` moves with the `free` parameter, and has the `value` if one is known."""

    name: str
    point: str
    free: str
    output: str
    phase: str | None
    value: float | None = None

    @property
    def model(self):
        return model_named(self.name)

    @property
    def parameters(self):
        return dict(pair.split("=") for pair in self.point.split())

    @property
    def others(self):
        return {name: value for name, value in self.parameters.items() if name != self.free}

    @property
    def place(self):
        return Fraction(self.parameters[self.free])

    def moved(self, share):
        return self.place * (1 + Fraction(share))

    def around(self, share):
        return {**self.others, self.free: numerics.Interval(self.moved(f"-{share}"), self.moved(share))}


KINDS = {
    "regular": Kind("lasso", "delta=2 lambda=1 epsilon=0.2 sigma=0.5", "delta", "mse", "regular"),
    "collapsed": Kind("soft-svm", "delta=50 mu=0.1 tau=1 pi1=0.8", "pi1", "error", "collapsed", 0.2),
    "recovered": Kind("recovery", "delta=0.8 epsilon=0.1", "epsilon", "q", "recovered", 0.1),
    "interpolating": Kind("sqrt-lasso", "delta=0.5 lambda=0.05 epsilon=0.1 sigma=0.2", "sigma", "mse", "interpolating"),
    "closed end": Kind("lasso", "delta=3 lambda=0 epsilon=0.2 sigma=0.5", "delta", "mse", "regular", 0.25 / 2),
    "0+": Kind("ridge-regression", "delta=0.4 lambda=0+ sigma=0.5", "delta", "mse", "interpolating", 0.6 + 0.1 / 0.6),
    "double integrals": Kind("smooth teacher", "delta=2", "delta", "q", None),
    "explicit Bayes": Kind("bayes:lasso", "delta=0.6 epsilon=0.1 sigma=0.2", "delta", "mse", "easy"),
    "Bayes": Kind("bayes:laplace noise", "delta=2", "delta", "mse", "easy"),
    "Bayes mixture": Kind("bayes:laplace means", "delta=2 mu=1", "delta", "error", "easy"),
    "K classes": Kind("three classes", "delta=2 mu=1", "mu", "error", None),
    "counts": Kind("poisson noise", "delta=3", "delta", "mse", None),
    "typed equations": Kind("typed", "a=2", "a", "y", None, 4),
    "bound": Kind("ridge-iid-l2", "v=6 k=1 m=100", "v", "mse", None, 0.06),
}
_COSTLY = ("double integrals", "Bayes", "Bayes mixture", "K classes")
every_kind = pytest.mark.parametrize(
    "kind", [pytest.param(kind, id=name, marks=[pytest.mark.long] * (name in _COSTLY)) for name, kind in KINDS.items()]
)


@cache
def model_named(name):
    if name.startswith("bayes:"):
        return derive.bayes(model_named(name.removeprefix("bayes:")))
    if name == "typed":
        return derive.load(DATA / "cube-root.toml")
    return derive.scalarize(ESTIMATORS[name]) if name in ESTIMATORS else derive.load(name)


@cache
def value_at(kind, share=0):
    solution = numerics.solve(kind.model, {**kind.others, kind.free: kind.moved(share)})
    assert solution.phase == kind.phase
    return float(solution[kind.output])


def is_refused(kind, ability, command):
    """Whether the model lacks the ability, in which case the command must say why and what to do."""
    if has(kind.model, ability):
        return False
    with pytest.raises(InputError, match=f"since .+; {ability.remedy}"):
        command()
    return True


def test_the_kinds_meet_every_evaluator():
    assert {type(evaluator_for(kind.model)) for kind in KINDS.values()} == set(EVALUATORS)


def test_the_manual_has_the_table_of_abilities():
    manual = (DOCS / "commands.md").read_text(encoding="utf-8")
    assert table_of_abilities() in manual


@every_kind
def test_solve_and_table_agree(kind):
    table = numerics.tabulate(kind.model, kind.parameters).tables[0]
    assert table[kind.output].item() == pytest.approx(value_at(kind), rel=1e-9)
    assert table.phase.item() == (kind.phase or "")
    if kind.value is not None:
        assert value_at(kind) == pytest.approx(kind.value, rel=1e-13)


def as_by_default(kind):
    """The value to the digits that are given by default, which are fewer where more would be slow."""
    return pytest.approx(value_at(kind), rel=1e-9 if evaluator_for(kind.model).has_slowly else 1e-13)


@every_kind
def test_digits_that_are_asked_for_are_given_or_undecided(kind):
    if has(kind.model, Ability.DIGITS):
        solution = numerics.solve(kind.model, kind.parameters, digits=18)
        assert (solution.digits, float(solution[kind.output])) == (18, as_by_default(kind))
        return
    with pytest.raises(numerics.Undecided, match="ask for at most") as refusal:
        numerics.solve(kind.model, kind.parameters, digits=15)
    most = int(str(refusal.value).split()[-2])
    assert numerics.solve(kind.model, kind.parameters, digits=most).digits == most


@every_kind
def test_a_solution_is_certified_or_undecided_as_declared(kind):
    evaluator = evaluator_for(kind.model)
    if Ability.PROOF in evaluator.lacks:
        with pytest.raises(numerics.Undecided, match="--certify"):
            numerics.solve(kind.model, kind.parameters, certify=True)
        return
    lower, upper = numerics.solve(kind.model, kind.parameters, certify=True).enclosures[kind.output]
    assert (float(lower), float(upper)) == (as_by_default(kind), as_by_default(kind))


@every_kind
def test_a_derivative_is_the_slope_of_the_values(kind):
    slope = (value_at(kind, "0.001") - value_at(kind, "-0.001")) / float(kind.place / 500)
    solution = numerics.solve(kind.model, kind.parameters, digits=6)
    assert float(solution[f"diff({kind.output}, {kind.free})"]) == pytest.approx(slope, rel=1e-4)


@every_kind
def test_solving_for_a_parameter_gives_it_back(kind):
    target = {**kind.around("0.07"), kind.output: value_at(kind, "0.001")}
    found = numerics.solve_for(kind.model, kind.free, target, digits=6)
    assert (float(found[kind.free]), found.phase) == (pytest.approx(float(kind.moved("0.001")), rel=1e-5), kind.phase)


@every_kind
def test_a_monotone_output_is_least_at_an_end(kind):
    best = numerics.optimize(kind.model, kind.around("0.001"), digits=6, minimize=kind.output)
    least = min(value_at(kind, "0.001"), value_at(kind, "-0.001"))
    assert (float(best[kind.output]), best.phase) == (pytest.approx(least, rel=1e-5), kind.phase)


@every_kind
def test_no_boundary_is_found_inside_a_phase(kind):
    (row,) = numerics.boundary(kind.model, kind.free, kind.around("0.001"), digits=6)
    assert (row.status, row.boundaries) == ("solved", ())
    assert kind.phase is None or f"only the phase {kind.phase}" in row.message


@every_kind
def test_a_claim_is_decided_or_refused_as_declared(kind):
    def verdict(factor):
        claim = f"{kind.output} < {factor * value_at(kind):.6g}"
        return numerics.verify(kind.model, claim, kind.around("0.0001"), timeout=100).verdict

    if is_refused(kind, Ability.CLAIMS, lambda: verdict(1.01)):
        return
    assert (verdict(1.01), verdict(0.99)) == ("proved", "refuted")


@every_kind
def test_a_series_begins_with_the_value(kind):
    def series():
        return numerics.expand(kind.model, kind.output, f"{kind.free}={kind.place}", kind.others, terms=1)

    if is_refused(kind, Ability.SERIES, series):
        return
    found = series()
    if kind is KINDS["double integrals"] and not found.terms:  # its coefficients are nested integrals still
        assert found.status == "undecided"
    else:
        assert [(term.power, float(term.value)) for term in found.terms] == [
            (0, pytest.approx(value_at(kind), rel=1e-9))
        ]


@every_kind
def test_a_formula_holds_at_the_solution(kind):
    def formula():
        defaults = {p.name: p.default for p in kind.model.parameters if p.default is not None}
        return numerics.formula(kind.model, kind.output, defaults | kind.parameters)

    if is_refused(kind, Ability.FORMULAS, formula):
        return
    found = formula()
    assert found.status == "solved" and (kind.phase is None or f"the {kind.phase} phase" in found.message)
    if not found.formula.free_symbols:
        assert float(sp.N(found.formula)) == pytest.approx(value_at(kind), rel=1e-12)


@every_kind
def test_an_exported_solver_gives_the_value_or_raises(kind, tmp_path):
    def export():
        return numerics.export(kind.model, tmp_path / "solver.py")

    if is_refused(kind, Ability.EXPORT, export):
        return
    solve = runpy.run_path(export())["solve"]
    point = {"lambda_" if name == "lambda" else name: float(x.rstrip("+")) for name, x in kind.parameters.items()}
    if kind.phase == "interpolating":  # a solver has the model's own phases, and no system that answers in its place
        with pytest.raises((ArithmeticError, RuntimeError, ValueError)):
            solve(**point)
    else:
        assert solve(**point)[kind.output] == pytest.approx(value_at(kind), rel=1e-6)


@every_kind
def test_the_derivation_and_the_theorem_name_the_output(kind):
    fixed = {name: value for name, value in kind.parameters.items() if name == "lambda"}
    for theorem in (False, True):
        assert kind.output in numerics.show(kind.model, fixed, theorem=theorem)


@every_kind
def test_finite_fits_are_near_the_limit(kind):
    def simulate():
        return numerics.simulate(kind.model, kind.parameters, features=100, trials=6)

    if not is_refused(kind, Ability.SIMULATION, simulate):
        estimate = simulate()[kind.output]
        assert estimate.mean == pytest.approx(value_at(kind), abs=4 * estimate.stderr + 0.05 * value_at(kind))
