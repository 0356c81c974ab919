"""The leading terms of a model's output as a parameter nears a point, for the `expand` command.

A model is a system of equations for some unknowns, and an output, such as an estimator's error, is a formula in its
root. The root seldom has a closed form, but its series often has, and shows a rate such as that of the error for many
samples.

Let ε be the parameter's distance from the point. The caller reads the leading order of each unknown, limit + c·ε^power,
off numerical solutions nearby. Here each unknown becomes a series with that leading term and undetermined later
coefficients. `Expander` expands the model's equations in them, `Orders` solves for the coefficients order by order, and
the output's terms follow.

For example, let an unknown x solve x² + x = ε. The solutions nearby show that x is about c·ε, so x is written as
c·ε + c1·ε² + ... The order ε of the equation gives c = 1, and the order ε² gives c1 = -1. Fractional powers of ε are
handled by expanding in h = ε^(1/steps).

Parameters may stay symbols. Whether a coefficient is 0, and its sign, are then decided at one set of their values, in
interval arithmetic (Arb). `Expansion.provisos` reports what was so assumed. "Flat" means smaller than every power of ε.

The unknowns' leading coefficients are called "constants". They solve nonlinear equations, the "constraints". One that
algebra cannot find stays in the result as a symbol with its equation (see `Constants`). In formulas, Φ and φ are the
normal distribution function and density, and T(k, a) is E max(0, G + a)^k for a standard normal G.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from itertools import takewhile
from typing import NamedTuple

import sympy as sp
from flint import arb
from sympy import Expr, Symbol

from derive.calculus.piecewise import SWITCHES
from derive.calculus.signs import known_sign
from derive.closed_forms.expander import LOGARITHM, Expander
from derive.closed_forms.fresh_names import fresh_names
from derive.closed_forms.orders import BallEvaluator, Orders
from derive.closed_forms.rational import MOST_TERMS, factored, simplest
from derive.closed_forms.series import NoSeries, Series, monomial, total
from derive.formulas.declared import POSITIVE, REAL
from derive.formulas.integral import GaussianIntegral
from derive.formulas.printing import to_text
from derive.formulas.ratios import factors_of
from derive.formulas.special import Phi, T, phi
from derive.model import Continuation, Model, Variable, equation

# An argument of T, Φ or φ with more operations than this is given a name.
_PLAIN_ARGUMENT = 3
# The search for a term gives up after some powers in a row have cancelled. For the first term it allows so many more.
_PATIENCE_FOR_FIRST_TERM = 8
# The value of log(1/ε) at which a coefficient's sign is read. It is large, and not round.
_LARGE_LOGARITHM = 1_234_567


class LeadingOrder(NamedTuple):
    """How a quantity behaves for small ε: as `limit` + `coefficient`·ε^`power`.

    If the power is None, the quantity differs from its limit only by a flat part.
    """

    limit: Expr
    power: Fraction | None
    coefficient: arb


class Approach(NamedTuple):
    """How a parameter nears a point: it is `point` + `side`·ε, or `side`/ε if the point is infinite.

    If the point is a phase boundary, `point` is the boundary's symbol and `value` is its numerical value.
    """

    parameter: Symbol
    point: Expr
    side: int
    value: arb | None = None

    @property
    def distance(self) -> Expr:
        """ε in the parameter."""
        return self.side / self.parameter if self.point.is_infinite else self.side * (self.parameter - self.point)

    def with_logarithm(self, formula: Expr) -> Expr:
        """The formula with log(1/ε) in the parameter. In a polynomial it is -log ε, so that x·log x reads so."""
        if formula.is_polynomial(LOGARITHM) and not self.point.is_infinite:
            return formula.xreplace({LOGARITHM: -sp.log(self.distance)})
        return formula.xreplace({LOGARITHM: sp.log(1 / self.distance)})


class SeriesTerm(NamedTuple):
    """The term `coefficient`·ε^`power`. `value` is the coefficient at the parameter values that are checked.

    A coefficient may contain `LOGARITHM`, which is log(1/ε). `value_with` gives its value for a value of that.
    """

    power: Fraction
    coefficient: Expr
    value: arb
    value_with: Callable[[arb], arb]

    def at(self, distance: arb) -> arb:
        """The term's value at a distance ε."""
        return self.value_with(-distance.log()) * distance ** (arb(self.power.numerator) / self.power.denominator)


