"""Fitting a penalised network to rows of numbers, from start to finish, for `fit` and the scikit-learn estimators.

The network has one hidden layer, and is a nonparametric regression function or classifier. It is to minimise

    mean loss(f(x), y) + λ·Σ cost·|b|,   where f(x) = constant + Σ b·activation(a·x - t).

Each term of that sum is a *unit*, with ‖a‖₁ = 1, and f(x) is a row's *score*. A unit's cost is 1 under the ℓ1 penalty,
and the number of inputs that it uses under the ℓ0 penalty. The loss is the squared, Huber's or the logistic. Unless λ
is given, cross-validation chooses it from a falling sequence, the `path`. To *screen* is to try a second path without
the inputs that only follow noise.

The units need inputs in the cube [-1, 1]^d, so each input first goes through a monotone *map*: a scaling, or a curve
such as a logarithm that spreads out skewed values. `fitted_network` merges equal rows and makes the folds, divides the
response by its scale, and chooses those maps. It then runs the cross-validated fit (`best_fit`), and scales the result
back. The `Network` that it returns records how it was made, its held-out error, and notes for the user.

A sample's `weights` are those of its rows in the mean loss. The network's coefficients b are called outer weights, and
`sizes` has their absolute values. A deviation is a standard deviation, or a robust estimate of one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from derive.errors import InputError
from derive.wording import counted
from numerics.data.limits import MAX_INPUTS, check_size
from numerics.data.spelling import listed
from numerics.data.variables import Column, column_weights, variable_names
from numerics.ridge.coefficients import Coefficients
from numerics.ridge.fitting.candidate_maps import CandidateMap
from numerics.ridge.fitting.lasso import MAX_UNITS, FitSettings
from numerics.ridge.fitting.losses import FitLoss
from numerics.ridge.fitting.map_choice import (
    assembled,
    choose_maps,
    has_lone_far_value,
    kept_rows,
    second_thoughts,
    without_slips,
)
from numerics.ridge.fitting.options import Options
from numerics.ridge.fitting.outer_weights import OuterWeights
from numerics.ridge.fitting.sample import (
    Fold,
    Indices,
    Split,
    WeightedRows,
    deviation,
    merged,
    random_splits,
    robust_deviation,
)
from numerics.ridge.fitting.validation import Fitted, HeldOut, best_fit
from numerics.ridge.maps import Maps, is_outside
from numerics.ridge.networks.network import Network
from numerics.ridge.networks.record import CAVEAT, written
from numerics.support.float64 import Floats

_HUBER = 1.345
"""Huber's threshold in deviations of the noise. It keeps 95% of the efficiency of least squares under normal noise."""
_LEAST_THRESHOLD = 0.02
"""The least threshold of Huber's loss, in robust deviations of the response."""
_FAR_RESIDUAL = 6.0
"""Under Huber's loss, a residual of so many robust deviations of the response has no say in the choice of maps."""
_MOST_ROWS_FOR_ONE_THREAD = 20_000


class _Attempt(NamedTuple):
    """A fit under one choice of maps. The `sample` has its inputs mapped and its response divided by its scale."""

    domain: Floats
    maps: Maps
    sample: WeightedRows
    settings: FitSettings
    fit: Fitted

    @property
    def held_out_rows(self) -> Indices:
        """The index of each held-out row, fold by fold."""
        return np.concatenate([np.flatnonzero(fold.held_out) for fold in self.fit.path.folds])

    @property
    def losses(self) -> Floats:
        """The weighted loss of each held-out row, fold by fold."""
        held_out = self.fit.path.held_out
        return held_out.weights * self.settings.loss.values(held_out.scores, held_out.responses)


