"""A proof that a list has all the changes of phase along a range of one parameter.

A phase is a region of the parameters, marked out by relations such as delta < delta_star. A relation's *margin* is its
left side less its right. The statement names the phases in order, and for each change between two of them an
`enclosure`, a margin, and a wider interval called the `core`. Its parts are ordinary claims:

1. On each stretch between the cores, only the stated phase is possible.
2. On a core, the margin is strictly monotone. It has opposite signs at the two ends of the enclosure.
3. On a core, only two kinds of phase are possible. One has the name of the phase below, and a relation which fails
   above the margin's zero. The other has the name of the phase above, and a relation which fails below that zero.

By 2, the margin has exactly one zero in the core, which is in the enclosure. By 3, the phase changes there, and nowhere
else in the core.

For example, the hard-margin SVM at mu = 0 has delta_star = 2. On delta in 1..3, take the core 1.9..2.1 and the margin
delta - delta_star. The phase is `separable` on 1..1.9 and `inseparable` on 2.1..3, and the margin has the slope 1.

A claim is about outputs. So 1 and 3 are about a model whose one output is the number of the phase, and 2 is about one
whose output is the margin. Both are made here, from the model in the certificate.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from derive.terms.balls import ALLOWED
from derive.terms.term import NAN, Term, minus, number, symbol
from numerics.proofs.cells import Cell, compare
from numerics.proofs.certificate import Invalid, OpenEnds, Proof, read_box, read_constant
from numerics.proofs.parts import Part, establish_parts
from numerics.proofs.stored import Json, Phase, Stored

Sides = tuple[Term, ...]
"""The two sides of a relation."""


class Stretch(NamedTuple):
    """A part of the range with one `phase`. With `by_root`, a root of the model's equations may show that phase."""

    phase: str
    by_root: bool


class Crossed(NamedTuple):
    """A change of phase. `margin` is a position in `margins(model)`, and `slope` is the sign of that margin's slope."""

    enclosure: tuple[Term, Term]
    core: tuple[Term, Term]
    margin: int
    slope: int


def margins(model: Stored) -> list[Sides]:
    """The sides of each relation in the model's phases, with no repeats."""
    return list(dict.fromkeys(relation.args for phase in model.phases for relation in phase.relations))


def boundaries_in(model: Stored, sides: Sides) -> list[str]:
    return [name for name in model.boundaries if any(symbol(name) in side.symbols for side in sides)]


def _unused(model: Stored, name: str) -> str:
    """A name for an output, which is no parameter's."""
    while any(parameter.name == name for parameter in model.parameters):
        name += "_"
    return name


@lru_cache(maxsize=64)
def _with_phase_as_output(model: Stored, by_root: bool) -> Stored:
    """The model with one output, the position of the phase in its list. Each phase has that as its closed form."""
    name = _unused(model, "phase")
    phases = tuple(
        Phase(phase.name, "closed-form", phase.relations, Stored(model.parameters, {name: number(index)}))
        for index, phase in enumerate(model.phases)
    )
    if not by_root:
        return Stored(model.parameters, {name: NAN}, phases=phases, boundaries=model.boundaries)
    solved = [index for index, phase in enumerate(model.phases) if phase.kind == "equations"]
    if not (model.unknowns and model.is_unique and len(solved) == 1):
        raise Invalid("a root does not show the phase")
    return Stored(
        parameters=model.parameters,
        outputs={name: number(solved[0])},
        conditions=model.conditions,
        unknowns=model.unknowns,
        equations=model.equations,
        explicit=model.explicit,
        in_logarithms=model.in_logarithms,
        requirements=model.requirements,
        is_unique=True,
        symmetries=model.symmetries,
        phases=phases,
        boundaries=model.boundaries,
    )


@lru_cache(maxsize=64)
def _with_margin_as_output(model: Stored, index: int) -> Stored:
    """The model of the boundary in a margin, with all the parameters, and with that margin as its one output."""
    sides = margins(model)[index]
    name = _unused(model, f"margin{index}")
    inside = boundaries_in(model, sides)
    if not inside:
        return Stored(model.parameters, {name: minus(*sides)})
    boundary = model.boundaries[inside[0]]
    own_names = {*(unknown.name for unknown in boundary.unknowns), *boundary.boundaries}
    is_clashing = any(parameter.name in own_names for parameter in model.parameters)
    if len(inside) > 1 or is_clashing or (boundary.unknowns and not boundary.is_unique):
        raise Invalid("a margin is not that of one well-defined boundary")

    def with_margin(system: Stored) -> Stored:
        margin = minus(*sides).replaced({symbol(inside[0]): system.outputs[inside[0]]})
        phases = tuple(
            phase if phase.closed_form is None else phase._replace(closed_form=with_margin(phase.closed_form))
            for phase in system.phases
        )
        return replace(system, parameters=model.parameters, outputs={name: margin}, phases=phases)

    return with_margin(boundary)


