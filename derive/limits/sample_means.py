"""The mean of a formula over one group of samples, such as a class or a component of the noise.

Take an estimator that minimises a sum of losses plus a penalty, as its samples and features grow in proportion. A
training sample's margin or residual is then distributed like the loss's prox at a random input x,

    prox(x) = argmin over z of loss(z) + (x - z)²/(2·scale).

So the estimator's fixed-point equations, and outputs such as its training error, are means over x of formulas in that
prox. This module turns one group's part of such a mean into a closed form or an integral, and `Potential` sums the
parts. The mean over a normal x is taken by `ConvexProx`, which the comments call the denoiser. The input is

    x = mean + load·LATENT + own·own_normal + √variance·G

with the fields of `GroupInput` as its coefficients. It has up to four sources of randomness:

- G, the standard normal for the part of the fitted score that is independent of the true score;
- `LATENT`, the standard normal behind the sample's true score, its linear predictor under the true weights;
- `own_normal`, the standard normal in the sample's own noise;
- values `Drawn` from laws that are not normal, inside `mean` or `own`. Each is treated as a function of a further
  standard normal, called hidden, so that `over_hidden` can average it out.

Whatever only shifts the input linearly is merged into one normal, which often leaves a closed form. The rest is held
fixed while the mean through the prox is taken, and is integrated out afterwards.
"""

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
from derive.formulas.parts import parts_of
from derive.problems import symbols as s
from derive.problems.data import Group

# Stands for LATENT while that is held fixed, so that the denoiser does not average over it.
_held = sp.Dummy("held", real=True)


class GroupInput(NamedTuple):
    """The input of the loss's prox in one group: mean + load·LATENT + own·own_normal + √variance·G.

    Attributes:
        group: The group's share of the samples, and the values of its label or noise.
        mean: The rest of the input. It depends on LATENT too where the response is not linear in that.
        load: The factor of LATENT.
        own: The deviation of the sample's own noise.
        variance: The variance that the fit adds, through the standard normal G.
        scale: The step of the prox, which is the scale of the envelope.
    """

    group: Group
    mean: Expr
    load: Expr
    own: Expr
    variance: Expr
    scale: Expr

    @property
    def tail(self) -> Drawn | None:
        """For Student's noise, which is a normal with a random variance, the draw of that variance; otherwise None."""
        return tail_of(self.own)


def depends_on(formula: Expr, normal: Symbol) -> bool:
    """Whether a formula depends on a normal variable, directly or in the parameters of a law that it draws from."""
    return bool(formula.has(normal) or any(drawn.family.has(normal) for drawn in parts_of(formula, Drawn)))


def mean_in_group(entry: GroupInput, function: Convex, response: Expr, body: Expr) -> Expr:
    """The group's share times its mean of `body`, through the prox of the loss `function`.

    `response` is what stands for y in that loss: a number, or a symbol whose value is put in after the prox is taken.
    """
    formula = entry.group.weight * body.xreplace(entry.group.values)
    if formula == 0:
        return formula
    responses = _response_to_put_in(entry.group, function, response)

    held_normals = []
    if sp.Tuple(formula, *responses.values()).has(s.own_normal):
        entry = entry._replace(mean=entry.mean + entry.own * s.own_normal, own=sp.S.Zero)
        held_normals.append(s.own_normal)
    # A latent normal that acts linearly on the input, and otherwise only on the formula, is left to the denoiser.
    parts = (entry.mean, entry.own, *responses.values(), *parts_of(formula, Drawn))
    is_latent_held = any(depends_on(part, LATENT) for part in parts)
    if is_latent_held:
        hold = {LATENT: _held}
        formula = formula.xreplace(hold)
        mean = (entry.mean + entry.load * LATENT).xreplace(hold)
        entry = entry._replace(mean=mean, load=sp.S.Zero, own=entry.own.xreplace(hold))

    given = _through_the_prox(entry, function, formula)
    # A loss may depend on the weights' norm. In the limit that is √N, where the unknown N is their mean square.
    given = given.xreplace({_held: LATENT, NORM: sp.sqrt(s.N), **responses})
    if not (is_latent_held or held_normals):
        return over_hidden(given)
    given = over_hidden(expectation(given, held_normals))
    if function.is_quadratic and not function.joints:  # so that the unknowns leave the integrals
        given = around_calls(sp.expand, given)
    return expectation(given, [LATENT])


def _response_to_put_in(group: Group, function: Convex, response: Expr) -> dict[Symbol, Expr]:
    """The group's value of y, under the symbol that stands for it in the loss; empty if there is nothing to put in."""
    is_in_the_loss = function.function.as_expression().has(response) and response.is_Symbol
    if is_in_the_loss and response != group.values[s.y]:
        return {response: group.values[s.y]}
    return {}


def _through_the_prox(entry: GroupInput, function: Convex, formula: Expr) -> Expr:
    """The mean of a formula over the normal part of the input, and over Student's noise if that has a closed form."""
    denoiser = ConvexProx(function)
    tail = entry.tail
    if tail is not None and tail.family.args[0] in range(MOST_WHOLE_DEGREES + 1):
        # For a few whole degrees of freedom, polynomial pieces have closed-form means over Student's noise.
        blur = partial(over_student, degrees=tail.family.args[0], width=entry.own.xreplace({tail: sp.S.One}))
        without_noise = ProxInput(entry.scale, entry.mean, entry.load, sp.sqrt(entry.variance))
        blurred = denoiser.expect_blurred(formula, without_noise, blur)
        if blurred is not None:
            return blurred
    deviation = sp.sqrt(entry.variance + entry.own**2)
    return denoiser.expect(formula, ProxInput(entry.scale, entry.mean, entry.load, deviation))
