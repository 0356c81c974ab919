"""The explanation that is printed with a target's Barron norms, as `Step`s: formulas with a reason in words.

The target is a function f that is to be approximated on the cube [-1, 1]^d by a network with one hidden layer: a
polynomial plus a weighted sum of ridge units (a·x - t)₊ᵏ. Write f(x) = Re ∫ exp(iω·x) F(dω), where F is the target's
Fourier measure (its spectrum). The Barron norm of order s = k + 1 is ∫ ‖ω‖₁^s |F(dω)|, and it bounds the network's
error. The steps show a reader why: f is a mixture of cosine waves, and each wave is a mixture of units, from which a
network can be sampled.

- `spectrum_steps` shows the target's Fourier measure: its atoms (point masses) and its densities along lines.
- `representation_step` shows how one wave cos(ω·x + β) is an integral of ridge units (a·x - t)₊ᵏ.
- `mass_step` shows the mass of that integral, which is the total variation of its weights.
- `cube_steps` replaces all three for a representation that need only hold on the cube [-1, 1]^d. It shows the target as
  a sum of ridge terms, each a function of one linear form, and other terms.

Nothing is derived here. `derive barron` and the report print these steps.
"""

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.barron.box import CUBE, Box
from derive.barron.measure import Factor, Layout, Line, Part, Vector, nu
from derive.barron.representation import (
    ARC,
    WAVE,
    c,
    representation_holds,
    ridge_weights,
    t,
    taylor_polynomial,
    u,
    wave_mass,
    z,
)
from derive.barron.spectrum import Spectrum
from derive.barron.summands import Summands
from derive.barron.target import Target
from derive.formulas.operators import Ramp
from derive.model import Prose, Step, equation

_MOST_SHOWN = 12

_omega = Symbol("omega")
_g = sp.Function("g")
_S = sp.Function("S")


def representation_step() -> Step:
    """The integral representation of a wave for each power. An identity that fails its check raises an error."""
    identities = []
    for power in range(3):
        if not representation_holds(power):
            raise ArithmeticError(f"the ridge representation fails for the power {power}")
        forward, backward = ridge_weights(power)
        ramps = (forward * Ramp(z - t, power) + backward * Ramp(-z - t, power)) / sp.factorial(power)
        identities.append(equation(_g(z) - taylor_polynomial(power), sp.Integral(ramps, (t, 0, 1))))
    reason = (
        "A wave is ", equation(_g(z), WAVE), ", where ", c, " is the l1 norm of its frequency ", _omega, " and ", z,
        " is the inner product of the point with ", _omega / c, ". Taylor's remainder writes it with steps, ReLUs "
        "or squared ReLUs. Each identity was checked symbolically; summing over the spectrum gives the target.",
    )  # fmt: skip
    assumption = ("The point is in the cube, so that ", sp.Le(sp.Abs(z), 1), ".")
    return Step("representation", "Integral representation", tuple(identities), reason, assumption)


def mass_step() -> Step:
    """The mass of one wave for each power, in terms of S(u) = ∫₀ᵘ |cos|."""
    masses = [equation(Symbol(f"w{power + 1}"), wave_mass(power, _S(u))) for power in range(3)]
    reason = (
        "The mass of order 1, 2 or 3 is the total variation of the representation: the integral over the spectrum "
        "of a wave's share, below. It is at most twice the Barron norm, which has ", c, " to that order instead.",
    )  # fmt: skip
    assumption = (
        "The norms belong to the target on all of space; another extension off the cube may have smaller ones.",
    )
    return Step("mass", "Mass", (*masses, equation(_S(u), ARC)), reason, assumption)


def cube_steps(target: Target, box: Box, summands: Summands) -> tuple[Step, ...]:
    """The steps that show the map from the box onto the cube, the ridge terms and the other terms.

    A step with nothing to show is left out. `summands.ridges` maps the direction a of each ridge term g(a·x) to its
    profile g, a formula in z.
    """
    named = target.written_out().named or target.variables[:1]
    steps = []
    shown_as = {x: x for x in named}
    if box != CUBE:
        steps.append(_box_step(box, named))
        shown_as = {x: _on_cube(x) for x in named}
    ridges = [(direction, profile) for direction, profile in summands.ridges.items() if profile.has(z)]
    if ridges:
        steps.append(_ridges_step(ridges, [shown_as[x] for x in named]))
    if summands.others:
        numbered = enumerate(summands.others[:_MOST_SHOWN], 1)
        terms = tuple(equation(Symbol(f"h{number}"), term.xreplace(shown_as)) for number, term in numbered)
        reason = ("Each has its spectrum if one is known, and otherwise that of waves fitted to it.",)
        steps.append(Step("others", "Other terms", terms, reason))
    return tuple(steps)


