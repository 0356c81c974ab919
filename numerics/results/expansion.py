"""An expansion as a result, in text, LaTeX and JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import sympy as sp
from mpmath import mpf
from sympy import Expr, Symbol

from derive.formulas.lines import series_latex
from derive.formulas.printing import to_text
from derive.formulas.special import T
from derive.model import equation
from numerics.results.layout import latex_number
from numerics.results.solution import JSON_VERSION, Status, json_parameters
from numerics.results.statements import Display, Statement, Written
from numerics.support.decimals import exact_decimal, significant


class ExpandedTerm(NamedTuple):
    """`value` is None while symbols remain."""

    power: Fraction
    coefficient: Expr
    value: mpf | None


class Constant(NamedTuple):
    symbol: Symbol
    equation: sp.Eq
    value: mpf | None


class Numeral(Symbol):
    """A decimal that prints as it is written."""

    __slots__ = ()

    @property
    def latex(self) -> str:
        return latex_number(self.name)


def balanced(formula: Expr) -> sp.Eq:
    """formula = 0, with no minus sign in front of a term."""
    sides = sp.sift(sp.Add.make_args(formula), lambda term: term.could_extract_minus_sign())
    left, right = sp.Add(*sides[False]), -sp.Add(*sides[True])
    return equation(left, right) if left != 0 else equation(right, left)


def _stated(name: str | Symbol, number: str) -> sp.Eq:
    return equation(Symbol(name) if isinstance(name, str) else name, Numeral(number))


@dataclass(frozen=True, repr=False)
class Expanded(Written):
    """The leading `terms` of an output, and `where` its constants are defined. It is checked, not proved.

    A power is that of the parameter if the point is infinite, and otherwise of its distance from the point.
    """

    model: str
    output: str
    parameter: Symbol
    point: Expr
    side: int
    parameters: Mapping[str, Expr]
    digits: int
    status: Status = Status.SOLVED
    terms: tuple[ExpandedTerm, ...] = ()
    where: tuple[Constant, ...] = ()
    regime: str = ""
    message: str = ""
    output_latex: str = ""

    @property
    def _base(self) -> Expr:
        return self.side * (self.parameter if self.point.is_infinite else self.parameter - self.point)

    @property
    def formula(self) -> Expr:
        """The sum of the terms, as SymPy."""
        return sp.Add(*(term.coefficient * self._base ** sp.Rational(term.power) for term in self.terms))

    @property
    def _point_text(self) -> str:
        return to_text(self.point) + ("" if self.point.is_infinite else "+" if self.side > 0 else "-")

    def _number(self, value: mpf | None) -> str | None:
        return None if value is None else significant(value, self.digits)

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        return {
            "version": JSON_VERSION,
            "model": self.model,
            "output": self.output,
            "parameter": self.parameter.name,
            "point": self._point_text if self.point.is_Symbol or self.side < 0 else to_text(self.point),
            **json_parameters(self.parameters, self.digits),
            "status": str(self.status),
            "terms": [
                {"power": str(t.power), "coefficient": to_text(t.coefficient), "value": self._number(t.value)}
                for t in self.terms
            ],
            "where": [
                {"name": c.symbol.name, "equation": to_text(c.equation), "value": self._number(c.value)}
                for c in self.where
            ],
            "regime": self.regime,
            "message": self.message,
        }

    def _statement(self) -> Statement:
        given = [x for name, value in self.parameters.items() for x in (", ", _stated(name, exact_decimal(value, 6)))]
        side = "" if self.point.is_infinite else " from above" if self.side > 0 else " from below"
        blocks: Statement = [(self.model, *given, ", as ", self.parameter, " goes to ", self.point, f"{side}:")]
        if self.status is not Status.SOLVED:
            return [*blocks, (f"{self.status}: {self.message}.",)]
        blocks.append(self._series([term.coefficient for term in self.terms]))
        if all(term.value is not None for term in self.terms) and not all(t.coefficient.is_Integer for t in self.terms):
            blocks.append(
                self._series(
                    [
                        Numeral(significant(abs(t.value), self.digits)) * (1 if t.value > 0 else -1)
                        for t in self.terms
                        if t.value is not None
                    ]
                )
            )
        if self.where:
            blocks += [("where",), *(Display.of(constant.equation) for constant in self.where)]
        roots = (c for c in self.where if c.value is not None and c.equation.lhs != c.symbol)
        if numbers := [x for c in roots for x in (", ", _stated(c.symbol, self._number(c.value) or ""))]:
            blocks.append(("at the root ", *numbers[1:], "."))
        return [*blocks, (f"Regime: {self.regime}. Note: {self.message}.",)]

    def _series(self, coefficients: list[Expr]) -> Display:
        """The terms stay in their order."""
        terms = [
            c * self._base ** sp.Rational(term.power) for c, term in zip(coefficients, self.terms, strict=True)
        ] or [sp.S.Zero]
        text = " + ".join(map(to_text, terms)).replace("+ -", "- ")
        latex = series_latex(self.output_latex, terms)
        return Display(f"{self.output} = {text} + ...", latex, has_moments=sp.Tuple(*terms).has(T))

    def __repr__(self) -> str:
        answer = f"{self.output} = {to_text(self.formula)}" if self.terms else self.message
        return f"<Expanded {self.model} {self.status}: {answer}>"
