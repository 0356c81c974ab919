"""The squared, Huber and logistic losses of a network's fit, with their first two derivatives, on arrays.

The command `fit` fits a network with one hidden layer to data, by minimising a penalised mean loss. A loss compares a
score, the network's output for one row, with that row's response y. With the residual r = score - y, the losses are

    squared     r²
    huber       r² for |r| ≤ threshold, and 2·threshold·|r| - threshold² beyond
    logistic    log(1 + exp((1 - 2y)·score)), for y = 0 or 1

The formulas are in `derive.barron.losses`, and are differentiated and compiled here on first use. Newton's method for
the network's weights needs the slopes and curvatures, which are the derivatives in the score.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from derive.barron import losses
from numerics.compiler.emission import Program
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.support.float64 import Floats


class FitLoss(NamedTuple):
    """The loss of that name. `threshold` is the residual at which Huber's turns linear, and the others ignore it."""

    name: str
    threshold: float = 1.0

    @property
    def is_quadratic(self) -> bool:
        return self.name == "squared"

    def values(self, scores: Floats, responses: Floats) -> Floats:
        return self._derivative(0, scores, responses)

    def slopes(self, scores: Floats, responses: Floats) -> Floats:
        return self._derivative(1, scores, responses)

    def curvatures(self, scores: Floats, responses: Floats) -> Floats:
        return self._derivative(2, scores, responses)

    def nearness(self, scores: Floats, responses: Floats) -> Floats | float:
        """Each row's factor on the damping that Newton's method adds to the curvature.

        It is 1, except under Huber's loss, where it falls as 1/|residual| beyond ten thresholds. With the full damping,
        a far row would need a step for every few thresholds of its residual.
        """
        if self.name != "huber":
            return 1.0
        return np.asarray(1 / np.maximum(np.abs(scores - responses) / (10 * self.threshold), 1))

    def _derivative(self, order: int, scores: Floats, responses: Floats) -> Floats:
        with np.errstate(all="ignore"):  # every branch of a formula is evaluated
            (result,) = _compiled(self.name, order)(scores, responses, np.float64(self.threshold))
        return np.asarray(np.zeros(len(responses)) + result)


@cache
def _compiled(name: str, order: int) -> Program:
    formula = losses.with_derivatives(name)[order]
    return compile_expressions([formula], [losses.score, losses.response, losses.threshold], Backend.NUMPY)
