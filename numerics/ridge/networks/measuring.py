"""Measures a network's error against its target function, and evaluates the theoretical bounds to print beside it.

`derive network` approximates a target f on a box in d dimensions by a polynomial plus a weighted sum of m units
(a·x - t)₊ᵏ, where k is 0 (step), 1 (ReLU) or 2 (squared ReLU). The user wants to compare the error that was reached
with what approximation theory promises. So `measure` reports both.

The L2 and sup norms of f - network are estimated by sampling. On request, the sup norm is also enclosed by interval
arithmetic.

The bounds rest on a *representation* of f as a polynomial plus ∫ (a·x - t)₊ᵏ dμ(a, t), for a signed measure μ. The
network's units were drawn at random from μ, so their error is that of a Monte Carlo mean. For independent draws, for
example, the L2 error is of the order v/√m, where the *mass* v is the total variation of μ. Other bounds use the Barron
norm ∫ ‖ω‖₁^s |F(dω)| of the order s = k + 1, where F is the Fourier measure of f.

The representation has one *piece* for each summand of f. If a summand has no known Fourier measure (`spectrum`), a sum
of cosines may have been fitted to it on the box (an `extension`). The largest error of such fits, the `residual`, is
added to every bound. The `Recipe` has the options with which the network was built, and its `subject` is f with its
box.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from mpmath import mpf

from derive.barron.spectrum import Spectrum
from numerics.results.giving_up import SPARE_SECONDS
from numerics.results.solution import Status
from numerics.ridge.coefficients import Coefficients
from numerics.ridge.cube.representation import Representation
from numerics.ridge.errors import estimate_errors
from numerics.ridge.networks.guarantees import applicable_bounds
from numerics.ridge.networks.recipe import Recipe
from numerics.ridge.networks.record import written
from numerics.ridge.networks.sampling import pool_error
from numerics.ridge.proving import enclose_sup_error
from numerics.ridge.spectra.norms import NormEvaluator
from numerics.ridge.spectra.units import DIGITS
from numerics.support.decimals import significant
from numerics.support.time_limit import seconds_left


def measure(
    recipe: Recipe, representation: Representation | None, coefficients: Coefficients, proof_seconds: float | None
) -> dict[str, Any]:
    """Measure the network, and return the entries for its JSON. Each number is text, with only its meaningful digits.

    `representation` is None if the units were not drawn from one. `proof_seconds` is None for no proof.
    """
    errors = estimate_errors(recipe.subject.values, coefficients)
    sup = errors.sup
    enclosure = None
    status = Status.SOLVED
    message = ""
    boxes = None
    if proof_seconds is not None:
        seconds = min(proof_seconds, seconds_left() - SPARE_SECONDS)
        proof = enclose_sup_error(recipe.subject, coefficients, errors.worst_point, seconds)
        # `obstacle` is empty unless the proved bounds are more than 1% apart, and then says why.
        status = Status.UNDECIDED if proof.obstacle else Status.SOLVED
        message = proof.obstacle
        boxes = proof.boxes  # how many small boxes the proof examined
        if math.isfinite(proof.upper):
            enclosure = [written(proof.lower, 6, "down"), written(proof.upper, 6, "up")]
            sup = proof.lower
    bounds: dict[str, mpf] = {}
    constants: dict[str, mpf] = {}
    if representation is not None:
        bounds, constants = _bounds(recipe, representation, sup)
    resolved = math.log10(errors.l2 / errors.l2_stderr) if errors.l2_stderr else 3  # the digits that sampling gave
    residual = representation.residual if representation else 0
    if residual:
        bounds = {name: size + residual for name, size in bounds.items()}
    return {
        "status": str(status),
        "message": message,
        "l2_error": written(errors.l2, int(np.clip(resolved + 0.5, 1, 3))),
        "l2_stderr": written(errors.l2_stderr, 1),
        "sup_error": written(sup, 6, "down") if enclosure else written(sup, 3),
        "sup_enclosure": enclosure,
        "boxes": boxes,
        "bounds": {name: significant(size, 3, "up") for name, size in bounds.items()},
        "constants": {name: significant(constant, 2) for name, constant in constants.items()},
        "residual": written(residual, 2, "up"),
    }


def _bounds(recipe: Recipe, representation: Representation, sup: float) -> tuple[dict[str, mpf], dict[str, mpf]]:
    """The bounds that apply, and for those with an unspecified constant c, the c that the sup error `sup` achieves.

    Both concern the distance from the represented function, so they leave out the residual.
    """
    order = recipe.power + 1
    mass = sum(representation.masses)
    # The bounds' own symbols. m0 is the most non-zero entries of a direction a, q the cells along each side of the grid
    # that stratifies the draws, and v_s (also v1, v2 or v3) the Barron norm.
    values: dict[str, object] = {"v": mass, "k": recipe.power, "d": recipe.dimension, "m": recipe.terms}
    values |= {name: value for name, value in (("m0", recipe.sparsity), ("q", recipe.cells)) if value}
    pieces = [piece for piece in representation.pieces if piece.sources]
    # Any other piece is a function g(a·x) that is represented with no Fourier measure, and so gives no Barron norm.
    if all(piece.spectrum or piece.extension for piece in pieces):
        norms = [_norm(piece.spectrum, order) for piece in pieces if piece.spectrum]
        norm = sum(norms + [piece.extension.norm for piece in pieces if piece.extension])
        values |= {"v_s": norm, f"v{order}": norm}
    beyond_residual = max(sup - representation.residual, 0)
    bounds, constants = applicable_bounds(recipe.method, recipe.activation, values, recipe.rounded, beyond_residual)
    if recipe.method not in ("iid", "sparse"):
        # These methods draw from a large finite set of units, the pool, in place of the measure. The proofs do not
        # cover the pool's own error, so a bound below an estimate of that error is not shown.
        l2_floor = pool_error(representation.sources, recipe.power, recipe.terms, recipe.dimension)
        l2_floor *= mass / math.factorial(recipe.power)
        sup_floor = l2_floor * 5  # a rule of thumb for the ratio of the two norms, and not a derived bound
        bounds = {
            name: size for name, size in bounds.items() if size >= (l2_floor if name.endswith("l2") else sup_floor)
        }
    return bounds, constants


@lru_cache(maxsize=64)
def _norm(spectrum: Spectrum, order: int) -> float:
    return float(NormEvaluator(spectrum, DIGITS).norm(order).value)
