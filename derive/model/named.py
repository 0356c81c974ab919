"""The read-only mapping in which a model keeps its equations and outputs, so that a notebook shows them as LaTeX."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

import sympy as sp

from derive.formulas.printing import latex_name, to_latex

_Value = TypeVar("_Value")


class Named(Mapping[str, _Value]):
    """A read-only mapping that renders as mathematics in a notebook."""

    def __init__(self, items: Mapping[str, _Value]) -> None:
        self._items = dict(items)

    def __getitem__(self, name: str) -> _Value:
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)

    def _repr_latex_(self) -> str:
        lines = []
        for name, value in self.items():
            if isinstance(value, sp.Eq):
                lines.append(to_latex(value))
            else:
                lines.append(f"{latex_name(name)} = {to_latex(value)}")
        return r"$$\begin{gathered}" + r" \\ ".join(lines) + r"\end{gathered}$$"
