"""Multiplying a formula out into terms polynomial · exp(i(frequency·x + phase)) · product.

The formula is a target f that a neural network is to approximate. Write f(x) = Re ∫ exp(iω·x) F(dω). The Fourier
measure F gives the Barron norms ∫ ‖ω‖₁^s |F|(dω) that bound the network's error. This is the first step in finding F:
in such a term the exponential only shifts the transform of the `product`, and the polynomial differentiates it.

Sines and cosines of linear forms become complex exponentials (plane waves), and exp(a·cos θ) becomes its Fourier
series, whose coefficients are the Bessel functions I_n(a). Whatever is neither a polynomial nor a wave, such as a
Gaussian, stays in `product`, which `transform` then looks up in the table of Fourier pairs.

For example, x·cos(2x)·exp(-x²) has two terms, with the frequencies 2 and -2. Each has the polynomial x/2, the phase 0
and the product exp(-x²).
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import reduce

import sympy as sp
from sympy import Expr

from derive.barron.measure import Vector, normal_phase
from derive.barron.ridges import Variables, linear_form, no_spectrum
from derive.errors import InputError
from derive.formulas.trees import absolute, guarded, is_constant

MAX_TERMS = 20_000

WaveTerms = dict[tuple[Vector, Expr, Expr], Expr]
"""From (frequency, phase, product) to the polynomial that multiplies exp(i(frequency·x + phase))·product."""


@dataclass
class WaveExpander:
    """A callable from a formula in `variables` to its `WaveTerms`.

    An infinite series is cut where its terms fall below 10^-digits of the first, and `truncated` then says so.
    """

    variables: Variables
    digits: int
    truncated: bool = field(default=False, init=False)

    def __call__(self, expression: Expr) -> WaveTerms:
        """The expression's terms, by recursion over its sums, products and whole powers."""
        if expression.is_polynomial(*self.variables):
            return self._single(polynomial=expression)
        if expression.is_Add:
            return _collect([item for term in expression.args for item in self(term).items()])
        if expression.is_Mul:
            return reduce(_multiply, map(self, expression.args))
        if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
            return reduce(_multiply, [self(expression.base)] * int(expression.exp))
        if isinstance(expression, sp.cos | sp.sin):
            return self._series(expression, dict.fromkeys((-1, 1), sp.S.Half))
        if isinstance(expression, sp.exp):
            return self._exponential(expression)
        return self._single(product=expression)

    def _single(self, polynomial: Expr = sp.S.One, product: Expr = sp.S.One) -> WaveTerms:
        """One term, of frequency 0."""
        return {((sp.S.Zero,) * len(self.variables), sp.S.Zero, product): polynomial}

    def _series(self, wave: Expr, amplitudes: dict[int, Expr]) -> WaveTerms:
        """The terms of Σ amplitudes[n]·exp(inθ), where θ is the linear form for which `wave` is cos θ."""
        frequency, phase = linear_form(wave.args[0], self.variables, wave)
        if isinstance(wave, sp.sin):
            phase -= sp.pi / 2
        return _collect([((tuple(n * f for f in frequency), n * phase, sp.S.One), a) for n, a in amplitudes.items()])

    def _exponential(self, exponential: Expr) -> WaveTerms:
        """The terms of an exponential, by exp(a·cos θ) = Σ I_n(a) exp(inθ). The rest of it stays in the product."""
        factors = []
        rest = sp.S.Zero
        for term in sp.Add.make_args(sp.expand(exponential.args[0])):
            strength, wave = term.as_independent(*self.variables, as_Add=False)
            if isinstance(wave, sp.cos | sp.sin):
                self.truncated = True
                last = bessel_terms(strength, self.digits)
                amplitudes = {n: guarded(sp.besseli, sp.Integer(abs(n)), strength) for n in range(-last, last + 1)}
                factors.append(self._series(wave, amplitudes))
            elif wave.has(sp.cos, sp.sin):
                raise no_spectrum(exponential)
            else:
                rest += term
        return reduce(_multiply, factors, self._single(product=sp.exp(rest)))


def bessel_terms(strength: Expr, digits: int) -> int:
    """The last n to keep in the series of exp(a·cos θ), for a = |strength|.

    Beyond it n³ I_n(a), a term's share of the highest Barron norm, is below 10^-digits of I_1(a). That follows from
    I_(n+1)/I_n < a/(n + √(n² + a²)), which is taken in fractions, with a rounded up and the root rounded down.
    """
    if not is_constant(strength):
        return 2  # a has a parameter, so the terms are only displayed and never summed
    # `size` is a, rounded up to thousandths, and `ratio` bounds I_n/I_1. The test has n⁴, one factor n more than
    # needed. `guarded` keeps SymPy from evaluating the floor by its own numerical tests.
    size = sp.Rational(guarded(sp.floor, 1000 * absolute(strength)) + 1, 1000)
    ratio = sp.S.One
    n = 1
    while ratio * n**4 * 10**digits > 1 and n < MAX_TERMS:
        root_in_thousandths, _ = sp.integer_nthroot(int(10**6 * (n**2 + size**2)), 2)
        ratio *= size / (n + sp.Rational(root_in_thousandths, 1000))
        n += 1
    return n


def _collect(items: list[tuple[tuple[Vector, Expr, Expr], Expr]]) -> WaveTerms:
    """The sum of some terms, with like terms added and zeros dropped."""
    terms: dict[tuple[Vector, Expr, Expr], list[Expr]] = defaultdict(list)
    for (frequency, phase, product), polynomial in items:
        if phase != 0:
            polynomial, phase = normal_phase(polynomial, phase)
        terms[frequency, phase, product].append(polynomial)
    totals = {key: sp.Add(*polynomials) for key, polynomials in terms.items()}
    return {key: total for key, total in totals.items() if total != 0}


def _multiply(left: WaveTerms, right: WaveTerms) -> WaveTerms:
    if len(left) * len(right) > MAX_TERMS:
        raise InputError(f"the target multiplies out to more than {MAX_TERMS:,} waves; simplify it")
    terms = []
    for (frequency, phase, product), polynomial in left.items():
        for (other_frequency, other_phase, other_product), other_polynomial in right.items():
            total_frequency = tuple(map(sp.Add, frequency, other_frequency))
            key = (total_frequency, phase + other_phase, product * other_product)
            terms.append((key, polynomial * other_polynomial))
    return _collect(terms)
