"""`Solution`, a model's outputs at one point of its parameters, and the errors raised where there is no answer.

`numerics.solve` returns a `Solution`, and each row of a `Table` is one. The module also has what all results share:
their `Status`, and the helpers that write parameters and numbers as JSON. A number in JSON is decimal text, so that it
keeps all of its digits.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from mpmath import mp, mpf
from sympy import Expr

from derive.errors import InputError, unknown_name
from derive.formulas.printing import to_text
from derive.model import Scope
from numerics.results.display import Tabular
from numerics.results.layout import Cell, TableLayout, plain_headers
from numerics.results.saving import Certified
from numerics.support.decimals import exact_decimal, significant

JSON_VERSION = 1

EXTRA_ENCLOSURE_DIGITS = 3
"""How many more digits the ends of a proved interval are written with than the value inside it."""

_LEAST_JSON_PARAMETER_DIGITS = 17  # enough to tell any two float64 numbers apart
_LEAST_TITLE_DIGITS = 6


class Status(StrEnum):
    """Whether there is an answer, there is known to be none, or neither was shown. A member equals its JSON text."""

    SOLVED = "solved"
    NO_SOLUTION = "no-solution"
    UNDECIDED = "undecided"


class Best(StrEnum):
    """Whether tuned parameters are proved to be the best in their ranges, or are only the best that a search found."""

    PROVED = "proved"
    FOUND = "found"


class AsJson(ABC):
    """A result that can be written as JSON."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)


class UnknownKey(InputError, KeyError):
    """A bad name in `result[name]`. It is a `KeyError` too, as Python's users expect of a failed look-up."""

    def __str__(self) -> str:
        # A KeyError would put the message in quotes.
        return str(self.args[0])


@contextmanager
def as_unknown_key() -> Iterator[None]:
    """Turn any `InputError` in the block into an `UnknownKey`."""
    try:
        yield
    except InputError as error:
        raise UnknownKey(str(error)) from None


def look_up(values: Mapping[str, Any], name: str, kind: str = "output") -> Any:
    """`values[name]`, or an error that suggests the known names. `kind` is what the error calls a name."""
    if name not in values:
        raise UnknownKey(str(unknown_name(kind, name, values)))
    return values[name]


def json_number(value: mpf, digits: int) -> str | None:
    """A value as decimal text, or None if it is undefined."""
    return None if mp.isnan(value) else significant(value, digits)


def json_parameters(parameters: Mapping[str, Expr], digits: int) -> dict[str, Any]:
    """The two JSON entries for a point: its parameters as decimals, and as exact formulas such as sqrt(5)."""
    digits = max(digits, _LEAST_JSON_PARAMETER_DIGITS)
    return {
        "parameters": {name: exact_decimal(value, digits) for name, value in parameters.items()},
        "exact_parameters": {name: to_text(value) for name, value in parameters.items()},
    }


def title_of(model: str, parameters: Mapping[str, Expr], digits: int) -> str:
    """A result's first line, such as "hard-svm at delta = 2, mu = 1"."""
    digits = max(digits, _LEAST_TITLE_DIGITS)
    given = ", ".join(f"{name} = {exact_decimal(value, digits)}" for name, value in parameters.items())
    return f"{model} at {given}" if given else model


def _why_left_out(names: Sequence[str]) -> str:
    return f"the digits asked for could not be established for {', '.join(names)}, which may be exactly zero"


