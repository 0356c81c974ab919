"""A model that has a `method` in place of equations, one point at a time in float64."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from sympy import Symbol

from derive.classes.problem import Classes
from derive.model import Model
from derive.posterior.landscape import Direct, Landscape
from numerics.evaluation.programs import Backend
from numerics.posterior.means import COARSE, FINE, Means
from numerics.posterior.roots import Roots
from numerics.solvers.coordinates import Precision
from numerics.solvers.system import System
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled


class Found(NamedTuple):
    """The phase's position, and the outputs with their errors. One that is tiny has a power of ten beside it."""

    phase: int
    values: Floats
    errors: Floats
    powers: Floats

    def in_float64(self) -> tuple[int, Floats, Floats]:
        scale = 10.0**self.powers
        return self.phase, self.values * scale, self.errors * scale + 1e-305 * (self.powers != 0)


@lru_cache(maxsize=64)
def _conditions(model: Model) -> System:
    return System(replace(model, outputs={}, method=None), Precision.FIXED)


def _checked(model: Model, point: Sequence[float]) -> dict[Symbol, float]:
    if model.typed.conditions and _conditions(model).requirements(Backend.NUMPY)(*map(np.float64, point))[-1] > 0:
        raise Unsettled("a part of the model does not exist here; look for a division by 0 or a negative root")
    if not all(value == 0 or 1e-30 < abs(value) < 1e30 for value in point):
        raise Unsettled(f"{model.name} is solved in float64; keep the parameters between 1e-30 and 1e30")
    return {parameter.symbol: value for parameter, value in zip(model.parameters, point, strict=True)}


def roots_at(model: Model, point: Sequence[float]) -> Roots:
    assert isinstance(model.method, Landscape)
    return Roots(model.method, _checked(model, point))


@lru_cache(maxsize=1024)
def found_at(model: Model, point: tuple[float, ...]) -> Found:
    phase, method = 0, model.method
    outputs: Mapping[str, tuple[float, ...]]
    with np.errstate(all="ignore"):
        if isinstance(method, Landscape):
            roots = roots_at(model, point)
            phase, outputs = int(roots.choice.is_hard), roots.evaluate(method.outputs(roots.choice))
        elif isinstance(method, Direct):
            fine, coarse = (Means(_checked(model, point), degree=degree) for degree in (FINE, COARSE))
            found = {name: (*fine(formula), coarse(formula)[0]) for name, formula in method.outputs.items()}
            outputs = {name: (x[0], error[0] + abs(x[0] - other[0])) for name, (x, error, other) in found.items()}
        else:
            from numerics.classes.outputs import class_outputs

            assert isinstance(method, Classes)
            outputs = class_outputs(method, _checked(model, point))
    values, errors, powers = np.array([(*outputs[name], 0)[:3] for name in model.outputs], dtype=float).T
    return Found(phase, values, np.where(np.isfinite(values), errors, np.nan), powers)
