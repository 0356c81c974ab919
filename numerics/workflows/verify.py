"""`verify`: prove or refute a claim, such as "error < 1/4", for every parameter value in a box (a range for each).

`numerics.claims` searches for a proof by cutting the box into smaller ones, until interval arithmetic settles the claim
on each. The checker in `numerics.proofs` then gives the verdict. The proof is returned as a certificate, a record that
`check` can confirm later with no search.
"""

from derive.model import Model
from numerics.claims.verdicts import require_a_usual_cost, verdict_on
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import require
from numerics.pieces.posing import posed
from numerics.results.verdicts import Verification
from numerics.support.arguments import Parameters, bind
from numerics.support.intervals import read_interval
from numerics.support.workers import running, shielded

DEFAULT_TIMEOUT = 120.0


@shielded
def verify(
    model: Model | str,
    claim: str,
    parameters: Parameters,
    *,
    timeout: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Verification:
    """Prove or refute a claim at a point, or for every parameter value in a box.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        claim: Comparisons of outputs, parameters and `diff(output, parameter)`.
        parameters: By name: a value, an `Interval`, or the text "lo..hi".
        timeout: Seconds after which the verdict is undecided: 120 by default.
        jobs: How many processes share the work.
        scheduler: The address of a Dask scheduler, whose workers share it instead.

    Returns:
        A `Verification`, which is true only if the claim is proved. A refuted one has a `counterexample`, and either
        has a `certificate` that has passed the checker.

    Raises:
        InputError: The claim cannot be read, or a name or a value is not usable.
        Undecided: The time ran out before the model was derived.

    >>> verify("soft-svm", "error < 1/4", {"delta": "2..4", "mu": 1, "tau": 1}).verdict
    <Verdict.PROVED: 'proved'>
    """
    with running(DEFAULT_TIMEOUT if timeout is None else timeout, jobs, scheduler):
        model, parameters = posed(model, parameters)
        require(model, Ability.CLAIMS)
        box = bind(model, parameters, read_interval)
        if timeout is None:
            require_a_usual_cost(model, box)
        return verdict_on(model, claim, box)
