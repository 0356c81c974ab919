"""The audit's check of the engine's statement that an estimator has a unique fit, many fits or none.

In the high-dimensional limit, a point of the parameters is in a phase where the fit is unique, or in one with no
solution: "underdetermined" (many best fits), or "infeasible" or "inseparable" (no fit meets the constraints). Away from
a boundary between phases, nearly every finite problem behaves as the limit does.

So `judge_existence` runs trials, each of which draws one data set and finds out which case holds. A trial that
disagrees with the engine's answer gives an *objection*. `fits` calls this at every point that the engine decides.
"""

import math

from audits.engine import Answer, Status
from audits.records import Judgement, Verdict
from audits.sampling import Sampler
from audits.trials import Outcome, Trial

# The scales of the trials. A trial costs about as much as one with that many samples and features.
SMALL = 60
LARGE = 240
_TRIALS = 3
"""How many trials are run at each size."""
_FLANK = 1.1
"""The factor on the number of samples that tests whether a phase boundary is near."""

_OUTCOME_OF_PHASE = {
    "underdetermined": Outcome.MANY_FITS,
    "infeasible": Outcome.INFEASIBLE,
    "inseparable": Outcome.INFEASIBLE,
}


def _objection(answer: Answer, trial: Trial) -> str | None:
    """What a trial shows that the answer denies, or None if they agree."""
    if answer.status is Status.NO_SOLUTION:
        allowed = list(_OUTCOME_OF_PHASE.values())
        if answer.phase in _OUTCOME_OF_PHASE:
            allowed = [_OUTCOME_OF_PHASE[answer.phase]]
        outcome = Outcome.MANY_FITS if trial.has_free_intercept else trial.outcome
        return None if outcome in allowed else outcome
    if trial.outcome is not Outcome.ONE_FIT:
        return trial.outcome
    if trial.has_free_intercept and math.isfinite(answer.values.get("bias", math.nan)):
        return "many best intercepts"
    return None


def judge_existence(answer: Answer, sampler: Sampler) -> Judgement:
    """Whether trials at the sampler's point bear out the engine's answer.

    One trial that agrees is enough, since away from a boundary a wrong answer has next to none. To contradict the
    answer, all the trials must object: small and large, and with a tenth more and fewer samples.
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
    objections = " or ".join(sorted(seen))
    return Judgement(Verdict.WRONG, f"the engine says {answer}, and every finite problem has {objections}")
