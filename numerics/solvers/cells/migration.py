"""Checking the cells of a certificate in format version 1.

A certificate proves a claim by covering a box of parameters with smaller boxes, the *cells*. For each cell it stores a
`Witness`: the method, the precision and the roots with which the proof checker's `Judge` settles it. Version 1 cells
were fitted to enclosures that are arranged a little differently from the judge's, so a cell may only just fail. It is
then tried again round its stored roots, and in halves. The judge still decides every finding.
"""

from collections.abc import Mapping

from numerics.proofs.cells import Cell
from numerics.proofs.judge import Finding, Judge, Witness
from numerics.proofs.sites import Path
from numerics.solvers.cells.advice import blame_for
from numerics.solvers.cells.guessing import Guesser, Memory, first_settled
from numerics.solvers.cells.splitting import halves

_MOST_HALVINGS = 6


def examine_version_1(judge: Judge, witness: Witness) -> list[Finding]:
    """Findings that cover the witness's cell, unless the last of them is unsettled."""
    finding = judge.replay(witness)
    if finding.holds is not None:
        return [finding]
    memories = {path: Memory(root.centre) for path, root in witness.roots.items()}
    return _refitted(judge, witness, witness.cell, memories, _MOST_HALVINGS)


def _refitted(
    judge: Judge, witness: Witness, cell: Cell, memories: Mapping[Path, Memory], halvings: int
) -> list[Finding]:
    """The findings on a cell, with roots guessed from `memories` and with at most so many further halvings."""
    guesser = Guesser(None, memories, witness.bits)
    finding = first_settled(judge, cell, [witness.method], guesser)
    if finding.holds is not None or not halvings:
        return [finding]
    parts = halves(judge.model, cell, witness.cell, blame_for(finding))
    findings: list[Finding] = []
    for part in parts:
        findings += _refitted(judge, witness, part, {**memories, **guesser.memories}, halvings - 1)
        if findings[-1].holds is None:
            break
    return findings or [finding]
