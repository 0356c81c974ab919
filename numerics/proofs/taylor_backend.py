"""The compiler's back end for Taylor models: each elementary function of a model, by Taylor's theorem.

A compiled formula calls its operations by name. Here a value is a `TaylorModel`, or a ball of Arb's if it is constant.

Let a function's argument be c + u, with the constant term c and |u| ≤ ρ. If f is smooth on c ± ρ, and aₖ = f⁽ᵏ⁾/k!,

    f(c + u) = Σ aₖ(c)·uᵏ over k ≤ n   +   uⁿ⁺¹·∫ aₙ₊₁(c + s·u)·(n + 1)·(1 - s)ⁿ ds over 0 ≤ s ≤ 1.

The weight in that integral has the mass (1 - s)ⁿ⁺¹ beyond s, so most of it is near the centre. The integral is cut at
the `_SHARES` s, and aₙ₊₁ is bounded on each ball c ± s·ρ. Only the outermost is wide, and that one hardly counts. The
derivatives are the compiler's, and all their values come from Arb.

That bound fails for 1/x, √x and log x as ρ nears c, though x may stay far from 0: take x = eᵗ. So for those three the
series only proposes a polynomial Q. Its error comes from how nearly x·Q = 1, Q² = x or x·exp(-Q) = 1.

A derivative is nan on a ball that has a kink, a jump or a pole, and a choice between branches is nan unless one branch
holds on the whole cube. So a model with a finite error also shows that its formula exists and is smooth.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import Any, TypeAlias

from flint import arb

from derive.terms.functions import FUNCTIONS
from derive.terms.term import Term, number, symbol
from numerics.compiler.arb_backend import PRIMITIVES
from numerics.compiler.derivatives import jets
from numerics.compiler.emission import Primitives, Program, compile_graph
from numerics.compiler.graph import Graph
from numerics.compiler.lowering import Lowering
from numerics.proofs.taylor_models import Constant, TaylorModel, in_floats

Value: TypeAlias = TaylorModel | arb

_LAST = 12
"""The n of Taylor's theorem. It is above any model's order, since a ball bounds a derivative only loosely."""
_SHARES = (0, 0.25, 0.5, 1)
_HUGE = 2.0**1000


@cache
def _derivatives(name: str, index: int) -> tuple[Program, Program]:
    """The programs for a function's aₖ(x) up to k = n, and for aₙ₊₁(x). `index` picks one of a family."""
    graph = Graph()
    x = graph.input()
    if name == "moment":
        value = Lowering(graph, {symbol("x"): x})(Term("T", number(index), symbol("x")))
    elif name in ("sinc_derivative", "polygamma"):
        value = graph.apply(name, x, graph.number(index))
    elif name == "reciprocal":
        value = graph.divide(graph.one, x)
    else:
        value = graph.apply(name, x)
    found = jets(graph, {(): [value]}, [x], _LAST + 1, refuse_kinks=True)
    series = [graph.divide(node, graph.number(math.factorial(len(times)))) for times, (node,) in found.items()]
    return compile_graph(graph, [x], series[:-1], PRIMITIVES), compile_graph(graph, [x], series[-1:], PRIMITIVES)


@lru_cache(maxsize=256)
def _series(name: str, index: int, centre: float) -> list[Constant]:
    """Each aₖ(c) up to k = n."""
    lower, _ = _derivatives(name, index)
    return list(map(in_floats, lower(arb(centre))))


@lru_cache(maxsize=256)
def _integral(name: str, index: int, centre: float, reach: float) -> Constant:
    """The factor of uⁿ⁺¹, for any u within a reach of 0."""
    _, highest = _derivatives(name, index)
    total = arb(0)
    for inner, outer in pairwise(map(arb, _SHARES)):
        (coefficient,) = highest(centre + arb(0, (outer * reach).upper()))
        total += coefficient * ((1 - inner) ** (_LAST + 1) - (1 - outer) ** (_LAST + 1))
    return in_floats(total)


