"""Boxes of parameter values in exact numbers, and whether some cover another."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cmp_to_key

from sympy import Expr

from derive.model import Model
from numerics.inputs.arguments import proved_sign
from numerics.monitor import Unsettled
from numerics.proofs.tubes import Place
from numerics.solvers.balls import enclose_values

Cell = Mapping[str, tuple[Expr, Expr]]
"""Both ends for every parameter. They are equal where it is fixed."""

_Ranks = tuple[tuple[int, int], ...]


def axes_of(model: Model, cell: Cell) -> tuple[int, ...]:
    return tuple(index for index, p in enumerate(model.parameters) if cell[p.name][0] != cell[p.name][1])


def place_of(model: Model, cell: Cell) -> Place:
    centre, offsets = [], []
    for parameter in model.parameters:
        ends = cell[parameter.name]
        lower, upper = enclose_values(ends)
        centre.append(lower if ends[0] == ends[1] else ((lower + upper) / 2).mid())
        if ends[0] != ends[1]:
            offsets.append((lower - centre[-1]).union(upper - centre[-1]))
    return Place(centre, offsets)


def _compare(a: Expr, b: Expr) -> int:
    sign = proved_sign(a - b)
    if sign is None:
        raise Unsettled(f"the ends {a} and {b} cannot be told apart")
    return sign


def _ranked(model: Model, cells: Sequence[Cell]) -> list[_Ranks]:
    """Ends as their places in order. A range of whole numbers reaches up to the next one."""
    columns = []
    for parameter in model.parameters:
        ends = [(cell[parameter.name][0], cell[parameter.name][1] + int(parameter.integer)) for cell in cells]
        order = sorted({end for pair in ends for end in pair}, key=cmp_to_key(_compare))
        rank = {end: index for index, end in enumerate(order)}
        columns.append([(rank[lower], rank[upper]) for lower, upper in ends])
    return list(zip(*columns, strict=True)) if columns else [()] * len(cells)


def covers(model: Model, cells: Sequence[Cell], box: Cell) -> bool:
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


def touching(model: Model, cells: Sequence[Cell]) -> Iterator[tuple[int, int, Cell]]:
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
