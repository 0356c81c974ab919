"""A check that the roots in a proof lie on one branch, which is one continuous function of the parameters.

The command `verify` proves a claim about a model's outputs, such as error < 0.3, on a box of parameter values. The
outputs are formulas in a root of the model's equations. A proof cuts the box into smaller boxes, called cells, and
encloses a root on each by interval arithmetic. If the equations may have several roots, neighbouring cells could hold
different ones, and the claim would be about no single solution. `certificate` accepts a proof only once `is_one_branch`
has ruled that out.

It shows that the roots of every two cells that touch are equal at a point which they share, by the test in `same_root`.
A `Finding` is the result on one cell. Its `witness` has the cell and the approximate root, and its `enclosure` has the
box in which that root is the only one.
"""

from collections.abc import Sequence

from numerics.proofs.cells import touching
from numerics.proofs.judge import Finding, Judge
from numerics.proofs.same_root import agree
from numerics.support.time_limit import check_deadline


def is_one_branch(judge: Judge, findings: Sequence[Finding]) -> bool:
    """Whether the roots of every two cells that touch are shown to agree. There is a finding for each cell."""
    model = judge.model
    if model.is_unique or not model.unknowns or len(findings) <= 1:
        return True
    roots = [judge.root_in(finding) for finding in findings]
    if None in roots:
        return False
    for i, j, point in touching(model, [finding.witness.cell for finding in findings]):
        check_deadline()
        if not agree(point, roots[i], roots[j]):
            return False
    return True


def is_on_branch(judge: Judge, finding: Finding, plain_judge: Judge, branch: Sequence[Finding]) -> bool:
    """Whether a finding's root is that of a `branch`, which was followed for another claim."""
    findings = [finding, *branch]
    for i, j, point in touching(judge.model, [each.witness.cell for each in findings]):
        if 0 in (i, j):
            return agree(point, judge.root_in(finding), plain_judge.root_in(findings[max(i, j)]))
    return False
