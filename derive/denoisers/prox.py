"""Means through the prox of one number, prox(x) = argmin over z of f(z) + (x - z)²/(2s), for a normal x."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import CURVATURE, GAIN, LATENT, NORM, NORM_SLOPE, PROX, QUANTITIES, SLOPE, VALUE
from derive.calculus.convex import Convex, Joint, Region, is_quadratic
from derive.calculus.gaussian import expect_branches, expectation, over_one_normal
from derive.calculus.piecewise import Branch, branches_of, derivative_of, value_at
from derive.denoisers.denoiser import Proximal
from derive.errors import InputError
from derive.formulas.integral import GaussianIntegral, gaussian_integral

# The algebra is done on these placeholders, which is much quicker than on the formulas that they stand for.
INPUT, _rest, _mean, _load = (sp.Dummy(name, real=True) for name in ("x", "rest", "mean", "load"))
_noise, _deviation, STEP = (sp.Dummy(name, positive=True) for name in ("noise", "deviation", "scale"))


class ProxInput(NamedTuple):
    """The prox has the step `scale`, and is taken at mean + load·LATENT + noise·G."""

    scale: Expr
    mean: Expr
    load: Expr
    noise: Expr

    def filled(self, result: Expr) -> Expr:
        """A result, with this input in place of the placeholders."""
        deviation = sp.sqrt(sp.together(self.load**2 + self.noise**2)) if self.load != 0 else self.noise
        return result.xreplace(
            {_mean: self.mean, _load: self.load, _noise: self.noise, _deviation: deviation, STEP: self.scale}
        )


@dataclass(frozen=True)
class ScalarProx(Proximal, ABC):
    """The prox of a convex function of one number. On a kink or a quadratic piece, it is a line in the input."""

    @property
    @abstractmethod
    def function(self) -> Convex: ...

    @abstractmethod
    def over_curved_piece(self, formula: Expr, region: Region, mean: Expr, deviation: Expr) -> Expr:
        """The part of a formula's mean that comes from a region whose piece is not quadratic.

        The formula is in the channel's `QUANTITIES`, `INPUT` and `STEP`, and `INPUT` is normal.
        """

    def is_curved(self, part: Branch | Joint) -> bool:
        """Whether a part of the function is a smooth piece that is not quadratic."""
        return isinstance(part, Branch) and not is_quadratic(part.formula, self.function.function.variable)

    def expect(self, formula: Expr, at: ProxInput) -> Expr:
        """The mean of a formula in the channel's `QUANTITIES`."""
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
        regions = self.function.regions(STEP)
        branches = [branch for region in regions for branch in _explicit_branches(self.function, formula, region)]
        if len(branches) == 1 or not all(branch.formula.is_polynomial(INPUT) for branch in branches):
            return None
        return at.filled(expect_branches([Branch(-sp.oo, sp.oo, blur(branches, INPUT))], INPUT, _mean, _deviation))


@dataclass(frozen=True)
class ConvexProx(ScalarProx):
    """The prox of any convex function that is given by its smooth pieces."""

    convex: Convex

    @property
    def function(self) -> Convex:
        return self.convex

    def over_curved_piece(self, formula: Expr, region: Region, mean: Expr, deviation: Expr) -> Expr:
        """The prox z has no closed form, but the input is explicit in z, so z is integrated over."""
        part = region.part
        assert isinstance(part, Branch)
        known = on_smooth_piece(self.function, part)
        standardized = (known[INPUT] - mean) / deviation
        integrals = (
            gaussian_integral(piece / known[GAIN] / deviation, standardized, deviation, PROX, lower, upper)
            for lower, upper, piece in branches_of(formula.xreplace(known), PROX, part.lower, part.upper)
        )
        return sp.Add(*integrals)


def on_smooth_piece(function: Convex, part: Branch) -> dict[Symbol, Expr]:
    """The input x = z + step·f'(z) and the channel's other quantities, as formulas in the prox z."""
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
    """Given the input, the latent normal is still normal, so it is averaged out first if that has a closed form."""
    function = denoiser.function
    if not formula.has(LATENT):
        return _over_input(denoiser, formula, mean, _deviation)
    if function.is_quadratic and not function.joints and formula.is_polynomial(*QUANTITIES[:-1]):
        return _latent_last(denoiser, formula, mean, load)
    given_input = load * (INPUT - mean) / _deviation**2 + _noise / _deviation * _rest if load != 0 else _rest
    try:
        inner = expectation(formula.xreplace({LATENT: given_input}), [_rest])
        direct = _over_input(denoiser, inner, mean, _deviation)
    except InputError:
        if not function.is_quadratic:
            raise
    else:
        if not (inner.has(GaussianIntegral) and function.is_quadratic):
            return direct
    return _latent_last(denoiser, formula, mean, load)


def _latent_last(denoiser: ScalarProx, formula: Expr, mean: Expr, load: Expr) -> Expr:
    return over_one_normal(_over_input(denoiser, formula, mean + load * LATENT, _noise), LATENT)


def _over_input(denoiser: ScalarProx, formula: Expr, mean: Expr, deviation: Expr) -> Expr:
    function = denoiser.function
    branches, integrals = [], []
    for region in function.regions(STEP):
        if not denoiser.is_curved(region.part):
            branches += _explicit_branches(function, formula, region)
        else:
            branches.append(Branch(region.lower, region.upper, sp.S.Zero))
            integrals.append(denoiser.over_curved_piece(formula, region, mean, deviation))
    return sp.Add(expect_branches(branches, INPUT, mean, deviation), *integrals)


def _explicit_branches(function: Convex, formula: Expr, region: Region) -> list[Branch]:
    """Where the prox is a line in x. A switch in the prox is placed there, where the order of the ends is plain."""
    part = region.part
    point, value = function.solve_on(part, INPUT, STEP)
    gain = point.diff(INPUT)
    slope = (INPUT - point) / STEP if isinstance(part, Joint) else part.formula.diff(function.function.variable)
    slope = sp.factor(slope.xreplace({function.function.variable: point}))
    known = {PROX: point, VALUE: value, SLOPE: slope, CURVATURE: slope.diff(INPUT), GAIN: gain}
    if formula.has(NORM_SLOPE):  # the minimiser's own change drops out, unless a kink holds it
        own = part.value if isinstance(part, Joint) else part.formula
        moved = slope * point.diff(NORM) if isinstance(part, Joint) else 0
        known[NORM_SLOPE] = own.diff(NORM).xreplace({function.function.variable: point}) - moved
    if isinstance(part, Joint):
        return branches_of(value_at(formula, PROX, point).xreplace(known), INPUT, region.lower, region.upper)

    def input_at(z: Expr) -> Expr:
        return (
            z
            if z.is_infinite
            else z + STEP * part.formula.diff(function.function.variable).subs(function.function.variable, z)
        )

    return [
        branch
        for lower, upper, piece in branches_of(formula, PROX, part.lower, part.upper)
        for branch in branches_of(piece.xreplace(known), INPUT, input_at(lower), input_at(upper))
    ]
