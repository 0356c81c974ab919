"""`barron`: the numbers that say how well a network with one hidden layer can approximate a target function.

On the cube [-1, 1]^d, write the target as a polynomial plus (1/k!)·∫ (a·x - t)₊ᵏ dν(a, t), an integral of ridge units
with ‖a‖₁ = 1. The *mass* of order s = k + 1 is the total variation of ν. A network of m units drawn from ν has an L2
error of the order of mass/√m. The *Barron norm* of order s is ∫ ‖ω‖₁^s |F(dω)|, where F is the target's Fourier measure
(its spectrum). The ν that comes from F has a mass of at most twice that. The orders 1, 2 and 3 serve the step, the ReLU
and its square.

This function only chooses between two computations: `spectra` uses the Fourier measure on all of space, and `cube` uses
a representation that need only hold on a box.
"""

import time
from typing import Any

from derive.barron.spectrum import SMOOTHNESS, spectrum_of
from numerics.results.giving_up import SPARE_SECONDS, whole_within
from numerics.ridge.cube.norms import cube_norms
from numerics.ridge.cube.representation import summands_on_cube
from numerics.ridge.spectra.norms import BarronNorms, NormEvaluator
from numerics.ridge.subject import Dimension, Function, read_subject, target_of
from numerics.support.arguments import DEFAULT_DIGITS, check_digits
from numerics.support.progress import with_progress
from numerics.support.time_limit import time_limit
from numerics.support.workers import apart_for


def barron(
    function: Function,
    dimension: Dimension = None,
    digits: int = DEFAULT_DIGITS,
    *,
    timeout: float | None = None,
    on_cube: bool = False,
    domain: Any = None,
) -> BarronNorms:
    """Compute a target's Barron norms ∫ ‖ω‖₁^s |F(dω)| and the masses of its ridge representations, for s = 1, 2, 3.

    Args:
        function: A `Spectrum`, or a target as `derive.spectrum` takes it.
        dimension: A whole number, or "d" to keep it a symbol. By default, that of the last coordinate used.
        digits: Significant digits, each right to one unit of the last.
        timeout: Seconds after which the remaining values are left out.
        on_cube: Give those of a representation that need only hold on the cube. Any target has one.
        domain: The same for another box, mapped onto the cube: "lo..hi", "lo..hi,lo..hi" or pairs of numbers.

    Returns:
        `BarronNorms`. Each entry has a closed form `exact`, or None, and a `value` with the `digits` that could be
        had.

    Raises:
        InputError: The target cannot be read, or has no spectrum that we can derive, or is undefined on the box.
        Undecided: The time ran out before the target's spectrum or terms were derived.

    >>> barron("sech(x1)").barron_norm[1].exact
    8*Catalan/pi**2
    >>> barron("x^3", on_cube=True).mass[2].exact
    6
    """
    digits = check_digits(digits)
    is_on_a_box = on_cube or domain is not None
    began = time.monotonic()
    with whole_within(timeout, SPARE_SECONDS):
        if is_on_a_box:
            subject = read_subject(function, dimension, domain, on_cube=True)
            subject.check()  # raises if the target is undefined somewhere on the box
            summands = summands_on_cube(subject)
        else:
            spectrum = spectrum_of(target_of(function, dimension))
    with time_limit(None if timeout is None else began + timeout - time.monotonic()), apart_for(digits):
        if is_on_a_box:
            return cube_norms(subject, summands, digits)
        evaluator = NormEvaluator(spectrum, digits)
        norms = {order: evaluator.norm(order) for order in SMOOTHNESS}
        masses = {order: evaluator.mass(order) for order in with_progress("masses", SMOOTHNESS)}
    return BarronNorms(spectrum, digits, norms, masses)
