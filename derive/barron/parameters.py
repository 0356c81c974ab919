"""The symbols that the bounds on ridge approximation share, and `bound`, which states a bound as a `Model`.

The bounds are on the error of approximating a function f of d inputs by a network of m ridge units. On the cube [-1,
1]^d, the function is written as

    f(x) = polynomial + ∫ (a·x - t)₊ᵏ μ(da, dt)/k!,

which is called its representation. The total variation v of the signed measure μ is its mass. The entries of a are a
unit's inner weights, and its coefficient in the network is its outer weight. Some bounds use a Barron norm in place of
v. That of order s is ∫ ‖ω‖₁^s |F(dω)|, for the function's Fourier measure F.

The network's units are drawn at random from that integral's measure, so an upper bound is on the mean error over the
draws. A `Model` is the engine's record of named formulas (outputs) in some parameters, with the steps that explain
them. As one, a bound can be printed with its reason and evaluated by the same commands as any other model. It has no
equations to solve. `_USUAL` gives the meaning and the domain of each symbol. Its "grid" divides the possible units
(a, t) into strata, for a stratified draw.
"""

from collections.abc import Mapping

import sympy as sp
from sympy import Expr, Symbol

from derive.barron.target import d
from derive.model import Model, Origin, Prose, Scope, Step, Variable, equation

PAPER = (
    "Klusowski and Barron, Approximation by Combinations of ReLU and Squared ReLU Ridge Functions with "
    "l1 and l0 Controls, arXiv 1607.07819"
)

m, m0, q, n, p, s = (Symbol(name, positive=True, integer=True) for name in ("m", "m0", "q", "n", "p", "s"))
k = Symbol("k", nonnegative=True, integer=True)
v, v1, v2, v3, v_s = (Symbol(name, nonnegative=True) for name in ("v", "v1", "v2", "v3", "v_s"))
c, A = (Symbol(name, positive=True) for name in ("c", "A"))

V = v / sp.factorial(k)
"""The budget of the outer weights: the bound on the sum of their absolute values."""

# An output whose name ends in one of these is stated as an inequality, and any other as an equation.
_BOUNDED = ("_error", "mse", "terms")
_CITATIONS = {
    Origin.PAPER: f"Stated in the introduction of {PAPER}",
    Origin.RECALLED: f"Recalled from {PAPER}, and not checked against its text",
    Origin.OURS: "Proved for sharpbounds; the manual has the proof",
}


def whole(symbol: Symbol, least: int, most: Expr | int, description: str) -> Variable:
    """A parameter that takes the whole numbers from `least` to `most`."""
    return Variable(symbol, sp.Interval(least, most), description, integer=True)


def power_from(least: int) -> Variable:
    return whole(k, least, 2, "the activation's power: 0 step, 1 ReLU, 2 squared ReLU")


def dimension(least: int = 1, most: Expr | int = sp.oo) -> Variable:
    return whole(d, least, most, "dimension")


_NONNEGATIVE = sp.Interval(0, sp.oo)
_POSITIVE = sp.Interval.open(0, sp.oo)
_USUAL = (
    Variable(c, _POSITIVE, "a constant that the source leaves unspecified"),
    Variable(A, _POSITIVE, "a constant that the source leaves unspecified"),
    Variable(v, _NONNEGATIVE, "mass of the representation, of order k + 1"),
    *(Variable(norm, _NONNEGATIVE, f"Barron norm of order {norm.name[1]}") for norm in (v1, v2, v3)),
    Variable(v_s, _NONNEGATIVE, "Barron norm of order k + 1"),
    power_from(0),
    whole(s, 2, 3, "order of the Barron norm"),
    whole(p, 2, sp.oo, "the error is in L^p, for an even p"),
    dimension(),
    whole(n, 1, sp.oo, "samples"),
    whole(m, 1, sp.oo, "terms"),
    whole(m0, 1, sp.oo, "non-zero inner weights of a term"),
    whole(q, 1, 10**9, "cells along each side of the grid"),
)


def bound(
    name: str,
    title: str,
    origin: Origin,
    outputs: Mapping[str, Expr],
    reason: Prose,
    assumption: Prose,
    narrowed: tuple[Variable, ...] = (),
    earlier: tuple[Step, ...] = (),
    abbreviations: Mapping[Symbol, Expr] | None = None,
    relation: type = sp.Le,
) -> Model:
    """The `Model` named "ridge-" + name, whose last step states the outputs with the reason and the assumption.

    Args:
        name: The model's name, without its prefix.
        title: The model's title.
        origin: Whether the bound is the paper's, recalled from it, or proved here.
        outputs: The formulas, by name.
        reason: Why the bound holds.
        assumption: How the network is drawn, or what else the bound assumes.
        narrowed: Parameters whose domains replace those in `_USUAL`, such as k ≥ 1 for a bound that excludes steps.
        earlier: Steps that come before the result.
        abbreviations: Symbols in the outputs, with what they stand for. Each may use those before it.
        relation: `sp.Le` for an upper bound, or `sp.Ge` for a lower one.
    """
    abbreviations = abbreviations or {}
    stated = dict(outputs)
    if "mse" in stated:  # l2_error is its square root, and would say the same again
        stated.pop("l2_error", None)
    formulas = []
    for label, value in stated.items():
        if label.endswith(_BOUNDED):
            formulas.append(relation(Symbol(label), value))
        else:
            formulas.append(equation(Symbol(label), value))
    formulas += [equation(symbol, value) for symbol, value in abbreviations.items()]
    if relation is sp.Le and any(label.endswith(_BOUNDED) for label in stated):
        reason = (*reason, " The error is a mean over the draws, so some network meets the bound.")
    for symbol, value in reversed(list(abbreviations.items())):
        outputs = {label: output.xreplace({symbol: value}) for label, output in outputs.items()}
    used = set().union(*(value.free_symbols for value in outputs.values()))
    own = {variable.symbol: variable for variable in narrowed}
    return Model(
        name=f"ridge-{name}",
        title=title,
        parameters=tuple(own.get(usual.symbol, usual) for usual in _USUAL if usual.symbol in used),
        unknowns=(),
        equations={},
        outputs=outputs,
        steps=(*earlier, Step("result", "Result", tuple(formulas), reason, assumption)),
        citation=_CITATIONS[origin],
        scope=Scope.OPTIMUM,
        origin=origin,
    )
