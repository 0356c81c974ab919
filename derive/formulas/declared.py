"""The symbols that users declare."""

from typing import Any

import sympy as sp

from derive.formulas.trees import proved_sign

POSITIVE = sp.Interval.open(0, sp.oo)
REAL = sp.Interval(-sp.oo, sp.oo)


class Declared(sp.Symbol):
    """A symbol that knows its domain and its LaTeX. It never equals a symbol of the derivation with the same name."""

    __slots__ = ("domain", "latex")

    domain: sp.Interval
    latex: str

    def __new__(cls, name: str, domain: sp.Interval, latex: str = "") -> "Declared":
        lower, upper = (
            side if end.is_infinite else proved_sign(end) for side, end in ((-1, domain.start), (1, domain.end))
        )
        is_open_at_zero = (lower == 0 and domain.left_open) or (upper == 0 and domain.right_open)
        facts = {
            "real": True,
            "nonnegative": lower in (0, 1),
            "nonpositive": upper in (0, -1),
            "nonzero": lower == 1 or upper == -1 or is_open_at_zero,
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
