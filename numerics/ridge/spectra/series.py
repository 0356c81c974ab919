"""The mass of a product of functions of separate coordinates, by a Fourier series and not a multiple integral.

A function f(x) = ∫ A cos(ω·x + β) dω has a Fourier measure with the modulus A and the phase β. On the cube [-1, 1]^d,
and apart from a polynomial, f is also an integral of ridge units (a·x - t)₊ᵏ/k!, of the power k = 0, 1 or 2. Its *mass*
is the total variation of their coefficients. A network that approximates f by a sample of those units needs the mass
for its outer weights and its error bound. The mass is

    ∫ A cᵏ [S(θ + c) - S(θ - c)] dω,   where c = ‖ω‖₁, θ = β + (k + 1)π/2 and S(u) = ∫₀ᵘ |cos|.

S(u) is 2u/π + Σ s_n·sin(2nu), where s_n is `ARC_COEFFICIENT`. The linear term gives 4/π times the Barron norm
∫ A cᵏ⁺¹ dω. So

    mass = (4/π)·norm + Σ_n s_n·(-1)^(n(k+1))·Im[T₊(2n) - T₋(2n)],   where T±(λ) = ∫ A cᵏ exp(iλ(β ± c)) dω.

The product's measure is a `Part`, and each function in it has a `Factor`. Both c (the "length" or "size") and β add
over the factors. So T± follows by the binomial theorem from the same integrals for each factor, called its transforms.
The sign ± is the `side`. A factor consists of atoms (point masses) and lines (densities along a line of frequencies).
Its transforms are taken exactly on panels, short intervals on which a polynomial matches the density.

The terms fall only like a power of n. So the sum is cut off by a smooth window, which removes what oscillates, and is
extrapolated in the window's width, which removes the rest. Numbers are Arb balls (a midpoint with a radius), but the
error is only estimated.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import sympy as sp
from flint import acb, acb_poly, arb, arb_poly, ctx

from derive.barron import representation
from derive.barron.measure import Factor, Line, Part, length
from derive.barron.moments import moments_of_sum
from derive.terms.precision import magnitude_bits, working_precision
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.ridge.spectra.lines import LineIntegrals, line_program
from numerics.support.exact import ball_of
from numerics.support.time_limit import Unsettled, check_deadline

MOST_DIGITS = 60

_POWERS = range(3)
# The widths of the window that are tried, until two give the same sum.
_WIDTHS = (64, 128, 256, 512, 1024, 2048)
# A panel's polynomial is compared with the density at these points of [-1, 1].
_PROBES = (-1 + 2**-12, -0.3125, 0.5625, 1 - 2**-12)
_MOST_PANELS = 400


def has_series(part: Part) -> bool:
    """Whether the series applies: the factors share no coordinate, and the phase is linear along each line."""
    lines = [line for factor in part.factors for line in factor.lines]
    return part.is_separable and all(line.common_phase is not None for line in lines)


class _DensityPanel(NamedTuple):
    """An interval of a line, as polynomials in x from -1 to 1: the modulus per unit of x, the length and the phase."""

    density: arb_poly
    size: arb_poly
    phase: arb_poly


@dataclass(frozen=True)
class _TransformTerm:
    """One term of a transform: exp(iλ·angle) times a polynomial in 1/λ, with one polynomial for each power k."""

    angle: arb
    polynomials: list[acb_poly]


@dataclass
class _FactorTransform:
    """A factor's ∫ lengthᵏ exp(iλ(phase + side·length)) A for k = 0, 1, 2, as a function of λ, for one side ±1.

    `precision` has the bits that the cancellation among the terms needs at λ = 2, where it is worst.
    """

    terms: list[_TransformTerm] = field(default_factory=list)
    precision: int = 0

    def __call__(self, frequency: int) -> list[acb]:
        with working_precision(self.precision):
            inverse = acb(1) / frequency
            totals = [acb(0)] * len(_POWERS)
            for term in self.terms:
                turn = acb(0, frequency * term.angle).exp()
                totals = [
                    t + turn * polynomial(inverse) for t, polynomial in zip(totals, term.polynomials, strict=True)
                ]
            return totals


def _transforms(factor: Factor, digits: int) -> list[_FactorTransform]:
    """A factor's transforms for the sides +1 and -1."""
    transforms = [_FactorTransform(precision=ctx.prec), _FactorTransform(precision=ctx.prec)]
    for atom in factor.atoms:
        size, phase, height = (ball_of(x) for x in (length(atom.frequency), atom.phase, atom.amplitude))
        for side, transform in zip((1, -1), transforms, strict=True):
            transform.terms.append(
                _TransformTerm(phase + side * size, [acb_poly([abs(height) * size**k]) for k in _POWERS])
            )
    for line in factor.lines:
        for panel in _panels(line, digits):
            for side, transform in zip((1, -1), transforms, strict=True):
                _add_panel(transform, panel, side, digits)
    return transforms


