"""The commands that prove: `derive verify`, `derive check`, and the option `--certificate` of others.

A model gives an estimator's limiting outputs, such as its error, through the root of some equations. `verify` proves or
refutes an inequality in those outputs, a claim, over a box of parameter ranges, by interval arithmetic. It can save the
proof as a certificate, a JSON file that anyone can confirm with `check`, without any search. `solve --certificate`
saves one for the claim that each output lies in its printed interval.

A command's docstring is its help, and it returns its exit status.
"""

import time
from typing import Annotated

from typer import Argument, Option

import numerics
from derive.errors import InputError
from numerics.cli import options
from numerics.cli.assignments import read_assignments
from numerics.cli.console import Destination, writing
from numerics.cli.preflight import Reads
from numerics.cli.progress import showing_progress
from numerics.cli.streams import say

_LEAST_SECONDS = 0.001


@writing
def verify(
    destination: Destination,
    model: options.ModelName,
    claim: Annotated[
        str, Argument(metavar='"CLAIM"', help="Comparisons of outputs, parameters and diff(output, parameter).")
    ],
    assignments: Annotated[
        list[str] | None, Argument(metavar="NAME=VALUE|NAME=LO..HI...", help="The point or the box.")
    ] = None,
    certificate: options.Certificate = None,
    timeout: Annotated[
        float | None, Option(metavar="S", help="Give up as undecided after this many seconds: 120.")
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> int:
    """Prove or refute a claim for every parameter value in a box.

    Example: derive verify hard-svm "diff(error, delta) < 0" delta=0.5..3.5 mu=1
    """
    from numerics.results.verdicts import verification_layout, verification_text

    with showing_progress():
        result = numerics.verify(
            model, claim, read_assignments(assignments), timeout=timeout, jobs=jobs, scheduler=scheduler
        )
    if certificate is not None and result.certificate is None:
        say("note: an undecided claim has no certificate, so none was written")
    elif certificate is not None:
        result.save_certificate(certificate)
    destination.write_any(lambda: verification_layout([result]), result.to_json, lambda: verification_text(result))
    return options.EXIT_STATUS[result.verdict]


@writing
def check(
    destination: Destination,
    certificate: Annotated[
        str, Argument(metavar="FILE", help="A file that --certificate wrote."), Reads("the certificate")
    ],
    timeout: options.Timeout = None,
) -> int:
    """Check a certificate, without solving anything."""
    from numerics.results.checks import check_layout, check_text

    with showing_progress():
        result = numerics.check(certificate, timeout=timeout)
    destination.write_any(lambda: check_layout(result), result.to_json, lambda: check_text(result))
    return 0 if result.valid else 1


def save_if_proved(result: "numerics.Solution | numerics.Boundaries", path: str | None, otherwise: str) -> None:
    """Write a result's certificate to the `path`, if one is given. If the result has none, say why."""
    if path is None:
        return
    if result.certificate is None:
        say(f"note: no certificate was written, because {otherwise}")
    else:
        result.save_certificate(path)


def require_one_range(name: str, given: dict[str, str]) -> None:
    """Refuse a certificate for boundaries, before any work, unless they are sought along one range."""
    from numerics.results.boundaries import ONE_LINE_ONLY
    from numerics.support.intervals import is_interval
    from numerics.support.values import typed_size

    if not any(map(is_interval, given.values())):
        raise InputError(f"a certificate is about a range; add {name}=LO..HI")
    if any(typed_size(text) > 1 for text in given.values()):
        raise InputError(ONE_LINE_ONLY)


def solve_with_certificate(
    model: str,
    point: dict[str, str],
    digits: int | None,
    free: str | None,
    timeout: float | None,
    path: str,
) -> "numerics.Solution":
    """A certified solution. The proof that each output lies in its printed interval goes to `path`, if one is found."""
    if free is not None:
        raise InputError("a certificate is about given parameters; leave out --for or --certificate")
    began = time.monotonic()
    solution = numerics.solve(model, point, digits, certify=True, timeout=timeout)
    if solution.certificate is not None:  # a Bayes model's solution comes with its proof
        solution.save_certificate(path)
        return solution
    if timeout is not None:
        timeout = max(timeout - (time.monotonic() - began), _LEAST_SECONDS)
    enclosures = {name: ends for name, ends in solution.to_dict()["enclosures"].items() if ends}
    claim = " and ".join(f"{lower} <= {name} <= {upper}" for name, (lower, upper) in enclosures.items())
    try:
        proof = numerics.verify(model, claim, point, timeout=timeout)
    except (InputError, numerics.Undecided) as reason:
        say(f"note: no certificate was written, because {reason}")
        return solution
    if proof.certificate is None:
        say(f"note: no certificate was written, because {proof.message}")
    else:
        proof.save_certificate(path)
    return solution
