"""Where a term exists, as a condition that is read off the term before any of it can cancel.

Beside comparisons, such a condition may ask that a term be `finite`. That can be shown but never refuted, and the same
goes for a condition that has `unknown` as an alternative.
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
    return connect("or", [condition, UNKNOWN])


@lru_cache(maxsize=16384)
def may_be_infinite(term: Term) -> bool:
    return term is INF or any(map(may_be_infinite, term.args[:2] if term.op == "integral" else term.args))


def _finite(term: Term) -> Term:
    return TRUE if term.op == "number" else Term("finite", term)


def _nonzero(term: Term) -> Term:
    return connect("and", [holds(factor, NONZERO) for factor in parts("multiply", term)])


def _of_power(base: Term, exponent: Term) -> Term:
    """0^0 is 1, and a negative number has only whole powers."""
    if exponent.op == "number" and exponent.value.denominator == 1:
        return TRUE if exponent.value >= 0 else _nonzero(base)
    is_whole = holds(subtract(exponent, call("floor", exponent)), NULL)
    real, bounded = [holds(base, NONNEGATIVE), is_whole], [holds(base, NONZERO), holds(exponent, NONNEGATIVE)]
    return connect("and", [connect("or", real), connect("or", bounded)])


def exists(constant: Term) -> bool:
    """Whether a term with no symbol is proved to exist."""
    return is_true(Existence(Simplifier()).of(constant))


def leaves(condition: Term) -> list[Term]:
    """The comparisons and the `finite` terms of a simplified condition."""
    if condition.op in ("and", "or"):
        return [leaf for part in condition.args for leaf in leaves(part)]
    return [condition] if condition.args else []


class Existence:
    """The condition for a term to exist, given the simplifier that will be used on it.

    `unknowns` are the symbols that move when a derivative is taken, beside its own parameter.
    """

    def __init__(self, simplify: Simplifier, unknowns: Collection[Term] = ()) -> None:
        self._simplify, self._unknowns = simplify, frozenset(unknowns)
        self.of = cache(self._of)

    def around(self, term: Term, moving: frozenset[Term]) -> Term:
        """That it also exists for nearby values of some symbols."""
        condition = self.of(term)
        return connect("and", [condition, self._nearby(condition, moving)]) if moving else condition

    def _nearby(self, condition: Term, moving: frozenset[Term]) -> Term:
        """It is enough that no gap that moves is 0 or on a jump, among those that the condition rests on."""
        if condition.op in ("and", "or"):
            return connect(condition.op, [self._nearby(part, moving) for part in condition.args])
        if condition.op != "holds" or not condition.symbols & moving:
            return unrefutable(condition)
        apart = self._off_switches(condition.args[0], moving, ("if", *JUMPS))
        return unrefutable(connect("and", [holds(condition.args[0], condition.value - NULL), apart]))

    def _off_switches(self, term: Term, moving: frozenset[Term], ops: tuple[str, ...]) -> Term:
        """That no switch of these kinds is about to flip, in a simplified term."""
        if not term.symbols & moving:
            return TRUE
        inner = [self._off_switches(argument, moving, ops) for argument in term.args]
        if term.op == "integral" and any(term.args[3] in condition.symbols for condition in inner):
            return UNKNOWN
        if term.op == "if":
            inner[1:] = connect("or", [negation(term.args[0]), inner[1]]), connect("or", [term.args[0], inner[2]])
        if term.op in ("max", "min") and term.op in ops:
            inner += [_nonzero(subtract(a, b)) for k, a in enumerate(term.args) for b in term.args[:k]]
        elif term.op == "holds" or (term.op in ops and term.op != "if"):
            x = term.args[0]
            inner.append(_nonzero(subtract(x, term) if term.op == "floor" else x))
        return connect("and", inner)

    def _of(self, term: Term) -> Term:
        simplify, op = self._simplify, term.op
        if op == "if":
            test, chosen, otherwise = simplify(term.args[0]), *map(self.of, term.args[1:])
            branches = connect("or", [negation(test), chosen]), connect("or", [test, otherwise])
            return connect("and", [self.of(term.args[0]), *branches])
        inner, arguments = list(map(self.of, term.args)), list(map(simplify, term.args))
        if op in ("given", "smooth", "finite", "diff", "integral"):
            return self._of_special(term, inner, arguments)
        if op == "power":
            inner.append(_of_power(*arguments))
        elif op in FUNCTIONS and FUNCTIONS[op].domain:
            inner.append(simplify(filled(FUNCTIONS[op].domain, *term.args)))
        # An infinity may take part in arithmetic only where it is plain what comes of it.
        infinite = sum(map(may_be_infinite, arguments)) - (op in RELATIONS)
        if op not in ("max", "min", "and", "or", "not") and infinite > 0:
            hidden = (x for x in (*arguments, simplify(term)) if may_be_infinite(x) and x not in (INF, MINUS_INF))
            inner += (_finite(x) for x in hidden if x.op != "holds")
        return FALSE if simplify(term) is NAN and not term.find("given") else connect("and", inner)

    def _of_special(self, term: Term, inner: list[Term], arguments: list[Term]) -> Term:
        value = self._simplify(term)
        if term.op == "given":
            # A derived value, which may fail where its typed sources do not. Deriving it settled what is random.
            sources = (part for condition in inner[1:] for part in parts("and", condition))
            return connect("and", [unrefutable(inner[0]), *(part for part in sources if not part.find("random"))])
        if term.op == "finite":
            return unrefutable(connect("and", [*inner, _finite(*arguments)]))
        if term.op == "smooth":
            # The kinks are found before any variable is given its value.
            moving, free = frozenset(term.args[1:]), Existence(Simplifier())
            kinks = self._off_switches(free._simplify(term.args[0]), moving, ("if", "abs", "max", "min", *JUMPS))
            return self._simplify(connect("and", [free.around(term.args[0], moving), unrefutable(kinks)]))
        if term.op == "diff":
            nearby = self.around(term.args[0], self._unknowns | term.args[1].symbols)
            return FALSE if value is NAN else connect("and", [nearby, _finite(value)])
        # The integrator sees where its integrand fails, so it is enough that simplifying has hidden nothing from it.
        kept = Existence(Simplifier()).of(Term("add", *arguments[:2]))
        z, needs = term.args[3], [part for condition in inner for part in parts("and", condition)]
        is_seen = {leaf for part in needs if z in part.symbols for leaf in leaves(part)} <= set(leaves(kept))
        plain = [part for part in needs if z not in part.symbols]
        return connect("and", [*plain, _finite(value), TRUE if is_seen else UNKNOWN])
