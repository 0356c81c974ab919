"""The whole wait for proofs over three and five ranges, and the cells of one over two against a baseline's.

The baseline is Krawczyk's test with a constant centre, on the derivatives of the soft margin's closed-form objective
in q0, rho and xi. It is handed the zero intercept, an accurate centre for every cell and the same Arb back end, and
stops at a time cap.
"""

import json
import time
from tempfile import TemporaryFile

import sympy as sp
from flint import arb, arb_mat

import derive
import numerics
from benchmarks.processes import run_derive
from benchmarks.timing import verdict
from derive.terms.precision import working_precision
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.proofs.krawczyk import approximate_inverse, enclose_root

BOX = {"delta": (1, 4), "mu": (1, 2)}
CAP_SECONDS = 30
WAITS = {
    "soft-svm error<0.3 delta=1..4 mu=1..2 tau=0.5..2": 5,
    "soft-svm error<0.45 delta=1..4 mu=1..2 tau=0.5..2 pi1=0.45..0.55 sigma=0.9..1.1": 60,
}
"""The arguments of `derive verify`, and the most seconds that a fresh process may take on one core."""

Cell = list[tuple[float, float]]
"""The lower and upper end of each parameter."""


def halves(cell: Cell) -> list[Cell]:
    """The cell, cut in two across the side that is longest beside its lower end."""
    widths = [(upper - lower) / lower for lower, upper in cell]
    axis = widths.index(max(widths))
    lower, upper = cell[axis]
    middle = (lower + upper) / 2
    return [[*cell[:axis], half, *cell[axis + 1 :]] for half in ((lower, middle), (middle, upper))]


def baseline() -> tuple[int, float]:
    """The number of cells that the baseline proves in its time, and the share of the box that they cover."""
    model = derive.load("soft-svm")
    symbols = model.symbols
    fixed = {symbols["sigma"]: 1, symbols["tau"]: 1, symbols["pi1"]: sp.S.Half, symbols["bias"]: 0}
    unknowns = [symbols[name] for name in ("q0", "rho", "xi")]
    parameters = [symbols[name] for name in BOX]
    gradient = sp.Matrix([model.outputs["objective"].subs(fixed).diff(unknown) for unknown in unknowns])
    residuals, jacobian, error = (
        compile_expressions(list(formulas), parameters + unknowns, Backend.ARB)
        for formulas in (gradient, gradient.jacobian(unknowns), [model.outputs["error"].subs(fixed)])
    )
    first = numerics.solve(model, {name: sum(ends) / 2 for name, ends in BOX.items()} | {"tau": 1})
    pending = [(list(BOX.values()), [arb(float(first[str(unknown)])) for unknown in unknowns], 1.0)]
    cells = 0
    covered = 0.0
    end = time.perf_counter() + CAP_SECONDS
    while pending and time.perf_counter() < end:
        cell, centre, share = pending.pop()
        balls = [arb((a + b) / 2, (b - a) / 2) for a, b in cell]
        middle = [ball.mid() for ball in balls]
        newton_steps = 3 if share < 1e-3 else 8
        for _ in range(newton_steps):
            inverse = approximate_inverse(arb_mat(3, 3, jacobian(*middle, *centre)))
            step = inverse * arb_mat(3, 1, residuals(*middle, *centre))
            centre = [(x - change).mid() for x, change in zip(centre, step.entries(), strict=True)]
        found = enclose_root(
            lambda x, at=balls: residuals(*at, *x),
            lambda x, at=balls: (residuals(*at, *x), arb_mat(3, 3, jacobian(*at, *x))),
            centre,
        )
        if found is not None:
            _, root = found
            (error_rate,) = error(*balls, *root)
            if error_rate < 0.25:
                cells += 1
                covered += share
                continue
        pending += [(half, centre, share / 2) for half in halves(cell)]
    return cells, covered


def against_the_baseline() -> bool:
    """Prove the claim both ways. The baseline must take 100 times as many cells."""
    began = time.perf_counter()
    result = numerics.verify(
        "soft-svm", "error < 1/4", {name: numerics.Interval(*ends) for name, ends in BOX.items()} | {"tau": 1}
    )
    seconds = time.perf_counter() - began
    assert result.verdict == "proved"
    with working_precision(64):
        cells, covered = baseline()
    met = cells >= 100 * result.cells
    print('Proving soft-svm "error < 1/4" delta=1..4 mu=1..2 tau=1')
    print(f"  sharpbounds {result.cells:,} cells in {seconds:.1f} s")
    print(f"  constant centre {cells:,} cells, {cells / result.cells:,.0f} times as many, for {covered:.2%} of the box")
    print(f"  target: 100 times, {verdict(met)}", flush=True)
    return met


def within_its_wait(arguments: str, target: float) -> bool:
    """Prove one claim from the command line, and say whether that took less than the target."""
    with TemporaryFile() as output:
        usage = run_derive(["verify", *arguments.split(), "--json", "--timeout", "600"], output=output)
        output.seek(0)
        cells = json.load(output)["cells"]
    met = usage.seconds < target
    print(f"Proving {arguments}")
    print(f"  {cells:,} cells in {usage.seconds:.1f} s; target {target} s, {verdict(met)}", flush=True)
    return met


def run() -> bool:
    results = [against_the_baseline(), *(within_its_wait(*job) for job in WAITS.items())]
    return all(results)
