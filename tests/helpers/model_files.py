"""Model files, written as dicts of their tables."""

import json

from helpers.estimators import NOISY

RIDGE_TABLES = {"estimator": {"loss": "t^2/2", "penalty": "w^2/2"}, "data": NOISY}


def formula_in(name, formula):
    """The tables of a model whose only output, f, is a formula in one positive parameter."""
    return {"parameters": {name: "(0, inf)"}, "outputs": {"f": formula}}


def as_toml(value):
    """A value as TOML on one line."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {as_toml(entry)}" for key, entry in value.items()) + " }"
    return json.dumps(value)


def write_model_file(path, tables):
    path.write_text("".join(f"{name} = {as_toml(table)}\n" for name, table in tables.items()))
