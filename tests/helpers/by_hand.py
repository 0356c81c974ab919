"""The SVM formulas derived by hand, in plain mpmath and SciPy. They share no code with the engine."""

import numpy as np
from mpmath import mp
from scipy import optimize, stats


def T1(a):
    """The mean of max(0, G + a) for a standard normal G."""
    return a * mp.ncdf(a) + mp.npdf(a)


def T2(a):
    """The mean of max(0, G + a)²."""
    return (1 + a * a) * mp.ncdf(a) + a * mp.npdf(a)


def residuals(values, delta, mu, sigma, pi1, tau=None):
    """The residuals of the SVM's equations, with K = clip(G + a, 0, c). The hard margin has c = ∞ and no fourth."""
    q0 = values["q0"]
    rho = values["rho"]
    eta = values["eta"]
    balance = first = second = inside = 0
    for label, share in ((1, pi1), (-1, 1 - pi1)):
        a = 1 / (q0 * sigma) - rho * mu / sigma - label * eta
        mean = T1(a)
        square = T2(a)
        on_kink = mp.ncdf(a)
        if tau is not None:
            c = tau / values["xi"]
            mean = mean - T1(a - c)
            square = square - T2(a - c) - 2 * c * T1(a - c)
            on_kink = on_kink - mp.ncdf(a - c)
        balance += label * share * mean
        first += share * mean
        second += share * square
        inside += share * on_kink
    equations = [balance / first, delta * mu / sigma * first - rho, delta * second - 1 + rho**2]
    if tau is not None:
        equations.append(1 - delta * inside - 2 * q0 / (sigma * values["xi"]))
    return equations


def _t1(a):
    return a * stats.norm._cdf(a) + stats.norm._pdf(a)


def _t2(a):
    return (1 + a * a) * stats.norm._cdf(a) + a * stats.norm._pdf(a)


def _least(function, bounds):
    return optimize.minimize_scalar(function, bounds=bounds, method="bounded", options={"xatol": 1e-9}).fun


def threshold(s, pi1):
    """The threshold of separability δ*, by direct minimisation."""

    def over_eta(rho):
        return _least(lambda eta: np.log(pi1 * _t2(-rho * s - eta) + (1 - pi1) * _t2(-rho * s + eta)), (-4, 4))

    return np.exp(-_least(lambda rho: over_eta(rho) - np.log(1 - rho * rho), (0, 0.9999)))


def slope_at_zero(delta, s, pi1):
    """The soft margin's slope at w = 0, by nested optimisation. It is positive in the collapsed phase."""
    major = max(pi1, 1 - pi1)
    minor = min(pi1, 1 - pi1)

    def at_width(c):
        # The minimum over a = -ρs - e is where the classes balance, and the one over ρ is explicit.
        a = optimize.brentq(lambda a: major * (_t1(a) - _t1(a - c)) - minor * c, -40, 40 + c)
        rho = min(2 * delta * minor * s * c, 1)
        linear_part = delta * minor * (-a - 2 * rho * s - c / 2)
        quadratic_part = delta * major * (_t2(a) - _t2(a - c)) - 1 + rho**2
        return linear_part + quadratic_part / (2 * c)

    return -_least(lambda log_c: -at_width(np.exp(log_c)), (-10, 8))
