"""The letters and the notation of a theorem.

A derivation is written for the engine, with `step(|w|)` for an indicator and T(2, a) for a truncated moment. A theorem
is written for a reader, who expects 1{w ≠ 0} and E(G + a)₊². The classes here only print, by their `text` and `latex`
templates. `derive.theorems.spelling` puts a formula into them.

Every letter of a theorem is a symbol, even the name of a function and the index of a sum. So one pass can find the
letters that a user has declared too, and rename them.
"""

from typing import Any, ClassVar

import sympy as sp
from sympy import Expr, Symbol
from sympy.printing.precedence import PRECEDENCE

from derive.formulas.operators import Operator
from derive.formulas.printing import latex_name


class Letter(Symbol):
    """A theorem's own symbol. Two with one name differ if their `role` does. A higher `place` prints later in a sum."""

    __slots__ = ("latex", "place", "role")

    latex: str
    place: int
    role: str
    facts: ClassVar[dict[str, bool]] = {"real": True}

    def __new__(cls, name: str, latex: str = "", place: int = 0, role: str = "") -> "Letter":
        letter: Letter = Symbol.__xnew__(cls, name, **cls.facts)  # past SymPy's cache, which goes by name
        letter.latex = latex or latex_name(name)
        letter.place = place
        letter.role = role
        return letter

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.name, self.latex, self.place, self.role), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.latex, self.place, self.role

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        """In a product a letter comes after the parameters, as in τH."""
        return 2, 1, cls.__name__


class Random(Letter):
    """A random variable of the scalar problem, which comes last in a product."""

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 2, 2, cls.__name__


class Size(Letter):
    """A number of samples or of features."""

    facts: ClassVar[dict[str, bool]] = {"positive": True}


# The finite problem.
n = Size("n", place=-9)
p, d = map(Size, "pd")
i, x, y, u, t, w, v, F = map(Letter, "ixyutwvF")
j = Letter("j", place=2)
b = Letter("b", place=1)
w0 = Letter("w0")
beta = Letter("beta")
unseen = Letter("e", place=1)
noise = Letter("z", place=2, role="noise")
w_hat = Letter("w_hat", r"\hat{w}")
b_hat = Letter("b_hat", r"\hat{b}", place=1)
class_mean = Letter("mu_vector")
Sigma = Letter("Sigma")
new = Letter("new", r"\mathrm{new}")
loss = Letter("loss", r"\ell")
psi = Letter("psi")
soft = Letter("eta", role="soft threshold")

# The scalar problem that is its limit.
G = Random("G", place=3)
H = Random("H", place=3)
S = Random("S", place=2)
X, Y, Z, W, W0 = map(Random, ("X", "Y", "Z", "W", "W0"))
T = Random("T", place=1)
U = Random("U")
intercept = Letter("bias", "{b}^{*}", place=1)


class _Bracketed(Operator):
    """Notation that needs brackets to be raised to a power."""

    precedence = PRECEDENCE["Mul"] + 1

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        written = super()._latex(printer)
        return written if exp is None else rf"\left({written}\right)^{{{exp}}}"


class _Postfixed(Operator):
    """Notation that ends in a subscript, on which a power can stand."""

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        written = super()._latex(printer)
        return written if exp is None else f"{written}^{{{exp}}}"


class At(Operator, text="{0}_{1}", latex="{{{0}}}_{{{1}}}"):
    """An entry of a vector, or one of the samples."""

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 2, 3, cls.__name__


class Pair(Operator, text="{0}{1}", latex="{0}{1}"):
    """The two indices of a matrix's entry."""


class Expected(_Bracketed, text="E[{0}]", latex=r"\mathbb{{E}}\!\left[{0}\right]"):
    """A theorem has one expectation, which is over all the random variables that it has defined."""

    precedence = PRECEDENCE["Pow"]


class OverRoot(_Bracketed, text="{0}/sqrt({1})", latex=r"{0}/\sqrt{{{1}}}"):
    """A quotient by a square root, on one line."""


class Quotient(_Bracketed, text="{0}/{1}", latex="{0}/{1}"):
    """A quotient of two single symbols, on one line."""


class Inner(_Bracketed, text="dot({0}, {1})", latex=r"{0}^{{\top}} {1}"):
    """The inner product of two vectors."""


class Times(Operator, text="{0} {1}", latex="{0} {1}"):
    """A matrix times a vector."""


class Trace(Operator, text="tr({0})", latex=r"\operatorname{{tr}}({0})"):
    """The trace of a matrix."""


class Root(Operator, text="{0}^(1/2)", latex="{0}^{{1/2}}"):
    """The square root of a covariance."""


class Group(Operator, text="({0})", latex="({0})"):
    """A vector or a pair, in brackets."""


class Total(_Bracketed, text="sum_{1}[{0}]", latex=r"\sum_{{{1}=1}}^{{{2}}} {0}"):
    """Total(term, index, count): a sum over the samples or the features."""

    def _parts(self, printer: Any, bracket: str) -> list[str]:
        term, *rest = super()._parts(printer, bracket)
        is_sum = self.args[0].is_Add or self.args[0].could_extract_minus_sign()
        return [bracket.format(term) if is_sum and "left" in bracket else term, *rest]


