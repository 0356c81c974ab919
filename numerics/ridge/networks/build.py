"""`network`: building a network with one hidden layer that approximates a target function on a box.

Klusowski and Barron bound the error of such an approximation by drawing the units at random. This module carries out
that construction, for `derive network`, so that a user gets the network itself and can set its error beside the bounds.

The network is a polynomial plus a weighted sum of `terms` units activation(a·x - t), on the box scaled to the cube
[-1, 1]^d. The activation is max(0, z)^k, with the `power` k = 0, 1 or 2, or else a sigmoid in place of the step. The
entries of a are a unit's inner weights, and its coefficient in the sum is its outer weight. The paper's constraints are
‖a‖₁ = 1, 0 ≤ t ≤ 1, and a bound (the budget) on the ℓ1 norm of the outer weights. `build` takes the first of these
three cases that applies:

- A target that is itself a few units, such as |x|, is returned exactly.
- If the method is "refit" and no Fourier measure (spectrum) of the target is known, units are fitted to the target's
  values by least squares.
- Otherwise the target is written as a polynomial plus an integral of units against a signed measure (its
  representation), and the units are drawn from that measure. The budget is the measure's total variation (its mass)
  over k!, for the activation's power k.

A `Recipe` has the checked options, and its `subject` is the target together with its box. A ridge term is a term g(a·x)
of the target. A representation's `sources` are the shares of its measure from which units can be drawn, and its `kinds`
say in words how it was found.
"""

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
from numerics.results.giving_up import SPARE_SECONDS, whole_within
from numerics.ridge.coefficients import ACTIVATIONS, Coefficients
from numerics.ridge.cube.representation import (
    Representation,
    known_spectrum,
    representation_of,
    ridge_pieces,
    summands_on_cube,
)
from numerics.ridge.networks import refit
from numerics.ridge.networks.exchange import TargetSample, exchange
from numerics.ridge.networks.measuring import measure
from numerics.ridge.networks.network import Network
from numerics.ridge.networks.polish import polished
from numerics.ridge.networks.recipe import Recipe, checked
from numerics.ridge.networks.sampling import Layer, UnitSampler
from numerics.ridge.proving import PROOF_SECONDS
from numerics.ridge.spectra.units import Units
from numerics.ridge.subject import MAX_INPUTS, Dimension, Function, Subject, read_subject

