"""Integrals against a Gaussian weight: in float64 with a checked error, and on balls with a proved one."""
