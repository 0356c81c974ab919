"""A list of equally likely numbers as a function of a standard normal, so that a mean over it is a Gaussian integral.

Every back end takes such an integral as a sum over an array, and so a formula stays short however long the list is.
"""

import math
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import Any

import sympy as sp
from flint import fmpq
from sympy import Expr
from sympy.core.expr import AtomicExpr

_SHOWN = 4


class Entries(AtomicExpr):
    """Rational numbers that SymPy treats as one atom. In a formula, one of them goes by the `label`."""

    __slots__ = ("_hash", "label", "numbers")

    numbers: tuple[sp.Rational, ...]
    label: str
    _hash: int
    is_commutative = True
    is_number = False

    def __new__(cls, numbers: Iterable[sp.Rational], label: str = "entry") -> "Entries":
        created: Entries = AtomicExpr.__new__(cls)
        created.numbers, created.label = tuple(numbers), label
        created._hash = hash(tuple((number.p, number.q) for number in created.numbers))
        return created

    def __getnewargs__(self) -> tuple[tuple[sp.Rational, ...], str]:
        return self.numbers, self.label

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Entries) and (self.label, self.numbers) == (other.label, other.numbers)
        )

    def _hashable_content(self) -> tuple[int]:
        return (self._hash,)

    def sort_key(self, order: Any = None) -> Any:
        return self.class_key(), (1, (str(self._hash),)), sp.S.One.sort_key(), sp.S.One

    def written(self, dots: str) -> str:
        """A long list is cut, and its numbers are rounded."""
        if len(self.numbers) <= _SHOWN:
            return ", ".join(map(str, self.numbers))
        first, second, last = (f"{Decimal(x.p) / x.q:.4g}" for x in (*self.numbers[:2], self.numbers[-1]))
        return f"{first}, {second}, {dots}, {last}"

    def _sympystr(self, printer: Any) -> str:
        return f"[{self.written('...')}]"

    def _latex(self, printer: Any) -> str:
        return r"\{" + self.written(r"\ldots") + r"\}"


@lru_cache(maxsize=256)
def _signs(entries: Entries) -> frozenset[int]:
    return frozenset((number.p > 0) - (number.p < 0) for number in entries.numbers)


class Pick(sp.Function):
    """Pick(z, entries) is entry number ⌊nΦ(z)⌋ of n. Lists of one length that share z are a joint law's columns."""

    operation = "pick"
    nargs = 2
    is_real = True

    def _eval_is_extended_positive(self) -> bool | None:
        return _signs(self.args[1]) == {1} or None

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return -1 not in _signs(self.args[1]) or None

    def _sympystr(self, printer: Any) -> str:
        return f"{self.args[1].label}_k"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return f"{{{printer._print(sp.Symbol(self.args[1].label))}}}_{{k}}" + ("" if exp is None else f"^{{{exp}}}")


class Count(sp.Function):
    """Count(z, mean) is the quantile Φ(z) of Poisson's law, so that a mean over counts is a Gaussian integral too."""

    operation = "count"
    nargs = 2
    is_real = is_nonnegative = True

    def _sympystr(self, printer: Any) -> str:
        return "k"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return "k" if exp is None else f"k^{{{exp}}}"


def exact_mean(monomial: Expr) -> Expr:
    """Of 1, or of a product of whole powers of one joint law's columns."""
    if monomial == 1:
        return monomial
    columns = (
        [fmpq(x.p, x.q) ** int(k) for x in pick.args[1].numbers] for pick, k in monomial.as_powers_dict().items()
    )
    products: list[Any] = list(map(math.prod, zip(*columns, strict=True)))
    total = sum(products, fmpq()) / len(products)
    return sp.Rational(int(total.p), int(total.q))
