"""Laplace's and Student's laws, for noise or weights with heavier tails than the normal's, and means over them.

Both fit the interface in `derive.calculus.families`, which turns every mean into one over standard normals G. A Laplace
value is a function of G with an importance weight. A Student value with ν degrees of freedom is centre + scale·√ν·G/R,
where R² is chi-squared, so it is normal once R is given. Student's law lacks the moments from its degrees of freedom
on, so a mean over it may be infinite. To tell, `derive.limits` compares those degrees with the power at which a formula
grows, which `far_piece` and `growth_of` find.
"""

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
"""The most degrees of freedom for which `over_student` is used. Its formulas grow longer with the degrees."""

_u = sp.Dummy("u", real=True)
_distance = sp.Dummy("distance", positive=True)  # of a Laplace value from its mean, in units of its scale


class Laplace(Integrated, text="laplace({0}, {1})", latex=r"\operatorname{{Laplace}}\!\left({0},\, {1}\right)"):
    """Laplace(mean, scale): the law with the density exp(-|x - mean|/scale)/(2·scale)."""

    locations = (0,)

    def check(self) -> None:
        _, scale = self.args
        require_positive("scale", scale)

    def standard(self) -> Standard:
        mean, scale = self.args
        # The ends of the quadrature panels are tuned. Beyond the last, the probability exp(-42) is lost in float64.
        return Standard(mean, scale, sp.exp(-abs(X)) / 2, both_sides(4, 12, 24, 42))

    @property
    def width(self) -> Expr:
        _, scale = self.args
        return scale

    def moment(self, order: int) -> Expr:
        mean, scale = self.args
        return sp.Add(*(sp.ff(order, k) * scale**k * mean ** (order - k) for k in range(0, order + 1, 2)))

    def of_normal(self, normal: Symbol) -> tuple[Expr, Expr]:
        """A value and a weight such that E f over this law is E[√(π/2)·|G|·f(mean + scale·G·|G|/2)].

        The weight √(π/2)·|G| gives |G| the Rayleigh density r·exp(-r²/2), under which G²/2 is exponential.
        """
        mean, scale = self.args
        value = mean + scale * normal * sp.Abs(normal) / 2
        weight = sp.sqrt(sp.pi / 2) * sp.Abs(normal)
        return value, weight

    def average(self, formula: Expr, drawn: Symbol) -> Expr:
        """The mean of a formula. On each side of the centre the law is exponential, which often gives a closed form."""
        mean, scale = self.args
        halves = []
        for side in (1, -1):
            half = formula.xreplace({drawn: mean + side * scale * _distance})
            halves.append(term_by_term(half, _distance, partial(damped_integral, x=_distance), _damped))
        if None in halves:
            return super().average(formula, drawn)
        return sp.Add(*halves) / 2


def _damped(polynomial: Expr) -> Expr:
    """The integral of polynomial(x)·exp(-x) over x > 0, in which x^k gives k!."""
    return sp.Add(*(weight * sp.factorial(k) for (k,), weight in sp.Poly(polynomial, _distance).terms()))


class StudentVariance(Integrated, text="1/chi_squared({0})", latex=r"1/\chi^{{2}}_{{{0}}}"):
    """StudentVariance(degrees): the law of 1/R², for the length R of a standard normal vector with so many entries.

    For ν degrees, R has the density √(2π)·2^(1 - ν/2)/Γ(ν/2)·r^(ν - 1)·φ(r) on r > 0. The factor in front of the normal
    density φ is the importance weight in `of_normal`.
    """

    is_surely_positive = True

    @property
    def least(self) -> Expr:
        return sp.S.Zero

    def moment(self, order: int) -> Expr:
        (degrees,) = self.args
        if known_sign(degrees - 2 * order) in (0, -1):
            raise InputError(
                f"a moment of order {2 * order} is needed, which {to_text(degrees)} degrees of freedom do not "
                "give; lighten the tails"
            )
        return 1 / sp.Mul(*(degrees - 2 * k for k in range(1, order + 1)))

    def of_normal(self, normal: Symbol) -> tuple[Expr, Expr]:
        (degrees,) = self.args
        half = degrees / 2
        constant = sp.sqrt(2 * sp.pi) * 2 ** (1 - half) / sp.gamma(half)
        return 1 / normal**2, constant * step(normal) * normal ** (2 * half - 1)


class Student(Family, text="student({0}, {1}, {2})", latex=r"t_{{{0}}}\!\left({1},\, {2}\right)"):
    """Student(degrees, centre, scale): Student's t, a normal law of random variance. One degree gives Cauchy's law."""

    locations = (1,)

    def check(self) -> None:
        degrees, _, scale = self.args
        require_positive("number of degrees of freedom", degrees)
        require_positive("scale", scale)

    def standard(self) -> Standard:
        degrees, centre, scale = self.args
        constant = sp.gamma((degrees + 1) / 2) / (sp.gamma(degrees / 2) * sp.sqrt(sp.pi * degrees))
        # The landmarks, which end the quadrature panels, grow by the factor 2.5. The probability beyond x falls like
        # x^-degrees, so 36/degrees of them take it down by 2.5^-36 ≈ 5e-15. Six more are for the body of the law.
        # Unknown degrees count as 1.
        tail_power = max(degrees, 1) if degrees.is_Rational else 1
        count = 6 + int(36 / tail_power)
        landmarks = both_sides(*(sp.Rational(5, 2) ** k / 2 for k in range(count)))
        return Standard(centre, scale, constant * (1 + X**2 / degrees) ** (-(degrees + 1) / 2), landmarks)

    @property
    def tail_index(self) -> Expr:
        return self.args[0]

    def given(self, hidden: Symbol) -> Conditional:
        degrees, centre, scale = self.args
        return Conditional(centre, scale * sp.sqrt(degrees) * sp.sqrt(Drawn(StudentVariance(degrees), hidden)))


