"""A cosine wave as an integral of ridge units, by Taylor's remainder, and the mass of that integral.

A ridge unit is (a·x - t)₊ᵏ, a neuron of a network with one hidden layer. A target function is a mixture of cosine
waves, by its Fourier measure. Once each wave is an integral of units, so is the target, and a random sample of those
units is a network that approximates it.

On the cube [-1, 1]^d the wave cos(ω·x + β) is g(z) = cos(cz + β), with c = ‖ω‖₁, a = ω/c and z = a·x in [-1, 1]. For
the activation's power k (0 step, 1 ReLU, 2 squared ReLU) and s = k + 1,

    g(z) - Taylor_k g(z) = (1/k!) ∫₀¹ [g⁽ˢ⁾(t) (z - t)₊ᵏ + (-1)ˢ g⁽ˢ⁾(-t) (-z - t)₊ᵏ] dt.

The wave's "mass" is the total size of the weights in that integral:

    ∫₋₁¹ |g⁽ˢ⁾(t)| dt = cᵏ [S(θ + c) - S(θ - c)],   where θ = β + sπ/2 and S(u) = ∫₀ᵘ |cos|.

In the code k is `power`, θ is `angle` and S is `ARC`. A target's mass sums the waves' masses over its Fourier measure,
and sets the size of the units' coefficients in the network. `numerics.ridge.spectra` compiles these formulas to draw
the units.
"""

from collections import defaultdict
from functools import cache, reduce

import sympy as sp
from sympy import Expr

from derive.barron.measure import Factor, Part, length, normal_phase
from derive.formulas.trees import absolute, put_in

c = sp.Symbol("c", positive=True)
beta, z, t, u = sp.symbols("beta z t u", real=True)
n = sp.Symbol("n", positive=True, integer=True)

# A limit on the work: two lists of waves are not multiplied if that gives more products than this.
_MOST_WAVES = 3000

WAVE = sp.cos(c * z + beta)

_half_turns = sp.floor(u / sp.pi + sp.S.Half)
ARC = 2 * _half_turns + sp.sin(u - sp.pi * _half_turns)
"""S(u) = ∫₀ᵘ |cos|."""

ARC_SLOPE = 2 / sp.pi
ARC_COEFFICIENT = 2 * (-1) ** (n + 1) / (sp.pi * n * (4 * n**2 - 1))
"""S(u) = ARC_SLOPE·u + Σ ARC_COEFFICIENT·sin(2nu)."""


def angle(power: int) -> Expr:
    """The phase θ for which the s-th derivative of the wave is c^s cos(ct + θ)."""
    return beta + (power + 1) * sp.pi / 2


def wave_mass(power: int, arc: Expr = ARC) -> Expr:
    """The wave's mass, as a formula in c and β. `arc` is S(u), which a caller may replace by a name for printing."""
    return c**power * (arc.xreplace({u: angle(power) + c}) - arc.xreplace({u: angle(power) - c}))


def position(power: int, share: Expr) -> Expr:
    """The quantile function for drawing t: the t in [-1, 1] below which lies the fraction `share` of a wave's mass.

    It solves S(θ + ct) = `arc` for t. S rises by 2 over each half turn, and arcsin inverts it within one.
    """
    start, end = (ARC.xreplace({u: angle(power) + side * c}) for side in (-1, 1))
    arc = start + share * (end - start)
    turns = sp.floor((arc + 1) / 2)
    return (sp.pi * turns + sp.asin(sp.Max(-1, sp.Min(1, arc - 2 * turns))) - angle(power)) / c


def taylor_polynomial(power: int) -> Expr:
    """The wave's Taylor polynomial of that degree at z = 0."""
    return sp.Add(*(WAVE.diff(z, j).subs(z, 0) * z**j / sp.factorial(j) for j in range(power + 1)))


def ridge_weights(power: int) -> tuple[Expr, Expr]:
    """The weights of (z - t)₊ᵏ/k! and of (-z - t)₊ᵏ/k! in the integral, for t in [0, 1]."""
    derivative = c ** (power + 1) * sp.cos(c * t + angle(power))
    return derivative, backward_sign(power) * derivative.xreplace({t: -t})