class Of(Operator, text="{0}({1})", latex=r"{0}\!\left({1}\right)"):
    """A function, named by a letter, at its arguments."""

    def _parts(self, printer: Any, bracket: str) -> list[str]:
        name, *arguments = super()._parts(printer, bracket)
        return [name, ", ".join(arguments)]


class Soft(Operator, text="{0}({1}; {2})", latex=r"{0}\!\left({1};\, {2}\right)"):
    """Soft(letter, x, level): the soft threshold sign(x)·(|x| - level)₊."""


class ArgMin(
    Operator, text="argmin over {1} of [{0}]", latex=r"\operatorname*{{arg\,min}}_{{{1}}} \Bigl\{{{0}\Bigr\}}"
):
    """ArgMin(cost, variable, *constraints)."""

    def _parts(self, printer: Any, bracket: str) -> list[str]:
        cost, variable, *constraints = super()._parts(printer, bracket)
        return [cost, ", ".join(constraints) or variable]


class Partial(_Bracketed, text="d{0}/d{1}", latex=r"\partial {0}/\partial {1}"):
    """The derivative of one random variable in another, of which it is a function."""


class PositivePart(_Postfixed, text="({0})_+", latex=r"\left({0}\right)_{{+}}"):
    """max(0, x)."""


class Indicator(Operator, text="1{{{0}}}", latex=r"\mathbf{{1}}\{{{0}\}}"):
    """1 if an event happens, and otherwise 0."""


class Both(Operator, text="{0}, {1}", latex=r"{0},\; {1}"):
    """Two conditions that both hold."""


class Numbers(Operator, text="[{0}]", latex=r"({0})"):
    """A list of numbers."""


class Given(Operator, text="{0} | data", latex=r"{0} \mid \mbox{{data}}"):
    """What is averaged over a new sample, given the training data."""


class GivenMean(Operator, text="E[{0} | data]", latex=r"\mathbb{{E}}\!\left[{0} \mid \mbox{{data}}\right]"):
    """The mean over a new sample."""


class GivenCovariance(
    Operator, text="Cov({0}, {1} | data)", latex=r"\operatorname{{Cov}}({0},\, {1} \mid \mbox{{data}})"
):
    """The covariance over a new sample."""


class GivenVariance(Operator, text="Var({0} | data)", latex=r"\operatorname{{Var}}({0} \mid \mbox{{data}})"):
    """The variance over a new sample."""


class Conditioned(Operator, text="{0} | {1}, data", latex=r"{0} \mid {1},\, \mbox{{data}}"):
    """An event about a new sample, given another and the training data."""


class CentredNormal(Operator, text="N(0, {0})", latex=r"\mathcal{{N}}(0, {0})"):
    """The law of a centred normal vector with a covariance."""


class Identity(Operator, text="I_{0}", latex="I_{{{0}}}"):
    """The identity matrix of a size."""


class Tends(Operator, text="{0} -> {1}", latex=r"{0} \to {1}"):
    """A convergence."""

    relation = r"\to"


class Real(Operator, text="real {0}", latex=r"{0} \in \mathbb{{R}}"):
    """The statement that a symbol is a real number."""


class Vector(Operator, text="{0} in R^{1}", latex=r"{0} \in \mathbb{{R}}^{{{1}}}"):
    """The statement that a symbol is a vector of a length."""


# Comparisons that SymPy never decides. They nest, so Below(Below(0, x), 1) is 0 < x < 1.
class Below(Operator, text="{0} < {1}", latex="{0} < {1}"):
    """a < b."""


class AtMost(Operator, text="{0} <= {1}", latex=r"{0} \leq {1}"):
    """a ≤ b."""


class Above(Operator, text="{0} > {1}", latex="{0} > {1}"):
    """a > b."""


class AtLeast(Operator, text="{0} >= {1}", latex=r"{0} \geq {1}"):
    """a ≥ b."""


class Equal(Operator, text="{0} = {1}", latex="{0} = {1}"):
    """a = b."""

    relation = "="


class Unequal(Operator, text="{0} != {1}", latex=r"{0} \neq {1}"):
    """a ≠ b."""


class Among(Operator, text="{0} in {{{1}}}", latex=r"{0} \in \{{{1}\}}"):
    """That a value is one of several."""


COMPARISONS = {"<": Below, "<=": AtMost, ">": Above, ">=": AtLeast, "==": Equal, "!=": Unequal}


def within(symbol: Expr, domain: sp.Interval) -> Expr:
    """That a symbol lies in an interval, as papers write it: λ > 0, or 0 < ε ≤ 1."""
    if domain.end.is_infinite:
        if domain.start.is_infinite:
            return Real(symbol)
        return (Above if domain.left_open else AtLeast)(symbol, domain.start)
    if not domain.start.is_infinite:
        symbol = (Below if domain.left_open else AtMost)(domain.start, symbol)
    return (Below if domain.right_open else AtMost)(symbol, domain.end)
