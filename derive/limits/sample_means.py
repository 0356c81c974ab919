"""A mean over one group of samples, whose input to the prox is normal once its response is given."""

from functools import partial
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import LATENT, NORM
from derive.calculus.convex import Convex
from derive.calculus.families import Drawn
from derive.calculus.gaussian import expectation
from derive.calculus.heavy_tails import MOST_WHOLE_DEGREES, over_student, tail_of
from derive.calculus.laws import over_hidden
from derive.calculus.tidy import around_calls
from derive.denoisers.prox import ConvexProx, ProxInput
from derive.problems import symbols as s
from derive.problems.data import Group

_held = sp.Dummy("held", real=True)


class Input(NamedTuple):
    """The envelope's argument in a group is mean + load·LATENT + own·own_normal, plus noise of the fit's `variance`.

    The mean holds LATENT too where the response is not linear in it. `scale` is the envelope's.
    """

    group: Group
    mean: Expr
    load: Expr
    own: Expr
    variance: Expr
    scale: Expr

    @property
    def tail(self) -> Drawn | None:
        """The random variance of a noise that lacks some moments."""
        return tail_of(self.own)


def depends_on(formula: Expr, normal: Symbol) -> bool:
    return bool(formula.has(normal) or any(drawn.family.has(normal) for drawn in formula.atoms(Drawn)))


def mean_in_group(entry: Input, function: Convex, response: Expr, body: Expr) -> Expr:
    """`response` stands for y in the function."""
    group, mean, load, own, variance, scale = entry
    if (formula := group.weight * body.xreplace(group.values)) == 0:
        return formula
    held = (
        {response: group.values[s.y]} if function.function.as_expression().has(response) and response.is_Symbol else {}
    )
    held = {name: value for name, value in held.items() if name != value}
    parts, outside = sp.Tuple(formula, *held.values()), list[Symbol]()
    if parts.has(s.own_normal):
        mean, own, outside = mean + own * s.own_normal, sp.S.Zero, [s.own_normal]
    # A latent normal that acts linearly, and on nothing but the input and the weight, is left to the denoiser.
    is_outer = any(depends_on(x, LATENT) for x in (mean, own, *held.values(), *formula.atoms(Drawn)))
    if is_outer:
        formula, mean, own = (x.xreplace({LATENT: _held}) for x in (formula, mean + load * LATENT, own))
        load = sp.S.Zero
    denoiser = ConvexProx(function)
    given = None
    if entry.tail is not None and not outside and entry.tail.family.args[0] in range(MOST_WHOLE_DEGREES + 1):
        blur = partial(over_student, degrees=entry.tail.family.args[0], width=own.xreplace({entry.tail: sp.S.One}))
        given = denoiser.expect_blurred(formula, ProxInput(scale, mean, load, sp.sqrt(variance)), blur)
    if given is None:
        given = denoiser.expect(formula, ProxInput(scale, mean, load, sp.sqrt(variance + own**2)))
    given = given.xreplace({_held: LATENT, NORM: sp.sqrt(s.N), **held})
    if not (is_outer or outside):
        return over_hidden(given)
    if function.is_quadratic and not function.joints:  # so that the unknowns leave the integrals
        return expectation(around_calls(sp.expand, over_hidden(expectation(given, outside))), [LATENT])
    return expectation(over_hidden(expectation(given, outside)), [LATENT])
