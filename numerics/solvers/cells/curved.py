"""When the search of `verify` asks the proof checker for Taylor models, and what it learns from those that fail.

The checker has two tests of a root on a *cell*, which is a box of parameter values. One predicts the root by its
tangent, and works at any precision. The other predicts it by a polynomial, so the root is *curved*, and bounds every
formula by a Taylor model: a polynomial in float64, with a proved error. That costs a few times as much, but passes on
far larger cells. So it is preferred, except where float64 has too few digits or too small a range of exponents. The
constants below are heuristics.
"""

import math
from collections.abc import Collection

import numpy as np
from flint import arb

from numerics.proofs.enclosures import Enclosure, Root
from numerics.proofs.krawczyk import Balls
from numerics.proofs.sites import Outcome, Site, attempt
from numerics.proofs.taylor_models import Basis, Floats, TaylorModel

_ORDERS = range(8, 3, -1)
_MOST_TERMS = 1300
"""The order is the highest at which a polynomial has no more coefficients than this."""
_NARROW = 2.0**-10
"""On a cell of this relative width, the tangent's test already resolves all the digits that a Taylor model has."""
_WIDE = 1 / 16
"""On a cell of this relative width, a model that says nothing is put down to the width."""
_TINY = 2.0**-500
_MOST_STRAY = 0.06
"""A relative radius beyond which the test is hopeless."""
_RELAXATION = 1.1
"""A smaller cell is allowed this many times the radius that a larger one seemed to tolerate."""
_HOPELESS = 1.1
"""A cell is not tried if its root is expected to need this many times the radius that can be tolerated."""
_SETTLED = 0.2
"""Highest terms below this rule out a phase boundary in the cell, where a logarithm's would be t⁴/4 or more."""
_OVERESTIMATE = 0.1
"""By about this share of a polynomial's nonlinear terms, the bounds on its range are too wide."""


def curved_root(site: Site, centre: Balls, bits: int, before: Enclosure | None) -> Root | None:
    """A curved root round an approximate one, which the checker has tested; or None if the other test is preferred.

    `before` is the checker's result on the larger cell from which this one was cut.
    """
    prepared = site.prepare()
    if prepared is None:
        return None
    encloser = prepared.encloser
    place = site.place()
    ranges = zip(encloser.axes, place.offsets, strict=True)
    width = max((float(offset.rad() / (place.centre[k] + offset).abs_upper()) for k, offset in ranges), default=0)
    order = next((n for n in _ORDERS if math.comb(len(encloser.axes) + n, n) <= _MOST_TERMS), 0)
    if width < _NARROW or encloser.tubes is None or not encloser.tubes.admits(order):
        return None
    radius = [_MOST_STRAY * (1 + abs(x)) for x in centre]
    if before is not None and len(before.tolerated) == len(centre):
        radius = [most.min(_RELAXATION * known) for most, known in zip(radius, before.tolerated, strict=True)]
    root = Root(centre, list(map(short_bound, radius)), order, bits, is_curved=True)
    outcome = attempt(site, root)
    if outcome is None or (_is_beyond_floats(outcome.enclosure) and (width < _WIDE or not centre)):
        return None
    return root


def short_bound(number: arb) -> arb:
    """An exact number with few bits that is at least |number|, to keep a certificate small."""
    return arb(0, number.abs_upper()).rad()


def _is_beyond_floats(enclosure: Enclosure) -> bool:
    """Whether a Taylor model is lost, perhaps to an overflow or an underflow."""
    models = enclosure.forms[: len(enclosure.at_centre)] if enclosure.values is not None else enclosure.forms
    return not all(
        model.is_finite() if isinstance(model, arb) else _TINY < model.bound() < math.inf for model in models
    )


def _by_axis(basis: Basis, coefficients: Floats, lowest: int) -> Floats:
    """For each axis, the size of the terms from some degree up, each counted once for every factor along that axis."""
    first = basis.starts[lowest]
    sizes = abs(coefficients[first:]).reshape(len(coefficients) - first, -1).sum(axis=1)
    return np.asarray(sizes @ basis.exponents[first:])


def _highest_terms(enclosure: Enclosure) -> Floats | None:
    """By axis, the highest terms of the root's polynomial, which show how fast it converges; None if there is none."""
    curve = enclosure.curve
    if curve is None or not curve.degree:
        return None
    return _by_axis(curve.basis, curve.coefficients, curve.degree) / curve.degree


@np.errstate(all="ignore")
def may_be_singular(enclosure: Enclosure) -> bool:
    """Whether a root's test failed, and not plainly through the cell's width alone: its polynomial may diverge."""
    highest = _highest_terms(enclosure)
    return enclosure.values is None and (highest is None or not highest.sum() < _SETTLED)


@np.errstate(all="ignore")
def shares_in_tube(enclosure: Enclosure, doubtful: object) -> list[float]:
    """For each range, how much it adds to the error of the root's model, or of the `doubtful` formula's."""
    highest = _highest_terms(enclosure)
    if enclosure.values is None:
        return [] if highest is None else list(map(float, highest))
    if not isinstance(doubtful, TaylorModel):
        return []
    if highest is None:
        highest = _by_axis(doubtful.basis, doubtful.coefficients, doubtful.basis.order - 1)
    nonlinear = _by_axis(doubtful.basis, doubtful.coefficients, 2)
    return list(map(float, _OVERESTIMATE * nonlinear + doubtful.error * highest / (highest.sum() or 1)))


def needs_two_cuts(outcome: Outcome | None, shares: Collection[float]) -> bool:
    """Whether a curved root was so far from passing that both halves of its cell would fail too.

    A model's error goes with the power order + 1 of the cell's width, to which each range adds its share.
    """
    if outcome is None or not outcome.root.is_curved or outcome.enclosure.values is not None or not sum(shares) > 0:
        return False
    shrinkage = (1 - max(shares) / sum(shares) / 2) ** (outcome.root.order + 1)
    radii = zip(outcome.enclosure.needed, outcome.enclosure.tolerated, strict=True)
    return any(shrinkage * needed > _HOPELESS * tolerated for needed, tolerated in radii)
