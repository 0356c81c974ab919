"""The options for fitting a network to data, checked in one place for `fit` and the scikit-learn estimators.

The network is a polynomial plus Σ b·activation(a·x - t), where the `activation` is the ReLU or its square. The fit
minimises the mean `loss` plus `lambda_` times the `penalty`, which is Σ|b| for "l1" and Σ|b|·‖a‖₀ for "l0". The other
options are these:

- `sparsity` is the most inputs that a unit may use;
- `screen` fits again without the inputs that only follow noise, if that lowers the held-out error;
- `maps` passes each input that is skewed or has far values through a monotone map;
- `threshold` is the residual at which the Huber loss turns linear;
- `seed` decides the folds of the cross-validation and the search for units.
"""

import math
import numbers
from dataclasses import dataclass
from typing import Any

from derive.barron.losses import LOSSES
from derive.errors import InputError, quoted, unknown_name
from numerics.support.arguments import whole_number


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `fit` that do not concern the table. `lambda_` and `threshold` are None if left to the data."""

    activation: str
    penalty: str
    lambda_: float | None
    sparsity: int | None
    screen: bool
    maps: bool
    loss: str
    threshold: float | None
    seed: int

    def __post_init__(self) -> None:
        choices = {"activation": ("relu", "relu2"), "penalty": ("l1", "l0"), "loss": tuple(LOSSES)}
        for kind, known in choices.items():
            if getattr(self, kind) not in known:
                raise unknown_name(kind, getattr(self, kind), known)
        if self.sparsity is not None:
            whole_number("sparsity", self.sparsity, 1, 10**9)
        whole_number("seed", self.seed, 0, 2**64 - 1)
        _check_positive("lambda", self.lambda_, "cross-validation")
        _check_positive("the threshold", self.threshold, "the residuals")
        if self.threshold is not None and self.loss != "huber":
            raise InputError("the threshold belongs to the Huber loss; choose that loss, or leave the threshold out")


def _check_positive(name: str, value: Any, chooser: str) -> None:
    """Raise unless the value is None or a positive number. `chooser` names what picks it if it is None."""
    if value is not None and not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} cannot be {quoted(value)}; use a positive number, or leave it to {chooser}")
