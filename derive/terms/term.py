"""`Term`: a formula as a tree that nothing simplifies unasked, so that x/x still divides by x.

The proof checker reads formulas in this form and not as SymPy expressions, since SymPy cancels as it builds and so
forgets where a formula does not exist. Each node has an operation `op`, which is a string:

- leaves: `number`, `symbol` (a parameter or an unknown), `variable` (integrated over), `random` (averaged over), and
  the constants at the end of this file;
- arithmetic: `add`, `multiply`, `power`, `max`, `min`, and the functions in `derive.terms.functions`;
- conditions: the `RELATIONS`, `and`, `or`, `not`, and the choice `if(test, chosen, otherwise)`;
- `T(k, a)`, the truncated moment E max(0, G + a)^k of a standard normal G;
- `integral(factor, position, scale, z, lower, upper)`, which is ∫ factor·φ(position) dz for the normal density φ. A
  mean over z ~ N(m, s²), for example, has the position (z - m)/s and the scale s. In general the position's slope in z
  is at least 1/scale, which tells the integrator how fast the integrand decays;
- `diff(quantity, parameter)`, a derivative.

`derive.terms.algebra` and `derive.terms.existence` each explain the few further operations that they use.
"""

import threading
import zlib
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import cache, partial
from typing import Any
from weakref import WeakValueDictionary

RELATIONS = ("<", "<=", ">", ">=", "==", "!=")


class Numbers:
    """The `entries` of a list, as the value of one leaf. A long list then costs a formula no more than one number."""

    __slots__ = ("_hash", "entries")

    def __init__(self, entries: Iterable[Fraction]) -> None:
        self.entries = tuple(entries)
        self._hash = hash(tuple(entry.as_integer_ratio() for entry in self.entries))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Numbers) and self.entries == other.entries


class Term:
    """A node of a formula: the operation `op` on `args`, or a leaf with a `value`.

    Equal terms are one object, so `is` compares them. `symbols` is the set of its free symbols, variables and random
    variables. `key` orders terms in the same way in every process. `size` counts the nodes as if none were shared, and
    `depth` counts those on the longest path to a leaf.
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
            term = _KNOWN.get((op, args, value))
            if term is not None:
                return term
            term = super().__new__(cls)
            _KNOWN[op, args, value] = term
            term.op = op
            term.args = args
            term.value = value
            is_symbol = op in ("symbol", "variable", "random")
            own_symbols = frozenset([term] if is_symbol else ())
            term.symbols = own_symbols.union(*[argument.symbols for argument in args])
            if op.endswith("integral"):
                term.symbols -= frozenset(args[3:4])  # the variable of integration is not free
            label: tuple[int, ...]
            if op == "number":
                label = (abs(value.numerator), value.denominator, value < 0)
            elif op == "table":
                label = (hash(value),)
            else:
                label = (_code(value),)
            term.key = hash((_code(op), *label, *[argument.key for argument in args]))
            term.size = 1 + sum([argument.size for argument in args])
            term.depth = 1 + max([0, *[argument.depth for argument in args]])
            return term

    def __reduce__(self) -> tuple[Callable[..., "Term"], tuple[Any, ...]]:
        return partial(Term, value=self.value), (self.op, *self.args)

    def with_args(self, *args: "Term") -> "Term":
        """The same operation on other arguments."""
        return Term(self.op, *args, value=self.value)

    def rewritten(self, change: Callable[["Term"], "Term"]) -> "Term":
        """The term with `change` applied to every node, from the leaves up."""
        visit: Callable[[Term], Term] = cache(lambda node: change(node.with_args(*map(visit, node.args))))
        return visit(self)

    def replaced(self, values: Mapping["Term", "Term"]) -> "Term":
        """The term with values put in for some of its symbols. Nothing is simplified."""
        if not self.symbols & values.keys():
            return self
        return self.rewritten(lambda node: values.get(node, node))

    def find(self, *ops: str) -> list["Term"]:
        """The distinct nodes that have one of these operations, from the top down."""
        nodes = [self]
        seen = {self}
        for node in nodes:  # the list grows as it is read
            fresh = [argument for argument in dict.fromkeys(node.args) if argument not in seen]
            seen.update(fresh)
            nodes += fresh
        return [node for node in nodes if node.op in ops]


# Every term that is in use, by its operation, arguments and value.
_KNOWN: WeakValueDictionary[tuple[Any, ...], Term] = WeakValueDictionary()
_LOCK = threading.RLock()


def _code(label: object) -> int:
    """A hash of a name or of a set of signs. Python's own hash of a string differs between processes."""
    return zlib.crc32(str(sorted(label) if isinstance(label, frozenset) else label).encode())


def number(value: int | Fraction) -> Term:
    return Term("number", value=Fraction(value))


def table(entries: Iterable[Fraction]) -> Term:
    """A list of numbers, from which the operation "pick" takes one."""
    return Term("table", value=Numbers(entries))


def symbol(name: str) -> Term:
    return Term("symbol", value=name)


def minus(left: Term, right: Term) -> Term:
    """The difference left - right, unsimplified."""
    return Term("add", left, Term("multiply", MINUS_ONE, right))


def is_condition(term: Term) -> bool:
    return term.op in (*RELATIONS, "and", "or", "not", "true", "false")


ZERO = number(0)
ONE = number(1)
MINUS_ONE = number(-1)
TWO = number(2)
HALF = number(Fraction(1, 2))
PI = Term("pi")
INF = Term("inf")
MINUS_INF = Term("multiply", MINUS_ONE, INF)
NAN = Term("nan")  # a value that does not exist
TRUE = Term("true")
FALSE = Term("false")
UNKNOWN = Term("unknown")  # a condition that can be neither proved nor refuted
