"""Solves a model's equations order by order, for the coefficients of its unknowns' series in a small quantity.

The command `expand` gives the leading terms of a result as a parameter nears a point, such as an estimator's error when
samples are many. That result depends on unknowns which the model's fixed-point equations define only implicitly. So
`Expansion` writes each unknown as a power series in the small quantity h, with symbols for coefficients, and hands over
the series of each equation's residual (its left side less its right). Every coefficient of a residual must vanish.

- The unknowns' leading coefficients, called constants here, meet a nonlinear system: the constraints. That system is
  solved as far as algebra goes, and what is left of it defines the remaining constants. They are then "settled".
- Every later coefficient enters its order linearly, and is solved for.

For example, put x = c + c1·h + ... into x² = 2 + h. The order h⁰ gives the constraint c² = 2, and so the constant
c = √2. The order h¹ gives 2c·c1 = 1, which is linear in the later coefficient c1.

The other parameters may stay symbols, and algebra cannot always tell whether a formula in them is 0. So numerical
values at one point of the parameters decide which terms vanish, and which root is meant (√2 and not -√2). Each value is
a "ball": an interval of the Arb library, with a midpoint and a radius.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, islice
from typing import NamedTuple

import sympy as sp
from flint import arb, arb_mat, ctx
from sympy import Expr, Symbol

from derive.closed_forms.rational import MOST_TERMS, factored, shortest, simplest
from derive.closed_forms.series import NoSeries, Series
from derive.formulas.integral import Bound, GaussianIntegral
from derive.formulas.listed import Pick
from derive.formulas.quick import length
from derive.formulas.ratios import factors_of
from derive.formulas.special import Phi

BallEvaluator = Callable[[Expr, Mapping[Symbol, arb]], arb]

# Chosen lengths, counted in operations. A formula longer than _LONG is given a name. Once a constraint is longer than
# _SWOLLEN, no formula with an integral is substituted into the constraints.
_LONG = 70
_SWOLLEN = 2000
# How many orders of the equations may be taken in, and how many vanishing ones may be passed over at a time.
_MOST_ROUNDS = 24
_MOST_SKIPPED = 3
_MOST_NEWTON_STEPS = 12
# Rows scaled to size 1 count as independent if their Gram determinant exceeds the inverse of this.
_MOST_ILL_CONDITIONED = 10**14


class _Elimination(NamedTuple):
    """A way to remove a constant: the constraint with the index `place` gives `constant` = `value`."""

    place: int
    constant: Symbol
    value: Expr


class Orders:
    """The coefficients of the unknowns' series, and what the equations have so far determined of them.

    `values` has balls for the parameters and the constants, and `evaluate` computes a formula at such balls. `fresh`
    gives names that are not yet in use.
    """

    def __init__(self, values: Mapping[Symbol, arb], evaluate: BallEvaluator, fresh: Callable[[str], str]) -> None:
        self.values = dict(values)
        self._evaluate = evaluate
        self._fresh = fresh
        self.constants: list[Symbol] = []
        """The leading coefficients that have no formula. Once settled, `constraints` are their equations."""
        self.constraints: list[Expr] = []
        self.named: dict[Symbol, Expr] = {}
        """Long formulas, each in the constants and the ones before it."""
        self.taken_for_zero: set[Expr] = set()
        """The coefficients that could not be told from 0 at the `values`."""
        # `_solved` has a formula for each coefficient that is eliminated, and `_later` has the order of each later
        # coefficient. `_equations` gives each residual's coefficients in turn. An order that is not yet linear in any
        # later coefficient is kept in `_waiting`, and is tried again in the next round.
        self._solved: dict[Symbol, Expr] = {}
        self._later: dict[Symbol, int] = {}
        self._equations: list[Iterator[Expr]] = []
        self._waiting: list[Expr] = []
        self._is_settled = False
        self._rounds = 0

    def constant(self, name: str, value: arb, is_positive: bool) -> Symbol:
        """A new symbol for a leading coefficient, whose value is known roughly."""
        symbol = Symbol(self._fresh(name), real=True, positive=True if is_positive else None)
        self.constants.append(symbol)
        self.values[symbol] = value
        return symbol

    def later(self, order: int) -> Symbol:
        """A new symbol for the coefficient that comes `order` powers after a leading one."""
        symbol = sp.Dummy(f"c{order}", real=True)
        self._later[symbol] = order
        return symbol

    def require(self, residuals: Sequence[Series]) -> None:
        """Take in the series that must vanish. Their orders are read later, as they are needed."""
        self._equations = [map(series.__getitem__, count(series.start)) for series in residuals if not series.is_zero]
        self._settle_if_determined()

    def sign_of(self, formula: Expr) -> int:
        """The sign of a coefficient at the `values`, or 0 if its ball contains 0.

        The arithmetic of series asks for this, for example to find the leading term of a divisor. While the equations
        themselves are being expanded, the formula may contain only leading coefficients.
        """
        if self._equations:
            formula = formula.xreplace(self._solved)
            if formula.has(*self._later):
                formula = self.determined(formula)
        if formula.has(*self._later):
            raise NoSeries("its leading terms cancel in a way that cannot be resolved")
        # Under an integral sign, any ordinary value of the variable (a `Bound`) shows whether a coefficient is 0.
        # In a mean over a list, the entry (a `Pick`) is taken to be the first.
        formula = formula.xreplace(
            {pick: pick.args[1].numbers[0] for pick in formula.atoms(Pick) if pick.args[0] in formula.free_symbols}
        )
        anywhere = {z: arb(7) / 16 for z in formula.free_symbols if isinstance(z, Bound)}
        value = self._evaluate(formula, self.values | anywhere)
        if value.contains(0):
            self.taken_for_zero.add(formula)
        if value > 0:
            return 1
        if value < 0:
            return -1
        return 0

    def determined(self, formula: Expr) -> Expr:
        """The formula in the parameters and the constants alone, by as many orders of the equations as that takes."""
        while True:
            if self._is_settled:
                terms = self._terms(formula)
                if terms.keys() <= {sp.S.One}:
                    return terms.get(sp.S.One, sp.S.Zero)
            self._advance()

    def check_orders(self, number: int) -> None:
        """Raise `NoSeries` unless the equations hold to `number` orders, which `determined` may not have needed."""
        while self._equations and self._rounds < min(number, _MOST_ROUNDS):
            self._advance()

    def _value(self, formula: Expr) -> arb:
        value = self._evaluate(formula, self.values)
        if not value.is_finite():
            raise NoSeries("one of its coefficients is infinite or cannot be evaluated")
        return value

    def _terms(self, formula: Expr) -> dict[Expr, Expr]:
        """The formula as a polynomial in the unsolved later coefficients, by monomial, without its vanishing terms."""
        formula = formula.xreplace(self._solved)
        known = set(self.values)
        if not self._is_settled:
            known -= set(self.constants)
        integrals = (call for call in formula.atoms(GaussianIntegral) if call.free_symbols <= known)
        formula = formula.xreplace({call: sp.S.Zero for call in integrals if self._value(call).contains(0)})
        terms = _as_polynomial(formula, set(self._later)).items()
        # Until the constants are settled, a vanishing term with no later coefficient is a constraint, and must stay.
        may_vanish = ((key, value) for key, value in terms if self._is_settled or key != 1)
        vanishing = {key for key, value in may_vanish if self._value(value).contains(0)}
        self.taken_for_zero.update(value for key, value in terms if key in vanishing)
        return {key: simplest(value) for key, value in terms if key not in vanishing}

    def _advance(self) -> None:
        """Take in one more order of each equation.

        An order that is linear in some later coefficient is solved for it. One that has later coefficients only in
        products or powers must wait. One that has none is a constraint on the constants.
        """
        self._rounds += 1
        if self._rounds > _MOST_ROUNDS or not self._equations:
            raise NoSeries("the equations do not determine its coefficients order by order")
        # Expanding an equation calls `sign_of`, which must not ask for further orders meanwhile.
        equations = self._equations
        self._equations = []
        pending = [*self._waiting, *map(self._next_of, equations)]
        self._waiting = []
        self._equations = equations
        for equation in sorted(pending, key=lambda each: (len(each.free_symbols & self._later.keys()), length(each))):
            terms = self._terms(equation)
            linear = [key for key in terms if key.is_Symbol and sum(other.has(key) for other in terms) == 1]
            if linear:
                self._solve_linear(terms, linear)
            elif terms.keys() - {sp.S.One}:
                self._waiting.append(equation)
            elif terms:
                self._constrain(terms[sp.S.One])

    def _solve_linear(self, terms: dict[Expr, Expr], linear: list[Symbol]) -> None:
        """Solve the equation with these terms for the latest of the coefficients in which it is linear."""
        pivot = max(linear, key=lambda key: (self._later[key], -length(terms[key])))
        divisor = self._short(terms[pivot])
        others = ((key, factored(-self._short(value) / divisor)) for key, value in terms.items() if key != pivot)
        self._assign(pivot, sp.Add(*(key * self._short(value) for key, value in others)))

    def _next_of(self, coefficients: Iterator[Expr]) -> Expr:
        """An equation's next order. Orders that cancel identically are passed over, so that it does not fall behind."""
        for coefficient in islice(coefficients, _MOST_SKIPPED):
            if set(self._terms(coefficient).values()) - {0}:
                return coefficient
        return sp.S.Zero

    def _assign(self, symbol: Symbol, value: Expr) -> None:
        self._solved = {known: formula.xreplace({symbol: value}) for known, formula in self._solved.items()}
        self._solved[symbol] = value

    def _short(self, formula: Expr) -> Expr:
        """The formula, or a new name for it if it is long."""
        if not self._is_settled or length(formula) <= _LONG:
            return formula
        name = sp.Dummy("k", real=True)
        self.values[name] = self._value(formula)
        self.named[name] = formula
        return name

    def _constrain(self, equation: Expr) -> None:
        """Add an equation in the constants alone to the constraints, unless it follows from those already there."""
        if self._is_settled or not self._value(equation).contains(0):
            raise NoSeries("no series in powers was found that satisfies the equations")
        rows = self._jacobian([*self.constraints, equation], self.constants)
        if _are_independent(rows):
            self.constraints.append(equation)
            self._settle_if_determined()

    def _jacobian(self, formulas: Sequence[Expr], constants: Sequence[Symbol]) -> list[list[arb]]:
        """The formulas' derivatives in relative changes of the constants, by forward differences."""
        here = {name: value.mid() for name, value in self.values.items()}
        # The relative step has a third of the working precision, so that the differences keep the other two thirds.
        shift = arb(2) ** (-ctx.prec // 3)
        moved = [here | {name: (here[name] + shift * abs(here[name])).mid()} for name in constants]
        return [[(self._evaluate(f, there) - self._evaluate(f, here)) / shift for there in moved] for f in formulas]

    def _settle_if_determined(self) -> None:
        """Once there is a constraint for each constant, find the constants' values and eliminate as many as can be."""
        if len(self.constraints) < len(self.constants):
            return
        self._refine()
        while self._eliminate_one():
            pass
        if sp.S.Zero in self.constraints:  # a constraint only looked independent, at values that were not yet a root
            raise NoSeries("the equations of its leading terms do not determine them")
        self._name_arguments()
        self._is_settled = True
        for symbol in [symbol for symbol in self._solved if symbol in self._later]:
            self._solved[symbol] = sp.Add(*(key * self._short(value) for key, value in self._terms(symbol).items()))

    def _refine(self) -> None:
        """Refine the constants' values to 3/5 of the working precision, by Newton's method with a fixed Jacobian.

        The fraction 3/5 is a chosen margin that leaves room for rounding. Each value gets an interval of that relative
        width, so that a coefficient which vanishes at the true root is seen to contain 0.
        """
        if not self.constants:
            return
        jacobian = arb_mat(self._jacobian(self.constraints, self.constants)).mid()
        for _ in range(_MOST_NEWTON_STEPS):
            self.values |= {name: self.values[name].mid() for name in self.constants}
            steps = jacobian.solve(arb_mat([[self._value(f).mid()] for f in self.constraints]), nonstop=True).entries()
            radius = arb(0, arb(2) ** (-ctx.prec * 3 // 5))
            for name, change in zip(self.constants, steps, strict=True):
                self.values[name] += abs(self.values[name]) * (radius - change.mid())
            if all(abs(change) < radius.rad() for change in steps):
                return
        raise NoSeries("the equations of its leading terms could not be solved")

    def _vanishing_factor(self, equation: Expr) -> Expr:
        """The factor of a constraint that vanishes at the constants' values, or the whole constraint if none does."""
        factors = factors_of(factored(equation), MOST_TERMS) or [(equation, 1)]
        own = (base for base, power in factors if power > 0 and base.free_symbols & set(self.constants))
        return next((base for base in own if self._value(base).contains(0)), equation)

    def _eliminate_one(self) -> bool:
        """Solve one constraint for one constant, with the shortest formula. Returns whether that was possible."""
        self.constraints = list(map(self._vanishing_factor, self.constraints))
        options = list(self._eliminations())
        if not options:
            return False
        best = min(options, key=lambda option: (length(option.value), option.place))
        del self.constraints[best.place]
        self._replace(best.constant, best.value)
        return True

    def _eliminations(self) -> Iterator[_Elimination]:
        """The ways to solve one constraint for one constant that keep the formulas readable.

        A solution is passed over if it is long, if it would put an integral into a very long constraint, or if it would
        put a function of the constants inside another function.
        """
        inside_calls = sp.Tuple(*sp.Tuple(*self.constraints).atoms(sp.Function)).free_symbols
        is_swollen = max(map(length, self.constraints), default=0) > _SWOLLEN
        for place, equation in enumerate(self.constraints):
            for name in self.constants:
                value = self._solved_for(equation, name)
                if value is None or length(value) > _LONG:
                    continue
                if is_swollen and value.has(GaussianIntegral):
                    continue
                if name in inside_calls and any(call.has(*self.constants) for call in value.atoms(sp.Function)):
                    continue
                yield _Elimination(place, name, value)

    def _replace(self, name: Symbol, value: Expr) -> None:
        self.constants.remove(name)
        self.constraints = [factored(equation.xreplace({name: value})) for equation in self.constraints]
        self._assign(name, value)

    def _solved_for(self, equation: Expr, name: Symbol) -> Expr | None:
        """A formula for the constant c, if the equation has the form A·c^low + B·c^high = 0. Otherwise None."""
        by_power: dict[Expr, Expr] = {}
        for term in sp.Add.make_args(equation):
            power = term.as_powers_dict().get(name, sp.S.Zero)
            weight = term / name**power
            by_power[power] = by_power.get(power, sp.S.Zero) + weight
        if len(by_power) != 2 or any(name in weight.free_symbols for weight in by_power.values()):
            return None
        (low, rest), (high, weight) = sorted(by_power.items(), key=lambda pair: pair[0])
        if self._value(weight).contains(0):
            return None
        ratio = factored(-rest / weight)
        if high - low == 1:
            return ratio
        side = 1 if self.values[name] > 0 else -1
        return factored(side * (side ** (high - low) * ratio) ** (1 / (high - low)))

    def _name_arguments(self) -> None:
        """Where a constant enters functions through one argument only, make that argument the constant instead.

        For example, if c occurs in functions only as Φ(μ/c), the new constant is a = μ/c, and c becomes μ/a.
        """
        for name in list(self.constants):
            argument = self._only_argument_with(name)
            if argument is None:
                continue
            new = sp.Dummy(real=True)
            self.values[new] = self._value(argument)
            value = self._solved_for(sp.expand(sp.numer(factored(argument - new))), name)
            if value is not None:
                renamed = self.constant("a", self.values[new], is_positive=False)
                self._replace(name, value.xreplace({new: renamed}))
        self.constraints = list(map(self._vanishing_factor, self.constraints))

    def _only_argument_with(self, name: Symbol) -> Expr | None:
        """The one compound argument of the constraints' functions that has this constant and no other, or None."""
        calls = (call for call in sp.Tuple(*self.constraints).atoms(sp.Function) if call.has(name))
        arguments = {call if isinstance(call, GaussianIntegral) else call.args[-1] for call in calls}
        # An argument -x is not a second one beside the x of some Φ(x).
        of_tails = {call.args[0] for call in sp.Tuple(*self.constraints).atoms(Phi)}
        arguments = {x for x in arguments if x in of_tails or sp.expand(-x) not in set(map(sp.expand, of_tails))}
        if len(arguments) != 1:
            return None
        argument = arguments.pop()
        if argument.is_Atom or argument.has(GaussianIntegral):
            return None
        if argument.free_symbols & set(self.constants) != {name}:
            return None
        return argument

    def simplified(self, formula: Expr) -> Expr:
        """The formula with one function call eliminated by a constraint, if that makes it shorter."""
        forms = [formula]
        for equation in self.constraints:
            for call in sorted(equation.atoms(sp.Function) & formula.atoms(sp.Function), key=sp.default_sort_key):
                mask = sp.Dummy()
                weight = equation.xreplace({call: mask}).diff(mask)
                if not weight.has(mask) and self._value(weight) != 0:
                    forms.append(factored(formula.xreplace({call: -equation.xreplace({call: sp.S.Zero}) / weight})))
        return shortest(*(form for form in forms if self._evaluate(form, self.values).is_finite()))


def _as_polynomial(formula: Expr, symbols: set[Symbol]) -> dict[Expr, Expr]:
    """A formula as a polynomial in the symbols: its coefficients by monomial, with nothing else multiplied out."""
    if not formula.free_symbols & symbols:
        return {sp.S.One: formula}
    if formula.is_Symbol:
        return {formula: sp.S.One}
    if formula.is_Pow and formula.exp.is_Integer and formula.exp > 0:
        parts = [formula.base] * int(formula.exp)
    elif formula.is_Add or formula.is_Mul:
        parts = list(formula.args)
    else:
        raise NoSeries("its leading terms cancel in a way that cannot be resolved")
    result = _as_polynomial(parts[0], symbols)
    for terms in (_as_polynomial(part, symbols) for part in parts[1:]):
        if formula.is_Add:
            pairs = [*result.items(), *terms.items()]
        else:
            pairs = [(a * b, x * y) for a, x in result.items() for b, y in terms.items()]
        result = {}
        for key, value in pairs:
            result[key] = result.get(key, sp.S.Zero) + value
    return result


def _are_independent(rows: list[list[arb]]) -> bool:
    """Whether the rows of a Jacobian are linearly independent, given that all but the last are."""
    if all(entry.contains(0) for entry in rows[-1]):
        return False
    scaled = arb_mat([[entry.mid() / max(abs(each.mid()) for each in row) for entry in row] for row in rows])
    return bool((scaled * scaled.transpose()).det() * _MOST_ILL_CONDITIONED > 1)
