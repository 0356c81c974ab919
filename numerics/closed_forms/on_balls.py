"""Evaluates a series' coefficients in interval arithmetic, so that the derivation can tell which of them are 0.

The `expand` command derives the series of a model's output, such as a test error, as one parameter nears a point. Its
coefficients are SymPy formulas in the other parameters and in Gaussian integrals. To find the leading term, and to know
what it may divide by, the derivation must tell which coefficients vanish. SymPy cannot decide that for such formulas,
so they are evaluated here at one set of values. The same function serves to check a series' remainder.

A "ball" is an interval of the Arb library: a midpoint and a radius. A coefficient counts as 0 if its ball contains 0.
The arithmetic is rigorous, but an integral's error is only estimated, so the results are checks and not proofs. The
same integrals recur in many coefficients, and are cached.
"""

from collections.abc import Mapping
from functools import lru_cache

import sympy as sp
from flint import arb, ctx
from sympy import Expr, Symbol

from derive.formulas.integral import GaussianIntegral
from derive.formulas.trees import converter
from derive.terms.algebra import simplify
from derive.terms.balls import enclose
from derive.terms.term import Term, symbol
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.support.time_limit import check_deadline

_compiled = lru_cache(maxsize=2048)(compile_expressions)


def value_on_balls(formula: Expr, values: Mapping[Symbol, arb]) -> arb:
    """The formula's value at the working precision, given its symbols' values."""
    check_deadline()
    term, leaves = _with_leaves(formula)
    balls = {leaf: values[part] if part.is_Symbol else _integral_at(part, values) for part, leaf in leaves.items()}
    return enclose(term, balls)


@lru_cache(maxsize=8192)
def _with_leaves(formula: Expr) -> tuple[Term, dict[Expr, Term]]:
    """The formula as a syntax tree, and the placeholder in it for each symbol, integral and piecewise function."""
    free = formula.free_symbols
    whole = (call for call in formula.atoms(GaussianIntegral, sp.Piecewise) if call.free_symbols <= free)
    leaves = {part: symbol(f"<{place}>") for place, part in enumerate([*free, *whole])}
    return simplify(converter(known=leaves)(formula)), leaves


def _integral_at(integral: Expr, values: Mapping[Symbol, arb]) -> arb:
    """The value of an integral or of a piecewise function, each of which is compiled and evaluated as a whole."""
    symbols = tuple(sorted(integral.free_symbols, key=sp.default_sort_key))
    # The cache knows a ball by its exact midpoint and radius.
    balls = tuple((values[name].mid().man_exp(), values[name].rad().man_exp()) for name in symbols)
    return _integrated(integral, symbols, balls, ctx.prec)


@lru_cache(maxsize=8192)
def _integrated(
    integral: Expr, symbols: tuple[Symbol, ...], balls: tuple[tuple[object, object], ...], bits: int
) -> arb:
    """The integral's value. `bits` is the working precision, and serves only as a part of the cache's key."""
    return _compiled((integral,), symbols, Backend.ESTIMATE)(*(arb(*ball) for ball in balls))[0]
