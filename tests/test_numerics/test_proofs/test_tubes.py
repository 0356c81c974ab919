"""On a wide cell, a tube holds the root, and its bounds hold the outputs, at every point."""

import copy
import random
from fractions import Fraction

import pytest
from flint import arb

import numerics
from derive.terms.precision import working_precision
from derive.terms.term import number
from numerics.proofs.certificate import read_proof
from numerics.support.exact import to_arb

SVM = {"delta": (1, 4), "mu": (1, 2), "tau": (0.5, 2), "pi1": (0.4, 0.6), "sigma": (0.8, 1.2)}
LASSO = {"delta": (0.8, 3), "lambda": (0.3, 1.5), "epsilon": (0.05, 0.3), "sigma": (0.3, 1)}
HUBER = {"delta": (2, 4), "k": (1, 2), "lambda": (0.5, 2), "epsilon": (0.05, 0.2), "sigma": (0.5, 1)}


def random_box(rng, ranges):
    """Some of the parameters get a range, and the others a value."""
    ranged = rng.sample(sorted(ranges), rng.randint(1, len(ranges)))
    box = {}
    for name, (least, most) in ranges.items():
        width = (most - least) * rng.uniform(0.3, 1) / len(ranged) ** 1.2
        lower = round(rng.uniform(least, most - width), 3)
        box[name] = f"{lower}..{lower + width:.3f}" if name in ranged else lower
    return box


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("model", "outputs", "ranges"),
    [
        ("soft-svm", ["error", "q0", "bias"], SVM),
        ("lasso", ["mse", "selected"], LASSO),
        ("huber", ["mse"], HUBER),
        ("hard-svm", ["margin", "rho"], {"delta": (0.3, 2), "mu": (0.5, 2), "pi1": (0.55, 0.8)}),
    ],
)
def test_the_bounds_on_random_cells_hold_at_random_points(model, outputs, ranges, seed):
    rng = random.Random(seed)
    claim = " and ".join(f"{name} < 99" for name in outputs)
    proof = read_proof(numerics.verify(model, claim, random_box(rng, ranges)).certificate, claim)
    witness = rng.choice(proof.findings).witness
    assert witness.roots[()].is_curved
    enclosure = proof.judge.replay(witness).enclosure
    for shares in ([0, 1], [0, 1], [Fraction(k, 16) for k in range(17)]):
        point = {name: a.value + (b.value - a.value) * rng.choice(shares) for name, (a, b) in witness.cell.items()}
        solution = numerics.solve(model, point, digits=30)
        small = numerics.verify(model, claim, point).certificate
        (at_point,) = read_proof(small, claim).findings
        with working_precision(128):
            for name, ball in zip(outputs, enclosure.values, strict=False):
                assert ball.contains(to_arb(solution[name]) - 99)
            ranged = [number(point[name]) for name, (a, b) in witness.cell.items() if a is not b]
            predicted = enclosure.curve.at([arb(end.value.numerator) / end.value.denominator for end in ranged])
            # An intercept's coordinate depends on the side of pi1 = 1/2, so only the first unknown is compared.
            assert enclosure.box[0].contains(at_point.witness.roots[()].centre[0] - predicted[0])


def test_a_loose_claim_over_three_ranges_takes_few_cells():
    result = numerics.verify("soft-svm", "error < 0.3", {"delta": "1..4", "mu": "1..2", "tau": "0.5..2"})
    assert result.verdict == "proved" and result.cells <= 16
    assert numerics.check(result).valid


def one_unknown(equation):
    variables = '[unknowns]\nx = "(-inf, inf)"\n[parameters]\na = "(-inf, inf)"\n[start]\nx = "1"'
    return f'[equations]\ne = "{equation}"\n{variables}'


@pytest.mark.parametrize(
    "equation",
    [
        pytest.param("x = 1 + step(a - 0.3)/10^9", id="the root jumps"),
        pytest.param("x^2 = (a - 0.3)^2 - 1/10^6", id="the root vanishes"),
        pytest.param("x + 1/10^12/(a - 0.3) = 1", id="a faint pole"),
        pytest.param("x + step(x - 1.3)/10^9 = 1 + a", id="a faint gap"),
    ],
)
@pytest.mark.parametrize("order", [4, 8])
def test_no_tube_passes_without_a_smooth_root(typed, equation, order):
    forged = copy.deepcopy(numerics.verify(typed(one_unknown(equation)), "x > -9", {"a": "0.6..0.61"}).certificate)
    (cell,) = forged["cells"]
    cell["roots"][""].update(order=order, radius=["0x1p4"])
    assert cell["roots"][""]["curved"] and numerics.check(forged).valid
    forged["box"]["a"] = cell["box"]["a"] = ["0.29", "0.9"]
    assert not numerics.check(forged).valid


@pytest.mark.parametrize("order", [-1, 0, 3, 11, 10**9])
def test_an_order_beyond_the_limits_proves_nothing(order):
    certificate = numerics.verify("hard-svm", "error < 0.3", {"delta": "1..1.05", "mu": 1}).certificate
    certificate["cells"][0]["roots"][""]["order"] = order
    assert not numerics.check(certificate).valid


@pytest.mark.parametrize("scale", ["10^400", "10^(-400)", "10^(-60)"])
def test_values_beyond_float64_are_still_proved(typed, scale):
    source = (
        one_unknown("x^3 + x = a") + f'\n[outputs]\ny = "{scale}*x^2 - {scale}*sin(x)^2"\nz = "1/({scale}*x + {scale})"'
    )
    result = numerics.verify(typed(source), f"y > 0 and z > 0.4/{scale}", {"a": "1..3"})
    assert result.verdict == "proved" and result.cells < 200