def _panels(line: Line, digits: int) -> list[_DensityPanel]:
    """The line in panels, which are halved until interpolation at Chebyshev nodes has the digits."""
    program = line_program(line, Backend.ARB)
    degree = digits + 12  # tuned, so that few panels need halving

    def modulus(place: arb) -> arb:
        _, _, real, _ = program(place)  # the density is real once its linear phase is divided out
        return abs(real)

    # The intervals that have no panel yet.
    pending = list(LineIntegrals(line, digits).smooth_intervals)
    panels = []
    # The midpoint rule gives a rough total and a typical length, against which a misfit is judged.
    total = weighted_sizes = arb(0)
    for lower, upper in pending:
        size, _, real, _ = program(((lower + upper) / 2).mid())
        share = abs(real) * (upper - lower)
        total = total + share
        weighted_sizes = weighted_sizes + share * size
    typical = weighted_sizes / total
    nodes = [(arb(2 * k + 1) / (2 * degree + 2)).cos_pi().mid() for k in range(degree + 1)]
    while pending:
        check_deadline()
        lower, upper = pending.pop()
        middle = ((lower + upper) / 2).mid()
        half = ((upper - lower) / 2).mid()
        heights = [(modulus((middle + half * x).mid()) * half).mid() for x in nodes]
        with working_precision(ctx.prec + 4 * degree):
            density = arb_poly([c.mid() for c in arb_poly.interpolate(nodes, heights, algorithm="newton").coeffs()])
        misfit = max(abs(density(x) - modulus(middle + half * x) * half).mid() for x in map(arb, _PROBES))
        size, phase, _, _ = program(middle)
        far_size, far_phase, _, _ = program(middle + half / 2)
        # The transforms weight the density by up to the square of the length, so a misfit far out counts for more.
        if misfit * (1 + size / typical) ** 2 > total * arb(10) ** -digits:
            pending += [(lower, middle), (middle, upper)]
        else:
            panels.append(_DensityPanel(density, _linear(size, far_size), _linear(phase, far_phase)))
        if len(panels) + len(pending) > _MOST_PANELS:
            raise Unsettled("the density needs too many polynomial pieces")
    return panels


def _linear(at_zero: arb, at_half: arb) -> arb_poly:
    """The polynomial of degree 1 with those values at x = 0 and x = 1/2."""
    return arb_poly([at_zero.mid(), 2 * (at_half - at_zero).mid()])


def _add_panel(transform: _FactorTransform, panel: _DensityPanel, side: int, digits: int) -> None:
    """Add a panel's ∫ P(x) exp(iλ(start + rate·x)) dx to the transform, for each P = density·sizeᵏ.

    Repeated integration by parts ends because P is a polynomial, and leaves one term for each end of the panel.
    """
    density, size, phase = panel
    angle = phase + side * size
    start = angle(0).mid()
    rate = angle.derivative()(0).mid()
    degree = max(density.degree(), 0) + 3
    # At so small a rate the exponential is constant to the digits wanted, and dividing by the rate would be unsafe.
    if abs(rate) < arb(10) ** (-digits - 6):
        whole = [(density * size**k).integral() for k in _POWERS]
        transform.terms.append(_TransformTerm(start, [acb_poly([integral(1) - integral(-1)]) for integral in whole]))
        return
    # The terms grow up to about (degree/rate)^degree and then cancel, so the bits of that number are added.
    precision = ctx.prec + math.ceil(degree * max(math.log2(degree) - magnitude_bits(rate), 1))
    transform.precision = max(transform.precision, precision)
    with working_precision(precision):
        for end in (1, -1):
            polynomials = []
            for k in _POWERS:
                derivative = density * size**k
                factor = acb(0, -end) / rate
                coefficients = [acb(0)]
                for _ in range(degree):
                    coefficients.append(derivative(end) * factor)
                    derivative = derivative.derivative()
                    factor = factor * acb(0, 1) / rate
                polynomials.append(acb_poly(coefficients))
            transform.terms.append(_TransformTerm(start + end * rate, polynomials))


