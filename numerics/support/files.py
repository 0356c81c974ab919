"""Writes the engine's output files safely: checked before the work, and then whole or not at all.

Before a long computation, `check_writable` and `check_apart` refuse a path that cannot be written, or that would
overwrite an input or another output. `write_file` writes a draft beside the target and renames it, so an interruption
leaves no half-written file. Text in a language with comments also records the command that made it.

Within `undone_on_bad_input`, a copy of each replaced file is kept. If a command writes its table and then finds that
its plot is impossible, the earlier table is put back.
"""

import os
import re
import shlex
import shutil
import stat
import sys
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from derive.errors import InputError, quoted

_COMMENTS = {".tex": "% {}\n", ".m": "% {}\n", ".py": "# {}\n", ".r": "# {}\n", ".md": "\n<!-- {} -->\n"}
_command: ContextVar[Sequence[str] | None] = ContextVar("command", default=None)
"""The words of the running command, or None in a call from Python."""
_earlier: ContextVar[dict[Path, Path | None] | None] = ContextVar("earlier", default=None)
"""Within `undone_on_bad_input`: for each file written so far, a copy of what it held, or None if the file is new."""

_LONGEST_PATH_SHOWN = 200


class NamedFile(NamedTuple):
    """A file, by its path or its open descriptor, and what messages call it: "the data file", or "--plot"."""

    role: str
    path: str | PathLike[str] | int


@contextmanager
def made_by(words: Sequence[str]) -> Iterator[None]:
    """Record these words as the command that made the files which are written in the block."""
    token = _command.set(words)
    try:
        yield
    finally:
        _command.reset(token)


def with_command(text: str, suffix: str) -> str:
    """The text with a comment that records the command, if files with that suffix have comments."""
    return "".join(pieces_with_command([text], suffix))


def pieces_with_command(pieces: Iterable[str], suffix: str) -> Iterable[str]:
    """The same for a long text that comes in pieces."""
    template = _COMMENTS.get(suffix.lower())
    if template is None:
        return pieces
    words = _command.get() or ["python", *filter(None, sys.argv)]
    line = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in shlex.join(words))
    # Empty quotes change nothing for a shell, and keep the line from ending a comment or naming Python's encoding.
    line = re.sub(r"(?<=--)(?=!?>)|(?<=coding)(?=[:=])", "''", line)
    comment = template.format(f"Made by: {line}")
    goes_last = template.startswith("\n")
    return chain(pieces, [comment]) if goes_last else chain([comment], pieces)


def partial_path(path: str) -> str | None:
    """Where an unfinished result goes if `path` already has a file: t.partial.csv for t.csv. Otherwise None."""
    if not os.path.isfile(_as_opened(path)):
        return None
    finished = Path(path)
    return str(finished.with_suffix(".partial" + finished.suffix))


def check_writable(path: str | PathLike[str]) -> Path:
    """Refuses a path that cannot be written. It is called first, so that no long work is lost to a typo."""
    target = Path(path)
    name = quoted(path, _LONGEST_PATH_SHOWN)
    try:
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise InputError(f"{name} is a folder; name a file")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"{name} cannot be written; choose another place")
        if _is_stream(target):
            return target
        real = Path(os.path.realpath(target))
        if real.is_symlink():
            raise InputError(f"{name} is a link that leads back to itself; choose another name")
        if not real.parent.is_dir():
            raise InputError(f"the folder of {name} does not exist; create it first")
        _try_a_draft(real.parent)
    except OSError as error:
        raise InputError(f"{name} cannot be written ({error.strerror}); choose another place") from error
    return target


def check_folder(path: str | PathLike[str]) -> None:
    """Refuses a folder that can be neither made nor written into. Nothing is made."""
    folder = Path(path).absolute()
    try:
        nearest = next(each for each in (folder, *folder.parents) if each.exists() or each.is_symlink())
        _try_a_draft(nearest)
    except OSError as error:
        raise InputError(
            f"cannot make the folder {quoted(path, _LONGEST_PATH_SHOWN)} ({error.strerror}); choose another"
        ) from error


