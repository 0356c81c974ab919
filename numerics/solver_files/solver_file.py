"""Assembles the file that the command `derive export` writes: a solver for one model in Python, MATLAB or R.

A model is a small system of equations, such as those for the LASSO's high-dimensional limit. The solver takes values of
its parameters, finds the root and returns the outputs, such as the mean squared error. It runs without this package, so
a user can put it in other code or publish it with a paper.

The file has a header of comments with the model's parameters and equations, and then the language's runtime. That is
fixed text from `runtimes/` with a root finder and quadrature. The model's own functions, which `program.py` generates,
are put into it where it says FORMULAS. The quadrature lies between two lines that say QUADRATURE, and is left out if
the model has no integrals.
"""

import math
import textwrap
from collections.abc import Iterable, Iterator

from sympy import Expr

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
    """The whole text of the file. `name` is the file's name without its suffix, which MATLAB gives to its function."""
    listing = Listing(language)
    # The runtime calls the function "in_its_phase", which gives the outputs in the phase (a region such as exact
    # recovery) where the parameters lie. `with_exact_zeros` marks the unknowns that are exactly 0 at special
    # parameters, of which floating point would find no digit.
    write_model(listing, with_exact_zeros(model), list(model.outputs), "in_its_phase")
    _add_interface(listing, model)
    comments = []
    for paragraph in _header(model, language):
        comments += [f"{language.comment} {line}".rstrip() + "\n" for line in _wrapped(paragraph)]
    before, quadrature, after = language.runtime.split("QUADRATURE\n")
    runtime = before + quadrature + after if listing.has_integrals else before + after
    opening, closing = runtime.split("FORMULAS")
    return "".join(comments) + opening.replace("FILE_NAME", name) + str(listing) + closing


def _add_interface(listing: Listing, model: Model) -> None:
    """Add the function that tells the runtime the parameters' names, the outputs' names and the parameters' domains."""
    language = listing.language
    parameters = [language.quote(parameter.name) for parameter in model.parameters]
    outputs = [language.quote(output) for output in model.outputs]
    domains = [
        listing.joined(language.vector, map(listing.number, _domain(model, parameter)))
        for parameter in model.parameters
    ]
    lists = [listing.joined(language.listing, items) for items in (parameters, outputs, domains)]
    result = language.give.format(listing.joined(language.listing, lists))
    listing.add("interface", "", [result], first=True)


def _special_ends(model: Model, parameter: Variable) -> Iterable[Expr]:
    """The endpoints of a parameter's domain at which the model's equations are not valid.

    An example is λ = 0 in [0, ∞), where a problem without its penalty may be of another kind. This package derives the
    model again at such a value, and `model.ends.pending` lists them by parameter. An exported file cannot do that, so
    it refuses them.
    """
    if not model.ends:
        return ()
    return model.ends.pending.get(parameter.name, ())


def _domain(model: Model, parameter: Variable) -> list[float]:
    """A parameter as six numbers: its two ends, whether each is allowed, whether values are whole, and its default."""
    domain = parameter.domain
    special = _special_ends(model, parameter)
    allows_start = not domain.left_open and domain.start not in special
    allows_end = not domain.right_open and domain.end not in special
    return [
        exact_to_float(domain.start),
        exact_to_float(domain.end),
        float(allows_start),
        float(allows_end),
        float(parameter.integer),
        math.nan if parameter.default is None else exact_to_float(parameter.default),
    ]


def _header(model: Model, language: Language) -> Iterator[str]:
    """The paragraphs of the comment at the top of the file."""
    # Python reads an encoding from a file's first two lines, so no user's text goes there.
    yield from ("A solver written by sharpbounds.", "", model.labelled_title)
    if model.citation:
        yield model.citation
    yield from ("", language.usage, _PROMISE, "", "Parameters")
    for parameter in model.parameters:
        default = "" if parameter.default is None else f", by default {to_text(parameter.default)}"
        meaning = f": {parameter.description}" if parameter.description else ""
        yield f"  {parameter.name} in {to_text(parameter.domain)}{default}{meaning}"
        for end in _special_ends(model, parameter):
            yield f"    At {to_text(end)} the equations may differ: type it into the model and export again."
    if model.phases:
        yield from ("", "Phases", *(f"  {phase.name}: {to_text(phase.condition)}" for phase in model.phases))
    if model.equations:
        yield from ("", f"Equations, for {', '.join(unknown.name for unknown in model.unknowns)}")
        yield from (f"  {to_text(stated)}" for stated in model.equations.values())
    yield from ("", f"Outputs: {', '.join(model.outputs)}")


def _wrapped(paragraph: str) -> list[str]:
    """A paragraph as lines. Control characters become spaces, since a line break of any kind would end the comment."""
    printable = "".join(character if character.isprintable() else " " for character in paragraph)
    indent = "      " if paragraph.startswith(" ") else ""
    return textwrap.wrap(printable, _WIDTH, subsequent_indent=indent) or [""]
