"""The Barron norms and masses of a target on the cube [-1, 1]^d, for `barron` with `on_cube` or a `domain`.

These numbers say how well a network with one hidden layer can approximate the target function. Write the target as a
polynomial plus (1/k!)·∫ (a·x - t)₊ᵏ dν(a, t), with ‖a‖₁ = 1. Its *mass* of order s = k + 1 is the total variation of ν,
and m units drawn from ν give an L2 error of the order of mass/√m. Its *Barron norm* of order s is ∫ ‖ω‖₁^s |F(dω)| for
a Fourier measure F, and the ν that comes from F has a mass of at most twice that. Here ν and F need only match the
target on the cube, so x³ has finite values.

The target is split into terms, whose values are added. A ridge term g(a·x) has the profile g, and its mass is the total
variation of g's derivative of order s - 1. Any other value comes from the term's Fourier measure on all of space if
that is known, and otherwise from *waves*, cosines cos(ω·x + β), a sum of which is fitted to the term. Another splitting
might give less, so the sums are upper bounds.

For example, x³ is a ridge term with g′(z) = 3z². That falls by 3 and rises by 3 on [-1, 1], so the mass of order 2 is
6. A value from fitted waves comes with a residual, the largest distance that was found between the fit and the term.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from flint import arb
from mpmath import mp, mpf
from sympy import Expr

from derive.barron.box import CUBE, Box
from derive.barron.narrative import cube_steps
from derive.barron.spectrum import SMOOTHNESS, Spectrum, finite_spectrum
from derive.barron.summands import Summands, plain_variation
from derive.barron.target import Target
from derive.model import Step
from derive.terms.precision import bits_for, working_precision
from numerics.ridge.cube.representation import RepresentationKind, coordinates_of, fits_to
from numerics.ridge.cube.variation import variation_of
from numerics.ridge.spectra.norms import GUARD_DIGITS, BarronNorms, NormEvaluator, Quantity, quantity_of
from numerics.ridge.spectra.parts import NormMethod
from numerics.ridge.spectra.units import ListedWaves
from numerics.ridge.subject import Subject
from numerics.support.exact import enclose_exact, exact_to_float, to_arb, to_mpf
from numerics.support.progress import with_progress
from numerics.support.time_limit import Unsettled, interrupting
from numerics.support.workers import as_a_task

# The digits shown of a value that comes from fitted waves.
_FITTED_DIGITS = 4
# A variation is computed to at least the first number of digits, to confirm a closed form, and to at most the second.
_LEAST_DIGITS_TO_CONFIRM = 20
_MOST_DIGITS_TO_SEARCH = 100


@dataclass(frozen=True)
class CubeNorms(BarronNorms):
    """The norms and masses on a `box`, with the target's `summands` in the cube's coordinates."""

    box: Box
    summands: Summands

    @property
    def is_upper_bound(self) -> bool:
        return True

    @property
    def steps(self) -> tuple[Step, ...]:
        return cube_steps(self.spectrum.target, self.box, self.summands)

    @property
    def notes(self) -> list[str]:
        notes = ["Each value belongs to one representation on the cube, and bounds the least over all of them."]
        if any(q.residual is not None for q in (*self.barron_norm.values(), *self.mass.values())):
            notes.append(
                "One with a residual does so for a fitted function g, and not for the target. "
                "The residual is the largest |target - g| that sampling found."
            )
        return notes + self.notes_on_digits

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        return super().to_dict() | {"on_cube": True, "domain": str(self.box)}


def cube_norms(subject: Subject, summands: Summands, digits: int) -> CubeNorms:
    """Compute the norms and masses of every order for `subject`, which is a target function with its box.

    The `summands` are its terms in the cube's coordinates. A quantity that cannot be computed has no value, and gives
    the reason in its `method`.
    """
    target = subject.formula
    box = subject.box or CUBE
    found = {}
    for order, is_mass in with_progress("norms", [(s, kind) for s in SMOOTHNESS for kind in (True, False)]):
        try:
            with interrupting():
                found[order, is_mass] = _total(list(_by_term(summands, order, digits, is_mass)), digits)
        except Unsettled as reason:
            found[order, is_mass] = Quantity(None, mp.nan, 0, str(reason))
    norms = {order: found[order, False] for order in SMOOTHNESS}
    masses = {order: found[order, True] for order in SMOOTHNESS}
    return CubeNorms(Spectrum(target), digits, norms, masses, box, summands)


def _by_term(summands: Summands, order: int, digits: int, is_mass: bool) -> Iterator[Quantity]:
    """Each term's mass if `is_mass`, and otherwise its Barron norm."""
    searched = min(max(digits + GUARD_DIGITS, _LEAST_DIGITS_TO_CONFIRM), _MOST_DIGITS_TO_SEARCH)
    for profile in summands.ridges.values():
        variation = variation_of(profile, order - 1, searched)
        # A finite Barron norm of order s needs the first s derivatives to be continuous, and a finite mass the first
        # s - 2. `first_jump` is the order of the first derivative that jumps.
        must_be_continuous = order - 2 if is_mass else order
        if variation.first_jump <= must_be_continuous:
            yield Quantity(sp.oo, mp.inf, digits, NormMethod.CLOSED_FORM)
        elif variation.mass is not None and (is_mass or variation.mass.is_zero()):
            yield _ridge_mass(profile, order, variation.mass, digits)
        else:
            yield _of_waves(profile, order, digits, is_mass)
    yield from (_of_waves(term, order, digits, is_mass) for term in summands.others)