def _smooth(name: str, x: TaylorModel, index: int = 0) -> Value:
    """The model of a function of x, by the formula in this module's opening."""
    if not x.bound() < _HUGE:
        return arb.nan()
    centre = float(x.coefficients[0])
    # The reach is rounded up to four bits, so that models which differ little share an integral.
    mantissa, exponent = math.frexp(x.reach())
    reach = math.ldexp(math.ceil(16 * mantissa), exponent - 4)
    return x.in_series([*_series(name, index, centre), _integral(name, index, centre, reach)])


def _proposed(name: str, x: TaylorModel) -> TaylorModel:
    """A polynomial that is close to a function of x. Nothing is claimed of it."""
    return x.in_series(_series(name, 0, float(x.coefficients[0]))).with_error(0.0)


def _within(polynomial: TaylorModel, distance: arb) -> Value:
    """The model of a function that is within some distance of a polynomial."""
    return polynomial + distance * arb(0, 1) if distance.is_finite() else arb.nan()


@lru_cache(maxsize=32)
def _reciprocal(x: TaylorModel) -> Value:
    """If |x·Q - 1| ≤ r < 1, then |1/x - Q| ≤ |Q|·r/(1 - r)."""
    q = _proposed("reciprocal", x)
    r = arb((x * q - arb(1)).bound())
    return _within(q, arb(q.bound()) * r / (1 - r)) if r < 1 else arb.nan()


def _sqrt(x: TaylorModel) -> Value:
    """If |x - Q²| ≤ r and Q ≥ m > √r, then |√x - Q| = |x - Q²|/(√x + Q) ≤ r/(√(m² - r) + m)."""
    q = _proposed("sqrt", x)
    r = arb((x - q * q).bound())
    inverse = _reciprocal(q)
    if isinstance(inverse, arb) or not q.coefficients[0] > 0:  # otherwise Q is never 0, and so is positive
        return arb.nan()
    m = 1 / arb(inverse.bound())
    return _within(q, r / ((m * m - r).sqrt() + m)) if m * m > r else arb.nan()


def _log(x: TaylorModel) -> Value:
    """If |x·exp(-Q) - 1| ≤ r < 1, then |log x - Q| ≤ -log(1 - r)."""
    q = _proposed("log", x)
    r = arb((x * _smooth("exp", -q) - arb(1)).bound())
    return _within(q, -(-r).log1p()) if r < 1 else arb.nan()


def _of_family(name: str, x: TaylorModel, index: arb, *_lower_moments: Value) -> Value:
    return _smooth(name, x, int(index.unique_fmpz()))


def _select(test: Value, if_positive: Value, otherwise: Value) -> Value:
    ball = test if isinstance(test, arb) else test.ball()
    if ball > 0:
        return if_positive
    return otherwise if ball <= 0 else arb.nan()


_RULES: dict[str, Callable[..., Value]] = {
    **{name: partial(_smooth, name) for name in (*FUNCTIONS, "log1p", "spike")},
    **{name: partial(_of_family, name) for name in ("moment", "sinc_derivative", "polygamma")},
    "divide": lambda a, b: a * (1 / b if isinstance(b, arb) else _reciprocal(b)),
    "square": lambda x: x * x,
    "sqrt": _sqrt,
    "log": _log,
    "power": lambda base, exponent: _operation("exp", exponent * _operation("log", base)),
    "clamp": lambda x: x,  # it only says that x is not negative
    "select": _select,
    "max": lambda a, b: _select(a - b, a, b),
    "min": lambda a, b: _select(a - b, b, a),
}


def _operation(name: str, *arguments: Any) -> Any:
    """An operation by its rule, or by Arb if its arguments are constant."""
    if not any(isinstance(argument, TaylorModel) for argument in arguments):
        return PRIMITIVES[name](*arguments)
    return _RULES[name](*arguments) if name in _RULES else arb.nan()


TAYLOR: Primitives = {name: partial(_operation, name) for name in PRIMITIVES}
"""The table of operations with which a formula that has no integral is compiled for Taylor models."""
