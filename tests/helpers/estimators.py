"""Common parts of estimators, and short ways to derive one and to ask for its values and phases."""

import derive
import numerics

HINGE = "max(0, 1 - t)"
NOISY = {"kind": "linear", "noise": "normal(0, 1)"}
NOISELESS = {"kind": "linear", "noise": "point(0)"}
LINEAR = {"kind": "linear", "noise": "normal(0, 0.5)"}
MOSTLY_ZERO = "0.8*point(0) + 0.2*normal(0, 1)"
SHARE = {"epsilon": "(0, 1)"}
GRAM = {"shares": [0.5, 0.3, 0.2], "gram": [[2, 0.5, 0], [0.5, 3, -1], [0, -1, 4]]}


def noiseless(signal):
    """Linear data with this law of the true weights and no noise."""
    return {"kind": "linear", "signal": signal, "noise": "point(0)"}


def scalarized(**keys):
    """The model that is derived for the `Estimator` with these keys."""
    return derive.scalarize(derive.Estimator(**keys))


def solved_values(estimator, point, names):
    """The named outputs at a point, as floats."""
    solution = numerics.solve(estimator, point, digits=10)
    return [float(solution[name]) for name in names]


def phase_at(estimator, **point):
    """The name of the phase that holds at a point."""
    return str(numerics.sweep(estimator, point, digits=4).phase)


def phase_change(estimator, name, parameters=None, digits=13, **options):
    """The only change of phase along the named parameter."""
    (found,) = numerics.boundary(estimator, name, parameters, digits, **options)[0].boundaries
    return found


def thresholds(estimator, name="delta", **parameters):
    """The values of the named parameter at which the phase changes."""
    (row,) = numerics.boundary(estimator, name, parameters, digits=8)
    assert row.status == "solved", row.message
    return [float(change.value) for change in row.boundaries]
