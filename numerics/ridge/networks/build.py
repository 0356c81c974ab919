"""`network`: from a target to a ridge network under the paper's controls."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sympy import Expr

from derive.barron.target import MAX_WRITTEN_OUT
from derive.errors import InputError
from numerics.ridge.coefficients import ACTIVATIONS, Coefficients
from numerics.ridge.cube.representation import (
    Representation,
    known_spectrum,
    representation_of,
    ridge_pieces,
    summands_on_cube,
)
from numerics.ridge.networks import refit
from numerics.ridge.networks.exchange import Sample, exchange
from numerics.ridge.networks.measuring import measure
from numerics.ridge.networks.network import Network
from numerics.ridge.networks.polish import polished
from numerics.ridge.networks.recipe import Recipe, checked
from numerics.ridge.networks.sampling import Layer, Sampler
from numerics.ridge.proving import PROOF_SECONDS
from numerics.ridge.spectra.units import Units
from numerics.ridge.subject import MAX_INPUTS, Dimension, Function, Subject, read_subject
from numerics.support.arguments import check_timeout

_DRAWS: dict[str, Callable[[Sampler, Recipe], Layer]] = {
    "iid": lambda sampler, _: sampler.iid(),
    "stratified": lambda sampler, _: sampler.stratified(),
    "grid": lambda sampler, recipe: sampler.grid(recipe.cells or 1, recipe.rounded),
    "equal-weight": lambda sampler, _: sampler.equal_weight(),
    "sparse": lambda sampler, recipe: sampler.sparse(recipe.sparsity or 1),
}
_HINTS = 512


def network(
    function: Function | Callable[..., Any],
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
    domain: Any = None,
    on_cube: bool = False,
    polish: bool = False,
) -> Network:
    """Build a one-layer network that approximates a target on a box, under Klusowski and Barron's
    constraints.

    Args:
        function: A `Spectrum`, a formula as `derive.spectrum` takes it, or a Python function with a `dimension`.
        activation: "step", "sigmoid", "relu" or "relu2".
        terms: The number of units.
        method: How they are chosen: "stratified", "iid", "grid", "equal-weight", "sparse" or "refit". The default is
            "stratified", or "sparse" if a sparsity is given, or "refit" for a Python function or with `polish`.
        seed: The same seed gives the same draws.
        sparsity: For "sparse", the most inner weights that a unit may have: √terms by default.
        steepness: For "sigmoid", the inner weights' ℓ1 norm: `terms` by default.
        cells: For "grid", the cells along each side: by default as many as the terms allow.
        rounded: For "grid", round each cell's count, so that the outer weights are ±1.
        dimension: The number of inputs. By default, that of the last coordinate used.
        certify: Enclose the sup error to 1%.
        timeout: Seconds for that proof: 60 by default.
        domain: The box, as "lo..hi", "lo..hi,lo..hi" or pairs of numbers. By default the cube [-1, 1]^d.
        on_cube: Use the representation on the cube, even if the target has a spectrum on all of space.
        polish: After "refit", also move the directions and thresholds.

    Returns:
        A `Network`. Its `status` is undecided if a proof was asked for and not finished.

    Raises:
        InputError: The target is undefined or unbounded on the box, or has a free parameter; or an option does not
            belong to the method.

    >>> net = network("sin(3*x1)*cos(x2)", terms=1024)
    >>> net.sup_error < 0.05
    True
    >>> network("|x|").units
    2
    """
    subject = read_subject(function, dimension, domain, on_cube)
    method = method or default_method(subject, sparsity, polish)
    recipe = checked(
        Recipe(subject, activation, terms, method, seed, sparsity, steepness, cells, bool(rounded), bool(polish))
    )
    if timeout is not None and not certify:
        raise InputError("the time limit of a network is that of its proof; add --certify")
    if certify and not subject.is_formula:
        raise InputError("the error against a Python function cannot be proved; pass the target as a formula")
    return build(recipe, (check_timeout(timeout) or PROOF_SECONDS) if certify else None)


def default_method(subject: Subject, sparsity: int | None, polish: bool) -> str:
    return "sparse" if sparsity is not None else "refit" if polish or not subject.is_formula else "stratified"


def build(recipe: Recipe, proof_seconds: float | None = None) -> Network:
    subject, generator = recipe.subject, np.random.default_rng(recipe.seed)
    representation, has_spectrum = None, known_spectrum(subject, recipe.power + 1) is not None
    if not has_spectrum:
        subject.check()
    if not has_spectrum and (exact := _exact(recipe)) is not None:
        coefficients, kinds = exact
    elif recipe.method == "refit" and not has_spectrum:
        coefficients, kinds = _from_values(recipe, generator), ["target's values"]
    else:
        representation = representation_of(subject, recipe.power + 1, recipe.terms)
        coefficients, kinds = _drawn(recipe, representation, generator), representation.kinds
    if recipe.polish:
        coefficients = polished(coefficients, _sample(recipe, np.random.default_rng(recipe.seed)))
    coefficients = replace(coefficients, domain=subject.domain)
    description = {
        "target": str(subject),
        "variables": subject.variables,
        **{key: value for key, value in recipe._asdict().items() if key != "subject"},
        "units": len(coefficients.outer),
        "representation": kinds,
    }
    return Network(
        description, coefficients, partial(measure, recipe, representation, coefficients, proof_seconds), subject
    )


def _assembled(recipe: Recipe, representation: Representation, layer: Layer) -> Coefficients:
    scale, slope = sum(representation.masses) / math.factorial(recipe.power) / layer.divisor, recipe.steepness or 1.0
    polynomial = representation.polynomial
    return Coefficients(
        recipe.activation, *polynomial, scale, layer.outer, layer.inner * slope, layer.thresholds * slope
    )


def _has_ridge_terms(subject: Subject) -> bool:
    return subject.is_formula and (subject.dimension <= MAX_WRITTEN_OUT or not subject.formula.is_indexed)


def _exact(recipe: Recipe) -> tuple[Coefficients, list[str]] | None:
    """A target that is a few units is given as those, unless the method fixes the outer weights."""
    subject = recipe.subject
    if recipe.method not in ("stratified", "refit") or not _has_ridge_terms(subject):
        return None
    summands, ridges = summands_on_cube(subject), Representation(tuple(ridge_pieces(subject, recipe.power + 1)))
    if summands.others or len(ridges.pieces) < len(summands.ridges) or not (atoms := ridges.atoms):
        return None
    if len(units := Units.joined(atoms)) > recipe.terms:
        return None
    return _assembled(recipe, ridges, Layer.of(units, units.masses / sum(ridges.masses), 1)), ridges.kinds


def _sample(recipe: Recipe, generator: np.random.Generator) -> Sample:
    shape = recipe.terms, recipe.dimension
    return Sample.of(recipe.subject.values, shape, recipe.activation, recipe.steepness or 1.0, generator)


def _from_values(recipe: Recipe, generator: np.random.Generator) -> Coefficients:
    """A formula's ridge terms say which directions and kinks to try."""
    subject, axes, hints = recipe.subject, list(range(recipe.dimension)), [np.zeros((0, recipe.dimension + 1))]
    if recipe.dimension > MAX_INPUTS:
        raise InputError(f"with no spectrum, refit takes at most {MAX_INPUTS:,} inputs; lower the dimension")
    if _has_ridge_terms(subject):
        target = subject.on_cube.written_out()
        axes = [axis for axis, x in enumerate(target.named) if target.expression.has(x)] or [0]
        sources = Representation(tuple(ridge_pieces(subject, recipe.power + 1))).sources
        pools = (source.pool(_HINTS // len(sources) + 1, generator) for source in sources)
        hints += [np.column_stack([units.directions, units.thresholds]) for units in pools]
    return exchange(
        _sample(recipe, np.random.default_rng(recipe.seed)),
        recipe.terms,
        axes,
        np.unique(np.vstack(hints), axis=0),
        generator,
    )


def _drawn(recipe: Recipe, representation: Representation, generator: np.random.Generator) -> Coefficients:
    terms, slope = recipe.terms, recipe.steepness or 1.0
    first_axis = sparse.csr_array((np.ones(terms), (np.arange(terms), np.zeros(terms, int))), (terms, recipe.dimension))
    idle = _assembled(recipe, representation, Layer(np.ones(terms), first_axis, np.zeros(terms), terms))
    budget = sum(representation.masses) / math.factorial(recipe.power)
    largest = max(abs(idle.constant), np.abs(idle.linear).max(), np.abs(idle.quadratic.data).max(initial=0))
    if not largest < (1e9 * budget if budget else 1e150):
        raise InputError("the target's Taylor part swamps the rest in floating point; subtract it first")
    if not representation.sources:  # the Taylor part is the whole target, and the units carry no weight
        return idle
    sampler = Sampler(representation.sources, representation.masses, recipe.dimension, terms, generator)
    if recipe.method != "refit":
        return _assembled(recipe, representation, _DRAWS[recipe.method](sampler, recipe))
    values, activation = recipe.subject.values, ACTIVATIONS[recipe.activation]
    layer = refit.refit(sampler, lambda x: values(x) - idle.polynomial(x), lambda z: activation(slope * z), budget)
    return _assembled(recipe, representation, layer)
