"""Finds which of an estimator's limiting means are infinite, because the noise or the true weights are Student's t.

An output in the high-dimensional limit, such as the training loss, is a mean E[body] over a sample's residual or over a
fitted weight. Student's law with ν degrees of freedom has only the moments of order below ν. So the mean diverges if
its body grows like the k-th power of the heavy-tailed variable and ν ≤ k. The derivation asks this before it
integrates, so that such an output is ±∞ or undefined, and never a wrong finite number.

In the limit, the residual or the weight is the prox t = argmin f(z) + (x - z)²/(2·step) of the loss or the penalty f,
at an input x that is linear in the heavy-tailed variable. The body is a formula in t. Suppose that in one tail the body
grows like |t|^power, and f′ like |t|^steepness. Since x = t + step·f′(t), the body grows like |x|^k, with

    k = power / max(1, steepness)

Under the loss t², for example, the mean E[t⁴] of the residuals needs ν > 4. Under the loss t⁴ it needs only ν > 4/3. In
the code, k is the `order` and ν is `degrees`.
"""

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
from derive.limits.sample_means import GroupInput
from derive.problems import symbols as s

# Placeholders for what stays bounded or has light tails: the rest of the prox's input, the point at which a very
# steep function stops the prox, and the prox's step.
_light = sp.Dummy("light", real=True)
_wall = sp.Dummy("wall", real=True)
_step = sp.Dummy("step", positive=True)

_HeavyAt = Callable[[Expr], Mapping[Symbol, Expr]]
"""Gives the heavy variables, such as y or w0, in terms of the prox's input far out."""


class Divergence(NamedTuple):
    """A mean that is infinite, or may be so for some values of the parameters.

    Attributes:
        order: The order of the moment that the mean needs.
        degrees: The tail's degrees of freedom.
        value: What the mean is where degrees ≤ order: ±∞, or nan if it is undefined.
    """

    order: Expr
    degrees: Expr
    value: Expr

    @property
    def is_certain(self) -> bool:
        """Whether the mean diverges for all values of the parameters."""
        return known_sign(self.degrees - self.order) is not None

    @property
    def branch(self) -> tuple[Expr, sp.Basic]:
        """The value and the condition under which it holds, as one case of a `Piecewise`."""
        return self.value, self.degrees <= self.order

    def refusal(self) -> InputError:
        """The error for a divergent mean that the fixed-point equations themselves need."""
        return InputError(
            f"the loss cannot bear the noise's tails: its slope needs a moment of order {to_text(self.order)}, and "
            f"with {to_text(self.degrees)} degrees of freedom that is not shown to be finite; "
            "use a loss of bounded slope, such as huber(t, 1), or more degrees of freedom"
        )


def among_samples(entry: GroupInput, function: Convex, body: Expr) -> Divergence | None:
    """How the mean of `body` over a group of samples diverges, under the loss `function`; None if it is finite.

    A group is a class or a component of the noise, and `entry.tail` is the heavy-tailed factor of its noise, if any.
    """
    if body.xreplace(entry.group.values) == 0:
        return None
    has_heavy_response = tail_of(entry.group.values.get(s.y, sp.S.Zero)) is not None
    if entry.tail is None and has_heavy_response:
        raise InputError("with heavy tails the loss must depend on y and score through t = y - score; write it in t")

    def heavy_at(far_input: Expr) -> dict[Symbol, Expr]:
        return {s.y: far_input} if has_heavy_response else {}

    return _divergence(entry.tail, function, body, heavy_at)


def among_weights(shape: Expr, load: Expr, signal_scale: Expr, penalty: Convex, body: Expr) -> Divergence | None:
    """How the mean of `body` over some features diverges; None if it is finite.

    `shape` is the random draw behind their true weight, which is signal_scale·shape. The input of the penalty's prox is
    load·shape plus light-tailed terms, so `load` is just that coefficient.
    """

    def heavy_at(far_input: Expr) -> dict[Symbol, Expr]:
        return {s.shape: far_input / load, s.w0: signal_scale * far_input / load}

    found = _divergence(tail_of(shape), penalty, body, heavy_at)
    # Where the load vanishes, the fitted weights do not follow the true ones.
    if found is not None and body.has(PROX) and known_sign(load) is None:
        return found._replace(value=sp.nan)
    return found


