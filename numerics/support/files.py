"""Output files that are written whole or not at all."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from os import PathLike
from pathlib import Path

from derive.errors import InputError, quoted

_COMMENTS = {".tex": "% {}\n", ".m": "% {}\n", ".py": "# {}\n", ".r": "# {}\n", ".md": "\n<!-- {} -->\n"}
_command: ContextVar[Sequence[str] | None] = ContextVar("command", default=None)


@contextmanager
def made_by(words: Sequence[str]) -> Iterator[None]:
    token = _command.set(words)
    try:
        yield
    finally:
        _command.reset(token)


def with_command(text: str, suffix: str) -> str:
    """With a comment that records the command, in the languages that have comments."""
    if (comment := _COMMENTS.get(suffix.lower())) is None:
        return text
    line = shlex.join(_command.get() or ["python", *filter(None, sys.argv)])
    line = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line)
    # Empty quotes change nothing for a shell, and keep the line from ending a comment or naming Python's encoding.
    comment = comment.format("Made by: " + re.sub(r"(?<=--)(?=!?>)|(?<=coding)(?=[:=])", "''", line))
    return text + comment if comment.startswith("\n") else comment + text


def check_writable(path: str | PathLike[str]) -> Path:
    """Called before the work, so that a long computation is not lost to a mistyped folder."""
    target, name = Path(path), quoted(path, 200)
    try:
        if target.is_dir():
            raise InputError(f"{name} is a folder; name a file")
        if not target.parent.is_dir():
            raise InputError(f"the folder of {name} does not exist; create it first")
        if not os.access(target if target.exists() else target.parent, os.W_OK):
            raise InputError(f"{name} cannot be written; choose another place")
    except OSError as error:
        raise InputError(f"{name} cannot be written ({error.strerror}); choose another name") from error
    return target


def write_file(path: str | PathLike[str], content: str | bytes) -> None:
    target = check_writable(path)
    data = with_command(content, target.suffix).encode() if isinstance(content, str) else content
    real = target.resolve()
    draft = real.with_name(f".draft-{os.getpid()}-{os.urandom(4).hex()}")
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
            target.write_bytes(data)
            return
        draft.write_bytes(data)
        if real.exists():
            shutil.copymode(real, draft)
        draft.replace(real)
    except OSError as error:
        raise InputError(f"{quoted(path, 200)} cannot be written ({error.strerror}); choose another place") from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()
