"""Rewrites formulas into equal ones whose values and derivatives neither overflow nor cancel in floating point.

A user may type the logistic loss as log(1 + exp(-t)), or a probit link with erf. The engine rewrites these in functions
that its numerical code evaluates stably: softplus(x) = log(1 + exp(x)), sigmoid(x) = 1/(1 + exp(-x)), the standard
normal distribution function Φ with its density φ, and the hazard rate φ(x)/Φ(-x).

`expanded_size` serves another kind of safety: it tells a caller whether SymPy can afford to multiply a formula out.
"""

import math

import sympy as sp
from sympy import Basic, Expr

from derive.formulas.special import Phi, T, hazard, phi, sigmoid, softplus, step
from derive.formulas.trees import guarded, sealed

MOST_TERMS = 600
"""The largest `expanded_size` at which a formula is still multiplied out."""

# The size of a power of a sum is estimated with these caps, which keep the estimate itself cheap.
_MOST_SUMMANDS = 999
_MOST_DEGREE = 99


def stabilize(formula: Expr) -> Expr:
    """An equal formula, with the logarithms and reciprocals of sums of exponentials in softplus and sigmoid."""
    return formula.replace(_is_power_or_logarithm, _rewrite)


def _is_power_or_logarithm(part: Basic) -> bool:
    return bool(part.free_symbols) and (part.is_Pow or isinstance(part, sp.log))


def _rewrite(call: Expr) -> Expr:
    """A logarithm or a power in its stable form, if it has one.

    log(exp(a) + exp(b)) is a + softplus(b - a), and 1/(exp(a) + exp(b)) is exp(-a)·sigmoid(a - b).
    """
    inner = call.args[0]
    if isinstance(call, sp.log) and isinstance(inner, sigmoid):
        return -softplus(-inner.args[0])
    if isinstance(call, sp.log) and isinstance(inner, sp.cosh):
        return softplus(2 * inner.args[0]) - inner.args[0] - sp.log(2)
    if not inner.is_Add or len(inner.args) != 2:
        return call
    a, b = sorted(map(_logarithm, inner.args), key=sp.count_ops)  # a is the simpler
    if sp.nan in (a, b) or not inner.has(sp.exp):
        return call
    if isinstance(call, sp.log):
        return a + softplus(b - a)
    if call.exp.is_Integer and call.exp < 0:
        return sp.exp(a * call.exp) * sigmoid(a - b) ** -call.exp
    return call


def _logarithm(term: Expr) -> Expr:
    """The logarithm of a term that is a positive number times exponentials; nan for any other term."""
    if term.free_symbols:
        number, rest = term.as_independent(*term.free_symbols, as_Add=False)
    else:
        number = term
        rest = sp.S.One
    factors = sp.Mul.make_args(rest) if rest != 1 else ()
    if not sealed(number).is_positive or not all(isinstance(factor, sp.exp) for factor in factors):
        return sp.nan
    # `sealed` and `guarded` change no value. They keep SymPy from guessing the sign of a number in floating point.
    return sealed(guarded(sp.log, number)) + sp.Add(*(factor.args[0] for factor in factors))


def with_distribution_functions(formula: Basic) -> Basic:
    """An equal formula with Φ for its other spellings, such as (1 + erf(x/√2))/2, and likewise sigmoid for 1 + tanh.

    Those spellings lose a tail to cancellation, and hide that it is positive.
    """
    if not formula.has(sp.erf, sp.erfc, sp.tanh, Phi, sigmoid):
        return formula
    return formula.replace(lambda part: part.is_Add or isinstance(part, sp.erfc), _as_distribution_function)


def _as_distribution_function(part: Expr) -> Expr:
    """Write an erfc, or a sum level·(1 ± f(x)), as a multiple of Φ or of sigmoid. Leave any other sum as it is.

    The rules are erfc(x) = 2Φ(-√2·x), 1 ± erf(x) = 2Φ(±√2·x), 1 ± tanh(x) = 2·sigmoid(±2x), and 1 - F(x) = F(-x) for F
    = Φ or sigmoid.
    """
    if not part.free_symbols:
        return part
    if isinstance(part, sp.erfc):
        return 2 * Phi(-sp.sqrt(2) * part.args[0])
    if len(part.args) != 2:
        return part
    for level, term in (part.args, part.args[::-1]):
        call = term / level
        side = -1 if call.could_extract_minus_sign() else 1
        call *= side
        if isinstance(call, sp.erf):
            return 2 * level * Phi(side * sp.sqrt(2) * call.args[0])
        if isinstance(call, sp.tanh):
            return 2 * level * sigmoid(2 * side * call.args[0])
        if isinstance(call, Phi | sigmoid) and side == -1:
            return level * call.func(-call.args[0])
    return part


def with_hazards(formula: Expr) -> Expr:
    """An equal formula with each φ(x)/Φ(±x) as a hazard rate."""
    if not (formula.has(Phi) and formula.has(phi)):
        return formula
    return formula.replace(lambda part: part.is_Mul, _product_with_hazards)


def _product_with_hazards(product: Expr) -> Expr:
    """The product with each φ(±x) in its numerator and Φ(x) in its denominator joined as hazard(-x)."""
    powers = product.as_powers_dict()
    for tail, tail_power in powers.items():
        if not (isinstance(tail, Phi) and tail_power.is_Integer and tail_power < 0):
            continue
        x = tail.args[0]
        for density, density_power in powers.items():
            if not (isinstance(density, phi) and density.args[0] in (x, -x) and density_power.is_Integer):
                continue
            count = min(density_power, -tail_power)
            if count > 0:
                return _product_with_hazards(product * (tail / density) ** count) * hazard(-x) ** count
    return product


def complement(probability: Expr) -> Expr:
    """1 - probability, with F(-x) in place of 1 - F(x) unless that gives more terms.

    F is Φ, sigmoid or the step function, whose value at its jump may then differ.
    """
    subtracted = 1 - probability
    reflections = {call: 1 - call.func(-call.args[0]) for call in probability.atoms(sigmoid, Phi, step)}
    reflected = sp.expand_mul(subtracted.xreplace(reflections))
    return min(reflected, subtracted, key=lambda form: len(sp.Add.make_args(form)))


def expanded_size(formula: sp.Basic) -> int:
    """About how many terms multiplying out would make, anywhere in the formula."""
    _, largest = _sizes(formula)
    return largest


def _sizes(part: sp.Basic) -> tuple[int, int]:
    """About how many terms a part has when multiplied out, and the most that it or any part within it has."""
    counts = []
    largest = 1
    for count, largest_within in map(_sizes, part.args):
        counts.append(count)
        largest = max(largest, largest_within)
    if part.is_Add:
        terms = sum(counts)
    elif part.is_Mul:
        terms = math.prod(counts)
    elif part.is_Pow and part.exp.is_Rational:
        summands = min(counts[0], _MOST_SUMMANDS)
        degree = min(abs(int(part.exp)), _MOST_DEGREE)
        terms = max(math.comb(summands + degree - 1, degree), 1)  # the number of monomials of that degree
    elif part.func in (T, Phi, sigmoid):  # each is a sum of two terms when written out
        terms = 2
    else:
        terms = 1
    return terms, max(terms, largest)
