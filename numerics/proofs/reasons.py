"""Which part of a claim does not exist, for the message that refutes it."""

from derive.terms.term import Term
from numerics.proofs.sites import Outcome


def missing_part(outcome: Outcome, comparison: Term) -> str:
    """The first output of a comparison that is shown not to exist, or general words if there is none."""
    outputs = outcome.site.model.outputs
    existence = outcome.prepared.equations.existence
    for name in sorted(name.value for name in comparison.symbols if name.value in outputs):
        if outcome.decide(existence.of(outputs[name])) is False:
            return str(name)
    return "a part of the claim"
