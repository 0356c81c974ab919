"""The cells that a range proof takes, against Krawczyk with a constant centre on the raw gradient.

The baseline works on the derivatives of the soft margin's closed-form objective in q0, rho and xi. It is handed the
zero intercept, an accurate centre for every cell and the same Arb back end, and stops at a time cap.
"""

import time

import sympy as sp
from flint import arb, arb_mat

import derive
import numerics
from derive.terms.precision import working_precision
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.proofs.krawczyk import approximate_inverse, enclose_root

BOX = {"delta": (1, 4), "mu": (1, 2)}
CAP_SECONDS = 30


def baseline() -> tuple[int, float]:
    """The cells proved, and the share of the box that they cover."""
    model = derive.load("soft-svm")
    symbols = model.symbols
    fixed = {symbols["sigma"]: 1, symbols["tau"]: 1, symbols["pi1"]: sp.S.Half, symbols["bias"]: 0}
    unknowns, parameters = [symbols[name] for name in ("q0", "rho", "xi")], [symbols[name] for name in BOX]
    gradient = sp.Matrix([model.outputs["objective"].subs(fixed).diff(unknown) for unknown in unknowns])
    residuals, jacobian, error = (
        compile_expressions(list(formulas), parameters + unknowns, Backend.ARB)
        for formulas in (gradient, gradient.jacobian(unknowns), [model.outputs["error"].subs(fixed)])
    )
    first = numerics.solve(model, {name: sum(ends) / 2 for name, ends in BOX.items()} | {"tau": 1})
    pending = [(list(BOX.values()), [arb(float(first[str(unknown)])) for unknown in unknowns], 1.0)]
    cells, covered, end = 0, 0.0, time.perf_counter() + CAP_SECONDS
    while pending and time.perf_counter() < end:
        cell, centre, share = pending.pop()
        balls = [arb((a + b) / 2, (b - a) / 2) for a, b in cell]
        middle = [ball.mid() for ball in balls]
        for _ in range(3 if share < 1e-3 else 8):
            step = approximate_inverse(arb_mat(3, 3, jacobian(*middle, *centre))) * arb_mat(
                3, 1, residuals(*middle, *centre)
            )
            centre = [(x - change).mid() for x, change in zip(centre, step.entries(), strict=True)]
        found = enclose_root(
            lambda x, at=balls: residuals(*at, *x),
            lambda x, at=balls: (residuals(*at, *x), arb_mat(3, 3, jacobian(*at, *x))),
            centre,
        )
        if found is not None and error(*balls, *found[1])[0] < 0.25:
            cells, covered = cells + 1, covered + share
            continue
        axis = max(range(2), key=lambda k: (cell[k][1] - cell[k][0]) / cell[k][0])
        (a, b), rest = cell[axis], (cell[:axis], cell[axis + 1 :])
        pending += [([*rest[0], half, *rest[1]], centre, share / 2) for half in ((a, (a + b) / 2), ((a + b) / 2, b))]
    return cells, covered


def run() -> bool:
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
    print(f"  target: 100 times, {'met' if met else 'MISSED'}", flush=True)
    return met
