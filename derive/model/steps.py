"""The steps of a derivation, which a model carries so that the command `derive show` can print how it was reached."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from sympy import Basic

Prose = tuple[str | Basic, ...]
"""Words with formulas between them, which can be printed as plain text or as LaTeX."""


@dataclass(frozen=True)
class Step:
    """One step of a derivation: its result, what justifies it and what it assumes.

    Attributes:
        name: The key by which `Model.step` finds it.
        title: Its heading.
        formulas: The result, and then any formulas that go with it or define its abbreviations.
        reason: What justifies the step.
        assumption: What the step takes for granted.
        is_long: Whether its equations are better shown with names for their large parts.
    """

    name: str
    title: str
    formulas: tuple[Basic, ...]
    reason: Prose
    assumption: Prose = ()
    is_long: bool = False

    @property
    def expression(self) -> Basic:
        """The step's result, which is its first formula."""
        return self.formulas[0]


@dataclass(frozen=True, eq=False)
class LazySteps(Sequence[Step]):
    """Steps that `write` gives when they are first read, since most commands print only numbers."""

    write: Callable[[], tuple[Step, ...]]

    @cached_property
    def _steps(self) -> tuple[Step, ...]:
        return self.write()

    def __getitem__(self, index: Any) -> Any:
        return self._steps[index]

    def __len__(self) -> int:
        return len(self._steps)


def followed_by(steps: Sequence[Step], write: Callable[[], Iterable[Step]]) -> LazySteps:
    """The steps, and then those that `write` gives. Neither are written until they are read."""
    return LazySteps(partial(_joined, steps, write))


def _joined(steps: Sequence[Step], write: Callable[[], Iterable[Step]]) -> tuple[Step, ...]:
    return (*steps, *write())
