"""Proved enclosures of nested integrals and of means over counts, against closed forms."""

import random
from functools import cache

import pytest
import sympy as sp
from flint import acb, arb

import numerics
from derive.formulas.integral import gaussian_integral
from derive.formulas.listed import Count
from derive.formulas.special import Phi, phi, sigmoid
from derive.terms.precision import working_precision
from numerics.compiler.graph import Graph
from numerics.quadrature.multiple import integrator, tiling
from numerics.quadrature.multiple.functions import ON_BALLS, ON_BOXES
from numerics.quadrature.multiple.product_rule import Cut, Method, ProductRule
from numerics.quadrature.multiple.rules import Gauss, Midpoints, Side
from numerics.quadrature.uncertifiable import Uncertifiable

G, H, K, a, b = sp.symbols("G H K a b", real=True)
k = Count(K, sp.exp(a * G + b))
LINE = (-sp.oo, sp.oo)


def mean(formula, variable, position=None, scale=1, limits=LINE):
    position = variable if position is None else position
    return gaussian_integral(sp.sympify(formula), position, sp.sympify(scale), variable, *map(sp.sympify, limits))


def double(formula):
    return mean(mean(formula, H), G)


def normal_cdf(x):
    return (-x / arb(2).sqrt()).erfc() / 2


def near_a_pole(x, y):
    c = y / (1 + x * x).sqrt()
    return (arb.pi() / 2).sqrt() * (c * c / 2).exp() * (c / arb(2).sqrt()).erfc() / c / (1 + x * x)


def spike(x, y):
    """The mean of φ((G - 1)/x)·φ((H - G - y)/2)/x. Given the first factor, G is normal with a small variance."""
    variance = x * x / (1 + x * x)
    first = (-1 / (2 + 2 * x * x)).exp() / (2 * arb.pi() * (1 + x * x)).sqrt()
    gap = 1 / (1 + x * x) + y
    return first * 2 * (-gap * gap / (10 + 2 * variance)).exp() / (2 * arb.pi() * (5 + variance)).sqrt()


def prox_mean(formula):
    """The mean over a count k and the prox H of exp(H)/2 - k·H/2, whose input is N(G, 1)."""
    x = H + (sp.exp(H) - k) / 2
    return mean(mean(mean(formula(x) * (1 + sp.exp(H) / 2), H, x - G), K), G)


# Each integral with its closed form, and the ranges from which a and b are drawn.
CASES = {
    "far mass": (
        double(sp.exp(a * G + b * H) * (G + H) ** 2),
        lambda x, y: ((x * x + y * y) / 2).exp() * (2 + (x + y) ** 2),
        (-9, 9),
        (-9, 9),
    ),
    "waves": (double(sp.cos(a * G * H + b)), lambda x, y: y.cos() / (1 + x * x).sqrt(), (0, 1), (-1, 1)),
    "steep": (double(Phi(a * (G + H) + b)), lambda x, y: normal_cdf(y / (1 + 2 * x * x).sqrt()), (1, 4), (-5, 5)),
    "odd": (double(sigmoid(a * G + b * H)), lambda x, y: arb(1) / 2, (1, 5), (1, 5)),
    "pole nearby": (double(1 / (b**2 + (a * G - H) ** 2)), near_a_pole, (0, 0.3), (0.3, 1)),
    "spike off the nodes": (
        double(phi((G - 1) / a) * phi((H - G - b) / 2) / a),
        spike,
        (1e-5, 1e-3),
        (-3, 3),
    ),
    "orthant": (
        mean(mean(1, H, H - a * G, limits=(0, sp.oo)), G, limits=(0, sp.oo)),
        lambda x, y: arb(1) / 4 + x.atan() / (2 * arb.pi()),
        (-3, 3),
        (0, 1),
    ),
    "moving limits": (
        mean(mean(1, H, limits=(-sp.oo, a * G + b)), G),
        lambda x, y: normal_cdf(y / (1 + x * x).sqrt()),
        (-2, 2),
        (-3, 3),
    ),
    "triangle": (
        mean(mean(1, H, limits=(b, G)), G, limits=(b, a)),
        lambda x, y: (normal_cdf(x) - normal_cdf(y)) ** 2 / 2,
        (1, 3),
        (-3, 0),
    ),
    "ridge": (mean(mean(H**2, H, (H - a * G**2) / b, b), G), lambda x, y: y * (3 * x * x + y * y), (0.2, 1), (0.5, 2)),
    "two ranges and a plain part": (
        mean(G * mean(H, H, H - G, limits=(0, sp.oo)) + a * mean(H, H, H - G, limits=(-sp.oo, 0)) * G + b * G**2, G),
        lambda x, y: (1 + x) / 2 + y,
        (0, 3),
        (0, 3),
    ),
    "counts": (
        mean(1 / (Count(K, b) + 1) + a * Count(K, b), K),
        lambda x, y: -(-y).expm1() / y + x * y,
        (0, 1),
        (0.01, 9),
    ),
    "many counts": (mean((Count(K, b) - b) ** 2 + a, K), lambda x, y: x + y, (0, 1), (1e3, 1e6)),
    "lognormal rate": (mean(mean(k * (k - 1), K), G), lambda x, y: (2 * (x * x + y)).exp(), (-1.5, -0.2), (-3, 5)),
    "other rate": (
        mean(mean(Count(K, a + b * G**2) ** 2, K), G),
        lambda x, y: x + y + x * x + 2 * x * y + 3 * y * y,
        (1, 2),
        (0.1, 1),
    ),
    "prox of a count": (prox_mean(lambda x: x * k), lambda x, y: x * (y + x * x / 2).exp(), (0.3, 0.6), (-1, 1)),
}


