"""Proves that a model's equations have a root on a wide cell of parameters, in a thin *tube* round a polynomial.

Write the equations as F(x, θ) = 0, for the unknowns x and the parameters θ. The cell lies in the image of the cube
[-1, 1]^d under some θ(t), so each function below is one of t, and is bounded by a Taylor model (see `taylor_models`).
Let x̂(t) be any polynomial, in practice the `curve` of the root's own Taylor polynomial. Let Y(t) be any matrix of
polynomials, in practice close to the inverse of ∂F/∂x along that curve. Suppose that, entry by entry and for all t,

    |Y·F(x̂, θ)| ≤ e,     |I - Y·∂F/∂x| ≤ M for all x in x̂ ± R,     and     e + M·b < b for some b with 0 < b ≤ R.

This is Krawczyk's test (see `krawczyk`) at every t at once: x - Y·F(x) is a contraction on x̂ ± R, and maps x̂ ± b into
itself. So at each point of the cell x̂ ± R holds exactly one root, and that root is within e + M·b of x̂. Taylor models
are finite only where F is smooth, so the root is smooth in θ.

For example, take x² = 1 + t/2 with x̂ = 1 + t/4 and Y = 1/2 - t/8. Then Y·F = t²/32 - t³/128, so e = 0.04 will do, and
1 - Y·2x is at most 1/16 + 1.25·R in size. The test passes with b = R = 0.05, and puts the root within 0.047 of x̂.

For M, the tube is written as x̂(t) + R·s, with a further variable s in [-1, 1] for each unknown, so that the terms in s
can cancel. A formula in the root is bounded on the thinner tube that holds the root. `predictions` guesses x̂, Y, R
and b.
"""

import math
import operator
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_mat

from numerics.compiler.emission import Program
from numerics.proofs import predictions
from numerics.proofs.cells import Place
from numerics.proofs.equations import Equations
from numerics.proofs.krawczyk import Balls
from numerics.proofs.offset_graph import OffsetGraph, Terms
from numerics.proofs.taylor_backend import TAYLOR, Value
from numerics.proofs.taylor_models import (
    MOST_TERMS,
    Basis,
    Floats,
    TaylorModel,
    as_matrix,
    basis_of,
    constant_matrix,
    entries_of,
    in_floats,
    rounded_up,
    variable,
)

# No verdict relies on these four values.
_MOST_RATIO = 8
"""A positive range whose ends are within this factor runs along its logarithm, in which 1/θ has no pole."""
_WEIGHT = 3
"""The weight of each variable s, whose terms are about as small as those of this degree in t."""
_HIGHEST_ORDER = 10
_MOST_UNKNOWNS = 32


class Axis(NamedTuple):
    """How a parameter runs over its range as t runs over [-1, 1]: it is middle + half·t, or the exponential of that."""

    middle: float
    half: float
    is_logarithmic: bool

    def value(self, t: Any) -> Any:
        """The parameter at a ball of t, or its model from that of t."""
        line = t * arb(self.half) + arb(self.middle)
        return TAYLOR["exp"](line) if self.is_logarithmic else line

    def position(self, value: arb) -> arb:
        """The t at which the parameter has some value."""
        line = value.log() if self.is_logarithmic else value
        return (line - self.middle) / self.half


def _axis_over(values: arb) -> Axis:
    """An axis that covers a ball of values."""
    is_logarithmic = bool(0 < values.upper() < _MOST_RATIO * values.lower())
    if is_logarithmic:
        values = values.lower().log().union(values.upper().log())
    return Axis(*in_floats(values), is_logarithmic)


@lru_cache(maxsize=256)
def _parameter(axis: Axis, basis: Basis, index: int) -> Value:
    """The model of a parameter whose axis is the variable of some index. Neighbouring cells share most of these."""
    model: Value = axis.value(variable(basis, index))
    return model


class Curve(NamedTuple):
    """The polynomial x̂(t), with a row of `coefficients` for each monomial up to its degree."""

    axes: Sequence[Axis]
    degree: int
    coefficients: Floats

    @property
    def basis(self) -> Basis:
        return basis_of((1,) * len(self.axes), self.degree)

    def at(self, values: Balls) -> list[arb]:
        """x̂ where the parameters that have ranges take some values."""
        t = [axis.position(value) for axis, value in zip(self.axes, values, strict=True)]
        powers = [list(accumulate([x] * self.degree, operator.mul, initial=arb(1))) for x in t]
        monomials = [math.prod(map(operator.getitem, powers, row)) for row in self.basis.exponents.tolist()]
        return list((arb_mat([monomials]) * arb_mat(self.coefficients.tolist())).entries())


class Tube(NamedTuple):
    """What the test shows. It passed only if there are `values`.

    Attributes:
        curve: x̂.
        residuals: The models of F along the curve.
        needed: The R that the root seems to need, as advice for a search.
        tolerated: The largest R with which the test might pass on a similar cell, also as advice.
        box: Balls round 0 whose radii are at most R.
        unknowns: A ball round each unknown's range on the cell.
        values: The models of the formulas at the root, and then of the checks.
    """

    curve: Curve
    residuals: Sequence[Value] = ()
    needed: Balls = ()
    tolerated: Balls = ()
    box: Balls = ()
    unknowns: Balls = ()
    values: Sequence[Value] | None = None


