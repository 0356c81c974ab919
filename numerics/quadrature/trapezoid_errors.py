"""The step and the error of the trapezoid rule for a smooth normal mean at high precision.

The rule is E f(Z) ≈ h·Σ f(z_j)·φ(z_j), for a standard normal Z with the density φ, and nodes z_j a step h apart. The
integrators in `estimated.py` and `shifted.py` use it for the means in a model's equations, where many digits are wanted
but no proof.

For an integrand that is analytic in a strip, the rule's error falls like exp(-c/h). So halving the step squares the
relative error, and the *gap* to the rule with every other node checks the result for free. For example, a relative gap
of 1e-20 suggests an error of 1e-40, and to be safe 1e-35 is reported. This is an estimate and no proof. The numbers are
*balls*, which are Arb's intervals.
"""

from flint import arb, ctx

WEIGHT_STEP = 3.2
"""For b bits, the normal density needs a step h below this many deviations over √b.

The rule errs on it by about exp(-2π²/h²), which is 2^-b at h = 5.3/√b. The smaller value leaves a margin.
"""

FEATURE_STEP = 23
"""For b bits, the argument of a function inside f, such as a sigmoid, may change by this over b from node to node.

The usual functions have poles at a distance π from the real line. For a change h, the rule then errs by about
exp(-2π²/h), which is 2^-b at h = 28/b. The smaller value leaves a margin.
"""

OFF_CENTRE = 0.37
"""The nodes are moved off centre by this fraction of a step. Otherwise both rules would agree on any odd function."""

GAIN = 1.75
"""The power to which halving the step is trusted to raise the relative error. In theory it is 2."""


def error_from_gap(gap: arb, size: arb) -> arb | int:
    """The full rule's error, from its gap to the rule with every other node, for a sum of about this size."""
    return size * (gap / size) ** GAIN if gap > 0 else 0


def allowed_error(size: arb) -> arb:
    """The error up to which a sum of this size is accepted: all but 12 bits of the working precision."""
    return size * arb(2) ** (12 - ctx.prec)
