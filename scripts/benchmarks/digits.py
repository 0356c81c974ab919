"""A proved 1,000-digit soft-svm point against an unproved mpmath.findroot.

Both baselines solve the reduced equations in closed form and are handed a start with two correct digits;
sharpbounds finds its own. The usual script calls Phi, T1 and T2 as the equations are written. The hand-tuned
one shares one ncdf among them, and drops a class and an unknown when the classes are equal.
"""

from collections.abc import Callable
from functools import partial

from mpmath import mp, mpf

import numerics
from benchmarks.timing import best_times, report

DIGITS = 1000
DELTA = 2
MU = 1
TAU = 1

Moments = Callable[[mpf, mpf], tuple[mpf, mpf, mpf]]
"""From a and c to P(0 < K < c), E K and E K², where K = clip(G + a, 0, c)."""


def T1(a: mpf) -> mpf:
    return a * mp.ncdf(a) + mp.npdf(a)


def T2(a: mpf) -> mpf:
    return (1 + a * a) * mp.ncdf(a) + a * mp.npdf(a)


def usual_moments(a: mpf, c: mpf) -> tuple[mpf, mpf, mpf]:
    return mp.ncdf(a) - mp.ncdf(a - c), T1(a) - T1(a - c), T2(a) - T2(a - c) - 2 * c * T1(a - c)


def tuned_moments(a: mpf, c: mpf) -> tuple[mpf, mpf, mpf]:
    def moments(x: mpf) -> tuple[mpf, mpf, mpf]:
        below = mp.ncdf(x)
        first = x * below + mp.npdf(x)
        return below, first, x * first + below

    chance, first, second = moments(a)
    chance_beyond, first_beyond, second_beyond = moments(a - c)
    return chance - chance_beyond, first - first_beyond, second - second_beyond - 2 * c * first_beyond


def residuals(moments: Moments, pi1: mpf, q0: mpf, rho: mpf, xi: mpf, eta: mpf | None = None) -> list[mpf]:
    """The residuals of the reduced equations. With no eta, the classes are equal and only one is computed."""
    inside = first = second = balance = mpf(0)
    classes = [(1, 1)] if eta is None else [(1, pi1), (-1, 1 - pi1)]
    for label, share in classes:
        on_kink, mean, square = moments(1 / q0 - rho * MU - label * (eta or 0), TAU / xi)
        inside += share * on_kink
        first += share * mean
        second += share * square
        balance += label * share * mean
    equations = [1 - DELTA * inside - 2 * q0 / xi, DELTA * MU * first - rho, DELTA * second - 1 + rho**2]
    return equations if eta is None else [*equations, balance]


def script(moments: Moments, pi1: str, start: list[float]) -> mpf:
    """The baseline's q0."""
    with mp.workdps(DIGITS):
        return mp.findroot(lambda *unknowns: residuals(moments, mpf(pi1), *unknowns), start)[0]


def compare(pi1: str) -> bool:
    """Check both baselines against the proved point, then time all three."""
    point = {"delta": DELTA, "mu": MU, "tau": TAU, "pi1": pi1}
    ours = partial(numerics.solve, "soft-svm", point, digits=DIGITS, certify=True)
    solution = ours()
    start = [float(mp.nstr(solution[name], 2)) for name in ("q0", "rho", "xi", "eta")]
    tuned_start = start[:3] if pi1 == "0.5" else start  # equal classes have no eta
    baselines = {
        "usual script": partial(script, usual_moments, pi1, start),
        "hand-tuned script": partial(script, tuned_moments, pi1, tuned_start),
    }
    for baseline in baselines.values():
        assert abs(baseline() - solution["q0"]) < mpf(10) ** -(DIGITS // 2)
    return report(
        f"A soft-svm point to {DIGITS:,} digits, pi1 = {pi1}", best_times({"sharpbounds": ours, **baselines}), 100
    )


def run() -> bool:
    return all([compare("0.5"), compare("0.7")])
