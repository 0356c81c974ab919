"""`Declared`: the SymPy symbol for a parameter or an unknown that a model declares, such as a ratio δ in (0, ∞).

It carries the interval of its values, from which `derive.calculus.signs` finds the signs of formulas, and its spelling
in LaTeX. SymPy itself is told what that interval implies: that the symbol is real, and any sign that it must have.
"""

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
        # `proved_sign` gives -1, 0 or 1, or None if it cannot tell.
        lower_sign = -1 if domain.start.is_infinite else proved_sign(domain.start)
        upper_sign = 1 if domain.end.is_infinite else proved_sign(domain.end)
        is_open_at_zero = (lower_sign == 0 and domain.left_open) or (upper_sign == 0 and domain.right_open)
        facts = {
            "real": True,
            "nonnegative": lower_sign in (0, 1),
            "nonpositive": upper_sign in (0, -1),
            "nonzero": lower_sign == 1 or upper_sign == -1 or is_open_at_zero,
        }
        assumptions = {fact: True for fact, holds in facts.items() if holds}
        symbol: Declared = sp.Symbol.__xnew__(cls, name, **assumptions)  # past SymPy's cache, which goes by name
        symbol.domain = domain
        symbol.latex = latex
        return symbol

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.name, self.domain, self.latex), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.domain, self.latex

    def closed_ends(self) -> list[sp.Expr]:
        """The endpoints of the domain that the symbol may take, such as 0 for [0, ∞)."""
        ends = []
        if not self.domain.left_open:
            ends.append(self.domain.start)
        if not self.domain.right_open:
            ends.append(self.domain.end)
        return ends
