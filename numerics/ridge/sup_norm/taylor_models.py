"""Taylor models of a target function: on a box, a polynomial and a proved bound on its distance from the target.

A network, here a weighted sum of units such as max(a·x - t, 0), is built to approximate the target on the cube
[-1, 1]^d. Its sup error is the largest |target - network| there. To prove a bound on that, the cube is cut into small
boxes, and on each the network is compared with the target's polynomial. Subtracting polynomials keeps the cancellation
between the two functions, which separate intervals for their values would lose.

The polynomial is the Taylor polynomial of some order n at the box's centre. The bound is Lagrange's remainder,

    Σ over the monomials α of degree n + 1 of   max|∂^α target/α!| · Π radius_i^α_i.

Each maximum over the box is bounded in Arb's interval arithmetic, whose intervals are called balls. The target is a
`Term`, the project's own expression tree.

A box is given by its centre and its radii, which are half its sides. A polynomial is a row of coefficients on the
monomials of `basis`, in the offset from the centre. A monomial is the tuple of the axes that it multiplies.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np
from flint import arb
from numpy.typing import NDArray

from derive.terms.precision import working_precision
from derive.terms.term import Term
from numerics.compiler.derivatives import jets
from numerics.compiler.emission import Primitives, Program, compile_graph
from numerics.compiler.graph import Graph
from numerics.compiler.lowering import Lowering
from numerics.quadrature.proved import PROVED
from numerics.ridge.monomials import Monomial, monomials

Floats = NDArray[np.float64]

UNIT = 2.0**-53
"""The unit roundoff of float64."""


def taylor_program(
    target: Term,
    variables: Sequence[Term],
    wanted: Sequence[Monomial],
    primitives: Primitives = PROVED,
    *,
    existing: bool = False,
    across_kinks: bool = False,
) -> Program:
    """A compiled function from a point, or a box of balls, to the target's Taylor coefficients on `wanted` there.

    `existing` says that the target is known to be defined there. An interval under a square root is then cut off at 0.
    With `across_kinks`, a slope on a box with a kink encloses those of both sides. Otherwise it is nan there, as it
    always is at a jump.
    """
    graph = Graph()
    inputs = [graph.input() for _ in variables]
    known: dict[Monomial, list[int]] = {
        (): [Lowering(graph, dict(zip(variables, inputs, strict=True)), existing)(target)]
    }
    # `jets` adds every partial derivative up to the highest order that is wanted.
    found = jets(graph, known, inputs, max(map(len, wanted)), refuse_kinks=not across_kinks)
    factorials = (graph.number(math.prod(map(math.factorial, Counter(axes).values()))) for axes in wanted)
    coefficients = map(graph.divide, (found[axes][0] for axes in wanted), factorials)
    return compile_graph(graph, inputs, list(coefficients), primitives)


class TaylorModels:
    """The Taylor models of a target that is defined on the whole cube.

    `moves` says for each axis whether the target depends on it. `at_centre` gives the Taylor coefficients at a point.
    """

    def __init__(self, target: Term, variables: Sequence[Term]) -> None:
        dimension = len(variables)
        self.moves = [x in target.symbols for x in variables]
        # A higher order needs fewer boxes, but its monomials are too many in a high dimension.
        if dimension <= 4:
            order = 3
        elif dimension <= 8:
            order = 2
        else:
            order = 1
        self.basis = monomials(dimension, range(max(order, 2) + 1))  # the network needs the squares in any case
        self._beyond = monomials(dimension, [order + 1])
        program = partial(taylor_program, target, variables, existing=True)
        self.at_centre = program(monomials(dimension, range(order + 1)))
        self._over_box = program(self._beyond)
        self._first_order = program(monomials(dimension, (0, 1)), across_kinks=True)

    def sizes(self, radii: Floats) -> Floats:
        """The largest value of each monomial on a box. Radii are powers of 2, so these are exact."""
        return np.array([math.prod(radii[list(axes)]) for axes in self.basis])

    def shift(self, axis: int, distance: float) -> Floats:
        """The matrix that moves a polynomial's centre along an axis. For a distance of ± a power of 2 it is exact."""
        matrix = np.zeros((len(self.basis),) * 2)
        position = {axes: k for k, axes in enumerate(self.basis)}
        for row, axes in enumerate(self.basis):
            power = Counter(axes)[axis]
            for kept in range(power + 1):
                lowered = tuple(sorted([a for a in axes if a != axis] + [axis] * kept))
                matrix[row, position[lowered]] = math.comb(power, kept) * distance ** (power - kept)
        return matrix

    def enclose(self, centres: Floats, radii: Floats) -> tuple[Floats, Floats]:
        """For each box, a polynomial and a bound on its distance from the target, by Lagrange's remainder."""
        polynomials = np.zeros((len(centres), len(self.basis)))
        remainders = np.full(len(centres), np.inf)
        sizes = self.sizes(radii)
        with working_precision(64):
            basis_sizes = [arb(size) for size in sizes.tolist()]
            beyond_sizes = [arb(math.prod(radii[list(axes)].tolist())) for axes in self._beyond]
            spans = [arb(0, radius) for radius in radii.tolist()]
            for row, centre in enumerate(centres.tolist()):
                point = list(map(arb, centre))
                box = [x + span for x, span in zip(point, spans, strict=True)]
                coefficients: Sequence[arb] = self.at_centre(*point)
                remainder = sum(
                    (c.abs_upper() * size for c, size in zip(self._over_box(*box), beyond_sizes, strict=True)), arb(0)
                )
                remainder += _spread(coefficients, basis_sizes)
                if not remainder.is_finite():
                    coefficients, remainder = self._rough_model(coefficients[0], box, basis_sizes)
                if remainder.is_finite() and all(c.is_finite() for c in coefficients):
                    polynomials[row, : len(coefficients)] = list(map(float, coefficients))
                    remainders[row] = float(remainder.upper())
        # Converting to floats rounds each coefficient, and the bound itself. 4·UNIT is a generous bound on each such
        # relative error.
        return polynomials, remainders * (1 + 4 * UNIT) + 4 * UNIT * (np.abs(polynomials) @ sizes)

    def _rough_model(self, at_centre: arb, box: list[arb], sizes: list[arb]) -> tuple[Sequence[arb], arb]:
        """Coefficients and a remainder for a box on which the target is not smooth.

        Across a kink this is the mean value form: the value at the centre, plus intervals for the slopes times the
        offset. Across a jump, or where a slope is infinite, it is just the range of the target on the box.
        """
        value, *slopes = self._first_order(*box)
        mean_value_form = [at_centre, *slopes]
        by_slopes = _spread(mean_value_form, sizes)
        by_range = _spread([value], sizes)
        if _finite_or_inf(by_range) < _finite_or_inf(by_slopes):
            return [value], by_range
        return mean_value_form, by_slopes


def _finite_or_inf(remainder: arb) -> float:
    return float(remainder) if remainder.is_finite() else math.inf


def _spread(coefficients: Sequence[arb], sizes: Sequence[arb]) -> arb:
    """A bound on the error of replacing each coefficient by its midpoint, for monomials of at most those sizes."""
    total = arb(0)
    for coefficient, size in zip(coefficients, sizes, strict=False):
        if coefficient.is_finite():
            total = total + coefficient.rad() * size
        else:
            total = total + coefficient
    return total
