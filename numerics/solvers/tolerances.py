"""The tolerances and budgets of the root finders. None of them has a say in what is proved."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tolerances:
    """Steps are measured in the weighted coordinates of `System.linearization`."""

    close: float = 1e-4
    """After a step this small, Newton's method is converging quadratically."""
    longest_step: float = 0.75
    cold_iterations: int = 25
    scattered_starts: int = 24
    warm_iterations: int = 12
    """Newton steps from a neighbour's root."""
    search_bits: tuple[int, ...] = (160, 640, 2560)

    scan_growth: float = 1.25
    """Of the distance from the start, from one point of a lone equation's scan to the next."""
    scan_steps: int = 320
    bisections: int = 100

    relaxation_step: float = 0.8
    careful_relaxation_step: float = 0.2
    relaxation_iterations: int = 120
    early_shift: float = 0.25
    """The shift of the Jacobian's diagonal at which Newton's method is first tried."""
    newton_like_shift: float = 1e-14
    """The shift below which an implicit step is Newton's."""
    noisy_shift: float = 1e-7
    """The shift below which float64 only follows its own rounding."""
    most_shift: float = 1e6

    corrections: int = 5
    """Newton steps after each stride of a continuation."""
    shortest_stride: float = 1e-6
    strides_on_balls: int = 3000
    strides_after_relaxation: int = 100
    strides_in_float64: int = 300
    strides_with_integrals: int = 60

    linear_regime: float = 1e-7
    """After a step s below this, the error is at most `jacobian_slack`·s + `curvature`·s². Both are generous."""
    jacobian_slack: float = 1e-5
    curvature: float = 1e3
    audits: int = 3
    polishing_steps: int = 10
    error_at_10_digits: float = 2e-11
    share_of_last_digit: float = 0.45
    """The error allowed above 10 digits. Printing takes up to half of a unit."""

    guard_digits: int = 5
    boundary_digits: tuple[int, ...] = (12, 50, 200, 800)
    most_extra_bits: tuple[int, ...] = (2**14, 400, 110)
    """For cancellation, by the dimension of the integrals."""


TOLERANCES = Tolerances()
