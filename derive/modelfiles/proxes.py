"""Means of a typed `prox(F, z, x, s)`: the z that minimises the convex F + (z - x)²/(2s)."""

import sympy as sp
from sympy import Expr

from derive.calculus.channel import LATENT, PROX, SLOPE
from derive.calculus.convex import read_convex
from derive.calculus.gaussian import expectation
from derive.calculus.signs import known_sign
from derive.denoisers.prox import ConvexProx, ProxInput
from derive.errors import InputError
from derive.formulas.trees import absolute
from derive.problems import symbols as s
from derive.problems.notation import ProxOf

_point = sp.Symbol("z", real=True)


def without_proxes(formula: Expr) -> Expr:
    """Those whose input is not random, which need a closed form."""

    def closed(call: ProxOf) -> Expr:
        function, (variable, x, scale) = call.function, call.args[1:]
        if not (convex := read_convex(function.xreplace({variable: _point}), _point)).is_quadratic:
            raise InputError("this prox has no closed form, so its input must be random; put it inside E[...]")
        return convex.prox(at := sp.Dummy(real=True), scale).as_expression().xreplace({at: x})

    return formula.xreplace({call: closed(call) for call in formula.atoms(ProxOf) if not call.has(s.G, s.H)})


def mean_with_proxes(formula: Expr) -> Expr:
    calls = formula.atoms(ProxOf)
    if len(calls) > 1 and (terms := sp.Add.make_args(sp.expand_mul(formula, deep=False))) != (formula,):
        return sp.Add(*map(mean_with_proxes, terms))
    if len(calls) != 1:
        if calls:
            raise InputError("a mean can hold one prox in each term; split it")
        return expectation(formula, [s.G, s.H])
    function, (variable, x, scale) = (call := calls.pop()).function, call.args[1:]
    body, loads = formula.xreplace({call: PROX}), {normal: x.diff(normal) for normal in (s.G, s.H)}
    if sp.Tuple(function, scale, *loads.values()).has(s.G, s.H):
        raise InputError("in prox(F, z, x, s), only x may be random, and it must be linear in G and H")
    # One normal is put in terms of the input, and so it is best the one that the rest is plainest in.
    noisy, latent = sorted(
        loads, key=lambda normal: (loads[normal] == 0, not body.is_polynomial(normal), body.has(normal))
    )
    mean, noise = x.xreplace({s.G: sp.S.Zero, s.H: sp.S.Zero}), loads[noisy]
    body = body.xreplace({noisy: (PROX + scale * SLOPE - mean - loads[latent] * LATENT) / noise, latent: LATENT})
    size = noise if known_sign(noise) == 1 else absolute(noise)
    denoiser = ConvexProx(read_convex(function.xreplace({variable: _point}), _point))
    return denoiser.expect(body, ProxInput(scale, mean, loads[latent], size))
