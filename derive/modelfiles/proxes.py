"""Works out a proximal map in a user's formula, prox(F, z, x, s): the z that minimises the convex F + (z - x)²/(2s).

Equations copied from a paper often contain means such as E[(prox(|z|, z, a + b·G, s) - a)²], over standard normals G
and H. `mean_with_proxes` takes such a mean with `ConvexProx`, as the derivation of an estimator does, so the prox needs
no closed form. A prox whose input is not random does need one, and `without_proxes` puts it in.
"""

from functools import partial

import sympy as sp
from sympy import Expr

from derive.calculus.by_cases import mean_by_cases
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
    """The formula with the closed form of each prox that has nothing random in it."""

    def closed(call: ProxOf) -> Expr:
        _, variable, x, step = call.args
        convex = read_convex(call.function.xreplace({variable: _point}), _point)
        if not convex.is_quadratic:
            raise InputError("this prox has no closed form, so its input must be random; put it inside E[...]")
        at = sp.Dummy(real=True)
        return convex.prox(at, step).as_expression().xreplace({at: x})

    return formula.xreplace({call: closed(call) for call in formula.atoms(ProxOf) if not call.has(s.G, s.H)})


def mean_with_proxes(formula: Expr) -> Expr:
    """The mean over G and H of a formula that has at most one prox in each term."""
    calls = formula.atoms(ProxOf)
    if not calls:
        return mean_by_cases(partial(expectation, normals=[s.G, s.H]), formula, [s.G, s.H])
    if len(calls) == 1:
        return _mean_with_one_prox(formula, calls.pop())
    terms = sp.Add.make_args(sp.expand_mul(formula, deep=False))
    if terms == (formula,):
        raise InputError("a mean can hold one prox in each term; split it")
    return sp.Add(*map(mean_with_proxes, terms))


def _mean_with_one_prox(formula: Expr, call: ProxOf) -> Expr:
    """The mean of a formula in one prox, whose input is x = mean + noise·(one normal) + load·(the other, LATENT).

    `ConvexProx` takes means of formulas in three symbols: PROX for the prox's value, LATENT, and SLOPE for the slope of
    the Moreau envelope at x, which is (x - PROX)/step. So the first normal is eliminated by x = PROX + step·SLOPE.
    """
    function = call.function
    _, variable, x, step = call.args
    body = formula.xreplace({call: PROX})
    loads = {normal: x.diff(normal) for normal in (s.G, s.H)}
    if sp.Tuple(function, step, *loads.values()).has(s.G, s.H):
        raise InputError("in prox(F, z, x, s), only x may be random, and it must be linear in G and H")
    # The normal to eliminate must be in x, and is best the one in which the rest of the formula is plainest.
    noisy, latent = sorted(
        loads, key=lambda normal: (loads[normal] == 0, not body.is_polynomial(normal), body.has(normal))
    )
    mean = x.xreplace({s.G: sp.S.Zero, s.H: sp.S.Zero})
    noise = loads[noisy]
    body = body.xreplace({noisy: (PROX + step * SLOPE - mean - loads[latent] * LATENT) / noise, latent: LATENT})
    deviation = noise if known_sign(noise) == 1 else absolute(noise)
    denoiser = ConvexProx(read_convex(function.xreplace({variable: _point}), _point))
    return denoiser.expect(body, ProxInput(step, mean, loads[latent], deviation))
