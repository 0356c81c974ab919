"""`Verification`, the result of `numerics.verify`: whether a claim about a model holds over ranges of its parameters.

The ranges make a box. A proof splits the box into smaller ones, called cells, and shows the claim on each by interval
arithmetic. The certificate records that proof, so that `numerics.check` can check it again. This module holds the
outcome, and writes it as text, a table or JSON.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from sympy import Expr

from derive.formulas.printing import to_text
from derive.model import Scope
from derive.wording import counted
from numerics.results.boxes import box_cell, box_text, written_box
from numerics.results.display import Tabular
from numerics.results.layout import Cell, TableLayout, plain_headers
from numerics.results.saving import Certified
from numerics.results.solution import JSON_VERSION, AsJson
from numerics.support.decimals import exact_decimal
from numerics.support.intervals import Interval

_POINT_DIGITS = 80  # of a counterexample's decimals in JSON, which also has its exact values
# How many of the cells that remain unproved are listed in JSON, and in text.
_LISTED_CELLS = 100
_SHOWN_CELLS = 5


class Verdict(StrEnum):
    """What was shown about a claim. A member equals its JSON text."""

    PROVED = "proved"
    REFUTED = "refuted"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Verification(AsJson, Tabular, Certified):
    """A claim's verdict over a box of parameters.

    `cells` counts the parts of the box on which the claim was proved, and `remaining` lists the other parts. `scope`
    says whether the claim is about the problem's one optimum, or just one root of its equations. `counterexample` is a
    point at which a refuted claim fails, and `latex` is the claim in LaTeX.
    """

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
        in_decimals = exactly = None
        if self.counterexample is not None:
            in_decimals = {name: exact_decimal(value, _POINT_DIGITS) for name, value in self.counterexample.items()}
            exactly = {name: to_text(value) for name, value in self.counterexample.items()}
        return {
            "version": JSON_VERSION,
            "model": self.model,
            "claim": self.claim,
            "box": written_box(self.box),
            "verdict": str(self.verdict),
            "scope": str(self.scope),
            "counterexample": in_decimals,
            "exact_counterexample": exactly,
            "message": self.message,
            "cells": self.cells,
            "remaining_cells": len(self.remaining),
            "remaining": list(map(written_box, self.remaining[:_LISTED_CELLS])),
        }

    def layout(self) -> TableLayout:
        return verification_layout([self])

    def why_no_certificate(self) -> str:
        return "an undecided claim has no certificate; settle it first"


def _ranged_parameters(box: Mapping[str, Interval]) -> list[str]:
    """The parameters that have a range in the box, and not a single value."""
    return [name for name, interval in box.items() if interval.lower != interval.upper]


def verification_text(result: Verification) -> str:
    """The verdict for a terminal, with a few of the cells that remain unproved."""
    subject = f"{result.model} at {box_text(result.box)}" if result.box else result.model
    lines = [f"{result.verdict}: {result.claim}", f"  {subject}", f"  {result.message}"]
    ranged = _ranged_parameters(result.box)
    if result.remaining and ranged:
        lines.append(f"  proved on {result.cells:,} cells; {len(result.remaining):,} remain, such as")
        for cell in result.remaining[:_SHOWN_CELLS]:
            lines.append("    " + box_text({name: cell[name] for name in ranged}))
    return "\n".join(lines)


def verification_layout(results: Sequence[Verification], omit: Mapping[str, object] | None = None) -> TableLayout:
    """A table with a row for each claim. A parameter is not shown if it is fixed at its value in `omit`."""
    usual_values = omit or {}
    rows = []
    for result in results:
        box = {
            name: ends for name, ends in result.box.items() if not ends.lower == ends.upper == usual_values.get(name)
        }
        claim = Cell(result.claim, is_number=False, latex=f"${result.latex}$")
        rows.append((Cell.words(result.model), claim, box_cell(box), Cell.words(result.verdict), _evidence(result)))
    headers = plain_headers("model", "claim", "range", "verdict", "evidence")
    return TableLayout(headers, tuple(rows), keys=len(headers))


def _evidence(result: Verification) -> Cell:
    """What backs a verdict: the counterexample, the number of cells in the proof, or else the result's message."""
    ranged = _ranged_parameters(result.box)
    counterexample = result.counterexample or {}
    point = {name: Interval(value, value) for name, value in counterexample.items() if name in ranged}
    if point:
        return box_cell(point)
    if result.verdict is Verdict.PROVED:
        return Cell.words(counted(result.cells, "cell"))
    return Cell.words(result.message)
