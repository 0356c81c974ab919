"""`boundary`: the values of a parameter at which a model's phase changes.

A phase is a region of the parameters with one kind of answer, such as separable or inseparable data. One parameter is
left free, and each combination of the others' values gives a line to search. For the hard-margin SVM with δ free and
μ = 0, the phase changes at δ = 2. This file reads the arguments and collects a row for each line.
`numerics.search.phase_changes` does the search, and `numerics.search.proved_line` proves that it has missed nothing.
"""

from derive.model import Model
from numerics.claims.composing import share_of_time
from numerics.evaluators.evaluator import Request
from numerics.pieces.posing import posed
from numerics.results.boundaries import Boundaries
from numerics.search.lines import read_lines
from numerics.search.proved_line import changes_in_time
from numerics.support.arguments import Parameters, check_digits_if_any
from numerics.support.progress import with_progress
from numerics.support.workers import apart_for, running, shielded


@shielded
def boundary(
    model: Model | str,
    name: str,
    parameters: Parameters | None = None,
    digits: int | None = None,
    certify: bool = False,
    *,
    timeout: float | None = None,
) -> Boundaries:
    """Find where the phase changes along a parameter.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        name: The parameter that moves.
        parameters: The others' values, as for `tabulate`. If `name` is given an `Interval`, only that is searched.
        digits: Significant digits, each right to one unit of the last: 15 by default, or up to 10 for a model that
            is computed in float64.
        certify: Prove the phase on each side of every value. With an `Interval`, also prove that it has no other
            boundary: a row is then `complete`, and has a `certificate`.
        timeout: Seconds after which the remaining rows are undecided. With none, a row's proof may take 120.

    Returns:
        `Boundaries`, with a row for each point of the other parameters.

    Raises:
        InputError: A name or a value is not usable.

    >>> (change,) = boundary("hard-svm", "delta", {"mu": 0})[0].boundaries
    >>> float(change.value), change.below, change.above
    (2.0, 'separable', 'inseparable')
    """
    request = Request(check_digits_if_any(digits), certify)
    with running(timeout), apart_for(digits):
        model, parameters = posed(model, parameters, digits)
        free, interval, points = read_lines(model, name, parameters)
        rows = tuple(
            changes_in_time(model, free, others, interval, request, share_of_time(index, len(points)))
            for index, others in enumerate(with_progress("rows", points))
        )
        fewest = min(row.digits or request.most_digits for row in rows)
        spellings = {parameter.name: model.latex_of(parameter.name) for parameter in model.parameters}
        certificate = rows[0].certificate if len(rows) == 1 else None
        return Boundaries(model.name, free.name, fewest, certify, rows, spellings, certificate)
