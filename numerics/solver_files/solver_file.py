"""The whole file: a header with the equations, the model's interface and formulas, and the runtime."""

import math
import textwrap
from collections.abc import Iterator

from derive.formulas.printing import to_text
from derive.model import Model, Variable
from numerics.solver_files.exact_zeros import with_exact_zeros
from numerics.solver_files.languages import Language
from numerics.solver_files.listing import Listing
from numerics.solver_files.program import write_model
from numerics.support.exact import exact_to_float

_WIDTH = 110
_PROMISE = (
    "It finds its own start, and raises an error where there is no solution or where it cannot vouch for 8 digits. "
    "That rests on estimates in double precision, and is no proof. An output that is undefined in a phase is NaN, "
    "and one that is below 1e-260 is 0. "
    "In the code, p holds the parameters, and x the unknowns in coordinates that range over the whole real line."
)


def solver_text(model: Model, language: Language, name: str) -> str:
    """`name` is the file's, which MATLAB gives to its function."""
    listing = Listing(language)
    write_model(listing, with_exact_zeros(model), list(model.outputs), "in_its_phase")
    quoted = (map(language.quote, names) for names in ([p.name for p in model.parameters], model.outputs))
    domains = (listing.joined(language.vector, map(listing.number, _domain(model, p))) for p in model.parameters)
    parts = [listing.joined(language.listing, part) for part in (*quoted, domains)]
    listing.add("interface", "", [language.give.format(listing.joined(language.listing, parts))], first=True)
    lines = (line for paragraph in _header(model, language) for line in _wrapped(paragraph))
    header = "".join(f"{language.comment} {line}".rstrip() + "\n" for line in lines)
    before, quadrature, after = language.runtime.split("QUADRATURE\n")
    opening, closing = (before + quadrature * listing.has_integrals + after).split("FORMULAS")
    return header + opening.replace("FILE_NAME", name) + str(listing) + closing


def _domain(model: Model, parameter: Variable) -> list[float]:
    """The ends, whether each is allowed, whether values are whole, and the default."""
    domain, afresh = parameter.domain, model.ends.pending.get(parameter.name, ()) if model.ends else ()
    ends = [(domain.start, domain.left_open), (domain.end, domain.right_open)]
    return [
        *(float(end) if end.is_infinite else exact_to_float(end) for end, _ in ends),
        *(float(not is_open and end not in afresh) for end, is_open in ends),
        float(parameter.integer),
        math.nan if parameter.default is None else exact_to_float(parameter.default),
    ]


def _header(model: Model, language: Language) -> Iterator[str]:
    # Python reads an encoding from a file's first two lines, so no user's text goes there.
    yield from ("A solver written by sharpbounds.", "", model.labelled_title, *filter(None, [model.citation]), "")
    yield from (language.usage, _PROMISE, "", "Parameters")
    for p in model.parameters:
        default = "" if p.default is None else f", by default {to_text(p.default)}"
        meaning = f": {p.description}" if p.description else ""
        yield f"  {p.name} in {to_text(p.domain)}{default}{meaning}"
        for end in model.ends.pending.get(p.name, ()) if model.ends else ():
            yield f"    At {to_text(end)} the equations may differ: type it into the model and export again."
    if model.phases:
        yield from ("", "Phases", *(f"  {phase.name}: {to_text(phase.condition)}" for phase in model.phases))
    if model.equations:
        yield from ("", f"Equations, for {', '.join(unknown.name for unknown in model.unknowns)}")
        yield from (f"  {to_text(stated)}" for stated in model.equations.values())
    yield from ("", f"Outputs: {', '.join(model.outputs)}")


def _wrapped(paragraph: str) -> list[str]:
    """A line break of any kind in a user's text would end the comment."""
    printable = "".join(character if character.isprintable() else " " for character in paragraph)
    indent = "      " if paragraph.startswith(" ") else ""
    return textwrap.wrap(printable, _WIDTH, subsequent_indent=indent) or [""]
