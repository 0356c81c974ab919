"""The command's standard output and standard error: their encoding, and the stream that its own messages go to."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from numerics.cli.statuses import INTERNAL_ERROR

noise_inlets: list[int] = []
"""The pipe to the supervisor, if there is one."""
_kept_apart: list[TextIO] = []


def prepare_streams() -> None:
    """Write UTF-8 to a file or a pipe. A terminal keeps its own encoding, with escapes for what that lacks."""
    # A stream that the shell has closed is None.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def divert_noise(outputs: Sequence[str]) -> None:
    """If there is a supervisor, send it whatever libraries and workers print, so that it cannot land in a result.

    The command goes on with copies of its streams. A stream that one of the `outputs` names, as /dev/stdout does, is
    left alone.
    """
    for inlet in noise_inlets:
        if not _is_named(sys.stdout, outputs):
            sys.stdout = _moved(sys.stdout, inlet)
        if not _is_named(sys.stderr, outputs):
            _kept_apart.append(_moved(sys.stderr, inlet))


def _is_named(stream: TextIO, paths: Sequence[str]) -> bool:
    own = os.fstat(stream.fileno())
    return any(os.path.exists(path) and os.path.samestat(os.stat(path), own) for path in paths)


def _moved(stream: TextIO, inlet: int) -> TextIO:
    """A new stream to where this one led. The old one now leads into the `inlet`."""
    stream.flush()
    copy = os.dup(stream.fileno())
    os.dup2(inlet, stream.fileno())
    return os.fdopen(copy, "w", encoding=stream.encoding, errors=stream.errors)


def messages() -> TextIO:
    """The stream for messages and progress."""
    return _kept_apart[0] if _kept_apart else sys.stderr


def say(message: str) -> None:
    """Print a message on one line of standard error. If that is full, the exit status must do."""
    stream = messages()
    try:
        print(" ".join(message.split()), file=stream, flush=True)
    except OSError:
        abandon(stream)


def say_fault() -> int:
    """Say that the program has failed, and return the exit status for that."""
    say("internal error: this is a fault in sharpbounds, not an answer")
    return INTERNAL_ERROR


def abandon(stream: TextIO) -> None:
    """Drop what a stream could not write. Python would try again as it exits, and then change the exit status."""
    with suppress(OSError, ValueError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
