"""The SymPy symbols that the formulas for a classifier of K classes share. Other modules import this one as `k`.

A sample is its class's mean plus normal noise. The classifier gives it K linear scores, and is fitted by a square or
softmax loss with a ridge penalty. The formulas are the fixed-point equations of its limit, as the samples and the
features grow in proportion. Their derivation and their numerical solvers must use the very same symbols, so each is
made once, here.

K stays a symbol, so a vector or a K×K matrix is a symbol that does not commute. The classes are "alike" if no
permutation of them changes the problem.
"""

from sympy import Symbol

from derive.calculus.matrices import matrix, symmetric_matrix
from derive.designs.gaussian import GaussianDesign

# The unknowns, as K×K matrices. At the noise level σ, a fresh (test) sample of class k has normal scores with the mean
# m·e_k + BIAS and the covariance σ²q, where BIAS is the vector of intercepts. A training sample's scores are the loss's
# prox at those, with the step σ²V. The hats are the Lagrange multipliers that go with m, q and V.
_DESIGN = GaussianDesign.of_matrices()
m = _DESIGN.m
m_hat = _DESIGN.m_hat
q = _DESIGN.overlaps[0].q
V = _DESIGN.overlaps[0].V
q_hat = _DESIGN.overlaps[0].q_hat
V_hat = _DESIGN.overlaps[0].V_hat
BIAS = matrix("bias")

# The problem: the number of classes, their shares, their means' Gram matrix, and the penalty's strength.
count = Symbol("K", positive=True)
SHARES = matrix("pi")
DIAGONAL_SHARES = symmetric_matrix("Pi")
GRAM = symmetric_matrix("Gamma")
ridge = Symbol("lambda", positive=True)

# Where the classes are alike, the Gram matrix's eigenvalues: on the vectors that sum to 0, and on the constant ones.
separation = Symbol("gamma", positive=True)
common = Symbol("gamma_1", nonnegative=True)

# One sample: its label's unit vector, its scores and their softmax, and the loss's negative gradient and Hessian.
LABEL = matrix("e_k")
SCORES = matrix("s")
P = matrix("P")
DIAGONAL_P = symmetric_matrix("D_P")
g = matrix("g")
L = symmetric_matrix("L")

# What is read off a fit besides m and q. No name in a model file has angle brackets.
ERROR = Symbol("error", real=True)
TRAINING_ERROR = Symbol("<training error>", real=True)
TRAINING_LOSS = Symbol("<training loss>", real=True)


def class_error(label: int) -> Symbol:
    """The probability that a fresh sample of one class is misclassified."""
    return Symbol(f"error{label}", real=True)