def _is_identically_zero(formula: Expr) -> bool:
    return formula == 0 or simplest(formula) == 0 or known_sign(formula) == 0


class Expansion:
    """A model's equations expanded in powers of h, where ε = h^steps, from which an output's terms can be asked for.

    `shapes` has each unknown's leading order, and `values` has the values of the parameters that stay symbols.
    `evaluate` computes a formula at such values.
    """

    def __init__(
        self,
        model: Model,
        approach: Approach,
        shapes: Mapping[Symbol, LeadingOrder],
        steps: int,
        values: Mapping[Symbol, arb],
        evaluate: BallEvaluator,
    ) -> None:
        self._steps = steps
        self._evaluate = evaluate
        self._has_flat_unknown = any(shape.power is None for shape in shapes.values())
        self._is_explicit = not model.unknowns
        self.has_ended = False
        """Whether the output's series was seen to have no terms beyond those that `terms` gave."""
        self._fresh = fresh_names({*model.symbols, *model.outputs, "c", "I", "J", "k"})
        self._orders = Orders({**values, LOGARITHM: arb(_LARGE_LOGARITHM)}, evaluate, self._fresh)
        self._approach = approach
        symbols = {approach.parameter: self._parameter_series(approach)}
        symbols |= {unknown: self._ansatz(shape) for unknown, shape in shapes.items()}
        self._expander = Expander(symbols, self._orders.sign_of, steps)
        self._orders.require([self._expander.of(stated.lhs - stated.rhs) for stated in model.equations.values()])

    def _parameter_series(self, approach: Approach) -> Series:
        point = approach.point
        if approach.value is not None:  # a boundary, which is solved for along with the leading coefficients
            point = self._orders.constant(str(point), approach.value, approach.value > 0)
        side = sp.Integer(approach.side)
        if point.is_infinite:
            return monomial(side, -self._steps)
        return total([monomial(point), monomial(side, self._steps)])

    def _ansatz(self, shape: LeadingOrder) -> Series:
        """An unknown's series, with a new symbol for each coefficient."""
        if shape.power is None:
            return monomial(shape.limit)
        start = int(shape.power * self._steps)
        side = 1 if shape.coefficient > 0 else -1
        first = side * self._orders.constant("c", side * shape.coefficient, is_positive=True)

        @cache
        def coefficient(power: int) -> Expr:
            if power > start:
                return self._orders.later(power - start)
            return first

        return total([monomial(shape.limit), Series(start, coefficient)])

    def terms(self, output: Expr, number: int, patience: int) -> list[SeriesTerm]:
        """The output's first `number` nonzero terms.

        There are fewer if the series ends, or if more than `patience` whole powers of ε in a row cancel.
        """
        series = self._expander.of(output)
        found: list[SeriesTerm] = []
        cancelled = 0
        for power in series.powers():
            coefficient = self._orders.simplified(self._orders.determined(series[power]))
            if coefficient != 0:
                value = self._evaluate(coefficient, self._orders.values)
                value_with = partial(self._value_with, coefficient, value)
                found.append(SeriesTerm(Fraction(power, self._steps), coefficient, value, value_with))
                cancelled = 0
            else:
                cancelled += 1
            most_cancelled = patience * self._steps
            if not found:
                most_cancelled += _PATIENCE_FOR_FIRST_TERM
            if len(found) == number or cancelled > most_cancelled:
                break
        else:
            self.has_ended = not self._expander.has_guessed_a_zero
        if found and self._has_flat_unknown:
            # Flatness was read off finitely many digits. A term too small for those digits shows in the equations.
            self._orders.check_orders(int(found[-1].power * self._steps) - series.start + 1)
        return found

    def _value_with(self, coefficient: Expr, value: arb, logarithm: arb) -> arb:
        """A coefficient's value where log(1/ε) has this value. If it has no logarithm, that is its usual `value`."""
        if LOGARITHM not in self._symbols_behind([coefficient]):
            return value
        values = self._orders.values | {LOGARITHM: logarithm}
        for name, formula in self._orders.named.items():
            values[name] = self._evaluate(formula, values)
        return self._evaluate(coefficient, values)

    def exponential_of(self, output: Expr) -> Expr:
        """The factor exp(...), in the parameter, by which an explicit output is flat or outgrows every power."""
        series = self._expander.exponent_of(output)
        distance = self._approach.distance
        powers = takewhile(lambda power: power < 0, series.powers())
        terms = (factored(series[power]) * distance ** sp.Rational(power, self._steps) for power in powers)
        return sp.exp(self._approach.with_logarithm(sp.Add(*terms)))

    def provisos(self, parameters: set[Symbol]) -> list[sp.Rel]:
        """The conditions on the parameters that the expansion assumed because they hold at the values checked."""
        signs = dict(self._expander.signs)
        relations: dict[Expr, type[sp.Rel]] = {}
        for divisor in self._expander.divisors:
            if divisor.free_symbols <= parameters:
                # A divisor such as δ - 1 + |δ - 1| is stated by the side of its kink.
                sides = {bars: self._orders.sign_of(bars.args[0]) for bars in divisor.atoms(sp.Abs)}
                signs |= {bars.args[0]: side for bars, side in sides.items() if side}
                bare = divisor.xreplace({bars: side * bars.args[0] for bars, side in sides.items() if side})
                relations |= {base: sp.Ne for base, _ in factors_of(bare, MOST_TERMS) or [(bare, 1)]}
        for formula, sign in signs.items():
            relations.pop(-formula, None)
            relations[formula] = sp.StrictGreaterThan if sign > 0 else sp.StrictLessThan
        relations |= dict.fromkeys(self._unproved_zeros(parameters), sp.Eq)
        in_parameters = (x for x in relations if x.free_symbols and x.free_symbols <= parameters)
        unproved = (x for x in in_parameters if known_sign(x) is None)
        return [relations[x](x, 0, evaluate=False) for x in sorted(unproved, key=sp.default_sort_key)]

    def _unproved_zeros(self, parameters: set[Symbol]) -> list[Expr]:
        """The coefficients in the parameters alone that are 0 at the values checked, and may not be at others.

        In a model with unknowns, a smooth coefficient that is 0 there is assumed to vanish because of the equations.
        Only a coefficient that has branches, as max or abs do, is then reported.
        """
        found = []
        for formula in self._orders.taken_for_zero:
            is_in_doubt = self._is_explicit or formula.has(*SWITCHES)
            if formula.free_symbols <= parameters and is_in_doubt and not _is_identically_zero(formula):
                if not formula.free_symbols and self._is_explicit:
                    raise NoSeries(f"the coefficient {to_text(formula)} cannot be told from 0")
                found.append(formula)
        return found

    def _without_bars(self, formula: Expr) -> Expr:
        """The formula with each |x| written as x or -x, if no parameter stays a symbol and so the sign is known."""
        orders = self._orders
        symbols = sp.Tuple(formula, *orders.constraints, *orders.named.values()).free_symbols
        parameters = symbols - {*orders.constants, *orders.named}
        if not formula.has(sp.Abs) or formula.has(GaussianIntegral) or parameters:
            return formula

        def signed(argument: Expr) -> Expr:
            if side := orders.sign_of(argument):
                return side * argument
            return abs(argument)

        bare = formula.replace(sp.Abs, signed)
        return factored(bare.replace(lambda x: isinstance(x, T | Phi | phi), lambda f: f.func(*map(factored, f.args))))

    def _symbols_behind(self, coefficients: list[Expr]) -> set[Symbol]:
        """The symbols that the coefficients depend on, directly or through definitions and constraints."""
        orders = self._orders
        needed: set[Symbol] = sp.Tuple(*coefficients).free_symbols
        for name, formula in reversed(orders.named.items()):
            if name in needed:
                needed |= formula.free_symbols
        for _ in orders.constraints:  # each pass follows one more link between constraints
            linked = [f for f in orders.constraints if f.free_symbols & needed & set(orders.constants)]
            needed = needed.union(*(f.free_symbols for f in linked))
        return needed

    def with_constants(self, coefficients: list[Expr]) -> "Constants":
        """The coefficients as they are shown, with names for their long parts, and the constants that they need."""
        orders = self._orders
        coefficients = list(map(self._without_bars, coefficients))
        needed = self._symbols_behind(coefficients)
        constants = [name for name in orders.constants if name in needed]
        namer = _PartNamer(dict(orders.values), self._evaluate, self._fresh)
        constraints = [namer.abbreviated(f) for f in orders.constraints if f.free_symbols & set(constants)]
        for name, formula in orders.named.items():
            if name in needed:
                namer.names[name] = namer.define("k", namer.abbreviated(formula))
        written = list(map(namer.abbreviated, coefficients))
        return Constants(written, dict(zip(constants, constraints, strict=True)), namer.defined, namer.values)


