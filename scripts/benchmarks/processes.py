"""Runs a command in a fresh process, on the present source or on an earlier commit's, and measures what it takes."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

ROOT = Path(__file__).parents[2]

_DERIVE = "import sys; from numerics.cli.main import main; sys.exit(main(sys.argv[1:]))"
# A process's peak memory starts from its parent's, so a small parent launches it.
_LAUNCHER = """
import resource, subprocess, sys
cap = int(sys.argv[1])
if cap:
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
subprocess.run(sys.argv[2:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), file=sys.stderr)
"""


class Usage(NamedTuple):
    """A process's CPU time, and the most bytes of memory that it held."""

    seconds: float
    memory: int


@contextmanager
def source_of(commit: str) -> Iterator[Path]:
    """A temporary folder with the source of a commit in the git history."""
    with TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        yield Path(folder)


def run_derive(
    arguments: list[str], source: Path = ROOT, output: IO[bytes] | None = None, cap: int | None = None
) -> Usage:
    """Run `derive` from a folder of source, which must succeed. `cap` limits its address space, as `ulimit -v` does."""
    command = [sys.executable, "-c", _LAUNCHER, str(cap or 0), sys.executable, "-c", _DERIVE, *arguments]
    report = subprocess.run(command, cwd=source, stdout=output, stderr=subprocess.PIPE, check=True).stderr
    seconds, memory = report.split()[-2:]
    return Usage(float(seconds), int(memory))
