"""The names that the derivation uses."""

from sympy import Integer, Symbol

from derive.designs.gaussian import Overlaps

_CLASS_NAMES = ("Lambda_{}", "q_{}", "V_{}", "q_{}_hat", "V_{}_hat")

# Vectors and the random matrix of the finite problem. An entry of w or u keeps its vector's name.
g, h, v, x, Z, mu_vector, Lambda_half = (Symbol(name) for name in ("g", "h", "v", "x", "Z", "mu_vector", "Lambda_half"))
w, u = (Symbol(name, real=True) for name in ("w", "u"))
p = Symbol("p", positive=True, integer=True)

# One sample: its label, its margin or residual, its noise, and standard normals.
y, t, noise, G, S = (Symbol(name, real=True) for name in ("y", "t", "noise", "G", "S"))

# For describing a sample: its class, a feature's normal part, a uniform number, and the normal in its own noise.
true_class, z, uniform, own_normal = (Symbol(name, real=True) for name in ("true_class", "z", "uniform", "own_normal"))

# One feature: its true weight, that weight before any rescaling, its eigenvalue, and a standard normal.
w0, shape, H = (Symbol(name, real=True) for name in ("w0", "shape", "H"))
Lambda = Symbol("Lambda", positive=True)

delta, sigma, pi1, rho0 = (Symbol(name, positive=True) for name in ("delta", "sigma", "pi1", "rho0"))
mu = Symbol("mu", nonnegative=True)

# The overlaps and their multipliers. q_free is the part of q that a fresh sample meets as pure noise.
q, q_free, V, q_hat, V_hat = (Symbol(name, positive=True) for name in ("q", "q_free", "V", "q_hat", "V_hat"))
m, m_hat, bias = (Symbol(name, real=True) for name in ("m", "m_hat", "bias"))

# The SVM paper's variables. rho and eta also describe the direction of weights whose norm is 0 or infinite.
q0, xi = (Symbol(name, positive=True) for name in ("q0", "xi"))
rho, eta, a_y = (Symbol(name, real=True) for name in ("rho", "eta", "a_y"))

# Read off a finite SVM, beside q0, rho and bias.
loss_per_feature, support_fraction = (
    Symbol(name, nonnegative=True) for name in ("loss_per_feature", "support_fraction")
)

# A loss may be typed in the score. An indicator is 1 in the samples of its class.
score, in_class1, in_class0 = (Symbol(name, real=True) for name in ("score", "class1", "class0"))

# The mean square of the weights and its multiplier; the sum of the losses over p, and the outer function's slope there.
N, N_hat, L, L_hat = (Symbol(name, positive=True) for name in ("N_w", "N_w_hat", "L", "L_hat"))

SHARED = (Overlaps(Integer(1), Lambda, q, V, q_hat, V_hat),)
BY_CLASS = tuple(
    Overlaps(indicator, *(Symbol(name.format(k), positive=True) for name in _CLASS_NAMES))
    for indicator, k in ((in_class1, 1), (in_class0, 0))
)
