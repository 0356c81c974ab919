"""Polynomials on boxes, and a target enclosed by one in Arb.

A polynomial is a row of coefficients in the offset from its box's centre.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from flint import arb
from numpy.typing import NDArray

from derive.terms.precision import working_precision
from derive.terms.term import Term
from numerics.compiler.derivatives import jets
from numerics.compiler.emission import Program, compile_graph
from numerics.compiler.graph import Graph
from numerics.compiler.lowering import Lowering
from numerics.quadrature.proved import PROVED

Floats = NDArray[np.float64]
Monomial = tuple[int, ...]
"""The axes that are multiplied, in order: (0, 0, 2) is x1²·x3."""

UNIT = 2.0**-53


def monomials(dimension: int, degrees: Sequence[int]) -> list[Monomial]:
    return [axes for degree in degrees for axes in combinations_with_replacement(range(dimension), degree)]


def taylor_program(target: Term, variables: Sequence[Term], wanted: Sequence[Monomial]) -> Program:
    """From a point or a box in Arb to the Taylor coefficients of the monomials, at or over it."""
    graph = Graph()
    inputs = [graph.input() for _ in variables]
    known: dict[Monomial, list[int]] = {(): [Lowering(graph, dict(zip(variables, inputs, strict=True)))(target)]}
    found = jets(graph, known, inputs, max(map(len, wanted)), refuse_kinks=True)
    factorials = (graph.number(math.prod(map(math.factorial, Counter(axes).values()))) for axes in wanted)
    coefficients = map(graph.divide, (found[axes][0] for axes in wanted), factorials)
    return compile_graph(graph, inputs, list(coefficients), PROVED)


class TaylorModels:
    def __init__(self, target: Term, variables: Sequence[Term]) -> None:
        dimension, self.moves = len(variables), [x in target.symbols for x in variables]
        order = 3 if dimension <= 4 else 2 if dimension <= 8 else 1
        self.basis, self._beyond = monomials(dimension, range(max(order, 2) + 1)), monomials(dimension, [order + 1])
        self.at_centre = taylor_program(target, variables, monomials(dimension, range(order + 1)))
        self._over_box = taylor_program(target, variables, self._beyond)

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
                coefficients = self.at_centre(*point)
                last = self._over_box(*(x + span for x, span in zip(point, spans, strict=True)))
                remainder = sum((c.abs_upper() * size for c, size in zip(last, far, strict=True)), arb(0))
                remainder += sum((c.rad() * size for c, size in zip(coefficients, near, strict=False)), arb(0))
                if remainder.is_finite() and all(c.is_finite() for c in coefficients):
                    polynomials[row, : len(coefficients)] = list(map(float, coefficients))
                    remainders[row] = float(remainder.upper())
        # Converting to floats rounds each coefficient, and the bound itself.
        return polynomials, remainders * (1 + 4 * UNIT) + 4 * UNIT * (np.abs(polynomials) @ sizes)
