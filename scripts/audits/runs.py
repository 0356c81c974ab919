"""Running one of the audit's jobs over a range of seeds, in worker processes, so that the run can be resumed.

A seed names a random model. A job checks the engine on that model and returns a `Record`, which has a `Check` for each
comparison. Each record is added to the folder's `records.jsonl` as soon as it is made. A *fault*, which is a wrong
answer or a crash, is also printed at once, with the commands that repeat it.
"""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict
from pathlib import Path

from audits.records import Check, Record, Verdict

Job = Callable[[int], Record]

FAULTS = (Verdict.WRONG, Verdict.CRASHED)


def _timed(job: Job, seed: int) -> Record:
    start = time.process_time()
    record = job(seed)
    record.seconds = time.process_time() - start
    return record


def _in_workers(job: Job, seeds: list[int], jobs: int) -> Iterator[Record]:
    """The seeds' records in the order in which they finish, from `jobs` processes."""
    if jobs == 1:
        yield from (_timed(job, seed) for seed in seeds)
        return
    pool = ProcessPoolExecutor(jobs)
    try:
        for future in as_completed([pool.submit(_timed, job, seed) for seed in seeds]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def stored_records(log: Path) -> list[Record]:
    """The records in a log, which has one JSON object on each line; none if there is no such file."""
    if not log.exists():
        return []
    records = []
    for line in log.read_text(encoding="utf-8").splitlines():
        stored = json.loads(line)
        checks = [Check(**check | {"verdict": Verdict(check["verdict"])}) for check in stored["checks"]]
        records.append(Record(**stored | {"checks": checks}))
    return records


def _store(record: Record, log: Path) -> None:
    """Add a record to the log. Its model files are written beside the log if a check names them in a command."""
    if any(check.commands for check in record.checks):
        for name, text in record.files.items():
            (log.parent / name).write_text(text, encoding="utf-8")
    with log.open("a", encoding="utf-8") as stream:
        stream.write(json.dumps(asdict(record)) + "\n")


def describe(seed: int, check: Check) -> str:
    """A check as text, with its commands on the lines below."""
    return "\n    ".join([f"seed {seed}, {check.way}, {check.verdict}: {check.detail}", *check.commands])


def run(job: Job, seeds: range, folder: Path, jobs: int) -> list[Record]:
    """The records of those seeds. A seed that the folder already holds is not run again."""
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "records.jsonl"
    records = [record for record in stored_records(log) if record.seed in seeds]
    done = {record.seed for record in records}
    for record in _in_workers(job, [seed for seed in seeds if seed not in done], jobs):
        _store(record, log)
        records.append(record)
        for check in record.checks:
            if check.verdict in FAULTS:
                print(describe(record.seed, check), flush=True)
    return sorted(records, key=lambda record: record.seed)
