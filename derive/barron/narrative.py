"""A target's spectrum and ridge representation, as steps."""

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.barron.box import CUBE, Box
from derive.barron.measure import Factor, Layout, Line, Part, nu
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

_omega, _g, _S = Symbol("omega"), sp.Function("g"), sp.Function("S")


# fmt: off
def representation_step() -> Step:
    """Raises if an identity does not hold, so that none is ever shown unchecked."""
    identities = []
    for power in range(3):
        if not representation_holds(power):
            raise ArithmeticError(f"the ridge representation fails for the power {power}")
        forward, backward = ridge_weights(power)
        ramps = (forward * Ramp(z - t, power) + backward * Ramp(-z - t, power)) / sp.factorial(power)
        identities.append(equation(_g(z) - taylor_polynomial(power), sp.Integral(ramps, (t, 0, 1))))
    return Step(
        "representation", "Integral representation", tuple(identities),
        ("A wave is ", equation(_g(z), WAVE), ", where ", c, " is the l1 norm of its frequency ", _omega, " and ", z,
         " is the inner product of the point with ", _omega / c, ". Taylor's remainder writes it with steps, ReLUs "
         "or squared ReLUs. Each identity was checked symbolically; summing over the spectrum gives the target."),
        ("The point is in the cube, so that ", sp.Le(sp.Abs(z), 1), "."),
    )


def mass_step() -> Step:
    masses = (
        equation(Symbol(f"w{power + 1}"), wave_mass(power, _S(u))) for power in range(3)
    )
    return Step(
        "mass", "Mass", (*masses, equation(_S(u), ARC)),
        ("The mass of order 1, 2 or 3 is the total variation of the representation: the integral over the spectrum "
         "of a wave's share, below. It is at most twice the Barron norm, which has ", c, " to that order instead."),
        ("The norms belong to the target on all of space; another extension off the cube may have smaller ones.",),
    )


def cube_steps(target: Target, box: Box, summands: Summands) -> tuple[Step, ...]:
    named, k, steps = target.written_out().named or target.variables[:1], Symbol("k"), []
    if box != CUBE:
        changes = tuple(equation(x, box.from_cube(axis, _on_cube(x))) for axis, x in enumerate(named[:_MOST_SHOWN]))
        steps.append(Step("box", "The box", changes, (f"The box {box} is mapped onto the cube. All that follows is in "
                                                      "the cube's coordinates.",)))
    names = {x: x if box == CUBE else _on_cube(x) for x in named}
    ridges = [(a, profile) for a, profile in summands.ridges.items() if profile.has(z)]
    if ridges:
        shown = [formula for number, (direction, profile) in enumerate(ridges[:_MOST_SHOWN], 1) for formula in (
            equation(sp.Function(f"g{number}")(Symbol(f"z{number}")), profile.xreplace({z: Symbol(f"z{number}")})),
            equation(Symbol(f"z{number}"), sp.Add(*(a * names[x] for a, x in zip(direction, named, strict=True)))),
        )]
        unshown = len(ridges) - _MOST_SHOWN
        more = [f" There are {unshown} more."] if unshown > 0 else []
        steps.append(Step(
            "ridges", "Ridge terms", tuple(shown),
            ("Each is its own representation, by Taylor's remainder. For the power ", k, " its mass is the total "
             "variation of its derivative of that order on [-1, 1], with an atom at each jump. Its Barron norm is "
             "that of its spectrum, or else of waves fitted to it.",
             *more),
        ))
    if summands.others:
        shown = [equation(Symbol(f"h{number}"), term.xreplace(names))
                 for number, term in enumerate(summands.others[:_MOST_SHOWN], 1)]
        steps.append(Step("others", "Other terms", tuple(shown),
                          ("Each has its spectrum if one is known, and otherwise that of waves fitted to it.",)))
    return tuple(steps)
# fmt: on


def _on_cube(coordinate: Symbol) -> Symbol:
    return Symbol(f"{coordinate.name}_cube")


def spectrum_steps(spectrum: Spectrum) -> tuple[Step, ...]:
    """One step for each factor of each part, as far as a reader would want."""
    factors = [(number, part, f) for number, part in enumerate(spectrum.parts, 1) for f in part.factors]
    steps = [_factor_step(spectrum, *entry) for entry in factors[:_MOST_SHOWN]]
    if len(factors) > _MOST_SHOWN:
        steps.append(
            Step("spectrum", "Spectrum, continued", (), (f"There are {len(factors) - _MOST_SHOWN} more factors.",))
        )
    return tuple(steps)


def _factor_step(spectrum: Spectrum, number: int, part: Part, factor: Factor) -> Step:
    named = spectrum.target.named
    where = part.layout.value
    if part.layout is Layout.EXPLICIT:
        where = "in " + ", ".join(named[axis].name if named else f"x{axis + 1}" for axis in factor.axes)
    title = f"Spectrum of part {number}" if len(spectrum.parts) > 1 else "Spectrum"
    if len(part.factors) > 1:
        title += ", a factor"
    atoms = sorted(factor.atoms, key=lambda atom: sp.default_sort_key(sum(map(abs, atom.frequency))))
    formulas: list[Basic] = [
        equation(_measure(a.frequency), _complex(a.amplitude, a.phase)) for a in atoms[:_MOST_SHOWN]
    ]
    formulas += [equation(_measure(line.frequency), _density(line)) for line in factor.lines[:_MOST_SHOWN]]
    reason: Prose = (
        "The complex Fourier measure, whose modulus is the amplitude and whose argument is the phase",
        *((": a mass at each frequency",) if factor.atoms else ()),
        *((" and" if factor.atoms else ":", " a density in ", nu) if factor.lines else ()),
        ".",
        *((" The part has the coefficient ", part.coefficient, ".") if part.coefficient != 1 else ()),
        *((" Only the first are shown.",) if max(len(atoms), len(factor.lines)) > _MOST_SHOWN else ()),
    )
    return Step("spectrum", f"{title} {where}", tuple(formulas), reason)


def _measure(frequency: tuple[Expr, ...]) -> Expr:
    return sp.Function("F")(*frequency)


def _complex(amplitude: Expr, phase: Expr) -> Expr:
    return amplitude * sp.exp(sp.I * phase)


def _density(line: Line) -> Expr:
    return sp.Add(*(_complex(bump.height, bump.phase + bump.slope * nu) for bump in line.bumps[:_MOST_SHOWN]))
