"""Saying which root a verdict is about, where there may be several."""

from derive.model import Model, Scope
from numerics.backends.precision import working_precision
from numerics.proofs.cells import place_of
from numerics.proofs.certificate import Witness
from numerics.solvers.system import system_for


def which_root(model: Model, witness: Witness) -> str:
    if model.scope is Scope.OPTIMUM or not model.unknowns or () not in witness.roots:
        return ""
    with working_precision(witness.bits):
        centre = place_of(model, witness.cell).centre
        values = system_for(model, (), False).unknowns("arb")(*centre, *witness.roots[()].centre[: len(model.sought)])
    root, point = (
        ", ".join(f"{variable.name} = {float(ball):.4g}" for variable, ball in zip(variables, balls, strict=True))
        for variables, balls in ((model.sought, values), (model.parameters, centre))
    )
    return f"; this is about the branch of roots near {root}{' at ' * bool(point)}{point}, and there may be others"