_DRAWS: dict[str, Callable[[UnitSampler, Recipe], Layer]] = {
    "iid": lambda sampler, _: sampler.iid(),
    "stratified": lambda sampler, _: sampler.stratified(),
    "grid": lambda sampler, recipe: sampler.grid(recipe.cells or 1, recipe.rounded),
    "equal-weight": lambda sampler, _: sampler.equal_weight(),
    "sparse": lambda sampler, recipe: sampler.sparse(recipe.sparsity or 1),
}
# About this many units of a formula's ridge terms are offered to the least-squares search.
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
        timeout: Seconds after which to give up as undecided. Without it, that proof has 60.
        domain: The box, as "lo..hi", "lo..hi,lo..hi" or pairs of numbers. By default the cube [-1, 1]^d.
        on_cube: Use the representation on the cube, even if the target has a spectrum on all of space.
        polish: After "refit", also move the directions and thresholds.

    Returns:
        A `Network`. Its `status` is undecided if a proof was asked for and not finished.

    Raises:
        InputError: The target is undefined or unbounded on the box, or has a free parameter; or an option does not
            belong to the method.
        Undecided: The time ran out before the network was built and measured.

    >>> net = network("sin(3*x1)*cos(x2)", terms=1024)
    >>> net.sup_error < 0.05
    True
    >>> network("|x|").units
    2
    """
    # A proof that stops at the limit still has bounds to show, so the steps around it are given a little longer.
    with whole_within(timeout, SPARE_SECONDS if certify else 0):
        subject = read_subject(function, dimension, domain, on_cube)
        method = method or default_method(subject, sparsity, polish)
        recipe = checked(
            Recipe(subject, activation, terms, method, seed, sparsity, steepness, cells, bool(rounded), bool(polish))
        )
        if certify and not subject.is_formula:
            raise InputError("the error against a Python function cannot be proved; pass the target as a formula")
        proof_seconds = None
        if certify:
            proof_seconds = timeout or PROOF_SECONDS
        net = build(recipe, proof_seconds)
        if timeout is not None:
            _ = net.status  # has the errors measured now, within the limit
    return net


def default_method(subject: Subject, sparsity: int | None, polish: bool) -> str:
    if sparsity is not None:
        return "sparse"
    if polish or not subject.is_formula:
        return "refit"
    return "stratified"


def build(recipe: Recipe, proof_seconds: float | None = None) -> Network:
    """Build the network for a checked recipe.

    Its errors are measured when they are first used. Its sup error is also proved then, unless `proof_seconds` is None.
    """
    subject = recipe.subject
    generator = np.random.default_rng(recipe.seed)
    representation = None
    exact = None
    has_spectrum = known_spectrum(subject, recipe.power + 1) is not None
    if not has_spectrum:
        subject.check()
        exact = _exact(recipe)
    if exact is not None:
        coefficients, kinds = exact
    elif recipe.method == "refit" and not has_spectrum:
        coefficients = _from_values(recipe, generator)
        kinds = ["target's values"]
    else:
        representation = representation_of(subject, recipe.power + 1, recipe.terms)
        coefficients = _drawn(recipe, representation, generator)
        kinds = representation.kinds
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
    measure_errors = partial(measure, recipe, representation, coefficients, proof_seconds)
    return Network(description, coefficients, measure_errors, subject)


def _assembled(recipe: Recipe, representation: Representation, layer: Layer) -> Coefficients:
    """The representation's polynomial plus a layer of units, scaled by the budget and by a sigmoid's steepness."""
    scale = sum(representation.masses) / math.factorial(recipe.power) / layer.divisor
    slope = recipe.steepness or 1.0
    polynomial = representation.polynomial
    return Coefficients(
        recipe.activation, *polynomial, scale, layer.outer, layer.inner * slope, layer.thresholds * slope
    )


def _has_ridge_terms(subject: Subject) -> bool:
    """Whether the target can be split into ridge terms: it is a formula, and any sum over x[i] is short enough."""
    return subject.is_formula and (subject.dimension <= MAX_WRITTEN_OUT or not subject.formula.is_indexed)


def _exact(recipe: Recipe) -> tuple[Coefficients, list[str]] | None:
    """The network that equals the target, with the kinds of its representation; or None if it takes too many units.

    Only "stratified" and "refit" allow this, since the other methods fix the outer weights.
    """
    subject = recipe.subject
    if recipe.method not in ("stratified", "refit") or not _has_ridge_terms(subject):
        return None
    summands = summands_on_cube(subject)
    ridges = Representation(tuple(ridge_pieces(subject, recipe.power + 1)))
    if summands.others or len(ridges.pieces) < len(summands.ridges):
        return None
    atoms = ridges.atoms  # None unless the measure consists of finitely many units
    if not atoms:
        return None
    units = Units.joined(atoms)
    if len(units) > recipe.terms:
        return None
    return _assembled(recipe, ridges, Layer.of(units, units.masses / sum(ridges.masses), 1)), ridges.kinds


def _sample(recipe: Recipe, generator: np.random.Generator) -> TargetSample:
    """The target's values at the points on which least squares is done."""
    shape = recipe.terms, recipe.dimension
    return TargetSample.of(recipe.subject.values, shape, recipe.activation, recipe.steepness or 1.0, generator)


def _from_values(recipe: Recipe, generator: np.random.Generator) -> Coefficients:
    """The network fitted to the target's values. A formula's ridge terms suggest directions and thresholds to try."""
    subject = recipe.subject
    axes = list(range(recipe.dimension))
    hints = [np.zeros((0, recipe.dimension + 1))]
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
    """The network whose units are drawn from the representation, by the recipe's method."""
    terms = recipe.terms
    slope = recipe.steepness or 1.0
    first_axis = sparse.csr_array((np.ones(terms), (np.arange(terms), np.zeros(terms, int))), (terms, recipe.dimension))
    # A network with placeholder units, for the sake of its polynomial.
    idle = _assembled(recipe, representation, Layer(np.ones(terms), first_axis, np.zeros(terms), terms))
    budget = sum(representation.masses) / math.factorial(recipe.power)
    largest = max(abs(idle.constant), np.abs(idle.linear).max(), np.abs(idle.quadratic.data).max(initial=0))
    # Float64 has 16 digits, so a polynomial 1e9 times the budget would leave the units about 7. With no units, the
    # polynomial need only be small enough to be squared.
    limit = 1e9 * budget if budget else 1e150
    if not largest < limit:
        raise InputError("the target's Taylor part swamps the rest in floating point; subtract it first")
    if not representation.sources:  # the Taylor part is the whole target, and the units carry no weight
        return idle
    sampler = UnitSampler(representation.sources, representation.masses, recipe.dimension, terms, generator)
    if recipe.method != "refit":
        return _assembled(recipe, representation, _DRAWS[recipe.method](sampler, recipe))
    values = recipe.subject.values
    activation = ACTIVATIONS[recipe.activation]
    layer = refit.refit(sampler, lambda x: values(x) - idle.polynomial(x), lambda z: activation(slope * z), budget)
    return _assembled(recipe, representation, layer)
