"""A model at a closed end of a parameter's domain, where kinks may merge or a phase may change.

A derivation holds inside the domains. At an end it is made again, from the same file with that value typed in.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from sympy import Expr

from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.model import Model, Variable
from derive.modelfiles.document import Section
from derive.terms.term import Term, symbol

Builder = Callable[[Section, Mapping[str, Expr]], Model]
"""Derives a file's model, with values typed in for some parameters."""


@dataclass(frozen=True, eq=False)
class Rederivation:
    build: Builder
    document: Section
    pending: Mapping[str, tuple[Expr, ...]]
    fixed: Mapping[str, Expr]
    _derived: dict[frozenset[tuple[str, Expr]], Model] = field(default_factory=dict)

    def derive_at(self, model: Model, values: Mapping[str, Expr]) -> Model:
        if (key := frozenset(values.items())) not in self._derived:
            try:
                derived = self.build(self.document, {**self.fixed, **values})
            except InputError as error:
                where = " and ".join(f"{name} = {to_text(value)}" for name, value in values.items())
                raise InputError(f"at {where}, {error}") from None
            self._derived[key] = replace(derived, name=model.name, title=model.title, citation=model.citation)
        return self._derived[key]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.build, self.document, self.pending, self.fixed)


def closed_ends(
    build: Builder, document: Section, fixed: Mapping[str, Expr], own: Iterable[Variable], sources: Collection[Term]
) -> Rederivation | None:
    """Only a parameter among the `sources` of a derivation has a say in it."""
    ends = {p.name: tuple(p.symbol.closed_ends()) for p in own if symbol(p.name) in sources}
    pending = {name: values for name, values in ends.items() if values}
    return Rederivation(build, document, pending, fixed) if pending or fixed else None