def fitted_network(
    sample: WeightedRows,
    columns: Sequence[Column],
    response: str,
    options: Options,
    *,
    splits: Sequence[Split] | None = None,
    record: Mapping[str, Any] | None = None,
    notes: Sequence[str] = (),
) -> Network:
    """The network fitted to the sample, whose inputs come from `columns` and whose response has that name.

    For the logistic loss the responses are 0 and 1. `splits` replaces the random folds. `record` and `notes` are stored
    with the network.
    """
    _check(sample, options.loss)
    rows = int(np.count_nonzero(sample.weights))
    is_weighted = bool(np.ptp(sample.weights[sample.weights > 0]))
    if splits is None:
        splits = random_splits(sample, options.seed, by_class=options.loss == "logistic")
    all_points = sample.points[sample.weights > 0]
    sample, folds = merged(sample, splits)
    if not folds:
        raise InputError("no fold has weight both in its rows to fit and in those held out; choose other folds")
    scale = _response_scale(sample, options.loss)
    # On small matrices more threads only wait for each other.
    threads = 1 if rows <= _MOST_ROWS_FOR_ONE_THREAD else None
    with threadpool_limits(threads, user_api="blas"):
        domain, maps, scaled, settings, fit = _best_attempt(sample, all_points, folds, options, scale)
    state = fit.state._replace(sizes=fit.state.sizes * scale, constant=fit.state.constant * scale)
    network = replace(state.network(), domain=domain, maps=maps)
    # These are not the rows' weights: they measure how much the network uses each column.
    weights = column_weights(columns, network.input_weights())
    notes = [*notes, *_notes_on_maps(all_points, network, columns), *_warnings(scaled, fit, options.loss)]
    if not scaled.weights.all():
        spared = counted(int(np.count_nonzero(has_lone_far_value(all_points, domain, all_points))), "row")
        notes.append(f"No weight in the fit or in its errors, for a lone far value: {spared}.")
    description = {
        "target": response,
        "variables": variable_names(columns),
        "columns": [column.to_dict() for column in columns],
        "activation": options.activation,
        "method": options.penalty,
        "loss": options.loss,
        "threshold": settings.loss.threshold * scale if options.loss == "huber" else None,
        "seed": int(options.seed),
        "sparsity": None if options.sparsity is None else int(options.sparsity),
        "terms": len(network.outer),
        "units": len(network.outer),
        "total_weight": network.total_weight,
        "inputs_used": [columns[k].name for k in np.argsort(-weights, kind="stable") if weights[k]],
        "lambda": float(options.lambda_ or fit.path.best.penalty * scale),
        "cross_validated": options.lambda_ is None,
        "rows": rows,
        "weighted": is_weighted,
        "folds": len(folds),
        "screened": fit.is_screened,
        "variance": deviation(sample.responses, scaled.weights) ** 2,
        "constant_error": _constant_error(scaled, settings.loss) * scale**2,
        "path": [
            {"lambda": step.penalty * scale, "error": step.error * scale**2, "stderr": step.stderr * scale**2}
            for step in fit.path.steps
        ],
        **(record or {}),
        "notes": notes,
    }
    return Network(description, network, _measurements(fit, scale, options.loss, notes).copy)


def _best_attempt(
    sample: WeightedRows, table: Floats, folds: Sequence[Fold], options: Options, scale: float
) -> _Attempt:
    """The fit under the chosen maps, or under others if there is reason to try those and they win.

    The `table` has the inputs of all the rows, of which the `sample` has merged the equal ones.
    """
    sample = sample._replace(responses=sample.responses / scale)
    penalty = None if options.lambda_ is None else options.lambda_ / scale
    far = _FAR_RESIDUAL if options.loss == "huber" else np.inf

    def attempt(chosen: Sequence[CandidateMap], settings: FitSettings | None = None) -> _Attempt:
        domain, maps = assembled(chosen)
        is_kept = kept_rows(sample, domain, table)
        if not all(fold.fitted[is_kept].any() and fold.held_out[is_kept].any() for fold in folds):
            is_kept[:] = True  # some fold of the user's own has no other row
        mapped = sample._replace(points=maps.apply(sample.points, domain), weights=sample.weights * is_kept)
        own_folds = [fold._replace(fitted=fold.fitted * is_kept, held_out=fold.held_out * is_kept) for fold in folds]
        settings = settings or _settings(mapped, own_folds, options, scale)
        return _Attempt(domain, maps, mapped, settings, best_fit(mapped, own_folds, settings, penalty, options.seed))

    chosen = choose_maps(sample, may_bend=options.maps, far=far)
    first = attempt(chosen)
    others = second_thoughts(sample, chosen, first.held_out_rows, first.losses) if options.maps else []
    # The further fits keep the first one's loss, and all are compared on the rows to which they all give weight.
    attempts = [first, *(attempt(other, first.settings) for other in others)]
    is_shared = np.all([each.sample.weights > 0 for each in attempts], axis=0)
    return min(attempts, key=lambda each: without_slips(each.losses[is_shared[each.held_out_rows]]).sum())


