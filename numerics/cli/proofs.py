"""The `verify` and `check` commands."""

from typing import Annotated

from typer import Argument, Option

import numerics
from numerics.cli import options
from numerics.cli.progress import showing_progress

_EXIT_STATUS = {"proved": 0, "refuted": 1, "undecided": 3}


def verify(
    model: options.ModelName,
    claim: Annotated[
        str, Argument(metavar='"CLAIM"', help="Comparisons of outputs, parameters and diff(output, parameter).")
    ],
    assignments: Annotated[
        list[str] | None, Argument(metavar="NAME=VALUE|NAME=LO..HI...", help="The point or the box.")
    ] = None,
    certificate: Annotated[str | None, Option(metavar="FILE", help="Save the proof or the counterexample.")] = None,
    timeout: Annotated[
        float | None, Option(metavar="S", help="Give up as undecided after this many seconds: 120.")
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    format: options.Format = None,
    output: options.Output = None,
) -> int:
    """Prove or refute a claim for every parameter value in a box.

    Example: derive verify hard-svm "diff(error, delta) < 0" delta=0.5..3.5 mu=1
    """
    from numerics.cli.console import Destination, read_assignments, say
    from numerics.report.claims import verification_sheet, verification_text
    from numerics.report.files import check_writable

    destination = Destination.of(as_json, format, output)
    if certificate is not None:
        check_writable(certificate)
        destination.refuse_same(certificate)
    with showing_progress():
        result = numerics.verify(
            model, claim, read_assignments(assignments), timeout=timeout, jobs=jobs, scheduler=scheduler
        )
    if certificate is not None and result.certificate is None:
        say("note: an undecided claim has no certificate, so none was written")
    elif certificate is not None:
        result.save_certificate(certificate)
    destination.write_any(result.to_json, lambda: verification_text(result), lambda: verification_sheet([result]))
    return _EXIT_STATUS[result.verdict]


def check(
    certificate: Annotated[str, Argument(metavar="FILE", help="A file from verify --certificate.")],
    as_json: options.Json = False,
    format: options.Format = None,
    output: options.Output = None,
) -> int:
    """Check a certificate, without solving anything."""
    from numerics.cli.console import Destination
    from numerics.report.claims import check_sheet, check_text

    destination = Destination.of(as_json, format, output)
    destination.refuse_same(certificate)
    with showing_progress():
        result = numerics.check(certificate)
    destination.write_any(result.to_json, lambda: check_text(result), lambda: check_sheet(result))
    return 0 if result.valid else 1
