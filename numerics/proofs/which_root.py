"""Saying which root a verdict is about, where there may be several."""

from derive.terms.balls import enclose
from derive.terms.coordinates import formula_in_coordinate
from derive.terms.parser import parse_term
from derive.terms.precision import at_precision
from derive.terms.term import symbol
from numerics.proofs.cells import place_of
from numerics.proofs.certificate import Proof
from numerics.proofs.sites import Site


def which_root(proof: Proof) -> str:
    model = proof.judge.model
    if not proof.findings:
        return "".join(map(which_root, proof.ends[:1]))
    witness = proof.findings[0].witness
    if model.is_unique or not model.unknowns or () not in witness.roots:
        return ""
    root, ends = witness.roots[()], tuple(witness.cell[p.name] for p in model.parameters)
    equations = Site(model, (), ends, proof.judge.question).equations(root.exact)
    assert equations is not None

    def describe() -> tuple[str, str]:
        balls = {name: enclose(value) for name, value in equations.values.items()}
        balls |= zip((p.symbol for p in model.parameters), place_of(ends).centre, strict=True)
        for unknown, balls[symbol("<x>")] in zip(equations.sought, root.centre, strict=False):
            parts = {"x": symbol("<x>"), "origin": unknown.origin, "scale": unknown.scale}
            parts |= zip(("lower", "upper"), unknown.ends, strict=True)
            balls[unknown.symbol] = enclose(parse_term(formula_in_coordinate(*unknown.ends), parts), balls)
        near, at = (
            ", ".join(f"{v.name} = {float(balls[v.symbol]):.4g}" for v in variables if v.symbol in balls)
            for variables in (model.unknowns, model.parameters)
        )
        return near, at

    near, at = at_precision(witness.bits, describe)
    return f"; this is about the branch of roots near {near}{' at ' * bool(at)}{at}, and there may be others"
