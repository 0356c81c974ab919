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

GARBAGE = {"zero": lambda _: 0, "negative": lambda _: -3, "random": lambda x: zlib.crc32(str(x).encode()) % 19 - 9.5}


def garble(garbage):
    def raw(x, precision, options):
        return honest(x, precision, options) if x.is_Number else (libmp.from_float(garbage(x)), None, precision, None)

    def as_float(self, precision):
        return None if self.free_symbols else sp.Float(garbage(self), precision=max(precision, 10))

    honest, evalf.evalf = evalf.evalf, lambda x, *more: (honest if x.free_symbols else raw)(x, *more)
    for kind in (sp.Add, sp.Mul, sp.Pow, sp.Function, sp.NumberSymbol):
        kind._eval_evalf = as_float
    sp.core.cache.clear_cache()
    assert sp.N(sp.sqrt(2)) == sp.Float(garbage(sp.sqrt(2))) or garbage(sp.sqrt(2)) == sp.N(sp.sqrt(2)) == 0


def run(words):
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()):
        status = main([*words, "--json"])
    return {"status": status, "json": json.loads(output.getvalue() or "{}")}


if __name__ == "__main__":
    if sys.argv[1] in GARBAGE:
        garble(GARBAGE[sys.argv[1]])
    print(json.dumps(list(map(run, json.loads(Path(sys.argv[2]).read_text())))))
