"""The condition for a `Term` (a formula's tree) to exist: no division by 0, no root of a negative number, and so on.

For example, sqrt(x)/y exists where x ≥ 0 and y ≠ 0. Simplifying turns x/x into 1, so the condition is read off the
formula as the user wrote it. The proof checker accepts a claim only where this condition is proved too. The condition
is an `and` or an `or` of two kinds of leaf:

- `holds(gap, signs)`, a comparison, which says that the term `gap` has one of those signs;
- `finite(x)`, which says that x has a finite value. That can be shown but never refuted, and the same goes for a
  condition that has `UNKNOWN` as an alternative.

Three operations serve only to put conditions into a term:

- `given(value, *sources)` is a value that was worked out from the user's formulas `sources`, and exists only where they
  do. The mean E[x·G²/x] of a standard normal G has the value 1, but still needs x ≠ 0;
- `finite(x)` exists where x is finite;
- `smooth(x, *symbols)` exists where x exists, with no kink or jump, for all nearby values of those symbols.

A "switch" is an operation that changes from one formula to another at some point: `if`, `abs`, `max`, `min` or a jump.
"""

from collections.abc import Collection
from functools import cache, lru_cache

from derive.terms.algebra import Simplifier, call, connect, holds, negation, parts, subtract
from derive.terms.balls import NONNEGATIVE, NONZERO, NULL
from derive.terms.functions import FUNCTIONS, JUMPS
from derive.terms.identities import is_true
from derive.terms.parser import filled
from derive.terms.term import FALSE, INF, MINUS_INF, NAN, RELATIONS, TRUE, UNKNOWN, Term


def unrefutable(condition: Term) -> Term:
    """The condition "this one or `UNKNOWN`". It can be proved but never refuted, which suits a sufficient condition."""
    return connect("or", [condition, UNKNOWN])


@lru_cache(maxsize=16384)
def may_be_infinite(term: Term) -> bool:
    """Whether inf appears in a term. Of an integral, only the integrand counts."""
    if term is INF:
        return True
    arguments = term.args[:2] if term.op == "integral" else term.args
    return any(map(may_be_infinite, arguments))


def _finite(term: Term) -> Term:
    return TRUE if term.op == "number" else Term("finite", term)


def _nonzero(term: Term) -> Term:
    """The condition that a simplified term is not 0, factor by factor."""
    return connect("and", [holds(factor, NONZERO) for factor in parts("multiply", term)])


def _of_power(base: Term, exponent: Term) -> Term:
    """The condition for base^exponent to exist. 0^0 is 1, and a negative number has only whole powers."""
    if exponent.op == "number" and exponent.value.denominator == 1:
        return TRUE if exponent.value >= 0 else _nonzero(base)
    is_whole = holds(subtract(exponent, call("floor", exponent)), NULL)
    is_real = connect("or", [holds(base, NONNEGATIVE), is_whole])
    is_bounded = connect("or", [holds(base, NONZERO), holds(exponent, NONNEGATIVE)])
    return connect("and", [is_real, is_bounded])


def _by_cases(test: Term, if_true: Term, if_false: Term) -> list[Term]:
    """Two conditions that together ask for `if_true` where the test holds, and for `if_false` elsewhere."""
    return [connect("or", [negation(test), if_true]), connect("or", [test, if_false])]


def exists(constant: Term) -> bool:
    """Whether a term with no symbol is proved to exist."""
    return is_true(Existence(Simplifier()).of(constant))


def leaves(condition: Term) -> list[Term]:
    """The comparisons and the `finite` terms of a simplified condition."""
    if condition.op in ("and", "or"):
        return [leaf for part in condition.args for leaf in leaves(part)]
    return [condition] if condition.args else []


