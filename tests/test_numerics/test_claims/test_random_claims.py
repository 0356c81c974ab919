"""Random claims about random models get the verdict of an evaluator that shares no code with the engine.

Each seed draws ten claims of one kind. `--claims FIRST:LAST` picks claims by number, so that processes can share a run.
"""

from collections import Counter, defaultdict

import pytest
from helpers.random_boundaries import compare_boundaries
from helpers.random_claims import CLAIMS_PER_MODEL, compare_formulas
from helpers.random_nested import compare_counts, compare_doubles
from helpers.random_optima import compare_optima

KINDS = {
    "formulas": (compare_formulas, 95),
    "double integrals": (compare_doubles, 1),
    "sums over counts": (compare_counts, 1),
    "optima": (compare_optima, 2),
    "boundaries": (compare_boundaries, 1),
}
"""Each kind's comparison, and its number of seeds in a round. The first kind is ten times as cheap as the others."""
ROUND = [kind for kind, (_, seeds) in reversed(KINDS.items()) for _ in range(seeds)]
VERDICTS = ("proved", "refuted", "undecided", "refused")


def decided(counts):
    return (counts["proved"] + counts["refuted"]) / counts.total()


def summary(by_kind):
    lines = [f"{'':18}" + "".join(f"{title:>11}" for title in ("claims", *VERDICTS, "decided"))]
    for kind, counts in by_kind.items():
        numbers = "".join(f"{number:11,}" for number in (counts.total(), *(counts[verdict] for verdict in VERDICTS)))
        lines.append(f"{kind:18}{numbers}{decided(counts):11.1%}")
    return "\n".join(lines)


@pytest.mark.long
def test_random_claims_agree_with_an_evaluator_that_has_no_sympy(request):
    first, last = (int(end) // CLAIMS_PER_MODEL for end in request.config.getoption("--claims").split(":"))
    by_kind = defaultdict(Counter)
    faults = []
    for seed in range(first, last):
        kind = ROUND[seed % len(ROUND)]
        compare, _ = KINDS[kind]
        try:
            counts, found = compare(seed)
        except Exception as error:  # a long run goes on, and fails at its end
            faults.append(f"seed {seed}: {error!r}")
            continue
        by_kind[kind] += counts
        faults += found
    total = sum(by_kind.values(), Counter())
    print("", summary({**by_kind, "all": total}), f"{len(faults)} faults", *faults, sep="\n")
    assert not faults, faults[0]
    # The share of a short run varies by several points, since one model's claims tend to be undecided together.
    assert decided(total) >= (0.9 if total.total() >= 5000 else 0.85)
    assert min(total["proved"], total["refuted"]) > 0.15 * total.total()
