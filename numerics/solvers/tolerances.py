"""The tolerances and budgets of the root finders. They are heuristics, and no proof depends on them.

The roots are those of a model's equations, such as the fixed-point equations for an estimator's high-dimensional limit.
A root is sought by Newton's method; by *relaxation*, which follows a fixed-point iteration with Newton steps whose
Jacobian has a *shift* added to its diagonal; or by *continuation*, which follows a root from easy parameters in
*strides*. A float64 root is then *audited*, to estimate its error. A *ball* is Arb's interval, midpoint ± radius.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tolerances:
    """The settings, grouped by method. A step's size is weighted as in `System.linearization`, so that 1 is large."""

    # Newton's method.
    close: float = 1e-4
    """After a step this small, Newton's method is converging quadratically."""
    longest_step: float = 0.75
    """A longer entry of a step is cut to this size."""
    cold_iterations: int = 25
    """Newton steps from a start that may be far from the root."""
    scattered_starts: int = 24
    """Random starts to try, for equations that are not known to have only one root."""
    warm_iterations: int = 12
    """Newton steps from a neighbour's root."""
    spreading_iterations: int = 10
    """Newton steps from a start at a scattered point, before other starts are tried."""
    search_bits: tuple[int, ...] = (160, 640, 2560)
    """The precisions at which a search on balls is tried in turn."""

    # The scan of a single equation for changes of sign.
    scan_growth: float = 1.25
    """The factor by which the distance from the start grows, from one point of the scan to the next."""
    scan_steps: int = 320
    """The points of the scan on each side of the start."""
    bisections: int = 100

    # Relaxation.
    relaxation_step: float = 0.8
    """The size of step that the shift is tuned to give."""
    careful_relaxation_step: float = 0.2
    """The size of step for a second try."""
    relaxation_iterations: int = 120
    early_shift: float = 0.25
    """The shift at which Newton's method is first tried."""
    newton_like_shift: float = 1e-14
    """The shift below which a step of relaxation is as good as Newton's."""
    noisy_shift: float = 1e-7
    """The shift below which float64 only follows its own rounding."""
    most_shift: float = 1e6
    """The shift at which a point is given up."""

    # Continuation.
    corrections: int = 5
    """Newton steps after each stride."""
    shortest_stride: float = 1e-6
    """The stride at which a path is given up, as a share of the way that is left."""
    # The most strides on one leg of a path. There are fewer where a stride is slow, or where relaxation has failed.
    strides_on_balls: int = 3000
    strides_after_relaxation: int = 100
    strides_in_float64: int = 300
    strides_with_integrals: int = 60

    # The audit of a root in float64.
    linear_regime: float = 1e-7
    """After a Newton step s below this, the error is taken to be at most `jacobian_slack`·s + `curvature`·s²."""
    jacobian_slack: float = 1e-5
    """A generous allowance for the relative error of the Jacobian."""
    curvature: float = 1e3
    """A generous allowance for the constant of Newton's quadratic convergence."""
    audits: int = 3
    """How often a point is audited, each time after one more Newton step."""
    polishing_steps: int = 10
    """Newton steps on balls for a point that float64 leaves short of digits."""
    error_at_10_digits: float = 2e-11
    """The relative error allowed in a value that is printed with 10 digits."""
    share_of_last_digit: float = 0.45
    """The error allowed above 10 digits, in units of the last digit. Printing takes up to half of a unit more."""

    # One point to any digits.
    guard_digits: int = 5
    """Digits that are computed beyond those asked for."""
    boundary_digits: tuple[int, ...] = (12, 50, 200, 800)
    """The digits to which a threshold between phases is computed in turn, until the point is seen to be on one side."""
    most_extra_bits: tuple[int, ...] = (2**14, 400, 110)
    """The bits that may be added to make up for cancellation, where integrals nest 0, 1 and 2 deep."""


TOLERANCES = Tolerances()
