"""The primitives in Arb."""

import operator

from flint import ctx

from derive.terms.balls import OPERATIONS
from numerics.compiler.emission import Primitives, with_definitions

_OWN: Primitives = {**OPERATIONS, "divide": operator.truediv, "precision": lambda: ctx.prec}
PRIMITIVES = with_definitions(_OWN)
