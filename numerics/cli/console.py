"""Reading `name=value` words and writing results."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numerics
from derive.errors import InputError, quoted, unknown_name
from numerics.cli.options import EXIT_STATUS, Format, Json, Macros, Output, OutputOrPartial, Prefix
from numerics.support.files import partial_path, with_command, write_file

if TYPE_CHECKING:
    from numerics.results.layout import TableLayout

# delta=2,mu=1 and "delta=2 mu=1" are each two assignments.
_ANOTHER = re.compile(r"(?<=[^=\s])[,;\s]+(?=\\?[^\W\d]\w*\s*=(?!=))")
_SUFFIXES = {".txt": "text", ".tex": "latex", ".md": "markdown", ".csv": "csv", ".json": "json", ".toml": "toml"}
_SUFFIXES |= {".html": "html"}
FORMULA_FORMATS = ("text", "latex", "markdown", "json")
TABLE_FORMATS = (*FORMULA_FORMATS, "html", "csv")
_COMMENTED = {"latex": ".tex", "markdown": ".md"}


def read_assignments(words: list[str] | None) -> dict[str, str]:
    # The shell splits `delta = 2` into three words, and `delta=1, 2` into two.
    joined: list[str] = []
    for word in (part for typed in words or [] for part in _ANOTHER.split(typed)):
        if joined and (word.startswith("=") or (joined[-1].endswith(("=", ",")) and "=" not in word)):
            joined[-1] += word
        else:
            joined.append(word)
    assignments: dict[str, str] = {}
    for word in joined:
        name, _, value = (part.strip() for part in word.rstrip(",; ").partition("="))
        if not name or not value:
            raise InputError(f"{quoted(word)} does not set a parameter; write name=value")
        if name in assignments:
            raise InputError(f"{quoted(name)} is given twice; give it once")
        assignments[name] = value
    return assignments


def say(message: str) -> None:
    print(" ".join(message.split()), file=sys.stderr)


def _is_a_file(stream: Any) -> bool:
    """Whether the shell has sent it to one."""
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except (OSError, ValueError):
        return False


@dataclass(frozen=True)
class Destination:
    format: str
    path: str | None
    macros: str | None = None
    prefix: str | None = None

    @classmethod
    def of(cls, as_json: bool, format: str | None, path: str | None, offered: Sequence[str]) -> Destination:
        format = format and _SUFFIXES.get(f".{format.lower()}", format.lower())
        if format is not None and format not in _SUFFIXES.values():
            raise unknown_name("format", format, _SUFFIXES.values())
        by_suffix = None if path is None else _SUFFIXES.get(Path(path).suffix.lower())
        asked = {choice for choice in ("json" if as_json else None, format) if choice}
        if by_suffix is not None and not (by_suffix == "text" and asked):
            asked.add(by_suffix)
        if len(asked) > 1:
            raise InputError(f"the options ask for both {' and '.join(sorted(asked))}; ask for one format")
        if path is not None and not asked:
            raise InputError(f"cannot tell the format of {Path(path).name!r}; end it in {', '.join(_SUFFIXES)}")
        chosen = asked.pop() if asked else "text"
        if chosen not in offered:
            raise InputError(f"this result has no {chosen} format; choose from {', '.join(offered)}")
        return cls(chosen, path)

    def write(self, text: str) -> None:
        text = text if text.endswith("\n") else text + "\n"
        if self.path is not None or _is_a_file(sys.stdout):
            text = with_command(text, _COMMENTED.get(self.format, ""))
        if self.path is None:
            sys.stdout.write(text)
            sys.stdout.flush()
        else:
            write_file(self.path, text.encode())

    def write_macros(self, to_layout: Callable[[], TableLayout]) -> None:
        from numerics.results.macros import macros

        if self.macros is not None:
            write_file(self.macros, with_command(macros(to_layout(), self.prefix), ".tex").encode())

    def beside_any_file(self) -> Destination:
        """For an unfinished result, which must not replace a finished one."""
        return self if self.path is None else replace(self, path=partial_path(self.path) or self.path)

    def write_any(
        self, to_layout: Callable[[], TableLayout], json: Callable[[], str], text: Callable[[], str] | None = None
    ) -> None:
        """JSON, a plain text of its own if there is one, and otherwise the table layout."""
        from numerics.results.renderers import render

        own = {"json": json, "text": text}.get(self.format)
        self.write(render(to_layout(), self.format) if own is None else own())
        self.write_macros(to_layout)

    def write_result(self, result: numerics.Solution | numerics.Simulation) -> int:
        """Gives the exit status. With no answer, only JSON is written, and the reason goes to standard error."""
        if status := EXIT_STATUS[result.status]:
            say(f"{result.status.replace('-', ' ')}: {result.message}")
        if self.format == "json" or not status:
            replace(self, macros=None if status else self.macros).write_any(result.layout, result.to_json)
        return status


def writing(command: Callable[..., int], formats: Sequence[str] = TABLE_FORMATS) -> Callable[..., int]:
    """Gives a command --json, --format and -o, which reach it as its first argument."""

    def run(*, as_json: Json = False, format: Format = None, output: Output = None, **others: Any) -> int:
        return command(Destination.of(as_json, format, output, formats), **others)

    return _with_options_of(run, command)


def quoting(command: Callable[..., int]) -> Callable[..., int]:
    """The same, and also --macros and --prefix."""

    def run(
        *, as_json: Json = False, format: Format = None, output: Output = None, macros: Macros = None,
        prefix: Prefix = None, **others: Any,
    ) -> int:  # fmt: skip
        destination = replace(Destination.of(as_json, format, output, TABLE_FORMATS), macros=macros, prefix=prefix)
        if macros is not None:
            from numerics.results.macros import check_prefix

            check_prefix(prefix)
        elif prefix is not None:
            raise InputError("--prefix begins the names of macros; add --macros FILE")
        return command(destination, **others)

    return _with_options_of(run, command)


def keeping_unfinished(command: Callable[..., int]) -> Callable[..., int]:
    """Declares that a command with -o may write to `Destination.beside_any_file`."""
    parameters = dict(signature(command).parameters)
    parameters["output"] = parameters["output"].replace(annotation=OutputOrPartial)
    vars(command)["__signature__"] = Signature(list(parameters.values()))
    return command


def _with_options_of(run: Callable[..., int], command: Callable[..., int]) -> Callable[..., int]:
    own, shared = (list(signature(function, eval_str=True).parameters.values()) for function in (command, run))
    vars(run)["__signature__"] = Signature([*own[1:], *shared[:-1]])  # Typer reads the options from this
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    return run
