"""Laplace's and Student's laws, and how fast a formula grows, which says whether its mean can bear their tails."""

from collections.abc import Iterable
from functools import cache, partial

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.by_parts import damped_integral, term_by_term
from derive.calculus.families import Conditional, Drawn, Family, Integrated, Standard, X, both_sides, require_positive
from derive.calculus.piecewise import Branch, branches_of
from derive.calculus.signs import known_sign
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.special import sigmoid, softplus, step

MOST_WHOLE_DEGREES = 12

_u, _distance = sp.Dummy("u", real=True), sp.Dummy("distance", positive=True)


class Laplace(Integrated, text="laplace({0}, {1})", latex=r"\operatorname{{Laplace}}\!\left({0},\, {1}\right)"):
    """With a mean and a scale."""

    locations = (0,)

    def check(self) -> None:
        require_positive("scale", self.args[1])

    def standard(self) -> Standard:
        return Standard(self.args[0], self.args[1], sp.exp(-abs(X)) / 2, both_sides(4, 12, 24, 42))

    @property
    def width(self) -> Expr:
        return self.args[1]

    def moment(self, order: int) -> Expr:
        mean, scale = self.args
        return sp.Add(*(sp.ff(order, k) * scale**k * mean ** (order - k) for k in range(0, order + 1, 2)))

    def of_normal(self, normal: Symbol) -> tuple[Expr, Expr]:
        """Half the squared length of a normal pair is exponential."""
        return self.args[0] + self.args[1] * normal * sp.Abs(normal) / 2, sp.sqrt(sp.pi / 2) * sp.Abs(normal)

    def average(self, formula: Expr, drawn: Symbol) -> Expr:
        sides = (formula.xreplace({drawn: self.args[0] + side * self.args[1] * _distance}) for side in (1, -1))
        halves = [term_by_term(half, _distance, partial(damped_integral, x=_distance), _damped) for half in sides]
        return super().average(formula, drawn) if None in halves else sp.Add(*halves) / 2


def _damped(polynomial: Expr) -> Expr:
    return sp.Add(*(weight * sp.factorial(k) for (k,), weight in sp.Poly(polynomial, _distance).terms()))


class StudentVariance(Integrated, text="1/chi_squared({0})", latex=r"1/\chi^{{2}}_{{{0}}}"):
    """1/R² for the length R of a standard normal vector with so many entries, whose density is a power times φ."""

    is_surely_positive = True

    @property
    def least(self) -> Expr:
        return sp.S.Zero

    def moment(self, order: int) -> Expr:
        if known_sign(self.args[0] - 2 * order) in (0, -1):
            raise InputError(
                f"a moment of order {2 * order} is needed, which {to_text(self.args[0])} degrees of freedom do not "
                "give; lighten the tails"
            )
        return 1 / sp.Mul(*(self.args[0] - 2 * k for k in range(1, order + 1)))

    def of_normal(self, normal: Symbol) -> tuple[Expr, Expr]:
        half = self.args[0] / 2
        constant = sp.sqrt(2 * sp.pi) * 2 ** (1 - half) / sp.gamma(half)
        return 1 / normal**2, constant * step(normal) * normal ** (2 * half - 1)


class Student(Family, text="student({0}, {1}, {2})", latex=r"t_{{{0}}}\!\left({1},\, {2}\right)"):
    """With degrees of freedom, a centre and a scale: a normal law of random variance. One degree is Cauchy's."""

    locations = (1,)

    def check(self) -> None:
        require_positive("number of degrees of freedom", self.args[0])
        require_positive("scale", self.args[2])

    def standard(self) -> Standard:
        degrees, centre, scale = self.args
        constant = sp.gamma((degrees + 1) / 2) / (sp.gamma(degrees / 2) * sp.sqrt(sp.pi * degrees))
        count = 6 + int(36 / max(degrees, 1)) if degrees.is_Rational else 42  # until no mass is left for float64
        landmarks = both_sides(*(sp.Rational(5, 2) ** k / 2 for k in range(count)))
        return Standard(centre, scale, constant * (1 + X**2 / degrees) ** (-(degrees + 1) / 2), landmarks)

    @property
    def tail_index(self) -> Expr:
        return self.args[0]

    def given(self, hidden: Symbol) -> Conditional:
        degrees, centre, scale = self.args
        return Conditional(centre, scale * sp.sqrt(degrees) * sp.sqrt(Drawn(StudentVariance(degrees), hidden)))


