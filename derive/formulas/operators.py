"""Notation for showing the steps of a derivation, such as "min over w of f" or a derivative that is yet to be taken.

Each operator is a SymPy function that never evaluates. It keeps its arguments, so that later steps can take it apart,
and it knows how to print as text and as LaTeX.
"""

from typing import Any, ClassVar

import sympy as sp
from sympy import Expr, Symbol

_TEXT_BRACKET = "[{}]"
_LATEX_BRACKET = r"\left[{}\right]"


class Operator(sp.Function):
    """A function that never evaluates. A subclass gives `text` and `latex` templates, which its arguments fill."""

    text: ClassVar[str]
    latex: ClassVar[str]
    is_real = True
    is_number = False

    def __init_subclass__(cls, text: str = "", latex: str = "") -> None:
        super().__init_subclass__()
        if text:
            cls.text = text
            cls.latex = latex

    def _parts(self, printer: Any, bracket: str) -> list[str]:
        """The strings that fill the template. `bracket` is a template for square brackets, in text or in LaTeX."""
        return [printer._print(argument) for argument in self.args]

    def _eval_evalf(self, prec: int) -> None:
        return None

    def _sympystr(self, printer: Any) -> str:
        return self.text.format(*self._parts(printer, _TEXT_BRACKET))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        written = self.latex.format(*self._parts(printer, _LATEX_BRACKET))
        return written if exp is None else f"{{{written}}}^{{{exp}}}"


class Extremum(Operator):
    """An optimisation of the first argument, its `body`, `over` the variables that are the other arguments."""

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def over(self) -> tuple[Symbol, ...]:
        return tuple(self.args[1:])

    def _parts(self, printer: Any, bracket: str) -> list[str]:
        return [printer._print(self.body), ", ".join(map(printer._print, self.over))]


class Minimum(Extremum, text="min over {1} of {0}", latex=r"\min_{{{1}}}\; {0}"):
    """Minimum(body, *variables): the least value of the body over the variables."""


class Maximum(Extremum, text="max over {1} of {0}", latex=r"\max_{{{1}}}\; {0}"):
    """Maximum(body, *variables): the greatest value of the body over the variables."""


class Stationary(Extremum, text="stationary over {1} of {0}", latex=r"\operatorname*{{extr}}_{{{1}}}\; {0}"):
    """Stationary(body, *variables): the value at a saddle, where some variables minimise and the others maximise."""


class Ramp(Operator, text="ramp({0})^{1}", latex=r"\left({0}\right)_{{+}}^{{{1}}}"):
    """Ramp(x, k) is max(0, x)^k. For k = 0 it is the step function."""


class Slope(Operator, text="diff({0}, {1})", latex=r"\partial_{{{1}}} {0}"):
    """Slope(quantity, parameter): the total derivative, in which the solution of the model's equations moves too."""

    def _parts(self, printer: Any, bracket: str) -> list[str]:
        quantity, parameter = map(printer._print, self.args)
        is_latex = bracket != _TEXT_BRACKET
        if is_latex and not self.args[0].is_Atom:
            quantity = rf"\left({quantity}\right)"
        return [quantity, parameter]
