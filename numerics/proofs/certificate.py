"""Certificates: their format, and re-establishing one with no search and no solver."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from flint import arb, fmpz

from derive.claims import read_claim
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.values import exact_value
from derive.interchange import Json, model_from_json
from derive.model import Model
from numerics.backends.precision import working_precision
from numerics.inputs.arguments import check_domain, proved_sign
from numerics.monitor import check_deadline, with_progress
from numerics.proofs.branches import Held, is_one_branch
from numerics.proofs.cells import Cell, covers
from numerics.proofs.judge import Judge
from numerics.proofs.outcomes import Path
from numerics.proofs.tubes import ORDERS, Enclosure, Place, Root, Tube

VERSION = 1
FORMAT = "sharpbounds certificate"
MAX_BITS = 2**15


class Invalid(Exception):
    """The certificate does not establish its verdict."""


@dataclass(frozen=True)
class Witness:
    """How one cell is settled: by which route, at which precision, and round which roots."""

    cell: Cell
    route: str
    bits: int
    roots: Mapping[Path, Root]


def _dyadic(number: arb) -> str:
    mantissa, exponent = number.mid().man_exp()
    return f"{int(mantissa):#x}p{int(exponent)}"


def _from_dyadic(text: str) -> arb:
    mantissa, exponent = text.split("p")
    return arb((fmpz(int(mantissa, 16)), fmpz(int(exponent))))


def write_box(cell: Cell) -> Json:
    return {name: [to_text(lower), to_text(upper)] for name, (lower, upper) in cell.items()}


def write_witness(witness: Witness, box: Cell) -> Json:
    """A parameter that is fixed in the whole box is left out."""
    roots = {
        "/".join(path): {
            "centre": list(map(_dyadic, root.centre)),
            "radius": list(map(_dyadic, root.radius)),
            "order": root.order,
        }
        for path, root in witness.roots.items()
    }
    ranged = {name: ends for name, ends in witness.cell.items() if box[name][0] != box[name][1]}
    return {"box": write_box(ranged), "route": witness.route, "bits": witness.bits, "roots": roots}


def _read_box(model: Model, data: Json, fixed: Cell) -> Cell:
    if data.keys() - {parameter.name for parameter in model.parameters}:
        raise Invalid("a box names something that is not a parameter")
    cell = {}
    for parameter in model.parameters:
        name = parameter.name
        if name not in data and name in fixed and fixed[name][0] == fixed[name][1]:
            cell[name] = fixed[name]
            continue
        lower, upper = (check_domain(parameter, exact_value(str(end))) for end in data[name])
        if proved_sign(upper - lower) not in (0, 1):
            raise Invalid(f"a range of {name} is empty")
        cell[name] = lower, upper
    return cell


def _read_root(data: Json) -> Root:
    return Root(
        list(map(_from_dyadic, data["centre"])), list(map(_from_dyadic, data["radius"])), operator.index(data["order"])
    )


def _read_witness(model: Model, data: Json, box: Cell) -> Witness:
    roots = {tuple(filter(None, path.split("/"))): _read_root(root) for path, root in data["roots"].items()}
    if type(data["bits"]) is not int or not 16 <= data["bits"] <= MAX_BITS:
        raise Invalid("a cell's precision is out of range")
    return Witness(_read_box(model, data["box"], box), data["route"], data["bits"], roots)


@dataclass(frozen=True)
class Certificate:
    judge: Judge
    verdict: str
    box: Cell
    witnesses: Sequence[Witness]

    @classmethod
    def read(cls, data: Json) -> "Certificate":
        try:
            model = model_from_json(str(data["model"]["name"]), data["model"])
            box = _read_box(model, data["box"], {})
            witnesses = [_read_witness(model, cell, box) for cell in data["cells"]]
            return cls(Judge(model, read_claim(data["claim"], model)), data["verdict"], box, witnesses)
        except InputError as error:
            raise Invalid(str(error)) from None
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            raise Invalid(f"it is malformed ({type(error).__name__}: {str(error)[:80]})") from None

    def establish(self) -> None:
        """Raises `Invalid` unless the cells show the verdict."""
        model = self.judge.model
        if self.verdict == "proved":
            if not covers(model, [witness.cell for witness in self.witnesses], self.box):
                raise Invalid("its cells do not cover the box")
        elif (
            self.verdict != "refuted"
            or len(self.witnesses) != 1
            or not covers(model, [self.box], self.witnesses[0].cell)
        ):
            raise Invalid("it holds neither a proof nor one counterexample inside the box")
        held = []
        for index in with_progress("cells", range(len(self.witnesses))):
            check_deadline()
            witness = self.witnesses[index]
            used: dict[Path, Used] = {}
            with working_precision(witness.bits):
                finding = self.judge.judge(witness.cell, witness.route, partial(_replay, witness, used))
            if finding.holds is not (self.verdict == "proved"):
                raise Invalid(
                    f"cell {index} does not show that the claim is {'true' if self.verdict == 'proved' else 'false'}"
                )
            held.append(Held(witness.cell, witness.bits, witness.roots[()], *used[()]) if () in used else None)
        if not is_one_branch(model, held):
            raise Invalid("neighbouring cells are not shown to hold the same root")


Used = tuple[Tube, Enclosure]


def _replay(witness: Witness, used: dict[Path, Used], path: Path, tube: Tube, place: Place) -> Enclosure | None:
    root = witness.roots.get(path) if tube.size else Root((), ())
    if root is None or not len(root.centre) == len(root.radius) == tube.size or root.order not in ORDERS:
        return None
    enclosure = tube.enclose(place, root)
    if tube.size:
        used[path] = tube, enclosure
    return enclosure
