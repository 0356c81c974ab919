"""Compiles LaTeX, so that a test can read what a page shows."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

needs_latex = pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex")

# Text that is long, and has the special characters of LaTeX, HTML and Markdown.
NASTY = r"""50% of $x_1$ & \input{a} #1 ~^ <b>"q"</b> |*_`[a](b) --- é ą 字 """ + "W" * 70


def compiled(body, packages=None):
    """The text of a plain article that loads only what the comments ask for."""
    needs = packages or "".join(dict.fromkeys(re.findall(r"\\use\w+\{[\w,]+\}", body)))
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}{needs}\begin{{document}}" + f"\n{body}\n\\end{{document}}"
    )
    run = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, input=b"")
    log = run.stdout.decode(errors="replace")
    assert run.returncode == 0, log[-1500:]
    assert not re.findall("Overfull.*|Float too large.*", log)
    return subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], capture_output=True, text=True).stdout
