"""The search for the proofs of a statement's parts, and the certificate that holds them.

A statement such as "this value is the best in its range" follows from a few claims, each on a box of its own, which the
checker writes (`numerics.proofs.parts`). This module looks for the proof of one such part, and writes the proofs of all
as a certificate. `numerics.search` proposes the statements.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field

from sympy import Expr

from derive.catalogue import is_in_catalogue
from derive.formulas.expressions import to_sympy
from derive.model import Model
from derive.model.interchange import Json
from numerics.claims.proving import Prover
from numerics.proofs.cells import Cell
from numerics.proofs.certificate import FORMAT, VERSION, Proof
from numerics.proofs.judge import Finding
from numerics.proofs.parts import Part
from numerics.proofs.stored import Stored
from numerics.solvers.cells.explorer import Explorer, Task
from numerics.solvers.cells.search import search
from numerics.solvers.cells.writing import write_box, write_cells
from numerics.solvers.point import stored_form
from numerics.support.time_limit import Unsettled, check_time, seconds_left

DEFAULT_SECONDS = 120.0
"""How long a proof may take if the user has set no time limit."""

_SHARE_OF_TIME = 0.9
_SECONDS_TO_FINISH = 0.5


class Refuted(Unsettled):
    """A part's claim is proved false at a `point`."""

    def __init__(self, counterexample: Finding) -> None:
        super().__init__(counterexample.reason)
        self.point = _corner(counterexample.witness.cell)


class Stuck(Unsettled):
    """A part's claim could be neither proved nor refuted next to a `point`, however small the cell."""

    def __init__(self, reason: str, cell: Cell) -> None:
        super().__init__(reason)
        self.point = _corner(cell)


def _corner(cell: Cell) -> dict[str, Expr]:
    return {name: to_sympy(lower) for name, (lower, _) in cell.items()}


def seconds_to_prove(share: float = 1) -> float:
    """The time for a proof: a `share` of what is left, short of what is needed to report the result without it."""
    left = seconds_left()
    if left == float("inf"):
        return DEFAULT_SECONDS
    return share * (_SHARE_OF_TIME * left - _SECONDS_TO_FINISH)


def share_of_time(row: int, rows: int) -> float:
    """The share for one row's proof. So that every row is reached, all but the last get half of an even share."""
    rows_left = rows - row
    return 1 if rows_left == 1 else 1 / (2 * rows_left)


@dataclass
class _PreciseExplorer(Explorer):
    """An explorer that begins with enough bits for a claim whose numbers have many digits."""

    least_bits: int = 0

    @property
    def first_bits(self) -> int:
        return max(super().first_bits, self.least_bits)


@dataclass
class Composer:
    """The proofs of parts that are about one `model`. Each method raises `Refuted` or `Unsettled` if it finds none.

    `models` has the JSON of each model that a proof has used.
    """

    model: Model
    models: dict[Stored, Json] = field(default_factory=dict)

    @property
    def stored(self) -> Stored:
        data, stored = stored_form(self.model)
        self.models.setdefault(stored, {"name": self.model.name, "catalogue": is_in_catalogue(self.model), **data})
        return stored

    def on_any_box(self, part: Part) -> Proof:
        """The proof that `verify` would find. The box may cross a phase boundary, or reach a closed end."""
        prover = Prover(part.claim, part.where_defined, self.models)
        proof = prover.prove(self.model, part.box)
        _require_success(prover.counterexample, prover.reason, prover.remaining)
        return proof

    def inside(self, part: Part, most_cells: int | None = None, bits: int = 0, model: Model | None = None) -> Proof:
        """A proof from the part's own model, with no proofs on faces. The derived `model` finds its roots."""
        explorer = _PreciseExplorer(part.judge, model or self.model, part.box, least_bits=bits)
        if most_cells is None:
            found = search(explorer)
        else:  # beyond the depth 0, the corners are not tried first
            found = explorer.explore((Task(part.box, explorer.first_bits, depth=1), 0, most_cells))
        _require_success(found.counterexample, found.reason, found.stuck)
        if found.queue:
            raise Unsettled("it needs too many cells")
        return Proof(explorer.judge, part.box, found.proved)

    def certificate(self, kind: str, box: Cell, statement: Json, proofs: Sequence[Proof]) -> Json:
        """The JSON of a statement with its proofs.

        A proof across a phase boundary needs a longer form of the model, which serves the other proofs as well.
        """
        forms = [self.models[self.stored], *(self.models.get(proof.judge.model) for proof in proofs)]
        longest = max(filter(None, forms), key=lambda form: len(form["formulas"]))
        parts = [write_cells(proof, self.models) for proof in proofs]
        head = {"format": FORMAT, "version": VERSION, "kind": kind, "verdict": "proved"}
        return {**head, "box": write_box(box), kind: statement, "model": copy.deepcopy(longest), "parts": parts}


def _require_success(counterexample: Finding | None, reason: str, remaining: Sequence[Cell]) -> None:
    """Raise unless a search has found a proof. Of the `remaining` cells, any that is stuck comes first."""
    if counterexample is not None:
        raise Refuted(counterexample)
    if reason:
        check_time()  # a search gives the time limit as a reason like any other
        raise Stuck(reason, remaining[0]) if remaining else Unsettled(reason)
