"""`Expanded`, the result of `numerics.expand`: the first terms of an output's series as a parameter nears a point.

The series is Σ coefficient·base^power, where the base is the parameter's distance from the point, or its absolute value
if the point is infinite. As delta grows it might begin a + b/delta, and as delta falls to 1 it might begin c/(delta -
1).

A coefficient may contain logarithms of the base, an exponential factor, and constants that are defined by equations of
their own. The series is derived elsewhere; this module holds it, and writes it as text, Markdown, LaTeX or JSON.
"""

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
from derive.model import Prose, equation
from numerics.results.layout import latex_number
from numerics.results.solution import JSON_VERSION, Status, json_parameters
from numerics.results.statements import Display, Statement, Written, text_prose
from numerics.support.decimals import exact_decimal, significant


class ExpandedTerm(NamedTuple):
    """One term, coefficient·base^power. `value` is the coefficient as a number, or None while symbols remain in it."""

    power: Fraction
    coefficient: Expr
    value: mpf | None


class Constant(NamedTuple):
    """A symbol in the coefficients, with the equation that defines it, and its value if that is a number."""

    symbol: Symbol
    equation: sp.Eq
    value: mpf | None


class Numeral(Symbol):
    """A decimal that prints as it is written."""

    __slots__ = ()

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        """In a product it comes first, as a number does."""
        return 1, 1, cls.__name__

    @property
    def latex(self) -> str:
        return latex_number(self.name)


def balanced(formula: Expr) -> sp.Eq:
    """The equation formula = 0, with terms moved across so that none has a minus sign in front."""
    by_minus_sign = sp.sift(sp.Add.make_args(formula), lambda term: term.could_extract_minus_sign())
    left = sp.Add(*by_minus_sign[False])
    right = -sp.Add(*by_minus_sign[True])
    if left == 0:
        return equation(right, left)
    return equation(left, right)


def _stated(name: str | Symbol, number: str) -> sp.Eq:
    """The equation name = number, in which the number keeps its digits."""
    symbol = Symbol(name) if isinstance(name, str) else name
    return equation(symbol, Numeral(number))


@dataclass(frozen=True, repr=False)
class Expanded(Written):
    """The leading `terms` of an output's series as `parameter` goes to `point`. It is checked, not proved.

    A power is that of the parameter if the point is infinite, and otherwise of its distance from the point.
    A finite point is approached from above if `side` is 1, and from below if it is -1. `parameters` has the values of
    the other parameters, `where` defines the constants in the coefficients, and `regime` says where the series holds.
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
    conditions: Prose = ()
    """The regime, as words and formulas."""
    message: str = ""
    output_latex: str = ""

    @property
    def regime(self) -> str:
        return text_prose(self.conditions)

    @property
    def _base(self) -> Expr:
        """The positive quantity whose powers make up the series."""
        if self.point.is_infinite:
            return self.side * self.parameter
        return self.side * (self.parameter - self.point)

    @property
    def formula(self) -> Expr:
        """The sum of the terms, as SymPy."""
        return sp.Add(*(term.coefficient * self._base ** sp.Rational(term.power) for term in self.terms))

    @property
    def _point_text(self) -> str:
        """The point as JSON has it, such as 0, 1- or delta_star+. A number approached from above takes no sign."""
        text = to_text(self.point)
        if self.point.is_infinite:
            return text
        if self.side < 0:
            return text + "-"
        return text + "+" if self.point.is_Symbol else text

    def _number(self, value: mpf | None) -> str | None:
        return None if value is None else significant(value, self.digits)

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        return {
            "version": JSON_VERSION,
            "model": self.model,
            "output": self.output,
            "parameter": self.parameter.name,
            "point": self._point_text,
            **json_parameters(self.parameters, self.digits),
            "status": str(self.status),
            "terms": [
                {"power": str(power), "coefficient": to_text(coefficient), "value": self._number(value)}
                for power, coefficient, value in self.terms
            ],
            "where": [
                {"name": symbol.name, "equation": to_text(definition), "value": self._number(value)}
                for symbol, definition, value in self.where
            ],
            "regime": self.regime,
            "message": self.message,
        }

    def _statement(self) -> Statement:
        """The series in symbols, then in decimals if that adds anything, and then its constants."""
        blocks: Statement = [self._heading()]
        if self.status is not Status.SOLVED:
            return [*blocks, (f"{self.status}: {self.message}.",)]
        blocks.append(self._series([term.coefficient for term in self.terms]))
        values = [term.value for term in self.terms if term.value is not None]
        are_all_whole = all(term.coefficient.is_Integer for term in self.terms)
        if len(values) == len(self.terms) and not are_all_whole:
            blocks.append(self._series([self._as_decimal(value) for value in values]))
        if self.where:
            blocks.append(("where",))
            blocks += [Display.of(constant.equation) for constant in self.where]
        blocks += self._roots()
        return [*blocks, ("Regime: ", *self.conditions, f". Note: {self.message}.")]

    def _heading(self) -> Prose:
        """The first line, such as "hard-svm, mu = 1, as delta goes to 0 from above:"."""
        given = []
        for name, value in self.parameters.items():
            given += [", ", _stated(name, exact_decimal(value, 6))]
        if self.point.is_infinite:
            side = ""
        elif self.side > 0:
            side = " from above"
        else:
            side = " from below"
        return (self.model, *given, ", as ", self.parameter, " goes to ", self.point, f"{side}:")

    def _as_decimal(self, value: mpf) -> Expr:
        """A coefficient's value, with its sign outside the numeral so that the sum prints as a - b."""
        sign = 1 if value > 0 else -1
        return Numeral(significant(abs(value), self.digits)) * sign

    def _roots(self) -> Statement:
        """A sentence with the values of the constants that are defined only implicitly, if there are any."""
        parts = []
        for symbol, definition, value in self.where:
            if value is not None and definition.lhs != symbol:
                parts += [", ", _stated(symbol, significant(value, self.digits))]
        if not parts:
            return []
        return [("at the root ", *parts[1:], ".")]

    def _series(self, coefficients: list[Expr]) -> Display:
        """The series with these coefficients. The terms are joined as text, since a SymPy sum would reorder them."""
        pairs = zip(coefficients, self.terms, strict=True)
        terms = [coefficient * self._base ** sp.Rational(term.power) for coefficient, term in pairs]
        if not terms:
            terms = [sp.S.Zero]
        text = " + ".join(map(to_text, terms)).replace("+ -", "- ")
        latex = series_latex(self.output_latex, terms)
        return Display(f"{self.output} = {text} + ...", latex, has_moments=sp.Tuple(*terms).has(T))

    def __repr__(self) -> str:
        answer = f"{self.output} = {to_text(self.formula)}" if self.terms else self.message
        return f"<Expanded {self.model} {self.status}: {answer}>"
