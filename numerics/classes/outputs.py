"""The errors of K classes at one point, each with an estimate of its own error."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.linalg import null_space
from scipy.special import logsumexp
from sympy import Expr, Symbol

from derive.classes import equations as k
from derive.classes.problem import Classes, ClassLoss
from derive.problems import symbols as s
from numerics.classes.algebra import in_turn
from numerics.classes.alike import symmetric_means
from numerics.classes.fixed_point import Level, fixed_point
from numerics.classes.orthants import log_class_errors
from numerics.classes.unlike import multipliers
from numerics.evaluation.numbers import Values, numbers, with_error
from numerics.support.float64 import UNDERFLOW, UNIT, Floats
from numerics.support.time_limit import Unsettled

Known = dict[Expr, Any]

_SCALARS = k.as_numbers(k.OVERLAPS)
_RATIO = Symbol("ratio", real=True)
# The degrees of the orthant's rule at the two fine levels, by the dimension of its integral.
_DEGREES = {0: (1, 1), 1: (40, 48), 2: (24, 30), 3: (13, 16)}


def constants(problem: Classes, values: Values) -> Known:
    names = (k.count, s.delta, s.sigma, k.ridge, k.separation)
    formulas = (problem.count, problem.delta, problem.sigma, problem.ridge)
    found = numbers([*formulas, *[problem.separation] * problem.is_symmetric], values)
    return dict(zip(names, map(float, found), strict=False))


def shares_and_gram(problem: Classes, values: Values) -> tuple[Floats, Floats]:
    count = int(constants(problem, values)[k.count])
    shares = np.array(numbers(problem.shares_of(count), values), dtype=float)
    gram = np.reshape(numbers([entry for row in problem.gram_of(count) for entry in row], values), (count, count))
    if not np.linalg.eigvalsh(gram)[0] >= -1e-14 * np.abs(gram).max():
        raise Unsettled("no vectors have the dot products in gram here; make it positive semidefinite")
    return shares, gram


def class_outputs(problem: Classes, values: Values) -> dict[str, tuple[float, float, int]]:
    """Each value and its error, and the power of ten that they are to be multiplied by if they are tiny."""
    known = constants(problem, values)
    try:
        if problem.is_symmetric:
            (fine, finer), magnified = _alike(known)
        else:
            shares, gram = shares_and_gram(problem, values)
            solve = _least_squares if problem.loss is ClassLoss.SQUARE else _softmax
            states, magnified = solve(known | {k.GRAM: gram}, shares, problem.intercept)
            degrees = _DEGREES[(len(shares) - 1) // 2]
            fine, finer = (outputs_of(x, shares, known[s.sigma], n) for x, n in zip(states, degrees, strict=True))
    except np.linalg.LinAlgError:
        raise Unsettled("the overlaps are singular in float64 here") from None
    slack, found = 30 * UNIT * magnified, {}
    for name in problem.measures:
        first, second = fine[name], finer[name]
        if name.startswith("error"):  # a logarithm
            power = int(second / np.log(10)) if -np.inf < second < np.log(UNDERFLOW) + 30 else 0
            value = np.exp(second - power * np.log(10))
            found[name] = value, value * (2 * abs(second - first) + slack * max(1, -second)), power
        else:
            found[name] = second, 2 * abs(second - first) + slack * abs(second), 0
    return found


def outputs_of(state: Mapping[Expr, Floats], shares: Floats, sigma: float, degree: int) -> dict[str, float]:
    """From m, q and the intercept, with a row for each class. Errors are logarithms, and m and q are centred."""
    errors = log_class_errors(state[k.m] + state[k.BIAS], sigma**2 * state[k.q], degree)
    sizes = {x.name: (np.trace(state[x]) - state[x].sum() / len(shares)) / (len(shares) - 1) for x in (k.m, k.q)}
    return {"error": logsumexp(errors, b=shares), **{f"error{place}": x for place, x in enumerate(errors)}, **sizes}


def symmetric_error(classes: float, ratio: float) -> tuple[float, float]:
    """With its quadrature's error."""
    return with_error(k.symmetric_error(_RATIO), {k.count: classes, _RATIO: ratio}, {})


