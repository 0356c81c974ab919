"""The base class for a penalty that comes with a formula for its prox.

The prox of a convex penalty is the w that minimises penalty(w) + (w - x)²/(2·step). In the limit, a fitted weight is
that prox at a normal input x. A penalty that is written out in a model file needs no formula for its prox. But such a
formula can give closed forms, and allows a penalty whose slope is infinite at an end of its domain, such as a
logarithmic barrier. Each file in `derive.denoisers.penalties` defines one subclass.

The penalty is split into smooth pieces. On a kink or a quadratic piece the prox is a line in x, which is derived. The
subclass's formula is used only on the other pieces, called curved, and `check` tests it there. The symbols `INPUT`,
`STEP` and `PROX` stand for x, the step and the prox.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import PROX
from derive.calculus.convex import Convex, Region, read_convex
from derive.calculus.gaussian import expect_branches
from derive.calculus.piecewise import Branch, PiecewiseFunction, branches_of, derivative_of
from derive.calculus.signs import known_sign
from derive.denoisers.denoiser import DenoiserSide
from derive.denoisers.prox import INPUT, STEP, ScalarProx, on_smooth_piece
from derive.errors import InputError
from derive.formulas.declared import Declared
from derive.formulas.printing import to_text
from derive.formulas.trees import put_in

# How far into its range each symbol is put when the prox is tried, and the squared error that is allowed. Both are
# choices. Seventeenths are unlikely to be special points, at which a wrong formula would happen to be right.
_TRIAL_SHARES = tuple(sp.Rational(count, 17) for count in (5, 11, 2, 14, 8))
_TOLERANCE = sp.Rational(1, 10**20)


class _Trial(NamedTuple):
    """A test of a formula for the prox: at the input `x` and the `step` it gave `found`, and must give `expected`."""

    x: Expr
    step: Expr
    expected: Expr
    found: Expr


@dataclass(frozen=True, kw_only=True)
class ExplicitProx(ScalarProx):
    """A penalty with a formula for its prox.

    The fields of a subclass are its keys in a model file. Each is a formula in the model's parameters.
    """

    side: DenoiserSide = DenoiserSide.WEIGHTS

    @abstractmethod
    def penalty(self, w: Symbol) -> Expr:
        """The cost of one weight, which is `oo` outside its domain. Its slope may be infinite where that ends."""

    @abstractmethod
    def prox(self, x: Symbol, step: Expr) -> Expr:
        """The w that minimises penalty(w) + (w - x)²/(2·step). It is used where the penalty is not quadratic."""

    @cached_property
    def function(self) -> Convex:
        return read_convex(self.penalty(self.quantities.estimate), self.quantities.estimate, allows_steep_ends=True)

    def prox_at(self, x: Symbol, step: Expr) -> Expr:
        """The whole prox: `prox` on the curved pieces, and a line on each kink and quadratic piece."""
        branches = []
        for region in self.function.regions(step):
            if self.is_curved(region.part):
                point = self.prox(x, step)
            else:
                point, _ = self.function.solve_on(region.part, x, step)
            branches.append(Branch(region.lower, region.upper, point))
        return PiecewiseFunction.joining(x, branches).as_expression()

    def over_curved_piece(self, formula: Expr, region: Region, mean: Expr, deviation: Expr) -> Expr:
        """The part of a formula's mean that comes from a curved piece, as an integral over the input x.

        If the formula has a jump or a kink at some value of the prox, the integral is cut at the input that gives it.
        """
        part = region.part
        assert isinstance(part, Branch)
        known = on_smooth_piece(self.function, part)
        ends = {part.lower: region.lower, part.upper: region.upper}

        def input_at(point: Expr) -> Expr:
            return ends[point] if point in ends else put_in(known[INPUT], {PROX: point})

        others = {name: value for name, value in known.items() if name != INPUT}
        prox = {PROX: self.prox(INPUT, STEP)}
        branches = []
        for lower, upper, piece in branches_of(formula.xreplace(others), PROX, part.lower, part.upper):
            branches += branches_of(piece.xreplace(prox), INPUT, input_at(lower), input_at(upper))
        return expect_branches(branches, INPUT, mean, deviation)

    def check(self) -> None:
        """Refuses a penalty that is not shown to be convex, and a prox that is not its prox at some trial points."""
        for part in filter(self.is_curved, self.function.function.branches()):
            for x, step, expected, found in self._trials(part):
                if known_sign(_TOLERANCE - (found - expected) ** 2) != 1:
                    raise InputError(
                        f"{type(self).__name__}.prox() is not the prox of its penalty: at x = {to_text(x)} and the "
                        f"step {to_text(step)} it must give {to_text(expected)}; correct one of the two"
                    )

    def _trials(self, part: Branch) -> Iterator[_Trial]:
        """Tests of `prox` on a smooth piece. Each picks a weight w, whose input is x = w + step·penalty′(w)."""
        variable = self.function.function.variable
        x = variable + STEP * derivative_of(part.formula, variable)
        prox = self.prox(INPUT, STEP)
        symbols = sp.Tuple(x, prox, part.lower, part.upper).free_symbols - {variable, INPUT}
        for trial, share in enumerate(_TRIAL_SHARES):
            values = {}
            for place, symbol in enumerate(sorted(symbols, key=str), trial + 1):
                domain = symbol.domain if isinstance(symbol, Declared) else sp.Interval(0, 1)
                values[symbol] = _between(domain.start, domain.end, _TRIAL_SHARES[place % len(_TRIAL_SHARES)])
            values[variable] = _between(put_in(part.lower, values), put_in(part.upper, values), share)
            values[INPUT] = put_in(x, values)
            yield _Trial(values[INPUT], values[STEP], expected=values[variable], found=put_in(prox, values))


def _between(lower: Expr, upper: Expr, share: Expr) -> Expr:
    """A point of an open interval, which rises through all of it as the share goes from 0 to 1."""
    odds = share / (1 - share)
    if lower.is_infinite and upper.is_infinite:
        return odds - 1 / odds
    if lower.is_infinite:
        return upper - 1 / odds
    if upper.is_infinite:
        return lower + odds
    return lower + share * (upper - lower)
