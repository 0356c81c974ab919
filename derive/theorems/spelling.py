"""Formulas in the notation of papers, with each symbol defined and given one meaning.

`as_in_papers` rewrites a formula of the engine. For example,

    E[step(|w|)]                                   becomes   P(w ≠ 0)
    T(2, a) - T(2, a - c) - 2c·T(1, a - c)         becomes   E[min((G + a)₊, c)²]

where T(k, a) = E max(0, G + a)^k for a standard normal G. `glossary` says what the special functions in some formulas
are, and `told_apart` renames the symbols that would print alike.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import permutations

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.families import Family
from derive.calculus.heavy_tails import Laplace, Student
from derive.calculus.spectra import Autoregressive, MarchenkoPastur
from derive.formulas.declared import Declared
from derive.formulas.printing import latex_symbol
from derive.formulas.special import Phi, T, hazard, phi, sigmoid, softplus, step
from derive.model import Prose
from derive.model.cancelling import plain_sign
from derive.problems import symbols as s
from derive.problems.notation import ClassAverage, Expectation, Probability, SampleMean, WeightMean
from derive.theorems import notation as k
from derive.theorems.claims import listed, say

Mean = SampleMean
"""The one kind of mean in which a theorem's formulas are built. It is printed as `Expected`."""

_DOT = k.Letter(".", r"\cdot", role="placeholder")
_MEANINGS: dict[type, Prose] = {
    Phi: (k.Letter("Phi"), " is the standard normal distribution function"),
    phi: (k.Letter("phi", r"\varphi"), " is the standard normal density"),
    k.PositivePart: (k.PositivePart(_DOT), " is the positive part"),
    sigmoid: ("sigmoid is the logistic function",),
    softplus: (k.Equal(softplus(_DOT), sp.log(1 + sp.exp(_DOT))),),
    hazard: ("hazard is the standard normal hazard rate",),
    T: (T(1, _DOT), ", ", T(2, _DOT), " and so on are the moments of a standard normal's positive part after a shift"),
    Laplace: ("a Laplace law is given by its centre and scale",),
    Student: ("Student's law is given by its degrees of freedom, centre and scale",),
    MarchenkoPastur: (
        k.Letter("marchenko_pastur", r"\mathrm{MP}"),
        " is the Marchenko-Pastur law of mean 1 and the given ratio",
    ),
    Autoregressive: (
        k.Letter("ar1", r"\mathrm{AR}_{1}"),
        " is the limit spectrum of the correlation matrix of an autoregression with that coefficient",
    ),
}


def compared(relation: Basic) -> Expr:
    """A SymPy comparison, or several that all hold, in the notation that is never decided."""
    first, *others = sorted(sp.And.make_args(relation), key=str)
    if not isinstance(first, sp.Rel):
        return relation
    if len(others) == 1 and hasattr(first, "lts") and hasattr(others[0], "lts"):  # the lesser side of an inequality
        for low, high in permutations((first, *others)):
            if low.gts == high.lts and low.lts == high.gts:
                return k.Equal(*sorted(low.args, key=lambda side: side.is_number))
            if low.gts == high.lts:
                below, above = (k.COMPARISONS[each.rel_op.replace(">", "<")] for each in (low, high))
                return above(below(low.lts, low.gts), high.gts)
    left, sign, right = first.lhs, first.rel_op, first.rhs
    if (left.is_number and not right.is_number) or (right.has(s.t, s.w) and not left.has(s.t, s.w)):
        left, sign, right = right, sign.translate(str.maketrans("<>", "><")), left
    stated = k.COMPARISONS[sign](left, right)
    return k.Both(stated, compared(sp.And(*others))) if others else stated


def _is_positive(x: Expr) -> Expr:
    """The event x > 0, with nothing negated."""
    if isinstance(x, sp.Abs):
        return k.Unequal(x.args[0], 0)
    falling, rising = sp.sift(sp.Add.make_args(x), lambda term: term.could_extract_minus_sign(), binary=True)
    if all(term.is_number for term in rising):
        return k.Below(-sp.Add(*falling), sp.Add(*rising))
    return k.Above(sp.Add(*rising), -sp.Add(*falling))


def _with_moments(formula: Expr, mean: type[Expr] | None) -> Expr:
    """The formula with each truncated moment as a power of (G + a)₊, inside a `mean` if there is one."""

    def averaged(body: Expr) -> Expr:
        return body if mean is None else mean(body)

    arguments = sorted({moment.args[1] for moment in formula.atoms(T)}, key=sp.default_sort_key)
    for upper, lower in permutations(arguments, 2):
        width = sp.expand(upper - lower)
        if plain_sign(width) != 1:
            continue
        # With D = min((G + upper)₊, width), the positive part at `upper` is D plus that at `lower`.
        first, second = sp.symbols("first second", cls=sp.Dummy)
        split = {T(1, upper): first + T(1, lower), T(2, upper): second + T(2, lower) + 2 * width * T(1, lower)}
        shorter = sp.factor_terms(sp.expand_mul(formula.xreplace(split)))
        if not shorter.has(T(1, lower), T(2, lower)):
            clipped = sp.Min(k.PositivePart(k.G + upper), width, evaluate=False)
            formula = shorter.xreplace({first: averaged(clipped), second: averaged(clipped**2)})
    powers = {moment: k.PositivePart(k.G + moment.args[1]) ** moment.args[0] for moment in formula.atoms(T)}
    return formula.xreplace({moment: averaged(power) for moment, power in powers.items()})


