"""Random formulas as trees, with their text and a second evaluator. It shares nothing with the package, and no SymPy.

A tree is a tuple of an operation and its arguments, a name, or a Fraction. Values have 260 digits, and one below 1e-230
is taken for an exact 0. That is safe because any other value outside 1e±70 makes the evaluator give up.
"""

import math
import operator
from fractions import Fraction

import mpmath
from scipy import integrate

from helpers.nested_oracle import double_mean, double_text, fit_under_counts

mp = mpmath.mp.clone()
mp.dps = 260
ZERO = mp.mpf(10) ** -230
SMALL = mp.mpf(10) ** -70
STEP = mp.mpf(10) ** -40
STEP_ERROR = 1e-25
MEAN_ERROR = 1e-7
FLOAT_STEP = 1e-3

COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq}


class Undefined(Exception):
    """The formula has no value at the point."""


class Unsure(Exception):
    """The oracle cannot be sure of the value, so it judges nothing."""


def needing(condition):
    """True where the condition holds. Elsewhere the formula is undefined."""
    if not condition:
        raise Undefined
    return True


def power(base, exponent):
    is_whole = abs(exponent - mp.nint(exponent)) < ZERO
    needing((base >= 0 or is_whole) and (base != 0 or exponent >= 0))
    return base ** (int(mp.nint(exponent)) if is_whole else exponent)


def gamma(x):
    return needing(x > 0 or abs(x - mp.nint(x)) > ZERO) and mp.gamma(x)


def huber(x, k):
    if abs(x) - k <= ZERO:
        return x * x / 2
    return k * (abs(x) - k / 2)


SMOOTH = {
    **{name: getattr(mp, name) for name in ("exp", "sin", "cos", "atan", "tanh", "sinh", "cosh", "sech", "sinc")},
    "erf": mp.erf,
    "erfc": mp.erfc,
    "Phi": mp.ncdf,
    "phi": mp.npdf,
    "sigmoid": lambda x: 1 / (1 + mp.exp(-x)),
    "softplus": lambda x: mp.log(1 + mp.exp(x)),
    "T1": lambda x: x * mp.ncdf(x) + mp.npdf(x),
    "T2": lambda x: (1 + x * x) * mp.ncdf(x) + x * mp.npdf(x),
}
GAUSSIAN = ("erf", "erfc", "Phi", "phi", "T1", "T2")
ROUGH = {
    "abs": abs,
    "sign": lambda x: mp.mpf(mp.sign(x)),
    "step": lambda x: mp.mpf(int(x > 0)),
    "sqrt": lambda x: needing(x >= 0) and mp.sqrt(x),
    "log": lambda x: needing(x > 0) and mp.log(x),
    "tan": lambda x: needing(abs(mp.cos(x)) > ZERO) and mp.tan(x),
    "Gamma": gamma,
}
BINARY = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda x, y: needing(y != 0) and x / y,
    "^": power,
    "max": max,
    "min": min,
    "huber": huber,
}

# What is averaged, as text and in floats, where X is slope·G + shift. Each has its kinks at X = 0 and X = 1.
AVERAGED = {
    "max(0, X)^2": lambda x: max(0, x) ** 2,
    "abs(X)": abs,
    "step(X)": lambda x: float(x > 0),
    "step(abs(X))": lambda x: float(x != 0),
    "X^3 - X": lambda x: x**3 - x,
    "piecewise(X, 0 <= X <= 1, 2)": lambda x: x if 0 <= x <= 1 else 2,
    "Phi(X)": lambda x: math.erfc(-x / math.sqrt(2)) / 2,
    "sigmoid(X)": lambda x: (1 + math.tanh(x / 2)) / 2,
    "log(1 + X^2)": lambda x: math.log1p(x * x),
    "sqrt(X)^2": lambda x: needing(x >= 0) and x,
    "exp(log(X))": lambda x: needing(x > 0) and x,
    "1/X^2": lambda x: needing(x != 0) and x**-2,
}
ONLY_IF_CONSTANT = ("sqrt(X)^2", "exp(log(X))", "1/X^2")


def text(tree):
    """The tree as a formula that the engine reads."""
    if isinstance(tree, str):
        return tree
    if not isinstance(tree, tuple):
        return f"({tree})"
    op, *parts = tree
    if op == "mean":
        averaged, slope, shift = parts
        argument = f"({text(slope)}*G + {text(shift)})"
        return f"E[{averaged.replace('X', argument)}]"
    if op == "double":
        return double_text(*map(text, parts))
    if op == "if":
        sign, left, right, chosen, otherwise = map(text, parts)
        return f"piecewise({chosen}, {left} {sign} {right}, {otherwise})"
    if op in "+-*/^":
        return f"({op.join(map(text, parts))})"
    return f"{op}({', '.join(map(text, parts))})"


def checked(x):
    """The value, with one that is next to zero made exactly 0. A value of an extreme size is not trusted."""
    if abs(x) < ZERO:
        return mp.zero
    if not SMALL < abs(x) < 1 / SMALL:
        raise Unsure
    return x


