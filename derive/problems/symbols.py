"""The SymPy symbols that the derivation of a limit is written in. Other modules import this one as `s`.

The estimator fits p weights w to n samples (x, y), by minimising Σ_i loss(t_i) + Σ_j penalty(w_j), where t_i is sample
i's margin or residual. As n and p grow with δ = n/p, the convex Gaussian min-max theorem reduces that problem to
fixed-point equations in a few scalars. Those are chiefly the overlaps, which are normalised inner products of w with
the true weights or with itself, and their Lagrange multipliers, which have hats. A "mixture" is data of two Gaussian
classes, and a prox is a proximal operator.

SymPy tells symbols apart by their assumptions as well as by their names, so each is made once, here.
"""

from sympy import Integer, Symbol

from derive.designs.gaussian import Overlaps

# The finite problem. An entry of a vector keeps the vector's name.
p = Symbol("p", positive=True, integer=True)  # the number of features
w = Symbol("w", real=True)  # the fitted weights
u = Symbol("u", real=True)  # the dual variables in the min-max problem; in a data model, the true score
x = Symbol("x")  # a sample's features
Z = Symbol("Z")  # the standard normal matrix in the features
v = Symbol("v")  # the vector that Z multiplies
g = Symbol("g")  # the standard normal vector of length n that the min-max theorem brings in
h = Symbol("h")  # and that of length p
mu_vector = Symbol("mu_vector")  # a mixture's class mean
Lambda_half = Symbol("Lambda_half")  # the square root of the covariance

# One sample.
y = Symbol("y", real=True)  # its label or response
score = Symbol("score", real=True)  # its fitted score, x·w/√p plus the intercept
t = Symbol("t", real=True)  # its margin or residual
noise = Symbol("noise", real=True)  # its response less its true score
G = Symbol("G", real=True)  # the standard normal that the fit adds to its score
S = Symbol("S", real=True)  # its true score, standardised
own_normal = Symbol("own_normal", real=True)  # the standard normal in its own noise
in_class1 = Symbol("class1", real=True)  # 1 if its label is +1, and otherwise 0
in_class0 = Symbol("class0", real=True)  # 1 if its label is -1, and otherwise 0

# What a simulation draws for a sample.
true_class = Symbol("true_class", real=True)
z = Symbol("z", real=True)  # a feature's normal part
uniform = Symbol("uniform", real=True)  # a uniform number in [0, 1]

# One feature.
w0 = Symbol("w0", real=True)  # its true weight
shape = Symbol("shape", real=True)  # that weight before any rescaling
Lambda = Symbol("Lambda", positive=True)  # its eigenvalue of the covariance
H = Symbol("H", real=True)  # the standard normal in the input of its weight's prox

# The data.
delta = Symbol("delta", positive=True)  # samples per feature
mu = Symbol("mu", nonnegative=True)  # the norm of a mixture's class mean
sigma = Symbol("sigma", positive=True)  # the level of a mixture's noise
pi1 = Symbol("pi1", positive=True)  # the share of the label +1
rho0 = Symbol("rho0", positive=True)  # the variance of the true score

# The unknowns of the fixed-point equations: the overlaps, the intercept, and the overlaps' multipliers.
m = Symbol("m", real=True)  # the overlap of the weights with the true ones
q = Symbol("q", positive=True)  # the mean of Λ·w²
q_free = Symbol("q_free", positive=True)  # the variance of the pure noise that the fit adds to a test sample's t
V = Symbol("V", positive=True)  # the scale of the loss's Moreau envelope
bias = Symbol("bias", real=True)  # the intercept
m_hat = Symbol("m_hat", real=True)
q_hat = Symbol("q_hat", positive=True)
V_hat = Symbol("V_hat", positive=True)

# Further unknowns, for a loss that depends on the weights' norm and for an outer function of the total loss.
N = Symbol("N_w", positive=True)  # the mean of w²
N_hat = Symbol("N_w_hat", positive=True)  # its multiplier
L = Symbol("L", positive=True)  # the sum of the losses, divided by p
L_hat = Symbol("L_hat", positive=True)  # the outer function's slope at L

# The variables of Kammoun and Alouini's analysis of SVMs. A deviation is the standard deviation of a test margin.
# rho and eta also describe the direction of weights whose norm is 0 or infinite.
q0 = Symbol("q0", positive=True)  # the norm of the weights
rho = Symbol("rho", real=True)  # their cosine with the class mean
eta = Symbol("eta", real=True)  # the intercept, in deviations of the margin
xi = Symbol("xi", positive=True)  # that deviation, over the scale of the envelope
a_y = Symbol("a_y", real=True)  # how many deviations class y's mean margin is below the loss's last breakpoint

# What is read off a finite SVM, besides q0, rho and bias.
loss_per_feature = Symbol("loss_per_feature", nonnegative=True)
support_fraction = Symbol("support_fraction", nonnegative=True)


def _of_class(indicator: Symbol, label: int) -> Overlaps:
    names = (f"Lambda_{label}", f"q_{label}", f"V_{label}", f"q_{label}_hat", f"V_{label}_hat")
    return Overlaps(indicator, *(Symbol(name, positive=True) for name in names))


SHARED = (Overlaps(Integer(1), Lambda, q, V, q_hat, V_hat),)
"""The symbols for samples that all have one covariance."""

BY_CLASS = (_of_class(in_class1, 1), _of_class(in_class0, 0))
"""The symbols for two classes that each have their own covariance."""
