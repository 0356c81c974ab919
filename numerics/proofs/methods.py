"""The methods by which the checker encloses a model's answer on a cell, whichever phase each point of the cell is in.

A cell is a box of parameter values, and a phase is a region in which the answer has one form. A method gives some
`Outcome`s, each an enclosed root with bounds on what was asked for. At every point of the cell, one of them describes
the model's answer. None stands for a phase with no solution. A search names the method, as one of these:

- `"root"`: where the root is unique and exists only in its own phase, enclosing it settles the phase too.
- `"phases"`: the boundaries are enclosed, and every phase that they do not rule out is covered.
- `["handover", n, method]`: the answer comes from the system of handover n, which is solved by that `method`.
- `["slices", n, lower, upper]`: for a cell on a boundary at which the fit's *size* falls to 0, and the equations are
  singular. The size is shown to be between two numbers, and the equations at a given size are solved for all of those.
- `"across n"`: the same purpose in versions 1 and 2 of the format, with the size as an unknown that passes through 0.

For example, take basis pursuit on a cell round its threshold of recovery, where the size is the root of the mean
squared error. If the rise of the slices is positive at the size 1/10, the error is below 1/100 everywhere on the cell.
So the answer is a root of the slices at a size in (0, 1/10], or else the recovered phase's closed form.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from derive.terms.parser import decimal
from derive.terms.term import ZERO, Term, minus, number
from numerics.proofs.outcomes import Inquiry, Open
from numerics.proofs.sites import Outcome, Path, Question
from numerics.proofs.stored import Crossing, Handover, Stored

Method = str | Sequence[Any]
"""A method as a certificate has it: a name, or a list of a name and its arguments."""


def outcomes_by(
    method: Method, inquiry: Inquiry, model: Stored, path: Path, question: Question
) -> list[Outcome | None]:
    """The outcomes that cover the inquiry's cell. Raises `Open` if the method does not apply, or an enclosure fails."""
    has_one_root = bool(model.unknowns) and model.is_unique
    may_span = has_one_root and not question.varied  # at a boundary a derivative need not exist
    crossings = {f"across {n}": crossing for n, crossing in enumerate(model.crossings)}
    match method:
        case "phases":
            return list(inquiry.in_each_phase(model, path, question))
        case "root" if has_one_root:
            return [inquiry.solve(model, path, question)]
        case ["handover", int(n), inner] if n in range(len(model.handovers)):
            return list(_handed_over(inner, inquiry, model, path, question, n))
        case ["slices", int(n), str(lower), str(upper)] if may_span and n in range(len(model.slices)):
            return _between_sizes(decimal(lower), decimal(upper), inquiry, model, path, question, n)
        case str(name) if may_span and name in crossings:
            return _across(crossings[name], inquiry, model, (*path, name), question)
    raise Open


def _is_positive(_: Stored, formula: Hashable) -> list[Term]:
    assert isinstance(formula, Term)
    return [Term(">", formula, ZERO)]


def sign_question(formula: Term) -> Question:
    """The question whether a formula is positive at a root."""
    return Question(_is_positive, formula)


def _require_positive(outcome: Outcome) -> None:
    """Raise `Open` unless the answer to a `sign_question` is yes on the whole cell."""
    (asked,) = outcome.prepared.asked
    if not (outcome.exists(asked.needs) and outcome.decide(asked.term)):
        raise Open(outcome, asked.term)


def _handed_over(
    method: Method, inquiry: Inquiry, model: Stored, path: Path, question: Question, n: int
) -> Iterator[Outcome | None]:
    """The outcomes of a handover's system where it gives the answer, and the model's own in any other phase."""
    handover = model.handovers[n]
    inner = (*path, f"handover {n}")
    if handover.margin is not None:
        of_margin = Question(_is_positive, handover.margin, question.varied, marks_a_phase=bool(question.varied))
        _require_positive(_root_of(handover, inquiry, (*inner, "margin"), of_margin))
        yield _root_of(handover, inquiry, inner, question)
        return
    for phase in inquiry.phases(model, path, question.varied).possible:
        if phase.name == handover.phase:
            yield from outcomes_by(method, inquiry, handover.system, inner, question)
        else:
            yield inquiry.solve_in(model, phase, path, question)


def _root_of(handover: Handover, inquiry: Inquiry, path: Path, question: Question) -> Outcome:
    """The one root of a handover's system."""
    if not (handover.system.unknowns and handover.system.is_unique):
        raise Open
    return inquiry.solve(handover.system, path, question)


def at_sizes(
    lower: Fraction, upper: Fraction, inquiry: Inquiry, system: Crossing, path: Path, question: Question
) -> Outcome:
    """The root of a slice on the cell, for every size in a range."""
    wider = replace(inquiry, cell={**inquiry.cell, system.norm.value: (number(lower), number(upper))})
    return wider.solve(system.model, path, question, system)


def _between_sizes(
    lower: Fraction, upper: Fraction, inquiry: Inquiry, model: Stored, path: Path, question: Question, n: int
) -> list[Outcome | None]:
    """The outcomes for every size of the fit from `lower` to `upper`, once the rise shows that it has one of those."""
    slices = model.slices[n]
    inner = (*path, f"slices {n}")
    if not 0 <= lower < upper:
        raise Open
    _require_positive(at_sizes(upper, upper, inquiry, slices.far, (*inner, "upper"), sign_question(slices.rise)))
    if lower == 0:
        near = at_sizes(lower, upper, inquiry, slices.near, (*inner, "near"), question)
        return [near, *_at_no_size(inquiry, model, path, question)]
    fall = sign_question(minus(ZERO, slices.rise))
    _require_positive(at_sizes(lower, lower, inquiry, slices.far, (*inner, "lower"), fall))
    return [at_sizes(lower, upper, inquiry, slices.far, (*inner, "far"), question)]


def _at_no_size(inquiry: Inquiry, model: Stored, path: Path, question: Question) -> list[Outcome | None]:
    """The outcomes of every piece that may give the answer where the fit's size is 0."""
    found = [inquiry.solve_in(model, phase, path, question) for phase in model.phases if phase.closed_form is not None]
    for n, handover in enumerate(model.handovers):
        if handover.margin is not None:
            found.append(_root_of(handover, inquiry, (*path, f"handover {n}"), question))
    if not found:
        raise Open
    return found


def _across(
    crossing: Crossing, inquiry: Inquiry, model: Stored, path: Path, question: Question
) -> list[Outcome | None]:
    """The outcomes from a root whose norm is an unknown. It is the solution where that norm is positive."""
    outcome = inquiry.solve(crossing.model, path, question, crossing)
    norm = outcome.balls[crossing.norm]
    if norm > 0:
        return [outcome]
    beyond = _at_no_size(inquiry, model, path[:-1], question)
    return beyond if norm <= 0 else [outcome, *beyond]
