"""The method "refit": choosing a network's units greedily, where the other methods draw them at random.

`derive network` approximates a target function by a polynomial plus a weighted sum of `terms` units
activation(a·x - t). The target less that polynomial is an integral of such units against a measure, and the other
methods average random draws from it. Fitting the weights makes better use of the same number of units.

A few thousand candidate units are drawn evenly from that measure. Least squares on quasi-random points of the cube
[-1, 1]^d then chooses among them, under a bound on the ℓ1 norm of their weights (the budget). With w as the weights
divided by the budget, the problem is

    minimise wᵀ·gram·w/2 - correlations·w   subject to ‖w‖₁ ≤ 1, with at most `terms` non-zero entries.

`gram` has the mean products of the candidates' values, and `correlations` their mean products with the target less its
polynomial, divided by the budget. The algorithm is fully corrective Frank-Wolfe: add the candidate that is most
correlated with the residual, and fit all the weights again.

Each entry of w is stored as a sign and a positive "size". The "price" is the Lagrange multiplier of the constraint that
the sizes add up to at most 1. A candidate is worth adding only if its correlation with the residual exceeds the price.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from numerics.ridge.networks.sampling import Layer, UnitSampler
from numerics.ridge.spectra.laws import quasi_random_points
from numerics.ridge.spectra.units import row_labels
from numerics.support.float64 import Floats
from numerics.support.progress import report_progress
from numerics.support.time_limit import check_deadline

MAX_TERMS = 2048

# The points that are taken at once in forming the Gram matrix.
_ROWS = 1024
# The most units that are chosen beyond those wanted, to be dropped at the end.
_MOST_SPARE = 128
# The Gram matrix's diagonal grows by this share, so that nearly equal units leave it invertible.
_RIDGE = 1e-15


def refit(
    sampler: UnitSampler, remainder: Callable[[Floats], Floats], activation: Callable[[Floats], Floats], budget: float
) -> Layer:
    """The units that best fit `remainder`, the target less its Taylor polynomial, with Σ|weights| within the budget."""
    terms = sampler.terms
    # Tuned sizes: about 16 candidates and 64 points for each term, within limits that keep the Gram matrix affordable.
    drawn = sampler.evenly(int(np.clip(16 * terms, 2048, 6144)))
    _, distinct = np.unique(row_labels(np.column_stack([drawn.directions, drawn.thresholds])), return_index=True)
    candidates = drawn[distinct]
    exponent = int(np.clip((64 * terms - 1).bit_length(), 12, 15))
    points = 2 * quasi_random_points(sampler.dimension, exponent, sampler.generator) - 1
    gram = np.zeros((len(candidates),) * 2, order="F")
    correlations = np.zeros(len(candidates))
    for start in range(0, len(points), _ROWS):
        check_deadline()
        report_progress("points", start, len(points))
        rows = points[start : start + _ROWS]
        features = activation(rows @ candidates.directions.T - candidates.thresholds)
        gram = linalg.blas.dsyrk(1 / len(points), features.T, 1.0, gram, overwrite_c=True)
        correlations += remainder(rows) @ features / (budget * len(points))
    report_progress("points", len(points), len(points))
    gram += np.triu(gram, 1).T  # dsyrk fills only the upper triangle
    chosen, weights = _frank_wolfe(gram, correlations, terms)
    # An exact fit can need fewer units; the rest then have no weight.
    chosen = np.resize(chosen if len(chosen) else [0], terms)
    weights = np.pad(weights, (0, terms - len(weights)))
    return Layer(weights, sparse.csr_array(candidates.directions[chosen]), candidates.thresholds[chosen], 1)


def _frank_wolfe(gram: Floats, correlations: Floats, terms: int) -> tuple[np.ndarray, Floats]:
    """The indices and values of at most `terms` entries of w, to minimise wᵀ·gram·w/2 - correlations·w on ‖w‖₁ ≤ 1.

    Early choices are made with little to go on, so it takes too many and drops those that are missed least.
    """
    chosen = np.zeros(0, dtype=np.intp)
    signs = np.zeros(0)
    sizes = np.zeros(0)
    price = 0.0
    most = terms + min(terms // 2, _MOST_SPARE)

    def corrected(units: np.ndarray, sides: Floats, start: Floats) -> tuple[np.ndarray, Floats, Floats, float]:
        """The units that keep a positive size after a refit, with their signs and sizes, and the price."""
        check_deadline()
        signed = gram[np.ix_(units, units)] * np.outer(sides, sides)
        kept, best, multiplier = best_sizes(signed, correlations[units] * sides, start)
        return units[kept], sides[kept], best, multiplier

    for _ in range(8 * most):
        report_progress("units", min(len(chosen), most - 1), most)
        descent = correlations - (signs * sizes) @ gram.T[chosen]
        gains = np.abs(descent) - price
        gains[chosen] = 0
        best = int(np.argmax(gains))
        if len(chosen) == most or gains[best] <= _RIDGE * gram[best, best]:
            break
        grown = np.append(chosen, best), np.append(signs, np.sign(descent[best])), np.append(sizes, 0)
        chosen, signs, sizes, price = corrected(*grown)
    while len(chosen) > terms:
        inverse = np.linalg.inv(_regularised(gram[np.ix_(chosen, chosen)]))
        # Dropping unit j would add about size_j²/inverse_jj to the squared error, so the least of those goes.
        others = np.arange(len(chosen)) != np.argmin(sizes**2 / np.diag(inverse))
        chosen, signs, sizes, _ = corrected(chosen[others], signs[others], sizes[others])
    report_progress("units", most, most)
    # The divisor keeps rounding from taking ‖w‖₁ above 1.
    return chosen, signs * sizes / max(sizes.sum() * (1 + 1e-15), 1)


def _regularised(gram: Floats) -> Floats:
    return gram + _RIDGE * np.diag(np.diag(gram))


def best_sizes(gram: Floats, correlations: Floats, sizes: Floats) -> tuple[np.ndarray, Floats, float]:
    """Minimise sᵀ·gram·s/2 - correlations·s over s ≥ 0 with Σs ≤ 1, by dropping entries from a feasible `sizes`.

    The results are the indices of the entries that stay, their values, and the price. An entry that is dropped does not
    come back.
    """
    kept = np.arange(len(sizes))
    while kept.size:
        system = _regularised(gram[np.ix_(kept, kept)])
        # Without s ≥ 0, the minimum is free - price·response, at the least price ≥ 0 for which its sum is at most 1.
        free, response = np.linalg.solve(system, np.column_stack([correlations[kept], np.ones(len(kept))])).T
        price = max(0.0, (free.sum() - 1) / response.sum())
        best = free - price * response
        if (best > 0).all():
            return kept, best, price
        # Move towards that solution until the first size reaches 0, and drop it.
        reach = np.where(best <= 0, sizes / np.maximum(sizes - best, 1e-300), np.inf)
        leaving = int(np.argmin(reach))
        kept = np.delete(kept, leaving)
        sizes = np.delete(sizes + reach[leaving] * (best - sizes), leaving)
    return kept, sizes, 0.0
