"""The leading terms of an output, once the shape of each unknown's own series is known."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import count
from typing import NamedTuple

import sympy as sp
from flint import arb
from sympy import Expr, Symbol

from derive.calculus.piecewise import SWITCHES
from derive.calculus.signs import known_sign
from derive.closed_forms.expander import Expander
from derive.closed_forms.orders import Evaluator, Orders
from derive.closed_forms.rational import factored, simplest
from derive.closed_forms.series import NoSeries, Series, monomial, total
from derive.formulas.declared import POSITIVE, REAL
from derive.formulas.integral import GaussianIntegral
from derive.formulas.printing import to_text
from derive.formulas.special import Phi, T, phi
from derive.model import Continuation, Model, Variable, equation

_PLAIN_ARGUMENT = 3


class Shape(NamedTuple):
    """A quantity is about `limit` + `coefficient`·ε^`power`. With no power, it is the limit to all orders."""

    limit: Expr
    power: Fraction | None
    coefficient: arb


class Approach(NamedTuple):
    """A parameter is `point` + `side`·ε, or `side`/ε if the point is infinite. A boundary is known by its `value`."""

    parameter: Symbol
    point: Expr
    side: int
    value: arb | None = None


class Term(NamedTuple):
    power: Fraction
    coefficient: Expr
    value: arb


def fresh_names(taken: set[str]) -> Callable[[str], str]:
    """Gives a name as it is if that is free, and otherwise with a number."""

    def fresh(name: str) -> str:
        taken.add(free := next(each for k in count() if (each := f"{name}{k or ''}") not in taken))
        return free

    return fresh


def _is_identically_zero(formula: Expr) -> bool:
    return formula == 0 or simplest(formula) == 0 or known_sign(formula) == 0


class Expansion:
    """In powers of h, where ε = h^steps. `values` are those of the parameters that stay symbols."""

    def __init__(
        self,
        model: Model,
        approach: Approach,
        shapes: Mapping[Symbol, Shape],
        steps: int,
        values: Mapping[Symbol, arb],
        evaluate: Evaluator,
    ) -> None:
        self._steps, self._evaluate = steps, evaluate
        self._has_flat_unknown = any(shape.power is None for shape in shapes.values())
        self._is_explicit = not model.unknowns
        self.has_ended = False
        """Whether the output's series was seen to have no terms beyond those that `terms` gave."""
        self._fresh = fresh_names({*model.symbols, *model.outputs, "c", "I", "J", "k"})
        self._orders = orders = Orders(values, evaluate, self._fresh)
        point = (
            approach.point
            if approach.value is None
            else orders.constant(str(approach.point), approach.value, approach.value > 0)
        )
        offset = monomial(sp.Integer(approach.side), -steps if point.is_infinite else steps)
        symbols = {approach.parameter: offset if point.is_infinite else total([monomial(point), offset])}
        symbols |= {unknown: self._ansatz(shape) for unknown, shape in shapes.items()}
        self._expander = Expander(symbols, orders.sign_of)
        orders.require([self._expander.of(stated.lhs - stated.rhs) for stated in model.equations.values()])

    def _ansatz(self, shape: Shape) -> Series:
        if shape.power is None:
            return monomial(shape.limit)
        start, side = int(shape.power * self._steps), 1 if shape.coefficient > 0 else -1
        first = side * self._orders.constant("c", side * shape.coefficient, is_positive=True)
        return total(
            [
                monomial(shape.limit),
                Series(start, cache(lambda k: self._orders.later(k - start) if k > start else first)),
            ]
        )

    def terms(self, output: Expr, number: int, patience: int) -> list[Term]:
        """So many that are not 0, or fewer if the series ends or `patience` whole powers in a row cancel."""
        series, found, cancelled = self._expander.of(output), list[Term](), 0
        for power in series.powers():
            coefficient = self._orders.simplified(self._orders.determined(series[power]))
            if coefficient != 0:
                value = self._evaluate(coefficient, self._orders.values)
                found.append(Term(Fraction(power, self._steps), coefficient, value))
            cancelled = 0 if coefficient != 0 else cancelled + 1
            if len(found) == number or cancelled > patience * self._steps + 8 * (not found):
                break
        else:
            self.has_ended = not self._expander.has_guessed_a_zero
        if found and self._has_flat_unknown:
            # That an unknown is flat was read off some digits, and a term too small for them shows in the equations.
            self._orders.check_orders(int(found[-1].power * self._steps) - series.start + 1)
        return found

    def provisos(self, parameters: set[Symbol]) -> list[sp.Rel]:
        """What the expansion took from the values that it is checked at, as conditions on the parameters alone."""
        expander = self._expander
        relations = {x: sp.StrictGreaterThan if sign > 0 else sp.StrictLessThan for x, sign in expander.signs.items()}
        relations = dict.fromkeys(expander.divisors, sp.Ne) | relations
        relations |= dict.fromkeys(self._unproved_zeros(parameters), sp.Eq)
        own = (x for x in relations if x.free_symbols and x.free_symbols <= parameters and known_sign(x) is None)
        return [relations[x](x, 0, evaluate=False) for x in sorted(own, key=sp.default_sort_key)]

    def _unproved_zeros(self, parameters: set[Symbol]) -> list[Expr]:
        """The coefficients in the parameters alone that are 0 at the values checked, and may not be at others.

        With unknowns, a smooth coefficient vanishes by the equations, and only one with a switch is in doubt.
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
        """Where no parameter is left as a symbol, every sign is that at the root."""
        orders = self._orders
        symbols = sp.Tuple(formula, *orders.constraints, *orders.named.values()).free_symbols
        if not formula.has(sp.Abs) or formula.has(GaussianIntegral) or symbols - {*orders.constants, *orders.named}:
            return formula
        bare = formula.replace(sp.Abs, lambda x: side * x if (side := orders.sign_of(x)) else abs(x))
        return factored(bare.replace(lambda x: isinstance(x, T | Phi | phi), lambda f: f.func(*map(factored, f.args))))

    def with_constants(self, coefficients: list[Expr]) -> "Constants":
        """The coefficients with a name for each integral, and the constants that they need."""
        coefficients = list(map(self._without_bars, coefficients))
        orders, needed = self._orders, sp.Tuple(*coefficients).free_symbols
        for name, formula in reversed(orders.named.items()):
            needed |= formula.free_symbols if name in needed else set()
        for _ in orders.constraints:
            needed = needed.union(
                *(f.free_symbols for f in orders.constraints if f.free_symbols & needed & set(orders.constants))
            )
        constants = [name for name in orders.constants if name in needed]
        names: dict[Expr, Expr] = {}
        defined: dict[Symbol, Expr] = {}
        values = dict(orders.values)

        def define(letter: str, formula: Expr) -> Symbol:
            defined[name := Symbol(self._fresh(letter), real=True)] = formula
            values[name] = self._evaluate(formula, values)
            return name

        def named(formula: Expr) -> Expr:
            free = formula.free_symbols
            whole = (call for call in formula.atoms(GaussianIntegral) if call.free_symbols <= free)
            arguments = (call.args[-1] for call in formula.atoms(T, Phi, phi) if call.free_symbols <= free)
            long = (x for x in arguments if sp.count_ops(x) > _PLAIN_ARGUMENT)
            for x in (x for x in sorted(long, key=sp.default_sort_key) if x not in names):
                alike = (side * names[y] for y in list(names) for side in (1, -1) if factored(x - side * y) == 0)
                names[x] = next(alike, None) or define("a", x)
            for call in (call for call in sorted(whole, key=sp.default_sort_key) if call not in names):
                names[call] = define("I", call)
            return formula.xreplace(names).replace(phi, lambda x: phi(-x if x.could_extract_minus_sign() else x))

        constraints = [named(f) for f in orders.constraints if f.free_symbols & set(constants)]
        for name, formula in ((name, named(formula)) for name, formula in orders.named.items() if name in needed):
            names[name] = define("k", formula)
        written = list(map(named, coefficients))
        return Constants(
            written,
            dict(zip(constants, constraints, strict=True)),
            defined,
            values,
        )


@dataclass(frozen=True)
class Constants:
    """The `implicit` constants together make their formulas 0. Each `defined` one is in those and earlier ones."""

    coefficients: list[Expr]
    implicit: dict[Symbol, Expr]
    defined: dict[Symbol, Expr]
    values: dict[Symbol, arb]

    def as_model(self, parameters: tuple[Variable, ...], outputs: Mapping[str, Expr]) -> Model:
        """For solving to any digits, from the `values`."""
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
