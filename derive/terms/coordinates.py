"""Each unknown as a function of a coordinate x on the whole real line, so that no root can lie outside its domain."""

from derive.terms.algebra import add, multiply, simplify
from derive.terms.term import INF, MINUS_INF, MINUS_ONE, ONE, ZERO, Term


def formula_in_coordinate(lower: Term, upper: Term) -> str:
    """A bijection onto the interior of a domain with these simplified ends."""
    if lower is MINUS_INF:
        return "origin + scale*x" if upper is INF else "upper - exp(x)"
    if upper is INF:
        return "lower + exp(x)"
    # tanh keeps the digits of a small value in the middle, and sigmoid those of one near an end at 0.
    return "upper*tanh(x)" if lower is multiply(MINUS_ONE, upper) else "lower + (upper - lower)*sigmoid(x)"


def _slope(term: Term, name: Term) -> Term | None:
    """Of a simplified term that is linear in the symbol; None for any other."""
    if name not in term.symbols or term.op in ("symbol", "signed"):
        return ONE if name in term.symbols else ZERO
    slopes = [slope for part in term.args if name in part.symbols and (slope := _slope(part, name))]
    others = [part for part in term.args if name not in part.symbols]
    if len(slopes) + len(others) < len(term.args):
        return None
    if term.op == "add":
        return add(*slopes)
    return multiply(*slopes, *others) if (term.op, len(slopes)) == ("multiply", 1) else None


def cancel_scale(term: Term, unknown: Term, origin: Term, scaled: Term) -> Term:
    """With the Gaussian moments' arguments at unknown = origin + scaled, written so that the scale cancels exactly.

    Otherwise (1 - bias)/q0 would first round a bias of 1 + 1e-9 and then magnify the rounding.
    """

    def rewritten(node: Term) -> Term:
        if node.op not in ("T", "Phi") or (slope := _slope(node.args[-1], unknown)) in (None, ZERO):
            return node
        return node.with_args(
            *node.args[:-1], add(simplify(node.args[-1], {unknown: origin}), multiply(slope or ZERO, scaled))
        )

    return term.rewritten(rewritten)
