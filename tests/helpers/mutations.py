"""Small changes to a certificate, for tests that no false one is accepted."""

import copy

SWAPS = {
    "(": "[",
    "[": "(",
    ")": "]",
    "]": ")",
    "<": ">",
    ">=": "<",
    "add": "multiply",
    "multiply": "add",
    "minimize": "maximize",
    "low": "high",
    "high": "low",
    "proved": "refuted",
    "refuted": "proved",
    "optimum": "local-root",
    "local-root": "optimum",
    "lower": "upper",
    "upper": "lower",
    "slices": "handover",
    "root": "phases",
    "phases": "root",
    "equations": "no-solution",
    "no-solution": "closed-form",
    "closed-form": "equations",
}


def mutations(value):
    """Copies of a JSON value in which one field is changed, emptied or left out, each with the path to that field."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            shorter = copy.copy(value)
            del shorter[key]
            yield (key,), shorter
            for path, inner in mutations(value[key]):
                changed = copy.copy(value)
                changed[key] = inner
                yield (key, *path), changed
    elif value is None:
        yield (), {}
    elif isinstance(value, bool):
        yield (), not value
    else:
        others = (value + 1, value - 1) if isinstance(value, int) else (SWAPS.get(value, value + "0"), "-" + value)
        yield from (((), other) for other in (*others, None))
