"""`Boundaries`, the values of one parameter at which a model changes phase.

The function `numerics.boundary` and the command `derive boundary` give this result. A phase is a regime of the model,
such as "separable" or "inseparable" data for an SVM. The search is made once for each point of the other parameters.
This module holds what it found, and writes that as a table or as JSON.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mpmath import mpf
from sympy import Expr

from numerics.results.display import Tabular
from numerics.results.layout import Cell, Label, TableLayout
from numerics.results.saving import Certified
from numerics.results.solution import EXTRA_ENCLOSURE_DIGITS, JSON_VERSION, AsJson, Status, json_parameters
from numerics.support.decimals import exact_decimal, significant

ONE_LINE_ONLY = "a certificate is about one line; give each other parameter one value"

_PARAMETER_DIGITS = 6
_MOST_MESSAGES = 3  # among a table's notes


class Change(NamedTuple):
    """A change of phase at `value`, from the phase `below` it to the phase `above` it.

    If the change is certified, `enclosure` is an interval round the value. The phase `below` is proved to hold at its
    lower end, and the phase `above` at its upper end.
    """

    value: mpf
    below: str
    above: str
    enclosure: tuple[mpf, mpf] | None = None


class BoundaryRow(NamedTuple):
    """The changes of phase at one point of the other `parameters`. Unless it is solved, some may be missing."""

    parameters: Mapping[str, Expr]
    status: Status
    boundaries: tuple[Change, ...]
    message: str
    digits: int | None = None
    """Set only if the user asked for no digits and the model's integrals support fewer than the default: that many."""
    first_phase: str = ""
    """The phase at the lowest value that was scanned."""
    certificate: Mapping[str, Any] | None = None
    """The proof that the range has no other boundary, if one was asked for and found."""

    @property
    def complete(self) -> bool:
        """Whether it is proved that the range has no other boundary."""
        return self.certificate is not None


@dataclass(frozen=True)
class Boundaries(AsJson, Tabular, Certified):
    """Where a model's phase changes along one `parameter`.

    There is a row for each point of the other parameters. Each row has its `boundaries`, from the lowest up.
    """

    model: str
    parameter: str
    digits: int
    certified: bool
    rows: tuple[BoundaryRow, ...]
    spellings: Mapping[str, str]
    """The LaTeX of each parameter's name."""
    certificate: Mapping[str, Any] | None = field(default=None, repr=False, compare=False)
    """That of the only row. Of several rows, each has its own."""

    def __iter__(self) -> Iterator[BoundaryRow]:
        return iter(self.rows)

    def __getitem__(self, row: int) -> BoundaryRow:
        return self.rows[row]

    @property
    def status(self) -> Status:
        """Solved if every row is solved, and otherwise undecided."""
        is_complete = all(row.status is Status.SOLVED for row in self.rows)
        return Status.SOLVED if is_complete else Status.UNDECIDED

    def why_no_certificate(self) -> str:
        if len(self.rows) > 1:
            return ONE_LINE_ONLY
        return "only a range that is proved to have no other boundary has a certificate; see the row's message"

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        rows = [
            {
                **json_parameters(row.parameters, self.digits),
                "status": str(row.status),
                "message": row.message,
                "boundaries": list(map(self._written, row.boundaries)),
                "complete": row.complete,
            }
            for row in self.rows
        ]
        about = {"model": self.model, "parameter": self.parameter, "digits": self.digits, "certified": self.certified}
        return {"version": JSON_VERSION, **about, "rows": rows}

    def _written(self, change: Change) -> dict[str, Any]:
        """A change's JSON object. The ends of its enclosure are rounded outwards."""
        written: dict[str, Any] = change._asdict() | {"value": significant(change.value, self.digits)}
        if change.enclosure is not None:
            lower, upper = change.enclosure
            digits = self.digits + EXTRA_ENCLOSURE_DIGITS
            written["enclosure"] = [significant(lower, digits, "down"), significant(upper, digits, "up")]
        return written

    def layout(self) -> TableLayout:
        """A table with a line for each change of phase, led by the other parameters that vary."""
        first = self.rows[0].parameters
        varying = [name for name in first if any(row.parameters[name] != first[name] for row in self.rows)]
        lines: list[tuple[Cell, ...]] = []
        for row in self.rows:
            lines += self._lines(row, varying)
        labels = [Label.name(name, self.spellings[name]) for name in (*varying, self.parameter)]
        labels += [Label.words("below"), Label.words("above")]
        headers = tuple((label,) for label in labels)
        return TableLayout(headers, tuple(lines), self._notes(varying), keys=len(varying), subject=self.model)

    def _lines(self, row: BoundaryRow, varying: list[str]) -> Iterator[tuple[Cell, ...]]:
        """A line for each of a row's changes, and one more that says so if it has none or is undecided."""
        digits = max(self.digits, _PARAMETER_DIGITS)
        keys = [Cell(exact_decimal(row.parameters[name], digits)) for name in varying]
        for change in row.boundaries:
            value = Cell(significant(change.value, self.digits))
            yield (*keys, value, Cell.words(change.below), Cell.words(change.above))
        blank = Cell.words("")
        if row.status is not Status.SOLVED:
            yield (*keys, Cell.no_number("undecided"), blank, blank)
        elif not row.boundaries:
            yield (*keys, Cell.no_number("none"), blank, blank)

    def _notes(self, varying: list[str]) -> tuple[str, ...]:
        """The title with the parameters that are fixed, and the first few distinct messages of the rows."""
        fixed = {name: value for name, value in self.rows[0].parameters.items() if name not in varying}
        fixed_at = ", ".join(f"{name} = {exact_decimal(value, _PARAMETER_DIGITS)}" for name, value in fixed.items())
        title = f"Phase boundaries of {self.model} in {self.parameter}"
        notes = [f"{title}, at {fixed_at}" if fixed else title]
        sentences = dict.fromkeys(row.message[:1].upper() + row.message[1:] + "." for row in self.rows)
        notes += list(sentences)[:_MOST_MESSAGES]
        if self.certified:
            notes.append("Certified: the phase is proved to change within one unit of each last digit.")
        proved = sum(row.complete for row in self.rows)
        if proved and len(self.rows) > 1:
            notes.append(f"The list is proved to be complete at {proved} of the {len(self.rows)} points.")
        return tuple(notes)
