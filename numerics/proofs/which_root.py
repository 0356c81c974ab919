"""The remark that tells the user which root a verdict is about, where the model's equations may have several.

The verdict is that of `verify`, on a claim about formulas in the root, such as error < 1/5. Its proof follows one
continuous branch of roots over a box of parameter values, and says nothing of other branches. The remark names that
branch by the unknowns' values at the centre of the proof's first cell (a part of the box).

The values come from the cell's witness, which records the approximate root that was tested. The witness keeps each
unknown as a coordinate x on the whole real line (a positive unknown is exp(x), for example), so x is converted back
here. Its root under the empty path `()` is that of the model's own equations. No verdict depends on this file.
"""

from collections.abc import Mapping, Sequence

from flint import arb

from derive.terms.balls import enclose
from derive.terms.coordinates import formula_in_coordinate
from derive.terms.parser import parse_term
from derive.terms.precision import at_precision
from derive.terms.term import Term, symbol
from numerics.proofs.cells import place_of
from numerics.proofs.certificate import Proof
from numerics.proofs.judge import Witness
from numerics.proofs.sites import Site
from numerics.proofs.stored import Variable


def which_root(proof: Proof) -> str:
    """A remark to follow the verdict, or nothing if the root is unique."""
    model = proof.judge.model
    # The whole box may lie on a face such as λ = 0, which has a proof of its own among `proof.ends`.
    if not proof.findings:
        return which_root(proof.ends[0]) if proof.ends else ""
    witness = proof.findings[0].witness
    if model.is_unique or not model.unknowns or () not in witness.roots:
        return ""
    balls = at_precision(witness.bits, lambda: _at_the_centre(proof, witness))
    where = _listed(model.unknowns, balls)
    if model.parameters:
        where += f" at {_listed(model.parameters, balls)}"
    return f"; this is about the branch of roots near {where}, and there may be others"


def _at_the_centre(proof: Proof, witness: Witness) -> dict[Term, arb]:
    """The parameters and the unknowns, at the centre of a witness's cell."""
    model = proof.judge.model
    root = witness.roots[()]
    ends = tuple(witness.cell[parameter.name] for parameter in model.parameters)
    equations = Site(model, (), ends, proof.judge.question).equations(root.exact)
    assert equations is not None
    balls = {name: enclose(value) for name, value in equations.values.items()}
    balls |= zip((parameter.symbol for parameter in model.parameters), place_of(ends).centre, strict=True)
    x = symbol("<x>")
    for unknown, coordinate in zip(equations.sought, root.centre, strict=False):
        lower, upper = unknown.ends
        parts = {"x": x, "lower": lower, "upper": upper, "origin": unknown.origin, "scale": unknown.scale}
        value = parse_term(formula_in_coordinate(lower, upper), parts)
        balls[unknown.symbol] = enclose(value, {**balls, x: coordinate})
    return balls


def _listed(variables: Sequence[Variable], balls: Mapping[Term, arb]) -> str:
    known = (variable for variable in variables if variable.symbol in balls)
    return ", ".join(f"{variable.name} = {float(balls[variable.symbol]):.4g}" for variable in known)
