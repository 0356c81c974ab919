"""A proof that a formula does not exist at a point, where the conditions for it to exist are only sufficient.

A claim is false where one of its sides does not exist. `derive.terms.existence` gives the conditions for it to exist.
Those of a derivative or a mean can only be proved: a mean's closed form may fail where the mean itself does not. So
here the formula is read as it was typed, and is *missing* if a part that it cannot do without is missing.

- diff(q, p) needs q, so diff(log(a), a) is missing at a = -1.
- A mean needs each part of its body that is not random, and is also missing if `derive.terms.divergence` finds a hole
  or a pole. E[sqrt(a·G)] is missing at a = 1.
- `piecewise` needs its test, and the value that it takes. Any other operation needs all its arguments.

An `Outcome` has the enclosed root at the point, and decides conditions there.
"""

from functools import cache

from derive.terms.divergence import has_no_mean
from derive.terms.term import Term, symbol
from numerics.proofs.sites import Outcome

_OPAQUE = ("integral", "finite", "smooth")
"""The operations whose arguments come from the derivation, and not from the user."""


def is_missing(outcome: Outcome, formula: Term) -> bool:
    """Whether a formula, in the outputs and parameters is shown not to exist. The outcome's cell must be a point."""
    point = dict(outcome.site.fixed)
    if point.keys() != outcome.site.box.keys():
        return False
    equations = outcome.prepared.equations

    def exists(term: Term) -> bool | None:
        return None if _is_random(term) else outcome.exists(equations.existence.of(term))

    @cache
    def lacks(term: Term) -> bool:
        if term.op in _OPAQUE:
            return False
        if not _is_random(term) and not term.find("diff", "given"):
            return exists(term) is False
        if term.op == "if":
            test, chosen, otherwise = term.args
            is_chosen = outcome.decide(equations.simplify(test)) if exists(test) else None
            return lacks(test) or (is_chosen is not None and lacks(chosen if is_chosen else otherwise))
        if _is_mean(term) and has_no_mean(term.args[1].replaced(point)):
            return True
        if term.op == "given":  # only its first source is as the user typed it
            return any(map(lacks, term.args[1:2]))
        if term.op == "multiply" and any(part.op == "step" and _is_random(part) for part in term.args):
            return False  # inside a mean, step(x)·y does not need y where x ≤ 0
        return any(map(lacks, term.args))

    outputs = {symbol(name): term for name, term in outcome.site.model.outputs.items()}
    return lacks(formula.replaced({name: term for name, term in outputs.items() if name not in point}))


def _is_random(term: Term) -> bool:
    """Whether a term has a random quantity that no mean inside it averages over."""
    if term.op == "given":
        return _is_random(term.args[0])
    return term.op == "random" or (
        any(name.op == "random" for name in term.symbols) and any(map(_is_random, term.args))
    )


def _is_mean(term: Term) -> bool:
    """Whether a term is given(value, body, condition, ...) with conditions that some means be finite."""
    if term.op != "given" or _is_random(term):
        return False
    return any(condition.find("finite") for condition in term.args[2:])
