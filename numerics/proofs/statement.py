"""The assumptions of a proof, as the lines of text that the command `derive check` shows the user.

A certificate is a saved proof of a claim, such as "error < 1/4", over a box of parameter values. It carries its model:
the equations for an estimator's high-dimensional limit, and the outputs as formulas in their root. The checker proves
the claim about that model, and does not derive the model again. So the reader must be able to see all that is taken as
given: the domains, the equations, the outputs' formulas and any assertion that the root is unique. The same is listed
for each model inside the model:

- a phase's closed form, which replaces the equations in one region of the parameters;
- a boundary, whose value says where the phase changes;
- a handover, which is a system that gives the answer in one region, as where the fit interpolates;
- slices and crossings, which are forms of the equations that can be bounded where the fit's size or norm reaches 0;
- the model for a face of the proof's box of parameters that the main model's domain leaves out, such as λ = 0 for λ in
  (0, ∞). The proofs on those faces are `Proof.ends`, and their lines begin "at the end".

In the text, Tk(x) is the truncated moment E max(x + Z, 0)^k of a standard normal Z. A crossing's `fading` symbols stand
for moments Tk(-distance/norm), which vanish with the norm, or for fractions. An `explicit` unknown is one that its own
equation gives in terms of the others.
"""

from collections.abc import Iterator

from derive.terms.text import text_of
from numerics.proofs.certificate import Proof
from numerics.proofs.stored import Crossing, Stored, Variable


def assumptions(proof: Proof, within: str = "") -> Iterator[str]:
    """Give the lines for a proof, and then for its proofs on faces. `within` is put before each line."""
    yield from model_assumptions(proof.judge.model, within)
    for end in proof.ends:
        fixed = [f"{name} = {text_of(ends[0])}" for name, ends in end.box.items() if ends != proof.box[name]]
        where = f"at the end {', '.join(fixed)}" if fixed else "at the end"
        yield from assumptions(end, f"{within}{where}: ")


def model_assumptions(model: Stored, within: str = "") -> Iterator[str]:
    """Give the lines for one model."""
    yield from (within + _domain(parameter) for parameter in model.parameters)
    yield from _described(model, within)


def _domain(variable: Variable) -> str:
    """A variable's domain, such as "delta in (0, inf)"."""
    is_lower_open, is_upper_open = variable.is_open
    opening = "(" if is_lower_open else "["
    closing = ")" if is_upper_open else "]"
    subject = f"{variable.name} is a whole number" if variable.integer else variable.name
    return f"{subject} in {opening}{', '.join(map(text_of, variable.ends))}{closing}"


def _described(model: Stored, within: str) -> Iterator[str]:
    """The model's own lines, and then those of its phases, its boundaries and the systems that span them."""
    yield from (within + line for line in (*_own_lines(model), *_lines_on_integrals(model)))
    for phase in model.phases:
        yield f"{within}phase {phase.name!r} ({phase.kind}) where {' and '.join(map(text_of, phase.relations))}"
        if phase.closed_form is not None:
            yield from _described(phase.closed_form, f"{within}  ")
    for name, boundary in model.boundaries.items():
        yield from _described(boundary, f"{within}for {name}: ")
    for index, crossing in enumerate(model.crossings):
        across = f"{within}in place of the model, across a boundary ({index}): "
        norm = text_of(crossing.norm)
        yield f"{across}a root with {norm} > 0 is the solution, and any other means a closed-form phase"
        yield from _of_crossing(crossing, across)
    for index, slices in enumerate(model.slices):
        sliced = f"{within}at a given size of the fit ({index}): "
        size = text_of(slices.near.norm)
        yield f"{sliced}each {size} > 0 has one root, which has the model's outputs if the fit has that size"
        yield f"{sliced}the fit's size is below one with a rise > 0, and above a lower one with a rise < 0"
        yield f"{sliced}at the size 0, a closed-form phase or a system with a margin gives the answer"
        yield f"{sliced}rise = {text_of(slices.rise)}"
        yield from _of_crossing(slices.near, f"{sliced}down to 0: ")
        yield from _of_crossing(slices.far, f"{sliced}above 0: ")
    for handover in model.handovers:
        where = f"in phase {handover.phase!r}" if handover.margin is None else f"where {text_of(handover.margin)} > 0"
        yield from _described(handover.system, f"{within}in place of the model, {where}: ")


def _of_crossing(crossing: Crossing, within: str) -> Iterator[str]:
    for name, order, distance in crossing.fading:
        if order is None:
            yield f"{within}{text_of(name)} is some number from 0 to 1"
        else:
            yield f"{within}{text_of(name)} = T{order}(-({text_of(distance)})/{text_of(crossing.norm)}), or 0"
    yield from _described(crossing.model, within)


def _own_lines(model: Stored) -> Iterator[str]:
    """The lines on a model's unknowns, equations, requirements and outputs."""
    for unknown in model.unknowns:
        yield f"{unknown.name} is any real number" if unknown.symbol in model.explicit else _domain(unknown)
    yield from (" = ".join(map(text_of, sides)) for sides in model.equations.values())
    yield from (f"a root counts where {text_of(requirement)} > 0" for requirement in model.requirements)
    yield from (f"a root counts where this exists: {text_of(condition)}" for condition in model.conditions)
    if model.is_unique and model.unknowns:
        yield "the root is unique, and exists only in the phase of the equations"
    yield from (f"{name} = {text_of(term)}" for name, term in model.outputs.items() if term.value != name)
    if model.phases:
        yield "every point is in one of these phases"


def _lines_on_integrals(model: Stored) -> Iterator[str]:
    """A line for each Gaussian integral whose normal density is taken at a function of the variable.

    A mean over x ~ N(m, s²) may be written as an integral over another variable z, such as a proximal map's result. It
    is then ∫ factor·φ(position) dz, with the normal density φ and the position (x(z) - m)/s. The checker's bound on its
    tails assumes that the position has a slope of at least 1/`scale` in z, so that assumption must be listed.
    """
    sides = (side for pair in model.equations.values() for side in pair)
    formulas = (*sides, *model.outputs.values(), *model.requirements)
    integrals = (node for formula in formulas for node in formula.find("integral"))
    for position, scale, variable in dict.fromkeys(tuple(map(text_of, node.args[1:4])) for node in integrals):
        if (position, scale) != (variable, "1"):
            yield f"in an integral, {position} rises in {variable} with a slope of at least 1/({scale})"