def check_apart(inputs: Iterable[NamedFile], outputs: Iterable[NamedFile]) -> None:
    """Refuses an output that is an input or another output, by whatever path or link."""
    read = {_identity(place.path): place for place in inputs if os.path.isfile(_as_opened(place.path))}
    written: dict[Hashable, NamedFile] = {}
    for output in outputs:
        identity = _identity(output.path)
        if identity is None:
            continue
        if identity in read:
            source = read[identity]
            name = quoted(source.path, _LONGEST_PATH_SHOWN)
            raise InputError(f"{output.role} would overwrite {source.role} {name}; name another file")
        if identity in written:
            first = written[identity]
            name = quoted(first.path, _LONGEST_PATH_SHOWN)
            raise InputError(f"{output.role} would overwrite {name}, which {first.role} writes; name another file")
        written[identity] = output


def _as_opened(path: str | PathLike[str] | int) -> Path | int:
    """The file that reading or writing a path reaches. `a.csv/` and `missing/../a.csv` both reach `a.csv`."""
    if isinstance(path, int):
        return path
    plain = Path(path)
    return plain if os.path.exists(plain) else Path(os.path.realpath(plain))


def _identity(path: str | PathLike[str] | int) -> Hashable | None:
    """A value that two paths share just if they are one file. A device or a pipe has none, since many may write to it.

    New files whose names differ only in letter case count as one, as they would be on macOS and Windows.
    """
    try:
        status = os.stat(_as_opened(path))
    except OSError:  # a new file is known by its folder and its name
        if isinstance(path, int):
            return None
        real = Path(os.path.realpath(path))
        folder = real.parent.stat()
        return folder.st_dev, folder.st_ino, unicodedata.normalize("NFC", real.name).casefold()
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_dev, status.st_ino


def is_same_file(first: str | PathLike[str] | int, second: str | PathLike[str] | int) -> bool:
    """Whether two paths or open descriptors are one regular file."""
    identity = _identity(first)
    return identity is not None and identity == _identity(second)


@contextmanager
def undone_on_bad_input() -> Iterator[None]:
    """If the block ends in an `InputError`, every file that `write_file` wrote in it is put back as it was."""
    if _earlier.get() is not None:  # the enclosing block does it
        yield
        return
    earlier: dict[Path, Path | None] = {}
    token = _earlier.set(earlier)
    try:
        yield
    except InputError:
        for path, copy in earlier.items():
            if copy is None:
                path.unlink(missing_ok=True)
            elif copy.exists():
                copy.replace(path)
        raise
    finally:
        _earlier.reset(token)
        for copy in filter(None, earlier.values()):
            copy.unlink(missing_ok=True)


def write_file(path: str | PathLike[str], content: str | bytes) -> None:
    """Write a file whole or not at all. Text gets a comment with the command, and bytes are written as they are."""
    data = with_command(content, Path(path).suffix).encode() if isinstance(content, str) else content
    write_pieces(path, [data])


def write_pieces(path: str | PathLike[str], pieces: Iterable[bytes]) -> None:
    """Write a file whole or not at all, from pieces that need not be in memory together."""
    target = check_writable(path)
    try:
        if _is_stream(target):
            _write(target, pieces)
        else:
            _replace(target.resolve(), pieces)
    except OSError as error:
        name = quoted(path, _LONGEST_PATH_SHOWN)
        raise InputError(f"{name} cannot be written ({error.strerror}); choose another place") from error


def _write(path: Path, pieces: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(pieces)


def _replace(path: Path, pieces: Iterable[bytes]) -> None:
    """Write a draft and rename it to `path`. Within `undone_on_bad_input`, the file's first contents are saved."""
    draft = _draft_in(path.parent)
    copy = _draft_in(path.parent) if path.exists() else None
    earlier = _earlier.get()
    try:
        _write(draft, pieces)
        if copy is not None:
            shutil.copymode(path, draft)
        if earlier is not None and path not in earlier:
            if copy is not None:
                shutil.copy2(path, copy)
            earlier[path] = copy
            copy = None  # it is no leftover now: the enclosing block removes it
        draft.replace(path)
    finally:
        for leftover in filter(None, (draft, copy)):
            leftover.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """Whether the path is a pipe or a device, which is written to and must not be replaced."""
    return path.exists() and not path.is_file()


def _draft_in(folder: Path) -> Path:
    return folder / f".draft-{os.getpid()}-{os.urandom(4).hex()}"


def remove_drafts(folder: str, process: int) -> None:
    """Remove the drafts that a process left in a folder when it was killed."""
    for draft in Path(folder).glob(f".draft-{process}-*"):
        draft.unlink(missing_ok=True)


def _try_a_draft(folder: Path) -> None:
    """Raises `OSError` if a folder takes no new files. Permissions do not tell: it may be on a read-only disk."""
    draft = _draft_in(folder)
    draft.touch()
    draft.unlink()
