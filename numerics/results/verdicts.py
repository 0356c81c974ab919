"""What `verify` gives."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from os import PathLike
from typing import Any

from sympy import Expr

from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.model import Scope
from derive.wording import counted
from numerics.results.boxes import box_cell, box_text, written_box
from numerics.results.display import Tabular
from numerics.results.layout import Cell, TableLayout, plain_headers
from numerics.results.solution import JSON_VERSION, AsJson
from numerics.support.decimals import exact_decimal
from numerics.support.files import write_file
from numerics.support.intervals import Interval

_POINT_DIGITS = 80
_LISTED_CELLS = 100
_SHOWN_CELLS = 5


class Verdict(StrEnum):
    """Equal to its JSON text."""

    PROVED = "proved"
    REFUTED = "refuted"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Verification(AsJson, Tabular):
    """A claim's verdict over a box. `cells` counts those on which it was proved, and `remaining` lists the others."""

    claim: str
    verdict: Verdict
    scope: Scope
    model: str
    box: Mapping[str, Interval]
    message: str
    latex: str = field(repr=False)
    counterexample: Mapping[str, Expr] | None = None
    cells: int = 0
    remaining: Sequence[Mapping[str, Interval]] = field(default=(), repr=False)
    certificate: Mapping[str, Any] | None = field(default=None, repr=False)

    def __bool__(self) -> bool:
        """Only a proved claim is true, so that `if verify(...)` cannot mislead."""
        return self.verdict is Verdict.PROVED

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        point = self.counterexample
        return {
            "version": JSON_VERSION,
            "model": self.model,
            "claim": self.claim,
            "box": written_box(self.box),
            "verdict": str(self.verdict),
            "scope": str(self.scope),
            "counterexample": None if point is None else {n: exact_decimal(v, _POINT_DIGITS) for n, v in point.items()},
            "exact_counterexample": None if point is None else {name: to_text(value) for name, value in point.items()},
            "message": self.message,
            "cells": self.cells,
            "remaining_cells": len(self.remaining),
            "remaining": list(map(written_box, self.remaining[:_LISTED_CELLS])),
        }

    def layout(self) -> TableLayout:
        return verification_layout([self])

    def save_certificate(self, path: str | PathLike[str]) -> None:
        if self.certificate is None:
            raise InputError("an undecided claim has no certificate; settle it first")
        # One line for each entry of a long list keeps the file small and readable.
        write_file(path, _lines(self.certificate, 0) + "\n")


def _lines(value: Any, depth: int) -> str:
    indent = "\n" + "  " * (depth + 1)
    if isinstance(value, Mapping) and value and depth < 2:
        entries = (f"{json.dumps(key)}: {_lines(entry, depth + 1)}" for key, entry in value.items())
        return "{" + indent + f",{indent}".join(entries) + indent[:-2] + "}"
    if isinstance(value, list) and value and isinstance(value[0], Mapping) and depth < 2:
        return "[" + indent + f",{indent}".join(map(json.dumps, value)) + indent[:-2] + "]"
    return json.dumps(value)


def verification_text(result: Verification) -> str:
    lines = [
        f"{result.verdict}: {result.claim}",
        f"  {result.model} at {box_text(result.box)}" if result.box else f"  {result.model}",
        f"  {result.message}",
    ]
    if result.remaining and any(interval.lower != interval.upper for interval in result.box.values()):
        ranged = [name for name, interval in result.box.items() if interval.lower != interval.upper]
        lines.append(f"  proved on {result.cells:,} cells; {len(result.remaining):,} remain, such as")
        lines += [f"    {box_text({name: cell[name] for name in ranged})}" for cell in result.remaining[:_SHOWN_CELLS]]
    return "\n".join(lines)


def verification_layout(results: Sequence[Verification], omit: Mapping[str, object] | None = None) -> TableLayout:
    """`omit` has values of parameters that go without saying."""
    rows = []
    for result in results:
        box = {n: i for n, i in result.box.items() if not i.lower == i.upper == (omit or {}).get(n)}
        point = {
            n: Interval(v, v)
            for n, v in (result.counterexample or {}).items()
            if result.box[n].lower != result.box[n].upper
        }
        if point:
            evidence = box_cell(point)
        elif result:
            evidence = Cell.words(counted(result.cells, "cell"))
        else:
            evidence = Cell.words(result.message)
        claim = Cell(result.claim, is_number=False, latex=f"${result.latex}$")
        rows.append((Cell.words(result.model), claim, box_cell(box), Cell.words(result.verdict), evidence))
    return TableLayout(plain_headers("model", "claim", "range", "verdict", "evidence"), tuple(rows), keys=5)
