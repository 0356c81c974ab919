"""`solve_for` finds the value of a parameter at which an output meets its target."""

import pytest
from mpmath import mp

import derive
import numerics

COSTS = """
[saddle]
objective = "T2(3/q - 2*rho - b/q)/10 + 9*T2(1/q - 2*rho + b/q)/10 - (1 - rho^2)"
minimize = ["rho", "b"]
[unknowns]
rho = "(-1, 1)"
b = "(-inf, inf)"
[parameters]
q = "(0, inf)"
"""


@pytest.mark.parametrize("certify", [False, True])
@pytest.mark.parametrize(
    ("model", "name", "value", "others", "output"),
    [
        ("soft-svm", "delta", "2.5", {"mu": 1, "tau": 1}, "error"),
        ("soft-svm", "pi1", "0.7", {"delta": 2, "mu": 1, "tau": 1}, "bias"),
        ("soft-svm", "delta", "40", {"mu": 0.5, "tau": 1, "pi1": 0.9}, "objective"),
        ("hard-svm", "delta", "3.70003", {"mu": 1}, "q0"),
        ("svm-threshold", "mu", "3", {"pi1": 0.8}, "delta_star"),
        ("ridge-iid-sup", "v", "1e9", {"k": 1, "d": 3, "m": 100}, "sup_error"),
    ],
)
def test_solving_for_a_parameter_undoes_solving(model, name, value, others, output, certify):
    forward = numerics.solve(model, {**others, name: value}, 50)
    back = numerics.solve_for(model, name, {**others, output: forward[output]}, 30, certify)
    with mp.workdps(50):
        assert abs(back[name] / mp.mpf(value) - 1) < 1e-30
    assert (back.phase, back.certified, back.scope) == (forward.phase, certify, "local-root")


@pytest.mark.parametrize(
    ("target", "terms"), [("0.1", 600), ("0.0999999999999999999999", 601), ("1e-12", 6 * 10**24), ("9", 1)]
)
def test_the_least_number_of_terms_that_meets_a_bound_is_found(target, terms, run):
    result = run(f"solve ridge-iid-l2 v=6 k=1 l2_error={target} --for m --json").json()
    assert result["exact_parameters"]["m"] == str(terms) and result["values"]["m"] == str(terms)


def test_the_largest_dimension_that_meets_a_bound_is_found():
    assert numerics.solve_for("ridge-step-sup", "d", {"c": 1, "v1": 1, "m": 1000, "sup_error": 0.5})["d"] == 250


def test_other_crossings_are_named():
    solution = numerics.solve_for("soft-svm", "tau", {"delta": 2, "mu": 1.5, "pi1": 0.7, "error": 0.11})
    assert solution["tau"] < 1 and "also crosses" in solution.message


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("hard-svm mu=1 error=0.1 --for delta", 3),
        ("ridge-sparse-relu2-l2 v=1 m0=2 l2_error=0.01 --for m", 3),
        ("hard-svm mu=1 --for delta", 2),
        ("hard-svm mu=1 delta=1 error=0.3 --for delta", 2),
        ("hard-svm mu=1 error=0.3 --for dleta", 2),
    ],
)
def test_a_search_with_no_answer_prints_no_number(line, status, run):
    result = run(f"solve {line}")
    assert (result.status, result.out) == (status, "")


@pytest.mark.parametrize("searched", [{}, {"q": "0.5..sqrt(3)"}])
def test_solving_for_a_parameter_of_a_saddle(typed, searched):
    q = numerics.solve_for(typed(COSTS), "q", {"objective": 0, **searched}, certify=True)["q"]
    assert float(q) == pytest.approx(1.050841, abs=1e-6)


def test_only_the_range_given_is_searched(typed):
    parabola = typed('[parameters]\na = "(-inf, inf)"\n[outputs]\ny = "a^2"\n')
    found = [numerics.solve_for(parabola, "a", {"y": 2, **given})["a"] for given in ({}, {"a": "0..5"})]
    assert list(map(float, found)) == pytest.approx([-(2**0.5), 2**0.5])
    with pytest.raises(numerics.Undecided):
        numerics.solve_for(parabola, "a", {"y": 2, "a": "2..5"})
    with pytest.raises(derive.InputError, match="single value"):
        numerics.solve_for(parabola, "a", {"y": 2, "a": "2..2"})
