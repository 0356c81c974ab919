"""The error for input that cannot be used."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


def quoted(text: object, limit: int = 60) -> str:
    """Typed text made safe to repeat in a one-line message."""
    text = str(text)
    return repr(text if len(text) <= limit else text[: limit - 3] + "...")


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    by_folded = {choice.casefold(): choice for choice in known}
    nearest = get_close_matches(str(name).casefold()[:100], by_folded, n=1)
    message = f"unknown {kind} {quoted(name)}"
    if nearest:
        return InputError(f"{message}; did you mean {by_folded[nearest[0]]!r}?")
    return InputError(f"{message}; choose from {', '.join(by_folded.values())}" if by_folded else message)


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Say which parameter, key or file a mistake is in."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
