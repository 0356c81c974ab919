"""A denoiser of the weights that is written by hand: a convex penalty, and a formula for its prox."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import PROX
from derive.calculus.convex import Convex, Region, read_convex
from derive.calculus.gaussian import expect_branches
from derive.calculus.piecewise import Branch, PiecewiseFunction, branches_of, derivative_of
from derive.calculus.signs import known_sign
from derive.denoisers.denoiser import Side
from derive.denoisers.prox import INPUT, STEP, ScalarProx, on_smooth_piece
from derive.errors import InputError
from derive.formulas.declared import Declared
from derive.formulas.printing import to_text
from derive.formulas.trees import put_in

# How far into its range each symbol is put when the prox is tried, and by how much the prox may then be off.
_TRIAL_SHARES = tuple(sp.Rational(count, 17) for count in (5, 11, 2, 14, 8))
_TOLERANCE = sp.Rational(1, 10**20)


@dataclass(frozen=True, kw_only=True)
class ExplicitProx(ScalarProx):
    """The fields of a subclass are its keys in a model file. Each is a formula in the model's parameters."""

    side: Side = Side.WEIGHTS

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
        regions = self.function.regions(step)
        points = (
            self.prox(x, step) if self.is_curved(region.part) else self.function.solve_on(region.part, x, step)[0]
            for region in regions
        )
        branches = (Branch(region.lower, region.upper, point) for region, point in zip(regions, points, strict=True))
        return PiecewiseFunction.joining(x, branches).as_expression()

    def over_curved_piece(self, formula: Expr, region: Region, mean: Expr, deviation: Expr) -> Expr:
        """The mean over the input itself. A switch in the prox is placed at the input that gives that prox."""
        part = region.part
        assert isinstance(part, Branch)
        known = on_smooth_piece(self.function, part)
        ends = {part.lower: region.lower, part.upper: region.upper}

        def input_at(point: Expr) -> Expr:
            return ends[point] if point in ends else put_in(known[INPUT], {PROX: point})

        others = {name: value for name, value in known.items() if name != INPUT}
        prox = {PROX: self.prox(INPUT, STEP)}
        branches = [
            branch
            for lower, upper, piece in branches_of(formula.xreplace(others), PROX, part.lower, part.upper)
            for branch in branches_of(piece.xreplace(prox), INPUT, input_at(lower), input_at(upper))
        ]
        return expect_branches(branches, INPUT, mean, deviation)

    def check(self) -> None:
        """Refuses a penalty that is not shown to be convex, and a prox that is not its prox at some trial points."""
        for part in filter(self.is_curved, self.function.function.branches()):
            for point, step, x, found in self._trials(part):
                if known_sign(_TOLERANCE - (found - point) ** 2) != 1:
                    raise InputError(
                        f"{type(self).__name__}.prox() is not the prox of its penalty: at x = {to_text(x)} and the "
                        f"step {to_text(step)} it must give {to_text(point)}; correct one of the two"
                    )

    def _trials(self, part: Branch) -> Iterator[tuple[Expr, Expr, Expr, Expr]]:
        """Some weights on a smooth piece, each with a step, the input whose prox it is, and what `prox` gives there."""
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
            yield values[variable], values[STEP], values[INPUT], put_in(prox, values)


def _between(lower: Expr, upper: Expr, share: Expr) -> Expr:
    """A point of an open interval, which rises through all of it as the share goes from 0 to 1."""
    odds = share / (1 - share)
    if lower.is_infinite:
        return odds - 1 / odds if upper.is_infinite else upper - 1 / odds
    return lower + odds if upper.is_infinite else lower + share * (upper - lower)
