"""Seeded convex piecewise-quadratic losses, typed as a user would, with data models to go with them."""

import random

import derive

PENALTIES = ["lambda/2*w^2", "lambda/2*w^2", "lambda*|w| + w^2/20", "lambda*huber(w, 1/2) + w^2/10"]
DATA = {
    "mixture": [{}, {"signal": "0.7*point(0) + 0.3*normal(1, 1)"}, {"covariance": "0.5*point(1/2) + 0.5*point(2)"}],
    "teacher": [
        {"link": "step(u)"},
        {"link": "Phi(2*u + 0.3)"},
        {"link": "sigmoid(3*u)"},
        {"link": "0.1 + 0.8*step(u)"},
    ],
    "linear": [
        {"noise": "normal(0, 1/2)"},
        {"noise": "0.8*normal(0, 0.3) + 0.2*point(2)", "signal": "0.5*point(1) + 0.5*normal(0, 1)"},
    ],
}


def random_loss(rng, kind):
    """It falls on the left, and has a minimum."""
    points = sorted(rng.sample(range(-15, 21), rng.randint(1, 4)))
    terms = [f"{rng.randint(2, 15) / 10}*max(0, {(points[-1] if kind == 'linear' else abs(points[-1]) + 1) / 10} - t)"]
    if kind == "linear":
        terms.append(f"{rng.randint(2, 15) / 10}*max(0, t - {points[-1] / 10})")
    for point in points[:-1]:
        x = f"{point / 10} - t" if kind != "linear" or rng.random() < 0.5 else f"t - ({point / 10})"
        shape = rng.choice(["max(0, {x})", "max(0, {x})^2", "(max(0, {x}) + max(0, {x})^2)"])
        terms.append(f"{rng.randint(1, 10) / 10}*{shape.format(x=x)}")
    return " + ".join(terms) + rng.choice(["", "", " + t^2/10"])


def random_case(seed):
    """An estimator and a point."""
    rng = random.Random(seed)
    kind = list(DATA)[seed % 3]
    data = {"kind": kind, **rng.choice(DATA[kind])}
    estimator = derive.Estimator(random_loss(rng, kind), rng.choice(PENALTIES), data, intercept=rng.random() < 0.6)
    point = {"delta": rng.choice([0.5, 1, 2, 3]), "lambda": rng.choice([0.05, 0.3, 1])}
    if kind == "mixture":
        point |= {"mu": rng.choice([0.5, 1, 2]), "pi1": rng.choice([0.5, 0.3, 0.7])}
    return estimator, point
