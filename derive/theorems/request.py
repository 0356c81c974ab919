"""What a user asks a theorem to state: a model, values for some parameters, and a choice of unknowns and outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from sympy import Expr, Symbol

from derive.model import Model
from derive.model.symmetry import holding_at, reduce_by


@dataclass(frozen=True)
class Request:
    """One system to be stated.

    Attributes:
        model: The model that has the system.
        asked: The model that the user named, for which `model` may stand in at these values.
        values: The values of some parameters.
        unknowns: The outputs in which the system is to be written.
        outputs: The outputs whose limits are wanted. If there are none, the main ones are stated.
    """

    model: Model
    asked: Model
    values: Mapping[Symbol, Expr]
    unknowns: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()

    @cached_property
    def reduced(self) -> Model:
        """The model without each unknown that a symmetry makes 0 at the values, as equal classes do the intercept."""
        named = {symbol.name: value for symbol, value in self.values.items()}
        return reduce_by(self.model, holding_at(self.model, named))

    @property
    def names(self) -> set[str]:
        """The names that the model uses."""
        return {*self.model.symbols, *self.model.outputs}

    def has_step(self, name: str) -> bool:
        return any(step.name == name for step in self.model.steps)
