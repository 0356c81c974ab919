"""Quadratic bounds on the logarithm of an integrand's absolute value in a tail, with one rule for each operation.

The error estimate of a Gaussian integral must count the tail that no quadrature node reaches, or mass far out would be
lost unseen. If log|integrand| is below a falling quadratic there, the tail's integral has a bound in closed form. These
rules build that quadratic from the integrand's formula. They are evaluated in floating point, for the results that are
not proved.

A *curve* is a quadratic in the distance v ≥ 0 into the tail. For a part x of the formula and a `side` of 1 or -1,

    log_upper(x, side) is a curve with   side·log|x| ≤ curve(v)   for every v ≥ 0.

So the side 1 bounds |x| from above, and the side -1 from below, as a divisor needs. Each rule finds this curve from the
curves of the operation's arguments: that of a product, for one, is the sum of its factors' curves.

For example, beyond z = 10 the factors of exp(z)·φ(z), with the normal density φ, have the curves 10 + v and
-(10 + v)²/2. So their product has the curve -40 - 9v - v²/2.

Some rules need curves round x itself, as log|exp(x)| = x does. The base classes give those:

    side·x ≤ upper(x, side)        floor(x) ≤ |x| ≤ size(x)        part(x, side) ≤ max(side·x, 0) ≤ excess(x, side)
"""

import math
from abc import abstractmethod

from numerics.compiler.graph import Node
from numerics.quadrature.bounds.curves import BoundCurve
from numerics.quadrature.bounds.envelopes import SIDES, SUMS
from numerics.quadrature.bounds.rewriting import majorant, rewritten
from numerics.quadrature.bounds.value_rules import LIKE_A_LINE_AT_0, ValueRules, range_of

_LOG_ROOT_OF_2PI = math.log(2 * math.pi) / 2
_MOST_TERMS = 200
"""Nested sums are flattened into at most so many terms."""


