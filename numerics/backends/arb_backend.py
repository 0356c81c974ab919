"""The primitives in Arb."""

import operator

from flint import ctx

from derive.terms.balls import OPERATIONS
from numerics.backends.codegen import Primitives

PRIMITIVES: Primitives = {**OPERATIONS, "divide": operator.truediv, "precision": lambda: ctx.prec}
