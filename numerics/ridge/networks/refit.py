"""Greedy choice of units, with all outer weights fitted again after each: fully corrective Frank-Wolfe."""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from numerics.ridge.networks.sampling import Layer, Sampler
from numerics.ridge.spectra.laws import quasi_random_points
from numerics.ridge.spectra.units import row_labels
from numerics.support.float64 import Floats
from numerics.support.progress import report_progress
from numerics.support.time_limit import check_deadline

MAX_TERMS = 2048

_ROWS = 1024
_MOST_SPARE = 128
_RIDGE = 1e-15


def refit(
    sampler: Sampler, remainder: Callable[[Floats], Floats], activation: Callable[[Floats], Floats], budget: float
) -> Layer:
    """Least squares for the target less its Taylor part, with Σ|weights| at most the budget."""
    terms = sampler.terms
    drawn = sampler.evenly(int(np.clip(16 * terms, 2048, 6144)))
    _, distinct = np.unique(row_labels(np.column_stack([drawn.directions, drawn.thresholds])), return_index=True)
    candidates = drawn[distinct]
    exponent = int(np.clip((64 * terms - 1).bit_length(), 12, 15))
    points = 2 * quasi_random_points(sampler.dimension, exponent, sampler.generator) - 1
    gram, correlations = np.zeros((len(candidates),) * 2, order="F"), np.zeros(len(candidates))
    for start in range(0, len(points), _ROWS):
        check_deadline()
        report_progress("points", start, len(points))
        rows = points[start : start + _ROWS]
        features = activation(rows @ candidates.directions.T - candidates.thresholds)
        gram = linalg.blas.dsyrk(1 / len(points), features.T, 1.0, gram, overwrite_c=True)
        correlations += remainder(rows) @ features / (budget * len(points))
    report_progress("points", len(points), len(points))
    gram += np.triu(gram, 1).T
    chosen, weights = _frank_wolfe(gram, correlations, terms)
    # An exact fit can need fewer units; the rest then have no weight.
    chosen, weights = np.resize(chosen if len(chosen) else [0], terms), np.pad(weights, (0, terms - len(weights)))
    return Layer(weights, sparse.csr_array(candidates.directions[chosen]), candidates.thresholds[chosen], 1)


def _frank_wolfe(gram: Floats, correlations: Floats, terms: int) -> tuple[np.ndarray, Floats]:
    """Minimise wᵀ·gram·w/2 - correlations·w over ‖w‖₁ ≤ 1, with at most `terms` entries.

    Early choices are made with little to go on, so it takes too many and drops those that are missed least.
    """
    chosen, signs, sizes, price = np.zeros(0, dtype=np.intp), np.zeros(0), np.zeros(0), 0.0
    most = terms + min(terms // 2, _MOST_SPARE)

    def corrected(units: np.ndarray, sides: Floats, start: Floats) -> tuple[np.ndarray, Floats, Floats, float]:
        check_deadline()
        signed = gram[np.ix_(units, units)] * np.outer(sides, sides)
        kept, best, multiplier = best_sizes(signed, correlations[units] * sides, start)
        return units[kept], sides[kept], best, multiplier

    for _ in range(8 * most):
        report_progress("units", min(len(chosen), most - 1), most)
        pull = correlations - (signs * sizes) @ gram.T[chosen]
        gains = np.abs(pull) - price
        gains[chosen] = 0
        best = int(np.argmax(gains))
        if len(chosen) == most or gains[best] <= _RIDGE * gram[best, best]:
            break
        grown = np.append(chosen, best), np.append(signs, np.sign(pull[best])), np.append(sizes, 0)
        chosen, signs, sizes, price = corrected(*grown)
    while len(chosen) > terms:
        inverse = np.linalg.inv(_regularised(gram[np.ix_(chosen, chosen)]))
        others = np.arange(len(chosen)) != np.argmin(sizes**2 / np.diag(inverse))
        chosen, signs, sizes, _ = corrected(chosen[others], signs[others], sizes[others])
    report_progress("units", most, most)
    return chosen, signs * sizes / max(sizes.sum() * (1 + 1e-15), 1)


def _regularised(gram: Floats) -> Floats:
    return gram + _RIDGE * np.diag(np.diag(gram))


def best_sizes(gram: Floats, correlations: Floats, sizes: Floats) -> tuple[np.ndarray, Floats, float]:
    """The best sizes that are positive and add up to at most 1, from feasible ones; and the budget's multiplier."""
    kept = np.arange(len(sizes))
    while kept.size:
        system = _regularised(gram[np.ix_(kept, kept)])
        free, response = np.linalg.solve(system, np.column_stack([correlations[kept], np.ones(len(kept))])).T
        price = max(0.0, (free.sum() - 1) / response.sum())
        best = free - price * response
        if (best > 0).all():
            return kept, best, price
        reach = np.where(best <= 0, sizes / np.maximum(sizes - best, 1e-300), np.inf)
        leaving = int(np.argmin(reach))
        kept, sizes = np.delete(kept, leaving), np.delete(sizes + reach[leaving] * (best - sizes), leaving)
    return kept, sizes, 0.0
