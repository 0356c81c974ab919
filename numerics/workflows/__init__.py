"""The public functions: each reads its input, calls the solvers and builds a result."""
