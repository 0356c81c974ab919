"""The command line of `scripts/audit`."""

import argparse
import sys
import tempfile
from pathlib import Path

import derive
from audits.fits import check_fits, check_wrong_delta
from audits.pairs import check_pairs
from audits.records import Verdict
from audits.runs import FAULTS, run
from audits.summary import count, summary

JOBS = {"fits": check_fits, "pairs": check_pairs, "power": check_wrong_delta}
LEAST_POWER = 0.8

_WHAT = """fits (the default): each model beside finite fits. pairs: each model written in other ways.
power: how often the fits notice that the engine was asked at a delta that is 5%% wrong."""


def _seeds(text: str) -> range:
    first, _, end = text.partition(":")
    if not first.isdecimal() or not end.isdecimal() or int(first) >= int(end):
        raise argparse.ArgumentTypeError("give FIRST:END with FIRST below END, such as 0:100")
    return range(int(first), int(end))


def _jobs(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number of at least 1")
    return int(text)


def _arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/audit", description="Look for wrong answers on random models.")
    parser.add_argument("what", nargs="?", choices=JOBS, default="fits", help=_WHAT)
    parser.add_argument("--seeds", type=_seeds, default="0:100", metavar="FIRST:END", help="END is left out")
    parser.add_argument("--jobs", type=_jobs, default=1, help="how many processes share the work")
    parser.add_argument("--out", type=Path, help="the folder for the records; a run resumes from those that it holds")
    return parser.parse_args(words)


def main(words: list[str]) -> int:
    arguments = _arguments(words)
    folder = (arguments.out or Path(tempfile.mkdtemp(prefix="audit-"))) / arguments.what
    print(f"The engine is {Path(derive.__file__).parent.parent}. Records and model files go to {folder}.", flush=True)
    records = run(JOBS[arguments.what], arguments.seeds, folder, arguments.jobs)
    print(summary(records))
    if arguments.what == "power":
        noticed = count(records, Verdict.WRONG)
        tried = count(records, *Verdict)
        print(f"The wrong delta was noticed in {noticed} of {tried} regular models.")
        return 0 if tried and noticed >= LEAST_POWER * tried else 1
    return 1 if count(records, *FAULTS) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
