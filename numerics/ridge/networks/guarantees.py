"""The theoretical error bounds that are printed beside a network.

A target function on [-1, 1]^d is approximated by a network of m units (a·x - t)₊ᵏ. The target is a polynomial plus an
integral of such units against a measure, and the network's units are drawn at random from that measure. The user sees
the bounds beside the measured error, to compare the theory with what was reached.

Each bound is a formula in the catalogue of models (see `derive.barron.bounds`), and is valid only for certain
activations and for one `method` of choosing the units:

- "iid" draws independently, and "sparse" then thins each a to at most m0 non-zero entries;
- "stratified" cuts the measure into equal masses with one draw in each, and "equal-weight" does so with the
  coefficients ±1;
- "grid" draws in each cell of a grid with q cells a side, and if `rounded` its coefficients are ±1;
- "refit" is a greedy fit, which no bound covers.

This module picks the bounds that apply, and evaluates them at the network's own parameters: k, m, d, m0, q, the
measure's total mass v, and the target's Barron norm ∫ ‖ω‖₁^s |F(dω)|, for its Fourier measure F. That norm is v1 for
s = 1.

Some bounds have an unspecified constant c, as in sup error ≤ c·v1·√(d/m). Such a bound has no value. So the c at which
it equals the network's measured error is given instead.
"""

from collections.abc import Mapping
from typing import NamedTuple

import sympy as sp
from mpmath import mpf

import derive
from derive.formulas.trees import contains
from numerics.workflows.solve import solve


class Applicable(NamedTuple):
    """The bounds that apply to one network."""

    bounds: dict[str, mpf]
    """The value of each bound, by its model's name. The name ends in the norm, l2 or sup."""
    constants: dict[str, mpf]
    """For each bound with an unspecified constant, the c at which the bound equals the sup error."""


def _model_names(method: str, activation: str, values: Mapping[str, object], rounded: bool) -> list[str]:
    """The names of the bounds for a method and an activation, without their prefix "ridge-"."""
    # A sigmoid has no bound of its own: smoothing the steps adds an error that none of the bounds covers.
    if activation == "sigmoid" or method == "refit":
        return []
    if activation == "step":
        if method == "iid":
            return ["iid-l2", "iid-step-sup", "step-sup"]
        if method == "grid" and not rounded:
            return ["grid-step-l2"]
        return []
    terms = int(str(values["m"]))
    sparsity = int(str(values.get("m0", 0)))
    # Klusowski and Barron state their bound for m0 = √m. The bound "sparse-relu2-l2" shows that it is also valid for
    # any m0 ≥ ⌊√m⌋.
    paper = ["sparse-paper-l2"] if (sparsity + 1) ** 2 > terms else []
    return {
        "iid": ["iid-l2", "iid-sup"],
        "stratified": ["stratified-sup"],
        "equal-weight": ["equal-weight-l2", "equal-weight-sup"],
        "grid": ["grid-rounded-l2"] if rounded else ["grid-l2", "grid-sup"],
        "sparse": ["sparse-relu-l2"] if activation == "relu" else ["sparse-relu2-l2", *paper],
    }[method]


def applicable_bounds(
    method: str, activation: str, values: dict[str, object], rounded: bool, sup_error: float
) -> Applicable:
    """The bounds at the parameters' `values`. One with a parameter that is missing or out of range is left out."""
    found = Applicable({}, {})
    for name in _model_names(method, activation, values, rounded):
        model = derive.load(f"ridge-{name}")
        point = {parameter.name: (values | {"c": 1}).get(parameter.name) for parameter in model.parameters}
        if None in point.values():
            continue
        if not all(contains(p.domain, sp.Integer(point[p.name])) for p in model.parameters if p.integer):
            continue
        output = next(iter(model.outputs))
        size = solve(model, point)[output]
        if "c" not in model.symbols:
            found.bounds[model.name] = size
        elif size:
            found.constants[model.name] = sup_error / size
    return found
