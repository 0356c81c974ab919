"""The Krawczyk test: a proof that a box holds exactly one root.

Let X be a box round c, J an enclosure of the Jacobian over X and Y any matrix. If

    K = c - Y f(c) + (I - Y J)(X - c)

lies in the interior of X, then f has exactly one root in X, and that root is in K. Only f(c) and J need to be
enclosures. The centre, Y and the size of the box are guesses, and a bad guess can only make the test fail.
"""

from collections.abc import Callable, Sequence

from flint import arb, arb_mat, ctx

from numerics.backends.precision import working_precision

Balls = Sequence[arb]
Function = Callable[[Balls], Balls]
Linearization = Callable[[Balls], tuple[Balls, arb_mat]]
"""Enclosures of the function and its Jacobian over a box."""

_INFLATIONS = 4


def approximate_inverse(matrix: arb_mat) -> arb_mat:
    """Exact numbers close to the inverse of the midpoint, or nan. Rows may differ in size without limit."""
    size = matrix.nrows()
    scaling = arb_mat(size, size)
    for i, row in enumerate(matrix.mid().tolist()):
        scaling[i, i] = (1 / max(map(abs, row))).mid()
    return (scaling * matrix).mid().solve(scaling, nonstop=True, algorithm="approx").mid()


def krawczyk_image(centre: Balls, shift: arb_mat, inverse: arb_mat, jacobian: arb_mat, box: Balls) -> list[arb]:
    """K, where `shift` encloses Y f(c)."""
    size = len(centre)
    offsets = arb_mat(size, 1, [side - middle for side, middle in zip(box, centre, strict=True)])
    identity = arb_mat(size, size, [int(i == j) for i in range(size) for j in range(size)])
    moved = (identity - inverse * jacobian) * offsets - shift
    return [middle + change for middle, change in zip(centre, moved.entries(), strict=True)]


def enclose_root(
    function: Function, linearize: Linearization, guess: Balls, jacobian_bits: int | None = None
) -> list[arb] | None:
    """A box near the guess that is proved to hold exactly one root, or None.

    A Jacobian with half the digits of the function is enough for a box with all of them.
    """
    centre = [value.mid() for value in guess]
    if not centre:
        return []
    bits = jacobian_bits or ctx.prec
    with working_precision(bits):
        inverse = approximate_inverse(linearize(centre)[1])
    shift = inverse * arb_mat(len(centre), 1, list(function(centre)))
    reach = shift.entries()
    grain = arb(2) ** -ctx.prec
    for _ in range(_INFLATIONS):
        if not all(distance.is_finite() for distance in reach):
            return None
        box = [
            middle + arb(0, (2 * abs(distance) + grain * (4 * abs(middle) + grain)).upper())
            for middle, distance in zip(centre, reach, strict=True)
        ]
        with working_precision(bits):
            values, jacobian = linearize(box)
        # Finite values show that the function is defined on the whole box.
        if not all(ball.is_finite() for ball in (*box, *values, *jacobian.entries())):
            return None
        image = krawczyk_image(centre, shift, inverse, jacobian, box)
        if all(k.is_finite() and side.contains_interior(k) for side, k in zip(box, image, strict=True)):
            return image
        reach = [k - middle for k, middle in zip(image, centre, strict=True)]
    return None
