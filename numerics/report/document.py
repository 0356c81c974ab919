"""`write_report`: every derivation, table and figure for two papers in one LaTeX document, and its PDF.

The papers are Kammoun and Alouini's on support vector machines, and Klusowski and Barron's on ridge functions. Each has
a part of the report, and a third part proves or refutes their remarks. The parts have modules of their own. This one
checks the arguments, joins the parts, runs pdflatex, and copies the finished files into the user's folder.
"""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from derive.errors import InputError, quoted
from numerics.report.claims_part import write_claims_part
from numerics.report.ridge_part import write_ridge_part
from numerics.report.svm_figures import Simulator
from numerics.report.svm_part import write_svm_part
from numerics.results.giving_up import undecided_at_the_limit
from numerics.simulation.trials import MAX_SEED, MAX_TRIALS, TRIALS
from numerics.support.arguments import whole_number
from numerics.support.files import check_folder, check_writable, undone_on_bad_input, write_file
from numerics.support.processes import end_with_parent
from numerics.support.time_limit import check_deadline, seconds_left
from numerics.support.workers import running

_FOLDERS = ("derivations", "tables", "figures", "certificates")
_KEPT = (".tex", ".csv", ".pdf", ".json")  # and not what pdflatex leaves behind
_MOST_SECONDS = 86_400  # for pdflatex, whose limit cannot be infinite
_FEATURES = 120
_LEAST_FEATURES = 20
_MOST_FEATURES = 2000
_INSTALL = "install TeX Live (on Debian or Ubuntu: apt install texlive-latex-recommended)"
_NO_TIME = "no PDF was made because the time limit was reached; run pdflatex report.tex twice"
_PREAMBLE = r"""\documentclass[10pt]{article}
\usepackage[a4paper,margin=2.2cm]{geometry}
\usepackage{amsmath,amssymb,amsthm,booktabs,float,graphicx}
\usepackage[font=small,labelfont=bf,skip=5pt]{caption}
\allowdisplaybreaks
\title{Sharp asymptotics and approximation bounds}
\author{Derived, solved and certified by sharpbounds}
\date{}
\begin{document}
\maketitle
"""


@dataclass(frozen=True)
class Report:
    """The paths of a written report's LaTeX and PDF. If there is no PDF, `message` says why, and what to install.

    It `was_cut_short` if the reason is the time limit.
    """

    tex: Path
    pdf: Path | None
    message: str = ""
    was_cut_short: bool = False


def write_report(
    directory: str | PathLike[str],
    features: int | None = None,
    trials: int | None = None,
    seed: int = 0,
    *,
    timeout: float | None = None,
) -> Report:
    """Write both papers' derivations, tables and figures as LaTeX, and as a PDF where pdflatex exists.

    Args:
        directory: The folder for `report.tex` and its parts. It is made if need be.
        features: The dimension of the simulated SVMs: 120 by default.
        trials: How many data sets to draw: 20 by default.
        seed: The same seed gives the same draws.
        timeout: Seconds after which to give up. If only pdflatex is cut short, all but the PDF is written.

    Returns:
        A `Report` with the paths `tex` and `pdf`. If there is no PDF, `pdf` is None and `message` says why.

    Raises:
        InputError: The folder cannot be written, or a size is out of range.
        Undecided: The time ran out before the LaTeX was finished. Nothing is written.

    A whole report takes minutes, but its arguments are checked first:

    >>> write_report("report", trials=1)
    Traceback (most recent call last):
    derive.errors.InputError: trials cannot be '1'; use a whole number from 2 to 100,000
    """
    simulator = Simulator(
        whole_number("features", _FEATURES if features is None else features, _LEAST_FEATURES, _MOST_FEATURES),
        whole_number("trials", TRIALS if trials is None else trials, 2, MAX_TRIALS),
        whole_number("seed", seed, 0, MAX_SEED),
    )
    target = Path(directory)
    _check_places(target)
    # Built elsewhere first, so that a run that fails leaves an earlier report whole.
    with running(timeout), _scratch_folder() as scratch:
        draft = _make_folders(Path(scratch))
        with undecided_at_the_limit():
            body = _write_parts(draft, simulator)
            check_deadline()  # or the report might show values that are undecided only for lack of time
        write_file(draft / "report.tex", _PREAMBLE + body + "\n\\end{document}\n")
        message = _compile(draft)
        was_cut_short = message == _NO_TIME
        _copy(draft, target)
    tex = target / "report.tex"
    pdf = target / "report.pdf"
    if not message:
        return Report(tex, pdf)
    if pdf.exists():
        message += "; the report.pdf there is from an earlier run"
    return Report(tex, None, message, was_cut_short)


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory()
    except OSError as error:
        raise InputError(f"cannot make a temporary folder ({error.strerror}); make room, or set TMPDIR") from error


def _check_places(target: Path) -> None:
    """Refuse, before any work, a folder into which the report could not be written."""
    for folder in (target, *(target / name for name in _FOLDERS)):
        check_folder(folder)
    if target.is_dir():
        check_writable(target / "report.tex")
        check_writable(target / "report.pdf")


def _copy(draft: Path, target: Path) -> None:
    """Copy the report from the folder of its draft: all of its files, or none."""
    names = [path.relative_to(draft) for path in sorted(draft.rglob("*")) if path.suffix in _KEPT]
    for name in names:
        if (target / name).parent.is_dir():
            check_writable(target / name)
    _make_folders(target)
    with undone_on_bad_input():
        for name in names:
            write_file(target / name, (draft / name).read_bytes())


def _make_folders(root: Path) -> Path:
    try:
        for name in _FOLDERS:
            (root / name).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {quoted(root, 200)} ({error.strerror}); choose another") from error
    return root


def _compile(folder: Path) -> str:
    """Run pdflatex on the report. It returns why no PDF was made, or "" if one was."""
    pdflatex = shutil.which("pdflatex")
    if pdflatex is None:
        return f"no PDF was made because pdflatex was not found: {_INSTALL}, then run pdflatex report.tex twice"
    for _ in range(2):  # the second pass fills in the references
        command = [pdflatex, "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "report.tex"]
        try:
            run = subprocess.run(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
                timeout=min(seconds_left(), _MOST_SECONDS),
                preexec_fn=end_with_parent if sys.platform == "linux" else None,
            )
        except subprocess.TimeoutExpired:
            (folder / "report.pdf").unlink(missing_ok=True)
            return _NO_TIME
        if run.returncode:
            log = run.stdout.decode(errors="replace")
            errors = [line.lstrip("! ") for line in log.splitlines() if line.startswith("!")]
            cause = errors[0] if errors else log[-200:]
            (folder / "report.pdf").unlink(missing_ok=True)
            return f"no PDF was made because pdflatex failed ({cause}): {_INSTALL}"
    return ""


def _write_parts(folder: Path, simulator: Simulator) -> str:
    """Write the files that the three parts include, and return the LaTeX of the document's body."""
    parts = [
        write_svm_part(folder, simulator),
        write_ridge_part(folder, simulator.trials, simulator.seed),
        write_claims_part(folder),
    ]
    return "\n".join(parts)
