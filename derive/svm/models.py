"""The catalogue's entries for the support vector machines of Kammoun and Alouini, on two Gaussian classes.

The catalogue is the list of built-in models, which a user can solve by name. These give the limit of an SVM's test
error as the numbers of samples and features p grow in proportion. A sample has a label y = ±1 and the features y·(class
mean) plus isotropic normal noise (`Mixture`). The SVM minimises Σ_i loss(t_i) + Σ_j w_j² over its weights w and an
intercept, where t_i is sample i's margin, y times its score.

Only the losses and the penalty are written here, as a `Setting`. The hard margin is the constraint t ≥ 1, and the soft
margin is tau times the hinge loss. `polar_model` derives the equations, the error rates and the phase boundaries from
those, once, on first use. It writes them in the paper's variables, the weights' norm and their cosine with the class
mean, so that they can be compared with its theorems.
"""

from dataclasses import replace
from functools import cache

import sympy as sp

from derive.formulas.declared import POSITIVE
from derive.limits.potential import potential_of
from derive.model import Model, Variable
from derive.problems.mixture import Mixture
from derive.problems.setting import Setting
from derive.problems.symbols import t, w
from derive.svm import bayes
from derive.svm.closed_form import ScalarProblem
from derive.svm.polar import polar_model

PAPER = "Kammoun and Alouini, On the Precise Error Analysis of Support Vector Machines, arXiv 2003.12972"

tau = sp.Symbol("tau", positive=True)

HARD = Setting(sp.Piecewise((0, t >= 1), (sp.oo, True)), w**2, Mixture())
SOFT = Setting(
    tau * sp.Max(0, 1 - t),
    w**2,
    Mixture(),
    (Variable(tau, POSITIVE, "weight of the hinge loss; scikit-learn's C is tau/(2p)"),),
)


@cache
def hard_svm() -> Model:
    citation = f"{PAPER}, Theorem 2 and Corollary 3"
    return replace(polar_model(HARD), name="hard-svm", title="Hard-margin SVM", citation=citation)


@cache
def soft_svm() -> Model:
    citation = f"{PAPER}, Theorem 4 and Corollary 5"
    return replace(polar_model(SOFT), name="soft-svm", title="Soft-margin SVM", citation=citation)


@cache
def svm_threshold() -> Model:
    """The samples per feature up to which the classes are separable, so that the hard-margin SVM exists."""
    title = "Separability threshold of the hard-margin SVM"
    boundary = hard_svm().boundaries["delta_star"]
    return replace(boundary, name="svm-threshold", title=title, citation=f"{PAPER}, Theorem 1")


@cache
def svm_collapse() -> Model:
    """The samples per feature from which the soft-margin SVM's weights are exactly zero."""
    title = "Collapse boundary of the soft-margin SVM"
    citation = f"A phase of the problem in Theorem 4 of {PAPER}, which its text does not mention"
    boundary = soft_svm().boundaries["delta_c"]
    return replace(boundary, name="svm-collapse", title=title, citation=citation)


@cache
def bayes_error() -> Model:
    """The least error of any classifier on the same data."""
    return bayes.bayes_error(ScalarProblem(potential_of(HARD)))
