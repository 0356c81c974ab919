"""`network`: from a target to a ridge network under the paper's controls."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from mpmath import mp, mpf
from scipy import sparse
from sympy import Expr

from derive.barron.bounds import STRATA
from derive.barron.measure import Part
from derive.barron.parameters import q
from derive.barron.spectrum import Spectrum
from derive.barron.target import d
from derive.errors import InputError, quoted, unknown_name
from derive.formulas.values import exact_value
from numerics.results.solution import Status
from numerics.ridge.coefficients import ACTIVATIONS, POWERS, Coefficients
from numerics.ridge.networks import refit
from numerics.ridge.networks.errors import estimate_errors
from numerics.ridge.networks.guarantees import applicable_bounds
from numerics.ridge.networks.network import Network
from numerics.ridge.networks.sampling import Layer, Sampler, pool_error
from numerics.ridge.networks.targets import MAX_ENTRIES, enclose_sup_error, target_function, taylor_part
from numerics.ridge.networks.units import sources
from numerics.ridge.spectra.norms import Dimension, Evaluator, Function, as_spectrum
from numerics.ridge.spectra.parts import PartIntegrals
from numerics.support.arguments import check_timeout, whole_number
from numerics.support.decimals import significant
from numerics.support.exact import exact_to_float
from numerics.support.time_limit import Unsettled

_DRAWS: dict[str, Callable[[Sampler, Any], Layer]] = {
    "iid": lambda sampler, _: sampler.iid(),
    "stratified": lambda sampler, _: sampler.stratified(),
    "grid": lambda sampler, recipe: sampler.grid(recipe.cells, recipe.rounded),
    "equal-weight": lambda sampler, _: sampler.equal_weight(),
    "sparse": lambda sampler, recipe: sampler.sparse(recipe.sparsity),
}
METHODS = (*_DRAWS, "refit")
MAX_TERMS = 1_000_000
PROOF_SECONDS = 60.0

_DIGITS = 12
_LEAST_FREQUENCY = 1e-5
_MOST_CELLS = 10**6


class _Recipe(NamedTuple):
    spectrum: Spectrum
    activation: str
    terms: int
    method: str
    seed: int
    sparsity: int | None
    steepness: Any
    cells: int | None
    rounded: bool

    @property
    def power(self) -> int:
        return POWERS[self.activation]

    @property
    def dimension(self) -> int:
        return int(self.spectrum.target.dimension)


def network(
    function: Function,
    activation: str = "relu",
    terms: int = 256,
    method: str | None = None,
    seed: int = 0,
    *,
    sparsity: int | None = None,
    steepness: float | str | Expr | None = None,
    cells: int | None = None,
    rounded: bool = False,
    dimension: Dimension = None,
    certify: bool = False,
    timeout: float | None = None,
) -> Network:
    """Build a one-layer network that approximates a target on the cube [-1, 1]^d, under Klusowski and Barron's
    constraints.

    Args:
        function: A `Spectrum`, or a target as `derive.spectrum` takes it.
        activation: "step", "sigmoid", "relu" or "relu2".
        terms: The number of units.
        method: How they are chosen: "stratified", "iid", "grid", "equal-weight", "sparse" or "refit". The default is
            "stratified", or "sparse" if a sparsity is given.
        seed: The same seed gives the same draws.
        sparsity: For "sparse", the most inner weights that a unit may have: √terms by default.
        steepness: For "sigmoid", the inner weights' ℓ1 norm: `terms` by default.
        cells: For "grid", the cells along each side: by default as many as the terms allow.
        rounded: For "grid", round each cell's count, so that the outer weights are ±1.
        dimension: The number of inputs. By default, that of the last coordinate used.
        certify: Enclose the sup error to 1%.
        timeout: Seconds for that proof: 60 by default.

    Returns:
        A `Network`. Its `status` is undecided if a proof was asked for and not finished.

    Raises:
        InputError: The Barron norm that the activation needs is infinite, the target has a free parameter, or an
            option does not belong to the method.

    >>> net = network("sin(3*x1)*cos(x2)", terms=1024)
    >>> net.sup_error < 0.05
    True
    """
    method = method or ("stratified" if sparsity is None else "sparse")
    spectrum = as_spectrum(function, dimension)
    recipe = _checked(_Recipe(spectrum, activation, terms, method, seed, sparsity, steepness, cells, rounded))
    if timeout is not None and not certify:
        raise InputError("the time limit of a network is that of its proof; add --certify")
    seconds = (check_timeout(timeout) or PROOF_SECONDS) if certify else None
    coefficients = _build(recipe)
    description = {
        "target": str(recipe.spectrum.target),
        "variables": [variable.name for variable in recipe.spectrum.target.variables],
        **{key: value for key, value in recipe._asdict().items() if key != "spectrum"},
    }
    return Network(description, coefficients, partial(_measure, recipe, coefficients, seconds))


def _checked(asked: _Recipe) -> _Recipe:
    """With its defaults filled in."""
    spectrum, activation, terms, method, seed, sparsity, steepness, cells, rounded = asked
    for kind, name, known in (("activation", activation, list(ACTIVATIONS)), ("method", method, METHODS)):
        if name not in known:
            raise unknown_name(kind, name, known)
    if unset := spectrum.target.parameters or ([d] if spectrum.target.dimension == d else []):
        raise InputError(f"a network needs numbers; replace {', '.join(map(str, unset))} by a value")
    for option, given, owner, chosen in (
        ("sparsity", sparsity, "sparse", method),
        ("cells", cells, "grid", method),
        ("rounded", rounded or None, "grid", method),
        ("steepness", steepness, "sigmoid", activation),
    ):
        if given is not None and owner != chosen:
            raise InputError(f"{option} belongs to {owner}, not to {chosen}; leave it out")
    order, dimension = POWERS[activation] + 1, int(spectrum.target.dimension)
    if not spectrum.is_finite(order):
        helps = " or --activation relu2" if spectrum.is_finite(3) else ""
        raise InputError(f"the Barron norm of order {order} is infinite; use another target{helps}")
    terms = whole_number("terms", terms, 1, refit.MAX_TERMS if method == "refit" else MAX_TERMS)
    if method == "sparse":
        sparsity = whole_number("sparsity", math.isqrt(terms) if sparsity is None else sparsity, 1, 10**9)
    if terms * min(dimension, sparsity or dimension) > MAX_ENTRIES:
        raise InputError(f"the network would have more than {MAX_ENTRIES:,} inner weights; use --method sparse")
    if method == "grid":
        cells = _finest_grid(terms, dimension) if cells is None else whole_number("cells", cells, 1, _MOST_CELLS)
    slope = None
    if activation == "sigmoid":
        slope = float(terms) if steepness is None else exact_to_float(exact_value(steepness))
        if not 1e-12 <= slope <= 1e12:
            raise InputError(f"steepness cannot be {quoted(steepness)}; use a number from 1e-12 to 1e12")
    seed = whole_number("seed", seed, 0, 2**64 - 1)
    return _Recipe(spectrum, activation, terms, method, seed, sparsity, slope, cells, bool(rounded))


def _finest_grid(terms: int, dimension: int) -> int:
    """The most cells a side that make no more strata than terms, and at least 1."""
    lower, upper = 1, terms + 1
    while upper - lower > 1:
        middle = (lower + upper) // 2
        lower, upper = (middle, upper) if STRATA.xreplace({d: dimension, q: middle}) <= terms else (lower, middle)
    return lower


@lru_cache(maxsize=64)
def _weighed_parts(spectrum: Spectrum, order: int) -> tuple[list[Part], list[float]]:
    integrals = [PartIntegrals(part, _DIGITS) for part in sources(spectrum.parts)]
    try:
        masses = [float(part.mass(order).ball) for part in integrals]
        kept = [(part, mass) for part, mass in zip(integrals, masses, strict=True) if not mass <= 1e-12 * sum(masses)]
        frequencies = [float(part.norm(2).ball / part.norm(1).ball) for part, _ in kept]
    except Unsettled as reason:
        raise InputError(f"the target's measure cannot be tabulated, since {reason}; use a tamer target") from reason
    if not (sum(masses) == 0 or 1e-150 < sum(masses) < 1e150):
        raise InputError("the target's mass is beyond floating point; rescale the target")
    # A wave's mass can be the square of its frequency, and float64 finds it as a difference of numbers near 1.
    if not all(_LEAST_FREQUENCY < frequency < 1 / _LEAST_FREQUENCY**2 for frequency in frequencies):
        raise InputError("some frequencies are beyond floating point; keep them between 1e-5 and 1e10")
    return [part.part for part, _ in kept], [mass for _, mass in kept]


@lru_cache(maxsize=64)
def _norm(spectrum: Spectrum, order: int) -> mpf:
    return Evaluator(spectrum, _DIGITS).norm(order).value


def _build(recipe: _Recipe) -> Coefficients:
    target, terms = recipe.spectrum.target, recipe.terms
    parts, masses = _weighed_parts(recipe.spectrum, recipe.power + 1)
    budget, slope = sum(masses) / math.factorial(recipe.power), recipe.steepness or 1.0
    first_axis = sparse.csr_array((np.ones(terms), (np.arange(terms), np.zeros(terms, int))), (terms, recipe.dimension))
    layer = Layer(np.ones(terms), first_axis, np.zeros(terms), terms)
    taylor = Coefficients(recipe.activation, *taylor_part(target, recipe.power), 0.0, *layer[:3])
    largest = max(abs(taylor.constant), np.abs(taylor.linear).max(), np.abs(taylor.quadratic.data).max(initial=0))
    if not largest < (1e9 * budget if budget else 1e150):
        raise InputError("the target's Taylor part swamps the rest in floating point; subtract it first")
    if parts:  # otherwise the Taylor part is the whole target, and the units carry no weight
        sampler = Sampler(parts, masses, recipe.power, recipe.dimension, terms, np.random.default_rng(recipe.seed))
        if recipe.method == "refit":
            values, activation = target_function(target), ACTIVATIONS[recipe.activation]
            layer = refit.refit(
                sampler, lambda x: values(x) - taylor.polynomial(x), lambda z: activation(slope * z), budget
            )
        else:
            layer = _DRAWS[recipe.method](sampler, recipe)
    scale = budget / layer.divisor
    return replace(
        taylor, scale=scale, outer=layer.outer, inner=layer.inner * slope, thresholds=layer.thresholds * slope
    )


def _measure(recipe: _Recipe, coefficients: Coefficients, proof_seconds: float | None) -> dict[str, Any]:
    target, order = recipe.spectrum.target, recipe.power + 1
    errors = estimate_errors(target_function(target), coefficients)
    sup, enclosure, status, message, boxes = errors.sup, None, Status.SOLVED, "", None
    if proof_seconds is not None:
        proof = enclose_sup_error(target, coefficients, errors.worst_point, proof_seconds)
        status, message, boxes = Status.UNDECIDED if proof.obstacle else Status.SOLVED, proof.obstacle, proof.boxes
        if math.isfinite(proof.upper):
            enclosure = [significant(_exact(proof.lower), 6, "down"), significant(_exact(proof.upper), 6, "up")]
            sup = proof.lower
    norm, mass = _norm(recipe.spectrum, order), sum(_weighed_parts(recipe.spectrum, order)[1])
    values = {"v": mass, "v_s": norm, f"v{order}": norm, "k": recipe.power, "d": recipe.dimension, "m": recipe.terms}
    values |= {name: value for name, value in (("m0", recipe.sparsity), ("q", recipe.cells)) if value}
    bounds, constants = applicable_bounds(recipe.method, recipe.activation, values, recipe.rounded, sup)
    if recipe.method not in ("iid", "sparse"):  # the proofs do not cover the pool's own error
        parts = _weighed_parts(recipe.spectrum, order)[0]
        floor = mass / math.factorial(recipe.power) * pool_error(parts, recipe.power, recipe.terms, recipe.dimension)
        bounds = {name: size for name, size in bounds.items() if size >= floor * (1 if name.endswith("l2") else 5)}
    resolved = math.log10(errors.l2 / errors.l2_stderr) if errors.l2_stderr else 3
    return {
        "status": str(status),
        "message": message,
        "l2_error": significant(_exact(errors.l2), int(np.clip(resolved + 0.5, 1, 3))),
        "l2_stderr": significant(_exact(errors.l2_stderr), 1),
        "sup_error": significant(_exact(sup), 6, "down") if enclosure else significant(_exact(sup), 3),
        "sup_enclosure": enclosure,
        "boxes": boxes,
        "bounds": {name: significant(size, 3, "up") for name, size in bounds.items()},
        "constants": {name: significant(constant, 2) for name, constant in constants.items()},
    }


def _exact(value: float) -> mpf:
    return mp.mpf(value, prec=53)
