"""Reads a model file's TOML into `Section`s: tables that put the entry's path, such as `data.noise`, into any error.

A model file is how the user states a problem: an estimator's loss, penalty and data, or a system of equations. Such
files are typed by hand or pasted from papers. The reader therefore forgives odd spaces, `True` for `true` and keys in
the wrong case, and it suggests a remedy for a syntax error. Numbers are read as exact decimals, so that 0.1 is 1/10.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import webencodings

from derive.errors import InputError, naming, quoted, unknown_name

VERSION = 1
MAX_BYTES = 3_000_000

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# The tables whose keys are names that the user chooses.
_OF_THE_USER = ("parameters", "unknowns", "definitions", "outputs", "start", "equations")


@dataclass(frozen=True)
class Section:
    """A table of the file. `name` is its dotted path, which is empty for the whole file."""

    name: str
    entries: Mapping[str, Any]

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def path(self, key: str) -> str:
        """The dotted path of an entry, for messages."""
        return ".".join(filter(None, (self.name, key if key.isprintable() else repr(key))))

    @contextmanager
    def at(self, key: str) -> Iterator[Any]:
        """A context that gives the entry's value, and puts its path in front of any `InputError` raised inside."""
        if key not in self.entries:
            raise InputError(f"{self.path(key)} is missing; add it")
        with naming(self.path(key)):
            yield self.entries[key]

    def allow(self, keys: Iterable[str]) -> None:
        """Refuse any key but these."""
        known = list(keys)
        for key in self.entries:
            if key not in known:
                raise unknown_name(f"key in [{self.name}]" if self.name else "key", key, known)

    def section(self, key: str) -> "Section":
        """The table under a key, which is empty if the key is missing."""
        entries = self.entries.get(key, {})
        if not isinstance(entries, Mapping) or not all(isinstance(name, str) for name in entries):
            raise InputError(f"{self.path(key)} must be a table; write [{self.path(key)}] and its entries below")
        return Section(self.path(key), entries)

    def flag(self, key: str) -> bool:
        """An entry that is true or false. A missing one is false."""
        value = self.entries.get(key, False)
        value = _TRUTHS.get(str(value).strip().lower(), value)
        if not isinstance(value, bool):
            raise InputError(f"{self.path(key)} cannot be {quoted(value)}; write true or false, without quotes")
        return value

    def words(self, key: str, default: str = "") -> str:
        """An entry that is plain text, as one printable line."""
        value = self.entries.get(key, default)
        if not isinstance(value, str):
            raise InputError(f"{self.path(key)} must be text; put it in quotes")
        return "".join(letter for letter in " ".join(value.split()) if letter.isprintable())


def read_text(path: Path) -> str:
    """The text of a model file, which is UTF-8 unless a byte order mark says otherwise."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}); check the path") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"a model file may have {MAX_BYTES:,} bytes; check the path")
    try:
        return str(webencodings.decode(data, "utf-8", errors="strict")[0])
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8; save the file as UTF-8") from None


def parse_document(text: str) -> Section:
    """The whole file as a `Section`."""
    # Pasting from a paper or a web page brings spaces that TOML does not know, some of them invisible.
    text = re.sub("[\u200b\ufeff]", "", text)
    text = re.sub(r"[^\S\r\n\t]", " ", text)
    lines = list(map(_with_truths_in_lower_case, text.splitlines()))
    try:
        entries = tomllib.loads("\n".join(lines) + "\n", parse_float=Decimal)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{error}; {_remedy(str(error), lines)}") from None
    document = Section("", _in_lower_case(entries))
    version = document.entries.get("version", VERSION)
    if str(version) not in (str(VERSION), f"{VERSION}.0"):
        raise InputError(f"version {quoted(version)} is not known; this release reads version {VERSION}")
    return document


def _with_truths_in_lower_case(line: str) -> str:
    """The line with `key = True` written as TOML wants it, and likewise False."""
    pattern = r"""^(?P<key>[^"'#]*=\s*)(?P<truth>True|False|TRUE|FALSE)\b"""
    return re.sub(pattern, lambda found: found["key"] + found["truth"].lower(), line)


def _in_lower_case(entries: Any, are_names: bool = False) -> Any:
    """The entries with the format's keys in lower case. Keys that `are_names` of the user's choice keep their case."""
    if isinstance(entries, list) and entries and isinstance(entries[0], dict):
        return list(map(_in_lower_case, entries))
    if not isinstance(entries, dict):
        return entries
    found: dict[str, Any] = {}
    for key, entry in entries.items():
        standard = key if are_names else key.strip().lower()
        if standard in found:
            raise InputError(f"{quoted(key)} is given twice, in another case; give it once")
        holds_names = not are_names and standard in _OF_THE_USER
        found[standard] = _in_lower_case(entry, holds_names)
    return found


def _key_needing_quotes(line: str) -> str | None:
    """The first key on a line that is bare though it has a letter outside ASCII, which TOML does not allow."""
    bare = re.sub(r""""[^"]*"|'[^']*'|#.*""", "", line)
    if header := re.fullmatch(r"\s*\[+([^\]]*)\]+\s*", bare):
        paths = [header[1]]
    else:
        paths = re.findall(r"(?:^|[{,])([^={},]*)=", bare)
    keys = (key.strip() for path in paths for key in path.split("."))
    return next((key for key in keys if not key.isascii() and key.isprintable()), None)


def _remedy(message: str, lines: list[str]) -> str:
    """Advice for a TOML syntax error, from the look of the line that its message names."""
    found = re.search(r"line (\d+)", message)
    line = lines[min(int(found[1]), len(lines)) - 1] if found else ""
    if re.search("[“”„‘’]", line):
        return "use straight quotes"
    if key := _key_needing_quotes(line):
        return f'a key with a letter outside a-z needs quotes; write "{key}"'
    if "\\" in line:
        return "put text with a backslash in single quotes"
    if "overwrite" in message or "twice" in message:
        return "give it once"
    return 'write key = "formula", with the quotes'
