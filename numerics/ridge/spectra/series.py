"""The mass of a product over many coordinates, by the Fourier series of ∫|cos|.

Each term needs ∫ ‖ω‖₁^k exp(2in(β ± ‖ω‖₁)) A, which splits into the factors' own transforms. Those are taken
exactly on polynomial pieces of the densities. The terms fall only like a power of n, so the sum is cut off by a
smooth window, which removes what oscillates, and extrapolated in the window's width, which removes the rest.
"""

import math
from dataclasses import dataclass, field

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
_WIDTHS = (64, 128, 256, 512, 1024, 2048)
_MOST_PANELS = 400


def has_series(part: Part) -> bool:
    lines = [line for factor in part.factors for line in factor.lines]
    return part.is_separable and all(line.common_phase is not None for line in lines)


@dataclass(frozen=True)
class _Term:
    """exp(iλ·angle) times, for each power, a polynomial in 1/λ. Its precision covers the cancellation at λ = 2."""

    angle: arb
    polynomials: list[acb_poly]


@dataclass
class _Transform:
    """A factor's ∫ length^k exp(iλ(phase + side·length)) A, for k = 0, 1, 2."""

    terms: list[_Term] = field(default_factory=list)
    precision: int = 0

    def __call__(self, frequency: int) -> list[acb]:
        with working_precision(self.precision):
            inverse, totals = acb(1) / frequency, [acb(0)] * len(_POWERS)
            for term in self.terms:
                turn = acb(0, frequency * term.angle).exp()
                totals = [
                    t + turn * polynomial(inverse) for t, polynomial in zip(totals, term.polynomials, strict=True)
                ]
            return totals


def _transforms(factor: Factor, digits: int) -> list[_Transform]:
    """For the sides +1 and -1."""
    transforms = [_Transform(precision=ctx.prec), _Transform(precision=ctx.prec)]
    for atom in factor.atoms:
        size, phase, height = (ball_of(x) for x in (length(atom.frequency), atom.phase, atom.amplitude))
        for side, transform in zip((1, -1), transforms, strict=True):
            transform.terms.append(_Term(phase + side * size, [acb_poly([abs(height) * size**k]) for k in _POWERS]))
    for line in factor.lines:
        for panel in _panels(line, digits):
            for side, transform in zip((1, -1), transforms, strict=True):
                _add_panel(transform, *panel, side, digits)
    return transforms


def _panels(line: Line, digits: int) -> list[tuple[arb_poly, arb_poly, arb_poly]]:
    """The density's modulus, the length and the phase as polynomials in x from -1 to 1, for each piece of the line."""
    program, degree = line_program(line, Backend.ARB), digits + 12
    pending, panels = list(LineIntegrals(line, digits).smooth_intervals), []
    sizes = [(abs(v[2]) * (b - a), v[0]) for a, b in pending for v in [program(((a + b) / 2).mid())]]
    total = sum((size for size, _ in sizes), arb(0))
    typical = sum((size * own for size, own in sizes), arb(0)) / total
    nodes = [(arb(2 * k + 1) / (2 * degree + 2)).cos_pi().mid() for k in range(degree + 1)]
    while pending:
        check_deadline()
        lower, upper = pending.pop()
        middle, half = ((lower + upper) / 2).mid(), ((upper - lower) / 2).mid()
        heights = [(abs(program((middle + half * x).mid())[2]) * half).mid() for x in nodes]
        with working_precision(ctx.prec + 4 * degree):
            density = arb_poly([c.mid() for c in arb_poly.interpolate(nodes, heights, algorithm="newton").coeffs()])
        probes = [arb(x) for x in (-1 + 2**-12, -0.3125, 0.5625, 1 - 2**-12)]
        misfit = max(abs(density(x) - abs(program(middle + half * x)[2]) * half).mid() for x in probes)
        (size, phase, *_), (far_size, far_phase, *_) = program(middle), program(middle + half / 2)
        if misfit * (1 + size / typical) ** 2 > total * arb(10) ** -digits:
            pending += [(lower, middle), (middle, upper)]
        else:
            panels.append(
                (density, *(arb_poly([a.mid(), 2 * (b - a).mid()]) for a, b in ((size, far_size), (phase, far_phase))))
            )
        if len(panels) + len(pending) > _MOST_PANELS:
            raise Unsettled("the density needs too many polynomial pieces")
    return panels