def tail_of(formula: Expr) -> Drawn | None:
    """The random variance of a value of Student's law in a formula; None if it contains no such value."""
    return next((x for x in formula.atoms(Drawn) if isinstance(x.family, StudentVariance)), None)


def over_student(branches: Iterable[Branch], x: Symbol, degrees: Expr, width: Expr) -> Expr:
    """E f(x + width·U) for polynomial pieces, where U has a density proportional to (1 + U²)^(-(degrees + 1)/2).

    U is a Student value divided by √degrees. For whole degrees the mean is elementary and smooth in x, so a further
    mean over a normal x can be computed with a proved error bound. Each piece P is expanded as Σ
    P⁽ᵏ⁾(x)·(width·U)^k/k!, and each power of U is integrated between the piece's ends.
    """
    power = (degrees + 1) / 2

    def up_to(end: Expr, order: int) -> Expr:
        """The integral of u^order/(1 + u²)^power from 0 to where x + width·u is at this end."""
        if end.is_infinite:
            return sp.sign(end) ** (order + 1) * _half_moment(order, power)
        return _antiderivative(order, power).xreplace({_u: (end - x) / width})

    total = sp.S.Zero
    for lower, upper, piece in branches:
        if piece == 0:
            continue
        for order in range(sp.degree(piece, x) + 1):
            coefficient = piece.diff(x, order) * width**order / sp.factorial(order)
            total += coefficient * (up_to(upper, order) - up_to(lower, order))
    return total / (2 * _half_moment(0, power))


def _half_moment(order: int, power: Expr) -> Expr:
    """The integral of u^order/(1 + u²)^power over u > 0, which is half of a beta function."""
    rise = sp.Rational(order + 1, 2)
    return sp.gamma(rise) * sp.gamma(power - rise) / (2 * sp.gamma(power))


@cache
def _antiderivative(order: int, power: Expr) -> Expr:
    """The integral of u^order/(1 + u²)^power from 0 to u, by reduction formulas. The power is a multiple of 1/2."""
    base = 1 + _u**2
    if power == 0:
        return _u ** (order + 1) / (order + 1)
    if order >= 2:
        return _antiderivative(order - 2, power - 1) - _antiderivative(order - 2, power)
    if order == 1 and power == 1:
        return sp.log(base) / 2
    if order == 1:
        return (base ** (1 - power) - 1) / (2 - 2 * power)
    if power == 1:
        return sp.atan(_u)
    if power == sp.S.Half:
        return sp.log(_u + sp.sqrt(base))
    if power < 0:
        return (_u * base**-power - 2 * power * _antiderivative(0, power + 1)) / (1 - 2 * power)
    return (_u * base ** (1 - power) + (2 * power - 3) * _antiderivative(0, power - 1)) / (2 * power - 2)


def far_piece(formula: Expr, x: Symbol, side: int) -> tuple[Expr, Symbol]:
    """The formula beyond its last kink on the right (`side` = 1) or on the left (-1).

    It is written in a new positive symbol, by x = side·distance. That symbol is returned too.
    """
    distance = sp.Dummy(positive=True)
    branches = branches_of(formula, x)
    outermost = branches[-1] if side > 0 else branches[0]
    return outermost.formula.xreplace({x: side * distance}), distance


def _settled(piece: Expr, distance: Symbol) -> Expr:
    """The polynomial that a piece approaches, if it is a polynomial in ramps such as sigmoid(2·distance).

    Far out, each ramp differs from a line by an exponentially small amount, which no power makes up for. This spares
    SymPy's slow limits for the usual smooth losses. Any other piece is returned as it is.
    """
    lines = {}
    for ramp in piece.atoms(sigmoid, softplus):
        (argument,) = ramp.args
        slope = argument.diff(distance)
        sign = None if slope.has(distance) else known_sign(slope)
        if sign == -1:
            lines[ramp] = sp.S.Zero
        elif sign == 1:
            lines[ramp] = sp.S.One if isinstance(ramp, sigmoid) else argument
    stand_ins = {ramp: sp.Dummy() for ramp in lines}
    if not lines or not piece.xreplace(stand_ins).is_polynomial(distance, *stand_ins.values()):
        return piece
    return sp.expand(piece.xreplace(lines))


def growth_of(piece: Expr, distance: Symbol) -> tuple[Expr, Expr]:
    """The exponent p such that a piece grows like distance^p, and its limit. A bounded piece has p = 0.

    For a piece that is no polynomial, p is the limit of log|piece|/log(distance).
    """
    if piece.is_infinite:
        return sp.oo, piece
    piece = _settled(piece, distance)
    if piece.is_polynomial(distance):
        degree = sp.degree(piece, distance) if piece.has(distance) else sp.S.Zero
        leading = sp.LC(piece, distance)
        limit = leading * sp.oo if degree else leading
        return degree, limit
    # SymPy takes limits only of its own functions.
    plain = piece.replace(lambda part: isinstance(part, sigmoid | softplus), lambda call: call.definition(*call.args))
    try:
        plain = plain.rewrite(sp.erfc)
        limit = sp.limit(plain, distance, sp.oo)
        if limit.has(sp.oo, -sp.oo):
            power = sp.limit(sp.log(plain**2) / sp.log(distance**2), distance, sp.oo)
        else:
            power = sp.S.Zero
    except (NotImplementedError, ValueError, TypeError):
        limit = sp.nan
        power = sp.nan
    if sp.Tuple(power, limit).has(sp.nan, sp.Limit) or power.has(sp.AccumBounds):
        raise InputError(f"heavy tails need the growth of {to_text(piece)}, which was not found; simplify it")
    return power, limit
