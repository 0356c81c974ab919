"""Means through the prox of one number, prox(x) = argmin over z of f(z) + (x - z)²/(2·step), for a normal x.

Take an estimator that minimises a sum of losses plus a sum of penalties. As its samples and features grow in
proportion, a training sample's margin and a fitted weight are distributed like such proxes, with f the loss or the
penalty. So each of its fixed-point equations and outputs is a mean of this kind, and this module turns that mean into a
closed form or an integral. (A prox is called a denoiser, since it maps a noisy x to an estimate.)

The formula to be averaged is written in the `QUANTITIES`:

- `PROX` is the prox z, `VALUE` is f(z), and `GAIN` is dz/dx;
- `SLOPE` and `CURVATURE` are the first two derivatives in x of the Moreau envelope, the value of the minimum above;
- `NORM_SLOPE` is the envelope's derivative in the weights' norm (`NORM`), if f depends on that;
- `LATENT` is a standard normal that is correlated with x, such as the one behind a true weight.

The convex function f is made of smooth pieces (`Branch`) that meet at breakpoints (`Joint`). The optimality condition
x = z + step·f′(z) divides the inputs into regions, one for each piece and each kink. On a kink or a quadratic piece z
is an affine function of x ("a line"), and the mean is a sum of truncated Gaussian moments. Any other piece is called
curved, and leaves an integral. For f = |z| there are three regions: z = x + step below -step, z = 0 up to step, and
z = x - step above.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import CURVATURE, GAIN, LATENT, NORM, NORM_SLOPE, PROX, QUANTITIES, SLOPE, VALUE
from derive.calculus.convex import Convex, Joint, Region, is_quadratic
from derive.calculus.gaussian import expect_branches, expectation, over_one_normal
from derive.calculus.piecewise import Branch, branches_of, derivative_of, value_at
from derive.denoisers.cusps import from_a_cusp
from derive.denoisers.denoiser import Proximal
from derive.errors import InputError
from derive.formulas.integral import GaussianIntegral, gaussian_integral
from derive.formulas.quick import derivative
from derive.formulas.ratios import factor

# The algebra is done on these placeholders, which is much quicker than on the formulas that they stand for.
INPUT = sp.Dummy("x", real=True)
_rest = sp.Dummy("rest", real=True)  # the standard normal in LATENT that is independent of the input
_mean = sp.Dummy("mean", real=True)
_load = sp.Dummy("load", real=True)
_noise = sp.Dummy("noise", positive=True)
_deviation = sp.Dummy("deviation", positive=True)  # of the whole input: √(load² + noise²)
STEP = sp.Dummy("scale", positive=True)

_FROM_THE_PROX = tuple(quantity for quantity in QUANTITIES if quantity != LATENT)


class ProxInput(NamedTuple):
    """Where a prox is taken: with the step `scale`, at x = mean + load·LATENT + noise·G for a standard normal G."""

    scale: Expr
    mean: Expr
    load: Expr
    noise: Expr

    def filled(self, result: Expr) -> Expr:
        """A result, with this input in place of the placeholders."""
        deviation = _whole_deviation(self.load, self.noise)
        return result.xreplace(
            {_mean: self.mean, _load: self.load, _noise: self.noise, _deviation: deviation, STEP: self.scale}
        )


@lru_cache(maxsize=256)
def _whole_deviation(load: Expr, noise: Expr) -> Expr:
    """The deviation of load·LATENT + noise·G."""
    if load == 0:
        return noise
    return sp.sqrt(sp.together(load**2 + noise**2))


@dataclass(frozen=True)
class ScalarProx(Proximal, ABC):
    """The prox of a convex function of one number. On a kink or a quadratic piece, it is a line in the input."""

    @property
    @abstractmethod
    def function(self) -> Convex:
        """The convex function f."""

    @abstractmethod
    def over_curved_piece(self, formula: Expr, region: Region, mean: Expr, deviation: Expr) -> Expr:
        """The part of a formula's mean that comes from a region whose piece is not quadratic.

        The formula is in the `QUANTITIES`, `INPUT` and `STEP`, and `INPUT` is normal.
        """

    def is_curved(self, part: Branch | Joint) -> bool:
        """Whether a part of the function is a smooth piece that is not quadratic."""
        return isinstance(part, Branch) and not is_quadratic(part.formula, self.function.function.variable)

    def expect(self, formula: Expr, at: ProxInput) -> Expr:
        """The mean of a formula in the prox's `QUANTITIES`, over the normal input that `at` describes."""
        mean = sp.S.Zero if at.mean == 0 else _mean
        load = sp.S.Zero if at.load == 0 else _load
        constant, formula = formula.as_independent(*QUANTITIES, as_Add=False)
        return at.filled(constant * _expect(self, formula, mean, load))

    def expect_blurred(self, formula: Expr, at: ProxInput, blur: Callable[[list[Branch], Symbol], Expr]) -> Expr | None:
        """The mean with a further noise in the input, or None unless the formula's pieces are polynomials.

        `blur` averages such pieces over that noise.
        """
        if not self.function.is_quadratic or formula.has(LATENT):
            return None
        branches = []
        for region in self.function.regions(STEP):
            branches += _explicit_branches(self.function, formula, region)
        if len(branches) == 1 or not all(branch.formula.is_polynomial(INPUT) for branch in branches):
            return None
        blurred = Branch(-sp.oo, sp.oo, blur(branches, INPUT))
        return at.filled(expect_branches([blurred], INPUT, _mean, _deviation))


