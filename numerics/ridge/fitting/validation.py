"""A fit along a falling path of λ, with its error on rows that were held out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from derive.errors import InputError, quoted, unknown_name
from numerics.ridge.coefficients import onto_cube
from numerics.ridge.fitting.lasso import MAX_UNITS, Estimator, Lasso
from numerics.ridge.networks.network import Network, written
from numerics.support.arguments import whole_number
from numerics.support.float64 import Floats
from numerics.support.progress import report_progress, with_progress

MAX_ROWS, MAX_INPUTS, MAX_CELLS = 1_000_000, 10_000, 50_000_000

_FOLDS, _MOST_ROWS_FOR_FOLDS = 5, 5000
_FALL, _STEPS, _PATIENCE, _RISE = 0.75, 36, 2, 1.12
_ROUNDS, _LAST_ROUNDS = 2, 4
_CAVEAT = "The search for directions is local, so the optimum is not guaranteed."


def checked_estimator(activation: str, penalty: str, sparsity: int | None, screen: bool) -> Estimator:
    for kind, name, known in (("activation", activation, ("relu", "relu2")), ("penalty", penalty, ("l1", "l0"))):
        if name not in known:
            raise unknown_name(kind, name, known)
    return Estimator(
        activation,
        penalty,
        MAX_INPUTS if sparsity is None else whole_number("sparsity", sparsity, 1, 10**9),
        bool(screen),
    )


def check_size(rows: int, inputs: int) -> None:
    if rows > MAX_ROWS or inputs > MAX_INPUTS or rows * inputs > MAX_CELLS:
        limits = f"{MAX_ROWS:,} rows, {MAX_INPUTS:,} inputs and {MAX_CELLS:,} values"
        raise InputError(f"{rows:,} rows of {inputs:,} inputs are too many; a fit takes at most {limits}")


def fitted_network(
    points: Floats,
    responses: Floats,
    names: Sequence[str],
    response: str,
    estimator: Estimator,
    penalty: float | None,
    seed: int,
    note: str = "",
) -> Network:
    """With no `penalty`, that of the least held-out error is used."""
    check_size(*points.shape)
    if len(points) < 2:
        raise InputError("1 sample is too few to hold any out; give more rows")
    if penalty is not None and not (isinstance(penalty, int | float | np.number) and 0 < penalty < math.inf):
        raise InputError(f"lambda cannot be {quoted(penalty)}; use a positive number, or leave it to cross-validation")
    if not (np.abs(points).max() < 1e150 and np.abs(responses).max() < 1e150):
        raise InputError("the data have values beyond 1e150; rescale them")
    seed, domain, unit = whole_number("seed", seed, 0, 2**64 - 1), _box_round(points), float(responses.std()) or 1.0
    path, fit, inputs = _best_fit(
        onto_cube(points, domain), responses / unit, estimator, penalty and penalty / unit, seed
    )
    network, chosen, placing = fit.network(), path.chosen, sparse.eye_array(len(names), format="csr")[inputs]
    linear, inner = network.linear @ placing * unit, network.inner @ placing
    network = replace(network, constant=network.constant * unit, linear=linear, scale=network.scale * unit, inner=inner)
    network = replace(network, quadratic=sparse.csr_array((len(names),) * 2), domain=domain)
    steps = [
        {"lambda": at * unit, "error": error * unit**2, "stderr": spread * unit**2} for at, error, spread in path.steps
    ]
    weights = np.abs(network.linear) + network.scale * np.abs(network.outer) @ abs(network.inner)
    description = {
        "target": response,
        "variables": list(names),
        "activation": estimator.activation,
        "method": estimator.penalty,
        "seed": seed,
        "sparsity": None if estimator.sparsity == MAX_INPUTS else estimator.sparsity,
        **dict.fromkeys(("terms", "units"), len(network.outer)),
        "total_weight": network.total_weight,
        "inputs_used": [names[axis] for axis in np.argsort(-weights, kind="stable") if weights[axis]],
        "lambda": steps[chosen]["lambda"] if penalty is None else float(penalty),
        "cross_validated": penalty is None,
        "rows": len(points),
        "folds": len(path.folds),
        "screened": len(inputs) < len(names),
        "variance": float(responses.var()),
        "path": steps,
    }
    measured = {
        "status": "solved",
        "message": f"{_CAVEAT}{f' It stopped at the limit of {MAX_UNITS} units.' * fit.is_full} {note}".strip(),
        "held_out_error": written(steps[chosen]["error"], 3),
        "held_out_stderr": written(steps[chosen]["stderr"], 1),
    }
    return Network(description, network, measured.copy)


def _box_round(points: Floats) -> Floats:
    """An input that does not vary is put at the centre of its side."""
    lower, upper = points.min(axis=0), points.max(axis=0)
    margin = np.where(upper - lower > 1e-14 * np.abs(upper) + 1e-300, 0, np.abs(upper) + 1)
    return np.column_stack([lower - margin, upper + margin])


class _Step(NamedTuple):
    """A λ, its held-out error and that error's standard error."""

    penalty: float
    error: float
    stderr: float


