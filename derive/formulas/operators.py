"""Inert notation for the steps of a derivation."""

from typing import Any, ClassVar

import sympy as sp
from sympy import Expr, Symbol


class Operator(sp.Function):
    """Prints by filling a template with its arguments."""

    text: ClassVar[str]
    latex: ClassVar[str]
    is_real = True
    is_number = False

    def __init_subclass__(cls, text: str = "", latex: str = "") -> None:
        super().__init_subclass__()
        if text:
            cls.text, cls.latex = text, latex

    def _parts(self, printer: Any, bracket: str) -> list[str]:
        return [printer._print(argument) for argument in self.args]

    def _eval_evalf(self, prec: int) -> None:
        return None

    def _sympystr(self, printer: Any) -> str:
        return self.text.format(*self._parts(printer, "[{}]"))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        written = self.latex.format(*self._parts(printer, r"\left[{}\right]"))
        return written if exp is None else f"{{{written}}}^{{{exp}}}"


class Extremum(Operator):
    """The first argument is optimised over the others."""

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def over(self) -> tuple[Symbol, ...]:
        return tuple(self.args[1:])

    def _parts(self, printer: Any, bracket: str) -> list[str]:
        return [printer._print(self.body), ", ".join(map(printer._print, self.over))]


class Minimum(Extremum, text="min over {1} of {0}", latex=r"\min_{{{1}}}\; {0}"):
    """Over the variables that follow the objective."""


class Maximum(Extremum, text="max over {1} of {0}", latex=r"\max_{{{1}}}\; {0}"):
    """Over the variables that follow the objective."""


class Stationary(Extremum, text="stationary over {1} of {0}", latex=r"\operatorname*{{extr}}_{{{1}}}\; {0}"):
    """A saddle point: some of the variables minimise, and the others maximise."""


class Ramp(Operator, text="ramp({0})^{1}", latex=r"\left({0}\right)_{{+}}^{{{1}}}"):
    """The positive part to a power; to the power 0, the step."""


class Slope(Operator, text="diff({0}, {1})", latex=r"\partial_{{{1}}} {0}"):
    """The total derivative of a quantity in a parameter, with the root moving along."""

    def _parts(self, printer: Any, bracket: str) -> list[str]:
        quantity, parameter = map(printer._print, self.args)
        return [rf"\left({quantity}\right)" if bracket != "[{}]" and not self.args[0].is_Atom else quantity, parameter]