def _without_moments(formula: Basic) -> Basic:
    """The formula with no truncated moment, except inside a mean, which may have another use for G."""
    if isinstance(formula, sp.Eq | k.Tends | k.Equal):
        return formula.func(*map(_without_moments, formula.args), evaluate=False)
    over_labels = {
        average: Mean(_with_moments(average.args[0], None).xreplace({s.y: k.Y}))
        for average in formula.atoms(ClassAverage)
    }
    formula = formula.xreplace(over_labels)
    if not formula.has(T) or any(mean.has(T) for mean in formula.atoms(Mean, WeightMean, Expectation, k.Expected)):
        return formula
    return _with_moments(formula, Mean)


def _respelled(part: Basic) -> Basic:
    """A formula with indicators, probabilities and positive parts, from its leaves up."""
    if not part.args or isinstance(part, Family):
        return part
    if isinstance(part, sp.Piecewise):
        (value, condition), *rest = part.args
        if value == 1 and [pair.args for pair in rest] == [(0, sp.true)]:
            return k.Indicator(compared(condition))
        return part
    arguments = tuple(map(_respelled, part.args))
    if isinstance(part, step):
        return k.Indicator(_is_positive(arguments[0]))
    if isinstance(part, sp.Max) and len(arguments) == 2 and 0 in arguments:
        return k.PositivePart(sp.Add(*arguments))
    if isinstance(part, Mean | WeightMean | Expectation):
        return Probability(arguments[0].args[0]) if isinstance(arguments[0], k.Indicator) else k.Expected(*arguments)
    if isinstance(part, k.GivenMean) and isinstance(arguments[0], k.Indicator):
        return Probability(k.Given(arguments[0].args[0]))
    if part.is_Mul and sum(not factor.is_Number for factor in arguments) > 1:  # (2 - 2ε)·x becomes 2(1 - ε)·x
        split = (
            factor.primitive() if factor.is_Add and factor.primitive()[0].is_Integer else (factor,)
            for factor in arguments
        )
        return sp.Mul(*(piece for pieces in split for piece in pieces))
    if arguments == part.args:
        return part
    if isinstance(part, sp.Rel | sp.Min | sp.Max):
        return part.func(*arguments, evaluate=False)
    return part.func(*arguments)


def as_in_papers(formula: Basic) -> Basic:
    return _respelled(_without_moments(formula))


def glossary(formulas: Iterable[Basic], known: Collection[Basic] = ()) -> Prose:
    """The sentence that says what the special functions are, other than those in the formulas already `known`."""
    whole = sp.Tuple(*formulas)
    earlier = sp.Tuple(*known)
    meanings = [meaning for kind, meaning in _MEANINGS.items() if whole.has(kind) and not earlier.has(kind)]
    return say("Here ", listed(meanings), ".") if meanings else ()


def _marked(symbol: Symbol) -> Iterator[Symbol]:
    """The symbol itself, and then with one accent after another."""
    yield symbol
    latex = latex_symbol(symbol)
    for accent in ("tilde", "check", "breve", "dot", "ddot", "acute", "grave"):
        yield k.Letter(f"{symbol.name}_{accent}", rf"\{accent}{{{latex}}}", getattr(symbol, "place", 0))


def told_apart(formulas: Iterable[Basic], own: Collection[Symbol]) -> dict[Symbol, Symbol]:
    """New symbols for those that print like another. The model's `own` keep their letters, and then the first used."""
    used = dict.fromkeys(symbol for formula in formulas for symbol in sorted(formula.free_symbols, key=sp.srepr))
    owners: dict[str, object] = {}
    renamed = {}
    for symbol in sorted(used, key=lambda symbol: (symbol not in own, isinstance(symbol, k.Letter))):
        # The derivation makes some symbols twice, with other assumptions. They have one meaning.
        meaning = symbol if isinstance(symbol, k.Letter | Declared) else symbol.name
        for candidate in _marked(symbol):
            spellings = (candidate.name, f"${latex_symbol(candidate)}$")
            if all(owners.get(spelling, meaning) == meaning for spelling in spellings):
                owners |= dict.fromkeys(spellings, meaning)
                renamed[symbol] = candidate
                break
    return {symbol: candidate for symbol, candidate in renamed.items() if candidate != symbol}
