"""The Krawczyk test: a proof that a box holds exactly one root.

Let X be a `box` round a `centre` c, J an enclosure of the `jacobian` of f over X, and Y any matrix, in practice an
approximate `inverse` of J. If the `image`

    K = c - Y f(c) + (I - Y J)(X - c)

lies in the interior of X, then f has exactly one root in X, and that root is in K. Only f(c) and J need to be
enclosures. The centre, Y and the size of the box are guesses, and a bad guess can only make the test fail.

Certified digits rest on this test. A ball is an interval of Arb's, kept as a midpoint and a radius, and a box is a ball
for each unknown. An enclosure is a ball that is proved to hold the true value.
"""

from collections.abc import Callable, Sequence

from flint import arb, arb_mat, ctx

from derive.terms.precision import magnitude_bits, working_precision

Balls = Sequence[arb]
Function = Callable[[Balls], Balls]
Linearization = Callable[[Balls], tuple[Balls, arb_mat]]
"""Enclosures of the function and its Jacobian over a box."""

# The most boxes that are tried. This only limits the effort.
_INFLATIONS = 4
_SPARE_BITS = 96


def approximate_inverse(matrix: arb_mat) -> arb_mat:
    """Exact numbers close to the inverse of the midpoint, or nan. Rows may differ in size without limit."""
    size = matrix.nrows()
    scaling = arb_mat(size, size)
    for i, row in enumerate(matrix.mid().tolist()):
        scaling[i, i] = (1 / max(map(abs, row))).mid()
    return (scaling * matrix).mid().solve(scaling, nonstop=True, algorithm="approx").mid()


def krawczyk_image(centre: Balls, residuals: Balls, box: Balls, jacobian: arb_mat) -> list[arb]:
    """K, from enclosures of f(c) and of the Jacobian over the box."""
    size = len(centre)
    inverse = approximate_inverse(jacobian)
    offsets = arb_mat(size, 1, [side - middle for side, middle in zip(box, centre, strict=True)])
    identity = arb_mat(size, size, [int(i == j) for i in range(size) for j in range(size)])
    moved = (identity - inverse * jacobian) * offsets - inverse * arb_mat(size, 1, list(residuals))
    return [middle + change for middle, change in zip(centre, moved.entries(), strict=True)]


def enclose_root(
    function: Function, linearize: Linearization, guess: Balls, is_costly: bool = False
) -> tuple[list[arb], list[arb]] | None:
    """Return a box that is proved to contain exactly one root, and a smaller box round that root; or None.

    The first box is about twice as wide as the `guess`. If the test fails, the next is sized by how far K reached.
    A Jacobian that `is_costly` is first tried with few bits.
    """
    centre = [side.mid() for side in guess]
    if not centre:
        return [], []
    residuals = function(centre)
    reach = [side.rad() for side in guess]
    # The sizes below are heuristic: a bad one can only fail the test. `grain` is the relative size of one rounding.
    grain = arb(2) ** -ctx.prec
    # The Jacobian only multiplies X - c, which is about 2^-known_bits. So it can do with that many fewer bits than the
    # working precision, and some are added to spare.
    known_bits = -max(map(magnitude_bits, reach))
    for attempt in range(_INFLATIONS):
        spare_bits = _SPARE_BITS * (attempt + 1) // (_INFLATIONS + 2) if is_costly else _SPARE_BITS
        jacobian_bits = int(min(max(ctx.prec - known_bits, 0) + spare_bits, ctx.prec))
        # Twice the reach, plus a few roundings of the centre, plus a trace in case the centre is 0.
        box = [
            middle + arb(0, (2 * abs(distance) + grain * (4 * abs(middle) + grain)).upper())
            for middle, distance in zip(centre, reach, strict=True)
        ]
        with working_precision(jacobian_bits):
            values, jacobian = linearize(box)
        # Finite values show that the function is defined on the whole box.
        if not all(ball.is_finite() for ball in (*box, *values, *jacobian.entries())):
            return None
        image = krawczyk_image(centre, residuals, box, jacobian)
        if not all(ball.is_finite() for ball in image):
            return None
        if all(side.contains_interior(ball) for side, ball in zip(box, image, strict=True)):
            return box, image
        reach = [ball - middle for ball, middle in zip(image, centre, strict=True)]
    return None
