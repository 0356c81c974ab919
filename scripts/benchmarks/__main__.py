import sys

from benchmarks import cells, digits, grid, logistic, sup

BENCHMARKS = {"grid": grid.run, "digits": digits.run, "sup": sup.run, "logistic": logistic.run, "cells": cells.run}

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"unknown benchmark {unknown.pop()!r}; choose from {', '.join(BENCHMARKS)}")
results = [BENCHMARKS[name]() for name in sys.argv[1:] or BENCHMARKS]
sys.exit(0 if all(results) else 1)
