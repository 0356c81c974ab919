"""Polynomials on boxes, and a target enclosed by one in Arb.

A polynomial is a row of coefficients in the offset from its box's centre.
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


def taylor_program(
    target: Term,
    variables: Sequence[Term],
    wanted: Sequence[Monomial],
    primitives: Primitives = PROVED,
    *,
    existing: bool = False,
    across_kinks: bool = False,
) -> Program:
    """From a point or a box to the Taylor coefficients of the monomials, at or over it.

    If the target is known to be `existing`, a ball under a root is cut off at 0. `across_kinks`, a slope holds those
    of both sides; otherwise it is nan there, as it always is at a jump.
    """
    graph = Graph()
    inputs = [graph.input() for _ in variables]
    known: dict[Monomial, list[int]] = {
        (): [Lowering(graph, dict(zip(variables, inputs, strict=True)), existing)(target)]
    }
    found = jets(graph, known, inputs, max(map(len, wanted)), refuse_kinks=not across_kinks)
    factorials = (graph.number(math.prod(map(math.factorial, Counter(axes).values()))) for axes in wanted)
    coefficients = map(graph.divide, (found[axes][0] for axes in wanted), factorials)
    return compile_graph(graph, inputs, list(coefficients), primitives)


class TaylorModels:
    """For a target that exists on the whole cube."""

    def __init__(self, target: Term, variables: Sequence[Term]) -> None:
        dimension, self.moves = len(variables), [x in target.symbols for x in variables]
        order = 3 if dimension <= 4 else 2 if dimension <= 8 else 1
        self.basis, self._beyond = monomials(dimension, range(max(order, 2) + 1)), monomials(dimension, [order + 1])
        program = partial(taylor_program, target, variables, existing=True)
        self.at_centre, self._over_box = program(monomials(dimension, range(order + 1))), program(self._beyond)
        self._first_order = program(monomials(dimension, (0, 1)), across_kinks=True)

    def sizes(self, radii: Floats) -> Floats:
        """The largest value of each monomial on a box. Radii are powers of 2, so these are exact."""
        return np.array([math.prod(radii[list(axes)]) for axes in self.basis])

    def shift(self, axis: int, distance: float) -> Floats:
        """The matrix that moves a polynomial's centre. Its entries are exact too."""
        matrix, position = np.zeros((len(self.basis),) * 2), {axes: k for k, axes in enumerate(self.basis)}
        for row, axes in enumerate(self.basis):
            power = Counter(axes)[axis]
            for kept in range(power + 1):
                lowered = tuple(sorted([a for a in axes if a != axis] + [axis] * kept))
                matrix[row, position[lowered]] = math.comb(power, kept) * distance ** (power - kept)
        return matrix

    def enclose(self, centres: Floats, radii: Floats) -> tuple[Floats, Floats]:
        """For each box, a polynomial and a bound on its distance from the target, by Lagrange's remainder."""
        polynomials, remainders = np.zeros((len(centres), len(self.basis))), np.full(len(centres), np.inf)
        sizes = self.sizes(radii)
        with working_precision(64):
            near = [arb(size) for size in sizes.tolist()]
            far = [arb(math.prod(radii[list(axes)].tolist())) for axes in self._beyond]
            spans = [arb(0, radius) for radius in radii.tolist()]
            for row, centre in enumerate(centres.tolist()):
                point = list(map(arb, centre))
                box = [x + span for x, span in zip(point, spans, strict=True)]
                coefficients: Sequence[arb] = self.at_centre(*point)
                remainder = sum(
                    (c.abs_upper() * size for c, size in zip(self._over_box(*box), far, strict=True)), arb(0)
                )
                remainder += _spread(coefficients, near)
                if not remainder.is_finite():
                    coefficients, remainder = self._rough_model(coefficients[0], box, near)
                if remainder.is_finite() and all(c.is_finite() for c in coefficients):
                    polynomials[row, : len(coefficients)] = list(map(float, coefficients))
                    remainders[row] = float(remainder.upper())
        # Converting to floats rounds each coefficient, and the bound itself.
        return polynomials, remainders * (1 + 4 * UNIT) + 4 * UNIT * (np.abs(polynomials) @ sizes)

    def _rough_model(self, at_centre: arb, box: list[arb], sizes: list[arb]) -> tuple[Sequence[arb], arb]:
        """Across a kink, the mean value form; across a jump, or where a slope is infinite, just the range."""
        value, *slopes = self._first_order(*box)
        models = [(model, _spread(model, sizes)) for model in ([at_centre, *slopes], [value])]
        return min(models, key=lambda model: float(model[1]) if model[1].is_finite() else math.inf)


def _spread(coefficients: Sequence[arb], sizes: Sequence[arb]) -> arb:
    return sum((c.rad() * size if c.is_finite() else c for c, size in zip(coefficients, sizes, strict=False)), arb(0))
