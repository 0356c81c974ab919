"""A root is enclosed only where it is proved to exist and to be alone, and the digits that are printed are its own."""

from dataclasses import replace

import mpmath
import pytest
import sympy as sp
from flint import arb

import numerics
from derive import Model
from derive.model import Phase, PhaseKind, Scope, Variable, equation
from derive.terms.balls import signs_of_ball
from derive.terms.precision import working_precision
from numerics.proofs.krawczyk import enclose_root
from numerics.solvers.ball_steps import ArbEvaluator
from numerics.solvers.coordinates import Precision
from numerics.solvers.system import System
from numerics.support.exact import to_arb

x, y = sp.symbols("x y", real=True)


def typed(*residuals, outputs=None):
    unknowns = [x, y][: len(residuals)]
    return Model(
        "typed",
        "Typed equations",
        (),
        tuple(Variable(symbol, sp.Interval(-sp.oo, sp.oo)) for symbol in unknowns),
        {str(number): equation(residual, sp.S.Zero) for number, residual in enumerate(residuals)},
        outputs or {symbol.name: symbol for symbol in unknowns},
    )


def certify(residual, centre, radius):
    evaluator = ArbEvaluator(System(typed(residual), Precision.ANY), [])
    with working_precision(128):
        return enclose_root(evaluator.residuals, lambda box: evaluator.linearize(box)[:2], [arb(centre, radius)])


def test_a_simple_root_is_enclosed():
    _, (ball,) = certify(x**2 - 2, 1.4142, 1e-3)
    with working_precision(256):
        assert ball.contains(arb(2).sqrt()) and ball.rad() < 1e-4


@pytest.mark.parametrize("radius", [0, 1e-20, 1e-6, 0.3])
@pytest.mark.parametrize("offset", [0, 1e-21, 1e-7, 0.1])
@pytest.mark.parametrize(
    "residual",
    [
        pytest.param(x**2, id="double root"),
        pytest.param(x**3, id="triple root"),
        pytest.param(1 / x, id="pole"),
        pytest.param(x + sp.Rational(1, 10**50) / x, id="pole that looks like a root"),
        pytest.param(x**2 + sp.Rational(1, 10**60), id="no root"),
        pytest.param(sp.erfc(x + 8), id="tail with no root"),
        pytest.param(x + sp.Piecewise((1, x > 0), (-1, True)) / 10**30, id="jump across zero"),
        pytest.param(x + sp.sqrt(x - sp.Rational(1, 10**30)) / 10**40, id="root outside the domain"),
    ],
)
def test_no_enclosure_is_given_without_a_simple_root(residual, offset, radius):
    assert certify(residual, offset, radius) is None


def test_a_box_with_two_roots_is_refused():
    assert certify(x**2 - sp.Rational(1, 10**20), 1e-10, 1e-9) is None


@pytest.mark.parametrize("with_proof", [False, True])
@pytest.mark.parametrize("residual", [(x - 1) ** 2, sp.erfc(x), x**2 + 1, 1 / (x - 1)], ids=str)
def test_solve_gives_no_number_without_a_simple_root(residual, with_proof):
    with pytest.raises(numerics.Undecided):
        numerics.solve(typed(residual), {}, certify=with_proof, timeout=1.5)


@pytest.mark.parametrize("with_proof", [False, True])
def test_all_thousand_digits_are_right_where_findroot_stops_at_half(with_proof):
    solution = numerics.solve(typed(sp.erfc(x) - y, sp.exp(-y) - x), {}, digits=1000, certify=with_proof)
    assert solution.scope == "local-root"
    with working_precision(4000):
        root, height = to_arb(solution["x"]), to_arb(solution["y"])
        assert abs(root.erfc() - height) + abs((-height).exp() - root) < arb(10) ** -1001


def test_an_output_that_is_zero_in_disguise_gets_no_digits():
    with pytest.raises(numerics.Undecided, match="may be exactly zero"):
        numerics.solve(typed(x**2 + 2 * x - 1, outputs={"gap": x + 1 - sp.sqrt(2)}), {})


def test_a_small_output_gets_all_its_digits():
    tiny = sp.Rational(1, 10**200)
    solution = numerics.solve(typed(x**2 + 2 * x - 1, outputs={"gap": x + 1 - sp.sqrt(2) + tiny}), {})
    assert abs(solution["gap"] / mpmath.mpf("1e-200") - 1) < 1e-14


def test_overlapping_balls_prove_neither_a_condition_nor_its_opposite():
    assert signs_of_ball(arb(1, 0.5), arb(1)) == signs_of_ball(arb.nan(), arb(1)) == {-1, 0, 1}
    assert signs_of_ball(arb(2), arb(2)) == {0} and signs_of_ball(arb(2), arb.pos_inf()) == {-1}


a = sp.Symbol("a", positive=True)
A = (Variable(a, sp.Interval.open(0, sp.oo)),)


def test_a_symmetry_needs_the_equation_to_be_defined():
    model = replace(typed(x), parameters=A, scope=Scope.OPTIMUM, equations={"x": equation(x, (1 - a) / sp.log(a))})
    with pytest.raises(numerics.Undecided):
        numerics.solve(model, {"a": 1}, certify=True)
    assert numerics.solve(replace(model, equations={"x": equation(x, sp.sqrt(a) - 1)}), {"a": 9})["x"] == 2


def test_a_near_miss_is_not_a_root():
    model = replace(typed(x), parameters=A, equations={"x": equation((x - 1) ** 2, -a)})
    assert numerics.sweep(model, {"a": [1e-25, 1e-60]}, timeout=3).status.tolist() == ["undecided"] * 2


def test_without_convexity_a_root_settles_neither_a_phase_nor_a_boundary():
    edge = sp.Symbol("x", real=True)

    def phased(limit, boundaries):
        phases = (Phase("in", PhaseKind.EQUATIONS, a < limit, ""), Phase("out", PhaseKind.NO_SOLUTION, a >= limit, ""))
        return Model("m", "", A, typed(x, y).unknowns[1:], {"y": equation(y, a)}, {"y": y}, phases, boundaries)

    assert numerics.sweep(phased(1, {}), {"a": [0.5, 2]}).status.tolist() == ["solved", "no-solution"]
    two_roots = replace(typed((x - 1) * (x - 5)), parameters=A)
    assert numerics.sweep(phased(edge, {"x": two_roots}), {"a": [2]}).status.tolist() == ["undecided"]
