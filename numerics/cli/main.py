"""The entry point, which turns every ending into one of the documented exit statuses."""

import gc
import io
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from numerics.cli.commands import app
from numerics.cli.console import say
from numerics.cli.options import EXIT_STATUS
from numerics.support.files import made_by

BAD_INPUT, INTERNAL_ERROR, INTERRUPTED, CLOSED_PIPE = 2, 4, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    gc.set_threshold(50_000)  # SymPy makes many small objects and few cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _showing_notes(), made_by(["derive", *words]):
            return _run(_shielded(words) or ["--help"])
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the final flush fails again
        return CLOSED_PIPE
    except typer.TyperException as error:
        cause = getattr(error, "format_message", error.__str__)().rstrip(".")
        return _fail(f"error: {cause}; see derive --help", BAD_INPUT)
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
    """How ambiguous input was read is said once, as a plain line."""
    said: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if category.__name__ != "ReadAs":
            usual(message, category, *place, **more)
        elif str(message) not in said:
            said.add(str(message))
            say(f"note: {message}")

    with warnings.catch_warnings():
        warnings.filterwarnings("always", category=UserWarning, module=r"(derive|numerics)\.")
        usual, warnings.showwarning = warnings.showwarning, show
        yield


def _shielded(words: list[str]) -> list[str]:
    """A formula may begin with a minus sign. A space in front keeps it from being read as options, such as -o."""

    def is_formula(word: str, before: str) -> bool:
        return bool(re.match(r"-(?!-)(.*[(<>^*]|[0-9.xyz])", word)) and before not in ("-o", "--output")

    return [" " + word if is_formula(word, before) else word for word, before in zip(words, ["", *words], strict=False)]


def _run(words: list[str]) -> int:
    # Typer's own loop would end a closed pipe or an abort with status 1, which means "no solution" here.
    command = typer.main.get_command(app)
    try:
        with command.make_context("derive", words) as context:
            return int(command.invoke(context))
    except typer.Exit as finished:
        return int(finished.exit_code)


def _is_from(error: Exception, module: str, kind: str) -> bool:
    loaded = sys.modules.get(module)  # importing it here could fail as the command's import did
    return loaded is not None and isinstance(error, vars(loaded).get(kind, ()))


def _fail(message: str, status: int) -> int:
    print(" ".join(message.split()), file=sys.stderr)
    return status
