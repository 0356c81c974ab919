"""The last part of the report, which proves or refutes remarks that the two papers make in words.

The papers are Kammoun and Alouini's on support vector machines (SVMs), and Klusowski and Barron's on approximation by
networks of ridge functions.

A remark such as "more samples shrink the margin" is made exact as one or more claims, each about a model over stated
ranges of its parameters. `verify` decides each claim by interval arithmetic. It saves a certificate, a file from which
the proof can be checked again.

In the claims, mu is the norm of the class mean, delta the number of samples per feature, pi1 the share of class 1, and
tau the weight of the soft margin's loss. rho is the cosine between the weights and the class mean, and delta_star is
the delta up to which the data are separable. The last claim is about a network of m units.
"""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import sympy as sp

import derive
from derive.formulas.printing import escape_latex
from derive.model import Model
from derive.model.rewriting import with_values
from numerics.report.captions import floating
from numerics.results.layout import Cell, Label, TableLayout
from numerics.results.renderers import render
from numerics.results.verdicts import Verdict, Verification, verification_layout
from numerics.support.files import write_file
from numerics.support.progress import listening, with_progress
from numerics.workflows.verify import verify


class _Remark(NamedTuple):
    """A remark in `words`. It is confirmed if each of its `claims` gets the `expected` verdict."""

    words: str
    claims: tuple[tuple[str, str, str], ...]
    """Each has a model's name, a comparison, and the ranges of the parameters."""
    expected: Verdict = Verdict.PROVED


_TABLE_WIDTH = 9  # in inches; more than the line, since the table is set in tiny type with narrow gaps
_SPARSE = "ridge-sparse-relu2-l2"
_REMARKS = (
    _Remark("The threshold rises with the signal", (
        ("svm-threshold", "diff(delta_star, mu) >= 0", "mu=0..3"),
        ("svm-threshold", "diff(delta_star, mu) > 0", "mu=0.1..3 pi1=0.5..0.8"),
    )),
    _Remark("Equal classes give zero bias and equal errors", (
        ("hard-svm", "bias == 0 and error0 == error1", "delta=0.5..3 mu=1..2"),
        ("soft-svm", "bias == 0 and error0 == error1", "delta=1..4 mu=1..2 tau=1"),
    )),
    _Remark("The larger class is favoured by the bias, and has the smaller error", (
        ("hard-svm", "bias >= 0 and error1 <= error0", "delta=0.5..3 mu=1..2 pi1=0.5..0.9"),
        ("soft-svm", "bias >= 0 and error1 <= error0", "delta=1..4 mu=1 pi1=0.5..0.9 tau=1"),
        ("soft-svm", "bias <= 0 and error0 <= error1", "delta=4 mu=0.3 pi1=0.1..0.5 tau=1"),
    )),
    _Remark("The errors are equal only for equal classes", (
        ("hard-svm", "diff(error0 - error1, pi1) > 0", "delta=0.5..3 mu=1 pi1=0.1..0.9"),
    )),
    _Remark("A stronger signal improves the alignment", (
        ("hard-svm", "diff(rho, mu) > 0 and diff(error, mu) < 0", "delta=2 mu=0.5..3"),
        ("soft-svm", "diff(rho, mu) > 0", "delta=2 mu=0..3 tau=1"),
    )),
    _Remark("More samples improve the alignment", (
        ("hard-svm", "diff(rho, delta) > 0", "delta=0.5..3.5 mu=1"),
        ("soft-svm", "diff(rho, delta) > 0", "delta=0.5..8 mu=1 tau=1"),
    )),
    _Remark("More samples shrink the margin", (
        ("hard-svm", "diff(margin, delta) < 0", "delta=0.5..3.5 mu=1"),
        ("soft-svm", "diff(margin, delta) < 0", "delta=0.5..8 mu=1 tau=1"),
        ("soft-svm", "diff(margin, delta) < 0", "delta=0.5..5 mu=0.2 pi1=0.8 tau=1"),
    )),
    _Remark("The soft margin is not monotone in the signal", (
        ("soft-svm", "diff(margin, mu) >= 0", "delta=2 mu=0.1..3 tau=1"),
        ("soft-svm", "diff(margin, mu) <= 0", "delta=2 mu=0.1..3 tau=1"),
    ), Verdict.REFUTED),
    _Remark("A heavier loss worsens the alignment and the margin", (
        ("soft-svm", "diff(rho, tau) < 0 and diff(margin, tau) < 0", "delta=2 mu=1 tau=0.5..4"),
    )),
    _Remark("Our sparse constant is below the paper's", (
        (_SPARSE, "l2_error*sqrt(m) <= sqrt(7/10) < sqrt(2)", "v=1 m=1..1000000"),
    )),
)  # fmt: skip

