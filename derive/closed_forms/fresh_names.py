"""Names for the new symbols in a series, a formula or a theorem, which must not clash with the model's own."""

from collections.abc import Callable


def fresh_names(taken: set[str]) -> Callable[[str], str]:
    """A function that turns a name such as "c" into the first of c, c1, c2, ... not in `taken`, and adds it there."""

    def fresh(name: str) -> str:
        free = name
        number = 0
        while free in taken:
            number += 1
            free = f"{name}{number}"
        taken.add(free)
        return free

    return fresh
