"""Rewritten formulas keep their values, and are finite where the size is 0."""

import pytest
import sympy as sp

from derive.calculus.near_zero import NearZero
from derive.errors import NotDerived
from derive.formulas.special import Phi, T, phi, step

r, v = sp.symbols("r v", positive=True)
a = sp.Symbol("a", real=True)


@pytest.mark.parametrize(
    "formula",
    [
        1 / sp.sqrt(1 + v / r**2) / r,
        (sp.sqrt(v + r) - sp.sqrt(v)) / r,
        ((v + r) ** sp.Rational(1, 3) - v ** sp.Rational(1, 3)) / r,
        (Phi(r / sp.sqrt(v + r**2)) - sp.S.Half) / r,
        (T(2, a + r) - T(2, a) - 2 * r * T(1, a)) / r**2,
        (sp.exp(r * v) - 1 - r * v) / r**2 + r / (sp.exp(r) - 1),
        T(1, v / r + 1) - T(1, v / r - 1),
        T(2, a / r + 1) - T(2, a / r - 1) - 4 * a / r * step(a),
        T(2, -v / r) / r**2 + Phi(1 - v / r) / r,
        T(1, v / (9 * r**2)) - v / (9 * r**2) + T(2, -v / r**2) / r,
    ],
)
@pytest.mark.parametrize("side", [1, -1])
def test_a_rewritten_formula_has_the_same_value_and_no_pole(formula, side):
    rewriter = NearZero(r)
    rewritten = rewriter.without_poles(formula)
    point = {v: sp.Rational(3, 5), a: side * sp.Rational(2, 3)}
    fractions = dict.fromkeys(rewriter.fractions, sp.S.Half)
    there = point | {r: sp.Rational(1, 4)}
    value = rewriter.with_tails_spelled_out(rewritten).xreplace(fractions | there).evalf(20)
    assert abs(value - formula.xreplace(there).evalf(20)) < 1e-4
    bounded = rewriter.with_plain_tails(rewritten)
    symbols = dict.fromkeys([*rewriter.tails.values(), *rewriter.fractions], sp.S.Half)
    assert bounded.xreplace(symbols | point | {r: sp.S.Zero}).evalf().is_finite


@pytest.mark.parametrize("tail", [Phi(-1 / r) / r**2, T(1, -1 / r**2), T(2, -1 / r**2) / r**3])
def test_a_steep_tail_is_below_its_bound(tail):
    rewriter = NearZero(r)
    bound = rewriter.with_plain_tails(rewriter.without_poles(tail))
    bound = rewriter.with_tails_spelled_out(bound).xreplace(dict.fromkeys(rewriter.fractions, 1))
    for size in (sp.Rational(1, 10), sp.S.Half, sp.Integer(5)):
        assert (bound - tail).xreplace({r: size}).evalf() > 0


@pytest.mark.parametrize(
    "formula", [Phi(r) / r, (Phi(r) - sp.S.Half) / r**2, sp.sqrt(r), phi(1 / r), sp.Max(0, a * r) / r]
)
def test_a_pole_that_is_not_shown_to_cancel_is_refused(formula):
    with pytest.raises(NotDerived):
        NearZero(r).without_poles(formula)
