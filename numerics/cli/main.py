"""The entry point of the `derive` command. It runs one command, and turns every ending into a documented exit status.

A command returns its own status: 0 for an answer, 1 for "no solution" or "refuted", and 3 for "undecided". An exception
becomes one line on standard error and one of the statuses below, so that a fault can never pass for an answer.
"""

import atexit
import gc
import io
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import typer

from numerics.cli.commands import app
from numerics.cli.console import say
from numerics.cli.options import EXIT_STATUS
from numerics.support.files import made_by

BAD_INPUT = 2
INTERNAL_ERROR = 4
# As a shell reports them: 128 plus the number of the signal.
INTERRUPTED = 130
CLOSED_PIPE = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or by default that of this process, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    gc.set_threshold(50_000)  # collect garbage less often: SymPy makes many small objects and few cycles
    atexit.register(gc.freeze)  # and not at all on the way out, which would take a tenth of a second
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _showing_notes(), made_by(["derive", *words]):
            return _run(_with_formulas_protected(words) if words else ["--help"])
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the final flush fails again
        return CLOSED_PIPE
    except typer.TyperException as error:
        cause = error.format_message() if hasattr(error, "format_message") else str(error)
        return _fail(f"error: {cause.rstrip('.')}; see derive --help", BAD_INPUT)
    except Exception as error:
        if _is_from(error, "derive.errors", "InputError"):
            return _fail(f"error: {error}", BAD_INPUT)
        if _is_from(error, "numerics.results.solution", "Undecided"):
            return _fail(f"undecided: {error}", EXIT_STATUS["undecided"])
        if _is_from(error, "numerics.support.time_limit", "Unsettled"):
            return _fail(f"undecided: {error}", EXIT_STATUS["undecided"])
        traceback.print_exc()
        return _fail("internal error: this is a fault in sharpbounds, not an answer", INTERNAL_ERROR)


@contextmanager
def _showing_notes() -> Iterator[None]:
    """Print each `ReadAs` warning, which says how ambiguous input was read, once and as a plain line."""
    said: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if category.__name__ != "ReadAs":
            usual(message, category, *place, **more)
        elif str(message) not in said:
            said.add(str(message))
            say(f"note: {message}")

    with warnings.catch_warnings():
        warnings.filterwarnings("always", category=UserWarning, module=r"(derive|numerics)\.")
        usual = warnings.showwarning
        warnings.showwarning = show
        yield


def _with_formulas_protected(words: list[str]) -> list[str]:
    """The words with a space before each formula that begins with a minus sign, so that it is not read as an option.

    For example, "-x^2" and "-0.5" are formulas, while "-o" and "--digits" are options.
    """
    protected = []
    for before, word in pairwise(["", *words]):
        looks_like_a_formula = re.match(r"-(?!-)(.*[(<>^*]|[0-9.xyz])", word)
        is_a_file_name = before in ("-o", "--output")
        protected.append(" " + word if looks_like_a_formula and not is_a_file_name else word)
    return protected


def _run(words: list[str]) -> int:
    # Typer's own loop would end a closed pipe or an abort with status 1, which means "no solution" here.
    command = typer.main.get_command(app)
    try:
        with command.make_context("derive", words) as context:
            return int(command.invoke(context))
    except typer.Exit as finished:
        return int(finished.exit_code)


def _is_from(error: Exception, module: str, kind: str) -> bool:
    """Whether an error is of the class `kind` in that module, which is not imported for the purpose."""
    loaded = sys.modules.get(module)  # importing it here could fail as the command's import did
    return loaded is not None and isinstance(error, vars(loaded).get(kind, ()))


def _fail(message: str, status: int) -> int:
    say(message)
    return status