@dataclass(frozen=True, repr=False)
class Solution(AsJson, Tabular, Certified):
    """A model's outputs at one point, with `digits` correct significant digits. `solution[name]` gives an output.

    `phase` names the regime that the point is in, such as "separable". An output that is undefined there is nan.
    `scope` says whether the numbers describe the problem's one optimum, or just one root of its equations. `message`
    has any remarks, or why there is no answer. If `certified`, each pair in `enclosures` is proved to contain its
    output. Where parameters were tuned, `best` says whether they are proved the best, and `certificate` is that proof.
    For a Bayes model, `certificate` is the proof that its outputs belong to the right roots.
    """

    model: str
    parameters: Mapping[str, Expr]
    status: Status
    digits: int
    scope: Scope
    phase: str | None = None
    message: str = ""
    values: Mapping[str, mpf] = field(default_factory=dict)
    certified: bool = False
    enclosures: Mapping[str, tuple[mpf, mpf]] = field(default_factory=dict)
    whole: tuple[str, ...] = ()
    """The values that are counts, and are written without a decimal point."""
    left_out: tuple[str, ...] = ()
    """The outputs that were not needed, and for which no digits could be established."""
    best: Best | None = None
    certificate: Mapping[str, Any] | None = field(default=None, compare=False)
    _more: Callable[[str], mpf] | None = field(default=None, compare=False)
    """Solves at the same point for a quantity that is not among the values."""

    def __getitem__(self, name: str) -> mpf:
        """An output; or else an unknown, a boundary or a formula such as "diff(error, delta)", which is solved for."""
        if name in self.left_out:
            raise Undecided(replace(self, status=Status.UNDECIDED, values={}, message=_why_left_out([name])))
        self.unless_failed()
        if name in self.values or self._more is None:
            return look_up(self.values, name)
        with as_unknown_key():
            return self._more(name)

    def with_remarks(self, *remarks: str) -> "Solution":
        """The solution with the remarks in front of its message."""
        return replace(self, message="; ".join(filter(None, (*remarks, self.message))))

    def with_remarks_after(self, *remarks: str) -> "Solution":
        """The solution with the remarks at the end of its message."""
        return replace(self, message="; ".join(filter(None, (self.message, *remarks))))

    def leaving_out(self, names: Sequence[str]) -> "Solution":
        """The solution with a remark on the outputs that it lacks."""
        if not names:
            return self
        return replace(self, left_out=tuple(names)).with_remarks_after(_why_left_out(names))

    def unless_failed(self) -> "Solution":
        """This solution, if it is solved. Otherwise `NoSolution` or `Undecided` is raised."""
        if self.status is Status.NO_SOLUTION:
            raise NoSolution(self)
        if self.status is not Status.SOLVED:
            raise Undecided(self)
        return self

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        return {
            "version": JSON_VERSION,
            "model": self.model,
            **json_parameters(self.parameters, self.digits),
            "status": str(self.status),
            "phase": self.phase,
            "digits": self.digits,
            "message": self.message,
            "values": {name: self.written(name) for name in self.values},
            "certified": self.certified,
            "enclosures": {name: self._written_enclosure(name) for name in self.enclosures},
            "scope": str(self.scope),
            **({} if self.best is None else {"best": str(self.best)}),
        }

    def why_no_certificate(self) -> str:
        return "only a tuned value or a Bayes root that is proved the best has a certificate; see the result's message"

    def layout(self) -> TableLayout:
        """A table with a row for each output, under notes that give the point and its phase."""
        notes = [title_of(self.model, self.parameters, self.digits)]
        if self.status is not Status.SOLVED:
            notes.append(f"{self.status.replace('-', ' ')}: {self.message}")
        elif self.phase and self.message:
            notes.append(f"Phase: {self.phase} ({self.message})")
        elif self.phase:
            notes.append(f"Phase: {self.phase}")
        elif self.message:
            notes.append(self.message)
        if self.certified:
            notes.append("Certified: each true value is within one unit of the last digit shown.")
        rows = tuple((Cell.words(name), Cell.or_undefined(self.written(name))) for name in self.values)
        return TableLayout(plain_headers("output", "value"), rows, tuple(notes), subject=self.model)

    def written(self, name: str) -> str | None:
        """A value as decimal text, or None if it is undefined."""
        if name in self.whole:
            return str(int(self.values[name]))
        return json_number(self.values[name], self.digits)

    def _written_enclosure(self, name: str) -> list[str] | None:
        """The ends of an output's enclosure, rounded outwards so that they still contain the output."""
        lower, upper = self.enclosures[name]
        if mp.isnan(lower):
            return None
        digits = self.digits + EXTRA_ENCLOSURE_DIGITS
        return [significant(lower, digits, "down"), significant(upper, digits, "up")]

    def __repr__(self) -> str:
        values = (f"{name}={significant(value, self.digits)}" for name, value in self.values.items())
        return f"<Solution {self.model} {self.status}: {', '.join(values) or self.message}>"


class SolveError(Exception):
    """There is no answer to give. `solution` has the status, the phase and the reason."""

    def __init__(self, solution: Solution) -> None:
        super().__init__(solution)
        self.solution = solution

    def __str__(self) -> str:
        return self.solution.message


class NoSolution(SolveError):
    """The mathematics says that there is no solution at this point."""


class Undecided(SolveError):
    """The solver or the proof did not get there. A solution may or may not exist."""