def _divergence(tail: Drawn | None, function: Convex, body: Expr, heavy_at: _HeavyAt) -> Divergence | None:
    """The divergence of E[body] through the prox of `function`, from its growth in both directions.

    Student's law is a normal law with a random variance. `tail` is that variance, or None if the tails are light.
    """
    if tail is None:
        return None
    t = function.function.variable
    pieces = function.function.pieces
    degrees = tail.family.args[0]
    orders = []
    limits = []
    for side, piece in ((-1, pieces[0]), (1, pieces[-1])):
        quantities, steepness = _far_out(piece, t, side, heavy_at)
        far, distance = far_piece(body.xreplace(quantities), t, side)
        power, limit = growth_of(far, distance)
        input_power = sp.Max(1, steepness)
        # A logarithm in the denominator may save a mean whose power alone is just too high.
        if far.has(sp.log) and not known_sign(degrees * input_power - power):
            _, remainder = growth_of(far / distance**power, distance)
            if remainder == 0:
                limit = sp.nan
        orders.append(power / input_power)
        limits.append(limit)
    order = sp.Max(*orders)
    if known_sign(degrees - order) == 1:
        return None
    # If the two tails run to opposite infinities, the mean is undefined.
    values = {_infinity(limit) for limit, own in zip(limits, orders, strict=True) if own != 0}
    value = values.pop() if len(values) == 1 else sp.nan
    return Divergence(order, degrees, value)


def _far_out(piece: Expr, t: Symbol, side: int, heavy_at: _HeavyAt) -> tuple[dict[Symbol, Expr], Expr]:
    """What a body's symbols stand for as t runs to side·∞, where f is this `piece`; and the power at which f′ grows.

    The symbols are:

    - `PROX`, `VALUE` and `SLOPE`, for t, f(t) and f′(t);
    - `NORM_SLOPE`, for the derivative of f in the weights' norm, on which a loss may depend;
    - `GAIN` and `CURVATURE`, for the derivatives of t and of f′(t) in x, which are bounded and so count as constants.
    """
    slope = piece if piece is sp.oo else derivative_of(piece, t)
    steepness, _ = growth_of(*far_piece(slope, t, side))
    if steepness is sp.oo:
        # f is a constraint, or f′ outgrows every power, as for exp(t).
        # The prox hardly moves, so t stands for the input, and the function's value grows no faster than that.
        value = sp.S.Zero if piece is sp.oo else t
        quantities = {PROX: _wall, VALUE: value, SLOPE: t, NORM_SLOPE: t**2}
        quantities |= heavy_at(t)
        steepness = sp.S.One
    else:
        quantities = {PROX: t, VALUE: piece, SLOPE: slope, NORM_SLOPE: piece.diff(NORM)}
        quantities |= heavy_at(t + _step * slope + _light)
    return quantities | {CURVATURE: _step, GAIN: _step}, steepness


def _infinity(limit: Expr) -> Expr:
    """+∞ or -∞ by the sign of the body's limit, or nan if that sign is not known.

    A factor in the light-tailed variable is 0 only with probability 0. If it can change its sign, the mean does not
    exist.
    """
    if limit.has(sp.nan):
        return sp.nan
    factor = limit.xreplace({sp.oo: sp.S.One, -sp.oo: -sp.S.One})
    if not factor.has(_light):
        sign = known_sign(factor)
        return sign * sp.oo if sign else sp.nan
    if is_nonnegative(factor):
        return sp.oo
    if is_nonnegative(-factor):
        return -sp.oo
    return sp.nan
