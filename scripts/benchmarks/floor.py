"""A dense soft-svm grid against the least that any sweep must do.

The floor is one vectorised evaluation of the equations and their Jacobian, and one linear solve, for each point, at
the roots. The plain one is SymPy's `lambdify` with common subexpressions, and LAPACK. The tuned one is the sweep's own
Newton step. Both work in blocks that fit the cache, and neither has the outputs or the estimate of their errors.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import sympy as sp
from scipy.special import ndtr

import derive
import numerics
from benchmarks.timing import best_times, verdict
from numerics.solvers.batch import unknown_rows
from numerics.solvers.coordinates import Precision
from numerics.solvers.float_steps import FloatStepper
from numerics.solvers.grid import solve_grid
from numerics.solvers.system import system_for
from numerics.support.values import as_values

SIDE = 316
BLOCK = 3000
TARGET = 3


def plain_floor(model: derive.Model, table: numerics.Table) -> Callable[[], np.ndarray]:
    """A function that takes one Newton step at each of the table's roots, by SymPy's `lambdify` and LAPACK."""
    unknowns = [unknown.symbol for unknown in model.unknowns]
    residuals = sp.Matrix([equation.lhs - equation.rhs for equation in model.equations.values()])
    formulas = [sp.expand_func(entry) for entry in residuals.row_join(residuals.jacobian(unknowns))]
    special = {"Phi": ndtr, "phi": lambda x: np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi)}
    function = sp.lambdify(list(model.symbols.values()), formulas, [special, "numpy"], cse=True)
    columns = [table[name].ravel() for name in model.symbols]

    def steps() -> np.ndarray:
        found = []
        for start in range(0, len(table), BLOCK):
            # A column that is constant is passed as one number.
            block = [column[start : start + BLOCK] if column[0] != column[-1] else column[0] for column in columns]
            entries = function(*block)
            rows = np.stack(np.broadcast_arrays(*entries), axis=-1).reshape(-1, len(unknowns), len(unknowns) + 1)
            found.append(np.linalg.solve(rows[..., 1:], rows[..., :1]))
        return np.concatenate(found)

    return steps


def compare(pi1: float) -> bool:
    """Check that neither floor moves the roots, then time the sweep against both."""
    model = derive.load("soft-svm")
    point = {
        "delta": np.linspace(0.5, 10, SIDE)[:, None],
        "mu": np.linspace(0.5, 3, SIDE),
        "sigma": 1,
        "pi1": pi1,
        "tau": 1,
    }
    ours = partial(numerics.sweep, model, point)
    table = ours()
    assert (table.status == "solved").all()
    symmetries = tuple(s for s in model.symmetries if s.parameter.name == "pi1" and pi1 == 0.5)
    system = system_for(model, Precision.FIXED, symmetries)
    parameters = [table[name].ravel() if np.ndim(value) else np.float64(value) for name, value in point.items()]
    runs = solve_grid(model, [as_values(value).rounded for value in point.values()], table.shape)
    roots = np.hstack([answers.coordinates for _, answers in runs])[unknown_rows(model, system)]
    floor = partial(FloatStepper(system), parameters, roots)
    plain = plain_floor(system.model, table)
    assert np.abs(plain()).max() < 1e-9
    assert floor()[1].max() < 1e-9
    seconds = best_times({"sweep": ours, "plain floor": plain, "tuned floor": floor})
    ratio = seconds["sweep"] / seconds["plain floor"]
    print(f"A point of a {SIDE} x {SIDE} soft-svm grid, pi1 = {pi1}")
    for name, each in seconds.items():
        line = f"  {name:<12}{each / len(table) * 1e6:6.2f} us"
        if name != "sweep":
            line += f"; the sweep is {seconds['sweep'] / each:.1f} times that"
        print(line)
    print(f"  target: at most {TARGET} times the plain floor, {verdict(ratio <= TARGET)}", flush=True)
    return ratio <= TARGET


def run() -> bool:
    return all([compare(0.5), compare(0.7)])
