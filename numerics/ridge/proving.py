"""Setting up the proof of a network's sup error, max |target - network| over a box.

The target is a function that the user wants to approximate, and the network has one hidden layer: it is a polynomial
plus a weighted sum of units activation(a·x - t). The largest error on sampled points can miss a narrow peak, so
`network(certify=True)` and `sup_error` come here for bounds that hold on the whole box.

They pass a `subject`: the target together with its box. The target is rewritten on the cube [-1, 1]^d, where the
network is defined. Kinks that the two share are cancelled, as that of |x| is by a ReLU unit at 0, since a Taylor
polynomial fits badly across a kink. Then the branch and bound in `sup_norm` encloses the maximum between two proved
numbers, by comparing the network with Taylor polynomials of the target on ever smaller boxes.
"""

import math

import numpy as np

from numerics.ridge.coefficients import Coefficients
from numerics.ridge.subject import Subject
from numerics.ridge.sup_norm.branch_and_bound import SupEnclosure, SupError
from numerics.ridge.sup_norm.shared_kinks import without_shared_kinks
from numerics.ridge.sup_norm.taylor_models import TaylorModels
from numerics.ridge.targets import as_term
from numerics.support.float64 import Floats

# A limit on the work, since the number of boxes grows exponentially with the dimension.
MAX_DIMENSION = 30
PROOF_SECONDS = 60.0

# An error below this share of the target's range need not be enclosed to 1%.
_NEGLIGIBLE = 1e-9


def enclose_sup_error(
    subject: Subject, network: Coefficients, start: Floats, seconds: float, doubt: float = 0.0
) -> SupEnclosure:
    """Proved bounds on the sup error, or 0 and infinity with the reason why there can be no proof.

    `start` is a point of the cube where the error is thought to be large, and `seconds` limits the search. The bounds
    also hold for any function within `doubt` of the network, which lets a caller allow for its own rounding.
    """
    if network.dimension > MAX_DIMENSION:
        return SupEnclosure(0.0, math.inf, 0, f"the sup error can be enclosed in at most {MAX_DIMENSION} dimensions")
    if not subject.is_shown_to_exist:
        return SupEnclosure(0.0, math.inf, 0, "the target could not be shown to exist on the whole box")
    # Take the box as it is saved with the network, with decimal ends, and expand any sum or product over x[i].
    target = subject.as_saved.on_cube.written_out()
    term, variables = as_term(target.expression, target.variables)
    term, rest, moved = without_shared_kinks(term, variables, network)  # changes the error by at most `moved`
    # A rough range of the target, from random points. It only sets the error that counts as negligible.
    spread = np.ptp(subject.values(np.random.default_rng(0).uniform(-1, 1, (256, network.dimension))))
    search = SupError(
        TaylorModels(term, variables), rest, lambda x: subject.values(x) - network.values(x), doubt + moved
    )
    with np.errstate(invalid="ignore", over="ignore"):
        return search.enclose(start, seconds, _NEGLIGIBLE * float(spread))
