"""Boxes of parameter values in exact numbers, and whether some cover another."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cmp_to_key
from itertools import accumulate, pairwise
from typing import NamedTuple

from flint import arb

from derive.terms.algebra import add, subtract
from derive.terms.balls import enclose
from derive.terms.identities import sign_of
from derive.terms.term import Term, number
from derive.terms.text import text_of
from numerics.proofs.stored import Stored
from numerics.support.time_limit import Unsettled

Cell = Mapping[str, tuple[Term, Term]]
"""Both ends for every parameter, as simplified constants. They are the same term where it is fixed."""

_Ranks = tuple[tuple[int, int], ...]


class Place(NamedTuple):
    """A cell in balls: one for each parameter, exact if it has a range, and for each range the offsets from it."""

    centre: Sequence[arb]
    offsets: Sequence[arb]


def place_of(ends: Iterable[tuple[Term, Term]]) -> Place:
    centre, offsets = [], []
    for lower, upper in ends:
        centre.append(enclose(lower) if lower is upper else ((enclose(lower) + enclose(upper)) / 2).mid())
        if lower is not upper:
            offsets.append((enclose(lower) - centre[-1]).union(enclose(upper) - centre[-1]))
    return Place(centre, offsets)


def compare(a: Term, b: Term) -> int:
    if a.op == b.op == "number":
        return int(a.value > b.value) - int(a.value < b.value)
    if (sign := sign_of(subtract(a, b))) is None:
        raise Unsettled(f"the ends {text_of(a)} and {text_of(b)} cannot be told apart")
    return sign


def _ranked(model: Stored, cells: Sequence[Cell]) -> list[_Ranks]:
    """Ends as their places in order. A range of whole numbers reaches up to the next one."""
    columns = []
    for p in model.parameters:
        ends = [(lower, add(upper, number(1)) if p.integer else upper) for lower, upper in (c[p.name] for c in cells)]
        order = sorted({end for pair in ends for end in pair}, key=cmp_to_key(compare))
        rank = dict(zip(order, accumulate((compare(b, a) for a, b in pairwise(order)), initial=0), strict=True))
        columns.append([(rank[lower], rank[upper]) for lower, upper in ends])
    return list(zip(*columns, strict=True)) if columns else [()] * len(cells)


def covers(model: Stored, cells: Sequence[Cell], box: Cell) -> bool:
    """Whether every point of the box is shown to be in a cell. The cells must come from cuts right across."""
    whole, *ranked = _ranked(model, [box, *cells])
    pending = [(whole, ranked)]
    while pending:
        region, inside = pending.pop()
        if any(all(a <= c and d <= b for (a, b), (c, d) in zip(cell, region, strict=True)) for cell in inside):
            continue
        parts = next(
            (parts for axis in range(len(region)) if len(parts := list(_slabs(region, inside, axis))) > 1), None
        )
        if parts is None:
            return False
        pending += parts
    return True


def _slabs(region: _Ranks, cells: list[_Ranks], axis: int) -> Iterator[tuple[_Ranks, list[_Ranks]]]:
    """The whole region in slabs, cut wherever no cell lies across, each with its cells."""
    (start, end), reach = region[axis], region[axis][0]
    group: list[_Ranks] = []
    for cell in sorted(cells, key=lambda cell: cell[axis]):
        if group and start < reach <= cell[axis][0] and reach < end:
            yield (*region[:axis], (start, reach), *region[axis + 1 :]), group
            start, group = reach, []
        group.append(cell)
        reach = max(reach, cell[axis][1])
    yield (*region[:axis], (start, end), *region[axis + 1 :]), group


def touching(model: Stored, cells: Sequence[Cell]) -> Iterator[tuple[int, int, Cell]]:
    """Each pair of cells that meet along every parameter that is not a whole number, with a point that they share."""
    ranked = _ranked(model, cells)
    whole = [parameter.integer for parameter in model.parameters]
    lead = max(range(len(whole)), key=lambda axis: len({cell[axis] for cell in ranked}), default=0)
    open_cells: list[int] = []
    for i in sorted(range(len(cells)), key=lambda index: ranked[index][lead : lead + 1]):
        open_cells = [j for j in open_cells if not whole or ranked[j][lead][1] >= ranked[i][lead][0]]
        for j in open_cells:
            pairs = list(zip(ranked[i], ranked[j], strict=True))
            if all(max(a, c) + strict <= min(b, d) for ((a, b), (c, d)), strict in zip(pairs, whole, strict=True)):
                shared = (
                    cells[i if a >= c else j][p.name][0]
                    for p, ((a, _), (c, _)) in zip(model.parameters, pairs, strict=True)
                )
                yield i, j, {p.name: (value, value) for p, value in zip(model.parameters, shared, strict=True)}
        open_cells.append(i)
