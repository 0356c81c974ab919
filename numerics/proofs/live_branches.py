"""Formulas without the branches that are not taken on a cell, which is a box of parameter values.

A *switch* changes from one formula to another where some *gap* passes through 0. The gap of abs(g), sign(g), step(g)
and of the test g > 0 in a piecewise formula is g. That of max(a, b) or min(a, b) is a - b.

Suppose that a gap is continuous, and is positive on the whole cell, or negative: it has a *side*. It then keeps that
side near each point of the cell. So the switch can be replaced by its live branch, and neither the formula's value nor
any of its derivatives changes there. For example, on x in 2..3 the gap 1 - x is negative, and max(0, 1 - x)^(5/2)
becomes 0. Its derivative is then plainly 0, while the chain rule would divide by √0.

Like any simplification, this may give a formula a value where it had none: step(1 - x)·log(1 - x) also becomes 0. The
condition for a formula to exist is read off the formula as it was typed, so that one still does not exist.

A gap may itself have no value, in a branch that is not taken, and its ball then means nothing. Once its own switches
are replaced, it may turn into another switch's gap, which has a value and the opposite sign. So a side must be shown
for the gap in that final form.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import combinations

from flint import arb

from derive.terms.algebra import Simplifier, apply, holds, multiply, subtract
from derive.terms.identities import is_continuous
from derive.terms.term import FALSE, MINUS_ONE, TRUE, ZERO, Term, number

Sides = frozenset[tuple[Term, int]]
"""Some gaps, each with its sign, which is -1 or 1."""

_MOST_COMPARED = 8
"""A max or a min with more arguments is left as it is. This only limits the effort."""


def _pairs(extremum: Term) -> list[tuple[Term, Term]]:
    return list(combinations(extremum.args, 2)) if len(extremum.args) <= _MOST_COMPARED else []


def gaps_in(terms: Iterable[Term]) -> list[Term]:
    """The gaps of the switches in some simplified terms, except those that change under a mean or an integral."""
    gaps = []
    for switch in Term("add", *terms).find("if", "abs", "sign", "step", "max", "min", "power"):
        if switch.op == "power":  # its base may become 0, and 0^g switches with g
            base, exponent = switch.args
            gaps += [exponent] if exponent.symbols and gaps_in([base]) else []
        elif switch.op == "if":
            gaps += [test.args[0] for test in switch.args[0].find("holds")]
        elif switch.op in ("max", "min"):
            gaps += [subtract(a, b) for a, b in _pairs(switch)]
        else:
            gaps += switch.args
    return [gap for gap in dict.fromkeys(gaps) if not gap.find("variable", "random", "diff", "inf")]


def sides_of(balls: Mapping[Term, arb]) -> Sides:
    """The sides of those gaps whose balls show one."""
    return frozenset((gap, side) for gap, ball in balls.items() for side in (-1, 1) if ball * side > 0)


class OnLiveBranches(Simplifier):
    """A simplifier that also replaces each switch whose gap has a side by its live branch.

    It does so from the leaves up, before any rule sees the switch. A rule may rely on the condition for its operation
    to exist, and that condition is made from these same arguments. `plain` gives the symbols their values.

    Attributes:
        assumptions: The comparisons on which the replacements rely. Each must hold wherever its gap has a value.
    """

    def __init__(self, plain: Simplifier, sides: Sides) -> None:
        self._plain = plain
        self._sides: dict[Term, int] = {}
        self.assumptions: list[Term] = []
        self._simplified = cache(self._simplify)
        self._live = cache(self._live_branch)
        for gap, side in sorted(sides, key=lambda pair: (len(gaps_in(pair[:1])), pair[0].key)):  # inner switches first
            if is_continuous(self(gap)):
                self._sides |= {self(gap): side, multiply(MINUS_ONE, self(gap)): -side}
                self.assumptions.append(holds(self(gap), frozenset([side])))

    def __call__(self, term: Term) -> Term:
        return self._simplified(term)

    def _simplify(self, term: Term) -> Term:
        if not term.args:
            return self._plain(term)
        return self._live(apply(term, list(map(self, term.args))))

    def _live_branch(self, term: Term) -> Term:
        arguments = term.args
        side = self._sides.get(arguments[0]) if arguments else None
        match term.op:
            case "holds" if side:
                return TRUE if side in term.value else FALSE
            case "abs" if side:
                return multiply(number(side), self._live(*arguments))
            case "sign" if side:
                return number(side)
            case "step" if side:
                return number(max(side, 0))
            case "power" if arguments[0] is ZERO and self._sides.get(arguments[1]) == 1:
                return ZERO
            case "max" | "min":
                wanted = 1 if term.op == "max" else -1
                beaten = set()
                for a, b in _pairs(term):
                    if side := self._sides.get(subtract(a, b)):
                        beaten.add(b if side == wanted else a)
                arguments = tuple(argument for argument in arguments if argument not in beaten)
        return apply(term, list(map(self._live, arguments)))
