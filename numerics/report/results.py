"""The section "Theorems and expansions", which the report has for each of its two papers.

The report is the LaTeX document that `derive report` writes, in which the engine derives the results of two papers:
Kammoun and Alouini's on support vector machines, and Klusowski and Barron's on ridge functions. This section gives
those results in a form that a reader can set beside the papers' own.

A model is a built-in system of equations or an error bound, named as in "ridge-stratified-sup", and its outputs are the
quantities that it gives, such as an error. A theorem is a model written out as a paper would state it. An expansion is
the first terms of an output's series as one parameter nears a point, such as the test error as the samples per feature
(delta) go to infinity. `show` and `expand` derive them, and this module only writes the files.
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
