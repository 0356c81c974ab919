"""The audit's own evaluator of a model file's formulas, such as "max(0, 1 - t)" or "E[abs(w)]", on NumPy arrays.

The audit checks the engine against fits to finite data, so it must read a formula with none of the engine's code. Its
generator writes formulas in the part of the model-file language that Python's grammar also reads, with ^ for a power.
They are parsed into a tree, which is walked here. Nothing is executed.

E[...] is the mean over an array's entries, which are the weights or the samples of one fit. norm(w) is the weights'
root mean square.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import Any

import numpy as np
from scipy import special

ON_THE_JUMP = 1e-7
"""A fit puts a value on a kink only to within rounding, so `step` reads anything smaller than this as 0."""


def huber(x: Any, threshold: float) -> Any:
    return np.where(np.abs(x) < threshold, x**2 / 2, threshold * (np.abs(x) - threshold / 2))


FUNCTIONS: dict[str, Any] = {
    "abs": np.abs,
    "cosh": np.cosh,
    "exp": np.exp,
    "huber": huber,
    "log": np.log,
    "max": lambda *values: reduce(np.maximum, values),
    "min": lambda *values: reduce(np.minimum, values),
    "norm": lambda weights: np.sqrt(np.mean(weights**2)),
    "Phi": special.ndtr,
    "sigmoid": special.expit,
    "softplus": lambda x: np.logaddexp(0, x),
    "sqrt": np.sqrt,
    "step": lambda x: 1.0 * (x > ON_THE_JUMP),
    "tanh": np.tanh,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_NAME = re.compile(r"\b[A-Za-z]\w*")


@cache
def parse(formula: str) -> ast.expr:
    return ast.parse(formula.replace("^", "**"), mode="eval").body


def written(node: ast.expr) -> str:
    """A tree as the text of a formula."""
    return ast.unparse(node).replace(" ** ", "^")


def evaluate(formula: str, names: Mapping[str, Any]) -> Any:
    """The value of a formula. `names` gives numbers or arrays, and may replace a function."""
    return evaluate_node(parse(formula), {**FUNCTIONS, **names})


def evaluate_node(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """The value of a parsed formula. `names` must hold the functions too."""
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Name(id=name):
            return names[name]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -1.0 * evaluate_node(operand, names)
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATORS[type(op)](evaluate_node(left, names), evaluate_node(right, names))
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return names[name](*(evaluate_node(argument, names) for argument in arguments))
        case ast.Subscript(value=ast.Name(id="E"), slice=body):
            return float(np.mean(evaluate_node(body, names)))
    raise NotImplementedError(f"the audit cannot read {written(node)}")


def names_in(formula: str) -> set[str]:
    return set(_NAME.findall(formula))


def substitute(formula: str, name: str, replacement: str) -> str:
    """The formula with a replacement, in brackets, wherever the name stands as a whole word."""
    return re.sub(rf"\b{name}\b", f"({replacement})", formula)
