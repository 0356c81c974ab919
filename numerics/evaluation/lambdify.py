"""The public `lambdify`: a formula as a Python function in NumPy, mpmath or Arb.

Unlike SymPy's function of that name, it uses the engine's own compiler. So it knows the Gaussian functions and means,
keeps their digits in the tails, and with Arb can give a "ball": an interval that is proved to contain the true value.
This module reads and checks what the user passes.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, fmpq, fmpz
from mpmath import mp, mpf
from sympy import Expr, Symbol

from derive.errors import InputError, NotCompilable, unknown_name
from derive.formulas.expressions import parse_formula
from derive.formulas.values import exact_value, with_exact_decimals
from derive.terms.tokens import spell_name
from numerics.evaluation.programs import Backend, compile_expressions, primitives_of
from numerics.support.exact import exact_to_float, to_arb, to_mpf

_BACKENDS = ("numpy", "mpmath", "arb")


def lambdify(
    expression: Expr | str, symbols: Sequence[Symbol | str] | Symbol | str, backend: str = "numpy"
) -> Callable[..., Any]:
    """Compile a formula into a Python function that keeps the tails of Gaussian functions.

    Args:
        expression: A SymPy expression, or text as in a model file.
        symbols: The function's arguments in order, as names or SymPy symbols.
        backend: "numpy", "mpmath" or "arb".

    Returns:
        A function of the symbols, whose `__doc__` is its source. NumPy broadcasts its arguments. mpmath and Arb work
        at their current precision and take their own numbers or exact values (`7`, `0.3`, `"1/3"`). The Arb result
        encloses the true value.

    Raises:
        InputError: The formula cannot be read, or has a symbol that is not listed.

    >>> print(f"{lambdify('Phi(x)', ['x'])(-9.0):.6e}")
    1.128588e-19
    """
    if backend not in _BACKENDS:
        raise unknown_name("back end", backend, _BACKENDS)
    formula, variables = _read(expression, symbols)
    unlisted = formula.free_symbols - set(variables)
    if unlisted:
        raise InputError(f"{min(map(str, unlisted))} is not among the given symbols; add it to them")
    try:
        program = compile_expressions([formula], variables, Backend(backend))
    except NotCompilable as refusal:
        raise InputError(str(refusal)) from None

    def function(*values: Any) -> Any:
        if len(values) != len(variables):
            raise InputError(f"the function takes {len(variables)} values, not {len(values)}")
        if backend != "numpy":
            return program(*(_own_number(value, backend) for value in values))[0]
        arrays = np.broadcast_arrays(*map(_floats, values))
        with np.errstate(all="ignore"):
            result = program(*arrays)[0]
        # A formula that ignores its arguments still takes their shape. Indexing by () makes a scalar of no axes.
        shape = arrays[0].shape if arrays else ()
        return np.array(np.broadcast_to(result, shape))[()]

    function.__doc__ = program.__doc__
    return function


def _read(expression: Expr | str, symbols: Sequence[Symbol | str] | Symbol | str) -> tuple[Expr, list[Symbol]]:
    """The formula and its arguments in SymPy.

    A name stands for the expression's own symbol of that name, if it has one.
    """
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
    """An argument as a float64 array."""
    if isinstance(value, str | int | Expr) and not isinstance(value, bool):
        value = exact_to_float(exact_value(value))
    if np.iscomplexobj(value):
        raise InputError("formulas are real; pass real values")
    return np.asarray(value, dtype=np.float64)


def _own_number(value: Any, backend: str) -> Any:
    """An argument as a number of mpmath or of Arb. An exact value is rounded only once, at the working precision."""
    if isinstance(value, arb):
        if backend == "mpmath" and not value.is_exact():
            raise InputError("mpmath would drop the ball's radius; use the arb back end")
        return value if backend == "arb" else to_mpf(value)
    if value is mp.pi or value is mp.e:  # these stand for the constant, not for a rounding of it
        return _own_number(sp.pi if value is mp.pi else sp.E, backend)
    if isinstance(value, mpf):
        return value if backend == "mpmath" else to_arb(value)
    if isinstance(value, fmpq | fmpz):
        value = Fraction(int(fmpq(value).p), int(fmpq(value).q))
    exact = exact_value(value)
    if exact.is_Rational:
        return primitives_of(Backend(backend))["number"](Fraction(exact.p, exact.q))
    return compile_expressions([exact], [], Backend(backend))()[0]
