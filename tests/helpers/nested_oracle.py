"""Double integrals and sums over counts in floats, with NumPy and SciPy. They share no code with the engine.

Each function gives a value, and an estimate of its error.
"""

from functools import lru_cache

import numpy as np
from scipy import optimize, special, stats

SMOOTH_IN = {
    "sigmoid(X)": special.expit,
    "softplus(X)": lambda x: np.logaddexp(0, x),
    "tanh(X)": np.tanh,
    "log(1 + X^2)": lambda x: np.log1p(x * x),
    "atan(X)": np.arctan,
}
KINKED_IN = {"max(0, X)": lambda x: np.maximum(0, x), "abs(X)": np.abs, "step(X)": lambda x: 1.0 * (x > 0)}
OF_ONE = SMOOTH_IN | KINKED_IN

# How two functions F and K are put together, where X is linear in G, and Y is linear in both normals.
NESTINGS = {
    "F(X)*K(Y)": lambda f, k, x, y: f(x) * k(y),
    "K(Y + F(X))": lambda f, k, x, y: k(y + f(x)),
    "K(F(X) + K(Y))": lambda f, k, x, y: k(f(x) + k(y)),
}

# Each loss, and the scale s and the bound b of the slope clip(z/s, -b, b) of its Moreau envelope with the step V.
LOSSES = {
    "huber(t, 1)": lambda V: (1 + V, 1),
    "huber(t, 1/2)": lambda V: (1 + V, 0.5),
    "|t|": lambda V: (V, 1),
}
COUNTS = np.arange(60)


def double_text(nesting, outer, inner, slope, shift, own, shared):
    """The mean as the engine reads it, from the texts of X = slope·G + shift and Y = own·H + shared·G."""

    def call(function):
        return lambda x: _Text(function.replace("X", f"({x})"))

    x = _Text(f"{slope}*G + {shift}")
    y = _Text(f"{own}*H + {shared}*G")
    return f"E[{NESTINGS[nesting](call(outer), call(inner), x, y)}]"


class _Text(str):
    """A formula's text, which can be added and multiplied."""

    def __add__(self, other):
        return _Text(f"{self} + {other}")

    def __mul__(self, other):
        return _Text(f"{self}*{other}")


def _rule(order, kinks=()):
    """Nodes and weights for a standard normal: Gauss and Legendre's rule on panels that end at the kinks."""
    ends = np.union1d(np.linspace(-9, 9, 37), [kink for kink in kinks if abs(kink) < 9])
    nodes, weights = np.polynomial.legendre.leggauss(order)
    halves = np.diff(ends)[:, None] / 2
    points = (ends[:-1, None] + halves * (1 + nodes)).ravel()
    return points, (halves * weights).ravel() * stats.norm.pdf(points)


@lru_cache(maxsize=256)
def double_mean(nesting, outer, inner, slope, shift, own, shared):
    """The mean that `double_text` writes, by two product rules."""
    values = []
    for order in (6, 10):
        g, of_g = _rule(order, [-shift / slope] if slope else [])
        h, of_h = _rule(order)
        x = (slope * g + shift)[:, None]
        y = own * h + shared * g[:, None]
        values.append(of_g @ NESTINGS[nesting](OF_ONE[outer], OF_ONE[inner], x, y) @ of_h)
    rough, fine = values
    return fine, abs(fine - rough) + 1e-12


@lru_cache(maxsize=256)
def fit_under_counts(loss, delta, ridge, rate):
    """The mse of a regression with a ridge penalty, standard normal true weights and Poisson noise.

    A fresh residual is z = noise + √mse·G. With ψ the slope of the loss's envelope, V̂ = δ·E ψ′(z) and q̂ = δ·E ψ(z)²,
    the equations are V = 1/(V̂ + λ) and mse = (λ² + q̂)·V².
    """
    chances = stats.poisson.pmf(COUNTS, rate)

    def update(logarithms):
        V, mse = np.exp(logarithms)
        scale, bound = LOSSES[loss](V)
        deviation = np.sqrt(mse)
        lower, upper = ((side * bound * scale - COUNTS) / deviation for side in (-1, 1))
        inside = special.ndtr(upper) - special.ndtr(lower)
        at_lower, at_upper = np.exp(-(np.array([lower, upper]) ** 2) / 2) / np.sqrt(2 * np.pi)
        square = (
            (COUNTS**2 + mse) * inside
            + 2 * COUNTS * deviation * (at_lower - at_upper)
            + mse * (lower * at_lower - upper * at_upper)
        )
        V_hat = delta * chances @ inside / scale
        q_hat = delta * chances @ (square / scale**2 + bound**2 * (1 - inside))
        return np.log([1 / (V_hat + ridge), (ridge**2 + q_hat) / (V_hat + ridge) ** 2])

    root = optimize.root(lambda x: update(x) - x, update(np.zeros(2)), tol=1e-14)
    return np.exp(root.x[1]), 1e-11 + 1e3 * np.abs(root.fun).max()
