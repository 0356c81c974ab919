"""`Term`: a formula as a tree that nothing simplifies unasked, so that x/x still divides by x."""

import threading
import zlib
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache, partial
from typing import Any
from weakref import WeakValueDictionary

RELATIONS = ("<", "<=", ">", ">=", "==", "!=")


class Term:
    """An operation on `args`, or a leaf with a `value`. Equal terms are one object.

    A `symbol` is a parameter or an unknown, a `variable` is integrated over, and a `random` one is averaged over.
    `key` orders terms in the same way in every process, and `size` counts the nodes as if none were shared.
    """

    __slots__ = ("__weakref__", "args", "depth", "key", "op", "size", "symbols", "value")

    op: str
    args: tuple["Term", ...]
    value: Any
    symbols: frozenset["Term"]
    key: int
    size: int
    depth: int

    def __new__(cls, op: str, *args: "Term", value: Any = None) -> "Term":
        with _LOCK:
            if (term := _KNOWN.get((op, args, value))) is None:
                term = _KNOWN[op, args, value] = super().__new__(cls)
                term.op, term.args, term.value = op, args, value
                is_symbol = op in ("symbol", "variable", "random")
                term.symbols = frozenset([term] if is_symbol else ()).union(*[a.symbols for a in args])
                term.symbols -= frozenset(args[3:4] if op.endswith("integral") else ())
                own = (abs(value.numerator), value.denominator, value < 0) if op == "number" else (_code(value),)
                term.key = hash((_code(op), *own, *[a.key for a in args]))
                term.size, term.depth = 1 + sum([a.size for a in args]), 1 + max([0, *[a.depth for a in args]])
            return term

    def __reduce__(self) -> tuple[Callable[..., "Term"], tuple[Any, ...]]:
        return partial(Term, value=self.value), (self.op, *self.args)

    def with_args(self, *args: "Term") -> "Term":
        return Term(self.op, *args, value=self.value)

    def rewritten(self, change: Callable[["Term"], "Term"]) -> "Term":
        """With the change made to every node, from the leaves up."""
        visit: Callable[[Term], Term] = cache(lambda node: change(node.with_args(*map(visit, node.args))))
        return visit(self)

    def replaced(self, values: Mapping["Term", "Term"]) -> "Term":
        """With values for some symbols."""
        return self.rewritten(lambda node: values.get(node, node)) if self.symbols & values.keys() else self

    def find(self, *ops: str) -> list["Term"]:
        """The nodes with one of these operations."""
        nodes, seen = [self], {self}
        for node in nodes:
            fresh = [argument for argument in dict.fromkeys(node.args) if argument not in seen]
            seen.update(fresh)
            nodes += fresh
        return [node for node in nodes if node.op in ops]


_KNOWN: WeakValueDictionary[tuple[Any, ...], Term] = WeakValueDictionary()
_LOCK = threading.RLock()


def _code(label: object) -> int:
    return zlib.crc32(str(sorted(label) if isinstance(label, frozenset) else label).encode())


def number(value: int | Fraction) -> Term:
    return Term("number", value=Fraction(value))


def symbol(name: str) -> Term:
    return Term("symbol", value=name)


def minus(left: Term, right: Term) -> Term:
    return Term("add", left, Term("multiply", MINUS_ONE, right))


def is_condition(term: Term) -> bool:
    return term.op in (*RELATIONS, "and", "or", "not", "true", "false")


ZERO, ONE, MINUS_ONE, TWO, HALF = (number(Fraction(value)) for value in ("0", "1", "-1", "2", "1/2"))
PI, INF, NAN, TRUE, FALSE, UNKNOWN = map(Term, ("pi", "inf", "nan", "true", "false", "unknown"))
MINUS_INF = Term("multiply", MINUS_ONE, INF)