@cache
def compiled(name):
    return numerics.lambdify(CASES[name][0], [a, b], "arb")


def exact(name, x, y):
    with working_precision(400):
        return CASES[name][1](arb(x), arb(y))


def drawn(name, seed):
    generator = random.Random(f"{name} {seed}")
    return [generator.uniform(*ends) for ends in CASES[name][2:]]


@pytest.mark.parametrize(("seed", "bits"), [(0, 24), (1, 48)])
@pytest.mark.parametrize("name", CASES)
def test_an_enclosure_is_tight_and_holds_the_closed_form(name, seed, bits):
    x, y = drawn(name, seed)
    with working_precision(bits):
        ball = compiled(name)(arb(x), arb(y))
    assert ball.rel_accuracy_bits() > bits - 14
    assert ball.contains(exact(name, x, y))


@pytest.mark.parametrize("name", ["odd", "moving limits", "lognormal rate"])
def test_there_are_as_many_digits_as_are_asked_for(name):
    x, y = drawn(name, 2)
    with working_precision(130):
        ball = compiled(name)(arb(x), arb(y))
    assert ball.rel_accuracy_bits() > 115
    assert ball.contains(exact(name, x, y))


@pytest.mark.parametrize(
    "name", ["steep", "moving limits", "triangle", "ridge", "counts", "lognormal rate", "prox of a count"]
)
def test_wide_balls_hold_the_integral_at_each_of_their_points(name):
    x, y = drawn(name, 3)
    ball = compiled(name)(arb(x, 0.004), arb(y, 0.004))
    assert ball > 0
    assert all(ball.contains(exact(name, x + dx, y + dy)) for dx in (-0.0039, 0.0039) for dy in (-0.0039, 0.0039))


@pytest.mark.parametrize(
    "integral",
    [
        double(1 / (G - H - 7)),
        double(1 / ((G - 1) ** 2 + (H - G) ** 2)),
        double(sp.sqrt(G + H + 30)),
        double(sp.sin(sp.log(G * H + 50))),
        double(sp.tan(G + H)),
        double(sp.exp(G * H)),
        double(sp.Abs(G + H - 1)),
        mean(mean(sigmoid(G + H), H) ** 2, G),
        mean(mean(sp.exp(k), K), G),
        mean(1 / (Count(K, b) - 3), K),
        mean(mean(Count(K, G), K), G),
        mean(mean(Count(K, G + 40), K), G),
    ],
)
def test_what_cannot_be_bounded_gets_no_value(integral):
    try:
        ball = numerics.lambdify(integral, [a, b], "arb")(1, 1)
    except Uncertifiable:
        return
    assert not ball.is_finite()


