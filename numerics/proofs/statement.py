"""All that a proof takes as given about the model that it carries, as lines of text."""

from collections.abc import Iterator

from derive.terms.text import text_of
from numerics.proofs.certificate import Proof
from numerics.proofs.stored import Stored, Variable


def _domain(variable: Variable) -> str:
    opening, closing = "(" if variable.is_open[0] else "[", ")" if variable.is_open[1] else "]"
    kind = " is a whole number" * variable.integer
    return f"{variable.name}{kind} in {opening}{', '.join(map(text_of, variable.ends))}{closing}"


def _described(model: Stored, within: str) -> Iterator[str]:
    lines = [f"{u.name} is any real number" if u.symbol in model.explicit else _domain(u) for u in model.unknowns]
    lines += [" = ".join(map(text_of, sides)) for sides in model.equations.values()]
    lines += [f"a root counts where {text_of(requirement)} > 0" for requirement in model.requirements]
    lines += [f"a root counts where this exists: {text_of(condition)}" for condition in model.conditions]
    lines += ["the root is unique, and exists only in the phase of the equations"] * (
        model.is_unique and bool(model.unknowns)
    )
    lines += [f"{name} = {text_of(term)}" for name, term in model.outputs.items() if term.value != name]
    lines += ["every point is in one of these phases"] * bool(model.phases)
    formulas = [*(side for sides in model.equations.values() for side in sides), *model.outputs.values()]
    integrals = (node for formula in (*formulas, *model.requirements) for node in formula.find("integral"))
    slopes = dict.fromkeys(tuple(map(text_of, node.args[1:4])) for node in integrals)
    lines += [
        f"in an integral, {x} rises in {z} with a slope of at least 1/({k})" for x, k, z in slopes if (x, k) != (z, "1")
    ]
    yield from (within + line for line in lines)
    for phase in model.phases:
        yield f"{within}phase {phase.name!r} ({phase.kind}) where {' and '.join(map(text_of, phase.relations))}"
        yield from () if phase.closed_form is None else _described(phase.closed_form, f"{within}  ")
    for name, boundary in model.boundaries.items():
        yield from _described(boundary, f"{within}for {name}: ")
    for index, (smooth, norm, fading) in enumerate(model.crossings):
        across = f"{within}in place of the model, across a boundary ({index}): "
        yield f"{across}a root with {text_of(norm)} > 0 is the solution, and any other means a closed-form phase"
        yield from (
            f"{across}{text_of(name)} = T{order}(-({text_of(far)})/{text_of(norm)}), or 0"
            for name, order, far in fading
        )
        yield from _described(smooth, across)


def assumptions(proof: Proof, within: str = "") -> Iterator[str]:
    model = proof.judge.model
    yield from (within + _domain(parameter) for parameter in model.parameters)
    yield from _described(model, within)
    for end in proof.ends:
        fixed = (f"{name} = {text_of(ends[0])}" for name, ends in end.box.items() if ends != proof.box[name])
        yield from assumptions(end, f"{within}at the end {', '.join(fixed)}: ".replace(" :", ":"))
