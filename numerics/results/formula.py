"""`Formula`, the result of `numerics.formula` and `numerics.best_formula`: an equation in symbols for a quantity.

`formula` gives an output as a formula in the parameters. `best_formula` gives the value of a parameter that optimizes
an output, or the equation which that value solves. The equation is derived elsewhere. This module holds it, and writes
it as text, Markdown, LaTeX or JSON.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from sympy import Expr, Symbol

from derive.formulas.printing import to_latex, to_text
from derive.model import Prose
from numerics.results.solution import JSON_VERSION, Status, json_parameters
from numerics.results.statements import Display, Statement, Written
from numerics.support.arguments import DEFAULT_DIGITS
from numerics.support.decimals import exact_decimal


@dataclass(frozen=True, repr=False)
class Formula(Written):
    """An `equation` that gives one of a model's quantities, or that defines the best value of a parameter.

    `where` has the equations of any other symbols in it, and `parameters` the values that were put in.
    If no formula was found, the equation is None and `message` says why.
    """

    model: str
    quantity: str
    parameters: Mapping[str, Expr]
    status: Status = Status.SOLVED
    equation: sp.Eq | None = None
    where: tuple[sp.Eq, ...] = ()
    is_explicit: bool = False
    """Whether the formula can be evaluated directly, with no equation left to solve for a symbol in it."""
    is_best: bool | None = None
    """For a best value, whether it is shown to be the best, and not only stationary."""
    message: str = ""
    note: Prose = ()
    """The `message` with its formulas apart, so that they can be typeset. It is empty if there are none."""
    ranges: Mapping[str, sp.Interval] = field(default_factory=dict)
    """The ranges that were given to parameters which stay symbols."""
    roots: Mapping[Symbol, sp.Eq] = field(default_factory=dict)
    """For a symbol that `where` defines, a shorter equation of which it is the only positive root. That is printed."""

    @property
    def formula(self) -> Expr | None:
        """The right side of the equation, as SymPy."""
        return None if self.equation is None else self.equation.rhs

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        return {
            "version": JSON_VERSION,
            "model": self.model,
            "quantity": self.quantity,
            **json_parameters(self.parameters, DEFAULT_DIGITS),
            "status": str(self.status),
            "formula": None if self.formula is None else to_text(self.formula),
            "equation": None if self.equation is None else to_text(self.equation),
            "latex": None if self.equation is None else to_latex(self.equation),
            "where": [{"equation": to_text(stated)} for stated in self.where],
            "roots": {name.name: to_text(stated) for name, stated in self.roots.items()},
            "ranges": {name: [to_text(each.start), to_text(each.end)] for name, each in self.ranges.items()},
            "explicit": self.is_explicit,
            "best": self.is_best,
            "message": self.message,
        }

    def _statement(self) -> Statement:
        given = "".join(f", {name} = {exact_decimal(value, 6)}" for name, value in self.parameters.items())
        given += "".join(f", {name} in {to_text(interval)}" for name, interval in self.ranges.items())
        blocks: Statement = [(f"{self.model}{given}:",)]
        if self.equation is not None:
            blocks.append(Display.of(self.equation))
        defined = [stated for stated in self.where if stated.lhs not in self.roots]
        if defined:
            blocks += [("where",), *map(Display.of, defined)]
        for name, stated in self.roots.items():
            positive = sp.StrictGreaterThan(name, 0, evaluate=False)
            blocks += [("and " if defined else "where ", positive, " solves"), Display.of(stated)]
        if self.message:
            blocks.append(("Note: ", *(self.note or (self.message,)), "."))
        return blocks

    def __repr__(self) -> str:
        answer = self.message if self.equation is None else to_text(self.equation)
        return f"<Formula {self.model} {self.status}: {answer}>"
