"""An expression as a Python function in one of the three back ends."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, lru_cache, partial
from importlib import import_module
from typing import Any, Literal, get_args

import numpy as np
import sympy as sp
from flint import arb, fmpq, fmpz
from mpmath import mp, mpf
from sympy import Expr, Symbol

from derive.errors import InputError, unknown_name
from derive.formulas.expressions import parse_formula
from derive.formulas.trees import constant_term
from derive.formulas.values import exact_value, with_exact_decimals
from derive.terms.balls import enclose, enclose_to
from derive.terms.identities import is_zero
from derive.terms.tokens import spell_name
from numerics.backends.codegen import Primitives, Program, compile_graph
from numerics.backends.conversion import to_arb, to_mpf
from numerics.backends.expressions import ExpressionLowering
from numerics.backends.graph import Graph
from numerics.quadrature.integrators import integrator_for

PublicBackend = Literal["numpy", "mpmath", "arb"]
Backend = PublicBackend | Literal["estimate"]
"""An `estimate` is on Arb's balls, but the error of its integrals is checked and not proved."""


@cache
def primitives_of(backend: Backend) -> Primitives:
    """Imported on demand: one point needs no SciPy."""
    primitives = import_module(f"numerics.backends.{backend.replace('estimate', 'arb')}_backend").PRIMITIVES
    return {**primitives, "integrator": partial(integrator_for, backend, primitives_of)}


def compile_expressions(expressions: Sequence[Expr], symbols: Sequence[Symbol], backend: Backend) -> Program:
    """A program whose arguments must already be the back end's own numbers."""
    graph = Graph()
    inputs = [graph.input() for _ in symbols]
    lower = ExpressionLowering(graph, dict(zip(symbols, inputs, strict=True)))
    return compile_graph(graph, inputs, list(map(lower, expressions)), primitives_of(backend))


def evaluate_exact(value: Expr, backend: Backend) -> Any:
    """An exact number in a back end, at its working precision."""
    if value.is_Rational:
        return primitives_of(backend)["number"](Fraction(int(value.p), int(value.q)))
    return _constant_program(value, backend)()[0]


@lru_cache(maxsize=256)
def _constant_program(value: Expr, backend: Backend) -> Program:
    return compile_expressions([value], [], backend)


def enclose_exact(value: Expr, bits: int) -> arb:
    """A ball with that many correct bits, however much the expression cancels; wider if the value may be 0."""
    term = constant_term(value)
    return arb(0) if not value.is_Rational and is_zero(term) else enclose_to(term, bits)


def enclose_values(values: Sequence[Expr]) -> list[arb]:
    """At the working precision."""
    return [enclose(constant_term(value)) for value in values]


def exact_to_float(value: Expr) -> float:
    """The nearest float. SymPy's own evaluation is no guide: it takes log(1 + exp(-60)) for 0."""
    if value.is_Rational or value.is_infinite:
        return float(evaluate_exact(value, "numpy"))
    ball = enclose_exact(value, 80)
    return 0.0 if ball.is_finite() and ball.contains(0) else float(ball)


def lambdify(
    expression: Expr | str, symbols: Sequence[Symbol | str] | Symbol | str, backend: PublicBackend = "numpy"
) -> Callable[..., Any]:
    """A function of `symbols` that evaluates the expression in "numpy", "mpmath" or "arb".

    NumPy broadcasts its arguments. mpmath and Arb work at their current precision and take their own
    numbers or exact values (`7`, `0.3`, `"1/3"`). The Arb result encloses the true value.

    >>> lambdify("Phi(x)", ["x"])(-9.0)
    np.float64(1.1285884059538324e-19)
    """
    if backend not in get_args(PublicBackend):
        raise unknown_name("back end", backend, get_args(PublicBackend))
    formula, variables = _read(expression, symbols)
    program = compile_expressions([formula], variables, backend)

    def function(*values: Any) -> Any:
        if len(values) != len(variables):
            raise InputError(f"the function takes {len(variables)} values, not {len(values)}")
        if backend != "numpy":
            return program(*(_own_number(value, backend) for value in values))[0]
        arrays = np.broadcast_arrays(*map(_floats, values))
        with np.errstate(all="ignore"):
            result = program(*arrays)[0]
        return np.array(np.broadcast_to(result, arrays[0].shape if arrays else ()))[()]

    function.__doc__ = program.__doc__
    return function


def _read(expression: Expr | str, symbols: Sequence[Symbol | str] | Symbol | str) -> tuple[Expr, list[Symbol]]:
    if isinstance(symbols, str):
        symbols = symbols.replace(",", " ").split()
    given = [symbols] if isinstance(symbols, Symbol) else list(symbols)
    if not all(isinstance(symbol, str | Symbol) for symbol in given):
        raise InputError("symbols must be names or SymPy symbols")
    present = {symbol.name: symbol for symbol in getattr(expression, "free_symbols", ())}
    variables = [present.get(s, Symbol(s, real=True)) if isinstance(s, str) else s for s in given]
    if len(set(variables)) < len(variables):
        raise InputError("a symbol is listed twice; list each once")
    if isinstance(expression, str):
        return parse_formula(expression, {spell_name(v.name): v for v in variables}), variables
    if isinstance(expression, sp.Eq):
        raise InputError("an equation has no value; pass equation.lhs - equation.rhs")
    formula = with_exact_decimals(expression) if isinstance(expression, Expr) else exact_value(expression)
    return formula, variables


def _floats(value: Any) -> Any:
    if isinstance(value, str | int | Expr) and not isinstance(value, bool):
        value = exact_to_float(exact_value(value))
    if np.iscomplexobj(value):
        raise InputError("formulas are real; pass real values")
    return np.asarray(value, dtype=np.float64)


def _own_number(value: Any, backend: Backend) -> Any:
    if isinstance(value, arb):
        if backend == "mpmath" and not value.is_exact():
            raise InputError("mpmath would drop the ball's radius; use the arb back end")
        return value if backend == "arb" else to_mpf(value)
    if value is mp.pi or value is mp.e:  # these stand for the constant, not for a rounding of it
        return evaluate_exact(sp.pi if value is mp.pi else sp.E, backend)
    if isinstance(value, mpf):
        return value if backend == "mpmath" else to_arb(value)
    if isinstance(value, fmpq | fmpz):
        value = Fraction(int(fmpq(value).p), int(fmpq(value).q))
    return evaluate_exact(exact_value(value), backend)
