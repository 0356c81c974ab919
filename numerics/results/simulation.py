"""`Simulation`, the result of `numerics.simulate`: averages over fits to finite data, beside the theory's limit.

A trial draws one data set and fits the estimator to it. `numerics/simulation` runs the trials; this module holds what
they measured, and writes it as a table or as JSON.
"""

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

_JSON_ERROR_DIGITS = 3  # significant digits of a standard error


@dataclass(frozen=True)
class Estimate:
    """One output's limit in theory, and its mean over the trials with the standard error. What is undefined is nan."""

    theory: mpf
    mean: float
    stderr: float


@dataclass(frozen=True)
class Simulation(AsJson, Tabular):
    """A model's outputs, measured on `trials` random data sets with `features` features each.

    `fitted` of the data sets had a fit, and `values` averages over those. `simulation[name]` is an output's `Estimate`.
    `status` is that of the theory's solution, or undecided if the fits failed. Unless it is solved, there are no
    values.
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
    """The share of the trials with each property that marks one of the model's phases.

    A trial is "recovered" if its fit equals the true weights, and "collapsed" if the fitted weights are zero. It is
    "separable" if a hyperplane divides its classes, and "feasible" if some fit meets the constraints.
    """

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
        """A table with a row for each output: the limit, the simulated mean and its standard error."""
        notes = [
            title_of(self.model, self.parameters, self.digits),
            f"{self.trials} trials with {self.features} features, seed {self.seed}",
        ]
        if self.message:
            notes.append(self.message)
        notes += [f"Share of the trials that were {name}: {share:.3g}" for name, share in self.shares.items()]
        rows = []
        for name, estimate in self.values.items():
            theory = Cell.or_undefined(json_number(estimate.theory, self.digits))
            if math.isnan(estimate.mean):
                rows.append((Cell.words(name), theory, UNDEFINED, UNDEFINED))
            else:
                mean, stderr = mean_with_error(estimate.mean, estimate.stderr)
                rows.append((Cell.words(name), theory, Cell(mean), Cell(stderr)))
        headers = plain_headers("output", "theory", "mean", "stderr")
        return TableLayout(headers, tuple(rows), tuple(notes), subject=self.model)

    def _written(self, estimate: Estimate) -> dict[str, str | None]:
        """An estimate's JSON object, in which what is undefined is None."""
        mean, stderr = mean_with_error(estimate.mean, estimate.stderr, _JSON_ERROR_DIGITS)
        return {
            "theory": json_number(estimate.theory, self.digits),
            "mean": None if mean == "nan" else mean,
            "stderr": None if stderr == "nan" else stderr,
        }
