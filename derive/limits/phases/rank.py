"""The rank of the covariance per feature, for the phase boundaries that count degrees of freedom.

A feature whose eigenvalue is 0 cannot help to fit the samples, so a threshold counts only the features that vary: least
squares, for one, is underdetermined below δ = rank samples per feature. That reasoning fails if the features with
little or no variance still carry a mixture's class means, and then no boundary is derived.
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
