"""The names that the derivation uses."""

from sympy import Symbol

# Vectors and the random matrix of the finite problem.
w, u, g, h, x, Z, mu_vector = (Symbol(name) for name in ("w", "u", "g", "h", "x", "Z", "mu_vector"))
p = Symbol("p", positive=True, integer=True)

# One sample: its label, its margin and a standard normal.
y, t, G = (Symbol(name, real=True) for name in ("y", "t", "G"))

delta, sigma, pi1 = (Symbol(name, positive=True) for name in ("delta", "sigma", "pi1"))
mu = Symbol("mu", nonnegative=True)

q0, V, xi = (Symbol(name, positive=True) for name in ("q0", "V", "xi"))
rho, bias, eta, a_y = (Symbol(name, real=True) for name in ("rho", "bias", "eta", "a_y"))

# Read off a finite fit, beside q0, rho and bias.
loss_per_feature, support_fraction = (
    Symbol(name, nonnegative=True) for name in ("loss_per_feature", "support_fraction")
)
