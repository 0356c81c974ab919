"""The tables that are printed for a network: rows of (quantity, value, basis), with notes beneath.

A network is a polynomial plus Σ b·activation(a·x - t), in which each summand is a *unit*, and its *total weight* is
Σ|b|. These tables are what `derive network` and `derive fit` show, so that a user sees how good the network is, and how
far each figure can be trusted.

The basis says how a value was found, such as "proved" or "estimate from sampling". `network_layout` is for a network
that approximates a target function on a box, with `terms` units asked for. It gives the L2 and sup norms of
target - network, and the theoretical bounds that apply. For a bound with an unspecified constant c, it gives the c at
which the bound equals the error. If the units were drawn from a sum of cosines that was fitted to the target (an
extension), it also gives that fit's largest error, the residual.

`fit_layout` is for a network fitted to data. It gives the held-out error, the factor λ of the penalty on the weights b,
and the inputs used. Files of earlier format versions lack some keys, which is why those are read with defaults.
"""

from derive.catalogue import load
from derive.wording import first_few
from numerics.results.layout import Cell, TableLayout, plain_headers
from numerics.ridge.networks.record import CAVEAT, NetworkRecord, written

_MOST_NAMED = 12
_LOSS_NAMES = {"squared": "mean squared error", "huber": "mean Huber loss", "logistic": "mean logistic loss"}


_Row = tuple[str, str, str]
"""A quantity's name, its value, and the basis of that value."""


def network_layout(network: NetworkRecord) -> TableLayout:
    """The summary of a network that was built from a target, or loaded with no measurements."""
    measured = network._measured
    if not measured.get("l2_error"):
        rows = [
            ("units", str(network.units), network.activation),
            ("total weight", written(network.total_weight, 4), ""),
        ]
        return _listed(rows, [f"A network in dimension {len(network.variables)}, whose error was not measured."])
    rows = [("L2 error", measured["l2_error"], f"estimate, standard error {measured['l2_stderr']}")]
    if measured["sup_enclosure"]:
        lower, upper, *_ = measured["sup_enclosure"]
        rows += [("sup error, at least", lower, "proved"), ("sup error, at most", upper, "proved")]
    else:
        rows.append(("sup error", measured["sup_error"], "estimate from sampling; the true one may be larger"))
    for name, size in measured["bounds"].items():
        norm = "L2" if name.endswith("l2") else "sup"
        rows.append((f"bound on the mean {norm} error", size, _source(name)))
    rows += [("constant c achieved", size, _source(name)) for name, size in measured["constants"].items()]
    if measured.get("residual") and network.residual:
        rows.append(
            ("residual of the fitted extension", measured["residual"], "estimate from sampling; each bound includes it")
        )
    rows.append(("units", str(network.units), f"for {network.terms} terms asked"))
    rows.append(("total weight", written(network.total_weight, 4), "of the units"))
    notes = [_target_and_box(network), _how_built(network)]
    if hasattr(network, "representation"):
        notes.append(f"From the {' and the '.join(network.representation)}.")
    if measured["bounds"]:
        notes.append("A bound holds on average over seeds; one network may exceed it.")
    else:
        notes.append("No bound with explicit constants applies to this method and activation.")
    return _listed(rows, notes)


def _target_and_box(network: NetworkRecord) -> str:
    if network.domain is None:
        ends = []
    else:
        ends = network.domain[:_MOST_NAMED].tolist()
    box = ", ".join(f"{lower:.15g}..{upper:.15g}" for lower, upper in ends)
    if 0 < len(ends) < len(network.variables):
        box += ", ..."
    subject = f"{network.target} in dimension {len(network.variables)}"
    return f"{subject}, on {box}" if box else subject


def _how_built(network: NetworkRecord) -> str:
    """The options of `derive network` that made it, so that it can be made again."""
    details = [f"{network.units} {network.activation} units", network.method]
    if getattr(network, "polish", False):
        details.append("polished")
    for option in ("sparsity", "steepness", "cells"):
        value = getattr(network, option)
        if value:
            details.append(f"{option} {value:g}")
    details.append(f"seed {network.seed}")
    return ", ".join(details)


def loss_name(network: NetworkRecord) -> str:
    """The loss of a fit, in words. A fit of format version 2 does not name its loss, which was the squared one."""
    return _LOSS_NAMES[getattr(network, "loss", "squared")]


def _error_rows(network: NetworkRecord) -> list[_Row]:
    """A fit's held-out loss, beside the loss of the best constant."""
    measured = network._measured
    loss = getattr(network, "loss", "squared")
    spread = f"standard error {measured['held_out_stderr']}"
    rows = [(f"held-out {loss_name(network)}", measured["held_out_error"], spread)]
    if loss == "squared":
        return [*rows, ("variance of the response", written(network.variance, 3), "the error of a constant")]
    rows.append(("loss of the best constant", written(network.constant_error, 3), "on the rows that were fitted"))
    if loss == "huber":
        return [*rows, ("threshold", written(network.threshold, 3), "the loss is linear in larger residuals")]
    first, second = network.classes
    predicted = f"the network gives the probability of {second} against {first}"
    return [*rows, ("held-out share misclassified", measured["held_out_misclassified"], predicted)]


def _how_held_out(network: NetworkRecord) -> str:
    if getattr(network, "folds_given", False):
        if network.folds == 1:
            return "validated on the given split"
        return f"validated on {network.folds} given splits"
    if network.folds == 1:
        return "one fifth was held out"
    return f"{network.folds}-fold cross-validation"


def fit_layout(network: NetworkRecord) -> TableLayout:
    """The summary of a network that was fitted to data."""
    used = network.inputs_used
    rows = [
        *_error_rows(network),
        (
            "lambda",
            written(network.lambda_, 3),
            "least held-out error, which flatters it" if network.cross_validated else "as given",
        ),
        ("units", str(network.units), network.activation),
        ("total weight", written(network.total_weight, 4), "of the units, on inputs scaled to the cube"),
        ("linear weight", written(float(abs(network.linear).sum()), 4), "penalised like the units"),
        (
            "inputs used",
            str(len(used)),
            f"of {len(network._columns)}: {first_few(used, _MOST_NAMED)}",
        ),
    ]
    kind = "weighted rows" if getattr(network, "weighted", False) else "rows"
    title = f"Fit of {network.target} to {network.rows:,} {kind} with the {network.method} penalty"
    title += f"; {_how_held_out(network)}, seed {network.seed}"
    if network.screened:
        title += ". Inputs that only follow noise were screened out"
    if hasattr(network, "notes"):
        notes = [CAVEAT, *network.notes]
    else:
        notes = [network.message]
    return _listed(rows, [title + ".", *filter(None, notes)])


def _listed(rows: list[_Row], notes: list[str]) -> TableLayout:
    cells = tuple((Cell.words(what), Cell(value), Cell.words(basis)) for what, value, basis in rows)
    return TableLayout(plain_headers("quantity", "value", "basis"), cells, tuple(notes), subject="network")


def _source(name: str) -> str:
    """The name of a bound's model, with where the bound comes from."""
    return f"{name} [{load(name).origin}]"