def _add_panel(
    transform: _Transform, density: arb_poly, size: arb_poly, phase: arb_poly, side: int, digits: int
) -> None:
    """∫ P(x) exp(iλ·rate·x) dx by parts, which ends because P is a polynomial."""
    angle = phase + side * size
    start, rate = angle(0).mid(), angle.derivative()(0).mid()
    degree = max(density.degree(), 0) + 3
    if abs(rate) < arb(10) ** (-digits - 6):
        whole = [(density * size**k).integral() for k in _POWERS]
        transform.terms.append(_Term(start, [acb_poly([integral(1) - integral(-1)]) for integral in whole]))
        return
    precision = ctx.prec + math.ceil(degree * max(math.log2(degree) - magnitude_bits(rate), 1))
    transform.precision = max(transform.precision, precision)
    with working_precision(precision):
        for end in (1, -1):
            polynomials = []
            for k in _POWERS:
                derivative, factor, coefficients = density * size**k, acb(0, -end) / rate, [acb(0)]
                for _ in range(degree):
                    coefficients.append(derivative(end) * factor)
                    derivative, factor = derivative.derivative(), factor * acb(0, 1) / rate
                polynomials.append(acb_poly(coefficients))
            transform.terms.append(_Term(start + end * rate, polynomials))


class MassSeries:
    """To be used at one working precision. The terms are shared by the three powers."""

    def __init__(self, part: Part, digits: int) -> None:
        self._digits = min(digits, MOST_DIGITS)
        self._repeats = int(part.repeats)
        self._scale = abs(ball_of(part.coefficient))
        fine = self._digits + 4 + len(str(self._repeats * len(part.factors)))
        known: dict[object, list[_Transform]] = {}
        self._keys = [(factor.atoms, factor.lines) for factor in part.factors]
        for key, factor in zip(self._keys, part.factors, strict=True):
            known[key] = known.get(key) or _transforms(factor, fine)
        self._transforms = known
        self._coefficient = compile_expressions(
            [sp.Abs(representation.ARC_COEFFICIENT)], [representation.n], Backend.ARB
        )
        self._terms: list[list[arb]] = []

    def mass(self, power: int, norm: arb) -> arb:
        """The radius is the change from halving the window."""
        leading = 2 * ball_of(representation.ARC_SLOPE) * norm
        previous = None
        for width in _WIDTHS:
            value = leading + self._scale * self._extrapolated(power, width)
            if previous is not None:
                change = abs(value - previous).upper()
                if change < abs(value) * arb(10) ** -self._digits:
                    break
            previous = value
        return value + arb(0, change) + arb(0, (abs(leading) * arb(10) ** (-self._digits - 3)).upper())

    def _term(self, n: int) -> list[arb]:
        check_deadline()
        sides = []
        for side in (0, 1):
            own = {key: transforms[side](2 * n) for key, transforms in self._transforms.items()}
            sides.append(moments_of_sum([own[key] for key in self._keys], self._repeats))
        size = self._coefficient(arb(n))[0]
        # The coefficient has the sign (-1)^(n+1), and the quarter turns of the power k add (-1)^(n(k+1)).
        return [(-((-1) ** (n * k)) * size * (sides[0][k] - sides[1][k]).imag).mid() for k in _POWERS]

    def _extrapolated(self, power: int, width: int) -> arb:
        """The limit of the windowed sums for widths from `width` to 1.5 times that, as a polynomial in 1/width."""
        count = self._digits // 3 + 4
        widths = [width + j * width // (2 * count) for j in range(count + 1)]
        while len(self._terms) < 2 * widths[-1]:
            self._terms.append(self._term(len(self._terms) + 1))
        steepness = arb(2.31 * (self._digits + count + 3)).sqrt().mid()
        total = arb(0)
        for own in widths:
            weight = math.prod((arb(own) / (own - other) for other in widths if other != own), start=arb(1))
            window = _window(own, steepness)
            total += weight * sum((w * term[power] for w, term in zip(window, self._terms, strict=False)), arb(0))
        return total


def _window(width: int, steepness: arb) -> list[arb]:
    half = [(steepness * (n - width) / width).erfc() / 2 for n in range(1, width + 1)]
    return half + [1 - value for value in reversed(half[:-1])]
