"""Means through the prox of one number, prox(x) = argmin over z of f(z) + (x - z)²/(2s), for a normal x."""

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
_x, _rest, _mean, _load = (sp.Dummy(name, real=True) for name in ("x", "rest", "mean", "load"))
_noise, _deviation, _scale = (sp.Dummy(name, positive=True) for name in ("noise", "deviation", "scale"))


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
            {_mean: self.mean, _load: self.load, _noise: self.noise, _deviation: deviation, _scale: self.scale}
        )


@dataclass(frozen=True)
class ConvexProx(Proximal):
    """The prox of a convex function that is given by its smooth pieces."""

    function: Convex

    def expect(self, formula: Expr, at: ProxInput) -> Expr:
        """The mean of a formula in the channel's `QUANTITIES`."""
        mean = sp.S.Zero if at.mean == 0 else _mean
        load = sp.S.Zero if at.load == 0 else _load
        constant, formula = formula.as_independent(*QUANTITIES, as_Add=False)
        return at.filled(constant * _expect(self.function, formula, mean, load))

    def expect_blurred(self, formula: Expr, at: ProxInput, blur: Callable[[list[Branch], Symbol], Expr]) -> Expr | None:
        """The mean with a further noise in the input, or None unless the formula's pieces are polynomials.

        `blur` averages such pieces over that noise.
        """
        if not self.function.is_quadratic or formula.has(LATENT):
            return None
        regions = self.function.regions(_scale)
        branches = [branch for region in regions for branch in _explicit_branches(self.function, formula, region)]
        if len(branches) == 1 or not all(branch.formula.is_polynomial(_x) for branch in branches):
            return None
        return at.filled(expect_branches([Branch(-sp.oo, sp.oo, blur(branches, _x))], _x, _mean, _deviation))


def _expect(function: Convex, formula: Expr, mean: Expr, load: Expr) -> Expr:
    """Given the input, the latent normal is still normal, so it is averaged out first if that has a closed form."""
    if not formula.has(LATENT):
        return _over_input(function, formula, mean, _deviation)
    if function.is_quadratic and not function.joints and formula.is_polynomial(*QUANTITIES[:-1]):
        return _latent_last(function, formula, mean, load)
    given_input = load * (_x - mean) / _deviation**2 + _noise / _deviation * _rest if load != 0 else _rest
    try:
        inner = expectation(formula.xreplace({LATENT: given_input}), [_rest])
        direct = _over_input(function, inner, mean, _deviation)
    except InputError:
        if not function.is_quadratic:
            raise
    else:
        if not (inner.has(GaussianIntegral) and function.is_quadratic):
            return direct
    return _latent_last(function, formula, mean, load)


def _latent_last(function: Convex, formula: Expr, mean: Expr, load: Expr) -> Expr:
    return over_one_normal(_over_input(function, formula, mean + load * LATENT, _noise), LATENT)


def _over_input(function: Convex, formula: Expr, mean: Expr, deviation: Expr) -> Expr:
    branches, integrals = [], []
    for region in function.regions(_scale):
        if isinstance(region.part, Joint) or is_quadratic(region.part.formula, function.function.variable):
            branches += _explicit_branches(function, formula, region)
        else:
            branches.append(Branch(region.lower, region.upper, sp.S.Zero))
            integrals += _integrals_over_prox(function, formula, region.part, mean, deviation)
    return sp.Add(expect_branches(branches, _x, mean, deviation), *integrals)


def _explicit_branches(function: Convex, formula: Expr, region: Region) -> list[Branch]:
    """Where the prox is a line in x. A switch in the prox is placed there, where the order of the ends is plain."""
    part = region.part
    point, value = function.solve_on(part, _x, _scale)
    gain = point.diff(_x)
    slope = (_x - point) / _scale if isinstance(part, Joint) else part.formula.diff(function.function.variable)
    slope = sp.factor(slope.xreplace({function.function.variable: point}))
    known = {PROX: point, VALUE: value, SLOPE: slope, CURVATURE: slope.diff(_x), GAIN: gain}
    if formula.has(NORM_SLOPE):  # the minimiser's own change drops out, unless a kink holds it
        own = part.value if isinstance(part, Joint) else part.formula
        moved = slope * point.diff(NORM) if isinstance(part, Joint) else 0
        known[NORM_SLOPE] = own.diff(NORM).xreplace({function.function.variable: point}) - moved
    if isinstance(part, Joint):
        return branches_of(value_at(formula, PROX, point).xreplace(known), _x, region.lower, region.upper)

    def input_at(z: Expr) -> Expr:
        return (
            z
            if z.is_infinite
            else z + _scale * part.formula.diff(function.function.variable).subs(function.function.variable, z)
        )

    return [
        branch
        for lower, upper, piece in branches_of(formula, PROX, part.lower, part.upper)
        for branch in branches_of(piece.xreplace(known), _x, input_at(lower), input_at(upper))
    ]


def _integrals_over_prox(function: Convex, formula: Expr, part: Branch, mean: Expr, deviation: Expr) -> list[Expr]:
    """A smooth piece has no closed prox, but x = z + scale f'(z) is explicit, so z is integrated over."""
    value = part.formula.xreplace({function.function.variable: PROX})
    slope = derivative_of(value, PROX)
    bend = sp.factor_terms(derivative_of(slope, PROX))
    x, stretch = PROX + _scale * slope, 1 + _scale * bend
    known = {VALUE: value, SLOPE: slope, CURVATURE: bend / stretch, GAIN: 1 / stretch, _x: x}
    known[NORM_SLOPE] = value.diff(NORM)
    return [
        gaussian_integral(piece * stretch / deviation, (x - mean) / deviation, deviation, PROX, lower, upper)
        for lower, upper, piece in branches_of(formula.xreplace(known), PROX, part.lower, part.upper)
    ]