Inputs = NDArray[np.intp]


class _Path:
    """Cross-validation along falling penalties. A fold is the rows that it holds out and the inputs that it may use."""

    def __init__(
        self, points: Floats, responses: Floats, estimator: Estimator, seed: int, folds: list[tuple[Inputs, Inputs]]
    ) -> None:
        self._points, self._responses, self._estimator, self._seed = points, responses, estimator, seed
        self.folds, self.steps, self.chosen = folds, list[_Step](), 0
        self.screened_folds = folds

    def lasso(self, inputs: Inputs, held_out: Inputs | list[int]) -> Lasso:
        points, responses = np.delete(self._points[:, inputs], held_out, 0), np.delete(self._responses, held_out)
        return Lasso(points, responses, self._estimator, self._seed)

    def validate(self, penalties: Floats, may_stop: bool) -> None:
        fits = [self.lasso(inputs, rows) for rows, inputs in self.folds]
        for number, penalty in enumerate(penalties.tolist()):
            report_progress("cross-validation", number, len(penalties))
            errors = []
            for fit, (rows, inputs) in zip(fits, self.folds, strict=True):
                for _ in range(_ROUNDS):
                    fit.improve(penalty)
                errors.append(fit.network().values(self._points[np.ix_(rows, inputs)]) - self._responses[rows])
            squares = np.concatenate(errors) ** 2
            self.steps.append(
                step := _Step(penalty, float(squares.mean()), float(squares.std() / math.sqrt(len(squares))))
            )
            if step.error <= self.error or not may_stop:
                self.chosen, screens = number, (fit.telling_inputs(step.error) for fit in fits)
                self.screened_folds = [
                    (rows, inputs[kept]) for (rows, inputs), kept in zip(self.folds, screens, strict=True)
                ]
            # The error can stand still between the linear part and the first units that count.
            is_past = number - self.chosen >= (_PATIENCE if step.error > _RISE * self.error else 3 * _PATIENCE)
            if may_stop and (is_past or any(fit.is_full for fit in fits)):
                break
        report_progress("cross-validation", len(penalties), len(penalties))

    @property
    def error(self) -> float:
        return self.steps[self.chosen].error

    def fit_to_all_rows(self, inputs: Inputs) -> Lasso:
        fit, penalties = self.lasso(inputs, []), [step.penalty for step in self.steps[: self.chosen + 1]]
        for penalty in with_progress(
            "fitting all rows", [*np.repeat(penalties, _ROUNDS), *penalties[-1:] * _LAST_ROUNDS]
        ):
            fit.improve(penalty)
        return fit


def _best_fit(
    points: Floats, responses: Floats, estimator: Estimator, penalty: float | None, seed: int
) -> tuple[_Path, Lasso, Inputs]:
    """Each fold screens the inputs by itself, so the held-out error says whether that helps."""
    parts = np.array_split(np.random.default_rng(seed).permutation(len(points)), min(_FOLDS, len(points)))
    inputs, new_path = np.arange(points.shape[1]), partial(_Path, points, responses, estimator, seed)
    path = new_path([(rows, inputs) for rows in (parts if len(points) <= _MOST_ROWS_FOR_FOLDS else parts[:1])])
    first = path.lasso(inputs, []).largest_penalty() or 1.0
    if penalty is not None:
        length = int(np.clip(math.log(penalty / first) / math.log(_FALL) + 2, 1, 2 * _STEPS))
        path.validate(np.geomspace(penalty, max(first, penalty), length)[::-1], may_stop=False)
        return path, path.fit_to_all_rows(inputs), inputs
    path.validate(penalties := first * _FALL ** np.arange(_STEPS), may_stop=True)
    fit = path.fit_to_all_rows(inputs)
    if estimator.screens and len(kept := fit.telling_inputs(path.error)) < len(inputs):
        screened = new_path(path.screened_folds)
        screened.validate(penalties[path.chosen // 2 :], may_stop=True)
        if screened.error < path.error:
            return screened, screened.fit_to_all_rows(kept), kept
    return path, fit, inputs
