"""The list of models, from an index, since deriving them all takes seconds. A test keeps the index true."""

import json
from pathlib import Path
from typing import Any

import derive
from derive.formulas.printing import to_text
from derive.model import Model
from numerics.results.layout import Cell, TableLayout, plain_headers
from numerics.results.solution import JSON_VERSION
from numerics.support.decimals import exact_decimal

_INDEX = Path(__file__).with_name("models.json")

Entry = dict[str, Any]


def model_object(model: Model) -> Entry:
    return {
        "version": JSON_VERSION,
        "name": model.name,
        "title": model.title,
        "citation": model.citation,
        "origin": model.origin and str(model.origin),
        "parameters": {
            p.name: {
                "domain": to_text(p.domain),
                "default": None if p.default is None else exact_decimal(p.default, 17),
                "exact_default": None if p.default is None else to_text(p.default),
                "integer": p.integer,
                "description": p.description,
            }
            for p in model.parameters
        },
        "outputs": list(model.outputs),
        "phases": {phase.name: to_text(phase.condition) for phase in model.phases},
    }


def write_index() -> None:
    entries = (json.dumps(model_object(model), ensure_ascii=False) for model in derive.models())
    _INDEX.write_text("[\n" + ",\n".join(entries) + "\n]\n", encoding="utf-8")


def indexed() -> list[Entry]:
    return list(json.loads(_INDEX.read_bytes()))


def models_json() -> str:
    return json.dumps({"version": JSON_VERSION, "models": indexed()}, indent=2)


def _title(entry: Entry) -> str:
    return f"{entry['title']} [{entry['origin']}]" if entry["origin"] else entry["title"]


def _parameters(entry: Entry) -> dict[str, str]:
    """From each one's name, domain and default to its description."""
    described = {}
    for name, parameter in entry["parameters"].items():
        heading = f"{name} whole," if parameter["integer"] else name
        heading += f" in {parameter['domain']}"
        if parameter["default"]:
            heading += f", default {parameter['exact_default']}"
        described[heading] = parameter["description"]
    return described


def models_layout() -> TableLayout:
    rows = ((e["name"], _title(e), "; ".join(_parameters(e)), ", ".join(e["outputs"])) for e in indexed())
    return TableLayout(
        plain_headers("model", "title", "parameters", "outputs"), tuple(tuple(map(Cell.words, row)) for row in rows)
    )


def models_text() -> str:
    """As a table the list would be too wide for a terminal."""
    blocks = []
    for entry in indexed():
        lines = [
            f"{entry['name']}: {_title(entry)}",
            *(f"  {text:<32}{about}" for text, about in _parameters(entry).items()),
        ]
        lines.append(f"  outputs: {', '.join(entry['outputs'])}")
        if entry["phases"]:
            lines.append(f"  phases: {', '.join(f'{name} ({where})' for name, where in entry['phases'].items())}")
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"