class Evaluator:
    """Evaluates trees at a point.

    `defined` has the trees of outputs and unknowns. `error` is how far the least accurate step may be out.
    """

    def __init__(self, point, defined):
        self.point = point
        self.defined = defined
        self.error = 0

    def __call__(self, tree):
        """The value of a tree. It raises `Undefined` or `Unsure` where it gives none."""
        if isinstance(tree, Fraction):
            return mp.mpf(tree.numerator) / tree.denominator
        if isinstance(tree, str):
            return self._named(tree)
        op, *parts = tree
        if op in ("if", "mean", "double", "fit", "diff", "root"):
            return getattr(self, "_" + op)(*parts)
        values = list(map(self, parts))
        largest_argument = 12 if op in GAUSSIAN else 150
        if op not in "+-*/" and max(map(abs, values)) > largest_argument:
            raise Unsure
        if self.error and op not in ("+", "-", "*", "abs"):
            raise Unsure
        value = (SMOOTH | ROUGH | BINARY)[op](*values)
        if value != 0 and abs(value) < ZERO and op not in ("+", "-", "sin", "cos", "tan", "sinc", "log", "huber"):
            raise Unsure
        return checked(value)

    def holds(self, sign, left, right):
        """Whether the comparison of two trees is true."""
        gap = checked(self(left) - self(right))
        if abs(gap) < self.error:
            raise Unsure
        return COMPARE[sign](gap, 0)

    def _named(self, name):
        if name == "pi":
            return +mp.pi
        if name in self.defined:
            return self(self.defined[name])
        return self.point[name]

    def _if(self, sign, left, right, chosen, otherwise):
        return self(chosen if self.holds(sign, left, right) else otherwise)

    def _root(self, kind, right):
        """The only root of one of `EQUATIONS`."""
        return checked(EQUATIONS[kind](self(right)))

    def _mean(self, kind, slope, shift):
        """The mean of one of `AVERAGED` at slope·G + shift, in floats."""
        slope = abs(self(slope))
        shift = self(shift)
        function = AVERAGED[kind]
        if slope != 0 and kind in ONLY_IF_CONSTANT:
            raise Undefined
        if any(0 < abs(x) < 1e-3 or abs(x) > 50 for x in (slope, shift, checked(shift - 1))):
            raise Unsure
        slope = float(slope)
        shift = float(shift)
        kinks = [(x - shift) / slope for x in (0, 1) if slope]
        breaks = [z for z in kinks if abs(z) < 12] + [0]

        def integrand(z):
            return function(slope * z + shift) * math.exp(-z * z / 2)

        integral, error = integrate.quad(integrand, -12, 12, points=breaks)
        self.error = max(self.error, MEAN_ERROR * (1 + abs(integral)) + 100 * error)
        return mp.mpf(integral / math.sqrt(2 * math.pi))

    def _double(self, nesting, outer, inner, *coefficients):
        return self._in_floats(double_mean, (nesting, outer, inner), coefficients)

    def _fit(self, loss, *parameters):
        return self._in_floats(fit_under_counts, (loss,), parameters)

    def _in_floats(self, function, names, trees):
        value, error = function(*names, *(float(self(tree)) for tree in trees))
        self.error = max(self.error, error)
        return mp.mpf(value)

    def _diff_in_floats(self, tree, name):
        """The derivative of a value that is known only in floats, by central differences of two widths."""
        values = {}
        for k in (-2, -1, 0, 1, 2):
            moved = Evaluator({**self.point, name: self.point[name] + k * FLOAT_STEP}, self.defined)
            values[k] = moved(tree)
            self.error = max(self.error, moved.error)
        if abs(values[1] - 2 * values[0] + values[-1]) > 100 * FLOAT_STEP**2:  # there may be a kink
            raise Unsure
        narrow, wide = ((values[k] - values[-k]) / (2 * k * FLOAT_STEP) for k in (1, 2))
        self.error = self.error / FLOAT_STEP + 2 * abs(narrow - wide)
        return narrow

    def _diff(self, tree, name):
        """The derivative by differences: from both sides, or from the right at c = 0, the end of its domain."""
        middle = self(tree)
        if self.error and self.defined.get(tree, ("",))[0] in ("double", "fit"):
            return self._diff_in_floats(tree, name)
        slopes = []
        is_at_the_end = name == "c" and self.point[name] == 0
        steps = [STEP] if is_at_the_end else [STEP, -STEP]
        for step in steps:
            moved = Evaluator({**self.point, name: self.point[name] + step}, self.defined)
            slopes.append((moved(tree) - middle) / step)
        if self.error or 1e-30 < abs(slopes[0] - slopes[-1]) < 1e-10 or 1e8 < abs(slopes[0]) < 1e15:
            raise Unsure
        needing(abs(slopes[0] - slopes[-1]) < 1e-20 and abs(slopes[0]) < 1e10)
        self.error = STEP_ERROR + 1e-15 * (abs(slopes[0]) < 1e-15)
        return slopes[0]


EQUATIONS = {
    "x^3 + x": lambda y: 2 / mp.sqrt(3) * mp.sinh(mp.asinh(y * mp.sqrt(27) / 2) / 3),
    "sinh(x)": mp.asinh,
    "2*x + abs(x)": lambda y: y / 3 if y > 0 else y,
    "sqrt(x)^2": lambda y: needing(y >= 0) and y,
    "exp(log(x))": lambda y: needing(y > 0) and y,
    "x^2/x": lambda y: needing(y != 0) and y,
}
"""The left sides of equations in x, and their inverses."""