def _box_step(box: Box, coordinates: tuple[Symbol, ...]) -> Step:
    changes = tuple(equation(x, box.from_cube(axis, _on_cube(x))) for axis, x in enumerate(coordinates[:_MOST_SHOWN]))
    reason = (f"The box {box} is mapped onto the cube. All that follows is in the cube's coordinates.",)
    return Step("box", "The box", changes, reason)


def _ridges_step(ridges: list[tuple[Vector, Expr]], coordinates: list[Symbol]) -> Step:
    """Each ridge term g(a·x) as two formulas: g1(z1) = ..., and z1 = a·x."""
    formulas = []
    for number, (direction, profile) in enumerate(ridges[:_MOST_SHOWN], 1):
        argument = Symbol(f"z{number}")
        linear_form = sp.Add(*(a * x for a, x in zip(direction, coordinates, strict=True)))
        formulas.append(equation(sp.Function(f"g{number}")(argument), profile.xreplace({z: argument})))
        formulas.append(equation(argument, linear_form))
    reason: Prose = (
        "Each is its own representation, by Taylor's remainder. For the power ", Symbol("k"), " its mass is the total "
        "variation of its derivative of that order on [-1, 1], with an atom at each jump. Its Barron norm is "
        "that of its spectrum, or else of waves fitted to it.",
    )  # fmt: skip
    if len(ridges) > _MOST_SHOWN:
        reason += (f" There are {len(ridges) - _MOST_SHOWN} more.",)
    return Step("ridges", "Ridge terms", tuple(formulas), reason)


def _on_cube(coordinate: Symbol) -> Symbol:
    return Symbol(f"{coordinate.name}_cube")


def spectrum_steps(spectrum: Spectrum) -> tuple[Step, ...]:
    """One step for each of the first few factors of the Fourier measure.

    The target is a sum of products of functions. A "part" is the measure of one product, and a "factor" is that of one
    function in it. A factor has atoms, and densities along lines of frequencies with the coordinate ν. Such a density
    is a sum of "bumps", each a shifted and scaled standard density.
    """
    factors = [(number, part, f) for number, part in enumerate(spectrum.parts, 1) for f in part.factors]
    steps = [_factor_step(spectrum, *entry) for entry in factors[:_MOST_SHOWN]]
    if len(factors) > _MOST_SHOWN:
        steps.append(
            Step("spectrum", "Spectrum, continued", (), (f"There are {len(factors) - _MOST_SHOWN} more factors.",))
        )
    return tuple(steps)


def _factor_step(spectrum: Spectrum, number: int, part: Part, factor: Factor) -> Step:
    """The atoms and lines of one factor of the part with that number."""
    named = spectrum.target.named
    where = part.layout.value
    if part.layout is Layout.EXPLICIT:
        where = "in " + ", ".join(named[axis].name if axis < len(named) else f"x{axis + 1}" for axis in factor.axes)
    if len(spectrum.parts) > 1:
        title = f"Spectrum of part {number}"
    else:
        title = "Spectrum"
    if len(part.factors) > 1:
        title += ", a factor"
    atoms = sorted(factor.atoms, key=lambda atom: sp.default_sort_key(sum(map(abs, atom.frequency))))
    formulas: list[Basic] = [
        equation(_measure(a.frequency), _complex(a.amplitude, a.phase)) for a in atoms[:_MOST_SHOWN]
    ]
    formulas += [equation(_measure(line.frequency), _density(line)) for line in factor.lines[:_MOST_SHOWN]]
    reason: Prose = ("The complex Fourier measure, whose modulus is the amplitude and whose argument is the phase",)
    if factor.atoms:
        reason += (": a mass at each frequency",)
    if factor.lines:
        joint = " and" if factor.atoms else ":"
        reason += (joint, " a density in ", nu)
    reason += (".",)
    if part.coefficient != 1:
        reason += (" The part has the coefficient ", part.coefficient, ".")
    if max(len(atoms), len(factor.lines)) > _MOST_SHOWN:
        reason += (" Only the first are shown.",)
    return Step("spectrum", f"{title} {where}", tuple(formulas), reason)


def _measure(frequency: tuple[Expr, ...]) -> Expr:
    return sp.Function("F")(*frequency)


def _complex(amplitude: Expr, phase: Expr) -> Expr:
    return amplitude * sp.exp(sp.I * phase)


def _density(line: Line) -> Expr:
    return sp.Add(*(_complex(bump.height, bump.phase + bump.slope * nu) for bump in line.bumps[:_MOST_SHOWN]))
