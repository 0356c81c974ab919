"""The entry point of the `derive` command. It runs one command, and turns every ending into a documented exit status.

A command returns its own status: 0 for an answer, 1 for "no solution" or "refuted", and 3 for "undecided". An exception
becomes one line on standard error and one of those in `statuses.py`, so that a fault can never pass for an answer.
"""

import atexit
import errno
import gc
import re
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from numerics.cli.statuses import BAD_INPUT, BY_SIGNAL, CLOSED_PIPE, UNDECIDED
from numerics.cli.streams import abandon, messages, prepare_streams, say, say_fault
from numerics.support.files import made_by
from numerics.support.memory import OUT_OF_MEMORY, is_lack_of_memory
from numerics.support.signals import stopping_on_signals

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or by default that of this process, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    gc.set_threshold(50_000)  # collect garbage less often: SymPy makes many small objects and few cycles
    atexit.register(gc.freeze)  # and not at all on the way out, which would take a tenth of a second
    prepare_streams()
    try:
        if arguments is None and sys.platform == "linux":
            from numerics.cli.supervisor import supervised

            return supervised(lambda: _ended_well(words))
        return _ended_well(words)
    except KeyboardInterrupt:
        return BY_SIGNAL + signal.SIGINT
    except Exception as error:
        return _status_for(error)


def _ended_well(words: list[str]) -> int:
    """Run the command, and return its exit status however it ends."""
    with stopping_on_signals(keeps_work=False) as signals:
        try:
            with _showing_notes(), made_by(["derive", *words]):
                status = _run(_with_formulas_protected(words) if words else ["--help"])
            sys.stdout.flush()
            return status
        except (KeyboardInterrupt, Exception) as error:
            if signals:  # a library may have turned the interrupt into an error of its own
                return BY_SIGNAL + signals[0]
            if isinstance(error, KeyboardInterrupt):
                return BY_SIGNAL + signal.SIGINT
            return _status_for(error)


def _status_for(error: Exception) -> int:
    """Say why the command failed, and return the exit status for that."""
    if is_lack_of_memory(error):
        traceback.clear_frames(error.__traceback__)  # frees what the work held
        return _fail(f"undecided: {OUT_OF_MEMORY}", UNDECIDED)
    if isinstance(error, BrokenPipeError):
        abandon(sys.stdout)
        return CLOSED_PIPE
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        abandon(sys.stdout)
        place = "the output" if error.filename is None else repr(str(error.filename))
        return _fail(f"error: {place} cannot be written ({error.strerror}); make room, or write elsewhere", BAD_INPUT)
    if _is_from(error, "typer", "TyperException"):
        cause = error.format_message() if hasattr(error, "format_message") else str(error)
        return _fail(f"error: {cause.rstrip('.')}; see derive --help", BAD_INPUT)
    if _is_from(error, "derive.errors", "InputError"):
        return _fail(f"error: {error}", BAD_INPUT)
    if _is_from(error, "numerics.results.solution", "Undecided"):
        return _fail(f"undecided: {error}", UNDECIDED)
    if _is_from(error, "numerics.support.time_limit", "Unsettled"):
        return _fail(f"undecided: {error}", UNDECIDED)
    traceback.print_exception(error, file=messages())
    return say_fault()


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
    import typer

    from numerics.cli.commands import app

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