def tail_of(formula: Expr) -> Drawn | None:
    """The random variance of a value that lacks some moments."""
    return next((x for x in formula.atoms(Drawn) if isinstance(x.family, StudentVariance)), None)


def over_student(branches: Iterable[Branch], x: Symbol, degrees: Expr, width: Expr) -> Expr:
    """E f(x + width·U) for polynomial pieces, where U has a density proportional to (1 + U²)^(-(degrees + 1)/2).

    For whole degrees that is elementary and smooth in x, so that its Gaussian mean can be certified.
    """
    power, total = (degrees + 1) / 2, sp.S.Zero
    for lower, upper, piece in (branch for branch in branches if branch.formula != 0):
        for order in range(sp.degree(piece, x) + 1):
            ends = (
                sp.sign(end) ** (order + 1) * _half_moment(order, power)
                if end.is_infinite
                else _antiderivative(order, power).xreplace({_u: (end - x) / width})
                for end in (upper, lower)
            )
            total += piece.diff(x, order) * width**order / sp.factorial(order) * (next(ends) - next(ends))
    return total / (2 * _half_moment(0, power))


def _half_moment(order: int, power: Expr) -> Expr:
    rise = sp.Rational(order + 1, 2)
    return sp.gamma(rise) * sp.gamma(power - rise) / (2 * sp.gamma(power))


@cache
def _antiderivative(order: int, power: Expr) -> Expr:
    """Of u^order/(1 + u²)^power, from 0."""
    base = 1 + _u**2
    if power == 0:
        return _u ** (order + 1) / (order + 1)
    if order >= 2:
        return _antiderivative(order - 2, power - 1) - _antiderivative(order - 2, power)
    if order == 1:
        return sp.log(base) / 2 if power == 1 else (base ** (1 - power) - 1) / (2 - 2 * power)
    if power in (1, sp.S.Half):
        return sp.atan(_u) if power == 1 else sp.log(_u + sp.sqrt(base))
    if power < 0:
        return (_u * base**-power - 2 * power * _antiderivative(0, power + 1)) / (1 - 2 * power)
    return (_u * base ** (1 - power) + (2 * power - 3) * _antiderivative(0, power - 1)) / (2 * power - 2)


def far_piece(formula: Expr, x: Symbol, side: int) -> tuple[Expr, Symbol]:
    """What a formula is far out on one side, in a positive distance."""
    distance = sp.Dummy(positive=True)
    return branches_of(formula, x)[-1 if side > 0 else 0].formula.xreplace({x: side * distance}), distance


def growth_of(piece: Expr, distance: Symbol) -> tuple[Expr, Expr]:
    """The power of the distance that a piece grows like, and its limit. A bounded piece has the power 0."""
    if piece.is_infinite:
        return sp.oo, piece
    if piece.is_polynomial(distance):
        degree = sp.degree(piece, distance) if piece.has(distance) else sp.S.Zero
        return degree, sp.LC(piece, distance) * (sp.oo if degree else 1)
    plain = piece.replace(lambda part: isinstance(part, sigmoid | softplus), lambda f: f.definition(*f.args))
    try:
        limit = sp.limit(plain := plain.rewrite(sp.erfc), distance, sp.oo)
        power = sp.limit(sp.log(plain**2) / sp.log(distance**2), distance, sp.oo) if limit.has(sp.oo, -sp.oo) else 0
    except (NotImplementedError, ValueError, TypeError):
        limit = power = sp.nan
    if sp.Tuple(power, limit).has(sp.nan, sp.Limit) or sp.S(power).has(sp.AccumBounds):
        raise InputError(f"heavy tails need the growth of {to_text(piece)}, which was not found; simplify it")
    return sp.S(power), limit
