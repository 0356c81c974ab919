"""A mean over one group of samples, whose input to the prox is normal once its response is given."""

from functools import partial
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import CURVATURE, LATENT, NORM, NORM_SLOPE, PROX, SLOPE, VALUE, Channel
from derive.calculus.convex import Convex
from derive.calculus.families import Drawn
from derive.calculus.gaussian import expectation
from derive.calculus.heavy_tails import MOST_WHOLE_DEGREES, StudentVariance, far_piece, growth_of, over_student
from derive.calculus.laws import over_hidden
from derive.calculus.piecewise import derivative_of
from derive.calculus.signs import known_sign
from derive.calculus.tidy import around_calls
from derive.errors import InputError
from derive.formulas.printing import to_text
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
        return next((x for x in self.own.atoms(Drawn) if isinstance(x.family, StudentVariance)), None)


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
    # A latent normal that acts linearly, and on nothing but the input and the weight, is left to the channel.
    is_outer = any(depends_on(x, LATENT) for x in (mean, own, *held.values(), *formula.atoms(Drawn)))
    if is_outer:
        formula, mean, own = (x.xreplace({LATENT: _held}) for x in (formula, mean + load * LATENT, own))
        load = sp.S.Zero
    given = None
    if entry.tail is not None and not outside and entry.tail.family.args[0] in range(MOST_WHOLE_DEGREES + 1):
        blur = partial(over_student, degrees=entry.tail.family.args[0], width=own.xreplace({entry.tail: sp.S.One}))
        given = Channel(function, scale, mean, load, sp.sqrt(variance)).expect_blurred(formula, blur)
    if given is None:
        given = Channel(function, scale, mean, load, sp.sqrt(variance + own**2)).expect(formula)
    given = given.xreplace({_held: LATENT, NORM: sp.sqrt(s.N), **held})
    if not (is_outer or outside):
        return over_hidden(given)
    if function.is_quadratic and not function.joints:  # so that the unknowns leave the integrals
        return expectation(around_calls(sp.expand, over_hidden(expectation(given, outside))), [LATENT])
    return expectation(over_hidden(expectation(given, outside)), [LATENT])


def divergence(entry: Input, function: Convex, body: Expr) -> tuple[Expr, Expr] | None:
    """If heavy tails may make the mean infinite: the order of the moment that it needs, and its value without that."""
    if entry.tail is None or body.xreplace(entry.group.values) == 0:
        return None
    orders, limits, t = [], [], function.function.variable
    for side, piece in ((-1, function.function.pieces[0]), (1, function.function.pieces[-1])):
        steepness = growth_of(*far_piece(piece if piece is sp.oo else derivative_of(piece, t), t, side))[0]
        if steepness is sp.oo:  # the prox hardly moves, so the envelope is like a square
            orders.append(sp.Integer(2))
            limits.append(sp.nan)
            continue
        known = {
            PROX: t,
            VALUE: piece,
            SLOPE: derivative_of(piece, t),
            NORM_SLOPE: piece.diff(NORM),
            CURVATURE: sp.S.One,
        }
        known[s.y] = t if entry.group.values.get(s.y, sp.S.Zero).has(s.own_normal) else s.y
        power, limit = growth_of(*far_piece(body.xreplace(known), t, side))
        orders.append(power / sp.Max(1, steepness))
        limits.append(limit)
    order, degrees = sp.Max(*orders), entry.tail.family.args[0]
    if known_sign(degrees - order) == 1:
        return None
    far = (limit for limit, own in zip(limits, orders, strict=True) if own != 0)
    signs = {None if x.has(sp.nan) else known_sign(x.xreplace({sp.oo: sp.S.One, -sp.oo: -sp.S.One})) for x in far}
    return order, sp.nan if len(signs) != 1 or not (sign := signs.pop()) else sign * sp.oo


def refuse_tails(entry: Input, order: Expr) -> InputError:
    assert entry.tail is not None
    return InputError(
        f"the loss cannot bear the noise's tails: its slope needs a moment of order {to_text(order)}, and with "
        f"{to_text(entry.tail.family.args[0])} degrees of freedom that is not shown to be finite; "
        "use a loss of bounded slope, such as huber(t, 1), or more degrees of freedom"
    )
