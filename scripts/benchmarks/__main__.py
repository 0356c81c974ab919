"""Runs the benchmarks that the arguments name, or all of them. The exit status is 1 if any misses its target."""

import sys

from benchmarks import (
    atoms,
    cells,
    curves,
    digits,
    features,
    fitting,
    floor,
    grid,
    logistic,
    mle,
    release,
    scale,
    scattered,
    simulation,
    softmax,
    sup,
    waits,
    writing,
)

MODULES = (
    curves,
    grid,
    floor,
    scale,
    scattered,
    writing,
    digits,
    waits,
    logistic,
    mle,
    atoms,
    features,
    softmax,
    simulation,
    cells,
    release,
    sup,
    fitting,
)
BENCHMARKS = {module.__name__.removeprefix("benchmarks."): module.run for module in MODULES}

unknown = set(sys.argv[1:]) - set(BENCHMARKS)
if unknown:
    sys.exit(f"unknown benchmark {unknown.pop()!r}; choose from {', '.join(BENCHMARKS)}")
results = [BENCHMARKS[name]() for name in sys.argv[1:] or BENCHMARKS]
sys.exit(0 if all(results) else 1)
