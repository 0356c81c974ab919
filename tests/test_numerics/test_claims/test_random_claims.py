"""Random claims about random models get the verdict of an evaluator that shares no code with the engine."""

from collections import Counter

import pytest
from helpers.random_claims import CLAIMS_PER_MODEL, compare


@pytest.mark.long
def test_random_claims_agree_with_an_evaluator_that_has_no_sympy(request):
    counts = Counter()
    for seed in range(request.config.getoption("--claims") // CLAIMS_PER_MODEL):
        found, faults = compare(seed)
        assert not faults, faults[0]
        counts += found
    print(counts)
    assert counts["proved"] + counts["refuted"] >= 0.8 * counts.total()
    assert min(counts["proved"], counts["refuted"]) > 0.15 * counts.total()
