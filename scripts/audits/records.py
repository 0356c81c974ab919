"""What a run of the audit writes down: a `Record` for each seed, with a `Check` for each comparison made.

A seed names one random model. The audit compares the engine's answers for that model with fits to finite data, or with
its answers for an equivalent model. `runs` stores the records as JSON, so that a run can resume, and `summary` counts
their verdicts.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from audits.engine import Answer, Status


class Verdict(StrEnum):
    """The result of one comparison."""

    AGREES = "agrees"
    WRONG = "wrong"
    """Two answers disagree, or finite fits contradict an answer."""
    CRASHED = "crashed"
    """The engine raised an exception that is not one of its own."""
    UNDECIDED = "undecided"
    """The engine gave no answer."""
    INCONCLUSIVE = "inconclusive"
    """The engine gave an answer, which the audit could neither confirm nor contradict."""


class Judgement(NamedTuple):
    """A verdict, with the reason for it in words."""

    verdict: Verdict
    detail: str = ""


@dataclass(frozen=True)
class Check:
    """One comparison.

    Attributes:
        way: What was compared, such as "values" or the name of a rewriting.
        verdict: The result.
        phase: The regime that the engine gave for the point, such as "separable".
        detail: The reason for the verdict.
        commands: Shell commands that repeat the engine's part, on the record's files.
    """

    way: str
    verdict: Verdict
    phase: str = ""
    detail: str = ""
    commands: list[str] = field(default_factory=list)


@dataclass
class Record:
    """All that was done for one seed: the model files' texts by name, the checks, and the CPU seconds taken."""

    seed: int
    files: dict[str, str] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    seconds: float = 0.0


def unanswered(way: str, answer: Answer, commands: list[str]) -> Check:
    """The check for a comparison that could not be made, because the engine crashed or gave no answer."""
    verdict = Verdict.CRASHED if answer.status is Status.CRASHED else Verdict.UNDECIDED
    return Check(way, verdict, detail=str(answer), commands=commands)
