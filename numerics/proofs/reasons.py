"""Naming the part of a claim that does not exist, for the message that refutes the claim.

A comparison counts as false where one of its sides is undefined, as with a division by zero. When `judge` finds that on
a box of parameter values, it calls `missing_part` to tell the user which output is to blame. The `Outcome` holds the
enclosed root on that box, and can decide conditions there. Only the wording depends on this file, never a verdict.
"""

from derive.terms.term import Term, symbol
from numerics.proofs.missing import is_missing
from numerics.proofs.sites import Outcome


def missing_part(outcome: Outcome, comparison: Term) -> str:
    """The first output in a comparison that is shown not to exist, or "a part of the claim" if none is."""
    outputs = outcome.site.model.outputs
    existence = outcome.prepared.equations.existence
    for name in sorted(name.value for name in comparison.symbols if name.value in outputs):
        if outcome.decide(existence.of(outputs[name])) is False or is_missing(outcome, symbol(name)):
            return str(name)
    return "a part of the claim"
