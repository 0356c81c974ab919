"""Table layouts for one solution and one simulation."""

import math
from collections.abc import Mapping

from sympy import Expr

from numerics.results.arrangement import number_cell
from numerics.results.layout import UNDEFINED, Cell, TableLayout, plain_headers
from numerics.results.simulation import Simulation
from numerics.results.solution import Solution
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
        *(f"Share of the trials that were {name}: {share:.3g}" for name, share in simulation.shares.items()),
    )
    rows = []
    for name, estimate in simulation.values.items():
        measured = map(Cell, mean_with_error(estimate.mean, estimate.stderr))
        theory = number_cell(estimate.theory, simulation.digits, simulation.digits)
        rows.append((Cell.words(name), theory, *((UNDEFINED,) * 2 if math.isnan(estimate.mean) else measured)))
    return TableLayout(plain_headers("output", "theory", "mean", "stderr"), tuple(rows), notes)
