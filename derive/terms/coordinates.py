"""Each unknown as a function of a coordinate x on the whole real line, so that no root can lie outside its domain.

The unknowns are those of a model's equations, such as the variance and the intercept in an estimator's fixed-point
equations, and each has an interval as its domain. A step of Newton's method in the unknown itself could leave that
interval, where the equations are undefined. So a positive unknown, for example, is written as exp(x). The solvers and
the proof checker both work in x, and both take the formula from here. An unknown that may be any real number is
origin + scale·x, where the model gives the origin and the scale; `cancel_scale` keeps that change of variable from
costing digits. Formulas here are `Term`s, the plain trees of `derive.terms.term`.
"""

from derive.terms.algebra import add, multiply, simplify
from derive.terms.term import INF, MINUS_INF, MINUS_ONE, ONE, ZERO, Term


def formula_in_coordinate(lower: Term, upper: Term) -> str:
    """The text of a formula in x that maps the real line one-to-one onto the open interval (lower, upper)."""
    if lower is MINUS_INF and upper is INF:
        return "origin + scale*x"
    if lower is MINUS_INF:
        return "upper - exp(x)"
    if upper is INF:
        return "lower + exp(x)"
    # tanh keeps the digits of a small value in the middle, and sigmoid those of one near an end at 0.
    if lower is multiply(MINUS_ONE, upper):
        return "upper*tanh(x)"
    return "lower + (upper - lower)*sigmoid(x)"


def coordinate_of_value(lower: Term, upper: Term) -> str:
    """The text of the inverse of that formula: x in terms of the unknown's `value`."""
    if lower is MINUS_INF and upper is INF:
        return "(value - origin)/scale"
    if lower is MINUS_INF:
        return "log(upper - value)"
    if upper is INF:
        return "log(value - lower)"
    odds = "log((value - lower)/(upper - value))"
    return f"{odds}/2" if lower is multiply(MINUS_ONE, upper) else odds


def _linear_slope(term: Term, name: Term) -> Term | None:
    """The slope of a simplified term that is linear in the symbol; None for any other term."""
    if name not in term.symbols:
        return ZERO
    if term.op in ("symbol", "signed"):
        return ONE
    slopes = []
    constants = []
    for part in term.args:
        if name not in part.symbols:
            constants.append(part)
            continue
        slope = _linear_slope(part, name)
        if slope is None:
            return None
        slopes.append(slope)
    if term.op == "add":
        return add(*slopes)
    if term.op == "multiply" and len(slopes) == 1:
        return multiply(*slopes, *constants)
    return None


def cancel_scale(term: Term, unknown: Term, origin: Term, scaled: Term) -> Term:
    """Put unknown = origin + scaled into the arguments of the normal functions Φ and T(k, a) = E max(0, G + a)^k.

    `scaled` is scale·x. An argument a that is linear in the unknown becomes a(origin) + slope·scaled, and the scale can
    then cancel exactly. For example, with bias = 1 + s·x the argument (1 - bias)/s becomes -x. Otherwise, at s = 1e-9,
    the bias would be rounded first and the division would magnify that error a billion times.
    """

    def rewritten(node: Term) -> Term:
        if node.op not in ("T", "Phi"):
            return node
        *order, argument = node.args  # Φ has no order
        slope = _linear_slope(argument, unknown)
        if slope is None or slope is ZERO:
            return node
        at_origin = simplify(argument, {unknown: origin})
        return node.with_args(*order, add(at_origin, multiply(slope, scaled)))

    return term.rewritten(rewritten)
