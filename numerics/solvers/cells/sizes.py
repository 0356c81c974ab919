"""The search for the sizes between which a fit lies, on a cell that is on or near a phase boundary.

A cell is a box of parameter values. Where the fit's *size* falls to 0, as its error does at exact recovery, the proof
checker uses *slices*: the equations at a given size. Their *rise* is positive at a size above the fit's own, and
negative at one below. The claim is then judged for every size between two such, so the closer they are, the better.

A very small size is tried first, where the rise tells on which side of the boundary the cell is. The search then starts
from the size that served the larger cell which was split, takes growing strides until the sign changes, and closes in
by interpolation. The constants below are heuristics.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from flint import arb

from derive.terms.parser import decimal
from numerics.proofs.cells import Cell
from numerics.proofs.methods import Method, at_sizes, sign_question
from numerics.proofs.outcomes import Inquiry, Open
from numerics.proofs.sites import Path
from numerics.proofs.stored import Slices
from numerics.solvers.cells.guessing import Guesser, Memory

_SMALL = 1e-5
_MOST_TRIALS = 7
_CLOSE = 3
"""Sizes within this factor of each other are tried before those that reach down to 0."""


def _text_of(size: float) -> str:
    return f"{size:.9g}"


@dataclass
class SizeSearch:
    """The search on one cell, in the `slices` that have some `number` in the model at a `path`."""

    slices: Slices
    number: int
    path: Path
    cell: Cell
    guesser: Guesser
    _rises: dict[float, arb] = field(default_factory=dict)
    """The rise on the whole cell at each size that was tried, if the root was enclosed there."""

    def methods(self) -> Iterator[Method]:
        """The checker's methods for the closest sizes that were found; none if the slices do not reach the fit."""
        start = self._inherited_size()
        least = _SMALL if start is None else min(_SMALL, start / 100)
        at_least = self._rise(least, "least")
        if at_least is None or not self._finds_a_rise(least, start or 1000 * least):
            return
        upper = self._closest(1)
        self._rise(upper, "upper")
        lowers = [0.0]
        if at_least < 0:
            lower = self._closest(-1)
            lowers.insert(0 if upper < _CLOSE * lower else 1, lower)
        for lower in lowers:
            for name in ("near", "far", "lower"):
                self._start_from("upper", name)
            yield ["slices", self.number, _text_of(lower), _text_of(upper)]

    @property
    def has_root(self) -> bool:
        """Whether a root of these slices was enclosed on a larger cell."""
        memory = self.guesser.inherited.get(self._named("least"))
        return memory is not None and memory.enclosure is not None and memory.enclosure.values is not None

    @property
    def is_solved(self) -> bool:
        """Whether one has been enclosed on this cell. Newton's method can seem to find one where there is none."""
        return bool(self._rises)

    def _named(self, name: str) -> Path:
        return (*self.path, f"slices {self.number}", name)

    def _inherited_size(self) -> float | None:
        memory = self.guesser.inherited.get(self._named("upper"))
        return None if memory is None or memory.place is None else float(memory.place.centre[-1])

    def _start_from(self, source: str, name: str) -> None:
        """Let the root for one purpose start from that which was last found for another."""
        found = self.guesser.memories.get(self._named(source))
        if found is not None:
            self.guesser.inherited = {**self.guesser.inherited, self._named(name): Memory(found.centre)}

    def _rise(self, size: float, name: str = "trial") -> arb | None:
        """The rise on the whole cell at one size, or None if the slice's root is not enclosed."""
        if name != "least":
            self._start_from("least", name)
            self._start_from("trial", name)
        exact = decimal(_text_of(size))
        inquiry = Inquiry(self.cell, self.guesser.bits, self.guesser)
        question = sign_question(self.slices.rise)
        try:
            outcome = at_sizes(exact, exact, inquiry, self.slices.far, self._named(name), question)
        except Open:
            return None
        ((comparison, _),) = outcome.prepared.asked
        if comparison.op != "holds" or not outcome.balls[comparison.args[0]].is_finite():
            return None
        # A comparison is stored as a gap, which may be the rise or its negative, with the sign that makes it true.
        return self._rises.setdefault(size, outcome.balls[comparison.args[0]] * max(comparison.value))

    def _finds_a_rise(self, least: float, start: float) -> bool:
        """Try larger sizes from the `start` on, and say whether the rise is shown to be positive at any."""
        too_small = least
        too_large = math.inf  # for the root to be enclosed
        size = start
        stride = 1.5
        for _ in range(_MOST_TRIALS):
            if any(rise > 0 for rise in self._rises.values()):
                break
            if self._rise(size) is None:
                too_large = size
            else:
                too_small = size
            size = (
                too_small * stride
                if too_large == math.inf
                else max(math.sqrt(too_small * too_large), too_large / stride**2)
            )
            stride = min(stride**2, 4)
        return any(rise > 0 for rise in self._rises.values())

    def _closest(self, sign: int) -> float:
        """A size at which the rise has this sign, with little to spare. One such has been found already."""
        for trial in range(_MOST_TRIALS + 1):
            best = min((size for size, rise in self._rises.items() if sign * rise > 0), key=lambda size: sign * size)
            beyond = [size for size in self._rises if sign * size < sign * best]
            aim = float(self._rises[best].rad()) / 4
            misses = {size: float((sign * rise).lower()) - aim for size, rise in self._rises.items()}
            if not beyond or misses[best] < 2 * aim or trial == _MOST_TRIALS:
                break
            other = max(beyond, key=lambda size: sign * size)
            if self._rise(_next_trial(misses, *sorted((best, other)))) is None:
                break
        return best


def _next_trial(misses: Mapping[float, float], lower: float, upper: float) -> float:
    """Where the secant through the two least misses reaches 0, if that is between two sizes; or else their middle."""
    first, second = sorted(misses, key=lambda size: abs(misses[size]))[:2]
    fall = misses[first] - misses[second]
    guess = first + misses[first] * (second - first) / fall if fall else math.inf
    return guess if lower < guess < upper else (lower + upper) / 2
