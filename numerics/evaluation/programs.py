"""Compiling SymPy expressions into *programs*: Python functions from a few numbers to a tuple of numbers.

The engine derives formulas in SymPy, and its solvers and simulations then evaluate them many times. The formulas may
contain integrals against the normal density, and are needed in fast float64, to many digits, or with proved bounds. So
each is turned into a graph of elementary operations, from which a program for any of these can be generated.

A *back end* is a kind of number with its table of elementary operations, the *primitives*. The compiler supplies the
arithmetic and the quadrature supplies the integrals, and this module pairs them up for each back end.
"""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cache, wraps
from typing import Any

from mpmath import mp
from sympy import Expr, Symbol

from derive.terms.precision import working_precision
from numerics.compiler import arb_backend, mpmath_backend
from numerics.compiler.emission import Primitives, Program, compile_graph, with_sums
from numerics.compiler.expressions import ExpressionLowering
from numerics.compiler.graph import Graph
from numerics.compiler.rounding import rounding_errors
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.estimated import EstimatedIntegrator
from numerics.quadrature.proved import PROVED
from numerics.support.exact import to_arb, to_mpf
from numerics.support.time_limit import Unsettled


class Backend(StrEnum):
    """The numbers that a program computes with.

    `NUMPY` is float64 arrays, and `MPMATH` is floats of any precision. `ARB` is balls, which are intervals that are
    proved to contain the true value. `ESTIMATE` is balls too, but the error of its integrals is checked and not proved.
    """

    NUMPY = "numpy"
    MPMATH = "mpmath"
    ARB = "arb"
    ESTIMATE = "estimate"


def _refuse_counts(_rate: Any) -> None:
    """Stand in for the operation `counts`, a mean over Poisson counts, in a back end that cannot take one."""
    raise Unsettled("a mean over counts is taken in float64 alone, which does not reach the digits that this needs")


_ESTIMATED: Primitives = with_sums(
    {**arb_backend.PRIMITIVES, "counts": _refuse_counts, "integrator": lambda x: EstimatedIntegrator(x, _ESTIMATED)}
)


@cache
def primitives_of(backend: Backend) -> Primitives:
    """A back end's whole table of operations, with its integrator."""
    if backend is Backend.NUMPY:  # imported here, since one point needs no SciPy
        from numerics.quadrature.in_float64 import IN_FLOAT64

        return IN_FLOAT64
    in_mpmath = with_sums({**mpmath_backend.PRIMITIVES, "counts": _refuse_counts, "integrator": _mpmath_integrator})
    return {Backend.ARB: PROVED, Backend.ESTIMATE: _ESTIMATED, Backend.MPMATH: in_mpmath}[backend]


def _mpmath_integrator(integrands: Integrands) -> Callable[..., Sequence[Any]]:
    """An integrator for mpmath's numbers. It integrates with the `ESTIMATE` back end, and returns the midpoints.

    The 30 extra bits are a chosen margin against rounding.
    """
    on_balls = EstimatedIntegrator(integrands, _ESTIMATED)

    def integrate(*values: Any) -> list[Any]:
        with working_precision(mp.prec + 30):
            return list(map(to_mpf, on_balls(*map(to_arb, values))))

    return integrate


def compile_expressions(expressions: Sequence[Expr], symbols: Sequence[Symbol], backend: Backend) -> Program:
    """The program from the symbols' values to the expressions'. Its arguments must be the back end's own numbers."""
    graph = Graph()
    inputs = [graph.input() for _ in symbols]
    lower = ExpressionLowering(graph, dict(zip(symbols, inputs, strict=True)))
    outputs = list(map(lower, expressions))
    if backend is not Backend.NUMPY or not any(operation.name == "integral" for operation in graph.operations):
        return compile_graph(graph, inputs, outputs, primitives_of(backend))
    # The float64 integrator works to full accuracy only if it is asked for the error too. Otherwise it gives a rough
    # value, meant for Newton steps. So the errors are compiled as further outputs, and then dropped.
    checked = compile_graph(graph, inputs, outputs + rounding_errors(graph, outputs, {}), primitives_of(backend))
    return wraps(checked)(lambda *values: checked(*values)[: len(outputs)])
