"""Reading `name=value` words and writing results."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numerics
from derive.errors import InputError, quoted, unknown_name
from numerics.cli.options import EXIT_STATUS, Format, Json, Output
from numerics.support.files import check_writable, write_file

if TYPE_CHECKING:
    from numerics.results.layout import TableLayout

_Result = TypeVar("_Result", "numerics.Solution", "numerics.Simulation")

_SUFFIXES = {".txt": "text", ".tex": "latex", ".md": "markdown", ".csv": "csv", ".json": "json", ".toml": "toml"}


def read_assignments(words: list[str] | None) -> dict[str, str]:
    # The shell splits `delta = 2` into three words, and `delta=1, 2` into two.
    joined: list[str] = []
    for word in words or []:
        if joined and (word.startswith("=") or (joined[-1].endswith(("=", ",")) and "=" not in word)):
            joined[-1] += word
        else:
            joined.append(word)
    assignments: dict[str, str] = {}
    for word in joined:
        name, _, value = (part.strip() for part in word.partition("="))
        if not name or not value:
            raise InputError(f"{quoted(word)} does not set a parameter; write name=value")
        if name in assignments:
            raise InputError(f"{quoted(name)} is given twice; give it once")
        assignments[name] = value
    return assignments


def say(message: str) -> None:
    print(" ".join(message.split()), file=sys.stderr)


@dataclass(frozen=True)
class Destination:
    format: str
    path: str | None

    @classmethod
    def of(cls, as_json: bool, format: str | None, path: str | None) -> Destination:
        if format is not None and format not in _SUFFIXES.values():
            raise unknown_name("format", format, _SUFFIXES.values())
        by_suffix = None if path is None else _SUFFIXES.get(check_writable(path).suffix.lower())
        asked = {choice for choice in ("json" if as_json else None, format) if choice}
        if by_suffix is not None and not (by_suffix == "text" and asked):
            asked.add(by_suffix)
        if len(asked) > 1:
            raise InputError(f"the options ask for both {' and '.join(sorted(asked))}; ask for one format")
        if path is not None and not asked:
            raise InputError(f"cannot tell the format of {Path(path).name!r}; end it in {', '.join(_SUFFIXES)}")
        return cls(asked.pop() if asked else "text", path)

    def write(self, text: str) -> None:
        text = text if text.endswith("\n") else text + "\n"
        if self.path is None:
            sys.stdout.write(text)
            sys.stdout.flush()
        else:
            write_file(self.path, text)

    def beside_any_file(self) -> Destination:
        """For an unfinished result, which must not replace a finished one."""
        if self.path is None or not Path(self.path).is_file():
            return self
        return Destination(self.format, str(Path(self.path).with_suffix(".partial" + Path(self.path).suffix)))

    def refuse_same(self, other: str) -> None:
        if self.path is not None and Path(self.path).resolve() == Path(other).resolve():
            raise InputError(f"-o would overwrite {quoted(other, 200)}; name another file")

    def write_any(
        self, to_layout: Callable[[], TableLayout], json: Callable[[], str], text: Callable[[], str] | None = None
    ) -> None:
        """JSON, a plain text of its own if there is one, and otherwise the table layout."""
        from numerics.results.renderers import render

        own = {"json": json, "text": text}.get(self.format)
        self.write(render(to_layout(), self.format) if own is None else own())

    def write_result(self, result: _Result, to_layout: Callable[[_Result], TableLayout]) -> int:
        """Gives the exit status. With no answer, only JSON is written, and the reason goes to standard error."""
        if status := EXIT_STATUS[result.status]:
            say(f"{result.status.replace('-', ' ')}: {result.message}")
        if self.format == "json" or not status:
            self.write_any(lambda: to_layout(result), result.to_json)
        return status


def writing(command: Callable[..., int]) -> Callable[..., int]:
    """Gives a command --json, --format and -o, which reach it as its first argument."""

    def run(*, as_json: Json = False, format: Format = None, output: Output = None, **others: Any) -> int:
        return command(Destination.of(as_json, format, output), **others)

    own, shared = (list(signature(function, eval_str=True).parameters.values()) for function in (command, run))
    vars(run)["__signature__"] = Signature([*own[1:], *shared[:-1]])  # Typer reads the options from this
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    return run
