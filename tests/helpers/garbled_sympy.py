"""Runs commands while SymPy's numerical evaluation gives garbage. Usage: garbled_sympy.py MODE COMMANDS.json"""

import contextlib
import io
import json
import sys
import zlib
from pathlib import Path

import sympy as sp
from mpmath import libmp
from sympy.core import evalf

from numerics.cli.main import main

GARBAGE = {
    "zero": lambda _: 0,
    "negative": lambda _: -3,
    "random": lambda x: zlib.crc32(str(x).encode()) % 19 - 9.5,
}


def garble(garbage):
    """Make SymPy evaluate each constant formula x, other than a plain number, as garbage(x)."""
    honest = evalf.evalf

    def garbled(x, precision, options):
        if x.free_symbols or x.is_Number:
            return honest(x, precision, options)
        return libmp.from_float(garbage(x)), None, precision, None

    def as_float(self, precision):
        if self.free_symbols:
            return None
        return sp.Float(garbage(self), precision=max(precision, 10))

    evalf.evalf = garbled
    for kind in (sp.Add, sp.Mul, sp.Pow, sp.Function, sp.NumberSymbol):
        kind._eval_evalf = as_float
    sp.core.cache.clear_cache()
    assert sp.N(sp.sqrt(2)) == sp.Float(garbage(sp.sqrt(2))) or garbage(sp.sqrt(2)) == sp.N(sp.sqrt(2)) == 0


def run(words):
    """The exit status and the JSON output of one command."""
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()):
        status = main([*words, "--json"])
    return {"status": status, "json": json.loads(output.getvalue() or "{}")}


if __name__ == "__main__":
    mode, path = sys.argv[1:]
    if mode in GARBAGE:
        garble(GARBAGE[mode])
    commands = json.loads(Path(path).read_text())
    print(json.dumps([run(words) for words in commands]))
