"""`Certified`, the base of the results that may carry a certificate: a proof that `derive check` can repeat."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from os import PathLike
from typing import Any

from derive.errors import InputError
from numerics.support.files import write_file

_INDENTED_LEVELS = 2  # of a certificate's JSON


class Certified(ABC):
    """A result whose `certificate` is a proof's JSON object, or None."""

    certificate: Mapping[str, Any] | None

    @abstractmethod
    def why_no_certificate(self) -> str:
        """The message for a result that has none."""

    def required_certificate(self) -> Mapping[str, Any]:
        if self.certificate is None:
            raise InputError(self.why_no_certificate())
        return self.certificate

    def save_certificate(self, path: str | PathLike[str]) -> None:
        """Write the certificate as JSON, for `derive check`."""
        write_file(path, _compact_json(self.required_certificate(), 0) + "\n")


def _compact_json(value: Any, depth: int) -> str:
    """JSON in which only the outer levels are indented. One line for each cell keeps the file small and readable."""
    if depth >= _INDENTED_LEVELS:
        return json.dumps(value)
    outer = "\n" + "  " * depth
    inner = outer + "  "
    if isinstance(value, Mapping) and value:
        entries = (f"{json.dumps(key)}: {_compact_json(entry, depth + 1)}" for key, entry in value.items())
        return "{" + inner + f",{inner}".join(entries) + outer + "}"
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        return "[" + inner + f",{inner}".join(map(json.dumps, value)) + outer + "]"
    return json.dumps(value)