def test_a_body_that_lacks_the_last_variable_is_weighted_by_the_length_of_its_side():
    """A side of length 1 may be cut for another body's sake, and its parts must then add up to the whole."""
    graph = Graph()
    x = graph.variable(0)
    y = graph.variable(1)
    rule = ProductRule(graph, [], [x, y], [graph.apply("exp", x), graph.multiply(x, y)])
    box = (Side(0, 1, is_count=False), Side(0, 0.5, is_count=False))
    without, with_both = rule.sums(box, (Gauss(8), Gauss(8)), rule.constants())
    assert abs(without - arb(1).expm1() / 2) < 1e-12
    assert abs(with_both - arb(1) / 16) < 1e-12


def test_a_cut_or_a_rule_that_the_theorems_do_not_allow_gets_no_value(monkeypatch):
    fine = Gauss(4)
    for choice in (
        Cut(0, 1e9),
        Method((fine,), (1, 1)),
        Method((fine, fine), (1, 0)),
        Method((fine, Gauss(4, 0.5)), (1, 1)),
        Method((fine, Gauss(4, 2, 0)), (1, 1)),
        Method((fine, Midpoints(4, -1, 1)), (1, 1)),
    ):
        monkeypatch.setattr(tiling.Tiling, "choice", lambda self, box, choice=choice: choice)
        assert not compiled("moving limits")(arb(1), arb(1)).is_finite()


@pytest.mark.parametrize("name", ["odd", "orthant", "ridge", "many counts", "lognormal rate"])
def test_too_few_nodes_make_a_ball_wider_and_not_wrong(monkeypatch, name):
    planned = tiling.Tiling.choice

    def careless(self, box):
        choice = planned(self, box)
        if isinstance(choice, Cut):
            return choice
        halved = [rule._replace(nodes=rule.nodes // 2) if rule.nodes > 8 else rule for rule in choice.rules]
        return choice._replace(rules=tuple(halved))

    monkeypatch.setattr(tiling.Tiling, "choice", careless)
    x, y = drawn(name, 4)
    with working_precision(60):
        ball = compiled(name)(arb(x), arb(y))
        truth = exact(name, x, y)
        assert not ball.is_finite() or ball.contains(truth)
        assert not ball.rel_accuracy_bits() > 50


@pytest.mark.parametrize(("name", "reach"), [("far mass", 15), ("lognormal rate", 5)])
def test_a_window_that_misses_some_mass_makes_a_ball_wider_and_not_wrong(monkeypatch, name, reach):
    monkeypatch.setattr(integrator, "_REACHES", (reach,))
    x, y = (12, 0) if name == "far mass" else (0.5, 0)
    ball = compiled(name)(arb(x), arb(y))
    assert ball.is_finite()
    assert ball.contains(exact(name, x, y))
    assert ball.rel_accuracy_bits() < 20


def power_of(centre, order):
    """(z - centre)^order, and a tight bound on it in a box."""
    return lambda z: (z - centre) ** order, lambda box: (box - centre).abs_upper() ** order


WAVE = (lambda z: (2 * z).cos_pi(), lambda box: (2 * arb.pi() * box.imag.abs_upper()).cosh())


@pytest.mark.parametrize(
    ("rule", "side", "integrand", "truth", "slack"),
    [
        (Gauss(1, 20, 200), Side(-1, 1, False), power_of(0, 2), 2 / 3, 3.3),
        (Gauss(3, 20, 200), Side(-1, 1, False), power_of(0, 6), 2 / 7, 3.3),
        (Gauss(3, 20, 200), Side(100, 141, True), power_of(120, 6), sum(j**6 for j in range(-20, 21)), 3.3),
        (Midpoints(64, 1, 1), Side(0, 64, False), WAVE, 0, 1.2),
        (Midpoints(2, 4, 1), Side(0, 2, False), power_of(1, 2), 2 / 3, 8),
    ],
)
def test_a_rule_errs_by_nearly_its_bound_on_the_worst_integrand(rule, side, integrand, truth, slack):
    """So a bound that was too small by the slack would fail."""
    function, size_on = integrand
    nodes, weights = rule.nodes_and_weights(side)
    error = abs(sum(weight * function(node) for node, weight in zip(nodes, weights, strict=True)) - truth)
    (bound,) = Method((rule,), (1,)).errors(
        (side,), lambda regions: [max(size_on(b).upper() for b in regions[0].boxes())]
    )
    assert error < bound.rad() < slack * error


@pytest.mark.parametrize(("nodes", "length"), [(1, 2), (5, 6), (12, 64), (9, 2**40)])
def test_the_rule_for_counts_is_exact_for_polynomials(nodes, length):
    with working_precision(200):
        places, weights = Gauss(nodes).nodes_and_weights(Side(7, 7 + length, True))
        power = 2 * nodes - 1
        truth = (arb(7 + length).bernoulli_poly(power + 1) - arb(7).bernoulli_poly(power + 1)) / (power + 1)
        total = sum(weight * place**power for place, weight in zip(places, weights, strict=True))
        assert all(weight > 0 for weight in weights)
        assert total.overlaps(truth) and total.rel_accuracy_bits() > 150


def box_and_point(generator, centre, width, height):
    box = acb(arb(centre, width), arb(0, height))
    x, y = (generator.choice([-1, 1, generator.uniform(-1, 1)]) * 0.999 for _ in range(2))
    return box, acb(centre + width * x, height * y)


def solved_log_omega(y):
    """By Newton's method along the path from the real axis."""
    found = acb(y.real.exp().lambertw().log())
    for share in [*range(1, 21), *[20] * 6]:
        for _ in range(2):
            found = (found + (acb(y.real, y.imag * share / 20) - found - found.exp()) / (1 + found.exp())).mid()
    return found


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("sigmoid", lambda z: 1 / (1 + (-z).exp())),
        ("tanh", acb.tanh),
        ("erf", acb.erf),
        ("erfc", acb.erfc),
        ("Phi", lambda z: (-z / arb(2).sqrt()).erfc() / 2),
        ("softplus", lambda z: (1 + z.exp()).log() if z.real < 0 else z + (1 + (-z).exp()).log()),
        ("log_omega", solved_log_omega),
    ],
)
def test_a_function_on_a_wide_box_holds_its_values(name, truth):
    generator = random.Random(name)
    finite = 0
    for _ in range(300):
        box, point = box_and_point(
            generator, generator.gauss(0, 5), 2 ** generator.uniform(-2, 4), generator.uniform(0, 4)
        )
        value = ON_BOXES[name](box)
        finite += value.is_finite()
        with working_precision(200):
            assert not value.is_finite() or value.contains(truth(point))
    assert finite > 80


