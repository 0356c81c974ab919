"""The text that ends a run of the audit: how many comparisons had each verdict, and which seeds showed a fault.

Each seed names a random model, and its `Record` has a `Check` for each comparison of the engine's answers. The checks
are counted by verdict, by way (what was compared) and by phase (the regime of the point). Those that settled nothing
are grouped by cause, with seeds as examples, to show where the engine or the audit is weak. A fault is a wrong answer
or a crash.
"""

import re
from collections import Counter, defaultdict

from audits.records import Record, Verdict
from audits.runs import FAULTS

_NUMBER = re.compile(r"(?<![\w.])-?\d[\d.]*(e[-+]?\d+)?")
_LONGEST_CAUSE = 150
_MOST_EXAMPLES = 6


def count(records: list[Record], *verdicts: Verdict) -> int:
    """How many checks have one of those verdicts."""
    return sum(check.verdict in verdicts for record in records for check in record.checks)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {number}" for name, number in counts.most_common())


def _causes(records: list[Record], verdict: Verdict) -> list[str]:
    """One line for each cause. Reasons that differ only in their numbers count as one."""
    seeds = defaultdict(list)
    for record in records:
        for check in record.checks:
            if check.verdict is verdict:
                cause = _NUMBER.sub("#", check.detail)[:_LONGEST_CAUSE]
                seeds[cause].append(record.seed)
    lines = []
    for cause in sorted(seeds, key=lambda cause: -len(seeds[cause])):
        found = seeds[cause]
        distinct = list(dict.fromkeys(found))
        examples = ", ".join(map(str, distinct[:_MOST_EXAMPLES]))
        lines.append(f"  {len(found):5}  {cause}  [seeds {examples}]")
    return lines


def summary(records: list[Record]) -> str:
    checks = [check for record in records for check in record.checks]
    files = [text for record in records for text in record.files.values()]
    models = {record.files[f"{record.seed}.toml"] for record in records}
    seconds = sum(record.seconds for record in records)
    total = max(len(checks), 1)
    lines = [
        f"{len(records)} seeds, {len(models)} distinct models, {len(set(files))} distinct files",
        f"{len(checks)} comparisons: {_listed(Counter(check.verdict for check in checks))}",
        f"by way: {_listed(Counter(check.way for check in checks))}",
        f"by phase: {_listed(Counter(check.phase for check in checks if check.phase))}",
        f"CPU: {seconds:.0f} s, or {seconds / len(records):.2f} s a seed and {seconds / total:.2f} s a comparison",
    ]
    for verdict in (Verdict.UNDECIDED, Verdict.INCONCLUSIVE):
        number = count(records, verdict)
        if number:
            lines.append(f"{verdict}: {number / total:.1%}")
            lines += _causes(records, verdict)
    faulty = [str(record.seed) for record in records if count([record], *FAULTS)]
    lines.append(f"seeds with a fault: {', '.join(faulty) or 'none'}")
    return "\n".join(lines)
