"""Means that heavy tails make infinite, read from how their formulas grow as the heavy variable does."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import CURVATURE, GAIN, NORM, NORM_SLOPE, PROX, SLOPE, VALUE
from derive.calculus.convex import Convex
from derive.calculus.families import Drawn
from derive.calculus.heavy_tails import far_piece, growth_of, tail_of
from derive.calculus.piecewise import derivative_of
from derive.calculus.signs import is_nonnegative, known_sign
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.limits.sample_means import Input
from derive.problems import symbols as s

_light, _wall = sp.Dummy("light", real=True), sp.Dummy("wall", real=True)
_step = sp.Dummy("step", positive=True)


class Divergence(NamedTuple):
    """A mean needs a moment of this order. With no more degrees of freedom it has this value, ±∞ or undefined."""

    order: Expr
    degrees: Expr
    value: Expr

    @property
    def is_certain(self) -> bool:
        return known_sign(self.degrees - self.order) is not None

    @property
    def branch(self) -> tuple[Expr, sp.Basic]:
        return self.value, self.degrees <= self.order

    def refusal(self) -> InputError:
        return InputError(
            f"the loss cannot bear the noise's tails: its slope needs a moment of order {to_text(self.order)}, and "
            f"with {to_text(self.degrees)} degrees of freedom that is not shown to be finite; "
            "use a loss of bounded slope, such as huber(t, 1), or more degrees of freedom"
        )


def among_samples(entry: Input, function: Convex, body: Expr) -> Divergence | None:
    if body.xreplace(entry.group.values) == 0:
        return None
    in_response = tail_of(entry.group.values.get(s.y, sp.S.Zero))
    if entry.tail is None and in_response is not None:
        raise InputError("with heavy tails the loss must depend on y and score through t = y - score; write it in t")
    return _divergence(entry.tail, function, body, lambda far: {s.y: far} if in_response is not None else {})


def among_weights(shape: Expr, load: Expr, signal_scale: Expr, penalty: Convex, body: Expr) -> Divergence | None:
    """The prox's input is load·shape plus what has light tails."""
    found = _divergence(
        tail_of(shape), penalty, body, lambda far: {s.shape: far / load, s.w0: signal_scale * far / load}
    )
    # Where the load vanishes, the fitted weights do not follow the true ones.
    is_unsure = found is not None and body.has(PROX) and known_sign(load) is None
    return found._replace(value=sp.nan) if found and is_unsure else found


def _divergence(
    tail: Drawn | None, function: Convex, body: Expr, heavy_at: Callable[[Expr], Mapping[Symbol, Expr]]
) -> Divergence | None:
    """Far out the prox's input is t + step·slope(t). `heavy_at` gives the heavy variables from that input."""
    if tail is None:
        return None
    orders, limits, t, degrees = [], [], function.function.variable, tail.family.args[0]
    for side, piece in ((-1, function.function.pieces[0]), (1, function.function.pieces[-1])):
        slope = piece if piece is sp.oo else derivative_of(piece, t)
        steepness = growth_of(*far_piece(slope, t, side))[0]
        if steepness is sp.oo:  # the prox hardly moves, so t stands for the input, and the value is less than that
            known = {PROX: _wall, VALUE: sp.S.Zero if piece is sp.oo else t, SLOPE: t, NORM_SLOPE: t**2}
            known, steepness = known | dict(heavy_at(t)), sp.S.One
        else:
            known = {PROX: t, VALUE: piece, SLOPE: slope, NORM_SLOPE: piece.diff(NORM)}
            known |= heavy_at(t + _step * slope + _light)
        far, distance = far_piece(body.xreplace(known | {CURVATURE: _step, GAIN: _step}), t, side)
        power, limit = growth_of(far, distance)
        # A logarithm below the line may save a mean whose power alone is just too high.
        if far.has(sp.log) and not known_sign(degrees * sp.Max(1, steepness) - power):
            limit = sp.nan if growth_of(far / distance**power, distance)[1] == 0 else limit
        orders.append(power / sp.Max(1, steepness))
        limits.append(limit)
    order = sp.Max(*orders)
    if known_sign(degrees - order) == 1:
        return None
    values = {_infinity(limit) for limit, own in zip(limits, orders, strict=True) if own != 0}
    return Divergence(order, degrees, values.pop() if len(values) == 1 else sp.nan)


def _infinity(limit: Expr) -> Expr:
    """A factor in the light variable vanishes only by chance. One that can change its sign leaves no mean."""
    if limit.has(sp.nan):
        return sp.nan
    factor = limit.xreplace({sp.oo: sp.S.One, -sp.oo: -sp.S.One})
    if not factor.has(_light):
        return sign * sp.oo if (sign := known_sign(factor)) else sp.nan
    return next((sign * sp.oo for sign in (1, -1) if is_nonnegative(sign * factor)), sp.nan)
