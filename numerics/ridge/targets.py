"""A target formula in float64: its values at many points, and its Taylor polynomial at 0.

The target is the function f that a user wants approximated on the cube [-1, 1]^d by a network: a polynomial plus a
weighted sum of units max(0, a·x - t)^k, with t ≥ 0. A unit with t > 0 is zero near the origin, so the polynomial is f's
Taylor polynomial of the degree k (`power`), and the units approximate the rest. The values of f serve to measure the
network's error.

A symmetric target treats all coordinates alike, through sum(...) or prod(...) over x[i]. It is never expanded
coordinate by coordinate ("written out"), so its dimension may be very large. `target.named` has the coordinates x1, x2,
... up to the last that the formula names.
"""

from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp
from flint import arb
from scipy import sparse
from sympy import Expr, Symbol

from derive.barron.target import OverCoordinates, Target, entry
from derive.errors import InputError
from derive.formulas.trees import term_of
from derive.terms.precision import working_precision
from derive.terms.term import Term
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.ridge.coefficients import MAX_ENTRIES, Polynomial
from numerics.ridge.monomials import Monomial, monomials
from numerics.ridge.sup_norm.taylor_models import taylor_program
from numerics.support.float64 import Floats


def target_function(target: Target) -> Callable[[Floats], Floats]:
    """A NumPy function from rows of points to the target's values.

    Each sum(...) or prod(...) is evaluated first, and the outer formula takes their totals. For exp(-sum(x[i]^2)), the
    "body" x[i]^2 is evaluated on the whole array and summed along each row, and exp(-total) is then applied.
    """
    if not target.is_symmetric:
        target = target.written_out()
    combined = sorted(target.expression.atoms(OverCoordinates), key=str)
    totals = [sp.Dummy() for _ in combined]
    bodies = compile_expressions([part.args[0] for part in combined], [entry], Backend.NUMPY)
    outer = target.expression.xreplace(dict(zip(combined, totals, strict=True)))
    formula = compile_expressions([outer], [*totals, *target.named], Backend.NUMPY)

    def values(points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            reduced = []
            for part, body in zip(combined, bodies(points), strict=True):
                combine = np.sum if part.combine is sp.Add else np.prod
                reduced.append(combine(np.broadcast_to(body, points.shape), axis=1))
            (found,) = formula(*reduced, *points.T[: len(target.named)])
            return np.asarray(found + np.zeros(len(points)))  # a constant formula gives only one number

    return values


def as_term(expression: Expr, variables: Sequence[Symbol]) -> tuple[Term, list[Term]]:
    """A formula and its variables as `Term`s, the form without SymPy that `taylor_program` compiles."""
    return term_of(expression), list(map(term_of, variables))


def taylor_part(target: Target, power: int) -> Polynomial:
    """The target's Taylor polynomial of degree `power` at 0, from coefficients enclosed by interval arithmetic."""
    dimension = int(target.dimension)
    if target.is_symmetric:  # all coordinates are alike, so x1 and x2 show every coefficient, with the others at 0
        variables = tuple(sp.symbols("x1:3", real=True))[:dimension]
        expression = target.restricted(variables)
    else:
        target = target.written_out()
        variables = target.named
        expression = target.expression
    wanted = monomials(len(variables), range(power + 1))
    with working_precision(256):
        balls = taylor_program(*as_term(expression, variables), wanted)(*[arb(0)] * len(variables))
    if not all(ball.is_finite() for ball in balls):
        raise InputError(f"{target} has no value or slope at 0 as it is written; write it without the singularity")
    # Each coefficient is an interval (an Arb ball). One that contains 0 is taken as exactly 0.
    found = {axes: 0.0 if ball.contains(0) else float(ball) for axes, ball in zip(wanted, balls, strict=True)}
    if target.is_symmetric:
        return Polynomial(found[()], np.full(dimension, found.get((0,), 0.0)), _symmetric_matrix(found, dimension))
    return Polynomial.of(found.values(), len(variables), power).along(sparse.eye_array(len(variables), dimension))


def _symmetric_matrix(found: dict[Monomial, float], dimension: int) -> sparse.csr_array:
    """The matrix of a symmetric target's quadratic part, from the Taylor coefficients of x1² and x1·x2."""
    diagonal = found.get((0, 0), 0.0)
    across = found.get((0, 1), 0.0) / 2
    if across and dimension**2 > MAX_ENTRIES:
        raise InputError(f"the quadratic part would have {dimension**2:,} entries; use --activation relu")
    if across:
        matrix = np.where(np.eye(dimension, dtype=bool), diagonal, across)
    else:
        matrix = sparse.eye_array(dimension) * diagonal
    result = sparse.csr_array(matrix)
    result.eliminate_zeros()
    return result
