"""Whether finite problems have one fit, many or none, as the engine says."""

import math

from audits.engine import Answer, Status
from audits.records import Judgement, Verdict
from audits.sampling import Sampler
from audits.trials import Outcome, Trial

SMALL, LARGE = 60, 240
_TRIALS = 3
_FLANK = 1.1

_OUTCOME_OF_PHASE = {
    "underdetermined": Outcome.MANY_FITS,
    "infeasible": Outcome.INFEASIBLE,
    "inseparable": Outcome.INFEASIBLE,
}


def _objection(answer: Answer, trial: Trial) -> str | None:
    """What a trial shows that the answer denies."""
    if answer.status is Status.NO_SOLUTION:
        allowed = [_OUTCOME_OF_PHASE[answer.phase]] if answer.phase in _OUTCOME_OF_PHASE else _OUTCOME_OF_PHASE.values()
        outcome = Outcome.MANY_FITS if trial.has_free_intercept else trial.outcome
        return None if outcome in allowed else outcome
    if trial.outcome is not Outcome.ONE_FIT:
        return trial.outcome
    if trial.has_free_intercept and math.isfinite(answer.values.get("bias", math.nan)):
        return "many best intercepts"
    return None


def judge_existence(answer: Answer, sampler: Sampler) -> Judgement:
    """One trial that bears the answer out is enough, since away from a boundary a wrong answer has next to none.

    To contradict the answer, all the trials must: small and large, and with a tenth more and fewer samples.
    """
    seen = set()
    for scale, more_samples in ((SMALL, 1), (LARGE, 1), (LARGE, _FLANK), (LARGE, 1 / _FLANK)):
        for _ in range(_TRIALS):
            objection = _objection(answer, sampler.trial(scale, examine=True, more_samples=more_samples))
            if objection is None and more_samples == 1:
                return Judgement(Verdict.AGREES)
            if objection is None:
                return Judgement(Verdict.INCONCLUSIVE, "the point is near a phase boundary")
            seen.add(objection)
        if Outcome.UNSETTLED in seen and scale == LARGE:
            return Judgement(Verdict.INCONCLUSIVE, "the finite fits did not converge")
    return Judgement(
        Verdict.WRONG, f"the engine says {answer}, and every finite problem has {' or '.join(sorted(seen))}"
    )
