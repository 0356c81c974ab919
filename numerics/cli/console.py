"""Where a command's result goes, and in which format: the options --json, --format, -o, --macros and --prefix.

The decorators `writing` and `writing_with_macros` add those options to a command, and hand them to it as one
`Destination`. A result goes to standard output or to a file. Notes and reasons go to standard error, through `say`.
"""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numerics
from derive.errors import InputError, unknown_name
from numerics.cli.options import EXIT_STATUS, Format, Json, Macros, Output, OutputOrPartial, Prefix
from numerics.cli.streams import say
from numerics.support.files import partial_path, pieces_with_command, with_command, write_file, write_pieces

if TYPE_CHECKING:
    from numerics.results.layout import TableLayout

FORMULA_FORMATS = ("text", "latex", "markdown", "json")
TABLE_FORMATS = (*FORMULA_FORMATS, "html", "csv")

_FORMAT_BY_SUFFIX = {
    ".txt": "text",
    ".tex": "latex",
    ".md": "markdown",
    ".csv": "csv",
    ".json": "json",
    ".toml": "toml",
    ".html": "html",
}
# The formats in which a file records, in a comment, the command that made it.
_COMMENTED = {"latex": ".tex", "markdown": ".md"}


def report_status(result: Any) -> int:
    """A result's exit status. If the result is no answer, the reason is said on standard error."""
    status = EXIT_STATUS[result.status]
    if status != 0:
        say(f"{result.status.replace('-', ' ')}: {result.message}")
    return status


def _is_a_file(stream: Any) -> bool:
    """Whether the shell has sent a stream to a regular file."""
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except (OSError, ValueError):
        return False


def _chosen_format(as_json: bool, format: str | None, path: str | None) -> str:
    """The one format that --json, --format and the suffix of -o ask for between them. By default it is text."""
    asked = set()
    if as_json:
        asked.add("json")
    if format is not None:
        name = _FORMAT_BY_SUFFIX.get(f".{format.lower()}", format.lower())  # "tex" means "latex"
        if name not in _FORMAT_BY_SUFFIX.values():
            raise unknown_name("format", name, _FORMAT_BY_SUFFIX.values())
        asked.add(name)
    if path is not None:
        by_suffix = _FORMAT_BY_SUFFIX.get(Path(path).suffix.lower())
        if by_suffix is None and not asked:
            suffixes = ", ".join(_FORMAT_BY_SUFFIX)
            raise InputError(f"cannot tell the format of {Path(path).name!r}; end it in {suffixes}")
        if by_suffix is not None and by_suffix != "text":  # a .txt file may hold any format
            asked.add(by_suffix)
    if len(asked) > 1:
        raise InputError(f"the options ask for both {' and '.join(sorted(asked))}; ask for one format")
    return asked.pop() if asked else "text"


@dataclass(frozen=True)
class Destination:
    """The format of a command's result, and the `path` of its file, or None for standard output.

    `macros` is the path of a further file with the result's numbers as LaTeX macros, whose names begin with `prefix`.
    """

    format: str
    path: str | None
    macros: str | None = None
    prefix: str | None = None

    @classmethod
    def of(cls, as_json: bool, format: str | None, path: str | None, offered: Sequence[str]) -> Destination:
        """The destination that the options ask for, if its format is among those that the command has `offered`."""
        chosen = _chosen_format(as_json, format, path)
        if chosen not in offered:
            raise InputError(f"this result has no {chosen} format; choose from {', '.join(offered)}")
        return cls(chosen, path)

    def write(self, text: str) -> None:
        """Write text that is already in the format. If it ends up in a file, a comment records the command."""
        if not text.endswith("\n"):
            text += "\n"
        self.write_in_pieces([text])

    def write_in_pieces(self, pieces: Iterable[str]) -> None:
        """Write a long text as its pieces are made. The last piece ends a line."""
        if self.path is not None or _is_a_file(sys.stdout):
            pieces = pieces_with_command(pieces, _COMMENTED.get(self.format, ""))
        if self.path is None:
            sys.stdout.writelines(pieces)
            sys.stdout.flush()
        else:
            write_pieces(self.path, map(str.encode, pieces))

    def write_macros(self, to_layout: Callable[[], TableLayout]) -> None:
        """Write the file of macros, if one was asked for."""
        from numerics.results.macros import macros

        if self.macros is not None:
            write_file(self.macros, with_command(macros(to_layout(), self.prefix), ".tex").encode())

    def beside_any_file(self) -> Destination:
        """The destination for an unfinished result. If the path already has a file, it is a second file beside it."""
        if self.path is None:
            return self
        return replace(self, path=partial_path(self.path) or self.path)

    def write_any(
        self, to_layout: Callable[[], TableLayout], json: Callable[[], str], text: Callable[[], str] | None = None
    ) -> None:
        """Write a result in the chosen format, and any macros. Only the function that the format needs is called.

        `json` gives its JSON, and `text` any plain text of its own. Every other format is made from its table layout.
        """
        from numerics.results.renderers import render

        if self.format == "json":
            self.write(json())
        elif self.format == "text" and text is not None:
            self.write(text())
        else:
            self.write(render(to_layout(), self.format))
        self.write_macros(to_layout)

    def write_result(self, result: numerics.Solution | numerics.Simulation) -> int:
        """Write a result at one point, and return the exit status. If it is no answer, only JSON is written."""
        status = report_status(result)
        if status == 0:
            self.write_any(result.layout, result.to_json)
        elif self.format == "json":
            self.write(result.to_json())
        return status


def writing(command: Callable[..., int], formats: Sequence[str] = TABLE_FORMATS) -> Callable[..., int]:
    """Gives a command --json, --format and -o, which reach it as a `Destination` in its first argument."""

    def run(*, as_json: Json = False, format: Format = None, output: Output = None, **others: Any) -> int:
        return command(Destination.of(as_json, format, output, formats), **others)

    return _with_options_of(run, command)


def writing_with_macros(command: Callable[..., int]) -> Callable[..., int]:
    """Gives a command the options of `writing`, and also --macros and --prefix."""

    def run(
        *,
        as_json: Json = False,
        format: Format = None,
        output: Output = None,
        macros: Macros = None,
        prefix: Prefix = None,
        **others: Any,
    ) -> int:
        destination = replace(Destination.of(as_json, format, output, TABLE_FORMATS), macros=macros, prefix=prefix)
        if macros is not None:
            from numerics.results.macros import check_prefix

            check_prefix(prefix)
        elif prefix is not None:
            raise InputError("--prefix begins the names of macros; add --macros FILE")
        return command(destination, **others)

    return _with_options_of(run, command)


def keeping_unfinished(command: Callable[..., int]) -> Callable[..., int]:
    """Declare that a command with -o may write an unfinished result to a second file, such as t.partial.csv.

    That file is then checked before the work too. `Destination.beside_any_file` gives its path.
    """
    parameters = dict(signature(command).parameters)
    parameters["output"] = parameters["output"].replace(annotation=OutputOrPartial)
    vars(command)["__signature__"] = Signature(list(parameters.values()))
    return command


def _with_options_of(run: Callable[..., int], command: Callable[..., int]) -> Callable[..., int]:
    """Make the wrapper `run` look to Typer like the command, with the wrapper's options in place of the destination."""
    _destination, *own_parameters = signature(command, eval_str=True).parameters.values()
    *added_options, _others = signature(run, eval_str=True).parameters.values()
    vars(run)["__signature__"] = Signature([*own_parameters, *added_options])
    run.__name__ = command.__name__
    run.__doc__ = command.__doc__
    return run