@dataclass(frozen=True)
class PhaseLine:
    """The statement that, as the parameter `free` runs through the `box`, the phase changes exactly at the `changes`.

    There is a stretch before each change, and one after the last. The `open_ends` of the range are left out.
    """

    model: Stored
    box: Cell
    free: str
    stretches: Sequence[Stretch]
    changes: Sequence[Crossed]
    open_ends: OpenEnds

    def _between(self, lower: Term, upper: Term) -> Cell:
        return {**self.box, self.free: (lower, lower) if compare(lower, upper) == 0 else (lower, upper)}

    def _among(self, positions: Collection[int], box: Cell, by_root: bool = False) -> Part:
        """The claim that the phase is at one of some positions in the model's list."""
        if not positions:
            raise Invalid("it names a phase that the model does not have there")
        model = _with_phase_as_output(self.model, by_root)
        (name,) = model.outputs
        return Part(model, "*".join(f"({name} - {position})" for position in positions) + " == 0", box)

    def on_stretch(self, index: int) -> Part:
        """Part 1, for one stretch."""
        first, last = self.box[self.free]
        ends = [first, *(end for change in self.changes for end in change.core), last]
        name, by_root = self.stretches[index]
        positions = [position for position, phase in enumerate(self.model.phases) if phase.name == name]
        return self._among(positions, self._between(ends[2 * index], ends[2 * index + 1]), by_root)

    def on_margin(self, change: Crossed) -> list[Part]:
        """Part 2, for one change: the margin's sign at each end of the enclosure, and its slope on the core."""
        model = _with_margin_as_output(self.model, change.margin)
        (name,) = model.outputs
        rising = name if change.slope > 0 else f"-{name}"
        lower, upper = change.enclosure
        return [
            Part(model, f"{rising} < 0", self._between(lower, lower)),
            Part(model, f"{rising} > 0", self._between(upper, upper)),
            Part(model, f"diff({rising}, {self.free}) > 0", self._between(*change.core)),
        ]

    def on_core(self, index: int) -> Part:
        """Part 3, for one change."""
        change = self.changes[index]
        sides = margins(self.model)[change.margin]

        def ruled_out_by(sign: int, name: str) -> list[int]:
            """The phases of that name which cannot hold where the margin has a sign."""
            return [
                position
                for position, phase in enumerate(self.model.phases)
                if phase.name == name and any(r.args == sides and sign not in ALLOWED[r.op] for r in phase.relations)
            ]

        below = ruled_out_by(change.slope, self.stretches[index].phase)
        above = ruled_out_by(-change.slope, self.stretches[index + 1].phase)
        if not (below and above):
            raise Invalid("a margin does not divide the phases on its two sides")
        return self._among(below + above, self._between(*change.core))

    def parts(self) -> list[Part]:
        """All the parts, in a certificate's order. Raises `Invalid` if the numbers do not fit the argument."""
        self.require_well_formed()
        parts = list(map(self.on_stretch, range(len(self.stretches))))
        for index, change in enumerate(self.changes):
            parts += [*self.on_margin(change), self.on_core(index)]
        return parts

    def require_well_formed(self) -> None:
        """Raise `Invalid` unless the box is a line, along which the cores and the enclosures are in order."""
        ranged = [p.name for p in self.model.parameters if self.box[p.name][0] is not self.box[p.name][1]]
        if ranged != [self.free] or any(p.integer for p in self.model.parameters if p.name == self.free):
            raise Invalid("its box is not a range of one real parameter")
        is_repeated = any(first.phase == second.phase for first, second in pairwise(self.stretches))
        if len(self.stretches) != len(self.changes) + 1 or is_repeated:
            raise Invalid("its phases do not fit its changes")
        first, last = self.box[self.free]
        in_order = [first]
        for change in self.changes:
            if change.slope not in (-1, 1) or change.margin not in range(len(margins(self.model))):
                raise Invalid("a change has no margin")
            in_order += [change.core[0], *change.enclosure, change.core[1]]
        if any(compare(earlier, later) > 0 for earlier, later in pairwise([*in_order, last])):
            raise Invalid("its changes are not in order within its range")
        for name, value in self.open_ends:
            is_an_end = name == self.free and any(compare(value, end) == 0 for end in (first, last))
            if not is_an_end or any(compare(value, end) == 0 for end in in_order[1:]):
                raise Invalid("it leaves out something other than an end of its range")

    def establish(self, proofs: Sequence[Proof]) -> None:
        """Raise `Invalid` unless the proofs show the statement. No list of boundaries is called complete otherwise."""
        if any(proof.ends for proof in proofs):
            raise Invalid("it has a model for an end of its range")
        establish_parts(self.parts(), proofs, self.open_ends)


def _read_ends(ends: Sequence[str]) -> tuple[Term, Term]:
    lower, upper = map(read_constant, ends)
    return lower, upper


def read_phase_line(data: Json, model: Stored) -> PhaseLine:
    """The statement in a certificate's JSON."""
    stated = data["boundaries"]
    return PhaseLine(
        model=model,
        box=read_box(model, data["box"], {}),
        free=stated["parameter"],
        stretches=[Stretch(entry["phase"], entry["by_root"] is True) for entry in stated["stretches"]],
        changes=[
            Crossed(_read_ends(entry["enclosure"]), _read_ends(entry["core"]), entry["margin"], entry["slope"])
            for entry in stated["changes"]
        ],
        open_ends=[(name, read_constant(value)) for name, value in stated["open_ends"]],
    )
