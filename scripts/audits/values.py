"""The audit's statistical test of whether the means of finite fits tend to the engine's values.

A mean over fits with p features differs from the limit by chance, and by a bias that falls as p grows. So small fits
only screen the outputs, and only large ones can contradict the engine. An output's *gap* is its mean less the engine's
value. Its *allowance* is the gap that is put down to the finite size: the effect of 2% in delta (the ratio of samples
to features), and at least 0.5% of the value or 0.001. In a limit `0+` the least is 1% of 1 + |value|.

1. Screen. An output is *suspect* if its gap exceeds both its allowance and what chance allows at the level 0.5%.
2. Recheck. Fresh fits of twice the size *clear* a suspect if they show that its gap has gone, or has much shrunk.
3. Confirm. At four times the size, the value is *contradicted* if the gap exceeds, beyond chance at the level 0.02%,
   both the allowance and the amount by which the gap has shrunk. That amount covers any bias that falls at least as
   fast as 1/√p.

Each stage adds trials (one fit each) in batches, and stops once the evidence is enough. A *nudge* is a 5% change in
delta, and the screen goes on until an error of that size would have shown.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from audits.records import Judgement, Verdict
from audits.sampling import Sampler, TrialMean, estimates
from audits.trials import ALL_ZERO, Outcome, Trial

NUDGE = 1.05
"""The audit is built to notice the change that this factor on delta makes."""

# The parts of an allowance, as the opening describes them.
_SHARE_OF_A_NUDGE = 0.4
_RELATIVE = 0.005
_ABSOLUTE = 1e-3
_OF_A_LIMIT = 0.01

# The two-sided levels of the tests that make an output suspect, and that contradict it.
_SUSPICIOUS = 5e-3
_CONVINCING = 2e-4

_ERRORS_IN_A_NUDGE = 5
"""A nudge would show if it moves an output by this many standard errors."""
_SHRUNK = 0.6
"""A gap has much shrunk if it is shown to be below this share of the small fits' gap."""
_LEAST_SHARE_FITTED = 0.75
_ROUNDING = 1e-9
"""A standard error below this means that all the trials gave the same reading."""


class Stage(NamedTuple):
    """A size of fit, and the numbers of trials after which the evidence is weighed."""

    scale: int
    counts: tuple[int, ...]


class Plan(NamedTuple):
    """The three stages of the test. The last stage's scale must be four times the first's."""

    screen: Stage
    recheck: Stage
    confirm: Stage


PRECISE = Plan(Stage(100, (16, 24, 40, 64, 100, 150)), Stage(200, (16, 32)), Stage(400, (12, 20, 32, 50, 80)))
COARSE = Plan(Stage(100, (6,)), Stage(200, (6,)), Stage(400, (6, 16)))


class TooFewFits(Exception):
    """More than a quarter of a stage's problems have no fit, so the mean of the others says little."""


@dataclass(frozen=True)
class ClaimedValue:
    """The engine's `value` for an output, how far a nudge of delta moves it (`nudged`), and its `allowance`."""

    value: float
    nudged: float
    allowance: float

    def gap(self, estimate: TrialMean) -> float:
        return estimate.mean - self.value

    def is_suspect(self, estimate: TrialMean) -> bool:
        return abs(self.gap(estimate)) > max(self.allowance, estimate.margin(_SUSPICIOUS))

    def would_show_a_nudge(self, estimate: TrialMean) -> bool:
        return self.nudged > max(2 * self.allowance, _ERRORS_IN_A_NUDGE * estimate.error)

    def is_cleared(self, small: TrialMean, larger: TrialMean) -> bool:
        """Whether larger fits show that the gap of the small ones was chance or bias. A lack of evidence does not."""
        side = math.copysign(1, self.gap(small))
        at_most = side * self.gap(larger) + 2 * larger.error
        return not self.is_suspect(larger) and at_most < max(2 * self.allowance, _SHRUNK * abs(self.gap(small)))

    def is_contradicted(self, small: TrialMean, large: TrialMean) -> bool:
        """Whether the gap of the large fits is more than bias and chance can explain.

        A finite size's bias falls at least as p^(-1/2). So at four times the size, what is left of the bias is at most
        what has gone.
        """
        side = math.copysign(1, self.gap(large))
        gone = side * (self.gap(small) - self.gap(large))
        return abs(self.gap(large)) > max(self.allowance, gone) + large.margin(_CONVINCING)


Claims = dict[str, ClaimedValue]
TrialMeans = dict[str, TrialMean]


