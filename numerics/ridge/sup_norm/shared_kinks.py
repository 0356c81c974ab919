"""Kinks that a target and a ReLU network share, cancelled before any box is bounded.

A Taylor model cannot follow a kink, so its error there falls only as fast as the box shrinks. But a unit is
(z + |z|)/2, and where z is next to a multiple ρ·ℓ of the argument of a term c·|ℓ| of the target, |z| joins that term.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from flint import arb

from derive.terms.algebra import add, call, multiply, parts, simplify, subtract
from derive.terms.precision import working_precision
from derive.terms.term import HALF, MINUS_ONE, ONE, Term, number
from numerics.ridge.monomials import monomials
from numerics.ridge.sup_norm.taylor_models import taylor_program

if TYPE_CHECKING:
    from numerics.ridge.coefficients import Coefficients

_NEAR = 1e-11


def without_shared_kinks(
    target: Term, variables: Sequence[Term], network: "Coefficients"
) -> tuple[Term, "Coefficients", float]:
    """Another target and network, whose difference is within the third result of that of the given ones."""
    if network.activation != "relu" or not target.find("abs", "max", "min"):
        return target, network, 0.0
    rows, outer = np.column_stack([-network.thresholds, network.inner.toarray()]), network.outer.copy()
    terms, slack = [], arb(0)
    with working_precision(256):
        for factor, term in _summands(ONE, simplify(target)):
            line = _line(term.args[0], variables) if term.op == "abs" else None
            for unit, multiple in () if line is None else _parallel(rows, np.array(list(map(float, line)))):
                weight, outer[unit] = Fraction(network.scale) * Fraction(outer[unit]) / 2, 0
                own = map(multiply, map(number, map(Fraction, rows[unit].tolist())), (ONE, *variables))
                terms.append(multiply(number(-weight), add(*own)))
                factor = subtract(factor, number(weight * abs(Fraction(multiple))))
                gaps = (abs(a - multiple * b) for a, b in zip(rows[unit].tolist(), line or (), strict=True))
                slack += sum(gaps, arb(0)) * abs(weight.numerator) / weight.denominator
            terms.append(Term("multiply", factor, term))
        return Term("add", *terms), replace(network, outer=outer), float(2 * slack.upper())


def _summands(factor: Term, term: Term) -> Iterator[tuple[Term, Term]]:
    """Constants, each with what it multiplies."""
    constants = [part for part in parts("multiply", term) if not part.symbols]
    varying = [part for part in parts("multiply", term) if part.symbols]
    if term.op == "add":
        yield from (pair for part in term.args for pair in _summands(factor, part))
    elif constants and len(varying) == 1:
        yield from _summands(multiply(factor, *constants), varying[0])
    elif term.op in ("max", "min") and len(term.args) == 2:
        distance = multiply(ONE if term.op == "max" else MINUS_ONE, call("abs", subtract(*term.args)))
        yield from _summands(multiply(factor, HALF), add(*term.args, distance))
    else:
        yield factor, term


def _line(term: Term, variables: Sequence[Term]) -> list[arb] | None:
    """Its value at 0 and its slopes over the whole cube, if they are as good as constant."""
    program, size = taylor_program(term, variables, monomials(len(variables), (0, 1))), len(variables)
    line = [program(*[arb(0)] * size)[0], *program(*[arb(0, 1)] * size)[1:]]
    return line if all(ball.is_finite() and ball.rad() < _NEAR for ball in line) else None


def _parallel(rows: np.ndarray, line: np.ndarray) -> Iterator[tuple[int, float]]:
    multiples = rows @ line / (line @ line or 1)
    is_near = np.abs(rows - np.outer(multiples, line)).sum(axis=1) <= _NEAR * np.abs(rows).sum(axis=1)
    return ((int(unit), float(multiples[unit])) for unit in np.flatnonzero(is_near))
