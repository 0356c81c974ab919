import sys

from benchmarks import (
    atoms,
    cells,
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
    softmax,
    startup,
    sup,
    writing,
)

MODULES = (
    *(grid, floor, scale, scattered, writing, digits, startup, logistic, mle, atoms, features, softmax),
    *(cells, release, sup, fitting),
)
BENCHMARKS = {module.__name__.rpartition(".")[2]: module.run for module in MODULES}

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"unknown benchmark {unknown.pop()!r}; choose from {', '.join(BENCHMARKS)}")
results = [BENCHMARKS[name]() for name in sys.argv[1:] or BENCHMARKS]
sys.exit(0 if all(results) else 1)
