"""The losses with which a network is fitted to data, as formulas in its score and the response.

The command `derive fit` fits a network with one hidden layer, f(x) = constant + Σ b·activation(a·x - t), by minimising
its mean loss plus a penalty on the coefficients b. The score is f(x) for one row of data. `numerics.ridge.fitting`
compiles each loss with its first two derivatives, which it needs to fit the b. The losses are SymPy formulas so that
those derivatives follow by differentiation, and cannot disagree with them.
"""

import sympy as sp
from sympy import Expr

from derive.formulas.special import softplus

score = sp.Symbol("score", real=True)
response = sp.Symbol("response", real=True)
threshold = sp.Symbol("threshold", positive=True)

_residual = score - response

LOSSES: dict[str, Expr] = {
    "squared": _residual**2,
    # Twice Huber's (1964) function, so that it is the squared loss for residuals within the threshold.
    "huber": sp.Piecewise(
        (2 * threshold * _residual - threshold**2, _residual > threshold),
        (-2 * threshold * _residual - threshold**2, _residual < -threshold),
        (_residual**2, True),
    ),
    # The response is 0 or 1, and the score is the log-odds of 1.
    "logistic": softplus((1 - 2 * response) * score),
}


def with_derivatives(name: str) -> tuple[Expr, Expr, Expr]:
    """The loss of that name, and its first and second derivatives in the score."""
    slope = LOSSES[name].diff(score)
    return LOSSES[name], slope, slope.diff(score)
