"""The theorem that `show --theorem` prints, where the user has given values to some parameters.

The theorem states a model's result as a paper would: in high dimension, the estimator's outputs, such as its test
error, converge to formulas in the root of some fixed-point equations. Which equations those are can depend on the
parameters. `derive.theorems.theorem` words the theorem, but cannot compute. This module finds numerically which
phase (region of the parameters) the values lie in, and which system of equations is valid there. That pair is the
`piece`. If the values make the fit interpolate, for example, the theorem is that of the interpolating estimator.

Values at which the theorem's equations or conditions do not hold are refused, such as those of a phase with no
solution.
"""

from collections.abc import Mapping
from contextlib import suppress

from sympy import Expr, Symbol

from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.model import Model, PhaseKind
from derive.model.conditions import open_conditions
from derive.theorems.theorem import Theorem, theorem_of
from numerics.closed_forms.reference import piece_for
from numerics.pieces.ends import model_with_phases
from numerics.support.time_limit import Unsettled


def theorem_at(
    model: Model, values: Mapping[Symbol, Expr], unknowns: tuple[str, ...] = (), outputs: tuple[str, ...] = ()
) -> Theorem:
    """The model's theorem at the values. Raises `InputError` if they lie where the equations do not hold.

    The system is written in the outputs named as `unknowns`, and the limits are those of the `outputs`.
    """
    given = {symbol.name: value for symbol, value in values.items()}
    own = None
    piece = None
    with suppress(Unsettled):  # the theorem states its phases anyway
        # `own` is the model that applies at these values. One with a `method` has no equations to choose among.
        own = model_with_phases(model, given)
        if given and own.method is None:
            piece = piece_for(own, given)
            own = piece.model
    if own is not None:
        _require_conditions(own, {p.symbol: given[p.name] for p in own.parameters if p.name in given})
    if piece is None:
        return theorem_of(model, values, None, unknowns, outputs)
    if piece.phase is not None and piece.phase.kind is not PhaseKind.EQUATIONS:
        raise InputError(f"at these values {piece.phase.description}, so the equations do not hold; leave one a symbol")
    return theorem_of(model, values, piece.model, unknowns, outputs)


def _require_conditions(model: Model, values: Mapping[Symbol, Expr]) -> None:
    """Raise `InputError` if the values break a condition that the derivation put on the parameters."""
    for condition in open_conditions(model, {}):
        if condition.fails_at(values):
            raise InputError(f"the theorem needs {to_text(condition.stated())}, which fails here; change a value")