def backward_sign(power: int) -> int:
    """The sign (-1)ˢ in the weight of (-z - t)₊ᵏ/k!."""
    return 1 if power % 2 else -1


@cache
def representation_holds(power: int) -> bool:
    """Whether g - Taylor_k g is the ridge integral, on each side of z = 0, where only one of the ramps is not zero."""
    remainder = WAVE - taylor_polynomial(power)
    for side, weight in zip((1, -1), ridge_weights(power), strict=True):
        integrand = weight * (side * z - t) ** power / sp.factorial(power)
        antiderivative = _by_parts(weight, (side * z - t) ** power / sp.factorial(power))
        integral = antiderivative.subs(t, side * z) - antiderivative.subs(t, 0)
        if sp.expand(antiderivative.diff(t) - integrand) != 0 or sp.expand(integral - remainder, trig=True) != 0:
            return False
    return True


def _by_parts(wave: Expr, polynomial: Expr) -> Expr:
    """An antiderivative in t of wave·polynomial, by parts. That of the wave is minus its derivative over c²."""
    if polynomial == 0:
        return sp.S.Zero
    integrated = -wave.diff(t) / c**2
    return integrated * polynomial - _by_parts(integrated, polynomial.diff(t))


WaveAmplitudes = dict[tuple[Expr, Expr], Expr]
"""Total amplitudes by (c, β modulo π), which is all that the mass depends on."""

NO_WAVE: WaveAmplitudes = {(sp.S.Zero, sp.S.Zero): sp.S.One}


def combined_waves(factors: list[Factor], repeats: Expr = sp.S.One) -> WaveAmplitudes | None:
    """Multiply out the atoms of factors on separate coordinates, or return None if the waves are too many to list.

    A factor is the Fourier measure of one function in a product, and an atom is a single wave in it. The sizes c and
    the phases add, and the amplitudes multiply. The whole product occurs `repeats` times, each time on coordinates of
    its own.
    """

    def multiply(left: WaveAmplitudes | None, right: WaveAmplitudes | None) -> WaveAmplitudes | None:
        if left is None or right is None or len(left) * len(right) > _MOST_WAVES:
            return None
        total: dict[tuple[Expr, Expr], list[Expr]] = defaultdict(list)
        for (c1, phase1), first in left.items():
            for (c2, phase2), second in right.items():
                _, phase = normal_phase(sp.S.One, phase1 + phase2)
                total[c1 + c2, phase].append(first * second)
        return {key: sp.Add(*amplitudes) for key, amplitudes in total.items()}

    def own(factor: Factor) -> WaveAmplitudes | None:
        waves: WaveAmplitudes = defaultdict(int)
        for atom in factor.atoms:
            waves[length(atom.frequency), atom.phase] += absolute(atom.amplitude)
        return waves

    once = reduce(multiply, map(own, factors)) if factors else NO_WAVE
    if not repeats.is_Integer:
        # In a symbolic dimension, only the power of a single wave of phase 0 can be written down.
        if once is None or len(once) > 1 or any(phase != 0 for _, phase in once):
            return None
        return {(repeats * size, phase): amplitude**repeats for (size, phase), amplitude in once.items()}
    # Raise to the power `repeats` by repeated squaring.
    result = once
    for bit in f"{int(repeats):b}"[1:]:
        result = multiply(result, result)
        if bit == "1":
            result = multiply(result, once)
    return result


def atomic_mass(part: Part, power: int) -> Expr | None:
    """The mass of one part of a Fourier measure in closed form, or None unless the part is a short sum of waves.

    In dimension d, a part may be Π g(x[i]), Σ g(x[i]) or g(Σ x[i]). Then its `repeats`, its `copies` or its `stretch`
    is d, respectively. Otherwise all three are 1.
    """
    # `lines` are a factor's continuous spectrum, and a `truncated` factor lists only some of its waves.
    if any(factor.lines or factor.truncated for factor in part.factors):
        return None
    waves = combined_waves(list(part.factors), part.repeats)
    if waves is None:
        return None
    mass = wave_mass(power)
    masses = (a * put_in(mass, {c: part.stretch * size, beta: phase}) for (size, phase), a in waves.items())
    return absolute(part.coefficient) * part.copies * sp.Add(*masses)