@pytest.mark.parametrize(("name", "pole"), [("sigmoid", 3.15), ("softplus", 3.15), ("tanh", 1.58), ("log_omega", 3.15)])
def test_a_box_with_a_singularity_has_no_value(name, pole):
    assert not ON_BOXES[name](acb(arb(0, 2), arb(0, pole))).is_finite()


def test_the_bound_on_a_poisson_probability_holds_at_complex_counts_and_rates():
    generator = random.Random(0)
    closest = 0
    for _ in range(1500):
        centre = 1 + 10 ** generator.uniform(-1, 4)
        spread = centre * 2 ** generator.uniform(-12, -1)
        count, n = box_and_point(generator, centre, spread, generator.choice([0, spread]))
        deviation, u = box_and_point(
            generator, generator.gauss(0, 4), 2 ** generator.uniform(-8, 2), generator.choice([0, 0.3, 1, 5])
        )
        bound = ON_BOXES["poisson"](count, deviation / count.sqrt(), deviation).real.abs_upper()
        with working_precision(200):
            log_rate = n.log() + u / n.sqrt()
            size = abs(((n - 1) * log_rate - log_rate.exp() - n.lgamma()).exp())
        if bound.is_finite():
            assert size <= bound
            closest = max(closest, float(size / bound))
    assert closest > 0.9


@pytest.mark.parametrize("bits", [30, 112, 113, 600])
def test_wrights_function_has_all_its_bits(bits):
    for y in (-700, -39, -0.5, 3, 41, 1e12):
        with working_precision(bits):
            ball = ON_BALLS["log_omega"](arb(y))
        with working_precision(1000):
            assert ball.contains(arb(y).exp().lambertw().log())
        assert ball.rel_accuracy_bits() > bits - 16
