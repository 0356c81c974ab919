"""The project's exceptions, and the helpers that word their messages.

`InputError` is for input that the user can mend, `InternalError` for a fault of our own, and `NotDerived` for a part of
a derivation that the engine could not make.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


class InternalError(RuntimeError):
    """A fault in sharpbounds. No change of the input is asked for, and the command line ends with status 4."""


class NotCompilable(InternalError):
    """A formula has a symbol or a function that the compiler has no rule for.

    The compiler cannot know who wrote a formula, so it blames nobody. A caller that hands it the user's own formula
    turns this error into an `InputError`.
    """


class NotDerived(Exception):
    """A part of a derivation that could not be made. The rest still holds, and what rests on this is undecided."""


def quoted(text: object, limit: int = 60) -> str:
    """A user's text, cut to the limit and put in quotes, so that it is safe to repeat in a one-line message."""
    text = str(text)
    if len(text) > limit:
        text = text[: limit - 3] + "..."
    return repr(text)


def unknown_name(kind: str, name: object, known: Iterable[str], most: int | None = None) -> InputError:
    """The error for a name that is not among `known`. It suggests the nearest one, or else lists the first `most`."""
    choices = list(dict.fromkeys(known))
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(str(name).casefold()[:100], by_folded, n=1)
    message = f"unknown {kind} {quoted(name)}"
    if nearest:
        return InputError(f"{message}; did you mean {by_folded[nearest[0]]!r}?")
    if choices:
        return InputError(f"{message}; choose from {', '.join(choices[:most])}")
    return InputError(message)


def unreadable_name(text: str, name: str, symbols: Collection[str], functions: Collection[str]) -> InputError:
    """The error for an unknown name in a formula.

    If the name is two symbols run together, as in xy, it suggests x*y. The caller passes `functions` to suggest only if
    a bracket follows the name.
    """
    for left in symbols:
        right = name[len(left) :]
        if name.startswith(left) and right in symbols:
            return InputError(f"cannot read {quoted(text)}: write {left}*{right} if {name} is a product")
    if functions:
        return unknown_name("function", name, functions)
    if symbols:
        return unknown_name("name", name, symbols)
    return InputError(f"cannot read {quoted(text)}: write a number, such as 0.1, 1/3, 1e-4 or sqrt(5)")


@contextmanager
def naming(place: str) -> Iterator[None]:
    """A block whose `InputError`s are prefixed with the parameter, key or file that the mistake is in."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
