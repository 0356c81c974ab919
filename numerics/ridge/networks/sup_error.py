"""`sup_error`: proved bounds on max |target - network| over a box, for any network with one hidden layer.

The proof (`enclose_sup_error`) takes a polynomial plus units activation(a·x - t) on the cube [-1, 1]^d. This module
brings a user's network into that form. A network fitted to data may clip or bend its inputs (its `maps`), which must
have no effect on the box. A network that was made for another box is rewritten for the new one, with a bound on the
rounding error of doing so (the "doubt"), by which the proof widens its result.

For example, a network for the box 0..4 has x/2 - 1 as its coordinate on the cube. To check it on 0..2, whose own
coordinate is y = x - 1, that old coordinate is replaced by y/2 - 1/2 in every unit. A `subject` is the target function
together with the box.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from derive.errors import InputError, quoted
from numerics.results.solution import JSON_VERSION, AsJson, Status
from numerics.ridge.coefficients import Coefficients, Polynomial
from numerics.ridge.errors import estimate_errors
from numerics.ridge.networks.loading import load_network
from numerics.ridge.networks.record import written
from numerics.ridge.proving import PROOF_SECONDS, enclose_sup_error
from numerics.ridge.subject import Function, read_subject
from numerics.support.arguments import check_timeout
from numerics.support.float64 import UNIT, Floats


@dataclass(frozen=True)
class ProvedError(AsJson):
    """max |target - network| is proved to lie from `lower` to `upper`, and it unpacks as those two.

    If they are more than 1% apart, the status is undecided and the message says why. `boxes` counts the small boxes
    that the proof examined.
    """

    lower: float
    upper: float
    status: Status
    message: str
    boxes: int

    def __iter__(self) -> Iterator[float]:
        return iter((self.lower, self.upper))

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        if math.isfinite(self.upper):
            ends = [written(self.lower, 6, "down"), written(self.upper, 6, "up")]
        else:
            ends = None
        found = {"status": str(self.status), "message": self.message, "sup_enclosure": ends, "boxes": self.boxes}
        return {"version": JSON_VERSION, **found}


def sup_error(target: Function, network: Any, domain: Any = None, *, timeout: float | None = None) -> ProvedError:
    """Enclose the largest distance between a formula and a network on a box, with proof.

    Args:
        target: A formula in x1, x2, ... or x, y, z, which stand for the network's inputs in their order.
        network: A `Network`, or anything that `load_network` takes, such as a fitted `MLPRegressor`.
        domain: The box, as "lo..hi", "lo..hi,lo..hi" or pairs of numbers. By default the network's own, or the cube.
        timeout: Seconds for the proof: 60 by default.

    Returns:
        A `ProvedError`.

    Raises:
        InputError: The target is undefined or unbounded on the box, or has more inputs than the network. Or the
            network is a classifier, or a fit whose maps are not straight on the box.

    >>> from numerics import network
    >>> lower, upper = sup_error("|x| + 1/4", network("|x|"))
    >>> round(lower, 2), round(upper, 2)
    (0.25, 0.25)
    """
    loaded = load_network(network)
    seconds = check_timeout(timeout) or PROOF_SECONDS
    own = loaded._coefficients
    if domain is None and own.domain is not None:
        box = own.domain.tolist()
    else:
        box = domain
    subject = read_subject(target, own.dimension, box, on_cube=True)
    for place, name in enumerate(subject.variables):
        if name in loaded.variables and loaded.variables.index(name) != place:
            order = ", ".join(loaded.variables)
            raise InputError(f"the network's inputs are {order}, and a target's go by position; rename or reorder them")
    if loaded._is_classifier:
        raise InputError("a classifier's probability is not a sum of units, so its sup error cannot be enclosed")
    own = _without_maps(own, subject.domain, loaded.variables)
    subject.check()
    moved, doubt = _on_box(own, subject.domain)
    proof = enclose_sup_error(subject, moved, estimate_errors(subject.values, moved).worst_point, seconds, doubt)
    status = Status.UNDECIDED if proof.obstacle else Status.SOLVED
    return ProvedError(proof.lower, proof.upper, status, proof.obstacle, proof.boxes)


def _without_maps(network: Coefficients, domain: Floats | None, variables: Sequence[str]) -> Coefficients:
    """The network without its maps. Raises `InputError` unless each input that it uses is only scaled on the box.

    The proof needs each unit's argument to be linear in the inputs.
    """
    if network.maps is None or network.domain is None:
        return network
    if domain is None:
        box = np.tile([-1.0, 1.0], (network.dimension, 1))
    else:
        box = domain
    is_within = _is_within_reach(box, network.domain, network.maps.reach)
    for axis in np.flatnonzero(network.input_weights()).tolist():
        name = quoted(variables[axis])
        if axis in network.maps.curves:
            raise InputError(f"{name} passes through a curved map, which the proof cannot follow; fit with maps=False")
        if not is_within[axis]:
            lower, upper = network.domain[axis]
            cause = f"the network is held constant in {name} at some distance from {lower:.6g}..{upper:.6g}"
            raise InputError(f"{cause}, which the proof cannot follow; keep the box nearer to that side")
    return replace(network, maps=None)


def _is_within_reach(box: Floats, own: Floats, reach: Floats) -> list[bool]:
    """For each input, whether its side of the box lies where the input is not clipped.

    `reach` gives the clipping limits after the network's `own` box is scaled to the cube. Fractions make the test
    exact.
    """
    found = []
    for ends in np.hstack([box, own, reach]).tolist():
        start, end, lower, upper, least, most = map(Fraction, ends)
        centre = (lower + upper) / 2
        half = (upper - lower) / 2
        found.append(centre + least * half <= start and end <= centre + most * half)
    return found


def _on_box(network: Coefficients, domain: Floats | None) -> tuple[Coefficients, float]:
    """The same function with `domain` mapped onto the cube, and a bound on how far rounding has moved it."""
    cube = np.tile([-1.0, 1.0], (network.dimension, 1))
    old = cube if network.domain is None else network.domain
    new = cube if domain is None else domain
    if np.array_equal(old, new):
        return network, 0.0
    if network.activation == "step":
        raise InputError("a network of steps can be checked only on its own box; leave out the domain")
    lengths = np.diff(old).ravel()
    # The old cube's coordinate is stretch·(the new cube's) + shift.
    stretch = np.diff(new).ravel() / lengths
    shift = (new.sum(axis=1) - old.sum(axis=1)) / lengths
    bent = (network.quadratic + network.quadratic.T) @ shift
    polynomial = Polynomial(float(network.polynomial(shift[None])[0]), network.linear + bent, network.quadratic)
    constant, linear, quadratic = polynomial.along(sparse.diags_array(stretch))
    inner = sparse.csr_array(network.inner * stretch)
    thresholds = network.thresholds - network.inner @ shift
    # `reach` bounds each of the old cube's coordinates on the new box. `size` bounds the network there, with every term
    # in absolute value. `error` bounds the relative rounding error of the sums above. It is a generous multiple of the
    # unit roundoff UNIT, times the cancellation in an old side that is short beside its distance from 0.
    reach = 1 + (np.abs(old).sum(axis=1) + np.abs(new).sum(axis=1)) / lengths
    error = 64 * (network.dimension + 4) ** 2 * UNIT * (np.abs(old).sum(axis=1) / lengths + 1).max()
    power = 2 if network.activation == "relu2" else 1
    spans = (1 + abs(network.inner) @ reach + np.abs(network.thresholds)) ** power
    size = abs(network.scale) * np.abs(network.outer) @ spans + abs(network.constant) + np.abs(network.linear) @ reach
    moved = replace(network, constant=constant, linear=linear, quadratic=quadratic, inner=inner, thresholds=thresholds)
    return replace(moved, domain=domain), float(error * (size + reach @ abs(network.quadratic) @ reach))
