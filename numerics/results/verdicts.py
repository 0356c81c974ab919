"""What `verify` and `check` give."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from os import PathLike
from typing import Any

from sympy import Expr

from derive.errors import InputError
from derive.formulas.expressions import to_sympy
from derive.formulas.printing import to_text
from derive.model import Scope
from numerics.proofs.cells import Cell
from numerics.results.display import Tabular
from numerics.results.layout import TableLayout
from numerics.results.solution import JSON_VERSION, AsJson
from numerics.support.decimals import exact_decimal
from numerics.support.files import write_file
from numerics.support.intervals import Interval

_POINT_DIGITS = 80
_LISTED_CELLS = 100


class Verdict(StrEnum):
    """Equal to its JSON text."""

    PROVED = "proved"
    REFUTED = "refuted"
    UNDECIDED = "undecided"


def written(value: Expr) -> str:
    """Exactly: as a decimal if it is one."""
    is_decimal = value.is_Rational and 10 ** int(value.q).bit_length() % value.q == 0
    return exact_decimal(value, 10_000) if is_decimal else to_text(value)


def as_intervals(cell: Cell) -> dict[str, Interval]:
    return {name: Interval(*map(to_sympy, ends)) for name, ends in cell.items()}


def written_box(box: Mapping[str, Interval]) -> dict[str, list[str]]:
    return {name: [written(interval.lower), written(interval.upper)] for name, interval in box.items()}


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
        from numerics.results.verdict_text import verification_layout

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


@dataclass(frozen=True)
class Check(AsJson, Tabular):
    """Whether a certificate establishes its verdict, and what that verdict is about."""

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

    def __bool__(self) -> bool:
        return self.valid

    def layout(self) -> TableLayout:
        from numerics.results.verdict_text import check_layout

        return check_layout(self)

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        plain = ("valid", "message", "claim", "verdict", "model", "catalogue", "origin", "scope", "cells")
        lists = {name: list(getattr(self, name)) for name in ("formulas", "whole", "notes")}
        entries = {name: getattr(self, name) for name in plain}
        return {"version": JSON_VERSION, **entries, "box": written_box(self.box), **lists}
