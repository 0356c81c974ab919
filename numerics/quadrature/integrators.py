"""Which integrator each back end has."""

from collections.abc import Callable, Sequence
from typing import Any

from derive.terms.precision import working_precision
from numerics.backends.codegen import Primitives
from numerics.backends.conversion import to_arb, to_mpf
from numerics.backends.integrands import Integrands


def integrator_for(
    backend: str, primitives_of: Callable[[Any], Primitives], integrands: Integrands
) -> Callable[..., Sequence[Any]]:
    if backend == "numpy":
        from numerics.quadrature.floats import FloatIntegrator

        return FloatIntegrator(integrands, primitives_of(backend))
    from mpmath import mp

    from numerics.quadrature.estimated import EstimatedIntegrator
    from numerics.quadrature.proved import ProvedIntegrator

    if backend == "arb":
        return ProvedIntegrator(integrands, primitives_of(backend))
    on_balls = EstimatedIntegrator(integrands, primitives_of("estimate"))

    def in_mpmath(*values: Any) -> list[Any]:
        with working_precision(mp.prec + 30):
            return list(map(to_mpf, on_balls(*map(to_arb, values))))

    return on_balls if backend == "estimate" else in_mpmath
