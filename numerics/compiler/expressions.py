"""The compiler's entrance for SymPy expressions, such as the equations and outputs of a model.

An expression is converted to a `Term`, the project's own tree of a formula, and is then *lowered*: added to a graph of
elementary operations, from which a program is generated. On the way, sums such as 2 - erfc(x) are rewritten so that
they keep their digits in the tail.
"""

from collections.abc import Mapping

from sympy import Basic, Expr

from derive.errors import InputError, NotCompilable
from derive.formulas.trees import converter
from derive.terms.algebra import split
from derive.terms.term import MINUS_ONE, Term, number, symbol
from numerics.compiler.graph import Graph, Node
from numerics.compiler.lowering import Lowering


class ExpressionLowering:
    """A function from SymPy expressions to their nodes in a graph, given the nodes of their symbols."""

    def __init__(self, graph: Graph, symbols: Mapping[Basic, Node]) -> None:
        self._names: dict[Basic, Term] = {}
        self._convert = converter(_refuse, self._names)
        self._lowering = Lowering(graph, {})
        for variable, node in symbols.items():
            self.bind(variable, node)

    def bind(self, variable: Basic, node: Node) -> None:
        """Let a node stand for a symbol, or for any other part of an expression."""
        name = self._names.setdefault(variable, symbol(f"#{len(self._names)}"))
        self._lowering.known[name] = node

    def __call__(self, expression: Expr) -> Node:
        try:
            term = self._convert(expression)
        except InputError as refusal:  # the converter blames the user, but the engine may have made this formula
            raise NotCompilable(str(refusal)) from refusal
        if term.find("erf", "erfc"):
            term = term.rewritten(_with_tail)
        return self._lowering(term)


def _refuse(variable: Basic) -> Term:
    raise NotCompilable(f"the symbol {variable} has no value")


def _with_tail(total: Term) -> Term:
    """A sum with any multiple of 1 ± erf(x) or of 2 - erfc(x) in it written as one erfc.

    SymPy writes erfc(-x) as 2 - erfc(x), which cancels to nothing in the tail.
    """
    if total.op != "add" or total.args[0].op != "number":
        return total
    first, *terms = total.args
    constant = first.value
    for term in terms:
        weight, call = split(term)
        ratio = constant / weight
        if call.op == "erf" and ratio == -1:  # 1 - erf(x) = erfc(x)
            argument = call.args[0]
        elif (call.op, ratio) in (("erf", 1), ("erfc", -2)):  # 1 + erf(x) = 2 - erfc(x) = erfc(-x)
            argument = Term("multiply", MINUS_ONE, *call.args)
        else:
            continue
        factor = abs(weight) if constant > 0 else -abs(weight)
        tail = Term("multiply", number(factor), Term("erfc", argument))
        return Term("add", tail, *(other for other in terms if other is not term))
    return total
