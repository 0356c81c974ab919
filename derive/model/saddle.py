"""The conditions for a local optimum of a min-max problem.

A model file may give an objective to minimise over some unknowns and maximise over others. Its `gradient` becomes the
model's equations. A root of those could be any stationary point, so the `curvatures` become requirements that the root
must meet: the second-order test for a minimum of a maximum.
"""

from collections.abc import Mapping, Sequence

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.tidy import tidy
from derive.formulas.trees import sealed

# The curvature ε given to a Lagrange multiplier (see `curvatures`). Its size is a choice and not a derived bound: it is
# small, so that the penalty that it stands for is steep.
_SLIGHT = sp.Rational(1, 10**9)


def derivative(formula: Expr, variable: Symbol) -> Expr:
    """A formula's derivative away from its kinks and jumps.

    A step is written as a `Piecewise`, so that compiled interval code refuses to differentiate it on the kink itself.
    Irrational constants are `sealed`, so that SymPy does not decide their signs in floating point.
    """
    slope = sealed(formula, sparing_plain=True).diff(variable)
    slope = slope.replace(sp.Heaviside, lambda x, *_: sp.Piecewise((1, sealed(x) > 0), (0, True)))
    return slope.replace(sp.DiracDelta, lambda *_: sp.S.Zero)


def gradient(objective: Expr, unknowns: Sequence[Symbol]) -> dict[Symbol, Expr]:
    return {unknown: tidy(derivative(objective, unknown)) for unknown in unknowns}


def curvatures(slopes: Mapping[Symbol, Expr], falling: Sequence[Symbol], rising: Sequence[Symbol]) -> tuple[Expr, ...]:
    """Formulas that are all positive where a stationary point is a strict local minimum of a local maximum.

    `slopes` is the gradient. The objective is minimised over the unknowns in `falling`, and maximised over `rising`.

    Order the Hessian with the r maximisers first, and let H_k be its leading k × k block. The formulas are (-1)^min(k,
    r)·det H_k. For min over x of max over y of f, they are -f_yy and f_xy² - f_xx·f_yy.

    Papers often maximise over a Lagrange multiplier y, in a term y·g(x) that has no curvature in y. It is tested as if
    the term were y·g(x) - ε·y²/2, whose maximum over y is the steep penalty g(x)²/(2ε). A point that passes the test
    with that penalty is also a local minimum under the constraint g(x) = 0.
    """
    order = [*rising, *falling]
    hessian = sp.Matrix([[derivative(slopes[a], b) for b in order] for a in order])
    for index in range(len(rising)):
        if hessian[index, : len(rising)].is_zero_matrix:
            hessian[index, index] = -_SLIGHT
    # The determinants are taken of symbols, which is far quicker than of the entries themselves.
    masks = {entry: sp.Dummy() for entry in hessian if entry != 0}
    masked = hessian.applyfunc(lambda entry: masks.get(entry, entry))
    unmask = {mask: entry for entry, mask in masks.items()}
    minors = []
    for size in range(1, len(order) + 1):
        # Each maximiser among the leading rows brings one negative eigenvalue.
        sign = (-1) ** min(size, len(rising))
        minor = sign * masked[:size, :size].det(method="berkowitz")
        minors.append(minor.xreplace(unmask))
    return tuple(minors)
