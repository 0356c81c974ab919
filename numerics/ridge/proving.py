"""The proved sup error of a network on a box, against a formula."""

import math

import numpy as np

from numerics.ridge.coefficients import Coefficients
from numerics.ridge.subject import Subject
from numerics.ridge.sup_norm.branch_and_bound import SupEnclosure, SupError
from numerics.ridge.sup_norm.shared_kinks import without_shared_kinks
from numerics.ridge.sup_norm.taylor_models import TaylorModels
from numerics.ridge.targets import as_term
from numerics.support.float64 import Floats

MAX_DIMENSION = 30
PROOF_SECONDS = 60.0

_NEGLIGIBLE = 1e-9


def enclose_sup_error(
    subject: Subject, network: Coefficients, start: Floats, seconds: float, doubt: float = 0.0
) -> SupEnclosure:
    """`start` is a point of the cube where the error is thought to be large. The network may be off by `doubt`."""
    if network.dimension > MAX_DIMENSION:
        return SupEnclosure(0.0, math.inf, 0, f"the sup error can be enclosed in at most {MAX_DIMENSION} dimensions")
    if not subject.is_shown_to_exist:
        return SupEnclosure(0.0, math.inf, 0, "the target could not be shown to exist on the whole box")
    target = subject.as_saved.on_cube.written_out()
    term, variables = as_term(target.expression, target.variables)
    term, rest, moved = without_shared_kinks(term, variables, network)
    spread = np.ptp(subject.values(np.random.default_rng(0).uniform(-1, 1, (256, network.dimension))))
    search = SupError(
        TaylorModels(term, variables), rest, lambda x: subject.values(x) - network.values(x), doubt + moved
    )
    with np.errstate(invalid="ignore", over="ignore"):
        return search.enclose(start, seconds, _NEGLIGIBLE * float(spread))
