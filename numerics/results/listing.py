"""The list of the catalogue's models, which `derive models` prints as text, a table or JSON.

Deriving all the models takes seconds, so the list is read from an index, `models.json`. `write_index` regenerates that
file, and a test keeps it true.
"""

import json
from pathlib import Path
from typing import Any

import derive
from derive.formulas.printing import to_text
from derive.model import Model, Variable
from numerics.results.layout import Cell, TableLayout, plain_headers
from numerics.results.solution import JSON_VERSION
from numerics.support.decimals import exact_decimal

_INDEX = Path(__file__).with_name("models.json")
_DEFAULT_VALUE_DIGITS = 17  # enough to tell any two float64 numbers apart

Entry = dict[str, Any]
"""A model's JSON object, as the index holds it."""


def model_object(model: Model) -> Entry:
    """A model's description as JSON: its name, source, parameters, outputs and phases."""
    return {
        "version": JSON_VERSION,
        "name": model.name,
        "title": model.title,
        "citation": model.citation,
        "origin": str(model.origin) if model.origin else None,
        "parameters": {parameter.name: _parameter_object(parameter) for parameter in model.parameters},
        "outputs": list(model.outputs),
        "phases": {phase.name: to_text(phase.condition) for phase in model.phases},
    }


def _parameter_object(parameter: Variable) -> dict[str, Any]:
    default = parameter.default
    return {
        "domain": to_text(parameter.domain),
        "default": None if default is None else exact_decimal(default, _DEFAULT_VALUE_DIGITS),
        "exact_default": None if default is None else to_text(default),
        "integer": parameter.integer,
        "description": parameter.description,
    }


def write_index() -> None:
    """Derive every model of the catalogue, and rewrite the index with a line for each."""
    entries = (json.dumps(model_object(model), ensure_ascii=False) for model in derive.models())
    _INDEX.write_text("[\n" + ",\n".join(entries) + "\n]\n", encoding="utf-8")


def indexed() -> list[Entry]:
    return list(json.loads(_INDEX.read_bytes()))


def models_json() -> str:
    return json.dumps({"version": JSON_VERSION, "models": indexed()}, indent=2)


def _title(entry: Entry) -> str:
    """The title. An error bound's is followed by its `origin`, which says whether it is a paper's or proved here."""
    return f"{entry['title']} [{entry['origin']}]" if entry["origin"] else entry["title"]


def _parameters(entry: Entry) -> dict[str, str]:
    """The description of each parameter, under a heading such as "sigma in (0, inf), default 1"."""
    described = {}
    for name, parameter in entry["parameters"].items():
        heading = f"{name} whole," if parameter["integer"] else name
        heading += f" in {parameter['domain']}"
        if parameter["default"]:
            heading += f", default {parameter['exact_default']}"
        described[heading] = parameter["description"]
    return described


def models_layout() -> TableLayout:
    """The list as a table, with a row for each model."""
    rows = []
    for entry in indexed():
        texts = (entry["name"], _title(entry), "; ".join(_parameters(entry)), ", ".join(entry["outputs"]))
        rows.append(tuple(map(Cell.words, texts)))
    return TableLayout(plain_headers("model", "title", "parameters", "outputs"), tuple(rows))


def models_text() -> str:
    """The list with a paragraph for each model. As a table it would be too wide for a terminal."""
    blocks = []
    for entry in indexed():
        lines = [f"{entry['name']}: {_title(entry)}"]
        lines += [f"  {heading:<32}{description}" for heading, description in _parameters(entry).items()]
        lines.append(f"  outputs: {', '.join(entry['outputs'])}")
        if entry["phases"]:
            phases = (f"{name} ({condition})" for name, condition in entry["phases"].items())
            lines.append(f"  phases: {', '.join(phases)}")
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"
