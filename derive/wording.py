"""Small pieces of the sentences that messages and notes are made of."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 cell" and "1,200 cells"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(items: Sequence[object], most: int) -> str:
    """The items with commas between them, and with dots in place of any beyond the `most`."""
    shown = [str(item) for item in items[:most]]
    if len(items) > most:
        shown.append("...")
    return ", ".join(shown)