class Existence:
    """The conditions for terms to exist, given the simplifier that will be used on them. `of(term)` gives one.

    `unknowns` are the symbols that a model's equations are solved for. They change with any parameter, so a derivative
    diff(quantity, parameter) needs the quantity to exist for nearby values of the unknowns too.
    """

    def __init__(self, simplify: Simplifier, unknowns: Collection[Term] = ()) -> None:
        self._simplify = simplify
        self._unknowns = frozenset(unknowns)
        self.of = cache(self._of)

    def around(self, term: Term, moving: frozenset[Term]) -> Term:
        """The condition that a term exists at a point, and also for all nearby values of the `moving` symbols."""
        condition = self.of(term)
        if not moving:
            return condition
        return connect("and", [condition, self._nearby(condition, moving)])

    def _nearby(self, condition: Term, moving: frozenset[Term]) -> Term:
        """A sufficient condition for `condition` to stay true when the `moving` symbols change a little.

        Each comparison in those symbols must be strict, so x ≥ 0 becomes x > 0. Its gap must not be at a jump either.
        """
        if condition.op in ("and", "or"):
            return connect(condition.op, [self._nearby(part, moving) for part in condition.args])
        if condition.op != "holds" or not condition.symbols & moving:
            return unrefutable(condition)
        gap = condition.args[0]
        strictly = holds(gap, condition.value - NULL)
        return unrefutable(connect("and", [strictly, self.off_jumps(gap, moving)]))

    def off_jumps(self, term: Term, moving: frozenset[Term]) -> Term:
        """A sufficient condition that a simplified term or comparison does not jump in the `moving` symbols."""
        jumps = ("if", *JUMPS)
        may_jump = term.find("holds", *jumps) or any(node.args[1].symbols & moving for node in term.find("power"))
        return self._off_switches(term, moving, jumps) if may_jump else TRUE

    def _off_switches(self, term: Term, moving: frozenset[Term], ops: tuple[str, ...]) -> Term:
        """The condition that no switch among `ops` is at its switching point, if it depends on the `moving` symbols.

        For abs(x - 1) that is x ≠ 1, and for max(x, y) it is x ≠ y. The term must be simplified.
        """
        if not term.symbols & moving:
            return TRUE
        inner = [self._off_switches(argument, moving, ops) for argument in term.args]
        if term.op == "integral":
            z = term.args[3]  # the variable of integration
            if any(z in condition.symbols for condition in inner):
                return UNKNOWN
        if term.op == "if":
            of_test, of_chosen, of_otherwise = inner
            inner = [of_test, *_by_cases(term.args[0], of_chosen, of_otherwise)]
        elif term.op in ("max", "min") and term.op in ops:
            for k, argument in enumerate(term.args):
                inner += [_nonzero(subtract(argument, earlier)) for earlier in term.args[:k]]
        elif term.op == "floor" and term.op in ops:
            fractional_part = subtract(term.args[0], term)
            inner.append(_nonzero(fractional_part))
        elif term.op == "power" and term.args[1].symbols & moving:  # 0^x jumps at x = 0
            # Only a part without a variable of integration can be shown not to be 0.
            plain = [part for part in term.args if not any(name.op == "variable" for name in part.symbols)]
            inner.append(connect("or", map(_nonzero, plain or term.args)))
        elif term.op == "holds" or term.op in ops:
            inner.append(_nonzero(term.args[0]))
        return connect("and", inner)

    def _of(self, term: Term) -> Term:
        """The condition for a term to exist: its arguments exist, and its own operation is defined at them."""
        simplify = self._simplify
        op = term.op
        if op == "if":  # only the branch that is taken must exist
            test, chosen, otherwise = term.args
            branches = _by_cases(simplify(test), self.of(chosen), self.of(otherwise))
            return connect("and", [self.of(test), *branches])
        inner = list(map(self.of, term.args))
        arguments = list(map(simplify, term.args))
        if op in ("given", "smooth", "finite", "diff", "integral"):
            return self._of_special(term, inner, arguments)
        if op == "power":
            inner.append(_of_power(*arguments))
        elif op in FUNCTIONS and FUNCTIONS[op].domain:
            inner.append(simplify(filled(FUNCTIONS[op].domain, *term.args)))
        inner += self._of_infinities(term, arguments)
        if simplify(term) is NAN and not term.find("given"):
            return FALSE
        return connect("and", inner)

    def _of_infinities(self, term: Term, arguments: list[Term]) -> list[Term]:
        """The conditions that keep an operation from meeting an undefined form such as inf - inf or 0·inf.

        Simplifying deals with an argument that is exactly ±inf. An argument or a result that is infinite only at some
        points, such as piecewise(inf, x < 0, x), is required to be finite.
        """
        infinite = [argument for argument in arguments if may_be_infinite(argument)]
        harmless = 1 if term.op in RELATIONS else 0  # one side of a comparison may be infinite
        if term.op in ("max", "min", "and", "or", "not") or len(infinite) <= harmless:
            return []
        conditions = []
        for value in (*infinite, self._simplify(term)):
            hides_infinity = may_be_infinite(value) and value not in (INF, MINUS_INF)
            if hides_infinity and value.op != "holds":
                conditions.append(_finite(value))
        return conditions

    def _of_special(self, term: Term, inner: list[Term], arguments: list[Term]) -> Term:
        """The condition for an operation with a rule of its own, from the `inner` conditions of its arguments."""
        value = self._simplify(term)
        if term.op == "given":
            # The derived formula may fail where the user's sources exist, so its failure refutes nothing. Conditions
            # on a random variable are left out, because they were checked when the mean over it was taken.
            of_value, *of_sources = inner
            needs = [part for condition in of_sources for part in parts("and", condition)]
            not_random = [part for part in needs if not part.find("random")]
            return connect("and", [unrefutable(of_value), *not_random])
        if term.op == "finite":
            return unrefutable(connect("and", [*inner, _finite(*arguments)]))
        if term.op == "smooth":
            return self._of_smooth(*term.args)
        if term.op == "diff":
            quantity, parameter = term.args
            nearby = self.around(quantity, self._unknowns | parameter.symbols)
            if value is NAN:
                return FALSE
            return connect("and", [nearby, _finite(value)])
        return _of_integral(term, value, inner, arguments)

    def _of_smooth(self, formula: Term, *symbols: Term) -> Term:
        """The condition that a formula exists, with no kink or jump, for all nearby values of some symbols."""
        moving = frozenset(symbols)
        # The kinks are found before any variable is given its value.
        free = Existence(Simplifier())
        off_kinks = self._off_switches(free._simplify(formula), moving, ("if", "abs", "max", "min", *JUMPS))
        return self._simplify(connect("and", [free.around(formula, moving), unrefutable(off_kinks)]))


def _of_integral(term: Term, value: Term, inner: list[Term], arguments: list[Term]) -> Term:
    """The condition for ∫ factor·φ(position) dz to exist, where φ is the normal density.

    `value` and `arguments` are simplified, and `inner` has the conditions of the arguments. Those that depend on z are
    left to the numerical integrator, which gives nan where its integrand does not exist. But it sees only the
    simplified integrand. So if simplifying has removed such a condition, as in z/z, the answer is `UNKNOWN`.
    """
    factor, position, *_ = arguments
    z = term.args[3]  # the variable of integration
    still_seen = Existence(Simplifier()).of(Term("add", factor, position))
    needs = [part for condition in inner for part in parts("and", condition)]
    with_z = [part for part in needs if z in part.symbols]
    without_z = [part for part in needs if z not in part.symbols]
    is_nothing_hidden = {leaf for part in with_z for leaf in leaves(part)} <= set(leaves(still_seen))
    return connect("and", [*without_z, _finite(value), TRUE if is_nothing_hidden else UNKNOWN])