class MassSeries:
    """The masses of one part, to be used at one working precision. The three powers share the series' terms."""

    def __init__(self, part: Part, digits: int) -> None:
        self._digits = min(digits, MOST_DIGITS)
        self._repeats = int(part.repeats)  # how often each factor occurs: d in Π g(x[i]), and otherwise 1
        self._scale = abs(ball_of(part.coefficient))
        # The factors' relative errors add, so the digits of their number are added, and 4 to spare.
        fine = self._digits + 4 + len(str(self._repeats * len(part.factors)))
        known: dict[object, list[_FactorTransform]] = {}
        self._keys = [(factor.atoms, factor.lines) for factor in part.factors]
        for key, factor in zip(self._keys, part.factors, strict=True):
            if key not in known:  # equal factors on different coordinates share their transforms
                known[key] = _transforms(factor, fine)
        self._transforms = known
        self._coefficient = compile_expressions(
            [sp.Abs(representation.ARC_COEFFICIENT)], [representation.n], Backend.ARB
        )
        self._terms: list[list[arb]] = []

    def mass(self, power: int, norm: arb) -> arb:
        """The mass, given the Barron norm of order power + 1. Its radius is the change from halving the window."""
        leading = 2 * ball_of(representation.ARC_SLOPE) * norm
        previous = None
        for width in _WIDTHS:
            value = leading + self._scale * self._extrapolated(power, width)
            if previous is not None:
                change = abs(value - previous).upper()
                if change < abs(value) * arb(10) ** -self._digits:
                    break
            previous = value
        # The last term allows for the panels' misfit, which both windows share.
        return value + arb(0, change) + arb(0, (abs(leading) * arb(10) ** (-self._digits - 3)).upper())

    def _term(self, n: int) -> list[arb]:
        """Term n of the series, for each power."""
        check_deadline()
        sides = []
        for side in (0, 1):
            own = {key: transforms[side](2 * n) for key, transforms in self._transforms.items()}
            sides.append(moments_of_sum([own[key] for key in self._keys], self._repeats))
        plus, minus = sides
        (size,) = self._coefficient(arb(n))
        # The coefficient has the sign (-1)^(n+1), and the quarter turns of the power k add (-1)^(n(k+1)).
        return [(-((-1) ** (n * k)) * size * (plus[k] - minus[k]).imag).mid() for k in _POWERS]

    def _extrapolated(self, power: int, width: int) -> arb:
        """The series' sum, extrapolated as a polynomial in 1/width from windows of `width` to 1.5 times that."""
        count = self._digits // 3 + 4
        widths = [width + j * width // (2 * count) for j in range(count + 1)]
        while len(self._terms) < 2 * widths[-1]:
            self._terms.append(self._term(len(self._terms) + 1))
        # erfc(x) < exp(-x²) and 2.31 > ln 10, so the window is 1 and 0 at its two ends to digits + count + 3 digits.
        steepness = arb(2.31 * (self._digits + count + 3)).sqrt().mid()
        total = arb(0)
        for own in widths:
            # Lagrange's weight for the value at 1/width = 0.
            weight = math.prod((arb(own) / (own - other) for other in widths if other != own), start=arb(1))
            window = _window(own, steepness)
            total += weight * sum((w * term[power] for w, term in zip(window, self._terms, strict=False)), arb(0))
        return total


def _window(width: int, steepness: arb) -> list[arb]:
    """Weights for the terms 1 to 2·width - 1, which fall smoothly from 1 to 0 and are 1/2 at the term `width`."""
    half = [(steepness * (n - width) / width).erfc() / 2 for n in range(1, width + 1)]
    return half + [1 - value for value in reversed(half[:-1])]