class LogRules(ValueRules):
    """The rules behind `log_upper`. They leave that for an inner integral to a subclass.

    The integrand is the graph `source`, with a node for each operation. `value_of` gives a node's value if that does
    not depend on the variable of integration, and `_nothing` is the infinite curve, which stands for no bound.

    `curves` does the algebra: `flat` and `level` make constant curves, and `hull` makes one above several others.
    `tighter(first, second, lean)` picks one of two valid bounds: the second if it is no higher, apart from a slope that
    may be greater by up to `lean`. Coefficients depend on the model's parameters, so a rule cannot branch with `if`. It
    uses `choose(test, if_positive, otherwise)`, with a test such as `may_be(x, side)`, which is positive if side·x can
    be.
    """

    def _log_upper(self, node: Node, side: int) -> BoundCurve:
        curves = self.curves
        value = self.value_of(node)
        if value is not None:
            logarithm = curves.apply("log", curves.apply("abs", value))
            return curves.flat(logarithm if side > 0 else curves.negate(logarithm))
        name, arguments, _ = self.source.operations[node]
        if name in LIKE_A_LINE_AT_0 and side < 0:  # for tanh, erf and the like, |f(x)| ≥ min(|x|, 1)/2
            return curves.plus(curves.positive_part(self.log_upper(arguments[0], -1)), curves.level(math.log(2)))
        same = rewritten(self.source, node)  # an equal formula in other operations, if one is known
        if same is not None:
            return self.log_upper(same, side)
        match name:
            case "negate" | "abs":
                return self.log_upper(arguments[0], side)
            case "multiply" | "square" | "divide":
                second = self.log_upper(arguments[-1], -side if name == "divide" else side)
                return curves.plus(self.log_upper(arguments[0], side), second)
            case "reciprocal":
                return self.log_upper(arguments[0], -side)
            case "sqrt":
                half = curves.times(curves.number(1 / 2), self.log_upper(arguments[0], side))
                return self._unless_negative(arguments[0], half)
            case "exp":
                return self.upper(arguments[0], side)
            case "power":
                base, exponent = arguments
                return self._product(exponent, self.source.apply("log", base), side)
            # A sum that is linear in the variable is left to the last line, since the bounds on its value are tight.
            case "add" | "subtract" if not self._is_line(node):
                return self._log_of_sum(node) if side > 0 else self._log_below_sum(node)
            case "max" | "min" if side > 0:
                by_terms = curves.hull(*map(self.log_upper, arguments))
                return curves.tighter(by_terms, curves.logarithm(self.size(node)), curves.one)
            case "select":
                test, if_positive, otherwise = arguments
                return self._selected(test, self.log_upper(if_positive, side), self.log_upper(otherwise, side))
            case "sigmoid" | "softplus":
                return self._log_of_ramp(node, side)
            case "phi" | "Phi" | "hazard" | "moment" | "tail0" | "tail":
                return self._log_of_gaussian(node) if side > 0 else self._log_below_gaussian(node)
            case "gamma" if side < 0:  # Γ(x) is above 1/e for all x > 0
                return curves.choose(self.may_be(arguments[0], -1), self._nothing, curves.level(1))
            case "integral":
                return self.log_of_integral(node) if side > 0 else self._nothing
        return self._log_by_default(node) if side > 0 else self._log_below_value(node)

    def _log_by_default(self, node: Node) -> BoundCurve:
        """A curve above log|x| for an operation with no rule: from a larger formula, its range, or its value."""
        larger = majorant(self.source, node)
        if larger is not None:
            return self.log_upper(larger)
        name = self.source.operations[node].name
        if name in LIKE_A_LINE_AT_0:
            _, most = range_of(name)
            return self.curves.level(math.log(most))
        return self.curves.logarithm(self.size(node))

    @abstractmethod
    def log_of_integral(self, integral: Node) -> BoundCurve:
        """A curve above the logarithm of an inner integral's size."""

    def _log_of_sum(self, node: Node) -> BoundCurve:
        """A curve above log|sum|. A sum of n terms is at most n times the largest."""
        terms: list[Node] = []
        pending = [node]
        while pending:
            term = pending.pop()
            name, arguments, _ = self.source.operations[term]
            is_sum = name in SUMS and self.value_of(term) is None and not self._is_line(term)
            if is_sum and len(terms) + len(pending) < _MOST_TERMS:
                pending += arguments
            else:
                terms.append(term)
        largest = self.curves.hull(*map(self.log_upper, terms))
        return self.curves.plus(largest, self.curves.level(math.log(len(terms))))

    def _log_below_sum(self, node: Node) -> BoundCurve:
        """A curve above -log|a ± b|. A sum of two terms of one sign is at least as large as either."""
        curves = self.curves
        name, (a, b), _ = self.source.operations[node]
        sign_of_b = 1 if name == "add" else -1
        # For each sign, whether either term may have it. If both signs may occur, the terms can cancel.
        may_be = [curves.largest(self.may_be(a, side), self.may_be(b, sign_of_b * side)) for side in SIDES]
        by_value = self._log_below_value(node)
        best = by_value
        for term in (a, b):
            own = self.log_upper(term, -1)
            usual = curves.tighter(best, own, curves.zero)
            # In an inner integral whose variable y starts at 0, a curve also has the term pole·max(0, -log|y|), which
            # allows a singularity |y|^-pole.
            if own.pole == best.pole:
                best = usual
            else:  # the curve with the smaller `pole` is the lower one near y = 0, where the bound matters
                is_stronger = curves.smallest(curves.subtract(best.pole, own.pole), curves.is_finite(own))
                best = curves.choose(is_stronger, own, usual)
        return curves.choose(curves.smallest(*may_be), by_value, best)

    def _log_of_ramp(self, node: Node, side: int) -> BoundCurve:
        """A curve above side·log f(x), for the sigmoid or the softplus.

        Both lie between exp(min(x, 0))/2 and exp(x).
        """
        curves = self.curves
        name, (x,), _ = self.source.operations[node]
        if side < 0:
            return curves.plus(self.excess(x, -1), curves.level(math.log(2)))
        usual = curves.level(0) if name == "sigmoid" else self._log_of_rise(x, 1)
        return curves.tighter(usual, self.upper(x, 1), self._lean)

    def _log_of_rise(self, x: Node, offset: float) -> BoundCurve:
        """A curve above log(|x| + offset)."""
        curves = self.curves
        larger = curves.hull(self.log_upper(x), curves.level(math.log(offset)))
        return curves.plus(larger, curves.level(math.log(2)))

    def _fall(self, x: Node, side: int) -> BoundCurve:
        """A curve above -max(side·x, 0)²/2. That is concave in x, and so lies below its tangent at v = 0."""
        curves = self.curves
        half = curves.number(1 / 2)
        part = self.part(x, side)
        inwards = self.upper(x, -side)
        receding = curves.opposite(curves.times(half, curves.product_below(part, part)))
        distance = curves.largest(curves.negate(inwards.constant), curves.zero)
        start = curves.negate(curves.multiply(half, curves.multiply(distance, distance)))
        tangent = BoundCurve(start, *(curves.apply("multiply", distance, rate) for rate in inwards.rates))
        return curves.tighter(receding, tangent, self._lean)

    def _log_of_gaussian(self, node: Node) -> BoundCurve:
        """A curve above log|f(x)|, where f is φ, Φ, the hazard φ(x)/Φ(-x) or a truncated moment.

        The operation "moment" is T(k, x) = E max(0, G + x)^k for a standard normal G, which obeys

            T(k, x) ≤ exp(-max(-x, 0)²/2)·(|x| + k)^k.

        The hazard is bounded as for k = 1. The operation "tail" is the decaying part of T(k, x), which subtracts
        E (G + x)^k where x > 0, and "tail0" is the same for k = 0.
        """
        curves = self.curves
        name, arguments, _ = self.source.operations[node]
        x = arguments[0]
        order = 1 if name == "hazard" else 0
        if name in ("moment", "tail"):
            order = int(self.source.constant_of(arguments[1]) or 0)
        # The density and the tails fall away on both sides, and the others only on the left.
        sides = SIDES if name in ("phi", "tail0", "tail") else (-1,)
        bound = curves.plus(*(self._fall(x, side) for side in sides))
        if order:
            bound = curves.plus(bound, curves.times(curves.number(order), self._log_of_rise(x, order)))
        return bound

    def _log_below_gaussian(self, node: Node) -> BoundCurve:
        """A curve above minus the logarithm of φ, Φ, the hazard or a truncated moment.

        With n = max(-x, 0), Φ(x) and the hazard are at least φ(n + 1), and any truncated moment is at least φ(n + 2).
        """
        curves = self.curves
        name, arguments, _ = self.source.operations[node]
        if name in ("tail0", "tail"):
            return self._nothing
        distance = self.size(arguments[0]) if name == "phi" else self.excess(arguments[0], -1)
        distance = curves.plus(distance, curves.level({"phi": 0, "moment": 2}.get(name, 1)))
        exponent = curves.times(curves.number(1 / 2), curves.product_above(distance, distance))
        return curves.plus(exponent, curves.level(_LOG_ROOT_OF_2PI))
