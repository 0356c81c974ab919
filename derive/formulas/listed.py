"""Discrete laws as functions of a standard normal z, so that a mean over one is a Gaussian integral like any other.

Φ(z) is uniform on (0, 1), so a law's quantile at Φ(z) is a draw from that law. `Pick` is that quantile for a list of
equally likely numbers (`Entries`), such as the eigenvalues of a covariance matrix, and `Count` is that of Poisson's
law. Numerical code takes an integral over a list as a sum over an array, so a formula stays short however long the
list is.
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

_SHOWN = 4  # the longest list that is printed in full


class Entries(AtomicExpr):
    """A list of rational `numbers`, which SymPy treats as one atom. In a formula, an entry is printed as `label`_k."""

    __slots__ = ("_hash", "label", "numbers")

    numbers: tuple[sp.Rational, ...]
    label: str
    _hash: int
    is_commutative = True
    is_number = False

    def __new__(cls, numbers: Iterable[sp.Rational], label: str = "entry") -> "Entries":
        created: Entries = AtomicExpr.__new__(cls)
        created.numbers = tuple(numbers)
        created.label = label
        created._hash = hash(tuple((number.p, number.q) for number in created.numbers))
        return created

    def __getnewargs__(self) -> tuple[tuple[sp.Rational, ...], str]:
        return self.numbers, self.label

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        return isinstance(other, Entries) and (self.label, self.numbers) == (other.label, other.numbers)

    def _hashable_content(self) -> tuple[int]:
        return (self._hash,)

    def sort_key(self, order: Any = None) -> Any:
        return self.class_key(), (1, (str(self._hash),)), sp.S.One.sort_key(), sp.S.One

    def extremes(self) -> tuple[sp.Rational, sp.Rational]:
        """The least and the greatest number."""
        exact = _in_flint(self)
        return self.numbers[exact.index(min(exact))], self.numbers[exact.index(max(exact))]

    def written(self, dots: str) -> str:
        """The numbers with commas between them. A long list is cut short with `dots`, and its numbers are rounded."""
        if len(self.numbers) <= _SHOWN:
            return ", ".join(map(str, self.numbers))
        first, second, last = (f"{Decimal(x.p) / x.q:.4g}" for x in (*self.numbers[:2], self.numbers[-1]))
        return f"{first}, {second}, {dots}, {last}"

    def _sympystr(self, printer: Any) -> str:
        return f"[{self.written('...')}]"

    def _latex(self, printer: Any) -> str:
        return r"\{" + self.written(r"\ldots") + r"\}"


@lru_cache(maxsize=64)
def _in_flint(entries: Entries) -> list[fmpq]:
    """The numbers as FLINT's rationals, which are much quicker than SymPy's to compare and to add."""
    return [fmpq(number.p, number.q) for number in entries.numbers]


def rational_sign(number: sp.Rational) -> int:
    """-1, 0 or 1, without the cost of a comparison in SymPy."""
    if number.p == 0:
        return 0
    return 1 if number.p > 0 else -1


@lru_cache(maxsize=256)
def _signs(entries: Entries) -> frozenset[int]:
    return frozenset(rational_sign(number) for number in entries.numbers)


class Pick(sp.Function):
    """Pick(z, entries) is entry number ⌊nΦ(z)⌋ of n, counted from 0.

    Two lists of the same length that share z are read at the same index, like two columns of one table. That gives a
    joint law.
    """

    operation = "pick"
    nargs = 2
    is_real = True

    @property
    def entries(self) -> Entries:
        entries: Entries = self.args[1]
        return entries

    def _eval_is_extended_positive(self) -> bool | None:
        return True if _signs(self.entries) == {1} else None

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return True if -1 not in _signs(self.entries) else None

    def _sympystr(self, printer: Any) -> str:
        return f"{self.entries.label}_k"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        written = f"{{{printer._print(sp.Symbol(self.entries.label))}}}_{{k}}"
        return written if exp is None else f"{written}^{{{exp}}}"


class Count(sp.Function):
    """Count(z, mean) is the quantile of Poisson's law at Φ(z). It is printed as k."""

    operation = "count"
    nargs = 2
    is_real = True
    is_nonnegative = True

    def _sympystr(self, printer: Any) -> str:
        return "k"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return "k" if exp is None else f"k^{{{exp}}}"


@lru_cache(maxsize=256)
def exact_mean(monomial: Expr) -> Expr:
    """The rational mean of 1, or of a product of whole powers of `Pick`s that share their z."""
    if monomial == 1:
        return monomial
    columns = []
    for pick, exponent in monomial.as_powers_dict().items():
        columns.append([entry ** int(exponent) for entry in _in_flint(pick.entries)])
    products: list[Any] = [math.prod(row) for row in zip(*columns, strict=True)]
    mean = sum(products, fmpq()) / len(products)
    return sp.Rational(int(mean.p), int(mean.q))
