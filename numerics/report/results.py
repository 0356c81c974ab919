"""A paper's theorems and expansions, as a section of the report."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from numerics.support.arguments import Parameters
from numerics.support.files import write_file
from numerics.workflows.expand import expand
from numerics.workflows.show import show

Expansions = Mapping[str, tuple[str, str, str, Parameters]]
"""By the name of its file: the model, the output, the point and the other parameters."""


def theorems_and_expansions(folder: Path, theorems: Sequence[str], expansions: Expansions) -> Iterator[str]:
    yield r"\section{Theorems and expansions}"
    parts = {f"{name}-theorem": show(name, format="latex", theorem=True) for name in theorems}
    for name, (model, output, at, given) in expansions.items():
        parts[name] = expand(model, output, at, given, digits=8).to_latex()
    for name, latex in parts.items():
        write_file(folder / "derivations" / f"{name}.tex", latex)
        yield rf"\input{{derivations/{name}}}\medskip"
