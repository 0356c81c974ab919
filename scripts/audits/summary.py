"""The counts of a run, as text."""

import re
from collections import Counter, defaultdict

from audits.records import Record, Verdict
from audits.runs import FAULTS

_NUMBER = re.compile(r"(?<![\w.])-?\d[\d.]*(e[-+]?\d+)?")


def count(records: list[Record], *verdicts: Verdict) -> int:
    return sum(check.verdict in verdicts for record in records for check in record.checks)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {number}" for name, number in counts.most_common())


def _causes(records: list[Record], verdict: Verdict) -> list[str]:
    """One line for each cause. Reasons that differ only in their numbers count as one."""
    seeds = defaultdict(list)
    for record in records:
        for check in record.checks:
            if check.verdict is verdict:
                seeds[_NUMBER.sub("#", check.detail)[:150]].append(record.seed)
    lines = []
    for cause, found in sorted(seeds.items(), key=lambda item: -len(item[1])):
        examples = ", ".join(map(str, list(dict.fromkeys(found))[:6]))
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
        if number := count(records, verdict):
            lines.append(f"{verdict}: {number / total:.1%}")
            lines += _causes(records, verdict)
    faulty = [str(record.seed) for record in records if count([record], *FAULTS)]
    lines.append(f"seeds with a fault: {', '.join(faulty) or 'none'}")
    return "\n".join(lines)
