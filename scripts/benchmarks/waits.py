"""The whole wait for each of the ordinary commands in `waits.txt`, in a fresh process.

The unit is a start-up: the CPU time of importing SymPy and SciPy's special functions. Each command's output must hold
the text that the list gives for it. The commands run in a folder with the examples' model files and those of `models`.
"""

import compileall
import os
import shlex
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import verdict

MOST_FOR_THE_MEDIAN = 2.5
MOST_FOR_THE_SLOWEST = 10
ROUNDS = 2
HERE = Path(__file__).parent
ROOT = HERE.parents[1]
START_UP = [sys.executable, "-c", "import sympy, scipy.special"]


def commands() -> Iterator[tuple[str, str]]:
    """Each listed command, with the text that its output must hold."""
    for line in (HERE / "waits.txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            command, _, answer = line.partition(" => ")
            yield command, answer


def cpu_seconds(words: list[str], folder: str, answer: str = "") -> float:
    """The CPU time of a program, which must succeed and print the answer."""
    before = os.times()
    finished = subprocess.run(words, cwd=folder, capture_output=True, encoding="utf-8", check=True)
    after = os.times()
    assert answer in finished.stdout + finished.stderr, f"{shlex.join(words)} did not print {answer}"
    return after.children_user - before.children_user + after.children_system - before.children_system


def run() -> bool:
    for package in ("derive", "numerics"):
        compileall.compile_dir(ROOT / package, quiet=1)  # as pip does when it installs
    program = str(Path(sys.executable).with_name("derive"))
    start_ups = []
    seconds = {}
    with TemporaryDirectory() as folder:
        for path in (*ROOT.glob("examples/*.toml"), *HERE.glob("models/*.toml")):
            shutil.copy(path, folder)
        for command, answer in commands():
            words = [program, *shlex.split(command)]
            seconds[command] = min(cpu_seconds(words, folder, answer) for _ in range(ROUNDS))
            if len(seconds) % 8 == 1:  # measured throughout, so that a busy spell on the machine meets both
                start_ups.append(min(cpu_seconds(START_UP, folder) for _ in range(ROUNDS)))
    unit = statistics.median(start_ups)
    print(f"{len(seconds)} commands, in start-ups of {unit:.2f} s")
    for command, each in seconds.items():
        print(f"  {each / unit:5.1f}  {command}")
    median = statistics.median(seconds.values()) / unit
    slowest = max(seconds.values()) / unit
    met = median <= MOST_FOR_THE_MEDIAN and slowest <= MOST_FOR_THE_SLOWEST
    print(f"  the median is {median:.1f}, and the slowest {slowest:.1f}")
    print(f"  targets: {MOST_FOR_THE_MEDIAN} and {MOST_FOR_THE_SLOWEST}, {verdict(met)}", flush=True)
    return met
