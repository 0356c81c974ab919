"""The four functions in which the Bayes equations are stated and printed: mmse, I, J and H.

The Bayes equations give the least error of any estimator of a generalised linear model, with δ samples per feature:

    V = E Λ·mmse(1/(q̂Λ)),   q̂ = δ·J(V).

A sample's true score, its linear predictor under the true weights, is the sum of a part ω that the other samples have
made known, and a normal rest of the variance V. A weight is seen through normal noise of the variance 1/(q̂Λ), where Λ
is an eigenvalue of the features' covariance. I and H make up the function whose stationary points these equations
describe.

The four are SymPy symbols for functions, with no formula of their own. So the equations are derived once, for any data.
`BayesEquations.in_laws` then replaces each by a mean over the prior of the weights or the law of the responses.
"""

from derive.formulas.operators import Operator


class WeightError(Operator, text="mmse({0})", latex=r"\operatorname{{mmse}}\!\left({0}\right)"):
    """The least mean square error of a true weight that is seen through normal noise of a given variance."""


class WeightInformation(Operator, text="I({0})", latex=r"I\!\left({0}\right)"):
    """The mutual information between a true weight and its sum with normal noise of a given variance."""


class SampleInformation(Operator, text="J({0})", latex=r"J\!\left({0}\right)"):
    """Fisher's information in a response about the known part ω of its score, given the variance of the rest."""


class SampleEntropy(Operator, text="H({0})", latex=r"H\!\left({0}\right)"):
    """The entropy of a response given the known part ω of its score, as a function of the variance of the rest."""
