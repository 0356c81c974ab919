"""The Gauss-Legendre rule on [-1, 1], from which every quadrature here takes its nodes and weights."""

from functools import lru_cache

from flint import arb

from derive.terms.precision import working_precision


@lru_cache(maxsize=256)
def gauss_legendre(degree: int, bits: int) -> tuple[tuple[arb, ...], ...]:
    with working_precision(bits):
        return tuple(zip(*(arb.legendre_p_root(degree, k, weight=True) for k in range(degree)), strict=True))
