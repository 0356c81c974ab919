"""Barron norms and a network's errors, for reading."""

from __future__ import annotations

from typing import TYPE_CHECKING

import sympy as sp

from derive.barron.narrative import mass_step, representation_step, spectrum_steps
from derive.catalogue import load
from derive.model import equation
from numerics.results.derivation import write_steps
from numerics.results.layout import UNDEFINED, Cell, TableLayout, plain_headers
from numerics.results.renderers import render
from numerics.support.decimals import significant

if TYPE_CHECKING:
    from numerics.ridge.networks.network import Network
    from numerics.ridge.spectra.norms import BarronNorms, Quantity

_MOST_OPERATIONS = 120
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
    at_most = ", at most" * norms.spectrum.is_upper_bound
    rows = tuple(
        (
            Cell.words(name + at_most),
            Cell(str(s)),
            Cell.words(_ACTIVATIONS[s]),
            value_cell(q),
            Cell.words(q.method),
            exact_cell(q),
        )
        for name, quantities in (("Barron norm", norms.barron_norm), ("mass", norms.mass))
        for s, q in quantities.items()
    )
    table = render(
        TableLayout(plain_headers("quantity", "order", "for", "value", "method", "exact"), rows, tuple(norms.notes)),
        format,
    )
    if format == "csv":
        return table
    target = norms.spectrum.target
    title = (equation(sp.Symbol("f"), target.expression), " in dimension ", target.dimension)
    steps = (*spectrum_steps(norms.spectrum), representation_step(), mass_step())
    return write_steps(format, title, "", steps) + "\n" + table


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
    details = (f"{key} {value:g}" for key in ("sparsity", "steepness", "cells") if (value := getattr(network, key)))
    notes = [
        f"{network.target} in dimension {len(network.variables)}",
        ", ".join(
            [f"{len(network.outer)} {network.activation} units", network.method, *details, f"seed {network.seed}"]
        ),
        "A bound holds on average over seeds; one network may exceed it."
        if measured["bounds"]
        else "No bound with explicit constants applies to this method and activation.",
    ]
    cells = tuple((Cell.words(what), Cell(value), Cell.words(basis)) for what, value, basis in rows)
    return TableLayout(plain_headers("quantity", "value", "basis"), cells, tuple(notes))


def _source(name: str) -> str:
    return f"{name} [{load(name).origin}]"
