"""The section "Theorems and expansions", which the report has for each of its two papers.

The papers are Kammoun and Alouini's on support vector machines, and Klusowski and Barron's on ridge functions.

A theorem is a model's system of equations as a paper would state it. An expansion is the first terms of an output's
series as one parameter nears a point, such as the error for many samples.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from numerics.support.arguments import Parameters
from numerics.support.files import write_file
from numerics.workflows.expand import expand
from numerics.workflows.show import show

Expansions = Mapping[str, tuple[str, str, str, Parameters]]
"""Expansions by the names of their files: the model, the output, a point such as "delta=inf", and other parameters."""


def theorems_and_expansions(folder: Path, theorems: Sequence[str], expansions: Expansions) -> Iterator[str]:
    """Write a file for each model's theorem and for each expansion, and yield the lines of LaTeX that include them."""
    yield r"\section{Theorems and expansions}"
    parts = {f"{name}-theorem": show(name, format="latex", theorem=True) for name in theorems}
    for name, (model, output, at, given) in expansions.items():
        parts[name] = expand(model, output, at, given, digits=8).to_latex()
    for name, latex in parts.items():
        write_file(folder / "derivations" / f"{name}.tex", latex)
        yield rf"\input{{derivations/{name}}}\medskip"
