"""A proof that an output is least, or greatest, at one place in a box of parameter values.

Write g for the *cost*: the output, or minus the output if that is to be greatest. The proof names an exact `place` p
close to the best one, a small box round it called the `core`, a `radius` rᵢ for each parameter that is not at an end of
the core, a `slack` ε > 0, and two numbers `lower` and `upper`. It has three parts, each an ordinary claim:

1. At p:         lower + ε ≤ g ≤ upper,  and  4·Σ (rᵢ·∂ᵢg)² < ε².
2. On the core:  the matrix ∂ᵢ∂ⱼg - diag(ε/rᵢ²) is positive definite, in the parameters that have a radius.
                 In each other one, g rises as that parameter leaves its end.
3. Elsewhere:    g > upper.

By 2, g has exactly one least point x in the core. It has the other parameters at their ends, and with d = x - p,

    g(p) ≥ g(x) ≥ g(p) + Σ ∂ᵢg(p)·dᵢ + ε/2·Σ (dᵢ/rᵢ)².

Put s² = Σ (dᵢ/rᵢ)². By 1 and Cauchy's inequality, the middle sum is at least -ε·s/2. So s ≤ 1, which puts each xᵢ
within rᵢ of pᵢ, and g(x) ≥ g(p) - ε/8 ≥ lower. By 3, every point outside the core is worse than p, and so than x.

For example, take g = (a - 1)² on 0..3. With p = 1, r = 1/100, ε = 1/100000 and the core 1/2..2, the three claims are
-ε + ε ≤ 0 ≤ 0, that 2 - 1/10 > 0, and that (a - 1)² > 0 on 0..1/2 and on 2..3. For a whole number, the core is p alone.

An output that is flat, or that has equal minima, has no one best place. The proof then has no core and no radius, and
3 becomes g ≥ upper on the whole box. That shows p to be a best place.

If the equations may have several roots, a last part follows one branch of them over the whole box, and every other part
must be about that branch.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from derive.terms.algebra import add
from derive.terms.term import MINUS_ONE, ONE, ZERO, Term
from numerics.proofs.branches import is_on_branch
from numerics.proofs.cells import Cell, compare, covers
from numerics.proofs.certificate import Invalid, OpenEnds, Proof, read_box, read_constant
from numerics.proofs.parts import Part, establish_parts, in_a_claim
from numerics.proofs.stored import Json, Stored

SIGNS = {"minimize": 1, "maximize": -1}


@dataclass(frozen=True)
class Optimum:
    """The statement that `sign` times the `output` is least in the `box` at, or next to, a `place`.

    The other fields are as in this module's opening. With `where_defined`, the points of the box that have no solution,
    or no value of the output, do not compete. Nor do those at the `open_ends`.
    """

    model: Stored
    box: Cell
    output: str
    sign: int
    place: Cell
    core: Cell | None
    radii: Mapping[str, Term]
    slack: Term
    lower: Term
    upper: Term
    where_defined: bool
    open_ends: OpenEnds

    @property
    def follows_a_branch(self) -> bool:
        return bool(self.model.unknowns) and not self.model.is_unique

    @property
    def _cost(self) -> str:
        return self.output if self.sign > 0 else f"(-{self.output})"

    def _text(self, constant: Term) -> str:
        return in_a_claim(constant, self.model)

    def at_the_place(self) -> Part:
        """Part 1."""
        slack = self._text(self.slack)
        claim = f"{self._text(self.lower)} + {slack} <= {self._cost} <= {self._text(self.upper)}"
        squares = [f"({self._text(radius)}*diff({self._cost}, {name}))^2" for name, radius in self.radii.items()]
        if squares:
            claim += f" and 4*({' + '.join(squares)}) < {slack}^2"
        return Part(self.model, claim, self.place)

    def on_the_core(self) -> list[Part]:
        """Part 2, unless the core is a single point."""
        if self.core is None:
            return []
        claims = [f"{minor} > 0" for minor in self._leading_minors()]
        for name, (lower, upper) in self.core.items():
            if lower is upper or name in self.radii:
                continue
            if self.place[name] not in ((lower, lower), (upper, upper)):
                raise Invalid(f"{name} has no radius, and is not at an end of the core")
            is_at_lower_end = self.place[name] == (lower, lower)
            claims.append(f"diff({self._cost}, {name}) {'>' if is_at_lower_end else '<'} 0")
        return [Part(self.model, " and ".join(claims), self.core)] if claims else []

    def _leading_minors(self) -> list[str]:
        """A symmetric matrix is positive definite if these determinants of its top left corners are all positive."""
        names = list(self.radii)

        def entry(row: int, column: int) -> str:
            first, second = sorted((names[row], names[column]))
            bend = f"diff(diff({self._cost}, {first}), {second})"
            if row != column:
                return bend
            return f"({bend} - {self._text(self.slack)}/{self._text(self.radii[first])}^2)"

        def determinant(columns: list[int]) -> str:
            """That of these columns in the first rows, expanded along the last of those rows."""
            row = len(columns) - 1
            if row == 0:
                return entry(0, columns[0])
            products = []
            for k, column in enumerate(columns):
                others = [each for each in columns if each != column]
                products.append(f"{'-' if (row + k) % 2 else ''}{entry(row, column)}*{determinant(others)}")
            return f"({' + '.join(f'({product})' for product in products)})"

        return [determinant(list(range(size + 1))) for size in range(len(names))]

    def elsewhere(self) -> list[Part]:
        """Part 3, on a few boxes."""
        bound = self._text(self.upper)
        if self.core is None:
            return [Part(self.model, f"{self._cost} >= {bound}", self.box, self.where_defined)]
        return [
            Part(self.model, f"{self._cost} > {bound}", slab, self.where_defined) for slab in self._slabs(self.core)
        ]

    def _slabs(self, core: Cell) -> Iterator[Cell]:
        """Boxes that cover all but the core. Along each parameter in turn, what lies beyond the core is cut off."""
        left = dict(self.box)
        for parameter in self.model.parameters:
            name = parameter.name
            first, last = self.box[name]
            lower, upper = core[name]
            if compare(first, lower) < 0:
                yield {**left, name: (first, add(lower, MINUS_ONE) if parameter.integer else lower)}
            if compare(upper, last) < 0:
                yield {**left, name: (add(upper, ONE) if parameter.integer else upper, last)}
            left[name] = core[name]

    def along_the_branch(self) -> list[Part]:
        """The last part, if one is needed. Its claim is only that there is a root."""
        return [Part(self.model, "0 < 1", self.box)] if self.follows_a_branch else []

    def parts(self) -> list[Part]:
        """All the parts, in a certificate's order. Raises `Invalid` if the numbers do not fit the argument."""
        self._require_well_formed()
        return [self.at_the_place(), *self.on_the_core(), *self.elsewhere(), *self.along_the_branch()]

    def _require_well_formed(self) -> None:
        names = {parameter.name for parameter in self.model.parameters}
        is_a_name = re.fullmatch(r"[^\W\d]\w*", self.output) and self.output not in names
        if not is_a_name or self.output not in self.model.outputs or not self.radii.keys() <= names:
            raise Invalid("it names something that is not an output or a parameter")
        core = self.place if self.core is None else self.core
        is_a_point = all(lower is upper for lower, upper in self.place.values())
        if not (is_a_point and covers(self.model, [core], self.place) and covers(self.model, [self.box], core)):
            raise Invalid("its place is not a point of its core, or its core is not in its box")
        if any(compare(radius, ZERO) <= 0 for radius in self.radii.values()):
            raise Invalid("a radius is not positive")
        if compare(self.slack, ZERO) < (1 if self.radii else 0):
            raise Invalid("its slack is too small")
        if self.core is None and self.radii:
            raise Invalid("it has a radius, but no core")
        if any(compare(end, value) == 0 for name, value in self.open_ends for end in core[name]):
            raise Invalid("its core reaches an end that it leaves out")

    def establish(self, proofs: Sequence[Proof]) -> None:
        """Raise `Invalid` unless the proofs show the statement. No value is called the best otherwise."""
        establish_parts(self.parts(), proofs, self.open_ends)
        if any(proof.ends for proof in proofs[1 : 1 + len(self.on_the_core())]):
            raise Invalid("its core reaches an end that has another model")
        if self.follows_a_branch:
            self._require_one_branch(proofs)

    def _require_one_branch(self, proofs: Sequence[Proof]) -> None:
        """Each part has one branch on its own box. So it is the last part's branch if they agree at one point."""
        *others, whole = proofs
        is_discrete = any(p.integer and len(set(self.box[p.name])) > 1 for p in self.model.parameters)
        if is_discrete or any(proof.ends for proof in proofs):
            raise Invalid("a root cannot be followed to another whole number, or to an end that has another model")
        for proof in others:
            if not is_on_branch(proof.judge, proof.findings[0], whole.judge, whole.findings):
                raise Invalid("its parts are not shown to hold the same root")


def read_optimum(data: Json, model: Stored) -> Optimum:
    """The statement in a certificate's JSON."""
    box = read_box(model, data["box"], {})
    stated = data["optimum"]
    lower, upper = map(read_constant, stated["cost"])
    return Optimum(
        model=model,
        box=box,
        output=stated["output"],
        sign=SIGNS[stated["goal"]],
        place=read_box(model, {name: (value, value) for name, value in stated["place"].items()}, box),
        core=None if stated["core"] is None else read_box(model, stated["core"], box),
        radii={name: read_constant(radius) for name, radius in sorted(stated["radii"].items())},
        slack=read_constant(stated["slack"]),
        lower=lower,
        upper=upper,
        where_defined=stated["where_defined"] is True,
        open_ends=[(name, read_constant(value)) for name, value in stated["open_ends"]],
    )
