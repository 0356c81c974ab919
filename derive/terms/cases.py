"""An exact test of whether a formula with kinks or jumps is 0, by cases.

A *switch* is an operation that picks a formula by the sign of its *gap*: abs(u), sign(u), step(u) and a comparison have
the gap u, and max(u, v) and min(u, v) have the gap u - v. The formula is 0 if it is so when a gap is positive, when it
is negative, and when it is 0. In each case, the switches with that gap become plain formulas.

For example, sign(x)·|x| - x becomes 1·x - x, then (-1)·(-x) - x, and then 0·0 - 0.

A derivative or an integral is left whole, since its value depends on other points than the one in question.
"""

from collections.abc import Iterator
from functools import lru_cache

from derive.terms.algebra import Simplifier, multiply, parts, split, subtract
from derive.terms.identities import is_zero
from derive.terms.signs import signs
from derive.terms.term import FALSE, MINUS_ONE, TRUE, Term, number

_WHOLE = ("diff", "integral")
_MOST_SIZE = 300
_MOST_GAPS = 3
"""The most gaps that are split in turn. This and the most nodes of a formula only limit the effort."""


@lru_cache(maxsize=4096)
def is_zero_by_cases(term: Term, gaps: int = _MOST_GAPS) -> bool:
    """Whether a simplified term is shown to be 0 wherever it exists and is finite."""
    if is_zero(term):
        return True
    if not gaps or term.size > _MOST_SIZE or term.find("inf", "random"):
        return False
    switches = dict(_switches(term))
    if not switches:
        return False
    gap = min(switches.values(), key=lambda each: (each.size, each.key))
    whole = {node: node for node in term.find(*_WHOLE)}
    for sign in sorted(signs(gap)):
        settled = {node: _branch(node, sign) for node, own in switches.items() if own is gap}
        settled |= {node: _branch(node, -sign) for node, own in switches.items() if own is multiply(MINUS_ONE, gap)}
        case = Simplifier(whole | settled)(term)
        if sign == 0:
            case = Simplifier(whole | _solved(gap))(case)
        if not is_zero_by_cases(case, gaps - 1):
            return False
    return True


def _switches(term: Term) -> Iterator[tuple[Term, Term]]:
    """Each switch that is in no derivative or integral, with its gap."""
    if term.op in _WHOLE:
        return
    if term.op in ("abs", "sign", "step", "holds"):
        yield term, term.args[0]
    if term.op in ("max", "min") and len(term.args) == 2:
        yield term, subtract(*term.args)
    for argument in term.args:
        yield from _switches(argument)


def _branch(switch: Term, sign: int) -> Term:
    """What a switch equals where its gap has this sign."""
    match switch.op:
        case "abs":
            return multiply(number(sign), *switch.args)
        case "sign":
            return number(sign)
        case "step":
            return number(max(sign, 0))
        case "holds":
            return TRUE if sign in switch.value else FALSE
    first, second = switch.args
    is_first_greater = sign > 0
    return first if is_first_greater == (switch.op == "max") else second


def _solved(gap: Term) -> dict[Term, Term]:
    """What the last summand of a gap equals, without its weight, where the gap is 0."""
    weight, rest = split(parts("add", gap)[-1])
    if not rest.symbols:
        return {}
    return {rest: subtract(rest, multiply(number(1 / weight), gap))}
