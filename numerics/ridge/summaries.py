"""Barron norms and a network's errors, for reading."""

from __future__ import annotations

from typing import TYPE_CHECKING

import sympy as sp

from derive.catalogue import load
from derive.model import equation
from numerics.results.derivation import write_steps
from numerics.results.layout import UNDEFINED, Cell, TableLayout, plain_headers
from numerics.results.renderers import render
from numerics.ridge.networks.network import written
from numerics.support.decimals import significant

if TYPE_CHECKING:
    from numerics.ridge.networks.network import Network
    from numerics.ridge.spectra.norms import BarronNorms, Quantity

_MOST_OPERATIONS, _MOST_NAMED = 120, 12
_ACTIVATIONS = {1: "step", 2: "relu", 3: "relu2"}


def value_cell(quantity: Quantity) -> Cell:
    if quantity.method == "symbolic":
        return Cell.words("")
    return (
        Cell(significant(quantity.value, quantity.digits)) if quantity.digits else UNDEFINED._replace(text="undecided")
    )


def exact_cell(quantity: Quantity) -> Cell:
    if quantity.exact is None:
        return Cell.words("")
    too_long = sp.count_ops(quantity.exact) > _MOST_OPERATIONS and not quantity.exact.free_symbols
    return Cell.words("long; see --json") if too_long else Cell.formula(quantity.exact)


def write_norms(norms: BarronNorms, format: str) -> str:
    at_most = ", at most" * norms.is_upper_bound
    has_residuals = any(q.residual is not None for q in (*norms.barron_norm.values(), *norms.mass.values()))
    rows = tuple(
        (
            Cell.words(name + at_most),
            Cell(str(s)),
            Cell.words(_ACTIVATIONS[s]),
            value_cell(q),
            Cell.words(q.method),
            exact_cell(q),
            *[Cell(text) if (text := q.to_dict().get("residual")) else Cell.words("")] * has_residuals,
        )
        for name, quantities in (("Barron norm", norms.barron_norm), ("mass", norms.mass))
        for s, q in quantities.items()
    )
    headers = plain_headers("quantity", "order", "for", "value", "method", "exact", *["residual"] * has_residuals)
    table = render(TableLayout(headers, rows, tuple(norms.notes)), format)
    if format == "csv":
        return table
    target = norms.spectrum.target
    title = (equation(sp.Symbol("f"), target.expression), " in dimension ", target.dimension)
    return write_steps(format, title, "", norms.steps) + "\n" + table


def network_layout(network: Network) -> TableLayout:
    measured = network._measured
    rows = [("L2 error", measured["l2_error"], f"estimate, standard error {measured['l2_stderr']}")]
    if enclosure := measured["sup_enclosure"]:
        rows += [("sup error, at least", enclosure[0], "proved"), ("sup error, at most", enclosure[1], "proved")]
    else:
        rows.append(("sup error", measured["sup_error"], "estimate from sampling; the true one may be larger"))
    for name, size in measured["bounds"].items():
        rows.append((f"bound on the mean {'L2' if name.endswith('l2') else 'sup'} error", size, _source(name)))
    rows += [("constant c achieved", size, _source(name)) for name, size in measured["constants"].items()]
    if network.residual:
        rows.append(
            ("residual of the fitted extension", measured["residual"], "estimate from sampling; each bound includes it")
        )
    rows.append(("units", str(network.units), f"for {network.terms} terms asked"))
    rows.append(("total weight", written(network.total_weight, 4), "of the units"))
    ends = [] if network.domain is None else network.domain[:_MOST_NAMED].tolist()
    box = ", ".join(f"{lower:.15g}..{upper:.15g}" for lower, upper in ends) + ", ..." * (
        0 < len(ends) < len(network.variables)
    )
    details = (f"{key} {value:g}" for key in ("sparsity", "steepness", "cells") if (value := getattr(network, key)))
    notes = [
        f"{network.target} in dimension {len(network.variables)}" + f", on {box}" * bool(box),
        ", ".join(
            [
                f"{network.units} {network.activation} units",
                network.method,
                *["polished"] * network.polish,
                *details,
                f"seed {network.seed}",
            ]
        ),
        f"From the {' and the '.join(network.representation)}.",
        "A bound holds on average over seeds; one network may exceed it."
        if measured["bounds"]
        else "No bound with explicit constants applies to this method and activation.",
    ]
    return _listed(rows, notes)


def fit_layout(network: Network) -> TableLayout:
    measured, used = network._measured, network.inputs_used
    rows = [
        ("held-out mean squared error", measured["held_out_error"], f"standard error {measured['held_out_stderr']}"),
        ("variance of the response", written(network.variance, 3), "the error of a constant"),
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
            f"of {len(network.variables)}: " + ", ".join(used[:_MOST_NAMED]) + ", ..." * (len(used) > _MOST_NAMED),
        ),
    ]
    held_out = "one fifth was held out" if network.folds == 1 else f"{network.folds}-fold cross-validation"
    title = f"Fit of {network.target} to {network.rows:,} rows with the {network.method} penalty"
    title += f"; {held_out}, seed {network.seed}"
    title += ". Inputs that only follow noise were screened out" * network.screened
    return _listed(rows, [title + ".", *filter(None, [network.message])])


def _listed(rows: list[tuple[str, str, str]], notes: list[str]) -> TableLayout:
    cells = tuple((Cell.words(what), Cell(value), Cell.words(basis)) for what, value, basis in rows)
    return TableLayout(plain_headers("quantity", "value", "basis"), cells, tuple(notes))


def _source(name: str) -> str:
    return f"{name} [{load(name).origin}]"
