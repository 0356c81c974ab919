"""The search for the faces of a cell at which a claim is tight, and for a proof that starts from one of them.

A cell is a box of parameter values, and a comparison is *tight* where its two sides are equal. Intervals cannot settle
a cell that touches such a place. The proof checker then accepts a proof in two parts (see `numerics.proofs.edges`): the
comparison holds on a face of the cell, and its slope from that face has the right sign.

A tie is looked for on the faces of the whole box, and at each value of a parameter that the model lists as a symmetry,
such as equal classes. Cells are cut at the latter. A face is tested at its centre, and failing that at its corners.
Each point is tested once for the whole search.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import product

from derive.terms.algebra import add, multiply, subtract
from derive.terms.term import Term, minus, number
from numerics.proofs.cells import Cell, compare
from numerics.proofs.edges import SIDES, Edge, of_comparisons
from numerics.proofs.enclosures import Root
from numerics.proofs.judge import Finding, Judge
from numerics.proofs.methods import Method
from numerics.proofs.sites import Path, Site
from numerics.proofs.stored import Stored
from numerics.solvers.cells.choosing import settled
from numerics.solvers.cells.guessing import Guesser
from numerics.solvers.cells.splitting import middle

_TIE = number(Fraction(1, 2**30))
"""Sides that are closer than this are suspected to be equal."""


@dataclass
class _Proposals:
    """Roots from a guesser, and on the `exact_paths` from one that also finds the unknowns that are plain fractions."""

    model: Stored
    plain: Guesser
    exact: Guesser
    exact_paths: set[Path] = field(default_factory=set)

    def __call__(self, site: Site) -> Root | None:
        guesser = self.exact if site.path in self.exact_paths else self.plain
        own = self.plain.memories.get(())
        # A claim on a face or on a slope is about the cell's own root, and so starts from that.
        if own is not None and site.model is self.model and site.path not in guesser.inherited:
            guesser.inherited = {**guesser.inherited, site.path: own}
        return guesser(site)


def _doubted(finding: Finding, judge: Judge) -> int | None:
    """The place in the claim of the comparison that left a cell open, if its sides are allowed to be equal."""
    obstacle = finding.obstacle
    if obstacle is None or obstacle.outcome is None or obstacle.outcome.site.question != judge.question:
        return None
    terms = [asked.term for asked in obstacle.outcome.prepared.asked]
    if obstacle.doubt not in terms:
        return None
    place = terms.index(obstacle.doubt)
    return None if judge.claim.comparisons[place].op in ("<", ">") else place


@dataclass
class TieSearch:
    """The search for one claim on the whole `box`. `afresh` makes a guesser that remembers nothing."""

    judge: Judge
    box: Cell
    afresh: Callable[[], Guesser]
    _tested: dict[tuple[Term, tuple[Term, ...]], bool] = field(default_factory=dict)

    def special_points(self, with_faces: bool) -> Iterator[Cell]:
        """The centre of each cut through the box at a symmetry, and of each of its faces if those are wanted."""
        for name, (lower, upper) in self.box.items():
            if with_faces and lower is not upper:
                yield from (self._centre_with(name, end) for end in (lower, upper))
        yield from (self._centre_with(*cut) for cut in self._symmetries_in(self.box))

    def halves(self, finding: Finding) -> list[Cell]:
        """The two parts of an open cell that has a tie inside it at a symmetry; none for any other cell."""
        cell = finding.witness.cell
        place = _doubted(finding, self.judge)
        for name, value in self._symmetries_in(cell):
            if place is not None and self._is_tie(self.judge, place, self._centre_with(name, value)):
                lower, upper = cell[name]
                return [{**cell, name: (value, upper)}, {**cell, name: (lower, value)}]
        return []

    def from_edges(self, finding: Finding, guesser: Guesser) -> Finding:
        """The finding on an open cell by a proof from its tight faces, or else one that shows what to halve."""
        exact = replace(guesser, exactly=True, memories={}, outcomes={}, _done={})
        return self._from_edges(self.judge, finding, _Proposals(self.judge.model, guesser, exact))

    def _from_edges(self, judge: Judge, finding: Finding, propose: _Proposals) -> Finding:
        cell, method, bits, _ = finding.witness
        place = _doubted(finding, judge)
        if place is None:
            return finding
        advice = finding
        for edge in self._tight_edges(judge, place, cell):
            of_face, of_slope = judge.from_edge(edge)
            on_face = self._on_face(of_face, edge.face_of(cell), method, propose)
            if not on_face.holds:
                continue
            on_slope = self._settled(of_slope, cell, method, propose)
            whole = ["edge", list(edge), on_face.witness.method, on_slope.witness.method]
            found = judge.judge(cell, whole, bits, propose)
            if found.holds:
                return found
            if found.obstacle is not None and found.obstacle.outcome is not None:
                advice = found
        return advice

    def _settled(self, judge: Judge, cell: Cell, method: Method, propose: _Proposals) -> Finding:
        """The finding by a method, with proofs from edges for any comparisons that it leaves open."""
        finding = judge.judge(cell, method, propose.plain.bits, propose)
        return finding if finding.holds is not None else self._from_edges(judge, finding, propose)

    def _on_face(self, judge: Judge, face: Cell, method: Method, propose: _Proposals) -> Finding:
        """The finding on a face, where a tie may need the exact values of some unknowns."""
        finding = judge.judge(face, method, propose.plain.bits, propose)
        if _doubted(finding, judge) is not None and not judge.model.is_unique:  # an estimator lists its exact values
            propose.exact_paths.add(judge.path)
            exactly = judge.judge(face, method, propose.plain.bits, propose)
            if exactly.holds:
                return exactly
            propose.exact_paths.remove(judge.path)
        return self._from_edges(judge, finding, propose)

    def _tight_edges(self, judge: Judge, place: int, cell: Cell) -> Iterator[Edge]:
        """The ways to settle a comparison from a cell's faces: those that seem tight all over, or else at a corner."""
        special = {(name, end) for name, ends in self.box.items() for end in ends} | set(self._symmetries_in(self.box))
        ends = {name: [end for end in dict.fromkeys(pair) if (name, end) in special] for name, pair in cell.items()}
        faces = {}
        for name, (lower, upper) in cell.items():
            for side, end in zip(SIDES, (lower, upper), strict=True):
                if lower is not upper and end in ends[name]:
                    faces[Edge(place, name, side)] = end
        tight = [edge for edge, end in faces.items() if self._is_tie(judge, place, self._centre_with(edge.name, end))]
        if not tight:
            corners = ({key: (end, end) for key, end in zip(cell, at, strict=True)} for at in product(*ends.values()))
            corner = next((point for point in corners if self._is_tie(judge, place, point)), None)
            tight = [edge for edge, end in faces.items() if corner is not None and corner[edge.name][0] is end]
        for edge in tight:
            ways = (edge._replace(is_flat=True), edge)
            yield from (way for way in ways if way.applies(judge.model, judge.claim))

    def _symmetries_in(self, cell: Cell) -> Iterator[tuple[str, Term]]:
        """The special values of the parameters that are strictly inside their ranges on a cell."""
        for symmetry in self.judge.model.symmetries:
            name = symmetry.parameter.value
            lower, upper = cell[name]
            if compare(lower, symmetry.value) < 0 < compare(upper, symmetry.value):
                yield name, symmetry.value

    def _centre_with(self, name: str, value: Term) -> Cell:
        """The box's centre, with one parameter at another value."""
        centre = {p.name: middle(*self.box[p.name], p.integer, geometric=False) for p in self.judge.model.parameters}
        return {key: (end, end) for key, end in (centre | {name: value}).items()}

    def _is_tie(self, judge: Judge, place: int, point: Cell) -> bool:
        """Whether the sides of a comparison are very close at a point."""
        comparison = judge.claim.comparisons[place]
        key = (comparison, tuple(value for value, _ in point.values()))
        if key not in self._tested:
            left, right = comparison.args
            is_close = [Term("<", gap, _TIE) for gap in (minus(left, right), minus(right, left))]
            close = Judge(judge.model, of_comparisons(judge.claim, is_close))
            self._tested[key] = settled(close, self._inside(point), self.afresh()).holds is True
        return self._tested[key]

    def _inside(self, point: Cell) -> Cell:
        """The point, moved a little into the box along each parameter that is at an end outside its domain."""
        moved = dict(point)
        for parameter in self.judge.model.parameters:
            value, _ = point[parameter.name]
            if not parameter.admits(value):
                centre = middle(*self.box[parameter.name], parameter.integer, geometric=False)
                nearby = centre if parameter.integer else add(value, multiply(_TIE, _TIE, subtract(centre, value)))
                moved[parameter.name] = (nearby, nearby)
        return moved
