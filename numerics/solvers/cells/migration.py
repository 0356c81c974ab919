"""Checking the cells of a certificate in format version 1.

A certificate proves a claim by covering a box of parameters with smaller boxes, the *cells*. For each cell it stores a
`Witness`: the method, the precision and the roots with which the proof checker's `Judge` settles it. The cells of
version 1 were sized for interval bounds that are computed a little differently from the judge's. So a valid cell may
narrowly fail the judge's test. Its stored roots are then used as starts for new guesses, and if that fails too the cell
is halved, up to six times over. The judge still decides every cell, so this cannot make a false claim pass.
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
    """The judge's findings on a stored cell, or on parts that cover it.

    If some part cannot be decided, the list stops there, and its last finding has `holds` set to None.
    """
    finding = judge.replay(witness)
    if finding.holds is not None:
        return [finding]
    memories = {path: Memory(root.centre) for path, root in witness.roots.items()}
    return _refitted(judge, witness, witness.cell, memories, _MOST_HALVINGS)


def _refitted(
    judge: Judge, witness: Witness, cell: Cell, memories: Mapping[Path, Memory], halvings: int
) -> list[Finding]:
    """The findings on a cell, with at most so many further halvings.

    `memories` has the last known root of each system of equations, from which Newton's method starts.
    """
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