class TubeTest:
    """The test for one system with no integrals, on any cell on which the parameters numbered `ranged` have ranges."""

    def __init__(self, equations: Equations, formulas: Terms, checks: Terms, ranged: Sequence[int]) -> None:
        graph = OffsetGraph(equations, formulas, checks, (), TAYLOR, ())
        self._ranged = ranged
        self._size = graph.size
        self._residuals = graph.program((0,), range(graph.size))
        self._jacobian = graph.program((1,), range(graph.size))
        self._formulas = graph.program((0,), range(graph.size, graph.size + len(formulas)), with_checks=True)

    def axes(self, place: Place) -> list[Axis]:
        return [_axis_over(place.centre[k] + offset) for k, offset in zip(self._ranged, place.offsets, strict=True)]

    def admits(self, order: int) -> bool:
        """Whether models of an order are within the limits of their arithmetic."""
        is_offered = _WEIGHT < order <= _HIGHEST_ORDER and self._size <= _MOST_UNKNOWNS
        return is_offered and math.comb(len(self._ranged) + order, order) <= MOST_TERMS

    @np.errstate(all="ignore")
    def test(self, given: Balls, axes: Sequence[Axis], start: predictions.Start, order: int) -> Tube:
        """Test a tube with models of an order that is admitted.

        `given` has a program's first arguments, in which the `axes` take the place of the parameters that have ranges.
        """

        def run(program: Program, x: TaylorModel, zoom: float = 1.0) -> Sequence[Value]:
            arguments: list[Value] = list(given)
            for index, (k, axis) in enumerate(zip(self._ranged, axes, strict=True)):
                arguments[k] = _parameter(axis._replace(half=zoom * axis.half), x.basis, index)
            return program(*arguments, *entries_of(x), *[arb(0)] * self._size)

        def matrix(program: Program, x: TaylorModel, zoom: float = 1.0) -> TaylorModel:
            return as_matrix(x.basis, run(program, x, zoom), self._size)

        predicted = predictions.root(partial(matrix, self._residuals), start, len(axes), order)
        curve = Curve(axes, predicted.basis.order, predicted.coefficients[:, :, 0])
        x = predicted.with_error(0.0).at_order(order)
        if not self._size:
            return Tube(curve, values=run(self._formulas, x))
        residuals = matrix(self._residuals, x)
        radii = predictions.first_radii(residuals, start)
        failed = Tube(curve, entries_of(residuals), _balls(radii), start.radius)
        for _ in range(2):
            if not all(0 < radius <= most for radius, most in zip(_balls(radii), start.radius, strict=True)):
                break
            jacobian = matrix(self._jacobian, _filled(x.at_order(self._jacobian_order(order)), radii))
            e, m = _bounds(predictions.inverse(jacobian, start, len(axes)), residuals, jacobian)
            b = predictions.fixed_point(e, m)
            distance = rounded_up(e + m @ b)
            if np.all((b > 0) & (b <= radii) & (distance < b)):
                root = x.with_error(distance)
                box = [arb(0, radius) for radius in _balls(0.999 * radii)]  # Arb rounds a radius upwards
                unknowns = [unknown.ball() for unknown in entries_of(root.at_order(max(curve.degree, 1)))]
                return failed._replace(box=box, unknowns=unknowns, values=run(self._formulas, root))
            failed = failed._replace(tolerated=_balls(predictions.tolerated_radii(radii, m, start)))
            radii = predictions.next_radii(b, m)
        return failed

    def _jacobian_order(self, order: int) -> int:
        """The order of the Jacobian's models: one less than the residuals', or lower if they would be too long."""

        def length(n: int) -> int:
            axes = len(self._ranged)
            degrees_in_s = range(n // _WEIGHT + 1)
            return sum(math.comb(self._size - 1 + j, j) * math.comb(axes + n - _WEIGHT * j, axes) for j in degrees_in_s)

        most = MOST_TERMS / max(self._size / 5, 1)  # a large matrix gets shorter polynomials, to save time
        return max((n for n in range(_WEIGHT, order) if length(n) <= most), default=_WEIGHT)


def _balls(column: Floats) -> list[arb]:
    return [arb(entry) for (entry,) in column.tolist()]


def _filled(x: TaylorModel, radii: Floats) -> TaylorModel:
    """The model of x̂(t) + R·s, which fills the tube."""
    tube = x.with_variables((_WEIGHT,) * len(radii))
    steps = [variable(tube.basis, len(x.basis.weights) + i) * radius for i, radius in enumerate(_balls(radii))]
    return tube + as_matrix(tube.basis, steps, len(radii))


def _bounds(inverse: TaylorModel, residuals: TaylorModel, jacobian: TaylorModel) -> tuple[Floats, Floats]:
    """The bounds e and M, where Y is the polynomial of `inverse`."""
    y = inverse.with_error(0.0)
    e = (y.at_order(residuals.basis.order) @ residuals).bound()
    y_on_the_tube = y.at_order(jacobian.basis.order).with_variables((_WEIGHT,) * len(e))
    identity = constant_matrix(jacobian.basis, np.eye(len(e)))
    return e, (identity - y_on_the_tube @ jacobian).bound()
