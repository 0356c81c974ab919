"""Table layouts for one solution, one simulation and the list of models."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from sympy import Expr

from derive.formulas.printing import to_text
from derive.model import Model
from numerics.results.arrangement import number_cell
from numerics.results.layout import UNDEFINED, Cell, TableLayout, plain_headers
from numerics.results.simulation import Simulation
from numerics.results.solution import JSON_VERSION, Solution
from numerics.support.decimals import exact_decimal, mean_with_error


def _title(model: str, parameters: Mapping[str, Expr], digits: int) -> str:
    return (
        model
        + " at " * bool(parameters)
        + ", ".join(f"{n} = {exact_decimal(v, max(digits, 6))}" for n, v in parameters.items())
    )


def solution_layout(solution: Solution) -> TableLayout:
    notes = [_title(solution.model, solution.parameters, solution.digits)]
    if solution.phase:
        notes.append(f"Phase: {solution.phase}" + (f" ({solution.message})" if solution.message else ""))
    elif solution.message:
        notes.append(solution.message)
    if solution.certified:
        notes.append("Certified: each true value is within one unit of the last digit shown.")
    written = {name: solution.written(name) for name in solution.values}
    rows = tuple((Cell.words(name), UNDEFINED if text is None else Cell(text)) for name, text in written.items())
    return TableLayout(plain_headers("output", "value"), rows, tuple(notes))


def simulation_layout(simulation: Simulation) -> TableLayout:
    notes = (
        _title(simulation.model, simulation.parameters, simulation.digits),
        f"{simulation.trials} trials with {simulation.features} features, seed {simulation.seed}",
        *filter(None, [simulation.message]),
    )
    rows = []
    for name, estimate in simulation.values.items():
        measured = map(Cell, mean_with_error(estimate.mean, estimate.stderr))
        theory = number_cell(estimate.theory, simulation.digits, simulation.digits)
        rows.append((Cell.words(name), theory, *((UNDEFINED,) * 2 if math.isnan(estimate.mean) else measured)))
    return TableLayout(plain_headers("output", "theory", "mean", "stderr"), tuple(rows), notes)


def models_json(models: Sequence[Model]) -> str:
    return json.dumps({"version": JSON_VERSION, "models": list(map(model_object, models))}, indent=2)


def model_object(model: Model) -> dict[str, Any]:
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
                "integer": p.integer,
                "description": p.description,
            }
            for p in model.parameters
        },
        "outputs": list(model.outputs),
        "phases": {phase.name: to_text(phase.condition) for phase in model.phases},
    }


def _described_parameters(model: Model) -> list[str]:
    return [
        f"{p.name}{' whole,' * p.integer} in {to_text(p.domain)}"
        + ("" if p.default is None else f", default {to_text(p.default)}")
        for p in model.parameters
    ]


def models_layout(models: Sequence[Model]) -> TableLayout:
    rows = tuple(
        tuple(map(Cell.words, (m.name, m.labelled_title, "; ".join(_described_parameters(m)), ", ".join(m.outputs))))
        for m in models
    )
    return TableLayout(plain_headers("model", "title", "parameters", "outputs"), rows)


def models_text(models: Sequence[Model]) -> str:
    """As a table the list would be too wide for a terminal."""
    blocks = []
    for model in models:
        described = zip(_described_parameters(model), model.parameters, strict=True)
        lines = [f"{model.name}: {model.labelled_title}", *(f"  {text:<32}{p.description}" for text, p in described)]
        lines.append(f"  outputs: {', '.join(model.outputs)}")
        if model.phases:
            lines.append(f"  phases: {', '.join(f'{p.name} ({to_text(p.condition)})' for p in model.phases)}")
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"