@dataclass(frozen=True)
class ConvexProx(ScalarProx):
    """The prox of any convex function that is given by its smooth pieces."""

    convex: Convex

    @property
    def function(self) -> Convex:
        return self.convex

    def over_curved_piece(self, formula: Expr, region: Region, mean: Expr, deviation: Expr) -> Expr:
        """The part of a formula's mean that comes from a curved piece, as an integral over the prox z.

        The prox has no closed form, but the input x is explicit in z, and dx = dz/GAIN.
        """
        part = region.part
        assert isinstance(part, Branch)
        known = on_smooth_piece(self.function, part)
        standardized = (known[INPUT] - mean) / deviation
        integrals = []
        for lower, upper, piece in branches_of(formula.xreplace(known), PROX, part.lower, part.upper):
            weight = piece / known[GAIN] / deviation
            integral = from_a_cusp(weight, standardized, known[VALUE], lower, upper)
            if integral is None:
                integral = gaussian_integral(weight, standardized, deviation, PROX, lower, upper)
            integrals.append(integral)
        return sp.Add(*integrals)


def on_smooth_piece(function: Convex, part: Branch) -> dict[Symbol, Expr]:
    """The input x = z + step·f'(z) and the other `QUANTITIES`, as formulas in the prox z."""
    value = part.formula.xreplace({function.function.variable: PROX})
    slope = derivative_of(value, PROX)
    bend = sp.factor_terms(derivative_of(slope, PROX))
    stretch = 1 + STEP * bend
    return {
        INPUT: PROX + STEP * slope,
        VALUE: value,
        SLOPE: slope,
        CURVATURE: bend / stretch,
        GAIN: 1 / stretch,
        NORM_SLOPE: value.diff(NORM),
    }


def _expect(denoiser: ScalarProx, formula: Expr, mean: Expr, load: Expr) -> Expr:
    """The mean of a formula over both normals in the input, in whichever order leaves fewer integrals.

    Given the input, the latent normal is still normal, so it is averaged out first if that has a closed form.
    """
    function = denoiser.function
    if not formula.has(LATENT):
        return _over_input(denoiser, formula, mean, _deviation)
    is_prox_linear = function.is_quadratic and not function.joints
    if is_prox_linear and formula.is_polynomial(*_FROM_THE_PROX):
        return _latent_last(denoiser, formula, mean, load)
    if load == 0:
        latent_given_input = _rest
    else:
        latent_given_input = load * (INPUT - mean) / _deviation**2 + _noise / _deviation * _rest
    try:
        inner = expectation(formula.xreplace({LATENT: latent_given_input}), [_rest])
        latent_first = _over_input(denoiser, inner, mean, _deviation)
    except InputError:
        if not function.is_quadratic:
            raise
        return _latent_last(denoiser, formula, mean, load)
    if inner.has(GaussianIntegral) and function.is_quadratic:
        return _latent_last(denoiser, formula, mean, load)
    return latent_first


def _latent_last(denoiser: ScalarProx, formula: Expr, mean: Expr, load: Expr) -> Expr:
    """The mean over the input's noise with the latent normal held fixed, and then over the latent normal."""
    return over_one_normal(_over_input(denoiser, formula, mean + load * LATENT, _noise), LATENT)


def _over_input(denoiser: ScalarProx, formula: Expr, mean: Expr, deviation: Expr) -> Expr:
    """The mean of a formula over a normal input with this mean and deviation, region by region."""
    function = denoiser.function
    branches = []
    integrals = []
    for region in function.regions(STEP):
        if not denoiser.is_curved(region.part):
            branches += _explicit_branches(function, formula, region)
        else:
            branches.append(Branch(region.lower, region.upper, sp.S.Zero))
            integrals.append(denoiser.over_curved_piece(formula, region, mean, deviation))
    return sp.Add(expect_branches(branches, INPUT, mean, deviation), *integrals)


def _explicit_branches(function: Convex, formula: Expr, region: Region) -> list[Branch]:
    """The formula as smooth pieces in the input x, over a region on which the prox is constant or a line in x."""
    part = region.part
    known = _on_a_line(function, part, needs_norm_slope=formula.has(NORM_SLOPE))
    if isinstance(part, Joint):
        on_the_kink = value_at(formula, PROX, known[PROX]).xreplace(known)
        return branches_of(on_the_kink, INPUT, region.lower, region.upper)
    variable = function.function.variable

    def input_at(z: Expr) -> Expr:
        if z.is_infinite:
            return z
        return z + STEP * derivative(part.formula, variable).subs(variable, z)

    # The formula is cut in terms of the prox first, because the order of its breakpoints is plain there.
    branches = []
    for lower, upper, piece in branches_of(formula, PROX, part.lower, part.upper):
        branches += branches_of(piece.xreplace(known), INPUT, input_at(lower), input_at(upper))
    return branches


@lru_cache(maxsize=256)
def _on_a_line(function: Convex, part: Branch | Joint, needs_norm_slope: bool) -> dict[Symbol, Expr]:
    """The `QUANTITIES` as formulas in the input x, on a kink or a quadratic piece."""
    variable = function.function.variable
    point, value = function.solve_on(part, INPUT, STEP)
    if isinstance(part, Joint):
        slope = (INPUT - point) / STEP
    else:
        slope = derivative(part.formula, variable)
    slope = factor(slope.xreplace({variable: point}))
    known = {
        PROX: point,
        VALUE: value,
        SLOPE: slope,
        CURVATURE: derivative(slope, INPUT),
        GAIN: derivative(point, INPUT),
    }
    if not needs_norm_slope:
        return known
    # The prox's own change with the norm drops out of the envelope's, unless a kink carries the prox along.
    if isinstance(part, Joint):
        known[NORM_SLOPE] = part.value.diff(NORM).xreplace({variable: point}) - slope * point.diff(NORM)
    else:
        known[NORM_SLOPE] = part.formula.diff(NORM).xreplace({variable: point})
    return known
