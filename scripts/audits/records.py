"""What a run writes down: one record for each seed, with one check for each comparison made."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from audits.engine import Answer, Status


class Verdict(StrEnum):
    AGREES = "agrees"
    WRONG = "wrong"
    """Two answers disagree, or finite fits contradict an answer."""
    CRASHED = "crashed"
    UNDECIDED = "undecided"
    """The engine gave no answer."""
    INCONCLUSIVE = "inconclusive"
    """The engine gave an answer, which the audit could neither confirm nor contradict."""


class Judgement(NamedTuple):
    verdict: Verdict
    detail: str = ""


@dataclass(frozen=True)
class Check:
    """`way` says what was compared, and `commands` repeat the engine's part of it on the record's files."""

    way: str
    verdict: Verdict
    phase: str = ""
    detail: str = ""
    commands: list[str] = field(default_factory=list)


@dataclass
class Record:
    seed: int
    files: dict[str, str] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    seconds: float = 0.0


def unanswered(way: str, answer: Answer, commands: list[str]) -> Check:
    verdict = Verdict.CRASHED if answer.status is Status.CRASHED else Verdict.UNDECIDED
    return Check(way, verdict, detail=str(answer), commands=commands)
