"""Cells of a version 1 certificate, which were fitted to enclosures that were arranged a little differently.

A cell that only just passed then may only just fail now. It is then tried again round its stored root, and in halves.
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
    finding = judge.replay(witness)
    if finding.holds is not None:
        return [finding]
    memories = {path: Memory(root.centre) for path, root in witness.roots.items()}
    return _refitted(judge, witness, witness.cell, memories, _MOST_HALVINGS)


def _refitted(
    judge: Judge, witness: Witness, cell: Cell, memories: Mapping[Path, Memory], halvings: int
) -> list[Finding]:
    guesser = Guesser(None, memories, witness.bits)
    finding = first_settled(judge, cell, [witness.method], guesser)
    parts = halves(judge.model, cell, witness.cell, blame_for(finding)) if finding.holds is None and halvings else []
    findings: list[Finding] = []
    for part in parts:
        findings += _refitted(judge, witness, part, {**memories, **guesser.memories}, halvings - 1)
        if findings[-1].holds is None:
            break
    return findings or [finding]
