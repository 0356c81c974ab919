"""The compiler's back end for Arb's *balls*: intervals, held as midpoint ± radius, that enclose the true value.

A back end is the table of elementary operations, or *primitives*, that a compiled formula calls by name. Most of these
come from `derive.terms.balls`, and the rest are compiled from their definitions. Every proof runs on this table.
"""

import operator

from flint import ctx

from derive.terms.balls import OPERATIONS
from numerics.compiler.emission import with_definitions

PRIMITIVES = with_definitions({**OPERATIONS, "divide": operator.truediv, "precision": lambda: ctx.prec})
