"""`Check`, the result of `numerics.check`: whether a saved certificate really establishes its verdict.

A certificate is the record of a proof: a model's formulas, a claim, a box of parameter ranges, and the smaller boxes,
called cells, on which the claim was shown. It can hold any formulas under any name. So the result also says whether
they are those of the catalogue's model, and lists them if they are not.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numerics.results.boxes import box_text, written_box
from numerics.results.display import Tabular
from numerics.results.layout import Cell, TableLayout, plain_headers
from numerics.results.solution import JSON_VERSION, AsJson
from numerics.support.intervals import Interval

_ORIGINS = {
    "catalogue": "the catalogue's",
    "released catalogue": "the catalogue's, as an earlier release had it",
    "user": "not the catalogue's; its scope and the formulas below are taken as given",
}


@dataclass(frozen=True)
class Check(AsJson, Tabular):
    """Whether a certificate establishes its verdict, and what that verdict is about.

    `valid` is the answer, and `message` gives the reason. `catalogue` says whether the formulas are those of a model
    that comes with the project. `scope` is "optimum" if the root of the equations is taken to be the problem's one
    optimum, and "local-root" if it may be one of several. `cells` counts the smaller boxes in the proof.
    """

    valid: bool
    message: str
    claim: str = ""
    verdict: str = ""
    model: str = ""
    catalogue: bool = False
    scope: str = ""
    box: Mapping[str, Interval] = field(default_factory=dict)
    cells: int = 0
    formulas: Sequence[str] = field(default=(), repr=False)
    """All that is taken as given about the model, as text."""
    origin: str = ""
    """`catalogue` for today's, `released catalogue` for an earlier release's, and otherwise `user`."""
    whole: tuple[str, ...] = ()
    """The parameters that take only the whole numbers in their ranges."""
    notes: tuple[str, ...] = ()
    kind: str = ""
    """`claim`, `optimum` for a best value, `boundaries` for a complete list of them, or `bayes` for a Bayes model."""

    def __bool__(self) -> bool:
        return self.valid

    def layout(self) -> TableLayout:
        return check_layout(self)

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        plain = ("valid", "message", "kind", "claim", "verdict", "model", "catalogue", "origin", "scope", "cells")
        lists = {name: list(getattr(self, name)) for name in ("formulas", "whole", "notes")}
        entries = {name: getattr(self, name) for name in plain}
        return {"version": JSON_VERSION, **entries, "box": written_box(self.box), **lists}


def _printable(text: str) -> str:
    """Text from a certificate, with any control characters escaped so that they cannot forge a line of the output."""
    return text if text.isprintable() else repr(text)


def _check_entries(result: Check) -> dict[str, str]:
    """The headings and texts that make up the result, in the order in which they are shown."""
    outcome = "valid" if result.valid else "invalid"
    entries = {outcome: result.message, "claim": result.claim}
    if result.model:
        whole = f"; whole numbers only for {', '.join(result.whole)}" if result.whole else ""
        entries |= {
            "model": f"{result.model} ({_ORIGINS[result.origin]})",
            "box": box_text(result.box) + whole,
            "scope": result.scope,
            "cells": f"{result.cells:,}",
        }
    if result.notes:
        entries["note"] = "; ".join(result.notes)
    return {key: _printable(text) for key, text in entries.items()}


def _taken_as_given(result: Check) -> list[str]:
    """The formulas that the reader must inspect. A model of the catalogue has none."""
    if result.catalogue:
        return []
    return [_printable(line) for line in result.formulas]


def check_text(result: Check) -> str:
    """The result for a terminal, with a line for each entry."""
    lines = [f"{key}: {text}" for key, text in _check_entries(result).items()]
    lines += [f"  {line}" for line in _taken_as_given(result)]
    return "\n".join(lines)


def check_layout(result: Check) -> TableLayout:
    """The result as a table, with a row for each entry."""
    entries = list(_check_entries(result).items())
    entries += [("given", line) for line in _taken_as_given(result)]
    rows = tuple((Cell.words(key), Cell.words(text)) for key, text in entries)
    return TableLayout(plain_headers("entry", "value"), rows)
