"""Reads the `name=value` words of a command, such as `delta=2 mu=1,2`, however the shell has split them.

The values stay text. The public functions read them as exact numbers, lists or ranges.
"""

import re

from derive.errors import InputError, quoted

# The gap before another `name=` within one word: delta=2,mu=1 and "delta=2 mu=1" are each two assignments.
_BEFORE_ANOTHER = re.compile(r"(?<=[^=\s])[,;\s]+(?=\\?[^\W\d]\w*\s*=(?!=))")


def read_assignments(words: list[str] | None) -> dict[str, str]:
    """The text of each value, by its name."""
    assignments: dict[str, str] = {}
    for word in _one_word_each(words or []):
        name, _, value = (part.strip() for part in word.rstrip(",; ").partition("="))
        if not name or not value:
            raise InputError(f"{quoted(word)} does not set a parameter; write name=value")
        if name in assignments:
            raise InputError(f"{quoted(name)} is given twice; give it once")
        assignments[name] = value
    return assignments


def _one_word_each(words: list[str]) -> list[str]:
    """The words cut and joined so that each is one assignment."""
    joined: list[str] = []
    for word in words:
        for part in _BEFORE_ANOTHER.split(word):
            if joined and _continues(joined[-1], part):
                joined[-1] += part
            else:
                joined.append(part)
    return joined


def _continues(before: str, word: str) -> bool:
    """Whether a word belongs to the one before it. The shell splits `delta = 2` in three, and `delta=1, 2` in two."""
    awaits_a_value = before.endswith(("=", ","))
    return word.startswith("=") or (awaits_a_value and "=" not in word)
