"""Means over finite fits, beside the limit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mpmath import mpf
from sympy import Expr

from numerics.results.display import Tabular
from numerics.results.layout import UNDEFINED, Cell, TableLayout, plain_headers
from numerics.results.solution import JSON_VERSION, AsJson, Status, json_number, json_parameters, look_up, title_of
from numerics.support.decimals import mean_with_error


@dataclass(frozen=True)
class Estimate:
    """The limit, and the mean over the trials with its standard error. What is undefined is nan."""

    theory: mpf
    mean: float
    stderr: float


@dataclass(frozen=True)
class Simulation(AsJson, Tabular):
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

    def layout(self) -> TableLayout:
        notes = (
            title_of(self.model, self.parameters, self.digits),
            f"{self.trials} trials with {self.features} features, seed {self.seed}",
            *filter(None, [self.message]),
            *(f"Share of the trials that were {name}: {share:.3g}" for name, share in self.shares.items()),
        )
        rows = []
        for name, estimate in self.values.items():
            theory, measured = (
                json_number(estimate.theory, self.digits),
                mean_with_error(estimate.mean, estimate.stderr),
            )
            texts = (theory, *((None, None) if math.isnan(estimate.mean) else measured))
            rows.append((Cell.words(name), *(UNDEFINED if text is None else Cell(text) for text in texts)))
        return TableLayout(plain_headers("output", "theory", "mean", "stderr"), tuple(rows), notes, subject=self.model)

    def _written(self, estimate: Estimate) -> dict[str, str | None]:
        mean, stderr = (None if t == "nan" else t for t in mean_with_error(estimate.mean, estimate.stderr, 3))
        return {"theory": json_number(estimate.theory, self.digits), "mean": mean, "stderr": stderr}
