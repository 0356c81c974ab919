"""A target's Fourier measure and its Barron norms in symbols, and the targets that are refused."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate

import derive
import numerics
from derive import InputError
from derive.barron import profiles, representation
from derive.barron.target import d

MU = sp.sqrt(2 / sp.pi)


def norms(function, dimension=None):
    spectrum = derive.spectrum(function, dimension)
    return [spectrum.barron_norm(s) for s in (1, 2, 3)]


def test_the_gaussians_norms_are_polynomials_in_the_dimension():
    expected = [d * MU, d + d * (d - 1) * MU**2, d * (3 * d - 1) * MU + d * (d - 1) * (d - 2) * MU**3]
    assert [sp.expand(a - b) for a, b in zip(norms("exp(-sum(x[i]^2)/2)", "d"), expected, strict=True)] == [0] * 3


@pytest.mark.parametrize(
    ("indexed", "written"),
    [
        ("prod(cos(x[i]) + 1/2)", "(cos(x1) + 1/2)*(cos(x2) + 1/2)*(cos(x3) + 1/2)"),
        ("-2*sum(x[i]*exp(-x[i]^2))", "-2*(x1*exp(-x1^2) + x2*exp(-x2^2) + x3*exp(-x3^2))"),
        ("sech(sum(x[i] + 1)/d)", "sech((x1 + x2 + x3)/3 + 1)"),
        ("exp(1 - sum(x[i]^2))*prod(sin(x[i]))", "exp(1 - x1^2 - x2^2 - x3^2)*sin(x1)*sin(x2)*sin(x3)"),
        ("exp(sum(cos(x[i])))", "exp(cos(x1) + cos(x2) + cos(x3))"),
    ],
)
def test_a_symbolic_dimension_agrees_with_the_function_written_out(indexed, written):
    assert [float(norm.subs(d, 3)) for norm in norms(indexed, "d")] == pytest.approx(list(map(float, norms(written))))


def test_positive_parameters_stay_symbolic():
    a, b = sp.symbols("a b", positive=True)
    assert norms("exp(-a*x^2)*cos(b*x)")[1] == 2 * a + b**2
    assert norms(1 / (sp.Symbol("a") ** 2 + sp.Symbol("x1") ** 2))[0] == 1 / a**3


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("cos(3x)", [3, 9, 27]),
        ("cos(x) + sin(x)", [sp.sqrt(2)] * 3),
        ("cos(x - y) + cos(y - x)", [4, 8, 16]),
        ("sin(x)^2 + cos(x)^2", [0, 0, 0]),
        ("cos(x + 1) - cos(1)*cos(x) + sin(1)*sin(x)", [0, 0, 0]),
        ("1/(9 + x^2)", [sp.Rational(1, 27), sp.Rational(2, 81), sp.Rational(2, 81)]),
        ("x*sinc(x)", [1, 1, 1]),
        ("x^2/(1 + x^2)", [1, 2, 6]),
        ("x + cos(x)", [sp.oo, 1, 1]),
        ("x*y + cos(x)", [sp.oo, sp.oo, 1]),
        ("(x + cos(x))*cos(y) - x*cos(y)", [2, 4, 8]),
        ("x*cos(x)", [sp.oo] * 3),
        ("y*exp(-x^2)", [sp.oo] * 3),
        ("exp(-|x|)", [sp.oo] * 3),
    ],
)
def test_norms_in_closed_form(function, expected):
    assert norms(function) == expected


@pytest.mark.parametrize(
    ("function", "is_bound"),
    [
        ("exp(-x^2 - y^2) - exp(-2x^2 - y^2)", True),
        ("(x + y)*exp(-x^2 - y^2)", True),
        ("exp(-x^2 - y^2) + exp(-2x^2 - y^2)", False),
        ("exp(-x^2 - y^2) - exp(-x^2) + cos(x)", False),
        ("exp(-x^2) - exp(-2x^2)", False),
    ],
)
def test_overlapping_spectra_are_labelled(function, is_bound):
    assert derive.spectrum(function).is_upper_bound is is_bound


@pytest.mark.parametrize(
    ("function", "dimension", "hint"),
    [
        ("cos(x) + tanh(x)", None, r"spectrum of tanh\(x\)"),
        ("y*(sinc(2x) - sinc(x)*cos(x))", None, "may cancel"),
        ("cos(t)", None, "no coordinate"),
        (sp.exp(-sp.Symbol("a", negative=True) * sp.Symbol("x") ** 2), None, "positive"),
        ("cos(x*y)", None, "not linear"),
        ("exp(x^2)", None, "decay"),
        ("sech(x)*exp(-x^2)", None, "independent directions"),
        ("sum(x[i]^2)", None, "--dimension"),
        ("cos(x[i])", 3, "inside sum"),
        ("cos(x3)", 2, "from 3"),
        ("cos(x1x2)", None, r"x1\*x2"),
        ("cos(x + x2)", None, "mixes"),
        ("cs(x)", None, "did you mean 'cos'"),
        ("exp(-sum(i*x[i]^2))", "d", "written out"),
    ],
)
def test_refusals_name_the_cause(function, dimension, hint):
    with pytest.raises(InputError, match=hint):
        derive.spectrum(function, dimension)


@pytest.mark.parametrize(
    ("profile", "power"),
    [(profiles.GAUSSIAN, 0), (profiles.GAUSSIAN, 3), (profiles.CAUCHY, 0), (profiles.CAUCHY, 1), (profiles.SECH, 0),
     (profiles.SECH, 2), (profiles.SINC, 0)],
)  # fmt: skip
@pytest.mark.parametrize("point", [-0.5, 1.7])
def test_the_table_of_transforms_inverts(profile, power, point):
    density = numerics.lambdify(profile.transform(power), [profiles.s])
    value = integrate.quad(lambda s: density(s) * np.cos(s * point + power * np.pi / 2), -40, 40, points=[-1, 0, 1])[0]
    assert value == pytest.approx(point**power * float(profile.function.subs(profiles.u, point)), abs=1e-8)


def test_correlated_gaussians_agree_with_sampling():
    precision = np.array([[2, 1, -0.5], [1, 3, 1], [-0.5, 1, 2]])
    function = "exp(-(2x^2 + 3y^2 + 2z^2 + 2x*y - x*z + 2y*z)/2)"
    lengths = np.abs(np.random.default_rng(0).multivariate_normal(np.zeros(3), precision, 10**6)).sum(axis=1)
    assert list(map(float, norms(function))) == pytest.approx([np.mean(lengths**s) for s in (1, 2, 3)], rel=0.01)


def test_the_representation_is_checked_and_a_wrong_one_fails(monkeypatch):
    assert all(map(representation.representation_holds, range(3)))
    right = representation.ridge_weights
    monkeypatch.setattr(representation, "ridge_weights", lambda power: (right(power)[0], -right(power)[1]))
    assert not any(map(representation.representation_holds.__wrapped__, range(3)))


@pytest.mark.parametrize("target", ["cos(x)*x/x", "cos(sqrt(x)^2)", "cos(exp(log(x)))", "sum(cos(x[i]^2/x[i]))"])
def test_a_target_must_exist_on_the_cube(target):
    with pytest.raises(derive.InputError, match="not shown to exist"):
        derive.spectrum(target, 2)
