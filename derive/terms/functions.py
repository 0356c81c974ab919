"""The functions of one real variable x, with the facts about them that algebra and calculus use."""

from typing import NamedTuple


class Function(NamedTuple):
    """Formulas are text in the grammar, and are empty where there is none to give.

    `slope` is the derivative, `opposite` is f(-x), and `values` are those at -inf, 0 and inf. `signs` are those that
    the function can take; "same" means that of x. `domain` is where it exists.
    """

    slope: str = ""
    opposite: str = ""
    values: tuple[str, str, str] = ("", "", "")
    signs: str = "-0+"
    domain: str = ""


FUNCTIONS = {
    "exp": Function("exp(x)", "", ("0", "1", "inf"), "+"),
    "log": Function("1/x", "", ("", "", "inf"), domain="x > 0"),
    "abs": Function("sign(x)", "abs(x)", ("inf", "0", "inf"), "0+"),
    "sign": Function("", "-sign(x)", ("-1", "0", "1"), "same"),
    "step": Function("", "", ("0", "0", "1"), "0+"),
    "sin": Function("cos(x)", "-sin(x)", ("", "0", "")),
    "cos": Function("-sin(x)", "cos(x)", ("", "1", "")),
    "tan": Function("1 + tan(x)^2", "-tan(x)", ("", "0", ""), domain="|cos(x)| > 0"),
    "atan": Function("1/(1 + x^2)", "-atan(x)", ("-pi/2", "0", "pi/2"), "same"),
    "asin": Function("1/sqrt(1 - x^2)", "-asin(x)", ("", "0", ""), "same", "-1 <= x <= 1"),
    "sinc": Function("", "sinc(x)", ("0", "1", "0")),
    "sinh": Function("cosh(x)", "-sinh(x)", ("-inf", "0", "inf"), "same"),
    "cosh": Function("sinh(x)", "cosh(x)", ("inf", "1", "inf"), "+"),
    "tanh": Function("1 - tanh(x)^2", "-tanh(x)", ("-1", "0", "1"), "same"),
    "erf": Function("2*exp(-x^2)/sqrt(pi)", "-erf(x)", ("-1", "0", "1"), "same"),
    "erfc": Function("-2*exp(-x^2)/sqrt(pi)", "2 - erfc(x)", ("2", "1", "0"), "+"),
    "gamma": Function("", "", ("", "", "inf"), domain="max(x, |sin(pi*x)|) > 0"),
    "phi": Function("-x*phi(x)", "phi(x)", ("0", "1/sqrt(2*pi)", "0"), "+"),
    "Phi": Function("phi(x)", "1 - Phi(x)", ("0", "1/2", "1"), "+"),
    "sigmoid": Function("sigmoid(x)*sigmoid(-x)", "1 - sigmoid(x)", ("0", "1/2", "1"), "+"),
    "softplus": Function("sigmoid(x)", "softplus(x) - x", ("0", "log(2)", "inf"), "+"),
    "floor": Function(),
}

ABBREVIATIONS = {
    "sqrt": "x^0.5",
    "ln": "log(x)",
    "Abs": "abs(x)",
    "huber": "piecewise(x^2/2, |x| <= y, y*(|x| - y/2))",
    "Beta": "Gamma(x)*Gamma(y)/Gamma(x + y)",
}
"""What can be typed for a formula in x, or in x and y."""

JUMPS = ("step", "sign", "floor")
