"""`expand`: the leading terms of an output's asymptotic series, as one parameter nears a point or infinity.

For example, the separability threshold of the SVM is 2 + 4μ²/π + ... as the classes' separation μ falls to 0. The terms
are derived in symbols, and then compared with numerical solutions close to the point. This file checks the arguments,
and that the model allows a series. `numerics.closed_forms.series` does the work.
"""

from derive.model import Model
from numerics.closed_forms.question import read_question
from numerics.closed_forms.series import expanded
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import require
from numerics.pieces.posing import posed
from numerics.results.expansion import Expanded
from numerics.results.giving_up import undecided_at_the_limit
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, check_digits, whole_number
from numerics.support.progress import listening
from numerics.support.workers import apart_for, as_a_task, running, shielded

MAX_TERMS = 8


@shielded
def expand(
    model: Model | str,
    output: str,
    at: str,
    parameters: Parameters | None = None,
    terms: int = 2,
    digits: int = DEFAULT_DIGITS,
    *,
    symbolic: bool = False,
    timeout: float | None = None,
) -> Expanded:
    """Derive the leading terms of an output as a parameter nears a point, and check them against solutions close to it.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        output: An output, an unknown, or a formula in them.
        at: "NAME=POINT". The point is `inf`, a value or a boundary's name, with `+` or `-` after it for the side.
        parameters: Values for any of the others. One with no value and no default stays a symbol.
        terms: How many terms that are not zero.
        digits: Significant digits of the coefficients' values.
        symbolic: Keep the parameters that have defaults as symbols too.
        timeout: Seconds after which to give up as undecided.

    Returns:
        An `Expanded`. Unless its `status` is solved it has no terms, and its `message` says why.

    Raises:
        InputError: A name, a value or the point is not usable.

    >>> expand("svm-threshold", "delta_star", "mu=0", symbolic=False).formula
    4*mu**2/pi + 2
    """
    digits = check_digits(digits)
    terms = whole_number("terms", terms, 1, MAX_TERMS)
    with running(timeout), apart_for(digits), undecided_at_the_limit(), listening(None):
        model, parameters = posed(model, parameters, digits)
        require(model, Ability.SERIES)
        return as_a_task(expanded, read_question(model, output, at, parameters, symbolic, terms), digits)