def _ridge_mass(profile: Expr, order: int, mass: arb, digits: int) -> Quantity:
    """A ridge term's mass, with its closed form if the numerical `mass` confirms it.

    `mass` is an interval (an Arb ball) around the numerical value. The closed form may have missed a turning point of
    the derivative, and would then fall short of that interval.
    """
    exact = sp.S.Zero if mass.is_zero() else plain_variation(profile, order - 1)
    if exact is not None and mass.rel_accuracy_bits() > bits_for(_LEAST_DIGITS_TO_CONFIRM - GUARD_DIGITS):
        ball = as_a_task(enclose_exact, exact, bits_for(max(digits, _LEAST_DIGITS_TO_CONFIRM) + GUARD_DIGITS))
        if ball.overlaps(mass):
            return quantity_of(exact, ball, NormMethod.CLOSED_FORM, digits)
    return quantity_of(None, mass, NormMethod.QUADRATURE, digits)


def _of_waves(term: Expr, order: int, digits: int, is_mass: bool) -> Quantity:
    """A term's mass or norm from its Fourier measure, or else from the closest fit of waves to it."""
    own = coordinates_of(term)
    spectrum = finite_spectrum(Target(term, sp.Integer(len(own)), own), order)
    if spectrum is not None:
        evaluator = NormEvaluator(spectrum, digits)
        return evaluator.mass(order) if is_mass else evaluator.norm(order)
    factor, shape = term.as_independent(*own, as_Add=False)  # multiples of one shape share a fit
    fit = fits_to(shape, order)[-1]
    size = abs(exact_to_float(factor))
    if is_mass:
        value = ListedWaves.of(fit.frequencies, fit.amplitudes, order - 1).waves.weights.sum()
    else:
        value = fit.norm
    return Quantity(
        None,
        mpf(size * float(value), prec=53),
        min(digits, _FITTED_DIGITS),
        RepresentationKind.FITTED,
        size * fit.residual,
    )


def _total(quantities: Sequence[Quantity], digits: int) -> Quantity:
    """The sum of the terms' quantities. No term is negative, so the sum has as many digits as the least accurate."""
    for quantity in quantities:
        if quantity.exact is sp.oo:
            return quantity
    worst = min(quantities, key=lambda q: (q.digits, q.residual is None, q.exact is not None))
    residuals = [quantity.residual for quantity in quantities if quantity.residual is not None]
    if any(q.exact is None for q in quantities):
        exact = None
    else:
        exact = sp.Add(*(q.exact for q in quantities))
    with working_precision(bits_for(digits) + 64):  # spare bits, so that adding loses no digit
        value = to_mpf(sum((to_arb(quantity.value) for quantity in quantities), arb(0)))
    return replace(worst, exact=exact, value=value, residual=sum(residuals) if residuals else None)
