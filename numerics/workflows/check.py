"""`check`: confirm the verdict of a certificate, which is the saved record of a proof or a refutation.

The claim is about a model's outputs over a range of its parameters, such as error < 1/5 for mu in 1..2. A certificate
holds the model's equations, the claim, and boxes of parameter values with an approximate root on each. Checking proves
again, by interval arithmetic, that a true root lies near each and that the claim holds or fails there. It neither
derives nor searches, so a reader can confirm a result without trusting the search that found it. The tests themselves
are in `numerics.proofs`.
"""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from numerics.claims.certificates import checked, load_certificate
from numerics.results.checks import Check
from numerics.results.giving_up import whole_within
from numerics.results.saving import Certified
from numerics.support.workers import shielded


@shielded
def check(certificate: str | PathLike[str] | Mapping[str, Any] | Certified, *, timeout: float | None = None) -> Check:
    """Check a certificate again, without solving anything.

    Args:
        certificate: The path of a certificate, its JSON object, or a result of `verify`, `optimize` or `boundary`.
        timeout: Seconds after which to give up as undecided.

    Returns:
        A `Check`, which is true only if the certificate establishes its verdict. It lists all that the proof assumes.

    Raises:
        InputError: The file cannot be read, is no certificate, or is of a later format.
        Undecided: The time ran out.

    >>> from numerics import verify
    >>> check(verify("bayes-error", "error < 1/5", {"mu": "1..2"})).valid
    True
    """
    with whole_within(timeout):
        return checked(load_certificate(certificate))