def _measurements(fit: Fitted, scale: float, loss: str, notes: Sequence[str]) -> dict[str, str]:
    """The measured entries of the network's file, with the errors in the response's own units."""
    measured = {
        "status": "solved",
        "message": " ".join([CAVEAT, *notes]),
        "held_out_error": written(fit.path.best.error * scale**2, 3),
        "held_out_stderr": written(fit.path.best.stderr * scale**2, 1),
    }
    if loss == "logistic":
        measured["held_out_misclassified"] = written(_misclassified(fit.path.held_out), 2)
    return measured


def _check(sample: WeightedRows, loss: str) -> None:
    check_size(*sample.points.shape)
    if (sample.weights < 0).any():
        raise InputError("a weight is negative; use weights of at least 0")
    if not sample.weights.any():
        raise InputError("every weight is zero; give some rows a positive weight")
    if np.count_nonzero(sample.weights) < 2:
        raise InputError("1 sample is too few to hold any out; give more rows")
    if loss == "logistic" and not np.ptp(sample.responses[sample.weights > 0]):
        raise InputError("all rows are of one class; give rows of two classes")
    if not all(np.abs(part).max() < 1e150 for part in sample):
        raise InputError("the data have values beyond 1e150; rescale them")


def _response_scale(sample: WeightedRows, loss: str) -> float:
    """The scale of the response, by which it is divided during the fit."""
    if loss == "logistic":
        return 1.0
    measure = robust_deviation if loss == "huber" else deviation
    return measure(sample.responses, sample.weights) or 1.0


def _settings(sample: WeightedRows, folds: Sequence[Fold], options: Options, scale: float) -> FitSettings:
    """The settings of the fit.

    Unless Huber's threshold is given, it comes from the held-out residuals of a pilot fit, whose own threshold is set
    by the response's scale.
    """
    threshold = _HUBER if options.threshold is None else options.threshold / scale
    loss = FitLoss(options.loss, threshold)
    settings = FitSettings(options.activation, options.penalty, options.sparsity or MAX_INPUTS, options.screen, loss)
    if options.loss != "huber" or options.threshold is not None:
        return settings
    # With many rows one fold holds out enough of them to measure a scale.
    pilot_folds = folds[:1] if np.count_nonzero(folds[0].held_out) >= 100 else folds
    held_out = best_fit(sample, pilot_folds, settings._replace(screens=False), None, options.seed).path.held_out
    noise = robust_deviation(held_out.responses - held_out.scores, held_out.weights)
    return settings._replace(loss=loss._replace(threshold=max(_HUBER * noise, _LEAST_THRESHOLD)))


def _constant_error(sample: WeightedRows, loss: FitLoss) -> float:
    """The mean loss of the best constant."""
    shares = sample.weights / sample.weights.sum()
    return float(shares @ loss.values(OuterWeights(sample.responses, shares, loss).scores, sample.responses))


def _misclassified(held_out: HeldOut) -> float:
    return float(np.average((held_out.scores > 0) != (held_out.responses == 1), weights=held_out.weights))


def _notes_on_maps(points: Floats, network: Coefficients, columns: Sequence[Column]) -> list[str]:
    """Notes that name the inputs with curved maps, and those with far values, with the number of such values."""
    assert network.maps is not None and network.domain is not None
    names = variable_names(columns)
    curved = [names[axis] for axis in network.maps.curves]
    counts = np.count_nonzero(is_outside(points, network.domain), axis=0)
    far = [f"{names[axis]} ({counts[axis]:,})" for axis in np.flatnonzero(counts)]
    found = {"Spread by a curved map": curved, "Far values moved in to the edge of the rest": far}
    return [f"{what}: {listed(own)}." for what, own in found.items() if own]


def _warnings(sample: WeightedRows, fit: Fitted, loss: str) -> list[str]:
    """Notes on a fit that reached the limit of units, or whose held-out error is mostly from one row."""
    notes = []
    if len(fit.state.sizes) >= MAX_UNITS:
        notes.append(f"The fit stopped at the limit of {MAX_UNITS} units.")
    scores, responses, weights, counts = fit.path.held_out
    squares = weights * (responses - scores) ** 2
    is_poor = fit.path.best.error > 1e-3 * deviation(sample.responses, sample.weights) ** 2
    if loss == "squared" and is_poor and counts.sum() >= 30 and (squares / counts).max() > squares.sum() / 2:
        notes.append("One row gives over half of the held-out error; if its response is wrong, try the Huber loss.")
    return notes
