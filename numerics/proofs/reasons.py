"""Which part of a claim does not exist, for the message that refutes it."""

from derive.terms.term import Term
from numerics.proofs.sites import Outcome


def missing_part(outcome: Outcome, comparison: Term) -> str:
    outputs, existence = outcome.site.model.outputs, outcome.prepared.equations.existence
    named = sorted(name.value for name in comparison.symbols if name.value in outputs)
    return next((name for name in named if outcome.decide(existence.of(outputs[name])) is False), "a part of the claim")
