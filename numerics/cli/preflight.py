"""Checks a command's files and packages before any work, so that a long run is not lost to a mistyped path.

Every output must be writable, and must be neither an input nor another output. An option that needs an optional package
must find it installed. A parameter declares its part by a mark in its annotation, beside Typer's `Option`:

    plot: Annotated[str | None, Option(metavar="FILE"), Writes("--plot")] = None

The marks are `Reads`, `ReadsModel`, `Writes` and `Needs`. `commands.py` wraps every command in `checked`.
"""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from inspect import signature
from os import PathLike
from typing import Any, TypeVar

from derive.errors import InputError
from numerics.cli.streams import divert_noise
from numerics.support.files import NamedFile, check_apart, check_writable, is_same_file, undone_on_bad_input
from numerics.support.signals import notices

Command = Callable[..., int]
_Mark = TypeVar("_Mark")


@dataclass(frozen=True)
class Reads:
    """The value is the path of an input. `role` is what messages call that file."""

    role: str

    def paths(self, value: str) -> list[str | PathLike[str]]:
        return [value]


@dataclass(frozen=True)
class ReadsModel(Reads):
    """The value names a model, which may be in a file; or `several` models, with commas between them."""

    role: str = "the model file"
    several: bool = False

    def paths(self, value: str) -> list[str | PathLike[str]]:
        from derive.catalogue import model_file

        names = [name.strip() for name in value.split(",")] if self.several else [value]
        return [path for path in map(model_file, names) if path is not None]


@dataclass(frozen=True)
class Writes:
    """The value is the path of an output, and messages call it by its `option`.

    If the command may write an unfinished result to a second file instead, `beside` gives that file's path.
    """

    option: str
    beside: Callable[[str], str | None] | None = None


@dataclass(frozen=True)
class Needs:
    """The option needs a package that comes with one of the project's extras."""

    option: str
    package: str
    extra: str


def checked(command: Command) -> Command:
    """Wrap a command so that its files and packages are checked before it runs.

    If the command later raises `InputError`, the files that it has written are put back as they were.
    """

    @wraps(command)
    def run(**values: Any) -> int:
        divert_noise([path for _, path in _given(command, values, Writes)])
        inputs = []
        for reads, value in _given(command, values, Reads):
            inputs += [NamedFile(reads.role, path) for path in reads.paths(value)]
        outputs: list[NamedFile] = []
        for writes, value in _given(command, values, Writes):
            outputs += _places(writes, value)
        outputs += _redirection(values.get("output"))
        check_apart(inputs, outputs)
        folders = {os.path.dirname(os.path.realpath(path)) for _, path in outputs if not isinstance(path, int)}
        notices.get().outputs = os.fsencode("\n".join(folders))  # where to look for drafts if this process is killed
        for mark, _ in _given(command, values, Needs):
            _check_package(mark)
        with undone_on_bad_input():
            return command(**values)

    return run


def _given(command: Command, values: Mapping[str, Any], kind: type[_Mark]) -> Iterator[tuple[_Mark, str]]:
    """Each mark of that kind on a parameter that was given, with the parameter's value."""
    for name, parameter in signature(command).parameters.items():
        for mark in getattr(parameter.annotation, "__metadata__", ()):
            if isinstance(mark, kind) and values.get(name) is not None:
                yield mark, values[name]


def _places(mark: Writes, path: str) -> Iterator[NamedFile]:
    """The files that one option may write, each checked to be writable."""
    check_writable(path)
    yield NamedFile(mark.option, path)
    side_file = None if mark.beside is None else mark.beside(path)
    if side_file is not None:
        check_writable(side_file)
        yield NamedFile(f"the unfinished result of {mark.option}", side_file)


def _redirection(output: str | None) -> list[NamedFile]:
    """Standard output, which the shell may have sent to a file. `-o /dev/stdout` is the same output, not a second."""
    try:
        descriptor = sys.stdout.fileno()
    except (OSError, ValueError):
        return []
    if output is not None and is_same_file(descriptor, output):
        return []
    return [NamedFile("standard output", descriptor)]


def _check_package(need: Needs) -> None:
    try:
        import_module(need.package)
    except ImportError:
        remedy = f'install it, or the extra, as in pip install ".[{need.extra}]"'
        raise InputError(f"{need.option} needs the package {need.package}; {remedy}") from None
