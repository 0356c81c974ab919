"""The losses of `derive.barron.losses`, on arrays."""

from functools import cache
from typing import NamedTuple

import numpy as np

from derive.barron import losses
from numerics.compiler.emission import Program
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.support.float64 import Floats


class Loss(NamedTuple):
    """`threshold` is Huber's, and the other losses ignore it."""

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

    def _derivative(self, order: int, scores: Floats, responses: Floats) -> Floats:
        with np.errstate(all="ignore"):  # every branch of a formula is evaluated
            (result,) = _compiled(self.name, order)(scores, responses, np.float64(self.threshold))
        return np.asarray(np.zeros(len(responses)) + result)


@cache
def _compiled(name: str, order: int) -> Program:
    formula = losses.with_derivatives(name)[order]
    return compile_expressions([formula], [losses.score, losses.response, losses.threshold], Backend.NUMPY)
