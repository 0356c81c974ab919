"""The command line of `scripts/audit`, which looks for wrong answers from the engine on random models.

Each seed names one model. A job compares the engine's answers for that model with finite fits (`fits`), or with its
answers for the same model written another way (`pairs`). The exit status is 1 if any answer is wrong or crashes.

The job `power` tests the audit itself. It asks the engine at a wrong delta (the ratio of samples to features), and the
exit status is 1 unless the fits notice that often enough.
"""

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
"""The share of the models in which `power` must notice the wrong delta."""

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
    """Run the job that the command's words ask for, print its summary, and return the exit status."""
    arguments = _arguments(words)
    folder = (arguments.out or Path(tempfile.mkdtemp(prefix="audit-"))) / arguments.what
    print(f"The engine is {Path(derive.__file__).parent.parent}. Records and model files go to {folder}.", flush=True)
    records = run(JOBS[arguments.what], arguments.seeds, folder, arguments.jobs)
    print(summary(records))
    if arguments.what == "power":
        noticed = count(records, Verdict.WRONG)
        tried = count(records, *Verdict)
        print(f"The wrong delta was noticed in {noticed} of {tried} regular models.")
        has_passed = tried > 0 and noticed >= LEAST_POWER * tried
    else:
        has_passed = count(records, *FAULTS) == 0
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
