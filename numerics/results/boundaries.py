"""Where the phase changes along a parameter."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from mpmath import mpf
from sympy import Expr

from numerics.results.display import Tabular
from numerics.results.layout import Cell, Label, TableLayout
from numerics.results.solution import JSON_VERSION, AsJson, Status, json_parameters
from numerics.support.decimals import exact_decimal, significant


class Change(NamedTuple):
    """The phases on each side of a value. If it is certified, they are proved at the ends of the `enclosure`."""

    value: mpf
    below: str
    above: str
    enclosure: tuple[mpf, mpf] | None = None


class BoundaryRow(NamedTuple):
    parameters: Mapping[str, Expr]
    status: Status
    boundaries: tuple[Change, ...]
    message: str
    digits: int | None = None
    """Those that the integrals support, where the default ones give way."""


@dataclass(frozen=True)
class Boundaries(AsJson, Tabular):
    """A row for each point of the other parameters. Each has its `boundaries`, from the lowest up."""

    model: str
    parameter: str
    digits: int
    certified: bool
    rows: tuple[BoundaryRow, ...]
    spellings: Mapping[str, str]

    def __iter__(self) -> Iterator[BoundaryRow]:
        return iter(self.rows)

    def __getitem__(self, row: int) -> BoundaryRow:
        return self.rows[row]

    @property
    def status(self) -> Status:
        return Status.SOLVED if all(row.status is Status.SOLVED for row in self.rows) else Status.UNDECIDED

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        rows = [
            {
                **json_parameters(row.parameters, self.digits),
                "status": str(row.status),
                "message": row.message,
                "boundaries": list(map(self._written, row.boundaries)),
            }
            for row in self.rows
        ]
        about = {"model": self.model, "parameter": self.parameter, "digits": self.digits, "certified": self.certified}
        return {"version": JSON_VERSION, **about, "rows": rows}

    def _written(self, change: Change) -> dict[str, Any]:
        found: dict[str, Any] = change._asdict() | {"value": significant(change.value, self.digits)}
        if (ends := change.enclosure) is not None:
            found["enclosure"] = [
                significant(ends[0], self.digits + 3, "down"),
                significant(ends[1], self.digits + 3, "up"),
            ]
        return found

    def layout(self) -> TableLayout:
        first = self.rows[0].parameters
        varying = [name for name in first if any(row.parameters[name] != first[name] for row in self.rows)]
        lines = []
        for row in self.rows:
            keys = tuple(Cell(exact_decimal(row.parameters[name], max(self.digits, 6))) for name in varying)
            found = [(Cell(significant(x.value, self.digits)), *map(Cell.words, x[1:3])) for x in row.boundaries]
            gap = Cell("none" if row.status is Status.SOLVED else "undecided", is_number=False, missing=True)
            is_whole = found and row.status is Status.SOLVED
            lines += [(*keys, *cells) for cells in found]
            if not is_whole:
                lines.append((*keys, gap, Cell.words(""), Cell.words("")))
        fixed = ", ".join(f"{name} = {exact_decimal(x, 6)}" for name, x in first.items() if name not in varying)
        title = f"Phase boundaries of {self.model} in {self.parameter}"
        notes = [f"{title}, at {fixed}" if fixed else title]
        notes += list(dict.fromkeys(row.message[:1].upper() + row.message[1:] + "." for row in self.rows))[:3]
        if self.certified:
            notes.append("Certified: the phase is proved to change within one unit of each last digit.")
        names = (Label.name(name, self.spellings[name]) for name in (*varying, self.parameter))
        headers = tuple((label,) for label in (*names, Label.words("below"), Label.words("above")))
        return TableLayout(headers, tuple(lines), tuple(notes), keys=len(varying), subject=self.model)
