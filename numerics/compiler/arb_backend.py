"""The primitives in Arb."""

import operator

from flint import ctx

from derive.terms.balls import OPERATIONS
from numerics.compiler.emission import with_definitions

PRIMITIVES = with_definitions({**OPERATIONS, "divide": operator.truediv, "precision": lambda: ctx.prec})
