"""The coefficients of the unknowns' series, order by order.

The leading ones meet a nonlinear system, which is solved as far as algebra goes; what is left defines named constants.
Every later one enters linearly. Numbers at one point say which terms vanish, and which root is meant.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, islice

import sympy as sp
from flint import arb, arb_mat, ctx
from sympy import Expr, Symbol

from derive.closed_forms.rational import factored, factors_of, length, shortest, simplest
from derive.closed_forms.series import NoSeries, Series
from derive.formulas.integral import Bound, GaussianIntegral
from derive.formulas.listed import Pick
from derive.formulas.special import Phi

Evaluator = Callable[[Expr, Mapping[Symbol, arb]], arb]

_LONG, _SWOLLEN = 70, 2000
_MOST_ROUNDS, _MOST_SKIPPED = 24, 3


class Orders:
    """`values` has balls for the parameters and the leading coefficients. `fresh` gives names that are free."""

    def __init__(self, values: Mapping[Symbol, arb], evaluate: Evaluator, fresh: Callable[[str], str]) -> None:
        self.values, self._evaluate, self._fresh = dict(values), evaluate, fresh
        self.constants: list[Symbol] = []
        """The leading coefficients that have no formula. Once settled, `constraints` are their equations."""
        self.constraints: list[Expr] = []
        self.named: dict[Symbol, Expr] = {}
        """Long formulas, each in the constants and the ones before it."""
        self.taken_for_zero: set[Expr] = set()
        """The coefficients that could not be told from 0 at the `values`."""
        self._solved: dict[Symbol, Expr] = {}
        self._later: dict[Symbol, int] = {}
        self._equations: list[Iterator[Expr]] = []
        self._waiting: list[Expr] = []
        self._is_settled, self._rounds = False, 0

    def constant(self, name: str, value: arb, is_positive: bool) -> Symbol:
        self.constants.append(symbol := Symbol(self._fresh(name), real=True, positive=is_positive or None))
        self.values[symbol] = value
        return symbol

    def later(self, order: int) -> Symbol:
        self._later[symbol := sp.Dummy(f"c{order}", real=True)] = order
        return symbol

    def require(self, residuals: Sequence[Series]) -> None:
        self._equations = [map(series.__getitem__, count(series.start)) for series in residuals if not series.is_zero]
        self._settle_if_determined()

    def sign_of(self, formula: Expr) -> int:
        """While the equations themselves are being expanded, only the leading coefficients can be asked about."""
        if self._equations and (formula := formula.xreplace(self._solved)).has(*self._later):
            formula = self.determined(formula)
        if formula.has(*self._later):
            raise NoSeries("its leading terms cancel in a way that cannot be resolved")
        # Under an integral sign, any ordinary value of the variable shows whether a coefficient is 0.
        formula = formula.xreplace(
            {pick: pick.args[1].numbers[0] for pick in formula.atoms(Pick) if pick.args[0] in formula.free_symbols}
        )
        anywhere = {z: arb(7) / 16 for z in formula.free_symbols if isinstance(z, Bound)}
        value = self._evaluate(formula, self.values | anywhere)
        if value.contains(0):
            self.taken_for_zero.add(formula)
        return 1 if value > 0 else -1 if value < 0 else 0

    def determined(self, formula: Expr) -> Expr:
        """In the parameters and the named constants alone."""
        while not self._is_settled or (terms := self._terms(formula)).keys() - {sp.S.One}:
            self._advance()
        return terms.get(sp.S.One, sp.S.Zero)

    def check_orders(self, number: int) -> None:
        """Raises unless the equations hold to so many orders, which `determined` alone may not have needed."""
        while self._equations and self._rounds < min(number, _MOST_ROUNDS):
            self._advance()

    def _value(self, formula: Expr) -> arb:
        if not (value := self._evaluate(formula, self.values)).is_finite():
            raise NoSeries("one of its coefficients is infinite or cannot be evaluated")
        return value

    def _terms(self, formula: Expr) -> dict[Expr, Expr]:
        """As a polynomial in the later coefficients that are still unknown, without the terms that vanish."""
        formula = formula.xreplace(self._solved)
        known = self.values.keys() - ([] if self._is_settled else self.constants)
        whole = (call for call in formula.atoms(GaussianIntegral) if call.free_symbols <= known)
        formula = formula.xreplace({call: sp.S.Zero for call in whole if self._value(call).contains(0)})
        terms = _as_polynomial(formula, set(self._later)).items()
        may_vanish = ((key, value) for key, value in terms if self._is_settled or key != 1)
        vanishing = {key for key, value in may_vanish if self._value(value).contains(0)}
        self.taken_for_zero.update(value for key, value in terms if key in vanishing)
        return {key: simplest(value) for key, value in terms if key not in vanishing}

    def _advance(self) -> None:
        """Take in one more order of each equation."""
        self._rounds += 1
        if self._rounds > _MOST_ROUNDS or not self._equations:
            raise NoSeries("the equations do not determine its coefficients order by order")
        equations, self._equations = self._equations, []
        pending, self._waiting = [*self._waiting, *map(self._next_of, equations)], []
        self._equations = equations
        for equation in sorted(pending, key=lambda each: (len(each.free_symbols & self._later.keys()), length(each))):
            terms = self._terms(equation)
            linear = [key for key in terms if key.is_Symbol and sum(other.has(key) for other in terms) == 1]
            if linear:
                pivot = max(linear, key=lambda key: (self._later[key], -length(terms[key])))
                divisor = self._short(terms[pivot])
                others = (
                    (key, factored(-self._short(value) / divisor)) for key, value in terms.items() if key != pivot
                )
                self._assign(pivot, sp.Add(*(key * self._short(value) for key, value in others)))
            elif terms.keys() - {sp.S.One}:
                self._waiting.append(equation)
            elif terms:
                self._constrain(terms[sp.S.One])

    def _next_of(self, coefficients: Iterator[Expr]) -> Expr:
        """Orders that cancel identically are passed over, so that no equation falls behind the others."""
        return next(
            (each for each in islice(coefficients, _MOST_SKIPPED) if set(self._terms(each).values()) - {0}), sp.S.Zero
        )

    def _assign(self, symbol: Symbol, value: Expr) -> None:
        self._solved = {known: formula.xreplace({symbol: value}) for known, formula in self._solved.items()}
        self._solved[symbol] = value

    def _short(self, formula: Expr) -> Expr:
        if not self._is_settled or length(formula) <= _LONG:
            return formula
        name = sp.Dummy("k", real=True)
        self.named[name], self.values[name] = formula, self._value(formula)
        return name

    def _constrain(self, equation: Expr) -> None:
        if self._is_settled or not self._value(equation).contains(0):
            raise NoSeries("no series in powers was found that satisfies the equations")
        rows = self._jacobian([*self.constraints, equation], self.constants)
        if _are_independent(rows):
            self.constraints.append(equation)
            self._settle_if_determined()

    def _jacobian(self, formulas: Sequence[Expr], constants: Sequence[Symbol]) -> list[list[arb]]:
        """In relative changes, by differences."""
        here, shift = {name: value.mid() for name, value in self.values.items()}, arb(2) ** (-ctx.prec // 3)
        moved = [here | {name: (here[name] + shift * abs(here[name])).mid()} for name in constants]
        return [[(self._evaluate(f, there) - self._evaluate(f, here)) / shift for there in moved] for f in formulas]

    def _settle_if_determined(self) -> None:
        if len(self.constraints) < len(self.constants):
            return
        self._refine()
        while self._eliminate_one():
            pass
        if sp.S.Zero in self.constraints:  # one only looked independent, at values that were not yet a root
            raise NoSeries("the equations of its leading terms do not determine them")
        self._name_arguments()
        self._is_settled = True
        for symbol in [symbol for symbol in self._solved if symbol in self._later]:
            self._solved[symbol] = sp.Add(*(key * self._short(value) for key, value in self._terms(symbol).items()))

    def _refine(self) -> None:
        if not self.constants:
            return
        jacobian = arb_mat(self._jacobian(self.constraints, self.constants)).mid()
        for _ in range(12):
            self.values |= {name: self.values[name].mid() for name in self.constants}
            steps = jacobian.solve(arb_mat([[self._value(f).mid()] for f in self.constraints]), nonstop=True).entries()
            radius = arb(0, arb(2) ** (-ctx.prec * 3 // 5))
            for name, change in zip(self.constants, steps, strict=True):
                self.values[name] += abs(self.values[name]) * (radius - change.mid())
            if all(abs(change) < radius.rad() for change in steps):
                return
        raise NoSeries("the equations of its leading terms could not be solved")

    def _vanishing_factor(self, equation: Expr) -> Expr:
        factors = factors_of(factored(equation)) or [(equation, 1)]
        own = (base for base, power in factors if power > 0 and base.free_symbols & set(self.constants))
        return next((base for base in own if self._value(base).contains(0)), equation)

    def _eliminate_one(self) -> bool:
        """Solve an equation for a constant, unless that would nest functions, or put integrals into a huge formula."""
        self.constraints = list(map(self._vanishing_factor, self.constraints))
        inside = sp.Tuple(*sp.Tuple(*self.constraints).atoms(sp.Function)).free_symbols
        is_swollen = max(map(length, self.constraints), default=0) > _SWOLLEN
        options = [
            (length(value), place, name, value)
            for place, equation in enumerate(self.constraints)
            for name in self.constants
            if (value := self._solved_for(equation, name)) is not None
            and length(value) <= _LONG
            and not (is_swollen and value.has(GaussianIntegral))
            and (name not in inside or not any(call.has(*self.constants) for call in value.atoms(sp.Function)))
        ]
        if options:
            _, place, name, value = min(options, key=lambda option: option[:2])
            del self.constraints[place]
            self._replace(name, value)
        return bool(options)

    def _replace(self, name: Symbol, value: Expr) -> None:
        self.constants.remove(name)
        self.constraints = [factored(equation.xreplace({name: value})) for equation in self.constraints]
        self._assign(name, value)

    def _solved_for(self, equation: Expr, name: Symbol) -> Expr | None:
        """If the equation has just two powers of the constant."""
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
        ratio, side = factored(-rest / weight), 1 if self.values[name] > 0 else -1
        return ratio if high - low == 1 else factored(side * (side ** (high - low) * ratio) ** (1 / (high - low)))

    def _name_arguments(self) -> None:
        """A constant that enters the Gaussian functions through one argument gives way to that argument."""
        for name in list(self.constants):
            calls = (call for call in sp.Tuple(*self.constraints).atoms(sp.Function) if call.has(name))
            arguments = {call if isinstance(call, GaussianIntegral) else call.args[-1] for call in calls}
            of_tails = {call.args[0] for call in sp.Tuple(*self.constraints).atoms(Phi)}
            arguments = {x for x in arguments if x in of_tails or sp.expand(-x) not in set(map(sp.expand, of_tails))}
            if (
                len(arguments) == 1
                and not ((x := arguments.pop()).is_Atom or x.has(GaussianIntegral))
                and x.free_symbols & set(self.constants) == {name}
            ):
                new = sp.Dummy(real=True)
                self.values[new] = self._value(x)
                if (value := self._solved_for(sp.expand(sp.numer(factored(x - new))), name)) is not None:
                    renamed = self.constant("a", self.values[new], is_positive=False)
                    self._replace(name, value.xreplace({new: renamed}))
        self.constraints = list(map(self._vanishing_factor, self.constraints))

    def simplified(self, formula: Expr) -> Expr:
        """With the constraints used to replace a call, where that makes it shorter."""
        forms = [formula]
        for equation in self.constraints:
            for call in sorted(equation.atoms(sp.Function) & formula.atoms(sp.Function), key=sp.default_sort_key):
                weight = equation.xreplace({call: (mask := sp.Dummy())}).diff(mask)
                if not weight.has(mask) and self._value(weight) != 0:
                    forms.append(factored(formula.xreplace({call: -equation.xreplace({call: sp.S.Zero}) / weight})))
        return shortest(*(form for form in forms if self._evaluate(form, self.values).is_finite()))


def _as_polynomial(formula: Expr, symbols: set[Symbol]) -> dict[Expr, Expr]:
    """Its coefficients by monomial, with nothing else multiplied out."""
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
        pairs = (
            [*result.items(), *terms.items()]
            if formula.is_Add
            else [(a * b, x * y) for a, x in result.items() for b, y in terms.items()]
        )
        result = {}
        for key, value in pairs:
            result[key] = result.get(key, sp.S.Zero) + value
    return result


def _are_independent(rows: list[list[arb]]) -> bool:
    if all(entry.contains(0) for entry in rows[-1]):
        return False
    scaled = arb_mat([[entry.mid() / max(abs(each.mid()) for each in row) for entry in row] for row in rows])
    return bool((scaled * scaled.transpose()).det() * 10**14 > 1)
