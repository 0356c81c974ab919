"""SymPy expressions on a graph."""

from collections.abc import Mapping

from sympy import Basic, Expr

from derive.errors import InputError, NotCompilable
from derive.formulas.trees import converter
from derive.terms.algebra import split
from derive.terms.term import MINUS_ONE, Term, number, symbol
from numerics.compiler.graph import Graph, Node
from numerics.compiler.lowering import Lowering


class ExpressionLowering:
    """Adds expressions in the given symbols to a graph."""

    def __init__(self, graph: Graph, symbols: Mapping[Basic, Node]) -> None:
        self._names: dict[Basic, Term] = {}
        self._convert, self._lowering = converter(_refuse, self._names), Lowering(graph, {})
        for variable, node in symbols.items():
            self.bind(variable, node)

    def bind(self, variable: Basic, node: Node) -> None:
        self._lowering.known[self._names.setdefault(variable, symbol(f"#{len(self._names)}"))] = node

    def __call__(self, expression: Expr) -> Node:
        try:
            term = self._convert(expression)
        except InputError as refusal:  # the converter also reads typed formulas, but this one may be derived
            raise NotCompilable(str(refusal)) from refusal
        return self._lowering(term.rewritten(_with_tail) if term.find("erf", "erfc") else term)


def _refuse(variable: Basic) -> Term:
    raise NotCompilable(f"the symbol {variable} has no value")


def _with_tail(total: Term) -> Term:
    """SymPy writes erfc(-x) as 2 - erfc(x), which loses the tail; this puts it back."""
    if total.op != "add" or total.args[0].op != "number":
        return total
    constant, terms = total.args[0].value, total.args[1:]
    for term in terms:
        weight, call = split(term)
        is_opposed = constant * weight < 0
        if (call.op, abs(constant / weight)) in (("erf", 1), ("erfc", 2)) and (is_opposed or call.op == "erf"):
            argument = call.args[0] if is_opposed and call.op == "erf" else Term("multiply", MINUS_ONE, *call.args)
            tail = Term("multiply", number(abs(weight) if constant > 0 else -abs(weight)), Term("erfc", argument))
            return Term("add", tail, *(other for other in terms if other is not term))
    return total