def _alike(known: Known) -> tuple[list[dict[str, float]], float]:
    """In the logarithms of the multipliers."""
    hats, sigma = list(k.SYMMETRIC_MEANS), known[s.sigma]

    def overlaps(x: Floats) -> dict[str, float]:
        found = numbers(list(_SCALARS.values()), known | dict(zip(hats, np.exp(x), strict=True)))
        return {name.name: float(value) for name, value in zip(_SCALARS, found, strict=True)}

    def update(x: Floats, level: Level) -> Floats:
        at = overlaps(x)
        return np.log(
            symmetric_means(int(known[k.count]), at["m"], sigma * at["q"] ** 0.5, sigma**2 * at["V"], known, level)
        )

    start = np.log(known[s.delta] / known[k.count] * np.array([0.5, 0.5 * sigma**2, 0.5 * sigma**2]))
    *roots, magnified = fixed_point(update, start)
    found = list(map(overlaps, roots))
    (first, _), (second, slack) = (symmetric_error(known[k.count], x["m"] / (sigma * x["q"] ** 0.5)) for x in found)
    errors = np.log([second + abs(first - second) + slack, second])
    return [at | {"error": error} for at, error in zip(found, errors, strict=True)], 10 * magnified


def _least_squares(known: Known, shares: Floats, has_intercept: bool) -> tuple[list[Known], float]:
    """The first result is at inputs that are moved by their rounding, which shows what the formulas lose."""
    centring, results = k.centring(has_intercept), []
    for jitter in (1 + 4 * UNIT, 1):
        given = known | {k.ONE: np.eye(len(shares)), k.SHARES: shares[:, None], k.DIAGONAL_SHARES: np.diag(shares)}
        given |= {s.delta: known[s.delta] * jitter, s.sigma: known[s.sigma] / jitter**2}
        results.append(in_turn({k.C: centring[k.C], **k.SQUARE, k.BIAS: centring[k.BIAS]}, given))
    _, slack = with_error(k.SQUARE[s.V], known, {})
    return results, float(np.linalg.cond(results[1][k.R]) + slack / results[1][s.V] / UNIT)


def _of_symmetric(function: Callable[[Floats], Floats], matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix, UPLO="U")
    return np.asarray(vectors * function(values) @ vectors.T)


def _softmax(known: Known, shares: Floats, has_intercept: bool) -> tuple[list[Known], float]:
    """In m, the intercept, and the logarithms of q and V, on the scores that sum to 0."""
    size, basis = len(shares) - 1, null_space(np.ones((1, len(shares))))
    upper, known = np.triu_indices(size), known | {k.ONE: np.eye(size)}

    def packed(state: Known) -> Floats:
        logarithms = (_of_symmetric(np.log, state[x])[upper] for x in (k.q, k.V))
        return np.concatenate([*logarithms, state[k.m].ravel(), state[k.BIAS].ravel()])

    def unpacked(x: Floats) -> Known:
        *entries, means, bias = np.split(x, np.cumsum([len(upper[0]), len(upper[0]), size * len(shares)]))
        triangles = np.zeros((2, size, size))
        triangles[:, upper[0], upper[1]] = entries
        state: Known = {name: _of_symmetric(np.exp, each) for name, each in zip((k.q, k.V), triangles, strict=True)}
        return state | {k.m: means.reshape(size, -1), k.BIAS: bias[:, None]}

    def update(x: Floats, level: Level) -> Floats:
        state = known | unpacked(x)
        state = in_turn(k.OVERLAPS, state | multipliers(state, shares, basis, level))
        step = known[s.sigma] ** 2 * np.linalg.solve(state[k.V_hat], state[k.m_hat].sum(axis=1, keepdims=True))
        return packed(state | {k.BIAS: (state[k.BIAS] + step) * has_intercept})

    curvature = known[s.delta] * known[s.sigma] ** 2 / len(shares) / 2 * np.eye(size)
    first = in_turn(k.OVERLAPS, known | {k.V_hat: curvature, k.q_hat: curvature, k.m_hat: np.zeros(basis.T.shape)})
    *roots, magnified = fixed_point(update, packed(first | {k.BIAS: basis.T @ np.log(shares)[:, None] * has_intercept}))
    states = map(unpacked, roots)
    return [{k.m: basis @ x[k.m], k.BIAS: basis @ x[k.BIAS], k.q: basis @ x[k.q] @ basis.T} for x in states], magnified
