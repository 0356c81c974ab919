"""The symbols that users declare."""

from typing import Any

import sympy as sp

POSITIVE = sp.Interval.open(0, sp.oo)
REAL = sp.Interval(-sp.oo, sp.oo)


class Declared(sp.Symbol):
    """A symbol that knows its domain and its LaTeX. It never equals a symbol of the derivation with the same name."""

    __slots__ = ("domain", "latex")

    domain: sp.Interval
    latex: str

    def __new__(cls, name: str, domain: sp.Interval, latex: str = "") -> "Declared":
        facts = {
            "real": True,
            "nonnegative": domain.start.is_nonnegative,
            "nonpositive": domain.end.is_nonpositive,
            "nonzero": domain.contains(0) is sp.false,
        }
        symbol: Declared = sp.Symbol.__xnew__(cls, name, **{fact: True for fact, holds in facts.items() if holds})
        symbol.domain, symbol.latex = domain, latex
        return symbol

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.name, self.domain, self.latex), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.domain, self.latex

    def closed_ends(self) -> list[sp.Expr]:
        domain = self.domain
        return [
            end for end, is_open in ((domain.start, domain.left_open), (domain.end, domain.right_open)) if not is_open
        ]
