"""Means over finite fits, beside the limit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mpmath import mpf
from sympy import Expr

from numerics.results.solution import JSON_VERSION, AsJson, Status, json_number, json_parameters, look_up
from numerics.support.decimals import mean_with_error


@dataclass(frozen=True)
class Estimate:
    """The limit, and the mean over the trials with its standard error. What is undefined is nan."""

    theory: mpf
    mean: float
    stderr: float


@dataclass(frozen=True)
class Simulation(AsJson):
    """`fitted` of the `trials` data sets had a fit, and `values` averages over those.

    `status` is the limit's, or undecided if the fits failed. Unless it is solved, there are no values.
    """

    model: str
    parameters: Mapping[str, Expr]
    status: Status
    digits: int
    features: int
    trials: int
    seed: int
    fitted: int = 0
    message: str = ""
    values: Mapping[str, Estimate] = field(default_factory=dict)
    shares: Mapping[str, float] = field(default_factory=dict)
    """Of the trials that were recovered, collapsed, separable or feasible, if the model has such a phase."""

    def __getitem__(self, name: str) -> Estimate:
        if not self.values:
            raise KeyError(f"there are no simulated values: {self.message}")
        estimate: Estimate = look_up(self.values, name)
        return estimate

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        return {
            "version": JSON_VERSION,
            "model": self.model,
            **json_parameters(self.parameters, self.digits),
            "status": str(self.status),
            "message": self.message,
            "values": {name: self._written(estimate) for name, estimate in self.values.items()},
            **{name: getattr(self, name) for name in ("features", "trials", "fitted", "seed")},
            "shares": {name: f"{share:.4g}" for name, share in self.shares.items()},
        }

    def _written(self, estimate: Estimate) -> dict[str, str | None]:
        mean, stderr = (None if t == "nan" else t for t in mean_with_error(estimate.mean, estimate.stderr, 3))
        return {"theory": json_number(estimate.theory, self.digits), "mean": mean, "stderr": stderr}
