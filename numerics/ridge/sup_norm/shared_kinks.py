"""Cancelling the kinks that a target and a ReLU network share, before their largest difference is proved.

The target is a formula in x, and the network that approximates it is a polynomial plus a weighted sum of units max(z,
0), each with its own z = a·x - t. The proof of a bound on max |target - network| encloses the target by a polynomial on
each small box of the cube [-1, 1]^d. A polynomial cannot follow a kink, so its error there falls only as fast as the
box shrinks, and the proof would not finish even for an exact network.

But a ReLU unit is (z + |z|)/2, for a linear form z. Suppose that the target has a term c·|ℓ|, and that z is nearly a
multiple ρ·ℓ. The unit is then taken out of the network and subtracted from the target, where |z| becomes |ρ|·|ℓ| and
merges with c·|ℓ|. The small error of that replacement is bounded in Arb's interval arithmetic.

For example, take the target |x| + x² and a network with the units (x)₊ and (-x)₊. Both units are taken out, and the
target becomes x², which is smooth. In the code ℓ is `line`, c is `factor` and ρ is `multiple`. Formulas are `Term`s,
the project's own expression trees.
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

# Two linear forms are taken as parallel if they differ by no more than this share, which allows for rounding.
_NEAR = 1e-11


def without_shared_kinks(
    target: Term, variables: Sequence[Term], network: "Coefficients"
) -> tuple[Term, "Coefficients", float]:
    """A new target and network without their shared kinks, and a bound on how much their difference has changed."""
    if network.activation != "relu" or not target.find("abs", "max", "min"):
        return target, network, 0.0
    # Each row is a unit's argument z: its value at 0, and then its slopes.
    rows = np.column_stack([-network.thresholds, network.inner.toarray()])
    outer = network.outer.copy()
    terms = []
    slack = arb(0)
    with working_precision(256):
        for factor, term in _summands(ONE, simplify(target)):
            line = _line(term.args[0], variables) if term.op == "abs" else None
            if line is not None:
                for unit, multiple in _parallel(rows, np.array(list(map(float, line)))):
                    weight = Fraction(network.scale) * Fraction(outer[unit]) / 2
                    outer[unit] = 0
                    row = rows[unit].tolist()
                    # Subtract weight·z from the target exactly, and weight·|z| through the term's factor.
                    argument = map(multiply, map(number, map(Fraction, row)), (ONE, *variables))
                    terms.append(multiply(number(-weight), add(*argument)))
                    factor = subtract(factor, number(weight * abs(Fraction(multiple))))
                    # On the cube, |z| differs from |ρ|·|ℓ| by at most the sum of the gaps between their coefficients.
                    gaps = (abs(a - multiple * b) for a, b in zip(row, line, strict=True))
                    slack += sum(gaps, arb(0)) * abs(weight.numerator) / weight.denominator
            terms.append(Term("multiply", factor, term))
        # Doubling the bound more than covers its rounding to a float.
        return Term("add", *terms), replace(network, outer=outer), float(2 * slack.upper())


def _summands(factor: Term, term: Term) -> Iterator[tuple[Term, Term]]:
    """factor·term as a sum of pairs (constant, term). max(a, b) and min(a, b) become (a + b ± |a - b|)/2."""
    constants = [part for part in parts("multiply", term) if not part.symbols]
    varying = [part for part in parts("multiply", term) if part.symbols]
    if term.op == "add":
        for part in term.args:
            yield from _summands(factor, part)
    elif constants and len(varying) == 1:
        yield from _summands(multiply(factor, *constants), varying[0])
    elif term.op in ("max", "min") and len(term.args) == 2:
        sign = ONE if term.op == "max" else MINUS_ONE
        distance = multiply(sign, call("abs", subtract(*term.args)))
        yield from _summands(multiply(factor, HALF), add(*term.args, distance))
    else:
        yield factor, term


def _line(term: Term, variables: Sequence[Term]) -> list[arb] | None:
    """Enclosures of a term's value at 0 and of its slopes over the whole cube, or None unless it is nearly linear."""
    program = taylor_program(term, variables, monomials(len(variables), (0, 1)))
    size = len(variables)
    at_zero, *_ = program(*[arb(0)] * size)
    _, *slopes = program(*[arb(0, 1)] * size)
    line = [at_zero, *slopes]
    if all(ball.is_finite() and ball.rad() < _NEAR for ball in line):
        return line
    return None


def _parallel(rows: np.ndarray, line: np.ndarray) -> Iterator[tuple[int, float]]:
    """The index of each row that is nearly a multiple of `line`, with that multiple."""
    multiples = rows @ line / (line @ line or 1)
    is_near = np.abs(rows - np.outer(multiples, line)).sum(axis=1) <= _NEAR * np.abs(rows).sum(axis=1)
    return ((int(unit), float(multiples[unit])) for unit in np.flatnonzero(is_near))