def claims_of(values: dict[str, float], nudged: dict[str, float], *, is_limit: bool) -> Claims:
    """The engine's finite values with their allowances. `nudged` has the values at a nudged delta, where known."""
    claims = {}
    for name, value in values.items():
        if not math.isfinite(value):
            continue
        change = abs(nudged.get(name, value) - value)
        if not math.isfinite(change):
            change = 0.0
        floor = max(_RELATIVE * abs(value), _ABSOLUTE)
        if is_limit:
            floor = _OF_A_LIMIT * (1 + abs(value))
        claims[name] = ClaimedValue(value, change, max(_SHARE_OF_A_NUDGE * change, floor))
    return claims


def _looks(sampler: Sampler, stage: Stage) -> Iterator[TrialMeans]:
    """The estimates after each of a stage's numbers of trials."""
    trials: list[Trial] = []
    for count in stage.counts:
        trials += [sampler.trial(stage.scale, examine=False) for _ in range(count - len(trials))]
        fitted = [trial for trial in trials if trial.outcome is Outcome.ONE_FIT]
        if len(fitted) < _LEAST_SHARE_FITTED * count:
            raise TooFewFits
        yield estimates(fitted)


def _suspects(claims: Claims, found: TrialMeans) -> Claims:
    return {name: claim for name, claim in claims.items() if name in found and claim.is_suspect(found[name])}


def _screen(claims: Claims, sampler: Sampler, stage: Stage) -> TrialMeans:
    """Sample until an output is suspect, or until a nudge of delta would have made one so."""
    for found in _looks(sampler, stage):
        pairs = [(claim, found[name]) for name, claim in claims.items() if name in found]
        is_exact = all(estimate.error < claim.allowance / 4 for claim, estimate in pairs)
        is_sharp = any(claim.would_show_a_nudge(estimate) for claim, estimate in pairs)
        if is_exact or is_sharp or _suspects(claims, found):
            break
    return found


def _not_cleared(suspects: Claims, small: TrialMeans, found: TrialMeans) -> Claims:
    return {
        name: claim
        for name, claim in suspects.items()
        if name in found and not claim.is_cleared(small[name], found[name])
    }


def _recheck(suspects: Claims, small: TrialMeans, sampler: Sampler, stage: Stage) -> Claims:
    """The suspect outputs that fresh and larger fits do not clear."""
    for found in _looks(sampler, stage):
        suspects = _not_cleared(suspects, small, found)
        if not suspects:
            break
    return suspects


def _described(name: str, claim: ClaimedValue, small: TrialMean, large: TrialMean) -> str:
    of_small, of_large = (f"{each.mean:.4g} ± {each.error:.2g}" for each in (small, large))
    return f"{name} is {claim.value:.4g}, and fits give {of_small} and, four times larger, {of_large}"


def _is_barely_selected(found: TrialMeans) -> bool:
    """Whether some of the fits, but not all, have no weight at all.

    Such fits rest on a weight or two, and their bias has not yet begun to fall as p^(-1/2).
    """
    return ALL_ZERO in found and found[ALL_ZERO].error > _ROUNDING


def _confirm(suspects: Claims, small: TrialMeans, sampler: Sampler, stage: Stage) -> Judgement:
    """The verdict of the largest fits on the suspects.

    Those fits are costly, so from the second batch on they stop unless some gap may yet prove too wide.
    """
    for look, large in enumerate(_looks(sampler, stage)):
        doubted = _suspects(suspects, large)
        wrong = [name for name, claim in doubted.items() if claim.is_contradicted(small[name], large[name])]
        if wrong and _is_barely_selected(large):
            return Judgement(Verdict.INCONCLUSIVE, "so few weights are selected that some large fits have none")
        if wrong:
            details = (_described(name, suspects[name], small[name], large[name]) for name in wrong)
            return Judgement(Verdict.WRONG, "; ".join(details))
        left = _not_cleared(suspects, small, large)
        may_prove = any(
            abs(claim.gap(large[name])) > claim.allowance + large[name].error for name, claim in left.items()
        )
        if not left or (look > 0 and not may_prove):
            break
    if doubted:
        return Judgement(Verdict.INCONCLUSIVE, f"a gap in {', '.join(doubted)} may come from the finite size")
    return Judgement(Verdict.AGREES)


def judge_values(claims: Claims, sampler: Sampler, plan: Plan) -> Judgement:
    """The verdict on the engine's values. Outputs whose variance over the trials is infinite are left out."""
    claims = {name: claim for name, claim in claims.items() if sampler.has_steady_mean(name)}
    if not claims:
        return Judgement(Verdict.INCONCLUSIVE, "the tails are too heavy for a mean of fits")
    try:
        small = _screen(claims, sampler, plan.screen)
        suspects = _suspects(claims, small)
        if suspects:
            suspects = _recheck(suspects, small, sampler, plan.recheck)
        if suspects:
            return _confirm(suspects, small, sampler, plan.confirm)
    except TooFewFits:
        return Judgement(Verdict.INCONCLUSIVE, "too many finite problems have no fit")
    return Judgement(Verdict.AGREES)
