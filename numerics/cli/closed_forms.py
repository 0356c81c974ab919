"""The commands whose results are formulas or code: `derive expand`, `derive formula` and `derive export`.

Each calls the function of the same name in `numerics`, and returns its exit status. A docstring is the command's help.
"""

from functools import partial
from typing import Annotated, Any

from typer import Argument, Option

import numerics
from numerics.cli import options
from numerics.cli.assignments import read_assignments
from numerics.cli.console import FORMULA_FORMATS, Destination, report_status, writing
from numerics.cli.preflight import Writes


def write_formula(destination: Destination, result: Any) -> int:
    """Write a formula or an expansion, and return the exit status. If none was found, only JSON is written."""
    status = report_status(result)
    if status == 0 or destination.format == "json":
        destination.write(result._written(destination.format))
    return status


@partial(writing, formats=FORMULA_FORMATS)
def expand(
    destination: Destination,
    model: options.ModelName,
    quantity: Annotated[str, Argument(metavar="OUTPUT", help="An output, an unknown, or a formula in them.")],
    assignments: options.Assignments = None,
    *,
    at: Annotated[str, Option(metavar="NAME=POINT", help="inf, a value or a boundary, with + or - for the side.")],
    terms: Annotated[int, Option(metavar="N", help="How many terms that are not zero.")] = 2,
    symbolic: Annotated[bool, Option("--symbolic", help="Keep parameters with defaults as symbols too.")] = False,
    digits: options.Digits = 15,
    timeout: options.Timeout = None,
) -> int:
    """Derive the leading terms of an output as a parameter nears a point.

    Example: derive expand soft-svm error --at delta=inf
    """
    given = read_assignments(assignments)
    expansion = numerics.expand(model, quantity, at, given, terms, digits, symbolic=symbolic, timeout=timeout)
    return write_formula(destination, expansion)


@partial(writing, formats=FORMULA_FORMATS)
def formula(
    destination: Destination,
    model: options.ModelName,
    quantity: Annotated[str, Argument(metavar="QUANTITY", help="An output, an unknown, or diff(output, parameter).")],
    assignments: options.Assignments = None,
    timeout: options.Timeout = None,
) -> int:
    """Write a quantity as a short formula. Parameters that are given no value stay symbols.

    So does a parameter with a range, such as delta=0..1, which picks the phase.

    Example: derive formula ridge-regression "diff(mse, lambda)"
    """
    found = numerics.formula(model, quantity, read_assignments(assignments), timeout=timeout)
    return write_formula(destination, found)


def export(
    model: options.ModelName,
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="Ends in .py, .m or .R."), Writes("-o")],
    timeout: options.Timeout = None,
) -> int:
    """Write a solver for Python, MATLAB or R that needs no sharpbounds.

    Example: derive export lasso -o lasso.py
    """
    numerics.export(model, output, timeout=timeout)
    return 0