class _PartNamer:
    """Gives names to the integrals in formulas (I, I1, ...) and to long arguments of T, Φ and φ (a, a1, ...)."""

    def __init__(self, values: dict[Symbol, arb], evaluate: BallEvaluator, fresh: Callable[[str], str]) -> None:
        self.values = values
        self.names: dict[Expr, Expr] = {}
        """What stands for each part that has been named."""
        self.defined: dict[Symbol, Expr] = {}
        """The definition of each name."""
        self._evaluate = evaluate
        self._fresh = fresh

    def define(self, letter: str, formula: Expr) -> Symbol:
        name = Symbol(self._fresh(letter), real=True)
        self.defined[name] = formula
        self.values[name] = self._evaluate(formula, self.values)
        return name

    def abbreviated(self, formula: Expr) -> Expr:
        """The formula with its parts named. A part that contains a variable of integration stays as it is."""
        free = formula.free_symbols
        integrals = (call for call in formula.atoms(GaussianIntegral) if call.free_symbols <= free)
        arguments = (call.args[-1] for call in formula.atoms(T, Phi, phi) if call.free_symbols <= free)
        long = (x for x in arguments if sp.count_ops(x) > _PLAIN_ARGUMENT)
        for argument in sorted(long, key=sp.default_sort_key):
            if argument not in self.names:
                self.names[argument] = self._name_for(argument)
        for integral in sorted(integrals, key=sp.default_sort_key):
            if integral not in self.names:
                self.names[integral] = self.define("I", integral)
        return formula.xreplace(self.names).replace(phi, lambda x: phi(-x if x.could_extract_minus_sign() else x))

    def _name_for(self, argument: Expr) -> Expr:
        """An existing name or its negative, if that equals the argument, and otherwise a new name."""
        for part, name in self.names.items():
            for side in (1, -1):
                if factored(argument - side * part) == 0:
                    return side * name
        return self.define("a", argument)


@dataclass(frozen=True)
class Constants:
    """A series' `coefficients`, with the constants that appear in them.

    The `implicit` constants are the joint root of their formulas. Each `defined` constant equals its formula, which
    uses the implicit constants and earlier defined ones. `values` has numerical values for all of them.
    """

    coefficients: list[Expr]
    implicit: dict[Symbol, Expr]
    defined: dict[Symbol, Expr]
    values: dict[Symbol, arb]

    def as_model(self, parameters: tuple[Variable, ...], outputs: Mapping[str, Expr]) -> Model:
        """A model whose unknowns are the constants, so that a solver can refine their `values` to any digits."""
        unknowns = (
            *(Variable(name, POSITIVE if name.is_positive else REAL) for name in self.implicit),
            *(Variable(name, REAL) for name in self.defined),
        )
        equations = {f"for {name}": equation(formula, sp.S.Zero) for name, formula in self.implicit.items()}
        equations |= {name.name: equation(name, formula) for name, formula in self.defined.items()}
        return Model(
            "the constants",
            "",
            parameters,
            unknowns,
            equations,
            outputs,
            route=Continuation(exists=False),
            explicit=tuple(self.defined),
        )
