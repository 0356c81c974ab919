"""A formula's values, and its Taylor polynomial at 0."""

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
    """From points as rows to values. A symmetric target is not written out."""
    if not target.is_symmetric:
        target = target.written_out()
    combined = sorted(target.expression.atoms(OverCoordinates), key=str)
    totals = [sp.Dummy() for _ in combined]
    bodies = compile_expressions([part.args[0] for part in combined], [entry], Backend.NUMPY)
    outer = target.expression.xreplace(dict(zip(combined, totals, strict=True)))
    formula = compile_expressions([outer], [*totals, *target.named], Backend.NUMPY)

    def values(points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            reduced = (
                (np.sum if part.combine is sp.Add else np.prod)(np.broadcast_to(body, points.shape), axis=1)
                for part, body in zip(combined, bodies(points), strict=True)
            )
            return np.asarray(formula(*reduced, *points.T[: len(target.named)])[0] + np.zeros(len(points)))

    return values


def as_term(expression: Expr, variables: Sequence[Symbol]) -> tuple[Term, list[Term]]:
    return term_of(expression), list(map(term_of, variables))


def taylor_part(target: Target, power: int) -> Polynomial:
    """The Taylor polynomial of that degree at 0."""
    dimension = int(target.dimension)
    if target.is_symmetric:  # two coordinates show every coefficient
        variables = tuple(sp.symbols("x1:3", real=True))[:dimension]
        expression = target.restricted(variables)
    else:
        target = target.written_out()
        variables, expression = target.named, target.expression
    wanted = monomials(len(variables), range(power + 1))
    with working_precision(256):
        balls = taylor_program(*as_term(expression, variables), wanted)(*[arb(0)] * len(variables))
    if not all(ball.is_finite() for ball in balls):
        raise InputError(f"{target} has no value or slope at 0 as it is written; write it without the singularity")
    found = {axes: 0.0 if ball.contains(0) else float(ball) for axes, ball in zip(wanted, balls, strict=True)}
    if target.is_symmetric:
        return Polynomial(found[()], np.full(dimension, found.get((0,), 0.0)), _symmetric_matrix(found, dimension))
    return Polynomial.of(found.values(), len(variables), power).along(sparse.eye_array(len(variables), dimension))


def _symmetric_matrix(found: dict[Monomial, float], dimension: int) -> sparse.csr_array:
    diagonal, across = found.get((0, 0), 0.0), found.get((0, 1), 0.0) / 2
    if across and dimension**2 > MAX_ENTRIES:
        raise InputError(f"the quadratic part would have {dimension**2:,} entries; use --activation relu")
    matrix = (
        np.where(np.eye(dimension, dtype=bool), diagonal, across) if across else sparse.eye_array(dimension) * diagonal
    )
    result = sparse.csr_array(matrix)
    result.eliminate_zeros()
    return result
