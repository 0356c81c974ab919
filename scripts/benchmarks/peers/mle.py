"""Ten points of the logistic-mle curve, against the script of the `mle` benchmark, in the manner of brglm2."""

import numpy as np
from scipy.optimize import root

import numerics
from benchmarks.mle import residuals

KAPPAS = np.linspace(0.02, 0.28, 10)
# A rough guess at alpha, sigma and lambda for few features, where the estimate is nearly the classical one.
START = (1.0, 3.0, 0.2)


def ours() -> np.ndarray:
    return numerics.sweep("logistic-mle", {"gamma": "sqrt(5)", "kappa": KAPPAS})["alpha"]


def script() -> np.ndarray:
    logarithms = np.log(START)
    curve = []
    for kappa in KAPPAS.tolist():
        logarithms = root(residuals, logarithms, args=(kappa,), method="hybr", tol=1e-10).x
        curve.append(np.exp(logarithms[0]))
    return np.array(curve)
