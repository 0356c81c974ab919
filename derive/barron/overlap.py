"""Whether the parts of a Fourier measure may cancel, which decides if a Barron norm is exact or only an upper bound.

A function f(x) = Re ∫ exp(iω·x) F(dω) has the Barron norms ∫ ‖ω‖₁^s |F|(dω), which bound how well a network with one
hidden layer can approximate it. F is given as a sum of parts, and the command `barron` adds up the parts' norms. That
is exact if |F| is the sum of the parts' moduli, and otherwise it is reported as an upper bound. The moduli do add for
two parts with the same constant phase (complex argument), and for two that lie on different affine subspaces of
frequencies ω.

A part is the measure of a product of functions, with one `Factor` for each. A factor consists of atoms (point masses)
and of densities along lines of frequencies. Such a density is a sum of bumps, each a shifted and scaled copy of a
standard density, such as the normal one, or of its derivative, times a complex amplitude.

For example, two positive densities cannot cancel, since both have the phase 0. Nor can densities on two different
lines, which share at most a point. But the measures of exp(-x1² - x2²) and -1/((1 + x1²)(1 + x2²)) both cover the
plane, with opposite signs, so they may cancel.
"""

import math
from itertools import combinations, product

import sympy as sp
from sympy import Expr

from derive.barron.measure import Atom, Bump, Layout, Line, Part, normal_phase
from derive.barron.ties import Spellings, is_nothing
from derive.formulas.trees import signum

# A limit on the work. A part that lies on more subspaces than this is assumed to overlap the others.
_MOST_SUPPORTS = 2000


def may_cancel(parts: list[Part]) -> bool:
    """False only if every two parts lie on different affine subspaces or have one constant phase."""
    if len(parts) < 2:
        return False
    phases = [_constant_phase(part) for part in parts]
    if None not in phases and len(set(phases)) == 1:
        return False
    axes = sorted({axis for part in parts for factor in part.factors for axis in factor.axes})
    spelled = Spellings()  # writes equal numbers in one way, so that equal subspaces compare as equal
    supports = [_supports(part, axes, spelled) for part in parts]
    for (phase, support), (other_phase, other_support) in combinations(zip(phases, supports, strict=True), 2):
        if phase is not None and phase == other_phase:
            continue
        if support is None or other_support is None or support & other_support:
            return True
    return False


def _constant_phase(part: Part) -> tuple[Expr, Expr] | None:
    """The sign and the phase that the part has at every frequency, or None if they may vary."""
    sign = signum(part.coefficient)
    phase = sp.S.Zero
    for factor in part.factors:
        bumps = [bump for line in factor.lines for bump in line.bumps]
        pieces: list[Atom | Bump] = [*factor.atoms, *bumps]
        own = {(signum(piece.amplitude), piece.phase) for piece in pieces}
        # A bump with a `power` is a density's derivative, which changes sign. One with a `slope` has a varying phase.
        if len(own) != 1 or any(bump.power or bump.slope != 0 for bump in bumps):
            return None
        ((own_sign, own_phase),) = own
        # `repeats` is d for a product Π g(x[i]) over d coordinates, and otherwise 1.
        sign = sign * own_sign**part.repeats
        phase = phase + own_phase * part.repeats
    return normal_phase(sign, phase)


def _supports(part: Part, axes: list[int], spelled: Spellings) -> set[sp.ImmutableMatrix] | None:
    """The affine subspaces on which the part lies, or None if they are too many or are not known.

    One atom or line from each factor spans a subspace. It is named by the reduced echelon form of the rows (1, point)
    and (0, direction), which is the same however the subspace was described.
    """
    choices: list[list[Atom | Line]] = [[*factor.atoms, *factor.lines] for factor in part.factors]
    # Any other layout is a sum or a product over all coordinates x[i], whose subspaces are not listed.
    if part.layout is not Layout.EXPLICIT or math.prod(map(len, choices)) > _MOST_SUPPORTS:
        return None
    supports = set()
    for pieces in product(*choices):
        point = dict.fromkeys(axes, sp.S.Zero)
        directions = []
        for factor, piece in zip(part.factors, pieces, strict=True):
            start = piece.frequency if isinstance(piece, Atom) else piece.offset
            for axis, entry in zip(factor.axes, start, strict=True):
                point[axis] += entry
            if isinstance(piece, Line):
                steps = dict(zip(factor.axes, piece.direction, strict=True))
                directions.append([0, *(steps.get(axis, 0) for axis in axes)])
        rows = sp.Matrix([[1, *point.values()], *directions])
        if directions or any(point.values()):  # the frequency 0 has no weight in any norm
            echelon = rows
            if directions:
                reduced, _ = rows.rref(is_nothing, simplify=True)
                echelon = reduced.applyfunc(sp.simplify)
            supports.add(sp.ImmutableMatrix(*echelon.shape, spelled(tuple(echelon))))
    return supports
