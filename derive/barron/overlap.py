"""Whether the moduli of several parts add up to the modulus of their sum."""

import math
from itertools import combinations, product

import sympy as sp
from sympy import Expr

from derive.barron.measure import Atom, Bump, Layout, Line, Part, normal_phase
from derive.barron.ties import Spellings, is_nothing
from derive.formulas.trees import signum

_MOST_SUPPORTS = 2000


def may_cancel(parts: list[Part]) -> bool:
    """False only if every two parts lie on different affine subspaces or have one constant phase."""
    if len(parts) < 2:
        return False
    phases = [_constant_phase(part) for part in parts]
    if None not in phases and len(set(phases)) == 1:
        return False
    axes = sorted({axis for part in parts for factor in part.factors for axis in factor.axes})
    spelled = Spellings()
    supports = [_supports(part, axes, spelled) for part in parts]
    for (phase, support), (other_phase, other) in combinations(zip(phases, supports, strict=True), 2):
        if (phase is None or phase != other_phase) and (support is None or other is None or support & other):
            return True
    return False


def _constant_phase(part: Part) -> tuple[Expr, Expr] | None:
    """The sign and the phase that the whole measure has, if it has one."""
    sign, phase = signum(part.coefficient), sp.S.Zero
    for factor in part.factors:
        bumps = [bump for line in factor.lines for bump in line.bumps]
        pieces: list[Atom | Bump] = [*factor.atoms, *bumps]
        own = {(signum(piece.amplitude), piece.phase) for piece in pieces}
        if len(own) != 1 or any(bump.power or bump.slope != 0 for bump in bumps):
            return None
        ((own_sign, own_phase),) = own
        sign, phase = sign * own_sign**part.repeats, phase + own_phase * part.repeats
    return normal_phase(sign, phase)


def _supports(part: Part, axes: list[int], spelled: Spellings) -> set[sp.ImmutableMatrix] | None:
    """Each affine subspace as the echelon form of its points in homogeneous coordinates; None if not known."""
    choices: list[list[Atom | Line]] = [[*factor.atoms, *factor.lines] for factor in part.factors]
    if part.layout is not Layout.EXPLICIT or math.prod(map(len, choices)) > _MOST_SUPPORTS:
        return None
    supports = set()
    for pieces in product(*choices):
        point, directions = dict.fromkeys(axes, sp.S.Zero), []
        for factor, piece in zip(part.factors, pieces, strict=True):
            for axis, entry in zip(
                factor.axes, piece.frequency if isinstance(piece, Atom) else piece.offset, strict=True
            ):
                point[axis] += entry
            if isinstance(piece, Line):
                steps = dict(zip(factor.axes, piece.direction, strict=True))
                directions.append([0, *(steps.get(axis, 0) for axis in axes)])
        rows = sp.Matrix([[1, *point.values()], *directions])
        if directions or any(point.values()):  # the frequency 0 has no weight in any norm
            echelon = rows.rref(is_nothing, simplify=True)[0].applyfunc(sp.simplify) if directions else rows
            supports.add(sp.ImmutableMatrix(*echelon.shape, spelled(tuple(echelon))))
    return supports
