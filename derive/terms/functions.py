"""The table of elementary functions: each f of one real variable x, with all that the rest of the code knows about it.

The parser, the exact algebra, the rules for signs, the SymPy functions and the compiler all read this table. `phi` and
`Phi` are the standard normal density and distribution function, `step` is 1 for x > 0 and otherwise 0, and `sinc` is
sin(x)/x. `hazard` is the hazard rate of the normal law.
"""

from typing import NamedTuple

from derive.terms.shapes import HILL, RAMP, RISING, WAVE, Shape


class Function(NamedTuple):
    """One row of the table. Its formulas are text in x for `derive.terms.parser`, and are empty where there is none.

    Attributes:
        slope: The derivative f'(x).
        opposite: f(-x), written with f(x).
        values: The values or limits at -inf, 0 and inf.
        signs: The signs that f can take, among "-", "0" and "+"; or "same" if f(x) has the sign of x.
        shape: Hints about the graph, for quadrature and for estimates of rounding.
        bounds: A lower and an upper bound of f.
        domain: The condition for f(x) to exist; empty if it always does.
        definition: f in other functions, for a kind of number (NumPy's, mpmath's or Arb's) that lacks f itself.
    """

    slope: str = ""
    opposite: str = ""
    values: tuple[str, str, str] = ("", "", "")
    signs: str = "-0+"
    shape: Shape = Shape(0)
    bounds: tuple[str, str] | None = None
    domain: str = ""
    definition: str = ""


# The usual bounds.
_SHARE = ("0", "1")
_UNIT = ("-1", "1")

FUNCTIONS = {
    "exp": Function("exp(x)", "", ("0", "1", "inf"), "+", RISING),
    "expm1": Function("exp(x)", "", ("-1", "0", "inf"), "same", RISING, definition="exp(x) - 1"),
    "log": Function("1/x", "", ("", "", "inf"), shape=Shape.MONOTONE, domain="x > 0"),
    "abs": Function("sign(x)", "abs(x)", ("inf", "0", "inf"), "0+"),
    "sign": Function("", "-sign(x)", ("-1", "0", "1"), "same"),
    "step": Function("", "", ("0", "0", "1"), "0+", bounds=_SHARE),
    "sin": Function("cos(x)", "-sin(x)", ("", "0", ""), shape=WAVE, bounds=_UNIT),
    "cos": Function("-sin(x)", "cos(x)", ("", "1", ""), shape=WAVE, bounds=_UNIT),
    "tan": Function("1 + tan(x)^2", "-tan(x)", ("", "0", ""), shape=Shape.WAVY, domain="|cos(x)| > 0"),
    "atan": Function("1/(1 + x^2)", "-atan(x)", ("-pi/2", "0", "pi/2"), "same", RISING, ("-pi/2", "pi/2")),
    "asin": Function("1/sqrt(1 - x^2)", "-asin(x)", ("", "0", ""), "same", domain="-1 <= x <= 1"),
    "sinc": Function("", "sinc(x)", ("0", "1", "0"), shape=HILL | WAVE),
    "sinh": Function("cosh(x)", "-sinh(x)", ("-inf", "0", "inf"), "same", Shape.MONOTONE),
    "cosh": Function("sinh(x)", "cosh(x)", ("inf", "1", "inf"), "+", HILL),
    "tanh": Function("1 - tanh(x)^2", "-tanh(x)", ("-1", "0", "1"), "same", RISING, _UNIT),
    "erf": Function("2*exp(-x^2)/sqrt(pi)", "-erf(x)", ("-1", "0", "1"), "same", RAMP, _UNIT),
    "erfc": Function("-2*exp(-x^2)/sqrt(pi)", "2 - erfc(x)", ("2", "1", "0"), "+", RAMP, ("0", "2")),
    "gamma": Function("", "", ("", "", "inf"), shape=WAVE, domain="max(x, |sin(pi*x)|) > 0"),
    "phi": Function("-x*phi(x)", "phi(x)", ("0", "1/sqrt(2*pi)", "0"), "+", HILL | Shape.SETTLING, _SHARE,
                    definition="exp(-x^2/2)/sqrt(2*pi)"),
    "Phi": Function("phi(x)", "1 - Phi(x)", ("0", "1/2", "1"), "+", RAMP, _SHARE, definition="erfc(-x/sqrt(2))/2"),
    "sigmoid": Function("sigmoid(x)*sigmoid(-x)", "1 - sigmoid(x)", ("0", "1/2", "1"), "+", RAMP, _SHARE,
                        definition="1/(1 + exp(-x))"),
    "softplus": Function("sigmoid(x)", "softplus(x) - x", ("0", "log(2)", "inf"), "+", RAMP,
                         definition="log(1 + exp(x))"),
    "hazard": Function("hazard(x)*(hazard(x) - x)", signs="+", shape=RISING, definition="phi(x)/Phi(-x)"),
    "floor": Function(),
}  # fmt: skip

ABBREVIATIONS = {
    "sqrt": "x^0.5",
    "ln": "log(x)",
    "Abs": "abs(x)",
    "huber": "piecewise(x^2/2, |x| <= y, y*(|x| - y/2))",
    "Beta": "Gamma(x)*Gamma(y)/Gamma(x + y)",
}
"""Further names that can be typed. The parser writes each out as its formula in the arguments x and y."""

JUMPS = ("step", "sign", "floor")
"""The functions that are discontinuous."""
