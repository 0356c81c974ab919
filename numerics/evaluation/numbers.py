"""Evaluating SymPy formulas in float64, at numbers or arrays, with or without an estimate of the error.

This is the short cut for code that has a few formulas but no `Model`, such as the solvers for Bayes-optimal errors and
for classification into many classes. The error estimate covers rounding and quadrature, and is not a proof. Each
formula is compiled once and cached, so repeated calls cost only the arithmetic.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr, Symbol

from numerics.compiler.emission import Program, compile_graph
from numerics.compiler.expressions import ExpressionLowering
from numerics.compiler.graph import Graph
from numerics.compiler.rounding import rounding_errors
from numerics.evaluation.programs import Backend, compile_expressions, primitives_of

Values = Mapping[Symbol, Any]
"""A number or an array for each symbol. The arrays broadcast against each other."""


@lru_cache(maxsize=1024)
def _plain(formulas: tuple[Expr, ...]) -> tuple[list[Symbol], Program]:
    """The formulas' symbols in a fixed order, and a program from their values to those of the formulas."""
    symbols = sorted(sp.Tuple(*formulas).free_symbols, key=sp.default_sort_key)
    return symbols, compile_expressions(formulas, symbols, Backend.NUMPY)


def numbers(formulas: Sequence[Expr], values: Values) -> tuple[Any, ...]:
    """Each formula's value."""
    symbols, program = _plain(tuple(formulas))
    return program(*(np.asarray(values[symbol], dtype=float) for symbol in symbols))


@lru_cache(maxsize=1024)
def _checked(formula: Expr) -> tuple[list[Symbol], Program]:
    """The formula's symbols in a fixed order, and a program from their values and errors to its value and error."""
    graph = Graph()
    symbols = sorted(formula.free_symbols, key=sp.default_sort_key)
    inputs = [graph.input() for _ in symbols]
    errors = [graph.input() for _ in symbols]
    value = ExpressionLowering(graph, dict(zip(symbols, inputs, strict=True)))(formula)
    outputs = [value, *rounding_errors(graph, [value], dict(zip(inputs, errors, strict=True)))]
    return symbols, compile_graph(graph, inputs + errors, outputs, primitives_of(Backend.NUMPY))


def with_error(formula: Expr, values: Values, errors: Values) -> tuple[Any, Any]:
    """A formula's value, and an estimate of its absolute error. A symbol that has no entry in `errors` is exact."""
    symbols, program = _checked(formula)
    given = (*(values[symbol] for symbol in symbols), *(errors.get(symbol, 0.0) for symbol in symbols))
    value, error = program(*(np.asarray(each, dtype=float) for each in given))
    return value, error
