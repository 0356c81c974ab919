"""The rank of the covariance per feature, for the phase boundaries that count degrees of freedom.

A phase boundary is a number δ of samples per feature at which an estimator's behaviour changes. A feature whose
eigenvalue of the covariance is 0 cannot help to fit the samples, so a boundary counts only the features that vary.
Least squares, for one, is underdetermined for δ below rank/p, with p features.

That reasoning fails for a mixture of two Gaussian classes whose means differ along features with little or no variance,
since those features then tell the classes apart. No boundary is derived in that case. The `potential` is the
derivation's record of the estimator, and only its model of the data is read here.
"""

from sympy import Expr

from derive.errors import NotDerived
from derive.limits.potential import Potential
from derive.problems.mixture import Mixture


def require_rank(potential: Potential) -> Expr:
    """The share of the features that vary. Raises `NotDerived` unless the others can be left out of the problem."""
    data = potential.setting.data
    if data.covariates.rank is None:
        raise NotDerived("which features have no variance depends on the parameters or on the class")
    if data.has_noiseless_signal:
        raise NotDerived("the class means differ along features that have no variance")
    if isinstance(data, Mixture) and not data.covariates.is_well_conditioned:
        raise NotDerived("the class means differ along features of arbitrarily small variance")
    return data.covariates.rank
