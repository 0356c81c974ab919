"""Cells, which are boxes of parameter values with exact ends: whether they cover a larger box, and which of them touch.

The command `verify` proves a claim, such as error < 1/4, for all parameter values in a box, one cell at a time.
`certificate` then needs to know that the cells leave no gap (`covers`), and `branches` needs the neighbours
(`touching`), to show that they follow the same root of the model's equations. `place_of` turns a cell into balls, which
are Arb's intervals, for the numerical tests. Of the `Stored` model, only the list of parameters is used here.

The ends of a cell are the least and the greatest value of each parameter. Each is a `Term`, an exact formula such as
1/3 or sqrt(2), and comparing two ends takes a proof. So the ends are sorted once along each parameter, and each is
replaced by its rank in that order. The rest is done on those integers. For example, the cells 1..sqrt(2) and sqrt(2)..3
become the ranges (0, 1) and (1, 2), which plainly cover (0, 2).
"""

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
from numerics.proofs.stored import Stored, Variable
from numerics.support.time_limit import Unsettled

Cell = Mapping[str, tuple[Term, Term]]
"""Both ends for every parameter, as simplified constants. They are the same term where it is fixed."""


class _Range(NamedTuple):
    """The ranks of a cell's two ends along one parameter."""

    lower: int
    upper: int


_Ranked = tuple[_Range, ...]
"""A cell in ranks, with a range for each parameter."""

_Region = tuple[_Ranked, list[_Ranked]]
"""A part of the box, with the cells that may cover it."""


class Place(NamedTuple):
    """A cell in the form that the numerical tests take: each parameter is its `centre` plus an offset.

    `offsets` has an interval for each parameter that has a range, and the centre of a range is an exact number. So the
    cell δ in 1..3, μ = 5 has the centre (2, 5) and the one offset [-1, 1].
    """

    centre: Sequence[arb]
    offsets: Sequence[arb]


def place_of(ends: Iterable[tuple[Term, Term]]) -> Place:
    """A cell in balls at the working precision, from the two ends of each parameter."""
    centre = []
    offsets = []
    for lower, upper in ends:
        if lower is upper:
            centre.append(enclose(lower))
            continue
        middle = ((enclose(lower) + enclose(upper)) / 2).mid()
        centre.append(middle)
        offsets.append((enclose(lower) - middle).union(enclose(upper) - middle))
    return Place(centre, offsets)


def compare(a: Term, b: Term) -> int:
    """The proved sign of a - b, for two constants."""
    if a.op == b.op == "number":
        return int(a.value > b.value) - int(a.value < b.value)
    sign = sign_of(subtract(a, b))
    if sign is None:
        raise Unsettled(f"the ends {text_of(a)} and {text_of(b)} cannot be told apart")
    return sign


def _ranked(model: Stored, cells: Sequence[Cell]) -> list[_Ranked]:
    """The cells with each end replaced by its rank among all their ends."""
    if not model.parameters:
        return [()] * len(cells)
    columns = [_ranges_along(parameter, cells) for parameter in model.parameters]
    return list(zip(*columns, strict=True))


def _ranges_along(parameter: Variable, cells: Sequence[Cell]) -> list[_Range]:
    """The ranks of each cell's ends along one parameter.

    A range of whole numbers is taken to reach up to the next whole number, so that neighbouring ranges meet.
    """
    ends = [cell[parameter.name] for cell in cells]
    if parameter.integer:
        ends = [(lower, add(upper, number(1))) for lower, upper in ends]
    in_order = sorted({end for pair in ends for end in pair}, key=cmp_to_key(compare))
    # Two spellings of one number get the same rank.
    rises = (compare(later, earlier) for earlier, later in pairwise(in_order))
    rank = dict(zip(in_order, accumulate(rises, initial=0), strict=True))
    return [_Range(rank[lower], rank[upper]) for lower, upper in ends]


def covers(model: Stored, cells: Sequence[Cell], box: Cell) -> bool:
    """Whether every point of the box is shown to be in a cell.

    A region is covered if one cell contains it. Otherwise it is cut into slabs, along planes that pass through no
    cell's interior, and each slab is tested in the same way. That succeeds for cells which come from cutting the box in
    two again and again, as a search's do. A cover with no such plane, such as a pinwheel, gives False.
    """
    whole, *ranked = _ranked(model, [box, *cells])
    pending: list[_Region] = [(whole, ranked)]
    while pending:
        region, candidates = pending.pop()
        if any(_contains(cell, region) for cell in candidates):
            continue
        parts = _cut(region, candidates)
        if not parts:
            return False
        pending += parts
    return True


def _contains(cell: _Ranked, region: _Ranked) -> bool:
    pairs = zip(cell, region, strict=True)
    return all(outer.lower <= inner.lower and inner.upper <= outer.upper for outer, inner in pairs)


def _cut(region: _Ranked, cells: list[_Ranked]) -> list[_Region]:
    """The region's slabs along the first axis on which it has more than one; none if there is no such axis."""
    for axis in range(len(region)):
        slabs = list(_slabs(region, cells, axis))
        if len(slabs) > 1:
            return slabs
    return []


def _slabs(region: _Ranked, cells: list[_Ranked], axis: int) -> Iterator[_Region]:
    """Cut a region into slabs along one axis, and give each slab with the cells that may cover it.

    The cells are taken in order along the axis. `reach` is the highest upper end so far, and a cut is made there if the
    next cell begins at or beyond it.
    """

    def slab(lower: int, upper: int) -> _Ranked:
        return (*region[:axis], _Range(lower, upper), *region[axis + 1 :])

    start, end = region[axis]
    reach = start
    group: list[_Ranked] = []
    for cell in sorted(cells, key=lambda cell: cell[axis]):
        begins_past_the_group = start < reach <= cell[axis].lower
        if group and begins_past_the_group and reach < end:
            yield slab(start, reach), group
            start = reach
            group = []
        group.append(cell)
        reach = max(reach, cell[axis].upper)
    yield slab(start, end), group


def touching(model: Stored, cells: Sequence[Cell]) -> Iterator[tuple[int, int, Cell]]:
    """For every two cells that share a point, give their indices in `cells` and one such point.

    The cells are swept along `lead`, the parameter that is cut most finely, so that few pairs are compared.
    """
    ranked = _ranked(model, cells)
    axes = range(len(model.parameters))
    lead = max(axes, key=lambda axis: len({cell[axis] for cell in ranked}), default=0)
    within_reach: list[int] = []
    for i in sorted(range(len(cells)), key=lambda index: ranked[index][lead : lead + 1]):
        if axes:
            within_reach = [j for j in within_reach if ranked[j][lead].upper >= ranked[i][lead].lower]
        for j in within_reach:
            if not all(map(_ranges_meet, model.parameters, ranked[i], ranked[j])):
                continue
            point = {}
            for parameter, first, second in zip(model.parameters, ranked[i], ranked[j], strict=True):
                later = cells[i] if first.lower >= second.lower else cells[j]
                value, _ = later[parameter.name]
                point[parameter.name] = (value, value)
            yield i, j, point
        within_reach.append(i)


def _ranges_meet(parameter: Variable, first: _Range, second: _Range) -> bool:
    """Whether two ranges share a value.

    Ranges of whole numbers that only abut share none, since each reaches one past its last.
    """
    overlap = min(first.upper, second.upper) - max(first.lower, second.lower)
    return overlap > 0 if parameter.integer else overlap >= 0
