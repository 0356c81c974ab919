"""Claims: comparisons among a model's outputs, its parameters and their derivatives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import is_nonnegative, somewhere_between
from derive.errors import InputError, quoted
from derive.formulas.operators import Operator
from derive.formulas.parser import parse_chain
from derive.formulas.printing import to_latex
from derive.formulas.special import step
from derive.formulas.stable import expanded_size, is_zero
from derive.formulas.tokens import tokenize
from derive.model import Model

MAX_ORDER = 3
_SMALL_FORMULA = 80


class Slope(Operator):
    """The total derivative of a quantity in a parameter, with the root moving along."""

    text = "diff({0}, {1})"
    latex = r"\partial {0} / \partial {1}"

    @classmethod
    def eval(cls, quantity: Expr, parameter: Symbol) -> Expr | None:
        if quantity.has(sp.nan, sp.zoo) or quantity.is_infinite:
            return sp.nan
        return None if quantity.free_symbols else sp.S.Zero

    def _parts(self, printer: object, bracket: str) -> list[str]:
        quantity, parameter = super()._parts(printer, bracket)
        return [rf"\left({quantity}\right)" if "left" in bracket and not self.args[0].is_Atom else quantity, parameter]


class Gap(NamedTuple):
    """`greater` is claimed to be `>`, `>=` or `==` to `lesser`."""

    greater: Expr
    relation: str
    lesser: Expr


@dataclass(frozen=True, eq=False)
class Claim:
    """`mentioned` has a symbol for each output that the text names.

    Those must exist, and so must the `delicate` parts, which SymPy may have cancelled from the sides: y/y has 1/y.
    """

    text: str
    chains: tuple[tuple[tuple[Expr, ...], tuple[str, ...]], ...]
    mentioned: Mapping[str, Symbol]
    delicate: tuple[Expr, ...]

    @property
    def gaps(self) -> list[Gap]:
        return [
            Gap(right, sign.replace("<", ">"), left) if "<" in sign else Gap(left, sign, right)
            for sides, signs in self.chains
            for sign, left, right in zip(signs, sides, sides[1:], strict=False)
        ]

    @property
    def latex(self) -> str:
        signs = {"<=": r"\leq", ">=": r"\geq", "==": "="}
        plain = {symbol: Symbol(name) for name, symbol in self.mentioned.items()}
        chains = (
            " ".join(
                f"{to_latex(side.xreplace(plain))} {signs.get(link, link)}"
                for side, link in zip(sides, (*links, ""), strict=True)
            )
            for sides, links in self.chains
        )
        return r"\mbox{ and }".join(chains).strip()

    @property
    def varied(self) -> set[Symbol]:
        """The parameters in which something is differentiated."""
        return {slope.args[1] for sides, _ in self.chains for side in sides for slope in side.atoms(Slope)}

    def formulas(self, outputs: Mapping[str, Expr]) -> tuple[Expr, ...]:
        """The gaps, the mentioned outputs and then the delicate parts, in a phase's own formulas."""
        values = {symbol: outputs[name] for name, symbol in self.mentioned.items()}
        gaps = (_difference(_with(gap.greater, values), _with(gap.lesser, values)) for gap in self.gaps)
        return (*gaps, *values.values(), *(_with(part, values) for part in self.delicate))


def _difference(greater: Expr, lesser: Expr) -> Expr:
    """Two sides that are infinite in the same direction are equal."""
    return sp.S.Zero if greater in (sp.oo, -sp.oo) and greater == lesser else greater - lesser


def _with(formula: Expr, values: Mapping[Symbol, Expr]) -> Expr:
    try:
        return (
            sp.nan
            if any(value is sp.nan and formula.has(s) for s, value in values.items())
            else formula.xreplace(values)
        )
    except (TypeError, ValueError):  # SymPy refuses to compare what is undefined
        return sp.nan


def read_claim(text: str, model: Model) -> Claim:
    """Chains of comparisons, joined by `and`."""
    if not isinstance(text, str):
        raise InputError(f'{quoted(text)} is not a claim; write one as text, such as "error < 1/4"')
    parameters = {parameter.name: parameter for parameter in model.parameters}
    outputs = {name: sp.Dummy(name, extended_real=True) for name in model.outputs if name not in parameters}

    parts: list[Expr] = []

    def slope(quantity: Expr, parameter: Expr) -> Expr:
        if not any(parameter == p.symbol and not p.integer for p in parameters.values()):
            raise InputError("diff needs a parameter that is not a whole number; write diff(output, parameter)")
        if _order(quantity) >= MAX_ORDER:
            raise InputError(f"diff may be nested {MAX_ORDER} deep; use a lower derivative")
        parts.append(quantity)
        return Slope(quantity, parameter)

    chains, named = [], set()
    for part in re.split(r"\band\b", text):
        if "!=" in part or "≠" in part:
            raise InputError("a claim cannot use !=; write abs(a - b) > 0")
        sides, signs = parse_chain(
            part, {**outputs, **{name: p.symbol for name, p in parameters.items()}}, {"diff": slope}, parts=parts
        )
        if not signs:
            raise InputError(f'{quoted(part.strip())} compares nothing; write a claim such as "error < 1/4", in quotes')
        chains.append((tuple(sides), tuple(signs)))
        named |= {token.text for token in tokenize(part)}
    return Claim(
        " ".join(text.split()),
        tuple(chains),
        {name: s for name, s in outputs.items() if name in named},
        tuple(dict.fromkeys(part for part in parts if part.free_symbols)),
    )


def _order(formula: Expr) -> int:
    return max((1 + _order(slope.args[0]) for slope in formula.atoms(Slope)), default=0)


@lru_cache(maxsize=1024)
def is_tie(gap: Expr, fixed: tuple[tuple[Symbol, Expr], ...]) -> bool:
    """Whether a gap is shown to be zero whatever the other symbols are."""
    slopes = {slope: sp.Dummy(real=True) for slope in gap.atoms(Slope)}
    value = gap.xreplace(slopes).xreplace(dict(fixed))
    if value.has(sp.nan, sp.zoo):
        return False
    is_small = sp.count_ops(value) < _SMALL_FORMULA and expanded_size(value) < _SMALL_FORMULA
    return is_zero(value) or bool(is_small and sp.radsimp(sp.cancel(value)) == 0)


def is_never_negative(gap: Expr, box: Mapping[Symbol, tuple[Expr, Expr]]) -> bool:
    """Whether a continuous formula in the parameters is shown to be at least 0 on a box, up to its very edges."""
    if not gap.free_symbols <= box.keys() or gap.has(Slope, step, sp.sign, sp.floor, sp.ceiling, sp.Piecewise):
        return False
    inside = {
        symbol: lower if lower == upper else somewhere_between(lower, upper) for symbol, (lower, upper) in box.items()
    }
    return sp.count_ops(gap) < _SMALL_FORMULA and is_nonnegative(gap.xreplace(inside))