_INTRODUCTION = r"""\part{Verified claims}
Table~\ref{table:claims} tests the papers' remarks for every parameter value in a stated range. A claim is proved on
cells that cover the range, or refuted at one point, by ball arithmetic on the limit formulas; each has a certificate in
the folder \texttt{certificates}. A claim that is an equality at equal classes, or with no signal, is proved there
exactly, and nearby by its derivative. Unless stated, $\sigma = 1$ and $\pi_1 = 1/2$. The last claim is about the bound
for sparse squared-ReLU networks with $m_0 = \lfloor\sqrt{m}\rfloor$, where Klusowski and Barron's constant is
$\sqrt{2}$.
"""


def _model(name: str) -> Model:
    """The catalogue's model. In the sparse bound, the inputs per unit m0 are tied to the number of units as ⌊√m⌋."""
    model = derive.load(name)
    if name != _SPARSE:
        return model
    symbols = model.symbols
    tied = with_values(model, {symbols["m0"]: sp.floor(sp.sqrt(symbols["m"]))})
    return replace(tied, name="sparse bound", parameters=tuple(p for p in model.parameters if p.name != "m0"))


def _verified(name: str, claim: str, box: str) -> Verification:
    with listening(None):  # hides the progress of this one proof
        return verify(_model(name), claim, dict(word.split("=") for word in box.split()))


def write_claims_part(folder: Path) -> str:
    """Verify every claim, write the certificates and the table into the folder, and return the part's LaTeX."""
    by_remark = []
    for remark in with_progress("claims", _REMARKS):
        by_remark.append([_verified(*claim) for claim in remark.claims])
    for number, result in enumerate(chain.from_iterable(by_remark), 1):
        if result.certificate is not None:
            result.save_certificate(folder / "certificates" / f"claim-{number:02}.json")
    layout = _layout(by_remark)
    write_file(folder / "tables" / "claims.tex", render(layout, "latex"))
    write_file(folder / "tables" / "claims.csv", render(layout, "csv"))
    findings = [
        rf"\item {escape_latex(remark.words)}: {_finding(remark, results)}."
        for remark, results in zip(_REMARKS, by_remark, strict=True)
    ]
    content = r"\footnotesize\setlength{\tabcolsep}{4pt}\input{tables/claims}"
    table = floating("table", "claims", "Verified claims.", content)
    return "\n".join([_INTRODUCTION, r"\begin{enumerate}", *findings, r"\end{enumerate}", table])


def _layout(by_remark: list[list[Verification]]) -> TableLayout:
    """The table of all the verdicts, with the number of each claim's remark in front."""
    layout = verification_layout(list(chain.from_iterable(by_remark)), omit={"sigma": 1, "pi1": sp.S.Half})
    numbers = []
    for number, results in enumerate(by_remark, 1):
        numbers += [Cell.words(str(number))] * len(results)
    rows = tuple((number, *row) for number, row in zip(numbers, layout.rows, strict=True))
    headers = ((Label.words("remark"),), *layout.headers)
    return replace(layout, headers=headers, rows=rows, width=_TABLE_WIDTH)


def _finding(remark: _Remark, results: list[Verification]) -> str:
    """What the verdicts on its claims say of a remark, in LaTeX."""
    verdicts = [result.verdict for result in results]
    if all(verdict is remark.expected for verdict in verdicts):
        return "confirmed"
    if any(verdict not in (remark.expected, Verdict.UNDECIDED) for verdict in verdicts):
        partly = "; it holds on some of the ranges" if remark.expected in verdicts else ""
        return r"\textbf{not true in general}" + partly
    return "undecided"
